// Lists the bytes of the old output that a partial link replaces: its files' shares, and their
// entries in the tables that all files share.
#include "incremental/state.h"
#include "layout/shares.h"
#include "synth/synthesis.h"
#include "write/render.h"

enum { FRAME_TABLE_OFFSET = 12, FRAME_ROW_SIZE = 8 };

typedef struct {
  const Partial *partial;
  const Link *link;
  const StateHeader *header;
  Bytes old;
  const u8 *has_moved;
  ChangeVec found[MAX_THREADS];
} Patcher;

// `data` stays alive.
static void change(Patcher *patcher, u64 offset, const void *data, u64 size) {
  if (offset > patcher->old.size || size > patcher->old.size - offset)
    fatal("the state is damaged");
  if (size && memcmp(patcher->old.data + offset, data, size) != 0)
    VEC_PUSH(patcher->found[thread_index()], (Change){offset, {data, size}});
}

static void change_word(Patcher *patcher, u64 offset, u64 value) {
  change(patcher, offset, duplicate(&value, sizeof value), patcher->link->word_size);
}

static bool has_changed(const Patcher *patcher, const File *file) {
  return patcher->partial->revisits.items[file->rank - 1].has_changed;
}

// ---- Relative relocations ----

// They are in the order of their addresses. Those that RELR packs keep their addends in place.
static void correct_relative(Patcher *patcher, u64 address, u64 value) {
  const Link *link = patcher->link;
  SavedTable table = patcher->header->relative_relocs;
  u64 size = loader_reloc_size(link), count = table.size / size, index = 0;
  const u8 *records = patcher->old.data + table.offset;
  if (link->target->implicit_addends)
    return;
  index = BISECT(at, (u32)count, get_bytes(records + at * size, link->word_size) < address);
  if (index == count || get_bytes(records + index * size, link->word_size) != address)
    for (index = 0; index < count && get_bytes(records + index * size, link->word_size) != address;)
      index++;
  if (index < count)
    change_word(patcher, table.offset + index * size + 2ULL * link->word_size, value);
  else if (!patcher->header->has_packed_relocs)
    fatal("the loader's relocations are not where they were");
}

static void correct_sites(Patcher *patcher, const Section *section) {
  for (u32 i = 1; section->dynamic_sites && i <= section->dynamic_sites[0]; i++) {
    const ElfReloc *reloc = &section->relocs[section->dynamic_sites[i]];
    if (dynamic_site_kind(patcher->link, section, reloc) != DYNAMIC_RELATIVE)
      continue;
    Site site = site_at(patcher->link, section, reloc);
    correct_relative(patcher, site.place, site.value + (u64)site.addend);
  }
}

// ---- Shares ----

static bool uses_moved_symbol(const Patcher *patcher, const Share *share) {
  for (u32 m = 0; m < share->count; m++) {
    const Section *section = share->members[m];
    const File *file = section->file;
    u32 first = file->elf.first_global, count = file->elf.symbol_count - first;
    for (u32 i = 0; i < section->reloc_count; i++) {
      u32 global = section->relocs[i].symbol - first;
      if (global < count &&
          patcher->has_moved[patcher->partial->saved_ids[file->symbol_ids[global]] - 1])
        return true;
    }
  }
  return false;
}

static void patch_share(void *context, u32 index) {
  Patcher *patcher = context;
  const Share *share = &patcher->partial->shares->all.items[index];
  OutputSection output = *share->members[0]->output;
  if (!share->room || output.type == SHT_NOBITS ||
      !(has_changed(patcher, share->members[0]->file) || uses_moved_symbol(patcher, share)))
    return;
  u32 count = share->count + !!share->filler;
  output.members = (SectionVec){share->members, count, count};
  u64 offset = share->first_address - output.address;
  u8 *out = (u8 *)allocate(share->room + 2 * (size_t)RENDER_SLACK) + RENDER_SLACK;
  render_stretch(patcher->link,
                 &(Stretch){&output, {offset, 0, 0}, {offset + share->room, count, 0}}, out);
  // Compared a block at a time, so that only the blocks that differ are written and hashed.
  for (u64 done = 0; done < share->room; done += OUTPUT_BLOCK)
    change(patcher, output.offset + offset + done, out + done,
           MIN(OUTPUT_BLOCK, share->room - done));
  for (u32 i = 0; i < share->count; i++)
    correct_sites(patcher, share->members[i]);
}

// ---- The search table of .eh_frame_hdr ----

// How many rows describe functions below the address.
static u64 rows_below(const u8 *rows, u64 count, i64 distance) {
  return BISECT(at, (u32)count, (i32)get32(rows + (u64)at * FRAME_ROW_SIZE) < distance);
}

static void patch_frame_table(Patcher *patcher) {
  const Section *section = frame_header(patcher->link);
  SavedTable table = patcher->header->frame_header;
  if (table.size <= FRAME_TABLE_OFFSET || !section || section->size <= FRAME_TABLE_OFFSET)
    return;
  u8 *fresh = allocate(section->size);
  section->synthetic->write(patcher->link, section, 0, fresh);
  fresh += FRAME_TABLE_OFFSET;
  const u8 *old = patcher->old.data + table.offset + FRAME_TABLE_OFFSET;
  u64 fresh_count = (section->size - FRAME_TABLE_OFFSET) / FRAME_ROW_SIZE, placed = 0;
  u64 old_count = (table.size - FRAME_TABLE_OFFSET) / FRAME_ROW_SIZE;
  VEC_FOR_EACH (share, patcher->partial->shares->all) {
    if (!(share->members[0]->output->flags & SHF_ALLOC))
      continue;
    i64 begin = sign_extend(share->first_address - table.address, 8 * patcher->link->word_size);
    i64 end = begin + (i64)share->room;
    u64 from = rows_below(fresh, fresh_count, begin), to = rows_below(old, old_count, begin);
    u64 count = rows_below(fresh, fresh_count, end) - from;
    if (count != rows_below(old, old_count, end) - to)
      break;
    change(patcher, table.offset + FRAME_TABLE_OFFSET + to * FRAME_ROW_SIZE,
           fresh + from * FRAME_ROW_SIZE, count * FRAME_ROW_SIZE);
    placed += count;
  }
  if (placed != fresh_count)
    fatal("the unwind table has other rows than before");
}

// ---- Symbol tables and the GOT ----

static void correct_record(Patcher *patcher, SavedTable table, u32 index, const Symbol *symbol) {
  u32 word_size = patcher->link->word_size;
  if (!index || !table.size)
    return;
  ElfSymbol record = global_record(patcher->link, symbol).elf;
  u64 offset = table.offset + (u64)index * elf_symbol_size(word_size) + word_size;
  change_word(patcher, offset, record.value);
  change_word(patcher, offset + word_size, record.size);
}

static void correct_symbol(Patcher *patcher, const Symbol *symbol) {
  const Link *link = patcher->link;
  const StateHeader *header = patcher->header;
  u32 id = patcher->partial->saved_ids[symbol - link->symbols] - 1;
  const SavedSymbol *saved = READ_ITEM(patcher->partial->state, header->symbols, id, SavedSymbol);
  correct_record(patcher, header->symbol_table, saved->output_index, symbol);
  correct_record(patcher, header->dynamic_symbols, saved->dynamic_index, symbol);
  if (!patcher->has_moved[id] || !(symbol->needs & NEEDS_GOT) || symbol->traits & TRAIT_PREEMPTIBLE)
    return;
  u32 slot = link->slots.items[symbol->slots].got[SLOT_GOT];
  u64 address = symbol_address(link, symbol);
  if (get_bytes(patcher->old.data + header->got.offset + slot, link->word_size) || !link->is_pic)
    change_word(patcher, header->got.offset + slot, address);
  if (link->is_pic)
    correct_relative(patcher, header->got.address + slot, address);
}

static void patch_symbols(void *context, u32 index) {
  Patcher *patcher = context;
  const StateHeader *header = patcher->header;
  const Revisit *revisit = &patcher->partial->revisits.items[index];
  File *file = patcher->link->objects.items[index + 1];
  if (!revisit->has_changed)
    return;
  for (u32 i = file->elf.first_global; i < file->elf.symbol_count; i++) {
    const Symbol *symbol = global_symbol(patcher->link, file, i);
    if (symbol_belongs_to(symbol, file, i) && symbol->section && symbol->section->live)
      correct_symbol(patcher, symbol);
  }
  LocalSymbols old =
      READ_ITEM(patcher->partial->state, header->files, revisit->rank, SavedFile)->locals;
  Bytes records, names;
  if (!render_local_symbols(patcher->partial->link, file, old, &records, &names))
    fatal("%s has other local symbols than before", file->elf.name);
  change(patcher,
         header->symbol_table.offset + (u64)old.first * elf_symbol_size(patcher->link->word_size),
         records.data, records.size);
  change(patcher, header->symbol_names.offset + old.names_offset, names.data, names.size);
}

ChangeVec list_changes(const Partial *partial, Bytes old, const u8 *has_moved) {
  Patcher patcher = {partial, partial->link, partial->state->header, old, .has_moved = has_moved};
  parallel_for(partial->shares->all.count, patch_share, &patcher);
  parallel_for(partial->revisits.count, patch_symbols, &patcher);
  patch_frame_table(&patcher);
  for (u32 i = 1; i < thread_count(); i++) {
    VEC_FOR_EACH (item, patcher.found[i]) {
      VEC_PUSH(patcher.found[0], *item);
    }
  }
  return patcher.found[0];
}
