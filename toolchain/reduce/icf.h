// What the files that fold identical sections share.
#pragma once

#include "model/target.h"

// A section that may have a twin.
typedef struct {
  Section *section;
  u32 edge_count;
  u32 *edges; // the nodes that it refers to, in the order of its relocations
} Node;

// A hash so long that equal ones mean equal inputs.
typedef struct {
  u64 low;
  u64 high;
} Fingerprint;

Fingerprint fingerprint(const void *data, size_t size);
// For each fingerprint, the index of the first equal one.
u32 *find_first_equals(const Fingerprint *prints, u32 count);
// Splits classes, which find_first_equals gave, until the members of each refer to the same
// classes. Each is then named by some number below `count`.
void refine_classes(const Node *nodes, u32 count, u32 *classes);

// Sets SECTION_ADDRESS_TAKEN in the sections that must keep an address of their own.
void mark_significant_addresses(Link *link);
// The same for a file's sections that a loaded table lists.
void mark_listed_sections(const File *file);
// Whether the program has no name for this data, so that it cannot compare its address.
bool is_compiler_table(const Link *link, const Section *section);
// The file's list of symbols whose addresses matter, or NULL.
const ElfSection *address_significance_table(const File *file);
