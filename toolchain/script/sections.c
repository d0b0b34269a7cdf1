// Parsing the SECTIONS command: output sections, overlays and input section descriptions.

#include "script/parser.h"

#include <ctype.h>
#include <elf.h>

// ---- Input section descriptions ----

static FilePattern compile_file_pattern(const char *text) {
  const char *colon = strchr(text, ':');
  if (!colon)
    return (FilePattern){.text = text, .file = compile_glob(text)};
  return (FilePattern){
      .text = text,
      .has_colon = true,
      .archive = compile_glob(copy_string(text, (size_t)(colon - text))),
      .file = compile_glob(colon[1] ? colon + 1 : "*"),
  };
}

static SortKind nest_sorts(SortKind outer, SortKind inner) {
  if (outer == SORT_NAME && inner == SORT_ALIGNMENT)
    return SORT_NAME_ALIGNMENT;
  if (outer == SORT_ALIGNMENT && inner == SORT_NAME)
    return SORT_ALIGNMENT_NAME;
  return outer ? outer : inner;
}

// A file or section pattern, inside any SORT, REVERSE and EXCLUDE_FILE.
static SectionPattern parse_pattern(Parser *parser) {
  static const NamedValue wrappers[] = {
      {"SORT", SORT_NAME},
      {"SORT_BY_NAME", SORT_NAME},
      {"SORT_BY_ALIGNMENT", SORT_ALIGNMENT},
      {"SORT_BY_INIT_PRIORITY", SORT_INIT_PRIORITY},
      {"SORT_NONE", SORT_NONE},
      {"REVERSE", SORT_UNSPECIFIED},
      {NULL, 0},
  };
  SectionPattern pattern = {0};
  u32 open = 0;
  for (;;) {
    Word word = next_word(parser, WORD_PATTERN);
    const NamedValue *wrapper = isupper((u8)*word.text) ? find_keyword(wrappers, word) : NULL;
    if (wrapper) {
      expect_char(parser, '(');
      open++;
      pattern.sort = nest_sorts(pattern.sort, wrapper->value);
      pattern.reverse |= wrapper->value == SORT_UNSPECIFIED;
    } else if (word_is(word, "EXCLUDE_FILE")) {
      expect_char(parser, '(');
      do
        VEC_PUSH(pattern.excluded, compile_file_pattern(expect_name(parser, WORD_PATTERN)));
      while (!accept_char(parser, ')'));
    } else if (word.size || word.is_quoted) {
      pattern.name = compile_glob(word_string(word));
      break;
    } else {
      syntax_error(parser, "a file or section name");
    }
  }
  while (open--)
    expect_char(parser, ')');
  if (pattern.reverse && !pattern.sort)
    pattern.sort = SORT_NAME;
  return pattern;
}

static void parse_section_flags(Parser *parser, InputDescription *description) {
  static const NamedValue flags[] = {
      {"SHF_WRITE", SHF_WRITE},
      {"SHF_ALLOC", SHF_ALLOC},
      {"SHF_EXECINSTR", SHF_EXECINSTR},
      {"SHF_MERGE", SHF_MERGE},
      {"SHF_STRINGS", SHF_STRINGS},
      {"SHF_INFO_LINK", SHF_INFO_LINK},
      {"SHF_LINK_ORDER", SHF_LINK_ORDER},
      {"SHF_OS_NONCONFORMING", SHF_OS_NONCONFORMING},
      {"SHF_GROUP", SHF_GROUP},
      {"SHF_TLS", SHF_TLS},
      {"SHF_MASKOS", SHF_MASKOS},
      {"SHF_EXCLUDE", SHF_EXCLUDE},
      {NULL, 0},
  };
  do {
    bool forbidden = accept_char(parser, '!');
    Location location = next_location(parser);
    Word word = next_word(parser, WORD_IDENTIFIER);
    const NamedValue *flag = find_keyword(flags, word);
    if (!flag)
      script_fatal(location, "unrecognized INPUT_SECTION_FLAG %s", word_string(word));
    *(forbidden ? &description->forbidden_flags : &description->required_flags) |= flag->value;
  } while (accept_char(parser, '&'));
  expect_char(parser, ')');
}

static void parse_section_list(Parser *parser, InputDescription *description, char closer) {
  description->has_section_list = true;
  do
    VEC_PUSH(description->patterns, parse_pattern(parser));
  while (!accept_char(parser, closer));
}

static InputDescription *parse_input_description(Parser *parser) {
  InputDescription *description = NEW(InputDescription);
  description->keep = accept_call(parser, "KEEP");
  if (accept_call(parser, "INPUT_SECTION_FLAGS"))
    parse_section_flags(parser, description);
  // "[ .a .b ]" is an old spelling of "*(.a .b)".
  if (peek(parser) == '[' && !is_word_char(parser->at[1], WORD_PATTERN)) {
    parser->at++;
    description->file = compile_file_pattern("*");
    parse_section_list(parser, description, ']');
  } else {
    Location location = next_location(parser);
    SectionPattern file = parse_pattern(parser);
    if (file.sort > SORT_NAME)
      script_fatal(location, "syntax error: files can be sorted only by name");
    description->file = compile_file_pattern(file.name.text);
    description->excluded = file.excluded;
    description->sort_files = file.sort == SORT_NAME;
    description->reverse_files = file.reverse;
    if (accept_char(parser, '('))
      parse_section_list(parser, description, ')');
    else
      VEC_PUSH(description->patterns, (SectionPattern){.name = compile_glob("*")});
  }
  if (description->keep)
    expect_char(parser, ')');
  return description;
}

static void add_input_description(Parser *parser, void *list) {
  Location location = next_location(parser);
  InputDescription *description = parse_input_description(parser);
  const FilePattern *file = &description->file;
  if (!description->has_section_list && equal_strings(file->text, "CONSTRUCTORS")) {
    add_statement(parser, list, STATEMENT_CONSTRUCTORS, location);
    return;
  }
  add_statement(parser, list, STATEMENT_INPUT_SECTIONS, location)->input = description;
  if (!file->has_colon && file->file.kind == GLOB_EXACT)
    VEC_PUSH(parser->script->inputs, (ScriptInput){SCRIPT_NAMED_FILE, false, file->text, location});
}

// ---- The contents of an output section ----

static Bytes unescape(const char *text) {
  u8 *bytes = allocate(strlen(text) + 1), *out = bytes;
  while (*text) {
    u32 c = (u8)*text++;
    if (c == '\\' && *text) {
      c = (u8)*text++;
      if (c >= '0' && c <= '7') {
        c -= '0';
        for (u32 digits = 1; digits < 3 && c < 32 && *text >= '0' && *text <= '7'; digits++)
          c = c * 8 + (u32)(*text++ - '0');
      } else {
        c = c == 'n' ? '\n' : c == 'r' ? '\r' : c == 't' ? '\t' : c;
      }
    }
    *out++ = (u8)c;
  }
  return (Bytes){bytes, (size_t)(out - bytes) + 1};
}

static bool accept_content_keyword(Parser *parser, StatementList *list) {
  static const NamedValue data_sizes[] = {{"BYTE", 1}, {"SHORT", 2}, {"LONG", 4},
                                          {"QUAD", 8}, {"SQUAD", 8}, {NULL, 0}};
  Location location = next_location(parser);
  const char *start = parser->at;
  if (!isupper((u8)*start))
    return false;
  Word word = next_word(parser, WORD_PATTERN);
  const NamedValue *size = find_keyword(data_sizes, word);
  const char *version = parser->script->linker_version;
  if (size) {
    Statement *statement = add_statement(parser, list, STATEMENT_DATA, location);
    statement->data.value = parenthesized_expr(parser);
    statement->data.size = size->value;
    statement->data.is_signed = word_is(word, "SQUAD");
  } else if (word_is(word, "FILL")) {
    add_statement(parser, list, STATEMENT_FILL, location)->expr = parenthesized_expr(parser);
  } else if (word_is(word, "ASCIZ")) {
    const char *text = peek(parser) == '(' ? parenthesized_name(parser, WORD_PATTERN)
                                           : expect_name(parser, WORD_PATTERN);
    add_statement(parser, list, STATEMENT_STRING, location)->string = unescape(text);
  } else if (word_is(word, "LINKER_VERSION")) {
    if (version)
      add_statement(parser, list, STATEMENT_STRING, location)->string = unescape(version);
  } else if (word_is(word, "CREATE_OBJECT_SYMBOLS")) {
    add_statement(parser, list, STATEMENT_CONSTRUCTORS, location);
  } else {
    parser->at = start;
    return false;
  }
  return true;
}

static void parse_content(Parser *parser, void *list) {
  if (!accept_assignment(parser, list) && !accept_content_keyword(parser, list))
    add_input_description(parser, list);
}

// ---- Output sections ----

static Expr *parse_elf_type(Parser *parser) {
  static const NamedValue types[] = {
      {"SHT_PROGBITS", SHT_PROGBITS},
      {"SHT_STRTAB", SHT_STRTAB},
      {"SHT_NOTE", SHT_NOTE},
      {"SHT_NOBITS", SHT_NOBITS},
      {"SHT_INIT_ARRAY", SHT_INIT_ARRAY},
      {"SHT_FINI_ARRAY", SHT_FINI_ARRAY},
      {"SHT_PREINIT_ARRAY", SHT_PREINIT_ARRAY},
      {NULL, 0},
  };
  expect_char(parser, '=');
  Expr *expr = parse_expr(parser);
  if (expr->kind != EXPR_SYMBOL)
    return expr;
  const NamedValue *type = find_keyword(types, (Word){expr->name, strlen(expr->name), false});
  if (!type)
    script_fatal(expr->location, "invalid type `%s' for an output section", expr->name);
  return number_expr(type->value);
}

// Takes "(NOLOAD)" and its kin, but not an address in parentheses.
static bool accept_section_type(Parser *parser, OutputDescription *output) {
  const char *start = parser->at;
  if (!accept_char(parser, '('))
    return false;
  if (accept_keyword(parser, "NOLOAD")) {
    output->type = SECTION_NOLOAD;
  } else if (accept_keyword(parser, "DSECT") || accept_keyword(parser, "COPY") ||
             accept_keyword(parser, "INFO") || accept_keyword(parser, "OVERLAY")) {
    output->type = SECTION_NOALLOC;
  } else if (accept_keyword(parser, "TYPE")) {
    output->elf_type = parse_elf_type(parser);
  } else if (accept_keyword(parser, "READONLY")) {
    output->read_only = true;
    if (accept_char(parser, '(')) {
      if (!accept_keyword(parser, "TYPE"))
        syntax_error(parser, "TYPE");
      output->elf_type = parse_elf_type(parser);
      expect_char(parser, ')');
    }
  } else if (peek(parser) != ')') {
    parser->at = start;
    return false;
  }
  expect_char(parser, ')');
  return true;
}

static Expr *optional_call(Parser *parser, const char *keyword) {
  return accept_keyword(parser, keyword) ? parenthesized_expr(parser) : NULL;
}

static void parse_address_and_type(Parser *parser, OutputDescription *output) {
  if (peek(parser) != ':' && !accept_section_type(parser, output)) {
    output->address = optional_call(parser, "BIND");
    if (output->address)
      optional_call(parser, "BLOCK");
    else
      output->address = parse_expr(parser);
    accept_section_type(parser, output);
  }
  expect_char(parser, ':');
}

static void parse_attributes(Parser *parser, OutputDescription *output) {
  while (!accept_char(parser, '{')) {
    if (accept_keyword(parser, "AT"))
      output->load_address = parenthesized_expr(parser);
    else if (accept_keyword(parser, "ALIGN"))
      output->alignment = parenthesized_expr(parser);
    else if (accept_keyword(parser, "ALIGN_WITH_INPUT"))
      output->align_with_input = true;
    else if (accept_keyword(parser, "SUBALIGN"))
      output->subalignment = parenthesized_expr(parser);
    else if (accept_keyword(parser, "ONLY_IF_RO"))
      output->constraint = ONLY_IF_RO;
    else if (accept_keyword(parser, "ONLY_IF_RW"))
      output->constraint = ONLY_IF_RW;
    else if (accept_keyword(parser, "SPECIAL"))
      output->constraint = ONLY_IF_SPECIAL;
    else
      syntax_error(parser, "`{'");
  }
}

// ">region AT>region :phdr =fill".
static void parse_placement(Parser *parser, OutputDescription *output) {
  if (accept_char(parser, '>'))
    output->region = expect_name(parser, WORD_NAME);
  Location location = next_location(parser);
  if (accept_keyword(parser, "AT")) {
    expect_char(parser, '>');
    output->load_region = expect_name(parser, WORD_NAME);
    if (output->load_address)
      script_fatal(location, "section has both a load address and a load region");
  }
  while (accept_char(parser, ':'))
    VEC_PUSH(output->phdrs, expect_name(parser, WORD_NAME));
  if (accept_char(parser, '='))
    output->fill = parse_expr(parser);
}

static OutputDescription *start_output(Parser *parser, StatementList *list) {
  Location location = next_location(parser);
  Word name = next_word(parser, WORD_PATH);
  if (!name.is_quoted && name.size && name.text[name.size - 1] == ':' && peek(parser) != ':')
    parser->at = name.text + --name.size;
  if (!name.size && !name.is_quoted)
    syntax_error(parser, "an output section or an assignment");
  OutputDescription *output = NEW(OutputDescription);
  output->name = word_string(name);
  output->is_discard = equal_strings(output->name, "/DISCARD/");
  add_statement(parser, list, STATEMENT_OUTPUT_SECTION, location)->output = output;
  return output;
}

static void parse_output_section(Parser *parser) {
  Location location = next_location(parser);
  OutputDescription *output = start_output(parser, &parser->script->statements);
  parse_address_and_type(parser, output);
  parse_attributes(parser, output);
  if (output->align_with_input && output->alignment)
    script_fatal(location, "align with input and explicit align specified");
  parse_items(parser, '}', parse_content, &output->body);
  parse_placement(parser, output);
}

// ---- Overlays ----

static Expr *load_end(const char *section, Location location) {
  return binary_expr(EXPR_ADD, named_expr(EXPR_LOADADDR, section, location),
                     named_expr(EXPR_SIZEOF, section, location), location);
}

static void provide_load_symbol(Parser *parser, const char *prefix, const char *section,
                                Expr *value) {
  Buffer name = {0};
  buffer_add_string(&name, prefix);
  for (; *section; section++)
    if (isalnum((u8)*section) || *section == '_')
      buffer_add(&name, section, 1);
  add_statement(parser, &parser->script->statements, STATEMENT_ASSIGNMENT, value->location)
      ->assignment = (Assignment){.name = name.data, .value = value, .provide = true};
}

static OutputDescription *parse_overlay_member(Parser *parser) {
  Location location = next_location(parser);
  OutputDescription *output = start_output(parser, &parser->script->statements);
  expect_char(parser, '{');
  parse_items(parser, '}', parse_content, &output->body);
  parse_placement(parser, output);
  accept_char(parser, ',');
  provide_load_symbol(parser, "__load_start_", output->name,
                      named_expr(EXPR_LOADADDR, output->name, location));
  provide_load_symbol(parser, "__load_stop_", output->name, load_end(output->name, location));
  return output;
}

// Gives the members of an overlay their addresses and what they have in common.
static void chain_overlay(OutputDescription **members, u32 count, const OutputDescription *common,
                          Location location) {
  Expr *start = named_expr(EXPR_ADDR, members[0]->name, location), *largest = NULL;
  for (u32 i = 0; i < count; i++) {
    OutputDescription *output = members[i];
    output->overlay = i ? OVERLAY_LATER : OVERLAY_FIRST;
    output->address = i ? start : common->address;
    if (!common->load_region)
      output->load_address = i ? load_end(members[i - 1]->name, location) : common->load_address;
    output->subalignment = common->subalignment;
    output->region = common->region;
    output->load_region = common->load_region;
    if (!output->fill)
      output->fill = common->fill;
    if (!output->phdrs.count)
      output->phdrs = common->phdrs;
    Expr *size = named_expr(EXPR_SIZEOF, output->name, location);
    largest = largest ? binary_expr(EXPR_MAX, largest, size, location) : size;
  }
  members[count - 1]->overlay_end = binary_expr(EXPR_ADD, start, largest, location);
}

static void parse_overlay(Parser *parser) {
  Location location = next_location(parser);
  OutputDescription common = {0};
  VEC(OutputDescription *) members = {0};
  NoCrossRefs apart = {0};
  if (peek(parser) != ':')
    common.address = parse_expr(parser);
  expect_char(parser, ':');
  bool forbids_references = accept_keyword(parser, "NOCROSSREFS");
  common.load_address = optional_call(parser, "AT");
  common.subalignment = optional_call(parser, "SUBALIGN");
  expect_char(parser, '{');
  while (!accept_char(parser, '}')) {
    OutputDescription *member = parse_overlay_member(parser);
    VEC_PUSH(members, member);
    VEC_PUSH(apart.sections, member->name);
  }
  parse_placement(parser, &common);
  if (!members.count)
    return;
  chain_overlay(members.items, members.count, &common, location);
  if (forbids_references)
    VEC_PUSH(parser->script->no_cross_refs, apart);
}

// ---- SECTIONS ----

static void parse_sections_item(Parser *parser, UNUSED void *context) {
  if (accept_assignment(parser, &parser->script->statements))
    return;
  if (accept_keyword(parser, "ENTRY")) {
    parser->script->entry = parenthesized_name(parser, WORD_PATH);
  } else if (accept_keyword(parser, "OVERLAY")) {
    parse_overlay(parser);
  } else if (accept_keyword(parser, "GROUP")) { // from System V; its address means nothing
    parse_address_and_type(parser, NEW(OutputDescription));
    enter_nesting(parser);
    expect_char(parser, '{');
    parse_items(parser, '}', parse_sections_item, NULL);
    leave_nesting(parser);
  } else {
    parse_output_section(parser);
  }
}

void parse_sections_command(Parser *parser) {
  parser->script->has_sections = true;
  parser->in_sections = true;
  expect_char(parser, '{');
  parse_items(parser, '}', parse_sections_item, NULL);
  parser->in_sections = false;
}

static void parse_ordering_item(Parser *parser, void *list) {
  OutputDescription *output = start_output(parser, list);
  expect_char(parser, ':');
  expect_char(parser, '{');
  parse_items(parser, '}', add_input_description, &output->body);
}

void parse_section_ordering(Script *script, const InputFile *file, StatementList *list) {
  Parser parser = start_parser(script, source_of_file(file));
  parser.in_sections = true;
  parse_items(&parser, 0, parse_ordering_item, list);
}
