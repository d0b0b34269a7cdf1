// What the files that write relocations and groups share.
#pragma once

#include "model/target.h"
#include "write/relocatable.h"

// How the output names one symbol of an object: by which symbol, and how far from it.
typedef struct {
  u32 symbol; // IRREGULAR if it is not in the output, or if the addend matters
  i32 distance;
} Renaming;

#define IRREGULAR (~0U)

// The relocations of members [first_member, end_member) that one task handles. A large member is
// divided, and then they are only those from `first_reloc` to `end_reloc`.
typedef struct {
  struct RelocationTable *table;
  u32 first_member;
  u32 end_member;
  u32 first_reloc;
  u32 end_reloc;
  u64 record_count;
  // For a bundle: how many it has, and later where they start.
  u32 headers;
  u64 names;
} TablePart;

// A member of a bundle.
typedef struct {
  u64 first_record;
  u32 record_count;
  u32 name; // its size at first, and then its offset in .shstrtab
} Bundled;

// The relocations of one output section, or of all sections in a bundle.
typedef struct RelocationTable {
  OutputSection *subject;
  OutputSection *output; // NULL if there are none
  VEC(TablePart) parts;
  u64 *part_offsets;
  Bundled *bundled; // per member
  u32 *headers;     // per header of a bundle: twice the member, and 1 more for its relocations
} RelocationTable;

typedef struct Relocatable {
  Renaming **renamings; // by rank
  VEC(TablePart *) bundle_parts;
  const Section *symbol_table;
  Section *names; // of the bundled sections
} Relocatable;

static inline bool is_relocatable(const Link *link) {
  return link->options.kind == OUTPUT_RELOCATABLE;
}

static inline u32 record_size(const Link *link) {
  return elf_reloc_size(link->word_size, !link->target->implicit_addends);
}

static inline bool has_cuts(const Section *section) {
  return section->edits && section->edits->cut_count;
}

static inline const char *table_prefix(const Link *link) {
  return link->target->implicit_addends ? ".rel" : ".rela";
}

// ---- relocatable_records.c ----

void rename_symbols(Link *link, File *file);
// Names the same place by the output's symbols. False if that place is not in the output.
bool retarget(const Link *link, const File *file, ElfReloc *reloc);
// Both take the input relocations [first, end), which are all if there are rules or cuts.
u32 count_records(const Link *link, const Section *section, u32 first, u32 end);
u8 *put_records(const Link *link, const Section *section, u32 first, u32 end, u8 *out);
// Has the writer correct the fields that -r must change.
void arrange_patching(const Link *link, Section *section);

// ---- relocatable_bundles.c ----

// .shstrtab starts with this, and the names of the bundled sections follow.
#define FIXED_NAMES "\0.group"
enum { GROUP_NAME = 1 };

void measure_bundled(const Link *link, TablePart *part);
// Once every part is measured and every table has its offsets.
void describe_bundles(Link *link);
// The index of the section that holds a member's relocations, or 0.
u32 relocations_index(const Section *section);

// ---- relocatable_groups.c ----

// Appends one output that stands for all groups that were kept, or returns NULL. It must go first.
OutputSection *add_groups(Link *link);
