// Says where in the user's program a byte of an input section lies: function, source file and line.
#include "model/source_lines.h"

// Made when a message first names the file, so that many messages take linear time.
typedef struct Places {
  LandmarkVec functions;
  LandmarkVec lines;
} Places;

// Among equals the last one counts, so the end of one run goes before the start of the next.
static int compare_landmarks(const void *a, const void *b, UNUSED const void *context) {
  const Landmark *x = a, *y = b;
  if (x->section != y->section)
    return x->section < y->section ? -1 : 1;
  if (x->offset != y->offset)
    return x->offset < y->offset ? -1 : 1;
  return (x->number != 0) - (y->number != 0);
}

// Hand-written code often leaves its functions' symbols without a type.
static bool may_name_function(const ElfFile *elf, const ElfSymbol *symbol) {
  if (symbol->type != STT_NOTYPE)
    return is_function_type(symbol->type);
  const char *name = elf_symbol_name(elf, symbol);
  return name[0] && name[0] != '$' && !starts_with(name, ".L") && !starts_with(name, "L0");
}

static LandmarkVec list_functions(const ElfFile *elf) {
  LandmarkVec functions = {0};
  const char *source = NULL;
  u32 source_count = 0;
  for (u32 i = 1; i < elf->symbol_count; i++) {
    const ElfSymbol *symbol = &elf->symbols[i];
    if (symbol->type == STT_FILE) {
      source = elf_symbol_name(elf, symbol);
      source_count++;
    }
    // Global symbols come after all the file symbols, so with several their source is unknown.
    bool source_is_known = i < elf->first_global || source_count == 1;
    u32 section = elf_symbol_section(elf, i);
    if (section && may_name_function(elf, symbol))
      VEC_PUSH(functions, (Landmark){section, i, symbol->value, source_is_known ? source : NULL});
  }
  return functions;
}

static const Places *places_of(File *file) {
  Places *places = __atomic_load_n(&file->places, __ATOMIC_ACQUIRE);
  if (places)
    return places;
  places = NEW(Places);
  places->functions = list_functions(&file->elf);
  places->lines = read_source_lines(file);
  sort(places->functions.items, places->functions.count, sizeof(Landmark), compare_landmarks, NULL);
  sort(places->lines.items, places->lines.count, sizeof(Landmark), compare_landmarks, NULL);
  __atomic_store_n(&file->places, places, __ATOMIC_RELEASE);
  return places;
}

// The last one at or before the offset, or NULL.
static const Landmark *find_landmark(const LandmarkVec *landmarks, u32 section, u64 offset) {
  Landmark key = {section, 1, offset, NULL};
  u32 low = BISECT(at, landmarks->count, compare_landmarks(&landmarks->items[at], &key, NULL) <= 0);
  const Landmark *found = low ? &landmarks->items[low - 1] : NULL;
  return found && found->section == section && found->number ? found : NULL;
}

const char *describe_place(UNUSED const Link *link, const Section *section, u64 offset) {
  File *file = section->file;
  const char *spot = format_string("(%s+0x%llx)", section->name, offset);
  if (!file || !file->elf.name)
    return spot;
  const ElfFile *elf = &file->elf;
  if (!section->index || !(section->flags & SHF_EXECINSTR))
    return format_string("%s:%s", elf->name, spot);

  const Places *places = places_of(file);
  const Landmark *function = find_landmark(&places->functions, section->index, offset);
  const Landmark *line = find_landmark(&places->lines, section->index, offset);
  if (line)
    spot = format_string("%s:%u:%s", line->source, line->number, spot);
  else if (function && function->source)
    spot = format_string("%s:%s", function->source, spot);
  if (!function)
    return format_string("%s:%s", elf->name, spot);
  const char *name = elf_symbol_name(elf, &elf->symbols[function->number]);
  return format_string("%s: in function `%s':\n%s", elf->name, display_name(name), spot);
}
