// A C++ program that needs unwind tables, COMDAT and TLS to work across a library's boundary.

#include "library.h"
#include <pthread.h>
#include <string.h>

struct Announce {
  explicit Announce(const char *text) {
    printf("%s ", text);
  }
};

Announce second("second");
Announce first __attribute__((init_priority(300))) ("first");

static void check_exceptions() {
  try {
    call_guarded(throw_from_library);
    CHECK(false);
  } catch (const std::exception &error) {
    CHECK(strcmp(error.what(), "failure") == 0 && typeid(error) == typeid(Failure));
  }
  CHECK(shared_counter() == 2);
  CHECK(catch_in_library([] { throw Failure(); }) == 1);
  CHECK(catch_in_library([] { call_guarded([] { throw 9; }); }) == 9);
  CHECK(shared_counter() == 3);
  printf("exceptions ");
}

static void check_types() {
  Shape *shape = make_square();
  CHECK(shape->corners() == 4);
  CHECK(dynamic_cast<Polygon<4> *>(shape) && !dynamic_cast<Polygon<3> *>(shape));
  delete shape;
  printf("types ");
}

// pthread_exit unwinds through the C library's frames and ours.
static void *leave_by_unwinding(void *) {
  CHECK(++per_thread.value == 8);
  call_guarded([] { pthread_exit(nullptr); });
  abort();
}

static void check_threads() {
  pthread_t thread;
  CHECK(pthread_create(&thread, nullptr, leave_by_unwinding, nullptr) == 0);
  CHECK(pthread_join(thread, nullptr) == 0);
  CHECK(per_thread.value == 7 && threads_ended == 1 && shared_counter() == 4);
  puts("threads");
}

int main() {
  check_exceptions();
  check_types();
  check_threads();
}
