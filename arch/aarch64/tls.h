// Guards and rewrites that move an executable's TLS accesses to cheaper models.
//
// Every instruction of a descriptor call has a relocation and is rewritten alone:
//
//                                   initial exec                    local exec
//   adrp x0, :tlsdesc:v             adrp x0, :gottprel:v            movz x0, :tprel_g1:v
//   ldr  x1, [x0, :tlsdesc_lo12:v]  ldr  x0, [x0, :gottprel_lo12:v] movk x0, :tprel_g0_nc:v
//   add  x0, x0, :tlsdesc_lo12:v    nop                             nop
//   blr  x1                         nop                             nop
//
// A call to __tls_get_addr is followed by a NOP, which leaves room to add the thread pointer. It
// is rewritten only if it has just the shape that the ABI gives; any other still works as a call.
#pragma once

#include "aarch64.h"

static inline bool is_executable(const Site *site) {
  return site->link->options.kind != OUTPUT_SHARED;
}

static inline bool is_local_exec(const Site *site) {
  return !(site->traits & (TRAIT_PREEMPTIBLE | TRAIT_UNDEFINED)) && is_executable(site);
}

// Holds wherever is_local_exec does. Only the loader knows whether a weak import exists.
static inline bool is_initial_exec(const Site *site) {
  const u8 weak_import = TRAIT_PREEMPTIBLE | TRAIT_UNDEFINED;
  return (site->traits & weak_import) != weak_import && is_executable(site);
}

// For relocations that only mark an instruction, whose bounds nothing else checks.
static inline bool has_instruction(const Site *site) {
  return site_has(site, 0, 4);
}

static inline void emit_movz_g2(const Site *site) {
  put32(site->out, MOVZ | GROUP(2));
}

static inline void emit_movz_g1(const Site *site) {
  put32(site->out, MOVZ | GROUP(1));
}

static inline void emit_movk_g1(const Site *site) {
  put32(site->out, MOVK | GROUP(1));
}

static inline void emit_movk_g0(const Site *site) {
  put32(site->out, MOVK);
}

static inline void emit_into_x0(const Site *site) {
  put32(site->out, get32(site->in) & ~RD(31));
}

// ---- Calls to __tls_get_addr ----

// Whether the relocation `distance` entries on is a BL `offset` bytes on, with a NOP behind it.
static inline bool call_follows(const Site *site, u32 distance, u32 offset) {
  const ElfReloc *call = site_next(site, distance);
  return call && call->type == R_CALL26 && call->offset == site->reloc->offset + offset &&
         site_has(site, 0, offset + 8) && get32(site->in + offset + 4) == NOP;
}

// In each sequence of two, the second type follows the first in number.
static inline bool second_half_follows(const Site *site) {
  const ElfReloc *next = site_next(site, 1);
  return next && next->type == site->reloc->type + 1 && next->symbol == site->reloc->symbol &&
         next->offset == site->reloc->offset + 4;
}

static inline bool precedes_call(const Site *site) {
  return call_follows(site, 1, 4);
}

static inline bool starts_small_call(const Site *site) {
  return second_half_follows(site) && call_follows(site, 2, 8);
}

static inline bool starts_large_call(const Site *site) {
  return second_half_follows(site) && call_follows(site, 2, 12);
}

static inline bool follows_relaxed(const Site *site) {
  const ElfReloc *first = site->reloc - 1;
  return site->reloc != site->section->relocs && first->type + 1 == site->reloc->type &&
         chosen_rule(site->section, first);
}

static inline void put_thread_pointer_sum(u8 *out) {
  put32(out, MRS_TPIDR | RD(1));
  put32(out + 4, ADD_REGISTER | RN(1));
}

static inline void emit_small_gd_le(const Site *site) {
  put32(site->out, MOVK);
  put_thread_pointer_sum(site->out + 4);
}

static inline void emit_small_gd_ie(const Site *site) {
  put32(site->out, LDR_IMMEDIATE | RN(rn_of(get32(site->in))));
  put_thread_pointer_sum(site->out + 4);
}

static inline void emit_tiny_gd_le(const Site *site) {
  put32(site->out, MRS_TPIDR | RD(1));
  put32(site->out + 4, ADD_IMMEDIATE_LSL12 | RN(1));
  put32(site->out + 8, ADD_IMMEDIATE);
}

static inline void emit_tiny_gd_ie(const Site *site) {
  put32(site->out, LDR_LITERAL);
  put_thread_pointer_sum(site->out + 4);
}

static inline void emit_large_gd_le(const Site *site) {
  put32(site->out, MOVK);
  put32(site->out + 4, NOP);
  put_thread_pointer_sum(site->out + 8);
}

// The ADD of the GOT's address and the slot's offset becomes a load from their sum.
static inline void emit_large_gd_ie(const Site *site) {
  put32(site->out + 4, LDR_REGISTER | (get32(site->in + 4) & (RN(31) | RM(31))));
  put_thread_pointer_sum(site->out + 8);
}

// The executable's own block lies at a fixed distance from the thread pointer.
static inline void emit_module_base(const Site *site) {
  u64 offset = site->link->tls.module_base - site->link->tls.thread_pointer;
  if (offset >> 24)
    site_error(site, "the TLS block is aligned to more than this code can add");
  put32(site->out, MRS_TPIDR);
  put_instruction(site->out + 4, ADD_IMMEDIATE, R_TLSLE_ADD_TPREL_LO12_NC, offset);
  put32(site->out + 8, NOP);
  if (offset >> 12)
    put_instruction(site->out + 8, ADD_IMMEDIATE_LSL12, R_TLSLE_ADD_TPREL_HI12, offset);
}

// ---- Loads of the offset, which may use any register ----

// MOVK finishes what the ADRP's replacement began only if both have the same register.
static inline bool loads_its_base(const Site *site) {
  return rd_of(get32(site->in)) == rn_of(get32(site->in));
}

static inline void emit_own_movz_g1(const Site *site) {
  put32(site->out, MOVZ | GROUP(1) | rd_of(get32(site->in)));
}

static inline void emit_own_movk_g0(const Site *site) {
  put32(site->out, MOVK | rd_of(get32(site->in)));
}

static inline void emit_own_movz_g0(const Site *site) {
  put32(site->out, MOVZ | rd_of(get32(site->in)));
}
