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
  bool lists_names;
  VEC(AddressRange) ranges;
} CompileUnit;

typedef VEC(CompileUnit) CompileUnitVec;

// The compilation units of an object, in order, with the final addresses of their code.
CompileUnitVec read_compile_units(const Link *link, const File *file);
// The qualified names of what the unit defines outside functions.
StringVec read_unit_names(const Link *link, const CompileUnit *unit);
// The input section and offset that a field of a debug section is relocated against, or NULL.
const Section *referenced_section(const Link *link, const Section *section, const u8 *field,
                                  u64 *offset);
