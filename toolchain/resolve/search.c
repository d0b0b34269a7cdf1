// Finding libraries, scripts and the files that scripts name.
#include "resolve/loader.h"

#include "base/capture.h"

#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>

const char *apply_sysroot(const Link *link, const char *path) {
  size_t skip = path[0] == '=' ? 1 : starts_with(path, "$SYSROOT") ? strlen("$SYSROOT") : 0;
  return skip ? format_string("%s%s", link->options.sysroot, path + skip) : path;
}

bool fits_target(const Link *link, const ElfIdentity *identity) {
  return identity->machine == link->target->machine &&
         identity->word_size == link->target->word_size && !identity->big_endian;
}

bool identify_input(const InputFile *input, ElfIdentity *identity) {
  Bytes bytes = {input->data, input->size};
  if (!is_archive(bytes))
    return identify_elf(bytes, identity);
  Archive archive;
  read_archive(&archive, input->path, bytes);
  if (archive.first_member >= bytes.size)
    return false;
  File *first = member_file(&archive, archive.first_member);
  locate_member(first);
  return identify_elf(first->elf.bytes, identity);
}

static bool script_fits_target(Link *link, const InputFile *input) {
  static const char command[] = "OUTPUT_FORMAT";
  if (!memmem(input->data, input->size, command, strlen(command)))
    return true;
  Script script = {.find_include = find_script, .include_context = link};
  parse_implicit_script(&script, input);
  return !script.output_format ||
         link->loader->hooks->for_format(script.output_format) == link->target;
}

static InputFile *try_open(const Link *link, const char *path) {
  InputFile *input = open_input(path);
  if (link->options.verbose)
    print_line("attempt to open %s %s", path, input ? "succeeded" : "failed");
  return input;
}

static InputFile *try_candidate(Link *link, const char *path, const char *request) {
  InputFile *input = try_open(link, path);
  ElfIdentity identity;
  if (!input || !link->target)
    return input;
  if (identify_input(input, &identity)
          ? fits_target(link, &identity)
          : is_archive((Bytes){input->data, input->size}) || script_fits_target(link, input))
    return input;
  if (!link->options.no_warn_search_mismatch)
    report_note("skipping incompatible %s when searching for %s", path, request);
  VEC_PUSH(link->loader->skipped, path);
  return NULL;
}

// The directories of -L, then those of scripts; NULL after the last.
static const char *search_directory(const Link *link, u32 index) {
  const StringVec *given = &link->options.library_paths;
  const StringVec *others = &link->loader->script_directories;
  if (index < given->count)
    return apply_sysroot(link, given->items[index]);
  index -= given->count;
  return index < others->count ? others->items[index] : NULL;
}

static InputFile *search(Link *link, const char *const *names, const char *request) {
  const char *directory = NULL;
  for (u32 i = 0; (directory = search_directory(link, i)); i++) {
    for (const char *const *name = names; *name; name++) {
      InputFile *input = try_candidate(link, format_string("%s/%s", directory, *name), request);
      if (input)
        return input;
    }
  }
  return NULL;
}

// --remap-inputs. An input that is dropped reads as an empty script.
static const char *remap(const Link *link, const char *name) {
  VEC_FOR_EACH (rule, link->options.remaps) {
    if (fnmatch(rule->pattern, name, 0) == 0)
      return rule->replacement ? rule->replacement : "/dev/null";
  }
  return NULL;
}

InputFile *find_library(Link *link, const char *name, bool static_only) {
  const char *request = format_string("-l%s", name);
  const char *key = format_string("%d%s", static_only, name);
  InputFile *input = map_get(&link->loader->found_libraries, key, strlen(key));
  if (input)
    return input;
  const char *names[3] = {name + 1};
  if (name[0] != ':') {
    names[0] = format_string("lib%s.so", name);
    names[!static_only] = format_string("lib%s.a", name);
  }
  input = name[0] == ':' && name[1] == '/' ? try_open(link, name + 1) : NULL;
  input = input ? input : search(link, names, request);
  if (!input) {
    run_error_handling_script(link, "missing-lib", name);
    const char *shared[] = {format_string("lib%s.so", name), NULL};
    fatal("cannot find %s: %s%s", request, strerror(ENOENT),
          static_only && search(link, shared, request)
              ? "\n  only the shared library is installed, and this link asks for a static one"
              : "");
  }
  if (remap(link, input->path))
    input = find_named_input(link, input->path, NULL);
  *map_slot(&link->loader->found_libraries, key, strlen(key)) = input;
  return input;
}

static bool is_in_sysroot(const Link *link, const char *path) {
  char root[PATH_MAX], real[PATH_MAX];
  return *link->options.sysroot && realpath(input_location(link->options.sysroot), root) &&
         realpath(input_location(path), real) && starts_with(real, root) &&
         real[strlen(root)] == '/';
}

InputFile *find_named_input(Link *link, const char *name, const char *script) {
  const char *replacement = remap(link, name);
  const char *path = replacement ? replacement : apply_sysroot(link, name);
  if (script && path == name && name[0] == '/' && is_in_sysroot(link, script))
    path = format_string("%s%s", link->options.sysroot, name);
  bool is_searched = script && path[0] != '/';
  InputFile *input = NULL;
  if (is_searched && strchr(script, '/'))
    input = try_candidate(link, format_string("%s/%s", directory_name(script), path), path);
  if (!input)
    input = is_searched ? try_candidate(link, path, path) : try_open(link, path);
  int error = errno;
  if (!input && is_searched)
    input = search(link, (const char *[]){path, NULL}, path);
  if (!input)
    fatal("cannot find %s%s: %s", path, script ? format_string(", which %s names", script) : "",
          strerror(error));
  return input;
}

InputFile *find_script(void *context, const char *name) {
  const Link *link = context;
  InputFile *input = open_input(apply_sysroot(link, name));
  const char *directory = NULL;
  int error = errno;
  for (u32 i = 0; !input && name[0] != '/' && (directory = search_directory(link, i)); i++)
    input = open_input(format_string("%s/%s", directory, name));
  // A SEARCH_DIR of the script that is being read.
  VEC_FOR_EACH (item, link->script.inputs) {
    if (!input && item->kind == SCRIPT_SEARCH_DIR)
      input = open_input(format_string("%s/%s", apply_sysroot(link, item->name), name));
  }
  errno = error;
  return input;
}
