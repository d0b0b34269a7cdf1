// What each row of the option table does to the command line's state.
#include "driver/option.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

static _Noreturn void reject_value(const OptionUse *use, const char *expected) {
  fatal("%.*s: invalid argument '%s'; expected %s", (int)strcspn(use->spelling, "="), use->spelling,
        use->value, expected);
}

static void *field_of(CommandLine *line, const OptionUse *use) {
  return (char *)line + use->option->field;
}

static void store(CommandLine *line, const OptionUse *use, u64 value) {
  put_bytes(field_of(line, use), use->option->field_size, value);
}

// `text` is the value or its end.
static u64 parse_number(const OptionUse *use, const char *text, int base) {
  char *end = NULL;
  errno = 0;
  u64 number = strtoull(text, &end, base);
  if (end == text || *end || errno)
    reject_value(use, base == 16 ? "a hexadecimal number" : "a number");
  return number;
}

// The value's position among the words that the table lists as the argument.
static u32 parse_choice(const OptionUse *use) {
  const char *words = use->option->argument + (use->option->argument[0] == '[');
  for (u32 position = 0; *words; position++) {
    size_t size = strcspn(words, "|]");
    if (strncasecmp(words, use->value, size) == 0 && !use->value[size])
      return position;
    words += size + (words[size] != 0);
  }
  reject_value(use, use->option->argument);
}

static u32 hex_digit(char c) {
  return isdigit((u8)c) ? (u32)(c - '0') : (u32)(tolower((u8)c) - 'a' + 10);
}

static bool is_hex_pair(const char *text) {
  return isxdigit((u8)text[0]) && isxdigit((u8)text[1]);
}

static void add_hex_pair(Buffer *buffer, const char *text) {
  buffer_add(buffer, &(u8){(u8)(hex_digit(text[0]) << 4 | hex_digit(text[1]))}, 1);
}

// ---- For any field ----

void set_value(CommandLine *line, const OptionUse *use) {
  store(line, use, use->option->value);
}

void set_string(CommandLine *line, const OptionUse *use) {
  *(const char **)field_of(line, use) = use->value;
}

void add_string(CommandLine *line, const OptionUse *use) {
  StringVec *strings = field_of(line, use);
  VEC_PUSH(*strings, use->value);
}

void remove_string(CommandLine *line, const OptionUse *use) {
  StringVec *strings = field_of(line, use);
  u32 kept = 0;
  VEC_FOR_EACH (string, *strings)
    if (!equal_strings(*string, use->value))
      strings->items[kept++] = *string;
  strings->count = kept;
}

// At colons, and at the character that the row has as its value.
void add_split(CommandLine *line, const OptionUse *use) {
  const char separators[] = {':', (char)use->option->value, 0};
  StringVec *strings = field_of(line, use);
  for (const char *at = use->value; *(at += strspn(at, separators));) {
    size_t size = strcspn(at, separators);
    VEC_PUSH(*strings, copy_string(at, size));
    at += size;
  }
}

void add_joined(CommandLine *line, const OptionUse *use) {
  const char **joined = field_of(line, use);
  if (!*joined)
    *joined = use->value;
  else if (!strstr(format_string(":%s:", *joined), format_string(":%s:", use->value)))
    *joined = format_string("%s:%s", *joined, use->value);
}

void set_number(CommandLine *line, const OptionUse *use) {
  u64 number = parse_number(use, use->value, 0);
  u64 limit = use->option->value ? use->option->value : ~0ULL >> (64 - 8 * use->option->field_size);
  if (number > limit)
    reject_value(use, format_string("at most %llu", limit));
  store(line, use, number);
}

void set_optional_number(CommandLine *line, const OptionUse *use) {
  *(OptionalNumber *)field_of(line, use) = (OptionalNumber){parse_number(use, use->value, 0), true};
}

void set_choice(CommandLine *line, const OptionUse *use) {
  store(line, use, use->option->value + (use->value ? parse_choice(use) : 0));
}

void set_report_level(CommandLine *line, const OptionUse *use) {
  store(line, use, use->value ? REPORT_NONE + parse_choice(use) : REPORT_WARNING);
}

void count_option(CommandLine *line, const OptionUse *use) {
  ++*(u32 *)field_of(line, use);
}

void ignore_option(UNUSED CommandLine *line, UNUSED const OptionUse *use) {}

void refuse_option(UNUSED CommandLine *line, const OptionUse *use) {
  fatal("%s is not supported: %s", use->spelling, use->option->help);
}

// ---- Inputs ----

void add_input(CommandLine *line, InputKind kind, const char *name) {
  Options *options = &line->options;
  options->has_script |= kind == INPUT_SCRIPT;
  VEC_PUSH(options->inputs, (InputSpec){kind, line->state, name, options->library_paths.count});
}

void add_input_option(CommandLine *line, const OptionUse *use) {
  add_input(line, (InputKind)use->option->value, use->value);
}

void add_just_symbols(CommandLine *line, const OptionUse *use) {
  struct stat status;
  if (stat(use->value, &status) == 0 && !S_ISDIR(status.st_mode))
    add_input(line, INPUT_JUST_SYMBOLS, use->value);
  else
    add_rpath(line, use);
}

void start_group(CommandLine *line, UNUSED const OptionUse *use) {
  if (++line->open_groups > MAX_SCRIPT_NESTING)
    fatal("groups nest more than %d deep", MAX_SCRIPT_NESTING);
  add_input(line, INPUT_GROUP_START, NULL);
}

void end_group(CommandLine *line, UNUSED const OptionUse *use) {
  if (!line->open_groups)
    fatal("group ended before it began (--help for usage)");
  line->open_groups--;
  add_input(line, INPUT_GROUP_END, NULL);
}

void push_state(CommandLine *line, UNUSED const OptionUse *use) {
  VEC_PUSH(line->saved_states, line->state);
}

void pop_state(CommandLine *line, UNUSED const OptionUse *use) {
  if (!line->saved_states.count)
    fatal("no state pushed before popping");
  line->state = line->saved_states.items[--line->saved_states.count];
}

void set_hpux_mode(CommandLine *line, const OptionUse *use) {
  line->state.static_only = parse_choice(use) == 0;
}

void set_input_format(CommandLine *line, const OptionUse *use) {
  line->state.binary = equal_strings(use->value, "binary");
  if (!line->state.binary && !equal_strings(use->value, "default") &&
      !equal_strings(use->value, "elf") && !target_for_format(use->value))
    reject_value(use, "binary, default or an ELF format that --help lists");
}

static void remap(CommandLine *line, const char *pattern, const char *replacement) {
  bool drops = equal_strings(replacement, "/dev/null") || equal_strings(replacement, "NUL");
  VEC_PUSH(line->options.remaps, (InputRemap){pattern, drops ? NULL : replacement});
}

void add_remap(CommandLine *line, const OptionUse *use) {
  const char *equals = strchr(use->value, '=');
  if (!equals)
    reject_value(use, use->option->argument);
  remap(line, copy_string(use->value, (size_t)(equals - use->value)), equals + 1);
}

// Each line is "PATTERN=FILE" or "PATTERN FILE", and # starts a comment.
void add_remap_file(CommandLine *line, const OptionUse *use) {
  const InputFile *file = open_input(use->value);
  if (!file)
    fatal("cannot read %s: %s", use->value, strerror(errno));
  char *rest = input_text(file, NULL);
  for (u32 number = 1; rest; number++) {
    char *text = strsep(&rest, "\n");
    *strchrnul(text, '#') = 0;
    char *position = NULL;
    const char *pattern = strtok_r(text, " \t\r=", &position);
    const char *replacement = pattern ? strtok_r(NULL, " \t\r=", &position) : NULL;
    if (pattern && !replacement)
      fatal("%s:%u: expected PATTERN=FILE", use->value, number);
    if (pattern)
      remap(line, pattern, replacement);
  }
}

void add_plugin(CommandLine *line, const OptionUse *use) {
  VEC_PUSH(line->options.plugins, (PluginSpec){.path = use->value});
}

void add_plugin_argument(CommandLine *line, const OptionUse *use) {
  if (!line->options.plugins.count)
    fatal("%s: no -plugin comes before it", use->spelling);
  VEC_PUSH(line->options.plugins.items[line->options.plugins.count - 1].arguments, use->value);
}

// LLVM's plugin has lld's settings under the same names, less "thinlto-" or "lto-".
void add_lto_argument(CommandLine *line, const OptionUse *use) {
  const char *name = strstr(use->spelling, "lto-") + strlen("lto-");
  int size = (int)strcspn(name, "=");
  VEC_PUSH(line->lto_arguments,
           use->value ? format_string("%.*s=%s", size, name, use->value) : name);
}

// ---- The output ----

void set_kind(CommandLine *line, const OptionUse *use) {
  OutputKind kind = (OutputKind)use->option->value;
  if (kind == OUTPUT_RELOCATABLE) {
    line->wants_relocatable = true;
    line->state.static_only = true;
    if (line->options.kind == OUTPUT_SHARED)
      return;
  } else if (kind == OUTPUT_EXECUTABLE && line->wants_relocatable) {
    return;
  }
  line->options.kind = kind;
}

void set_small_data_size(CommandLine *line, const OptionUse *use) {
  if (use->value)
    parse_number(use, use->value, 0);
  else
    line->options.kind = OUTPUT_SHARED;
}

void set_magic(CommandLine *line, const OptionUse *use) {
  line->options.magic = (Magic)use->option->value;
  line->state.static_only = true;
}

void set_build_id(CommandLine *line, const OptionUse *use) {
  Options *options = &line->options;
  if (!use->value || equal_strings(use->value, "tree")) {
    options->build_id = BUILD_ID_SHA1;
  } else if (strncasecmp(use->value, "0x", 2) != 0) {
    options->build_id = (BuildIdStyle)parse_choice(use);
  } else {
    Buffer bytes = {0};
    const char *at = use->value + 2;
    for (; is_hex_pair(at += strspn(at, "-:")); at += 2)
      add_hex_pair(&bytes, at);
    if (*at || !bytes.size)
      reject_value(use, "pairs of hexadecimal digits");
    options->build_id = BUILD_ID_HEX;
    options->build_id_bytes = (Bytes){(const u8 *)bytes.data, bytes.size};
  }
}

// The escapes carry JSON through a shell and through -Wl, which splits at commas.
void set_package_metadata(CommandLine *line, const OptionUse *use) {
  static const char *const escapes[] = {",%[comma]", "{%[lbrace]", "}%[rbrace]", "\"%[quot]",
                                        " %[space]"};
  Buffer text = {0};
  for (const char *at = use->value; at && *at;) {
    size_t i = 0;
    while (i < LENGTH(escapes) && !starts_with(at, escapes[i] + 1))
      i++;
    if (i < LENGTH(escapes)) {
      buffer_add(&text, escapes[i], 1);
      at += strlen(escapes[i] + 1);
    } else if (*at == '%' && is_hex_pair(at + 1)) {
      add_hex_pair(&text, at + 1);
      at += 3;
    } else {
      buffer_add(&text, at++, 1);
    }
  }
  line->options.package_metadata = text.data;
}

void set_compression(CommandLine *line, const OptionUse *use) {
  static const DebugCompression kinds[] = {COMPRESS_NONE, COMPRESS_ZLIB, COMPRESS_ZLIB_GNU,
                                           COMPRESS_ZLIB, COMPRESS_ZSTD};
  line->options.compress_debug_sections = kinds[parse_choice(use)];
}

void set_unresolved(CommandLine *line, const OptionUse *use) {
  enum { IGNORE_ALL, REPORT_ALL, IGNORE_IN_OBJECTS, IGNORE_IN_LIBRARIES };
  u32 method = parse_choice(use);
  line->options.report_undefined_in_objects =
      method == REPORT_ALL || method == IGNORE_IN_LIBRARIES ? TRI_YES : TRI_NO;
  line->options.report_undefined_in_shared =
      method == REPORT_ALL || method == IGNORE_IN_OBJECTS ? TRI_YES : TRI_NO;
}

// Nothing outside the group can supply a symbol, so every one must be defined.
void set_group(CommandLine *line, UNUSED const OptionUse *use) {
  line->options.bgroup = true;
  line->options.report_undefined_in_objects = TRI_YES;
  line->options.report_undefined_in_shared = TRI_YES;
}

void set_dynamic_linker(CommandLine *line, const OptionUse *use) {
  line->options.dynamic_linker = use->value;
  line->options.no_dynamic_linker = false;
}

void add_rpath(CommandLine *line, const OptionUse *use) {
  void **seen = map_slot(&line->rpaths, use->value, strlen(use->value));
  if (!*seen)
    buffer_printf(&line->rpath, line->rpath.data ? ":%s" : "%s", use->value);
  *seen = line;
}

// ---- Layout ----

// A later address for the same name replaces the earlier one.
#define SET_START(starts, start)                                                                   \
  do {                                                                                             \
    u32 i = 0;                                                                                     \
    while (i < (starts).count && !equal_strings((starts).items[i].name, (start).name))             \
      i++;                                                                                         \
    if (i == (starts).count)                                                                       \
      VEC_PUSH(starts, start);                                                                     \
    (starts).items[i] = (start);                                                                   \
  } while (0)

// The name in "NAME=VALUE". The value starts after it and the sign.
static const char *name_before_equals(const OptionUse *use) {
  size_t size = strcspn(use->value, "=");
  if (!size || !use->value[size])
    reject_value(use, use->option->argument);
  return copy_string(use->value, size);
}

void add_section_start(CommandLine *line, const OptionUse *use) {
  const char *name = name_before_equals(use);
  SectionStart start = {name, parse_number(use, use->value + strlen(name) + 1, 16)};
  SET_START(line->options.section_starts, start);
}

static u64 parse_alignment(const OptionUse *use, const char *text) {
  u64 size = parse_number(use, text, 0);
  if (!is_power_of_two(size))
    reject_value(use, "a size, which must be a power of 2");
  return size;
}

void add_section_alignment(CommandLine *line, const OptionUse *use) {
  const char *name = name_before_equals(use);
  VEC_PUSH(line->options.section_alignments,
           (SectionAlignment){name, parse_alignment(use, use->value + strlen(name) + 1)});
}

void set_shuffle(CommandLine *line, const OptionUse *use) {
  line->options.shuffle = SHUFFLE_SEEDED;
  line->options.shuffle_seed = use->value ? parse_number(use, use->value, 0) : clock_nanoseconds();
}

// The row's first name is "T" and the segment's. -Ttext, -Tdata and -Tbss also move a section.
void add_segment_start(CommandLine *line, const OptionUse *use) {
  const char *name = use->option->names + 1;
  SectionStart start = {copy_string(name, strcspn(name, " ")), parse_number(use, use->value, 16)};
  SET_START(line->options.segment_starts, start);
  if (ends_with(start.name, "-segment"))
    return;
  start.name = format_string(".%s", start.name);
  SET_START(line->options.section_starts, start);
}

void add_unique(CommandLine *line, const OptionUse *use) {
  if (use->value)
    VEC_PUSH(line->options.unique_sections, use->value);
  else
    line->options.unique_orphans = true;
}

void set_page_size(CommandLine *line, const OptionUse *use) {
  store(line, use, parse_alignment(use, use->value));
}

// ---- One ISA each ----

void set_fix_843419(CommandLine *line, const OptionUse *use) {
  line->options.fix_cortex_a53_843419 =
      use->value ? (Fix843419)(FIX_843419_ADR + parse_choice(use)) : FIX_843419_FULL;
}

void set_lam_report(CommandLine *line, const OptionUse *use) {
  line->options.z.lam_u48_report = (ReportLevel)(REPORT_NONE + parse_choice(use));
  line->options.z.lam_u57_report = line->options.z.lam_u48_report;
}

void set_call_nop(CommandLine *line, const OptionUse *use) {
  bool is_suffix = starts_with(use->value, "suffix-");
  if (!is_suffix && !starts_with(use->value, "prefix-"))
    reject_value(use, use->option->argument);
  const char *padding = strchr(use->value, '-') + 1;
  u64 byte = equal_strings(padding, is_suffix ? "nop" : "addr") ? (is_suffix ? 0x90 : 0x67)
                                                                : parse_number(use, padding, 0);
  line->options.z.call_nop_byte = (u8)byte;
  line->options.z.call_nop_is_suffix = is_suffix;
}

// ---- Messages, reports and threads ----

void set_warn_execstack(CommandLine *line, const OptionUse *use) {
  line->options.warn_execstack = TRI_YES;
  line->options.warn_execstack_objects = use->option->value;
}

void silence_warnings(CommandLine *line, UNUSED const OptionUse *use) {
  line->diagnostics.no_warnings = true;
  line->diagnostics.fatal_warnings = false;
}

void set_demangling(CommandLine *line, const OptionUse *use) {
  line->diagnostics.keep_mangled = use->value && parse_choice(use) == 0;
}

void set_color(CommandLine *line, const OptionUse *use) {
  line->color = use->value ? (ColorMode)parse_choice(use) : COLOR_ALWAYS;
}

void set_map(CommandLine *line, UNUSED const OptionUse *use) {
  line->options.map_path = "-";
}

void set_verbose(CommandLine *line, const OptionUse *use) {
  u64 level = use->value ? parse_number(use, use->value, 0) : 1;
  line->options.verbose = level > 1 ? 2 : 1;
}

// The empty name stands for one made from the output's, which may come later.
void set_time_trace(CommandLine *line, const OptionUse *use) {
  line->options.time_trace = use->value ? use->value : "";
}

void set_threads(CommandLine *line, const OptionUse *use) {
  u64 count = use->value ? parse_number(use, use->value, 10) : 0;
  if (use->value && (!count || count > UINT32_MAX))
    reject_value(use, "a positive number");
  line->options.threads = (u32)count;
}
