// Stable sorts. The C library's qsort is not stable, so its result would depend on the host.
#include "base/internal.h"

typedef struct {
  size_t item_size;
  Compare *compare;
  const void *context;
  u8 *scratch;
} Sorter;

ALWAYS_INLINE void copy_item(u8 *to, const u8 *from, size_t size) {
  if (size == 8)
    memcpy(to, from, 8);
  else
    memcpy(to, from, size);
}

// Linear on input that is in order, and nearly so on a few ordered runs.
static void merge_sort(const Sorter *sorter, u8 *items, size_t count) {
  if (count < 2)
    return;
  size_t size = sorter->item_size;
  size_t half = count / 2;
  u8 *right = items + half * size;
  merge_sort(sorter, items, half);
  merge_sort(sorter, right, count - half);
  if (sorter->compare(right - size, right, sorter->context) <= 0)
    return;

  u8 *left = memcpy(sorter->scratch, items, half * size);
  const u8 *left_end = left + half * size;
  const u8 *right_end = items + count * size;
  for (; left < left_end && right < right_end; items += size) {
    u8 **smaller = sorter->compare(left, right, sorter->context) <= 0 ? &left : &right;
    copy_item(items, *smaller, size);
    *smaller += size;
  }
  memcpy(items, left, (size_t)(left_end - left));
}

void sort(void *items, size_t count, size_t item_size, Compare *compare, const void *context) {
  Sorter sorter = {item_size, compare, context,
                   thread_scratch(SCRATCH_SORT, count / 2 * item_size)};
  merge_sort(&sorter, items, count);
}

static void insertion_sort_by_upper_half(u64 *items, size_t count) {
  for (size_t i = 1; i < count; i++) {
    u64 item = items[i];
    size_t j = i;
    for (; j && items[j - 1] >> 32 > item >> 32; j--)
      items[j] = items[j - 1];
    items[j] = item;
  }
}

void sort_by_upper_half(u64 *items, size_t count) {
  if (count <= 48) {
    insertion_sort_by_upper_half(items, count);
    return;
  }
  u64 varying = 0;
  bool ordered = true;
  for (size_t i = 1; i < count; i++) {
    varying |= items[i] ^ items[0];
    ordered &= items[i - 1] >> 32 <= items[i] >> 32;
  }
  if (ordered)
    return;

  const u32 width = count < 2048 ? 8 : 11;
  const u32 mask = (1U << width) - 1;
  u64 *from = items;
  u64 *to = thread_scratch(SCRATCH_SORT, count * sizeof(u64));
  for (u32 shift = 32 + (u32)__builtin_ctzll(varying >> 32); shift < 64 && varying >> shift;
       shift += width) {
    u32 starts[1 << 11];
    memset(starts, 0, sizeof(u32) << width);
    for (size_t i = 0; i < count; i++)
      starts[from[i] >> shift & mask]++;
    for (u32 digit = 0, total = 0; digit <= mask; digit++) {
      total += starts[digit];
      starts[digit] = total - starts[digit];
    }
    for (size_t i = 0; i < count; i++)
      to[starts[from[i] >> shift & mask]++] = from[i];
    u64 *sorted = to;
    to = from;
    from = sorted;
  }
  if (from != items)
    memcpy(items, from, count * sizeof(u64));
}
