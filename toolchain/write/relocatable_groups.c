// The section groups that -r keeps. All lie in one output section, with a part for each object.
#include "write/relocatable_internal.h"

typedef struct {
  const Group *input;
  u32 offset; // in its part
  u32 size;
  u32 signature;
  u32 rank;
} KeptGroup;

typedef struct {
  KeptGroup *items;
  u32 count;
} KeptGroups;

typedef struct {
  const Link *link;
  KeptGroups *files; // by rank
  u64 *part_offsets;
  const KeptGroup **all;
} Groups;

// NULL unless the member goes to the output and stays in this group.
static const Section *kept_member(const File *file, const Group *group, u32 index) {
  const Section *member = file->section_by_index[get32(group->members + 4 * (size_t)index)];
  if (!member || !member->live || member->group != group - file->groups.items + 1)
    return NULL;
  return member->output->relocations && member->output->flags & SHF_GROUP ? member : NULL;
}

static bool has_relocations(const Section *member) {
  const RelocationTable *table = member->output->relocations;
  if (!table->bundled)
    return table->output;
  return table->bundled[table->headers[member->own_header] / 2].record_count;
}

static void measure_groups(void *context, u32 rank) {
  const Groups *groups = context;
  File *file = groups->link->objects.items[rank];
  file->group_output_indexes = NEW_ARRAY(u32, file->groups.count ? file->elf.section_count : 0);
  KeptGroups *kept = &groups->files[rank];
  kept->items = NEW_ARRAY(KeptGroup, file->groups.count);
  u32 offset = 0;
  if (file->groups.count)
    prefetch_locals(file);
  VEC_FOR_EACH (group, file->groups) {
    u32 size = 4;
    for (u32 i = 0; group->kept && i < group->member_count; i++) {
      const Section *member = kept_member(file, group, i);
      size += member ? 4 + 4 * has_relocations(member) : 0;
    }
    if (size == 4)
      continue;
    ElfReloc signature = {.symbol = file->elf.sections[group->index].info};
    u32 symbol = retarget(groups->link, file, &signature) ? signature.symbol : 0;
    kept->items[kept->count++] = (KeptGroup){group, offset, size, symbol, rank};
    offset += size;
  }
  groups->part_offsets[rank + 1] = offset;
}

static void write_groups(const Link *link, const Section *section, u32 rank, u8 *out) {
  const Groups *groups = section->synthetic->context;
  const File *file = link->objects.items[rank];
  VEC_FOR_EACH (kept, groups->files[rank]) {
    out = put_word(out, 4, kept->input->is_comdat ? GRP_COMDAT : 0);
    for (u32 i = 0; i < kept->input->member_count; i++) {
      const Section *member = kept_member(file, kept->input, i);
      if (member)
        out = put_word(out, 4, listed_index(member));
      if (member && relocations_index(member))
        out = put_word(out, 4, relocations_index(member));
    }
  }
}

static ElfSection group_header(const Link *link, const OutputSection *output, u32 number) {
  const Groups *groups = output->members.items[0]->synthetic->context;
  const KeptGroup *kept = groups->all[number];
  return (ElfSection){.name = GROUP_NAME,
                      .type = SHT_GROUP,
                      .offset = output->offset + groups->part_offsets[kept->rank] + kept->offset,
                      .size = kept->size,
                      .link = listed_index(link->relocatable->symbol_table),
                      .info = kept->signature,
                      .alignment = 4,
                      .entry_size = 4};
}

OutputSection *add_groups(Link *link) {
  u32 file_count = link->objects.count;
  Groups *groups = NEW(Groups);
  *groups = (Groups){link, NEW_ARRAY(KeptGroups, file_count), NEW_ARRAY(u64, file_count + 1), NULL};
  parallel_for(file_count, measure_groups, groups);
  HeaderList list = {.header = group_header};
  for (u32 i = 0; i < file_count; i++) {
    groups->part_offsets[i + 1] += groups->part_offsets[i];
    list.count += groups->files[i].count;
  }
  if (!list.count)
    return NULL;
  const KeptGroup **next = groups->all = NEW_ARRAY(const KeptGroup *, list.count);
  for (u32 i = 0; i < file_count; i++) {
    VEC_FOR_EACH (kept, groups->files[i]) {
      *next++ = kept;
      link->objects.items[i]->group_output_indexes[kept->input->index] = (u32)(next - groups->all);
    }
  }
  Section *section = new_synthetic(link, ".group", SHT_GROUP, 0, 4,
                                   (Synthetic){.write = write_groups,
                                               .context = groups,
                                               .part_count = file_count,
                                               .part_offsets = groups->part_offsets});
  section->size = groups->part_offsets[file_count];
  OutputSection *output = add_trailing_output(link, section, NULL);
  output->headers = duplicate(&list, sizeof list);
  return output;
}
