// Ending the process: cleaning up on every way out, and not making the caller wait for teardown.
#include "base/capture.h"
#include "base/internal.h"

#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

// It takes every clone for a fork, and fails on one that shares memory.
#if defined __SANITIZE_THREAD__
#define UNDER_THREAD_SANITIZER true
#elif defined __has_feature
#define UNDER_THREAD_SANITIZER __has_feature(thread_sanitizer)
#else
#define UNDER_THREAD_SANITIZER false
#endif

enum { MAX_EXIT_FUNCTIONS = 8, HEIR_STACK_SIZE = 16 << 10 };

static void (*exit_functions[MAX_EXIT_FUNCTIONS])(void);
static u32 exit_function_count;
static void (*last_words)(void);

void run_exit_functions(void) {
  for (u32 i = __atomic_exchange_n(&exit_function_count, 0, __ATOMIC_SEQ_CST); i > 0; i--)
    exit_functions[i - 1]();
}

static void die_by_signal(int number) {
  run_exit_functions();
  signal(number, SIG_DFL);
  raise(number);
}

void at_exit(void (*function)(void)) {
  static const int signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM};
  for (u32 i = 0; i < exit_function_count; i++)
    if (exit_functions[i] == function)
      return;
  if (!exit_function_count)
    for (size_t i = 0; i < LENGTH(signals); i++)
      if (signal(signals[i], die_by_signal) == SIG_IGN)
        signal(signals[i], SIG_IGN);
  exit_functions[exit_function_count] = function;
  exit_function_count++;
}

static void say_last_words(void) {
  void (*function)(void) = __atomic_exchange_n(&last_words, NULL, __ATOMIC_SEQ_CST);
  if (function)
    function();
}

// After a crash nothing is safe, but nothing is left to lose either.
static void die_by_crash(int number) {
  signal(number, SIG_DFL);
  say_last_words();
  die_by_signal(number);
}

void when_link_ends(void (*function)(void)) {
  last_words = function;
  signal(SIGSEGV, die_by_crash);
  signal(SIGABRT, die_by_crash);
}

void exit_now(int status) {
  say_last_words();
  if (fflush(stdout) != 0 && !status) {
    perror("xld: standard output");
    status = 1;
  }
  run_exit_functions();
  _exit(status);
}

// Shares the C library's state with the dying process, so it makes raw system calls only.
static int outlive_parent(void *argument) {
  const int *ends = argument;
  char byte = 0;
  syscall(SYS_close, STDOUT_FILENO);
  syscall(SYS_close, STDERR_FILENO);
  syscall(SYS_close, ends[1]);
  return (int)syscall(SYS_read, ends[0], &byte, 1);
}

// The kernel unmaps inputs and frees the replaced output when their last holder ends. An heir that
// shares this address space and ends just after it takes that work out of the caller's wait.
void defer_teardown(void) {
  if (UNDER_THREAD_SANITIZER)
    return;
  static int ends[2];
  u8 *stack = allocate(HEIR_STACK_SIZE);
  if (pipe(ends) == 0)
    clone(outlive_parent, stack + HEIR_STACK_SIZE - (uintptr_t)stack % 16, CLONE_VM, ends);
}
