// Runs the script: gives each output section its address, size and load address. Expressions may
// look ahead, so a pass uses the values of the one before, and passes repeat until they agree.
#include "layout/plan.h"

#include <stdlib.h>

// ---- Inside an output section ----

static Bytes fill_pattern(Layout *layout, const Expr *expr, u64 dot) {
  if (expr->kind != EXPR_NUMBER || !expr->hex_digits) {
    u32 word = __builtin_bswap32((u32)evaluate_outside(layout, expr, dot));
    return (Bytes){duplicate(&word, 4), 4};
  }
  u32 size = (expr->hex_digits + 1U) / 2;
  u8 *bytes = allocate(size);
  for (u32 i = 0, nibble = expr->hex_digits % 2; i < expr->hex_digits; i++, nibble++) {
    char digit[2] = {expr->name[i], 0};
    bytes[nibble / 2] |= (u8)(strtoul(digit, NULL, 16) << (nibble % 2 ? 0 : 4));
  }
  return (Bytes){bytes, size};
}

static void start_fill(const Scope *scope, Bytes pattern) {
  OutputSection *output = &scope->section->output;
  u64 offset = scope->dot - output->address;
  if (output->fills.count && output->fills.items[output->fills.count - 1].offset == offset)
    output->fills.count--;
  VEC_PUSH(output->fills, (Fill){offset, pattern});
}

static void restart_fill(const Scope *scope) {
  const OutputSection *output = &scope->section->output;
  if (output->fills.count)
    start_fill(scope, output->fills.items[output->fills.count - 1].pattern);
  else if (scope->section->kind & KIND_CODE)
    start_fill(scope, (Bytes){0});
}

static bool is_zero(const Layout *layout, const Expr *expr) {
  if (expr->kind != EXPR_SYMBOL)
    return expr->kind == EXPR_NUMBER && !expr->value;
  const Variable *variable = map_get(&layout->variables_by_name, expr->name, strlen(expr->name));
  return variable && variable->pass == layout->pass && variable->value.base == layout->absolute &&
         !variable->value.value;
}

// Assigning to the location counter keeps an empty section, but for the forms that the manual
// lists: 0, . + 0, and ALIGN(. != 0 ? x : 1).
static bool is_idle_move(const Layout *layout, const Expr *expr) {
  if (expr->kind == EXPR_ADD)
    return expr->operands[0]->kind == EXPR_DOT && is_zero(layout, expr->operands[1]);
  if (expr->kind != EXPR_ALIGN_DOT || expr->operands[0]->kind != EXPR_CONDITIONAL)
    return is_zero(layout, expr);
  const Expr *test = expr->operands[0]->operands[0];
  const Expr *otherwise = expr->operands[0]->operands[2];
  return test->kind == EXPR_NOT_EQUAL && test->operands[0]->kind == EXPR_DOT &&
         is_zero(layout, test->operands[1]) && otherwise->kind == EXPR_NUMBER &&
         otherwise->value == 1;
}

static void move_dot(Scope *scope, Step *step) {
  Layout *layout = scope->layout;
  Plan *plan = scope->section;
  const Expr *expr = step->statement->assignment.value;
  Value value = evaluate(scope, expr);
  u64 dot = value.base ? absolute_value(value) : plan->output.address + value.value;
  step->result = dot;
  if (plan == layout->absolute) {
    scope->dot = dot;
    return;
  }

  plan->is_kept |= !is_idle_move(layout, expr);
  if (dot < scope->dot) {
    add_problem(layout, PROBLEM_FATAL, step->statement->location,
                "cannot move location counter backwards (from %016llx to %016llx)", scope->dot,
                dot);
  } else if (dot > scope->dot) {
    if (plan->description->type != SECTION_NOALLOC)
      plan->kind |= KIND_ALLOCATED;
    restart_fill(scope);
    scope->dot = dot;
    restart_fill(scope);
  }
}

static void store_data(Scope *scope, Step *step) {
  const Statement *statement = step->statement;
  if (statement->kind != STATEMENT_DATA)
    return;
  step->result = evaluate_outside(scope->layout, statement->data.value, scope->dot);
  memcpy((u8 *)step->rule->members.items[0]->data, &step->result, statement->data.size);
}

static void run_step(Scope *scope, Step *step) {
  switch (step->kind) {
  case STEP_ASSIGNMENT:
    if (!step->variable)
      move_dot(scope, step);
    else if (step->is_active)
      assign_variable(scope, step);
    break;
  case STEP_ASSERT:
    step->result = absolute_value(evaluate(scope, step->statement->expr));
    break;
  case STEP_FILL:
    start_fill(scope, fill_pattern(scope->layout, step->statement->expr, scope->dot));
    break;
  case STEP_DATA:
    store_data(scope, step);
    scope->dot = advance_over_rule(scope->layout, step->rule, scope->dot);
    break;
  default:
    scope->dot = advance_over_rule(scope->layout, step->rule, scope->dot);
  }
}

// ---- Regions ----

static Region *region_by_attributes(const Layout *layout, const Plan *plan) {
  u32 kind = plan->kind;
  bool is_data = (kind & KIND_DATA) || (kind & (KIND_ALLOCATED | KIND_WRITABLE | KIND_CODE)) ==
                                           (KIND_ALLOCATED | KIND_WRITABLE);
  u32 attributes = (kind & KIND_WRITABLE ? 0 : REGION_READ_ONLY) | (is_data ? REGION_WRITABLE : 0) |
                   (kind & KIND_CODE ? REGION_CODE : 0) |
                   (kind & KIND_ALLOCATED ? REGION_ALLOCATED : 0) |
                   (kind & KIND_LOADED ? REGION_LOADED : 0);
  Region *region = layout->regions;
  while (region->description && (!(region->description->attributes & attributes) ||
                                 (region->description->negated_attributes & attributes)))
    region++;
  return region;
}

static Region *choose_region(const Layout *layout, const Plan *plan) {
  if (plan->region)
    return plan->region;
  if (plan->address || !(plan->kind & (KIND_ALLOCATED | KIND_LOADED)))
    return layout->default_region;
  return region_by_attributes(layout, plan);
}

static void advance_region(Layout *layout, const Plan *plan, Region *region, u64 end,
                           bool is_given) {
  region->current = end;
  if (!region->description || (end >= region->origin && end - region->origin <= region->length))
    return;
  const char *name = region->description->name;
  if (is_given) {
    add_problem(layout, PROBLEM_ERROR, plan->location,
                "address 0x%llx of section `%s' is not within region `%s'", end, plan->output.name,
                name);
  } else if (!region->first_excess) {
    region->first_excess = plan;
  }
}

// ---- Output sections ----

typedef struct {
  u64 given_alignment; // by ALIGN after the colon
  u64 alignment;       // that was applied to the address
  u64 padding;         // that it took
} Start;

u64 given_alignment(Layout *layout, const Plan *plan, u64 dot) {
  const Expr *given = plan->description->alignment;
  return given ? 1ULL << MIN(log2_ceil(evaluate_outside(layout, given, dot)), 63) : 1;
}

static Start start_output(Scope *outer, Plan *plan) {
  Layout *layout = outer->layout;
  OutputSection *output = &plan->output;
  Start start = {given_alignment(layout, plan, outer->dot), 1, 0};
  output->alignment = MAX(start.given_alignment, 1ULL << plan->member_alignment_log2);
  output->alignment = MAX(output->alignment, plan->least_alignment);
  if (plan->description->subalignment && plan->first_member)
    output->alignment = 1ULL << plan->subalignment_log2;

  plan->used_region = choose_region(layout, plan);
  u64 address = plan->used_region->current;
  start.alignment = output->alignment;
  if (plan->address) {
    outer->looks_ahead = false;
    address = absolute_value(evaluate(outer, plan->address));
    outer->dot = address;
    start.alignment = start.given_alignment;
    if (outer->looks_ahead)
      add_problem(layout, PROBLEM_FATAL, plan->location,
                  "non constant or forward reference address expression for section %s",
                  output->name);
  }
  output->address = align_up(address, start.alignment);
  output->anchor.address = output->address;
  start.padding = output->address - address;
  return start;
}

// Without AT, a section keeps the distance between the two addresses of the one before it.
static u64 inherited_load_address(Layout *layout, const Plan *plan, const Start *start) {
  const OutputSection *output = &plan->output;
  const Plan *previous = plan->used_region->last;
  if (!previous || !(plan->kind & KIND_ALLOCATED))
    return output->address;
  const OutputSection *last = &previous->output;
  if (output->address < last->address && output->size &&
      output->address + output->size <= last->address) {
    if (last->address != last->load_address)
      add_problem(layout, PROBLEM_WARNING, plan->location, "dot moved backwards before `%s'",
                  output->name);
    return output->address;
  }
  if (plan->description->overlay == OVERLAY_LATER)
    return align_up(last->load_address + last->size, start->alignment);
  return align_up(output->address + last->load_address - last->address, start->alignment);
}

static u64 load_address(Layout *layout, const Plan *plan, const Start *start) {
  const OutputDescription *description = plan->description;
  if (description->load_address && description->overlay != OVERLAY_LATER)
    return evaluate_outside(layout, description->load_address, 0);
  const Region *region = plan->load_region;
  if (!region)
    return inherited_load_address(layout, plan, start);
  if (description->align_with_input)
    return region->current + start->padding;
  return align_up(region->current,
                  region == plan->used_region ? start->alignment : start->given_alignment);
}

static bool passes_on_load_offset(const Plan *plan) {
  const OutputSection *output = &plan->output;
  const Plan *last = plan->used_region->last;
  if (plan->load_region)
    return false;
  if (plan->description->overlay == OVERLAY_FIRST)
    return true;
  return occupies_memory(plan) &&
         (output->size || (last ? output->address >= last->output.address
                                : output->address != output->load_address));
}

static void check_start(Layout *layout, const Plan *plan, const Start *start) {
  const Link *link = layout->link;
  if (start->padding && (plan->address || link->options.warn_section_align))
    add_problem(layout, PROBLEM_WARNING, plan->location, "start of section %s changed by %llu",
                plan->output.name, start->padding);
  if (link->script.regions.count && plan->used_region == layout->default_region && !plan->address &&
      occupies_memory(plan) && !is_relocatable(link))
    add_problem(
        layout, tristate_or(link->options.check_sections, true) ? PROBLEM_FATAL : PROBLEM_WARNING,
        plan->location, "no memory region specified for loadable section `%s'", plan->output.name);
}

static void finish_output(Scope *outer, Plan *plan, const Start *start) {
  Layout *layout = outer->layout;
  const OutputDescription *description = plan->description;
  const OutputSection *output = &plan->output;
  check_start(layout, plan, start);
  u64 size = is_relocatable(layout->link) ? output->size : memory_size(plan);
  outer->dot = output->address + size;
  if (description->overlay_end)
    outer->dot = evaluate_outside(layout, description->overlay_end, outer->dot);
  if (!(plan->kind & (KIND_ALLOCATED | KIND_LOADED)) || plan->is_aside)
    return;
  advance_region(layout, plan, plan->used_region, outer->dot, plan->address);
  if (plan->load_region && plan->load_region != plan->used_region &&
      ((plan->kind & KIND_LOADED) || description->align_with_input))
    advance_region(layout, plan, plan->load_region, output->load_address + size, false);
}

// Returns whether the location counter has moved past the section.
static bool run_output(Scope *outer, Plan *plan) {
  Layout *layout = outer->layout;
  const Link *link = layout->link;
  OutputSection *output = &plan->output;
  outer->previous = plan;
  if (!plan->exists) {
    if (plan->address)
      outer->dot = absolute_value(evaluate(outer, plan->address));
    return false;
  }
  Start start = start_output(outer, plan);
  plan->pass = layout->pass;

  bool keeps_inputs = is_relocatable(link) || link->options.emit_relocs;
  plan->is_kept = plan->has_bytes || (plan->kind & KIND_KEPT) ||
                  (keeps_inputs && plan->lasting_makeup.lacking_flags) ||
                  (is_relocatable(link) && plan->has_symbols);
  Scope scope = {.layout = layout, .section = plan, .previous = plan, .dot = output->address};
  output->fills.count = 0;
  if (plan->description->fill)
    start_fill(&scope, fill_pattern(layout, plan->description->fill, scope.dot));
  else if ((output->flags & SHF_EXECINSTR) && !(plan->kind & KIND_CODE)) // code by name only
    start_fill(&scope, (Bytes){(const u8 *)"", 1});
  FOR_EACH_STEP (step, &plan->body) {
    run_step(&scope, step);
  }
  output->size = scope.dot - output->address;
  plan->is_kept |= output->size != 0;
  if (!(plan->kind & KIND_CONTENTS))
    output->fills.count = 0;

  output->load_address = load_address(layout, plan, &start);
  if (!is_relocatable(link) && passes_on_load_offset(plan))
    plan->used_region->last = plan;
  if (!plan->is_kept && !plan->has_symbols)
    return false;
  finish_output(outer, plan, &start);
  return true;
}

// The address of a section that is left out moves the location counter for later sections, but not
// for symbols, which see `symbol_dot`.
static void run_outer_step(Scope *scope, Step *step, u64 *symbol_dot) {
  Layout *layout = scope->layout;
  u64 dot = scope->dot;
  bool is_same = dot == *symbol_dot;
  DataSegment data = layout->data;
  scope->dot = *symbol_dot;
  run_step(scope, step);
  *symbol_dot = scope->dot;
  if (!is_same) {
    scope->dot = dot;
    layout->data = data;
    if (step->kind == STEP_ASSIGNMENT && !step->variable)
      scope->dot = absolute_value(evaluate(scope, step_expression(step)));
  }
  layout->default_region->current = scope->dot;
}

static void run_pass(Layout *layout) {
  layout->problems.count = 0;
  evaluate_regions(layout);
  layout->pass++;
  VEC_FOR_EACH (plan, layout->plans) {
    if ((*plan)->region && !(*plan)->region->description)
      (*plan)->region->current = 0; // never declared
  }
  Scope scope = {.layout = layout, .section = layout->absolute};
  u64 symbol_dot = 0;
  FOR_EACH_STEP (step, &layout->steps) {
    if (step->kind != STEP_OUTPUT)
      run_outer_step(&scope, step, &symbol_dot);
    else if (is_listed(step->plan) && run_output(&scope, step->plan))
      symbol_dot = scope.dot;
  }
  update_bounds(layout);
}

// ---- The data segment ----

// Moves the start up as far as alignments allow, so that RELRO ends on a page boundary.
static void end_relro_on_page(Layout *layout) {
  DataSegment *data = &layout->data;
  u64 trial_start = data->start;
  u64 goal = align_up(data->relro_end, data->max_page_size);
  u64 start = goal - data->relro_offset;
  for (Plan *plan = layout->absolute->earlier; plan != layout->absolute; plan = plan->earlier) {
    if (plan->is_kept && (plan->kind & KIND_ALLOCATED) && plan->output.address >= trial_start &&
        plan->output.address < data->relro_end - data->relro_offset)
      start = (start - memory_size(plan)) & -plan->output.alignment;
  }
  data->placement = DATA_ENDS_RELRO_ON_PAGE;
  data->start = start;
  run_pass(layout);
  if (data->relro_end > goal) { // the script's own padding grew
    data->start = trial_start;
    run_pass(layout);
  }
}

static bool has_relro_contents(const Layout *layout) {
  const DataSegment *data = &layout->data;
  for (u32 i = data->first_plan; i < data->end_plan; i++) {
    const Plan *plan = layout->plans.items[i];
    if (!plan->has_bytes || !occupies_memory(plan))
      continue;
    FOR_EACH_STEP (step, &plan->body) {
      if (step->kind == STEP_INPUTS && step->rule->description && step->rule->members.count)
        return true;
    }
  }
  return false;
}

static void run_script(Layout *layout) {
  DataSegment *data = &layout->data;
  *data = (DataSegment){.is_relro = wants_relro(layout->link)};
  run_pass(layout);
  if (!data->has_start || !data->has_end) {
    data->is_relro = false;
    return;
  }
  if (data->is_relro && has_relro_contents(layout)) {
    end_relro_on_page(layout);
    return;
  }
  if (data->is_relro) {
    data->is_relro = false;
    run_pass(layout);
  }

  u64 page = data->common_page_size;
  u64 first = -data->start & (page - 1);
  u64 last = data->end & (page - 1);
  if (first && last && (data->start ^ data->end) >= page && first + last <= page) {
    data->placement = DATA_SAVES_PAGE;
    run_pass(layout);
  }
}

// ---- Repeating until nothing changes ----

typedef struct {
  const char *changed; // the name of something that differs from the pass before, or NULL
  u64 digest;          // of all the values
} Outcome;

static void note_value(Outcome *outcome, u64 *settled, u64 value, const char *name) {
  if (value != *settled && !outcome->changed)
    outcome->changed = name;
  *settled = value;
  outcome->digest = (outcome->digest << 23 ^ outcome->digest >> 41 ^ value) * 0x9e3779b97f4a7c15;
}

static Outcome note_values(Layout *layout) {
  Outcome outcome = {0};
  VEC_FOR_EACH (item, layout->variables) {
    Variable *variable = *item;
    note_value(&outcome, &variable->settled, absolute_value(variable->value),
               variable->symbol->name);
  }
  FOR_EACH_OUTPUT (plan, layout) {
    const OutputSection *output = &plan->output;
    note_value(&outcome, &plan->settled[0], output->address, output->name);
    note_value(&outcome, &plan->settled[1], output->load_address, output->name);
    note_value(&outcome, &plan->settled[2], output->size, output->name);
  }
  return outcome;
}

// A chain of forward references takes a pass for each link.
static u64 settle_values(Layout *layout) {
  u32 limit = MAX_PASSES + MIN(layout->variables.count, 10 * MAX_PASSES);
  for (u32 passes = 0;; passes++) {
    Outcome outcome = note_values(layout);
    if (!outcome.changed)
      return outcome.digest;
    if (passes == limit) {
      report_problems(layout);
      fatal("the linker script does not settle: `%s' keeps changing", outcome.changed);
    }
    run_pass(layout);
  }
}

// The room for headers can change the number of segments, and then where it starts decides where it
// ends. GNU ld starts with two loadable ones.
static u32 guess_segment_count(const Layout *layout) {
  u32 count = 2;
  VEC_FOR_EACH (segment, layout->segments) {
    count += segment->type != PT_LOAD;
  }
  return count;
}

void settle_addresses(Layout *layout) {
  enum { FREE_TRIES = 4 }; // after these the room for headers only grows
  u64 last_digest = 0;
  for (u32 tries = 0; tries < MAX_PASSES; tries++) {
    run_script(layout);
    if (layout->data.has_start)
      run_pass(layout); // so that nothing is left with an address from the trial
    u64 digest = settle_values(layout);
    plan_segments(layout);
    u32 count = layout->segments.count;
    if (count && !layout->reserved_segments && layout->link->options.has_script)
      layout->reserved_segments = guess_segment_count(layout);
    else if (count > layout->reserved_segments ||
             (count < layout->reserved_segments && tries < FREE_TRIES))
      layout->reserved_segments = count;
    else if (tries && digest == last_digest)
      return;
    last_digest = digest;
  }
  fatal("the linker script does not settle: the start of the data segment keeps changing");
}
