// The procedure linkage table of RISC-V.
//
// An entry jumps through its slot and leaves its own address in t1. Until the loader binds the
// slot, that leads to the header, which turns t1 into the slot's offset and calls the resolver.
#include "riscv.h"

enum { HEADER_SIZE = 32, ENTRY_SIZE = 16 };

static PltShape shape(UNUSED const Link *link) {
  return (PltShape){
      .sizes = {[PLT_HEADER] = HEADER_SIZE, [PLT_LAZY] = ENTRY_SIZE, [PLT_INDIRECT] = ENTRY_SIZE},
      .alignment = 16,
  };
}

static void write_entry(const Link *link, const PltEntry *entry, u8 *out) {
  u32 load = load_word_opcode(link->word_size);
  u64 distance = (entry->kind == PLT_HEADER ? entry->got_plt : entry->slot) - entry->address;
  if (link->elf_flags & FLAG_RVE)
    fatal("RVE has no register t3, which a PLT needs");
  if (link->word_size == 8 && !fits_signed(distance + 0x800, 32))
    fatal("the PLT is more than 2 GiB away from its slots");

  if (entry->kind == PLT_HEADER) {
    const u32 code[] = {
        u_type(OP_AUIPC, T2, distance),
        i_type(OP_SUB, T1, T1, T3),
        i_type(load, T3, T2, distance),
        i_type(OP_ADDI, T1, T1, (u64) - (HEADER_SIZE + 12)),
        i_type(OP_ADDI, T0, T2, distance),
        i_type(OP_SRLI, T1, T1, log2_ceil(ENTRY_SIZE / link->word_size)),
        i_type(load, T0, T0, link->word_size),
        i_type(OP_JALR, ZERO, T3, 0),
    };
    memcpy(out, code, sizeof code);
  } else {
    const u32 code[] = {
        u_type(OP_AUIPC, T3, distance),
        i_type(load, T3, T3, distance),
        i_type(OP_JALR, T1, T3, 0),
        OP_NOP,
    };
    memcpy(out, code, sizeof code);
  }
}

const PltOps riscv_plt = {
    .shape = shape,
    .write = write_entry,
    .got_plt_reserved = 2,
    .got_plt_first = -1,
    .variant_call_flag = 0x80,      // STO_RISCV_VARIANT_CC
    .variant_call_tag = 0x70000001, // DT_RISCV_VARIANT_CC
};
