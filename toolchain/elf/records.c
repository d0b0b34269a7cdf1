// Writes ELF records in either word size.
#include "elf/elf.h"

static u8 *put_record(u8 *to, const void *record, size_t size) {
  memcpy(to, record, size);
  return to + size;
}

u8 *put_word(u8 *to, u32 word_size, u64 value) {
  return word_size == 8 ? put_record(to, &value, 8) : put_record(to, &value, 4);
}

u8 *put_elf_section(u8 *to, u32 word_size, const ElfSection *section) {
  if (word_size == 8)
    return put_record(to, section, sizeof *section);
  Elf32_Shdr narrow = {section->name,           section->type,        (u32)section->flags,
                       (u32)section->address,   (u32)section->offset, (u32)section->size,
                       section->link,           section->info,        (u32)section->alignment,
                       (u32)section->entry_size};
  return put_record(to, &narrow, sizeof narrow);
}

u8 *put_elf_segment(u8 *to, u32 word_size, const ElfSegment *segment) {
  if (word_size == 8)
    return put_record(to, segment, sizeof *segment);
  Elf32_Phdr narrow = {segment->type,           (u32)segment->offset,
                       (u32)segment->address,   (u32)segment->load_address,
                       (u32)segment->file_size, (u32)segment->memory_size,
                       segment->flags,          (u32)segment->alignment};
  return put_record(to, &narrow, sizeof narrow);
}

u8 *put_elf_symbol(u8 *to, u32 word_size, const ElfSymbol *symbol) {
  if (word_size == 8)
    return put_record(to, symbol, sizeof *symbol);
  Elf32_Sym narrow = {symbol->name,      (u32)symbol->value,
                      (u32)symbol->size, (u8)(symbol->binding << 4 | symbol->type),
                      symbol->other,     symbol->section};
  return put_record(to, &narrow, sizeof narrow);
}

u8 *put_elf_reloc(u8 *to, u32 word_size, bool with_addend, const ElfReloc *reloc) {
  to = put_word(to, word_size, reloc->offset);
  to = put_word(to, word_size, (u64)reloc->symbol << (word_size == 8 ? 32 : 8) | reloc->type);
  return with_addend ? put_word(to, word_size, (u64)reloc->addend) : to;
}
