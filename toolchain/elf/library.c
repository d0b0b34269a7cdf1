// Reads what a shared library says about itself, and finds names through its own hash table.
#include "elf/elf.h"

enum { GNU_HASH_HEADER = 16, MAX_VERSION = 0x7fff };

u32 gnu_hash(const char *name, size_t size) {
  const u8 *at = (const u8 *)name;
  u32 hash = 5381;
  // Four bytes at a step shorten the chain of dependent multiplications.
  for (; size >= 4; size -= 4, at += 4)
    hash = hash * (33U * 33 * 33 * 33) + at[0] * (33U * 33 * 33) + at[1] * (33U * 33) +
           at[2] * 33U + at[3];
  for (; size; size--)
    hash = hash * 33 + *at++;
  return hash;
}

static const char *string_at(const ElfFile *elf, Bytes strings, u64 offset) {
  if (offset >= strings.size)
    elf_damaged(elf, "a name lies outside the dynamic string table");
  return (const char *)strings.data + offset;
}

static void read_dynamic(const ElfFile *elf, ElfLibrary *library, const ElfSection *section) {
  Bytes strings = elf_linked_strings(elf, section);
  Bytes bytes = elf_contents(elf, section);
  Reader reader = {bytes.data, bytes.data + bytes.size, false};
  const char *old_path = NULL;
  for (u64 tag = 0; (tag = read_fixed(&reader, elf->identity.word_size)) != DT_NULL;) {
    u64 value = read_fixed(&reader, elf->identity.word_size);
    if (tag == DT_SONAME)
      library->soname = string_at(elf, strings, value);
    else if (tag == DT_NEEDED)
      VEC_PUSH(library->needed, string_at(elf, strings, value));
    else if (tag == DT_RUNPATH)
      library->run_path = string_at(elf, strings, value);
    else if (tag == DT_RPATH)
      old_path = string_at(elf, strings, value);
    else if (tag == DT_AUDIT)
      library->audit = string_at(elf, strings, value);
    else if (tag == DT_FLAGS_1)
      library->is_executable = value & DF_1_PIE;
  }
  if (!library->run_path)
    library->run_path = old_path;
}

static void name_version(ElfLibrary *library, u32 index, const char *name) {
  index &= MAX_VERSION;
  while (library->version_names.count <= index)
    VEC_PUSH(library->version_names, NULL);
  library->version_names.items[index] = name;
}

static void read_record(const ElfFile *elf, Bytes bytes, u64 offset, void *record, size_t size) {
  if (offset > bytes.size || bytes.size - offset < size)
    elf_damaged(elf, "a version record lies outside its section");
  memcpy(record, bytes.data + offset, size);
}

static void read_definitions(const ElfFile *elf, ElfLibrary *library, const ElfSection *section) {
  Bytes strings = elf_linked_strings(elf, section);
  Bytes bytes = elf_contents(elf, section);
  Elf64_Verdef definition = {.vd_next = 1};
  for (u64 offset = 0; offset < bytes.size && definition.vd_next; offset += definition.vd_next) {
    Elf64_Verdaux name;
    read_record(elf, bytes, offset, &definition, sizeof definition);
    read_record(elf, bytes, offset + definition.vd_aux, &name, sizeof name);
    name_version(library, definition.vd_ndx, string_at(elf, strings, name.vda_name));
  }
}

static void read_needs(const ElfFile *elf, ElfLibrary *library, const ElfSection *section) {
  Bytes strings = elf_linked_strings(elf, section);
  Bytes bytes = elf_contents(elf, section);
  Elf64_Verneed need = {.vn_next = 1};
  u32 total = 0;
  for (u64 offset = 0; offset < bytes.size && need.vn_next; offset += need.vn_next) {
    read_record(elf, bytes, offset, &need, sizeof need);
    u64 at = offset + need.vn_aux;
    for (u32 i = 0; i < need.vn_cnt; i++) {
      Elf64_Vernaux version;
      if (++total > MAX_VERSION)
        elf_damaged(elf, "it needs more versions than can be numbered");
      read_record(elf, bytes, at, &version, sizeof version);
      name_version(library, version.vna_other, string_at(elf, strings, version.vna_name));
      at += version.vna_next;
    }
  }
}

// A table that does not cover the symbols is not used; they are then walked instead.
static bool hash_table_is_usable(const ElfFile *elf, Bytes table) {
  if (table.size < GNU_HASH_HEADER)
    return false;
  u64 buckets = get32(table.data);
  u64 first = get32(table.data + 4);
  u64 filter_words = get32(table.data + 8);
  return buckets && is_power_of_two(filter_words) && first && first <= elf->symbol_count &&
         get32(table.data + 12) < 32 &&
         table.size >= GNU_HASH_HEADER + filter_words * elf->identity.word_size +
                           4 * (buckets + elf->symbol_count - first);
}

void read_library(const ElfFile *elf, ElfLibrary *library) {
  *library = (ElfLibrary){0};
  for (u32 i = 1; i < elf->section_count; i++) {
    const ElfSection *section = &elf->sections[i];
    if (section->type == SHT_DYNAMIC) {
      read_dynamic(elf, library, section);
    } else if (section->type == SHT_GNU_verdef) {
      read_definitions(elf, library, section);
    } else if (section->type == SHT_GNU_verneed) {
      read_needs(elf, library, section);
    } else if (section->type == SHT_GNU_versym) {
      if (section->size / 2 < elf->symbol_count)
        elf_damaged(elf, "it has fewer symbol versions than symbols");
      library->versions = elf_contents(elf, section).data;
    } else if (section->type == SHT_GNU_HASH &&
               hash_table_is_usable(elf, elf_contents(elf, section))) {
      library->gnu_hash = elf_contents(elf, section);
    }
  }
}

const char *library_symbol_version(const ElfFile *elf, const ElfLibrary *library, u32 index,
                                   bool *hidden) {
  u16 version = library->versions ? get16(library->versions + 2 * (size_t)index) : VER_NDX_GLOBAL;
  *hidden = version & VERSION_HIDDEN;
  version &= MAX_VERSION;
  if (version <= VER_NDX_GLOBAL)
    return NULL;
  if (version >= library->version_names.count || !library->version_names.items[version])
    elf_damaged(elf, "symbol %u has a version that does not exist", index);
  return library->version_names.items[version];
}

u32 library_find(const ElfFile *elf, const ElfLibrary *library, const char *name, u32 size,
                 u32 hash, u32 after) {
  const u8 *table = library->gnu_hash.data;
  u32 word_size = elf->identity.word_size;
  u32 bucket_count = get32(table);
  u32 first = get32(table + 4);
  u32 filter_words = get32(table + 8);
  const u8 *buckets = table + GNU_HASH_HEADER + (size_t)filter_words * word_size;
  const u8 *chains = buckets + 4 * (size_t)bucket_count;

  u32 index = after + 1;
  if (!after) {
    u32 last_bit = 8 * word_size - 1;
    size_t word = (hash >> (word_size == 8 ? 6 : 5)) & (filter_words - 1);
    const u8 *filter = table + GNU_HASH_HEADER + word * word_size;
    u64 set = word_size == 8 ? get64(filter) : get32(filter);
    if (!(set >> (hash & last_bit) & set >> (hash >> get32(table + 12) & last_bit) & 1))
      return 0;
    index = get32(buckets + 4 * (size_t)(hash % bucket_count));
  } else if (get32(chains + 4 * (size_t)(after - first)) & 1) {
    return 0;
  }

  for (; index >= first && index < elf->symbol_count; index++) {
    u32 entry = get32(chains + 4 * (size_t)(index - first));
    const ElfSymbol *symbol = &elf->symbols[index];
    if ((entry | 1) == (hash | 1) && symbol->section != SHN_UNDEF) {
      const char *candidate = elf_symbol_name(elf, symbol);
      if (strncmp(candidate, name, size) == 0 && !candidate[size])
        return index;
    }
    if (entry & 1)
      break;
  }
  return 0;
}

bool library_address_is_read_only(const ElfFile *elf, u64 address) {
  Elf64_Ehdr header = elf_header(elf);
  u32 entry_size = elf_segment_size(elf->identity.word_size);
  if (!elf_has_range(elf, header.e_phoff, (u64)header.e_phnum * entry_size))
    elf_damaged(elf, "the program headers lie past the end of the file");
  for (u32 i = 0; i < header.e_phnum; i++) {
    const u8 *at = elf->bytes.data + header.e_phoff + (size_t)i * entry_size;
    ElfSegment segment = {0};
    if (elf->identity.word_size == 8)
      memcpy(&segment, at, sizeof segment);
    else
      segment = (ElfSegment){.type = get32(at + offsetof(Elf32_Phdr, p_type)),
                             .flags = get32(at + offsetof(Elf32_Phdr, p_flags)),
                             .address = get32(at + offsetof(Elf32_Phdr, p_vaddr)),
                             .memory_size = get32(at + offsetof(Elf32_Phdr, p_memsz))};
    if (address - segment.address < segment.memory_size &&
        (segment.type == PT_GNU_RELRO || (segment.type == PT_LOAD && !(segment.flags & PF_W))))
      return true;
  }
  return false;
}
