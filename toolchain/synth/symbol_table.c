// .symtab, .strtab and .symtab_shndx.
//
// Local symbols come first, file by file, then the global ones that became local, then the rest.
// The work is cut into runs of one file's symbols. Each run is chosen and measured alone, a prefix
// sum places it, and it is written as one part of each table.
#include "model/veneer.h"
#include "resolve/versions.h"
#include "synth/synthesis.h"

#include <errno.h>

enum { SYMBOLS_PER_RUN = 16384, BLOCK = 256, LOOKAHEAD = 12 };

typedef enum {
  ENTRY_NULL,
  ENTRY_FILE,
  ENTRY_SECTION,
  ENTRY_BUNDLED,
  ENTRY_LOCAL,
  ENTRY_VENEER,
  ENTRY_GLOBAL
} EntryKind;

typedef struct {
  const char *name;
  union {
    u32 index; // of a local symbol in its file
    Symbol *symbol;
    OutputSection *output;
    Section *bundled;
    const VeneerSymbol *veneer;
  };
  u32 name_size; // with the NUL; 0 for no name
  u8 kind;
} Entry;

typedef VEC(Entry) EntryVec;

typedef struct {
  const File *file;
  EntryVec entries;
  u64 names_size;
  u32 first; // index in the table
  bool is_local;
} Run;

// Symbols [begin, end) of a file: all local or all global.
typedef struct {
  File *file;
  u32 begin;
  u32 end;
  Run locals;
  Run globals;
  bool has_gnu_symbols;
} Slice;

typedef struct {
  Link *link;
  bool writes_relocs;
  bool strips_all;
  DiscardMode discard;
  Map retained; // by --retain-symbols-file
  u8 *used;     // by id: a written relocation or group names the symbol
  VEC(Slice) slices;
  VEC(Run *) runs;
  EntryVec *scratch; // two per thread
  u64 *name_offsets;
} SymbolTable;

// ---- Writing ----

static SymbolRecord entry_record(const Link *link, const Run *run, const Entry *entry) {
  switch ((EntryKind)entry->kind) {
  case ENTRY_NULL:
    return (SymbolRecord){0};
  case ENTRY_FILE:
    return (SymbolRecord){{.type = STT_FILE, .section = SHN_ABS}, 0};
  case ENTRY_SECTION:
    return section_record(link, entry->output);
  case ENTRY_BUNDLED:
    return bundled_record(entry->bundled);
  case ENTRY_LOCAL:
    return local_record(link, run->file, entry->index);
  case ENTRY_VENEER:
    return function_record(link, entry->veneer->section, entry->veneer->offset,
                           entry->veneer->size);
  case ENTRY_GLOBAL:
    break;
  }
  SymbolRecord record = global_record(link, entry->symbol);
  if (run->is_local) {
    record.elf.binding = STB_LOCAL;
    record.elf.other &= (u8)~3;
  }
  return record;
}

// In two steps: the symbol, and then what it leads to.
static void prefetch_entries(const Run *run, const Entry *entry) {
  if (entry + 2 * LOOKAHEAD >= run->entries.items + run->entries.count)
    return;
  const Entry *far = entry + 2 * LOOKAHEAD, *near = entry + LOOKAHEAD;
  if (far->kind == ENTRY_GLOBAL)
    __builtin_prefetch(far->symbol);
  else if (far->kind == ENTRY_LOCAL)
    __builtin_prefetch(&run->file->elf.symbols[far->index]);
  else if (far->kind == ENTRY_BUNDLED)
    prefetch_range(far->bundled, sizeof(Section));
  if (near->kind == ENTRY_GLOBAL)
    prefetch_definition(near->symbol);
  else if (near->kind == ENTRY_LOCAL)
    __builtin_prefetch(defining_section(run->file, near->index));
}

static void write_symbols(const Link *link, const Section *section, u32 part, u8 *out) {
  const SymbolTable *table = section->synthetic->context;
  const Run *run = table->runs.items[part];
  u64 name = table->name_offsets[part];
  VEC_FOR_EACH (entry, run->entries) {
    prefetch_entries(run, entry);
    SymbolRecord record = entry_record(link, run, entry);
    record.elf.name = entry->name_size ? (u32)name : 0;
    name += entry->name_size;
    out = put_elf_symbol(out, link->container->word_size, &record.elf);
  }
}

static void write_section_indexes(const Link *link, const Section *section, u32 part, u8 *out) {
  const SymbolTable *table = section->synthetic->context;
  const Run *run = table->runs.items[part];
  VEC_FOR_EACH (entry, run->entries) {
    prefetch_entries(run, entry);
    put32(out, entry_record(link, run, entry).section_index);
    out += 4;
  }
}

static void write_names(UNUSED const Link *link, const Section *section, u32 part, u8 *out) {
  const SymbolTable *table = section->synthetic->context;
  const Run *run = table->runs.items[part];
  VEC_FOR_EACH (entry, run->entries) {
    if (entry + LOOKAHEAD < run->entries.items + run->entries.count)
      prefetch_range(entry[LOOKAHEAD].name, MIN(entry[LOOKAHEAD].name_size, 256));
    if (entry->name_size)
      memcpy(out, entry->name, entry->name_size - 1);
    out += entry->name_size;
  }
}

// ---- Choosing ----

static Entry named_entry(EntryKind kind, const char *name) {
  return (Entry){name, .name_size = *name ? (u32)strlen(name) + 1 : 0, .kind = kind};
}

static void add_entry(Run *run, Entry entry) {
  VEC_PUSH(run->entries, entry);
  run->names_size += entry.name_size;
}

static bool is_stripped(const SymbolTable *table, const char *name) {
  if (table->link->options.retain_symbols_file)
    return !map_get(&table->retained, name, strlen(name));
  return table->strips_all;
}

// The assembler's own labels.
static bool is_temporary(const char *name) {
  return (name[0] == '.' && (name[1] == 'L' || name[1] == '.')) ||
         (name[0] == '_' && starts_with(name, "_.L_")) ||
         (name[0] == 'L' && name[1] == '0' && (name[2] == '\1' || name[2] == ' '));
}

// The commonest of those, without a branch: where code may shrink, they are nearly all symbols.
static inline bool is_plain_label(const ElfFile *elf, const ElfSymbol *symbol) {
  if (symbol->name + 4ULL > elf->names_size)
    return false;
  u32 start = get32(elf->names + symbol->name);
  return (int)((u16)start == get16(".L")) | (start == get32("L0\1"));
}

static bool is_discarded(const SymbolTable *table, const char *name, const Section *section) {
  if (table->discard == DISCARD_ALL || is_stripped(table, name))
    return true;
  if (table->discard == DISCARD_NONE || !is_temporary(name))
    return false;
  return table->discard == DISCARD_TEMPORARY ||
         (section && section->flags & SHF_MERGE && table->link->options.kind != OUTPUT_RELOCATABLE);
}

// An empty section whose own output section was left out, and that lies outside its new one.
static bool is_stray(const Section *section) {
  return !section->input_size &&
         section->address - section->output->address > section->output->size;
}

// A group's signature may be a local symbol of the group section itself.
static bool is_group_kept(const Link *link, const File *file, u32 index) {
  if (link->options.kind != OUTPUT_RELOCATABLE || !file->groups.count ||
      file->elf.sections[index].type != SHT_GROUP || link->options.force_group_allocation ||
      link->script.force_group_allocation)
    return false;
  const Group *group = file->groups.items;
  group += BISECT(at, file->groups.count - 1, group[at + 1].index <= index);
  return group->kept;
}

static void choose_local(const SymbolTable *table, Slice *slice, u32 i) {
  const File *file = slice->file;
  const ElfSymbol *symbol = &file->elf.symbols[i];
  const char *name = elf_symbol_name(&file->elf, symbol);
  const Section *section = defining_section(file, i);
  bool is_used = table->writes_relocs && file->local_output_indexes[i];
  if (file->traits[i] & TRAIT_DISCARDED &&
      !is_group_kept(table->link, file, elf_symbol_section(&file->elf, i)))
    return;
  if ((!is_used && is_discarded(table, name, section)) ||
      (section && !symbol->size && is_stray(section)))
    return;
  // Tools take a local symbol to belong to the last file that was named.
  if (slice->begin == 1 && !slice->locals.entries.count && symbol->type != STT_FILE &&
      !is_discarded(table, "", NULL))
    add_entry(&slice->locals, named_entry(ENTRY_FILE, base_name(file->path)));
  Entry entry = named_entry(ENTRY_LOCAL, name);
  entry.index = i;
  add_entry(&slice->locals, entry);
  slice->has_gnu_symbols |= symbol->type == STT_GNU_IFUNC;
}

// Most symbols are passed over. A block is sifted first, while what the rest need is fetched.
static void choose_locals(const SymbolTable *table, Slice *slice) {
  const File *file = slice->file;
  const ElfFile *elf = &file->elf;
  bool drops_temporary = table->discard == DISCARD_TEMPORARY && !table->writes_relocs;
  u8 gone = table->writes_relocs ? 0 : TRAIT_DISCARDED;
  u32 block[BLOCK] = {0};
  for (u32 i = slice->begin; i < slice->end;) {
    u32 count = 0;
    for (u32 end = MIN(i + BLOCK, slice->end); i < end; i++) {
      const ElfSymbol *symbol = &elf->symbols[i];
      __builtin_prefetch(symbol + 4 * LOOKAHEAD);
      block[count] = i;
      count += !((file->traits[i] & gone) | (symbol->type == STT_SECTION) |
                 (symbol->section == SHN_UNDEF) | (drops_temporary && is_plain_label(elf, symbol)));
    }
    for (u32 j = 0; j < count; j++) {
      const ElfSymbol *symbol = &elf->symbols[block[j]];
      __builtin_prefetch(elf->names + symbol->name);
      __builtin_prefetch(elf->names + symbol->name + 64);
      if (!symbol->size)
        prefetch_range(defining_section(file, block[j]), offsetof(Section, relocs));
    }
    for (u32 j = 0; j < count; j++)
      choose_local(table, slice, block[j]);
  }
}

// In an executable a hidden symbol stays global, unless it would otherwise have been exported.
static bool becomes_local(const Link *link, const Symbol *symbol) {
  if (!(symbol->flags & SYMBOL_FORCED_LOCAL))
    return false;
  return link->options.kind == OUTPUT_SHARED || symbol_visibility(symbol) == STV_DEFAULT ||
         (link->is_dynamic && link->options.export_dynamic) ||
         symbol->flags & (SYMBOL_LINKER_DEFINED | SYMBOL_SCRIPT_DEFINED | SYMBOL_LIBRARY_REFERS |
                          SYMBOL_LIBRARY_DEFINES);
}

static bool is_used(const SymbolTable *table, const Symbol *symbol) {
  return table->used && symbol->flags & SYMBOL_MENTIONED &&
         table->used[symbol - table->link->symbols];
}

static bool is_gnu_extension(const Symbol *symbol) {
  return symbol_is_defined(symbol) && symbol->type != STT_FUNC &&
         (symbol->type == STT_GNU_IFUNC || symbol_binding(symbol) == STB_GNU_UNIQUE);
}

static bool has_gnu_symbol(const SymbolVec *symbols) {
  VEC_FOR_EACH (symbol, *symbols) {
    if (is_gnu_extension(*symbol))
      return true;
  }
  return false;
}

static void choose_global(const SymbolTable *table, Slice *slice, Symbol *symbol) {
  const Link *link = table->link;
  slice->has_gnu_symbols |= is_gnu_extension(symbol);
  if (is_stripped(table, symbol->name) && !is_used(table, symbol))
    return;
  Entry entry = {symbol->name, .symbol = symbol, .name_size = symbol->name_size + 1,
                 .kind = ENTRY_GLOBAL};
  const char *version = symbol->state == SYMBOL_SHARED ? imported_version(link, symbol) : NULL;
  if (version && unversioned_size(symbol) == symbol->name_size)
    entry.name = format_string("%s@%s", symbol->name, version);
  else
    entry.name = spelled_name(symbol);
  if (entry.name != symbol->name)
    entry.name_size = (u32)strlen(entry.name) + 1;
  add_entry(becomes_local(link, symbol) ? &slice->locals : &slice->globals, entry);
}

static void choose_definitions(const SymbolTable *table, Slice *slice) {
  const File *file = slice->file;
  u32 block[BLOCK] = {0};
  for (u32 i = slice->begin; i < slice->end;) {
    u32 count = 0;
    for (u32 end = MIN(i + BLOCK, slice->end); i < end; i++) {
      __builtin_prefetch(file->elf.symbols + i + 4 * LOOKAHEAD);
      u32 index = elf_symbol_section(&file->elf, i);
      bool is_here =
          index ? file->section_by_index[index] != NULL : file->elf.symbols[i].section != SHN_UNDEF;
      block[count] = i;
      count += is_here & !(file->traits[i] & TRAIT_DISCARDED);
    }
    for (u32 j = 0; j < count; j++)
      __builtin_prefetch(global_symbol(table->link, file, block[j]));
    for (u32 j = 0; j < count; j++) {
      Symbol *symbol = global_symbol(table->link, file, block[j]);
      if (symbol_belongs_to(symbol, file, block[j]) && symbol_is_defined(symbol))
        choose_global(table, slice, symbol);
    }
  }
}

static void choose_veneers(const SymbolTable *table, Slice *slice) {
  VEC_FOR_EACH (veneer, table->link->veneers->symbols) {
    Entry entry = named_entry(ENTRY_VENEER, veneer->name);
    entry.veneer = veneer;
    if (!is_discarded(table, veneer->name, NULL))
      add_entry(&slice->locals, entry);
  }
}

// The linker's own symbols, and those that are defined elsewhere or nowhere.
static void choose_others(const SymbolTable *table, Slice *slice) {
  const Link *link = table->link;
  if (link->veneers)
    choose_veneers(table, slice);
  VEC_FOR_EACH (item, link->linker_symbols) {
    Symbol *symbol = *item;
    const Section *section = symbol->section;
    bool marks_nothing = section && section->synthetic && !section->size;
    if (symbol->file == link->internal && symbol_is_defined(symbol) &&
        ((reaches_output(section) && !marks_nothing) || is_used(table, symbol)))
      choose_global(table, slice, symbol);
  }
  bool keeps_all = link->options.kind == OUTPUT_RELOCATABLE && !link->options.gc_sections;
  VEC_FOR_EACH (item, link->synthesis->foreign) {
    Symbol *symbol = *item;
    bool is_asked_for = symbol->state == SYMBOL_UNDEFINED && symbol->flags & SYMBOL_ROOT &&
                        (symbol != link->entry || link->options.entry);
    if (keeps_all || symbol->dynamic_index || is_asked_for || is_used(table, symbol))
      choose_global(table, slice, symbol);
  }
}

// A run grows in its thread's own array, and then moves to one of just the right size.
static void settle_run(Run *run, EntryVec *scratch) {
  *scratch = run->entries;
  run->entries.items = duplicate(scratch->items, scratch->count * sizeof(Entry));
  run->entries.capacity = scratch->count;
  scratch->count = 0;
}

static void choose_slice(void *context, u32 index) {
  const SymbolTable *table = context;
  Slice slice = table->slices.items[index];
  EntryVec *scratch = &table->scratch[2 * thread_index()];
  slice.locals = (Run){slice.file, scratch[0], .is_local = true};
  slice.globals.entries = scratch[1];
  if (slice.file == table->link->internal)
    choose_others(table, &slice);
  else if (slice.begin < slice.file->elf.first_global)
    choose_locals(table, &slice);
  else
    choose_definitions(table, &slice);
  settle_run(&slice.locals, &scratch[0]);
  settle_run(&slice.globals, &scratch[1]);
  table->slices.items[index] = slice;
}

static void mark_symbol_used(const SymbolTable *table, File *file, u32 index) {
  if (index >= file->elf.symbol_count)
    elf_damaged(&file->elf, "symbol %u does not exist", index);
  if (index < file->elf.first_global)
    file->local_output_indexes[index] = 1;
  else
    ATOMIC_OR(&table->used[file->symbol_ids[index - file->elf.first_global]], 1);
}

// No option strips a symbol that a written relocation or group names.
static void mark_used(void *context, u32 rank) {
  const SymbolTable *table = context;
  File *file = table->link->objects.items[rank];
  if (!file->elf.symbol_count)
    return;
  file->local_output_indexes = NEW_ARRAY(u32, file->elf.first_global);
  const Options *options = &table->link->options;
  if (options->kind == OUTPUT_RELOCATABLE && !options->gc_sections && !table->strips_all &&
      !options->retain_symbols_file && table->discard <= DISCARD_NONE)
    return; // every symbol stays anyway
  VEC_FOR_EACH (section, file->sections) {
    for (u32 i = 0; (*section)->live && i < (*section)->reloc_count; i++)
      mark_symbol_used(table, file, (*section)->relocs[i].symbol);
  }
  VEC_FOR_EACH (group, file->groups) {
    if (group->kept && table->link->options.kind == OUTPUT_RELOCATABLE)
      mark_symbol_used(table, file, file->elf.sections[group->index].info);
  }
}

static void add_slices(SymbolTable *table, File *file, u32 begin, u32 end) {
  for (; begin < end; begin += MIN(SYMBOLS_PER_RUN, end - begin))
    VEC_PUSH(table->slices, (Slice){file, begin, .end = begin + MIN(SYMBOLS_PER_RUN, end - begin)});
}

static void read_retained(SymbolTable *table, const char *path) {
  static const char spaces[] = " \t\r\n\f\v";
  InputFile *file = open_input(path);
  if (!file)
    fatal("%s: %s", path, strerror(errno));
  char *text = input_text(file, NULL);
  while (*(text += strspn(text, spaces))) {
    size_t size = strcspn(text, spaces);
    *map_slot(&table->retained, text, size) = text;
    text += size;
  }
}

static bool has_locals(const SymbolTable *table) {
  return table->writes_relocs || (table->discard != DISCARD_ALL && !table->strips_all);
}

static void choose_symbols(SymbolTable *table) {
  Link *link = table->link;
  if (link->options.retain_symbols_file)
    read_retained(table, link->options.retain_symbols_file);
  if (table->writes_relocs) {
    table->used = NEW_ARRAY(u8, symbol_id_limit(link));
    parallel_for(link->objects.count, mark_used, table);
  }
  VEC_FOR_EACH (item, link->objects) {
    File *file = *item;
    if (has_locals(table) && !file->just_symbols)
      add_slices(table, file, 1, file->elf.first_global);
    add_slices(table, file, MAX(file->elf.first_global, 1), file->elf.symbol_count);
  }
  VEC_PUSH(table->slices, (Slice){.file = link->internal});
  table->scratch = NEW_ARRAY(EntryVec, 2 * thread_count());
  parallel_for(table->slices.count, choose_slice, table);
  VEC_FOR_EACH (slice, table->slices) {
    link->has_gnu_symbols |= slice->has_gnu_symbols;
  }
}

// ---- Placing ----

static void add_run(SymbolTable *table, Run *run) {
  if (run->entries.count)
    VEC_PUSH(table->runs, run);
}

static void add_leading_entry(SymbolTable *table, Entry entry) {
  if (!table->runs.count ||
      table->runs.items[table->runs.count - 1]->entries.count == SYMBOLS_PER_RUN)
    VEC_PUSH(table->runs, duplicate(&(Run){.is_local = true}, sizeof(Run)));
  add_entry(table->runs.items[table->runs.count - 1], entry);
}

static void add_section_symbols(SymbolTable *table) {
  VEC_FOR_EACH (item, table->link->outputs) {
    OutputSection *output = *item;
    for (u32 i = 0; output->is_bundle && i < output->members.count; i++)
      add_leading_entry(table, (Entry){.bundled = output->members.items[i], .kind = ENTRY_BUNDLED});
    if (!output->is_bundle)
      add_leading_entry(table, (Entry){.output = output, .kind = ENTRY_SECTION});
  }
}

// Returns the number of local runs.
static u32 order_runs(SymbolTable *table) {
  add_leading_entry(table, (Entry){"", .name_size = 1, .kind = ENTRY_NULL});
  if (table->writes_relocs)
    add_section_symbols(table);
  u32 leading_count = table->runs.count;
  VEC_FOR_EACH (slice, table->slices) {
    if (slice->begin < slice->file->elf.first_global)
      add_run(table, &slice->locals);
  }
  // A file symbol without a name ends the last file's local symbols.
  bool needs_separator = table->runs.count > leading_count;
  VEC_FOR_EACH (slice, table->slices) {
    if (slice->begin < slice->file->elf.first_global || !slice->locals.entries.count)
      continue;
    if (needs_separator) {
      Run *separator = NEW(Run);
      add_entry(separator, named_entry(ENTRY_FILE, ""));
      add_run(table, separator);
    }
    needs_separator = false;
    add_run(table, &slice->locals);
  }
  u32 local_count = table->runs.count;
  VEC_FOR_EACH (slice, table->slices) {
    add_run(table, &slice->globals);
  }
  return local_count;
}

// -z unique-symbol: each local name gets the number of its earlier uses as a suffix.
static void make_names_unique(const SymbolTable *table) {
  Map counts = {0};
  VEC_FOR_EACH (item, table->runs) {
    Run *run = *item;
    VEC_FOR_EACH (entry, run->entries) {
      if (entry->kind != ENTRY_LOCAL || !entry->name_size ||
          run->file->elf.symbols[entry->index].type == STT_FILE)
        continue;
      void **count = map_slot(&counts, entry->name, entry->name_size);
      if (!*count)
        *count = NEW(u32);
      run->names_size -= entry->name_size;
      entry->name = format_string("%s.%x", entry->name, (*(u32 *)*count)++);
      entry->name_size = (u32)strlen(entry->name) + 1;
      run->names_size += entry->name_size;
    }
  }
}

static void forget_marks(UNUSED Link *link, File *file) {
  if (file->local_output_indexes)
    memset(file->local_output_indexes, 0, file->elf.first_global * sizeof(u32));
}

static void publish_indexes(void *context, u32 index) {
  const Run *run = ((const SymbolTable *)context)->runs.items[index];
  for (u32 i = 0; i < run->entries.count; i++) {
    const Entry *entry = &run->entries.items[i];
    if (entry->kind == ENTRY_LOCAL && run->file->local_output_indexes)
      run->file->local_output_indexes[entry->index] = run->first + i;
    else if (entry->kind == ENTRY_GLOBAL)
      entry->symbol->output_index = run->first + i;
    else if (entry->kind == ENTRY_SECTION)
      entry->output->section_symbol = run->first + i;
    else if (entry->kind == ENTRY_BUNDLED)
      entry->bundled->own_symbol = run->first + i;
  }
}

// `entry_size` is 0 for the names.
static Section *new_table(SymbolTable *table, const char *name, u32 type, u32 entry_size,
                          SectionWriter *write) {
  u32 count = table->runs.count;
  u64 *offsets = NEW_ARRAY(u64, count + 1);
  for (u32 i = 0; i < count; i++) {
    const Run *run = table->runs.items[i];
    offsets[i + 1] =
        offsets[i] + (entry_size ? (u64)run->entries.count * entry_size : run->names_size);
  }
  u32 alignment = MAX(1, MIN(entry_size, table->link->container->word_size));
  Section *section = new_synthetic(
      table->link, name, type, 0, alignment,
      (Synthetic){.write = write, .context = table, .part_count = count, .part_offsets = offsets});
  section->entry_size = entry_size;
  section->size = offsets[count];
  if (!entry_size)
    table->name_offsets = offsets;
  return section;
}

// Sections of relocations and groups are added later, so this is an upper bound.
static bool may_need_section_indexes(const SymbolTable *table) {
  const Link *link = table->link;
  u64 count = (u64)link->outputs.count * (table->writes_relocs ? 2 : 1);
  if (link->options.kind == OUTPUT_RELOCATABLE) {
    VEC_FOR_EACH (output, link->outputs) {
      count += (*output)->is_bundle ? 2ULL * (*output)->members.count : 0;
    }
    VEC_FOR_EACH (file, link->objects) {
      for (u32 i = 0; count < SHN_LORESERVE && i < (*file)->groups.count; i++)
        count += (*file)->groups.items[i].kept;
    }
  }
  return count + 1 >= SHN_LORESERVE;
}

static void add_sections(SymbolTable *table, u32 first_global) {
  Link *link = table->link;
  bool has_indexes = may_need_section_indexes(table);
  Section *symbols = new_table(table, ".symtab", SHT_SYMTAB,
                               elf_symbol_size(link->container->word_size), write_symbols);
  Section *names = new_table(table, ".strtab", SHT_STRTAB, 0, write_names);
  if (names->size > UINT32_MAX)
    fatal("the names of the symbols take more than 4 GiB; link with -x or -s");
  symbols->synthetic->link = names;
  symbols->synthetic->info = first_global;
  add_trailing_output(link, symbols, NULL);
  if (has_indexes) {
    Section *indexes =
        new_table(table, ".symtab_shndx", SHT_SYMTAB_SHNDX, 4, write_section_indexes);
    indexes->synthetic->link = symbols;
    add_trailing_output(link, indexes, NULL);
  }
  add_trailing_output(link, names, NULL);
}

static SymbolTable *start_table(Link *link) {
  const Options *options = &link->options;
  SymbolTable *table = NEW(SymbolTable);
  table->link = link;
  table->writes_relocs = options->kind == OUTPUT_RELOCATABLE || options->emit_relocs;
  table->strips_all =
      (options->strip == STRIP_ALL && !options->retain_symbols_file) || options->z.nosectionheader;
  table->discard = options->discard;
  // Where the linker deletes bytes, the assembler keeps every label for it.
  if (table->discard == DISCARD_DEFAULT && link->target->shrinks)
    table->discard = DISCARD_TEMPORARY;
  if (table->strips_all && options->kind == OUTPUT_RELOCATABLE) {
    table->strips_all = false;
    table->discard = DISCARD_ALL;
  }
  return table;
}

static void note_local_run(const SymbolTable *table, u32 index) {
  const Run *run = table->runs.items[index];
  if (!run->file || run->entries.items[0].kind == ENTRY_GLOBAL)
    return;
  LocalSymbols *locals = &table->link->objects.items[run->file->rank]->written_locals;
  if (!locals->count)
    *locals = (LocalSymbols){run->first, 0, (u32)table->name_offsets[index], 0};
  locals->count += run->entries.count;
  locals->names_size += (u32)run->names_size;
}

bool render_local_symbols(Link *link, File *file, LocalSymbols old, Bytes *records, Bytes *names) {
  SymbolTable *table = start_table(link);
  u32 size = elf_symbol_size(link->container->word_size);
  if (has_locals(table))
    add_slices(table, file, 1, file->elf.first_global);
  Run *run = NEW(Run);
  *run = (Run){.file = file, .is_local = true};
  VEC_FOR_EACH (slice, table->slices) {
    slice->locals = *run;
    choose_locals(table, slice);
    *run = slice->locals;
  }
  if (run->entries.count != old.count || run->names_size != old.names_size)
    return false;
  VEC_PUSH(table->runs, run);
  table->name_offsets = (u64[]){old.names_offset};
  Section part = {.synthetic = &(Synthetic){.context = table}};
  u8 *out = allocate((size_t)old.count * size + old.names_size);
  *records = (Bytes){out, (size_t)old.count * size};
  *names = (Bytes){out + records->size, old.names_size};
  write_symbols(link, &part, 0, out);
  write_names(link, &part, 0, out + records->size);
  table->name_offsets = NULL;
  return true;
}

void add_symbol_table(Link *link) {
  const Options *options = &link->options;
  SymbolTable *table = start_table(link);
  if (table->strips_all && !table->writes_relocs) {
    link->has_gnu_symbols |=
        has_gnu_symbol(&link->synthesis->needy) || has_gnu_symbol(&link->synthesis->exported);
    return;
  }
  choose_symbols(table);
  u32 local_runs = order_runs(table), count = 0, first_global = 0;
  if (options->z.unique_symbol)
    make_names_unique(table);
  for (u32 i = 0; i < table->runs.count; i++) {
    table->runs.items[i]->first = count;
    count += table->runs.items[i]->entries.count;
    if (i < local_runs)
      first_global = count;
  }
  if (table->writes_relocs)
    for_each_object(link, forget_marks);
  if (table->writes_relocs || options->incremental)
    parallel_for(table->runs.count, publish_indexes, table);
  add_sections(table, first_global);
  for (u32 i = 0; options->incremental && i < local_runs; i++)
    note_local_run(table, i);
}
