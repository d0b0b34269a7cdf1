// Decides which segments there are and which sections each holds: as PHDRS says, or as GNU ld
// would without it.
#include "layout/plan.h"

u64 headers_size(const Layout *layout) {
  u32 word_size = layout->link->container->word_size;
  if (is_flat(layout->link))
    return 0;
  return elf_header_size(word_size) + (u64)layout->reserved_segments * elf_segment_size(word_size);
}

static SegmentPlan *add_segment(Layout *layout, u32 type) {
  VEC_PUSH(layout->segments, (SegmentPlan){.type = type, .first = layout->segment_members.count});
  return &layout->segments.items[layout->segments.count - 1];
}

static void add_member(Layout *layout, Plan *plan) {
  VEC_PUSH(layout->segment_members, plan);
  layout->segments.items[layout->segments.count - 1].count++;
}

static bool is_allocated(const Plan *plan) {
  return plan->is_kept && (plan->kind & KIND_ALLOCATED);
}

static int compare_plans(const void *left, const void *right, UNUSED const void *context) {
  const Plan *plans[2] = {*(Plan *const *)left, *(Plan *const *)right};
  u64 keys[2][4];
  for (u32 i = 0; i < 2; i++) {
    const Plan *plan = plans[i];
    keys[i][0] = plan->output.load_address;
    keys[i][1] = plan->output.address;
    keys[i][2] = !(plan->kind & (KIND_LOADED | KIND_TLS)) && plan->output.size;
    keys[i][3] = plan->kind & KIND_LOADED ? plan->output.size : 0;
  }
  for (u32 i = 0; i < LENGTH(keys[0]); i++)
    if (keys[0][i] != keys[1][i])
      return keys[0][i] < keys[1][i] ? -1 : 1;
  return 0;
}

// ---- PHDRS ----

// A section that names no segment is in those of the one before it. As in GNU ld, that wraps
// around: for each segment but the first, the first section follows the last.
typedef struct {
  Map plans;       // by segment name: a PlanVec
  PlanVec leading; // those before any that names a segment
  const StringVec *first_names;
  const StringVec *last_names;
} Listing;

static void list_under(Listing *listing, const StringVec *names, Plan *plan) {
  VEC_FOR_EACH (name, *names) {
    void **slot = map_slot(&listing->plans, *name, strlen(*name));
    PlanVec *plans = *slot = *slot ? *slot : NEW(PlanVec);
    if (!plans->count || plans->items[plans->count - 1] != plan)
      VEC_PUSH(*plans, plan);
  }
}

static Listing list_by_segment(Layout *layout) {
  Listing listing = {0};
  FOR_EACH_STEP (step, &layout->steps) {
    if (!listing.first_names && step->kind == STEP_OUTPUT && step->plan->phdrs->count)
      listing.first_names = step->plan->phdrs;
  }
  VEC_FOR_EACH (item, layout->plans) {
    Plan *plan = *item;
    if (plan->phdrs->count)
      listing.last_names = plan->phdrs;
    else if (!is_allocated(plan) || plan->description->type == SECTION_NOLOAD)
      continue;
    if (!listing.first_names)
      fatal("no sections assigned to phdrs");
    if (listing.last_names)
      list_under(&listing, listing.last_names, plan);
    else
      VEC_PUSH(listing.leading, plan);
  }
  listing.last_names = listing.last_names ? listing.last_names : listing.first_names;
  return listing;
}

static void add_listed_members(Layout *layout, const PlanVec *plans, u32 type) {
  for (u32 i = 0; plans && i < plans->count; i++) {
    Plan *plan = plans->items[i];
    if (plan->is_kept && (type != PT_LOAD || is_allocated(plan)) &&
        (type != PT_INTERP || plan->phdrs->count))
      add_member(layout, plan);
  }
}

static void plan_listed_segments(Layout *layout) {
  const Listing listing = list_by_segment(layout);
  VEC_FOR_EACH (phdr, layout->link->script.phdrs) {
    SegmentPlan *segment = add_segment(layout, (u32)evaluate_outside(layout, phdr->type, 0));
    segment->has_file_header = phdr->has_file_header;
    segment->has_program_headers = phdr->has_program_headers;
    segment->has_flags = phdr->flags;
    if (phdr->flags)
      segment->flags = (u32)evaluate_outside(layout, phdr->flags, 0);
    segment->has_load_address = phdr->load_address;
    if (phdr->load_address)
      segment->load_address = evaluate_outside(layout, phdr->load_address, 0);
    const StringVec *names = layout->segments.count == 1 ? listing.first_names : listing.last_names;
    if (listing.leading.count && contains_string(names, phdr->name))
      add_listed_members(layout, &listing.leading, segment->type);
    add_listed_members(layout, map_get(&listing.plans, phdr->name, strlen(phdr->name)),
                       segment->type);
  }
}

// ---- Loadable segments ----

bool separates_code(const Link *link) {
  return link->options.magic == MAGIC_PAGED &&
         tristate_or(link->options.z.separate_code, link->target->layout.separate_code);
}

// Of several sections with one name, the first speaks for all.
static const Region *named_region(const Layout *layout, const Plan *plan) {
  const Plan *first = find_plan(layout, plan->output.name);
  first = first ? first : plan;
  return first->used_region ? first->used_region : first->region;
}

// `kind` is the union over the segment so far.
static bool needs_new_segment(const Layout *layout, const Plan *last, const Plan *plan, u32 kind) {
  const Link *link = layout->link;
  if (link->script.regions.count && named_region(layout, last) != named_region(layout, plan))
    return true;
  u64 page = link->max_page_size;
  bool is_paged = link->options.magic == MAGIC_PAGED;
  u64 start = plan->output.load_address;
  u64 end = last->output.load_address + memory_size(last);
  if (last->output.load_address - last->output.address != start - plan->output.address)
    return true;
  if (start < end || end < last->output.load_address)
    return true;
  if (is_paged && ((end - 1) & -page) == (start & -page))
    return false;
  u64 after_gap = align_up(end, page) + page;
  if (after_gap > last->output.load_address && after_gap <= start)
    return true;
  if (!(last->kind & (KIND_LOADED | KIND_TLS)) && (plan->kind & (KIND_LOADED | KIND_TLS)))
    return true;
  if (!is_paged)
    return false;
  if (separates_code(link) && ((kind ^ plan->kind) & KIND_CODE))
    return true;
  return plan->kind & ~kind & KIND_WRITABLE;
}

// Returns whether the headers go in the first section's segment. Before code that is to be kept
// apart they get their own.
static bool place_headers(Layout *layout, const Plan *first, bool are_wanted) {
  const Link *link = layout->link;
  u64 page = link->max_page_size;
  u64 size = headers_size(layout);
  u64 start = first->output.load_address;
  if (link->options.magic != MAGIC_PAGED && !are_wanted)
    return false;
  if (start < size || (!are_wanted && start % page < size % page))
    return false;
  if (!separates_code(link) || !(first->kind & KIND_CODE) || link->options.rosegment == TRI_YES)
    return true;

  u64 address = (start - size) & -page;
  if (((address + size - 1) & -page) == (start & -page)) {
    if (address < page)
      return true;
    address -= page;
  }
  SegmentPlan *segment = add_segment(layout, PT_LOAD);
  segment->has_file_header = segment->has_program_headers = segment->has_load_address = true;
  segment->load_address = address;
  segment->address = (first->output.address - size) & -page;
  return false;
}

static void plan_loads(Layout *layout, bool wants_headers) {
  PlanVec *sorted = &layout->sorted_plans;
  sorted->count = 0;
  FOR_EACH_OUTPUT (plan, layout) {
    if (is_allocated(plan))
      VEC_PUSH(*sorted, plan);
  }
  if (!sorted->count)
    return;
  sort(sorted->items, sorted->count, sizeof(Plan *), compare_plans, NULL);

  bool has_headers = place_headers(layout, sorted->items[0], wants_headers);
  u32 kind = 0;
  for (u32 i = 0; i < sorted->count; i++) {
    Plan *plan = sorted->items[i];
    if (!i || needs_new_segment(layout, sorted->items[i - 1], plan, kind)) {
      if (i + 1 == sorted->count && is_tbss(plan))
        break;
      SegmentPlan *segment = add_segment(layout, PT_LOAD);
      segment->has_file_header = segment->has_program_headers = has_headers && !i;
      kind = 0;
    }
    kind |= plan->kind;
    add_member(layout, plan);
  }
}

// ---- The other segments ----

static Plan *loaded_plan(const Layout *layout, const char *name) {
  Plan *plan = find_plan(layout, name);
  return plan && is_allocated(plan) && (plan->kind & KIND_LOADED) && plan->output.size ? plan
                                                                                       : NULL;
}

static void add_single(Layout *layout, u32 type, Plan *plan) {
  if (!plan)
    return;
  add_segment(layout, type);
  add_member(layout, plan);
}

// The output section that a synthetic section went to, whatever the script calls it.
static Plan *plan_holding(const Layout *layout, const char *name) {
  VEC_FOR_EACH (item, layout->link->internal->sections) {
    const Section *section = *item;
    if (section->output && !is_absent(section) && equal_strings(section->name, name))
      return is_allocated(section->output->plan) ? section->output->plan : NULL;
  }
  return NULL;
}

static void plan_notes(Layout *layout) {
  const OutputSection *last = NULL;
  FOR_EACH_OUTPUT (plan, layout) {
    const OutputSection *output = &plan->output;
    if (!plan->is_kept)
      continue;
    if (output->type != SHT_NOTE || !is_allocated(plan) || !(plan->kind & KIND_LOADED)) {
      last = NULL;
      continue;
    }
    if (!last || last->alignment != output->alignment ||
        align_up(last->load_address + last->size, output->alignment) != output->load_address)
      add_segment(layout, PT_NOTE);
    add_member(layout, plan);
    last = output;
  }
}

static void plan_tls(Layout *layout) {
  bool has_started = false;
  const Plan *intruder = NULL;
  FOR_EACH_OUTPUT (plan, layout) {
    if (!is_allocated(plan))
      continue;
    if (!(plan->kind & KIND_TLS)) {
      intruder = has_started && !intruder ? plan : intruder;
      continue;
    }
    if (intruder)
      add_problem(layout, PROBLEM_FATAL, plan->location,
                  "TLS sections are not adjacent: `%s' comes before `%s'", intruder->output.name,
                  plan->output.name);
    if (!has_started)
      add_segment(layout, PT_TLS);
    has_started = true;
    add_member(layout, plan);
  }
}

static bool describes_stack(const Link *link) {
  if (link->options.z.execstack != TRI_DEFAULT || link->options.z.stack_size.value)
    return true;
  VEC_FOR_EACH (file, link->objects) {
    if ((*file)->has_stack_note)
      return true;
  }
  return false;
}

static bool relro_starts_segment(const Layout *layout) {
  VEC_FOR_EACH (segment, layout->segments) {
    if (segment->type != PT_LOAD || !segment->count)
      continue;
    u64 address = layout->segment_members.items[segment->first]->output.address;
    if (address >= layout->data.start && address < layout->data.relro_end)
      return true;
  }
  return false;
}

static void plan_relro(Layout *layout) {
  const DataSegment *data = &layout->data;
  bool has_contents = false;
  u32 first = layout->segment_members.count;
  add_segment(layout, PT_GNU_RELRO);
  VEC_FOR_EACH (plan, layout->sorted_plans) {
    u64 address = (*plan)->output.address;
    if (address >= data->start && address < data->relro_end && !is_tbss(*plan)) {
      add_member(layout, *plan);
      has_contents |= (*plan)->kind & KIND_LOADED;
    }
  }
  if (!has_contents) {
    layout->segments.count--;
    layout->segment_members.count = first;
  }
}

static void plan_attributes(Layout *layout) {
  const Target *target = layout->link->target;
  VEC_FOR_EACH (segment, layout->segments) {
    if (segment->type == target->attributes_segment_type)
      return;
  }
  VEC_FOR_EACH (plan, layout->plans) {
    if (!(*plan)->is_kept || (*plan)->output.type != target->attributes_section_type)
      continue;
    add_single(layout, target->attributes_segment_type, *plan);
    // It comes right after PT_PHDR and PT_INTERP.
    SegmentPlan *segments = layout->segments.items;
    u32 last = layout->segments.count - 1;
    u32 place = 0;
    while (segments[place].type == PT_PHDR || segments[place].type == PT_INTERP)
      place++;
    SegmentPlan added = segments[last];
    memmove(segments + place + 1, segments + place, (last - place) * sizeof(SegmentPlan));
    segments[place] = added;
    return;
  }
}

static void plan_default_segments(Layout *layout) {
  const Link *link = layout->link;
  Plan *interpreter = loaded_plan(layout, ".interp");
  if (interpreter) {
    add_segment(layout, PT_PHDR)->has_program_headers = true;
    add_single(layout, PT_INTERP, interpreter);
  }
  plan_loads(layout, interpreter || (layout->loads_headers && link->options.magic == MAGIC_PAGED));
  add_single(layout, PT_DYNAMIC, loaded_plan(layout, ".dynamic"));
  plan_notes(layout);
  plan_tls(layout);
  add_single(layout, PT_GNU_PROPERTY, loaded_plan(layout, ".note.gnu.property"));
  add_single(layout, PT_GNU_EH_FRAME, plan_holding(layout, ".eh_frame_hdr"));
  add_single(layout, PT_GNU_SFRAME, loaded_plan(layout, ".sframe"));
  if (describes_stack(link)) {
    SegmentPlan *stack = add_segment(layout, PT_GNU_STACK);
    stack->has_flags = true;
    stack->flags = PF_R | PF_W | (link->executable_stack ? PF_X : 0);
  }
  if (layout->data.is_relro && relro_starts_segment(layout))
    plan_relro(layout);
}

void plan_segments(Layout *layout) {
  const Link *link = layout->link;
  layout->has_segments = true;
  layout->segments.count = 0;
  layout->segment_members.count = 0;
  if (is_relocatable(link) || is_flat(link))
    return;
  if (link->script.phdrs.count)
    plan_listed_segments(layout);
  else
    plan_default_segments(layout);
  if (link->target->attributes_segment_type)
    plan_attributes(layout);
  VEC_FOR_EACH (segment, layout->segments) {
    if (segment->count > 1)
      sort(layout->segment_members.items + segment->first, segment->count, sizeof(Plan *),
           compare_plans, NULL);
  }
  for (u32 i = 0; i < link->options.spare_program_headers; i++)
    add_segment(layout, PT_NULL);
}

u64 segment_alignment(const Layout *layout, const SegmentPlan *segment) {
  const Link *link = layout->link;
  bool is_paged = segment->type == PT_LOAD && link->options.magic == MAGIC_PAGED;
  u64 alignment = is_paged ? link->max_page_size : segment->count ? 1 : link->word_size;
  for (u32 i = 0; i < segment->count; i++)
    alignment = MAX(alignment, layout->segment_members.items[segment->first + i]->output.alignment);
  return alignment;
}

bool find_header_address(const Layout *layout, u64 *address) {
  VEC_FOR_EACH (segment, layout->segments) {
    if (segment->type != PT_LOAD || !segment->has_file_header)
      continue;
    *address = segment->address;
    if (segment->count) {
      u64 first = layout->segment_members.items[segment->first]->output.address;
      *address = (first - headers_size(layout)) & -segment_alignment(layout, segment);
    }
    return true;
  }
  return false;
}
