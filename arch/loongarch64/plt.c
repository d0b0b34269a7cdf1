// The procedure linkage table of LoongArch.
//
// An entry jumps through its slot and leaves its own address in t1. Until the loader binds the
// slot, that leads to the header, which turns t1 into the slot's offset and calls the resolver.
#include "loongarch.h"

enum { HEADER_SIZE = 32, ENTRY_SIZE = 16 };

static PltShape shape(UNUSED const Link *link) {
  return (PltShape){
      .sizes = {[PLT_HEADER] = HEADER_SIZE, [PLT_LAZY] = ENTRY_SIZE, [PLT_INDIRECT] = ENTRY_SIZE},
      .alignment = 16,
  };
}

static void write_entry(UNUSED const Link *link, const PltEntry *entry, u8 *out) {
  u64 distance = (entry->kind == PLT_HEADER ? entry->got_plt : entry->slot) - entry->address;
  if (!fits_signed(distance + 0x800, 32))
    fatal("the PLT is more than 2 GiB away from its slots");
  u32 upper = OP_PCADDU12I | (u32)bits(distance + 0x800, 31, 12) << 5;

  if (entry->kind == PLT_HEADER) {
    const u32 code[] = {
        upper | T2,
        encode(OP_SUB_D, T1, T1, T3),
        encode(OP_LD_D, T3, T2, distance),
        encode(OP_ADDI_D, T1, T1, (u64) - (HEADER_SIZE + 12)),
        encode(OP_ADDI_D, T0, T2, distance),
        encode(OP_SRLI_D, T1, T1, 1),
        encode(OP_LD_D, T0, T0, 8),
        encode(OP_JIRL, ZERO, T3, 0),
    };
    memcpy(out, code, sizeof code);
  } else {
    const u32 code[] = {
        upper | T3,
        encode(OP_LD_D, T3, T3, distance),
        encode(OP_JIRL, T1, T3, 0),
        OP_NOP,
    };
    memcpy(out, code, sizeof code);
  }
}

const PltOps loongarch_plt = {
    .shape = shape,
    .write = write_entry,
    .got_plt_reserved = 2,
    .got_plt_first = -1,
    .keeps_ifuncs_out = true,
};
