// .dynsym and .dynstr: the symbols that the loader sees, and their names.
#include "reduce/merge.h"
#include "resolve/versions.h"
#include "synth/synthesis.h"

enum { SYMBOLS_PER_PART = 4096, LOOKAHEAD = 12 };

typedef struct {
  const Link *link;
  Piece *pieces; // by dynamic_index, without the NUL
  u64 *offsets;  // per part of .dynstr; the first part holds the other strings
} Names;

static u32 part_end(const Synthesis *synthesis, u32 part) {
  return MIN(synthesis->dynamic.count, (part + 1) * SYMBOLS_PER_PART);
}

static ElfSymbol dynamic_record(const Link *link, const Symbol *symbol) {
  SymbolRecord record = global_record(link, symbol);
  if (record.section_index)
    fatal("dynamic symbol `%s' is in section %u, and .dynsym cannot name one past %u",
          display_name(symbol->name), record.section_index, SHN_LORESERVE - 1);
  // Other modules must see the same address for an IFUNC as this one does.
  if (symbol->needs & NEEDS_CANONICAL_PLT && record.elf.type == STT_GNU_IFUNC) {
    record.elf.type = STT_FUNC;
    record.elf.value = symbol_address(link, symbol);
    record.elf.size = 0;
    record.elf.section = (u16)link->slots.items[symbol->slots].plt->output->index;
  }
  return record.elf;
}

static void write_symbols(const Link *link, const Section *section, u32 part, u8 *out) {
  const Names *names = section->synthetic->context;
  u64 name = names->offsets[part + 1];
  for (u32 i = part * SYMBOLS_PER_PART; i < part_end(link->synthesis, part); i++) {
    if (i + 2 * LOOKAHEAD < link->synthesis->dynamic.count) {
      __builtin_prefetch(link->synthesis->dynamic.items[i + 2 * LOOKAHEAD]);
      prefetch_definition(link->synthesis->dynamic.items[i + LOOKAHEAD]);
    }
    ElfSymbol record = {0};
    if (i) {
      record = dynamic_record(link, link->synthesis->dynamic.items[i]);
      const Piece *piece = &names->pieces[i], *host = piece->host;
      record.name = host ? host->offset + host->size - piece->size : (u32)name;
      name += host ? 0 : piece->size + 1;
    }
    out = put_elf_symbol(out, link->word_size, &record);
  }
}

static void write_names(const Link *link, const Section *section, u32 part, u8 *out) {
  const Synthesis *synthesis = link->synthesis;
  const Names *names = section->synthetic->context;
  if (!part--) {
    memcpy(out, synthesis->strings.data, synthesis->strings.size);
    return;
  }
  for (u32 i = MAX(1, part * SYMBOLS_PER_PART); i < part_end(synthesis, part); i++) {
    const Piece *piece = &names->pieces[i];
    if (i + LOOKAHEAD < synthesis->dynamic.count)
      prefetch_range(piece[LOOKAHEAD].data, MIN(piece[LOOKAHEAD].size, 256));
    if (!piece->host)
      out = (u8 *)mempcpy(out, piece->data, piece->size) + 1;
  }
}

void create_dynamic_symbols(Link *link) {
  Synthesis *synthesis = link->synthesis;
  synthesis->dynamic_symbols =
      add_table(link, ".dynsym", SHT_DYNSYM, 0, elf_symbol_size(link->word_size), write_symbols);
  synthesis->dynamic_strings = add_table(link, ".dynstr", SHT_STRTAB, 0, 0, write_names);
  synthesis->dynamic_strings->alignment_log2 = 0;
  synthesis->dynamic_symbols->synthetic->link = synthesis->dynamic_strings;
  synthesis->dynamic_symbols->synthetic->info = 1;
  buffer_add(&synthesis->strings, "", 1);
}

u32 add_dynamic_string(Link *link, const char *text) {
  Synthesis *synthesis = link->synthesis;
  size_t size = strlen(text);
  void **slot = map_slot(&synthesis->string_offsets, text, size);
  if (!*slot) {
    *slot = duplicate(&(u32){(u32)synthesis->strings.size}, sizeof(u32));
    buffer_add(&synthesis->strings, text, size + 1);
  }
  return *(u32 *)*slot;
}

bool is_dynamic_symbol(const Link *link, const Symbol *symbol) {
  if (symbol_is_defined(symbol))
    return symbol->flags & SYMBOL_EXPORTED &&
           (symbol->needs || !(symbol->traits & TRAIT_DISCARDED));
  if (!(symbol->flags & SYMBOL_PREEMPTIBLE))
    return false;
  if (symbol->needs || symbol->section)
    return true;
  // A mention that no relocation uses still says that the definition must be there.
  bool is_mentioned = !link->options.gc_sections || symbol->flags & SYMBOL_ROOT;
  if (symbol->state == SYMBOL_SHARED)
    return is_mentioned;
  return is_mentioned && link->options.kind == OUTPUT_SHARED &&
         (symbol->flags & SYMBOL_STRONG) != SYMBOL_DEMANDED;
}

// Whether a look-up in this module must find the import.
static bool is_hashed(const Symbol *symbol) {
  return symbol->section || symbol->needs & NEEDS_CANONICAL_PLT;
}

static void add_imports(const Link *link, SymbolVec *dynamic, bool hashed) {
  VEC_FOR_EACH (symbol, link->synthesis->foreign) {
    if (is_dynamic_symbol(link, *symbol) && is_hashed(*symbol) == hashed)
      VEC_PUSH(*dynamic, *symbol);
  }
}

void choose_dynamic_symbols(Link *link) {
  Synthesis *synthesis = link->synthesis;
  const SymbolVec *exported = &synthesis->exported;
  u32 limit = 1 + synthesis->foreign.count + exported->count;
  SymbolVec dynamic = {NEW_ARRAY(Symbol *, limit), 1, limit};
  add_imports(link, &dynamic, false);
  synthesis->first_hashed = dynamic.count;
  add_imports(link, &dynamic, true);
  memcpy(dynamic.items + dynamic.count, exported->items, exported->count * sizeof(Symbol *));
  dynamic.count += exported->count;
  synthesis->dynamic = dynamic;
}

// Tools know a version's own symbol by its sharing the version's string.
static Piece *existing_string(const Synthesis *synthesis, const Piece *name) {
  const u32 *offset = map_get(&synthesis->string_offsets, name->data, name->size);
  return offset ? duplicate(&(Piece){name->data, NULL, name->size, {*offset}}, sizeof(Piece))
                : NULL;
}

// Worth its time in a small module only: the long names of a large one are seldom tails.
static void share_name_tails(const Names *names, u32 count) {
  PieceVec own = {NEW_ARRAY(Piece *, count), 0, count};
  for (u32 i = 1; i < count; i++)
    if (!names->pieces[i].host)
      VEC_PUSH(own, &names->pieces[i]);
  share_tails(&own, 1);
}

static void measure_part(void *context, u32 part) {
  Names *names = context;
  const Synthesis *synthesis = names->link->synthesis;
  const u32 begin = MAX(1, part * SYMBOLS_PER_PART), end = part_end(synthesis, part);
  const bool is_small = synthesis->dynamic.count <= SYMBOLS_PER_PART;
  for (u32 i = begin; i < end; i++) {
    if (i + LOOKAHEAD < end)
      __builtin_prefetch(synthesis->dynamic.items[i + LOOKAHEAD], 1);
    Symbol *symbol = synthesis->dynamic.items[i];
    symbol->dynamic_index = i;
    names->pieces[i] = (Piece){(const u8 *)symbol->name, NULL, unversioned_size(symbol), {1}};
    if (is_small || symbol->flags & SYMBOL_LINKER_DEFINED)
      names->pieces[i].host = existing_string(synthesis, &names->pieces[i]);
  }
  if (is_small)
    share_name_tails(names, end);
  u64 total = 0;
  for (Piece *piece = names->pieces + begin; piece < names->pieces + end; piece++) {
    piece->offset = (u32)(synthesis->strings.size + total); // true in the part that has hosts
    total += piece->host ? 0 : piece->size + 1;
  }
  names->offsets[part + 2] = total;
}

void size_dynamic_names(Link *link) {
  Synthesis *synthesis = link->synthesis;
  u32 count = synthesis->dynamic.count, part_count = (count - 1) / SYMBOLS_PER_PART + 1;
  Names *names = NEW(Names);
  *names = (Names){link, NEW_ARRAY(Piece, count), NEW_ARRAY(u64, part_count + 2)};
  parallel_for(part_count, measure_part, names);

  Section *symbols = synthesis->dynamic_symbols, *strings = synthesis->dynamic_strings;
  u64 *symbol_offsets = NEW_ARRAY(u64, part_count + 1);
  names->offsets[1] = synthesis->strings.size;
  for (u32 part = 0; part < part_count; part++) {
    names->offsets[part + 2] += names->offsets[part + 1];
    symbol_offsets[part + 1] = (u64)part_end(synthesis, part) * symbols->entry_size;
  }
  symbols->size = symbol_offsets[part_count];
  strings->size = names->offsets[part_count + 1];
  if (strings->size > UINT32_MAX)
    fatal("the names of the dynamic symbols take more than 4 GiB");
  symbols->synthetic->context = strings->synthetic->context = names;
  symbols->synthetic->part_count = part_count;
  symbols->synthetic->part_offsets = symbol_offsets;
  strings->synthetic->part_count = part_count + 1;
  strings->synthetic->part_offsets = names->offsets;
}
