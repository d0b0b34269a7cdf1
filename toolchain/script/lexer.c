// Reading the words and punctuation of a script, and following INCLUDE.

#include "script/parser.h"

enum { MAX_INCLUDES = 10000, MAX_SCRIPT_SIZE = 1 << 30 };

// One more than the first WordKind that allows each character, or 0 if none does.
static const u8 word_ranks[256] = {
    ['a' ... 'z'] = 1, ['A' ... 'Z'] = 1, ['0' ... '9'] = 1, [0x80 ... 0xff] = 1, ['_'] = 1,
    ['.'] = 1,         ['$'] = 1,         ['\\'] = 1,        ['/'] = 2,           ['~'] = 2,
    ['-'] = 3,         ['+'] = 3,         ['['] = 3,         [']'] = 3,           [':'] = 4,
    [','] = 4,         ['='] = 4,         ['@'] = 4,         ['%'] = 4,           ['*'] = 5,
    ['?'] = 5,         ['^'] = 5,         ['!'] = 5,
};

bool is_word_char(char c, WordKind kind) {
  return word_ranks[(u8)c] - 1U <= kind;
}

const char *skip_word(const char *text, WordKind kind) {
  while (is_word_char(*text, kind))
    text++;
  return text;
}

const ScriptSource *source_of_file(const InputFile *file) {
  if (file->size > MAX_SCRIPT_SIZE)
    fatal("%s: file format not recognized, and too large for a script (over 1 GiB)", file->path);
  ScriptSource *source = NEW(ScriptSource);
  source->path = file->path;
  source->text = input_text(file, &source->size);
  return source;
}

Parser start_parser(Script *script, const ScriptSource *source) {
  return (Parser){.script = script, .source = source, .at = source->text};
}

static Location here(const Parser *parser) {
  return (Location){parser->source, (u32)(parser->at - parser->source->text)};
}

static size_t bytes_left(const Parser *parser) {
  return (size_t)(parser->source->text + parser->source->size - parser->at);
}

static _Noreturn void fail_here(const Parser *parser, const char *message) {
  if (parser->is_implicit)
    script_fatal(here(parser), "file format not recognized; treating as linker script: %s",
                 message);
  script_fatal(here(parser), "%s", message);
}

// Comments may hold any bytes, NUL among them.
static bool skip_comment(Parser *parser) {
  if (*parser->at == '#') {
    const char *end = memchr(parser->at, '\n', bytes_left(parser));
    parser->at = end ? end : parser->at + bytes_left(parser);
    return true;
  }
  if (parser->at[1] != '*')
    return false;
  const char *end = memmem(parser->at + 2, bytes_left(parser) - 2, "*/", 2);
  if (!end)
    fail_here(parser, "EOF in comment");
  parser->at = end + 2;
  return true;
}

char peek(Parser *parser) {
  for (;;) {
    const char *at = parser->at;
    while (*at == ' ' || (*at >= '\t' && *at <= '\r'))
      at++;
    parser->at = at;
    if ((*at != '/' && *at != '#') || !skip_comment(parser))
      return *at;
  }
}

Location next_location(Parser *parser) {
  peek(parser);
  return here(parser);
}

void syntax_error(Parser *parser, const char *expected) {
  peek(parser);
  fail_here(parser, format_string("syntax error: expected %s%s", expected,
                                  bytes_left(parser) ? "" : " before the end of the file"));
}

bool accept_char(Parser *parser, char wanted) {
  if (peek(parser) != wanted)
    return false;
  parser->at++;
  return true;
}

void expect_char(Parser *parser, char wanted) {
  if (!accept_char(parser, wanted))
    syntax_error(parser, format_string("`%c'", wanted));
}

void expect_end(Parser *parser) {
  if (peek(parser) || bytes_left(parser))
    syntax_error(parser, "nothing more");
}

Word next_word(Parser *parser, WordKind kind) {
  if (peek(parser) == '"') {
    const char *start = parser->at + 1, *end = strchr(start, '"');
    if (!end)
      fail_here(parser, "syntax error: this string does not end");
    parser->at = end + 1;
    return (Word){start, (size_t)(end - start), true};
  }
  const char *start = parser->at, *end = skip_word(start, kind);
  if (end > start && end[-1] == '/' && *end == '*') // a comment follows at once
    end--;
  parser->at = end;
  return (Word){start, (size_t)(end - start), false};
}

const char *word_string(Word word) {
  return copy_string(word.text, word.size);
}

bool word_is(Word word, const char *keyword) {
  return *word.text == *keyword && !word.is_quoted && !strncmp(word.text, keyword, word.size) &&
         !keyword[word.size];
}

const NamedValue *find_keyword(const NamedValue *table, Word word) {
  for (; table->name; table++)
    if (word_is(word, table->name))
      return table;
  return NULL;
}

bool accept_keyword(Parser *parser, const char *keyword) {
  if (peek(parser) != *keyword)
    return false;
  size_t size = strlen(keyword);
  if (strncmp(parser->at, keyword, size) != 0 || is_word_char(parser->at[size], WORD_IDENTIFIER))
    return false;
  parser->at += size;
  return true;
}

bool accept_call(Parser *parser, const char *keyword) {
  const char *start = parser->at;
  if (!accept_keyword(parser, keyword))
    return false;
  if (accept_char(parser, '('))
    return true;
  parser->at = start;
  return false;
}

const char *expect_name(Parser *parser, WordKind kind) {
  Word word = next_word(parser, kind);
  if (!word.size && !word.is_quoted)
    syntax_error(parser, "a name");
  return word_string(word);
}

const char *parenthesized_name(Parser *parser, WordKind kind) {
  expect_char(parser, '(');
  const char *name = expect_name(parser, kind);
  expect_char(parser, ')');
  return name;
}

void enter_nesting(Parser *parser) {
  if (++parser->nesting > MAX_SCRIPT_NESTING)
    script_fatal(here(parser), "nested too deeply (the limit is %d)", MAX_SCRIPT_NESTING);
}

void leave_nesting(Parser *parser) {
  parser->nesting--;
}

static void parse_include(Parser *parser, ItemParser *parse_item, void *context) {
  Location location = next_location(parser);
  const char *name = expect_name(parser, WORD_PATH);
  Script *script = parser->script;
  InputFile *file =
      script->find_include ? script->find_include(script->include_context, name) : NULL;
  if (!file)
    script_fatal(location, "cannot open linker script file %s", name);
  if (++parser->include_count > MAX_INCLUDES)
    script_fatal(location, "too many INCLUDE commands (the limit is %d)", MAX_INCLUDES);
  enter_nesting(parser);
  Location resume = here(parser);
  parser->source = source_of_file(file);
  parser->at = parser->source->text;
  parse_items(parser, 0, parse_item, context);
  parser->source = resume.source;
  parser->at = resume.source->text + resume.offset;
  leave_nesting(parser);
}

void parse_items(Parser *parser, char closer, ItemParser *parse_item, void *context) {
  for (char next; (next = peek(parser)) && next != closer;) {
    if (next == ';' || next == ',')
      parser->at++;
    else if (accept_keyword(parser, "INCLUDE"))
      parse_include(parser, parse_item, context);
    else
      parse_item(parser, context);
  }
  if (closer)
    expect_char(parser, closer);
  else
    expect_end(parser);
}
