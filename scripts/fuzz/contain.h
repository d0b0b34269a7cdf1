// Included before each of the linker's sources in a fuzzing build. The linker frees nothing and
// ends by exiting, so to run it many times in one process its variables are gathered in sections
// that can be restored, and its ways of holding memory, opening files and leaving are replaced.
#pragma once

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

int linker_main(int argc, char **argv);
void *contained_calloc(size_t count, size_t size);
void *contained_mmap(void *start, size_t size, int access, int flags, int descriptor, off_t offset);
int contained_open(const char *path, int flags, ...);
_Noreturn void contained_exit(int status);

// Runs `entry` as a process would run main, undoes all that it did, and returns its status.
int run_contained(int (*entry)(int argc, char **argv), const char *command_line);

#ifdef INSIDE_LINKER
#pragma clang section data = "linker_data" bss = "linker_bss"
#define main(...) linker_main(__VA_ARGS__)
#define calloc(...) contained_calloc(__VA_ARGS__)
#define mmap(...) contained_mmap(__VA_ARGS__)
#define open(...) contained_open(__VA_ARGS__)
#define _exit(...) contained_exit(__VA_ARGS__)
#define clone(...) ((void)0)
#define signal(...) SIG_DFL
#endif
