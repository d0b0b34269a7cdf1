// Parsing expressions and assignments, and folding arithmetic on plain numbers.

#include "script/parser.h"

#include <ctype.h>
#include <stdlib.h>

typedef struct {
  char text[3];
  ExprKind kind;
  u8 precedence;
  bool assigns; // it has a form with "="
} Operator;

// Longer ones first.
static const Operator operators[] = {
    {"||", EXPR_LOGICAL_OR, 1, false}, {"&&", EXPR_LOGICAL_AND, 2, false},
    {"==", EXPR_EQUAL, 6, false},      {"!=", EXPR_NOT_EQUAL, 6, false},
    {"<=", EXPR_LESS_EQUAL, 7, false}, {">=", EXPR_GREATER_EQUAL, 7, false},
    {"<<", EXPR_SHIFT_LEFT, 8, true},  {">>", EXPR_SHIFT_RIGHT, 8, true},
    {"|", EXPR_OR, 3, true},           {"^", EXPR_XOR, 4, true},
    {"&", EXPR_AND, 5, true},          {"<", EXPR_LESS, 7, false},
    {">", EXPR_GREATER, 7, false},     {"+", EXPR_ADD, 9, true},
    {"-", EXPR_SUBTRACT, 9, true},     {"*", EXPR_MULTIPLY, 10, true},
    {"/", EXPR_DIVIDE, 10, true},      {"%", EXPR_REMAINDER, 10, true},
};

// The first name of a kind is the one that is printed.
static const NamedValue functions[] = {
    {"ALIGN", EXPR_ALIGN_DOT},
    {"ALIGN", EXPR_ALIGN},
    {"BLOCK", EXPR_ALIGN_DOT},
    {"CONSTANT", EXPR_MAX_PAGE_SIZE},
    {"DEFINED", EXPR_DEFINED},
    {"ADDR", EXPR_ADDR},
    {"LOADADDR", EXPR_LOADADDR},
    {"SIZEOF", EXPR_SIZEOF},
    {"ALIGNOF", EXPR_ALIGNOF},
    {"ORIGIN", EXPR_ORIGIN},
    {"LENGTH", EXPR_LENGTH},
    {"ABSOLUTE", EXPR_ABSOLUTE},
    {"NEXT", EXPR_NEXT},
    {"LOG2CEIL", EXPR_LOG2CEIL},
    {"ASSERT", EXPR_ASSERT},
    {"SEGMENT_START", EXPR_SEGMENT_START},
    {"MAX", EXPR_MAX},
    {"MIN", EXPR_MIN},
    {"DATA_SEGMENT_ALIGN", EXPR_DATA_SEGMENT_ALIGN},
    {"DATA_SEGMENT_RELRO_END", EXPR_DATA_SEGMENT_RELRO_END},
    {"DATA_SEGMENT_END", EXPR_DATA_SEGMENT_END},
    {"-", EXPR_NEGATE},
    {"!", EXPR_NOT},
    {"~", EXPR_COMPLEMENT},
    {NULL, 0},
};

const char *expr_spelling(ExprKind kind) {
  for (size_t i = 0; i < LENGTH(operators); i++)
    if (operators[i].kind == kind)
      return operators[i].text;
  const NamedValue *function = functions;
  while (function->name && function->value != kind)
    function++;
  return function->name;
}

// ---- Building trees ----

Expr *named_expr(ExprKind kind, const char *name, Location location) {
  Expr *expr = NEW(Expr);
  *expr = (Expr){.kind = kind, .depth = 1, .name = name, .location = location};
  return expr;
}

Expr *number_expr(u64 value) {
  Expr *expr = named_expr(EXPR_NUMBER, NULL, (Location){0});
  expr->value = value;
  return expr;
}

// False for what needs a layout, and for a division by zero, which is an error only if evaluated.
static bool fold(ExprKind kind, u64 a, u64 b, u64 c, u64 *result) {
  // clang-format off
  switch (kind) {
  case EXPR_NEGATE:        *result = -a; break;
  case EXPR_NOT:           *result = !a; break;
  case EXPR_COMPLEMENT:    *result = ~a; break;
  case EXPR_LOG2CEIL:      *result = log2_ceil(a); break;
  case EXPR_MULTIPLY:      *result = a * b; break;
  case EXPR_ADD:           *result = a + b; break;
  case EXPR_SUBTRACT:      *result = a - b; break;
  case EXPR_SHIFT_LEFT:    *result = a << (b & 63); break;
  case EXPR_SHIFT_RIGHT:   *result = a >> (b & 63); break;
  case EXPR_LESS:          *result = a < b; break;
  case EXPR_LESS_EQUAL:    *result = a <= b; break;
  case EXPR_GREATER:       *result = a > b; break;
  case EXPR_GREATER_EQUAL: *result = a >= b; break;
  case EXPR_EQUAL:         *result = a == b; break;
  case EXPR_NOT_EQUAL:     *result = a != b; break;
  case EXPR_AND:           *result = a & b; break;
  case EXPR_XOR:           *result = a ^ b; break;
  case EXPR_OR:            *result = a | b; break;
  case EXPR_LOGICAL_AND:   *result = a && b; break;
  case EXPR_LOGICAL_OR:    *result = a || b; break;
  case EXPR_MAX:           *result = MAX(a, b); break;
  case EXPR_MIN:           *result = MIN(a, b); break;
  case EXPR_CONDITIONAL:   *result = a ? b : c; break;
  // clang-format on
  case EXPR_DIVIDE:
  case EXPR_REMAINDER:
    if (!b)
      return false;
    if ((i64)b == -1) // the lowest number over -1 would trap
      *result = kind == EXPR_DIVIDE ? -a : 0;
    else
      *result = (u64)(kind == EXPR_DIVIDE ? (i64)a / (i64)b : (i64)a % (i64)b);
    break;
  default:
    return false;
  }
  return true;
}

static _Noreturn void too_deep(Location location) {
  script_fatal(location, "expression nested too deeply (the limit is %d)", MAX_EXPRESSION_DEPTH);
}

static Expr *operation(ExprKind kind, Expr *a, Expr *b, Expr *c, Location location) {
  Expr *expr = named_expr(kind, NULL, location), *operands[] = {a, b, c};
  u64 values[3] = {0};
  u32 depth = 0;
  bool are_numbers = true;
  for (u32 i = 0; i < 3 && operands[i]; i++) {
    are_numbers &= operands[i]->kind == EXPR_NUMBER;
    values[i] = operands[i]->value;
    depth = MAX(depth, operands[i]->depth);
  }
  if (are_numbers && fold(kind, values[0], values[1], values[2], &expr->value)) {
    expr->kind = EXPR_NUMBER;
    return expr;
  }
  if (depth >= MAX_EXPRESSION_DEPTH)
    too_deep(location);
  expr->depth = (u16)(depth + 1);
  memcpy(expr->operands, operands, sizeof operands);
  return expr;
}

Expr *binary_expr(ExprKind kind, Expr *left, Expr *right, Location location) {
  return operation(kind, left, right, NULL, location);
}

static Expr *symbol_expr(const char *name, Location location) {
  if (equal_strings(name, "."))
    return named_expr(EXPR_DOT, NULL, location);
  return named_expr(EXPR_SYMBOL, name, location);
}

// ---- Numbers ----

static const char hex_digits[] = "0123456789abcdefABCDEF";

// "10h", "17o", "101b" and "12d". Only a hexadecimal one may start with a letter.
static int suffix_base(const char *text, size_t size) {
  if (size < 2 || strspn(text, hex_digits) < size - 1)
    return 0;
  int suffix = tolower((u8)text[size - 1]);
  if (suffix == 'h' || suffix == 'x')
    return 16;
  if (!isdigit((u8)*text))
    return 0;
  return suffix == 'd' ? 10 : suffix == 'o' ? 8 : suffix == 'b' ? 2 : 0;
}

// NULL if the word is not a number.
static Expr *read_number(Word word) {
  const char *text = word.text;
  int base = suffix_base(text, word.size);
  if (base)
    return number_expr(strtoull(word_string((Word){text, word.size - 1, false}), NULL, base));
  size_t prefix = *text == '$' ? 1 : *text == '0' && tolower((u8)text[1]) == 'x' ? 2 : 0;
  size_t digits = strspn(text + prefix, prefix ? hex_digits : "0123456789");
  size_t rest = word.size - prefix - digits;
  int unit = rest == 1 ? tolower((u8)text[word.size - 1]) : 0;
  if (!digits || (rest && unit != 'k' && unit != 'm'))
    return NULL;
  u64 value = *text == '$' ? strtoull(text + 1, NULL, 16) : strtoull(text, NULL, 0);
  Expr *expr = number_expr(value << (unit == 'k' ? 10 : unit == 'm' ? 20 : 0));
  if (prefix == 2 && !unit && digits <= UINT16_MAX) {
    expr->hex_digits = (u16)digits;
    expr->name = copy_string(text + 2, digits);
  }
  return expr;
}

// ---- Expressions ----

Expr *parenthesized_expr(Parser *parser) {
  expect_char(parser, '(');
  Expr *expr = parse_expr(parser);
  expect_char(parser, ')');
  return expr;
}

Expr *parse_assert(Parser *parser, Location location) {
  Expr *expr = operation(EXPR_ASSERT, parse_expr(parser), NULL, NULL, location);
  expect_char(parser, ',');
  expr->name = expect_name(parser, WORD_PATH);
  expect_char(parser, ')');
  return expr;
}

static Expr *parse_constant(Parser *parser, Location location) {
  if (accept_keyword(parser, "MAXPAGESIZE"))
    return named_expr(EXPR_MAX_PAGE_SIZE, NULL, location);
  if (accept_keyword(parser, "COMMONPAGESIZE"))
    return named_expr(EXPR_COMMON_PAGE_SIZE, NULL, location);
  script_fatal(location, "unknown constant `%s' referenced in expression",
               expect_name(parser, WORD_SYMBOL));
}

static Expr *parse_arguments(Parser *parser, ExprKind kind, Location location) {
  if (kind == EXPR_MAX_PAGE_SIZE)
    return parse_constant(parser, location);
  if (kind >= EXPR_DEFINED && kind <= EXPR_LENGTH)
    return named_expr(kind, expect_name(parser, WORD_PATH), location);
  if (kind == EXPR_SEGMENT_START) {
    const char *segment = expect_name(parser, WORD_NAME);
    expect_char(parser, ',');
    Expr *expr = operation(kind, parse_expr(parser), NULL, NULL, location);
    expr->name = segment;
    return expr;
  }
  Expr *first = parse_expr(parser);
  if (kind == EXPR_ALIGN_DOT && peek(parser) == ',')
    kind = EXPR_ALIGN;
  if (kind < EXPR_MULTIPLY)
    return operation(kind, first, NULL, NULL, location);
  expect_char(parser, ',');
  return binary_expr(kind, first, parse_expr(parser), location);
}

static Expr *parse_word(Parser *parser, Location location) {
  bool is_numeric = isdigit((u8)*parser->at);
  Word word = next_word(parser, is_numeric ? WORD_IDENTIFIER : WORD_SYMBOL);
  if (word.is_quoted)
    return symbol_expr(word_string(word), location);
  Expr *expr = word.size ? read_number(word) : NULL;
  if (expr) {
    expr->location = location;
    return expr;
  }
  if (!word.size || is_numeric || *word.text == '/') {
    parser->at = word.text;
    syntax_error(parser, is_numeric ? "a number" : "an expression");
  }
  if (word_is(word, "SIZEOF_HEADERS") || word_is(word, "sizeof_headers"))
    return named_expr(EXPR_SIZEOF_HEADERS, NULL, location);
  const NamedValue *function = peek(parser) == '(' ? find_keyword(functions, word) : NULL;
  if (!function)
    return symbol_expr(word_string(word), location);
  parser->at++;
  if (function->value == EXPR_ASSERT)
    return parse_assert(parser, location);
  expr = parse_arguments(parser, function->value, location);
  expect_char(parser, ')');
  return expr;
}

static void descend(Parser *parser) {
  if (++parser->expression_depth > MAX_EXPRESSION_DEPTH)
    too_deep(next_location(parser));
}

static Expr *parse_unary(Parser *parser) {
  Location location = next_location(parser);
  char sign = *parser->at;
  Expr *expr;
  descend(parser);
  if (sign == '(') {
    expr = parenthesized_expr(parser);
  } else if (sign == '+' || sign == '-' || sign == '!' || sign == '~') {
    parser->at++;
    expr = parse_unary(parser);
    ExprKind kind = sign == '-' ? EXPR_NEGATE : sign == '!' ? EXPR_NOT : EXPR_COMPLEMENT;
    if (sign != '+')
      expr = operation(kind, expr, NULL, NULL, location);
  } else {
    expr = parse_word(parser, location);
  }
  parser->expression_depth--;
  return expr;
}

static const Operator *peek_operator(Parser *parser) {
  char first = peek(parser);
  // A fill expression has no terminator, and /DISCARD/ may follow it.
  if (first == ';' || first == ')' || (first == '/' && starts_with(parser->at, "/DISCARD/")))
    return NULL;
  for (const Operator *op = operators; op < operators + LENGTH(operators); op++)
    if (op->text[0] == first && (!op->text[1] || op->text[1] == parser->at[1]))
      return op;
  return NULL;
}

static Expr *parse_binary(Parser *parser, u32 lowest_precedence) {
  Expr *left = parse_unary(parser);
  for (const Operator *op; (op = peek_operator(parser)) && op->precedence >= lowest_precedence;) {
    Location location = next_location(parser);
    parser->at += strlen(op->text);
    left = binary_expr(op->kind, left, parse_binary(parser, op->precedence + 1U), location);
  }
  return left;
}

Expr *parse_expr(Parser *parser) {
  Expr *condition = parse_binary(parser, 0);
  Location location = next_location(parser);
  if (!accept_char(parser, '?'))
    return condition;
  descend(parser);
  Expr *if_true = parse_expr(parser);
  expect_char(parser, ':');
  Expr *if_false = parse_expr(parser);
  parser->expression_depth--;
  return operation(EXPR_CONDITIONAL, condition, if_true, if_false, location);
}

// ---- Assignments ----

Statement *append_statement(StatementList *list, StatementKind kind, Location location) {
  Statement *statement = NEW(Statement);
  statement->kind = kind;
  statement->location = location;
  *(list->last ? &list->last->next : &list->first) = statement;
  list->last = statement;
  return statement;
}

Statement *add_statement(Parser *parser, StatementList *list, StatementKind kind,
                         Location location) {
  Statement *statement = append_statement(list, kind, location);
  statement->in_sections = parser->in_sections;
  return statement;
}

// Takes "NAME =" or "NAME op=", or nothing. `op` is NULL for the first.
static bool accept_target(Parser *parser, WordKind kind, Word *name, const Operator **op) {
  const char *start = parser->at;
  *name = next_word(parser, kind);
  if ((name->size || name->is_quoted) && peek(parser) != '(') {
    *op = peek_operator(parser);
    const char *equals = parser->at + (*op ? strlen((*op)->text) : 0);
    if (*equals == '=' && (!*op || (*op)->assigns)) {
      parser->at = equals + 1;
      return true;
    }
  }
  parser->at = start;
  return false;
}

// NULL if no assignment comes next. Trying the narrow kind of word first lets "a=1" through.
static Assignment *accept_plain_assignment(Parser *parser, StatementList *list, Location location) {
  Word name;
  const Operator *op;
  if (!accept_target(parser, WORD_IDENTIFIER, &name, &op) &&
      !accept_target(parser, WORD_NAME, &name, &op))
    return NULL;
  Assignment *assignment = &add_statement(parser, list, STATEMENT_ASSIGNMENT, location)->assignment;
  assignment->name = word_string(name);
  assignment->is_dot = equal_strings(assignment->name, ".");
  assignment->value = parse_expr(parser);
  if (op)
    assignment->value =
        binary_expr(op->kind, symbol_expr(assignment->name, location), assignment->value, location);
  return assignment;
}

static Assignment *expect_plain_assignment(Parser *parser, StatementList *list, Location location) {
  Assignment *assignment = accept_plain_assignment(parser, list, location);
  if (!assignment)
    syntax_error(parser, "SYMBOL = EXPRESSION");
  return assignment;
}

bool accept_assignment(Parser *parser, StatementList *list) {
  Location location = next_location(parser);
  if (*parser->at == '*')
    return false;
  if (accept_call(parser, "ASSERT")) {
    add_statement(parser, list, STATEMENT_ASSERT, location)->expr = parse_assert(parser, location);
    return true;
  }
  bool both = accept_call(parser, "PROVIDE_HIDDEN");
  bool provide = both || accept_call(parser, "PROVIDE");
  bool hidden = both || (!provide && accept_call(parser, "HIDDEN"));
  if (provide || hidden) {
    Assignment *assignment = expect_plain_assignment(parser, list, location);
    if (assignment->is_dot && provide)
      script_fatal(location, "can not PROVIDE assignment to location counter");
    assignment->provide = provide;
    assignment->hidden = hidden;
    expect_char(parser, ')');
    return true;
  }
  if (!accept_plain_assignment(parser, list, location))
    return false;
  if (!accept_char(parser, ','))
    expect_char(parser, ';');
  return true;
}

void parse_defsym(Script *script, const char *text) {
  ScriptSource *source = NEW(ScriptSource);
  *source = (ScriptSource){.path = "--defsym", .text = text, .size = strlen(text)};
  Parser parser = start_parser(script, source);
  expect_plain_assignment(&parser, &script->statements, next_location(&parser))->is_defsym = true;
  expect_end(&parser);
}
