// The relaxation hooks that x86-64 and i386 share.
//
// A relaxable field is the last four bytes of its instruction. The ModRM byte is just before it and
// the opcode before that, so hooks index backwards from the site. No rewrite changes a length.
#pragma once

#include "x86.h"

enum {
  OP_ADD = 0x03, // from memory, like OP_SUB, OP_TEST and OP_LOAD
  OP_SUB = 0x2b,
  OP_ADDR32 = 0x67,
  OP_ARITHMETIC_IMMEDIATE = 0x81,
  OP_TEST = 0x85,
  OP_LOAD = 0x8b,
  OP_LEA = 0x8d,
  OP_NOP = 0x90,
  OP_MOV_IMMEDIATE = 0xc7,
  OP_CALL = 0xe8,
  OP_JUMP = 0xe9,
  OP_TEST_IMMEDIATE = 0xf7,
  OP_INDIRECT = 0xff, // the register field of ModRM says which operation
};

enum { INDIRECT_CALL = 2, INDIRECT_JUMP = 4, REGISTER_SP = 4, MODRM_REGISTER = 0xc0 };

// Compare with, or write, a string literal of machine code.
#define HAS_CODE(at, code) (memcmp(at, code, sizeof(code) - 1) == 0)
#define PUT_CODE(at, code) memcpy(at, code, sizeof(code) - 1)

static inline const X86State *x86_state(const Site *site) {
  return site->link->target_state;
}

static inline u8 modrm_register(const Site *site) {
  return site->in[-1] >> 3 & 7;
}

// The memory operand is the field alone: relative to %rip on x86-64, absolute on i386.
static inline bool has_bare_operand(const Site *site) {
  return site_has(site, 2, 4) && (site->in[-1] & 0xc7) == 0x05;
}

static inline bool in_code(const Site *site) {
  return site->section->flags & SHF_EXECINSTR;
}

// ---- The GOT ----

// The instruction reads the whole slot, and the linker knows what the slot would hold.
static inline bool may_bypass_got(const Site *site, i64 expected_addend) {
  // A static PIE starts up through these sites before it has relocated its GOT.
  bool is_allowed = site->link->relax || site->link->options.no_dynamic_linker;
  if (!is_allowed || site->addend != expected_addend || !in_code(site) ||
      site->traits & (TRAIT_PREEMPTIBLE | TRAIT_IFUNC | TRAIT_TLS | TRAIT_DISCARDED))
    return false;
  // The loader finds its own link-time address by reading _DYNAMIC's slot before relocating it.
  const Symbol *symbol = site_symbol(site);
  return !symbol || symbol != x86_state(site)->dynamic;
}

// mov, test, and the eight arithmetic operations.
static inline bool has_immediate_form(u8 opcode) {
  return opcode == OP_LOAD || opcode == OP_TEST || (opcode & 0xc7) == OP_ADD;
}

// Turns `op memory, %reg` into `op $field, %reg`. A lea counts as a mov.
static inline void put_immediate_form(const Site *site) {
  u8 opcode = site->in[-2];
  u8 modrm = MODRM_REGISTER | modrm_register(site);
  if (opcode == OP_LOAD || opcode == OP_LEA) {
    site->out[-2] = OP_MOV_IMMEDIATE;
  } else if (opcode == OP_TEST) {
    site->out[-2] = OP_TEST_IMMEDIATE;
  } else {
    site->out[-2] = OP_ARITHMETIC_IMMEDIATE;
    modrm |= opcode & 0x38;
  }
  site->out[-1] = modrm;
}

static inline void emit_lea(const Site *site) {
  site->out[-2] = OP_LEA;
}

static inline void emit_load(const Site *site) {
  site->out[-2] = OP_LOAD;
}

static inline bool is_indirect(const Site *site, u8 operation) {
  return site_has(site, 2, 4) && site->in[-2] == OP_INDIRECT && modrm_register(site) == operation;
}

static inline bool is_got_branch(const Site *site) {
  return is_indirect(site, INDIRECT_CALL) || is_indirect(site, INDIRECT_JUMP);
}

// Such a call keeps a shape that a later link recognises, whatever -z call-nop says.
static inline bool calls_tls_get_addr(const Site *site) {
  const Symbol *symbol = site_symbol(site);
  return symbol && symbol == x86_state(site)->tls_get_addr;
}

// A direct branch is a byte shorter. The spare byte goes before a call, unless -z call-nop objects.
static inline bool is_padded_before(const Site *site) {
  return is_indirect(site, INDIRECT_CALL) &&
         (!site->link->options.z.call_nop_is_suffix || calls_tls_get_addr(site));
}

static inline void emit_nop_and_call(const Site *site) {
  site->out[-2] = calls_tls_get_addr(site) ? OP_ADDR32 : (u8)site->link->options.z.call_nop_byte;
  site->out[-1] = OP_CALL;
}

static inline void emit_branch_and_nop(const Site *site) {
  bool is_call = modrm_register(site) == INDIRECT_CALL;
  site->out[-2] = is_call ? OP_CALL : OP_JUMP;
  site->out[3] = is_call ? (u8)site->link->options.z.call_nop_byte : OP_NOP;
}

// ---- Thread-local storage ----
//
// --no-relax does not stop these rewrites: a static program has no __tls_get_addr to call.

static inline bool in_executable(const Site *site) {
  return site->link->options.kind != OUTPUT_SHARED;
}

static inline bool has_fixed_offset(const Site *site) {
  return in_executable(site) && !(site->traits & TRAIT_PREEMPTIBLE);
}

// The descriptor form of local dynamic. Like the traditional one it must yield the thread pointer.
static inline bool is_module_base(const Site *site) {
  const Symbol *symbol = site_symbol(site);
  return in_executable(site) && symbol && symbol == x86_state(site)->module_base;
}

// The next relocation is `distance` bytes on, and names __tls_get_addr.
static inline bool is_followed_by_tls_call(const Site *site, u64 distance) {
  const ElfReloc *next = site_next(site, 1);
  const File *file = site->section->file;
  return next && next->offset == site->reloc->offset + distance &&
         next->symbol >= file->elf.first_global && next->symbol < file->elf.symbol_count &&
         global_symbol(site->link, file, next->symbol) == x86_state(site)->tls_get_addr;
}

// call *(%rax)
static inline bool is_desc_call(const Site *site) {
  return site_has(site, 0, 2) && HAS_CODE(site->in, "\xff\x10");
}

static inline void emit_desc_nop(const Site *site) {
  PUT_CODE(site->out, "\x66\x90");
}

static inline bool refuse_sequence(const Site *site) {
  site_error(site,
             "TLS transition failed: the instructions are not a sequence that the ABI allows");
  return true;
}
