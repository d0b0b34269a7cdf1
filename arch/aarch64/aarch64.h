// What the files of the AArch64 target share: instruction encodings, and facts about the link.
#pragma once

#include "aarch64/relocs.h"
#include "model/target.h"
#include "model/veneer.h"

// Instructions with all their operands zero.
#define NOP 0xd503201fU
#define BTI_C 0xd503245fU
#define ADR 0x10000000U
#define ADRP 0x90000000U
#define ADD_IMMEDIATE 0x91000000U
#define ADD_IMMEDIATE_LSL12 0x91400000U
#define ADD_REGISTER 0x8b000000U
#define LDR_IMMEDIATE 0xf9400000U
#define LDR_LITERAL 0x58000000U
#define LDR_REGISTER 0xf8606800U
#define MOVZ 0xd2800000U
#define MOVK 0xf2800000U
#define MRS_TPIDR 0xd53bd040U
#define B 0x14000000U
#define BR 0xd61f0000U

// Operands.
#define RD(number) ((u32)(number))
#define RN(number) ((u32)(number) << 5)
#define RM(number) ((u32)(number) << 16)
#define GROUP(number) ((u32)(number) << 21) // which 16 bits a MOVZ or MOVK sets
#define IMMEDIATE12_MASK 0x003ffc00U

// The registers that code between a call and its goal may change.
enum { IP0 = 16, IP1 = 17 };

enum { ADRP_PAGE = 4096 };

#define FEATURES_PROPERTY 0xc0000000U
enum { FEATURE_BTI = 1, FEATURE_GCS = 4 };

typedef struct {
  bool shortens;              // may use fewer instructions than the input does
  bool bypasses_got;          // ADRP reaches all of the image from anywhere in it
  struct CodeMap **code_maps; // per object, made on demand
} Aarch64State;

extern const Target aarch64_target;
extern const PltOps aarch64_plt;
extern const VeneerOps aarch64_veneers;

static inline Aarch64State *aarch64_state(const Link *link) {
  return link->target_state;
}

static inline u32 rd_of(u32 instruction) {
  return instruction & 31;
}

static inline u32 rn_of(u32 instruction) {
  return (instruction >> 5) & 31;
}

static inline bool is_adrp(u32 instruction) {
  return (instruction & 0x9f000000) == ADRP;
}

static inline u64 page_of(u64 address) {
  return address & -(u64)ADRP_PAGE;
}

static inline bool has_bti(const Link *link) {
  return property_value(link, FEATURES_PROPERTY) & FEATURE_BTI;
}

// Writes an instruction with `value` in the field of relocation `type`.
static inline void put_instruction(u8 *out, u32 instruction, u32 type, u64 value) {
  put32(out, instruction);
  aarch64_table.put_field(out, type, value);
}

// errata.c
void aarch64_find_patches(const Link *link, Section *section, PatchVec *found);
void aarch64_find_page_end_patches(const Link *link, Section *section, u64 page_end,
                                   PatchVec *found);
bool aarch64_confirm_patch(Link *link, Patch *patch);
void aarch64_mend_in_place(const Link *link, const Patch *patch, u8 *out);
