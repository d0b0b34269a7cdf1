// Bounds-checked reading of variable-length data.
#include "base/base.h"

void read_skip(Reader *reader, u64 size) {
  if (size > (u64)(reader->end - reader->at)) {
    reader->failed = true;
    reader->at = reader->end;
  } else {
    reader->at += size;
  }
}

u64 read_fixed(Reader *reader, u32 size) {
  const u8 *start = reader->at;
  read_skip(reader, size);
  return reader->failed ? 0 : get_bytes(start, MIN(size, 8));
}

static u64 read_leb(Reader *reader, u32 *width) {
  u64 value = 0;
  for (*width = 0; reader->at < reader->end;) {
    u8 byte = *reader->at++;
    if (*width < 64) {
      value |= (u64)(byte & 0x7f) << *width;
      *width += 7;
    }
    if (!(byte & 0x80))
      return value;
  }
  reader->failed = true;
  *width = 64;
  return 0;
}

u64 read_uleb(Reader *reader) {
  u32 width = 0;
  return read_leb(reader, &width);
}

i64 read_sleb(Reader *reader) {
  u32 width = 0;
  u64 value = read_leb(reader, &width);
  return sign_extend(value, MIN(width, 64));
}

const char *read_string(Reader *reader) {
  const char *start = (const char *)reader->at;
  size_t left = (size_t)(reader->end - reader->at);
  read_skip(reader, (left ? strnlen(start, left) : 0) + 1);
  return reader->failed ? "" : start;
}

u32 put_uleb(u8 *to, u64 value) {
  u32 size = 0;
  for (; value >= 0x80; value >>= 7)
    to[size++] = (u8)(value | 0x80);
  to[size] = (u8)value;
  return size + 1;
}
