// Text inside JSON.
#include "write/json.h"

// The length of the character at `at` if it may be copied as it is, or else 0.
static u32 plain_character_size(const u8 *at) {
  if (*at < 0x80)
    return *at >= ' ' && *at != '"' && *at != '\\' && *at != '<';
  if (*at < 0xc2 || *at > 0xf4)
    return 0;
  u32 size = 2 + (*at >= 0xe0) + (*at >= 0xf0);
  u32 code = *at & (0x7fU >> size);
  for (u32 i = 1; i < size; i++) {
    if ((at[i] & 0xc0) != 0x80)
      return 0;
    code = code << 6 | (at[i] & 0x3fU);
  }
  static const u32 least[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
  bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
  return code >= least[size] && code <= 0x10ffff && !is_surrogate ? size : 0;
}

void add_json_string(Buffer *json, const char *text) {
  if (!text) {
    buffer_add_string(json, "null");
    return;
  }
  buffer_add_string(json, "\"");
  for (const u8 *at = (const u8 *)text; *at;) {
    const u8 *start = at;
    for (u32 size; (size = plain_character_size(at));)
      at += size;
    buffer_add(json, start, (size_t)(at - start));
    if (*at) {
      buffer_printf(json, "\\u%04x", *at < 0x80 ? *at : 0xfffd);
      at++;
    }
  }
  buffer_add_string(json, "\"");
}

void add_json_comma(Buffer *json) {
  if (json->size && json->data[json->size - 1] != '[')
    buffer_add_string(json, ",");
}
