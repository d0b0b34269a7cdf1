// Relocation sections in the output, for -r and --emit-relocs. Each is cut into parts, which are
// counted and later written in parallel.
#include "write/compress.h"
#include "write/relocatable_internal.h"

enum { RELOCATIONS_PER_PART = 4096, BUNDLED_PER_PART = 512, PREFETCH_DISTANCE = 8 };

typedef struct {
  Link *link;
  RelocationTable *tables; // one for each of the outputs that were there before
  u32 table_count;
  VEC(TablePart *) parts;
} Tables;

static void add_part(RelocationTable *table, u32 first, u32 end, u32 first_reloc, u32 end_reloc) {
  if (first < end)
    VEC_PUSH(table->parts, (TablePart){table, first, end, first_reloc, .end_reloc = end_reloc});
}

static void divide_bundle(RelocationTable *table) {
  u32 count = table->subject->members.count;
  table->bundled = NEW_ARRAY(Bundled, count);
  for (u32 i = 0; i < count; i += BUNDLED_PER_PART)
    add_part(table, i, MIN(i + BUNDLED_PER_PART, count), 0, ~0U);
}

static void divide_section(const Link *link, RelocationTable *table) {
  const SectionVec *members = &table->subject->members;
  u32 first = 0;
  u64 total = 0;
  for (u32 i = 0; i < members->count; i++) {
    Section *member = members->items[i];
    if (is_relocatable(link))
      arrange_patching(link, member);
    total += member->reloc_count + !!member->edits;
    if (member->reloc_count > 2 * RELOCATIONS_PER_PART && !member->rules && !has_cuts(member)) {
      add_part(table, first, i, 0, ~0U);
      for (u64 at = 0; at < member->reloc_count; at += RELOCATIONS_PER_PART)
        add_part(table, i, i + 1, (u32)at, (u32)MIN(at + RELOCATIONS_PER_PART, ~0U));
    } else if (total >= RELOCATIONS_PER_PART || (total && i + 1 == members->count)) {
      add_part(table, first, i + 1, 0, ~0U);
    } else {
      continue;
    }
    first = i + 1;
    total = 0;
  }
}

static void divide_tables(void *context, u32 begin, u32 end) {
  const Tables *tables = context;
  for (RelocationTable *table = tables->tables + begin; begin < end; begin++, table++) {
    table->subject = tables->link->outputs.items[begin];
    table->subject->relocations = table;
    if (table->subject->is_bundle)
      divide_bundle(table);
    else
      divide_section(tables->link, table);
  }
}

static void measure_part(void *context, u32 index) {
  const Tables *tables = context;
  TablePart *part = tables->parts.items[index];
  const RelocationTable *table = part->table;
  for (u32 i = part->first_member; i < part->end_member; i++) {
    const Section *member = table->subject->members.items[i];
    if (i + PREFETCH_DISTANCE < part->end_member)
      prefetch_range(table->subject->members.items[i + PREFETCH_DISTANCE], sizeof(Section));
    u32 count = count_records(tables->link, member, part->first_reloc,
                              MIN(part->end_reloc, member->reloc_count));
    part->record_count += count;
    if (table->bundled)
      table->bundled[i].record_count = count;
  }
  if (table->bundled)
    measure_bundled(tables->link, part);
}

static void write_part(const Link *link, const Section *section, u32 index, u8 *out) {
  const RelocationTable *table = section->synthetic->context;
  const TablePart *part = &table->parts.items[index];
  Section *const *members = plain_members(table->subject)->items;
  for (u32 i = part->first_member; i < part->end_member; i++) {
    if (i + 2 * PREFETCH_DISTANCE < part->end_member) {
      prefetch_range(members[i + 2 * PREFETCH_DISTANCE], sizeof(Section));
      __builtin_prefetch(members[i + PREFETCH_DISTANCE]->relocs);
    }
    out = put_records(link, members[i], part->first_reloc,
                      MIN(part->end_reloc, members[i]->reloc_count), out);
  }
}

static void add_table(Link *link, RelocationTable *table) {
  static const HeaderList no_headers;
  u32 count = table->parts.count;
  u64 *offsets = table->part_offsets = NEW_ARRAY(u64, count + 1);
  for (u32 i = 0; i < count; i++)
    offsets[i + 1] = offsets[i] + table->parts.items[i].record_count * record_size(link);
  if (!offsets[count])
    return;
  const OutputSection *subject = table->subject;
  Synthetic contents = {.write = write_part,
                        .context = table,
                        .part_count = count,
                        .part_offsets = offsets,
                        .link = link->relocatable->symbol_table,
                        .info_section = subject->members.items[0]};
  Section *section =
      new_synthetic(link, format_string("%s%s", table_prefix(link), subject->name),
                    link->target->implicit_addends ? SHT_REL : SHT_RELA,
                    SHF_INFO_LINK | (subject->flags & SHF_GROUP), link->word_size, contents);
  section->size = offsets[count];
  section->entry_size = record_size(link);
  table->output = add_trailing_output(link, section, NULL);
  if (subject->is_bundle) // whose own list has them
    table->output->headers = &no_headers;
}

// The new sections were appended. Groups must precede their members, and relocations follow theirs.
static void order_outputs(const Tables *tables, OutputSection *groups) {
  OutputSection **next = tables->link->outputs.items;
  if (groups)
    *next++ = groups;
  for (u32 i = 0; i < tables->table_count; i++) {
    *next++ = tables->tables[i].subject;
    if (tables->tables[i].output)
      *next++ = tables->tables[i].output;
  }
}

void add_relocation_sections(Link *link) {
  Relocatable *state = link->relocatable = NEW(Relocatable);
  VEC_FOR_EACH (output, link->outputs) {
    if ((*output)->type == SHT_SYMTAB && (*output)->members.count)
      state->symbol_table = (*output)->members.items[0];
  }
  state->renamings = NEW_ARRAY(Renaming *, link->objects.count);
  for_each_object(link, rename_symbols);

  Tables tables = {link, NEW_ARRAY(RelocationTable, link->outputs.count),
                   .table_count = link->outputs.count};
  parallel_ranges(tables.table_count, 1 + tables.table_count / 64, divide_tables, &tables);
  for (u32 i = 0; i < tables.table_count; i++) {
    VEC_FOR_EACH (part, tables.tables[i].parts) {
      VEC_PUSH(tables.parts, part);
      if (tables.tables[i].bundled)
        VEC_PUSH(state->bundle_parts, part);
    }
  }
  parallel_for(tables.parts.count, measure_part, &tables);
  for (u32 i = 0; i < tables.table_count; i++)
    add_table(link, &tables.tables[i]);
  if (is_relocatable(link))
    describe_bundles(link);
  order_outputs(&tables, is_relocatable(link) ? add_groups(link) : NULL);
}
