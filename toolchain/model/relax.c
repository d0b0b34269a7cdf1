// What the targets that delete bytes have in common.
#include "model/relax.h"

static bool has_code(const File *file) {
  for (u32 i = 0; i < file->elf.section_count; i++)
    if ((file->elf.sections[i].flags & SHF_EXECINSTR) && file->elf.sections[i].size)
      return true;
  return false;
}

// The first file with code, or else the first with any flags.
static const File *abi_reference(const Link *link) {
  const File *first = NULL;
  VEC_FOR_EACH (file, link->objects) {
    if (has_code(*file))
      return *file;
    if (!first && (*file)->elf.identity.flags)
      first = *file;
  }
  return first;
}

void merge_elf_flags(Link *link, u32 abi_mask, const char *(*describe_abi)(u32 flags)) {
  const File *reference = abi_reference(link);
  if (!reference)
    return;
  u32 wanted = link->elf_flags = reference->elf.identity.flags;
  for (u32 i = 0; i < link->objects.count + link->libraries.count; i++) {
    const File *file = i < link->objects.count ? link->objects.items[i]
                                               : link->libraries.items[i - link->objects.count];
    u32 flags = file->elf.identity.flags;
    if (flags == link->elf_flags || !has_code(file))
      continue;
    link->elf_flags |= flags & ~abi_mask;
    if (((flags ^ wanted) & abi_mask) && has_code(reference) && !link->options.no_warn_mismatch)
      report_error("%s: can't link %s modules with %s modules, such as %s", file->elf.name,
                   describe_abi(flags), describe_abi(wanted), reference->elf.name);
  }
}

typedef struct {
  const Link *link;
  u64 total;
} Measure;

enum { COMPACT_LIMIT = 1 << 30 };

static void measure_files(void *context, u32 begin, u32 end) {
  Measure *measure = context;
  u64 total = 0;
  for (u32 i = begin; i < end; i++) {
    VEC_FOR_EACH (item, measure->link->objects.items[i]->sections) {
      const Section *section = *item;
      if (section->flags & SHF_ALLOC)
        total += MIN(section->size, COMPACT_LIMIT) + (1U << MIN(section->alignment_log2, 30));
    }
  }
  __atomic_fetch_add(&measure->total, total, __ATOMIC_RELAXED);
}

bool layout_is_compact(const Link *link) {
  const Options *options = &link->options;
  if (!link->relax || options->has_script || options->default_script ||
      options->section_starts.count || options->segment_starts.count)
    return false;
  VEC_FOR_EACH (input, options->inputs) {
    if (input->kind == INPUT_DEFSYM)
      return false;
  }
  Measure measure = {link, link->max_page_size * 4};
  parallel_ranges(link->objects.count, 64, measure_files, &measure);
  return measure.total < COMPACT_LIMIT;
}

static bool names_section(const Site *site) {
  return site->section->file->elf.symbols[site->reloc->symbol].type == STT_SECTION;
}

const ElfReloc *find_pair_start(const Site *site, TypeTest *starts_pair) {
  const Section *section = site->section;
  u64 offset;
  if (reloc_symbol_section(site->link, section->file, site->reloc, &offset) != section)
    return NULL;
  if (UNLIKELY(site->addend) && names_section(site))
    offset += (u64)site->addend;
  const ElfReloc *end = section->relocs + section->reloc_count;
  for (const ElfReloc *at = reloc_at(site, offset); at && at < end && at->offset == offset; at++)
    if (starts_pair(at->type))
      return at;
  return NULL;
}

bool pair_start_site(const Site *site, TypeTest *starts_pair, Site *high) {
  const ElfReloc *reloc = find_pair_start(site, starts_pair);
  if (reloc)
    *high = site_at(site->link, site->section, reloc);
  else
    site_error(site, "is a dangerous relocation: %%pcrel_lo missing matching %%pcrel_hi");
  return reloc;
}

u64 add_nonzero_low_addend(const Site *site, u64 value) {
  if (names_section(site))
    return value;
  u64 sum = value + (u64)site->addend;
  if ((sum + 0x800) >> 12 != (value + 0x800) >> 12)
    site_error(site, "is a dangerous relocation: %%pcrel_lo overflow with an addend");
  return sum;
}
