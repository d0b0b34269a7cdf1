// Matching a name against many patterns at once: sections against a script's descriptions, and
// symbols against a version script or dynamic list.
//
// Patterns are ranked, and hang in a trie under their literal prefixes. A look-up walks down the
// name as far as the trie goes, a few characters as a rule, and tries only what it passes.

#include "script/script.h"

// ---- The trie ----

// A node is its slot in a hash table, in which it is found by its parent and its letter.
typedef struct {
  u32 key; // 0 in a free slot
  u32 first_entry;
} TrieNode;

typedef struct {
  const Glob *glob;
  u32 next;      // at the same node, with a higher rank
  GlobKind kind; // what is left to check there
} TrieEntry;

// Slot 0 is the root, and ranks start at 1, so 0 ends every list.
typedef struct {
  TrieNode *nodes;
  u32 mask;
  TrieEntry *entries; // by rank
} Trie;

// The child's slot, or the free one that it would get.
ALWAYS_INLINE u32 child_slot(const Trie *trie, u32 key) {
  u32 slot = (u32)(key * 0x9e3779b97f4a7c15ULL >> 32) & trie->mask;
  while (trie->nodes[slot].key != key && trie->nodes[slot].key)
    slot = (slot + 1) & trie->mask;
  return slot;
}

// `entries` has a glob for each rank from 1 to `count`.
static Trie build_trie(TrieEntry *entries, u32 count) {
  u64 letters = 2;
  for (u32 rank = 1; rank <= count; rank++)
    letters += entries[rank].glob->prefix_size;
  // Keys have 24 bits for the parent. What does not fit hangs higher up, and is only slower.
  u32 slots = 1U << MIN(log2_ceil(letters + letters / 8), 24), room = slots - slots / 16;
  Trie trie = {NEW_ARRAY(TrieNode, slots), slots - 1, entries};
  trie.nodes[0].key = 1 << 8; // no letter is NUL
  for (u32 rank = count; rank; rank--) {
    const Glob *glob = entries[rank].glob;
    u32 node = 0, depth = 0;
    for (; depth < glob->prefix_size; depth++) {
      u32 key = node << 8 | (u8)glob->text[depth], slot = child_slot(&trie, key);
      if (!trie.nodes[slot].key && room <= 1)
        break;
      room -= !trie.nodes[slot].key;
      trie.nodes[slot].key = key;
      node = slot;
    }
    entries[rank].kind = depth == glob->prefix_size ? glob->kind : GLOB_GENERAL;
    entries[rank].next = trie.nodes[node].first_entry;
    trie.nodes[node].first_entry = rank;
  }
  return trie;
}

typedef bool RankFilter(const void *context, u32 rank);

// The lowest rank from `lowest` on whose glob matches and that the filter lets through, or 0.
ALWAYS_INLINE u32 search_trie(const Trie *trie, const char *name, u32 lowest, RankFilter *filter,
                              const void *context) {
  u32 best = UINT32_MAX, node = 0;
  const char *rest = name;
  do {
    u32 rank = trie->nodes[node].first_entry;
    for (; rank && rank < best; rank = trie->entries[rank].next) {
      const TrieEntry *entry = &trie->entries[rank];
      if (rank < lowest)
        continue;
      bool matches = entry->kind == GLOB_EXACT
                         ? !*rest
                         : entry->kind == GLOB_PREFIX || match_glob(entry->glob, name);
      if (matches && filter(context, rank))
        best = rank;
    }
    if (!*rest)
      break;
    node = child_slot(trie, node << 8 | (u8)*rest++);
  } while (trie->nodes[node].key);
  return best == UINT32_MAX ? 0 : best;
}

// ---- Sections ----

struct SectionMatcher {
  Trie trie;
  SectionMatch *matches; // by rank; the cursor is the first rank of the next description
};

SectionMatcher *compile_section_matcher(InputDescription *const *descriptions, u32 count) {
  u32 total = 0, rank = 1;
  for (u32 i = 0; i < count; i++)
    total += descriptions[i]->patterns.count;
  SectionMatcher *matcher = NEW(SectionMatcher);
  TrieEntry *entries = NEW_ARRAY(TrieEntry, total + 1);
  matcher->matches = NEW_ARRAY(SectionMatch, total + 1);
  for (u32 i = 0; i < count; i++) {
    u32 after = rank + descriptions[i]->patterns.count;
    VEC_FOR_EACH (pattern, descriptions[i]->patterns) {
      entries[rank].glob = &pattern->name;
      matcher->matches[rank++] = (SectionMatch){descriptions[i], pattern, after};
    }
  }
  matcher->trie = build_trie(entries, total);
  return matcher;
}

// Without a colon, a pattern also stands for all the members of an archive that it matches: any
// pattern in EXCLUDE_FILE, but only an exact name elsewhere.
static bool match_file(const FilePattern *pattern, const SectionQuery *query, bool in_exclusion) {
  if (pattern->has_colon) {
    bool wants_member = *pattern->archive.text != 0;
    return wants_member == (query->archive != NULL) && match_glob(&pattern->file, query->file) &&
           (!wants_member || match_glob(&pattern->archive, query->archive));
  }
  if (pattern->file.kind == GLOB_ANY || match_glob(&pattern->file, query->file))
    return true;
  return query->archive && (in_exclusion || pattern->file.kind == GLOB_EXACT) &&
         match_glob(&pattern->file, query->archive);
}

static bool is_excluded(const FilePatternVec *excluded, const SectionQuery *query) {
  for (u32 i = 0; i < excluded->count; i++)
    if (match_file(&excluded->items[i], query, true))
      return true;
  return false;
}

typedef struct {
  const SectionMatcher *matcher;
  const SectionQuery *query;
} SectionSearch;

static bool fits_description(const void *context, u32 rank) {
  const SectionSearch *search = context;
  const SectionQuery *query = search->query;
  const SectionMatch *match = &search->matcher->matches[rank];
  const InputDescription *description = match->description;
  return (query->flags & description->required_flags) == description->required_flags &&
         !(query->flags & description->forbidden_flags) &&
         match_file(&description->file, query, false) &&
         !is_excluded(&description->excluded, query) &&
         !is_excluded(&match->pattern->excluded, query);
}

bool next_section_match(const SectionMatcher *matcher, const SectionQuery *query,
                        SectionMatch *match) {
  SectionSearch search = {matcher, query};
  u32 rank = search_trie(&matcher->trie, query->section, match->cursor, fits_description, &search);
  if (rank)
    *match = matcher->matches[rank];
  return rank != 0;
}

// ---- Symbols ----

// C patterns see a name as it is, and all others see it demangled.
typedef struct {
  Map exact; // to the last ExactName with the text
  Trie trie;
  const SymbolPattern **globs; // by rank
  bool is_used;
} LanguageSet;

typedef struct ExactName {
  const SymbolPattern *pattern;
  const struct ExactName *earlier;
} ExactName;

struct PatternSet {
  LanguageSet plain;
  LanguageSet demangled;
};

// Negative if `a` decides over `b`.
static int compare_patterns(const SymbolPattern *a, const SymbolPattern *b) {
  if (a->is_glob != b->is_glob)
    return a->is_glob - b->is_glob;
  if (!a->is_glob)
    return a->version != b->version ? (a->version < b->version ? -1 : 1)
                                    : a->is_local - b->is_local;
  int a_class = 2 * equal_strings(a->text, "*") + a->is_local;
  int b_class = 2 * equal_strings(b->text, "*") + b->is_local;
  if (a_class != b_class)
    return a_class - b_class;
  return (a->version < b->version) - (a->version > b->version);
}

static int compare_pattern_pointers(const void *a, const void *b, UNUSED const void *context) {
  return compare_patterns(*(const SymbolPattern *const *)a, *(const SymbolPattern *const *)b);
}

static void compile_language(LanguageSet *set, const SymbolPatternVec *patterns, bool demangled) {
  VEC(const SymbolPattern *) globs = {0};
  VEC_PUSH(globs, NULL);
  VEC_FOR_EACH (pattern, *patterns) {
    if ((pattern->language != LANGUAGE_C) != demangled)
      continue;
    set->is_used = true;
    if (pattern->is_glob) {
      VEC_PUSH(globs, pattern);
      continue;
    }
    void **slot = map_slot(&set->exact, pattern->text, strlen(pattern->text));
    *slot = duplicate(&(ExactName){pattern, *slot}, sizeof(ExactName));
  }
  u32 count = globs.count - 1;
  sort(globs.items + 1, count, sizeof(const SymbolPattern *), compare_pattern_pointers, NULL);
  TrieEntry *entries = NEW_ARRAY(TrieEntry, count + 1);
  Glob *compiled = NEW_ARRAY(Glob, count + 1);
  for (u32 rank = 1; rank <= count; rank++) {
    compiled[rank] = compile_glob(globs.items[rank]->text);
    entries[rank].glob = &compiled[rank];
  }
  set->globs = globs.items;
  set->trie = build_trie(entries, count);
}

PatternSet *compile_symbol_patterns(const SymbolPatternVec *patterns) {
  PatternSet *set = NEW(PatternSet);
  compile_language(&set->plain, patterns, false);
  compile_language(&set->demangled, patterns, true);
  return set;
}

enum { ANY_VERSION = -1 };

typedef struct {
  const LanguageSet *language;
  i64 version;
  bool globals_only;
} SymbolSearch;

static bool is_wanted(const SymbolSearch *search, const SymbolPattern *pattern) {
  return (search->version == ANY_VERSION || pattern->version == search->version) &&
         !(search->globals_only && pattern->is_local);
}

static bool is_wanted_rank(const void *context, u32 rank) {
  const SymbolSearch *search = context;
  return is_wanted(search, search->language->globs[rank]);
}

static const SymbolPattern *stronger(const SymbolPattern *a, const SymbolPattern *b) {
  return !b || (a && compare_patterns(a, b) <= 0) ? a : b;
}

static const SymbolPattern *search_language(const SymbolSearch *search, const char *name,
                                            size_t size) {
  const LanguageSet *set = search->language;
  const SymbolPattern *best = NULL;
  if (set->exact.count)
    for (const ExactName *at = map_get(&set->exact, name, size); at; at = at->earlier)
      if (is_wanted(search, at->pattern))
        best = stronger(at->pattern, best);
  return best ? best : set->globs[search_trie(&set->trie, name, 0, is_wanted_rank, search)];
}

static const SymbolPattern *search_symbol(const PatternSet *set, const char *name, size_t size,
                                          i64 version, bool globals_only) {
  if (name[size])
    name = copy_string(name, size);
  SymbolSearch search = {&set->plain, version, globals_only};
  const SymbolPattern *best = search_language(&search, name, size);
  if (!set->demangled.is_used)
    return best;
  const char *readable = demangle(name);
  if (!readable)
    readable = name;
  search.language = &set->demangled;
  return stronger(best, search_language(&search, readable, strlen(readable)));
}

const SymbolPattern *match_symbol(const PatternSet *set, const char *name, size_t size) {
  return search_symbol(set, name, size, ANY_VERSION, false);
}

const SymbolPattern *match_symbol_in_version(const PatternSet *set, const char *name, size_t size,
                                             u32 version) {
  const SymbolPattern *global = search_symbol(set, name, size, version, true);
  return global ? global : search_symbol(set, name, size, version, false);
}
