// Headers and names for the sections that -r passes on one by one.
//
// C++ gives such a section to every function, so there can be millions. Layout gathers each run of
// them in one output section, a bundle, and only the section table tells them apart again. A name
// is stored once, as the tail of the name of the section's relocations.
#include "write/relocatable_internal.h"

enum { PREFETCH_DISTANCE = 8 };

static u32 prefix_size(const Link *link, const Bundled *bundled) {
  return bundled->record_count ? (u32)strlen(table_prefix(link)) : 0;
}

static void prefetch_names(Section *const *members, u32 index, u32 end) {
  if (index + 2 * PREFETCH_DISTANCE < end) {
    __builtin_prefetch(&members[index + 2 * PREFETCH_DISTANCE]->name);
    prefetch_range(members[index + PREFETCH_DISTANCE]->name, 192);
  }
}

void measure_bundled(const Link *link, TablePart *part) {
  Section *const *members = part->table->subject->members.items;
  for (u32 i = part->first_member; i < part->end_member; i++) {
    Bundled *bundled = &part->table->bundled[i];
    prefetch_names(members, i, part->end_member);
    bundled->name = prefix_size(link, bundled) + (u32)strlen(members[i]->name) + 1;
    part->names += bundled->name;
    part->headers += 1 + !!bundled->record_count;
    arrange_patching(link, members[i]);
  }
}

static void number_part(void *context, u32 index) {
  const Link *link = context;
  const TablePart *part = link->relocatable->bundle_parts.items[index];
  const RelocationTable *table = part->table;
  u64 record = table->part_offsets[part - table->parts.items] / record_size(link);
  u32 header = part->headers, name = (u32)part->names;
  for (u32 i = part->first_member; i < part->end_member; i++) {
    Bundled *bundled = &table->bundled[i];
    Section *const *members = table->subject->members.items;
    if (i + 2 * PREFETCH_DISTANCE < part->end_member)
      __builtin_prefetch(&members[i + 2 * PREFETCH_DISTANCE]->own_header);
    members[i]->own_header = header;
    table->headers[header++] = 2 * i;
    if (bundled->record_count)
      table->headers[header++] = 2 * i + 1;
    u32 name_size = bundled->name;
    *bundled = (Bundled){record, bundled->record_count, name};
    record += bundled->record_count;
    name += name_size;
  }
}

static ElfSection bundled_header(const Link *link, const OutputSection *output, u32 number) {
  const RelocationTable *table = output->relocations;
  u32 index = table->headers[number] / 2;
  const Section *member = output->members.items[index];
  const Bundled *bundled = &table->bundled[index];
  if (index + PREFETCH_DISTANCE < output->members.count)
    prefetch_range(output->members.items[index + PREFETCH_DISTANCE], sizeof(Section));
  u64 flags = member->flags & (output->flags | ~(u64)SHF_GROUP); // groups may have been dissolved
  if (table->headers[number] % 2)
    return (ElfSection){.name = bundled->name,
                        .type = table->output->type,
                        .flags = SHF_INFO_LINK | (flags & SHF_GROUP),
                        .offset = table->output->offset + bundled->first_record * record_size(link),
                        .size = (u64)bundled->record_count * record_size(link),
                        .link = listed_index(link->relocatable->symbol_table),
                        .info = output->index + number - 1,
                        .alignment = link->word_size,
                        .entry_size = record_size(link)};
  u64 distance = member->type == SHT_NOBITS ? 0 : member->address - output->address;
  return (ElfSection){.name = bundled->name + prefix_size(link, bundled),
                      .type = member->type,
                      .flags = flags,
                      .offset = output->offset + distance,
                      .size = member->size,
                      .alignment = 1ULL << member->alignment_log2,
                      .entry_size = member->entry_size};
}

static void write_names(const Link *link, const Section *section, u32 index, u8 *out) {
  if (!index) {
    memcpy(out, FIXED_NAMES, sizeof FIXED_NAMES);
    return;
  }
  const TablePart *part = link->relocatable->bundle_parts.items[index - 1];
  Section *const *members = part->table->subject->members.items;
  const Bundled *bundled = part->table->bundled;
  const u64 *offsets = section->synthetic->part_offsets;
  for (u32 i = part->first_member; i < part->end_member; i++) {
    prefetch_names(members, i, part->end_member);
    u8 *name = out + (bundled[i].name - offsets[index]);
    u32 prefix = prefix_size(link, &bundled[i]);
    u64 end = i + 1 < part->end_member ? bundled[i + 1].name : offsets[index + 1];
    memcpy(name, table_prefix(link), prefix);
    memcpy(name + prefix, members[i]->name, end - bundled[i].name - prefix);
  }
}

static void number_headers(RelocationTable *table) {
  HeaderList *list = NEW(HeaderList);
  VEC_FOR_EACH (part, table->parts) {
    u32 count = part->headers;
    part->headers = list->count;
    list->count += count;
  }
  list->header = bundled_header;
  table->headers = NEW_ARRAY(u32, list->count);
  table->subject->headers = list;
}

void describe_bundles(Link *link) {
  Relocatable *state = link->relocatable;
  u32 count = state->bundle_parts.count;
  u64 *offsets = NEW_ARRAY(u64, count + 2);
  offsets[1] = sizeof FIXED_NAMES;
  for (u32 i = 0; i < count; i++) {
    TablePart *part = state->bundle_parts.items[i];
    if (!part->first_member)
      number_headers(part->table);
    offsets[i + 2] = offsets[i + 1] + part->names;
    part->names = offsets[i + 1];
  }
  if (offsets[count + 1] > INT32_MAX)
    fatal("the names of the sections take more than 2 GiB");
  parallel_for(count, number_part, link);
  state->names = new_synthetic(
      link, ".shstrtab", SHT_STRTAB, 0, 1,
      (Synthetic){.write = write_names, .part_count = count + 1, .part_offsets = offsets});
  state->names->size = offsets[count + 1];
}

Section *bundled_names(const Link *link) {
  return link->relocatable ? link->relocatable->names : NULL;
}

u32 relocations_index(const Section *section) {
  const OutputSection *output = section->output;
  const RelocationTable *table = output->relocations;
  if (!output->is_bundle)
    return table->output ? table->output->index : 0;
  u32 next = section->own_header + 1;
  return next < output->headers->count && table->headers[next] % 2 ? output->index + next : 0;
}
