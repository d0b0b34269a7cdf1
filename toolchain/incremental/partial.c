// A link of a few files by the ordinary passes. The state stands in for the passes that look at all
// files: it says which groups and definitions won, which sections live, and where each share lies.
#include "incremental/state.h"
#include "layout/layout.h"
#include "layout/shares.h"
#include "reduce/reduce.h"
#include "synth/synthesis.h"

enum { MAX_SHRINKING_ROUNDS = 16 };

typedef struct {
  Section *section;
  SavedPlace place;
} Placed;

typedef VEC(Placed) PlacedVec;

static const SavedFile *saved_file(const Partial *partial, const File *file) {
  return READ_ITEM(partial->state, partial->state->header->files,
                   partial->revisits.items[file->rank - 1].rank, SavedFile);
}

static const SavedSymbol *saved_symbol(const Partial *partial, u32 id) {
  return READ_ITEM(partial->state, partial->state->header->symbols, partial->saved_ids[id] - 1,
                   SavedSymbol);
}

static inline void require(bool condition, const File *file, const char *otherwise) {
  if (!condition)
    fatal("%s %s", file->elf.name, otherwise);
}

static Section *section_at(const Link *link, u64 address) {
  return duplicate(&(Section){.address = address, .live = 1, .file = link->internal, .name = ""},
                   sizeof(Section));
}

static Link *start_link(const Link *whole, const StateHeader *header) {
  Link *link = NEW(Link);
  *link = (Link){.options = whole->options,
                 .target = whole->target,
                 .container = whole->container,
                 .word_size = whole->word_size,
                 .is_pic = whole->is_pic,
                 .is_dynamic = header->is_dynamic,
                 .relax = whole->relax,
                 .max_page_size = whole->max_page_size,
                 .common_page_size = whole->common_page_size,
                 .tls = header->tls,
                 .tls_module_slot = header->tls_module_slot,
                 .synthesis = NEW(Synthesis)};
  link->script.force_common_allocation = whole->script.force_common_allocation;
  link->options.no_ld_generated_unwind_info = true;
  start_loader(link, whole->loader->hooks);
  link->loader->is_after_lto = true;
  link->got = section_at(link, header->got.address);
  link->got_base = section_at(link, header->got_base);
  VEC_PUSH(link->slots, (Slots){0});
  return link;
}

// ---- Symbols ----

static const char needs_whole_link[] = "can only be written by a whole link";
static const char other_shape[] = "has other symbols or sections than before";

// From the hash of a name to its entry.
static Map index_references(const Partial *partial, const File *file, const u32 *ids, u32 count) {
  Map references = {0};
  for (const u32 *entry = ids; entry < ids + count; entry++) {
    if (!(*entry & ID_IS_REFERENCE))
      continue;
    const SavedSymbol *symbol =
        READ_ITEM(partial->state, partial->state->header->symbols, *entry & ID_MASK, SavedSymbol);
    const u32 **slot = (const u32 **)map_slot(&references, &symbol->name_hash, sizeof(u32));
    require(!*slot || **slot == *entry, file, needs_whole_link);
    *slot = entry;
  }
  return references;
}

static void restore_resolution(const Partial *partial, File *file, const u64 *name_hashes) {
  const SavedFile *saved = saved_file(partial, file);
  u32 first = file->elf.first_global, count = file->elf.symbol_count - first;
  require(!saved->is_pinned && !file->loading->may_be_ir, file, needs_whole_link);
  require(count == saved->ids.count && file->groups.count == saved->groups.count, file,
          other_shape);
  const u8 *kept = READ_TABLE(partial->state, saved->groups, u8);
  for (u32 i = 0; i < file->groups.count; i++)
    file->groups.items[i].kept = kept[i];
  const u32 *ids = READ_TABLE(partial->state, saved->ids, u32), *end = ids + count;
  Map references = index_references(partial, file, ids, count);
  for (u32 i = 0; i < count; i++) {
    u32 id = file->symbol_ids[i], hash = (u32)name_hashes[id];
    while (ids < end && *ids & ID_IS_REFERENCE)
      ids++;
    const u32 *entry = is_reference(file, i) ? map_get(&references, &hash, sizeof hash)
                       : ids < end           ? ids++
                                             : NULL;
    require(entry, file, other_shape);
    partial->saved_ids[id] = (*entry & ID_MASK) + 1;
    if (*entry & ID_OWNS_SYMBOL) {
      Symbol *symbol = &partial->link->symbols[id];
      symbol->file = file;
      symbol->index = first + i;
      symbol->state = file->loading->mentions[i].state;
      symbol->value = file->elf.symbols[first + i].value;
    }
  }
}

// Stands for the files that are not read. The passes ask it only how visible an import is.
static File *make_absent_file(void) {
  ElfSymbol *records = NEW_ARRAY(ElfSymbol, 4);
  for (u8 i = 0; i < 4; i++)
    records[i].other = i;
  File *file = new_file(FILE_SHARED, "another file", (Bytes){0});
  file->elf.symbols = records;
  return file;
}

static void restore_symbols(const Partial *partial, u32 limit) {
  Link *link = partial->link;
  File *absent = make_absent_file();
  const Section *origin = section_at(link, 0);
  Section *home = section_at(link, 0);
  link->symbol_traits = NEW_ARRAY(u8, limit);
  for (u32 id = 0; id < limit; id++) {
    if (!partial->saved_ids[id])
      continue;
    Symbol *symbol = &link->symbols[id];
    const SavedSymbol *saved = saved_symbol(partial, id);
    symbol->flags = saved->flags;
    symbol->state = saved->state;
    symbol->type = saved->type;
    symbol->other = saved->other;
    symbol->needs = saved->needs;
    symbol->traits = link->symbol_traits[id] = saved->traits;
    if (saved->slots) {
      const SavedSlots *from =
          READ_ITEM(partial->state, partial->state->header->slots, saved->slots, SavedSlots);
      Slots *slots = symbol_slots(link, symbol);
      memcpy(slots->got, from->got, sizeof from->got);
      slots->plt = from->has_plt ? section_at(link, from->plt) : NULL;
    }
    if (symbol->file)
      continue;
    if (saved->has_section && home->flags != saved->section_flags)
      (home = duplicate(origin, sizeof *origin))->flags = saved->section_flags;
    symbol->file = absent;
    symbol->index = saved->other & 3;
    symbol->section = saved->has_section ? home : NULL;
    symbol->value = saved->address;
  }
}

// ---- Sections ----

static OutputSection **restore_outputs(const Partial *partial) {
  State *state = partial->state;
  Table table = state->header->outputs;
  const SavedOutput *saved = READ_TABLE(state, table, SavedOutput);
  OutputSection **outputs = NEW_ARRAY(OutputSection *, table.count);
  for (u32 i = 1; i < table.count; i++) {
    OutputSection *output = outputs[i] = NEW(OutputSection);
    *output = (OutputSection){.name = READ_TABLE(state, saved[i].name, char),
                              .type = saved[i].type,
                              .index = i,
                              .flags = saved[i].flags,
                              .address = saved[i].address,
                              .size = saved[i].size,
                              .offset = saved[i].offset};
    if (saved[i].fill.count)
      VEC_PUSH(output->fills,
               (Fill){0, {READ_TABLE(state, saved[i].fill, u8), saved[i].fill.count}});
    VEC_PUSH(partial->link->outputs, output);
  }
  return outputs;
}

static const u32 *restore_merge_map(const Link *link, Section *section, u64 address,
                                    const u32 *saved) {
  u64 word_count = merge_word_count(section);
  MergeMap *map = section->merge = NEW(MergeMap);
  *map =
      (MergeMap){section_at(link, address), NEW_ARRAY(MergeWord, word_count), saved + word_count};
  map->carrier->output = section->output;
  u32 rank = 0;
  for (u64 i = 0; i < word_count; i++) {
    map->words[i] = (MergeWord){saved[i], rank};
    rank += (u32)__builtin_popcount(saved[i]);
  }
  return map->shifts + rank;
}

static void restore_places(const Partial *partial, const File *file, OutputSection **outputs,
                           PlacedVec *placed) {
  const SavedFile *saved = saved_file(partial, file);
  const SavedPlace *places = READ_TABLE(partial->state, saved->places, SavedPlace);
  const u32 *merges = READ_TABLE(partial->state, saved->merges, u32);
  for (u32 i = 0; i < file->sections.count; i++) {
    Section *section = file->sections.items[i];
    section->live = places[i].kind != PLACE_NONE;
    section->output = outputs[places[i].output];
    if (places[i].kind == PLACE_MERGED)
      merges = restore_merge_map(partial->link, section, places[i].address, merges);
    else if (section->live)
      VEC_PUSH(*placed, (Placed){section, places[i]});
  }
}

// Equal for the members of one share.
static int compare_places(const void *a, const void *b, UNUSED const void *context) {
  const Placed *x = a, *y = b;
  const u64 left[] = {x->place.output, x->place.address, x->place.room, x->place.kind};
  const u64 right[] = {y->place.output, y->place.address, y->place.room, y->place.kind};
  for (u32 i = 0; i < LENGTH(left); i++)
    if (left[i] != right[i])
      return left[i] < right[i] ? -1 : 1;
  return 0;
}

// A section outside any share is one of its own, without a filler.
static void form_shares(const Partial *partial, PlacedVec *placed) {
  sort(placed->items, placed->count, sizeof(Placed), compare_places, NULL);
  Section **members = NEW_ARRAY(Section *, 2 * (size_t)placed->count + 1);
  for (u32 begin = 0, end = 0; begin < placed->count; begin = end) {
    const Placed *first = &placed->items[begin];
    Share share = {members, 0, NULL, 0, 0};
    do
      members[share.count++] = placed->items[end++].section;
    while (end < placed->count && first->place.kind == PLACE_IN_SHARE &&
           !compare_places(first, &placed->items[end], NULL));
    if (first->place.kind == PLACE_IN_SHARE) {
      share = make_share(partial->link, members, share.count);
      members[share.count] = share.filler;
    }
    require(members[0]->alignment_log2 == first->place.alignment_log2 ||
                members[0]->marks & (SECTION_EH_FRAME | SECTION_COMMON),
            first->section->file, "has a section with another alignment than before");
    share.room = first->place.room;
    share.first_address = first->place.address;
    VEC_PUSH(partial->shares->all, share);
    for (u32 i = 0; i < share.count + !!share.filler; i++)
      VEC_PUSH(first->section->output->members, members[i]);
    members += share.count + !!share.filler;
  }
}

// Only the last .eh_frame of all keeps its end marker.
static void trim_frames(const Partial *partial) {
  Link *link = partial->link;
  create_unwind_sections(link);
  Section *next = section_at(link, ~0ULL);
  next->marks = SECTION_EH_FRAME;
  OutputSection *extended = NULL;
  VEC_FOR_EACH (share, partial->shares->all) {
    const Section *section = share->members[0];
    if (section->marks & SECTION_EH_FRAME)
      extended = saved_file(partial, section->file)->ends_frames ? NULL : section->output;
  }
  if (extended)
    VEC_PUSH(extended->members, next);
  size_unwind_sections(link);
  if (extended)
    extended->members.count--;
  if (frame_header(link))
    frame_header(link)->address = partial->state->header->frame_header.address;
}

static void address_shares(const Partial *partial) {
  VEC_FOR_EACH (share, partial->shares->all) {
    u64 offset = 0;
    for (u32 i = 0; i < share->count; i++) {
      Section *section = share->members[i];
      offset = align_up(offset, 1ULL << section->alignment_log2);
      section->address = share->first_address + offset;
      offset += section->size;
    }
    if (share->filler) {
      resize_filler(share);
      share->filler->address = share->first_address + offset;
    }
  }
}

static void require_room(const Share *share, u64 size) {
  const Section *first = share->members[0];
  if (size != share->room)
    fatal("%s needs %llu bytes of room in %s, not %llu", first->file->elf.name, size,
          first->output->name, share->room);
}

static void lay_out(const Partial *partial) {
  Link *link = partial->link;
  VEC_FOR_EACH (share, partial->shares->all) {
    Share trial = *share;
    if (share->filler)
      choose_room(&trial);
    require_room(share, trial.room);
  }
  address_shares(partial);
  for (u32 round = 0; shrink_sections(link); round++) {
    if (round == MAX_SHRINKING_ROUNDS)
      fatal("alignment padding does not settle");
    address_shares(partial);
  }
  VEC_FOR_EACH (share, partial->shares->all) {
    if (!share->filler)
      require_room(share, share->members[0]->size);
  }
  place_veneers(link, 0);
}

static void refuse_reference(UNUSED const Link *link, const Section *section,
                             UNUSED const ElfReloc *reloc) {
  if (!(section->marks & SECTION_EH_FRAME))
    fatal("%s has a reference that may draw a message", section->file->elf.name);
}

Partial link_partially(const Link *whole, State *state, RevisitVec revisits) {
  Partial partial = {start_link(whole, state->header), state, revisits, NEW(Shares), NULL};
  Link *link = partial.link;
  FileVec files = {0};
  VEC_FOR_EACH (revisit, revisits) {
    File *file = new_file(FILE_OBJECT, revisit->path, revisit->bytes);
    file->archive = revisit->is_archived ? "" : NULL;
    file->rank = link->objects.count;
    VEC_PUSH(files, file);
    VEC_PUSH(link->objects, file);
  }
  parse_objects(link, &files);
  VEC_FOR_EACH (file, files) {
    need_object(link, *file);
  }
  partial.saved_ids = NEW_ARRAY(u32, symbol_id_limit(link));
  u32 limit = symbol_id_limit(link);
  const u64 *name_hashes = hash_symbol_names(link);
  VEC_FOR_EACH (file, files) {
    restore_resolution(&partial, *file, name_hashes);
  }
  create_sections(link, split_frames);
  VEC_FOR_EACH (file, files) {
    const SavedFile *saved = saved_file(&partial, *file);
    require((*file)->sections.count == saved->places.count &&
                (!revisits.items[(*file)->rank - 1].has_changed ||
                 same_digest(saved->shape, digest_shape(link, *file, name_hashes))),
            *file, other_shape);
  }

  restore_symbols(&partial, limit);
  if (link->target->prepare)
    link->target->prepare(link);
  link->elf_flags = state->header->elf_flags;
  OutputSection **outputs = restore_outputs(&partial);
  PlacedVec placed = {0};
  VEC_FOR_EACH (file, files) {
    restore_places(&partial, *file, outputs, &placed);
  }
  form_shares(&partial, &placed);
  link->note_reference = refuse_reference;
  for_each_object(link, scan_file);
  trim_frames(&partial);
  lay_out(&partial);
  compute_symbol_values(link);
  VEC_FOR_EACH (file, files) {
    require(!is_pinned(link, *file), *file, needs_whole_link);
    require(!revisits.items[(*file)->rank - 1].has_changed ||
                same_digest(saved_file(&partial, *file)->influence,
                            digest_influence(link, *file, name_hashes)),
            *file, "keeps other sections alive or needs other tables than before");
  }
  finish_unwind_sections(link);
  return partial;
}
