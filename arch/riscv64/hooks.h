// The guards, rewrites and odd values that rows.tbl names. It is compiled once per word size, with
// TABLE and WORD_SIZE defined.
//
// An address is made in two steps: lui or auipc gives the upper 20 bits, and any number of later
// instructions add the lower 12. When the first is deleted, all the others must change their base
// register. After lui they name the same symbol, so each applies the same test on its own. After
// auipc they name its label, so they look up what was decided for it.
#pragma once

#include "model/relax.h"
#include "riscv.h"

static inline u64 site_target(const Site *site) {
  return site->value + (u64)site->addend;
}

static inline bool pair_reaches(u64 distance) {
  return WORD_SIZE == 4 || fits_signed(distance + 0x800, 32);
}

// ---- Guards ----

static inline bool has_compressed(const Site *site) {
  return site->section->file->elf.identity.flags & FLAG_RVC;
}

static inline bool can_be_c_j(const Site *site) {
  return destination_of(site->in + 4) == ZERO && has_compressed(site) && site_is_marked(site);
}

static inline bool can_be_c_jal(const Site *site) {
  return WORD_SIZE == 4 && destination_of(site->in + 4) == RA && has_compressed(site) &&
         site_is_marked(site);
}

static inline bool can_be_c_lui(const Site *site) {
  u32 destination = destination_of(site->in);
  return destination != ZERO && destination != SP && has_compressed(site) && site_is_marked(site);
}

static inline bool has_fixed_address(const Site *site) {
  return !site->link->is_pic || (site->traits & TRAIT_ABSOLUTE);
}

// Firmware far from zero still refers to missing weak symbols and to low absolute addresses.
static inline bool needs_lui_for(const Site *site, u64 target) {
  if (site->link->is_pic)
    return site->traits & TRAIT_ABSOLUTE;
  return !pair_reaches(target - site->place);
}

static inline bool needs_lui(const Site *site) {
  return UNLIKELY(needs_lui_for(site, site_target(site))) && pair_reaches(site_target(site));
}

static inline bool slot_needs_lui(const Site *site) {
  u64 slot = site_slot_address(site, SLOT_GOT) + (u64)site->addend;
  return UNLIKELY(!pair_reaches(slot - site->place)) && !site->link->is_pic && pair_reaches(slot);
}

static inline bool call_needs_lui(const Site *site) {
  return needs_lui_for(site, site_call_address(site) + (u64)site->addend);
}

static inline bool is_exported_ifunc(const Site *site) {
  return (site->traits & (TRAIT_PREEMPTIBLE | TRAIT_IFUNC)) == (TRAIT_PREEMPTIBLE | TRAIT_IFUNC);
}

static inline bool can_use_gp(const Site *site) {
  const Symbol *pointer = site->link->global_pointer;
  return pointer && symbol_is_defined(pointer) && site_symbol(site) != pointer;
}

// Compilers share one lui among offsets that alignment keeps in the same page, and gp must reach
// them all.
static inline bool gp_reaches_object(const Site *site) {
  if (!can_use_gp(site))
    return false;
  u64 pointer = symbol_address(site->link, site->link->global_pointer);
  u64 first = site_target(site), offset;
  if (!fits_signed(first - pointer, 12))
    return false;
  const File *file = site->section->file;
  const Section *section = reloc_symbol_section(site->link, file, site->reloc, &offset);
  u64 last = first | (section ? (1ULL << MIN(section->alignment_log2, 11)) - 1 : 0);
  const Symbol *symbol = site_symbol(site);
  u64 size = symbol ? symbol_size(symbol) : file->elf.symbols[site->reloc->symbol].size;
  if (size > (u64)site->addend)
    last = MIN(last, site->value + size - 1);
  return fits_signed(last - pointer, 12);
}

// Start-up code takes the addresses of code before it has set gp or reached its link address.
static inline bool can_drop_auipc(const Site *site) {
  u64 target = site_target(site), offset;
  const Symbol *pointer = site->link->global_pointer;
  bool is_near = fits_signed(sign_extend(target, WORD_SIZE * 8), 12) ||
                 (pointer && fits_signed(target - symbol_address(site->link, pointer), 12));
  if (!is_near || !site_is_marked(site) || destination_of(site->in) == GP)
    return false;
  const Section *section =
      reloc_symbol_section(site->link, site->section->file, site->reloc, &offset);
  return !section || !(section->flags & SHF_EXECINSTR);
}

// auipc and a load into the same register, so that nothing else can use the slot's address.
static inline bool is_got_load(const Site *site) {
  const ElfReloc *low = site_next(site, 2);
  if (!site_is_marked(site) || site->addend || !site_has(site, 0, 8) || !low ||
      low->type != R_PCREL_LO12_I || low->offset != site->reloc->offset + 4)
    return false;
  u32 reg = destination_of(site->in);
  return reg != ZERO && reg != GP &&
         (get32(site->in + 4) & 0xfffff) == i_type(load_word_opcode(WORD_SIZE), reg, reg, 0);
}

static inline bool loads_constant(const Site *site) {
  return (site->traits & TRAIT_ABSOLUTE) && is_got_load(site);
}

static inline bool loads_undefined(const Site *site) {
  return (site->traits & TRAIT_UNDEFINED) && loads_constant(site);
}

static inline bool loads_near_address(const Site *site) {
  return site_is_near(site) && is_got_load(site);
}

static inline bool is_direct_load(const Site *site) {
  return loads_near_address(site) && can_drop_auipc(site);
}

// ---- Pairs ----

static inline bool starts_pair(u32 type) {
  return (type >= R_GOT_HI20 && type <= R_PCREL_HI20) || type == R_TLSDESC_HI20;
}

static inline bool pair_is_marked(const Site *site) {
  Site high = *site;
  high.reloc = find_pair_start(site, starts_pair);
  return high.reloc && site_is_marked(&high) && site_has(site, 0, 4);
}

static inline void set_base(const Site *site, u32 base) {
  put32(site->out, (get32(site->out) & ~(31U << 15)) | base << 15);
}

// The value of the auipc that the site's label names. If that was deleted, also changes the base.
static inline u64 finish_pair(const Site *site, UNUSED u64 label) {
  Site high;
  if (!pair_start_site(site, starts_pair, &high))
    return 0;
  u8 rule = chosen_rule(site->section, high.reloc);
  u32 type = rule ? TABLE.rules[rule].type : high.reloc->type;
  if (rule && TABLE.rules[rule].remove && site->out)
    set_base(site, type == R_GP_I ? GP : ZERO);
  if (type == R_PCREL_HI20 && needs_lui(&high))
    type = R_HI20;
  if (type == R_GOT_HI20 && slot_needs_lui(&high))
    type = R_FAR_GOT;
  return add_low_addend(site, TABLE.value(&high, type));
}

static inline u64 subtrahend(const Site *site, u64 value) {
  if (UNLIKELY(site->addend) && site->link->options.check_uleb128)
    report_warning("%s: R_RISCV_SUB_ULEB128 with non-zero addend; assemble it again with binutils "
                   "2.42 or later",
                   site->section->file->elf.name);
  // Older assemblers copied the minuend's addend here.
  return uleb_term(site, value - (u64)site->addend);
}

static inline void put_set_uleb_field(u8 *out, u64 value) {
  replace_uleb(out, value);
}

// ---- New instructions, whose immediates are filled in afterwards ----

static inline void emit_c_j(const Site *site) {
  put16(site->out, OP_C_J);
}

static inline void emit_c_jal(const Site *site) {
  put16(site->out, OP_C_JAL);
}

static inline void emit_jal(const Site *site) {
  put32(site->out, u_type(OP_JAL, destination_of(site->in + 4), 0));
}

static inline void emit_jalr_zero(const Site *site) {
  put32(site->out, i_type(OP_JALR, destination_of(site->in + 4), ZERO, 0));
}

static inline void emit_lui(const Site *site) {
  put32(site->out, u_type(OP_LUI, destination_of(site->in), 0));
}

static inline void emit_c_li(const Site *site) {
  put16(site->out, OP_C_LI | destination_of(site->in) << 7);
}

// c.lui cannot load zero.
static inline void emit_c_lui(const Site *site) {
  bool is_zero = !bits(site_target(site) + 0x800, 17, 12);
  put16(site->out, (is_zero ? OP_C_LI : OP_C_LUI) | destination_of(site->in) << 7);
}

static inline void emit_li(const Site *site) {
  put32(site->out, i_type(OP_ADDI, destination_of(site->in), ZERO, 0));
}

static inline void emit_addi_gp(const Site *site) {
  put32(site->out, i_type(OP_ADDI, destination_of(site->in), GP, 0));
}

static inline void emit_addi_after(const Site *site) {
  u32 reg = destination_of(site->in);
  put32(site->out + 4, i_type(OP_ADDI, reg, reg, 0));
}

static inline void emit_nop(const Site *site) {
  if (site_has(site, 0, 4))
    put32(site->out, OP_NOP);
}

// The addi that made the descriptor's address completes the offset, or loads it.
static inline void emit_tls_offset(const Site *site) {
  const ElfReloc *high = find_pair_start(site, starts_pair);
  if (high && chosen_rule(site->section, high) == RULE_desc_to_ie)
    put32(site->out, (get32(site->in) & ~0x707fU) | load_word_opcode(WORD_SIZE));
}

static inline void base_on_zero(const Site *site) {
  set_base(site, ZERO);
}

static inline void base_on_gp(const Site *site) {
  set_base(site, GP);
}

static inline void base_on_tp(const Site *site) {
  set_base(site, TP);
}
