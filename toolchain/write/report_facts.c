// What the JSON map and the size report both tell: where symbols lie, how full the memory regions
// are, and what each optimisation saved.
#include "layout/plan.h"
#include "write/json.h"
#include "write/report_parts.h"

// ---- Symbols ----

typedef struct {
  const Link *link;
  PlacedSymbolVec *placed;
} Placing;

// Sections come in no fixed order, which is enough to look them up.
static int compare_placed(const void *left, const void *right, UNUSED const void *context) {
  const PlacedSymbol *a = left;
  const PlacedSymbol *b = right;
  if (a->section != b->section)
    return (uintptr_t)a->section < (uintptr_t)b->section ? -1 : 1;
  if (a->address != b->address)
    return a->address < b->address ? -1 : 1;
  return b->is_global - a->is_global;
}

static void add_placed(PlacedSymbolVec *placed, PlacedSymbol symbol, u64 offset) {
  const Section *section = symbol.section;
  if (!section || !section->live || !section->output || !*symbol.name)
    return;
  symbol.address = section_address(section, offset);
  if (symbol.size && !section->merge)
    symbol.size = section_address(section, offset + symbol.size) - symbol.address;
  VEC_PUSH(*placed, symbol);
}

static bool is_for_tools(const Link *link, const ElfSymbol *symbol, const char *name) {
  return symbol->type == STT_SECTION || symbol->type == STT_FILE || starts_with(name, ".L") ||
         (link->target->is_mapping_symbol && link->target->is_mapping_symbol(name));
}

static void place_file_symbols(void *context, u32 rank) {
  const Link *link = ((Placing *)context)->link;
  PlacedSymbolVec *placed = &((Placing *)context)->placed[rank];
  const File *file = link->objects.items[rank];
  if (file->kind != FILE_OBJECT || !file->section_by_index)
    return;
  for (u32 i = 1; i < file->elf.symbol_count; i++) {
    const ElfSymbol *record = &file->elf.symbols[i];
    if (i >= file->elf.first_global) {
      const Symbol *symbol = global_symbol(link, file, i);
      if (symbol_belongs_to(symbol, file, i))
        add_placed(placed, (PlacedSymbol){symbol->section, symbol->name, 0, record->size, true},
                   symbol->value);
      continue;
    }
    const char *name = elf_symbol_name(&file->elf, record);
    const Section *section = file->section_by_index[elf_symbol_section(&file->elf, i)];
    if (!is_for_tools(link, record, name))
      add_placed(placed, (PlacedSymbol){section, name, 0, record->size, false}, record->value);
  }
  sort(placed->items, placed->count, sizeof(PlacedSymbol), compare_placed, NULL);
}

const PlacedSymbolVec *place_symbols(const Link *link) {
  Placing placing = {link, NEW_ARRAY(PlacedSymbolVec, link->objects.count)};
  parallel_for(link->objects.count, place_file_symbols, &placing);
  return placing.placed;
}

PlacedSymbolVec symbols_in(const PlacedSymbolVec *placed, const Section *section) {
  if (!section->file || !placed[section->file->rank].count)
    return (PlacedSymbolVec){0};
  const PlacedSymbolVec *all = &placed[section->file->rank];
  u32 first = BISECT(at, all->count, (uintptr_t)all->items[at].section < (uintptr_t)section);
  u32 count = 0;
  while (first + count < all->count && all->items[first + count].section == section)
    count++;
  return (PlacedSymbolVec){all->items + first, count, count};
}

// ---- Sections ----

// Sections that the linker reads and replaces by its own are not live either.
bool was_collected(const Link *link, const Section *section) {
  return link->options.gc_sections && !section->live && section->index &&
         !(section->marks & (SECTION_DISCARDED | SECTION_EH_FRAME)) && section->type != SHT_NOTE &&
         section->type != SHT_GNU_SFRAME && (section->flags & SHF_ALLOC);
}

// ---- The summary ----

typedef struct {
  u64 gc;
  u64 icf;
  u64 merging;
  u64 relaxation;
} Savings;

static void count_saving(const Link *link, const Section *section, Savings *savings) {
  if (was_collected(link, section))
    savings->gc += section->input_size;
  if (!section->live || !(section->flags & SHF_ALLOC))
    return;
  // A carrier grows by what the others lose, so the sum wraps around to the right number.
  if (section->merge)
    savings->merging += section->input_size - section->size;
  else if (section->leader)
    savings->icf += section->input_size;
  else if (section->edits && (section->flags & SHF_EXECINSTR))
    savings->relaxation += removed_before(section->edits, section->input_size);
}

static void add_savings(Buffer *json, const Link *link) {
  Savings savings = {0};
  VEC_FOR_EACH (file, link->objects)
    VEC_FOR_EACH (section, (*file)->sections)
      count_saving(link, *section, &savings);
  buffer_printf(json, "\"savings\":{\"gc\":%llu,\"icf\":%llu,\"merging\":%lld,\"relaxation\":%llu}",
                savings.gc, savings.icf, (i64)savings.merging, savings.relaxation);
}

static void add_regions(Buffer *json, const Layout *layout) {
  buffer_add_string(json, "\"regions\":[");
  for (const Region *region = layout->regions; region->description; region++) {
    add_json_comma(json);
    buffer_add_string(json, "\n{\"name\":");
    add_json_string(json, region->description->name);
    buffer_printf(json, ",\"origin\":\"0x%llx\",\"length\":%llu,\"used\":%llu}", region->origin,
                  region->length, region->current - region->origin);
  }
  buffer_add_string(json, "],\n");
}

void add_summary(Buffer *json, const Link *link) {
  buffer_add_string(json, "\"output\":");
  add_json_string(json, link->options.output);
  buffer_printf(json, ",\"target\":\"%s\",\n", link->target->format);
  add_regions(json, link->layout);
  add_savings(json, link);
  buffer_add_string(json, ",\n");
}
