// What the option table is made of. The parser, --help, the manual page and the shell completion
// all read that one table. Nothing outside this folder includes this file.
#pragma once

#include "driver/driver.h"
#include "model/target.h"

// Beyond these a response file is taken to include itself.
enum { MAX_RESPONSE_NESTING = 100, MAX_RESPONSE_FILES = 100000 };

typedef enum {
  PRINT_NOTHING,
  PRINT_HELP,
  PRINT_TARGET_HELP,
  PRINT_VERSION,
  PRINT_MANUAL,
  PRINT_COMPLETION,
  PRINT_SYSROOT,
} Request;

typedef enum { COLOR_AUTO, COLOR_ALWAYS, COLOR_NEVER } ColorMode;

typedef struct Option Option;

// One occurrence of an option.
typedef struct {
  const Option *option;
  const char *spelling; // as written, with "-z " before a keyword
  const char *value;    // NULL without one
} OptionUse;

// Everything that options can change.
typedef struct {
  Options options;
  DiagnosticSettings diagnostics;
  InputState state;
  VEC(InputState) saved_states;
  VEC(OptionUse) target_specific;
  StringVec unknown_keywords;
  StringVec lto_arguments; // for the last plugin, from the options that lld has for LTO
  Map rpaths;
  Buffer rpath;
  Request request; // printed instead of linking
  ColorMode color;
  u32 open_groups;
  bool print_banner;
  bool print_emulations;
  bool wants_relocatable;
} CommandLine;

typedef void OptionAction(CommandLine *line, const OptionUse *use);

typedef enum {
  OPTION_GNU,        // one dash or two, and any unique abbreviation
  OPTION_TWO_DASHES, // with one dash it would be read as -o FILE
  OPTION_EXTENSION,  // not GNU ld's, so it must not make GNU ld's abbreviations ambiguous
} OptionStyle;

struct Option {
  const char *names;    // without dashes, separated by spaces; NULL in a heading
  const char *argument; // NULL for none; in brackets if it is optional
  const char *help;     // for one that is ignored or refused, the reason
  OptionAction *action;
  u32 value;
  u16 field;   // an offset in CommandLine
  u16 machine; // the only ISA that has it, or 0
  u8 field_size;
  u8 style;
};

typedef struct {
  const Option *rows;
  u32 count;
} OptionTable;

extern const OptionTable option_table;
extern const OptionTable keyword_table; // what follows -z

#define HEADING(text) {.help = (text)}
#define FIELD(name)                                                                                \
  .field = offsetof(CommandLine, name), .field_size = sizeof(((CommandLine *)0)->name)
#define CALL(function) .action = (function)
#define CALL_WITH(function, number) .action = (function), .value = (number)
#define SET(name, number) CALL_WITH(set_value, number), FIELD(name)
#define ON(name) SET(options.name, true)
#define OFF(name) SET(options.name, false)
#define YES(name) SET(options.name, TRI_YES)
#define NO(name) SET(options.name, TRI_NO)
#define STORE(function, name) CALL(function), FIELD(options.name)
#define STRING(name) STORE(set_string, name)
#define LIST(name) STORE(add_string, name)
#define NUMBER(name) STORE(set_number, name)
#define NUMBER_UP_TO(name, limit) NUMBER(name), .value = (limit)
// The argument lists the words in the order of their values; no argument means `first`.
#define CHOICE(name, first) STORE(set_choice, name), .value = (first)
#define IGNORED CALL(ignore_option)
#define REFUSED CALL(refuse_option)
#define EXTENSION .style = OPTION_EXTENSION
#define ONLY_X86 .machine = EM_X86_64
#define ONLY_AARCH64 .machine = EM_AARCH64
#define ONLY_RISCV .machine = EM_RISCV

// ---- option_actions.c ----

// For any field.
OptionAction set_value, set_string, add_string, remove_string, add_split, add_joined, set_number,
    set_choice, set_optional_number, count_option, ignore_option, refuse_option;
// For one option each, or a few.
OptionAction add_input_option, add_just_symbols, add_plugin, add_plugin_argument, add_lto_argument,
    add_remap, add_remap_file, add_rpath, add_section_alignment, add_section_start,
    add_segment_start, add_unique, end_group, pop_state, push_state, set_build_id, set_call_nop,
    set_color, set_compression, set_demangling, set_dynamic_linker, set_fix_843419, set_group,
    set_hpux_mode, set_input_format, set_kind, set_lam_report, set_magic, set_map,
    set_package_metadata, set_page_size, set_report_level, set_shuffle, set_small_data_size,
    set_threads, set_time_trace, set_unresolved, set_verbose, set_warn_execstack, silence_warnings,
    start_group;
void add_input(CommandLine *line, InputKind kind, const char *name);

// ---- options.c ----

OptionAction apply_keyword;

// ---- arguments.c ----

// Appends the toolchain's default options, then the command line with each @FILE expanded.
void gather_arguments(StringVec *arguments, int argc, char **argv);

// ---- help.c ----

void print_banner(void);
void print_emulations(void);
void print_request(const CommandLine *line);

// ---- targets.c ----

// Ends in NULL.
extern const Target *const all_targets[];
// The triple in a name such as "riscv64-poky-linux-ld.bfd", or NULL.
const char *program_triple(const char *program);
const Target *target_for_format(const char *format);
// What -m or --target names, or NULL without them.
const Target *requested_target(const Options *options);
// What $LDEMULATION or the program's name suggests, or NULL.
const Target *implied_target(const Options *options);
const Target *host_target(void);
bool target_has_option(const Target *target, const Option *option);
