// The interface between the linker and an ISA: data, a few hooks, and the compiled table.
#pragma once

#include "model/default_layout.h"
#include "model/link.h"
#include "model/plt.h"
#include "model/reloc.h"

// How GNU properties of one type combine across objects.
typedef enum {
  PROPERTY_UNKNOWN,
  PROPERTY_AND, // an object without it counts as 0
  PROPERTY_OR,
  PROPERTY_OR_IF_ALL, // ORed, but dropped if an object lacks it
} PropertyRule;

// The loader's relocation types; 0 where the ISA has none.
typedef struct {
  u32 word;
  u32 got;
  u32 relative;
  u32 indirect;
  u32 jump_slot;
  u32 copy;
  u32 tls_module;
  u32 tls_module_offset;
  u32 tls_offset;
  u32 tls_descriptor;
} DynamicTypes;

struct Target {
  const char *const *emulations; // ends in NULL; the first is the default
  const char *const *cpus;       // first parts of triples; ends in NULL
  const char *format;            // for OUTPUT_FORMAT and --oformat
  const char *sibling_format;    // another that can hold a static executable, or NULL
  const char *architecture;      // for OUTPUT_ARCH
  const char *interpreter;
  u16 machine;
  u8 word_size;
  bool implicit_addends; // REL
  u64 max_page_size;
  u64 common_page_size;
  DefaultLayout layout;

  const RelocTable *table;
  DynamicTypes dynamic;
  const PltOps *plt;
  const struct VeneerOps *veneers; // NULL if branches need no help

  bool tls_below_pointer; // variant II
  u32 tls_header_size;    // between the thread pointer and the block, in variant I
  u32 tls_module_bias;

  bool shrinks;                // relaxation deletes bytes
  bool rejects_absolute_pcrel; // in position-independent output
  bool avoids_copies;          // of libraries' variables: a text relocation comes first
  bool copies_protected_data;  // with a message; otherwise that is an error
  bool shares_local_exec;      // lets a shared object use TLS as if it were the program
  bool warns_of_text_relocs;   // unless told otherwise
  // Code that takes an address for a link-time constant is refused unless the address is certain,
  // and an undefined weak symbol is zero in an executable unless code reaches it through a slot.
  bool strict_addresses;
  u16 large_common_index;      // a second SHN_COMMON, or 0
  u32 unwind_section_type;     // another type that .eh_frame may have, or 0
  u32 attributes_section_type; // gets a segment of the type below, or 0
  u32 attributes_segment_type;
  u8 sframe_abi; // 0 without SFrame

  // Every hook is optional.

  // Before sections are placed: checks and merges e_flags and attributes, adds synthetic sections
  // and symbols, and clears `live` in the input sections that it has consumed.
  void (*prepare)(Link *link);
  PropertyRule (*property_rule)(u32 type);
  // The value that one object contributes, given its own (0 without one); options such as
  // -z force-bti act here. Called for each of `forced_properties`, which ends in 0.
  u64 (*object_property)(const Link *link, const File *file, u32 type, u64 value);
  const u32 *forced_properties;
  // Fills a gap in code; without it gaps are zeros.
  void (*fill_code)(u8 *out, u64 size);
  // Whether the assembler made this local symbol for tools (mapping symbols); -X keeps those.
  bool (*is_mapping_symbol)(const char *name);
  // For safe folding. Whether the relocation, though not a branch by its type, is the operand of
  // one; and the next instruction from `at` on that may form an address in this code from its own,
  // with the place that a relocation for it would have.
  bool (*is_call_operand)(const Section *section, const ElfReloc *reloc, const RelocInfo *info);
  bool (*find_address_field)(Bytes code, u64 *at, u64 *field);
  // For an `align` relocation: the alignment wanted, the padding bytes present in the input, and
  // the most that may remain (more means none).
  void (*read_alignment)(const Site *site, u64 *alignment, u64 *padding, u64 *limit);
  // Fills padding that remains, or that -r adds, with instructions that do nothing.
  void (*write_nops)(u8 *out, u64 size);
  // The size of the smallest instruction, which is all the alignment that shrinking preserves.
  u32 (*instruction_size)(const Link *link);
};
