// Global symbols: what each name stands for, and what references to it need.
#pragma once

#include "model/section.h"

// In rising order of strength.
typedef enum {
  SYMBOL_ABSENT, // only a name, as in an archive's index
  SYMBOL_WEAK_UNDEFINED,
  SYMBOL_UNDEFINED,
  SYMBOL_SHARED,
  SYMBOL_WEAK,
  SYMBOL_COMMON, // has a section like any definition, unless -r leaves it common
  SYMBOL_DEFINED,
} SymbolState;

enum {
  // Set by resolution.
  SYMBOL_MENTIONED = 1 << 0, // an object, script or option names it
  SYMBOL_WANTED = 1 << 1,    // an object refers to it, not weakly
  SYMBOL_LIBRARY_REFERS = 1 << 2,
  SYMBOL_LIBRARY_WANTS = 1 << 3, // not weakly
  SYMBOL_LIBRARY_DEFINES = 1 << 4,
  SYMBOL_OUTSIDE_IR = 1 << 5,  // mentioned by something other than LTO input
  SYMBOL_HAS_VERSION = 1 << 6, // the name in `file` has an @ or @@ suffix
  SYMBOL_ROOT = 1 << 7,        // the entry, -u, EXTERN, or used in a script: keeps its section
  SYMBOL_WRAPPED = 1 << 8,     // undefined references go to __wrap_NAME
  SYMBOL_REAL = 1 << 9,        // __real_NAME of a wrapped symbol
  SYMBOL_TRACED = 1 << 10,
  SYMBOL_HAS_WARNING = 1 << 11, // from a .gnu.warning.NAME section
  SYMBOL_LOCAL = 1 << 12,       // stands for a file's local symbol that needs a slot
  // Set by define_symbol and its callers.
  SYMBOL_LINKER_DEFINED = 1 << 13,
  SYMBOL_SCRIPT_DEFINED = 1 << 14,
  SYMBOL_START_STOP = 1 << 15, // __start_NAME or __stop_NAME
  // Set when exports are settled.
  SYMBOL_EXPORTED = 1 << 16,     // a definition that goes in .dynsym
  SYMBOL_PREEMPTIBLE = 1 << 17,  // the loader picks the definition
  SYMBOL_FORCED_LOCAL = 1 << 18, // by visibility, a version script or --exclude-libs
  SYMBOL_DYNAMIC_LISTED = 1 << 19,
  // Resolution's own.
  SYMBOL_SOUGHT = 1 << 20,      // a library or script pulls archive members for it
  SYMBOL_PROMISED = 1 << 21,    // a script or another name defines it, so it pulls none
  SYMBOL_GROUP_TAKEN = 1 << 22, // a COMDAT group with this signature is kept
  SYMBOL_GUESSED = 1 << 23,     // a file that defines it has been parsed ahead
  SYMBOL_LISTED = 1 << 24,      // is in link->linker_symbols
  // By -u, EXTERN or -e. That pulls an archive member, but keeps no --as-needed library.
  SYMBOL_DEMANDED = 1 << 25,
  SYMBOL_STRONG = SYMBOL_WANTED | SYMBOL_DEMANDED,
};

// What a relocation needs to know about its symbol; 0 for an ordinary address in the output.
enum {
  TRAIT_PREEMPTIBLE = 1,
  TRAIT_IFUNC = 2,     // defined here
  TRAIT_ABSOLUTE = 4,  // does not move with the output
  TRAIT_UNDEFINED = 8, // its value is 0; also absolute, unless preemptible
  TRAIT_TLS = 16,
  TRAIT_MERGED = 32,    // a merged section's own symbol: the addend picks the piece
  TRAIT_DISCARDED = 64, // its section is not in the output
  TRAIT_REPORTED = 128, // a reference draws an error or a warning
};

typedef enum { SLOT_GOT, SLOT_TLS_OFFSET, SLOT_TLS_PAIR, SLOT_TLS_DESCRIPTOR, SLOT_KINDS } SlotKind;

// Set by the scan.
enum {
  NEEDS_GOT = 1 << SLOT_GOT,
  NEEDS_TLS_OFFSET = 1 << SLOT_TLS_OFFSET,
  NEEDS_TLS_PAIR = 1 << SLOT_TLS_PAIR,
  NEEDS_TLS_DESCRIPTOR = 1 << SLOT_TLS_DESCRIPTOR,
  NEEDS_PLT = 16,
  NEEDS_CANONICAL_PLT = 32, // with NEEDS_PLT: the entry serves as the function's address
  NEEDS_COPY = 64,
  NEEDS_DYNAMIC_SYMBOL = 128, // a dynamic site names it
};

typedef struct {
  u32 got[SLOT_KINDS]; // offsets in link->got
  const Section *plt;  // where calls go, or NULL
  u32 plt_offset;
} Slots;

struct Symbol {
  const char *name; // "foo" for foo@@V1, but "foo@V1" for foo@V1
  u32 name_size;
  u32 flags; // SYMBOL_*
  u8 state;
  u8 type;  // STT_*
  u8 other; // st_other: the strictest visibility, and the definition's other bits
  u8 traits;
  u8 needs;
  u16 version; // for .gnu.version
  // The definer, or else the first to refer to it. Passes reach each symbol once through its
  // file, which fixes the order: see symbol_belongs_to.
  File *file;
  Section *section; // NULL if absolute, undefined or imported (but set for a copied one)
  u64 value;        // offset in `section`, or absolute value
  u32 index;        // in file->elf.symbols, or in link->linker_symbols
  u32 dynamic_index;
  u32 slots; // in link->slots; 0 for none
  union {
    u32 first_offer;  // during resolution: its entries in archive indexes
    u32 output_index; // in .symtab, if relocations are written
  };
};

_Static_assert(sizeof(Symbol) == 64, "a symbol fills one cache line");
