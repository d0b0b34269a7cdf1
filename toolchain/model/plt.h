// What a target tells the linker about its procedure linkage table.
#pragma once

#include "model/link.h"

typedef enum {
  PLT_HEADER,   // first in .plt; calls the loader's resolver
  PLT_LAZY,     // in .plt, with a slot in .got.plt
  PLT_SECOND,   // in .plt.sec; if a target has these, calls go here and not to the lazy entry
  PLT_GOT,      // in .plt.got; jumps through the GOT slot that the symbol has anyway
  PLT_INDIRECT, // in .iplt, for an IFUNC of a static executable
  PLT_KINDS,
} PltKind;

typedef struct {
  u32 sizes[PLT_KINDS]; // 0 for PLT_SECOND or PLT_GOT if there is no such entry
  u32 alignment;
  // A lazy slot starts at its own entry plus `lazy_offset`, or else at the header.
  bool lazy_starts_at_entry;
  u32 lazy_offset;
  const char *glibc_version; // the first whose loader handles these entries, or NULL
  bool marks_entries;        // a jump slot's addend is the address of the entry that calls go to
} PltShape;

typedef struct {
  PltKind kind;
  u64 address;
  u64 slot;  // the address of the word that it jumps through
  u32 index; // of its relocation in .rela.plt
  u64 header;
  u64 got_plt;
} PltEntry;

typedef struct {
  // May depend on the options and the merged properties.
  PltShape (*shape)(const Link *link);
  void (*write)(const Link *link, const PltEntry *entry, u8 *out);
  // Unwind data, optional: a whole CIE whose FDEs use pcrel sdata4 and have empty augmentation
  // data, and the call frame instructions for a section of entries (PLT_LAZY has the header).
  Bytes (*cie)(const Link *link);
  Bytes (*frame_instructions)(const Link *link, PltKind kind);
  // Optional: SFrame rows of three bytes each, for the header or for one entry.
  Bytes (*sframe_rows)(const Link *link, PltKind kind);

  u32 got_plt_reserved;     // words before the first slot of .got.plt
  i64 got_plt_first;        // the first of them, unless got_base_is_got_plt makes it _DYNAMIC
  bool got_base_is_got_plt; // otherwise the base is .got, whose first word is _DYNAMIC
  bool keeps_ifuncs_out;    // the loader refuses their relocations in .rela.plt
  u8 variant_call_flag;     // the st_other bit of a variant calling convention, or 0
  u32 variant_call_tag;     // the dynamic tag that a PLT entry for such a symbol asks for
  // Optional: further dynamic tags, given the entries that calls go to. The count may not depend on
  // addresses.
  u32 (*dynamic_tags)(const Link *link, const Section *plt, u64 tags[8][2]);
} PltOps;
