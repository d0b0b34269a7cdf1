// Gives definitions their versions, from version scripts and from names written by .symver.
//
// foo@@V is the default version of foo, which new programs bind to. foo@V is an old one, marked
// hidden: only programs that were linked against it find it.
#include "resolve/versions.h"

u16 version_number(const Link *link, u32 node) {
  u32 base = VER_NDX_GLOBAL + link->options.default_symver;
  bool starts_anonymous = !link->script.versions.items[0].name;
  return (u16)(base + node + !starts_anonymous);
}

void compile_version_rules(const Link *link, VersionRules *rules) {
  const SymbolPatternVec *patterns = &link->script.version_patterns;
  if (link->script.versions.count >= VERSION_HIDDEN - 2)
    fatal("more than %u symbol versions are defined", VERSION_HIDDEN - 3);
  if (patterns->count == rules->pattern_count)
    return;
  rules->patterns = compile_symbol_patterns(patterns);
  rules->pattern_count = patterns->count;
  rules->matched = NEW_ARRAY(u8, patterns->count);
}

// What follows the @ or @@, or NULL.
static const char *named_version(const Symbol *symbol, bool *is_default) {
  const char *at = strchr(spelled_name(symbol), '@');
  if (!at)
    return NULL;
  *is_default = at[1] == '@';
  return at + 1 + *is_default;
}

static const SymbolPattern *match_in_node(const VersionRules *rules, const Symbol *symbol,
                                          u32 node) {
  if (!rules->patterns || node == NO_VERSION_NODE)
    return NULL;
  return match_symbol_in_version(rules->patterns, symbol->name, unversioned_size(symbol), node);
}

bool version_hides(const Link *link, const VersionRules *rules, const Symbol *symbol) {
  if (!rules->patterns)
    return false;
  // An LTO input does not tell which version a default-versioned name has.
  if (symbol->flags & SYMBOL_HAS_VERSION && symbol->file->kind != FILE_OBJECT)
    return false;
  bool is_default;
  const char *version = named_version(symbol, &is_default);
  const SymbolPattern *pattern =
      version ? match_in_node(rules, symbol, find_version_node(&link->script, version))
              : match_symbol(rules->patterns, symbol->name, symbol->name_size);
  return pattern && pattern->is_local;
}

static void note_match(const Link *link, const VersionRules *rules, const SymbolPattern *pattern) {
  if (link->options.no_undefined_version)
    ATOMIC_OR(&rules->matched[pattern - link->script.version_patterns.items], 1);
}

void apply_version_script(const Link *link, const VersionRules *rules, Symbol *symbol) {
  symbol->version = VER_NDX_GLOBAL + link->options.default_symver;
  if (!rules->patterns)
    return;
  const SymbolPattern *pattern = match_symbol(rules->patterns, symbol->name, symbol->name_size);
  if (!pattern)
    return;
  note_match(link, rules, pattern);
  if (pattern->is_local)
    symbol->flags |= SYMBOL_FORCED_LOCAL;
  else
    symbol->version = version_number(link, pattern->version);
}

// Beside foo@V, a plain foo must not become a second export under the same version.
static void hide_plain_twin(const Link *link, const VersionRules *rules, const Symbol *symbol,
                            u32 node) {
  Symbol *twin = find_symbol_sized(link, symbol->name, unversioned_size(symbol));
  if (!twin || !symbol_is_defined(twin) || twin->flags & SYMBOL_HAS_VERSION)
    return;
  const SymbolPattern *pattern =
      rules->patterns ? match_symbol(rules->patterns, twin->name, twin->name_size) : NULL;
  if (pattern && !pattern->is_glob && pattern->version == node)
    twin->flags |= SYMBOL_FORCED_LOCAL;
}

void apply_named_version(Link *link, const VersionRules *rules, Symbol *symbol, bool is_visible) {
  bool is_default;
  const char *version = named_version(symbol, &is_default);
  if (!version) {
    apply_version_script(link, rules, symbol);
    return;
  }
  u32 node = find_version_node(&link->script, version);
  if (node == NO_VERSION_NODE && *version) {
    if (link->options.kind == OUTPUT_SHARED) {
      report_error("%s: version node not found for symbol %s", symbol->file->elf.name,
                   spelled_name(symbol));
    } else if (is_visible) {
      node = link->script.versions.count;
      add_version_node(&link->script, (VersionNode){.name = version});
    }
  }
  symbol->version = node == NO_VERSION_NODE ? VER_NDX_GLOBAL : version_number(link, node);
  if (!is_default) {
    symbol->version |= VERSION_HIDDEN;
    hide_plain_twin(link, rules, symbol, node);
  }
  const SymbolPattern *pattern = match_in_node(rules, symbol, node);
  if (!pattern)
    return;
  note_match(link, rules, pattern);
  if (pattern->is_local && !link->options.export_dynamic)
    symbol->flags |= SYMBOL_FORCED_LOCAL;
}

void report_unmatched_versions(const Link *link, const VersionRules *rules) {
  for (u32 i = 0; i < rules->pattern_count; i++) {
    const SymbolPattern *pattern = &link->script.version_patterns.items[i];
    if (pattern->is_glob || pattern->is_local || rules->matched[i])
      continue;
    // A name that is listed twice matches only its first pattern.
    const Symbol *symbol = find_symbol(link, pattern->text);
    if (symbol && symbol_is_defined(symbol))
      continue;
    const char *version = link->script.versions.items[pattern->version].name;
    script_error(pattern->location, "%s: undefined version: %s", pattern->text,
                 version ? version : "");
  }
}
