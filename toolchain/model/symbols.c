// The symbol table: one Symbol per name, found through a hash table that threads fill together.
#include "base/hash.h"
#include "model/link.h"

enum { MAX_SYMBOLS = 1 << 25, IDS_PER_BATCH = 64, SMALLEST_TABLE = 1 << 11 };

typedef struct {
  _Alignas(64) u32 next;
  u32 end;
} Batch;

// An entry is the upper half of a hash and an id. That half also picks the slot, so the table grows
// without reading any name.
typedef struct SymbolTable {
  u64 *entries;
  u32 mask;
  u32 committed; // symbols that have memory
  _Alignas(64) u32 id_limit;
  Batch batches[MAX_THREADS];
} SymbolTable;

void create_symbol_table(Link *link) {
  u8 *memory = allocate(sizeof(SymbolTable) + _Alignof(SymbolTable));
  link->symbol_table = (SymbolTable *)(memory + -(uintptr_t)memory % _Alignof(SymbolTable));
  link->symbol_table->id_limit = 1;
  link->symbols = reserve_memory(MAX_SYMBOLS * sizeof(Symbol));
  reserve_symbols(link, 1);
}

static void grow_table(SymbolTable *table, u64 capacity) {
  u64 *entries = NEW_ARRAY(u64, capacity);
  u32 mask = (u32)capacity - 1;
  for (u32 i = 0; table->entries && i <= table->mask; i++) {
    if (!table->entries[i])
      continue;
    u32 slot = (u32)(table->entries[i] >> 32) & mask;
    while (entries[slot])
      slot = (slot + 1) & mask;
    entries[slot] = table->entries[i];
  }
  table->entries = entries;
  table->mask = mask;
}

void reserve_symbols(Link *link, u64 count) {
  SymbolTable *table = link->symbol_table;
  u64 limit = table->id_limit + count + (u64)IDS_PER_BATCH * thread_count();
  if (limit > MAX_SYMBOLS)
    fatal("the link has more than %u symbols", MAX_SYMBOLS);
  if (limit > table->committed) {
    table->committed = (u32)MIN(limit + limit / 2, MAX_SYMBOLS);
    commit_memory(link->symbols, table->committed * sizeof(Symbol));
  }
  if (limit + limit / 4 > table->mask)
    grow_table(table, MAX(SMALLEST_TABLE, 1ULL << log2_ceil(limit + limit / 2)));
}

static inline bool has_name(const Symbol *symbol, const char *name, u32 size) {
  return symbol->name_size == size && memcmp(symbol->name, name, size) == 0;
}

u32 intern_reserved(Link *link, const char *name, u32 size, u64 hash) {
  SymbolTable *table = link->symbol_table;
  u32 tag = (u32)(hash >> 32);
  for (u32 slot = tag & table->mask;; slot = (slot + 1) & table->mask) {
    u64 entry = __atomic_load_n(&table->entries[slot], __ATOMIC_ACQUIRE);
    if (!entry) {
      Batch *batch = &table->batches[thread_index()];
      if (batch->next == batch->end) {
        batch->next = __atomic_fetch_add(&table->id_limit, IDS_PER_BATCH, __ATOMIC_RELAXED);
        batch->end = batch->next + IDS_PER_BATCH;
      }
      Symbol *fresh = &link->symbols[batch->next];
      fresh->name = name;
      fresh->name_size = size;
      if (__atomic_compare_exchange_n(&table->entries[slot], &entry, (u64)tag << 32 | batch->next,
                                      false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
        return batch->next++;
      fresh->name = NULL;
    }
    if (entry >> 32 == tag && has_name(&link->symbols[(u32)entry], name, size))
      return (u32)entry;
  }
}

void prefetch_symbol(const Link *link, u64 hash) {
  __builtin_prefetch(&link->symbol_table->entries[(hash >> 32) & link->symbol_table->mask]);
}

u32 symbol_id_limit(const Link *link) {
  return link->symbol_table->id_limit;
}

Symbol *intern_symbol(Link *link, const char *name) {
  u32 size = (u32)strlen(name);
  reserve_symbols(link, 1);
  return &link->symbols[intern_reserved(link, name, size, hash_bytes(name, size))];
}

Symbol *find_symbol_sized(const Link *link, const char *name, u32 size) {
  const SymbolTable *table = link->symbol_table;
  u32 tag = (u32)(hash_bytes(name, size) >> 32);
  for (u32 slot = tag & table->mask;; slot = (slot + 1) & table->mask) {
    u64 entry = __atomic_load_n(&table->entries[slot], __ATOMIC_ACQUIRE);
    if (!entry)
      return NULL;
    if (entry >> 32 == tag && has_name(&link->symbols[(u32)entry], name, size))
      return &link->symbols[(u32)entry];
  }
}

Symbol *find_symbol(const Link *link, const char *name) {
  return find_symbol_sized(link, name, (u32)strlen(name));
}

void adopt_symbol(Link *link, Symbol *symbol) {
  if (symbol->file == link->internal)
    return;
  symbol->file = link->internal;
  symbol->index = 0;
  if (symbol->flags & SYMBOL_LISTED) {
    while (link->linker_symbols.items[symbol->index] != symbol)
      symbol->index++;
    return;
  }
  symbol->flags |= SYMBOL_LISTED;
  symbol->index = link->linker_symbols.count;
  VEC_PUSH(link->linker_symbols, symbol);
}

void define_symbol(Link *link, Symbol *symbol, Section *section, u64 value, u8 visibility) {
  adopt_symbol(link, symbol);
  symbol->state = SYMBOL_DEFINED;
  symbol->type = STT_NOTYPE;
  symbol->section = section;
  symbol->value = value;
  symbol->output_index = 0;
  symbol->flags &= ~(u32)(SYMBOL_PREEMPTIBLE | SYMBOL_HAS_VERSION | SYMBOL_HAS_WARNING);
  symbol->flags |= SYMBOL_MENTIONED | SYMBOL_OUTSIDE_IR;
  symbol->flags |= strchr(symbol->name, '@') ? SYMBOL_HAS_VERSION : 0;
  if (!(symbol->flags & SYMBOL_SCRIPT_DEFINED))
    symbol->flags |= SYMBOL_LINKER_DEFINED;
  restrict_visibility(symbol, visibility);
  if (visibility == STV_HIDDEN)
    symbol->flags = (symbol->flags & ~(u32)SYMBOL_EXPORTED) | SYMBOL_FORCED_LOCAL;
  update_traits(link, symbol);
}

bool symbol_is_providable(const Symbol *symbol) {
  return !symbol_is_defined(symbol) && (symbol->flags & SYMBOL_MENTIONED ||
                                        (symbol->state != SYMBOL_SHARED &&
                                         symbol->flags & (SYMBOL_LIBRARY_REFERS | SYMBOL_SOUGHT)));
}

void update_traits(UNUSED const Link *link, Symbol *symbol) {
  bool is_preemptible = symbol->flags & SYMBOL_PREEMPTIBLE;
  u8 traits = (is_preemptible ? TRAIT_PREEMPTIBLE : 0) | (symbol->type == STT_TLS ? TRAIT_TLS : 0);
  if (symbol_is_defined(symbol)) {
    traits |= symbol->type == STT_GNU_IFUNC ? TRAIT_IFUNC : 0;
    traits |= symbol->section ? 0 : TRAIT_ABSOLUTE;
  } else if (symbol->state != SYMBOL_SHARED) {
    traits |= TRAIT_UNDEFINED | (is_preemptible ? 0 : TRAIT_ABSOLUTE);
  }
  symbol->traits = traits;
}

u64 symbol_size(const Symbol *symbol) {
  if (symbol->state < SYMBOL_SHARED || symbol->file->kind == FILE_INTERNAL)
    return 0;
  return symbol->file->elf.symbols[symbol->index].size;
}

Section *defining_section(const File *file, u32 index) {
  u32 section = elf_symbol_section(&file->elf, index);
  return section ? file->section_by_index[section] : NULL;
}

// Stores `fresh` unless another thread was first. Returns what is there.
static void *publish(void *place, void *fresh) {
  void *seen = NULL;
  return __atomic_compare_exchange_n((void **)place, &seen, fresh, false, __ATOMIC_ACQ_REL,
                                     __ATOMIC_ACQUIRE)
             ? fresh
             : seen;
}

Symbol *local_symbol(File *file, u32 index) {
  Symbol **all = __atomic_load_n(&file->local_symbols, __ATOMIC_ACQUIRE);
  if (!all)
    all = publish(&file->local_symbols, NEW_ARRAY(Symbol *, file->elf.first_global));
  Symbol *symbol = __atomic_load_n(&all[index], __ATOMIC_ACQUIRE);
  if (symbol)
    return symbol;
  const ElfSymbol *record = &file->elf.symbols[index];
  const char *name = elf_symbol_name(&file->elf, record);
  symbol = NEW(Symbol);
  *symbol = (Symbol){.name = name,
                     .name_size = (u32)strlen(name),
                     .flags = SYMBOL_LOCAL,
                     .state = SYMBOL_DEFINED,
                     .type = record->type,
                     .other = record->other,
                     .traits = file->traits[index],
                     .file = file,
                     .section = defining_section(file, index),
                     .value = record->value,
                     .index = index};
  return publish(&all[index], symbol);
}

const char *symbol_display_name(const Link *link, const File *file, u32 index) {
  const ElfFile *elf = &file->elf;
  if (index >= elf->first_global)
    return display_name(global_symbol(link, file, index)->name);
  u32 section = elf->symbols[index].type == STT_SECTION ? elf_symbol_section(elf, index) : 0;
  return section ? elf_section_name(elf, &elf->sections[section])
                 : display_name(elf_symbol_name(elf, &elf->symbols[index]));
}
