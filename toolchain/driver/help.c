// What the linker says about itself: versions, --help, the manual page and shell completion.
#include "driver/driver.h"
#include "driver/option.h"

#include <stdio.h>

void print_banner(void) {
  puts(BANNER);
}

static void print_emulation_names(const char *format) {
  for (const Target *const *target = all_targets; *target; target++)
    for (const char *const *name = (*target)->emulations; *name; name++)
      printf(format, *name);
}

void print_emulations(void) {
  puts("  Supported emulations:");
  print_emulation_names("   %s\n");
}

// Each name of a row with its dashes, in the form that GNU ld's manual and most builds use.
static StringVec spellings(const OptionTable *table, const Option *option) {
  static const char one_dash[] = " static dn dy non_shared call_shared dT dc dp shared pie no-pie "
                                 "soname rpath rpath-link init fini nostdlib plugin plugin-opt "
                                 "plugin-save-temps assert qmagic flto flto-partition fuse-ld ";
  StringVec result = {0};
  for (const char *at = option->names; *(at += strspn(at, " "));) {
    const char *name = copy_string(at, strcspn(at, " "));
    bool is_single = !name[1] || name[0] < 'a' || strstr(one_dash, format_string(" %s ", name));
    const char *dashes = table == &keyword_table ? "-z " : is_single ? "-" : "--";
    VEC_PUSH(result, format_string("%s%s", dashes, name));
    at += strlen(name);
  }
  return result;
}

// "-o FILE, --output=FILE".
static const char *synopsis(const OptionTable *table, const Option *option) {
  Buffer text = {0};
  StringVec names = spellings(table, option);
  VEC_FOR_EACH (name, names) {
    buffer_printf(&text, "%s%s", text.size ? ", " : "", *name);
    bool is_letter = strlen(*name) == 2;
    if (option->argument && option->argument[0] == '[' && !is_letter)
      buffer_printf(&text, "[=%s", option->argument + 1);
    else if (option->argument)
      buffer_printf(&text, "%c%s", is_letter ? ' ' : '=', option->argument);
  }
  return text.data;
}

#define FOR_EACH_ROW(row, table)                                                                   \
  for (const Option *row = (table)->rows; row < (table)->rows + (table)->count; row++)

// Builds take an option in --help as a promise, so refused ones are only in the manual.
static void print_table(const OptionTable *table) {
  enum { COLUMN = 30 };
  FOR_EACH_ROW (row, table) {
    if ((row->names ? row : row + 1)->action == refuse_option)
      continue;
    if (!row->names) {
      printf("\n%s:\n", row->help);
      continue;
    }
    int width = printf("  %s", synopsis(table, row));
    if (width >= COLUMN) {
      putchar('\n');
      width = 0;
    }
    printf("%*s%s\n", COLUMN - width, "", row->help);
  }
}

// libtool builds no shared libraries unless it finds an ELF format among the "supported targets".
static void print_help(const char *program) {
  printf("Usage: %s [options] file...\n"
         "Long options take one dash or two, and a value after = or a space.\n"
         "@FILE reads more arguments from FILE.\n",
         program);
  print_table(&option_table);
  print_table(&keyword_table);
  printf("\n%s: supported targets:", program);
  for (const Target *const *target = all_targets; *target; target++)
    printf(" %s", (*target)->format);
  printf(" srec binary ihex\n%s: supported emulations:", program);
  print_emulation_names(" %s");
  putchar('\n');
}

static void print_roff_line(const char *text) {
  fputs("\\&", stdout);
  for (; *text; text++)
    printf(*text == '-' ? "\\%c" : *text == '|' ? "%c\\:" : "%c", *text);
  putchar('\n');
}

static void print_manual_table(const OptionTable *table) {
  FOR_EACH_ROW (row, table) {
    if (!row->names) {
      printf(".SS %s\n", row->help);
      continue;
    }
    fputs(".TP\n.B ", stdout);
    print_roff_line(synopsis(table, row));
    print_roff_line(format_string("%c%s.", row->help[0] & ~0x20, row->help + 1));
  }
}

static void print_manual(void) {
  puts(".TH XLD 1 \"\" \"xld " XLD_VERSION "\"\n"
       ".ad l\n"
       ".SH NAME\n"
       "xld \\- ELF linker that stands in for GNU ld\n"
       ".SH SYNOPSIS\n"
       ".B xld\n"
       ".RI [ options ] \" file\" ...\n"
       ".SH DESCRIPTION\n"
       "xld links objects, archives and shared libraries, with the options, linker scripts and\n"
       "defaults of GNU ld. A compiler uses it when given\n"
       ".BI \\-B PREFIX /libexec/xld\n"
       "as an option.\n"
       ".SH OPTIONS\n"
       "Long options take one dash or two, and a value after = or a space.\n"
       ".BI @ FILE\n"
       "reads more arguments from a file.");
  print_manual_table(&option_table);
  print_manual_table(&keyword_table);
  puts(
      ".SH ENVIRONMENT\n"
      ".TP\n.B LDEMULATION\nThe emulation, if no option or script names one.\n"
      ".TP\n.B LD_RUN_PATH\nThe run path, if there is no \\-rpath.\n"
      ".TP\n.B MAKEFLAGS\nNames the jobserver of make, from which threads are taken.\n"
      ".TP\n.B NO_COLOR\nTurns colour off.\n"
      ".TP\n.B XLD_DEFAULTS\nA file to read instead of those below. If it is empty, none is read.\n"
      ".SH FILES\n"
      ".TP\n.IB PREFIX /etc/xld/xld.conf\n"
      "Options that come before every command line. PREFIX is the directory above the one that\n"
      "holds xld; for /usr, the files are in /etc/xld. In them, # starts a comment and ${PREFIX}\n"
      "stands for that directory.\n"
      ".TP\n.IB PREFIX /etc/xld/ TRIPLE .conf\n"
      "More such options, for when xld is run as TRIPLE\\-ld.\n"
      ".SH EXIT STATUS\n"
      "0 if the link succeeded, otherwise 1.");
}

static void print_words(const OptionTable *table, size_t skipped) {
  FOR_EACH_ROW (row, table) {
    if (!row->names || row->action == refuse_option)
      continue;
    StringVec names = spellings(table, row);
    VEC_FOR_EACH (name, names)
      if (strlen(*name) > 2)
        printf("%s ", *name + skipped);
  }
}

static void print_completion(void) {
  fputs("# Bash completion for xld.\n"
        "_xld() {\n"
        "  local words\n"
        "  case $3:$2 in\n"
        "  -z:*) words='",
        stdout);
  print_words(&keyword_table, strlen("-z "));
  fputs("' ;;\n  -m:*) words='", stdout);
  print_emulation_names("%s ");
  fputs("' ;;\n  *:-*) words='", stdout);
  print_words(&option_table, 0);
  puts("' ;;\n"
       "  *) return ;;\n"
       "  esac\n"
       "  mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$2\")\n"
       "}\n"
       "complete -o default -F _xld xld ld.xld");
}

void print_request(const CommandLine *line) {
  switch (line->request) {
  case PRINT_HELP:
    print_help(line->options.program);
    break;
  case PRINT_TARGET_HELP:
    print_table(&keyword_table);
    break;
  case PRINT_VERSION:
    print_banner();
    puts("xld " XLD_VERSION ", which is not part of GNU binutils");
    break;
  case PRINT_MANUAL:
    print_manual();
    break;
  case PRINT_COMPLETION:
    print_completion();
    break;
  case PRINT_SYSROOT:
    if (*line->options.sysroot)
      puts(line->options.sysroot);
    break;
  case PRINT_NOTHING:
    break;
  }
}
