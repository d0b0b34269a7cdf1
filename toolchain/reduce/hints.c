// Looks for the reason why a symbol is undefined, among the definitions in every file that the link
// opened, whether it used them or not. Only a failing link pays for any of this.
#include "reduce/hints.h"

#include "model/target.h"

#include <strings.h>

// Each search reads every name, so only the first few messages get one.
enum { MAX_SEARCHES = 20, SHORTEST_MISSPELLING = 3 };

typedef enum {
  IN_LINK, // a global definition in an object or a library of the link
  IN_ARCHIVE,
  IN_OTHER_LIBRARY,
  IN_FOREIGN_FILE,
  LOCAL_IN_OBJECT,
  LOCAL_IN_LIBRARY,
} Origin;

typedef struct Definition {
  const char *name;
  const char *version; // or NULL
  const char *file;
  u32 name_size; // without any @VERSION
  Origin origin;
} Definition;

// ---- Listing definitions ----

typedef struct {
  const Link *link;
  Hints *hints;
  const InputFile *input;
} Listing;

static void add_definition(Hints *hints, const char *name, const char *version, const char *file,
                           Origin origin) {
  size_t size = strcspn(name, "@");
  if (name[size])
    version = name + size + strspn(name + size, "@");
  VEC_PUSH(hints->definitions, (Definition){name, version, file, (u32)size, origin});
}

static void list_symbols(Hints *hints, const ElfFile *elf, const ElfLibrary *library, u32 begin,
                         u32 end, Origin origin) {
  for (u32 i = begin; i < end; i++) {
    const ElfSymbol *symbol = &elf->symbols[i];
    if (symbol->section == SHN_UNDEF || symbol->type == STT_FILE || symbol->type == STT_SECTION)
      continue;
    bool hidden = false;
    add_definition(hints, elf_symbol_name(elf, symbol),
                   library ? library_symbol_version(elf, library, i, &hidden) : NULL, elf->name,
                   origin);
  }
}

static bool is_foreign(const Link *link, Bytes bytes) {
  ElfIdentity identity;
  return identify_elf(bytes, &identity) &&
         (identity.machine != link->target->machine || identity.word_size != link->word_size);
}

static void list_archive(const Listing *listing, Bytes bytes) {
  Archive archive;
  read_archive(&archive, listing->input->path, bytes);
  if (!archive.index_count)
    return;
  ArchiveMember first = read_archive_member(&archive, archive_index_offset(&archive, 0));
  Origin origin = is_foreign(listing->link, first.bytes) ? IN_FOREIGN_FILE : IN_ARCHIVE;
  Reader names = {archive.index_names.data, archive.index_names.data + archive.index_names.size,
                  false};
  for (u64 i = 0; i < archive.index_count && !names.failed; i++)
    add_definition(listing->hints, read_string(&names), NULL, archive.path, origin);
}

static const File *linked_library(const Link *link, const char *path) {
  VEC_FOR_EACH (library, link->libraries) {
    if (equal_strings((*library)->elf.name, path))
      return *library;
  }
  return NULL;
}

static void list_library(const Listing *listing, Bytes bytes) {
  const char *path = listing->input->path;
  ElfFile elf = {0}, full = {0};
  ElfLibrary library = {0};
  read_elf(&elf, path, bytes, SHT_DYNSYM);
  read_library(&elf, &library);
  Origin origin = is_foreign(listing->link, bytes)      ? IN_FOREIGN_FILE
                  : linked_library(listing->link, path) ? IN_LINK
                                                        : IN_OTHER_LIBRARY;
  list_symbols(listing->hints, &elf, &library, elf.first_global, elf.symbol_count, origin);
  if (origin != IN_LINK)
    return;
  read_elf(&full, path, bytes, SHT_SYMTAB);
  list_symbols(listing->hints, &full, NULL, 1, full.first_global, LOCAL_IN_LIBRARY);
}

static void list_input(void *context, UNUSED u32 index) {
  const Listing *listing = context;
  Bytes bytes = {listing->input->data, listing->input->size};
  ElfIdentity identity;
  if (is_archive(bytes))
    list_archive(listing, bytes);
  else if (identify_elf(bytes, &identity) && identity.type == ET_DYN)
    list_library(listing, bytes);
}

static int compare_paths(const void *a, const void *b, UNUSED const void *context) {
  return strcmp((*(InputFile *const *)a)->path, (*(InputFile *const *)b)->path);
}

static void list_definitions(const Link *link, Hints *hints) {
  VEC_FOR_EACH (file, link->objects) {
    const ElfFile *elf = &(*file)->elf;
    list_symbols(hints, elf, NULL, elf->first_global, elf->symbol_count, IN_LINK);
    list_symbols(hints, elf, NULL, 1, elf->first_global, LOCAL_IN_OBJECT);
  }
  u32 count = opened_inputs()->count;
  InputFile **inputs = duplicate(opened_inputs()->items, count * sizeof(InputFile *));
  sort(inputs, count, sizeof(InputFile *), compare_paths, NULL);
  for (u32 i = 0; i < count; i++)
    if (!i || !equal_strings(inputs[i]->path, inputs[i - 1]->path))
      catch_fatal(list_input, &(Listing){link, hints, inputs[i]}, 0);
}

// ---- The same name ----

static const File *library_that_needs(const Link *link, const char *path) {
  VEC_FOR_EACH (library, link->libraries) {
    VEC_FOR_EACH (needed, (*library)->library->needed) {
      if (equal_strings(base_name(*needed), base_name(path)))
        return *library;
    }
  }
  return NULL;
}

static const char *explain_unused_library(const Link *link, const char *path) {
  const File *user = library_that_needs(link, path);
  if (user)
    return format_string(
        "DSO missing from command line: %s defines it, but is only a dependency of %s", path,
        user->elf.name);
  return format_string("%s defines it, but came before the reference and --as-needed dropped it; "
                       "move it later",
                       path);
}

static const char *explain_namesake(const Link *link, const Symbol *symbol,
                                    const Definition *found) {
  const char *wanted = strchr(symbol->name, '@');
  bool is_global = found->origin < IN_FOREIGN_FILE;
  if (is_global && wanted && !found->version)
    return format_string("%s defines it without a version", found->file);
  if (is_global && wanted && !equal_strings(wanted + strspn(wanted, "@"), found->version))
    return format_string("%s defines it with version %s", found->file, found->version);
  switch (found->origin) {
  case IN_LINK:
    if (!found->version || wanted || symbol_visibility(symbol) != STV_DEFAULT)
      return NULL;
    return format_string("%s defines it only with version %s, which is not the default",
                         found->file, found->version);
  case IN_ARCHIVE:
    if (found->version && !wanted && !strstr(found->name, "@@"))
      return NULL;
    return format_string("%s defines it, but that archive comes before the reference; move it "
                         "later, or put both between --start-group and --end-group",
                         found->file);
  case IN_OTHER_LIBRARY:
    return explain_unused_library(link, found->file);
  case IN_FOREIGN_FILE:
    return format_string("%s defines it, but was skipped because it is for another ISA",
                         found->file);
  case LOCAL_IN_OBJECT:
    return format_string("%s defines it, but as a local (static) symbol", found->file);
  default:
    return format_string("%s defines it, but hides it; export it from that library", found->file);
  }
}

// ---- Other names ----

// Whether one insertion, deletion, change or swap, or else case alone, tells the names apart.
static bool is_near(const char *a, size_t a_size, const char *b, size_t b_size) {
  if (a_size == b_size && !strncasecmp(a, b, a_size))
    return true;
  for (; a_size && b_size && *a == *b; a_size--, b_size--)
    a++, b++;
  for (; a_size && b_size && a[a_size - 1] == b[b_size - 1]; a_size--)
    b_size--;
  if (a_size == 2 && b_size == 2)
    return a[0] == b[1] && a[1] == b[0];
  return MAX(a_size, b_size) == 1;
}

// "space::f" for the function space::f[abi:tag](int); a C name as it is.
static const char *function_name(const char *name) {
  const char *readable = demangle(name);
  return readable ? copy_string(readable, strcspn(readable, "([")) : name;
}

// What is missing, in the forms that the comparisons need.
typedef struct {
  const char *name;
  u32 size;
  bool is_mangled;
  const char *function;
  const char *last_part; // of `function`; a mangled name holds it literally
} Wanted;

static const char *explain_linkage(const Wanted *wanted, const Definition *found) {
  if (!strstr(found->name, wanted->last_part))
    return NULL;
  const char *name = copy_string(found->name, found->name_size);
  if (!equal_strings(function_name(name), wanted->function))
    return NULL;
  if (!demangle(name))
    return format_string("%s defines `%s' with C linkage; declare it extern \"C\"", found->file,
                         name);
  if (!wanted->is_mangled)
    return format_string("%s defines `%s' with C++ linkage; define it extern \"C\"", found->file,
                         display_name(name));
  return format_string("%s defines `%s', which has another signature", found->file,
                       display_name(name));
}

static const char *explain_spelling(const Wanted *wanted, const Definition *found) {
  if (wanted->size < SHORTEST_MISSPELLING ||
      !is_near(wanted->name, wanted->size, found->name, found->name_size))
    return NULL;
  return format_string("did you mean `%s'? %s defines that",
                       display_name(copy_string(found->name, found->name_size)), found->file);
}

static const char *find_cause(const Link *link, const Hints *hints, const Symbol *symbol) {
  Wanted wanted = {.size = (u32)strcspn(symbol->name, "@")};
  wanted.name = copy_string(symbol->name, wanted.size);
  wanted.is_mangled = demangle(wanted.name);
  wanted.function = function_name(wanted.name);
  const char *colon = strrchr(wanted.function, ':');
  wanted.last_part = colon ? colon + 1 : wanted.function;

  const char *namesake = NULL, *linkage = NULL, *spelling = NULL;
  Origin namesake_origin = IN_LINK;
  VEC_FOR_EACH (found, hints->definitions) {
    if (found->name_size == wanted.size && !memcmp(found->name, wanted.name, wanted.size)) {
      const char *text = explain_namesake(link, symbol, found);
      if (text && (!namesake || found->origin < namesake_origin)) {
        namesake = text;
        namesake_origin = found->origin;
      }
    } else if (found->origin <= IN_OTHER_LIBRARY) {
      linkage = linkage || !*wanted.last_part ? linkage : explain_linkage(&wanted, found);
      spelling = spelling ? spelling : explain_spelling(&wanted, found);
    }
  }
  if (namesake || linkage)
    return namesake ? namesake : linkage;
  if (starts_with(symbol->name, "_ZTV"))
    return "a class's vtable comes with its first virtual function that is not inline; is that "
           "one defined?";
  return spelling;
}

void add_hints(const Link *link, Hints *hints, const Symbol *symbol, Buffer *message) {
  if (hints->searches >= MAX_SEARCHES)
    return;
  if (!hints->searches++)
    list_definitions(link, hints);
  const char *cause = find_cause(link, hints, symbol);
  if (cause)
    buffer_printf(message, "\n  hint: %s", cause);
}
