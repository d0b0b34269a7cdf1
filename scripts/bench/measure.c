// Runs a command and prints its exit status, wall and CPU milliseconds, and peak memory in KiB.
// Wall time ends when the command returns. A linker may leave a child behind to do its teardown;
// that child is waited for too, and counts towards CPU time and memory.
#include <spawn.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double now_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static double to_ms(struct timeval time) {
  return (double)time.tv_sec * 1e3 + (double)time.tv_usec / 1e3;
}

int main(int argc, char **argv) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  prctl(PR_SET_CHILD_SUBREAPER, 1);

  pid_t child;
  int status;
  double start = now_ms();
  if (argc < 2 || posix_spawn(&child, argv[1], &actions, NULL, argv + 1, environ) != 0) {
    fputs("usage: measure /PATH/TO/COMMAND [ARGUMENT...]\n", stderr);
    return 2;
  }
  waitpid(child, &status, 0);
  double wall = now_ms() - start;
  while (wait(NULL) > 0)
    continue;

  struct rusage usage;
  getrusage(RUSAGE_CHILDREN, &usage);
  printf("%d %f %f %ld\n", WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), wall,
         to_ms(usage.ru_utime) + to_ms(usage.ru_stime), usage.ru_maxrss);
  return 0;
}
