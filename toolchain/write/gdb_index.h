// --gdb-index.
#pragma once

#include "model/link.h"

// Before sections get their rules: keeps the lists of names that the index replaces out of the
// output.
void claim_gdb_index_inputs(Link *link);
// Once symbol values are final and before debug sections are compressed: adds .gdb_index as a
// trailing output.
void add_gdb_index(Link *link);

// ---- gdb_index_units.c ----

typedef struct {
  u64 begin;
  u64 end;
} AddressRange;

typedef struct {
  const Section *section;
  u64 offset; // in the input section
  u64 size;
  u64 signature;   // of a type unit
  u64 type_offset; // in it
  u32 number;      // in the index, where type units come last
  bool is_type;
  bool lists_names;
  StringVec names; // if it does not
  VEC(AddressRange) ranges;
} CompileUnit;

typedef VEC(CompileUnit) CompileUnitVec;

// The compilation and type units of an object, in order, with the final addresses of their code.
CompileUnitVec read_compile_units(const Link *link, const File *file);
// Gives those of an object's units that list no names the qualified names of what they define
// outside functions.
void read_unlisted_names(const Link *link, const CompileUnitVec *units);
// The input section and offset that a field of a debug section is relocated against, or NULL.
const Section *referenced_section(const Link *link, const Section *section, const u8 *field,
                                  u64 *offset);
