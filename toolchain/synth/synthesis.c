// The order in which the linker's own sections are made and sized, and what they all use.
#include "synth/synthesis.h"

enum { SYMBOLS_PER_TASK = 8192 };

Section *add_table(Link *link, const char *name, u32 type, u32 flags, u32 entry_size,
                   SectionWriter *write) {
  Section *section = add_synthetic(link, name, type, SHF_ALLOC | flags, link->word_size,
                                   (Synthetic){.write = write});
  section->entry_size = entry_size;
  return section;
}

Section *add_reloc_table(Link *link, const char *suffix, SectionWriter *write) {
  bool implicit = link->target->implicit_addends;
  Section *section = add_table(link, format_string("%s%s", implicit ? ".rel" : ".rela", suffix),
                               implicit ? SHT_REL : SHT_RELA, 0, loader_reloc_size(link), write);
  section->synthetic->link = link->synthesis->dynamic_symbols;
  return section;
}

static void write_contents(UNUSED const Link *link, const Section *section, UNUSED u32 part,
                           u8 *out) {
  const Bytes *bytes = section->synthetic->context;
  if (bytes->size)
    memcpy(out, bytes->data, bytes->size);
}

void set_contents(Section *section, const void *data, u64 size) {
  section->synthetic->write = write_contents;
  section->synthetic->context = duplicate(&(Bytes){data, size}, sizeof(Bytes));
  section->size = size;
}

Symbol *define_start_symbol(Link *link, const char *name, Section *section, u8 type) {
  Symbol *symbol = intern_symbol(link, name);
  if (!symbol_is_defined(symbol)) {
    define_symbol(link, symbol, section, 0, STV_HIDDEN);
    symbol->type = type;
  }
  return symbol;
}

// ---- Finding the notable symbols ----

// Symbols are read in the order of their ids, which is fast, and the few that matter are then
// sorted by their place in the inputs, which is the same in every run.
enum { LIST_NEEDY, LIST_FOREIGN, LIST_EXPORTED, LISTS };

typedef VEC(u64) PlaceVec; // a place and an id

typedef struct {
  Link *link;
  u32 task_count;
  SymbolVec *lists[LISTS];
  u32 *object_starts; // the place of each file's first global symbol
  u32 *library_starts;
  PlaceVec (*found)[LISTS]; // per task
  SymbolVec *locals;        // per object
} Census;

static u32 place_of(const Census *census, const Symbol *symbol) {
  const File *file = symbol->file;
  u32 index = symbol->index - file->elf.first_global;
  if (file->kind != FILE_SHARED)
    return census->object_starts[file->rank] + index;
  // Both foo and foo@V may stand for one symbol of a library.
  return census->library_starts[file->rank] + 2 * index + !!strchr(symbol->name, '@');
}

static void find_notable_globals(void *context, u32 begin, u32 end) {
  Census *census = context;
  const Link *link = census->link;
  PlaceVec found[LISTS] = {0};
  for (u32 id = begin; id < end; id++) {
    Symbol *symbol = &link->symbols[id];
    __builtin_prefetch(symbol + 16);
    bool is_defined = symbol_is_defined(symbol);
    bool is_foreign =
        !is_defined && symbol->state != SYMBOL_ABSENT && symbol->flags & SYMBOL_MENTIONED;
    bool is_exported =
        symbol->flags & SYMBOL_EXPORTED && is_defined && is_dynamic_symbol(link, symbol);
    if (!is_foreign && !is_exported && !symbol->needs)
      continue;
    // The loader cannot run a program's resolver for a library, which it relocates first.
    if (symbol->traits & TRAIT_IFUNC && !link->is_pic && is_exported &&
        symbol->flags & SYMBOL_LIBRARY_REFERS)
      symbol->needs |= NEEDS_PLT | NEEDS_CANONICAL_PLT;
    u64 item = (u64)place_of(census, symbol) << 32 | id;
    if (symbol->needs & ~NEEDS_DYNAMIC_SYMBOL)
      VEC_PUSH(found[LIST_NEEDY], item);
    if (is_foreign || is_exported)
      VEC_PUSH(found[is_foreign ? LIST_FOREIGN : LIST_EXPORTED], item);
  }
  memcpy(census->found[begin / SYMBOLS_PER_TASK], found, sizeof found);
}

static void order_list(void *context, u32 list) {
  const Census *census = context;
  u32 count = 0;
  for (u32 i = 0; i < census->task_count; i++)
    count += census->found[i][list].count;
  u64 *found = NEW_ARRAY(u64, count), *next = found;
  for (u32 i = 0; i < census->task_count; i++) {
    VEC_FOR_EACH (item, census->found[i][list]) {
      *next++ = *item;
    }
  }
  sort_by_upper_half(found, count);
  SymbolVec symbols = {NEW_ARRAY(Symbol *, count), count, count};
  for (u32 i = 0; i < count; i++)
    symbols.items[i] = &census->link->symbols[(u32)found[i]];
  *census->lists[list] = symbols;
}

static void find_notable_locals(void *context, u32 begin, u32 end) {
  Census *census = context;
  for (u32 rank = begin; rank < end; rank++) {
    const File *file = census->link->objects.items[rank];
    for (u32 i = 0; file->local_symbols && i < file->elf.first_global; i++)
      if (file->local_symbols[i] && file->local_symbols[i]->needs)
        VEC_PUSH(census->locals[rank], file->local_symbols[i]);
  }
}

static u32 *number_symbols(const Link *link, const FileVec *files, u32 *next) {
  u32 *starts = NEW_ARRAY(u32, files->count);
  for (u32 i = 0; i < files->count; i++) {
    const File *file = files->items[i];
    u32 count = file == link->internal ? link->linker_symbols.count
                                       : file->elf.symbol_count - file->elf.first_global;
    starts[i] = *next;
    *next += file->kind == FILE_SHARED ? 2 * count : count;
  }
  return starts;
}

static void find_notable_symbols(Link *link) {
  u32 limit = symbol_id_limit(link), task_count = limit / SYMBOLS_PER_TASK + 1, places = 0;
  Synthesis *synthesis = link->synthesis;
  Census census = {link,
                   task_count,
                   {&synthesis->needy, &synthesis->foreign, &synthesis->exported},
                   .locals = NEW_ARRAY(SymbolVec, link->objects.count)};
  census.object_starts = number_symbols(link, &link->objects, &places);
  census.library_starts = number_symbols(link, &link->libraries, &places);
  census.found = allocate(task_count * sizeof(*census.found));
  parallel_ranges(limit, SYMBOLS_PER_TASK, find_notable_globals, &census);
  parallel_ranges(link->objects.count, 64, find_notable_locals, &census);
  parallel_for(LISTS, order_list, &census);
  for (u32 i = 0; i < link->objects.count; i++) {
    VEC_FOR_EACH (local, census.locals[i]) {
      VEC_PUSH(synthesis->needy, *local);
    }
  }
}

// ---- The passes ----

static bool is_final(const Link *link) {
  return link->options.kind != OUTPUT_RELOCATABLE;
}

void create_synthetic_sections(Link *link) {
  link->synthesis = NEW(Synthesis);
  VEC_PUSH(link->slots, (Slots){0});
  merge_properties(link);
  settle_stack(link);
  create_notes(link);
  if (is_final(link)) {
    if (link->is_dynamic) {
      create_dynamic_symbols(link);
      create_version_tables(link);
      create_hash_tables(link);
      create_dynamic_section(link);
      create_loader_relocs(link);
      create_copy_sections(link);
    }
    create_got(link);
    create_plt(link);
    create_sframe(link);
  }
  create_unwind_sections(link);
}

// Code refers to these sections directly, so a script may discard them only if they are empty.
static void check_discarded(const Link *link) {
  const Synthesis *synthesis = link->synthesis;
  const Section *needed[] = {synthesis->got_words.count > 1 ? synthesis->got : NULL,
                             synthesis->plts[PLT_LAZY].symbols.count ? synthesis->got_plt : NULL,
                             synthesis->indirect_got,
                             synthesis->plts[PLT_LAZY].section,
                             synthesis->plts[PLT_SECOND].section,
                             synthesis->plts[PLT_GOT].section,
                             synthesis->plts[PLT_INDIRECT].section,
                             synthesis->writable_copies,
                             synthesis->read_only_copies};
  for (u32 i = 0; i < LENGTH(needed); i++)
    if (needed[i] && needed[i]->size && !needed[i]->live)
      report_error("discarded output section: `%s'", needed[i]->name);
}

// A section header cannot refer to a section that is left out.
static void drop_dangling_links(Link *link) {
  VEC_FOR_EACH (section, link->internal->sections) {
    Synthetic *synthetic = (*section)->synthetic;
    if (synthetic && synthetic->link && !synthetic->link->live)
      synthetic->link = NULL;
    if (synthetic && synthetic->info_section && !synthetic->info_section->live)
      synthetic->info_section = NULL;
  }
}

void size_synthetic_sections(Link *link) {
  find_notable_symbols(link);
  if (is_final(link)) {
    if (link->is_dynamic)
      allocate_copies(link);
    allocate_got(link);
    allocate_plt(link);
    check_discarded(link);
    size_sframe(link);
  }
  size_unwind_sections(link);
  if (link->is_dynamic) {
    size_loader_relocs(link);
    add_string_tags(link);
    choose_dynamic_symbols(link);
    size_hash_tables(link);
    size_version_tables(link);
    size_dynamic_names(link);
    resize_dynamic_section(link);
  }
  drop_dangling_links(link);
}

bool resize_synthetic_sections(Link *link) {
  if (!link->is_dynamic)
    return false;
  bool changed = resize_packed_relocs(link);
  return resize_dynamic_section(link) || changed;
}

void finish_synthetic_sections(Link *link) {
  if (link->is_dynamic)
    finish_loader_relocs(link);
  finish_unwind_sections(link);
  if (!is_final(link))
    add_stack_note(link);
  add_symbol_table(link);
}
