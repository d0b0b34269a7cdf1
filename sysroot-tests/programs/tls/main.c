// Every TLS model, in the program and in a library, must find the same variables in each thread.

#include "../check.h"
#include <pthread.h>

_Thread_local int in_program = 40;
extern _Thread_local int in_library;

#define CHECK_ACCESS(name, expected)                                                               \
  int name##_own(void), *name##_target(void);                                                      \
  CHECK(name##_own() == 5);                                                                        \
  CHECK(name##_own() == 7);                                                                        \
  CHECK(*name##_target() == (expected))

static void *check_thread(void *unused) {
  in_program += 100;
  in_library += 100;
  CHECK_ACCESS(program_gd, 140);
  CHECK_ACCESS(program_gd_import, 141);
  CHECK_ACCESS(program_ld, 140);
  CHECK_ACCESS(program_ie, 140);
  CHECK_ACCESS(program_ie_import, 141);
  CHECK_ACCESS(program_le, 140);
  CHECK_ACCESS(library_gd, 141);
  CHECK_ACCESS(library_gd_import, 140);
  CHECK_ACCESS(library_ld, 42);
  CHECK_ACCESS(library_ie, 141);
  printf("ok ");
  return unused;
}

int main(void) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, check_thread, NULL) == 0);
  CHECK(pthread_join(thread, NULL) == 0);
  check_thread(NULL);
  return 0;
}
