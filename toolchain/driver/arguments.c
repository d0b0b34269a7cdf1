// Where arguments come from: the toolchain's files of defaults, the command line, response files.
#include "driver/option.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct {
  StringVec *arguments;
  const char *prefix; // of the installation, while its defaults are being read; else NULL
  u32 depth;
  u32 files_read;
} Expansion;

static void add_argument(Expansion *expansion, const char *argument);

static bool is_blank(char c) {
  return c == ' ' || (c >= '\t' && c <= '\r');
}

// Removes quotes and backslashes in place, and returns where the next argument may start.
static char *cut_argument(char *start) {
  char *from = start;
  char *to = start;
  for (char quote = 0; *from && (quote || !is_blank(*from)); from++) {
    if (*from == '\\' && from[1])
      *to++ = *++from;
    else if (*from == quote)
      quote = 0;
    else if (!quote && (*from == '"' || *from == '\''))
      quote = *from;
    else
      *to++ = *from;
  }
  char *next = *from ? from + 1 : from;
  *to = 0;
  return next;
}

static const char *with_prefix(const Expansion *expansion, const char *argument) {
  static const char variable[] = "${PREFIX}";
  const char *at = expansion->prefix ? strstr(argument, variable) : NULL;
  if (!at)
    return argument;
  return format_string("%.*s%s%s", (int)(at - argument), argument, expansion->prefix,
                       at + strlen(variable));
}

static void expand_file(Expansion *expansion, const InputFile *file) {
  if (++expansion->depth > MAX_RESPONSE_NESTING)
    fatal("%s: response files nest more than %d deep", file->path, MAX_RESPONSE_NESTING);
  if (++expansion->files_read > MAX_RESPONSE_FILES)
    fatal("%s: more than %d response files", file->path, MAX_RESPONSE_FILES);
  size_t size = 0;
  char *at = input_text(file, &size);
  if (strlen(at) != size)
    fatal("%s: a file of options must be text, but this holds a NUL byte", file->path);
  while (*at) {
    if (is_blank(*at)) {
      at++;
    } else if (*at == '#' && expansion->prefix) {
      at += strcspn(at, "\n");
    } else {
      const char *argument = at;
      at = cut_argument(at);
      add_argument(expansion, with_prefix(expansion, argument));
    }
  }
  expansion->depth--;
}

// As with GNU ld, "@NAME" stays an ordinary argument if there is no such file.
static void add_argument(Expansion *expansion, const char *argument) {
  if (argument[0] == '@') {
    const InputFile *file = open_input(argument + 1);
    if (file) {
      expand_file(expansion, file);
      return;
    }
    if (errno != ENOENT)
      fatal("cannot read response file %s: %s", argument + 1, strerror(errno));
  }
  VEC_PUSH(*expansion->arguments, argument);
}

static void add_defaults(Expansion *expansion, const char *path, bool is_required) {
  const InputFile *file = open_input(path);
  if (file)
    expand_file(expansion, file);
  else if (is_required || (errno != ENOENT && errno != ENOTDIR))
    fatal("cannot read default options from %s: %s", path, strerror(errno));
}

// The directory above the one that holds the binary, so that an installed tree can be moved.
static const char *installation_prefix(void) {
  char path[PATH_MAX];
  ssize_t size = readlink("/proc/self/exe", path, sizeof(path));
  if (size <= 0)
    return "/usr";
  return directory_name(directory_name(copy_string(path, (size_t)size)));
}

static void gather_defaults(StringVec *arguments, const char *program) {
  Expansion expansion = {.arguments = arguments, .prefix = installation_prefix()};
  const char *chosen = getenv("XLD_DEFAULTS");
  if (chosen) {
    if (*chosen)
      add_defaults(&expansion, chosen, true);
    return;
  }
  const char *root = equal_strings(expansion.prefix, "/usr") ? "" : expansion.prefix;
  add_defaults(&expansion, format_string("%s/etc/xld/xld.conf", root), false);
  const char *triple = program_triple(program);
  if (triple)
    add_defaults(&expansion, format_string("%s/etc/xld/%s.conf", root, triple), false);
}

void gather_arguments(StringVec *arguments, int argc, char **argv) {
  gather_defaults(arguments, argv[0]);
  Expansion expansion = {.arguments = arguments};
  for (int i = 1; i < argc; i++)
    add_argument(&expansion, argv[i]);
}
