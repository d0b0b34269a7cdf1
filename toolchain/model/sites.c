// What a relocation's symbol stands for, and what is said when a relocation cannot be applied.
#include "model/target.h"
#include "model/veneer.h"

enum { NEARBY_RELOCS = 8, PREFETCH_DISTANCE = 16, SYMBOLS_PER_TASK = 8192 };

static u8 local_traits(const File *file, u32 index) {
  const ElfSymbol *symbol = &file->elf.symbols[index];
  u32 section_index = elf_symbol_section(&file->elf, index);
  if (!section_index)
    return TRAIT_ABSOLUTE | (symbol->type == STT_TLS ? TRAIT_TLS : 0);
  const Section *section = file->section_by_index[section_index];
  if (!section || !section->live)
    return TRAIT_DISCARDED;
  if (symbol->type == STT_SECTION && section->merge)
    return TRAIT_MERGED;
  return (section->flags & SHF_TLS ? TRAIT_TLS : 0) |
         (symbol->type == STT_GNU_IFUNC ? TRAIT_IFUNC : 0);
}

void compute_traits(Link *link, File *file) {
  const ElfFile *elf = &file->elf;
  prefetch_locals(file);
  u8 *traits = file->traits = NEW_ARRAY(u8, elf->symbol_count);
  for (u32 i = 0; i < elf->first_global; i++) {
    __builtin_prefetch(elf->symbols + i + 4 * PREFETCH_DISTANCE);
    traits[i] = local_traits(file, i);
  }
  for (u32 i = elf->first_global; i < elf->symbol_count; i++)
    traits[i] = link->symbol_traits[file->symbol_ids[i - elf->first_global]];
}

ALWAYS_INLINE u64 local_value(const Link *link, const File *file, u32 index) {
  u8 traits = file->traits[index];
  if (traits & (TRAIT_DISCARDED | TRAIT_MERGED))
    return 0;
  if (UNLIKELY(traits & TRAIT_IFUNC) && file->local_symbols && file->local_symbols[index])
    return symbol_address(link, file->local_symbols[index]);
  u64 value = file->elf.symbols[index].value;
  if (traits & TRAIT_ABSOLUTE)
    return value;
  return section_address(file->section_by_index[elf_symbol_section(&file->elf, index)], value);
}

static inline u64 global_value(const Link *link, const Symbol *symbol) {
  return symbol->traits & TRAIT_DISCARDED ? 0 : symbol_address(link, symbol);
}

static u64 current_symbol_value(const Link *link, const File *file, u32 index) {
  return index < file->elf.first_global ? local_value(link, file, index)
                                        : global_value(link, global_symbol(link, file, index));
}

static void compute_global_values(void *context, u32 begin, u32 end) {
  const Link *link = context;
  for (u32 id = begin; id < end; id++) {
    if (id + PREFETCH_DISTANCE < end)
      __builtin_prefetch(link->symbols[id + PREFETCH_DISTANCE].section);
    link->symbol_values[id] = global_value(link, &link->symbols[id]);
  }
}

static void compute_file_values(Link *link, File *file) {
  const ElfFile *elf = &file->elf;
  if (file->traits)
    prefetch_locals(file);
  else
    compute_traits(link, file);
  u64 *values = file->values = NEW_ARRAY(u64, elf->symbol_count);
  for (u32 i = 0; i < elf->first_global; i++)
    values[i] = local_value(link, file, i);
  for (u32 i = elf->first_global; i < elf->symbol_count; i++)
    values[i] = link->symbol_values[file->symbol_ids[i - elf->first_global]];
}

void compute_symbol_values(Link *link) {
  link->symbol_values = NEW_ARRAY(u64, symbol_id_limit(link));
  parallel_ranges(symbol_id_limit(link), SYMBOLS_PER_TASK, compute_global_values, link);
  for_each_object(link, compute_file_values);
}

Site site_at(const Link *link, const Section *section, const ElfReloc *reloc) {
  const File *file = section->file;
  if (UNLIKELY(reloc->symbol >= file->elf.symbol_count || reloc->offset > section->input_size))
    refuse_reloc(link, section, reloc);
  Site site = {.link = link,
               .section = section,
               .reloc = reloc,
               .in = section->data + reloc->offset,
               .place = section_address(section, reloc->offset),
               .addend = reloc->addend,
               .traits = file->traits[reloc->symbol]};
  if (site.traits & TRAIT_MERGED) {
    MergedSymbol merged = merged_symbol(file, reloc->symbol);
    site.value = merged_symbol_value(&merged, reloc->addend);
  } else {
    site.value = file->values ? file->values[reloc->symbol]
                              : current_symbol_value(link, file, reloc->symbol);
  }
  return site;
}

Section *reloc_symbol_section(const Link *link, const File *file, const ElfReloc *reloc,
                              u64 *offset) {
  if (UNLIKELY(reloc->symbol >= file->elf.symbol_count))
    elf_damaged(&file->elf, "a relocation names symbol %u, which does not exist", reloc->symbol);
  if (reloc->symbol < file->elf.first_global) {
    *offset = file->elf.symbols[reloc->symbol].value;
    return defining_section(file, reloc->symbol);
  }
  const Symbol *symbol = global_symbol(link, file, reloc->symbol);
  *offset = symbol->value;
  return symbol->section;
}

const ElfReloc *reloc_at(const Site *site, u64 offset) {
  const Section *section = site->section;
  const ElfReloc *first = section->relocs, *end = first + section->reloc_count;
  if (!(section->marks & SECTION_SORTED_RELOCS)) {
    while (first < end && first->offset != offset)
      first++;
    return first < end ? first : NULL;
  }
  const ElfReloc *last = end;
  if (offset <= site->reloc->offset) {
    last = site->reloc;
    for (u32 i = 0; i < NEARBY_RELOCS && last > first && last[-1].offset >= offset; i++)
      last--;
    if (last > first && last[-1].offset < offset)
      first = last;
  }
  first += BISECT(at, (u32)(last - first), first[at].offset < offset);
  return first < end && first->offset == offset ? first : NULL;
}

bool site_is_marked(const Site *site) {
  const RelocTable *table = site->link->target->table;
  const ElfReloc *next = site_next(site, 1);
  return site->link->relax && next && next->offset == site->reloc->offset &&
         next->type < table->reloc_count && table->relocs[next->type].flags & RELOC_MARKER;
}

u64 reloc_symbol_size(const Link *link, const File *file, const ElfReloc *reloc) {
  if (reloc->symbol >= file->elf.first_global)
    return symbol_size(global_symbol(link, file, reloc->symbol));
  const ElfSymbol *symbol = &file->elf.symbols[reloc->symbol];
  const Section *section =
      symbol->type == STT_SECTION ? defining_section(file, reloc->symbol) : NULL;
  return section ? section->input_size : symbol->size;
}

// A pair of zeros would end a list of ranges or locations.
u64 tombstone(const Section *section, const RelocInfo *info) {
  return section->marks & SECTION_DEBUG && info->flags & RELOC_ABSOLUTE &&
         (equal_strings(section->name, ".debug_ranges") ||
          equal_strings(section->name, ".debug_loc"));
}

// ---- Errors ----

void site_error(const Site *site, const char *format, ...) {
  Buffer text = {0};
  va_list arguments;
  va_start(arguments, format);
  buffer_vprintf(&text, format, arguments);
  va_end(arguments);
  const Link *link = site->link;
  report_error("%s: relocation %s against `%s' %s",
               describe_place(link, site->section, site->reloc->offset),
               link->target->table->relocs[site->reloc->type].name,
               symbol_display_name(link, site->section->file, site->reloc->symbol), text.data);
}

void refuse_reloc(const Link *link, const Section *section, const ElfReloc *reloc) {
  const ElfFile *elf = &section->file->elf;
  const RelocTable *table = link->target->table;
  const RelocInfo *info = reloc->type < table->reloc_count ? &table->relocs[reloc->type] : NULL;
  if (!info || !info->name || info->flags & RELOC_INTERNAL)
    fatal("%s: unsupported relocation type %#x in section %s", elf->name, reloc->type,
          section->name);
  if (reloc->symbol >= elf->symbol_count)
    elf_damaged(elf, "a relocation in %s has bad symbol index %u", section->name, reloc->symbol);
  const char *problem = info->flags & RELOC_OBSOLETE      ? "is obsolete"
                        : info->flags & RELOC_LOADER_ONLY ? "is only for the dynamic loader"
                        : info->flags & RELOC_UNSUPPORTED ? "is of an unsupported ABI variant"
                                                          : NULL;
  if (problem)
    fatal("%s:(%s+%#llx): relocation %s %s", elf->name, section->name, reloc->offset, info->name,
          problem);
  elf_damaged(elf, "relocation %s at offset %#llx lies outside section %s", info->name,
              reloc->offset, section->name);
}

static const char *overflow_cure(const Site *site, const RelocInfo *info) {
  switch ((RelocSource)info->source) {
  case SOURCE_GOT:
  case SOURCE_GOT_OR_TLSGD:
    return "recompile with -fPIC rather than -fpic, or with a larger -mcmodel";
  case SOURCE_TP:
  case SOURCE_DTP:
    return "use less thread-local data, or recompile with a larger -mtls-size";
  default:
    if (site->section->marks & SECTION_DEBUG)
      return "recompile with -gdwarf64 or -gsplit-dwarf";
    return "place the two closer together, or recompile with a larger -mcmodel";
  }
}

static const char *describe_target(const Site *site) {
  const File *file = site->section->file;
  const char *name = symbol_display_name(site->link, file, site->reloc->symbol);
  if (site->reloc->symbol < file->elf.first_global)
    return format_string("`%s'", name);
  const Symbol *symbol = site_symbol(site);
  if (!symbol_is_defined(symbol))
    return format_string("undefined symbol `%s'", name);
  const Section *section = symbol->section;
  if (section && !section->index && section->output)
    return format_string("symbol `%s' defined in %s section in %s", name, section->output->name,
                         site->link->options.output);
  return format_string("symbol `%s' defined in %s section in %s", name,
                       section ? section->name : "*ABS*", symbol->file->elf.name);
}

static bool is_left_to_loader(const Site *site) {
  const u32 *sites = site->section->dynamic_sites;
  for (u32 i = 1; sites && site->traits & TRAIT_PREEMPTIBLE && i <= sites[0]; i++)
    if (&site->section->relocs[sites[i]] == site->reloc)
      return true;
  return false;
}

u64 settle_overflow(const Site *site, u32 type, u64 value) {
  const RelocTable *table = site->link->target->table;
  const RelocInfo *info = &table->relocs[type];
  u64 thunk = info->flags & RELOC_THUNK ? find_thunk(site) : 0;
  if (thunk)
    return thunk - site->place;
  if (is_left_to_loader(site) || site->link->options.z.noreloc_overflow)
    return value;
  const char *reason =
      (i64)value < info->minimum || (i64)value > info->maximum
          ? format_string("the value %lld is not in [%lld, %lld]; %s", (i64)value, info->minimum,
                          info->maximum, overflow_cure(site, info))
          : format_string("the value %#llx is not a multiple of %u; check the symbol's alignment",
                          value, info->alignment);
  report_error("%s: relocation truncated to fit: %s against %s\n  %s",
               describe_place(site->link, site->section, site->reloc->offset),
               table->relocs[site->reloc->type].name, describe_target(site), reason);
  return value;
}
