// How many threads to run. Under make -jN every thread but the first takes a token from make's
// jobserver, so that N links at once run N threads and not N times as many as there are CPUs.
#include "driver/driver.h"

#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

// A signal handler gives the tokens back, so they cannot live in the Link.
static char tokens[MAX_THREADS];
static u32 token_count;
static int jobserver = -1;

static u32 usable_cpus(void) {
  enum { MAX_CPUS = 8192 };
  cpu_set_t sets[MAX_CPUS / CPU_SETSIZE];
  return sched_getaffinity(0, sizeof(sets), sets) == 0 ? (u32)CPU_COUNT_S(sizeof(sets), sets) : 1;
}

// The value of the last --jobserver-auth, or of --jobserver-fds as make before 4.2 calls it.
static const char *jobserver_address(void) {
  const char *at = getenv("MAKEFLAGS");
  const char *address = NULL;
  while (at && *at) {
    Buffer word = {0};
    for (at += strspn(at, " "); *at && *at != ' '; at++) {
      at += *at == '\\' && at[1];
      buffer_add(&word, at, 1);
    }
    if (!word.data || equal_strings(word.data, "--"))
      break;
    if (starts_with(word.data, "--jobserver-auth=") || starts_with(word.data, "--jobserver-fds="))
      address = strchr(word.data, '=') + 1;
  }
  return address;
}

// Make closes its pipe for a command that is not marked recursive, and the numbers may then belong
// to other files. Only two ends of one pipe are believed.
static const char *inherited_pipe(const char *address) {
  char *comma = NULL;
  int reader = (int)strtol(address, &comma, 10);
  if (*comma != ',')
    return NULL;
  int writer = (int)strtol(comma + 1, NULL, 10);
  struct stat ends[2];
  if (fstat(reader, &ends[0]) != 0 || fstat(writer, &ends[1]) != 0 ||
      ends[0].st_ino != ends[1].st_ino)
    return NULL;
  return format_string("/proc/self/fd/%d", reader);
}

// The pipe is opened anew, because O_NONBLOCK on the inherited descriptor would reach make too.
static int open_jobserver(const char *address) {
  const char *path =
      starts_with(address, "fifo:") ? strchr(address, ':') + 1 : inherited_pipe(address);
  struct stat status;
  if (!path || stat(path, &status) != 0 || !S_ISFIFO(status.st_mode))
    return -1;
  return open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
}

u32 claim_threads(const Options *options, u32 wanted) {
  if (options->threads)
    return MIN(options->threads, MAX_THREADS);
  if (wanted <= thread_count())
    return thread_count();
  u32 cpus = usable_cpus();
  u32 count = MIN(MIN(wanted, cpus), MAX_THREADS);
  const char *address = count > thread_count() ? jobserver_address() : NULL;
  if (!address)
    return count;
  // A jobserver that is out of reach still means that other jobs are running.
  if (!token_count)
    jobserver = open_jobserver(address);
  if (jobserver < 0)
    return 1;
  at_exit(release_threads);
  ssize_t taken = read(jobserver, tokens + token_count, count - 1 - token_count);
  token_count += taken > 0 ? (u32)taken : 0;
  return 1 + token_count;
}

void release_threads(void) {
  u32 count = __atomic_exchange_n(&token_count, 0, __ATOMIC_SEQ_CST);
  if (count && write(jobserver, tokens, count) < 0)
    jobserver = -1;
}
