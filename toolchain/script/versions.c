// Parsing version scripts and dynamic lists.

#include "script/parser.h"

#include <ctype.h>

// Where the patterns being read go, and what they have in common.
typedef struct {
  SymbolPatternVec *patterns;
  SymbolLanguage language;
  bool is_local;
  u32 version;
} Scope;

// A pattern without an unescaped wildcard is an exact name, and loses its backslashes.
void add_symbol_pattern(SymbolPatternVec *patterns, const char *text, SymbolLanguage language) {
  SymbolPattern pattern = {.text = text, .language = language};
  if (strchr(text, '\\')) {
    char *plain = allocate(strlen(text) + 1), *out = plain;
    for (const char *at = text; *at; at++) {
      pattern.is_glob |= *at == '*' || *at == '?' || *at == '[';
      at += *at == '\\' && at[1];
      *out++ = *at;
    }
    if (!pattern.is_glob)
      pattern.text = plain;
  } else {
    pattern.is_glob = has_wildcards(text);
  }
  VEC_PUSH(*patterns, pattern);
}

// Here a word may hold "::" but not ":".
static Word next_symbol(Parser *parser) {
  if (peek(parser) == '"')
    return next_word(parser, WORD_SYMBOL);
  const char *start = parser->at, *end = start;
  for (;; end++) {
    end = skip_word(end, WORD_IDENTIFIER);
    if (end[0] == ':' && end[1] == ':')
      end++;
    else if (!*end || !strchr("*?[]-!^~", *end))
      break;
  }
  if (end == start)
    syntax_error(parser, "a symbol or `}'");
  parser->at = end;
  return (Word){start, (size_t)(end - start), false};
}

static SymbolLanguage parse_language(Parser *parser) {
  Location location = next_location(parser);
  const char *name = expect_name(parser, WORD_NAME);
  if (!strcasecmp(name, "C"))
    return LANGUAGE_C;
  if (!strcasecmp(name, "C++"))
    return LANGUAGE_CXX;
  if (!strcasecmp(name, "Java"))
    return LANGUAGE_JAVA;
  script_fatal(location, "unknown language `%s' in version information", name);
}

static void add_pattern(const Scope *scope, Word word, Location location) {
  SymbolPatternVec *patterns = scope->patterns;
  if (word.is_quoted)
    VEC_PUSH(*patterns, (SymbolPattern){.text = word_string(word), .language = scope->language});
  else
    add_symbol_pattern(patterns, word_string(word), scope->language);
  SymbolPattern *pattern = &patterns->items[patterns->count - 1];
  pattern->is_local = scope->is_local;
  pattern->version = scope->version;
  pattern->location = location;
}

// "{ ... }". Labels are allowed only directly in a version.
static void parse_block(Parser *parser, Scope scope, bool allows_labels) {
  enter_nesting(parser);
  expect_char(parser, '{');
  while (!accept_char(parser, '}')) {
    Location location = next_location(parser);
    Word word = next_symbol(parser);
    if (allows_labels && (word_is(word, "global") || word_is(word, "local")) &&
        accept_char(parser, ':')) {
      scope.is_local = word_is(word, "local");
      continue;
    }
    if (word_is(word, "extern") && peek(parser) == '"') {
      Scope inner = scope;
      inner.language = parse_language(parser);
      parse_block(parser, inner, false);
    } else {
      add_pattern(&scope, word, location);
    }
    if (peek(parser) != '}')
      expect_char(parser, ';');
  }
  leave_nesting(parser);
}

// A tag cannot start with a digit, and GNU ld goes on without the digit: "1.0" is ".0".
static const char *expect_tag(Parser *parser) {
  if (isdigit((u8)peek(parser))) {
    script_warning(next_location(parser), "ignoring invalid character `%c' in script", *parser->at);
    parser->at += strspn(parser->at, "0123456789");
  }
  return expect_name(parser, WORD_IDENTIFIER);
}

u32 find_version_node(const Script *script, const char *name) {
  return (u32)(uintptr_t)map_get(&script->version_indexes, name, strlen(name)) - 1;
}

void add_version_node(Script *script, VersionNode node) {
  VEC_PUSH(script->versions, node);
  if (node.name)
    *map_slot(&script->version_indexes, node.name, strlen(node.name)) =
        (void *)(uintptr_t)script->versions.count;
}

static void parse_version_node(Parser *parser) {
  Script *script = parser->script;
  VersionNode node = {.location = next_location(parser)};
  u32 index = script->versions.count, first_pattern = script->version_patterns.count;
  if (peek(parser) != '{')
    node.name = expect_tag(parser);
  if (index && (!node.name || !script->versions.items[0].name))
    script_fatal(node.location, "anonymous version tag cannot be combined with other version tags");
  parse_block(parser, (Scope){.patterns = &script->version_patterns, .version = index}, true);
  node.pattern_count = script->version_patterns.count - first_pattern;
  while (!accept_char(parser, ';')) {
    Location location = next_location(parser);
    if (!node.name || !is_word_char(*parser->at, WORD_IDENTIFIER))
      syntax_error(parser, "`;'");
    const char *parent = expect_tag(parser);
    u32 inherited = find_version_node(script, parent);
    if (inherited == NO_VERSION_NODE)
      script_fatal(location, "unable to find version dependency `%s'", parent);
    VEC_PUSH(node.parents, inherited);
  }
  if (node.name && find_version_node(script, node.name) != NO_VERSION_NODE)
    script_fatal(node.location, "duplicate version tag `%s'", node.name);
  add_version_node(script, node);
}

// One version may not export what another hides in the same words.
static void check_contradictions(const Script *script) {
  if (script->versions.count < 2)
    return;
  Map hidden[LANGUAGE_JAVA + 1] = {0};
  VEC_FOR_EACH (pattern, script->version_patterns) {
    if (pattern->is_local)
      *map_slot(&hidden[pattern->language], pattern->text, strlen(pattern->text)) = pattern;
  }
  VEC_FOR_EACH (pattern, script->version_patterns) {
    const SymbolPattern *other =
        map_get(&hidden[pattern->language], pattern->text, strlen(pattern->text));
    if (other && !pattern->is_local && other->version != pattern->version &&
        other->is_glob == pattern->is_glob)
      script_fatal(MAX(other, pattern)->location,
                   "duplicate expression `%s' in version information", pattern->text);
  }
}

void parse_version_command(Parser *parser) {
  expect_char(parser, '{');
  while (!accept_char(parser, '}'))
    parse_version_node(parser);
  check_contradictions(parser->script);
}

void parse_version_script(Script *script, const InputFile *file) {
  Parser parser = start_parser(script, source_of_file(file));
  do
    parse_version_node(&parser);
  while (peek(&parser));
  expect_end(&parser);
  check_contradictions(script);
}

void parse_dynamic_list(SymbolPatternVec *patterns, const InputFile *file) {
  Parser parser = start_parser(NULL, source_of_file(file));
  do {
    parse_block(&parser, (Scope){.patterns = patterns}, false);
    expect_char(&parser, ';');
  } while (peek(&parser));
  expect_end(&parser);
}
