// .rela.dyn and .relr.dyn: what the loader must do to the image.
//
// Relative relocations come first, in address order, as the loader has a fast loop for them. Those
// that name a symbol follow, grouped by it, since the loader remembers its last look-up. IFUNCs
// come last, so that their resolvers run in a relocated image. RELR packs the relative ones: an
// even word is an address, and an odd word is a bitmap of the words that follow.
//
// With -z nocombreloc, those of the GOT and of IFUNCs that are not relative get sections of their
// own, which follow .rela.dyn without a gap.
#include "synth/synthesis.h"

enum { RELOCS_PER_PART = 8192 };

// A section with relative relocations. Those of .got are its WORD_RELATIVE words.
typedef struct {
  const Section *section;
  U32Vec plain;  // indexes of relocations, or of words
  U32Vec packed; // likewise
} Source;

typedef struct {
  const Section *section;
  const ElfReloc *reloc;
} SiteRef;

typedef struct {
  VEC(Source) sources;
  LoaderRelocVec symbolic;
  VEC(SiteRef) indirect;
} FileRelocs;

typedef struct LoaderRelocs {
  FileRelocs *files;
  VEC(Source) sources;            // in address order, once that is known
  u32 other_counts[RELOC_TABLES]; // of the relocations that are not relative
  u32 packed_count;
  U32Vec part_starts; // in `sources`; one more part holds the relocations that are not relative
  u64 *packed_addresses;
  VEC(u64) packed_words;
  Map diverted; // the sections whose relocations are in a table apart
} LoaderRelocs;

static u64 source_place(const Link *link, const Section *section, u32 index) {
  if (section == link->got)
    return section->address + (u64)index * link->word_size;
  return section_address(section, section->relocs[index].offset);
}

static ElfReloc site_reloc(const Link *link, const Section *section, const ElfReloc *reloc,
                           u32 type) {
  Site site = site_at(link, section, reloc);
  return (ElfReloc){site.place, type, 0, (i64)(site.value + (u64)site.addend)};
}

static ElfReloc relative_reloc(const Link *link, const Section *section, u32 index) {
  u32 type = link->target->dynamic.relative;
  if (section != link->got)
    return site_reloc(link, section, &section->relocs[index], type);
  return (ElfReloc){source_place(link, section, index), type, 0,
                    (i64)got_word_value(link, &link->synthesis->got_words.items[index])};
}

static ElfReloc got_reloc(const Link *link, u32 index) {
  const GotWord *word = &link->synthesis->got_words.items[index];
  return (ElfReloc){source_place(link, link->got, index), word->type,
                    word->is_symbolic ? word->symbol->dynamic_index : 0,
                    (i64)got_word_value(link, word + word->addend_word)};
}

u32 put_got_indirect_relocs(const Link *link, u8 *out) {
  u32 count = 0;
  for (u32 i = 0; i < link->synthesis->got_words.count; i++) {
    const GotWord *word = &link->synthesis->got_words.items[i];
    if (word->kind != WORD_RESOLVER || !word->type)
      continue;
    count++;
    if (out)
      out = put_loader_reloc(link, out, got_reloc(link, i));
  }
  return count;
}

// ---- Those that are not relative ----

static u32 table_for(const Link *link, const Section *section, const Symbol *symbol) {
  if (!link->options.z.nocombreloc)
    return RELOCS_MAIN;
  if (section == link->got)
    return RELOCS_GOT;
  return !symbol || symbol->traits & TRAIT_IFUNC ? RELOCS_IFUNC : RELOCS_MAIN;
}

// Counts the relocations of a table, and lists them if `relocs` is set.
typedef struct {
  const Link *link;
  u32 table;
  u32 count;
  ElfReloc *relocs;
  u64 *order;
} Listing;

// Relocations that run a resolver of this module come last.
static void add_to_listing(Listing *listing, ElfReloc reloc, const Symbol *symbol) {
  u64 key = reloc.symbol | (u64)(symbol && symbol->traits & TRAIT_IFUNC) << 30;
  if (reloc.type == listing->link->target->dynamic.indirect)
    key = 1U << 31;
  listing->order[listing->count] = key << 32 | listing->count;
  listing->relocs[listing->count++] = reloc;
}

static void list_got_relocs(Listing *listing) {
  const Link *link = listing->link;
  for (u32 i = 0; i < link->synthesis->got_words.count; i++) {
    const GotWord *word = &link->synthesis->got_words.items[i];
    if (word->type && listing->relocs)
      add_to_listing(listing, got_reloc(link, i), word->symbol);
    else if (word->type)
      listing->count++;
  }
  const Synthesis *synthesis = link->synthesis;
  for (u32 i = synthesis->plt_reloc_count; i < synthesis->plts[PLT_LAZY].symbols.count; i++) {
    if (listing->relocs)
      add_to_listing(listing, plt_slot_reloc(link, i), NULL);
    else
      listing->count++;
  }
}

static void list_symbolic_relocs(Listing *listing, const LoaderRelocVec *relocs) {
  VEC_FOR_EACH (reloc, *relocs) {
    if (table_for(listing->link, reloc->section, reloc->symbol) != listing->table)
      continue;
    if (listing->relocs)
      add_to_listing(listing,
                     (ElfReloc){section_address(reloc->section, reloc->offset), reloc->type,
                                reloc->symbol->dynamic_index, reloc->addend},
                     reloc->symbol);
    else
      listing->count++;
  }
}

static u32 list_other_relocs(Listing listing) {
  const Link *link = listing.link;
  if (table_for(link, link->got, NULL) == listing.table)
    list_got_relocs(&listing);
  list_symbolic_relocs(&listing, &link->synthesis->copy_relocs);
  for (u32 i = 0; i < link->objects.count; i++) {
    const FileRelocs *file = &link->synthesis->loader_relocs->files[i];
    list_symbolic_relocs(&listing, &file->symbolic);
    if (table_for(link, NULL, NULL) != listing.table)
      continue;
    if (!listing.relocs)
      listing.count += file->indirect.count;
    for (u32 j = 0; listing.relocs && j < file->indirect.count; j++)
      add_to_listing(&listing,
                     site_reloc(link, file->indirect.items[j].section,
                                file->indirect.items[j].reloc, link->target->dynamic.indirect),
                     NULL);
  }
  return listing.count;
}

static void put_other_relocs(const Link *link, u32 table, u8 *out) {
  u32 count = link->synthesis->loader_relocs->other_counts[table];
  Listing listing = {link, table, 0, NEW_ARRAY(ElfReloc, count), NEW_ARRAY(u64, count)};
  list_other_relocs(listing);
  sort_by_upper_half(listing.order, count);
  for (u32 i = 0; i < count; i++)
    out = put_loader_reloc(link, out, listing.relocs[(u32)listing.order[i]]);
}

// ---- Writing ----

static u8 *put_relative_relocs(const Link *link, const Source *source, u8 *out) {
  const Section *section = source->section;
  const File *file = section->file;
  const u32 type = link->target->dynamic.relative;
  bool is_simple = section != link->got && !section->edits && link->word_size == 8;
  VEC_FOR_EACH (index, source->plain) {
    const ElfReloc *site = is_simple ? &section->relocs[*index] : NULL;
    if (site && !(file->traits[site->symbol] & TRAIT_MERGED)) {
      *(ElfReloc *)out = (ElfReloc){section->address + site->offset, type, 0,
                                    (i64)(file->values[site->symbol] + (u64)site->addend)};
      out += sizeof(ElfReloc);
    } else {
      out = put_loader_reloc(link, out, relative_reloc(link, section, *index));
    }
  }
  return out;
}

static void write_relocs(const Link *link, const Section *section, u32 part, u8 *out) {
  const Synthesis *synthesis = link->synthesis;
  const LoaderRelocs *state = synthesis->loader_relocs;
  u32 table = RELOCS_MAIN;
  while (synthesis->relocs[table] != section)
    table++;
  if (table != RELOCS_MAIN || part + 1 >= state->part_starts.count) {
    put_other_relocs(link, table, out);
    return;
  }
  for (u32 i = state->part_starts.items[part]; i < state->part_starts.items[part + 1]; i++) {
    const Source *source = &state->sources.items[i];
    if (i + 8 < state->sources.count) {
      prefetch_range(source[8].section, sizeof(Section));
      __builtin_prefetch(source[8].plain.items);
      prefetch_range(source[4].section->relocs,
                     MIN(source[4].section->reloc_count, 32) * sizeof(ElfReloc));
    }
    out = put_relative_relocs(link, source, out);
  }
}

// The section never shrinks, so that layout converges; an empty bitmap is the padding.
static void write_packed(const Link *link, const Section *section, UNUSED u32 part, u8 *out) {
  const LoaderRelocs *state = link->synthesis->loader_relocs;
  for (u64 i = 0; i < section->size / link->word_size; i++)
    out = put_word(out, link->word_size,
                   i < state->packed_words.count ? state->packed_words.items[i] : 1);
}

void create_loader_relocs(Link *link) {
  Synthesis *synthesis = link->synthesis;
  synthesis->loader_relocs = NEW(LoaderRelocs);
  static const char *const suffixes[RELOC_TABLES] = {".dyn", ".got", ".ifunc"};
  for (u32 i = 0; i < (link->options.z.nocombreloc ? RELOC_TABLES : 1); i++)
    synthesis->relocs[i] = add_reloc_table(link, suffixes[i], write_relocs);
  if (link->options.z.pack_relative_relocs && link->is_pic)
    synthesis->packed_relocs =
        add_table(link, ".relr.dyn", SHT_RELR, 0, link->word_size, write_packed);
}

bool has_packed_relocs(const Link *link) {
  return link->synthesis->loader_relocs->packed_count;
}

// ---- Counting ----

static bool is_cut(const Section *section, u64 offset) {
  return section->edits &&
         removed_before(section->edits, offset) != removed_before(section->edits, offset + 1);
}

static bool can_pack(const Link *link, const Section *section, u64 offset) {
  return link->synthesis->packed_relocs && !section->edits && !(section->marks & SECTION_SHRINKS) &&
         1ULL << section->alignment_log2 >= link->word_size && offset % link->word_size == 0;
}

static void add_relative(const Link *link, Source *source, u32 index, u64 offset, u32 limit) {
  U32Vec *list = can_pack(link, source->section, offset) ? &source->packed : &source->plain;
  if (!list->items)
    *list = (U32Vec){NEW_ARRAY(u32, limit), 0, limit};
  list->items[list->count++] = index;
}

static void classify_sites(const Link *link, const Section *section, FileRelocs *found) {
  Source source = {.section = section};
  u32 count = section->dynamic_sites[0];
  for (u32 i = 1; i <= count; i++) {
    const ElfReloc *reloc = &section->relocs[section->dynamic_sites[i]];
    switch (is_cut(section, reloc->offset) ? DYNAMIC_NOTHING
                                           : dynamic_site_kind(link, section, reloc)) {
    case DYNAMIC_NOTHING:
      break;
    case DYNAMIC_RELATIVE:
      add_relative(link, &source, section->dynamic_sites[i], reloc->offset, count);
      break;
    case DYNAMIC_INDIRECT:
      VEC_PUSH(found->indirect, (SiteRef){section, reloc});
      break;
    case DYNAMIC_SYMBOLIC:
      VEC_PUSH(found->symbolic, (LoaderReloc){section, reloc->offset,
                                              global_symbol(link, section->file, reloc->symbol),
                                              reloc->type, reloc->addend});
      break;
    }
  }
  if (source.plain.count || source.packed.count)
    VEC_PUSH(found->sources, source);
}

// ---- Tables apart ----

// Counts a section's relocations, and writes them if `out` is set.
static u32 put_diverted(const Link *link, const Section *section, u8 *out) {
  const DynamicTypes *types = &link->target->dynamic;
  u32 count = 0;
  for (u32 i = 1; section->dynamic_sites && i <= section->dynamic_sites[0]; i++) {
    const ElfReloc *site = &section->relocs[section->dynamic_sites[i]];
    DynamicKind kind = dynamic_site_kind(link, section, site);
    if (kind == DYNAMIC_NOTHING || is_cut(section, site->offset))
      continue;
    count++;
    if (!out)
      continue;
    ElfReloc reloc = site_reloc(link, section, site,
                                kind == DYNAMIC_RELATIVE ? types->relative : types->indirect);
    if (kind == DYNAMIC_SYMBOLIC)
      reloc =
          (ElfReloc){reloc.offset, site->type,
                     global_symbol(link, section->file, site->symbol)->dynamic_index, site->addend};
    out = put_loader_reloc(link, out, reloc);
  }
  return count;
}

static void write_diverted(const Link *link, const Section *table, UNUSED u32 part, u8 *out) {
  VEC_FOR_EACH (section, *(const SectionVec *)table->synthetic->context) {
    out += (u64)put_diverted(link, *section, out) * loader_reloc_size(link);
  }
}

Section *divert_loader_relocs(Link *link, Section *section, Section *table) {
  Synthesis *synthesis = link->synthesis;
  if (!table) {
    table = add_reloc_table(link, section->name, write_diverted);
    table->synthetic->context = NEW(SectionVec);
    VEC_PUSH(synthesis->diverted_relocs, table);
  }
  VEC_PUSH(*(SectionVec *)table->synthetic->context, section);
  *map_slot(&synthesis->loader_relocs->diverted, duplicate(&section, sizeof(Section *)),
            sizeof(Section *)) = table;
  return table;
}

static void size_diverted(const Link *link) {
  VEC_FOR_EACH (table, link->synthesis->diverted_relocs) {
    VEC_FOR_EACH (section, *(const SectionVec *)(*table)->synthetic->context) {
      (*table)->size += (u64)put_diverted(link, *section, NULL) * loader_reloc_size(link);
    }
  }
}

static bool is_diverted(const Link *link, Section *const *section) {
  const Map *diverted = &link->synthesis->loader_relocs->diverted;
  return diverted->count && map_get(diverted, section, sizeof(Section *));
}

// ---- Sizing ----

static void classify_file(Link *link, File *file) {
  FileRelocs *found = &link->synthesis->loader_relocs->files[file->rank];
  VEC_FOR_EACH (section, file->loader_sections) {
    if (!is_diverted(link, section))
      classify_sites(link, *section, found);
  }
  VEC_FOR_EACH (section, file->relative_sections) {
    if (is_diverted(link, section))
      continue;
    u32 *sites = (*section)->dynamic_sites;
    if (link->synthesis->packed_relocs)
      classify_sites(link, *section, found);
    else
      VEC_PUSH(found->sources, (Source){*section, .plain = {sites + 1, sites[0], sites[0]}});
  }
}

void size_loader_relocs(Link *link) {
  Synthesis *synthesis = link->synthesis;
  LoaderRelocs *state = synthesis->loader_relocs;
  state->files = NEW_ARRAY(FileRelocs, link->objects.count);
  for_each_object(link, classify_file);
  size_diverted(link);

  Source got = {.section = link->got};
  for (u32 i = 0; i < synthesis->got_words.count; i++) {
    if (synthesis->got_words.items[i].kind == WORD_RELATIVE)
      add_relative(link, &got, i, 0, synthesis->got_words.count);
  }
  VEC_PUSH(state->files[0].sources, got);

  for (u32 i = 0; i < link->objects.count; i++) {
    VEC_FOR_EACH (source, state->files[i].sources) {
      VEC_PUSH(state->sources, *source);
      synthesis->relative_count += source->plain.count;
      state->packed_count += source->packed.count;
    }
  }
  for (u32 i = 0; i < RELOC_TABLES && synthesis->relocs[i]; i++) {
    u64 count = state->other_counts[i] = list_other_relocs((Listing){link, i, .count = 0});
    count += i == RELOCS_MAIN ? synthesis->relative_count : 0;
    synthesis->relocs[i]->size = count * loader_reloc_size(link);
  }
  if (state->packed_count) {
    state->packed_addresses = NEW_ARRAY(u64, state->packed_count);
    synthesis->packed_relocs->size = link->word_size;
  }
}

// ---- What depends on addresses ----

// By the low half of the address, which is enough for all but the widest images.
static void sort_sources(LoaderRelocs *state) {
  u32 count = state->sources.count;
  u64 *order = NEW_ARRAY(u64, count);
  bool sorted = true;
  for (u32 i = 0; i < count; i++) {
    order[i] = state->sources.items[i].section->address << 32 | i;
    sorted &= !i || order[i - 1] < order[i];
  }
  if (sorted)
    return;
  sort_by_upper_half(order, count);
  Source *sources = NEW_ARRAY(Source, count);
  for (u32 i = 0; i < count; i++)
    sources[i] = state->sources.items[(u32)order[i]];
  state->sources.items = sources;
  state->sources.capacity = count;
}

static int compare_addresses(const void *a, const void *b, UNUSED const void *context) {
  return (get64(a) > get64(b)) - (get64(a) < get64(b));
}

static void list_packed_addresses(const Link *link, LoaderRelocs *state) {
  u64 *next = state->packed_addresses, previous = 0;
  bool sorted = true;
  sort_sources(state);
  VEC_FOR_EACH (source, state->sources) {
    VEC_FOR_EACH (index, source->packed) {
      *next = source_place(link, source->section, *index);
      sorted &= previous <= *next;
      previous = *next++;
    }
  }
  if (!sorted)
    sort(state->packed_addresses, state->packed_count, sizeof(u64), compare_addresses, NULL);
}

bool resize_packed_relocs(Link *link) {
  LoaderRelocs *state = link->synthesis->loader_relocs;
  if (!state->packed_count)
    return false;
  list_packed_addresses(link, state);
  u64 word_size = link->word_size, span = (8 * word_size - 1) * word_size;
  const u64 *at = state->packed_addresses, *end = at + state->packed_count;
  state->packed_words.count = 0;
  while (at < end) {
    VEC_PUSH(state->packed_words, *at);
    for (u64 base = *at++ + word_size;; base += span) {
      u64 bitmap = 0;
      for (; at < end && *at - base < span && !((*at - base) & (word_size - 1)); at++)
        bitmap |= 2ULL << ((*at - base) >> log2_ceil(word_size));
      if (!bitmap)
        break;
      VEC_PUSH(state->packed_words, bitmap | 1);
    }
  }
  Section *section = link->synthesis->packed_relocs;
  u64 before = section->size;
  section->size = MAX(before, state->packed_words.count * word_size);
  return section->size != before;
}

static void report_relative(const Link *link, const Section *section, const U32Vec *indexes) {
  VEC_FOR_EACH (index, *indexes) {
    ElfReloc reloc = relative_reloc(link, section, *index);
    const char *name =
        section == link->got
            ? display_name(link->synthesis->got_words.items[*index].symbol->name)
            : symbol_display_name(link, section->file, section->relocs[*index].symbol);
    report_note("%s (offset: 0x%llx, info: 0x%x, addend: 0x%llx) against '%s' for section '%s' in "
                "%s",
                link->target->table->relocs[reloc.type].name, reloc.offset, reloc.type,
                (u64)reloc.addend, name, section->name, section->file->elf.name);
  }
}

void finish_loader_relocs(Link *link) {
  LoaderRelocs *state = link->synthesis->loader_relocs;
  Section *section = link->synthesis->relocs[RELOCS_MAIN];
  sort_sources(state);
  VEC(u64) offsets = {0};
  u64 count = 0, part_end = 0;
  for (u32 i = 0; i <= state->sources.count; i++) {
    if (count >= part_end || i == state->sources.count) {
      VEC_PUSH(state->part_starts, i);
      VEC_PUSH(offsets, count * loader_reloc_size(link));
      part_end = count + RELOCS_PER_PART;
    }
    if (i < state->sources.count)
      count += state->sources.items[i].plain.count;
  }
  section->synthetic->part_count = offsets.count;
  VEC_PUSH(offsets, section->size);
  section->synthetic->part_offsets = offsets.items;

  if (link->options.z.report_relative_reloc) {
    VEC_FOR_EACH (source, state->sources) {
      report_relative(link, source->section, &source->plain);
      report_relative(link, source->section, &source->packed);
    }
  }
}
