// What a target with short branches or errata tells the linker about the veneers that it needs.
//
// A veneer is code that the linker adds: a thunk that carries a branch beyond its reach, a landing
// pad through which a thunk enters code that indirect jumps may not, or an instruction that was
// moved out of a sequence which some processors get wrong.
#pragma once

#include "model/reloc.h"

// An instruction that an erratum does not allow to stay as it is.
typedef struct {
  Section *section;
  u64 offset;            // of the instruction that moves to a veneer
  u64 sequence;          // the offset of the first instruction of the faulty sequence
  const ElfReloc *reloc; // of the instruction that moves, or NULL
  const char *erratum;
  bool in_place; // the target mends the sequence where it is, and nothing moves
} Patch;

typedef VEC(Patch) PatchVec;

typedef enum { ERRATA_ANYWHERE = 1, ERRATA_AT_PAGE_ENDS = 2 } ErrataScope;

typedef struct VeneerOps {
  u32 instruction_size;
  u64 reach; // of a direct jump, in either direction
  void (*write_jump)(u8 *out, u64 place, u64 goal);

  u32 (*thunk_size)(u64 place, u64 goal);
  void (*write_thunk)(u8 *out, u32 size, u64 place, u64 goal);
  // Whether a thunk may not jump to `code`, which is NULL where the linker makes the code itself.
  bool (*needs_landing_pad)(const Link *link, const u8 *code);
  u32 landing_instruction;

  // The searches run in parallel on input bytes. What they find is then confirmed on one thread,
  // which also settles `reloc` and `in_place`.
  u32 (*errata_scope)(const Link *link);
  u32 page_size;
  void (*find_patches)(const Link *link, Section *section, PatchVec *found);
  // `page_end` is an offset in the section, or its size.
  void (*find_page_end_patches)(const Link *link, Section *section, u64 page_end, PatchVec *found);
  bool (*confirm_patch)(Link *link, Patch *patch);
  // `out` is the relocated section. The layout may have changed since the patch was found.
  void (*mend_in_place)(const Link *link, const Patch *patch, u8 *out);
} VeneerOps;

typedef struct {
  u64 goal;
  u64 address;
  const OutputSection *output; // only branches from there use it
} ThunkAddress;

typedef struct {
  const char *name;
  const Section *section;
  u64 offset;
  u32 size;
} VeneerSymbol;

// link->veneers, which is NULL while there are none.
typedef struct Veneers {
  VEC(ThunkAddress) thunks;  // by goal, then address
  VEC(VeneerSymbol) symbols; // local functions for the symbol table
  struct Islands *islands;   // belongs to layout
} Veneers;

// The address of a thunk within reach of the site that leads to its goal, or 0.
u64 find_thunk(const Site *site);
