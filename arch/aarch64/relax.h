// Guards and rewrites that make addresses cheaper.
//
//   adrp x0, :got:s                  adrp x0, s                nop
//   ldr  x1, [x0, :got_lo12:s]  ->   add  x1, x0, :lo12:s  ->  adr x0, s
//
// The halves of a GOT load need not be adjacent, and one half may serve several others. So the
// first step is taken for all of a symbol's loads or for none: the scan asks for no slot, and if
// some other reference does, the loads use it after all. The second step needs an adjacent pair
// in one register; a branch to its second half is harmless, as ADR yields the whole address.
#pragma once

#include "aarch64.h"

static inline void emit_nop(const Site *site) {
  put32(site->out, NOP);
}

// A call to a weak symbol that nothing defines falls through.
static inline bool is_absent(const Site *site) {
  return (site->traits & (TRAIT_UNDEFINED | TRAIT_PREEMPTIBLE | TRAIT_REPORTED)) == TRAIT_UNDEFINED;
}

static inline bool may_bypass_got(const Site *site) {
  return !site->traits && !site->addend && aarch64_state(site->link)->bypasses_got;
}

static inline bool is_pointer_load(const Site *site) {
  return (get32(site->in) & ~IMMEDIATE12_MASK & ~0x3ffU) == LDR_IMMEDIATE;
}

static inline bool keeps_got_slot(const Site *site) {
  const Symbol *symbol = site_symbol(site);
  return symbol && (symbol->needs & NEEDS_GOT);
}

// Whether `first` is an ADRP, and the next instruction an `opcode` that finishes its address.
static inline bool is_pair(const Section *section, const ElfReloc *first, u32 second_type,
                           u32 opcode) {
  const ElfReloc *second = first + 1;
  if (second == section->relocs + section->reloc_count || second->type != second_type ||
      second->offset != first->offset + 4 || second->symbol != first->symbol ||
      second->addend != first->addend || section->input_size - first->offset < 8)
    return false;
  u32 high = get32(section->data + first->offset);
  u32 low = get32(section->data + second->offset) & ~IMMEDIATE12_MASK;
  return is_adrp(high) && low == (opcode | RN(rd_of(high)) | RD(rd_of(high)));
}

static inline void emit_direct_low(const Site *site) {
  u32 registers = get32(site->in) & 0x3ff;
  if (keeps_got_slot(site)) {
    put_instruction(site->out, LDR_IMMEDIATE | registers, R_LD64_GOT_LO12_NC,
                    site_slot_address(site, SLOT_GOT));
    return;
  }
  const ElfReloc *previous = site->reloc - 1;
  u64 distance = site->value - site->place;
  if (fits_signed(distance, 21) && site->reloc != site->section->relocs &&
      previous->type == R_ADR_GOT_PAGE &&
      is_pair(site->section, previous, R_LD64_GOT_LO12_NC, LDR_IMMEDIATE)) {
    put32(site->out - 4, NOP);
    put_instruction(site->out, ADR | rd_of(registers), R_ADR_PREL_LO21, distance);
    return;
  }
  put_instruction(site->out, ADD_IMMEDIATE | registers, R_ADD_ABS_LO12_NC, site->value);
}

static inline bool starts_address_pair(const Site *site) {
  return fits_signed(site->value + site->addend - site->place - 4, 21) &&
         !(site->traits & ~TRAIT_MERGED) && aarch64_state(site->link)->shortens &&
         is_pair(site->section, site->reloc, R_ADD_ABS_LO12_NC, ADD_IMMEDIATE);
}

static inline void emit_nop_adr(const Site *site) {
  put32(site->out, NOP);
  put32(site->out + 4, ADR | rd_of(get32(site->in)));
}

static inline bool adds_nothing(const Site *site) {
  u32 instruction = get32(site->in) & ~IMMEDIATE12_MASK;
  return aarch64_state(site->link)->shortens && site->traits == TRAIT_TLS &&
         site->value + site->addend - site->link->tls.thread_pointer < 4096 &&
         instruction == (ADD_IMMEDIATE_LSL12 | RN(rd_of(instruction)) | rd_of(instruction));
}
