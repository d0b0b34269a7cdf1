// --compress-debug-sections.
#pragma once

#include "model/link.h"

// Once symbol values are final and before sections get their names and file offsets: replaces the
// members of each debug section by their compressed contents.
void compress_debug_sections(Link *link);

// The input sections, and their total size, as they were before any compression.
static inline const SectionVec *plain_members(const OutputSection *output) {
  return output->plain_size ? &output->plain_members : &output->members;
}

static inline u64 plain_size(const OutputSection *output) {
  return output->plain_size ? output->plain_size : output->size;
}
