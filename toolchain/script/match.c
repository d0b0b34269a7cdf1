// Matching a name against many patterns at once: sections against a script's descriptions, and
// symbols against a version script or dynamic list.
//
// Patterns are ranked, and hang in a trie under their literal prefixes. A look-up walks down the
// name as far as the trie goes, a few characters as a rule, and tries only what it passes.

#include "script/script.h"

// ---- The trie ----

// A node is its slot in a hash table, in which it is found by its parent and its letter.
typedef struct {
  u64 key : 38; // 0 in a free slot
  u64 first_entry : 26;
} TrieNode;

typedef struct {
  const Glob *glob;
  u32 root; // the node under which its prefix hangs
  u32 next; // at the same node, with a higher rank
} TrieEntry;

// Slot 0 is the root, and ranks start at 1, so 0 ends every list.
typedef struct {
  TrieNode *nodes;
  u32 mask;
  TrieEntry *entries; // by rank
} Trie;

ALWAYS_INLINE u64 child_key(u32 node, char letter) {
  return ((u64)node << 8 | (u8)letter) + 1;
}

// The child's slot, or the free one that it would get.
ALWAYS_INLINE u32 child_slot(const Trie *trie, u64 key) {
  u32 slot = (u32)(key * 0x9e3779b97f4a7c15ULL >> 32) & trie->mask;
  while (trie->nodes[slot].key != key && trie->nodes[slot].key)
    slot = (slot + 1) & trie->mask;
  return slot;
}

// 0 if there is none.
ALWAYS_INLINE u32 find_child(const Trie *trie, u32 node, char letter) {
  u32 slot = child_slot(trie, child_key(node, letter));
  return trie->nodes[slot].key ? slot : 0;
}

static u32 add_child(Trie *trie, u32 node, char letter) {
  u32 slot = child_slot(trie, child_key(node, letter));
  trie->nodes[slot].key = child_key(node, letter);
  return slot;
}

static u32 shared_prefix(const Glob *a, const Glob *b) {
  u32 size = 0;
  while (size < MIN(a->prefix_size, b->prefix_size) && a->text[size] == b->text[size])
    size++;
  return size;
}

// `entries` has a glob for each rank from 1 to `count`. Their roots may take `extra` nodes.
static Trie create_trie(TrieEntry *entries, u32 count, u64 extra) {
  u64 letters = extra + 2;
  for (u32 rank = 1; rank <= count; rank++) {
    letters += entries[rank].glob->prefix_size;
    if (rank > 1 && !extra) // neighbours under one root share nodes
      letters -= shared_prefix(entries[rank - 1].glob, entries[rank].glob);
  }
  if (count >> 26 || letters >> 28)
    fatal("the scripts' patterns are too long (the limit is 256 MiB in all)");
  u32 slots = 1U << log2_ceil(letters + letters / 4);
  Trie trie = {NEW_ARRAY(TrieNode, slots), slots - 1, entries};
  trie.nodes[0].key = child_key(slots, 0);
  return trie;
}

static void hang_entries(Trie *trie, u32 count) {
  for (u32 rank = count; rank; rank--) {
    TrieEntry *entry = &trie->entries[rank];
    u32 node = entry->root;
    for (u32 i = 0; i < entry->glob->prefix_size; i++)
      node = add_child(trie, node, entry->glob->text[i]);
    entry->next = trie->nodes[node].first_entry;
    trie->nodes[node].first_entry = rank;
  }
}

typedef bool RankFilter(const void *context, u32 rank);

typedef struct {
  u32 lowest;
  u32 best; // UINT32_MAX until one is found
} Ranks;

// Looks under a node for a better rank whose glob matches and that the filter lets through.
ALWAYS_INLINE void search_trie(const Trie *trie, u32 node, const char *name, Ranks *ranks,
                               RankFilter *filter, const void *context) {
  for (const char *rest = name;; rest++) {
    u32 rank = trie->nodes[node].first_entry;
    for (; rank && rank < ranks->best; rank = trie->entries[rank].next) {
      const Glob *glob = trie->entries[rank].glob;
      if (rank < ranks->lowest)
        continue;
      bool matches =
          glob->kind == GLOB_EXACT ? !*rest : glob->kind == GLOB_PREFIX || match_glob(glob, name);
      if (matches && filter(context, rank))
        ranks->best = rank;
    }
    node = *rest ? find_child(trie, node, *rest) : 0;
    if (!node)
      return;
  }
}

// ---- Sections ----

// The patterns of a description whose file has a literal ending hang under that ending, which is
// spelled backwards from `files` and closed by a NUL.
struct SectionMatcher {
  Trie trie;
  u32 files;             // 0 if there are none
  SectionMatch *matches; // by rank; the cursor is the first rank of the next description
};

static u32 literal_ending(const Glob *glob) {
  const char *end = glob->text + strlen(glob->text);
  const char *start = end;
  while (start > glob->text && !strchr("*?[]\\", start[-1]))
    start--;
  return (u32)(end - start);
}

static u32 add_file_ending(SectionMatcher *matcher, const Glob *glob) {
  u32 size = literal_ending(glob);
  if (!size)
    return 0;
  u32 node = matcher->files = add_child(&matcher->trie, 0, 0);
  for (const char *end = glob->text + strlen(glob->text); size--;)
    node = add_child(&matcher->trie, node, *--end);
  return add_child(&matcher->trie, node, 0);
}

SectionMatcher *compile_section_matcher(InputDescription *const *descriptions, u32 count) {
  u32 total = 0, rank = 1;
  u64 endings = 0;
  for (u32 i = 0; i < count; i++) {
    total += descriptions[i]->patterns.count;
    u32 size = literal_ending(&descriptions[i]->file.file);
    endings += size ? size + 2 : 0;
  }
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
  matcher->trie = create_trie(entries, total, endings);
  for (rank = 1; endings && rank <= total; rank++)
    entries[rank].root = add_file_ending(matcher, &matcher->matches[rank].description->file.file);
  hang_entries(&matcher->trie, total);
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

bool match_section_pattern(const SectionPattern *pattern, const SectionQuery *query) {
  return match_glob(&pattern->name, query->section) && !is_excluded(&pattern->excluded, query);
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

static void search_by_file(const SectionSearch *search, const char *path, Ranks *ranks) {
  const Trie *trie = &search->matcher->trie;
  u32 node = search->matcher->files;
  for (size_t size = strlen(path); size && node; size--) {
    node = find_child(trie, node, path[size - 1]);
    u32 root = node ? find_child(trie, node, 0) : 0;
    if (root)
      search_trie(trie, root, search->query->section, ranks, fits_description, search);
  }
}

bool next_section_match(const SectionMatcher *matcher, const SectionQuery *query,
                        SectionMatch *match) {
  SectionSearch search = {matcher, query};
  Ranks ranks = {match->cursor, UINT32_MAX};
  search_trie(&matcher->trie, 0, query->section, &ranks, fits_description, &search);
  if (matcher->files && query->file)
    search_by_file(&search, query->file, &ranks);
  if (matcher->files && query->archive)
    search_by_file(&search, query->archive, &ranks);
  if (ranks.best == UINT32_MAX)
    return false;
  *match = matcher->matches[ranks.best];
  return true;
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
  set->trie = create_trie(entries, count, 0);
  hang_entries(&set->trie, count);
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
  if (best)
    return best;
  Ranks ranks = {0, UINT32_MAX};
  search_trie(&set->trie, 0, name, &ranks, is_wanted_rank, search);
  return ranks.best == UINT32_MAX ? NULL : set->globs[ranks.best];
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
