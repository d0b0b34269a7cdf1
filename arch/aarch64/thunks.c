// The code of AArch64 veneers. It is position-independent and holds no data, so it also suits
// memory that can only be executed.
#include "aarch64.h"

enum { PAGE_THUNK_SIZE = 12, FULL_THUNK_SIZE = 28 };

static void write_jump(u8 *out, u64 place, u64 goal) {
  put_instruction(out, B, R_JUMP26, goal - place);
}

static u32 thunk_size(u64 place, u64 goal) {
  return fits_signed(page_of(goal) - page_of(place), 33) ? PAGE_THUNK_SIZE : FULL_THUNK_SIZE;
}

static void write_thunk(u8 *out, u32 size, u64 place, u64 goal) {
  if (size == PAGE_THUNK_SIZE) {
    put_instruction(out, ADRP | RD(IP0), R_ADR_PREL_PG_HI21, page_of(goal) - page_of(place));
    put_instruction(out + 4, ADD_IMMEDIATE | RD(IP0) | RN(IP0), R_ADD_ABS_LO12_NC, goal);
  } else {
    put32(out, ADR | RD(IP0));
    for (u32 group = 0; group < 4; group++)
      put_instruction(out + 4 + 4 * group, (group ? MOVK : MOVZ) | GROUP(group) | RD(IP1),
                      R_MOVW_UABS_G0_NC, (goal - place) >> 16 * group);
    put32(out + 20, ADD_REGISTER | RD(IP0) | RN(IP0) | RM(IP1));
  }
  put32(out + size - 4, BR | RN(IP0));
}

// Compilers leave the pad out of functions that are only ever called directly.
static bool needs_landing_pad(const Link *link, const u8 *code) {
  const u32 bti_j = 0xd503249f, bti_jc = 0xd50324df, paciasp = 0xd503233f, pacibsp = 0xd503237f;
  u32 first = code ? get32(code) : NOP;
  return has_bti(link) && first != BTI_C && first != bti_j && first != bti_jc && first != paciasp &&
         first != pacibsp;
}

static u32 errata_scope(const Link *link) {
  return (link->options.fix_cortex_a53_835769 ? ERRATA_ANYWHERE : 0) |
         (link->options.fix_cortex_a53_843419 ? ERRATA_AT_PAGE_ENDS : 0);
}

const VeneerOps aarch64_veneers = {
    .instruction_size = 4,
    .reach = 128 << 20,
    .write_jump = write_jump,
    .thunk_size = thunk_size,
    .write_thunk = write_thunk,
    .needs_landing_pad = needs_landing_pad,
    .landing_instruction = BTI_C,
    .errata_scope = errata_scope,
    .page_size = ADRP_PAGE,
    .find_patches = aarch64_find_patches,
    .find_page_end_patches = aarch64_find_page_end_patches,
    .confirm_patch = aarch64_confirm_patch,
    .mend_in_place = aarch64_mend_in_place,
};
