// The likely causes of an undefined symbol.
#pragma once

#include "model/link.h"

// What the messages of one report share; all zeros at first.
typedef struct {
  u32 searches;
  VEC(struct Definition) definitions;
} Hints;

// Appends a line to the message for the most likely cause, if one is found.
void add_hints(const Link *link, Hints *hints, const Symbol *symbol, Buffer *message);
