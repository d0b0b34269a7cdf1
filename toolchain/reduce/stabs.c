// Merging STABS debug data.
//
// An object's .stab is a list of units, each a header entry and then entries whose names count from
// the unit's own part of .stabstr. The output is one unit with one string table, so that a program
// can read its own stabs by plain indexing. A header file that was described before shrinks to a
// reference, and the entries of functions and variables that are not in the output go.
#include "reduce/stabs.h"

#include "model/reloc.h"

enum { STAB_SIZE = 12, NAME_AT = 0, TYPE_AT = 4, DESCRIPTION_AT = 6, VALUE_AT = 8 };

enum {
  STAB_HEADER = 0x00,
  STAB_FUNCTION = 0x24, // without a name, the end of one
  STAB_DATA = 0x26,
  STAB_BSS = 0x28,
  STAB_BEGIN_INCLUDE = 0x82,
  STAB_END_INCLUDE = 0xa2,
  STAB_INCLUDED_BEFORE = 0xc2,
};

typedef struct {
  Buffer strings;
  Map string_offsets;
  Map includes; // the set of their names and contents
  Section *string_carrier;
  u8 *header; // the one that stays
  u64 entry_count;
} Merger;

// One input section.
typedef struct {
  Section *section;
  u8 *entries; // a copy
  u32 count;
  const char **names;
  bool *dropped;
} Stabs;

static u8 *entry_at(const Stabs *stabs, u32 index) {
  return stabs->entries + (size_t)index * STAB_SIZE;
}

static u32 intern_string(Merger *merger, const char *text) {
  size_t size = strlen(text);
  void **slot = map_slot(&merger->string_offsets, text, size);
  if (!*slot) {
    *slot = duplicate(&merger->strings.size, sizeof(size_t));
    buffer_add(&merger->strings, text, size + 1);
    if (merger->strings.size > UINT32_MAX)
      fatal("the merged .stabstr exceeds 4 GiB");
  }
  return (u32) * (size_t *)*slot;
}

static void read_names(const Stabs *stabs, const Section *strings) {
  const ElfFile *elf = &stabs->section->file->elf;
  if (strings->data[strings->input_size - 1])
    elf_damaged(elf, "%s does not end in a NUL", strings->name);
  u64 unit = 0, next_unit = 0;
  for (u32 i = 0; i < stabs->count; i++) {
    const u8 *entry = entry_at(stabs, i);
    if (entry[TYPE_AT] == STAB_HEADER) {
      unit = next_unit;
      next_unit += get32(entry + VALUE_AT);
    }
    u64 offset = unit + get32(entry + NAME_AT);
    if (offset >= strings->input_size)
      elf_damaged(elf, "entry %u of %s has an invalid string index", i, stabs->section->name);
    stabs->names[i] = (const char *)strings->data + offset;
  }
}

// ---- Header files ----

typedef struct {
  u32 begin;
  U32Vec own; // its entries, without those of nested includes
} Include;

// Debuggers match a reference to its header by name and by the sum of the characters. Types are
// named "(FILE,NUMBER)", where FILE depends on the unit and so does not count.
static void close_include(Merger *merger, const Stabs *stabs, const Include *include) {
  Buffer key = {0};
  buffer_add(&key, stabs->names[include->begin], strlen(stabs->names[include->begin]) + 1);
  u32 sum = 0;
  VEC_FOR_EACH (index, include->own) {
    if (entry_at(stabs, *index)[TYPE_AT] == STAB_END_INCLUDE)
      continue;
    for (const char *at = stabs->names[*index]; *at; at++) {
      buffer_add(&key, at, 1);
      sum += (u32)(signed char)*at;
      if (*at == '(')
        at += strspn(at + 1, "0123456789");
    }
  }
  u8 *entry = entry_at(stabs, include->begin);
  put32(entry + VALUE_AT, sum);
  void **seen = map_slot(&merger->includes, key.data, key.size);
  if (*seen) {
    entry[TYPE_AT] = STAB_INCLUDED_BEFORE;
    VEC_FOR_EACH (index, include->own)
      stabs->dropped[*index] = true;
  }
  *seen = merger;
}

static void drop_repeated_includes(Merger *merger, const Stabs *stabs) {
  VEC(Include) open = {0};
  for (u32 i = 0; i <= stabs->count; i++) {
    u8 type = i < stabs->count ? entry_at(stabs, i)[TYPE_AT] : STAB_HEADER;
    if (type == STAB_BEGIN_INCLUDE) {
      VEC_PUSH(open, (Include){.begin = i});
    } else if (type == STAB_HEADER) {
      while (open.count)
        close_include(merger, stabs, &open.items[--open.count]);
    } else if (open.count && type != STAB_INCLUDED_BEFORE) {
      VEC_PUSH(open.items[open.count - 1].own, i);
      if (type == STAB_END_INCLUDE)
        close_include(merger, stabs, &open.items[--open.count]);
    }
  }
}

// ---- Entries of what is not in the output ----

static bool refers_to_dropped(const Link *link, const File *file, const ElfReloc *reloc) {
  if (reloc->symbol >= file->elf.symbol_count)
    return false;
  u32 index = elf_symbol_section(&file->elf, reloc->symbol);
  if (reloc->symbol >= file->elf.first_global && index &&
      global_symbol(link, file, reloc->symbol)->file != file)
    return true;
  return index && (!file->section_by_index[index] || !file->section_by_index[index]->live);
}

static void drop_dead_entries(const Link *link, const Stabs *stabs) {
  const Section *section = stabs->section;
  bool *is_dead = NEW_ARRAY(bool, stabs->count);
  for (u32 i = 0; i < section->reloc_count; i++) {
    const ElfReloc *reloc = &section->relocs[i];
    if (reloc->offset < section->input_size && reloc->offset % STAB_SIZE == VALUE_AT)
      is_dead[reloc->offset / STAB_SIZE] |= refers_to_dropped(link, section->file, reloc);
  }
  enum { OUTSIDE, IN_LIVE_FUNCTION, IN_DEAD_FUNCTION } place = OUTSIDE;
  for (u32 i = 0; i < stabs->count; i++) {
    u8 type = entry_at(stabs, i)[TYPE_AT];
    bool ends_function = type == STAB_FUNCTION && !get32(entry_at(stabs, i) + NAME_AT);
    if (type == STAB_HEADER)
      place = OUTSIDE;
    else if (type == STAB_FUNCTION && !ends_function)
      place = is_dead[i] ? IN_DEAD_FUNCTION : IN_LIVE_FUNCTION;
    if (place == IN_DEAD_FUNCTION ||
        (place == OUTSIDE && (type == STAB_DATA || type == STAB_BSS) && is_dead[i]))
      stabs->dropped[i] = true;
    if (ends_function)
      place = OUTSIDE;
  }
}

// ---- Sections ----

static void cut_dropped_entries(const Stabs *stabs) {
  VEC(Cut) cuts = {0};
  u32 removed = 0;
  for (u32 i = 0; i < stabs->count; i++) {
    if (!stabs->dropped[i])
      continue;
    if (i && stabs->dropped[i - 1])
      cuts.items[cuts.count - 1].size += STAB_SIZE;
    else
      VEC_PUSH(cuts, (Cut){i * STAB_SIZE, STAB_SIZE, removed});
    removed += STAB_SIZE;
  }
  Section *section = stabs->section;
  section->data = stabs->entries;
  section->size -= removed;
  if (removed) {
    sort_relocs(section);
    section_edits(section)->cuts = cuts.items;
    section_edits(section)->cut_count = cuts.count;
  }
}

static void merge_section(const Link *link, Merger *merger, Section *section,
                          const Section *strings) {
  u32 count = (u32)(section->input_size / STAB_SIZE);
  Stabs stabs = {section, duplicate(section->data, section->input_size), count,
                 NEW_ARRAY(const char *, count), NEW_ARRAY(bool, count)};
  read_names(&stabs, strings);
  drop_repeated_includes(merger, &stabs);
  drop_dead_entries(link, &stabs);
  for (u32 i = 0; i < count; i++) {
    u8 *entry = entry_at(&stabs, i);
    if (entry[TYPE_AT] == STAB_HEADER && !merger->header)
      merger->header = entry;
    else if (entry[TYPE_AT] == STAB_HEADER || stabs.dropped[i]) {
      stabs.dropped[i] = true;
      continue;
    }
    put32(entry + NAME_AT, intern_string(merger, stabs.names[i]));
    merger->entry_count++;
  }
  cut_dropped_entries(&stabs);
}

static Section *find_contents(const File *file, const char *name) {
  VEC_FOR_EACH (section, file->sections)
    if ((*section)->live && (*section)->output && (*section)->data && (*section)->size &&
        (*section)->size <= UINT32_MAX && equal_strings((*section)->name, name))
      return *section;
  return NULL;
}

void merge_stabs(Link *link) {
  if (!(link->needs & LINK_HAS_STABS) || link->options.traditional_format ||
      link->options.kind == OUTPUT_RELOCATABLE)
    return;
  Merger merger = {0};
  intern_string(&merger, "");
  VEC_FOR_EACH (file, link->objects) {
    Section *section = find_contents(*file, ".stab");
    Section *strings = find_contents(*file, ".stabstr");
    if (!section || !strings || section->size % STAB_SIZE || strings->reloc_count)
      continue;
    merge_section(link, &merger, section, strings);
    strings->size = strings->input_size = 0;
    if (!merger.string_carrier)
      merger.string_carrier = strings;
  }
  if (merger.header) {
    put16(merger.header + DESCRIPTION_AT, merger.entry_count - 1);
    put32(merger.header + VALUE_AT, merger.strings.size);
  }
  if (merger.string_carrier) {
    merger.string_carrier->data = (const u8 *)merger.strings.data;
    merger.string_carrier->size = merger.string_carrier->input_size = merger.strings.size;
  }
}
