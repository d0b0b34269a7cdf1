// Decides which symbols the loader sees, and for which of them it picks the definition.
#include "resolve/loader.h"
#include "resolve/versions.h"

#include <errno.h>

enum { SYMBOLS_PER_TASK = 8192 };

typedef struct Exports {
  VersionRules versions;
  SymbolPatternVec list; // dynamic lists and --export-dynamic-symbol
  const PatternSet *listed;
  bool only_listed_preemptible;
  bool data_is_listed;
  SymbolVec *versioned; // per task, the definitions with an @ in their name
} Exports;

static void read_lists(Link *link, SymbolPatternVec *patterns, const StringVec *paths) {
  VEC_FOR_EACH (path, *paths) {
    InputFile *file = find_script(link, *path);
    if (!file)
      fatal("cannot open linker script file %s: %s", *path, strerror(errno));
    parse_dynamic_list(patterns, file);
  }
}

static void read_dynamic_lists(Link *link, Exports *exports) {
  const Options *options = &link->options;
  SymbolPatternVec *list = &exports->list;
  read_lists(link, list, &options->dynamic_lists);
  if (options->dynamic_list_cpp_new) {
    add_symbol_pattern(list, "operator new*", LANGUAGE_CXX);
    add_symbol_pattern(list, "operator delete*", LANGUAGE_CXX);
  }
  if (options->dynamic_list_cpp_typeinfo) {
    add_symbol_pattern(list, "typeinfo name for*", LANGUAGE_CXX);
    add_symbol_pattern(list, "typeinfo for*", LANGUAGE_CXX);
  }
  exports->data_is_listed = options->dynamic_list_data;
  exports->only_listed_preemptible =
      list->count || options->dynamic_lists.count || options->dynamic_list_data;
  read_lists(link, list, &options->export_dynamic_symbol_lists);
  VEC_FOR_EACH (glob, options->export_dynamic_symbols) {
    add_symbol_pattern(list, *glob, LANGUAGE_C);
  }
  if (list->count)
    exports->listed = compile_symbol_patterns(list);
}

static Exports *get_exports(Link *link) {
  if (!link->exports) {
    link->exports = NEW(Exports);
    read_dynamic_lists(link, link->exports);
  }
  compile_version_rules(link, &link->exports->versions);
  return link->exports;
}

// --exclude-libs names an archive with or without its ".a".
static bool is_excluded(const Link *link, const File *file) {
  if (!file->archive)
    return false;
  VEC_FOR_EACH (excluded, link->options.exclude_libs) {
    if (equal_strings(*excluded, "ALL"))
      return true;
    const char *name = base_name(file->archive);
    size_t size = strlen(*excluded);
    if (!strncmp(name, *excluded, size) && (!name[size] || equal_strings(name + size, ".a")))
      return true;
  }
  return false;
}

static bool is_hidden(const Link *link, const Symbol *symbol) {
  u8 visibility = symbol_visibility(symbol);
  return visibility == STV_HIDDEN || visibility == STV_INTERNAL ||
         (link->options.exclude_libs.count && is_excluded(link, symbol->file));
}

static bool is_data(const Symbol *symbol) {
  return symbol->type == STT_OBJECT || symbol->type == STT_COMMON;
}

static bool is_listed(const Exports *exports, const Symbol *symbol) {
  if (exports->data_is_listed && is_data(symbol))
    return true;
  if (!exports->listed)
    return false;
  const SymbolPattern *pattern =
      match_symbol(exports->listed, symbol->name, unversioned_size(symbol));
  return pattern && !pattern->is_local;
}

// Whether anything outside could want the definition, were it not hidden.
static bool is_offered(const Link *link, const Symbol *symbol, bool listed) {
  return link->is_dynamic &&
         (link->options.kind == OUTPUT_SHARED || link->options.export_dynamic || listed ||
          symbol->flags & (SYMBOL_LIBRARY_REFERS | SYMBOL_LIBRARY_DEFINES));
}

bool may_be_exported(Link *link, const Symbol *symbol) {
  if (link->options.kind == OUTPUT_RELOCATABLE)
    return true;
  const Exports *exports = get_exports(link);
  return !is_hidden(link, symbol) && is_offered(link, symbol, is_listed(exports, symbol)) &&
         !version_hides(link, &exports->versions, symbol);
}

bool is_assigned_elsewhere(Link *link, const Symbol *symbol, const char *version) {
  const PatternSet *patterns = get_exports(link)->versions.patterns;
  const SymbolPattern *pattern =
      patterns ? match_symbol(patterns, symbol->name, symbol->name_size) : NULL;
  const char *assigned = pattern ? link->script.versions.items[pattern->version].name : NULL;
  return pattern && (pattern->is_local || (assigned && !equal_strings(assigned, version)));
}

// Whether a shared library's own references go straight to its exported definition.
static bool binds_to_itself(const Link *link, const Symbol *symbol) {
  if (symbol_visibility(symbol) == STV_PROTECTED || symbol->flags & SYMBOL_START_STOP)
    return true;
  bool restricted = link->exports->only_listed_preemptible;
  if (symbol->flags & SYMBOL_DYNAMIC_LISTED || (!restricted && !link->options.symbolic))
    return false;
  const File *file = symbol->file;
  if (file->kind == FILE_OBJECT && file->elf.symbols[symbol->index].binding == STB_GNU_UNIQUE)
    return false;
  bool is_weak = symbol->state == SYMBOL_WEAK;
  switch (link->options.symbolic) {
  case SYMBOLIC_FUNCTIONS:
    return restricted || !is_data(symbol);
  case SYMBOLIC_NON_WEAK:
    return restricted || !is_weak;
  case SYMBOLIC_NON_WEAK_FUNCTIONS:
    return restricted || (!is_weak && !is_data(symbol));
  default:
    return true;
  }
}

// Once the symbol has its version.
static void settle_definition(const Link *link, Symbol *symbol) {
  symbol->flags &= ~(SYMBOL_EXPORTED | SYMBOL_PREEMPTIBLE);
  if (!(symbol->flags & SYMBOL_FORCED_LOCAL) &&
      is_offered(link, symbol, symbol->flags & SYMBOL_DYNAMIC_LISTED)) {
    symbol->flags |= SYMBOL_EXPORTED;
    if (link->options.kind == OUTPUT_SHARED && !binds_to_itself(link, symbol))
      symbol->flags |= SYMBOL_PREEMPTIBLE;
  }
  update_traits(link, symbol);
}

static bool loader_may_define(const Link *link, const Symbol *symbol) {
  if (!link->is_dynamic || symbol_visibility(symbol) != STV_DEFAULT)
    return false;
  if (symbol->state != SYMBOL_WEAK_UNDEFINED)
    return true;
  bool relocates_itself = link->options.no_dynamic_linker && link->options.kind != OUTPUT_SHARED;
  return !relocates_itself && link->options.z.dynamic_undefined_weak != TRI_NO;
}

static void settle_range(void *context, u32 begin, u32 end) {
  const Link *link = context;
  const Exports *exports = link->exports;
  for (Symbol *symbol = link->symbols + begin; symbol < link->symbols + end; symbol++) {
    if (symbol->state == SYMBOL_ABSENT)
      continue;
    if (!symbol_is_defined(symbol) || link->options.kind == OUTPUT_RELOCATABLE) {
      if (loader_may_define(link, symbol))
        symbol->flags |= SYMBOL_PREEMPTIBLE;
      update_traits(link, symbol);
      continue;
    }
    if (is_hidden(link, symbol))
      symbol->flags |= SYMBOL_FORCED_LOCAL;
    else if (is_listed(exports, symbol))
      symbol->flags |= SYMBOL_DYNAMIC_LISTED;
    if (UNLIKELY(symbol->flags & SYMBOL_HAS_VERSION) && link->is_dynamic) {
      VEC_PUSH(exports->versioned[begin / SYMBOLS_PER_TASK], symbol);
      continue;
    }
    if (!(symbol->flags & SYMBOL_FORCED_LOCAL))
      apply_version_script(link, &exports->versions, symbol);
    settle_definition(link, symbol);
  }
}

static int compare_by_definer(const void *a, const void *b, UNUSED const void *context) {
  const Symbol *x = *(Symbol *const *)a, *y = *(Symbol *const *)b;
  if (x->file != y->file)
    return x->file->rank < y->file->rank ? -1 : 1;
  return (x->index > y->index) - (x->index < y->index);
}

// These are few, may add versions and affect their plain twins, so they go one by one.
static void settle_versioned(Link *link, u32 task_count) {
  SymbolVec all = {0};
  for (u32 i = 0; i < task_count; i++) {
    VEC_FOR_EACH (symbol, link->exports->versioned[i]) {
      VEC_PUSH(all, *symbol);
    }
  }
  sort(all.items, all.count, sizeof(Symbol *), compare_by_definer, NULL);
  VEC_FOR_EACH (item, all) {
    Symbol *symbol = *item;
    bool is_visible = !(symbol->flags & SYMBOL_FORCED_LOCAL) &&
                      is_offered(link, symbol, symbol->flags & SYMBOL_DYNAMIC_LISTED);
    apply_named_version(link, &link->exports->versions, symbol, is_visible);
    settle_definition(link, symbol);
    Symbol *twin = find_symbol_sized(link, symbol->name, unversioned_size(symbol));
    if (twin && twin->flags & SYMBOL_FORCED_LOCAL)
      settle_definition(link, twin);
  }
}

// Packaging tools learn a library's versions from these.
static void define_version_symbol(Link *link, const char *name, u16 number) {
  Symbol *symbol = intern_symbol(link, name);
  if (symbol_is_defined(symbol))
    return;
  define_symbol(link, symbol, NULL, 0, STV_DEFAULT);
  symbol->type = STT_OBJECT;
  symbol->version = number;
  symbol->flags |= SYMBOL_EXPORTED;
}

static void define_version_symbols(Link *link) {
  if (link->options.default_symver)
    define_version_symbol(link, base_version_name(link), VER_NDX_GLOBAL + 1);
  for (u32 i = 0; i < link->script.versions.count; i++)
    if (link->script.versions.items[i].name)
      define_version_symbol(link, link->script.versions.items[i].name, version_number(link, i));
}

void settle_exports(Link *link) {
  Exports *exports = get_exports(link);
  flag_linker_definitions(link);
  u32 limit = symbol_id_limit(link);
  u32 task_count = limit / SYMBOLS_PER_TASK + 1;
  exports->versioned = NEW_ARRAY(SymbolVec, task_count);
  parallel_ranges(limit, SYMBOLS_PER_TASK, settle_range, link);
  settle_versioned(link, task_count);
  if (link->is_dynamic)
    define_version_symbols(link);
  if (link->options.no_undefined_version && link->options.kind != OUTPUT_RELOCATABLE)
    report_unmatched_versions(link, &exports->versions);
}
