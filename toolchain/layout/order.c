// The order of sections within one rule: SORT, --sort-section, --sort-common,
// --symbol-ordering-file, --shuffle-sections and SHF_LINK_ORDER.
#include "layout/plan.h"

#include <errno.h>
#include <stdlib.h>

typedef struct {
  SortKind kind;
  bool reverse;
} Ordering;

typedef struct {
  const InputDescription *description;
  Ordering ordering;
} Comparison;

static int compare_numbers(u64 a, u64 b) {
  return (a > b) - (a < b);
}

// -1 for a name without one. The numbers of .ctors and .dtors count down.
static i64 init_priority(const char *name) {
  const char *dot = strrchr(name, '.');
  if (!dot || dot[1] < '0' || dot[1] > '9')
    return -1;
  char *end = NULL;
  u64 priority = strtoull(dot + 1, &end, 10);
  if (dot == name + 6 && (starts_with(name, ".ctors") || starts_with(name, ".dtors")))
    priority = 65535 - priority;
  return *end || priority > INT32_MAX ? -1 : (i64)priority;
}

// REVERSE does not apply to alignments.
static int compare_by(Ordering ordering, const Section *a, const Section *b) {
  SortKind kind = ordering.kind;
  int direction = ordering.reverse ? -1 : 1;
  int by_alignment = b->alignment_log2 - a->alignment_log2;
  if (kind == SORT_ALIGNMENT || (kind == SORT_ALIGNMENT_NAME && by_alignment))
    return by_alignment;
  if (kind == SORT_INIT_PRIORITY) {
    i64 first = init_priority(a->name);
    i64 second = init_priority(b->name);
    if (first >= 0 && second >= 0 && first != second)
      return first < second ? -direction : direction;
  }
  int by_name = direction * strcmp(a->name, b->name);
  return !by_name && kind == SORT_NAME_ALIGNMENT ? by_alignment : by_name;
}

static int compare_files(const File *a, const File *b) {
  int order = strcmp(a->archive ? a->archive : a->path, b->archive ? b->archive : b->path);
  return order ? order : strcmp(a->path, b->path);
}

static int compare_members(const void *left, const void *right, const void *context) {
  const Comparison *comparison = context;
  const Section *a = *(Section *const *)left;
  const Section *b = *(Section *const *)right;
  if (comparison->description->sort_files) {
    int order = compare_files(a->file, b->file);
    if (order)
      return comparison->description->reverse_files ? -order : order;
  }
  if (comparison->ordering.kind == SORT_NONE)
    return 0;
  return compare_by(comparison->ordering, a, b);
}

static Ordering pattern_ordering(const Link *link, const SectionPattern *pattern) {
  SortSection option = link->options.sort_section;
  SortKind kind = pattern->sort;
  // These two are pieces of one function.
  if (option &&
      (equal_strings(pattern->name.text, ".init") || equal_strings(pattern->name.text, ".fini")))
    option = SORT_SECTION_NONE;
  if (option == SORT_SECTION_NAME && (kind == SORT_UNSPECIFIED || kind == SORT_ALIGNMENT))
    kind = kind == SORT_ALIGNMENT ? SORT_ALIGNMENT_NAME : SORT_NAME;
  if (option == SORT_SECTION_ALIGNMENT && (kind == SORT_UNSPECIFIED || kind == SORT_NAME))
    kind = kind == SORT_NAME ? SORT_NAME_ALIGNMENT : SORT_ALIGNMENT;
  return (Ordering){kind == SORT_UNSPECIFIED ? SORT_NONE : kind, pattern->reverse};
}

static bool same_ordering(Ordering a, Ordering b) {
  return a.kind == b.kind && a.reverse == b.reverse;
}

typedef struct Node {
  u32 member;
  struct Node *children[2];
} Node;

// The tree's right edge gets long. A search by `usual` leaves it at the first node that is greater,
// which is one of the `peaks`: those that are greater than all before them.
typedef struct {
  Section **members;
  Node *root;
  Node **end;
  u32 count;
  Comparison usual;
  VEC(Node *) peaks;
} Tree;

static bool goes_before(const Tree *tree, u32 member, const Node *node, const Comparison *by) {
  return compare_members(&tree->members[member], &tree->members[node->member], by) < 0;
}

static Node **leave_edge(const Tree *tree, u32 member) {
  u32 low = BISECT(at, tree->peaks.count,
                   !goes_before(tree, member, tree->peaks.items[at], &tree->usual));
  return low < tree->peaks.count ? &tree->peaks.items[low]->children[0] : tree->end;
}

static void add_node(Tree *tree, u32 member, const Comparison *comparison) {
  Ordering ordering = comparison->ordering;
  Node **place = &tree->root;
  if (ordering.kind == SORT_NONE && !comparison->description->sort_files)
    place = tree->end;
  else if (same_ordering(ordering, tree->usual.ordering))
    place = leave_edge(tree, member);
  while (*place)
    place = &(*place)->children[!goes_before(tree, member, *place, comparison)];
  *place = NEW(Node);
  (*place)->member = member;
  tree->count++;
  if (place != tree->end)
    return;
  tree->end = &(*place)->children[1];
  if (!tree->peaks.count ||
      goes_before(tree, tree->peaks.items[tree->peaks.count - 1]->member, *place, &tree->usual))
    VEC_PUSH(tree->peaks, *place);
}

// Patterns that sort differently define no order. GNU ld's result is that of adding a section to a
// search tree for each pattern that it matches, by that pattern's comparison or else at the end,
// and keeping its first place.
static void sort_mixed(const Link *link, Rule *rule) {
  SectionVec *members = &rule->members;
  Tree tree = {duplicate(members->items, members->count * sizeof(Section *)), .end = &tree.root};
  VEC_FOR_EACH (pattern, rule->description->patterns) {
    if (pattern_ordering(link, pattern).kind != SORT_NONE || !tree.usual.description)
      tree.usual = (Comparison){rule->description, pattern_ordering(link, pattern)};
  }
  for (u32 i = 0; i < members->count; i++) {
    SectionQuery query = section_query(members->items[i]);
    VEC_FOR_EACH (pattern, rule->description->patterns) {
      if (match_section_pattern(pattern, &query))
        add_node(&tree, i, &(Comparison){rule->description, pattern_ordering(link, pattern)});
    }
  }

  Node **stack = NEW_ARRAY(Node *, tree.count);
  u32 depth = 0;
  u32 count = 0;
  for (Node *node = tree.root; node || depth; node = node->children[1]) {
    for (; node; node = node->children[0])
      stack[depth++] = node;
    node = stack[--depth];
    if (tree.members[node->member])
      members->items[count++] = tree.members[node->member];
    tree.members[node->member] = NULL;
  }
}

bool sort_as_described(const Link *link, Rule *rule) {
  const InputDescription *description = rule->description;
  Comparison comparison = {description, pattern_ordering(link, description->patterns.items)};
  VEC_FOR_EACH (pattern, description->patterns) {
    if (!same_ordering(pattern_ordering(link, pattern), comparison.ordering)) {
      sort_mixed(link, rule);
      return true;
    }
  }
  if (comparison.ordering.kind == SORT_NONE && !description->sort_files)
    return false;
  sort(rule->members.items, rule->members.count, sizeof(Section *), compare_members, &comparison);
  return true;
}

// ---- Common symbols ----

static int compare_commons(const void *left, const void *right, const void *context) {
  const Link *link = context;
  int order =
      (*(Section *const *)left)->alignment_log2 - (*(Section *const *)right)->alignment_log2;
  return link->options.sort_common == SORT_COMMON_ASCENDING ? order : -order;
}

// A file's common symbols move and are aligned as one section. Leaves only the first of each file
// among the members, and returns a map from the file to all of them.
static Map bundle_commons(const Link *link, SectionVec *members) {
  Map bundles = {0};
  u32 count = 0;
  for (u32 first = 0, end = 0; first < members->count; first = MAX(end, first + 1)) {
    Section **run = members->items + first;
    u8 alignment_log2 = 0;
    for (end = first; end < members->count; end++) {
      const Section *section = members->items[end];
      if (!(section->marks & SECTION_COMMON) || section->file != (*run)->file)
        break;
      alignment_log2 = MAX(alignment_log2, section->alignment_log2);
    }
    if (end - first > 1) {
      if (link->options.sort_common)
        sort(run, end - first, sizeof(Section *), compare_commons, link);
      (*run)->alignment_log2 = alignment_log2;
      SectionVec bundle = {duplicate(run, (end - first) * sizeof(Section *)), end - first, 0};
      *map_slot(&bundles, bundle.items, sizeof(Section *)) = duplicate(&bundle, sizeof(bundle));
    }
    members->items[count++] = *run;
  }
  members->count = count;
  return bundles;
}

static void unbundle_commons(const Map *bundles, SectionVec *members, u32 total) {
  u32 end = total;
  for (u32 i = members->count; i-- > 0;) {
    const SectionVec *bundle = map_get(bundles, &members->items[i], sizeof(Section *));
    u32 count = bundle ? bundle->count : 1;
    end -= count;
    memmove(members->items + end, bundle ? bundle->items : members->items + i,
            count * sizeof(Section *));
  }
  members->count = total;
}

void order_commons(const Link *link, SectionVec *sections) {
  u32 total = sections->count;
  Map bundles = bundle_commons(link, sections);
  unbundle_commons(&bundles, sections, total);
}

// ---- --symbol-ordering-file ----

typedef struct {
  const char *name;
  u32 rank;
  u8 is_found;
} OrderedName;

typedef struct {
  const Link *link;
  Map names;
  u32 **ranks; // per file and section index; 0 for none, and higher goes earlier
} SymbolOrder;

static void rank_sections(void *context, u32 index) {
  SymbolOrder *order = context;
  const File *file = order->link->objects.items[index];
  u32 *ranks = NEW_ARRAY(u32, file->elf.section_count + 1);
  order->ranks[index] = ranks;
  for (u32 i = 1; i < file->elf.symbol_count; i++) {
    u32 section = elf_symbol_section(&file->elf, i);
    if (!section || (i >= file->elf.first_global &&
                     !symbol_belongs_to(global_symbol(order->link, file, i), file, i)))
      continue;
    const char *name = elf_symbol_name(&file->elf, &file->elf.symbols[i]);
    OrderedName *listed = map_get(&order->names, name, strlen(name));
    if (listed) {
      ATOMIC_OR(&listed->is_found, 1);
      ranks[section] = MAX(ranks[section], listed->rank);
    }
  }
}

static SymbolOrder *read_symbol_order(const Link *link) {
  const char *path = link->options.symbol_ordering_file;
  const InputFile *file = open_input(path);
  if (!file)
    fatal("cannot open %s: %s", path, strerror(errno));
  SymbolOrder *order = NEW(SymbolOrder);
  order->link = link;
  VEC(OrderedName *) listed = {0};
  char *rest = NULL;
  for (char *line = strtok_r(input_text(file, NULL), "\r\n", &rest); line;
       line = strtok_r(NULL, "\r\n", &rest)) {
    line += strspn(line, " \t");
    size_t size = strcspn(line, " \t#");
    line[size] = 0;
    if (!size || map_get(&order->names, line, size))
      continue;
    OrderedName *name = NEW(OrderedName);
    *name = (OrderedName){.name = line, .rank = ~listed.count};
    *map_slot(&order->names, line, size) = name;
    VEC_PUSH(listed, name);
  }
  order->ranks = NEW_ARRAY(u32 *, link->objects.count);
  parallel_for(link->objects.count, rank_sections, order);
  VEC_FOR_EACH (name, listed) {
    if (!(*name)->is_found && !link->options.no_warn_symbol_ordering)
      report_warning("%s: no section defines `%s'", path, display_name((*name)->name));
  }
  return order;
}

static void sort_by_symbols(const SymbolOrder *order, SectionVec *members) {
  u64 *keys = NEW_ARRAY(u64, members->count);
  for (u32 i = 0; i < members->count; i++) {
    const Section *section = members->items[i];
    keys[i] = (u64)~order->ranks[section->file->rank][section->index] << 32 | i;
  }
  sort_by_upper_half(keys, members->count);
  Section **before = duplicate(members->items, members->count * sizeof(Section *));
  for (u32 i = 0; i < members->count; i++)
    members->items[i] = before[(u32)keys[i]];
}

// ---- --shuffle-sections ----

// These are pieces of one function, or lists that the C library's start files end.
static bool has_fixed_order(const Section *section) {
  static const char *const names[] = {".init", ".fini", ".ctors", ".dtors", ".eh_frame"};
  for (u32 i = 0; i < LENGTH(names); i++)
    if (equal_strings(section->name, names[i]))
      return true;
  return !(section->flags & SHF_ALLOC) || section->synthetic;
}

static void shuffle(const Options *options, SectionVec *members) {
  VEC_FOR_EACH (member, *members)
    if (has_fixed_order(*member))
      return;
  bool reverses = options->shuffle == SHUFFLE_REVERSE;
  for (u32 i = reverses ? members->count / 2 : 1; i < members->count; i++) {
    const u64 state[] = {options->shuffle_seed, i};
    u64 other = reverses ? members->count - 1 - i : hash_bytes(state, sizeof(state)) % (i + 1);
    Section *moved = members->items[i];
    members->items[i] = members->items[other];
    members->items[other] = moved;
  }
}

typedef struct {
  const Layout *layout;
  const SymbolOrder *order;
} Sorting;

static void sort_rule(void *context, u32 index) {
  const Sorting *sorting = context;
  const Link *link = sorting->layout->link;
  Rule *rule = sorting->layout->rules.items[index];
  if (!rule || rule->members.count < 2)
    return;
  u32 total = rule->members.count;
  Map bundles = rule->has_commons ? bundle_commons(link, &rule->members) : (Map){0};
  bool is_free =
      !sort_as_described(link, rule) && rule->description->patterns.items[0].sort != SORT_NONE;
  if (is_free && link->options.shuffle)
    shuffle(&link->options, &rule->members);
  if (is_free && sorting->order)
    sort_by_symbols(sorting->order, &rule->members);
  if (bundles.count)
    unbundle_commons(&bundles, &rule->members, total);
}

void sort_members(Layout *layout) {
  const Link *link = layout->link;
  Sorting sorting = {layout, link->options.symbol_ordering_file ? read_symbol_order(link) : NULL};
  parallel_for(layout->rules.count, sort_rule, &sorting);
}

// ---- SHF_LINK_ORDER ----

static const Section *followed_section(const Section *section) {
  const Section *linked = section->flags & SHF_LINK_ORDER ? linked_section(section) : NULL;
  return linked && linked->output ? linked : NULL;
}

// Sections that follow nothing come first.
static int compare_linked(const void *left, const void *right, UNUSED const void *context) {
  const Section *a = followed_section(*(Section *const *)left);
  const Section *b = followed_section(*(Section *const *)right);
  if (!a || !b)
    return (a != NULL) - (b != NULL);
  int order = compare_numbers(a->address - a->output->address + a->output->load_address,
                              b->address - b->output->address + b->output->load_address);
  return order ? order : compare_numbers(a->size, b->size);
}

bool sort_linked_members(Layout *layout) {
  bool moved = false;
  for (u32 i = 1; i < layout->rules.count; i++) {
    Rule *rule = layout->rules.items[i];
    if (!(rule->flags & SHF_LINK_ORDER))
      continue;
    Section **members = rule->members.items;
    u32 sorted = 1;
    while (sorted < rule->members.count &&
           compare_linked(&members[sorted - 1], &members[sorted], NULL) <= 0)
      sorted++;
    if (sorted >= rule->members.count)
      continue;
    sort(members, rule->members.count, sizeof(Section *), compare_linked, NULL);
    list_members(rule->plan);
    moved = true;
  }
  return moved;
}
