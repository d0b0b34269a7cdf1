// The procedure linkage table: a stub for each function whose address only the loader knows.
//
// A lazy entry jumps through its word of .got.plt, which at first leads to the header and so to
// the loader. An IFUNC that is defined here gets such an entry too, after all others, so that its
// resolver can call them. A static executable has no loader: its IFUNCs use .iplt, and the C
// library applies .rela.iplt at start-up.
#include "synth/synthesis.h"

static u64 entry_offset(const Synthesis *synthesis, PltKind kind, u32 index) {
  const u32 *sizes = synthesis->plt_shape.sizes;
  return (kind == PLT_LAZY ? sizes[PLT_HEADER] : 0) + (u64)index * sizes[kind];
}

// The word that an entry jumps through.
static u64 slot_address(const Link *link, PltKind kind, u32 index) {
  const Synthesis *synthesis = link->synthesis;
  const Symbol *symbol = synthesis->plts[kind].symbols.items[index];
  if (kind == PLT_GOT || ifunc_shares_slot(symbol))
    return link->got->address + link->slots.items[symbol->slots].got[SLOT_GOT];
  if (kind == PLT_INDIRECT)
    return synthesis->indirect_got->address + (u64)index * link->word_size;
  return synthesis->got_plt->address +
         (u64)(link->target->plt->got_plt_reserved + index) * link->word_size;
}

static void write_entries(const Link *link, const Section *section, UNUSED u32 part, u8 *out) {
  const Synthesis *synthesis = link->synthesis;
  const PltTable *table = section->synthetic->context;
  const Section *lazy = synthesis->plts[PLT_LAZY].section;
  PltKind kind = (PltKind)(table - synthesis->plts);
  PltEntry entry = {PLT_HEADER, section->address, .header = lazy ? lazy->address : 0,
                    .got_plt = synthesis->got_plt->address};
  if (kind == PLT_LAZY)
    link->target->plt->write(link, &entry, out);
  entry.kind = kind;
  for (; entry.index < table->symbols.count; entry.index++) {
    u64 offset = entry_offset(synthesis, kind, entry.index);
    entry.address = section->address + offset;
    entry.slot = slot_address(link, kind, entry.index);
    link->target->plt->write(link, &entry, out + offset);
  }
}

static u8 *put_slots(const Link *link, PltKind kind, u8 *out) {
  const Synthesis *synthesis = link->synthesis;
  const PltShape *shape = &synthesis->plt_shape;
  const PltTable *table = &synthesis->plts[kind];
  for (u32 i = 0; i < table->symbols.count && !ifunc_shares_slot(table->symbols.items[i]); i++) {
    u64 value = table->section->address;
    if (is_own_ifunc(table->symbols.items[i]) && link->target->implicit_addends)
      value = symbol_definition_address(table->symbols.items[i]);
    else if (shape->lazy_starts_at_entry)
      value += entry_offset(synthesis, kind, i) + shape->lazy_offset;
    out = put_word(out, link->word_size, value);
  }
  return out;
}

static void write_got_plt(const Link *link, UNUSED const Section *section, UNUSED u32 part,
                          u8 *out) {
  const PltOps *ops = link->target->plt;
  put_word(out, link->word_size,
           ops->got_base_is_got_plt ? got_word_value(link, &(GotWord){.kind = WORD_DYNAMIC_SECTION})
                                    : (u64)ops->got_plt_first);
  put_slots(link, PLT_LAZY, out + (u64)ops->got_plt_reserved * link->word_size);
}

static void write_indirect_got(const Link *link, UNUSED const Section *section, UNUSED u32 part,
                               u8 *out) {
  put_slots(link, PLT_INDIRECT, out);
}

ElfReloc plt_slot_reloc(const Link *link, u32 index) {
  PltKind kind = link->is_dynamic ? PLT_LAZY : PLT_INDIRECT;
  const Symbol *symbol = link->synthesis->plts[kind].symbols.items[index];
  u64 place = slot_address(link, kind, index);
  if (is_own_ifunc(symbol))
    return (ElfReloc){place, link->target->dynamic.indirect, 0,
                      (i64)symbol_definition_address(symbol)};
  return (ElfReloc){place, link->target->dynamic.jump_slot, symbol->dynamic_index,
                    link->synthesis->plt_shape.marks_entries ? (i64)symbol_plt_address(link, symbol)
                                                             : 0};
}

static void write_slot_relocs(const Link *link, UNUSED const Section *section, UNUSED u32 part,
                              u8 *out) {
  for (u32 i = 0; i < link->synthesis->plt_reloc_count; i++)
    out = put_loader_reloc(link, out, plt_slot_reloc(link, i));
  if (!link->is_dynamic)
    put_got_indirect_relocs(link, out);
}

static void add_plt_section(Link *link, PltKind kind, const char *name) {
  PltTable *table = &link->synthesis->plts[kind];
  table->section = add_table(link, name, SHT_PROGBITS, SHF_EXECINSTR, 0, write_entries);
  table->section->synthetic->context = table;
}

void create_plt(Link *link) {
  Synthesis *synthesis = link->synthesis;
  u32 word_size = link->word_size;
  synthesis->got_plt =
      add_table(link, ".got.plt", SHT_PROGBITS, SHF_WRITE, word_size, write_got_plt);
  if (link->is_dynamic) {
    synthesis->plt_relocs = add_reloc_table(link, ".plt", write_slot_relocs);
    synthesis->plt_relocs->synthetic->info_section = synthesis->got_plt;
    add_plt_section(link, PLT_LAZY, ".plt");
    add_plt_section(link, PLT_GOT, ".plt.got");
    add_plt_section(link, PLT_SECOND, ".plt.sec");
  } else {
    synthesis->indirect_got =
        add_table(link, ".igot.plt", SHT_PROGBITS, SHF_WRITE, word_size, write_indirect_got);
    synthesis->indirect_relocs = add_reloc_table(link, ".iplt", write_slot_relocs);
    add_plt_section(link, PLT_INDIRECT, ".iplt");
  }
  Section *base = link->target->plt->got_base_is_got_plt ? synthesis->got_plt : synthesis->got;
  link->got_base = base;
  const Symbol *symbol = intern_symbol(link, "_GLOBAL_OFFSET_TABLE_");
  // Where relocations count from .got.plt, assemblers mention the symbol whether they use it or
  // not.
  if (symbol_is_providable(symbol) && (base == synthesis->got || symbol->flags & SYMBOL_ROOT))
    link->needs |= LINK_NEEDS_GOT_BASE;
  define_start_symbol(link, symbol->name, base, STT_OBJECT);
}

static void add_entry(Link *link, PltKind kind, Symbol *symbol) {
  Synthesis *synthesis = link->synthesis;
  PltTable *table = &synthesis->plts[kind];
  Slots *slots = symbol_slots(link, symbol);
  slots->plt = table->section;
  slots->plt_offset = (u32)entry_offset(synthesis, kind, table->symbols.count);
  VEC_PUSH(table->symbols, symbol);
  if (kind != PLT_LAZY)
    return;
  synthesis->has_variant_calls |= !!(symbol->other & link->target->plt->variant_call_flag);
  if (synthesis->plt_shape.sizes[PLT_SECOND])
    add_entry(link, PLT_SECOND, symbol);
}

// The loader would point the GOT slot of a canonical entry back at that entry.
static bool can_share_got_slot(const Synthesis *synthesis, const Symbol *symbol) {
  return synthesis->plt_shape.sizes[PLT_GOT] && symbol->type != STT_GNU_IFUNC &&
         (symbol->needs & (NEEDS_GOT | NEEDS_CANONICAL_PLT)) == NEEDS_GOT;
}

static void size_plt_sections(Synthesis *synthesis) {
  const PltShape *shape = &synthesis->plt_shape;
  for (PltKind kind = PLT_LAZY; kind < PLT_KINDS; kind++) {
    PltTable *table = &synthesis->plts[kind];
    if (!table->symbols.count)
      continue;
    u32 entry_size = shape->sizes[kind];
    table->section->size = entry_offset(synthesis, kind, table->symbols.count);
    table->section->entry_size = table->section->size % entry_size ? 0 : entry_size;
    table->section->alignment_log2 = (u8)log2_ceil(MIN(shape->alignment, entry_size));
  }
}

void allocate_plt(Link *link) {
  Synthesis *synthesis = link->synthesis;
  const PltOps *ops = link->target->plt;
  synthesis->plt_shape = ops->shape(link);
  SymbolVec ifuncs = {0}, slotless = {0};
  VEC_FOR_EACH (item, synthesis->needy) {
    Symbol *symbol = *item;
    if (!(symbol->needs & NEEDS_PLT))
      continue;
    if (ifunc_shares_slot(symbol))
      VEC_PUSH(slotless, symbol);
    else if (is_own_ifunc(symbol))
      VEC_PUSH(ifuncs, symbol);
    else if (symbol->traits & TRAIT_PREEMPTIBLE)
      add_entry(link, can_share_got_slot(synthesis, symbol) ? PLT_GOT : PLT_LAZY, symbol);
  }
  VEC_FOR_EACH (ifunc, slotless) {
    VEC_PUSH(ifuncs, *ifunc);
  }
  VEC_FOR_EACH (ifunc, ifuncs) {
    add_entry(link, link->is_dynamic ? PLT_LAZY : PLT_INDIRECT, *ifunc);
  }
  size_plt_sections(synthesis);

  u64 lazy_count = synthesis->plts[PLT_LAZY].symbols.count;
  // Position-independent entries may address their slots from the base.
  bool base_is_used = got_base_is_used(link) || synthesis->got->size;
  // Where RELRO always ends after the reserved words, data would otherwise take their place.
  bool needs_header = ops->got_base_is_got_plt || link->target->layout.always_reserves_got_plt;
  if (lazy_count || (needs_header && base_is_used))
    synthesis->got_plt->size =
        (ops->got_plt_reserved + lazy_count - (link->is_dynamic ? slotless.count : 0)) *
        link->word_size;
  if (link->is_dynamic) {
    synthesis->plt_reloc_count = (u32)lazy_count - (ops->keeps_ifuncs_out ? ifuncs.count : 0);
    synthesis->plt_relocs->size = (u64)synthesis->plt_reloc_count * loader_reloc_size(link);
  } else {
    synthesis->plt_reloc_count = ifuncs.count;
    synthesis->indirect_got->size = (u64)(ifuncs.count - slotless.count) * link->word_size;
    synthesis->indirect_relocs->size =
        (u64)(ifuncs.count + put_got_indirect_relocs(link, NULL)) * loader_reloc_size(link);
  }
}
