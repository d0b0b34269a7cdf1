// The likely causes of an undefined symbol.
#pragma once

#include "model/link.h"

// What the messages of one report share; all zeros at first.
typedef struct {
  u32 searches;
} Hints;

// Appends a line to the message for each cause that is found.
void add_hints(Link *link, Hints *hints, const Symbol *symbol, Buffer *message);
