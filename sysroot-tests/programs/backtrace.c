// A debugger stops in `inner` and finds its way back to `main`.

#include <stdio.h>

int depth = 3;
_Thread_local int per_thread = 9;

__attribute__((noinline)) int inner(int value) {
  puts("calls before the breakpoint shrink on some ISAs");
  depth += value; // BREAK
  return depth;
}

__attribute__((noinline)) int outer(int value) {
  return inner(value * 2) + per_thread;
}

int main(void) {
  return outer(21) != 54;
}
