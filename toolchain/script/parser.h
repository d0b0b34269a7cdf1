// What the files of the script parser share. Nothing outside this folder includes it.
//
// Which characters make a name depends on where the name stands: "a-b" is one file but two symbols.
// So there is no token stream. The grammar asks for the kind of word that it expects next.
#pragma once

#include "script/script.h"

// Each kind allows the characters of the one before it, and those shown.
typedef enum {
  WORD_IDENTIFIER, // letters, digits, _ . $ \ and any byte past ASCII
  WORD_SYMBOL,     // / ~
  WORD_NAME,       // - + [ ]
  WORD_PATH,       // : , = @ %
  WORD_PATTERN,    // * ? ^ !
} WordKind;

typedef struct {
  const char *text;
  size_t size;
  bool is_quoted;
} Word;

typedef struct {
  Script *script;
  const ScriptSource *source;
  const char *at;
  u32 expression_depth;
  u32 nesting;
  u32 include_count;
  bool in_sections;
  bool is_implicit;
} Parser;

typedef struct {
  const char *name;
  u32 value;
} NamedValue;

// ---- lexer.c ----

const ScriptSource *source_of_file(const InputFile *file);
Parser start_parser(Script *script, const ScriptSource *source);
// The next character after blanks and comments; NUL at the end.
char peek(Parser *parser);
Location next_location(Parser *parser);
bool accept_char(Parser *parser, char wanted);
void expect_char(Parser *parser, char wanted);
void expect_end(Parser *parser);
_Noreturn void syntax_error(Parser *parser, const char *expected);
bool is_word_char(char c, WordKind kind);
const char *skip_word(const char *text, WordKind kind);
// Empty and unquoted if no word comes next.
Word next_word(Parser *parser, WordKind kind);
const char *word_string(Word word);
// Never true of a quoted word.
bool word_is(Word word, const char *keyword);
// The table ends in a NULL name. Returns NULL if the word is not in it.
const NamedValue *find_keyword(const NamedValue *table, Word word);
bool accept_keyword(Parser *parser, const char *keyword);
// Takes "KEYWORD (".
bool accept_call(Parser *parser, const char *keyword);
const char *expect_name(Parser *parser, WordKind kind);
const char *parenthesized_name(Parser *parser, WordKind kind);
// Brackets anything recursive but expressions.
void enter_nesting(Parser *parser);
void leave_nesting(Parser *parser);
// Parses items up to `closer`, which is NUL for the end of the file. An INCLUDE among them brings
// in more of the same.
typedef void ItemParser(Parser *parser, void *context);
void parse_items(Parser *parser, char closer, ItemParser *parse_item, void *context);

// ---- expression.c ----

Expr *parse_expr(Parser *parser);
Expr *parenthesized_expr(Parser *parser);
// What follows "ASSERT (".
Expr *parse_assert(Parser *parser, Location location);
Expr *named_expr(ExprKind kind, const char *name, Location location);
Expr *binary_expr(ExprKind kind, Expr *left, Expr *right, Location location);
// Takes a statement that may stand anywhere, an assignment or an ASSERT, if one comes next.
bool accept_assignment(Parser *parser, StatementList *list);
Statement *add_statement(Parser *parser, StatementList *list, StatementKind kind,
                         Location location);
// How an operator or function is written.
const char *expr_spelling(ExprKind kind);

// ---- sections.c, versions.c ----

// Each parses what follows its keyword.
void parse_sections_command(Parser *parser);
void parse_version_command(Parser *parser);
