// Input sections, and the output sections that they make up.
#pragma once

#include "base/base.h"
#include "elf/elf.h"

typedef struct File File;
typedef struct Link Link;
typedef struct OutputSection OutputSection;
typedef struct Section Section;
typedef struct Symbol Symbol;
typedef struct Target Target;

typedef VEC(File *) FileVec;
typedef VEC(Section *) SectionVec;
typedef VEC(Symbol *) SymbolVec;
typedef VEC(OutputSection *) OutputVec;

// Input bytes [offset, offset + size) are left out. Cuts are in order and do not overlap.
typedef struct {
  u32 offset;
  u32 size;
  u32 removed_before; // by all earlier cuts
} Cut;

// The cuts within 64 input bytes.
typedef struct __attribute__((packed, aligned(4))) {
  u64 removed; // a bit per byte
  u32 removed_before;
} CutBlock;

// How a section's output differs from its input, which is never changed. The writer copies around
// the cuts, applies each relocation that is not inside a cut (they must be sorted), and calls
// `finish`. Output beyond what was copied starts as zeros; veneers live there.
typedef struct {
  Cut *cuts;
  u32 cut_count;
  u32 last_block;
  CutBlock *blocks; // optional, for quick lookups; the last has no bit set and covers all beyond
  void (*finish)(const Link *link, const Section *section, u8 *out);
  void *context;
} Edits;

enum { MERGE_WORD_BYTES = 32 };

typedef struct {
  u32 starts; // a bit per input byte, set where a piece starts
  u32 rank;   // the index in `shifts` of the first piece that starts here or later
} MergeWord;

// Where the strings or constants of a merged input section went.
typedef struct {
  Section *carrier;  // holds the contents of all that were merged, as a synthetic section
  MergeWord *words;  // one per MERGE_WORD_BYTES of input
  const u32 *shifts; // per piece, its offset in the carrier less that in the input
} MergeMap;

// Contents that the linker makes. Large ones come in parts, which are written in parallel.
typedef struct {
  // `out` is the part's own zeroed bytes.
  void (*write)(const Link *link, const Section *section, u32 part, u8 *out);
  void *context;
  u32 part_count;          // 0 for one part that is the whole section
  const u64 *part_offsets; // part_count + 1 of them
  const Section *link;     // for sh_link
  const Section *info_section;
  u32 info; // for sh_info, without info_section
} Synthetic;

enum {
  SECTION_KEEP = 1,      // a root for garbage collection: KEEP in a script, or linker-made
  SECTION_DISCARDED = 2, // by /DISCARD/; it can never become live
  SECTION_COMMON = 4,    // holds one common symbol; named COMMON or LARGE_COMMON
  SECTION_EH_FRAME = 8,  // its relocations keep nothing alive
  SECTION_DEBUG = 16,
  SECTION_ADDRESS_TAKEN = 32,
  SECTION_SORTED_RELOCS = 64,
  SECTION_SHRINKS = 128,      // the scan met a relocation that may delete bytes
  SECTION_HAS_SIBLINGS = 256, // its group has other sections
  SECTION_UNDOTTED = 512,     // its name does not start with a dot, as one with bounds would not
};

// A section has one of these unless it is metadata (symbols, relocations, groups), stripped, or in
// a COMDAT group that lost.
struct Section {
  u64 size;    // in the output
  u64 address; // run-time address; in a section that is not loaded, output->address + offset
  OutputSection *output;
  Edits *edits;
  u8 alignment_log2;
  u8 live;   // goes to the output
  u16 marks; // SECTION_*
  u32 rule;  // the script's input section description; belongs to layout
  MergeMap *merge;
  Section *leader; // the section that this one was folded into; it then stays live with size 0
  File *file;
  u32 flags; // SHF_*
  u32 type;
  const char *name;
  const u8 *data; // NULL for NOBITS and synthetic sections
  u64 input_size;
  const ElfReloc *relocs;
  u32 reloc_count;
  u32 index; // in the file's section table; 0 for one that the linker made
  u8 *rules; // per relocation, the relaxation chosen for it or 0; NULL if there is none
  union {
    u32 *dynamic_sites; // a count, then the relocations that the loader must finish; or NULL
    struct {            // in a bundle
      u32 own_header;   // counted from the bundle's first
      u32 own_symbol;
    };
  };
  Synthetic *synthetic;
  u32 entry_size;
  u32 group;     // 1 + its index in file->groups, or 0
  u32 first_fde; // its records in file->frames->fdes
  u32 fde_count;
};

// From `offset` on, each gap between members repeats `pattern` from its start. A gap that spans
// `offset` starts the pattern anew there. An empty pattern is the target's default.
typedef struct {
  u64 offset;
  Bytes pattern;
} Fill;

// The entries that an output section has in the section table, if they are not just one.
typedef struct {
  u32 count;
  ElfSection (*header)(const Link *link, const OutputSection *output, u32 number);
} HeaderList;

struct OutputSection {
  const char *name;
  u32 type;
  u32 index; // in the section table; 0 if the section is left out
  u64 flags;
  u64 address;
  u64 load_address;
  u64 size;
  u64 alignment;
  u64 entry_size;
  bool has_frames;    // a member has unwind records
  bool has_mergeable; // a member has SHF_MERGE
  u64 offset;         // in the file
  SectionVec members; // live, in address order
  VEC(Fill) fills;
  // What `members` and `size` were before the section was compressed; otherwise empty.
  SectionVec plain_members;
  u64 plain_size;
  Section anchor;     // empty, at `address`: symbols relative to this section are defined in it
  struct Plan *plan;  // belongs to layout
  u32 name_offset;    // in .shstrtab
  u32 section_symbol; // its index in .symtab, if relocations are written
  bool is_bundle;     // under -r: each member stays a section of its own
  const HeaderList *headers;
  struct RelocationTable *relocations; // belongs to the writer
};
