// Finds, for every input section, the description in the script that takes it.
#include "layout/plan.h"
#include "synth/synth.h"

static SectionMatcher *compile_matcher(const Layout *layout, bool only_kept) {
  InputDescription **descriptions = NEW_ARRAY(InputDescription *, layout->rules.count);
  u32 count = 0;
  for (u32 i = 1; i < layout->rules.count; i++) {
    InputDescription *description = layout->rules.items[i]->description;
    if (!description || (only_kept && !description->keep))
      continue;
    if (only_kept && (description->required_flags || description->forbidden_flags)) {
      description = duplicate(description, sizeof(InputDescription));
      description->required_flags = description->forbidden_flags = 0;
    }
    descriptions[count++] = description;
  }
  return compile_section_matcher(descriptions, count);
}

void compile_rules(Layout *layout) {
  layout->matcher = compile_matcher(layout, false);
  layout->keep_matcher = compile_matcher(layout, true);
}

// KEEP counts even where an earlier description takes the section, or its flags do not fit.
static bool is_kept(const Layout *layout, const Section *section) {
  if (section->input_size && !layout->link->options.gc_sections)
    return false; // it would make no difference
  SectionQuery query = section_query(section);
  return next_section_match(layout->keep_matcher, &query, &(SectionMatch){0});
}

static bool is_named_unique(const Link *link, const Section *section) {
  VEC_FOR_EACH (pattern, link->options.unique_sections) {
    Glob glob = compile_glob(*pattern);
    if (match_glob(&glob, section->name))
      return true;
  }
  return false;
}

bool is_unique_section(const Link *link, const Section *section) {
  if (section->group && is_relocatable(link) && !link->options.force_group_allocation &&
      !link->script.force_group_allocation)
    return true;
  return is_named_unique(link, section);
}

// A writable section refutes ONLY_IF_RO and satisfies ONLY_IF_RW. `surprise` gets the first rule
// whose plan has the wrong state for that.
static u32 match_name(const Layout *layout, const Section *section, const char *name, u32 after,
                      u32 *surprise) {
  SectionQuery query = section_query(section);
  query.section = name;
  SectionMatch match = {0};
  while (next_section_match(layout->matcher, &query, &match)) {
    u32 number = match.description->rule;
    const Plan *plan = layout->rules.items[number]->plan;
    if (plan->description->is_discard ? is_named_unique(layout->link, section)
                                      : is_unique_section(layout->link, section))
      continue;
    SectionConstraint constraint = plan->description->constraint;
    if (UNLIKELY(constraint != ALWAYS) && surprise && (section->flags & SHF_WRITE) &&
        constraint == (plan->is_disabled ? ONLY_IF_RW : ONLY_IF_RO))
      ATOMIC_MIN(surprise, number);
    if (number > after && !plan->is_disabled)
      return number;
  }
  return 0;
}

static bool discards(const Layout *layout, u32 rule) {
  return layout->rules.items[rule]->plan->description->is_discard;
}

// GNU ld has a section of dynamic relocations for each section that they apply to, and scripts
// list those. Ours is one, and answers to their names too.
static u32 match_dynamic_relocs(const Layout *layout, const Section *section, u32 rule) {
  static const char *const suffixes[] = {".got", ".data", ".text"};
  if (rule && !discards(layout, rule))
    return rule;
  const char *prefix = section->type == SHT_REL ? ".rel" : ".rela";
  for (u32 i = 0; i < LENGTH(suffixes); i++) {
    u32 other = match_name(layout, section, format_string("%s%s", prefix, suffixes[i]), 0, NULL);
    if (other && !discards(layout, other))
      return other;
  }
  return rule;
}

u32 match_rule(const Layout *layout, const Section *section, u32 after) {
  return match_name(layout, section, section->name, after, NULL);
}

typedef struct {
  const Layout *layout;
  u32 surprise;
} Matching;

// An SHF_LINK_ORDER section describes another, and is discarded with it.
static void discard_followers(const File *file) {
  for (bool changed = true; changed;) {
    changed = false;
    VEC_FOR_EACH (item, file->sections) {
      Section *section = *item;
      const Section *linked = section->flags & SHF_LINK_ORDER ? linked_section(section) : NULL;
      if (!linked || !(linked->marks & ~section->marks & SECTION_DISCARDED))
        continue;
      section->marks |= SECTION_DISCARDED;
      section->live = 0;
      changed = true;
    }
  }
}

static void match_file(void *context, u32 index) {
  Matching *matching = context;
  const Layout *layout = matching->layout;
  const Link *link = layout->link;
  const StringVec *named = &link->options.discarded_sections;
  bool discards_orphans = link->options.orphan_handling == ORPHANS_DISCARD, has_discarded = false;
  const SectionVec *sections = &link->objects.items[index]->sections;
  for (u32 i = 0; i < sections->count; i++) {
    enum { AHEAD = 8 };
    if (i + 2 * AHEAD < sections->count) {
      __builtin_prefetch(&sections->items[i + 2 * AHEAD]->rule, 1);
      __builtin_prefetch(&sections->items[i + 2 * AHEAD]->name);
    }
    if (i + AHEAD < sections->count) {
      __builtin_prefetch(sections->items[i + AHEAD]->name);
      __builtin_prefetch(sections->items[i + AHEAD]->name + 64);
    }
    Section *section = sections->items[i];
    if (section->rule && (section->marks & SECTION_DISCARDED)) { // by an earlier attempt
      section->marks &= ~SECTION_DISCARDED;
      section->live = 1;
    }
    if (section->marks & SECTION_DISCARDED)
      continue;
    u32 rule = match_name(layout, section, section->name, 0, &matching->surprise);
    if (section->synthetic &&
        (equal_strings(section->name, ".rela.dyn") || equal_strings(section->name, ".rel.dyn")))
      rule = match_dynamic_relocs(layout, section, rule);
    section->rule = rule;
    bool is_unwanted = UNLIKELY(named->count) && contains_string(named, section->name);
    if (is_unwanted ||
        (rule ? discards(layout, rule) : discards_orphans && !(section->marks & SECTION_COMMON))) {
      section->marks |= SECTION_DISCARDED;
      section->live = 0;
      has_discarded = true;
    } else if ((rule && layout->rules.items[rule]->description->keep) || is_kept(layout, section)) {
      section->marks |= SECTION_KEEP;
    }
  }
  if (has_discarded)
    discard_followers(link->objects.items[index]);
}

// A script may put the dynamic relocations of some sections apart from the others, by the names
// that GNU ld gives them. Firmware does so for the code that it relocates a second time.
static void divert_dynamic_relocs(const Layout *layout) {
  Link *link = layout->link;
  const char *prefix = link->target->implicit_addends ? ".rel" : ".rela";
  const Section *usual = NULL;
  VEC_FOR_EACH (section, link->internal->sections) {
    if (equal_strings((*section)->name, format_string("%s.dyn", prefix)))
      usual = *section;
  }
  if (!usual || !usual->rule || !usual->live)
    return;
  Section **tables = NEW_ARRAY(Section *, layout->rules.count);
  VEC_FOR_EACH (file, link->objects) {
    for (u32 i = 0; i < (*file)->sections.count; i++) {
      Section *section = (*file)->sections.items[i];
      if (!section->live || !section->reloc_count || !(section->flags & SHF_ALLOC))
        continue;
      u32 rule = match_name(layout, usual, format_string("%s%s", prefix, section->name), 0, NULL);
      if (!rule || discards(layout, rule) ||
          layout->rules.items[rule]->plan == layout->rules.items[usual->rule]->plan)
        continue;
      tables[rule] = divert_loader_relocs(link, section, tables[rule]);
      tables[rule]->rule = rule;
    }
  }
}

// Nearly always no section under ONLY_IF_RO or ONLY_IF_RW is writable, so that is tried first.
void assign_rules(Link *link) {
  const Layout *layout = link->layout;
  for (;;) {
    Matching matching = {layout, ~0U};
    parallel_for(link->objects.count, match_file, &matching);
    if (matching.surprise == ~0U)
      break;
    Plan *plan = layout->rules.items[matching.surprise]->plan;
    plan->is_disabled = !plan->is_disabled;
  }
  if (link->options.has_script && link->is_dynamic)
    divert_dynamic_relocs(layout);
}
