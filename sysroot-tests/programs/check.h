// A test program states what must hold, so that it cannot pass by being wrong with both linkers.

#pragma once

#include <stdio.h>
#include <stdlib.h>

#define CHECK(condition)                                                                           \
  do {                                                                                             \
    if (!(condition)) {                                                                            \
      printf("%s:%d: failed: %s\n", __FILE__, __LINE__, #condition);                               \
      exit(1);                                                                                     \
    }                                                                                              \
  } while (0)
