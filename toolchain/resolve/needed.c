// The libraries that the loaded ones need in turn. They get no DT_NEEDED entry, but what they refer
// to must be exported, and what they define answers the others' references.
#include "resolve/loader.h"

#include <glob.h>
#include <stdlib.h>

enum { MAX_INCLUDE_DEPTH = 8 };

static void add_directories(StringVec *list, const char *root, const char *paths) {
  for (const char *at = paths; at && *at;) {
    size_t size = strcspn(at, ":");
    VEC_PUSH(*list, format_string("%s%.*s", *at == '/' ? root : "", (int)size, size ? at : "."));
    at += size + (at[size] != 0);
  }
}

static void read_loader_configuration(const Link *link, StringVec *list, const char *path,
                                      u32 depth) {
  const InputFile *input = depth < MAX_INCLUDE_DEPTH ? open_input(path) : NULL;
  const char *root = link->options.sysroot;
  char *rest = NULL;
  for (char *line = input ? strtok_r(input_text(input, NULL), "\r\n", &rest) : NULL; line;
       line = strtok_r(NULL, "\r\n", &rest)) {
    char *words = NULL;
    line[strcspn(line, "#")] = 0;
    const char *word = strtok_r(line, " \t=", &words);
    if (word && !equal_strings(word, "include")) {
      add_directories(list, root, word);
      continue;
    }
    while (word && (word = strtok_r(NULL, " \t", &words))) {
      glob_t found = {0};
      glob(*word == '/' ? format_string("%s%s", root, word)
                        : format_string("%s/%s", directory_name(path), word),
           0, NULL, &found);
      for (size_t i = 0; i < found.gl_pathc; i++)
        read_loader_configuration(link, list, found.gl_pathv[i], depth + 1);
      globfree(&found);
    }
  }
}

static const char *expand_origin(const char *path, const File *user) {
  static const char *const spellings[] = {"$ORIGIN", "${ORIGIN}"};
  for (u32 i = 0; i < LENGTH(spellings); i++)
    if (starts_with(path, spellings[i]))
      return format_string("%s%s", directory_name(user->path), path + strlen(spellings[i]));
  return path;
}

static StringVec needed_directories(const Link *link, const File *user) {
  const Options *options = &link->options;
  StringVec list = {0};
  VEC_FOR_EACH (path, options->rpath_links) {
    VEC_PUSH(list, apply_sysroot(link, *path));
  }
  add_directories(&list, options->sysroot, options->rpath);
  if (link->target == link->loader->hooks->host)
    add_directories(&list, "", getenv("LD_LIBRARY_PATH"));
  add_directories(&list, options->sysroot, user->library->run_path);
  read_loader_configuration(link, &list, format_string("%s/etc/ld.so.conf", options->sysroot), 0);
  VEC_FOR_EACH (path, link->loader->script_directories) {
    VEC_PUSH(list, *path);
  }
  return list;
}

static File *try_library(const Link *link, const char *path) {
  const InputFile *input = open_input(path);
  ElfIdentity identity;
  if (!input || !identify_elf((Bytes){input->data, input->size}, &identity) ||
      identity.type != ET_DYN || !fits_target(link, &identity))
    return NULL;
  File *file = new_file(FILE_SHARED, input->path, (Bytes){input->data, input->size});
  file->needed_name = base_name(input->path);
  read_shared_library(link, file);
  return file;
}

static File *find_needed(const Link *link, const File *user, const char *name) {
  VEC_FOR_EACH (seen, link->loader->seen_libraries) {
    if ((*seen)->library && (equal_strings((*seen)->needed_name, name) ||
                             equal_strings(base_name((*seen)->path), name)))
      return *seen;
  }
  if (strchr(name, '/'))
    return try_library(link,
                       format_string("%s%s", *name == '/' ? link->options.sysroot : "", name));
  StringVec directories = needed_directories(link, user);
  File *file = NULL;
  for (u32 i = 0; !file && i < directories.count; i++)
    file =
        try_library(link, format_string("%s/%s", expand_origin(directories.items[i], user), name));
  return file;
}

static bool checks_libraries(const Link *link) {
  return tristate_or(link->options.report_undefined_in_shared, link->options.kind != OUTPUT_SHARED);
}

void load_indirect_libraries(Link *link) {
  Loader *loader = link->loader;
  FileVec users = {0};
  VEC_FOR_EACH (library, link->libraries) {
    if (link->options.kind != OUTPUT_SHARED || checks_libraries(link) ||
        (*library)->loading->copies_needed)
      VEC_PUSH(users, *library);
  }
  Map tried = {0};
  for (u32 i = 0; i < users.count; i++) {
    const File *user = users.items[i];
    VEC_FOR_EACH (name, user->library->needed) {
      void **slot = map_slot(&tried, *name, strlen(*name));
      if (*slot || map_get(&loader->loaded_names, *name, strlen(*name)))
        continue;
      *slot = &tried;
      File *file = find_needed(link, user, *name);
      if (!file)
        report_warning("%s, needed by %s, not found (try using -rpath or -rpath-link)", *name,
                       user->elf.name);
      if (!file || file->loading->is_loaded)
        continue;
      VEC_PUSH(users, file);
      if (user->loading->copies_needed)
        offer_library(link, file, (InputState){.as_needed = true, .copy_dt_needed = true});
      if (file->loading->is_loaded)
        continue;
      VEC_PUSH(loader->indirect_libraries, file);
      note_library_references(link, file);
    }
  }
}

static bool any_defines(const FileVec *libraries, const char *name) {
  VEC_FOR_EACH (library, *libraries) {
    if (library_definition(*library, name, true))
      return true;
  }
  return false;
}

static void check_reference(const Link *link, const File *library, u32 index) {
  const char *name = elf_symbol_name(&library->elf, &library->elf.symbols[index]);
  const Symbol *symbol = find_symbol(link, name);
  if (symbol->state == SYMBOL_SHARED || symbol->flags & SYMBOL_EXPORTED ||
      any_defines(&link->libraries, name) || any_defines(&link->loader->indirect_libraries, name) ||
      contains_string(&link->options.ignore_unresolved, name))
    return;
  if (symbol_is_defined(symbol)) {
    u8 visibility = symbol_visibility(symbol);
    if (link->options.kind != OUTPUT_SHARED)
      report_error("%s: %s symbol `%s' in %s is referenced by DSO %s", link->options.output,
                   visibility == STV_HIDDEN     ? "hidden"
                   : visibility == STV_INTERNAL ? "internal"
                                                : "local",
                   display_name(name), symbol->file->elf.name, library->elf.name);
    return;
  }
  // An object that names the symbol too answers for it, with an error at each use.
  if (symbol->flags & SYMBOL_WANTED && !link->options.gc_sections && !link->loader->is_after_lto)
    return;
  bool hidden = false;
  const char *version = library_symbol_version(&library->elf, library->library, index, &hidden);
  (link->options.warn_unresolved_symbols ? report_warning : report_error)(
      "%s: undefined reference to `%s%s%s'", library->elf.name, display_name(name),
      version ? "@" : "", version ? version : "");
}

void check_library_references(Link *link) {
  const FileVec *lists[] = {&link->libraries, &link->loader->indirect_libraries};
  for (u32 i = 0; i < LENGTH(lists) && checks_libraries(link); i++) {
    VEC_FOR_EACH (library, *lists[i]) {
      VEC_FOR_EACH (index, (*library)->loading->references) {
        if ((*library)->elf.symbols[*index].binding != STB_WEAK)
          check_reference(link, *library, *index);
      }
    }
  }
}
