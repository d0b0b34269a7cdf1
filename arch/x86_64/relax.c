// The hooks of relocs.tbl: which x86-64 instructions may be rewritten, and into what.
#include "relax.h"
#include "x86_64/relocs.h"

// REX and the byte after REX2 share their low bits. REX2 has a second set of R, X and B above them.
enum { REX_B = 1, REX_R = 4, REX_W = 8, REX2_B = 0x11, REX2_R = 0x44, REX2_MAP = 0x80 };
enum { PREFIX_REX = 0x40, PREFIX_EVEX = 0x62, PREFIX_REX2 = 0xd5 };

static inline bool uses_rex2(const Site *site) {
  u32 type = site->reloc->type;
  return type == R_CODE_4_GOTPCRELX || type == R_CODE_4_GOTTPOFF ||
         type == R_CODE_4_GOTPC32_TLSDESC;
}

static inline bool uses_prefix(const Site *site) {
  return site->reloc->type != R_GOTPCRELX && site->reloc->type != R_GOTPCREL;
}

// The instruction has the prefix that its relocation promises, and an operand relative to %rip.
static inline bool is_well_formed(const Site *site) {
  if (!has_bare_operand(site))
    return false;
  if (uses_rex2(site))
    return site_has(site, 4, 4) && site->in[-4] == PREFIX_REX2 && !(site->in[-3] & REX2_MAP);
  return !uses_prefix(site) || (site_has(site, 3, 4) && (site->in[-3] & 0xf0) == PREFIX_REX);
}

static inline bool is_wide(const Site *site) {
  return uses_prefix(site) && site->in[-3] & REX_W;
}

// The register moves to the other field of ModRM, and its high bits move with it.
static inline void emit_immediate(const Site *site) {
  put_immediate_form(site);
  if (!uses_prefix(site))
    return;
  u8 from = uses_rex2(site) ? REX2_R : REX_R;
  u8 to = uses_rex2(site) ? REX2_B : REX_B;
  site->out[-3] = (u8)((site->in[-3] & ~(from | to)) | (site->in[-3] & from) >> 2);
}

// ---- The GOT ----

static inline bool is_in_large_section(const Site *site) {
  u64 offset;
  const Section *home = reloc_symbol_section(site->link, site->section->file, site->reloc, &offset);
  if (home && home->marks & SECTION_COMMON)
    return equal_strings(home->name, "LARGE_COMMON");
  // A static PIE loads the address of main before it has relocated the GOT.
  if (home && home->flags & SHF_EXECINSTR && site->link->options.no_dynamic_linker)
    home = NULL;
  return (site->section->flags | (home ? home->flags : 0)) & X86_SECTION_LARGE;
}

// The symbol can be reached from %rip wherever the output is loaded.
static inline bool is_near(const Site *site) {
  return may_bypass_got(site, -4) && !(site->traits & TRAIT_ABSOLUTE) && has_bare_operand(site) &&
         !is_in_large_section(site);
}

static inline bool is_load(const Site *site) {
  return is_well_formed(site) && site->in[-2] == OP_LOAD;
}

// The symbol's address is a constant, and expected to fit in 32 bits.
static inline bool has_small_address(const Site *site, bool is_signed) {
  if (!(site->traits & TRAIT_ABSOLUTE))
    return !site->link->is_pic && !x86_state(site)->is_placed_high && !is_in_large_section(site);
  const Symbol *symbol = site_symbol(site);
  if (symbol && symbol->flags & (SYMBOL_SCRIPT_DEFINED | SYMBOL_LINKER_DEFINED))
    return false; // its value is not known yet
  u64 value = symbol ? symbol->value : site->section->file->elf.symbols[site->reloc->symbol].value;
  return is_signed ? fits_signed(value, 32) : value <= UINT32_MAX;
}

static inline bool takes_immediate(const Site *site, bool is_signed) {
  if (site->link->is_pic && !(site->traits & TRAIT_ABSOLUTE))
    return false;
  return is_well_formed(site) && has_immediate_form(site->in[-2]) && is_wide(site) == is_signed &&
         may_bypass_got(site, -4) && has_small_address(site, is_signed);
}

static inline bool takes_signed_immediate(const Site *site) {
  return takes_immediate(site, true);
}

static inline bool takes_unsigned_immediate(const Site *site) {
  return takes_immediate(site, false);
}

// ---- General and local dynamic ----

#define LEA_RDI "\x48\x8d\x3d"
#define LOAD_THREAD_POINTER "\x64\x48\x8b\x04\x25\0\0\0\0" // mov %fs:0, %rax
#define ADD_OFFSET "\x48\x8d\x80"                          // lea field(%rax), %rax
#define ADD_SLOT "\x48\x03\x05"                            // add field(%rip), %rax
#define NOP_6 "\x66\x0f\x1f\x44\0\0"

// call *slot(%rip), or the direct call that an earlier link made of it.
static inline bool is_long_call(const u8 *code) {
  return HAS_CODE(code, "\xff\x15") || HAS_CODE(code, "\x67\xe8");
}

// lea x@tlsgd(%rip), %rdi and a call, padded with prefixes to 16 bytes.
static inline bool is_gd(const Site *site) {
  const u8 *call = site->in + 4;
  return site_has(site, 4, 12) && HAS_CODE(site->in - 4, "\x66" LEA_RDI) &&
         (HAS_CODE(call, "\x66\x66\x48\xe8") ||
          (HAS_CODE(call, "\x66\x48") && is_long_call(call + 2))) &&
         is_followed_by_tls_call(site, 8);
}

// lea; movabs $__tls_get_addr@pltoff, %rax; add %reg, %rax; call *%rax. 22 bytes.
static inline bool is_large_gd(const Site *site) {
  const u8 *in = site->in;
  return site_has(site, 3, 19) && HAS_CODE(in - 3, LEA_RDI) && HAS_CODE(in + 4, "\x48\xb8") &&
         (in[14] & ~REX_R) == (PREFIX_REX | REX_W) && in[15] == 0x01 &&
         (in[16] & 0xc7) == MODRM_REGISTER && HAS_CODE(in + 17, "\xff\xd0") &&
         is_followed_by_tls_call(site, 6);
}

static inline void emit_gd_to_le(const Site *site) {
  PUT_CODE(site->out - 4, LOAD_THREAD_POINTER ADD_OFFSET);
}

static inline void emit_gd_to_ie(const Site *site) {
  PUT_CODE(site->out - 4, LOAD_THREAD_POINTER ADD_SLOT);
}

static inline void emit_large_gd_to_le(const Site *site) {
  PUT_CODE(site->out - 3, LOAD_THREAD_POINTER ADD_OFFSET "\0\0\0\0" NOP_6);
}

static inline void emit_large_gd_to_ie(const Site *site) {
  PUT_CODE(site->out - 3, LOAD_THREAD_POINTER ADD_SLOT "\0\0\0\0" NOP_6);
}

static inline bool is_ld(const Site *site) {
  if (!site_has(site, 3, 9) || !HAS_CODE(site->in - 3, LEA_RDI))
    return false;
  if (site->in[4] == OP_CALL)
    return is_followed_by_tls_call(site, 5);
  if (is_long_call(site->in + 4))
    return site_has(site, 3, 10) && is_followed_by_tls_call(site, 6);
  return is_large_gd(site);
}

static inline void emit_ld_to_le(const Site *site) {
  if (site->in[4] == OP_CALL)
    PUT_CODE(site->out - 3, "\x66\x66\x66" LOAD_THREAD_POINTER);
  else if (is_long_call(site->in + 4))
    PUT_CODE(site->out - 3, "\x66\x66\x66\x66" LOAD_THREAD_POINTER);
  else
    PUT_CODE(site->out - 3, "\x66\x66\x66\x66\x2e\x0f\x1f\x84\0\0\0\0\0" LOAD_THREAD_POINTER);
}

// ---- Initial exec and descriptors ----

static inline bool is_ie(const Site *site) {
  return is_well_formed(site) && is_wide(site) &&
         (site->in[-2] == OP_LOAD || site->in[-2] == OP_ADD);
}

// An add becomes lea field(%reg), %reg, as the ABI has it; %rsp and %r12 would need a longer one.
static inline void emit_ie_to_le(const Site *site) {
  u8 reg = modrm_register(site);
  if (site->in[-2] == OP_LOAD || reg == REGISTER_SP) {
    emit_immediate(site);
    return;
  }
  site->out[-3] = (u8)((site->in[-3] & ~REX_B) | (site->in[-3] & REX_R) >> 2);
  site->out[-2] = OP_LEA;
  site->out[-1] = (u8)(0x80 | reg << 3 | reg);
}

// An APX add with a third operand or without flags. The slot may be either source.
static inline bool is_evex_ie(const Site *site) {
  return site_has(site, 6, 4) && has_bare_operand(site) && site->in[-6] == PREFIX_EVEX &&
         (site->in[-5] & 7) == 4 && (site->in[-2] | 2) == OP_ADD;
}

static inline void emit_evex_ie_to_le(const Site *site) {
  enum { NOT_R3 = 0x80, NOT_B3 = 0x20, NOT_R4 = 0x10, B4 = 0x08 };
  u8 payload = site->in[-5];
  u8 base = (payload & NOT_R3 ? NOT_B3 : 0) | (payload & NOT_R4 ? 0 : B4);
  site->out[-5] = (u8)((payload & ~(NOT_B3 | B4)) | NOT_R3 | NOT_R4 | base);
  put_immediate_form(site);
}

static inline bool is_desc(const Site *site) {
  return is_well_formed(site) && is_wide(site) && site->in[-2] == OP_LEA;
}

static inline void emit_zero(const Site *site) {
  emit_immediate(site);
  put32(site->out, 0);
}

#include "x86_64/relocs.inc"
