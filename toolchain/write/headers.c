// The ELF header, the program headers, the section table and the sections' names.
#include "write/headers.h"

#include "model/target.h"
#include "write/relocatable.h"
#include "write/write.h"

typedef struct {
  Buffer text;
  Map offsets;
} Names;

static void write_names(UNUSED const Link *link, const Section *section, UNUSED u32 part, u8 *out) {
  const Names *names = section->synthetic->context;
  memcpy(out, names->text.data, names->text.size);
}

void add_section_names(Link *link) {
  Names *names = NEW(Names);
  Section *section = new_synthetic(link, ".shstrtab", SHT_STRTAB, 0, 1,
                                   (Synthetic){.write = write_names, .context = names});
  Section *bundled = bundled_names(link);
  OutputSection *table = add_trailing_output(link, bundled ? bundled : section, NULL);
  if (bundled) {
    section->address = bundled->size;
    section->output = table;
    VEC_PUSH(table->members, section);
  } else {
    buffer_add(&names->text, "", 1);
  }
  VEC_FOR_EACH (item, link->outputs) {
    OutputSection *output = *item;
    if (output->headers)
      continue;
    size_t size = strlen(output->name);
    void **first = map_slot(&names->offsets, output->name, size);
    if (!*first) {
      *first = output;
      output->name_offset = (u32)(section->address + names->text.size);
      buffer_add(&names->text, output->name, size + 1);
    }
    output->name_offset = ((OutputSection *)*first)->name_offset;
  }
  section->size = names->text.size;
  table->size = section->address + section->size;
}

static u16 file_type(const Link *link) {
  if (link->options.kind == OUTPUT_RELOCATABLE)
    return ET_REL;
  if (link->options.kind != OUTPUT_PIE)
    return link->is_pic ? ET_DYN : ET_EXEC;
  // A PIE that was given an address is loaded there.
  VEC_FOR_EACH (segment, link->segments) {
    if (segment->type == PT_LOAD && !segment->address)
      return ET_DYN;
  }
  return ET_EXEC;
}

static u8 os_abi(const Link *link) {
  bool is_gnu = link->has_gnu_symbols;
  VEC_FOR_EACH (output, link->outputs) {
    is_gnu |= !!((*output)->flags & SHF_GNU_RETAIN);
  }
  return is_gnu ? ELFOSABI_GNU : ELFOSABI_NONE;
}

u64 file_headers_size(const Link *link) {
  return elf_header_size(link->container->word_size) +
         (u64)link->segments.count * elf_segment_size(link->container->word_size);
}

void put_file_headers(const Link *link, u8 *out) {
  u32 word_size = link->container->word_size, segments = link->segments.count;
  u32 sections = link->section_table_offset ? link->header_count : 0;
  const u8 identity[EI_NIDENT] = {
      ELFMAG0,     ELFMAG1,    ELFMAG2,     ELFMAG3, word_size == 8 ? ELFCLASS64 : ELFCLASS32,
      ELFDATA2LSB, EV_CURRENT, os_abi(link)};
  memcpy(out, identity, EI_NIDENT);
  put16(out + EI_NIDENT, file_type(link));
  put16(out + EI_NIDENT + 2, link->container->machine);
  put32(out + EI_NIDENT + 4, EV_CURRENT);
  out = put_word(out + EI_NIDENT + 8, word_size, link->entry_address);
  out = put_word(out, word_size, segments ? elf_header_size(word_size) : 0);
  out = put_word(out, word_size, link->section_table_offset);
  out = put_word(out, 4, link->elf_flags);
  // Counts that do not fit go in the first section header.
  const u16 counts[] = {(u16)elf_header_size(word_size),
                        segments ? (u16)elf_segment_size(word_size) : 0,
                        (u16)MIN(segments, PN_XNUM),
                        sections ? (u16)elf_section_size(word_size) : 0,
                        sections < SHN_LORESERVE ? (u16)sections : 0,
                        sections > SHN_LORESERVE ? SHN_XINDEX : (u16)(sections - !!sections)};
  memcpy(out, counts, sizeof counts);
  out += sizeof counts;
  VEC_FOR_EACH (segment, link->segments) {
    out = put_elf_segment(out, word_size, segment);
  }
}

static ElfSection section_header(const OutputSection *output) {
  ElfSection header = {output->name_offset,
                       output->type,
                       output->flags,
                       output->address,
                       output->offset,
                       output->size,
                       .alignment = MAX(output->alignment, 1),
                       output->entry_size};
  const Section *first = NULL;
  VEC_FOR_EACH (member, output->members) {
    first = *member;
    if (output->flags & SHF_LINK_ORDER ? first->flags & SHF_LINK_ORDER : first->size)
      break;
  }
  if (first && first->synthetic && first->type == output->type) {
    const Synthetic *synthetic = first->synthetic;
    header.link = listed_index(synthetic->link);
    header.info = synthetic->info_section ? listed_index(synthetic->info_section) : synthetic->info;
    header.flags |= listed_index(synthetic->info_section) ? SHF_INFO_LINK : 0;
  } else if (first && output->flags & SHF_LINK_ORDER) {
    header.link = listed_index(linked_section(first));
  }
  return header;
}

// Counts that do not fit in the ELF header go here.
static ElfSection null_header(const Link *link) {
  u32 count = link->header_count;
  return (ElfSection){.size = count >= SHN_LORESERVE ? count : 0,
                      .link = count > SHN_LORESERVE ? count - 1 : 0,
                      .info = link->segments.count >= PN_XNUM ? link->segments.count : 0};
}

void put_section_table(const Link *link, u32 first, u32 end, u8 *out) {
  OutputSection *const *next = link->outputs.items, *const *last = next + link->outputs.count - 1;
  next += BISECT(at, link->outputs.count - 1, next[at + 1]->index <= first);
  for (u32 index = first; index < end; index++) {
    while (next < last && next[1]->index <= index)
      next++;
    const OutputSection *output = *next;
    ElfSection header = !index ? null_header(link)
                        : output->headers
                            ? output->headers->header(link, output, index - output->index)
                            : section_header(output);
    out = put_elf_section(out, link->container->word_size, &header);
  }
}
