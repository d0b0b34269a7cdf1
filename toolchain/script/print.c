// Writing expressions and statements as a link map shows them.

#include "script/parser.h"

static void print_operands(Buffer *out, const Expr *expr, const char *separator) {
  for (u32 i = 0; i < LENGTH(expr->operands) && expr->operands[i]; i++) {
    buffer_add_string(out, i ? separator : "");
    print_expr(out, expr->operands[i]);
  }
}

static void print_call(Buffer *out, const Expr *expr) {
  buffer_printf(out, "%s (", expr_spelling(expr->kind));
  if (expr->kind == EXPR_SEGMENT_START)
    buffer_printf(out, "\"%s\", ", expr->name);
  print_operands(out, expr, ", ");
  if (expr->name && expr->kind != EXPR_SEGMENT_START)
    buffer_printf(out, "%s%s", expr->operands[0] ? ", " : "", expr->name);
  buffer_add_string(out, ")");
}

void print_expr(Buffer *out, const Expr *expr) {
  switch (expr->kind) {
  case EXPR_NUMBER:
    buffer_printf(out, "0x%llx", expr->value);
    break;
  case EXPR_SYMBOL:
    buffer_add_string(out, expr->name);
    break;
  case EXPR_DOT:
    buffer_add_string(out, ".");
    break;
  case EXPR_SIZEOF_HEADERS:
    buffer_add_string(out, "SIZEOF_HEADERS");
    break;
  case EXPR_MAX_PAGE_SIZE:
    buffer_add_string(out, "CONSTANT (MAXPAGESIZE)");
    break;
  case EXPR_COMMON_PAGE_SIZE:
    buffer_add_string(out, "CONSTANT (COMMONPAGESIZE)");
    break;
  case EXPR_MULTIPLY ... EXPR_LOGICAL_OR:
    buffer_add_string(out, "(");
    print_operands(out, expr, format_string(" %s ", expr_spelling(expr->kind)));
    buffer_add_string(out, ")");
    break;
  case EXPR_CONDITIONAL:
    print_expr(out, expr->operands[0]);
    buffer_add_string(out, "?");
    print_expr(out, expr->operands[1]);
    buffer_add_string(out, ":");
    print_expr(out, expr->operands[2]);
    break;
  default:
    print_call(out, expr);
  }
}

void print_assignment(Buffer *out, const Assignment *assignment) {
  buffer_printf(out, "%s%s = ", assignment->provide ? "PROVIDE (" : "", assignment->name);
  print_expr(out, assignment->value);
  if (assignment->provide)
    buffer_add_string(out, ")");
}

static void print_exclusions(Buffer *out, const FilePatternVec *excluded) {
  for (u32 i = 0; i < excluded->count; i++)
    buffer_printf(out, "%s%s", i ? " " : "EXCLUDE_FILE(", excluded->items[i].text);
  if (excluded->count)
    buffer_add_string(out, ") ");
}

static void print_pattern(Buffer *out, const SectionPattern *pattern) {
  static const char *const openings[] = {
      [SORT_UNSPECIFIED] = "",
      [SORT_NONE] = "SORT_NONE(",
      [SORT_NAME] = "SORT_BY_NAME(",
      [SORT_ALIGNMENT] = "SORT_BY_ALIGNMENT(",
      [SORT_NAME_ALIGNMENT] = "SORT_BY_NAME(SORT_BY_ALIGNMENT(",
      [SORT_ALIGNMENT_NAME] = "SORT_BY_ALIGNMENT(SORT_BY_NAME(",
      [SORT_INIT_PRIORITY] = "SORT_BY_INIT_PRIORITY(",
  };
  const char *opening =
      format_string("%s%s", openings[pattern->sort], pattern->reverse ? "REVERSE(" : "");
  buffer_add_string(out, opening);
  print_exclusions(out, &pattern->excluded);
  buffer_add_string(out, pattern->name.text);
  for (; *opening; opening++)
    if (*opening == '(')
      buffer_add_string(out, ")");
}

void print_input_description(Buffer *out, const InputDescription *description) {
  print_exclusions(out, &description->excluded);
  print_pattern(out, &(SectionPattern){.name.text = description->file.text,
                                       .sort = description->sort_files ? SORT_NAME : 0,
                                       .reverse = description->reverse_files});
  buffer_add_string(out, "(");
  for (u32 i = 0; description->has_section_list && i < description->patterns.count; i++) {
    buffer_add_string(out, i ? " " : "");
    print_pattern(out, &description->patterns.items[i]);
  }
  buffer_add_string(out, ")");
}
