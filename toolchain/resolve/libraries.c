// Shared libraries on the command line. A link uses few of a library's definitions, so they are
// never interned: the symbols that are still wanted are looked up in the library's own hash table.
#include "resolve/loader.h"

typedef struct Chain {
  u32 index;
  struct Chain *next;
} Chain;

typedef struct {
  const char *name;
  u32 size; // without the version
  u32 hash;
  const char *version;
  bool any_version;
} Query;

void read_shared_library(const Link *link, File *file) {
  if (file->library)
    return;
  ElfFile *elf = &file->elf;
  read_elf(elf, elf->name, elf->bytes, SHT_DYNSYM);
  check_target(link, elf);
  if (elf->section_count <= 1)
    fatal("%s: file in wrong format: a library needs its section headers to be linked against",
          elf->name);
  file->library = NEW(ElfLibrary);
  read_library(elf, file->library);
  if (file->library->is_executable)
    fatal("cannot use executable file '%s' as input to a link", elf->name);
  if (file->library->soname && *file->library->soname)
    file->needed_name = file->library->soname;
  for (u32 i = elf->symbol_count; !file->library->gnu_hash.data && i-- > elf->first_global;) {
    if (elf->symbols[i].section == SHN_UNDEF)
      continue;
    const char *name = elf_symbol_name(elf, &elf->symbols[i]);
    void **slot = map_slot(&file->loading->names, name, strlen(name));
    *slot = duplicate(&(Chain){i, *slot}, sizeof(Chain));
  }
}

static Query make_query(const char *name, u32 hash) {
  const char *at = strchrnul(name, '@');
  u32 size = (u32)(at - name);
  return (Query){name, size, hash ? hash : gnu_hash(name, size), *at ? at + 1 : NULL, false};
}

static bool answers(const File *library, u32 index, const Query *query) {
  const ElfSymbol *symbol = &library->elf.symbols[index];
  u8 visibility = symbol->other & 3;
  if (index < library->elf.first_global || visibility == STV_HIDDEN || visibility == STV_INTERNAL)
    return false;
  bool hidden = false;
  const char *version = library_symbol_version(&library->elf, library->library, index, &hidden);
  if (query->version)
    return equal_strings(version ? version : "", query->version);
  return !hidden || query->any_version;
}

static u32 look_up(const File *library, const Query *query) {
  if (!library->library->gnu_hash.data) {
    const Chain *chain = map_get(&library->loading->names, query->name, query->size);
    while (chain && !answers(library, chain->index, query))
      chain = chain->next;
    return chain ? chain->index : 0;
  }
  u32 index = 0;
  do
    index =
        library_find(&library->elf, library->library, query->name, query->size, query->hash, index);
  while (index && !answers(library, index, query));
  return index;
}

u32 library_definition(const File *library, const char *name, bool any_version) {
  Query query = make_query(name, 0);
  query.any_version = any_version;
  return look_up(library, &query);
}

static bool is_importable(const Symbol *symbol) {
  return symbol->state < SYMBOL_SHARED && symbol_visibility(symbol) == STV_DEFAULT &&
         !(symbol->flags & SYMBOL_PROMISED);
}

static void bind(Symbol *symbol, File *library, u32 index) {
  const ElfSymbol *record = &library->elf.symbols[index];
  if (symbol->type && (symbol->type == STT_TLS) != (record->type == STT_TLS))
    report_error("%s: %sTLS reference in %s mismatches %sTLS definition in %s",
                 display_name(symbol->name), symbol->type == STT_TLS ? "" : "non-",
                 symbol->file->elf.name, symbol->type == STT_TLS ? "non-" : "", library->elf.name);
  symbol->state = SYMBOL_SHARED;
  symbol->file = library;
  symbol->index = index;
  symbol->type = record->type;
  symbol->other = record->other & ~3;
  symbol->flags |= SYMBOL_LIBRARY_DEFINES;
}

static bool import_by_query(const Link *link, Symbol *symbol, const Query *query) {
  VEC_FOR_EACH (library, link->libraries) {
    u32 index = look_up(*library, query);
    if (index) {
      bind(symbol, *library, index);
      return true;
    }
  }
  return false;
}

bool import_symbol(Link *link, Symbol *symbol) {
  if (!link->libraries.count || !is_importable(symbol))
    return false;
  Query query = make_query(symbol->name, 0);
  return import_by_query(link, symbol, &query);
}

// Leaves only the wishes that no object and no loaded library fulfils.
static void check_wishes(Link *link) {
  Loader *loader = link->loader;
  u32 count = 0;
  for (u32 i = 0; i < loader->wishes.count; i++) {
    Wish wish = loader->wishes.items[i];
    Symbol *symbol = &link->symbols[wish.symbol];
    if (!is_importable(symbol))
      continue;
    if (i >= loader->checked_wishes) {
      Query query = make_query(symbol->name, 0);
      wish.hash = query.hash;
      if (import_by_query(link, symbol, &query))
        continue;
    }
    loader->wishes.items[count++] = wish;
  }
  loader->wishes.count = loader->checked_wishes = count;
}

// ---- Common symbols ----

// A library's variable of the same name, or NULL. Functions and weak definitions give way.
static const ElfSymbol *rival_of_common(const File *library, const Symbol *symbol) {
  if (symbol->state != SYMBOL_COMMON || symbol_visibility(symbol) != STV_DEFAULT)
    return NULL;
  u32 index = library_definition(library, symbol->name, false);
  const ElfSymbol *record = &library->elf.symbols[index];
  return index && !is_function_type(record->type) && record->binding != STB_WEAK ? record : NULL;
}

// Uninitialised data may have been a common symbol when the library was linked.
static bool is_tentative(const File *library, const ElfSymbol *record) {
  return record->size && record->section < library->elf.section_count &&
         library->elf.sections[record->section].type == SHT_NOBITS;
}

static bool overrides_a_common(const Link *link, const File *library) {
  VEC_FOR_EACH (symbol, link->loader->commons) {
    const ElfSymbol *rival = rival_of_common(library, *symbol);
    if (rival && !is_tentative(library, rival))
      return true;
  }
  return false;
}

// The library will use this copy too, so it must be large enough for both.
static void widen_common(Symbol *symbol, const File *library, const ElfSymbol *rival) {
  ElfFile *elf = &symbol->file->elf;
  u64 alignment = 1ULL << MIN(log2_ceil(library->elf.sections[rival->section].alignment), 30);
  symbol->value = MAX(symbol->value, 1ULL << __builtin_ctzll(rival->value | alignment));
  if (rival->size <= elf->symbols[symbol->index].size)
    return;
  if (!symbol->file->loading->own_symbols)
    elf->symbols = symbol->file->loading->own_symbols =
        duplicate(elf->symbols, elf->symbol_count * sizeof(ElfSymbol));
  symbol->file->loading->own_symbols[symbol->index].size = rival->size;
}

static void settle_commons(const Link *link, const FileVec *libraries) {
  VEC_FOR_EACH (library, *libraries) {
    VEC_FOR_EACH (item, link->loader->commons) {
      Symbol *symbol = *item;
      const ElfSymbol *rival = rival_of_common(*library, symbol);
      if (rival && is_tentative(*library, rival)) {
        widen_common(symbol, *library, rival);
      } else if (rival && (*library)->is_needed) {
        symbol->value = 0;
        symbol->flags |= SYMBOL_WANTED;
        bind(symbol, *library, (u32)(rival - (*library)->elf.symbols));
      }
    }
  }
}

// ---- Loading ----

static bool has_key(const Map *map, const char *name) {
  return map_get(map, name, strlen(name));
}

void note_library_references(Link *link, File *library) {
  const ElfFile *elf = &library->elf;
  // Undefined symbols are not hashed, so they come first.
  Bytes table = library->library->gnu_hash;
  u32 end = elf->symbol_count;
  for (u32 i = elf->first_global; i < end; i++) {
    const ElfSymbol *record = &elf->symbols[i];
    if (record->section != SHN_UNDEF) {
      end = table.data && i >= get32(table.data + 4) ? i : end;
      continue;
    }
    VEC_PUSH(library->loading->references, i);
    Symbol *symbol = intern_symbol(link, elf_symbol_name(elf, record));
    if (symbol->flags & SYMBOL_TRACED)
      trace_symbol(library, symbol, false);
    symbol->flags |= SYMBOL_LIBRARY_REFERS | SYMBOL_OUTSIDE_IR;
    bool hidden = false;
    if (record->binding == STB_WEAK || library_symbol_version(elf, library->library, i, &hidden))
      continue;
    if (symbol->state < SYMBOL_SHARED && !(symbol->flags & SYMBOL_LIBRARY_WANTS))
      seek_symbol(link, symbol);
    symbol->flags |= SYMBOL_LIBRARY_WANTS | SYMBOL_SOUGHT;
    if (!symbol->file)
      symbol->file = library;
  }
}

static void add_library(Link *link, File *library) {
  Loader *loader = link->loader;
  library->rank = link->libraries.count;
  library->is_needed = library->loading->is_loaded = true;
  VEC_PUSH(link->libraries, library);
  loader->load_count++;
  *map_slot(&loader->loaded_names, library->needed_name, strlen(library->needed_name)) = library;
  VEC_FOR_EACH (name, library->library->needed) {
    *map_slot(&loader->listed_names, *name, strlen(*name)) = library;
  }
  VEC_FOR_EACH (name, link->options.trace_symbols) {
    if (library_definition(library, *name, false))
      trace_symbol(library, find_symbol(link, *name), true);
  }
  note_library_references(link, library);
}

void offer_library(Link *link, File *library, InputState state) {
  Loader *loader = link->loader;
  read_shared_library(link, library);
  library->loading->copies_needed |= state.copy_dt_needed;
  if (has_key(&loader->loaded_names, library->needed_name))
    return;
  check_wishes(link);
  // What a library needs but does not list, the output must list for it.
  u32 reasons = SYMBOL_WANTED;
  reasons |= has_key(&loader->listed_names, library->needed_name) ? 0 : SYMBOL_LIBRARY_WANTS;
  bool is_needed = !state.as_needed;
  VEC(Wish) found = {0}; // here with an index for a hash
  VEC_FOR_EACH (wish, loader->wishes) {
    const Symbol *symbol = &link->symbols[wish->symbol];
    Query query = {symbol->name, symbol->name_size, wish->hash, NULL, false};
    if (UNLIKELY(symbol->flags & SYMBOL_HAS_VERSION))
      query = make_query(symbol->name, wish->hash);
    u32 index = look_up(library, &query);
    if (index)
      VEC_PUSH(found, (Wish){wish->symbol, index});
    is_needed |= index && symbol->flags & reasons;
  }
  if (!is_needed && !overrides_a_common(link, library))
    return;
  VEC_FOR_EACH (wish, found) {
    bind(&link->symbols[wish->symbol], library, wish->hash);
  }
  add_library(link, library);
}

// ---- Definitions that the output and a library both have ----

// A program's variable `time` is not meant to replace a library's versioned function.
static void flag_definition(Symbol *symbol, const File *library, u32 index) {
  if (!symbol || symbol->state == SYMBOL_ABSENT)
    return;
  u8 type = library->elf.symbols[index].type;
  bool hidden = false;
  if (!symbol_is_defined(symbol) || !type || !symbol->type ||
      is_function_type(type) == is_function_type(symbol->type) ||
      !library_symbol_version(&library->elf, library->library, index, &hidden))
    ATOMIC_OR(&symbol->flags, SYMBOL_LIBRARY_DEFINES);
  else if (!(ATOMIC_LOAD(&symbol->flags) & SYMBOL_LIBRARY_WANTS))
    __atomic_fetch_and(&symbol->flags, ~(u32)SYMBOL_LIBRARY_REFERS, __ATOMIC_RELAXED);
}

typedef struct {
  const Link *link;
  const File *library;
  FileVec larger; // the libraries that have more symbols than the objects do
} Overlap;

static void flag_by_library(void *context, u32 begin, u32 end) {
  const Overlap *overlap = context;
  const ElfFile *elf = &overlap->library->elf;
  for (u32 i = begin; i < end; i++) {
    if (elf->symbols[i].section == SHN_UNDEF || !answers(overlap->library, i, &(Query){0}))
      continue;
    flag_definition(find_symbol(overlap->link, elf_symbol_name(elf, &elf->symbols[i])),
                    overlap->library, i);
  }
}

static void flag_by_symbol(void *context, u32 begin, u32 end) {
  const Overlap *overlap = context;
  for (Symbol *symbol = overlap->link->symbols + begin; begin < end; begin++, symbol++) {
    if (!symbol_is_defined(symbol) || symbol_visibility(symbol) == STV_HIDDEN)
      continue;
    Query query = make_query(symbol->name, 0);
    VEC_FOR_EACH (library, overlap->larger) {
      u32 index = look_up(*library, &query);
      if (index)
        flag_definition(symbol, *library, index);
    }
  }
}

static void flag_warnings(const Link *link, const File *library) {
  static const char prefix[] = ".gnu.warning.";
  for (u32 i = 1; i < library->elf.section_count; i++) {
    const char *name = elf_section_name(&library->elf, &library->elf.sections[i]);
    Symbol *symbol = starts_with(name, prefix) ? find_symbol(link, name + strlen(prefix)) : NULL;
    if (symbol && symbol->state == SYMBOL_SHARED && symbol->file == library)
      symbol->flags |= SYMBOL_HAS_WARNING;
  }
}

void flag_linker_definitions(const Link *link) {
  VEC_FOR_EACH (symbol, link->linker_symbols) {
    Query query = make_query((*symbol)->name, 0);
    VEC_FOR_EACH (library, link->libraries) {
      if (look_up(*library, &query))
        (*symbol)->flags |= SYMBOL_LIBRARY_DEFINES;
    }
  }
}

void finish_libraries(Link *link) {
  enum { GRAIN = 2048 };
  if (!link->libraries.count)
    return;
  check_wishes(link);
  settle_commons(link, &link->libraries);
  load_indirect_libraries(link);
  settle_commons(link, &link->loader->indirect_libraries);
  Overlap overlap = {.link = link};
  const FileVec *lists[] = {&link->libraries, &link->loader->indirect_libraries};
  for (u32 i = 0; i < LENGTH(lists); i++) {
    VEC_FOR_EACH (library, *lists[i]) {
      flag_warnings(link, overlap.library = *library);
      // A shared library exports its definitions whoever else has them.
      if (link->options.kind == OUTPUT_SHARED)
        continue;
      if ((*library)->elf.symbol_count > link->loader->mentioned_count / 2 ||
          link->loader->old_versions.count)
        VEC_PUSH(overlap.larger, *library);
      else
        parallel_ranges((*library)->elf.symbol_count, GRAIN, flag_by_library, &overlap);
    }
  }
  if (overlap.larger.count)
    parallel_ranges(symbol_id_limit(link), GRAIN, flag_by_symbol, &overlap);
}
