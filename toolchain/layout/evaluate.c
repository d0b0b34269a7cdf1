// The value of a script expression: a number, an absolute address or an offset in a section, by
// the rules of "The Section of an Expression" in the ld manual.
#include "layout/plan.h"

void add_problem(Layout *layout, Severity severity, Location location, const char *format, ...) {
  Buffer text = {0};
  va_list arguments;
  va_start(arguments, format);
  buffer_vprintf(&text, format, arguments);
  va_end(arguments);
  VEC_PUSH(layout->problems, (Problem){severity, location, text.data});
}

static Value number(u64 value) {
  return (Value){.value = value};
}

// Outside output sections a number is an absolute address, unless LD_FEATURE says otherwise.
static Value literal(const Scope *scope, u64 value) {
  Plan *absolute = scope->layout->absolute;
  bool is_address = scope->section == absolute && !scope->layout->link->script.sane_expressions;
  return (Value){.value = value, .base = is_address ? absolute : NULL};
}

static Value from_address(Scope *scope, u64 address) {
  scope->uses_dot = true;
  return (Value){address - scope->section->output.address, scope->section, true};
}

static Value make_absolute(Scope *scope, Value value) {
  scope->uses_dot = false;
  return (Value){absolute_value(value), scope->layout->absolute, value.moves};
}

// Any alignment will do, not only a power of two.
static u64 round_up(u64 value, u64 alignment) {
  return alignment <= 1 ? value : (value + alignment - 1) / alignment * alignment;
}

// ---- Symbols ----

static Value defined_value(Scope *scope, const Symbol *symbol, const Expr *expr) {
  Layout *layout = scope->layout;
  const Section *section = symbol->section;
  if (!symbol_is_defined(symbol) && !section) {
    add_problem(layout, PROBLEM_FATAL, expr->location, "%s symbol `%s' referenced in expression",
                symbol->state == SYMBOL_SHARED ? "unresolvable" : "undefined", expr->name);
    return number(0);
  }
  if (!section)
    return literal(scope, symbol->value);
  if (!layout->is_placed)
    return (Value){0, layout->unplaced, true};
  if (section == &layout->header_anchor)
    return (Value){section->address, layout->absolute, true};
  const OutputSection *output = placed_section(section)->output;
  if (!output) {
    add_problem(layout, PROBLEM_FATAL, expr->location,
                "unresolvable symbol `%s' referenced in expression", expr->name);
    return number(0);
  }
  return (Value){current_offset(layout, section, symbol->value), output->plan, true};
}

static Variable *find_variable(const Layout *layout, const char *name) {
  Variable *variable = map_get(&layout->variables_by_name, name, strlen(name));
  return variable && variable->is_declared ? variable : NULL;
}

static Value read_symbol(Scope *scope, const Expr *expr) {
  static const Symbol absent;
  const Layout *layout = scope->layout;
  Variable *variable = find_variable(layout, expr->name);
  const Symbol *symbol = variable ? variable->symbol : find_symbol(layout->link, expr->name);
  scope->source = symbol;
  scope->source_count++;
  if (!variable)
    return defined_value(scope, symbol ? symbol : &absent, expr);

  bool is_fresh = variable->pass == layout->pass;
  if (!is_fresh && variable == scope->assigning)
    variable->builds_on_original = true;
  if (!is_fresh && !variable->has_carried)
    return defined_value(scope, &variable->original, expr);
  Value value = is_fresh ? variable->value : variable->carried;
  if (value.base == layout->absolute)
    value.base = literal(scope, 0).base;
  return value;
}

static bool is_defined(const Layout *layout, const char *name) {
  const Variable *variable = find_variable(layout, name);
  if (variable && variable->pass == layout->pass)
    return true;
  const Symbol *symbol = variable ? &variable->original : find_symbol(layout->link, name);
  if (variable && variable->is_provided)
    return false;
  return symbol && symbol->state >= SYMBOL_SHARED;
}

void assign_variable(Scope *scope, Step *step) {
  Variable *variable = step->variable;
  if (variable->pass != scope->layout->pass)
    variable->builds_on_original = false;
  scope->assigning = variable;
  scope->source_count = 0;
  scope->uses_dot = false;
  Value value = evaluate(scope, step->statement->assignment.value);
  scope->assigning = NULL;
  if (!value.base) {
    value.base = scope->section;
    value.moves = value.moves || scope->section != scope->layout->absolute;
  }

  variable->value = value;
  variable->pass = scope->layout->pass;
  variable->last_step = step;
  variable->uses_dot = scope->uses_dot;
  if (!variable->builds_on_original) {
    variable->carried = value;
    variable->has_carried = true;
  }
  if (scope->source_count == 1 && scope->source)
    variable->symbol->type = scope->source->type;
  step->result = absolute_value(value);
}

// ---- Sections and regions ----

static u32 next_position(const Scope *scope) {
  return scope->previous ? scope->previous->position + 1 : 0;
}

static Plan *next_section(const Scope *scope) {
  const Layout *layout = scope->layout;
  for (u32 i = next_position(scope); i < layout->plans.count; i++)
    if (layout->plans.items[i]->exists)
      return layout->plans.items[i];
  return layout->absolute;
}

static Value section_property(Scope *scope, const Expr *expr) {
  Layout *layout = scope->layout;
  bool is_address = expr->kind == EXPR_ADDR || expr->kind == EXPR_LOADADDR;
  Plan *plan = find_plan(layout, expr->name);
  if (!plan && !is_address && equal_strings(expr->name, "NEXT_SECTION"))
    plan = next_section(scope);
  if (!plan) {
    add_problem(layout, PROBLEM_FATAL, expr->location,
                "undefined section `%s' referenced in expression", expr->name);
    plan = layout->unplaced; // until orphans are placed, it may yet come
  }
  if (!is_address && !plan->exists && plan != layout->absolute)
    return number(0);
  if (!is_address)
    return number(expr->kind == EXPR_SIZEOF ? plan->output.size : plan->output.alignment);

  scope->looks_ahead |= plan->pass != layout->pass;
  if (expr->kind == EXPR_ADDR)
    return (Value){0, plan, true};
  if (plan->description->load_address)
    scope->uses_dot = false;
  return (Value){plan->output.load_address, layout->absolute, true};
}

static Value region_property(Scope *scope, const Expr *expr) {
  Layout *layout = scope->layout;
  const Script *script = &layout->link->script;
  const MemoryRegion *description = find_region(script, expr->name);
  if (!description) {
    add_problem(layout, PROBLEM_FATAL, expr->location,
                "undefined MEMORY region `%s' referenced in expression", expr->name);
    return number(0);
  }
  const Region *region = &layout->regions[description - script->regions.items];
  return expr->kind == EXPR_LENGTH ? number(region->length) : from_address(scope, region->origin);
}

// This comes between passes, so that it sees every symbol that the script defines.
void evaluate_regions(Layout *layout) {
  for (Region *region = layout->regions; region <= layout->default_region; region++) {
    if (region->description) {
      region->origin = evaluate_outside(layout, region->description->origin, 0);
      region->length = evaluate_outside(layout, region->description->length, 0);
    }
    region->current = region->origin;
    region->last = NULL;
    region->first_excess = NULL;
  }
}

static Value segment_start(Scope *scope, const Expr *expr) {
  Layout *layout = scope->layout;
  const Link *link = layout->link;
  VEC_FOR_EACH (start, link->options.segment_starts) {
    if (!equal_strings(start->name, expr->name))
      continue;
    if (link->options.magic == MAGIC_PAGED && start->address % link->max_page_size &&
        !layout->warned_of_segment_start) {
      report_warning("address of `%s' isn't multiple of maximum page size", start->name);
      layout->warned_of_segment_start = true;
    }
    const char *section = format_string(".%s", start->name);
    if (!contains_string(&layout->used_segments, section))
      VEC_PUSH(layout->used_segments, section);
    return from_address(scope, start->address);
  }
  Value fallback = evaluate(scope, expr->operands[0]);
  if (fallback.base && fallback.base != layout->absolute)
    return fallback;
  return from_address(scope, fallback.value);
}

// ---- The data segment ----

static u64 data_segment_start(Scope *scope, u64 max_page_size, u64 common_page_size) {
  DataSegment *data = &scope->layout->data;
  u64 start = round_up(scope->dot, max_page_size);
  if (data->placement == DATA_ENDS_RELRO_ON_PAGE)
    return data->start;
  if (data->placement == DATA_SAVES_PAGE)
    return start + (common_page_size < max_page_size
                        ? (scope->dot + common_page_size - 1) & (max_page_size - common_page_size)
                        : 0);
  if (!data->is_relro)
    start += scope->dot & (max_page_size - 1);
  data->has_start = true;
  data->first_plan = next_position(scope);
  data->start = start;
  data->max_page_size = max_page_size;
  data->common_page_size = common_page_size;
  return start;
}

static u64 relro_end(Scope *scope, u64 offset, u64 end) {
  DataSegment *data = &scope->layout->data;
  if (!data->has_start)
    return end;
  data->end_plan = next_position(scope);
  data->relro_offset = offset;
  data->relro_end = end + offset;
  if (data->placement == DATA_ENDS_RELRO_ON_PAGE)
    data->relro_end = round_up(data->relro_end, data->max_page_size);
  return data->relro_end - offset;
}

// ---- Operators ----

static Value unary(Scope *scope, const Expr *expr) {
  Value value = evaluate(scope, expr->operands[0]);
  switch (expr->kind) {
  case EXPR_NEGATE:
    return (Value){-value.value, value.base, false};
  case EXPR_NOT:
    return (Value){!value.value, value.base, false};
  case EXPR_COMPLEMENT:
    return (Value){~value.value, value.base, false};
  case EXPR_ABSOLUTE:
    return make_absolute(scope, value);
  case EXPR_ALIGN_DOT:
    return from_address(scope, round_up(scope->dot, value.value));
  case EXPR_NEXT:
    value = make_absolute(scope, value);
    return (Value){round_up(scope->dot, value.value), value.base, true};
  case EXPR_LOG2CEIL:
    return number(log2_ceil(value.value));
  case EXPR_DATA_SEGMENT_END:
    scope->layout->data.has_end = true;
    scope->layout->data.end = value.value;
    return value;
  default:
    if (!value.value)
      add_problem(scope->layout, PROBLEM_ERROR, expr->location, "%s", expr->name);
    return value;
  }
}

static u64 divide(Scope *scope, const Expr *expr, u64 a, u64 b) {
  bool is_quotient = expr->kind == EXPR_DIVIDE;
  if (!b) {
    add_problem(scope->layout, PROBLEM_FATAL, expr->location, "%s by zero",
                is_quotient ? "/" : "%");
    return 0;
  }
  if (b == ~0ULL)
    return is_quotient ? -a : 0;
  return (u64)(is_quotient ? (i64)a / (i64)b : (i64)a % (i64)b);
}

static u64 compute(Scope *scope, const Expr *expr, u64 a, u64 b) {
  switch (expr->kind) {
  case EXPR_DIVIDE:
  case EXPR_REMAINDER:
    return divide(scope, expr, a, b);
  case EXPR_DATA_SEGMENT_ALIGN:
    return data_segment_start(scope, a, b);
  case EXPR_DATA_SEGMENT_RELRO_END:
    return relro_end(scope, a, b);
  case EXPR_MULTIPLY:
    return a * b;
  case EXPR_ADD:
    return a + b;
  case EXPR_SUBTRACT:
    return a - b;
  case EXPR_SHIFT_LEFT:
    return a << (b & 63);
  case EXPR_SHIFT_RIGHT:
    return a >> (b & 63);
  case EXPR_LESS:
    return a < b;
  case EXPR_LESS_EQUAL:
    return a <= b;
  case EXPR_GREATER:
    return a > b;
  case EXPR_GREATER_EQUAL:
    return a >= b;
  case EXPR_EQUAL:
    return a == b;
  case EXPR_NOT_EQUAL:
    return a != b;
  case EXPR_AND:
    return a & b;
  case EXPR_XOR:
    return a ^ b;
  case EXPR_OR:
    return a | b;
  case EXPR_LOGICAL_AND:
    return a && b;
  case EXPR_LOGICAL_OR:
    return a || b;
  case EXPR_ALIGN:
    return round_up(a, b);
  case EXPR_MAX:
    return MAX(a, b);
  default:
    return MIN(a, b);
  }
}

static bool is_test(ExprKind kind) {
  return (kind >= EXPR_LESS && kind <= EXPR_NOT_EQUAL) || kind == EXPR_LOGICAL_AND ||
         kind == EXPR_LOGICAL_OR;
}

static Value binary(Scope *scope, const Expr *expr) {
  Value a = evaluate(scope, expr->operands[0]);
  Value b = evaluate(scope, expr->operands[1]);
  if (a.base && b.base && a.base != b.base) {
    a = make_absolute(scope, a);
    b = make_absolute(scope, b);
  }
  u64 result = compute(scope, expr, a.value, b.value);
  if (is_test(expr->kind))
    return number(result);

  Value value = {result, b.base ? b.base : a.base, a.moves || b.moves};
  if (expr->kind >= EXPR_ALIGN)
    return value;
  // Arithmetic keeps a section only if the other operand is a number.
  if (a.base == b.base)
    value.base = literal(scope, 0).base;
  if (expr->kind == EXPR_SUBTRACT)
    value.moves = a.moves && !b.moves;
  else if (expr->kind != EXPR_ADD && expr->kind != EXPR_AND && expr->kind != EXPR_OR)
    value.moves = false;
  return value;
}

Value evaluate(Scope *scope, const Expr *expr) {
  Layout *layout = scope->layout;
  switch (expr->kind) {
  case EXPR_NUMBER:
    return literal(scope, expr->value);
  case EXPR_SYMBOL:
    return read_symbol(scope, expr);
  case EXPR_DOT:
    return from_address(scope, scope->dot);
  case EXPR_SIZEOF_HEADERS:
    layout->loads_headers = true;
    return number(layout->has_segments ? headers_size(layout) : 0);
  case EXPR_MAX_PAGE_SIZE:
    return number(layout->link->max_page_size);
  case EXPR_COMMON_PAGE_SIZE:
    return number(layout->link->common_page_size);
  case EXPR_DEFINED:
    return number(is_defined(layout, expr->name));
  case EXPR_ADDR:
  case EXPR_LOADADDR:
  case EXPR_SIZEOF:
  case EXPR_ALIGNOF:
    return section_property(scope, expr);
  case EXPR_ORIGIN:
  case EXPR_LENGTH:
    return region_property(scope, expr);
  case EXPR_SEGMENT_START:
    return segment_start(scope, expr);
  case EXPR_CONDITIONAL: {
    bool holds = evaluate(scope, expr->operands[0]).value;
    scope->source_count = 0;
    return evaluate(scope, expr->operands[holds ? 1 : 2]);
  }
  default:
    return expr->operands[1] ? binary(scope, expr) : unary(scope, expr);
  }
}

u64 evaluate_outside(Layout *layout, const Expr *expr, u64 dot) {
  Scope scope = {.layout = layout, .section = layout->absolute, .dot = dot};
  return absolute_value(evaluate(&scope, expr));
}
