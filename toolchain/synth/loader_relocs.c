// .rela.dyn and .relr.dyn: what the loader must do to the image.
//
// Relative relocations come first, in address order, as the loader has a fast loop for them. Those
// that name a symbol follow, grouped by it, since the loader remembers its last look-up. IFUNCs
// come last, so that their resolvers run in a relocated image. RELR packs the relative ones: an
// even word is an address, and an odd word is a bitmap of the words that follow.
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
  VEC(Source) sources; // in address order, once that is known
  u32 symbolic_count;
  u32 packed_count;
  U32Vec part_starts; // in `sources`; one more part holds the relocations that are not relative
  u64 *packed_addresses;
  VEC(u64) packed_words;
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
    if (link->synthesis->got_words.items[i].kind != WORD_RESOLVER)
      continue;
    count++;
    if (out)
      out = put_loader_reloc(link, out, got_reloc(link, i));
  }
  return count;
}

static bool is_lookup(const GotWord *word) {
  return word->type && word->kind != WORD_RESOLVER;
}

static ElfReloc *place_relocs(const LoaderRelocVec *relocs, ElfReloc *out) {
  VEC_FOR_EACH (reloc, *relocs) {
    *out++ = (ElfReloc){section_address(reloc->section, reloc->offset), reloc->type,
                        reloc->symbol->dynamic_index, reloc->addend};
  }
  return out;
}

static u8 *put_symbolic_relocs(const Link *link, u8 *out) {
  const Synthesis *synthesis = link->synthesis;
  u32 count = synthesis->loader_relocs->symbolic_count;
  ElfReloc *relocs = NEW_ARRAY(ElfReloc, count), *next = relocs;
  for (u32 i = 0; i < synthesis->got_words.count; i++)
    if (is_lookup(&synthesis->got_words.items[i]))
      *next++ = got_reloc(link, i);
  for (u32 i = 0; i < link->objects.count; i++)
    next = place_relocs(&synthesis->loader_relocs->files[i].symbolic, next);
  u32 sorted_count = (u32)(next - relocs);
  place_relocs(&synthesis->copy_relocs, next);

  u64 *order = NEW_ARRAY(u64, count);
  for (u32 i = 0; i < count; i++)
    order[i] = (u64)relocs[i].symbol << 32 | i;
  if (!link->options.z.nocombreloc)
    sort_by_upper_half(order, sorted_count);
  for (u32 i = 0; i < count; i++)
    out = put_loader_reloc(link, out, relocs[(u32)order[i]]);
  return out;
}

static void write_relocs(const Link *link, UNUSED const Section *section, u32 part, u8 *out) {
  const LoaderRelocs *state = link->synthesis->loader_relocs;
  if (part + 1 < state->part_starts.count) {
    for (u32 i = state->part_starts.items[part]; i < state->part_starts.items[part + 1]; i++) {
      const Source *source = &state->sources.items[i];
      VEC_FOR_EACH (index, source->plain) {
        out = put_loader_reloc(link, out, relative_reloc(link, source->section, *index));
      }
    }
    return;
  }
  out = put_symbolic_relocs(link, out);
  out += (u64)put_got_indirect_relocs(link, out) * loader_reloc_size(link);
  u32 type = link->target->dynamic.indirect;
  for (u32 i = 0; i < link->objects.count; i++) {
    VEC_FOR_EACH (site, state->files[i].indirect) {
      out = put_loader_reloc(link, out, site_reloc(link, site->section, site->reloc, type));
    }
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
  synthesis->relocs = add_reloc_table(link, ".dyn", write_relocs);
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

static void classify_file(Link *link, File *file) {
  FileRelocs *found = &link->synthesis->loader_relocs->files[file->rank];
  VEC_FOR_EACH (section, file->sections) {
    if ((*section)->dynamic_sites && (*section)->live && !(*section)->leader)
      classify_sites(link, *section, found);
  }
}

void size_loader_relocs(Link *link) {
  Synthesis *synthesis = link->synthesis;
  LoaderRelocs *state = synthesis->loader_relocs;
  state->files = NEW_ARRAY(FileRelocs, link->objects.count);
  for_each_object(link, classify_file);

  Source got = {.section = link->got};
  state->symbolic_count = synthesis->copy_relocs.count;
  for (u32 i = 0; i < synthesis->got_words.count; i++) {
    state->symbolic_count += is_lookup(&synthesis->got_words.items[i]);
    if (synthesis->got_words.items[i].kind == WORD_RELATIVE)
      add_relative(link, &got, i, 0, synthesis->got_words.count);
  }
  VEC_PUSH(state->files[0].sources, got);

  u64 indirect_count = put_got_indirect_relocs(link, NULL);
  for (u32 i = 0; i < link->objects.count; i++) {
    state->symbolic_count += state->files[i].symbolic.count;
    indirect_count += state->files[i].indirect.count;
    VEC_FOR_EACH (source, state->files[i].sources) {
      VEC_PUSH(state->sources, *source);
      synthesis->relative_count += source->plain.count;
      state->packed_count += source->packed.count;
    }
  }
  synthesis->relocs->size = (indirect_count + synthesis->relative_count + state->symbolic_count) *
                            loader_reloc_size(link);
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
  Section *section = link->synthesis->relocs;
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
