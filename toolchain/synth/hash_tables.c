// .hash and .gnu.hash, through which the loader finds a name in .dynsym.
//
// .gnu.hash starts with a Bloom filter that turns most misses away. Its chains are runs of .dynsym
// itself, so the symbols must be sorted by bucket.
#include "resolve/versions.h"
#include "synth/synthesis.h"

enum { GNU_HEADER_SIZE = 16, SYMBOLS_PER_TASK = 4096 };

// The largest prime that leaves no more buckets than symbols.
static u32 bucket_count_for(u32 symbol_count) {
  for (u32 candidate = symbol_count; candidate >= 3; candidate--) {
    u32 divisor = 2;
    while (divisor <= candidate / divisor && candidate % divisor)
      divisor++;
    if (divisor > candidate / divisor)
      return candidate;
  }
  return 1;
}

static u32 hashed_count(const Synthesis *synthesis) {
  return synthesis->dynamic.count - synthesis->first_hashed;
}

// Sixteen bits or more for each symbol.
static u32 filter_bits_log2(const Link *link) {
  u32 wanted = MIN(log2_ceil(hashed_count(link->synthesis)) + 4, 26);
  return MAX(wanted, log2_ceil(8 * link->word_size));
}

static void write_gnu_hash(const Link *link, UNUSED const Section *section, UNUSED u32 part,
                           u8 *out) {
  const Synthesis *synthesis = link->synthesis;
  u32 word_bits = 8 * link->word_size, shift = filter_bits_log2(link);
  u32 filter_size = 1U << shift >> 3, bucket_count = synthesis->bucket_count;
  put32(out, bucket_count);
  put32(out + 4, synthesis->first_hashed);
  put32(out + 8, filter_size / link->word_size);
  put32(out + 12, shift);
  u8 *filter = out + GNU_HEADER_SIZE, *buckets = filter + filter_size;
  u8 *chain = buckets + 4 * (u64)bucket_count;
  for (u32 i = synthesis->first_hashed; i < synthesis->dynamic.count; i++, chain += 4) {
    u32 hash = synthesis->hashes[i], first_bit = hash & (8 * filter_size - 1);
    u32 second_bit = (first_bit & -word_bits) | (hash >> shift & (word_bits - 1));
    filter[first_bit / 8] |= (u8)(1 << first_bit % 8);
    filter[second_bit / 8] |= (u8)(1 << second_bit % 8);
    // The low bit marks the last symbol of a bucket.
    u8 *bucket = buckets + 4 * (u64)(hash % bucket_count);
    if (get32(bucket))
      chain[-4] &= (u8)~1;
    else
      put32(bucket, i);
    put32(chain, hash | 1);
  }
}

u32 sysv_hash(const char *name, size_t size) {
  u32 hash = 0;
  for (size_t i = 0; i < size; i++) {
    hash = (hash << 4) + (u8)name[i];
    hash ^= hash >> 24 & 0xf0;
  }
  return hash & 0xfffffff;
}

static void write_sysv_hash(const Link *link, UNUSED const Section *section, UNUSED u32 part,
                            u8 *out) {
  const SymbolVec *symbols = &link->synthesis->dynamic;
  u32 bucket_count = bucket_count_for(symbols->count - 1);
  put32(out, bucket_count);
  put32(out + 4, symbols->count);
  u8 *buckets = out + 8, *chains = buckets + 4 * (u64)bucket_count;
  for (u32 i = 1; i < symbols->count; i++) {
    u32 hash = sysv_hash(symbols->items[i]->name, unversioned_size(symbols->items[i]));
    u8 *bucket = buckets + 4 * (u64)(hash % bucket_count);
    put32(chains + 4 * (u64)i, get32(bucket));
    put32(bucket, i);
  }
}

void create_hash_tables(Link *link) {
  Synthesis *synthesis = link->synthesis;
  HashStyle style = link->options.hash_style;
  if (style == HASH_SYSV || style == HASH_BOTH) {
    synthesis->sysv_hash = add_table(link, ".hash", SHT_HASH, 0, 4, write_sysv_hash);
    synthesis->sysv_hash->synthetic->link = synthesis->dynamic_symbols;
  }
  if (style != HASH_SYSV) {
    synthesis->gnu_hash =
        add_table(link, ".gnu.hash", SHT_GNU_HASH, 0, link->word_size == 4 ? 4 : 0, write_gnu_hash);
    synthesis->gnu_hash->synthetic->link = synthesis->dynamic_symbols;
  }
}

typedef struct {
  Symbol **symbols;
  u32 *hashes;
  u64 *order; // a bucket and an index
  u32 bucket_count;
} Hashing;

static void hash_names(void *context, u32 begin, u32 end) {
  Hashing *hashing = context;
  for (u32 i = begin; i < end; i++) {
    if (i + 16 < end) {
      __builtin_prefetch(hashing->symbols[i + 16]);
      prefetch_range(hashing->symbols[i + 8]->name, MIN(hashing->symbols[i + 8]->name_size, 256));
    }
    u32 hash = gnu_hash(hashing->symbols[i]->name, unversioned_size(hashing->symbols[i]));
    hashing->hashes[i] = hash;
    hashing->order[i] = (u64)(hash % hashing->bucket_count) << 32 | i;
  }
}

static void sort_by_bucket(Synthesis *synthesis) {
  u32 count = hashed_count(synthesis), first = synthesis->first_hashed;
  Hashing hashing = {duplicate(synthesis->dynamic.items + first, count * sizeof(Symbol *)),
                     NEW_ARRAY(u32, count), NEW_ARRAY(u64, count), synthesis->bucket_count};
  parallel_ranges(count, SYMBOLS_PER_TASK, hash_names, &hashing);
  sort_by_upper_half(hashing.order, count);
  synthesis->hashes = NEW_ARRAY(u32, synthesis->dynamic.count);
  for (u32 i = 0; i < count; i++) {
    synthesis->dynamic.items[first + i] = hashing.symbols[(u32)hashing.order[i]];
    synthesis->hashes[first + i] = hashing.hashes[(u32)hashing.order[i]];
  }
}

void size_hash_tables(Link *link) {
  Synthesis *synthesis = link->synthesis;
  u32 count = synthesis->dynamic.count;
  if (synthesis->sysv_hash)
    synthesis->sysv_hash->size = 4 * (2ULL + bucket_count_for(count - 1) + count);
  if (synthesis->gnu_hash) {
    synthesis->bucket_count = bucket_count_for(hashed_count(synthesis));
    sort_by_bucket(synthesis);
    synthesis->gnu_hash->size = GNU_HEADER_SIZE + (1U << filter_bits_log2(link) >> 3) +
                                4 * ((u64)synthesis->bucket_count + hashed_count(synthesis));
  }
}
