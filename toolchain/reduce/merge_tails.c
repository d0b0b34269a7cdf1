// Finds strings that are the ends of other strings: "World!" in "Hello, World!".
//
// Sorted by their bytes read backwards, and the longer first, the strings that end in a given one
// come just before it. The sort looks at eight bytes at a time, which it keeps beside each string.
#include "reduce/merge.h"

enum { RESIDUES = 64, FEW = 24 };

typedef struct {
  u64 key;
  Piece *piece;
} Entry;

// The eight bytes before the last `depth`, the latest being the most significant. No string has
// its terminator twice, so the zeros that stand for missing bytes put a longer string higher.
ALWAYS_INLINE u64 key_at(const Piece *piece, u64 depth) {
  if (depth + 8 <= piece->size)
    return get64(piece->data + piece->size - depth - 8);
  if (depth >= piece->size)
    return 0;
  u32 left = piece->size - (u32)depth;
  if (piece->size >= 8)
    return get64(piece->data) << 8 * (8 - left);
  u64 key = 0;
  for (u32 i = 0; i < left; i++)
    key = key >> 8 | (u64)piece->data[i] << 56;
  return key;
}

static inline void prefetch_ahead(const Entry *entries, u32 count) {
  if (count <= 24)
    return;
  __builtin_prefetch(entries[24].piece);
  __builtin_prefetch(entries[12].piece->data + entries[12].piece->size - 1);
}

// False if all the strings have ended.
static bool load_keys(Entry *entries, u32 count, u64 depth) {
  bool goes_on = false;
  for (u32 i = 0; i < count; i++) {
    prefetch_ahead(entries + i, count - i);
    entries[i].key = key_at(entries[i].piece, depth);
    goes_on |= entries[i].piece->size > depth;
  }
  return goes_on;
}

static void insertion_sort(Entry *entries, u32 count) {
  for (u32 i = 1; i < count; i++) {
    Entry entry = entries[i];
    u32 j = i;
    for (; j && entries[j - 1].key < entry.key; j--)
      entries[j] = entries[j - 1];
    entries[j] = entry;
  }
}

// Downwards, by radix from the highest bit in which the keys differ.
static void sort_keys(Entry *entries, Entry *spare, u32 count) {
  if (count <= FEW) {
    insertion_sort(entries, count);
    return;
  }
  u64 varying = 0;
  for (u32 i = 1; i < count; i++)
    varying |= entries[i].key ^ entries[0].key;
  if (!varying)
    return;
  u32 width = count < 128 ? 6 : 8, top = 64 - (u32)__builtin_clzll(varying);
  u32 shift = top > width ? top - width : 0, mask = (1U << width) - 1;
  u32 ends[256];
  memset(ends, 0, sizeof(u32) << width);
  for (u32 i = 0; i < count; i++)
    ends[~entries[i].key >> shift & mask]++;
  for (u32 digit = 0, total = 0; digit <= mask; digit++) {
    total += ends[digit];
    ends[digit] = total - ends[digit];
  }
  for (u32 i = 0; i < count; i++)
    spare[ends[~entries[i].key >> shift & mask]++] = entries[i];
  memcpy(entries, spare, count * sizeof(Entry));
  for (u32 digit = 0, begin = 0; digit <= mask; begin = ends[digit++])
    if (ends[digit] - begin > 1)
      sort_keys(entries + begin, spare, ends[digit] - begin);
}

// The entries agree in their last `depth` bytes. Looping on the largest run of equal keys keeps
// the recursion shallow, however long the strings are.
static void sort_backwards(Entry *entries, Entry *spare, u32 count, u64 depth) {
  for (; count > 1 && load_keys(entries, count, depth); depth += 8) {
    sort_keys(entries, spare, count);
    u32 largest = 0, largest_count = 0;
    for (u32 begin = 0, end; begin < count; begin = end) {
      for (end = begin + 1; end < count && entries[end].key == entries[begin].key;)
        end++;
      if (end - begin > count / 2) {
        largest = begin;
        largest_count = end - begin;
      } else if (end - begin > 1) {
        sort_backwards(entries + begin, spare, end - begin, depth + 8);
      }
    }
    entries += largest;
    count = largest_count;
  }
}

typedef struct {
  Piece *piece;
  u64 key;
} Host;

static bool can_host(Host host, const Piece *piece, u64 key) {
  if (!host.piece || host.piece->size < piece->size || (piece->size >= 8 && host.key != key))
    return false;
  if (piece->size && piece->size < 8 && (host.key ^ key) >> 8 * (8 - piece->size))
    return false;
  return is_aligned_within(piece, host.piece) &&
         !memcmp(host.piece->data + host.piece->size - piece->size, piece->data, piece->size);
}

void share_tails(const PieceVec *strings, u32 alignment) {
  u32 count = strings->count;
  if (count < 2)
    return;
  Entry *entries = thread_scratch(SCRATCH_SORT, 2 * sizeof(Entry) * count);
  for (u32 i = 0; i < count; i++)
    entries[i].piece = strings->items[i];
  sort_backwards(entries, entries + count, count, 0);

  // An aligned string fits only in one whose length leaves the same remainder.
  Host latest = {0}, by_residue[RESIDUES] = {0};
  for (u32 i = 0; i < count; i++) {
    prefetch_ahead(entries + i, count - i);
    Piece *piece = entries[i].piece;
    Host *alike = &by_residue[(piece->size & (alignment - 1)) % RESIDUES];
    u64 key = key_at(piece, 0);
    if (can_host(*alike, piece, key))
      piece->host = alike->piece;
    else if (alike->piece != latest.piece && can_host(latest, piece, key))
      piece->host = latest.piece;
    else
      latest = *alike = (Host){piece, key};
  }
}
