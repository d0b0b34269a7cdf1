// The source lines that an object's .debug_line gives its code.
#pragma once

#include "model/link.h"

// Something that starts at an offset in a section: a function, or a run of code from one line.
typedef struct {
  u32 section;
  u32 number; // of the line, 0 where a run ends; or the function's symbol
  u64 offset;
  const char *source;
} Landmark;

typedef VEC(Landmark) LandmarkVec;

// In no order. Damaged debug data gives fewer lines, never an error.
LandmarkVec read_source_lines(const File *file);
