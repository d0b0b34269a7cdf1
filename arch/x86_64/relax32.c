// The hooks of relocs32.tbl: which i386 instructions may be rewritten, and into what.
//
// Position-independent code keeps the GOT's address in a register and reaches slots from there.
// Other code may name a slot's absolute address with the same relocation type.
#include "relax.h"
#include "x86_64/relocs32.h"

static inline u64 negate(const Site *site UNUSED, u64 value) {
  return -value;
}

// The memory operand is field(%reg).
static inline bool has_based_operand(const Site *site) {
  return site_has(site, 2, 4) && (site->in[-1] & 0xc0) == 0x80 && (site->in[-1] & 7) != REGISTER_SP;
}

static inline bool has_plain_operand(const Site *site) {
  return has_based_operand(site) || has_bare_operand(site);
}

static inline void emit_immediate(const Site *site) {
  put_immediate_form(site);
}

// ---- The GOT ----

static inline bool takes_immediate(const Site *site) {
  return (!site->link->is_pic || site->traits & TRAIT_ABSOLUTE) && has_plain_operand(site) &&
         has_immediate_form(site->in[-2]) && may_bypass_got(site, 0);
}

// The symbol keeps its distance from the code wherever the output is loaded.
static inline bool is_near(const Site *site) {
  return may_bypass_got(site, 0) && has_plain_operand(site) &&
         !(site->link->is_pic && site->traits & TRAIT_ABSOLUTE);
}

static inline bool is_based_load(const Site *site) {
  return has_based_operand(site) && site->in[-2] == OP_LOAD;
}

static inline bool lacks_base(const Site *site) {
  if (!in_code(site) || !has_bare_operand(site) || site->in[-2] == OP_LEA)
    return false;
  if (site->link->is_pic)
    site_error(site, "a GOT slot without a base register can not be used when making a shared "
                     "object or a PIE; recompile with -fPIC");
  return true;
}

// ---- General and local dynamic ----

#define LOAD_THREAD_POINTER "\x65\xa1\0\0\0\0" // mov %gs:0, %eax

// lea field(%reg), %eax
static inline bool is_argument(const Site *site) {
  return has_based_operand(site) && site->in[-2] == OP_LEA && modrm_register(site) == 0;
}

static inline bool has_short_call(const Site *site) {
  return site_has(site, 0, 9) && site->in[4] == OP_CALL && is_followed_by_tls_call(site, 5);
}

// call *slot(%reg), or the direct call that an earlier link made of it.
static inline bool has_long_call(const Site *site) {
  const u8 *call = site->in + 4;
  return site_has(site, 0, 10) &&
         ((call[0] == OP_INDIRECT && (call[1] & 0xf8) == 0x90) || HAS_CODE(call, "\x67\xe8")) &&
         is_followed_by_tls_call(site, 6);
}

// lea x@tlsgd(,%reg,1), %eax and a call. Like the next form it has 12 bytes.
static inline bool is_indexed_gd(const Site *site) {
  return site_has(site, 3, 4) && HAS_CODE(site->in - 3, "\x8d\x04") &&
         (site->in[-1] & 0xc7) == 0x05 && has_short_call(site);
}

static inline bool is_gd(const Site *site) {
  return is_argument(site) && site_has(site, 2, 10) &&
         (has_long_call(site) || (has_short_call(site) && site->in[9] == OP_NOP));
}

// sub $field, %eax
static inline void emit_gd_to_le(const Site *site) {
  PUT_CODE(site->out - (is_argument(site) ? 2 : 3), LOAD_THREAD_POINTER "\x81\xe8");
}

// add field(%reg), %eax
static inline void emit_gd_to_ie(const Site *site) {
  u8 *start = site->out - (is_argument(site) ? 2 : 3);
  PUT_CODE(start, LOAD_THREAD_POINTER "\x03");
  start[7] = is_argument(site) ? site->in[-1] : 0x80 | modrm_register(site);
}

static inline bool is_ld(const Site *site) {
  return is_argument(site) && (has_short_call(site) || has_long_call(site));
}

static inline void emit_ld_to_le(const Site *site) {
  if (site->in[4] == OP_CALL)
    PUT_CODE(site->out - 2, LOAD_THREAD_POINTER "\x90\x8d\x74\x26\0");
  else
    PUT_CODE(site->out - 2, LOAD_THREAD_POINTER "\x8d\xb6\0\0\0\0");
}

// ---- Initial exec and descriptors ----

// mov field, %eax has a form without ModRM.
static inline bool is_eax_load(const Site *site) {
  return site_has(site, 1, 4) && site->in[-1] == 0xa1;
}

static inline void emit_eax_immediate(const Site *site) {
  site->out[-1] = 0xb8;
}

static inline bool is_ie(const Site *site) {
  return has_plain_operand(site) &&
         (site->in[-2] == OP_LOAD || site->in[-2] == OP_ADD || site->in[-2] == OP_SUB);
}

static inline bool is_subtraction(const Site *site) {
  return has_based_operand(site) && site->in[-2] == OP_SUB;
}

static inline void emit_addition(const Site *site) {
  site->out[-2] = OP_ADD;
}

static inline bool is_desc(const Site *site) {
  return has_based_operand(site) && site->in[-2] == OP_LEA;
}

// lea field, %reg
static inline void emit_desc_to_le(const Site *site) {
  site->out[-1] = (u8)(modrm_register(site) << 3 | 0x05);
}

static inline void emit_zero(const Site *site) {
  emit_desc_to_le(site);
  put32(site->out, 0);
}

#include "x86_64/relocs32.inc"
