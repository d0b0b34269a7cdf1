// A relocation table as the table compiler holds it. docs/targets.md explains the format.
#pragma once

#include "base/base.h"

#include <stdio.h>

enum { MAX_ROWS = 512, MAX_WORDS = 48 };

typedef struct {
  u32 unit_high;
  u32 unit_low;
  u32 value_high;
  u32 value_low;
  u64 bias;
} Slice;

typedef enum { FIELD_SET, FIELD_ADD, FIELD_SUB, FIELD_HOOK } FieldKind;

typedef struct {
  const char *name;
  u32 size;
  FieldKind kind;
  Slice slices[MAX_WORDS];
  u32 slice_count;
} Field;

typedef struct {
  const char *name; // as tables write it
  const char *constant;
  const char *code; // a C expression of `site`
  bool is_address;
} Source;

typedef struct {
  const char *name;
  u32 number;
  bool is_internal;
  bool is_refused;
  const char *value_text;
  const Source *source; // NULL for none
  const char *hook;
  const char *base; // C for what is subtracted, or NULL
  bool has_addend;
  const Field *field;
  bool is_checked;
  bool is_unsigned;
  i64 minimum;
  i64 maximum;
  u32 alignment;
  const char *flags[MAX_WORDS]; // RELOC_ constants
  u32 flag_count;
} Reloc;

typedef enum { AT_SCAN, AT_LAYOUT, AT_WRITE } Stage;

typedef struct {
  const char *name;
  const Reloc *from[MAX_WORDS];
  u32 from_count;
  Stage stage;
  bool for_special; // never applies to an ordinary address
  const char *guards[MAX_WORDS];
  u32 guard_count;
  const char *emit;
  const Reloc *as; // NULL keeps the type
  i64 move;
  i64 addend;
  i64 keep;
  i64 remove;
  i64 eat;
} Rule;

typedef struct {
  const char *name;
  const char *prefix;
  u32 word_size;
  Field fields[MAX_ROWS];
  u32 field_count;
  Reloc relocs[MAX_ROWS];
  u32 reloc_count;
  Rule rules[MAX_ROWS];
  u32 rule_count;
} Table;

void read_table(Table *table, const char *path);
bool has_flag(const Reloc *reloc, const char *flag);
bool rule_starts_from(const Rule *rule, const Reloc *reloc);

void emit_names(const Table *table, FILE *out);
void emit_code(const Table *table, FILE *out);
void emit_ranges(const Table *table, FILE *out);
