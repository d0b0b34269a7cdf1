// The first process of a test kernel: calls the vDSO, loads a module, runs the 32-bit program.
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static void report(const char *what, bool ok) {
  dprintf(STDOUT_FILENO, "%s %s\n", what, ok ? "ok" : "failed");
}

static bool vdso_works(void) {
  struct timespec now = {0};
  return getauxval(AT_SYSINFO_EHDR) != 0 && clock_gettime(CLOCK_MONOTONIC, &now) == 0 &&
         (now.tv_sec != 0 || now.tv_nsec != 0);
}

static bool succeeds(const char *program) {
  pid_t child = fork();
  if (child == 0) {
    execl(program, program, NULL);
    _exit(1);
  }
  int status = 0;
  return waitpid(child, &status, 0) == child && status == 0;
}

int main(void) {
  if (getpid() != 1)
    return vdso_works() ? 0 : 1;
  report("init: vdso", vdso_works());
  report("init: module", syscall(SYS_finit_module, open("/test_module.ko", O_RDONLY), "", 0) == 0);
  if (access("/compat", X_OK) == 0)
    report("init: 32-bit program", succeeds("/compat"));
  report("init: done", true);
  pause();
}
