// Loaded with dlopen. Uses its own TLS, the library's, and a function of the program.

#include "library.h"

_Thread_local int plugin_tls = 5;
static int ready;

__attribute__((constructor)) static void init(void) {
  ready = 1000;
}

int plugin_entry(void) {
  return program_callback(ready + ++plugin_tls + library_tls);
}
