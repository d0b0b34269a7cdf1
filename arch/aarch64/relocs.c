// The hooks for values and fields that relocs.tbl names, and the loops generated from it.
#include "aarch64.h"
#include "relax.h"
#include "tls.h"

// Address 0 may be out of reach, so a relative reference to an absent weak symbol means its place.
static inline u64 relative(const Site *site, u64 address) {
  if (UNLIKELY(site->traits & TRAIT_UNDEFINED) && address == (u64)site->addend)
    return site->addend;
  return address - site->place;
}

static inline u64 page(const Site *site, u64 address) {
  return page_of(address) - page_of(site->place);
}

static inline u64 symbol_page(const Site *site, u64 address) {
  if (UNLIKELY((site->traits & (TRAIT_UNDEFINED | TRAIT_PREEMPTIBLE)) == TRAIT_UNDEFINED))
    return page_of(site->addend);
  return page(site, address);
}

static inline u64 direct_page(const Site *site, u64 address) {
  return page(site, keeps_got_slot(site) ? site_slot_address(site, SLOT_GOT) : address);
}

static inline u64 from_got_page(const Site *site, u64 address) {
  return address - page_of(site->link->got_base->address);
}

static inline u64 patched(const Site *site, u64 instruction) {
  if (!(site->traits & TRAIT_UNDEFINED))
    return instruction;
  return get32(site->out ? site->out : site->in);
}

static inline void put_signed_group(u8 *out, u64 value, u32 group) {
  const u32 movz_bit = 1U << 30;
  u32 instruction = get32(out) & ~(0xffffU << 5 | movz_bit);
  bool negative = (i64)value < 0;
  u32 immediate = (u16)((negative ? ~value : value) >> 16 * group);
  put32(out, instruction | immediate << 5 | (negative ? 0 : movz_bit));
}

static inline void put_signed_g0_field(u8 *out, u64 value) {
  put_signed_group(out, value, 0);
}

static inline void put_signed_g1_field(u8 *out, u64 value) {
  put_signed_group(out, value, 1);
}

static inline void put_signed_g2_field(u8 *out, u64 value) {
  put_signed_group(out, value, 2);
}

static inline void put_signed_g3_field(u8 *out, u64 value) {
  put_signed_group(out, value, 3);
}

#include "aarch64/relocs.inc"
