// Walks the relocations of the loaded sections once, to learn what the output must provide.
#include "model/target.h"
#include "reduce/reduce.h"
#include "reduce/undefined.h"

enum { SYMBOLS_PER_TASK = 8192, PREFETCH_DISTANCE = 16 };

static void flag_troubled_symbols(void *context, u32 begin, u32 end) {
  const Link *link = context;
  for (Symbol *symbol = link->symbols + begin; symbol < link->symbols + end; symbol++) {
    if (symbol + PREFETCH_DISTANCE < link->symbols + end)
      __builtin_prefetch(symbol[PREFETCH_DISTANCE].section);
    if (!(symbol->flags & SYMBOL_MENTIONED))
      continue;
    // An anchor of an output section has no file index, and is never dropped.
    const Section *section = symbol->section;
    if (section && !section->live && symbol->file != link->internal)
      symbol->traits = TRAIT_DISCARDED;
    if ((!symbol_is_defined(symbol) || symbol->flags & SYMBOL_HAS_WARNING) &&
        reference_is_reported(link, symbol))
      symbol->traits |= TRAIT_REPORTED;
    link->symbol_traits[symbol - link->symbols] = symbol->traits;
  }
}

void settle_traits(Link *link) {
  link->symbol_traits = NEW_ARRAY(u8, symbol_id_limit(link));
  parallel_ranges(symbol_id_limit(link), SYMBOLS_PER_TASK, flag_troubled_symbols, link);
}

// The records of functions that are not in the output ask for nothing. The others are scanned as
// sections of their own, so the indexes of their relocations need correcting.
static void scan_records(Link *link, Section *section, u32 first, u32 end, U32Vec *sites) {
  Section part = *section;
  part.relocs += first;
  part.reloc_count = end - first;
  part.rules = NULL;
  link->target->table->scan(link, &part);
  for (u32 i = 1; part.dynamic_sites && i <= part.dynamic_sites[0]; i++)
    VEC_PUSH(*sites, first + part.dynamic_sites[i]);
}

// Scans up to a record that is left out, and moves `first` past it.
static void skip_record(Link *link, const FrameRecord *record, u32 *first, U32Vec *sites) {
  if (*first < record->first_reloc)
    scan_records(link, record->section, *first, record->first_reloc, sites);
  *first = record->first_reloc + record->reloc_count;
}

static bool is_needed(const File *file, const FrameRecord *fde) {
  const Section *function = file->section_by_index[fde->function];
  return function->live && !function->leader;
}

// A CIE that no function needs must not ask for its personality routine.
static const bool *find_needed_cies(const File *file) {
  bool *needed = NEW_ARRAY(bool, file->frames->cies.count);
  VEC_FOR_EACH (fde, file->frames->fdes) {
    if (!needed[fde->cie])
      needed[fde->cie] = is_needed(file, fde);
  }
  return needed;
}

static void scan_frames(Link *link, Section *section) {
  const File *file = section->file;
  const Frames *frames = file->frames;
  const FrameRecord *cies = frames->cies.items;
  const bool *needed_cies = find_needed_cies(file);
  U32Vec sites = {0};
  VEC_PUSH(sites, 0);
  u32 first = 0;
  for (u32 i = 0, cie = 0; i < frames->fdes.count; i++) {
    const FrameRecord *fde = &frames->fdes.items[frames->file_order ? frames->file_order[i] : i];
    if (fde->section != section || is_needed(file, fde))
      continue;
    for (; cie < frames->cies.count &&
           (cies[cie].section != section || cies[cie].offset < fde->offset);
         cie++)
      if (cies[cie].section == section && !needed_cies[cie])
        skip_record(link, &cies[cie], &first, &sites);
    skip_record(link, fde, &first, &sites);
  }
  scan_records(link, section, first, section->reloc_count, &sites);
  sites.items[0] = sites.count - 1;
  section->dynamic_sites = sites.items[0] ? sites.items : NULL;
}

static void list_for_loader(Link *link, Section *section) {
  File *file = section->file;
  u8 traits = 0;
  for (u32 i = 1; i <= section->dynamic_sites[0]; i++)
    traits |= file->traits[section->relocs[section->dynamic_sites[i]].symbol];
  if (traits & ~TRAIT_MERGED || section->flags & SHF_EXECINSTR || section->marks & SECTION_EH_FRAME)
    VEC_PUSH(file->loader_sections, section);
  else
    VEC_PUSH(file->relative_sections, section);
  if (!(section->output->flags & SHF_WRITE))
    ATOMIC_OR(&link->needs, LINK_HAS_TEXT_RELOCS);
}

void scan_file(Link *link, File *file) {
  if (link->options.incremental)
    file->needs = allocate(file->elf.symbol_count - file->elf.first_global);
  compute_traits(link, file);
  VEC_FOR_EACH (item, file->sections) {
    Section *section = *item;
    if (item + 2 < file->sections.items + file->sections.count && item[2]->live) {
      __builtin_prefetch(item[2]->relocs);
      __builtin_prefetch((const u8 *)item[2]->relocs + 64);
    }
    if (!section->live || !section->reloc_count || section->leader || !(section->flags & SHF_ALLOC))
      continue;
    if (link->target->shrinks && section->flags & SHF_EXECINSTR)
      sort_relocs(section);
    if (section->marks & SECTION_EH_FRAME)
      scan_frames(link, section);
    else
      link->target->table->scan(link, section);
    if (section->dynamic_sites)
      list_for_loader(link, section);
  }
}

// The first relocation of a read-only section that the loader must apply, or NULL.
static const ElfReloc *find_text_reloc(const Link *link, const Section *section) {
  const u32 *sites = section->dynamic_sites;
  for (u32 i = 1; sites && !(section->output->flags & SHF_WRITE) && i <= sites[0]; i++)
    if (dynamic_site_kind(link, section, &section->relocs[sites[i]]) != DYNAMIC_NOTHING)
      return &section->relocs[sites[i]];
  return NULL;
}

static void report_text_relocs(Link *link) {
  const Options *options = &link->options;
  bool is_error = options->z.text == TRI_YES;
  bool warns =
      options->z.text != TRI_NO &&
      tristate_or(options->warn_textrel, link->is_pic && link->target->warns_of_text_relocs);
  link->needs &= ~LINK_HAS_TEXT_RELOCS;
  VEC_FOR_EACH (file, link->objects) {
    VEC_FOR_EACH (item, (*file)->sections) {
      const ElfReloc *reloc = find_text_reloc(link, *item);
      if (!reloc)
        continue;
      link->needs |= LINK_HAS_TEXT_RELOCS;
      if (!is_error && !warns)
        return;
      report_warning("%s: relocation against `%s' in read-only section `%s'", (*file)->elf.name,
                     symbol_display_name(link, *file, reloc->symbol), (*item)->name);
      if (is_error)
        report_error("read-only segment has dynamic relocations");
      else
        report_warning("creating DT_TEXTREL in a %s", options->kind == OUTPUT_SHARED
                                                          ? "shared object"
                                                      : link->is_pic ? "PIE"
                                                                     : "PDE");
      return;
    }
  }
}

void scan_relocations(Link *link) {
  link->note_reference = note_reference;
  for_each_object(link, scan_file);
  report_references(link);
  if (link->needs & LINK_HAS_TEXT_RELOCS)
    report_text_relocs(link);
}
