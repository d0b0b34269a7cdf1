// .eh_frame and its search table, .eh_frame_hdr.
//
// Each input .eh_frame stays a section of its own, with cuts where records go: FDEs of functions
// that are gone, CIEs that nothing uses or that an earlier file has too, and every end marker but
// the last. FDEs are then pointed at their CIEs again. No gap may be left between the sections, as
// a zero word ends the list.
#include "synth/synthesis.h"

enum { HEADER_SIZE = 8, PLT_FDE_HEADER_SIZE = 17, LOOKAHEAD = 12 };
enum { ENCODE_UDATA4 = 0x03, ENCODE_PCREL_SDATA4 = 0x1b, ENCODE_DATAREL_SDATA4 = 0x3b };
enum { ENCODE_NOTHING = 0xff };

typedef struct {
  const FrameRecord *leader; // the copy that is written; NULL if no FDE uses it
  Bytes identity;            // equal for CIEs that can be shared
} Cie;

typedef struct {
  u32 input_offset;
  u32 offset; // in the output of its section
  u32 size;
  u32 cie;
  u32 first_reloc;
} LiveFde;

// One input .eh_frame. Its records are ranges of the file's, in the order of their offsets.
typedef struct {
  Section *section;
  Cie *cies; // the file's
  u32 first_cie;
  u32 cie_end;
  u32 first_fde;
  u32 fde_end;
  LiveFde *live;
  u32 live_count;
  u32 first_row; // in the search table
  bool is_last;
} Part;

typedef struct Unwind {
  Link *link;
  Section *header;
  Section *plt_frames;
  FrameRecord plt_record; // the CIE that plt_frames starts with, unless an input has the same
  Cie plt_cie;
  VEC(Part *) parts;       // in output order
  u32 plt_fdes[PLT_KINDS]; // offsets in plt_frames
  u32 row_count;
  u64 *rows; // a function's and its FDE's distance from the header; the first is biased
  bool has_table;
} Unwind;

static const FrameRecord *fde_at(const Frames *frames, u32 position) {
  return &frames->fdes.items[frames->file_order ? frames->file_order[position] : position];
}

// ---- Trimming ----

static void point_at_cies(UNUSED const Link *link, const Section *section, u8 *out) {
  const Part *part = section->edits->context;
  u64 cie_address = 0;
  for (u32 i = 0, cie = ~0U; i < part->live_count; i++) {
    const LiveFde *fde = &part->live[i];
    if (fde->cie != cie) {
      const FrameRecord *leader = part->cies[cie = fde->cie].leader;
      cie_address = section_address(leader->section, leader->offset);
    }
    put32(out + fde->offset + 4, section->address + fde->offset + 4 - cie_address);
  }
}

// The CIE's bytes, followed by what its relocations refer to.
static Bytes cie_identity(const Link *link, const FrameRecord *cie) {
  const Section *section = cie->section;
  const File *file = section->file;
  if (!cie->reloc_count)
    return (Bytes){section->data + cie->offset, cie->size};
  u64 words[5], size = cie->size + cie->reloc_count * sizeof words;
  u8 *identity = memcpy(allocate(size), section->data + cie->offset, cie->size);
  for (u32 i = 0; i < cie->reloc_count; i++) {
    const ElfReloc *reloc = &section->relocs[cie->first_reloc + i];
    if (reloc->symbol >= file->elf.symbol_count)
      elf_damaged(&file->elf, "a relocation in .eh_frame names a symbol that does not exist");
    bool is_global = reloc->symbol >= file->elf.first_global;
    words[0] = reloc->offset - cie->offset;
    words[1] = reloc->type;
    words[2] = (u64)reloc->addend;
    words[3] = is_global ? ~0ULL : file->rank;
    words[4] =
        is_global ? (u64)(global_symbol(link, file, reloc->symbol) - link->symbols) : reloc->symbol;
    memcpy(identity + cie->size + i * sizeof words, words, sizeof words);
  }
  return (Bytes){identity, size};
}

static void attach_part(const Link *link, Part *part) {
  const File *file = part->section->file;
  const Frames *frames = file->frames;
  part->live = NEW_ARRAY(LiveFde, part->fde_end - part->first_fde);
  for (u32 i = part->first_fde; i < part->fde_end; i++) {
    if (i + LOOKAHEAD < part->fde_end)
      __builtin_prefetch(&file->section_by_index[fde_at(frames, i + LOOKAHEAD)->function]->live);
    const FrameRecord *fde = fde_at(frames, i);
    const Section *function = file->section_by_index[fde->function];
    if (!function->live || function->leader)
      continue;
    part->live[part->live_count++] =
        (LiveFde){fde->offset, 0, fde->size, fde->cie, fde->first_reloc};
    Cie *cie = &part->cies[fde->cie];
    if (!cie->leader) {
      cie->leader = &frames->cies.items[fde->cie];
      cie->identity = cie_identity(link, cie->leader);
    }
  }
  section_edits(part->section)->context = part;
  ATOMIC_OR((u8 *)&part->section->output->has_frames, true);
}

// A section with FDEs has a CIE, so the CIEs say where each section's records are.
static void find_parts(Link *link, File *file) {
  const Frames *frames = file->frames;
  if (!frames)
    return;
  Cie *cies = NEW_ARRAY(Cie, frames->cies.count);
  prefetch_range(frames->fdes.items, frames->fdes.count * sizeof(FrameRecord));
  prefetch_range(file->section_by_index, file->elf.section_count * sizeof(Section *));
  for (u32 cie = 0, fde = 0; cie < frames->cies.count;) {
    Part *part = NEW(Part);
    *part = (Part){frames->cies.items[cie].section, cies, cie, .first_fde = fde};
    while (cie < frames->cies.count && frames->cies.items[cie].section == part->section)
      cie++;
    while (fde < frames->fdes.count && fde_at(frames, fde)->section == part->section)
      fde++;
    part->cie_end = cie;
    part->fde_end = fde;
    if (part->section->live)
      attach_part(link, part);
  }
}

static void share_cies(Map *leaders, Cie *cie, const Cie *end) {
  for (; cie < end; cie++) {
    if (!cie->leader)
      continue;
    void **slot = map_slot(leaders, cie->identity.data, cie->identity.size);
    if (!*slot)
      *slot = cie;
    cie->leader = ((const Cie *)*slot)->leader;
  }
}

static void collect_parts(Link *link, const OutputSection *output) {
  Unwind *unwind = link->synthesis->unwind;
  bool shares = link->options.kind != OUTPUT_RELOCATABLE && !link->options.traditional_format &&
                !link->options.incremental;
  Map leaders = {0};
  Part *part = NULL;
  bool follows_records = false;
  VEC_FOR_EACH (member, output->members) {
    Section *section = *member;
    bool is_split = section->marks & SECTION_EH_FRAME;
    if (!is_split && !equal_strings(section->name, ".eh_frame")) {
      follows_records = false;
      continue;
    }
    if (follows_records)
      section->alignment_log2 = 0;
    follows_records |= section->size != 0;
    if (shares && section == unwind->plt_frames)
      share_cies(&leaders, &unwind->plt_cie, &unwind->plt_cie + 1);
    if (!is_split) {
      unwind->has_table &= !section->input_size || section->synthetic;
      continue;
    }
    part = section_edits(section)->context;
    if (!part) {
      section->edits->context = part = NEW(Part);
      part->section = section;
    }
    if (shares)
      share_cies(&leaders, part->cies + part->first_cie, part->cies + part->cie_end);
    part->first_row = unwind->row_count;
    unwind->row_count += part->live_count;
    VEC_PUSH(unwind->parts, part);
  }
  if (part)
    part->is_last = true;
}

typedef struct {
  VEC(Cut) cuts;
  u32 kept_end;
  u32 removed;
} Trimmer;

// Cuts what lies between the last kept bytes and these.
static void keep_bytes(Trimmer *trimmer, u32 offset, u32 size) {
  if (offset > trimmer->kept_end) {
    VEC_PUSH(trimmer->cuts, (Cut){trimmer->kept_end, offset - trimmer->kept_end, trimmer->removed});
    trimmer->removed += offset - trimmer->kept_end;
  }
  trimmer->kept_end = offset + size;
}

static bool ends_in_marker(const Section *section) {
  u64 offset = 0;
  while (offset + 4 < section->input_size)
    offset += 4ULL + get32(section->data + offset);
  return offset < section->input_size;
}

static void trim_parts(void *context, u32 begin, u32 end) {
  const Unwind *unwind = context;
  for (u32 index = begin; index < end; index++) {
    const Part *part = unwind->parts.items[index];
    Section *section = part->section;
    const Frames *frames = section->file->frames;
    Trimmer trimmer = {0};
    for (u32 i = 0, cie = part->first_cie; i < part->live_count; i++) {
      LiveFde *fde = &part->live[i];
      for (; cie < part->cie_end && frames->cies.items[cie].offset < fde->input_offset; cie++)
        if (part->cies[cie].leader == &frames->cies.items[cie])
          keep_bytes(&trimmer, frames->cies.items[cie].offset, frames->cies.items[cie].size);
      keep_bytes(&trimmer, fde->input_offset, fde->size);
      fde->offset = fde->input_offset - trimmer.removed;
    }
    u32 marker_size = part->is_last && ends_in_marker(section) ? 4 : 0;
    keep_bytes(&trimmer, (u32)section->input_size - marker_size, marker_size);
    section->edits->cuts = trimmer.cuts.items;
    section->edits->cut_count = trimmer.cuts.count;
    section->edits->finish = point_at_cies;
    section->size = section->input_size - trimmer.removed;
  }
}

// ---- Records for the PLT; the lone jumps of a static executable get none ----

static u32 plt_fde_size(const Link *link, PltKind kind) {
  u64 size = PLT_FDE_HEADER_SIZE + link->target->plt->frame_instructions(link, kind).size;
  return (u32)align_up(size, link->word_size);
}

static void write_plt_frames(const Link *link, const Section *section, UNUSED u32 part, u8 *out) {
  const PltOps *ops = link->target->plt;
  const Cie *cie = &link->synthesis->unwind->plt_cie;
  u64 cie_address = section_address(cie->leader->section, cie->leader->offset);
  if (cie->leader->section == section)
    memcpy(out, cie->identity.data, cie->identity.size);
  for (PltKind kind = PLT_LAZY; kind < PLT_INDIRECT; kind++) {
    const Section *plt = link->synthesis->plts[kind].section;
    if (!is_present(plt))
      continue;
    u32 offset = link->synthesis->unwind->plt_fdes[kind];
    Bytes instructions = ops->frame_instructions(link, kind);
    put32(out + offset, plt_fde_size(link, kind) - 4);
    put32(out + offset + 4, section->address + offset + 4 - cie_address);
    put32(out + offset + 8, plt->address - (section->address + offset + 8));
    put32(out + offset + 12, plt->size);
    if (instructions.size)
      memcpy(out + offset + PLT_FDE_HEADER_SIZE, instructions.data, instructions.size);
  }
}

static void offer_plt_cie(Link *link, Unwind *unwind) {
  Section *section = unwind->plt_frames;
  for (PltKind kind = PLT_LAZY; section && section->live && kind < PLT_INDIRECT; kind++) {
    if (is_present(link->synthesis->plts[kind].section)) {
      unwind->plt_record.section = section;
      unwind->plt_cie = (Cie){&unwind->plt_record, link->target->plt->cie(link)};
      section->size = unwind->plt_cie.identity.size;
    }
  }
}

static void size_plt_frames(Link *link, Unwind *unwind) {
  Section *section = unwind->plt_frames;
  if (!unwind->plt_cie.leader)
    return;
  if (unwind->plt_cie.leader != &unwind->plt_record)
    section->size = 0;
  for (PltKind kind = PLT_LAZY; kind < PLT_INDIRECT; kind++) {
    if (!is_present(link->synthesis->plts[kind].section))
      continue;
    unwind->plt_fdes[kind] = (u32)section->size;
    section->size += plt_fde_size(link, kind);
    unwind->row_count++;
  }
}

// ---- The search table ----

static void write_header(const Link *link, const Section *section, UNUSED u32 part, u8 *out) {
  const Unwind *unwind = link->synthesis->unwind;
  out[0] = 1;
  out[1] = ENCODE_PCREL_SDATA4;
  out[2] = unwind->has_table ? ENCODE_UDATA4 : ENCODE_NOTHING;
  out[3] = unwind->has_table ? ENCODE_DATAREL_SDATA4 : ENCODE_NOTHING;
  put32(out + 4, unwind->parts.items[0]->section->output->address - (section->address + 4));
  if (!unwind->has_table)
    return;
  put32(out + HEADER_SIZE, unwind->row_count);
  out += HEADER_SIZE + 4;
  sort_by_upper_half(unwind->rows, unwind->row_count);
  for (u32 i = 0; i < unwind->row_count; i++, out += 8) {
    put32(out, (unwind->rows[i] >> 32) ^ 1U << 31);
    put32(out + 4, unwind->rows[i]);
  }
}

static u64 table_row(const Unwind *unwind, const Section *code, u64 function, u64 fde) {
  function -= unwind->header->address;
  fde -= unwind->header->address;
  if (unwind->link->word_size == 8 && !(fits_signed(function, 32) && fits_signed(fde, 32)))
    report_error("%s(%s): .eh_frame_hdr entry overflow", code->file->elf.name, code->name);
  return (function ^ 1U << 31) << 32 | (u32)fde;
}

static u64 function_address(const File *file, const ElfReloc *start) {
  // A global symbol may be defined elsewhere, but the record is about this file's code.
  if (LIKELY(start->symbol < file->elf.first_global && !file->traits[start->symbol]))
    return file->values[start->symbol] + (u64)start->addend;
  return section_address(defining_section(file, start->symbol),
                         file->elf.symbols[start->symbol].value) +
         (u64)start->addend;
}

static void fill_rows(void *context, u32 begin, u32 end) {
  const Unwind *unwind = context;
  for (u32 index = begin; index < end; index++) {
    const Part *part = unwind->parts.items[index];
    const Section *section = part->section;
    const File *file = section->file;
    prefetch_range(section->relocs, section->reloc_count * sizeof(ElfReloc));
    prefetch_range(file->values, MIN(file->elf.first_global, 4 * part->live_count) * sizeof(u64));
    for (u32 i = 0; i < part->live_count; i++) {
      const LiveFde *fde = &part->live[i];
      unwind->rows[part->first_row + i] =
          table_row(unwind, section, function_address(file, &section->relocs[fde->first_reloc]),
                    section->address + fde->offset);
    }
  }
}

// ---- The passes ----

Section *frame_header(const Link *link) {
  return link->synthesis->unwind->header;
}

void create_unwind_sections(Link *link) {
  Unwind *unwind = link->synthesis->unwind = NEW(Unwind);
  unwind->link = link;
  bool has_frames = false;
  VEC_FOR_EACH (file, link->objects) {
    has_frames |= (*file)->frames && (*file)->frames->cies.count;
  }
  if (!has_frames || link->options.kind == OUTPUT_RELOCATABLE)
    return;
  if (link->options.eh_frame_hdr) {
    unwind->header = add_synthetic(link, ".eh_frame_hdr", SHT_PROGBITS, SHF_ALLOC, 4,
                                   (Synthetic){.write = write_header});
    define_start_symbol(link, "__GNU_EH_FRAME_HDR", unwind->header, STT_NOTYPE);
  }
  if (link->target->plt->cie && !link->options.no_ld_generated_unwind_info)
    unwind->plt_frames = add_table(link, ".eh_frame", SHT_PROGBITS, 0, 0, write_plt_frames);
}

void size_unwind_sections(Link *link) {
  Unwind *unwind = link->synthesis->unwind;
  unwind->has_table = true;
  offer_plt_cie(link, unwind);
  for_each_object(link, find_parts);
  VEC_FOR_EACH (output, link->outputs) {
    if ((*output)->has_frames || equal_strings((*output)->name, ".eh_frame"))
      collect_parts(link, *output);
  }
  size_plt_frames(link, unwind);
  parallel_ranges(unwind->parts.count, 16, trim_parts, unwind);
  if (unwind->header && unwind->parts.count && (unwind->row_count || !unwind->has_table))
    unwind->header->size = HEADER_SIZE + (unwind->has_table ? 4 + 8 * (u64)unwind->row_count : 0);
}

void finish_unwind_sections(Link *link) {
  Unwind *unwind = link->synthesis->unwind;
  if (!is_present(unwind->header) || !unwind->has_table)
    return;
  unwind->rows = NEW_ARRAY(u64, unwind->row_count);
  u64 *row = unwind->rows + unwind->row_count;
  for (PltKind kind = PLT_LAZY; unwind->plt_cie.leader && kind < PLT_INDIRECT; kind++) {
    const Section *plt = link->synthesis->plts[kind].section;
    if (is_present(plt))
      *--row = table_row(unwind, plt, plt->address,
                         unwind->plt_frames->address + unwind->plt_fdes[kind]);
  }
  parallel_ranges(unwind->parts.count, 16, fill_rows, unwind);
}
