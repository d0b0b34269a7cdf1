// Making sections, and the small questions that every pass asks about them.
#include "model/link.h"

Section *new_synthetic(Link *link, const char *name, u32 type, u32 flags, u32 alignment,
                       Synthetic synthetic) {
  Section *section = NEW(Section);
  *section = (Section){.alignment_log2 = (u8)log2_ceil(alignment),
                       .live = 1,
                       .marks = SECTION_KEEP,
                       .file = link->internal,
                       .flags = flags,
                       .type = type,
                       .name = name,
                       .synthetic = duplicate(&synthetic, sizeof synthetic)};
  return section;
}

Section *add_synthetic(Link *link, const char *name, u32 type, u32 flags, u32 alignment,
                       Synthetic synthetic) {
  Section *section = new_synthetic(link, name, type, flags, alignment, synthetic);
  VEC_PUSH(link->internal->sections, section);
  return section;
}

OutputSection *add_trailing_output(Link *link, Section *section, const OutputSection *after) {
  OutputSection *output = NEW(OutputSection);
  *output = (OutputSection){.name = section->name,
                            .type = section->type,
                            .flags = section->flags,
                            .size = section->size,
                            .alignment = 1ULL << section->alignment_log2,
                            .entry_size = section->entry_size,
                            .anchor = {.output = output, .live = 1, .file = link->internal}};
  VEC_PUSH(output->members, section);
  section->output = output;
  VEC_PUSH(link->outputs, output);
  OutputSection **items = link->outputs.items;
  for (u32 i = link->outputs.count - 1; after && i && items[i - 1] != after; i--) {
    items[i] = items[i - 1];
    items[i - 1] = output;
  }
  return output;
}

Edits *section_edits(Section *section) {
  if (!section->edits)
    section->edits = NEW(Edits);
  return section->edits;
}

static int compare_offsets(const void *a, const void *b, UNUSED const void *context) {
  u64 x = ((const ElfReloc *)a)->offset, y = ((const ElfReloc *)b)->offset;
  return (x > y) - (x < y);
}

void sort_relocs(Section *section) {
  if (section->marks & SECTION_SORTED_RELOCS)
    return;
  section->marks |= SECTION_SORTED_RELOCS;
  for (u32 i = 1; i < section->reloc_count; i++) {
    if (LIKELY(section->relocs[i - 1].offset <= section->relocs[i].offset))
      continue;
    ElfReloc *sorted = duplicate(section->relocs, section->reloc_count * sizeof(ElfReloc));
    sort(sorted, section->reloc_count, sizeof(ElfReloc), compare_offsets, NULL);
    section->relocs = sorted;
    return;
  }
}

Section *linked_section(const Section *section) {
  const File *file = section->file;
  u32 index = section->index ? file->elf.sections[section->index].link : 0;
  return index && index < file->elf.section_count ? file->section_by_index[index] : NULL;
}

u64 property_value(const Link *link, u32 type) {
  VEC_FOR_EACH (property, link->properties) {
    if (property->type == type)
      return property->value;
  }
  return 0;
}

u64 search_cuts(const Edits *edits, u64 offset) {
  u32 count = BISECT(at, edits->cut_count, edits->cuts[at].offset < offset);
  if (!count)
    return 0;
  const Cut *cut = &edits->cuts[count - 1];
  return cut->removed_before + MIN(cut->size, offset - cut->offset);
}

void note_pass(Link *link, const char *name) {
  if (link->options.time || link->options.time_trace || link->options.stats)
    VEC_PUSH(link->passes,
             (Pass){name, clock_nanoseconds(), parallel_nanoseconds(), allocated_bytes()});
}

typedef struct {
  Link *link;
  FileTask *task;
} FileLoop;

static void run_file_task(void *context, u32 index) {
  const FileLoop *loop = context;
  loop->task(loop->link, loop->link->objects.items[index]);
}

void for_each_object(Link *link, FileTask *task) {
  parallel_for(link->objects.count, run_file_task, &(FileLoop){link, task});
}
