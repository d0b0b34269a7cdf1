// What the files of the RISC-V target share: instruction encodings and the state of a link.
#pragma once

#include "model/target.h"

enum { FLAG_RVC = 1, FLAG_FLOAT_ABI = 6, FLAG_RVE = 8, FLAG_TSO = 16, FLAG_RV64ILP32 = 32 };
enum { ATTRIBUTES_TYPE = 0x70000003 }; // of both the section and the segment

enum { ZERO = 0, RA = 1, SP = 2, GP = 3, TP = 4, T0 = 5, T1 = 6, T2 = 7, T3 = 28 };

enum {
  OP_LW = 0x2003,
  OP_LD = 0x3003,
  OP_ADDI = 0x13,
  OP_SRLI = 0x5013,
  OP_AUIPC = 0x17,
  OP_SUB = 0x40000033,
  OP_LUI = 0x37,
  OP_JALR = 0x67,
  OP_JAL = 0x6f,
  OP_NOP = OP_ADDI,
  OP_C_NOP = 0x0001,
  OP_C_JAL = 0x2001,
  OP_C_LI = 0x4001,
  OP_C_LUI = 0x6001,
  OP_C_J = 0xa001,
};

static inline u32 i_type(u32 opcode, u32 destination, u32 base, u64 immediate) {
  return opcode | destination << 7 | base << 15 | (u32)immediate << 20;
}

// The upper part is rounded, because the lower one is signed.
static inline u32 u_type(u32 opcode, u32 destination, u64 value) {
  return opcode | destination << 7 | ((u32)(value + 0x800) & 0xfffff000);
}

static inline u32 destination_of(const u8 *instruction) {
  return (u32)bits(get32(instruction), 11, 7);
}

static inline u32 load_word_opcode(u32 word_size) {
  return word_size == 8 ? OP_LD : OP_LW;
}

// Merges the objects' attributes into one section. False if they reserve x3 for another use than
// gp.
bool riscv_merge_attributes(Link *link);

extern const PltOps riscv_plt;
