// The C++ program's library: a shared object, or one more object of a static link.

#include "library.h"

thread_local PerThread per_thread;
int threads_ended;

PerThread::PerThread() : value(7) {}

PerThread::~PerThread() {
  threads_ended++;
}

Shape::~Shape() = default;

Shape *make_square() {
  return new Polygon<4>;
}

void throw_from_library() {
  Guard guard;
  throw Failure();
}

void call_guarded(void (*function)()) {
  Guard guard;
  function();
}

int catch_in_library(void (*function)()) {
  try {
    function();
  } catch (const Failure &) {
    return 1;
  } catch (int value) {
    return value;
  }
  return 0;
}
