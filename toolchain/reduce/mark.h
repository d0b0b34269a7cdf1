// What garbage collection records for --why-live.
#pragma once

#include "model/link.h"

// The first step found towards a section, on a shortest path from a root.
typedef struct {
  const Section *section;
  const Section *from;  // NULL for a root
  const Symbol *symbol; // that the step goes through, or NULL
  const char *relation; // "is referred to by" `from`; for a root, why it is one
} Reason;

// `reasons` maps the bytes of a section's pointer to its Reason.
void print_why_live(const Link *link, const Map *reasons);
