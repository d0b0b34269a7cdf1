// Reads an ELF file's header, section table and symbol table, widening 32-bit ones.
#include "elf/elf.h"

bool identify_elf(Bytes bytes, ElfIdentity *identity) {
  if (bytes.size < sizeof(Elf32_Ehdr) || memcmp(bytes.data, ELFMAG, SELFMAG) != 0)
    return false;
  u8 class = bytes.data[EI_CLASS];
  u8 word_size = class == ELFCLASS64 ? 8 : 4;
  if ((class != ELFCLASS32 && class != ELFCLASS64) || bytes.size < elf_header_size(word_size))
    return false;
  *identity = (ElfIdentity){
      .type = get16(bytes.data + EI_NIDENT),
      .machine = get16(bytes.data + EI_NIDENT + 2),
      .flags = get32(bytes.data + EI_NIDENT + 8 + 3 * (size_t)word_size),
      .word_size = word_size,
      .os_abi = bytes.data[EI_OSABI],
      .big_endian = bytes.data[EI_DATA] != ELFDATA2LSB,
  };
  if (identity->big_endian) {
    identity->type = __builtin_bswap16(identity->type);
    identity->machine = __builtin_bswap16(identity->machine);
  }
  return true;
}

void elf_damaged(const ElfFile *elf, const char *format, ...) {
  Buffer text = {0};
  va_list arguments;
  va_start(arguments, format);
  buffer_vprintf(&text, format, arguments);
  va_end(arguments);
  fatal("%s: damaged file: %s", elf->name, text.data);
}

Elf64_Ehdr elf_header(const ElfFile *elf) {
  Elf64_Ehdr header = {0};
  if (elf->identity.word_size == 8) {
    memcpy(&header, elf->bytes.data, sizeof header);
    return header;
  }
  Elf32_Ehdr narrow;
  memcpy(&narrow, elf->bytes.data, sizeof narrow);
  return (Elf64_Ehdr){.e_phoff = narrow.e_phoff,
                      .e_shoff = narrow.e_shoff,
                      .e_phentsize = narrow.e_phentsize,
                      .e_phnum = narrow.e_phnum,
                      .e_shentsize = narrow.e_shentsize,
                      .e_shnum = narrow.e_shnum,
                      .e_shstrndx = narrow.e_shstrndx};
}

static const ElfSection *section_table(const ElfFile *elf, u64 offset, u64 count) {
  u32 entry_size = elf_section_size(elf->identity.word_size);
  if (count > UINT32_MAX || !elf_has_range(elf, offset, count * entry_size))
    elf_damaged(elf, "the section table lies past the end of the file, which may be truncated");
  const u8 *table = elf->bytes.data + offset;
  if (elf->identity.word_size == 8)
    return (const ElfSection *)table;
  ElfSection *sections = NEW_ARRAY(ElfSection, count);
  for (u64 i = 0; i < count; i++) {
    Elf32_Shdr in;
    memcpy(&in, table + i * entry_size, sizeof in);
    sections[i] = (ElfSection){in.sh_name, in.sh_type, in.sh_flags, in.sh_addr,      in.sh_offset,
                               in.sh_size, in.sh_link, in.sh_info,  in.sh_addralign, in.sh_entsize};
  }
  return sections;
}

static Bytes string_table(const ElfFile *elf, u32 index) {
  if (index >= elf->section_count || elf->sections[index].type != SHT_STRTAB)
    elf_damaged(elf, "section %u should be a string table", index);
  const ElfSection *section = &elf->sections[index];
  if (!elf_has_range(elf, section->offset, section->size))
    elf_damaged(elf, "string table %u lies past the end of the file", index);
  if (!section->size)
    return (Bytes){(const u8 *)"", 1};
  Bytes strings = elf_contents(elf, section);
  if (strings.data[strings.size - 1])
    elf_damaged(elf, "string table %u does not end in a NUL", index);
  return strings;
}

Bytes elf_linked_strings(const ElfFile *elf, const ElfSection *section) {
  return string_table(elf, section->link);
}

static const ElfSymbol *widen_symbols(const u8 *table, u32 count) {
  ElfSymbol *symbols = NEW_ARRAY(ElfSymbol, count);
  for (u32 i = 0; i < count; i++) {
    Elf32_Sym in;
    memcpy(&in, table + i * sizeof in, sizeof in);
    symbols[i] = (ElfSymbol){.name = in.st_name,
                             .type = in.st_info & 15U,
                             .binding = (in.st_info >> 4) & 15U,
                             .other = in.st_other,
                             .section = in.st_shndx,
                             .value = in.st_value,
                             .size = in.st_size};
  }
  return symbols;
}

void elf_read_symbols(ElfFile *elf, const ElfSection *table) {
  u32 entry_size = elf_symbol_size(elf->identity.word_size);
  if (table->size % entry_size || table->size / entry_size > INT32_MAX)
    elf_damaged(elf, "the symbol table has a bad size");
  if (!table->size)
    return;
  if (table->info > table->size / entry_size)
    elf_damaged(elf, "the symbol table has more local symbols than symbols");
  elf->symbol_count = (u32)(table->size / entry_size);
  elf->first_global = MAX(table->info, 1);
  const u8 *data = elf->bytes.data + table->offset;
  elf->symbols = elf->identity.word_size == 8 ? (const ElfSymbol *)data
                                              : widen_symbols(data, elf->symbol_count);
  Bytes names = elf_linked_strings(elf, table);
  elf->names = (const char *)names.data;
  elf->names_size = names.size;
}

void read_elf(ElfFile *elf, const char *name, Bytes bytes, u32 symbol_table) {
  static const ElfSymbol null_symbol;
  *elf = (ElfFile){.name = name,
                   .bytes = bytes,
                   .section_names = "",
                   .symbols = &null_symbol,
                   .symbol_count = 1,
                   .first_global = 1,
                   .names = "",
                   .names_size = 1};
  if (!identify_elf(bytes, &elf->identity))
    fatal("%s: file format not recognized", name);
  if (elf->identity.big_endian)
    fatal("%s: big-endian files are not supported", name);
  Elf64_Ehdr header = elf_header(elf);
  if (!header.e_shoff)
    return;
  if (header.e_shentsize != elf_section_size(elf->identity.word_size))
    elf_damaged(elf, "section headers have the wrong size");

  const ElfSection *first = section_table(elf, header.e_shoff, 1);
  u64 count = header.e_shnum ? header.e_shnum : first->size;
  elf->sections = section_table(elf, header.e_shoff, count);
  elf->section_count = (u32)count;
  Bytes names =
      string_table(elf, header.e_shstrndx == SHN_XINDEX ? first->link : header.e_shstrndx);
  elf->section_names = (const char *)names.data;

  const ElfSection *symbols = NULL;
  const ElfSection *indexes = NULL;
  for (u32 i = 0; i < count; i++) {
    const ElfSection *section = &elf->sections[i];
    if (UNLIKELY(section->name >= names.size))
      elf_damaged(elf, "the name of section %u lies outside the string table", i);
    if (UNLIKELY(!elf_has_range(elf, section->offset, section->size)) &&
        section->type != SHT_NOBITS && (i || section->type != SHT_NULL))
      elf_damaged(elf, "section %s lies past the end of the file, which may be truncated",
                  elf_section_name(elf, section));
    if (section->type == symbol_table)
      symbols = section;
    else if (section->type == SHT_SYMTAB_SHNDX)
      indexes = section;
    else if (section->type == SHT_GROUP)
      elf->group_count++;
  }
  if (symbols)
    elf_read_symbols(elf, symbols);
  if (indexes && indexes->size / 4 >= elf->symbol_count)
    elf->extended_indexes = bytes.data + indexes->offset;
}
