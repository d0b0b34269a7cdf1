// Turns the parsed scripts into plans and steps, and says what kind of section each plan makes.
#include "layout/plan.h"

#include <errno.h>

static void make_ring(Step *head) {
  head->next = head;
  head->previous = head;
}

void insert_step_before(Step *place, Step *step) {
  step->next = place;
  step->previous = place->previous;
  place->previous->next = step;
  place->previous = step;
}

static void unlink_step(Step *step) {
  step->previous->next = step->next;
  step->next->previous = step->previous;
}

static Step *add_step(Step *head, StepKind kind, const Statement *statement) {
  Step *step = NEW(Step);
  step->kind = kind;
  step->statement = statement;
  step->is_active = true;
  insert_step_before(head, step);
  return step;
}

Plan *new_plan(Layout *layout, const char *name, const OutputDescription *description) {
  static const OutputDescription plain;
  Plan *plan = NEW(Plan);
  plan->description = description ? description : &plain;
  plan->address = plan->description->address;
  plan->phdrs = &plan->description->phdrs;
  plan->step = (Step){.kind = STEP_OUTPUT, .is_active = true, .plan = plan};
  make_ring(&plan->body);
  plan->output.name = name;
  plan->output.plan = plan;
  plan->output.alignment = 1;
  plan->output.anchor =
      (Section){.name = name, .output = &plan->output, .live = 1, .file = layout->link->internal};
  return plan;
}

void register_plan(Layout *layout, Plan *plan) {
  const char *name = plan->output.name;
  Plan **slot = (Plan **)map_slot(&layout->plans_by_name, name, strlen(name));
  while (*slot)
    slot = &(*slot)->same_name;
  *slot = plan;
}

Plan *find_plan(const Layout *layout, const char *name) {
  Plan *plan = map_get(&layout->plans_by_name, name, strlen(name));
  while (plan && plan->is_disabled)
    plan = plan->same_name;
  return plan;
}

Rule *add_rule(Layout *layout, Plan *plan, StepKind kind, const Statement *statement) {
  Rule *rule = NEW(Rule);
  rule->plan = plan;
  if (statement && kind == STEP_INPUTS) {
    rule->description = statement->input;
    rule->description->rule = layout->rules.count;
  }
  VEC_PUSH(layout->rules, rule);
  add_step(&plan->body, kind, statement)->rule = rule;
  return rule;
}

// The bytes of a data statement are a section like any other.
static void add_data(Layout *layout, Plan *plan, const Statement *statement) {
  bool is_string = statement->kind == STATEMENT_STRING;
  u64 size = is_string ? statement->string.size : statement->data.size;
  if (!size)
    return;
  Section *section = NEW(Section);
  *section = (Section){.name = plan->output.name,
                       .size = size,
                       .input_size = size,
                       .data = is_string ? statement->string.data : allocate(size),
                       .type = SHT_PROGBITS,
                       .output = &plan->output,
                       .live = 1,
                       .file = layout->link->internal};
  Rule *rule = add_rule(layout, plan, STEP_DATA, statement);
  VEC_PUSH(rule->members, section);
  plan->has_data = true;
}

static void add_body(Layout *layout, Plan *plan, const StatementList *body) {
  for (const Statement *statement = body->first; statement; statement = statement->next) {
    switch (statement->kind) {
    case STATEMENT_INPUT_SECTIONS:
      add_rule(layout, plan, STEP_INPUTS, statement);
      break;
    case STATEMENT_ASSIGNMENT:
      add_step(&plan->body, STEP_ASSIGNMENT, statement);
      break;
    case STATEMENT_ASSERT:
      add_step(&plan->body, STEP_ASSERT, statement);
      break;
    case STATEMENT_FILL:
      add_step(&plan->body, STEP_FILL, statement);
      break;
    case STATEMENT_DATA:
    case STATEMENT_STRING:
      add_data(layout, plan, statement);
      break;
    default:
      break;
    }
  }
}

static Region *region_named(Layout *layout, const char *name, Location location) {
  if (!name || equal_strings(name, "*default*"))
    return NULL;
  const Script *script = &layout->link->script;
  const MemoryRegion *region = find_region(script, name);
  if (region)
    return &layout->regions[region - script->regions.items];
  script_warning(location, "memory region `%s' not declared", name);
  Region *unbounded = NEW(Region);
  unbounded->length = ~0ULL;
  return unbounded;
}

static void add_output(Layout *layout, const Statement *statement, StatementList *ordering) {
  const OutputDescription *description = statement->output;
  Plan *plan = new_plan(layout, description->name, description);
  plan->location = statement->location;
  plan->step.statement = statement;
  plan->is_disabled =
      description->constraint == ONLY_IF_RW || description->constraint == ONLY_IF_SPECIAL;
  plan->region = region_named(layout, description->region, statement->location);
  plan->load_region = region_named(layout, description->load_region, statement->location);
  if (!description->region && !description->address)
    plan->region = plan->load_region;
  insert_step_before(&layout->steps, &plan->step);
  register_plan(layout, plan);

  for (Statement *first = ordering->first; first; first = first->next) {
    if (!first->index && equal_strings(first->output->name, description->name)) {
      first->index = 1;
      add_body(layout, plan, &first->output->body);
    }
  }
  add_body(layout, plan, &description->body);
}

static void add_statements(Layout *layout) {
  Link *link = layout->link;
  StatementList ordering = {0};
  const char *path = link->options.section_ordering_file;
  if (path) {
    const InputFile *file = link->script.find_include(link->script.include_context, path);
    if (!file)
      fatal("cannot open section ordering file %s: %s", path, strerror(errno));
    parse_section_ordering(&link->script, file, &ordering);
  }

  for (const Statement *statement = link->script.statements.first; statement;
       statement = statement->next) {
    if (statement->kind == STATEMENT_OUTPUT_SECTION)
      add_output(layout, statement, &ordering);
    else if (statement->kind == STATEMENT_ASSIGNMENT)
      add_step(&layout->steps, STEP_ASSIGNMENT, statement);
    else if (statement->kind == STATEMENT_ASSERT)
      add_step(&layout->steps, STEP_ASSERT, statement);
    else if (statement->kind == STATEMENT_INSERT)
      add_step(&layout->steps, STEP_INSERT, statement);
  }

  for (const Statement *first = ordering.first; first; first = first->next)
    if (!first->index)
      script_fatal(first->location, "output section '%s' must already exist", first->output->name);
}

Layout *create_layout(Link *link) {
  Layout *layout = NEW(Layout);
  link->layout = layout;
  layout->link = link;
  make_ring(&layout->steps);
  layout->absolute = new_plan(layout, "*ABS*", NULL);
  layout->absolute->earlier = layout->absolute->later = layout->absolute;
  layout->unplaced = new_plan(layout, "*UND*", NULL);
  VEC_PUSH(layout->rules, NULL);

  u32 region_count = link->script.regions.count;
  layout->regions = NEW_ARRAY(Region, region_count + 1);
  for (u32 i = 0; i < region_count; i++)
    layout->regions[i].description = &link->script.regions.items[i];
  layout->default_region = &layout->regions[region_count];
  layout->default_region->length = ~0ULL;

  add_statements(layout);
  layout->script_rule_count = layout->rules.count;
  compile_rules(layout);
  return layout;
}

// ---- The order of the section table ----

static void open_addressed_plans(Layout *layout, const Expr *expr) {
  if (!expr)
    return;
  Plan *plan = NULL;
  if (expr->kind == EXPR_ADDR || expr->kind == EXPR_LOADADDR)
    plan = find_plan(layout, expr->name);
  if (plan && is_listed(plan))
    open_plan(layout, plan, NULL);
  for (u32 i = 0; i < LENGTH(expr->operands); i++)
    open_addressed_plans(layout, expr->operands[i]);
}

void open_plan(Layout *layout, Plan *plan, Plan *earlier) {
  if (plan->exists)
    return;
  plan->exists = true;
  plan->earlier = earlier ? earlier : layout->absolute->earlier;
  plan->later = plan->earlier->later;
  plan->earlier->later = plan->later->earlier = plan;
  open_addressed_plans(layout, plan->address);
  open_addressed_plans(layout, plan->description->load_address);
}

static void open_for_body(Layout *layout, Plan *plan) {
  bool has_inputs = false;
  FOR_EACH_STEP (step, &plan->body) {
    has_inputs |= step->kind == STEP_INPUTS && step->rule->members.count;
    if (step->kind == STEP_DATA) {
      plan->has_leading_data |= !has_inputs;
      open_addressed_plans(layout, step_expression(step));
      plan->starts_with_data |= !plan->exists;
    }
    plan->starts_with_fill |= step->kind == STEP_FILL && !plan->exists;
    if (step->kind != STEP_INPUTS || step->rule->members.count)
      open_plan(layout, plan, NULL);
    if (step->kind == STEP_ASSIGNMENT || step->kind == STEP_ASSERT)
      open_addressed_plans(layout, step_expression(step));
  }
}

void open_used_plans(Layout *layout) {
  FOR_EACH_STEP (step, &layout->steps) {
    if (step->kind != STEP_OUTPUT)
      open_addressed_plans(layout, step_expression(step));
    else if (is_listed(step->plan))
      open_for_body(layout, step->plan);
  }
}

// ---- Inserting sections ----

static bool assigns_dot(const Step *step) {
  return step->kind == STEP_ASSIGNMENT && step->statement->assignment.is_dot;
}

// Symbols after a section mark its end, so they stay with it. An assignment to the location
// counter prepares for the next section, unless it is the script's first or that is not loaded.
Step *place_after(Layout *layout, Plan *plan) {
  bool skips_first = !plan;
  Step *assignment = NULL;
  Step *step = plan ? plan->step.next : layout->steps.next;
  for (; step != &layout->steps && step->kind != STEP_OUTPUT; step = step->next) {
    if (assignment || !assigns_dot(step))
      continue;
    if (!skips_first)
      assignment = step;
    skips_first = false;
  }
  if (step == &layout->steps || !assignment)
    return step;
  const Plan *next = step->plan;
  return !next->first_member || (next->kind & KIND_ALLOCATED) ? assignment : step;
}

Plan *plan_before(Layout *layout, const Plan *plan) {
  for (Step *step = plan->step.previous; step != &layout->steps; step = step->previous)
    if (step->kind == STEP_OUTPUT && !step->plan->is_disabled)
      return step->plan;
  return NULL;
}

static void move_steps(Layout *layout, Step *insert) {
  Step moved;
  make_ring(&moved);
  while (layout->steps.next != insert) {
    Step *step = layout->steps.next;
    unlink_step(step);
    insert_step_before(&moved, step);
  }
  unlink_step(insert);

  const char *name = insert->statement->insert.section;
  Plan *target = NULL;
  FOR_EACH_STEP (step, &layout->steps) {
    if (!target && step->kind == STEP_OUTPUT && !step->plan->is_disabled &&
        equal_strings(step->plan->output.name, name))
      target = step->plan;
  }
  if (!target)
    script_fatal(insert->statement->location, "%s not found for insert", name);

  Step *place =
      place_after(layout, insert->statement->insert.before ? plan_before(layout, target) : target);
  while (moved.next != &moved) {
    Step *step = moved.next;
    unlink_step(step);
    insert_step_before(place, step);
  }
}

void move_inserted_steps(Layout *layout) {
  for (Step *step = layout->steps.next; step != &layout->steps;) {
    if (step->kind != STEP_INSERT) {
      step = step->next;
      continue;
    }
    move_steps(layout, step);
    step = layout->steps.next;
  }
}

// ---- What a plan makes ----

u32 section_kind(const Section *section) {
  u32 flags = section->flags;
  u32 kind = (flags & SHF_ALLOC ? KIND_ALLOCATED : 0) | (flags & SHF_WRITE ? KIND_WRITABLE : 0) |
             (flags & SHF_EXECINSTR ? KIND_CODE : 0) | (flags & SHF_TLS ? KIND_TLS : 0) |
             (section->marks & SECTION_DEBUG ? KIND_DEBUG : 0);
  if (section->type == SHT_NOBITS)
    return kind;
  if (!(flags & SHF_ALLOC))
    return kind | KIND_CONTENTS;
  return kind | KIND_CONTENTS | KIND_LOADED | (flags & SHF_EXECINSTR ? 0 : KIND_DATA);
}

void add_to_makeup(Makeup *makeup, const Section *section) {
  bool is_kept = (section->marks & SECTION_KEEP) && section->index;
  u32 kind = section_kind(section) | (is_kept ? KIND_KEPT : 0);
  ATOMIC_OR(&makeup->kind, kind);
  ATOMIC_OR(&makeup->flags, section->flags);
  ATOMIC_OR(&makeup->lacking_flags, ~section->flags);
  ATOMIC_OR(&makeup->entry_bits, section->entry_size);
  ATOMIC_OR(&makeup->lacking_entry_bits, ~section->entry_size);
}

static u32 plan_kind(const Plan *plan) {
  const OutputDescription *description = plan->description;
  u32 kind = plan->makeup.kind;
  if (plan->has_data && description->type == SECTION_NOALLOC)
    kind |= KIND_CONTENTS;
  else if (plan->has_data)
    kind |= KIND_ALLOCATED | KIND_LOADED | KIND_CONTENTS;
  if (!plan->makeup.lacking_flags && !plan->starts_with_data)
    kind |= KIND_WRITABLE;

  if (description->type == SECTION_NOLOAD)
    kind &= ~(u32)(KIND_LOADED | KIND_CONTENTS);
  if (description->type == SECTION_NOALLOC)
    kind &= ~(u32)KIND_ALLOCATED;
  if (description->read_only)
    kind &= ~(u32)KIND_WRITABLE;
  return kind;
}

bool names_family(const char *name, const char *family) {
  size_t size = strlen(family);
  return strncmp(name, family, size) == 0 && (!name[size] || name[size] == '.');
}

typedef struct {
  const char *family;
  u32 type;
  u32 flags;
  bool exact; // the rest of the family is not meant
} KnownName;

// What the ABI says of a section of this name, which counts only if it has no input sections.
static KnownName known_name(const char *name) {
  enum { CODE = SHF_ALLOC | SHF_EXECINSTR, DATA = SHF_ALLOC | SHF_WRITE };
  static const KnownName known[] = {
      {".text", SHT_PROGBITS, CODE, false},
      {".init", SHT_PROGBITS, CODE, true},
      {".fini", SHT_PROGBITS, CODE, true},
      {".plt", SHT_PROGBITS, CODE, true},
      {".got", SHT_PROGBITS, DATA, true},
      {".rodata", SHT_PROGBITS, SHF_ALLOC, false},
      {".data", SHT_PROGBITS, DATA, false},
      {".persistent", SHT_PROGBITS, DATA, false},
      {".bss", SHT_NOBITS, DATA, false},
      {".noinit", SHT_NOBITS, DATA, false},
      {".init_array", SHT_INIT_ARRAY, DATA, false},
      {".preinit_array", SHT_PREINIT_ARRAY, DATA, false},
      {".fini_array", SHT_FINI_ARRAY, DATA, false},
      {".note", SHT_NOTE, 0, false},
      {".comment", SHT_PROGBITS, 0, false},
  };
  for (u32 i = 0; i < LENGTH(known); i++)
    if (name[0] && name[1] == known[i].family[1] && names_family(name, known[i].family) &&
        (!known[i].exact || equal_strings(name, known[i].family)))
      return known[i];
  return (KnownName){0};
}

static bool is_array_type(u32 type) {
  return type == SHT_INIT_ARRAY || type == SHT_FINI_ARRAY || type == SHT_PREINIT_ARRAY;
}

// Whether the script leaves the output like its first member.
static bool inherits_type(const Plan *plan) {
  const OutputDescription *description = plan->description;
  u32 kind = section_kind(plan->first_member);
  if (plan->first_member->marks & SECTION_COMMON)
    return false;
  if (description->type == SECTION_NOLOAD || (description->read_only && (kind & KIND_WRITABLE)))
    return false;
  if (description->type == SECTION_NOALLOC)
    return !(kind & KIND_ALLOCATED);
  return !plan->has_leading_data || (kind & KIND_LOADED);
}

static u32 early_type(const Plan *plan) {
  const Expr *given = plan->description->elf_type;
  if (given && given->kind == EXPR_NUMBER && !plan->first_member)
    return (u32)given->value;
  u32 named = known_name(plan->output.name).type;
  if (!plan->first_member || is_array_type(named))
    return named;
  return inherits_type(plan) ? plan->first_member->type : SHT_NULL;
}

static u32 output_type(const Plan *plan) {
  bool is_given = plan->description->elf_type && !plan->first_member;
  if (!is_given && (plan->kind & (KIND_ALLOCATED | KIND_CONTENTS)) == KIND_ALLOCATED)
    return SHT_NOBITS;
  bool has_bytes = plan->early_type == SHT_NOBITS && !is_given && (plan->kind & KIND_CONTENTS);
  return !plan->early_type || has_bytes ? SHT_PROGBITS : plan->early_type;
}

void describe_output(const Layout *layout, Plan *plan) {
  const Link *link = layout->link;
  const Makeup *makeup = &plan->makeup;
  OutputSection *output = &plan->output;
  plan->kind = plan_kind(plan);
  plan->early_type = early_type(plan);
  output->type = output_type(plan);

  bool same_entries = !(makeup->entry_bits & makeup->lacking_entry_bits);
  output->entry_size = same_entries ? makeup->entry_bits : 0;
  if (is_array_type(output->type))
    output->entry_size = link->word_size;

  u32 merging = SHF_MERGE | SHF_STRINGS;
  output->has_mergeable = makeup->flags & SHF_MERGE;
  u32 flags = makeup->flags & ~(u32)(SHF_ALLOC | SHF_WRITE | SHF_COMPRESSED);
  if (!same_entries || (makeup->flags & makeup->lacking_flags & merging))
    flags &= ~merging;
  if (!is_relocatable(link))
    flags &= ~(u32)(SHF_GROUP | SHF_GNU_RETAIN | SHF_EXCLUDE);
  if (link->options.force_group_allocation || link->script.force_group_allocation)
    flags &= ~(u32)SHF_GROUP;
  if (plan == layout->text && link->options.magic == MAGIC_OMAGIC)
    plan->kind |= KIND_WRITABLE;
  else if (plan == layout->text)
    plan->kind &= ~(u32)KIND_WRITABLE;
  output->flags = flags | (plan->kind & KIND_ALLOCATED ? SHF_ALLOC : 0) |
                  (plan->kind & KIND_WRITABLE ? SHF_WRITE : 0);
  if (!makeup->lacking_flags)
    output->flags |= known_name(output->name).flags;
  output->anchor.flags = (u32)output->flags;
  output->anchor.type = output->type;
}
