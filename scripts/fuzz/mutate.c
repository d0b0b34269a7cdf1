// Mutations that keep an ELF file's shape. Most of libFuzzer's own move bytes, which breaks the
// section table and ends the link at once; these change one field of one table in place.
#include "elf/elf.h"

#include <stdlib.h>

size_t LLVMFuzzerMutate(u8 *data, size_t size, size_t limit);
size_t LLVMFuzzerCustomMutator(u8 *data, size_t size, size_t limit, unsigned seed);

typedef struct {
  u64 offset;
  u64 size;
  u64 record_size;
} Table;

static u64 below(u64 limit, unsigned *seed) {
  return limit ? (u64)rand_r(seed) % limit : 0;
}

// The section table, or the contents of one section. It may lie outside the file.
static Table choose_table(const u8 *data, size_t size, unsigned *seed) {
  bool is_wide = data[EI_CLASS] == ELFCLASS64;
  u32 word = is_wide ? 8 : 4, entry_size = elf_section_size(word);
  u64 offset = get_bytes(data + 24 + 2 * word, word), count = get16(data + 36 + 3 * word);
  if (!count || offset > size || count * entry_size > size - offset)
    return (Table){0};
  if (below(3, seed) == 0)
    return (Table){offset, count * entry_size, entry_size};
  const u8 *header = data + offset + below(count, seed) * entry_size;
  return (Table){get_bytes(header + 8 + 2 * word, word), get_bytes(header + 8 + 3 * word, word),
                 get_bytes(header + entry_size - word, word)};
}

static u64 changed_value(u64 value, u32 width, unsigned *seed) {
  switch (below(5, seed)) {
  case 0:
    return value ^ 1ULL << below(8 * width, seed);
  case 1:
    return value + below(17, seed) - 8;
  case 2:
    return (1ULL << below(8 * width, seed)) - below(2, seed);
  case 3:
    return -below(16, seed);
  default:
    return below(below(2, seed) ? 16 : 128, seed);
  }
}

size_t LLVMFuzzerCustomMutator(u8 *data, size_t size, size_t limit, unsigned seed) {
  Table table = {0};
  if (size >= sizeof(Elf64_Ehdr) && memcmp(data, ELFMAG, SELFMAG) == 0 && below(8, &seed))
    table = choose_table(data, size, &seed);
  u32 shift = (u32)below(4, &seed), width = 1U << shift;
  if (table.size < width || table.offset > size || table.size > size - table.offset)
    return LLVMFuzzerMutate(data, size, limit);

  u8 *start = data + table.offset;
  u64 field = below(table.size >> shift, &seed) << shift;
  u64 value = changed_value(get_bytes(start + field, width), width, &seed);
  if (table.record_size && table.record_size <= table.size && below(3, &seed) == 0) {
    // The same field of another record is a value that means something.
    u64 other = below(table.size / table.record_size, &seed) * table.record_size;
    other += field % table.record_size;
    value = other + width <= table.size ? get_bytes(start + other, width) : value;
  }
  put_bytes(start + field, width, value);
  return size;
}
