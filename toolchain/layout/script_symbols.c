// The symbols that layout defines: assignments, PROVIDE, __start_NAME, __stop_NAME, __ehdr_start.
#include "layout/plan.h"

// ---- Assignments ----

typedef struct {
  Layout *layout;
  VEC(Step *) pending; // active assignments whose references are still to be noted
} Declaring;

static void activate(Declaring *declaring, Step *step) {
  step->is_active = true;
  VEC_PUSH(declaring->pending, step);
}

// A reference from a script keeps a section alive, and asks for a PROVIDE like any other.
static void note_references(Declaring *declaring, const Expr *expr) {
  if (!expr)
    return;
  Layout *layout = declaring->layout;
  if (expr->kind == EXPR_SYMBOL) {
    Symbol *symbol = intern_symbol(layout->link, expr->name);
    symbol->flags |= SYMBOL_ROOT;
    Variable *variable = map_get(&layout->variables_by_name, expr->name, strlen(expr->name));
    if (variable)
      variable->is_read = true;
    if (variable && variable->offer && !variable->offer->is_active && !symbol_is_defined(symbol))
      activate(declaring, variable->offer);
  }
  for (u32 i = 0; i < LENGTH(expr->operands); i++)
    note_references(declaring, expr->operands[i]);
}

// Only a symbol's first assignment can be a PROVIDE that takes effect.
static void register_step(Declaring *declaring, Step *step) {
  Layout *layout = declaring->layout;
  if (step->kind == STEP_INPUTS || step->kind == STEP_INSERT)
    return;
  const Assignment *assignment = &step->statement->assignment;
  if (step->kind != STEP_ASSIGNMENT || assignment->is_dot) {
    activate(declaring, step);
    return;
  }

  const char *name = assignment->name;
  void **slot = map_slot(&layout->variables_by_name, name, strlen(name));
  bool is_first = !*slot;
  if (is_first)
    *slot = NEW(Variable);
  step->variable = *slot;
  step->is_active = false;
  if (!assignment->provide) {
    step->variable->is_assigned = true;
    activate(declaring, step);
  } else if (is_first) {
    step->variable->offer = step;
    Symbol *symbol = find_symbol(layout->link, name);
    if (symbol && symbol_is_providable(symbol)) {
      activate(declaring, step);
      // Providing a bound still asks for what it bounds.
      if (starts_with(name, "__start_") || starts_with(name, "__stop_"))
        symbol->flags |= SYMBOL_START_STOP;
    } else if (symbol && symbol_is_defined(symbol) && assignment->hidden &&
               !is_relocatable(layout->link)) {
      symbol->flags |= SYMBOL_FORCED_LOCAL; // an object's definition stays, but is hidden
    }
  }
}

const Expr *step_expression(const Step *step) {
  const Statement *statement = step->statement;
  if (step->kind == STEP_ASSIGNMENT)
    return statement->assignment.value;
  if (step->kind == STEP_DATA)
    return statement->kind == STATEMENT_DATA ? statement->data.value : NULL;
  return statement->expr;
}

static void note_step(Declaring *declaring, const Step *step) {
  if (step->kind != STEP_OUTPUT) {
    note_references(declaring, step_expression(step));
    return;
  }
  const OutputDescription *output = step->plan->description;
  const Expr *parts[] = {output->address,      output->load_address, output->alignment,
                         output->subalignment, output->fill,         output->overlay_end};
  for (u32 i = 0; i < LENGTH(parts); i++)
    note_references(declaring, parts[i]);
}

static void choose_assignments(Layout *layout) {
  Declaring declaring = {.layout = layout};
  FOR_EACH_STEP (step, &layout->steps) {
    register_step(&declaring, step);
    if (step->kind == STEP_OUTPUT) {
      FOR_EACH_STEP (inner, &step->plan->body) {
        register_step(&declaring, inner);
      }
    }
  }
  VEC_FOR_EACH (region, layout->link->script.regions) {
    note_references(&declaring, region->origin);
    note_references(&declaring, region->length);
  }
  VEC_FOR_EACH (phdr, layout->link->script.phdrs) {
    note_references(&declaring, phdr->load_address);
    note_references(&declaring, phdr->flags);
  }
  for (u32 i = 0; i < declaring.pending.count; i++)
    note_step(&declaring, declaring.pending.items[i]);
}

static void declare_variable(Layout *layout, Plan *plan, const Step *step) {
  Link *link = layout->link;
  Variable *variable = step->variable;
  const Assignment *assignment = &step->statement->assignment;
  plan->has_symbols = true;
  variable->is_hidden |= assignment->hidden;
  if (variable->is_declared)
    return;
  variable->is_declared = true;
  variable->is_provided = assignment->provide;
  variable->symbol = intern_symbol(link, assignment->name);
  variable->original = *variable->symbol;
  if (variable->is_read && variable->original.section)
    variable->original.section->marks |= SECTION_KEEP;
  if (link->options.disable_multiple_abs_defs && symbol_is_defined(variable->symbol) &&
      variable->symbol->file != link->internal)
    script_warning(step->statement->location, "multiple definition of `%s'", assignment->name);
  VEC_PUSH(layout->variables, variable);
}

typedef void AssignmentVisitor(Layout *layout, Plan *plan, Step *step);

static void for_each_assignment(Layout *layout, Step *head, Plan *plan, AssignmentVisitor *visit) {
  FOR_EACH_STEP (step, head) {
    if (step->kind == STEP_OUTPUT && !step->plan->description->is_discard)
      for_each_assignment(layout, &step->plan->body, step->plan, visit);
    else if (step->kind == STEP_ASSIGNMENT && step->is_active)
      visit(layout, plan, step);
  }
}

static void declare_step(Layout *layout, Plan *plan, Step *step) {
  if (step->variable)
    declare_variable(layout, plan, step);
}

static void try_step(Layout *layout, Plan *plan, Step *step) {
  Scope scope = {.layout = layout, .section = plan};
  if (step->variable)
    assign_variable(&scope, step);
  else
    evaluate(&scope, step->statement->assignment.value);
}

// A dry run with every address 0 shows which symbols move with the output. It repeats while that
// spreads through forward references.
static void define_variables(Layout *layout) {
  for_each_assignment(layout, &layout->steps, layout->absolute, declare_step);
  for (u32 moving = 0, before = ~0U; moving != before && layout->pass < MAX_PASSES;) {
    evaluate_regions(layout);
    layout->pass++;
    for_each_assignment(layout, &layout->steps, layout->absolute, try_step);
    before = moving;
    moving = 0;
    VEC_FOR_EACH (variable, layout->variables) {
      moving += (*variable)->value.moves;
    }
  }

  VEC_FOR_EACH (item, layout->variables) {
    Variable *variable = *item;
    Symbol *symbol = variable->symbol;
    u8 type = symbol->type;
    Value value = variable->value;
    symbol->flags |= SYMBOL_SCRIPT_DEFINED;
    define_symbol(layout->link, symbol, value.moves ? &layout->unplaced->output.anchor : NULL,
                  value.value, variable->is_hidden ? STV_HIDDEN : STV_DEFAULT);
    symbol->type = type;
    update_traits(layout->link, symbol);
  }
}

// ---- Section bounds ----

static const char *const bound_prefixes[] = {
    [BOUND_START] = "__start_",
    [BOUND_STOP] = "__stop_",
    [BOUND_ADDRESS] = ".startof.",
    [BOUND_SIZE] = ".sizeof.",
};

typedef VEC(Bound) BoundVec;

typedef struct {
  Layout *layout;
  BoundVec found[MAX_THREADS];
  Map names; // to a byte that is set once an output section is known to get the name
} BoundSearch;

static bool is_wanted(const Symbol *symbol) {
  return symbol->name && !symbol_is_defined(symbol) &&
         (symbol->flags & (SYMBOL_ROOT | SYMBOL_LIBRARY_REFERS) || symbol_is_providable(symbol));
}

static void find_bounds(void *context, u32 begin, u32 end) {
  BoundSearch *search = context;
  for (u32 id = begin; id < end; id++) {
    Symbol *symbol = &search->layout->link->symbols[id];
    if (!is_wanted(symbol))
      continue;
    for (u32 kind = 0; kind < LENGTH(bound_prefixes); kind++) {
      if (!starts_with(symbol->name, bound_prefixes[kind]))
        continue;
      const char *name = symbol->name + strlen(bound_prefixes[kind]);
      VEC_PUSH(search->found[thread_index()], (Bound){symbol, *symbol, name, kind, NULL});
    }
  }
}

static void find_bounded_sections(void *context, u32 index) {
  BoundSearch *search = context;
  const Layout *layout = search->layout;
  VEC_FOR_EACH (item, layout->link->objects.items[index]->sections) {
    const Section *section = *item;
    if (section->name[0] == '.' && !layout->has_dotted_bounds)
      continue;
    u8 *is_present = map_get(&search->names, section->name, strlen(section->name));
    if (!is_present || ATOMIC_LOAD(is_present))
      continue;
    u32 rule = match_rule(layout, section, 0);
    if (!rule || equal_strings(layout->rules.items[rule]->plan->output.name, section->name))
      ATOMIC_STORE(is_present, 1);
  }
}

static int compare_bounds(const void *a, const void *b, UNUSED const void *context) {
  return strcmp(((const Bound *)a)->symbol->name, ((const Bound *)b)->symbol->name);
}

static bool is_identifier_tail(const char *name) {
  return *name && is_c_identifier(format_string("_%s", name));
}

static void declare_bounds(Layout *layout) {
  Link *link = layout->link;
  BoundSearch search = {.layout = layout};
  parallel_ranges(symbol_id_limit(link), 16384, find_bounds, &search);
  BoundVec bounds = {0};
  for (u32 i = 0; i < thread_count(); i++) {
    VEC_FOR_EACH (bound, search.found[i]) {
      if (bound->kind <= BOUND_STOP && !is_identifier_tail(bound->name))
        continue;
      VEC_PUSH(bounds, *bound);
      layout->has_dotted_bounds |= bound->name[0] == '.';
      *map_slot(&search.names, bound->name, strlen(bound->name)) = NEW(u8);
    }
  }
  if (!bounds.count)
    return;
  sort(bounds.items, bounds.count, sizeof(Bound), compare_bounds, NULL);
  parallel_for(link->objects.count, find_bounded_sections, &search);

  VEC_FOR_EACH (bound, bounds) {
    const u8 *is_present = map_get(&search.names, bound->name, strlen(bound->name));
    const Variable *variable =
        map_get(&layout->variables_by_name, bound->symbol->name, bound->symbol->name_size);
    bool is_edge = bound->kind <= BOUND_STOP;
    if (!*is_present && (is_edge || !find_plan(layout, bound->name)))
      continue;
    if (variable && variable->is_assigned)
      continue;
    if (variable) // a PROVIDE yields to the section's own bound
      variable->offer->is_active = false;
    bound->symbol->flags |= is_edge ? SYMBOL_START_STOP : 0;
    define_symbol(link, bound->symbol,
                  bound->kind == BOUND_SIZE ? NULL : &layout->unplaced->output.anchor, 0,
                  is_edge ? (u8)link->options.z.start_stop_visibility : STV_HIDDEN);
    VEC_PUSH(layout->bounds, *bound);
  }
}

static void undefine(const Link *link, Symbol *symbol, const Symbol *original) {
  symbol->state = original->state == SYMBOL_UNDEFINED ? SYMBOL_UNDEFINED : SYMBOL_WEAK_UNDEFINED;
  symbol->section = NULL;
  symbol->value = 0;
  symbol->flags &= ~(u32)(SYMBOL_EXPORTED | SYMBOL_PREEMPTIBLE | SYMBOL_START_STOP);
  update_traits(link, symbol);
}

// What --unique keeps apart is not known by name. The first of a name has the bounds.
static Plan *find_unique_plan(const Layout *layout, const char *name) {
  VEC_FOR_EACH (plan, layout->plans)
    if ((*plan)->first_member && equal_strings((*plan)->output.name, name))
      return *plan;
  return NULL;
}

void bind_bounds(Layout *layout) {
  VEC_FOR_EACH (bound, layout->bounds) {
    Plan *plan = find_plan(layout, bound->name);
    while (plan && bound->kind <= BOUND_STOP && !plan->first_member)
      plan = plan->same_name;
    if (!plan)
      plan = find_unique_plan(layout, bound->name);
    bound->plan = plan;
    if (!plan)
      undefine(layout->link, bound->symbol, &bound->original);
    else if (bound->kind != BOUND_SIZE)
      bound->symbol->section = &plan->output.anchor;
  }
}

void declare_script_symbols(Link *link) {
  Layout *layout = create_layout(link);
  choose_assignments(layout);
  if (!is_relocatable(link)) {
    declare_bounds(layout);
    Symbol *header = find_symbol(link, "__ehdr_start");
    if (header && is_wanted(header) &&
        !map_get(&layout->variables_by_name, header->name, header->name_size)) {
      layout->header_symbol = header;
      layout->header_is_weak = header->state != SYMBOL_UNDEFINED;
      layout->header_anchor = layout->unplaced->output.anchor;
      define_symbol(link, header, &layout->header_anchor, 0, STV_HIDDEN);
    }
  }
  define_variables(layout);
}

// ---- Values ----

void update_bounds(Layout *layout) {
  VEC_FOR_EACH (bound, layout->bounds) {
    if (bound->plan && (bound->kind == BOUND_STOP || bound->kind == BOUND_SIZE))
      bound->symbol->value = bound->plan->output.size;
  }
  if (!find_header_address(layout, &layout->header_anchor.address))
    layout->header_anchor.address = 0;
}

void publish_symbols(Layout *layout) {
  VEC_FOR_EACH (item, layout->variables) {
    const Variable *variable = *item;
    Plan *base = variable->value.base;
    if (base == layout->absolute && variable->shown_in)
      base = variable->shown_in;
    bool is_absolute = !base || base == layout->absolute || base == layout->unplaced;
    variable->symbol->section = is_absolute ? NULL : &base->output.anchor;
    variable->symbol->value =
        absolute_value(variable->value) - (is_absolute ? 0 : base->output.address);
  }
}

static bool can_show_symbols(const Plan *plan) {
  return plan->is_kept && (plan->kind & (KIND_ALLOCATED | KIND_TLS)) == KIND_ALLOCATED;
}

// The nearest section at or before this one in the section table that can, or NULL.
static Plan *showing_plan_before(const Layout *layout, Plan *plan) {
  while (plan != layout->absolute && !can_show_symbols(plan))
    plan = plan->earlier;
  return plan == layout->absolute ? NULL : plan;
}

typedef struct {
  Plan *current;   // the last allocated section
  u32 next;        // the position of the next section that is kept, or `end`
  bool looks_next; // the location counter was set since `current`
  u32 end;         // the position of the first section after `_end`
} Surroundings;

// A symbol belongs to the section before it, or, after an assignment to the location counter, to
// the section that this prepares for.
static Plan *surrounding_plan(const Layout *layout, const Surroundings *around) {
  if (!around->current || around->looks_next) {
    u32 next = around->next;
    if (next == layout->plans.count)
      return showing_plan_before(layout, layout->absolute->earlier);
    if (next < around->end || (!around->current && layout->plans.items[next]->exists))
      return showing_plan_before(layout, layout->plans.items[next]);
  }
  Plan *before = around->current ? showing_plan_before(layout, around->current) : NULL;
  if (before)
    return before;
  FOR_EACH_OUTPUT (plan, layout) {
    if (can_show_symbols(plan))
      return plan;
  }
  return NULL;
}

static u32 position_of_end(const Layout *layout) {
  u32 position = 0;
  FOR_EACH_STEP (step, &layout->steps) {
    if (step->kind == STEP_OUTPUT && is_listed(step->plan))
      position = step->plan->position + 1;
    if (step->kind != STEP_ASSIGNMENT)
      continue;
    const char *name = step->statement->assignment.name;
    if (equal_strings(name + strspn(name, "_"), "end"))
      return position;
  }
  return ~0U;
}

static void look_ahead(const Layout *layout, Surroundings *around, u32 position) {
  around->next = MAX(around->next, position);
  while (around->next < MIN(around->end, layout->plans.count) &&
         !can_be_home(layout->plans.items[around->next]))
    around->next++;
}

static void choose_section(const Layout *layout, const Step *step, const Surroundings *around) {
  Variable *variable = step->kind == STEP_ASSIGNMENT ? step->variable : NULL;
  if (variable && variable->last_step == step && variable->uses_dot)
    variable->shown_in = surrounding_plan(layout, around);
}

void choose_symbol_sections(Layout *layout) {
  Surroundings around = {.end = position_of_end(layout)};
  look_ahead(layout, &around, 0);
  FOR_EACH_STEP (step, &layout->steps) {
    if (step->kind == STEP_OUTPUT && is_listed(step->plan)) {
      Plan *plan = step->plan;
      look_ahead(layout, &around, plan->position + 1);
      if ((plan->is_kept || plan->has_symbols) && (plan->kind & KIND_ALLOCATED)) {
        around.current = plan;
        around.looks_next = false;
      }
      Surroundings inside = around;
      inside.next = layout->plans.count;
      FOR_EACH_STEP (inner, &plan->body) {
        choose_section(layout, inner, &inside);
      }
    } else if (step->kind == STEP_ASSIGNMENT && !step->variable) {
      around.looks_next = true;
    } else {
      choose_section(layout, step, &around);
    }
  }
  publish_symbols(layout);

  Symbol *header = layout->header_symbol;
  u64 address = 0;
  if (!header)
    return;
  if (!find_header_address(layout, &address)) {
    if (!layout->header_is_weak)
      report_error("undefined reference to `%s': the ELF header is not loaded", header->name);
    header->state = SYMBOL_WEAK_UNDEFINED;
    header->section = NULL;
  } else if (layout->link->outputs.count) {
    layout->header_anchor.output = layout->link->outputs.items[0];
  }
}
