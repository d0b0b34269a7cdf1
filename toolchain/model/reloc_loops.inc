// The scan and apply loops. Each generated table ends by including this file, so the loops are
// compiled once per target around that table's `table_` functions.

static void table_scan(Link *link, Section *section) {
  const u8 *traits = section->file->traits;
  const u32 symbol_count = section->file->elf.symbol_count;
  const u64 size = section->input_size;
  const u8 quiet_from = link->is_pic ? SCAN_QUIET : SCAN_IF_PIC;
  const ElfReloc *end = section->relocs + section->reloc_count;
  U32Vec dynamic_sites = {0};
  u32 flags = 0;

  for (const ElfReloc *reloc = section->relocs; reloc < end; reloc++) {
    u32 type = reloc->type;
    __builtin_prefetch(reloc + 32);
    if (UNLIKELY(type >= LENGTH(table_relocs) || reloc->symbol >= symbol_count ||
                 reloc->offset > size || size - reloc->offset < table_relocs[type].size))
      refuse_reloc(link, section, reloc);
    const RelocInfo *info = &table_relocs[type];
    flags |= info->flags;
    if (LIKELY(info->scan >= quiet_from && !traits[reloc->symbol]))
      continue;
    if (UNLIKELY(info->scan == SCAN_REFUSED))
      refuse_reloc(link, section, reloc);

    Site site = {.link = link,
                 .section = section,
                 .reloc = reloc,
                 .in = section->data + reloc->offset,
                 .addend = reloc->addend,
                 .traits = traits[reloc->symbol]};
    u8 rule = table_choose_scan_rule(&site);
    if (rule) {
      if (!section->rules)
        section->rules = NEW_ARRAY(u8, section->reloc_count);
      section->rules[reloc - section->relocs] = rule;
      if (table_rules[rule].remove)
        flags |= RELOC_LAYOUT_RULES;
      type = table_rules[rule].type;
      reloc += table_rules[rule].eat;
    }
    record_needs(link, &site, type, &dynamic_sites);
  }

  if (flags & (RELOC_LAYOUT_RULES | RELOC_ALIGN))
    section->marks |= SECTION_SHRINKS;
  if (dynamic_sites.count) {
    dynamic_sites.items[0] = dynamic_sites.count - 1;
    section->dynamic_sites = dynamic_sites.items;
  }
}

// Everything but the common case. Returns how many further relocations were consumed.
__attribute__((noinline)) static u32 table_apply_fully(Site site, u8 rule) {
  const Section *section = site.section;
  u32 type = site.reloc->type;
  if (UNLIKELY(site.traits & TRAIT_DISCARDED)) {
    if (!(section->flags & SHF_ALLOC) && !(section->marks & SECTION_DEBUG))
      site.link->note_reference(site.link, section, site.reloc);
    if (table_relocs[type].source == SOURCE_LABEL && table_relocs[type].size == 1)
      table_value(&site, type); // checks the length of a field that has no fixed one
    table_put_field(site.out, type, tombstone(section, &table_relocs[type]));
    return table_rules[rule].eat;
  }
  if (!(section->flags & SHF_ALLOC)) {
    if (UNLIKELY(site.traits & TRAIT_REPORTED))
      site.link->note_reference(site.link, section, site.reloc);
  } else if (!rule) {
    rule = table_choose_write_rule(&site);
  }

  if (rule) {
    const RelocRule *row = &table_rules[rule];
    i64 move = row->move;
    if (row->remove && move >= row->keep) {
      if (move < row->keep + row->remove)
        return row->eat;
      move -= row->remove;
    }
    table_emit(&site, rule);
    type = row->type;
    site.out += move;
    site.place += (u64)move;
    site.addend += row->addend;
  }

  if (table_relocs[type].size) {
    u64 value = table_value(&site, type);
    if (UNLIKELY(!reloc_fits(&table_relocs[type], value)))
      value = settle_overflow(&site, type, value);
    table_put_field(site.out, type, value);
  }
  return table_rules[rule].eat;
}

static bool table_apply(const Link *link, const Section *section, const Window *window) {
  const File *file = section->file;
  const u64 *values = file->values;
  const u8 *traits = file->traits;
  const u32 symbol_count = file->elf.symbol_count;
  const u8 *rules = section->rules;
  const u64 begin = window->begin;
  const u64 size = window->end - begin;
  const Cut *cut = section->edits ? section->edits->cuts : NULL;
  const Cut *cuts_end = cut ? cut + section->edits->cut_count : NULL;
  u64 next_cut = cut != cuts_end ? cut->offset : ~0ULL;
  u8 *out = window->out;
  u64 place = section->address + begin;
  // Debug data mostly names one string section, or functions that are gone.
  MergedSymbol merged = {0};
  const u8 quiet_traits = section->marks & SECTION_DEBUG && !rules ? TRAIT_DISCARDED : 0;
  const u64 absolute_tombstone = quiet_traits ? tombstone(section, &(RelocInfo){.flags = RELOC_ABSOLUTE}) : 0;

  for (u32 i = window->first, last = window->last; i < last; i++) {
    const ElfReloc *reloc = &section->relocs[i];
    __builtin_prefetch(reloc + 64);
    const u32 type = reloc->type;
    const u32 symbol = reloc->symbol;
    const u64 offset = reloc->offset - begin;
    const u8 rule = rules ? rules[i] : 0;
    if (UNLIKELY(offset > size))
      return false;
    if (UNLIKELY(symbol >= symbol_count))
      refuse_reloc(link, section, reloc);

    if (reloc->offset >= next_cut) {
      for (; cut < cuts_end && reloc->offset >= (u64)cut->offset + cut->size; cut++) {
        out -= cut->size;
        place -= cut->size;
      }
      next_cut = cut < cuts_end ? cut->offset : ~0ULL;
      // A rule that deletes its own instruction may still apply to a later one.
      if (reloc->offset >= next_cut && !table_rules[rule].remove) {
        i += table_rules[rule].eat;
        continue;
      }
    }

    Site site = {.link = link,
                 .section = section,
                 .reloc = reloc,
                 .in = section->data + reloc->offset,
                 .out = out + offset,
                 .place = place + offset,
                 .value = values[symbol],
                 .addend = reloc->addend,
                 .traits = traits[symbol]};
    if (site.traits & TRAIT_MERGED) {
      if (UNLIKELY(merged.index != symbol))
        merged = merged_symbol(file, symbol);
      site.value = merged_symbol_value(&merged, site.addend);
      if (LIKELY(last - i > 2 * MERGE_LOOKAHEAD))
        prefetch_merged(&merged, reloc);
    } else if (site.traits & quiet_traits && type < LENGTH(table_relocs) &&
               table_relocs[type].flags & RELOC_ABSOLUTE) {
      site.value = absolute_tombstone;
      site.addend = site.traits = 0;
    }
    if (LIKELY(!rule && !(site.traits & (TRAIT_DISCARDED | TRAIT_REPORTED)) &&
               table_apply_quickly(&site, type, size - offset)))
      continue;

    if (UNLIKELY(type >= LENGTH(table_relocs) || table_relocs[type].scan == SCAN_REFUSED))
      refuse_reloc(link, section, reloc);
    if (UNLIKELY(size - offset < table_relocs[type].size))
      return false;
    i += table_apply_fully(site, rule);
  }
  return true;
}
