// Finding the instruction sequences that early Cortex-A53 processors get wrong.
//
// 835769: a 64-bit multiply-accumulate right after a memory access may give a wrong result, unless
// it depends on what was loaded. Moving it to a veneer puts a branch between the two.
//
// 843419: take an ADRP in one of the last two words of a page, a memory access, at most one other
// instruction, and a load or store at an unsigned offset from the ADRP's register. That last one
// may use a wrong address. If the page is near, the ADRP becomes an ADR; otherwise the last
// instruction moves to a veneer. The search reads only the end of each page.
#include "aarch64.h"

static const char multiply_erratum[] = "835769";
static const char page_erratum[] = "843419";

// ---- Instructions ----

static bool is_memory_access(u32 instruction) {
  return (instruction & 0x0a000000) == 0x08000000;
}

static bool is_unsigned_offset_access(u32 instruction) {
  return (instruction & 0x3b000000) == 0x39000000;
}

static bool is_pair_load(u32 instruction) {
  return (instruction & 0x3a400000) == 0x28400000;
}

static bool is_branch(u32 instruction) {
  return (instruction & 0x7c000000) == B ||          // b, bl
         (instruction & 0x7c000000) == 0x34000000 || // cbz, cbnz, tbz, tbnz
         (instruction & 0xfe000000) == 0x54000000 || // b.cond
         (instruction & 0xfe000000) == 0xd6000000;   // br, blr, ret
}

// A bit for each general register that a memory access is sure to load.
static u32 loaded_registers(u32 instruction) {
  bool is_vector = bits(instruction, 26, 26);
  if (is_vector)
    return 0;
  u32 first = 1U << rd_of(instruction);
  if (is_pair_load(instruction))
    return first | 1U << bits(instruction, 14, 10);
  if ((instruction & 0x3f000000) == 0x08000000) // exclusive and acquiring
    return bits(instruction, 22, 22) ? first : 0;
  if ((instruction & 0x3b000000) == 0x18000000) // literal
    return bits(instruction, 31, 30) == 3 ? 0 : first;
  if ((instruction & 0x3a000000) != 0x38000000)
    return 0;
  bool is_prefetch = bits(instruction, 31, 30) == 3 && bits(instruction, 23, 22) == 2;
  return bits(instruction, 23, 22) && !is_prefetch ? first : 0;
}

// MADD, MSUB and their widening forms, but not MUL, which adds the zero register.
static bool is_multiply_accumulate(u32 instruction) {
  if ((instruction & 0xff000000) != 0x9b000000)
    return false;
  u64 form = bits(instruction, 23, 21);
  return (form == 0 || form == 1 || form == 5) && bits(instruction, 14, 10) != 31;
}

// ---- The searches ----

void aarch64_find_patches(UNUSED const Link *link, Section *section, PatchVec *found) {
  for (u64 offset = 4; offset + 4 <= section->input_size; offset += 4) {
    u32 multiply = get32(section->data + offset);
    if (LIKELY(!is_multiply_accumulate(multiply)))
      continue;
    u32 access = get32(section->data + offset - 4);
    u32 operands =
        1U << rn_of(multiply) | 1U << bits(multiply, 20, 16) | 1U << bits(multiply, 14, 10);
    if (is_memory_access(access) && !(loaded_registers(access) & operands & ~(1U << 31)))
      VEC_PUSH(*found, (Patch){section, offset, offset - 4, .erratum = multiply_erratum});
  }
}

static bool accesses_from(u32 instruction, u32 base) {
  return is_unsigned_offset_access(instruction) && rn_of(instruction) == base;
}

// How far behind `code` the access lies that may go wrong, or 0.
static u32 faulty_access(const u8 *code, u64 size) {
  if (size < 12 || !is_adrp(get32(code)))
    return 0;
  u32 base = rd_of(get32(code));
  u32 second = get32(code + 4);
  if (!is_memory_access(second) || is_pair_load(second) || (loaded_registers(second) >> base & 1))
    return 0;
  if (accesses_from(get32(code + 8), base))
    return 8;
  return size >= 16 && !is_branch(get32(code + 8)) && accesses_from(get32(code + 12), base) ? 12
                                                                                            : 0;
}

void aarch64_find_page_end_patches(UNUSED const Link *link, Section *section, u64 page_end,
                                   PatchVec *found) {
  for (u64 before = 8; before; before -= 4) {
    if (page_end < before)
      continue;
    u64 start = page_end - before;
    u32 distance = faulty_access(section->data + start, section->input_size - start);
    if (distance)
      VEC_PUSH(*found, (Patch){section, start + distance, start, .erratum = page_erratum});
  }
}

// ---- Telling code from data ----

typedef struct {
  u32 section;
  bool is_code;
  u64 offset;
} Mapping;

// An object's mapping symbols, in order.
typedef struct CodeMap {
  VEC(Mapping) mappings;
} CodeMap;

static int compare_mappings(const void *left, const void *right, UNUSED const void *context) {
  const Mapping *a = left, *b = right;
  if (a->section != b->section)
    return a->section < b->section ? -1 : 1;
  return (a->offset > b->offset) - (a->offset < b->offset);
}

static const CodeMap *code_map(Link *link, const File *file) {
  Aarch64State *state = aarch64_state(link);
  if (!state->code_maps)
    state->code_maps = NEW_ARRAY(CodeMap *, link->objects.count);
  if (state->code_maps[file->rank])
    return state->code_maps[file->rank];
  CodeMap *map = state->code_maps[file->rank] = NEW(CodeMap);
  const ElfFile *elf = &file->elf;
  for (u32 i = 1; i < elf->first_global; i++) {
    const char *name = elf_symbol_name(elf, &elf->symbols[i]);
    if (aarch64_target.is_mapping_symbol(name))
      VEC_PUSH(map->mappings,
               (Mapping){elf_symbol_section(elf, i), name[1] == 'x', elf->symbols[i].value});
  }
  sort(map->mappings.items, map->mappings.count, sizeof(Mapping), compare_mappings, NULL);
  return map;
}

static bool is_code(Link *link, const Section *section, u64 offset) {
  const CodeMap *map = code_map(link, section->file);
  Mapping wanted = {.section = section->index, .offset = offset};
  u32 after = BISECT(at, map->mappings.count,
                     compare_mappings(&map->mappings.items[at], &wanted, NULL) <= 0);
  return after && map->mappings.items[after - 1].section == section->index &&
         map->mappings.items[after - 1].is_code;
}

// ---- The cures ----

// Relocations are nearly always in order, so the search tries that first.
static const ElfReloc *find_reloc(const Section *section, u64 offset) {
  u32 low = BISECT(at, section->reloc_count, section->relocs[at].offset < offset);
  for (u32 step = 0; step < section->reloc_count; step++) {
    const ElfReloc *reloc = &section->relocs[(low + step) % section->reloc_count];
    if (reloc->offset == offset && aarch64_table.relocs[reloc->type].size)
      return reloc;
  }
  return NULL;
}

static bool adr_reaches(u64 pages, u64 place) {
  return fits_signed(pages - place % ADRP_PAGE, 21);
}

// Also true if the ADRP is relaxed to something that has nothing to do with pages.
static bool page_is_near(const Link *link, const Section *section, u64 offset) {
  const ElfReloc *reloc = find_reloc(section, offset);
  u64 place = section->address + offset;
  if (!reloc)
    return adr_reaches(aarch64_table.get_field(section->data + offset, R_ADR_PREL_PG_HI21), place);
  u8 rule = chosen_rule(section, reloc);
  u32 type = rule ? aarch64_table.rules[rule].type : reloc->type;
  if (type == R_NONE || aarch64_table.relocs[type].source == SOURCE_TP)
    return true;
  Site site = site_at(link, section, reloc);
  return adr_reaches(aarch64_table.value(&site, type), place);
}

bool aarch64_confirm_patch(Link *link, Patch *patch) {
  const Section *section = patch->section;
  if (!is_code(link, section, patch->sequence) || !is_code(link, section, patch->offset))
    return false;
  if (patch->erratum == page_erratum) {
    Fix843419 cure = link->options.fix_cortex_a53_843419;
    patch->in_place = cure == FIX_843419_ADR ||
                      (cure == FIX_843419_FULL && page_is_near(link, section, patch->sequence));
    patch->reloc = find_reloc(section, patch->offset);
  }
  return true;
}

void aarch64_mend_in_place(const Link *link, const Patch *patch, u8 *out) {
  const Section *section = patch->section;
  u8 *code = out + patch->sequence;
  u64 place = section->address + patch->sequence;
  if (place % ADRP_PAGE < ADRP_PAGE - 8 || !is_adrp(get32(code)))
    return;
  u64 pages = aarch64_table.get_field(code, R_ADR_PREL_PG_HI21);
  if (adr_reaches(pages, place))
    put_instruction(code, ADR | rd_of(get32(code)), R_ADR_PREL_LO21, pages - place % ADRP_PAGE);
  else if (link->options.fix_cortex_a53_843419 == FIX_843419_ADR)
    report_error("%s: erratum 843419 cannot be avoided with ADR, as the page is more than 1 MiB "
                 "away; use --fix-cortex-a53-843419=full",
                 describe_place(link, section, patch->sequence));
}
