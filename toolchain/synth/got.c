// The global offset table: a word for each address or TLS offset that code loads indirectly.
//
// The linker fills in what it knows. The rest gets a relocation: against the symbol if the loader
// picks the definition, and otherwise against the module, whose base address or place among the
// thread-local blocks is all that is missing.
#include "synth/synthesis.h"

u64 got_word_value(const Link *link, const GotWord *word) {
  const Symbol *symbol = word->symbol;
  u64 origin = 0;
  switch ((GotWordKind)word->kind) {
  case WORD_ZERO:
    return 0;
  case WORD_DYNAMIC_SECTION:
    return link->is_dynamic ? link->synthesis->dynamic_section->address : 0;
  case WORD_FIRST_MODULE:
    return 1;
  case WORD_ADDRESS:
  case WORD_RELATIVE:
    return symbol_address(link, symbol);
  case WORD_RESOLVER:
    return symbol_definition_address(symbol);
  case WORD_TP_OFFSET:
    origin = link->tls.thread_pointer;
    break;
  case WORD_DTP_OFFSET:
    origin = link->tls.module_base;
    break;
  case WORD_BLOCK_OFFSET:
    origin = link->tls.address;
    break;
  }
  return symbol->traits & TRAIT_UNDEFINED ? 0 : symbol_definition_address(symbol) - origin;
}

// With explicit addends the loader ignores what a word holds.
static bool is_left_blank(const Link *link, const GotWord *word) {
  if (link->target->implicit_addends)
    return false;
  if (word->kind == WORD_RELATIVE)
    return link->options.apply_dynamic_relocs == TRI_NO && !link->synthesis->packed_relocs;
  return word->kind == WORD_BLOCK_OFFSET || word->kind == WORD_RESOLVER;
}

static void write_got(const Link *link, UNUSED const Section *section, UNUSED u32 part, u8 *out) {
  VEC_FOR_EACH (word, link->synthesis->got_words) {
    out =
        put_word(out, link->word_size, is_left_blank(link, word) ? 0 : got_word_value(link, word));
  }
}

void create_got(Link *link) {
  link->got = link->synthesis->got =
      add_table(link, ".got", SHT_PROGBITS, SHF_WRITE, link->word_size, write_got);
  // Descriptors use this symbol for the local-dynamic model. It moves once sections are placed.
  const Symbol *base = find_symbol(link, "_TLS_MODULE_BASE_");
  if (base && symbol_is_providable(base)) {
    link->synthesis->tls_base =
        define_start_symbol(link, base->name, link->synthesis->got, STT_TLS);
    update_traits(link, link->synthesis->tls_base);
  }
}

static void place_tls_base(const Link *link, Symbol *base) {
  VEC_FOR_EACH (output, link->outputs) {
    if ((*output)->members.count && (*output)->members.items[0]->flags & SHF_TLS) {
      base->section = &(*output)->anchor;
      return;
    }
  }
}

Slots *symbol_slots(Link *link, Symbol *symbol) {
  if (!symbol->slots) {
    symbol->slots = link->slots.count;
    VEC_PUSH(link->slots, (Slots){0});
  }
  return &link->slots.items[symbol->slots];
}

bool got_base_is_used(const Link *link) {
  return link->needs & LINK_NEEDS_GOT_BASE;
}

static void add_word(Link *link, const Symbol *symbol, GotWordKind kind, u32 type) {
  VEC_PUSH(link->synthesis->got_words, (GotWord){symbol, kind, .type = type});
}

static void add_symbolic_word(Link *link, const Symbol *symbol, u32 type) {
  VEC_PUSH(link->synthesis->got_words, (GotWord){symbol, .is_symbolic = true, .type = type});
}

static void add_address_slot(Link *link, const Symbol *symbol) {
  const DynamicTypes *types = &link->target->dynamic;
  if (symbol->traits & TRAIT_PREEMPTIBLE)
    add_symbolic_word(link, symbol, types->got ? types->got : types->word);
  else if (symbol->traits & TRAIT_IFUNC && !(symbol->needs & NEEDS_CANONICAL_PLT))
    add_word(link, symbol, WORD_RESOLVER, ifunc_shares_slot(symbol) ? 0 : types->indirect);
  else if (link->is_pic && !(symbol->traits & TRAIT_ABSOLUTE))
    add_word(link, symbol, WORD_RELATIVE, 0);
  else
    add_word(link, symbol, WORD_ADDRESS, 0);
}

static void add_offset_slot(Link *link, const Symbol *symbol) {
  u32 type = link->target->dynamic.tls_offset;
  if (symbol->traits & TRAIT_PREEMPTIBLE)
    add_symbolic_word(link, symbol, type);
  else if (link->options.kind == OUTPUT_SHARED)
    add_word(link, symbol, WORD_BLOCK_OFFSET, type);
  else
    add_word(link, symbol, WORD_TP_OFFSET, 0);
}

static void add_own_module_word(Link *link) {
  if (link->options.kind == OUTPUT_SHARED)
    add_word(link, NULL, WORD_ZERO, link->target->dynamic.tls_module);
  else
    add_word(link, NULL, WORD_FIRST_MODULE, 0);
}

static void add_pair_slot(Link *link, const Symbol *symbol) {
  if (symbol->traits & TRAIT_PREEMPTIBLE) {
    add_symbolic_word(link, symbol, link->target->dynamic.tls_module);
    add_symbolic_word(link, symbol, link->target->dynamic.tls_module_offset);
  } else {
    add_own_module_word(link);
    add_word(link, symbol, WORD_DTP_OFFSET, 0);
  }
}

// A function and its argument, which is where an implicit addend goes.
static void add_descriptor_slot(Link *link, const Symbol *symbol) {
  bool is_symbolic = symbol->traits & TRAIT_PREEMPTIBLE;
  if (!link->is_dynamic)
    report_error("the TLS descriptor of `%s' cannot be relaxed, and a static executable has no "
                 "loader to fill it in",
                 display_name(symbol->name));
  VEC_PUSH(link->synthesis->got_words,
           (GotWord){symbol, WORD_ZERO, is_symbolic, 1, link->target->dynamic.tls_descriptor});
  add_word(link, symbol, is_symbolic ? WORD_ZERO : WORD_BLOCK_OFFSET, 0);
}

void allocate_got(Link *link) {
  static void (*const add_slot[SLOT_KINDS])(Link *, const Symbol *) = {
      add_address_slot, add_offset_slot, add_pair_slot, add_descriptor_slot};
  Synthesis *synthesis = link->synthesis;
  bool is_base = !link->target->plt->got_base_is_got_plt;
  if (synthesis->tls_base)
    place_tls_base(link, synthesis->tls_base);
  if (is_base)
    add_word(link, NULL, WORD_DYNAMIC_SECTION, 0);
  if (link->needs & LINK_NEEDS_TLS_MODULE) {
    link->tls_module_slot = synthesis->got_words.count * link->word_size;
    add_own_module_word(link);
    add_word(link, NULL, WORD_ZERO, 0);
  }
  VEC_FOR_EACH (item, synthesis->needy) {
    Symbol *symbol = *item;
    for (u32 kind = 0; kind < SLOT_KINDS; kind++) {
      if (symbol->needs & 1 << kind) {
        symbol_slots(link, symbol)->got[kind] = synthesis->got_words.count * link->word_size;
        add_slot[kind](link, symbol);
      }
    }
  }
  if (synthesis->got_words.count == is_base && !link->is_dynamic && !got_base_is_used(link))
    synthesis->got_words.count = 0;
  synthesis->got->size = (u64)synthesis->got_words.count * link->word_size;
}
