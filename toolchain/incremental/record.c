// Saves what a whole link decided, in the form that a relink reads.
#include "incremental/state.h"
#include "layout/shares.h"
#include "model/veneer.h"
#include "synth/synthesis.h"
#include "write/write.h"

enum { ITEMS_PER_TASK = 4096, BLOCKS_PER_TASK = 16 };

typedef struct {
  Link *link;
  OutputFile *output;
  StateHeader header;
  u8 *body;
  VEC(Change) copies; // go into the body once it exists
  SavedInput *inputs;
  MemberVec *members; // per input
  Map input_indexes;
  SavedFile *files; // per object
  Digest *blocks;
  const u64 *name_hashes;
} Recorder;

static Table reserve(Recorder *recorder, u64 count, size_t item_size) {
  Table table = {recorder->header.body_size, count};
  recorder->header.body_size += align_up(count * item_size, sizeof(u64));
  return table;
}

static Table store(Recorder *recorder, const void *items, u64 count, size_t item_size) {
  Table table = reserve(recorder, count, item_size);
  if (count)
    VEC_PUSH(recorder->copies, (Change){table.offset, {items, count * item_size}});
  return table;
}

static Table store_text(Recorder *recorder, const char *text) {
  return store(recorder, text, strlen(text) + 1, 1);
}

// Why every link must be a whole one, or NULL.
static const char *find_obstacle(const Link *link) {
  const Options *options = &link->options;
  if (link->loader->has_ir)
    return "the link uses LTO";
  if (options->icf || options->emit_relocs || options->gdb_index ||
      options->compress_debug_sections || options->symbol_ordering_file ||
      options->non_contiguous_regions || options->z.nocombreloc || options->z.unique_symbol ||
      options->retain_symbols_file || link->synthesis->diverted_relocs.count ||
      link->script.no_cross_refs.count)
    return "an option makes every part of the output depend on all files";
  if (options->map_path || link->script.map_path || options->cref || options->map_json ||
      options->size_report || options->why_extract || options->why_live.count ||
      options->out_implib || options->reproduce || options->print_memory_usage || options->trace ||
      options->verbose)
    return "a report needs the whole link";
  if (link->needs & (LINK_HAS_STABS | LINK_USES_SIZES) || errors_reported() ||
      link->outputs.count >= SHN_LORESERVE || (link->veneers && link->veneers->thunks.count))
    return "the output has thunks, STABS, size relocations or too many sections";
  VEC_FOR_EACH (file, link->objects) {
    if ((*file)->loading->has_unloaded_groups)
      return "the objects share debug data through groups";
  }
  return NULL;
}

// ---- Inputs ----

static void describe_input(void *context, u32 index) {
  const Recorder *recorder = context;
  const InputFile *input = opened_inputs()->items[index];
  SavedInput *saved = &recorder->inputs[index];
  Bytes bytes = {input->data, input->size};
  saved->stamp = trusted_stamp(recorder->link, input);
  saved->contents = digest_input(recorder->link, input);
  if (is_archive(bytes))
    saved->index = digest_archive(input, recorder->header.names_matter, &recorder->members[index]);
  if (recorder->link->loader->has_peeked)
    saved->index = (Digest){0};
}

static void record_inputs(Recorder *recorder) {
  const InputFileVec *opened = opened_inputs();
  const Incremental *incremental = recorder->link->incremental;
  recorder->inputs = NEW_ARRAY(SavedInput, opened->count);
  recorder->members = NEW_ARRAY(MemberVec, opened->count);
  parallel_for(opened->count, describe_input, recorder);
  for (u32 i = 0; i < opened->count; i++) {
    const char *path = opened->items[i]->path;
    recorder->inputs[i].path = store_text(recorder, path);
    *map_slot(&recorder->input_indexes, path, strlen(path)) = &recorder->inputs[i];
  }
  recorder->header.inputs = store(recorder, recorder->inputs, opened->count, sizeof(SavedInput));
  recorder->header.listed_input_count = incremental->listed_input_count;
  Buffer misses = {0};
  for (u32 i = incremental->listed_miss_count; i < missed_inputs()->count; i++)
    buffer_printf(&misses, "%s%c", missed_inputs()->items[i], 0);
  recorder->header.misses = store(recorder, misses.data, misses.size, 1);
}

// ---- Objects ----

static u32 member_position(const MemberVec *members, const u8 *data) {
  return BISECT(at, members->count, members->items[at].bytes.data <= data);
}

static u32 piece_count(const Section *section) {
  return merged_piece(section->merge, section->input_size - 1) + 1 - section->merge->words->rank;
}

static void describe_file(void *context, u32 rank) {
  const Recorder *recorder = context;
  const Link *link = recorder->link;
  const File *file = link->objects.items[rank];
  SavedFile *saved = &recorder->files[rank];
  if (file == link->internal)
    return;
  const char *container = file->loading->container;
  const SavedInput *input = map_get(&recorder->input_indexes, container, strlen(container));
  saved->input = (u32)(input - recorder->inputs);
  saved->member = member_position(&recorder->members[saved->input], file->elf.bytes.data);
  saved->is_archived = file->archive != NULL;
  saved->contents = saved->member ? digest_contents(file->elf.bytes) : input->contents;
  saved->shape = digest_shape(link, file, recorder->name_hashes);
  saved->influence = digest_influence(link, file, recorder->name_hashes);
  saved->is_pinned = is_pinned(link, file);
  saved->locals = file->written_locals;
  VEC_FOR_EACH (section, file->sections) {
    if ((*section)->merge)
      saved->merges.count += merge_word_count(*section) + piece_count(*section);
  }
}

static u32 *put_merge_map(const Section *section, u32 *out) {
  const MergeMap *map = section->merge;
  for (u64 i = 0; i < merge_word_count(section); i++)
    *out++ = map->words[i].starts;
  memcpy(out, map->shifts + map->words->rank, piece_count(section) * sizeof(u32));
  return out + piece_count(section);
}

static void fill_file(void *context, u32 rank) {
  const Recorder *recorder = context;
  const File *file = recorder->link->objects.items[rank];
  const SavedFile *saved = &recorder->files[rank];
  u32 *ids = (u32 *)(recorder->body + saved->ids.offset), first = file->elf.first_global;
  for (u32 i = 0; i < saved->ids.count; i++) {
    bool owns = may_define(file, i) &&
                symbol_belongs_to(&recorder->link->symbols[file->symbol_ids[i]], file, first + i);
    ids[i] = file->symbol_ids[i] | (owns ? ID_OWNS_SYMBOL : 0) |
             (is_reference(file, i) ? ID_IS_REFERENCE : 0);
  }
  for (u32 i = 0; i < saved->groups.count; i++)
    recorder->body[saved->groups.offset + i] = file->groups.items[i].kept;
  SavedPlace *places = (SavedPlace *)(recorder->body + saved->places.offset);
  u32 *merges = (u32 *)(recorder->body + saved->merges.offset);
  for (u32 i = 0; i < saved->places.count; i++) {
    const Section *section = file->sections.items[i];
    if (section->live && section->output)
      places[i] =
          (SavedPlace){section->merge ? section->merge->carrier->address : section->address,
                       (u32)section->size, (u16)section->output->index,
                       section->merge ? PLACE_MERGED : PLACE_FIXED, section->alignment_log2};
    if (section->merge)
      merges = put_merge_map(section, merges);
  }
}

static void fill_shares(void *context, u32 begin, u32 end) {
  const Recorder *recorder = context;
  const Link *link = recorder->link;
  for (const Share *share = link->shares->all.items + begin; begin < end; begin++, share++) {
    const Section *first = share->members[0];
    const File *file = first->file;
    SavedFile *saved = &recorder->files[file->rank];
    SavedPlace *places = (SavedPlace *)(recorder->body + saved->places.offset);
    for (u32 i = 0; i < share->count; i++)
      places[share->members[i] - file->sections.items[0]] =
          (SavedPlace){first->address, (u32)share->room, (u16)first->output->index, PLACE_IN_SHARE,
                       first->alignment_log2};
    // Veneers stay from round to round, so they depend on where the code was before.
    if (share->room > UINT32_MAX || (link->target->veneers && first->flags & SHF_EXECINSTR &&
                                     share->first_address != first->address))
      ATOMIC_STORE(&saved->is_pinned, true);
  }
}

static void mark_last_frames(const Recorder *recorder, const OutputSection *output) {
  for (u32 i = output->members.count; i-- > 0;) {
    if (output->members.items[i]->marks & SECTION_EH_FRAME) {
      recorder->files[output->members.items[i]->file->rank].ends_frames = true;
      return;
    }
  }
}

static void record_files(Recorder *recorder) {
  const Link *link = recorder->link;
  recorder->files = NEW_ARRAY(SavedFile, link->objects.count);
  recorder->name_hashes = hash_symbol_names(link);
  parallel_for(link->objects.count, describe_file, recorder);
  // A search for a symbol's users reads all of the ids, so they lie together.
  for (u32 i = 1; i < link->objects.count; i++) {
    const ElfFile *elf = &link->objects.items[i]->elf;
    recorder->files[i].ids = reserve(recorder, elf->symbol_count - elf->first_global, sizeof(u32));
  }
  for (u32 i = 1; i < link->objects.count; i++) {
    const File *file = link->objects.items[i];
    SavedFile *saved = &recorder->files[i];
    saved->places = reserve(recorder, file->sections.count, sizeof(SavedPlace));
    saved->groups = reserve(recorder, file->groups.count, 1);
    saved->merges = reserve(recorder, saved->merges.count, sizeof(u32));
  }
  recorder->header.files = store(recorder, recorder->files, link->objects.count, sizeof(SavedFile));
}

// ---- Symbols and the layout ----

static void fill_symbols(void *context, u32 begin, u32 end) {
  const Recorder *recorder = context;
  const Link *link = recorder->link;
  SavedSymbol *saved = (SavedSymbol *)(recorder->body + recorder->header.symbols.offset);
  for (u32 id = begin; id < end; id++) {
    const Symbol *symbol = &link->symbols[id];
    if (id + 16 < end && symbol[16].section)
      __builtin_prefetch(&symbol[16].section->flags);
    if (!(symbol->flags & SYMBOL_MENTIONED))
      continue;
    bool is_imported = symbol->state == SYMBOL_SHARED;
    saved[id] =
        (SavedSymbol){symbol->needs & NEEDS_CANONICAL_PLT ? symbol_definition_address(symbol)
                                                          : link->symbol_values[id],
                      symbol->flags,
                      (u32)recorder->name_hashes[id],
                      symbol->section ? symbol->section->flags : 0,
                      symbol->dynamic_index,
                      symbol->output_index,
                      symbol->slots,
                      symbol->state,
                      symbol->type,
                      is_imported ? symbol->file->elf.symbols[symbol->index].other : symbol->other,
                      symbol->traits,
                      symbol->needs,
                      symbol->section != NULL};
  }
}

static SavedTable locate(const Section *section) {
  const OutputSection *output = section && section->live ? section->output : NULL;
  if (!output || !output->index || output->type == SHT_NOBITS)
    return (SavedTable){section ? section->address : 0, 0, 0};
  return (SavedTable){section->address, output->offset + section->address - output->address,
                      section->size};
}

static void record_tables(Recorder *recorder) {
  const Link *link = recorder->link;
  const Synthesis *synthesis = link->synthesis;
  StateHeader *header = &recorder->header;
  header->got = locate(link->got);
  header->relative_relocs = locate(synthesis->relocs[0]);
  header->relative_relocs.size =
      MIN(header->relative_relocs.size, (u64)synthesis->relative_count * loader_reloc_size(link));
  header->frame_header = locate(frame_header(link));
  header->dynamic_symbols = locate(synthesis->dynamic_symbols);
  header->tls = link->tls;
  header->got_base = link->got_base->address;
  header->tls_module_slot = link->tls_module_slot;
  header->elf_flags = link->elf_flags;
  header->is_dynamic = link->is_dynamic;
  header->has_packed_relocs = synthesis->packed_relocs != NULL;

  SavedSlots *slots = NEW_ARRAY(SavedSlots, link->slots.count);
  for (u32 i = 0; i < link->slots.count; i++) {
    const Slots *from = &link->slots.items[i];
    memcpy(slots[i].got, from->got, sizeof from->got);
    slots[i].plt = from->plt ? from->plt->address + from->plt_offset : 0;
    slots[i].has_plt = from->plt != NULL;
  }
  header->slots = store(recorder, slots, link->slots.count, sizeof(SavedSlots));
  header->symbols = reserve(recorder, symbol_id_limit(link), sizeof(SavedSymbol));

  SavedOutput *outputs = NEW_ARRAY(SavedOutput, link->outputs.count + 1);
  VEC_FOR_EACH (item, link->outputs) {
    const OutputSection *output = *item;
    Bytes fill = output->fills.count ? output->fills.items[0].pattern : (Bytes){0};
    Table name = store_text(recorder, output->name);
    outputs[output->index] = (SavedOutput){name,           store(recorder, fill.data, fill.size, 1),
                                           output->flags,  output->address,
                                           output->offset, output->size,
                                           output->type};
    if (!(output->flags & SHF_EXECINSTR) && output->flags & SHF_ALLOC)
      mark_last_frames(recorder, output);
    if (output->type == SHT_SYMTAB) {
      header->symbol_table = locate(output->members.items[0]);
      header->symbol_names = locate(output->members.items[0]->synthetic->link);
    }
  }
  header->outputs = store(recorder, outputs, link->outputs.count + 1, sizeof(SavedOutput));
}

static bool has_own_statements(const Link *link) {
  for (const Statement *at = link->script.statements.first; at; at = at->next)
    if (at->kind == STATEMENT_OUTPUT_SECTION && !at->location.source->is_builtin)
      return true;
  return link->options.section_ordering_file != NULL;
}

static void record_link(Recorder *recorder, u64 block_count) {
  const Link *link = recorder->link;
  StateHeader *header = &recorder->header;
  const char *obstacle = find_obstacle(link);
  header->command = link->incremental->command;
  header->names_matter = has_own_statements(link);
  if (obstacle) {
    header->obstacle = store_text(recorder, obstacle);
  } else {
    record_inputs(recorder);
    record_files(recorder);
    record_tables(recorder);
    header->blocks = store(recorder, recorder->blocks, block_count, sizeof(Digest));
    header->messages = store_text(recorder, printed_messages());
  }
  header->body_size = align_up(header->body_size, STATE_PAGE);
  recorder->body = allocate(header->body_size);
  if (!obstacle) {
    parallel_for(link->objects.count, fill_file, recorder);
    parallel_ranges(link->shares->all.count, ITEMS_PER_TASK / 16, fill_shares, recorder);
    parallel_ranges(symbol_id_limit(link), ITEMS_PER_TASK, fill_symbols, recorder);
  }
  VEC_FOR_EACH (copy, recorder->copies) {
    memcpy(recorder->body + copy->offset, copy->bytes.data, copy->bytes.size);
  }
}

static void digest_blocks(void *context, u32 begin, u32 end) {
  const Recorder *recorder = context;
  for (u32 i = begin; i < end; i++)
    recorder->blocks[i] =
        digest_block(recorder->output, &recorder->header, recorder->link->file_size, i);
}

void commit_with_state(Link *link, OutputFile *file) {
  u64 block_count = (link->file_size + OUTPUT_BLOCK - 1) / OUTPUT_BLOCK;
  Recorder recorder = {.link = link, .output = file, .blocks = NEW_ARRAY(Digest, block_count)};
  SavedTable *id = &recorder.header.build_id;
  id->size = locate_build_id(link, &id->offset);
  parallel_ranges((u32)block_count, BLOCKS_PER_TASK, digest_blocks, &recorder);
  write_build_id(link, file, id->offset, id->size,
                 (Bytes){(const u8 *)recorder.blocks, block_count * sizeof(Digest)});
  read_output(file, id->offset, recorder.header.build_id_bytes, id->size);
  commit_output(file);
  note_pass(link, "hash the output");
  recorder.header.output = stamp_output(link);
  if (!recorder.header.output.inode) // a device
    return;
  record_link(&recorder, block_count);
  write_state(link, &recorder.header, recorder.body);
  note_pass(link, "save the state");
}
