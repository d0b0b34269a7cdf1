// --enable-non-contiguous-regions: input sections that end beyond their region move on to the next
// description that takes them.
#include "layout/plan.h"

// The first rule after `number` that takes the section into another output section, or 0.
static u32 next_home(const Layout *layout, const Section *section, u32 number) {
  const Plan *plan = layout->rules.items[number]->plan;
  do
    number = match_rule(layout, section, number);
  while (number && layout->rules.items[number]->plan == plan);
  return number;
}

static int compare_input_order(const void *left, const void *right, UNUSED const void *context) {
  const Section *a = *(Section *const *)left;
  const Section *b = *(Section *const *)right;
  if (a->file != b->file)
    return a->file->rank < b->file->rank ? -1 : 1;
  return (a->index > b->index) - (a->index < b->index);
}

static void move_section(Layout *layout, Section *section, Rule *rule) {
  Plan *plan = rule->plan;
  VEC_PUSH(rule->members, section);
  rule->flags |= section->flags;
  section->output = &plan->output;
  add_to_makeup(&plan->makeup, section);
  add_to_makeup(&plan->lasting_makeup, section);
  plan->first_member = plan->first_member ? plan->first_member : section;
  open_plan(layout, plan, NULL);
}

// A section with nowhere to go stays, and the region is then reported as overflowing.
static bool spill_rule(Layout *layout, Rule *rule, u8 *has_grown) {
  const Region *region = rule->plan->used_region;
  u32 count = 0;
  VEC_FOR_EACH (member, rule->members) {
    Section *section = *member;
    bool fits = section->address + section->size - region->origin <= region->length;
    u32 home = fits || section->synthetic ? 0 : next_home(layout, section, rule->description->rule);
    if (home && is_listed(layout->rules.items[home]->plan)) {
      move_section(layout, section, layout->rules.items[home]);
      has_grown[home] = 1;
    } else {
      rule->members.items[count++] = section;
    }
  }
  bool has_moved = count != rule->members.count;
  rule->members.count = count;
  return has_moved;
}

static bool spill_plan(Layout *layout, Plan *plan) {
  u8 *has_grown = allocate(layout->rules.count);
  bool has_moved = false;
  FOR_EACH_STEP (step, &plan->body) {
    if (step->kind == STEP_INPUTS && step->rule->description)
      has_moved |= spill_rule(layout, step->rule, has_grown);
  }
  if (!has_moved)
    return false;
  plan->member_alignment_log2 = 0;
  list_members(plan);
  for (u32 i = 1; i < layout->rules.count; i++) {
    Rule *rule = layout->rules.items[i];
    if (!has_grown[i])
      continue;
    sort(rule->members.items, rule->members.count, sizeof(Section *), compare_input_order, NULL);
    sort_as_described(layout->link, rule);
    describe_output(layout, rule->plan);
    list_members(rule->plan);
  }
  return true;
}

bool spill_members(Layout *layout) {
  VEC_FOR_EACH (plan, layout->plans) {
    if ((*plan)->is_kept && (*plan)->used_region->first_excess && spill_plan(layout, *plan))
      return true;
  }
  return false;
}

void warn_of_spills(const Layout *layout) {
  for (u32 i = 1; i < layout->script_rule_count; i++) {
    const Rule *rule = layout->rules.items[i];
    for (u32 j = 0; rule->description && j < rule->members.count; j++) {
      const Section *section = rule->members.items[j];
      u32 home = section->size ? next_home(layout, section, i) : 0;
      if (home)
        report_warning("--enable-non-contiguous-regions may change behaviour for section `%s' from "
                       "`%s' (assigned to %s, but additional match: %s)",
                       section->name, section->file->elf.name, rule->plan->output.name,
                       layout->rules.items[home]->plan->output.name);
    }
  }
}
