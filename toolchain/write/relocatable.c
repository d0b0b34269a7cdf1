// Relocation sections and section groups in the output, for -r and --emit-relocs.
//
// An input relocation keeps its meaning but changes its terms: the offset counts from the output
// section, and a section's symbol becomes the output section's, with the difference in the addend.
// After relaxation the type is the one that describes the new instruction.
#include "write/relocatable.h"

#include "model/target.h"

enum { RELOCATIONS_PER_PART = 16384, TYPE_NONE = 0 };

// The relocations of one output section.
typedef struct {
  OutputSection *subject;
  SectionVec sources; // its members that have relocations
  U32Vec part_starts; // in `sources`, and then their count
  VEC(u64) part_offsets;
  OutputSection *output; // NULL if there are none
} Table;

typedef struct {
  Link *link;
  Table *tables; // one for each of the outputs that were there before
  u32 table_count;
  const Section *symbol_table;
} Tables;

static bool is_relocatable(const Link *link) {
  return link->options.kind == OUTPUT_RELOCATABLE;
}

static u32 record_size(const Link *link) {
  return elf_reloc_size(link->word_size, !link->target->implicit_addends);
}

// ---- One relocation ----

// 0 for a section's symbol, and for one that is not written.
static u32 output_symbol(const Link *link, const File *file, u32 index) {
  if (index >= file->elf.first_global)
    return global_symbol(link, file, index)->output_index;
  if (file->elf.symbols[index].type == STT_SECTION || !file->local_output_indexes)
    return 0;
  return file->local_output_indexes[index];
}

// Names the same place by the output's symbols. False if that place is not in the output.
static bool retarget(const Link *link, const File *file, ElfReloc *reloc) {
  u32 index = reloc->symbol;
  if (index == 0)
    return true;
  reloc->symbol = output_symbol(link, file, index);
  if (reloc->symbol)
    return true;
  if (file->traits[index] & TRAIT_DISCARDED)
    return false;

  u64 value = file->values[index];
  if (file->traits[index] & TRAIT_MERGED) {
    MergedSymbol merged = merged_symbol(file, index);
    value = merged_symbol_value(&merged, reloc->addend);
  }
  u64 offset;
  const Section *home = reloc_symbol_section(link, file, &(ElfReloc){.symbol = index}, &offset);
  if (home) {
    const OutputSection *output = (home->leader ? home->leader : home)->output;
    if (!output)
      return false;
    // An empty section may have been left out; its address then stands alone.
    reloc->symbol = output->section_symbol;
    value -= reloc->symbol ? output->address : 0;
  }
  reloc->addend += (i64)value;
  return true;
}

static bool is_deleted(const Section *section, u64 offset) {
  return section->edits && section->edits->cut_count &&
         removed_before(section->edits, offset + 1) != removed_before(section->edits, offset);
}

// Like GNU ld, relaxed code keeps a record for each that it had; other cuts take theirs along.
static bool is_written(const Section *section, const ElfReloc *reloc) {
  return section->flags & SHF_EXECINSTR || !is_deleted(section, reloc->offset);
}

static void apply_rule(const RelocTable *table, const RelocRule *rule, ElfReloc *reloc) {
  reloc->offset += (u64)rule->move;
  reloc->addend += rule->addend;
  if (!(table->relocs[rule->type].flags & RELOC_INTERNAL))
    reloc->type = rule->type;
  else if (rule->stage != STAGE_SCAN)
    reloc->type = TYPE_NONE; // the ABI has no name for the new instruction's field
}

static void check_relocation(const Link *link, const Section *section, const ElfReloc *reloc) {
  const RelocTable *table = link->target->table;
  if (UNLIKELY(reloc->type >= table->reloc_count || !table->relocs[reloc->type].name ||
               table->relocs[reloc->type].flags & RELOC_INTERNAL ||
               reloc->symbol >= section->file->elf.symbol_count ||
               reloc->offset > section->input_size ||
               section->input_size - reloc->offset < table->relocs[reloc->type].size))
    refuse_reloc(link, section, reloc);
}

static u8 *write_relocations(const Link *link, const Section *section, u8 *out) {
  const RelocTable *table = link->target->table;
  const bool with_addend = !link->target->implicit_addends;
  const bool is_final = !is_relocatable(link);
  const u64 base = section->address - (is_final ? 0 : section->output->address);
  u32 eaten = 0;
  for (u32 i = 0; i < section->reloc_count; i++) {
    const ElfReloc *input = &section->relocs[i];
    check_relocation(link, section, input);
    if (!is_written(section, input))
      continue;
    ElfReloc reloc = *input;
    bool applies = retarget(link, section->file, &reloc);
    if (eaten) {
      eaten--;
      applies = false;
    } else if (chosen_rule(section, input)) {
      const RelocRule *rule = &table->rules[chosen_rule(section, input)];
      apply_rule(table, rule, &reloc);
      eaten = rule->eat;
    }
    if (!applies || reloc.type == TYPE_NONE || is_deleted(section, reloc.offset) ||
        (is_final && table->relocs[reloc.type].flags & RELOC_ALIGN))
      // An input's own NONE relocation keeps its symbol, and so that symbol's section, alive.
      reloc = applies && input->type == TYPE_NONE ? reloc : (ElfReloc){.offset = reloc.offset};
    reloc.offset += base - (section->edits ? removed_before(section->edits, reloc.offset) : 0);
    out = put_elf_reloc(out, link->word_size, with_addend, &reloc);
  }

  if (padding_relocation(section)) {
    ElfReloc reloc = *padding_relocation(section);
    reloc.offset += base;
    out = put_elf_reloc(out, link->word_size, with_addend, &reloc);
  }
  return out;
}

// ---- Fields that -r must change ----

// Writes the addends that REL keeps in the contents, and tombstones for what was dropped.
static void patch_fields(const Link *link, const Section *section, u8 *out) {
  const RelocTable *table = link->target->table;
  const Section *unpatched = section->edits->context;
  if (unpatched)
    unpatched->edits->finish(link, unpatched, out);
  for (u32 i = 0; i < section->reloc_count; i++) {
    const ElfReloc *input = &section->relocs[i];
    check_relocation(link, section, input);
    const RelocInfo *info = &table->relocs[input->type];
    if (!info->size || is_deleted(section, input->offset))
      continue;
    u8 *field = out + input->offset - removed_before(section->edits, input->offset);
    ElfReloc reloc = *input;
    if (!retarget(link, section->file, &reloc))
      table->put_field(field, input->type, tombstone(section, info));
    else if (link->target->implicit_addends)
      table->put_field(field, input->type, (u64)reloc.addend);
  }
}

static void arrange_patching(const Link *link, Section *section) {
  const RelocInfo *word = &link->target->table->relocs[link->target->dynamic.word];
  if (!section->data || (!link->target->implicit_addends && !tombstone(section, word)))
    return;
  // An earlier pass may have its own last word on the contents. It gets that first, on a copy of
  // the section that still has its context.
  Section *unpatched = NULL;
  if (section->edits && section->edits->finish) {
    unpatched = duplicate(section, sizeof *section);
    unpatched->edits = duplicate(section->edits, sizeof *section->edits);
  }
  Edits *edits = section_edits(section);
  edits->finish = patch_fields;
  edits->context = unpatched;
}

// ---- Relocation sections ----

static u32 count_relocations(const Section *section) {
  if (!section->size)
    return 0;
  u32 count = section->reloc_count;
  if (section->edits)
    for (u32 i = 0; i < section->reloc_count; i++)
      count -= !is_written(section, &section->relocs[i]);
  return count + (padding_relocation(section) != NULL);
}

static void plan_table(void *context, u32 index) {
  const Tables *tables = context;
  const Link *link = tables->link;
  Table *table = &tables->tables[index];
  table->subject = link->outputs.items[index];
  u64 total = 0, next_part = 0;
  VEC_FOR_EACH (member, table->subject->members) {
    u32 count = count_relocations(*member);
    if (!count)
      continue;
    if (total >= next_part) {
      VEC_PUSH(table->part_starts, table->sources.count);
      VEC_PUSH(table->part_offsets, total * record_size(link));
      next_part = total + RELOCATIONS_PER_PART;
    }
    VEC_PUSH(table->sources, *member);
    total += count;
    if (is_relocatable(link))
      arrange_patching(link, *member);
  }
  if (total) {
    VEC_PUSH(table->part_starts, table->sources.count);
    VEC_PUSH(table->part_offsets, total * record_size(link));
  }
}

static void write_table(const Link *link, const Section *section, u32 part, u8 *out) {
  const Table *table = section->synthetic->context;
  for (u32 i = table->part_starts.items[part]; i < table->part_starts.items[part + 1]; i++)
    out = write_relocations(link, table->sources.items[i], out);
}

static void add_table(const Tables *tables, Table *table) {
  Link *link = tables->link;
  bool is_rel = link->target->implicit_addends;
  u32 part_count = table->part_starts.count - 1;
  Synthetic contents = {.write = write_table,
                        .context = table,
                        .part_count = part_count,
                        .part_offsets = table->part_offsets.items,
                        .link = tables->symbol_table,
                        .info_section = table->sources.items[0]};
  Section *section =
      new_synthetic(link, format_string("%s%s", is_rel ? ".rel" : ".rela", table->subject->name),
                    is_rel ? SHT_REL : SHT_RELA,
                    SHF_INFO_LINK | (table->subject->flags & SHF_GROUP), link->word_size, contents);
  section->size = table->part_offsets.items[part_count];
  section->entry_size = record_size(link);
  table->output = add_trailing_output(link, section, NULL);
}

// ---- Groups ----

typedef struct {
  bool is_comdat;
  OutputVec members;
} OutputGroup;

static void write_group(const Link *link UNUSED, const Section *section, u32 part UNUSED, u8 *out) {
  const OutputGroup *group = section->synthetic->context;
  put32(out, group->is_comdat ? GRP_COMDAT : 0);
  VEC_FOR_EACH (member, group->members)
    put32(out += 4, (*member)->index);
}

static u32 signature_symbol(const Link *link, const File *file, const Group *group) {
  ElfReloc signature = {.symbol = file->elf.sections[group->index].info};
  return retarget(link, file, &signature) ? signature.symbol : 0;
}

// `unclaimed` leads from an output section with SHF_GROUP to its table, until a group takes it.
static void add_group(const Tables *tables, Map *unclaimed, const File *file, const Group *input) {
  Link *link = tables->link;
  OutputGroup *group = NEW(OutputGroup);
  group->is_comdat = input->is_comdat;
  for (u32 i = 0; i < input->member_count; i++) {
    const Section *member = file->section_by_index[get32(input->members + 4 * (size_t)i)];
    if (!member || !member->live)
      continue;
    const Table *table = map_get(unclaimed, &member->output, sizeof(OutputSection *));
    if (!table)
      continue;
    *map_slot(unclaimed, &member->output, sizeof(OutputSection *)) = NULL;
    VEC_PUSH(group->members, table->subject);
    if (table->output)
      VEC_PUSH(group->members, table->output);
  }
  if (!group->members.count)
    return;

  Synthetic contents = {.write = write_group,
                        .context = group,
                        .link = tables->symbol_table,
                        .info = signature_symbol(link, file, input)};
  const char *name = elf_section_name(&file->elf, &file->elf.sections[input->index]);
  Section *section = new_synthetic(link, name, SHT_GROUP, 0, 4, contents);
  section->size = 4 * (1ULL + group->members.count);
  section->entry_size = 4;
  add_trailing_output(link, section, NULL);
}

static void add_groups(const Tables *tables) {
  Map unclaimed = {0};
  for (Table *table = tables->tables; table < tables->tables + tables->table_count; table++)
    if (table->subject->flags & SHF_GROUP)
      *map_slot(&unclaimed, &table->subject, sizeof(OutputSection *)) = table;
  VEC_FOR_EACH (file, tables->link->objects)
    VEC_FOR_EACH (group, (*file)->groups)
      if (group->kept)
        add_group(tables, &unclaimed, *file, group);
}

// ---- The pass ----

// The new sections were appended. Groups must precede their members, and relocations follow theirs.
static void order_outputs(const Tables *tables, u32 first_group) {
  OutputVec *outputs = &tables->link->outputs;
  u32 count = outputs->count - first_group;
  memmove(outputs->items, outputs->items + first_group, count * sizeof(OutputSection *));
  for (u32 i = 0; i < tables->table_count; i++) {
    outputs->items[count++] = tables->tables[i].subject;
    if (tables->tables[i].output)
      outputs->items[count++] = tables->tables[i].output;
  }
}

void add_relocation_sections(Link *link) {
  Tables tables = {link, NEW_ARRAY(Table, link->outputs.count), link->outputs.count, NULL};
  VEC_FOR_EACH (output, link->outputs)
    if ((*output)->type == SHT_SYMTAB && (*output)->members.count)
      tables.symbol_table = (*output)->members.items[0];

  parallel_for(tables.table_count, plan_table, &tables);
  for (u32 i = 0; i < tables.table_count; i++)
    if (tables.tables[i].sources.count)
      add_table(&tables, &tables.tables[i]);
  u32 first_group = link->outputs.count;
  if (is_relocatable(link))
    add_groups(&tables);
  order_outputs(&tables, first_group);
}
