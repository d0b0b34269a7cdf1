// Alignment that survives -r on ISAs whose code shrinks.
//
// Joining two sections hides the boundary between them. When a later link deletes bytes from the
// first, the second slides down and loses its alignment. So the gap becomes what an assembler makes
// of an alignment directive: the worst case in nops, and a relocation that says to trim them.
#include "model/target.h"
#include "write/relocatable.h"

static u32 relocation_flags(const RelocTable *table, const ElfReloc *reloc) {
  return reloc->type < table->reloc_count ? table->relocs[reloc->type].flags : 0;
}

static u32 align_type(const RelocTable *table) {
  u32 type = 0;
  while (!(table->relocs[type].flags & RELOC_ALIGN))
    type++;
  return type;
}

static bool may_shrink(const RelocTable *table, const Section *section) {
  for (u32 i = 0; i < section->reloc_count; i++)
    if (relocation_flags(table, &section->relocs[i]) & (RELOC_MARKER | RELOC_ALIGN))
      return true;
  return false;
}

// The assembler has already put such padding at the section's start.
static bool aligns_itself(const Link *link, const Section *section, u64 padding) {
  const ElfReloc *first = section->relocs;
  return section->reloc_count && first->offset == 0 && first->symbol == 0 &&
         relocation_flags(link->target->table, first) & RELOC_ALIGN &&
         first->addend >= (i64)padding;
}

static void write_padding(const Link *link, const Section *section, u8 *out) {
  const ElfReloc *padding = section->edits->context;
  link->target->write_nops(out + padding->offset, (u64)padding->addend);
}

const ElfReloc *padding_relocation(const Section *section) {
  return section->edits && section->edits->finish == write_padding ? section->edits->context : NULL;
}

// The padding becomes the tail of the section before, which moves nothing in either.
static void add_padding(const Link *link, Section *before, Section *section, u32 unit) {
  ElfReloc *padding = NEW(ElfReloc);
  *padding = (ElfReloc){.offset = align_up(before->size, unit),
                        .type = align_type(link->target->table),
                        .addend = (1LL << section->alignment_log2) - unit};
  Edits *edits = section_edits(before);
  edits->finish = write_padding;
  edits->context = padding;
  before->size = padding->offset + (u64)padding->addend;
  before->alignment_log2 = (u8)MAX(before->alignment_log2, log2_ceil(unit));
  section->alignment_log2 = (u8)log2_ceil(unit);
}

static void pad_output(void *context, u32 index) {
  const Link *link = context;
  const OutputSection *output = link->outputs.items[index];
  if (!(output->flags & SHF_EXECINSTR) || output->is_bundle)
    return;
  u32 unit = link->target->instruction_size(link);
  bool slides = false;
  for (u32 i = 1; i < output->members.count; i++) {
    Section *first = output->members.items[0];
    Section *before = output->members.items[i - 1];
    Section *section = output->members.items[i];
    u64 alignment = 1ULL << section->alignment_log2;
    slides = slides || may_shrink(link->target->table, before);
    if (!slides || alignment <= unit || !before->data || before->edits ||
        aligns_itself(link, section, alignment - unit))
      continue;
    // The first member hands the alignment on to the output section.
    first->alignment_log2 = MAX(first->alignment_log2, section->alignment_log2);
    add_padding(link, before, section, unit);
  }
}

void pad_for_later_shrinking(Link *link) {
  if (link->target->shrinks)
    parallel_for(link->outputs.count, pad_output, link);
}
