// The guards, rewrites and odd values that relocs.tbl names, and the compiled table.
//
// pcalau12i gives the 4 KiB page of an address, and a later instruction adds the signed low 12
// bits. The extreme code model goes on with two more instructions for the upper 32 bits, which must
// make up for the sign extension of both lower parts.
#include "loongarch64/relocs.h"

#include "loongarch.h"
#include "model/relax.h"

// ---- Values ----

static inline u64 page_distance(u64 target, u64 place) {
  return ((target + 0x800) & ~0xfffULL) - (place & ~0xfffULL);
}

// The address of a missing weak symbol starts from zero, not from the PC.
static inline bool is_nothing(const Site *site) {
  return UNLIKELY(site->traits & TRAIT_UNDEFINED) && !site->value;
}

// The four instructions of the extreme code model are adjacent.
static bool is_extreme(const Site *site) {
  const ElfReloc *reloc = reloc_at(site, site->reloc->offset + 8);
  return reloc && (reloc->type == R_PCALA64_LO20 || reloc->type == R_GOT64_PC_LO20 ||
                   reloc->type == R_TLS_IE64_PC_LO20 || reloc->type == R_TLS_DESC64_PC_LO20);
}

static inline u64 page(const Site *site, u64 target) {
  u64 distance = page_distance(target, site->place);
  if (UNLIKELY(!fits_signed(distance, 32)) && is_extreme(site))
    return (u64)sign_extend(distance, 32);
  return distance;
}

static inline u64 upper_distance(u64 target, u64 place) {
  return page_distance(target, place) + 0x80000000 - (target & 0x800 ? 1ULL << 32 : 0);
}

static inline u64 page64_lo20(const Site *site, u64 target) {
  return upper_distance(target, site->place - 8);
}

static inline u64 page64_hi12(const Site *site, u64 target) {
  return upper_distance(target, site->place - 12);
}

static inline u64 address_lo20(const Site *site, u64 target) {
  return is_nothing(site) ? upper_distance(target, 0) : page64_lo20(site, target);
}

static inline u64 address_hi12(const Site *site, u64 target) {
  return is_nothing(site) ? upper_distance(target, 0) : page64_hi12(site, target);
}

static inline u64 page_and_low(const Site *site, u64 target) {
  return page_distance(target, site->place) | (target & 0xfff);
}

static inline u64 signed_low(UNUSED const Site *site, u64 target) {
  return (u64)sign_extend(target, 12);
}

static bool starts_pair(u32 type) {
  return type >= R_PCADD_HI20 && type <= R_TLS_DESC_PCADD_HI20 && (type - R_PCADD_HI20) % 2 == 0;
}

// The value of the pcaddu12i that the site's label names.
static inline u64 finish_pair(const Site *site, UNUSED u64 label) {
  Site high;
  if (!pair_start_site(site, starts_pair, &high))
    return 0;
  return add_low_addend(site, loongarch64_table.value(&high, high.reloc->type));
}

// ---- Guards ----

static inline bool has_instruction(const Site *site) {
  return site_has(site, 0, 4);
}

static inline bool is_jirl(const Site *site) {
  return (get32(site->in) & 0xfc000000) == OP_JIRL;
}

static inline bool is_ori(const Site *site) {
  return (get32(site->in) & 0xffc00000) == OP_ORI;
}

static inline bool precedes_jirl(const Site *site) {
  if (LIKELY(!(site->traits & (TRAIT_PREEMPTIBLE | TRAIT_IFUNC))) || !site_has(site, 0, 8))
    return false;
  const u8 *next = site->in + 4;
  return (get32(next) & 0xfc000000) == OP_JIRL && base_of(next) == destination_of(site->in);
}

static inline bool is_preemptible_function(const Site *site) {
  return UNLIKELY(site->traits & TRAIT_PREEMPTIBLE) && !in_executable(site) &&
         is_function_type(site_symbol(site)->type);
}

static inline bool can_be_branch(const Site *site) {
  return destination_of(site->in + 4) <= RA && site_is_marked(site);
}

static inline bool calls_nothing(const Site *site) {
  return UNLIKELY(site->traits & TRAIT_UNDEFINED) && !site_call_address(site);
}

// Two adjacent, marked instructions on one register, which nothing else can use between them.
static inline bool is_pair(const Site *site, u32 low_type, u32 low_opcode) {
  const ElfReloc *low = site_next(site, 2), *marker = site_next(site, 3);
  if (!marker || low->type != low_type || marker->type != R_RELAX ||
      low->offset != site->reloc->offset + 4 || low->symbol != site->reloc->symbol ||
      low->addend != site->addend || !site_has(site, 0, 8) || !site_is_marked(site))
    return false;
  u32 reg = destination_of(site->in);
  return (get32(site->in + 4) & 0xffc003ff) == encode(low_opcode, reg, reg, 0);
}

static inline bool is_address_pair(const Site *site) {
  return !(site->traits & TRAIT_UNDEFINED) && !is_preemptible_function(site) &&
         is_pair(site, R_PCALA_LO12, OP_ADDI_D);
}

static inline bool is_slot_pair(const Site *site) {
  return is_pair(site, R_GOT_PC_LO12, OP_ADDI_D);
}

static inline bool is_descriptor_pair(const Site *site) {
  return !in_executable(site) && is_pair(site, R_TLS_DESC_PC_LO12, OP_ADDI_D);
}

static inline bool is_got_load(const Site *site) {
  return !(site->traits & ~TRAIT_REPORTED) && !site->addend &&
         is_pair(site, R_GOT_PC_LO12, OP_LD_D);
}

static inline bool is_local_ie(const Site *site) {
  return is_local_tls(site) && site_is_marked(site);
}

// ---- New instructions, whose immediates are filled in afterwards ----

static inline void emit_branch(const Site *site) {
  put32(site->out, destination_of(site->in + 4) == RA ? OP_BL : OP_B);
}

static inline void emit_lu12i(const Site *site) {
  put32(site->out, OP_LU12I_W | destination_of(site->in));
}

static inline void emit_call_from_zero(const Site *site) {
  emit_lu12i(site);
  put32(site->out + 4, get32(site->in + 4) & 0xfc0003ff);
}

static inline void emit_jump_to_zero(const Site *site) {
  bool links = (get32(site->in) & 0xfc000000) == OP_BL;
  put32(site->out, OP_JIRL | (links ? RA : ZERO));
}

static inline void emit_li(const Site *site) {
  put32(site->out, encode(OP_ADDI_D, destination_of(site->in), ZERO, 0));
}

static inline void emit_pcaddi(const Site *site) {
  put32(site->out, OP_PCADDI | destination_of(site->in));
}

static inline void emit_addi_after(const Site *site) {
  u32 reg = destination_of(site->in);
  put32(site->out + 4, encode(OP_ADDI_D, reg, reg, 0));
}

static inline void emit_nop(const Site *site) {
  put32(site->out, OP_NOP);
}

// Where the offset is small, the instruction that made its upper part may be gone.
static void complete_offset(const Site *site, u32 destination, u32 upper) {
  bool is_small = loongarch64_table.value(site, R_TP_U12) < 0x1000;
  put32(site->out, encode(OP_ORI, destination, is_small ? ZERO : upper, 0));
}

static inline void emit_ori(const Site *site) {
  complete_offset(site, destination_of(site->in), base_of(site->in));
}

static inline void emit_offset_high(const Site *site) {
  put32(site->out, OP_LU12I_W | A0);
}

static inline void emit_offset_low(const Site *site) {
  complete_offset(site, A0, A0);
}

static inline void emit_slot_page(const Site *site) {
  put32(site->out, OP_PCALAU12I | A0);
}

static inline void emit_slot_load(const Site *site) {
  put32(site->out, encode(OP_LD_D, A0, A0, 0));
}

static inline void base_on_zero(const Site *site) {
  put32(site->out, get32(site->in) & ~(31U << 5));
}

static inline void base_on_tp(const Site *site) {
  put32(site->out, (get32(site->in) & ~(31U << 5)) | TP << 5);
}

#include "loongarch64/relocs.inc"
