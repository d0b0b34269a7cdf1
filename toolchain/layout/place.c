// Gathers the live sections into their rules and output sections, by a parallel counting sort.
#include "layout/plan.h"

enum { SECTIONS_PER_PORTION = 4096, MAX_PORTIONS = 256, MAX_COUNTERS = 1 << 22 };

// Consecutive files that one task handles.
typedef struct {
  u32 first_file;
  u32 end_file;
  u32 total;
  u32 *cursors; // per rule: a count, and then where the next member goes
  Section **live;
  u32 *rules;
  u32 live_count;
} Portion;

typedef struct {
  Layout *layout;
  FileVec files;
  VEC(Portion) portions;
  Section **members;
} Gathering;

// GNU ld keeps its own sections in the first object, so that is where ours come too.
static FileVec files_in_order(const Link *link) {
  FileVec files = link->objects;
  files.items = duplicate(files.items, files.count * sizeof(File *));
  if (files.count > 1) {
    files.items[0] = files.items[1];
    files.items[1] = link->internal;
  }
  return files;
}

static void divide_files(Gathering *gathering) {
  u64 total = 0;
  VEC_FOR_EACH (file, gathering->files) {
    total += (*file)->sections.count;
  }
  u32 most = MIN(MAX_PORTIONS, MAX_COUNTERS / gathering->layout->rules.count + 1);
  u64 goal = MAX(SECTIONS_PER_PORTION, total / most);
  Portion portion = {0};
  for (u32 i = 0; i < gathering->files.count; i++) {
    portion.total += gathering->files.items[i]->sections.count;
    portion.end_file = i + 1;
    if (portion.total >= goal || i + 1 == gathering->files.count) {
      VEC_PUSH(gathering->portions, portion);
      portion = (Portion){.first_file = i + 1};
    }
  }
}

static void count_portion(void *context, u32 index) {
  const Gathering *gathering = context;
  const Layout *layout = gathering->layout;
  Portion *portion = &gathering->portions.items[index];
  portion->cursors = NEW_ARRAY(u32, layout->rules.count);
  portion->live = NEW_ARRAY(Section *, portion->total);
  portion->rules = NEW_ARRAY(u32, portion->total);
  u32 count = 0;
  for (u32 i = portion->first_file; i < portion->end_file; i++) {
    VEC_FOR_EACH (item, gathering->files.items[i]->sections) {
      Section *section = *item;
      if (!section->live)
        continue;
      portion->live[count] = section;
      portion->rules[count++] = section->rule;
      portion->cursors[section->rule]++;
      if (!section->rule)
        continue;
      Rule *rule = layout->rules.items[section->rule];
      section->output = &rule->plan->output;
      ATOMIC_OR(&rule->flags, section->flags);
      if (section->marks & SECTION_COMMON)
        ATOMIC_OR(&rule->has_commons, 1);
      if (!section->synthetic)
        add_to_makeup(&rule->plan->lasting_makeup, section);
    }
  }
  portion->live_count = count;
}

static void scatter_portion(void *context, u32 index) {
  const Gathering *gathering = context;
  const Portion *portion = &gathering->portions.items[index];
  for (u32 i = 0; i < portion->live_count; i++)
    gathering->members[portion->cursors[portion->rules[i]]++] = portion->live[i];
}

// All members lie in one array in the order of the rules, so a plan's are adjacent too.
// Returns the orphans.
static SectionVec gather_members(Layout *layout) {
  Gathering gathering = {.layout = layout, .files = files_in_order(layout->link)};
  divide_files(&gathering);
  parallel_for(gathering.portions.count, count_portion, &gathering);

  u64 total = layout->rules.count; // room for data statements
  VEC_FOR_EACH (portion, gathering.portions) {
    total += portion->live_count;
  }
  gathering.members = NEW_ARRAY(Section *, total);

  SectionVec orphans = {0};
  u32 cursor = 0;
  for (u32 i = 0; i < layout->rules.count; i++) {
    SectionVec *members = i ? &layout->rules.items[i]->members : &orphans;
    u32 start = cursor;
    if (members->count)
      gathering.members[cursor++] = members->items[0];
    VEC_FOR_EACH (portion, gathering.portions) {
      u32 count = portion->cursors[i];
      portion->cursors[i] = cursor;
      cursor += count;
    }
    *members = (SectionVec){gathering.members + start, cursor - start, cursor - start};
  }
  parallel_for(gathering.portions.count, scatter_portion, &gathering);
  return orphans;
}

static void describe_plans(Layout *layout) {
  for (u32 i = 1; i < layout->rules.count; i++) {
    const Rule *rule = layout->rules.items[i];
    if (rule->description && rule->members.count && !rule->plan->first_member)
      rule->plan->first_member = rule->members.items[0];
  }
  FOR_EACH_STEP (step, &layout->steps) {
    if (step->kind == STEP_OUTPUT)
      step->plan->makeup = step->plan->lasting_makeup;
  }
  VEC_FOR_EACH (section, layout->link->internal->sections) {
    if ((*section)->output)
      add_to_makeup(&(*section)->output->plan->makeup, *section);
  }
  FOR_EACH_STEP (step, &layout->steps) {
    if (step->kind == STEP_OUTPUT && step->plan->first_member)
      describe_output(layout, step->plan);
  }
}

// --section-start and its kin. A name that the script lacks gets a section of its own, last.
static void apply_section_starts(Layout *layout) {
  VEC_FOR_EACH (start, layout->link->options.section_starts) {
    Plan *plan = find_plan(layout, start->name);
    if (!plan) {
      plan = new_plan(layout, start->name, NULL);
      plan->is_aside = true;
      register_plan(layout, plan);
      insert_step_before(&layout->steps, &plan->step);
    }
    if (!contains_string(&layout->used_segments, start->name)) {
      plan->address = number_expr(start->address);
      open_plan(layout, plan, NULL);
    }
  }
}

static void apply_section_alignments(const Layout *layout) {
  VEC_FOR_EACH (request, layout->link->options.section_alignments) {
    Plan *plan = find_plan(layout, request->name);
    if (plan)
      plan->least_alignment = request->alignment;
  }
}

// A section that says nothing of its place is loaded where the one before it in its region is.
static void list_plans(Layout *layout) {
  const Plan *previous = NULL;
  FOR_EACH_STEP (step, &layout->steps) {
    if (step->kind != STEP_OUTPUT)
      continue;
    Plan *plan = step->plan;
    if (previous && !plan->load_region && !plan->description->load_address && !plan->address &&
        plan->region == previous->region)
      plan->load_region = previous->load_region;
    previous = plan;
    if (!is_listed(plan))
      continue;
    plan->position = layout->plans.count;
    VEC_PUSH(layout->plans, plan);
  }
}

void list_members(Plan *plan) {
  SectionVec members = {0};
  bool adjacent = !plan->absent;
  FOR_EACH_STEP (step, &plan->body) {
    if ((step->kind != STEP_INPUTS && step->kind != STEP_DATA) || !step->rule->members.count)
      continue;
    if (!members.items)
      members.items = step->rule->members.items;
    adjacent &= step->rule->members.items == members.items + members.count;
    members.count += step->rule->members.count;
  }
  members.capacity = members.count;
  if (!adjacent) {
    members.items = NEW_ARRAY(Section *, members.count);
    members.count = 0;
    FOR_EACH_STEP (step, &plan->body) {
      if (step->kind != STEP_INPUTS && step->kind != STEP_DATA)
        continue;
      VEC_FOR_EACH (member, step->rule->members) {
        if (!plan->absent || !is_absent(*member))
          members.items[members.count++] = *member;
      }
    }
  }
  plan->output.members = members;
}

// .ctors and .dtors run from last to first, so in .init_array and .fini_array they are reversed.
static void reverse_words(const Link *link, Section *section) {
  u32 word = link->word_size;
  u64 size = section->input_size;
  if (size % word)
    fatal("%s: size of section %s is not a multiple of the address size", section->file->elf.name,
          section->name);
  u8 *data = allocate(size);
  for (u64 i = 0; i < size; i += word)
    memcpy(data + size - word - i, section->data + i, word);
  section->data = data;
  if (!section->reloc_count)
    return;
  ElfReloc *relocs = duplicate(section->relocs, section->reloc_count * sizeof(ElfReloc));
  for (u32 i = 0; i < section->reloc_count; i++)
    relocs[i].offset = size - word - relocs[i].offset;
  section->relocs = relocs;
  section->marks &= ~SECTION_SORTED_RELOCS;
}

static void reverse_old_constructors(const Layout *layout, const char *array, const char *old) {
  const Plan *plan = find_plan(layout, array);
  if (!plan)
    return;
  VEC_FOR_EACH (member, plan->output.members) {
    if ((*member)->input_size > layout->link->word_size && (*member)->data &&
        names_family((*member)->name, old))
      reverse_words(layout->link, *member);
  }
}

void place_sections(Link *link) {
  Layout *layout = link->layout;
  SectionVec orphans = gather_members(layout);
  sort_members(layout);
  describe_plans(layout);
  move_inserted_steps(layout);
  if (link->options.has_script && !link->script.has_insert)
    open_used_plans(layout);
  apply_section_starts(layout);
  open_used_plans(layout);
  FOR_EACH_OUTPUT (plan, layout) {
    if (!plan->first_member || plan->has_leading_data)
      describe_output(layout, plan);
  }
  place_orphans(layout, &orphans);
  apply_section_alignments(layout);
  list_plans(layout);
  if (link->options.incremental)
    divide_into_shares(layout);
  layout->text = is_relocatable(link) ? NULL : find_plan(layout, ".text");
  while (layout->text && !layout->text->exists)
    layout->text = layout->text->same_name;
  if (layout->text)
    describe_output(layout, layout->text);
  FOR_EACH_OUTPUT (plan, layout) {
    list_members(plan);
    VEC_PUSH(link->outputs, &plan->output);
  }
  reverse_old_constructors(layout, ".init_array", ".ctors");
  reverse_old_constructors(layout, ".fini_array", ".dtors");
  bind_bounds(layout);
}
