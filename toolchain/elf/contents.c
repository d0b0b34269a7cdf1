// Decodes sections that cannot be used as they lie: relocations in other forms, compressed data.
#include "elf/deflate.h"
#include "elf/elf.h"

#ifndef XLD_MINIMAL
#include <zstd.h>
#endif

// Beyond these ratios of output to input neither format can go.
enum { ZLIB_RATIO = 1032, ZSTD_RATIO = 1 << 15 };

static ElfReloc *read_compact_relocs(const ElfFile *elf, const ElfSection *section, u32 *count,
                                     bool *implicit) {
  Bytes bytes = elf_contents(elf, section);
  Reader reader = {bytes.data, bytes.data + bytes.size, false};
  u64 header = read_uleb(&reader);
  if (header / 8 > MIN(bytes.size, UINT32_MAX))
    elf_damaged(elf, "%s is too short for its relocations", elf_section_name(elf, section));
  *count = (u32)(header / 8);
  *implicit = !(header & 4);
  u32 flag_bits = *implicit ? 2 : 3;

  ElfReloc *relocs = NEW_ARRAY(ElfReloc, *count);
  ElfReloc reloc = {0};
  for (u32 i = 0; i < *count; i++) {
    u64 first = read_fixed(&reader, 1);
    u64 step = (first & 0x7f) >> flag_bits;
    if (first & 0x80)
      step += read_uleb(&reader) << (7 - flag_bits);
    reloc.offset += step << (header & 3);
    if (first & 1)
      reloc.symbol += (u32)read_sleb(&reader);
    if (first & 2)
      reloc.type += (u32)read_sleb(&reader);
    if (first & 4 && !*implicit)
      reloc.addend = (i64)((u64)reloc.addend + (u64)read_sleb(&reader));
    if (elf->identity.word_size == 4)
      reloc = (ElfReloc){(u32)reloc.offset, reloc.type, reloc.symbol, (i32)reloc.addend};
    relocs[i] = reloc;
  }
  if (reader.failed)
    elf_damaged(elf, "%s is too short for its relocations", elf_section_name(elf, section));
  return relocs;
}

ElfReloc *elf_read_relocs(const ElfFile *elf, const ElfSection *section, u32 *count,
                          bool *implicit) {
  if (section->type == SHT_CREL)
    return read_compact_relocs(elf, section, count, implicit);
  *implicit = section->type == SHT_REL;
  u32 word_size = elf->identity.word_size;
  const u8 *data = elf->bytes.data + section->offset;
  bool is_native = word_size == 8 && !*implicit;
  u32 entry_size = elf_reloc_size(word_size, !*implicit);
  u64 entries = is_native ? section->size / sizeof(ElfReloc) : section->size / entry_size;
  if (entries * entry_size != section->size || entries > UINT32_MAX)
    elf_damaged(elf, "%s has a bad size", elf_section_name(elf, section));
  *count = (u32)entries;
  if (is_native)
    return (ElfReloc *)data;

  ElfReloc *relocs = NEW_ARRAY(ElfReloc, *count);
  for (u32 i = 0; i < *count; i++, data += entry_size) {
    if (word_size == 8)
      relocs[i] = (ElfReloc){get64(data), get32(data + 8), get32(data + 12), 0};
    else
      relocs[i] = (ElfReloc){get32(data), data[4], get32(data + 4) >> 8,
                             *implicit ? 0 : (i32)get32(data + 8)};
  }
  return relocs;
}

#ifdef XLD_MINIMAL

Bytes elf_decompress(const ElfFile *elf, const ElfSection *section, UNUSED u64 *alignment) {
  fatal("%s: section %s is compressed, and this xld was built with MINIMAL=1", elf->name,
        elf_section_name(elf, section));
}

#else

Bytes elf_decompress(const ElfFile *elf, const ElfSection *section, u64 *alignment) {
  const char *name = elf_section_name(elf, section);
  Bytes bytes = elf_contents(elf, section);
  Reader reader = {bytes.data, bytes.data + bytes.size, false};
  u32 format = ELFCOMPRESS_ZLIB;
  u64 size = 0;
  if (section->flags & SHF_COMPRESSED) {
    format = (u32)read_fixed(&reader, elf->identity.word_size);
    size = read_fixed(&reader, elf->identity.word_size);
    *alignment = read_fixed(&reader, elf->identity.word_size);
  } else {
    read_skip(&reader, strlen("ZLIB"));
    size = __builtin_bswap64(read_fixed(&reader, 8));
    *alignment = section->alignment;
  }
  if (reader.failed || size / (format == ELFCOMPRESS_ZLIB ? ZLIB_RATIO : ZSTD_RATIO) > bytes.size)
    elf_damaged(elf, "compressed section %s has a bad header", name);
  if (format != ELFCOMPRESS_ZLIB && format != ELFCOMPRESS_ZSTD)
    fatal("%s: section %s is compressed in unknown format %u", elf->name, name, format);

  u8 *data = allocate(size);
  Bytes packed = {reader.at, (size_t)(reader.end - reader.at)};
  if (format == ELFCOMPRESS_ZSTD ? ZSTD_decompress(data, size, packed.data, packed.size) != size
                                 : !inflate_bytes(packed, data, size))
    elf_damaged(elf, "section %s cannot be decompressed", name);
  return (Bytes){data, size};
}

#endif
