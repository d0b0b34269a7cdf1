// Splits .eh_frame into records, so that each can live and die with the function it describes.
//
// A record is a length, then a word that is zero in a CIE and, in an FDE, the distance back to its
// CIE. The FDE's next field is the function's address, so its relocation says whose FDE it is.
#include "model/target.h"
#include "reduce/reduce.h"

enum { FUNCTION_FIELD = 8 };

// CIEs are in order of offset, and an FDE mostly uses the latest.
static bool find_cie(const Frames *frames, u32 first, u32 offset, u32 *index) {
  u32 low = first, high = frames->cies.count;
  while (low < high) {
    *index = low + (high - low) / 2;
    u32 found = frames->cies.items[*index].offset;
    if (found == offset)
      return true;
    if (found < offset)
      low = *index + 1;
    else
      high = *index;
  }
  return false;
}

// An FDE of no length would hide the next function's in the search table.
static bool covers_nothing(const Link *link, const FrameRecord *fde, const ElfReloc *start) {
  const RelocTable *table = link->target->table;
  u32 width = start->type < table->reloc_count ? table->relocs[start->type].size : 0;
  if (width != 4 && width != 8)
    return false;
  u64 field = start->offset + width;
  if (field + width > fde->offset + fde->size || get_bytes(fde->section->data + field, 4) ||
      get_bytes(fde->section->data + field + width - 4, 4))
    return false;
  for (u32 i = 1; i < fde->reloc_count; i++)
    if (start[i].offset == field)
      return false;
  return true;
}

// The index of the section that the FDE describes, or 0 if nothing needs the FDE.
static u32 described_section(const Link *link, const FrameRecord *fde) {
  const File *file = fde->section->file;
  if (!fde->reloc_count)
    return 0;
  const ElfReloc *start = &fde->section->relocs[fde->first_reloc];
  if (start->offset != fde->offset + FUNCTION_FIELD)
    return 0;
  if (start->symbol >= file->elf.symbol_count)
    elf_damaged(&file->elf, "a relocation in .eh_frame names a symbol that does not exist");
  u32 index = elf_symbol_section(&file->elf, start->symbol);
  return file->section_by_index[index] && !covers_nothing(link, fde, start) ? index : 0;
}

// False if the section is not a sequence of records.
static bool split_records(const Link *link, Frames *frames, Section *section) {
  u32 first_cie = frames->cies.count, reloc = 0;
  if (!section->data || section->input_size > UINT32_MAX)
    return false;
  for (u64 offset = 0; offset < section->input_size;) {
    u64 left = section->input_size - offset;
    u64 size = left < 4 ? UINT64_MAX : 4ULL + get32(section->data + offset);
    if (size > left || (size > 4 && size < 8))
      return false;
    FrameRecord record = {section, (u32)offset, (u32)size, .first_reloc = reloc};
    offset += size;
    while (reloc < section->reloc_count && section->relocs[reloc].offset < offset)
      reloc++;
    record.reloc_count = reloc - record.first_reloc;
    if (size == 4)
      continue;
    u32 distance = get32(section->data + record.offset + 4);
    if (!distance) {
      VEC_PUSH(frames->cies, record);
      continue;
    }
    if (!find_cie(frames, first_cie, record.offset + 4 - distance, &record.cie))
      return false;
    record.function = described_section(link, &record);
    if (record.function)
      VEC_PUSH(frames->fdes, record);
  }
  return true;
}

static void split_section(const Link *link, Section *section) {
  File *file = section->file;
  if (!file->frames)
    file->frames = NEW(Frames);
  Frames *frames = file->frames;
  if (!frames->fdes.items) {
    frames->fdes.capacity = (u32)MIN(section->reloc_count, section->input_size / 16);
    frames->fdes.items = NEW_ARRAY(FrameRecord, frames->fdes.capacity);
  }
  u32 cie_count = frames->cies.count, fde_count = frames->fdes.count;
  sort_relocs(section);
  section->type = SHT_PROGBITS;
  section->marks |= SECTION_EH_FRAME;
  if (split_records(link, frames, section))
    return;
  // It is copied as it is, and keeps alive whatever it refers to.
  frames->cies.count = cie_count;
  frames->fdes.count = fde_count;
  section->marks &= ~SECTION_EH_FRAME;
  if (link->options.eh_frame_hdr)
    report_warning("error in %s(.eh_frame); no .eh_frame_hdr table will be created",
                   file->elf.name);
}

// False if some function's FDEs are not adjacent.
static bool tie_to_functions(File *file) {
  bool adjacent = true;
  for (u32 i = 0; i < file->frames->fdes.count; i++) {
    Section *function = file->section_by_index[file->frames->fdes.items[i].function];
    if (!function->fde_count)
      function->first_fde = i;
    adjacent &= function->first_fde + function->fde_count++ == i;
  }
  return adjacent;
}

static void group_by_function(File *file) {
  Frames *frames = file->frames;
  u32 count = frames->fdes.count, next = 0;
  VEC_FOR_EACH (section, file->sections) {
    (*section)->first_fde = next;
    next += (*section)->fde_count;
    (*section)->fde_count = 0;
  }
  FrameRecord *grouped = NEW_ARRAY(FrameRecord, count);
  frames->file_order = NEW_ARRAY(u32, count);
  for (u32 i = 0; i < count; i++) {
    Section *function = file->section_by_index[frames->fdes.items[i].function];
    frames->file_order[i] = function->first_fde + function->fde_count++;
    grouped[frames->file_order[i]] = frames->fdes.items[i];
  }
  frames->fdes.items = grouped;
  frames->fdes.capacity = count;
}

void split_frames(Link *link, File *file) {
  VEC_FOR_EACH (item, file->sections) {
    Section *section = *item;
    if (section->flags & SHF_EXECINSTR || !section->input_size || section->name[0] != '.')
      continue;
    if (section->name[1] == 'e' && equal_strings(section->name, ".eh_frame"))
      split_section(link, section);
    else if (section->name[1] == 's' && equal_strings(section->name, ".sframe"))
      file->has_sframe = true;
  }
  if (file->frames && !tie_to_functions(file))
    group_by_function(file);
}
