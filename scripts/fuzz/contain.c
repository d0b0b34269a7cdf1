// Runs the linker again and again in one process: see contain.h.
#include "contain.h"

#include <errno.h>
#include <pthread.h>
#include <setjmp.h>
#include <string.h>

// Past these a run ends, as it would on a small machine.
enum { MEMORY_LIMIT = 256 << 20, MAX_BLOCKS = 1 << 20, MAX_MAPPINGS = 256 };
enum { MAX_ARGUMENTS = 32 };

extern char __start_linker_data[], __stop_linker_data[], __start_linker_bss[], __stop_linker_bss[];

static void *blocks[MAX_BLOCKS];
static struct {
  void *start;
  size_t size;
} mappings[MAX_MAPPINGS];

typedef struct {
  int (*entry)(int argc, char **argv);
  int argc;
  char *argv[MAX_ARGUMENTS];
  jmp_buf exit;
  size_t allocated, block_count, mapping_count;
  int first_descriptor, status;
} Run;

static Run run;

void *contained_calloc(size_t count, size_t size) {
  if (count * size > MEMORY_LIMIT - run.allocated || run.block_count == MAX_BLOCKS)
    contained_exit(1);
  run.allocated += count * size;
  return blocks[run.block_count++] = calloc(count, size);
}

void *contained_mmap(void *start, size_t size, int access, int flags, int descriptor,
                     off_t offset) {
  if (run.mapping_count == MAX_MAPPINGS)
    contained_exit(1);
  start = mmap(start, size, access, flags, descriptor, offset);
  if (start != MAP_FAILED) {
    mappings[run.mapping_count].start = start;
    mappings[run.mapping_count++].size = size;
  }
  return start;
}

// An input can name any path. Only those in the current directory are read, and none is written.
int contained_open(const char *path, int flags, ...) {
  if (strcmp(path, "/dev/null") == 0 || ((flags & O_ACCMODE) == O_RDONLY && !strchr(path, '/')))
    return open(path, flags, 0);
  errno = ENOENT;
  return -1;
}

void contained_exit(int status) {
  if (status != 0 && status != 1)
    abort();
  run.status = status;
  longjmp(run.exit, 1);
}

static void *run_entry(void *unused) {
  if (!setjmp(run.exit))
    run.entry(run.argc, run.argv);
  return unused;
}

// Not memcpy, which would object to the sanitizer's guard zones between the variables.
__attribute__((no_sanitize("address"))) static void copy_variables(volatile char *to,
                                                                   const char *from, size_t size) {
  for (size_t i = 0; i < size; i++)
    to[i] = from ? from[i] : 0;
}

static void restore_variables(void) {
  static char *initial;
  size_t size = (size_t)(__stop_linker_data - __start_linker_data);
  if (!initial) {
    initial = malloc(size);
    copy_variables(initial, __start_linker_data, size);
  }
  copy_variables(__start_linker_data, initial, size);
  copy_variables(__start_linker_bss, NULL, (size_t)(__stop_linker_bss - __start_linker_bss));
}

int run_contained(int (*entry)(int argc, char **argv), const char *command_line) {
  char *words = strdup(command_line);
  run = (Run){.entry = entry, .first_descriptor = dup(STDIN_FILENO)};
  for (char *word = strtok(words, " "); word; word = strtok(NULL, " "))
    run.argv[run.argc++] = word;
  restore_variables();

  // A new thread has new thread-local variables.
  pthread_t thread;
  if (pthread_create(&thread, NULL, run_entry, NULL) != 0)
    abort();
  pthread_join(thread, NULL);

  while (run.block_count)
    free(blocks[--run.block_count]);
  for (size_t i = 0; i < run.mapping_count; i++)
    munmap(mappings[i].start, mappings[i].size);
  closefrom(run.first_descriptor);
  free(words);
  return run.status;
}
