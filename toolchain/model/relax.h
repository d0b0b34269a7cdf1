// What the targets that delete bytes have in common.
#pragma once

#include "model/reloc.h"

// Sets link->elf_flags. Files with code must agree in the bits of `abi_mask`; the rest are ORed.
void merge_elf_flags(Link *link, u32 abi_mask, const char *(*describe_abi)(u32 flags));

// Whether the built-in script keeps the whole image well within 2 GiB.
bool layout_is_compact(const Link *link);

// Whether it is known before layout that a 32-bit offset from the site reaches its symbol.
static inline bool site_is_near(const Site *site) {
  return site->link->is_compact && !(site->traits & ~TRAIT_REPORTED);
}

static inline bool in_executable(const Site *site) {
  return site->link->options.kind != OUTPUT_SHARED;
}

// Whether the symbol's offset from the thread pointer is a constant.
static inline bool is_local_tls(const Site *site) {
  return in_executable(site) && !(site->traits & TRAIT_PREEMPTIBLE);
}

// ---- Pairs whose low part names the label of the high part ----

typedef bool TypeTest(u32 type);

// The relocation at the site's label whose type passes the test, or NULL.
const ElfReloc *find_pair_start(const Site *site, TypeTest *starts_pair);
// The same as a site; reports an error if there is none.
bool pair_start_site(const Site *site, TypeTest *starts_pair, Site *high);
u64 add_nonzero_low_addend(const Site *site, u64 value);

// Adds the low part's own addend, which must not change the high part.
static inline u64 add_low_addend(const Site *site, u64 value) {
  return UNLIKELY(site->addend) ? add_nonzero_low_addend(site, value) : value;
}

// ---- ULEB128 fields, which keep their length and wrap around ----

enum { MAX_ULEB_SIZE = 10 };

// Passes the value on once the field is known to end inside the section.
static inline u64 uleb_term(const Site *site, u64 value) {
  const u8 *field = site->out ? site->out : site->in;
  for (u32 size = 1; field[size - 1] & 0x80; size++)
    if (size == MAX_ULEB_SIZE || !site_has(site, 0, size + 1))
      elf_damaged(&site->section->file->elf, "a relocated ULEB128 in %s does not end",
                  site->section->name);
  return value;
}

static inline void replace_uleb(u8 *field, u64 value) {
  for (u32 i = 1; i < MAX_ULEB_SIZE && (*field & 0x80); i++, value >>= 7)
    *field++ = (u8)(value | 0x80);
  *field = value & 0x7f;
}

static inline void put_add_uleb_field(u8 *field, u64 value) {
  for (u32 i = 0; i < MAX_ULEB_SIZE; i++) {
    value += (u64)(field[i] & 0x7f) << 7 * i;
    if (!(field[i] & 0x80))
      break;
  }
  replace_uleb(field, value);
}

static inline void put_sub_uleb_field(u8 *field, u64 value) {
  put_add_uleb_field(field, -value);
}
