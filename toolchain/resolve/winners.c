// Lets an object's symbols and COMDAT groups compete with those of the files before it.
#include "resolve/loader.h"
#include "resolve/versions.h"

enum { PREFETCH_DISTANCE = 12 };

void seek_symbol(Link *link, Symbol *symbol) {
  pend_offers(link, symbol);
  VEC_PUSH(link->loader->wishes, (Wish){(u32)(symbol - link->symbols), 0});
}

void trace_symbol(const File *file, const Symbol *symbol, bool is_definition) {
  report_note("%s%s: %s %s", file->elf.name, file->kind == FILE_IR ? " (symbol from plugin)" : "",
              is_definition ? "definition of" : "reference to", display_name(symbol->name));
}

static void take_over(Symbol *symbol, File *file, u32 index, Mention mention) {
  symbol->state = mention.state;
  symbol->file = file;
  symbol->index = index;
  symbol->flags &= ~(u32)SYMBOL_HAS_VERSION;
  symbol->flags |= mention.has_version ? SYMBOL_HAS_VERSION : 0;
  if (mention.type || mention.state > SYMBOL_UNDEFINED)
    symbol->type = mention.type;
}

static void add_reference(Link *link, Symbol *symbol, File *file, u32 index, Mention mention) {
  if (symbol->state == SYMBOL_ABSENT) {
    take_over(symbol, file, index, mention);
  } else if (symbol->state == SYMBOL_WEAK_UNDEFINED) {
    symbol->state = SYMBOL_UNDEFINED;
    pend_offers(link, symbol);
    return;
  }
  if (mention.state == SYMBOL_UNDEFINED)
    pend_offers(link, symbol);
  VEC_PUSH(link->loader->wishes, (Wish){(u32)(symbol - link->symbols), 0});
}

// ---- Rare meetings ----

static const ElfSymbol *winning_record(const Symbol *symbol) {
  return &symbol->file->elf.symbols[symbol->index];
}

static void check_thread_locality(const Symbol *symbol, const File *file, Mention mention) {
  const File *other = symbol->file;
  bool is_definition = mention.state > SYMBOL_UNDEFINED,
       was_defined = symbol->state > SYMBOL_UNDEFINED;
  if (symbol->state == SYMBOL_ABSENT || other->kind == FILE_INTERNAL || other->kind == FILE_IR ||
      file->kind == FILE_IR || (!mention.type && !is_definition) || (!symbol->type && !was_defined))
    return;
  const char *roles[] = {is_definition ? "definition" : "reference",
                         was_defined ? "definition" : "reference"};
  const char *names[] = {file->elf.name, other->elf.name};
  u32 tls = mention.type != STT_TLS;
  report_error("%s: TLS %s in %s mismatches non-TLS %s in %s", display_name(symbol->name),
               roles[tls], names[tls], roles[!tls], names[!tls]);
}

// A symbol with restricted visibility cannot come from a library.
static void restrict_symbol(Link *link, Symbol *symbol, File *file, u32 index, Mention mention) {
  restrict_visibility(symbol, mention.visibility);
  if (symbol->state != SYMBOL_SHARED)
    return;
  mention.state = symbol->flags & SYMBOL_STRONG ? SYMBOL_UNDEFINED : SYMBOL_WEAK_UNDEFINED;
  take_over(symbol, file, index, mention);
  pend_offers(link, symbol);
}

// Code that was compiled for a common symbol may count on an alignment that the definition lacks.
static void check_common_alignment(const Symbol *symbol, const File *definer, u32 index,
                                   const File *user, u64 wanted) {
  u32 section = elf_symbol_section(&definer->elf, index);
  if (!section || definer->kind != FILE_OBJECT)
    return;
  u64 mask = MAX(definer->elf.sections[section].alignment, 1) | definer->elf.symbols[index].value;
  if ((mask & -mask) < wanted)
    report_warning("alignment %llu of normal symbol `%s' in %s is smaller than %llu used by the "
                   "common definition in %s",
                   mask & -mask, display_name(symbol->name), definer->elf.name, wanted,
                   user->elf.name);
}

static void check_common_replacement(const Symbol *symbol, const File *file, u32 index) {
  check_common_alignment(symbol, file, index, symbol->file, symbol->value);
  u64 before = winning_record(symbol)->size, after = file->elf.symbols[index].size;
  if (before && after && before != after && file->kind == FILE_OBJECT)
    report_warning("size of symbol `%s' changed from %llu in %s to %llu in %s",
                   display_name(symbol->name), before, symbol->file->elf.name, after,
                   file->elf.name);
}

// The largest wins, with the strictest alignment, which waits in `value`.
static void meet_common(Link *link, Symbol *symbol, File *file, u32 index, Mention mention) {
  const ElfSymbol *record = &file->elf.symbols[index];
  const char *name = link->options.warn_common ? display_name(symbol->name) : NULL;
  const char *other = symbol->file ? symbol->file->elf.name : NULL;
  if (mention.state != SYMBOL_COMMON) {
    if (mention.state != SYMBOL_DEFINED)
      return;
    if (name)
      report_warning("%s: definition of `%s' overriding common from %s", file->elf.name, name,
                     other);
    check_common_replacement(symbol, file, index);
    take_over(symbol, file, index, mention);
  } else if (symbol->state == SYMBOL_DEFINED) {
    check_common_alignment(symbol, symbol->file, symbol->index, file, record->value);
    if (name)
      report_warning("%s: common of `%s' overridden by definition from %s", file->elf.name, name,
                     other);
  } else if (symbol->state != SYMBOL_COMMON || !symbol->file) {
    take_over(symbol, file, index, mention);
    symbol->value = record->value;
    pend_offers(link, symbol);
    VEC_PUSH(link->loader->commons, symbol);
  } else {
    u64 size = winning_record(symbol)->size;
    if (name && size == record->size)
      report_warning("%s and %s: multiple common of `%s'", file->elf.name, other, name);
    else if (name)
      report_warning("%s: common of `%s' %s common from %s", file->elf.name, name,
                     size > record->size ? "overridden by larger" : "overriding smaller", other);
    if (record->size > size)
      take_over(symbol, file, index, mention);
    symbol->value = MAX(symbol->value, record->value);
  }
}

static bool is_same_place(const Symbol *symbol, const File *file, u32 index) {
  const ElfSymbol *first = winning_record(symbol), *second = &file->elf.symbols[index];
  if (first->value != second->value)
    return false;
  if (first->section == SHN_ABS)
    return second->section == SHN_ABS;
  return symbol->file == file && file->kind != FILE_IR &&
         elf_symbol_section(&file->elf, symbol->index) == elf_symbol_section(&file->elf, index);
}

static void meet_again(Link *link, Symbol *symbol, File *file, u32 index, Mention mention) {
  if (is_same_place(symbol, file, index)) {
    if (mention.has_version) // `.symver foo, foo@@V` defines foo twice
      take_over(symbol, file, index, mention);
  } else if (mention.state == SYMBOL_DEFINED && !link->options.allow_multiple_definition &&
             (link->options.disable_multiple_abs_defs ||
              !(file->just_symbols || symbol->file->just_symbols))) {
    VEC_PUSH(link->loader->duplicates,
             (Duplicate){symbol, symbol->file, file, symbol->index, index});
  }
}

static void promise_default_version(Link *link, Symbol *symbol, const File *file, u32 index) {
  const char *name = elf_symbol_name(&file->elf, &file->elf.symbols[index]);
  const char *at = strstr(name, "@@");
  if (!at) {
    VEC_PUSH(link->loader->old_versions, symbol);
    return;
  }
  Symbol *alias = intern_symbol(link, format_string("%.*s%s", (int)(at - name), name, at + 1));
  alias->flags |= SYMBOL_PROMISED;
  VEC_PUSH(link->loader->default_versions, alias);
  VEC_PUSH(link->loader->default_versions, symbol);
}

// foo@@V is a symbol of its own if a version script sends an earlier plain foo elsewhere.
static Symbol *versioned_target(Link *link, Symbol *symbol, File *file, u32 index) {
  const char *name = elf_symbol_name(&file->elf, &file->elf.symbols[index]);
  const char *at = strstr(name, "@@");
  if (!at || !symbol_is_defined(symbol) || symbol->flags & SYMBOL_HAS_VERSION ||
      is_same_place(symbol, file, index) || !is_assigned_elsewhere(link, symbol, at + 2))
    return symbol;
  Symbol *own = intern_symbol(link, name);
  own->flags |= symbol->flags & (SYMBOL_MENTIONED | SYMBOL_OUTSIDE_IR);
  file->symbol_ids[index - file->elf.first_global] = (u32)(own - link->symbols);
  return own;
}

// ---- An object ----

static inline void resolve_symbol(Link *link, Symbol *symbol, File *file, u32 index,
                                  Mention mention) {
  if (UNLIKELY(symbol->flags & SYMBOL_TRACED))
    trace_symbol(file, symbol, mention.state > SYMBOL_UNDEFINED);
  if (UNLIKELY((symbol->type == STT_TLS) != (mention.type == STT_TLS)))
    check_thread_locality(symbol, file, mention);
  if (mention.visibility)
    restrict_symbol(link, symbol, file, index, mention);

  if (mention.state <= SYMBOL_UNDEFINED) {
    symbol->flags |= mention.state == SYMBOL_UNDEFINED ? SYMBOL_WANTED : 0;
    if (symbol->state < mention.state)
      add_reference(link, symbol, file, index, mention);
    return;
  }
  if (UNLIKELY(mention.has_version))
    symbol = versioned_target(link, symbol, file, index);
  if (UNLIKELY(mention.state == SYMBOL_COMMON || symbol->state == SYMBOL_COMMON))
    meet_common(link, symbol, file, index, mention);
  else if (symbol->state < mention.state)
    take_over(symbol, file, index, mention);
  else if (symbol->state == mention.state &&
           (mention.state == SYMBOL_DEFINED || mention.has_version))
    meet_again(link, symbol, file, index, mention);
  if (UNLIKELY(mention.has_version))
    promise_default_version(link, symbol, file, index);
}

void resolve_object(Link *link, File *file) {
  Loader *loader = link->loader;
  file->rank = link->objects.count;
  VEC_PUSH(link->objects, file);
  // A group that lost to IR stays lost, though the compiled code may define its symbols without
  // one.
  bool is_repeat = file->loading->is_loaded;
  file->loading->is_loaded = true;
  loader->load_count++;
  loader->has_ir |= file->kind == FILE_IR;

  Symbol *symbols = link->symbols;
  Group *groups = file->groups.items;
  for (u32 i = 0; i < file->groups.count; i++) {
    if (i + PREFETCH_DISTANCE < file->groups.count)
      __builtin_prefetch(&symbols[groups[i + PREFETCH_DISTANCE].signature]);
    Symbol *signature = &symbols[groups[i].signature];
    groups[i].kept = (!is_repeat || groups[i].kept) &&
                     (!groups[i].is_comdat || !(signature->flags & SYMBOL_GROUP_TAKEN));
    signature->flags |= groups[i].is_comdat ? SYMBOL_GROUP_TAKEN : 0;
  }

  u32 first = file->elf.first_global, count = file->elf.symbol_count - first;
  u32 flags = SYMBOL_MENTIONED | (file->kind == FILE_IR ? 0 : SYMBOL_OUTSIDE_IR);
  const u32 *ids = file->symbol_ids;
  const Mention *mentions = file->loading->mentions;
  loader->mentioned_count += count;
  for (u32 i = 0; i < count; i++) {
    if (i + PREFETCH_DISTANCE < count)
      __builtin_prefetch(&symbols[ids[i + PREFETCH_DISTANCE]]);
    Mention mention = mentions[i];
    if (mention.group && !groups[mention.group - 1].kept)
      mention.state = mention.state == SYMBOL_WEAK && symbols[ids[i]].state > SYMBOL_UNDEFINED
                          ? SYMBOL_WEAK_UNDEFINED
                          : SYMBOL_UNDEFINED;
    symbols[ids[i]].flags |= flags;
    resolve_symbol(link, &symbols[ids[i]], file, first + i, mention);
  }
  File *machine_code = file->loading->machine_code;
  if (UNLIKELY(machine_code)) {
    machine_code->loading->position = file->loading->position;
    need_object(link, machine_code);
    resolve_object(link, machine_code);
  }
}

// ---- Afterwards ----

static void redirect_file(Link *link, File *file) {
  for (u32 i = 0; i < file->elf.symbol_count - file->elf.first_global; i++) {
    const Symbol *symbol = &link->symbols[file->symbol_ids[i]];
    if (symbol->state == SYMBOL_ABSENT)
      file->symbol_ids[i] = symbol->index;
  }
}

// `.symver foo, foo@V` leaves a plain foo behind, which is only another name for foo@V.
static void pair_plain_twins(Link *link) {
  VEC_FOR_EACH (item, link->loader->old_versions) {
    Symbol *symbol = *item;
    Symbol *twin = find_symbol_sized(link, symbol->name, unversioned_size(symbol));
    if (twin && twin->state == symbol->state && twin->file == symbol->file &&
        !(twin->flags & (SYMBOL_HAS_VERSION | SYMBOL_ROOT)) &&
        is_same_place(symbol, twin->file, twin->index)) {
      VEC_PUSH(link->loader->default_versions, twin);
      VEC_PUSH(link->loader->default_versions, symbol);
    }
  }
}

void bind_default_versions(Link *link) {
  pair_plain_twins(link);
  const SymbolVec *pairs = &link->loader->default_versions;
  bool redirects = false;
  for (u32 i = 0; i < pairs->count; i += 2) {
    Symbol *alias = pairs->items[i], *symbol = pairs->items[i + 1];
    if (alias->state == SYMBOL_ABSENT)
      continue;
    if (alias->state == SYMBOL_DEFINED && symbol->state == SYMBOL_DEFINED &&
        !is_same_place(symbol, alias->file, alias->index))
      VEC_PUSH(link->loader->duplicates,
               (Duplicate){alias, symbol->file, alias->file, symbol->index, alias->index});
    restrict_visibility(symbol, symbol_visibility(alias));
    // Until the files are corrected, `index` leads to the symbol that takes its place.
    *alias = (Symbol){alias->name, alias->name_size, .index = (u32)(symbol - link->symbols)};
    redirects = true;
  }
  if (redirects)
    for_each_object(link, redirect_file);
}

static const char *definition_place(const Link *link, const File *file, u32 index) {
  const Section *section = file->section_by_index ? defining_section(file, index) : NULL;
  return section ? describe_place(link, section, file->elf.symbols[index].value) : file->elf.name;
}

void report_duplicates(Link *link) {
  VEC_FOR_EACH (duplicate, link->loader->duplicates) {
    const char *first = definition_place(link, duplicate->first, duplicate->first_index);
    const char *last_line = strrchr(first, '\n');
    if (last_line)
      first = format_string("%s:%s", duplicate->first->elf.name, last_line + 1);
    const char *name = display_name(duplicate->symbol->name);
    report_error("duplicate symbol: %s\n%s: multiple definition of `%s'; %s: first defined here",
                 name, definition_place(link, duplicate->second, duplicate->second_index), name,
                 first);
  }
}
