// Reading input files.
#include "base/capture.h"
#include "base/internal.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

// Copying a small file is cheaper than mapping it, faulting it in and unmapping it.
enum { LARGEST_COPIED = 32 << 10, LARGEST_STREAM = 256 << 20 };

static InputFileVec opened;
static InputFileVec mapped;
static StringVec missed;
static Map by_path;
static const char *replay_directory;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static const char shrank[] = "the file became shorter during the link";

const InputFileVec *opened_inputs(void) {
  return &opened;
}

const StringVec *missed_inputs(void) {
  return &missed;
}

static void report_lost_page(UNUSED int number, siginfo_t *details, UNUSED void *context) {
  static bool reporting;
  while (__atomic_exchange_n(&reporting, true, __ATOMIC_SEQ_CST))
    pause();
  const char *parts[] = {
      diagnostic_settings()->program, ": error: ", "the output", ": ", "cannot be written", "\n"};
  VEC_FOR_EACH (file, mapped) {
    if ((uintptr_t)details->si_addr - (uintptr_t)(*file)->data < (*file)->size) {
      parts[2] = (*file)->path;
      parts[4] = shrank;
    }
  }
  for (size_t i = 0; i < LENGTH(parts) && write(STDERR_FILENO, parts[i], strlen(parts[i])) > 0;)
    i++;
  run_exit_functions();
  _exit(1);
}

static bool map_contents(InputFile *file, int descriptor) {
  file->data = mmap(NULL, file->size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  return file->data != MAP_FAILED;
}

// A regular file of known size takes one call; a pipe is read to its end.
static bool copy_contents(InputFile *file, int descriptor) {
  size_t expected = file->size;
  size_t capacity = expected ? expected : PIPE_BUF;
  u8 *data = allocate(capacity);
  for (file->size = 0; !expected || file->size < expected;) {
    if (file->size == capacity) {
      if (capacity >= LARGEST_STREAM) {
        errno = EFBIG;
        return false;
      }
      capacity *= 2;
      data = memcpy(allocate(capacity), data, file->size);
    }
    ssize_t count = read(descriptor, data + file->size, capacity - file->size);
    if (count < 0)
      return false;
    if (count == 0)
      break;
    file->size += (size_t)count;
  }
  file->data = data;
  return true;
}

static void remember(InputFile *file, bool is_mapped) {
  pthread_mutex_lock(&lock);
  *map_slot(&by_path, file->path, strlen(file->path)) = file;
  if (is_mapped && !mapped.count)
    sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = report_lost_page, .sa_flags = SA_SIGINFO},
              NULL);
  if (is_mapped)
    VEC_PUSH(mapped, file);
  pthread_mutex_unlock(&lock);
}

// ".." gets a name of its own, as a symbolic link before it may lead anywhere.
const char *captured_path(const char *path) {
  Buffer copy = {0};
  buffer_add_string(&copy, *path == '/' ? "root" : "work");
  for (size_t size; *path; path += size + (path[size] == '/')) {
    size = strcspn(path, "/");
    if (size == 2 && starts_with(path, ".."))
      buffer_add_string(&copy, "/_up_");
    else if (size > (*path == '.'))
      buffer_printf(&copy, "/%.*s", (int)size, path);
  }
  return copy.data;
}

void replay_inputs(const char *directory) {
  replay_directory = directory;
}

const char *input_location(const char *path) {
  return replay_directory ? format_string("%s/%s", replay_directory, captured_path(path)) : path;
}

static InputFile *read_input(const char *path, bool is_temporary) {
  size_t path_size = strlen(path);
  pthread_mutex_lock(&lock);
  InputFile *file = map_get(&by_path, path, path_size);
  pthread_mutex_unlock(&lock);
  if (file)
    return file;

  int descriptor = open(is_temporary ? path : input_location(path), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0)
    return NULL;
  struct stat status = {0};
  fstat(descriptor, &status);
  file = NEW(InputFile);
  *file = (InputFile){.path = copy_string(path, path_size),
                      .size = S_ISREG(status.st_mode) ? (size_t)status.st_size : 0,
                      .stamp = stamp_of(&status)};
  bool is_mapped = file->size > LARGEST_COPIED;
  bool succeeded = is_mapped ? map_contents(file, descriptor) : copy_contents(file, descriptor);
  int error = errno;
  close(descriptor);
  errno = error;
  if (!succeeded)
    return NULL;
  file->is_listed = is_temporary;
  remember(file, is_mapped);
  return file;
}

InputFile *open_input(const char *path) {
  InputFile *file = read_input(path, false);
  int error = errno;
  pthread_mutex_lock(&lock);
  if (!file)
    VEC_PUSH(missed, path);
  else if (!file->is_listed)
    VEC_PUSH(opened, file);
  if (file)
    file->is_listed = true;
  pthread_mutex_unlock(&lock);
  errno = error;
  return file;
}

void preload_input(const char *path) {
  const InputFile *file = read_input(path, false);
  if (file && file->size)
    (void)*(const volatile u8 *)file->data;
}

InputFile *open_temporary_input(const char *path) {
  return read_input(path, true);
}

char *input_text(const InputFile *file, size_t *size) {
  size_t mark = file->size >= 3 && memcmp(file->data, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
  if (size)
    *size = file->size - mark;
  return copy_string((const char *)file->data + mark, file->size - mark);
}

// What was cut from a file's last page reads as zeros and raises no signal.
void check_inputs_unharmed(void) {
  VEC_FOR_EACH (file, mapped) {
    struct stat status;
    if (stat((*file)->path, &status) == 0 && status.st_ino == (*file)->stamp.inode &&
        (u64)status.st_size < (*file)->size)
      fatal("%s: %s", (*file)->path, shrank);
  }
}

// A second hard link is another name, and replacing it harms nothing.
void check_output_is_no_input(const char *output, u64 device, u64 inode) {
  VEC_FOR_EACH (file, opened) {
    char input_path[PATH_MAX];
    char output_path[PATH_MAX];
    if ((*file)->stamp.inode == inode && (*file)->stamp.device == device &&
        realpath((*file)->path, input_path) && realpath(output, output_path) &&
        equal_strings(input_path, output_path))
      fatal("input file '%s' is the same as output file", (*file)->path);
  }
}
