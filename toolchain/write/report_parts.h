// What the reports need from each other.
#pragma once

#include "write/compress.h"
#include "write/report.h"

// ---- report.c ----

// Every file that was read, once, by path.
InputFileVec sorted_inputs(void);

// ---- report_facts.c ----

typedef struct {
  const Section *section;
  const char *name;
  u64 address;
  u64 size;
  bool is_global;
} PlacedSymbol;

typedef VEC(PlacedSymbol) PlacedSymbolVec;

// Per object, by rank: the symbols that it defines in the output.
const PlacedSymbolVec *place_symbols(const Link *link);
// Those of one section, by address.
PlacedSymbolVec symbols_in(const PlacedSymbolVec *placed, const Section *section);
// Whether --gc-sections removed it.
bool was_collected(const Link *link, const Section *section);
// Adds the members that both JSON reports have: output, target, regions and savings.
void add_summary(Buffer *json, const Link *link);

// ---- The writers ----

void write_json_map(const Link *link);
void write_size_report(const Link *link);
void write_import_library(const Link *link);
