// What main.cc and library.cc share. Both emit the inline parts, of which one copy must serve.

#pragma once

#include "../check.h"
#include <exception>
#include <typeinfo>

struct Failure : std::exception {
  const char *what() const noexcept override {
    return "failure";
  }
};

struct Shape {
  virtual ~Shape();
  virtual int corners() const = 0;
};

template <int N> struct Polygon : Shape {
  int corners() const override {
    return N;
  }
};

inline int &shared_counter() {
  static int counter;
  return counter;
}

struct Guard {
  ~Guard() {
    shared_counter()++;
  }
};

struct PerThread {
  PerThread();
  ~PerThread();
  int value;
};

extern thread_local PerThread per_thread;
extern int threads_ended;

Shape *make_square();
void throw_from_library();
void call_guarded(void (*function)());
int catch_in_library(void (*function)());
