// --out-implib: an object that holds the output's global symbols as absolute addresses, so that
// other code can be linked against an image that is already in ROM.
#include "model/target.h"
#include "synth/synthesis.h"
#include "write/report_parts.h"

static const char section_names[] = "\0.symtab\0.strtab\0.shstrtab";

enum { SYMBOLS_NAME = 1, STRINGS_NAME = 9, SECTION_NAMES_NAME = 17 };
enum { SYMBOLS_INDEX = 1, STRINGS_INDEX, SECTION_NAMES_INDEX, SECTION_COUNT };

static void add_symbol(const Link *link, const Symbol *symbol, Buffer *records, Buffer *names) {
  if (!symbol_is_defined(symbol) || !reaches_output(symbol->section))
    return;
  ElfSymbol record = global_record(link, symbol).elf;
  if (record.binding == STB_LOCAL)
    return;
  record.name = (u32)names->size;
  record.section = SHN_ABS;
  buffer_add(names, symbol->name, symbol->name_size + 1);
  u8 bytes[sizeof record];
  buffer_add(records, bytes, (size_t)(put_elf_symbol(bytes, link->word_size, &record) - bytes));
}

static void put_header(const Link *link, u8 *out) {
  u32 word_size = link->word_size;
  const u8 identity[EI_NIDENT] = {
      ELFMAG0,     ELFMAG1,   ELFMAG2, ELFMAG3, word_size == 8 ? ELFCLASS64 : ELFCLASS32,
      ELFDATA2LSB, EV_CURRENT};
  memcpy(out, identity, sizeof identity);
  put16(out + offsetof(Elf64_Ehdr, e_type), ET_REL);
  put16(out + offsetof(Elf64_Ehdr, e_machine), link->target->machine);
  put32(out + offsetof(Elf64_Ehdr, e_version), EV_CURRENT);
  u8 *section_table_field = out + offsetof(Elf64_Ehdr, e_entry) + 2 * (size_t)word_size;
  u8 *rest = put_word(section_table_field, word_size, elf_header_size(word_size));
  put32(rest, link->elf_flags);
  const u16 sizes[] = {(u16)elf_header_size(word_size),
                       0,
                       0,
                       (u16)elf_section_size(word_size),
                       SECTION_COUNT,
                       SECTION_NAMES_INDEX};
  memcpy(rest + 4, sizes, sizeof sizes);
}

void write_import_library(const Link *link) {
  u32 word_size = link->word_size;
  Buffer records = {0};
  Buffer names = {0};
  buffer_add(&records, &(ElfSymbol){0}, elf_symbol_size(word_size));
  buffer_add(&names, "", 1);
  VEC_FOR_EACH (object, link->objects) {
    const File *file = *object;
    for (u32 i = file->elf.first_global; file->kind == FILE_OBJECT && i < file->elf.symbol_count;
         i++)
      if (symbol_belongs_to(global_symbol(link, file, i), file, i))
        add_symbol(link, global_symbol(link, file, i), &records, &names);
  }
  if (names.size == 1)
    fatal("%s: no symbol found for import library", link->options.out_implib);

  ElfSection sections[SECTION_COUNT] = {
      [SYMBOLS_INDEX] = {SYMBOLS_NAME, SHT_SYMTAB, .size = records.size, .link = STRINGS_INDEX,
                         .info = 1, .alignment = word_size,
                         .entry_size = elf_symbol_size(word_size)},
      [STRINGS_INDEX] = {STRINGS_NAME, SHT_STRTAB, .size = names.size, .alignment = 1},
      [SECTION_NAMES_INDEX] = {SECTION_NAMES_NAME, SHT_STRTAB, .size = sizeof section_names,
                               .alignment = 1}};
  const char *contents[SECTION_COUNT] = {"", records.data, names.data, section_names};
  u64 size = elf_header_size(word_size) + SECTION_COUNT * elf_section_size(word_size);
  u8 *bytes = allocate(size + records.size + names.size + sizeof section_names);
  put_header(link, bytes);
  u8 *entry = bytes + elf_header_size(word_size) + elf_section_size(word_size);
  for (u32 i = SYMBOLS_INDEX; i < SECTION_COUNT; i++) {
    sections[i].offset = size;
    memcpy(bytes + size, contents[i], sections[i].size);
    size += sections[i].size;
    entry = put_elf_section(entry, word_size, &sections[i]);
  }
  write_whole_file(link->options.out_implib, bytes, size);
}
