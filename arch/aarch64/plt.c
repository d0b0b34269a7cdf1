// The AArch64 procedure linkage table.
//
// An entry jumps through its slot with the slot's address in x16, from which the loader's resolver
// works out the symbol. Under BTI the header, which is reached by an indirect jump, starts with a
// landing pad; so do entries that may serve as a function's address.
#include "aarch64.h"

#define STP_IP0_LR 0xa9bf7bf0U // stp x16, x30, [sp, #-16]!
#define AUTIA1716 0xd503219fU

enum { HEADER_SIZE = 32, PLAIN_ENTRY_SIZE = 16, GUARDED_ENTRY_SIZE = 24 };
enum { TAG_BTI_PLT = 0x70000001, TAG_PAC_PLT = 0x70000003, TAG_VARIANT_PCS = 0x70000005 };

static bool entries_have_pads(const Link *link) {
  return has_bti(link) && (!link->is_pic || (link->needs & LINK_HAS_CANONICAL_PLT));
}

// Only a loader signs the slots.
static bool entries_authenticate(const Link *link) {
  return link->options.z.pac_plt && link->is_dynamic;
}

static u32 entry_size(const Link *link) {
  return entries_have_pads(link) || entries_authenticate(link) ? GUARDED_ENTRY_SIZE
                                                               : PLAIN_ENTRY_SIZE;
}

static PltShape shape(const Link *link) {
  u32 size = entry_size(link);
  return (PltShape){.sizes = {[PLT_HEADER] = HEADER_SIZE, [PLT_LAZY] = size, [PLT_INDIRECT] = size},
                    .alignment = 16};
}

static void write_entry(const Link *link, const PltEntry *entry, u8 *out) {
  bool is_header = entry->kind == PLT_HEADER;
  u64 slot = is_header ? entry->got_plt + 16 : entry->slot;
  u32 size = is_header ? HEADER_SIZE : entry_size(link);
  u32 at = 0;
  if (is_header ? has_bti(link) : entries_have_pads(link)) {
    put32(out + at, BTI_C);
    at += 4;
  }
  if (is_header) {
    put32(out + at, STP_IP0_LR);
    at += 4;
  }
  u64 pages = page_of(slot) - page_of(entry->address + at);
  if (!fits_signed(pages, 33))
    fatal("the PLT at 0x%llx is more than 4 GiB from its slot at 0x%llx", entry->address, slot);
  put_instruction(out + at, ADRP | RD(IP0), R_ADR_PREL_PG_HI21, pages);
  put_instruction(out + at + 4, LDR_IMMEDIATE | RD(IP1) | RN(IP0), R_LDST64_ABS_LO12_NC, slot);
  put_instruction(out + at + 8, ADD_IMMEDIATE | RD(IP0) | RN(IP0), R_ADD_ABS_LO12_NC, slot);
  at += 12;
  if (!is_header && entries_authenticate(link)) {
    put32(out + at, AUTIA1716);
    at += 4;
  }
  put32(out + at, BR | RN(IP1));
  for (at += 4; at < size; at += 4)
    put32(out + at, NOP);
}

static u32 dynamic_tags(const Link *link, const Section *plt, u64 tags[8][2]) {
  u32 count = 0;
  if (!plt || !plt->size)
    return 0;
  memset(tags, 0, 2 * sizeof tags[0]);
  if (has_bti(link))
    tags[count++][0] = TAG_BTI_PLT;
  if (link->options.z.pac_plt)
    tags[count++][0] = TAG_PAC_PLT;
  return count;
}

const PltOps aarch64_plt = {
    .shape = shape,
    .write = write_entry,
    .got_plt_reserved = 3,
    .variant_call_flag = 0x80,
    .variant_call_tag = TAG_VARIANT_PCS,
    .dynamic_tags = dynamic_tags,
};
