// Keeps one copy of each string and constant of the SHF_MERGE sections.
//
// Sections of one kind in one output section form a pool, whose first member carries what is left
// of them all, in the order of first appearance. The work alternates between two views, so that
// no thread waits for another and each stays within its cache:
//
//   a batch is consecutive input: it is split, hashed, compared, placed and written by one task;
//   a shard is the pieces of all batches that might be equal: one task finds the first of each.
//
// Shards match by hash alone. The bytes are compared afterwards, in input order, and a piece that
// turns out to differ simply keeps its own copy.
#include "reduce/merge.h"
#include "base/hash.h"
#include "reduce/reduce.h"

enum { BATCH_BYTES = 256 << 10, SHARD_BYTES = 512 << 10, TAIL_SHARD_BYTES = 32 << 10 };
enum { MAX_SHARDS = 256, MEMBERS_PER_TASK = 4096, LOOKAHEAD = 16, READ_AHEAD = 2048 };

// The pieces that start in bytes [begin, end) of a section.
typedef struct {
  Section *section;
  u32 begin;
  u32 end;
  u32 piece_end; // in the batch
} Slice;

typedef struct __attribute__((packed, aligned(4))) {
  union {
    u64 hash;
    Piece *first; // once matched: the first piece with that hash
  };
  u32 piece;
} Key;

typedef struct Pool Pool;

typedef struct {
  Pool *pool;
  VEC(Slice) slices;
  u64 input_size;
  Piece *pieces;
  u32 piece_count;
  u32 first_piece;   // in the pool
  Key *keys;         // by shard
  u32 *shard_starts; // in `keys`
  u32 alignment;
  u64 offset;
  u64 size;
} Batch;

typedef struct {
  Pool *pool;
  u32 number;
  PieceVec distinct; // only if tails are shared
} Shard;

struct Pool {
  Section *carrier;
  u32 entry_size;
  u32 alignment;
  bool has_strings;
  bool shares_tails;
  u64 input_size;
  VEC(Batch *) batches;
  Shard *shards;
  u32 shard_count;
  Piece *empty_string;
  u32 *shifts;
};

typedef struct {
  u64 hash;
  Piece *piece;
} Slot;

typedef struct {
  u64 hash;
  u32 start;
  u32 shard;
} Found;

typedef struct {
  _Alignas(64) VEC(Found) found;
  Slot *slots;
  u64 slot_count;
} Scratch;

typedef struct {
  const OutputSection *output;
  u32 first;
  SectionVec found;
} Search;

typedef struct {
  const Link *link;
  VEC(Search) searches;
  VEC(Pool *) pools;
  VEC(Batch *) batches;
  VEC(Shard *) shards;
  Scratch *scratch; // per thread
} Merger;

// ---- Forming pools ----

static bool is_zero(const u8 *data, u32 size) {
  for (u32 i = 0; i < size; i++)
    if (data[i])
      return false;
  return true;
}

// A section that breaks the rules of SHF_MERGE is linked as it is.
static bool is_mergeable(const Section *section) {
  u64 size = section->input_size, entry = section->entry_size;
  u64 alignment = 1ULL << section->alignment_log2;
  if (!section->data || !size || size > INT32_MAX || !entry || size % entry ||
      alignment > INT32_MAX || section->reloc_count || section->edits || section->size != size)
    return false;
  if (!(section->flags & SHF_STRINGS))
    return entry % alignment == 0;
  return (entry < alignment ? is_power_of_two(entry) : entry % alignment == 0) &&
         is_zero(section->data + size - entry, (u32)entry);
}

static void find_mergeable(void *context, u32 index) {
  Search *search = &((Merger *)context)->searches.items[index];
  Section **members = search->output->members.items;
  u32 end = MIN(search->output->members.count, search->first + MEMBERS_PER_TASK);
  for (u32 i = search->first; i < end; i++) {
    if (i + 2 * LOOKAHEAD < end)
      __builtin_prefetch(&members[i + 2 * LOOKAHEAD]->flags);
    if (may_merge(((Merger *)context)->link, members[i]) && members[i]->live &&
        is_mergeable(members[i]))
      VEC_PUSH(search->found, members[i]);
  }
}

// The pools of the section's output start at `first`.
static Pool *pool_for(Merger *merger, u32 first, Section *section) {
  bool has_strings = section->flags & SHF_STRINGS;
  u32 alignment = 1U << section->alignment_log2;
  for (u32 i = first; i < merger->pools.count; i++) {
    Pool *pool = merger->pools.items[i];
    if (pool->entry_size == section->entry_size && pool->alignment == alignment &&
        pool->has_strings == has_strings)
      return pool;
  }
  Pool *pool = NEW(Pool);
  bool is_worth_sorting = !(section->marks & SECTION_DEBUG) || merger->link->options.optimize >= 2;
  *pool = (Pool){section, section->entry_size, alignment, has_strings,
                 .shares_tails = has_strings && is_worth_sorting};
  VEC_PUSH(merger->pools, pool);
  return pool;
}

static void add_to_pool(Merger *merger, Pool *pool, Section *section) {
  // A slice is whole entries and whole words of the section's map.
  u64 step = BATCH_BYTES;
  if (step % pool->entry_size)
    step =
        (u64)MERGE_WORD_BYTES * pool->entry_size * (step / MERGE_WORD_BYTES / pool->entry_size + 1);
  pool->input_size += section->input_size;
  for (u64 begin = 0; begin < section->input_size; begin += step) {
    Batch *batch = pool->batches.count ? pool->batches.items[pool->batches.count - 1] : NULL;
    if (!batch || batch->input_size >= BATCH_BYTES) {
      batch = NEW(Batch);
      batch->pool = pool;
      VEC_PUSH(pool->batches, batch);
      VEC_PUSH(merger->batches, batch);
    }
    u64 end = MIN(begin + step, section->input_size);
    VEC_PUSH(batch->slices, (Slice){section, (u32)begin, (u32)end, 0});
    batch->input_size += end - begin;
  }
  section->merge = NEW(MergeMap);
  section->merge->carrier = pool->carrier;
  section->merge->words = NEW_ARRAY(MergeWord, section->input_size / MERGE_WORD_BYTES + 1);
  section->synthetic = NULL;
  section->size = 0;
  if (section != pool->carrier)
    section->alignment_log2 = 0;
}

static void create_shards(Merger *merger, Pool *pool) {
  u64 wanted = pool->input_size / (pool->shares_tails ? TAIL_SHARD_BYTES : SHARD_BYTES);
  pool->shard_count = 1U << log2_ceil(MIN(wanted, MAX_SHARDS));
  pool->shards = NEW_ARRAY(Shard, pool->shard_count);
  for (u32 i = 0; i < pool->shard_count; i++) {
    pool->shards[i] = (Shard){.pool = pool, .number = i};
    VEC_PUSH(merger->shards, &pool->shards[i]);
  }
}

static void form_pools(Merger *merger) {
  VEC_FOR_EACH (output, merger->link->outputs) {
    for (u32 first = 0; (*output)->has_mergeable && first < (*output)->members.count;
         first += MEMBERS_PER_TASK)
      VEC_PUSH(merger->searches, (Search){.output = *output, .first = first});
  }
  parallel_for(merger->searches.count, find_mergeable, merger);
  u32 first_pool = 0;
  VEC_FOR_EACH (search, merger->searches) {
    if (!search->first)
      first_pool = merger->pools.count;
    VEC_FOR_EACH (section, search->found) {
      add_to_pool(merger, pool_for(merger, first_pool, *section), *section);
    }
  }
  VEC_FOR_EACH (pool, merger->pools) {
    create_shards(merger, *pool);
  }
}

// ---- Splitting ----

static u32 piece_size(const Pool *pool, const u8 *data) {
  u32 entry = pool->entry_size, size = entry;
  if (!pool->has_strings)
    return size;
  if (entry == 1)
    return (u32)strlen((const char *)data) + 1;
  while (!is_zero(data + size - entry, entry))
    size += entry;
  return size;
}

static u32 first_start(const Pool *pool, const Slice *slice) {
  u32 start = slice->begin, entry = pool->entry_size;
  if (start && pool->has_strings)
    while (start < slice->end && !is_zero(slice->section->data + start - entry, entry))
      start += entry;
  return start;
}

// Strings that may share a tail have the same last character, so that picks their shard.
static u32 shard_of(const Pool *pool, const u8 *data, u32 size, u64 hash) {
  if (pool->shares_tails)
    hash = size > pool->entry_size ? data[size - 2 * pool->entry_size] : 0;
  return (u32)hash & (pool->shard_count - 1);
}

// A string is as aligned as its place in the section makes it.
static u32 alignment_at(const Pool *pool, u32 start) {
  u32 both = start | pool->alignment;
  return both & -both;
}

static void split_batch(void *context, u32 index) {
  Merger *merger = context;
  Batch *batch = merger->batches.items[index];
  const Pool *pool = batch->pool;
  Scratch *scratch = &merger->scratch[thread_index()];
  u32 *starts = batch->shard_starts = NEW_ARRAY(u32, pool->shard_count + 2);
  scratch->found.count = 0;
  VEC_FOR_EACH (slice, batch->slices) {
    if (slice + 4 < batch->slices.items + batch->slices.count) {
      __builtin_prefetch(&slice[4].section->data);
      __builtin_prefetch(slice[2].section->data);
    }
    const u8 *data = slice->section->data;
    u32 start = first_start(pool, slice);
    for (u32 size; start < slice->end; start += size) {
      prefetch_range(data + start + READ_AHEAD, 192);
      size = piece_size(pool, data + start);
      u64 hash = XXH3_64bits(data + start, size);
      u32 shard = shard_of(pool, data + start, size, hash);
      starts[shard + 2]++;
      VEC_PUSH(scratch->found, (Found){hash, start, shard});
    }
    slice->piece_end = scratch->found.count;
  }
  for (u32 shard = 0; shard < pool->shard_count; shard++)
    starts[shard + 2] += starts[shard + 1];

  const Found *found = scratch->found.items;
  batch->piece_count = scratch->found.count;
  Piece *pieces = batch->pieces = NEW_ARRAY(Piece, batch->piece_count);
  Key *keys = batch->keys = NEW_ARRAY(Key, batch->piece_count);
  u32 i = 0;
  VEC_FOR_EACH (slice, batch->slices) {
    for (; i < slice->piece_end; i++) {
      const u8 *data = slice->section->data + found[i].start;
      u32 size =
          i + 1 < slice->piece_end ? found[i + 1].start - found[i].start : piece_size(pool, data);
      pieces[i] = (Piece){data, NULL, size, {alignment_at(pool, found[i].start)}};
      keys[starts[found[i].shard + 1]++] = (Key){{found[i].hash}, i};
    }
  }
}

// ---- Matching ----

static Slot *clear_slots(Scratch *scratch, u64 count) {
  if (count <= scratch->slot_count)
    return memset(scratch->slots, 0, count * sizeof(Slot));
  scratch->slot_count = count;
  return scratch->slots = NEW_ARRAY(Slot, count);
}

// Only the first shard, which has the empty string, needs a look at the piece.
static void keep_distinct(Shard *shard, Piece *piece) {
  if (!shard->number && piece->size == shard->pool->entry_size)
    shard->pool->empty_string = piece;
  else
    VEC_PUSH(shard->distinct, piece);
}

static void match_shard(void *context, u32 index) {
  Merger *merger = context;
  Shard *shard = merger->shards.items[index];
  const Pool *pool = shard->pool;
  const u32 number = shard->number;
  u64 count = 0;
  VEC_FOR_EACH (batch, pool->batches) {
    count += (*batch)->shard_starts[number + 1] - (*batch)->shard_starts[number];
  }
  if (!count)
    return;
  if (pool->shares_tails)
    shard->distinct = (PieceVec){NEW_ARRAY(Piece *, count), 0, (u32)count};
  const u32 width = log2_ceil(count + count / 2 + 1);
  const u64 mask = (1ULL << width) - 1;
  const bool alignments_differ = pool->alignment > pool->entry_size;
  Slot *slots = clear_slots(&merger->scratch[thread_index()], mask + 1);

  for (u32 i = 0; i < pool->batches.count; i++) {
    const Batch *batch = pool->batches.items[i];
    if (i + 2 < pool->batches.count) {
      const u32 *starts = pool->batches.items[i + 2]->shard_starts + number;
      prefetch_range(pool->batches.items[i + 2]->keys + starts[0],
                     MIN(starts[1] - starts[0] + 5, 256) * sizeof(Key));
    }
    Key *end = batch->keys + batch->shard_starts[number + 1];
    for (Key *key = batch->keys + batch->shard_starts[number]; key < end; key++) {
      Piece *piece = &batch->pieces[key->piece];
      u64 place = key->hash >> (64 - width);
      while (slots[place].piece && slots[place].hash != key->hash)
        place = (place + 1) & mask;
      Slot *slot = &slots[place];
      if (!slot->piece) {
        *slot = (Slot){key->hash, piece};
        if (pool->shares_tails)
          keep_distinct(shard, piece);
      } else if (alignments_differ) {
        slot->piece->alignment = MAX(slot->piece->alignment, piece->alignment);
      }
      key->first = slot->piece;
    }
  }
  share_tails(&shard->distinct, pool->alignment);
}

// The empty string is the tail of any other.
static void host_empty_string(Pool *pool) {
  for (u32 i = 0; pool->empty_string && i < pool->shard_count; i++) {
    VEC_FOR_EACH (string, pool->shards[i].distinct) {
      if (!(*string)->host && is_aligned_within(pool->empty_string, *string)) {
        pool->empty_string->host = *string;
        return;
      }
    }
  }
}

// ---- Placing ----

// Also measures the batch.
static void compare_batch(void *context, u32 index) {
  Batch *batch = ((Merger *)context)->batches.items[index];
  Piece *pieces = batch->pieces;
  const u32 count = batch->piece_count;
  prefetch_range(pieces, count * sizeof(Piece));
  for (const Key *key = batch->keys; key < batch->keys + count; key++)
    if (key->first != &pieces[key->piece])
      pieces[key->piece].host = key->first;

  u64 size = 0;
  u32 alignment = 1;
  for (u32 i = 0; i < count; i++) {
    if (i + 2 * LOOKAHEAD < count) {
      __builtin_prefetch(pieces[i + 2 * LOOKAHEAD].host);
      const Piece *soon = &pieces[i + LOOKAHEAD];
      if (soon->host) {
        for (u32 at = 0; at < 3; at++) {
          __builtin_prefetch(soon->data + at * (u64)soon->size / 2);
          __builtin_prefetch(soon->host->data + at * (u64)soon->size / 2);
        }
      }
    }
    Piece *piece = &pieces[i];
    const Piece *host = piece->host;
    if (host && host->size >= piece->size &&
        !memcmp(host->data + host->size - piece->size, piece->data, piece->size))
      continue;
    piece->host = NULL;
    alignment = MAX(alignment, piece->alignment);
    size = align_up(size, piece->alignment) + piece->size;
  }
  batch->size = size;
  batch->alignment = alignment;
}

static void write_batch(UNUSED const Link *link, const Section *carrier, u32 part, u8 *out) {
  const Batch *batch = ((const Pool *)carrier->synthetic->context)->batches.items[part];
  const Piece *end = batch->pieces + batch->piece_count;
  for (const Piece *piece = batch->pieces; piece < end; piece++) {
    if (piece->host)
      continue;
    const Piece *first = piece;
    while (piece + 1 < end && !piece[1].host && piece[1].data == piece->data + piece->size &&
           piece[1].offset == piece->offset + piece->size)
      piece++;
    memcpy(out + (first->offset - batch->offset), first->data,
           piece->offset + piece->size - first->offset);
  }
}

static void place_batches(Pool *pool) {
  Section *carrier = pool->carrier;
  u64 *part_offsets = NEW_ARRAY(u64, pool->batches.count + 1);
  u64 size = 0, piece_count = 0;
  for (u32 i = 0; i < pool->batches.count; i++) {
    Batch *batch = pool->batches.items[i];
    part_offsets[i] = batch->offset = align_up(size, batch->alignment);
    batch->first_piece = (u32)piece_count;
    size = batch->offset + batch->size;
    piece_count += batch->piece_count;
  }
  if (size > UINT32_MAX || piece_count > UINT32_MAX)
    fatal("section %s is too large to merge: the limit is 4 GiB", carrier->output->name);
  pool->shifts = NEW_ARRAY(u32, piece_count);
  part_offsets[pool->batches.count] = carrier->size = size;
  carrier->synthetic = NEW(Synthetic);
  *carrier->synthetic =
      (Synthetic){write_batch, pool, pool->batches.count, .part_offsets = part_offsets};
}

static void place_pieces(void *context, u32 index) {
  const Batch *batch = ((Merger *)context)->batches.items[index];
  u32 offset = (u32)batch->offset;
  for (Piece *piece = batch->pieces; piece < batch->pieces + batch->piece_count; piece++) {
    if (piece->host)
      continue;
    piece->offset = (u32)align_up(offset, piece->alignment);
    offset = piece->offset + piece->size;
  }
}

static void map_batch(void *context, u32 index) {
  const Batch *batch = ((Merger *)context)->batches.items[index];
  const Piece *pieces = batch->pieces;
  u32 *shifts = batch->pool->shifts + batch->first_piece;
  u32 i = 0;
  VEC_FOR_EACH (slice, batch->slices) {
    MergeMap *map = slice->section->merge;
    u32 rank = batch->first_piece + i;
    if (!slice->begin)
      map->shifts = batch->pool->shifts;
    for (; i < slice->piece_end; i++) {
      if (i + 2 * LOOKAHEAD < batch->piece_count)
        __builtin_prefetch(pieces[i + 2 * LOOKAHEAD].host);
      const Piece *copy = &pieces[i];
      while (copy->host)
        copy = copy->host;
      u32 start = (u32)(pieces[i].data - slice->section->data);
      shifts[i] = copy->offset + copy->size - pieces[i].size - start;
      map->words[start / MERGE_WORD_BYTES].starts |= 1U << start % MERGE_WORD_BYTES;
      map->words[start / MERGE_WORD_BYTES].rank++;
    }
    MergeWord *end = map->words + (slice->end + MERGE_WORD_BYTES - 1) / MERGE_WORD_BYTES;
    for (MergeWord *word = map->words + slice->begin / MERGE_WORD_BYTES; word < end; word++) {
      u32 within = word->rank;
      word->rank = rank;
      rank += within;
    }
  }
}

void merge_sections(Link *link) {
  Scratch scratch[MAX_THREADS];
  Merger merger = {.link = link, .scratch = memset(scratch, 0, thread_count() * sizeof(Scratch))};
  form_pools(&merger);
  parallel_for(merger.batches.count, split_batch, &merger);
  parallel_for(merger.shards.count, match_shard, &merger);
  VEC_FOR_EACH (pool, merger.pools) {
    host_empty_string(*pool);
  }
  parallel_for(merger.batches.count, compare_batch, &merger);
  VEC_FOR_EACH (pool, merger.pools) {
    place_batches(*pool);
  }
  parallel_for(merger.batches.count, place_pieces, &merger);
  parallel_for(merger.batches.count, map_batch, &merger);
}
