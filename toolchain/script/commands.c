// Parsing the commands at the top of a linker script.

#include "script/parser.h"

#include <ctype.h>
#include <elf.h>

#define PT_PROPERTY 0x6474e553 // not in every <elf.h>
#define PT_SFRAME 0x6474e554

// ---- Inputs ----

static void add_input(Parser *parser, ScriptInputKind kind, const char *name, Location location) {
  VEC_PUSH(parser->script->inputs, (ScriptInput){kind, false, name, location});
}

// What follows the opening parenthesis of INPUT, GROUP or AS_NEEDED.
static void parse_file_list(Parser *parser, bool as_needed) {
  enter_nesting(parser);
  while (!accept_char(parser, ')')) {
    if (accept_char(parser, ','))
      continue;
    if (accept_call(parser, "AS_NEEDED")) {
      parse_file_list(parser, true);
      continue;
    }
    Location location = next_location(parser);
    Word word = next_word(parser, WORD_PATH);
    if (!word.size)
      syntax_error(parser, "a file name or `)'");
    word.size -= !word.is_quoted && word.text[word.size - 1] == ',';
    const char *name = word_string(word);
    bool is_library = !word.is_quoted && starts_with(name, "-l") && name[2];
    VEC_PUSH(parser->script->inputs, (ScriptInput){is_library ? SCRIPT_LIBRARY : SCRIPT_FILE,
                                                   as_needed, name + 2 * is_library, location});
  }
  leave_nesting(parser);
}

static void parse_input(Parser *parser) {
  expect_char(parser, '(');
  parse_file_list(parser, false);
}

static void parse_group(Parser *parser) {
  Location location = next_location(parser);
  add_input(parser, SCRIPT_GROUP_START, NULL, location);
  parse_input(parser);
  add_input(parser, SCRIPT_GROUP_END, NULL, location);
}

static void parse_named_input(Parser *parser, ScriptInputKind kind) {
  Location location = next_location(parser);
  add_input(parser, kind, parenthesized_name(parser, WORD_PATH), location);
}

// ---- MEMORY ----

const MemoryRegion *find_region(const Script *script, const char *name) {
  uintptr_t number = (uintptr_t)map_get(&script->region_indexes, name, strlen(name));
  return number ? &script->regions.items[number - 1] : NULL;
}

static void name_region(Script *script, const char *name, u32 index) {
  *map_slot(&script->region_indexes, name, strlen(name)) = (void *)(uintptr_t)(index + 1);
}

static void parse_region_attributes(Parser *parser, MemoryRegion *region) {
  static const char letters[] = "rwxail";
  static const u8 flags[] = {REGION_READ_ONLY, REGION_WRITABLE, REGION_CODE,
                             REGION_ALLOCATED, REGION_LOADED,   REGION_LOADED};
  bool negated = false;
  for (; !accept_char(parser, ')'); parser->at++) {
    const char *letter = memchr(letters, tolower((u8)*parser->at), LENGTH(flags));
    if (letter)
      *(negated ? &region->negated_attributes : &region->attributes) |= flags[letter - letters];
    else if (*parser->at == '!')
      negated = !negated;
    else if (*parser->at != '"')
      syntax_error(parser, "a region attribute (one of rwxail!) or `)'");
  }
}

static Expr *parse_region_bound(Parser *parser, const char *name, const char *shorter,
                                const char *shortest) {
  if (!accept_keyword(parser, name) && !accept_keyword(parser, shorter) &&
      !accept_keyword(parser, shortest))
    syntax_error(parser, name);
  expect_char(parser, '=');
  Expr *value = parse_expr(parser);
  accept_char(parser, ',');
  return value;
}

static void parse_region(Parser *parser, UNUSED void *context) {
  Script *script = parser->script;
  MemoryRegion region = {.location = next_location(parser)};
  region.name = expect_name(parser, WORD_NAME);
  if (accept_char(parser, '('))
    parse_region_attributes(parser, &region);
  expect_char(parser, ':');
  region.origin = parse_region_bound(parser, "ORIGIN", "org", "o");
  region.length = parse_region_bound(parser, "LENGTH", "len", "l");
  const MemoryRegion *earlier = find_region(script, region.name);
  if (earlier) {
    script_warning(region.location, "redeclaration of memory region `%s'", region.name);
    region.name = earlier->name;
    region.attributes |= earlier->attributes;
    region.negated_attributes |= earlier->negated_attributes;
    script->regions.items[earlier - script->regions.items] = region;
    return;
  }
  name_region(script, region.name, script->regions.count);
  VEC_PUSH(script->regions, region);
}

static void parse_memory(Parser *parser) {
  expect_char(parser, '{');
  parse_items(parser, '}', parse_region, NULL);
}

static void parse_region_alias(Parser *parser) {
  Script *script = parser->script;
  Location location = next_location(parser);
  expect_char(parser, '(');
  const char *alias = expect_name(parser, WORD_NAME);
  expect_char(parser, ',');
  const char *name = expect_name(parser, WORD_NAME);
  expect_char(parser, ')');
  if (equal_strings(alias, "*default*") || equal_strings(name, "*default*"))
    script_fatal(location, "alias for default memory region");
  if (find_region(script, alias))
    script_fatal(location, "redefinition of memory region alias `%s'", alias);
  const MemoryRegion *region = find_region(script, name);
  if (!region)
    script_fatal(location, "memory region `%s' for alias `%s' does not exist", name, alias);
  u32 index = (u32)(region - script->regions.items);
  name_region(script, alias, index);
  VEC_PUSH(script->region_aliases, (RegionAlias){alias, index});
}

// ---- PHDRS ----

static Expr *parse_phdr_type(Parser *parser) {
  static const NamedValue types[] = {
      {"PT_NULL", PT_NULL},
      {"PT_LOAD", PT_LOAD},
      {"PT_DYNAMIC", PT_DYNAMIC},
      {"PT_INTERP", PT_INTERP},
      {"PT_NOTE", PT_NOTE},
      {"PT_SHLIB", PT_SHLIB},
      {"PT_PHDR", PT_PHDR},
      {"PT_TLS", PT_TLS},
      {"PT_GNU_EH_FRAME", PT_GNU_EH_FRAME},
      {"PT_GNU_STACK", PT_GNU_STACK},
      {"PT_GNU_RELRO", PT_GNU_RELRO},
      {"PT_GNU_PROPERTY", PT_PROPERTY},
      {"PT_GNU_SFRAME", PT_SFRAME},
      {NULL, 0},
  };
  Expr *expr = parse_expr(parser);
  if (expr->kind != EXPR_SYMBOL)
    return expr;
  const NamedValue *type = find_keyword(types, (Word){expr->name, strlen(expr->name), false});
  if (!type)
    script_fatal(expr->location, "unknown phdr type `%s' (try integer literal)", expr->name);
  return number_expr(type->value);
}

static void parse_phdr(Parser *parser, UNUSED void *context) {
  PhdrDescription phdr = {.location = next_location(parser)};
  phdr.name = expect_name(parser, WORD_NAME);
  phdr.type = parse_phdr_type(parser);
  while (!accept_char(parser, ';')) {
    if (accept_keyword(parser, "FILEHDR"))
      phdr.has_file_header = true;
    else if (accept_keyword(parser, "PHDRS"))
      phdr.has_program_headers = true;
    else if (accept_keyword(parser, "AT"))
      phdr.load_address = parenthesized_expr(parser);
    else if (accept_keyword(parser, "FLAGS"))
      phdr.flags = parenthesized_expr(parser);
    else
      syntax_error(parser, "FILEHDR, PHDRS, AT, FLAGS or `;'");
  }
  VEC_PUSH(parser->script->phdrs, phdr);
  parser->script->has_phdrs = true;
}

static void parse_phdrs(Parser *parser) {
  expect_char(parser, '{');
  parse_items(parser, '}', parse_phdr, NULL);
}

// ---- The short commands ----

// "(a b, c)".
static void parse_name_list(Parser *parser, StringVec *names) {
  expect_char(parser, '(');
  while (!accept_char(parser, ')'))
    if (!accept_char(parser, ','))
      VEC_PUSH(*names, expect_name(parser, WORD_NAME));
}

static void parse_output_format(Parser *parser) {
  Location location = next_location(parser);
  StringVec names = {0};
  parse_name_list(parser, &names);
  if (names.count != 1 && names.count != 3)
    script_fatal(location, "syntax error: OUTPUT_FORMAT takes one name or three");
  if (parser->script->output_format)
    return;
  parser->script->output_format = names.items[0];
  parser->script->output_format_little = names.count == 3 ? names.items[2] : NULL;
}

static void parse_no_cross_refs(Parser *parser, bool only_to) {
  NoCrossRefs rule = {.only_to = only_to};
  parse_name_list(parser, &rule.sections);
  VEC_PUSH(parser->script->no_cross_refs, rule);
}

static void parse_insert(Parser *parser, Location location) {
  bool before = accept_keyword(parser, "BEFORE");
  if (!before && !accept_keyword(parser, "AFTER"))
    syntax_error(parser, "AFTER or BEFORE");
  Statement *statement =
      add_statement(parser, &parser->script->statements, STATEMENT_INSERT, location);
  statement->insert.section = expect_name(parser, WORD_PATH);
  statement->insert.before = before;
  parser->script->has_insert = true;
}

static void parse_features(Parser *parser) {
  Location location = next_location(parser);
  const char *at = parenthesized_name(parser, WORD_PATH);
  while (*(at += strspn(at, ", \t"))) {
    const char *feature = copy_string(at, strcspn(at, ", \t"));
    if (strcasecmp(feature, "SANE_EXPR") != 0)
      script_fatal(location, "unknown feature `%s'", feature);
    parser->script->sane_expressions = true;
    at += strlen(feature);
  }
}

static void parse_output(Parser *parser) {
  const char *path = parenthesized_name(parser, WORD_PATH);
  if (!parser->script->output_path)
    parser->script->output_path = path;
}

static void parse_command(Parser *parser, UNUSED void *context) {
  Script *script = parser->script;
  if (accept_assignment(parser, &script->statements))
    return;
  Location location = next_location(parser);
  Word word = next_word(parser, WORD_IDENTIFIER);
  if (word_is(word, "SECTIONS"))
    parse_sections_command(parser);
  else if (word_is(word, "INPUT"))
    parse_input(parser);
  else if (word_is(word, "GROUP"))
    parse_group(parser);
  else if (word_is(word, "SEARCH_DIR"))
    parse_named_input(parser, SCRIPT_SEARCH_DIR);
  else if (word_is(word, "STARTUP"))
    parse_named_input(parser, SCRIPT_STARTUP);
  else if (word_is(word, "TARGET"))
    parse_named_input(parser, SCRIPT_TARGET);
  else if (word_is(word, "ENTRY"))
    script->entry = parenthesized_name(parser, WORD_PATH);
  else if (word_is(word, "OUTPUT"))
    parse_output(parser);
  else if (word_is(word, "OUTPUT_FORMAT"))
    parse_output_format(parser);
  else if (word_is(word, "OUTPUT_ARCH"))
    script->output_arch = parenthesized_name(parser, WORD_PATH);
  else if (word_is(word, "MEMORY"))
    parse_memory(parser);
  else if (word_is(word, "REGION_ALIAS"))
    parse_region_alias(parser);
  else if (word_is(word, "PHDRS"))
    parse_phdrs(parser);
  else if (word_is(word, "VERSION"))
    parse_version_command(parser);
  else if (word_is(word, "EXTERN"))
    parse_name_list(parser, &script->externs);
  else if (word_is(word, "INSERT"))
    parse_insert(parser, location);
  else if (word_is(word, "NOCROSSREFS") || word_is(word, "NOCROSSREFS_TO"))
    parse_no_cross_refs(parser, word_is(word, "NOCROSSREFS_TO"));
  else if (word_is(word, "MAP"))
    script->map_path = parenthesized_name(parser, WORD_PATH);
  else if (word_is(word, "LD_FEATURE"))
    parse_features(parser);
  else if (word_is(word, "FORCE_COMMON_ALLOCATION"))
    script->force_common_allocation = true;
  else if (word_is(word, "INHIBIT_COMMON_ALLOCATION"))
    script->inhibit_common_allocation = true;
  else if (word_is(word, "FORCE_GROUP_ALLOCATION"))
    script->force_group_allocation = true;
  else if (word_is(word, "HLL") || word_is(word, "SYSLIB")) // GNU ld reads and ignores these four
    parse_name_list(parser, NEW(StringVec));
  else if (!word_is(word, "FLOAT") && !word_is(word, "NOFLOAT")) {
    parser->at = parser->source->text + location.offset;
    syntax_error(parser, "a command or an assignment");
  }
}

// ---- Whole scripts ----

static void parse_source(Script *script, const ScriptSource *source, bool is_implicit) {
  Parser parser = start_parser(script, source);
  parser.is_implicit = is_implicit;
  parse_items(&parser, 0, parse_command, NULL);
}

void parse_script(Script *script, const InputFile *file) {
  parse_source(script, source_of_file(file), false);
}

void parse_implicit_script(Script *script, const InputFile *file) {
  parse_source(script, source_of_file(file), true);
}

void parse_builtin_script(Script *script, const char *text) {
  ScriptSource *source = NEW(ScriptSource);
  *source = (ScriptSource){"built-in script", text, strlen(text), true};
  const char *entry = script->entry;
  parse_source(script, source, false);
  if (entry)
    script->entry = entry;
}
