// Building .gdb_index, which lets GDB find the compilation unit for an address or a name without
// reading them all. The names come from the lists that -ggnu-pubnames makes, or more slowly from
// the unit itself: GDB would not find a name that the index lacks.
//
// The section is a header, the units, their address ranges, a hash table of names, and a pool that
// holds each name and the list of its units. Names are spread over shards by their hash; each shard
// removes its duplicates and writes its own part of the pool.
#include "write/gdb_index.h"

#include "model/reloc.h"

enum {
  INDEX_VERSION = 7,
  HEADER_SIZE = 24,
  UNIT_SIZE = 16,
  TYPE_UNIT_SIZE = 24,
  RANGE_SIZE = 20,
  SLOT_SIZE = 8,
  UNIT_BITS = 24, // above them, a pool entry says what kind of thing the name is
  LOOK_AHEAD = 6,
  SHARD_BITS = 6,
  SHARDS = 1 << SHARD_BITS,
};

// A name in one unit's list.
typedef struct {
  const char *text;
  u32 size;
  u32 hash;
  u32 entry; // the kind, and the unit's number in its object
  u32 name;  // in its shard's `names`
} Mention;

typedef VEC(Mention) MentionVec;

typedef struct {
  CompileUnitVec units;
  Mention *mentions; // by shard
  u32 shard_starts[SHARDS + 1];
} ObjectIndex;

typedef struct {
  const char *text;
  u32 size;
  u32 hash;
  u32 count;
  u32 list_offset; // in its shard's part of the pool
  u32 text_offset;
} Name;

typedef struct {
  Name *names;
  u32 name_count;
  u64 size;
} Shard;

typedef struct {
  Link *link;
  ObjectIndex *objects;
  MentionVec scratch[MAX_THREADS];
  Shard shards[SHARDS];
  u32 unit_count; // without type units
  u32 type_count;
  u64 range_count;
  u64 slot_count;
  u64 part_offsets[SHARDS + 2]; // the tables, then each shard
} Index;

static bool is_wanted(const Link *link) {
  return link->options.gdb_index && link->options.kind != OUTPUT_RELOCATABLE;
}

static bool lists_names(const Section *section) {
  return (section->marks & SECTION_DEBUG) && (equal_strings(section->name, ".debug_gnu_pubnames") ||
                                              equal_strings(section->name, ".debug_gnu_pubtypes"));
}

static void claim_lists(UNUSED Link *link, File *file) {
  VEC_FOR_EACH (section, file->sections) {
    if (lists_names(*section)) {
      (*section)->live = false;
      (*section)->marks |= SECTION_DISCARDED;
    }
  }
}

void claim_gdb_index_inputs(Link *link) {
  if (is_wanted(link))
    for_each_object(link, claim_lists);
}

// ---- Reading the lists ----

// The number of the unit that the field refers to; units.count if there is none.
static u32 listed_unit(const Link *link, const ObjectIndex *object, const Section *list,
                       const u8 *field) {
  u64 start = 0;
  const Section *info = referenced_section(link, list, field, &start);
  u32 low = 0;
  for (u32 high = info ? object->units.count : 0; low < high;) {
    u32 middle = low + (high - low) / 2;
    const CompileUnit *unit = &object->units.items[middle];
    if (unit->section == info && unit->offset == start)
      return middle;
    if (unit->section == info ? unit->offset < start : unit->section->index < info->index)
      low = middle + 1;
    else
      high = middle;
  }
  return object->units.count;
}

// GDB's hash takes each letter in lower case as `hash * 67 + letter - 113`. C++ names are long, so
// eight steps are taken at once: neighbouring lanes of a word merge until one is left.
static u32 gdb_hash(const char *text, u32 size) {
  const u64 ones = 0x0101010101010101, bytes = 0x00ff00ff00ff00ff, halves = 0x0000ffff0000ffff;
  const u32 factor = 67, square = factor * factor, fourth = square * square, bias = 113;
  u32 hash = 0, i = 0;
  for (; i + 8 <= size; i += 8) {
    u64 word = get64(text + i), ascii = word & 0x7f * ones;
    u64 capitals = (ascii + (0x80 - 'A') * ones) & ~(ascii + (0x7f - 'Z') * ones) & ~word;
    word |= (capitals & 0x80 * ones) >> 2;
    word = (word & bytes) * factor + (word >> 8 & bytes);
    word = (word & halves) * square + (word >> 16 & halves);
    hash = (hash * fourth + (u32)word) * fourth + (u32)(word >> 32) -
           bias * (1 + factor) * (1 + square) * (1 + fourth);
  }
  for (; i < size; i++) {
    u32 letter = (u8)text[i];
    hash = hash * factor + (letter - 'A' < 26 ? letter + 'a' - 'A' : letter) - bias;
  }
  return hash;
}

// Mixes GDB's hash, whose low bits are weak, for the shards and their tables.
static u32 spread(u32 hash) {
  return (u32)(hash * 0x9e3779b97f4a7c15ULL >> 32);
}

static void add_mention(MentionVec *found, const char *text, size_t size, u32 entry) {
  VEC_PUSH(*found, (Mention){text, (u32)size, gdb_hash(text, (u32)size), .entry = entry});
}

static void read_list(const Link *link, const ObjectIndex *object, const Section *list,
                      MentionVec *found) {
  Reader whole = {list->data, list->data + list->input_size, false};
  while (whole.at < whole.end) {
    u64 length = read_fixed(&whole, 4);
    u32 offset_size = length == UINT32_MAX ? 8 : 4;
    if (length == UINT32_MAX)
      length = read_fixed(&whole, 8);
    Reader set = whole;
    read_skip(&whole, length);
    if (whole.failed)
      elf_damaged(&list->file->elf, "a list in %s runs past the section's end", list->name);
    set.end = whole.at;
    read_skip(&set, 2);
    u32 unit = listed_unit(link, object, list, set.at);
    if (unit < object->units.count)
      object->units.items[unit].lists_names = true;
    read_skip(&set, 2ULL * offset_size);
    while (unit < object->units.count && read_fixed(&set, offset_size)) {
      u32 kind = (u32)read_fixed(&set, 1);
      const char *text = read_string(&set);
      if (set.failed)
        elf_damaged(&list->file->elf, "a name in %s runs past its list's end", list->name);
      add_mention(found, text, (size_t)((const char *)set.at - text - 1), kind << UNIT_BITS | unit);
    }
  }
}

static u32 shard_of(const Mention *mention) {
  return spread(mention->hash) >> (32 - SHARD_BITS);
}

static void read_object(void *context, u32 rank) {
  Index *index = context;
  const File *file = index->link->objects.items[rank];
  ObjectIndex *object = &index->objects[rank];
  object->units = read_compile_units(index->link, file);
  if (!object->units.count)
    return;
  MentionVec found = index->scratch[thread_index()];
  found.count = 0;
  VEC_FOR_EACH (section, file->sections)
    if (lists_names(*section) && (*section)->data)
      read_list(index->link, object, *section, &found);
  // An entry of no kind matches any lookup.
  read_unlisted_names(index->link, &object->units);
  for (u32 unit = 0; unit < object->units.count; unit++)
    VEC_FOR_EACH (name, object->units.items[unit].names)
      add_mention(&found, *name, strlen(*name), unit);
  index->scratch[thread_index()] = found;

  u32 next[SHARDS] = {0};
  VEC_FOR_EACH (mention, found)
    next[shard_of(mention)]++;
  for (u32 shard = 0; shard < SHARDS; shard++) {
    object->shard_starts[shard + 1] = object->shard_starts[shard] + next[shard];
    next[shard] = object->shard_starts[shard];
  }
  object->mentions = NEW_ARRAY(Mention, object->shard_starts[SHARDS]);
  VEC_FOR_EACH (mention, found)
    object->mentions[next[shard_of(mention)]++] = *mention;
}

// ---- Shards ----

// `slots` hold 1 + a name's number.
static void count_mention(Shard *shard, u32 *slots, u32 mask, Mention *mention) {
  u32 at = spread(mention->hash) & mask;
  for (; slots[at]; at = (at + 1) & mask) {
    const Name *name = &shard->names[slots[at] - 1];
    if (name->hash == mention->hash && name->size == mention->size &&
        !memcmp(name->text, mention->text, name->size))
      break;
  }
  if (!slots[at]) {
    shard->names[shard->name_count] = (Name){mention->text, mention->size, .hash = mention->hash};
    slots[at] = ++shard->name_count;
  }
  mention->name = slots[at] - 1;
  shard->names[mention->name].count++;
}

static void size_shard(void *context, u32 number) {
  Index *index = context;
  Shard *shard = &index->shards[number];
  ObjectIndex *end = index->objects + index->link->objects.count;
  u64 total = 0;
  for (const ObjectIndex *object = index->objects; object < end; object++)
    total += object->shard_starts[number + 1] - object->shard_starts[number];
  u32 capacity = 1U << MIN(log2_ceil(total + total / 4 + 1), 31);
  u32 *slots = NEW_ARRAY(u32, capacity);
  shard->names = NEW_ARRAY(Name, total);
  for (ObjectIndex *object = index->objects; object < end; object++)
    for (u32 i = object->shard_starts[number]; i < object->shard_starts[number + 1]; i++) {
      if (i + LOOK_AHEAD < object->shard_starts[number + 1])
        prefetch_range(object->mentions[i + LOOK_AHEAD].text, 128);
      count_mention(shard, slots, capacity - 1, &object->mentions[i]);
    }

  u64 list_offset = 0;
  shard->size = 4 * (total + shard->name_count);
  for (Name *name = shard->names; name < shard->names + shard->name_count; name++) {
    name->list_offset = (u32)list_offset;
    name->text_offset = (u32)shard->size;
    list_offset += 4 * (1ULL + name->count);
    shard->size += name->size + 1ULL;
  }
  shard->size = align_up(shard->size, 4);
}

static void write_shard(const Index *index, u32 number, u8 *out) {
  const Shard *shard = &index->shards[number];
  for (const Name *name = shard->names; name < shard->names + shard->name_count; name++) {
    if (name + LOOK_AHEAD < shard->names + shard->name_count)
      prefetch_range(name[LOOK_AHEAD].text, 128);
    memcpy(out + name->text_offset, name->text, name->size);
  }
  for (u32 rank = 0; rank < index->link->objects.count; rank++) {
    const ObjectIndex *object = &index->objects[rank];
    for (u32 i = object->shard_starts[number]; i < object->shard_starts[number + 1]; i++) {
      u8 *list = out + shard->names[object->mentions[i].name].list_offset;
      u32 count = get32(list) + 1;
      put32(list, count);
      u32 unit = (u32)bits(object->mentions[i].entry, UNIT_BITS - 1, 0);
      put32(list + 4 * (size_t)count,
            object->mentions[i].entry - unit + object->units.items[unit].number);
    }
  }
}

// ---- The tables ----

static void write_name_table(const Index *index, u8 *slots) {
  u64 mask = index->slot_count - 1;
  for (u32 number = 0; number < SHARDS; number++) {
    const Shard *shard = &index->shards[number];
    u64 base = index->part_offsets[1 + number] - index->part_offsets[1];
    for (const Name *name = shard->names; name < shard->names + shard->name_count; name++) {
      u64 at = name->hash & mask;
      while (get32(slots + at * SLOT_SIZE))
        at = (at + (((name->hash * 17ULL) & mask) | 1)) & mask;
      put32(slots + at * SLOT_SIZE, base + name->text_offset);
      put32(slots + at * SLOT_SIZE + 4, base + name->list_offset);
    }
  }
}

static u64 unit_entry_offset(const Index *index, u64 number) {
  u64 types_before = number - MIN(number, index->unit_count);
  return HEADER_SIZE + (number - types_before) * UNIT_SIZE + types_before * TYPE_UNIT_SIZE;
}

static u64 ranges_offset(const Index *index) {
  return unit_entry_offset(index, (u64)index->unit_count + index->type_count);
}

static void write_tables(const Index *index, u8 *out) {
  u64 slots_offset = ranges_offset(index) + index->range_count * RANGE_SIZE;
  const u64 header[] = {
      INDEX_VERSION,        HEADER_SIZE,  unit_entry_offset(index, index->unit_count),
      ranges_offset(index), slots_offset, index->part_offsets[1]};
  for (size_t i = 0; i < LENGTH(header); i++)
    put32(out + 4 * i, header[i]);
  u8 *range_out = out + ranges_offset(index);
  for (u32 rank = 0; rank < index->link->objects.count; rank++) {
    VEC_FOR_EACH (unit, index->objects[rank].units) {
      u8 *unit_out = out + unit_entry_offset(index, unit->number);
      put64(unit_out, unit->section->address - unit->section->output->address + unit->offset);
      put64(unit_out + 8, unit->is_type ? unit->type_offset : unit->size);
      if (unit->is_type)
        put64(unit_out + 16, unit->signature);
      VEC_FOR_EACH (range, unit->ranges) {
        put64(range_out, range->begin);
        put64(range_out + 8, range->end);
        put32(range_out + 16, unit->number);
        range_out += RANGE_SIZE;
      }
    }
  }
  write_name_table(index, out + slots_offset);
}

// Returns how many there are.
static u32 number_units(Index *index, bool of_types, u32 first) {
  u32 count = 0;
  for (u32 rank = 0; rank < index->link->objects.count; rank++) {
    VEC_FOR_EACH (unit, index->objects[rank].units) {
      if (unit->is_type == of_types) {
        unit->number = first + count++;
        index->range_count += unit->ranges.count;
      }
    }
  }
  return count;
}

static void write_part(UNUSED const Link *link, const Section *section, u32 part, u8 *out) {
  if (part)
    write_shard(section->synthetic->context, part - 1, out);
  else
    write_tables(section->synthetic->context, out);
}

void add_gdb_index(Link *link) {
  if (!is_wanted(link))
    return;
  Index *index = NEW(Index);
  index->link = link;
  index->objects = NEW_ARRAY(ObjectIndex, link->objects.count);
  parallel_for(link->objects.count, read_object, index);
  index->unit_count = number_units(index, false, 0);
  index->type_count = number_units(index, true, index->unit_count);
  if (!index->unit_count)
    return;

  parallel_for(SHARDS, size_shard, index);
  u64 name_count = 0;
  for (u32 i = 0; i < SHARDS; i++)
    name_count += index->shards[i].name_count;
  // GDB passes over an index without slots; one with empty slots would hide every name from it.
  index->slot_count = name_count ? 1ULL << log2_ceil(name_count + name_count / 3 + 1) : 0;
  u64 *offsets = index->part_offsets;
  offsets[1] =
      ranges_offset(index) + index->range_count * RANGE_SIZE + index->slot_count * SLOT_SIZE;
  for (u32 i = 0; i < SHARDS; i++)
    offsets[i + 2] = offsets[i + 1] + index->shards[i].size;
  if (offsets[SHARDS + 1] > UINT32_MAX || (index->unit_count + index->type_count) >> UNIT_BITS)
    fatal("--gdb-index: the index would exceed its format's limit of 4 GiB or 2^24 units");

  Section *section =
      new_synthetic(link, ".gdb_index", SHT_PROGBITS, 0, 4,
                    (Synthetic){write_part, index, SHARDS + 1, .part_offsets = offsets});
  section->size = offsets[SHARDS + 1];
  add_trailing_output(link, section, NULL);
}
