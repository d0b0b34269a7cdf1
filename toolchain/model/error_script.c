// --error-handling-script: lets a build system explain what is missing in its own terms.
#include "model/link.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

void run_error_handling_script(const Link *link, const char *kind, const char *name) {
  const char *script = link->options.error_handling_script;
  if (!script)
    return;
  char *const arguments[] = {(char *)script, (char *)kind, (char *)name, NULL};
  pid_t child = 0;
  int error = posix_spawnp(&child, script, NULL, NULL, arguments, environ);
  if (error)
    report_note("cannot run the error handling script %s: %s", script, strerror(error));
  else
    waitpid(child, NULL, 0);
}
