// What the files of the LoongArch target share: registers and instruction encodings.
#pragma once

#include "model/target.h"

enum { ZERO = 0, RA = 1, TP = 2, A0 = 4, T0 = 12, T1 = 13, T2 = 14, T3 = 15 };

enum {
  OP_SUB_D = 0x00118000,
  OP_SRLI_D = 0x00450000,
  OP_ADDI_D = 0x02c00000,
  OP_NOP = 0x03400000,
  OP_ORI = 0x03800000,
  OP_LU12I_W = 0x14000000,
  OP_PCADDI = 0x18000000,
  OP_PCALAU12I = 0x1a000000,
  OP_PCADDU12I = 0x1c000000,
  OP_LD_D = 0x28c00000,
  OP_JIRL = 0x4c000000,
  OP_B = 0x50000000,
  OP_BL = 0x54000000,
};

// `operand` is a third register or a 12-bit immediate.
static inline u32 encode(u32 opcode, u32 destination, u32 base, u64 operand) {
  return opcode | destination | base << 5 | (u32)bits(operand, 11, 0) << 10;
}

static inline u32 destination_of(const u8 *instruction) {
  return get32(instruction) & 31;
}

static inline u32 base_of(const u8 *instruction) {
  return (u32)bits(get32(instruction), 9, 5);
}

extern const PltOps loongarch_plt;
