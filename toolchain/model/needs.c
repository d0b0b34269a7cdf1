// Decides, for every ISA, what a relocation asks of the output: a slot, a PLT entry, a copy of a
// library's variable, work for the loader, or an error. The decision rests on the relocation's
// class, the symbol's traits and the kind of output.
#include "model/target.h"

static bool is_shared(const Link *link) {
  return link->options.kind == OUTPUT_SHARED;
}

static void need_of_link(Link *link, const Site *site, u8 needs) {
  ATOMIC_OR(&link->needs, needs);
  site->section->file->link_needs |= needs;
}

static void need(Link *link, const Site *site, u8 needs) {
  File *file = site->section->file;
  u32 index = site->reloc->symbol;
  Symbol *symbol =
      index < file->elf.first_global ? local_symbol(file, index) : global_symbol(link, file, index);
  ATOMIC_OR(&symbol->needs, needs);
  if (file->needs && index >= file->elf.first_global)
    file->needs[index - file->elf.first_global] |= needs;
  if (needs & NEEDS_CANONICAL_PLT)
    need_of_link(link, site, LINK_HAS_CANONICAL_PLT);
}

static void leave_to_loader(Link *link, const Site *site, U32Vec *sites) {
  if (!sites->count) {
    u32 capacity = 2 + (u32)(site->section->relocs + site->section->reloc_count - site->reloc);
    capacity = site->section->flags & SHF_WRITE ? capacity : 4;
    *sites = (U32Vec){NEW_ARRAY(u32, capacity), 1, capacity};
  }
  VEC_PUSH(*sites, (u32)(site->reloc - site->section->relocs));
  if (site->traits & TRAIT_PREEMPTIBLE)
    need(link, site, NEEDS_DYNAMIC_SYMBOL);
}

static void refuse_position_dependence(const Link *link, const Site *site) {
  const char *kind = link->is_pic ? "PIE" : "PDE";
  site_error(site, "can not be used when making a %s object; recompile with %s",
             is_shared(link) ? "shared" : kind, is_shared(link) ? "-fPIC" : "-fPIE");
}

// Whether the loader can write to the section without a text relocation.
static bool is_writable(const Section *section) {
  return (section->output ? section->output->flags : section->flags) & SHF_WRITE;
}

static bool is_address_word(const Link *link, const RelocInfo *info) {
  if (link->target->implicit_addends)
    return info->flags & RELOC_ABSOLUTE && info->size == link->word_size;
  return info == &link->target->table->relocs[link->target->dynamic.word];
}

// Code with implicit addends has a tradition of text relocations.
static bool loader_can_apply(const Link *link, const Site *site, const RelocInfo *info) {
  return info->flags & RELOC_DYNAMIC &&
         (is_writable(site->section) || link->target->implicit_addends);
}

// The distance from code to address 0 changes when the output is moved.
static bool misses_null(const Link *link, const Site *site, const RelocInfo *info) {
  return link->target->strict_addresses && link->is_pic && !(info->flags & RELOC_ABSOLUTE) &&
         (site->traits & (TRAIT_UNDEFINED | TRAIT_REPORTED)) == TRAIT_UNDEFINED &&
         !is_writable(site->section) &&
         (!link->target->implicit_addends ||
          (info->flags & RELOC_USES_GOT_BASE && is_shared(link)));
}

static bool may_stay_null(const Link *link, const Symbol *symbol) {
  return link->target->strict_addresses && !is_shared(link) &&
         symbol->state == SYMBOL_WEAK_UNDEFINED;
}

// Gives a library's symbol an address inside the executable.
static void bring_home(Link *link, const Site *site, const RelocInfo *info, U32Vec *sites) {
  const Symbol *symbol = site_symbol(site);
  bool is_protected = (symbol->file->elf.symbols[symbol->index].other & 3) == STV_PROTECTED;
  bool is_function = is_function_type(symbol->type);
  bool loader_can = loader_can_apply(link, site, info);
  bool avoids_copy =
      link->options.z.nocopyreloc || (link->target->avoids_copies && is_address_word(link, info) &&
                                      link->options.z.text != TRI_YES);
  // With implicit addends a movable PLT needs a register that only position-independent calls set.
  bool is_unsuited = is_function ? link->is_pic && link->target->implicit_addends : avoids_copy;
  if (is_unsuited || (is_protected && loader_can && is_writable(site->section))) {
    if (loader_can || is_address_word(link, info))
      leave_to_loader(link, site, sites);
    else
      refuse_position_dependence(link, site);
  } else if (is_function) {
    if (is_protected && link->target->strict_addresses && info->flags & RELOC_ABSOLUTE)
      site_error(site,
                 "is a non-canonical reference to a canonical protected function in %s; "
                 "recompile with -fPIC",
                 symbol->file->elf.name);
    need(link, site, NEEDS_PLT | NEEDS_CANONICAL_PLT);
  } else if (is_protected && link->options.z.extern_protected_data != TRI_YES &&
             !link->target->copies_protected_data) {
    site_error(site,
               "needs a copy relocation against non-copyable protected symbol in %s; "
               "recompile with -fPIC",
               symbol->file->elf.name);
  } else {
    need(link, site, NEEDS_COPY);
  }
}

static void refer_to_preemptible(Link *link, const Site *site, const RelocInfo *info,
                                 U32Vec *sites) {
  bool is_word = is_address_word(link, info), writable = is_writable(site->section);
  bool is_undefined = site->traits & TRAIT_UNDEFINED;
  const Symbol *symbol = site_symbol(site);
  if (is_word && !writable && may_stay_null(link, symbol))
    return;
  if ((is_word && (link->is_pic || (writable && !is_undefined))) ||
      (is_shared(link) && loader_can_apply(link, site, info)))
    leave_to_loader(link, site, sites);
  else if (info->flags & RELOC_USES_GOT_BASE && symbol_is_defined(symbol))
    return; // an offset from the GOT can only mean this module's definition
  else if (info->flags & RELOC_LOW && link->is_pic)
    return; // the other half of the address decides
  else if (info->flags & RELOC_ABSOLUTE && symbol_is_defined(symbol) && !symbol->section)
    return; // a constant in a field too small for the loader
  else if (is_shared(link) || (link->is_pic && info->flags & RELOC_ABSOLUTE) ||
           misses_null(link, site, info))
    refuse_position_dependence(link, site);
  else if (!is_undefined)
    bring_home(link, site, info, sites);
}

static void refer_to_address(Link *link, const Site *site, const RelocInfo *info, U32Vec *sites) {
  if (site->traits & TRAIT_PREEMPTIBLE) {
    refer_to_preemptible(link, site, info, sites);
    return;
  }
  bool is_word = is_address_word(link, info);
  if (site->traits & TRAIT_IFUNC && !(is_word && link->is_pic)) {
    if (link->is_pic && link->target->implicit_addends && !is_writable(site->section))
      site_error(site, "is an unsupported non-PIC reference to an IFUNC; recompile with -fPIC");
    need(link, site, NEEDS_PLT | NEEDS_CANONICAL_PLT);
  }
  if (!link->is_pic || info->flags & RELOC_LOW)
    return;
  if (site->traits & TRAIT_ABSOLUTE) {
    const Symbol *symbol = site_symbol(site);
    if (link->target->rejects_absolute_pcrel && !(info->flags & RELOC_ABSOLUTE) &&
        site->reloc->symbol && !(site->traits & TRAIT_UNDEFINED) &&
        !(symbol && symbol->flags & (SYMBOL_SCRIPT_DEFINED | SYMBOL_LINKER_DEFINED)))
      site_error(site, "is disallowed: the symbol is absolute and the output may be moved");
    else if (is_shared(link) && misses_null(link, site, info))
      refuse_position_dependence(link, site);
  } else if (is_word) {
    leave_to_loader(link, site, sites);
  } else if (info->flags & RELOC_ABSOLUTE && !link->options.z.noreloc_overflow) {
    refuse_position_dependence(link, site);
  }
}

static void refer_to_slot(Link *link, const Site *site, const RelocInfo *info, u8 needs,
                          U32Vec *sites) {
  need(link, site, needs);
  if (!link->is_pic || (info->flags & (RELOC_ABSOLUTE | RELOC_LOW)) != RELOC_ABSOLUTE)
    return;
  if (link->target->implicit_addends)
    leave_to_loader(link, site, sites);
  else
    refuse_position_dependence(link, site);
}

static void refer_to_tls(Link *link, const Site *site, const RelocInfo *info, U32Vec *sites) {
  if (!(site->traits & (TRAIT_TLS | TRAIT_UNDEFINED)) && site->reloc->symbol &&
      info->source != SOURCE_TLSLD && info->source != SOURCE_DTP) {
    site_error(site, "is for thread-local variables, and this is not one");
  } else if (info->source == SOURCE_TP) {
    bool is_foreign = (site->traits & (TRAIT_PREEMPTIBLE | TRAIT_UNDEFINED)) == TRAIT_PREEMPTIBLE &&
                      !has_own_definition(site);
    if (is_foreign || (is_shared(link) && !link->target->shares_local_exec))
      refuse_position_dependence(link, site);
  } else if (info->source == SOURCE_GOTTP) {
    need_of_link(link, site, LINK_HAS_STATIC_TLS);
    refer_to_slot(link, site, info, NEEDS_TLS_OFFSET, sites);
  } else if (info->source == SOURCE_TLSLD) {
    need_of_link(link, site, LINK_NEEDS_TLS_MODULE);
  } else if (info->source != SOURCE_DTP) {
    refer_to_slot(link, site, info,
                  info->source == SOURCE_TLSGD ? NEEDS_TLS_PAIR : NEEDS_TLS_DESCRIPTOR, sites);
  }
}

void record_needs(Link *link, const Site *site, u32 type, U32Vec *sites) {
  const RelocInfo *info = &link->target->table->relocs[type];
  u8 traits = site->traits;
  if (info->flags & RELOC_USES_GOT_BASE || info->source == SOURCE_GOTBASE)
    need_of_link(link, site, LINK_NEEDS_GOT_BASE);
  if (UNLIKELY(traits & (TRAIT_REPORTED | TRAIT_DISCARDED))) {
    link->note_reference(link, site->section, site->reloc);
    if (traits & TRAIT_DISCARDED)
      return;
  }
  if (info->flags & RELOC_OWN && has_own_definition(site))
    return;
  switch ((RelocSource)info->source) {
  case SOURCE_PLT:
    if (traits & (TRAIT_PREEMPTIBLE | TRAIT_IFUNC))
      need(link, site, NEEDS_PLT);
    else if (info->flags & RELOC_THUNK && traits & TRAIT_ABSOLUTE && !(traits & TRAIT_UNDEFINED))
      need_of_link(link, site, LINK_HAS_FAR_BRANCHES);
    return;
  case SOURCE_S:
    refer_to_address(link, site, info, sites);
    return;
  case SOURCE_GOT:
  case SOURCE_GOT_OR_TLSGD:
    refer_to_slot(link, site, info,
                  info->source != SOURCE_GOT && traits & TRAIT_TLS ? NEEDS_TLS_PAIR : NEEDS_GOT,
                  sites);
    return;
  case SOURCE_SIZE:
    need_of_link(link, site, LINK_USES_SIZES);
    if (traits & TRAIT_PREEMPTIBLE && info->flags & RELOC_DYNAMIC &&
        !may_stay_null(link, site_symbol(site)))
      leave_to_loader(link, site, sites);
    return;
  case SOURCE_NONE:
  case SOURCE_GOTBASE:
  case SOURCE_LABEL:
    return;
  default:
    refer_to_tls(link, site, info, sites);
  }
}

DynamicKind dynamic_site_kind(const Link *link, const Section *section, const ElfReloc *reloc) {
  const File *file = section->file;
  u8 traits = file->traits[reloc->symbol];
  if (LIKELY(!traits))
    return DYNAMIC_RELATIVE;
  u8 rule = chosen_rule(section, reloc);
  const RelocTable *table = link->target->table;
  const RelocInfo *info = &table->relocs[rule ? table->rules[rule].type : reloc->type];
  if (info->source != SOURCE_S && info->source != SOURCE_SIZE)
    return DYNAMIC_RELATIVE; // the address of a slot
  const Symbol *symbol = site_symbol(&(Site){.link = link, .section = section, .reloc = reloc});
  u8 needs = symbol ? symbol->needs : 0;
  if (traits & TRAIT_PREEMPTIBLE) {
    bool is_home = needs & (NEEDS_COPY | NEEDS_CANONICAL_PLT) && info->source == SOURCE_S;
    return is_home && !link->is_pic ? DYNAMIC_NOTHING : DYNAMIC_SYMBOLIC;
  }
  return traits & TRAIT_IFUNC && !(needs & NEEDS_CANONICAL_PLT) ? DYNAMIC_INDIRECT
                                                                : DYNAMIC_RELATIVE;
}
