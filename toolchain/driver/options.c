// Reads the command line against the option table, with the spellings that GNU ld allows.
#include "driver/option.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

// ---- Finding an option ----

enum { MAX_NAMES = 512, INITIALS = 128 };

// The long names, chained by first letter, and the one-letter names. Entry 0 ends a chain.
typedef struct {
  struct {
    const char *text;
    u16 size;
    u16 row;
    u16 next;
  } names[MAX_NAMES];
  u16 first_name[INITIALS];
  u16 letter_row[INITIALS];
} NameIndex;

static void index_names(NameIndex *index) {
  memset(index->first_name, 0, sizeof(index->first_name));
  memset(index->letter_row, 0, sizeof(index->letter_row));
  u16 count = 0;
  for (u32 row = 0; row < option_table.count; row++) {
    for (const char *name = option_table.rows[row].names; name && *name;) {
      u16 size = (u16)(strchrnul(name, ' ') - name);
      u8 initial = (u8)name[0];
      if (size == 1) {
        index->letter_row[initial] = (u16)row;
      } else {
        if (++count == MAX_NAMES)
          fatal("the option table has outgrown its index");
        index->names[count].text = name;
        index->names[count].size = size;
        index->names[count].row = (u16)row;
        index->names[count].next = index->first_name[initial];
        index->first_name[initial] = count;
      }
      name += size + (name[size] == ' ');
    }
  }
}

// The option with this name, or else the only one that it abbreviates.
static const Option *find_long(const NameIndex *index, const char *argument, u32 dashes) {
  const char *name = argument + dashes;
  size_t size = strcspn(name, "=");
  const Option *abbreviated = NULL;
  bool is_ambiguous = false;
  for (u16 i = index->first_name[(u8)name[0] % INITIALS]; i; i = index->names[i].next) {
    if (index->names[i].size < size || memcmp(index->names[i].text, name, size) != 0)
      continue;
    const Option *option = &option_table.rows[index->names[i].row];
    if (dashes == 1 && option->style == OPTION_TWO_DASHES)
      continue;
    if (index->names[i].size == size)
      return option;
    if (option->style == OPTION_EXTENSION || (dashes == 1 && name[0] == 'o'))
      continue;
    is_ambiguous |= abbreviated && abbreviated != option;
    abbreviated = option;
  }
  if (is_ambiguous && dashes == 2)
    fatal("option '%s' is ambiguous", argument);
  return is_ambiguous ? NULL : abbreviated;
}

static bool needs_value(const Option *option) {
  return option->argument && option->argument[0] != '[';
}

// Leaves `value` NULL if it is not in the same argument.
static OptionUse recognize(const NameIndex *index, const char *argument) {
  u32 dashes = argument[1] == '-' ? 2 : 1;
  const char *name = argument + dashes;
  // -lNAME is a library whatever it spells.
  bool may_be_long = dashes == 2 || (name[1] && name[0] != 'l');
  const Option *option = may_be_long ? find_long(index, argument, dashes) : NULL;
  if (option) {
    const char *equals = strchr(name, '=');
    if (equals && !option->argument)
      fatal("option '%s' takes no argument", argument);
    return (OptionUse){option, argument, equals ? equals + 1 : NULL};
  }
  u16 row = dashes == 1 && (u8)name[0] < INITIALS ? index->letter_row[(u8)name[0]] : 0;
  option = &option_table.rows[row];
  if (!row || (name[1] && !option->argument))
    fatal("unrecognized option '%s'\nuse the --help option for usage information", argument);
  return (OptionUse){option, argument, name[1] ? name + 1 : NULL};
}

static void apply(CommandLine *line, const OptionUse *use) {
  if (use->option->machine)
    VEC_PUSH(line->target_specific, *use);
  use->option->action(line, use);
}

void apply_keyword(CommandLine *line, const OptionUse *use) {
  const char *equals = strchrnul(use->value, '=');
  size_t size = (size_t)(equals - use->value);
  for (const Option *row = keyword_table.rows; row < keyword_table.rows + keyword_table.count;
       row++) {
    if (!row->names || row->names[0] != use->value[0] ||
        strncmp(row->names, use->value, size) != 0 || row->names[size])
      continue;
    if (*equals ? !row->argument : needs_value(row))
      break;
    apply(line, &(OptionUse){row, format_string("-z %s", use->value), *equals ? equals + 1 : NULL});
    return;
  }
  VEC_PUSH(line->unknown_keywords, use->value);
}

static void read_arguments(CommandLine *line) {
  NameIndex index;
  index_names(&index);
  const StringVec *arguments = &line->options.arguments;
  for (u32 i = 0; i < arguments->count && !line->request; i++) {
    const char *argument = arguments->items[i];
    if (argument[0] != '-' || !argument[1]) {
      add_input(line, INPUT_FILE, argument);
      continue;
    }
    if (equal_strings(argument, "--"))
      break;
    OptionUse use = recognize(&index, argument);
    const char *next = i + 1 < arguments->count ? arguments->items[i + 1] : NULL;
    // -G takes the next argument only if that is a number.
    bool takes_next = needs_value(use.option) || (use.option->action == set_small_data_size &&
                                                  next && *next >= '0' && *next <= '9');
    if (!use.value && takes_next) {
      if (!next)
        fatal("option '%s' is missing its argument", argument);
      use.value = next;
      i++;
    }
    apply(line, &use);
  }
}

// ---- What can be judged only when every option is known ----

// Plain `ld` without -m serves every ISA, so it takes the options of each.
static void check_target_options(CommandLine *line, const Target *target) {
  VEC_FOR_EACH (use, line->target_specific) {
    if (!target || target_has_option(target, use->option))
      continue;
    if (!starts_with(use->spelling, "-z "))
      fatal("unrecognized option '%s' for %s", use->spelling, target->emulations[0]);
    report_warning("%s ignored", use->spelling);
    memset((char *)line + use->option->field, 0, use->option->field_size);
  }
  VEC_FOR_EACH (keyword, line->unknown_keywords)
    report_warning("-z %s ignored", *keyword);
}

// Buildroot and OpenEmbedded search their logs for these words.
static void check_poisoned_paths(const Options *options) {
  static const char *const poisoned[] = {"/lib", "/usr/lib", "/usr/local/lib", "/usr/X11R6/lib"};
  if (options->poison_system_directories < REPORT_WARNING)
    return;
  VEC_FOR_EACH (path, options->library_paths)
    for (size_t i = 0; i < LENGTH(poisoned); i++)
      if (starts_with(*path, poisoned[i]))
        (options->poison_system_directories == REPORT_ERROR ? report_error : report_warning)(
            "library search path \"%s\" is unsafe for cross-compilation", *path);
}

static void check_combinations(const CommandLine *line) {
  const Options *options = &line->options;
  if (line->wants_relocatable && options->kind != OUTPUT_RELOCATABLE)
    fatal("-r and %s may not be used together", options->kind == OUTPUT_PIE ? "-pie" : "-shared");
  if (options->kind != OUTPUT_SHARED) {
    if (options->filter)
      fatal("-F may not be used without -shared");
    if (options->auxiliary.count)
      fatal("-f may not be used without -shared");
    if (options->define_common == TRI_NO)
      fatal("--no-define-common may not be used without -shared");
  }
  if (options->kind == OUTPUT_RELOCATABLE && options->z.nosectionheader)
    fatal("-r and -z nosectionheader may not be used together");
  if (options->execute_only && options->magic != MAGIC_PAGED)
    fatal("--execute-only may not be used with -n or -N");
  if (options->z.max_page_size && options->z.common_page_size > options->z.max_page_size)
    fatal("common page size (%#llx) > maximum page size (%#llx)", options->z.common_page_size,
          options->z.max_page_size);
}

static const char *nonempty_variable(const char *name) {
  const char *value = getenv(name);
  return value && *value ? value : NULL;
}

static void settle_paths(CommandLine *line) {
  Options *options = &line->options;
  if (equal_strings(options->sysroot, "/"))
    options->sysroot = "";
  options->rpath = line->rpath.data ? line->rpath.data : nonempty_variable("LD_RUN_PATH");
  options->rpath_from_environment = options->rpath && !line->rpath.data;
}

static void settle_options(CommandLine *line) {
  Options *options = &line->options;
  if (line->open_groups)
    report_note("missing --end-group; added as last command line option");
  for (; line->open_groups; line->open_groups--)
    add_input(line, INPUT_GROUP_END, NULL);
  options->final_state = line->state;
  if (options->plugins.count)
    VEC_FOR_EACH (argument, line->lto_arguments)
      VEC_PUSH(options->plugins.items[options->plugins.count - 1].arguments, *argument);
  if (options->execute_only || options->z.separate_loadable_segments)
    options->z.separate_code = TRI_YES;
  if (options->z.nosectionheader)
    options->strip = STRIP_ALL;
  // A later link needs the global symbols.
  if (options->kind == OUTPUT_RELOCATABLE && options->strip == STRIP_ALL) {
    options->strip = STRIP_DEBUG;
    if (options->discard == DISCARD_DEFAULT)
      options->discard = DISCARD_ALL;
  }
  options->printed_version = line->print_banner || line->print_emulations || options->verbose;
}

static bool wants_color(ColorMode mode) {
  if (mode != COLOR_AUTO)
    return mode == COLOR_ALWAYS;
  const char *terminal = nonempty_variable("TERM");
  return terminal && !equal_strings(terminal, "dumb") && !nonempty_variable("NO_COLOR") &&
         isatty(STDERR_FILENO);
}

static bool has_inputs(const Options *options) {
  VEC_FOR_EACH (input, options->inputs)
    if (input->name && input->kind != INPUT_DEFSYM)
      return true;
  return false;
}

void parse_command_line(Link *link, int argc, char **argv) {
  diagnostic_settings()->program = argv[0];
  CommandLine line = {
      .diagnostics = *diagnostic_settings(),
      .options = {.program = argv[0],
                  .default_emulation = nonempty_variable("LDEMULATION"),
                  .sysroot = "",
                  .new_dtags = true,
                  .init = "_init",
                  .fini = "_fini",
                  .spare_dynamic_tags = 5,
                  .z = {.start_stop_visibility = STV_PROTECTED, .call_nop_byte = 0x67}},
  };
  Options *options = &line.options;
  gather_arguments(&options->arguments, argc, argv);
  read_arguments(&line);
  line.diagnostics.color = wants_color(line.color);
  *diagnostic_settings() = line.diagnostics;
  settle_paths(&line);
  if (line.request) {
    print_request(&line);
    exit_now(0);
  }
  settle_options(&line);
  link->target = requested_target(options);
  const Target *expected = link->target ? link->target : implied_target(options);
  check_target_options(&line, expected);
  check_combinations(&line);
  check_poisoned_paths(options);
  if (options->printed_version)
    print_banner();
  if (line.print_emulations || options->verbose)
    print_emulations();
  // With --verbose there is still the script to print.
  if (!has_inputs(options) && !options->verbose) {
    if (options->print_output_format)
      puts(options->output_format ? options->output_format
                                  : (expected ? expected : host_target())->format);
    else if (!options->printed_version)
      fatal("no input files");
    exit_now(errors_reported());
  }
  link->options = *options;
}
