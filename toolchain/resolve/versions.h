// The versions that the output defines, and which of them each symbol has.
#pragma once

#include "model/link.h"

// Version scripts, ready for matching.
typedef struct {
  const PatternSet *patterns; // NULL if there are none
  u8 *matched;                // per pattern, whether it has named a definition
  u32 pattern_count;
} VersionRules;

void compile_version_rules(const Link *link, VersionRules *rules);
// Whether a version script makes the definition local.
bool version_hides(const Link *link, const VersionRules *rules, const Symbol *symbol);
// For a definition without an @ in its name, from any thread: sets `version` or forces it local.
void apply_version_script(const Link *link, const VersionRules *rules, Symbol *symbol);
// The same for one with an @. An executable gains the version if it lacks it and `is_visible`.
void apply_named_version(Link *link, const VersionRules *rules, Symbol *symbol, bool is_visible);
// For --no-undefined-version.
void report_unmatched_versions(const Link *link, const VersionRules *rules);

// The number in .gnu.version of a node of link->script.versions.
u16 version_number(const Link *link, u32 node);

static inline const char *base_version_name(const Link *link) {
  return link->options.soname ? link->options.soname : base_name(link->options.output);
}

// The size of a symbol's name without any version.
static inline u32 unversioned_size(const Symbol *symbol) {
  if (LIKELY(symbol_is_defined(symbol) && !(symbol->flags & SYMBOL_HAS_VERSION)))
    return symbol->name_size;
  const char *at = memchr(symbol->name, '@', symbol->name_size);
  return at ? (u32)(at - symbol->name) : symbol->name_size;
}

// The name as its object spells it, with any version.
static inline const char *spelled_name(const Symbol *symbol) {
  const File *file = symbol->file;
  if (LIKELY(!(symbol->flags & SYMBOL_HAS_VERSION)) || !symbol_is_defined(symbol) ||
      file->kind != FILE_OBJECT)
    return symbol->name;
  return elf_symbol_name(&file->elf, &file->elf.symbols[symbol->index]);
}
