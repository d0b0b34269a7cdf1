// Finds what changed since the last link, and brings the output and the state up to date. Nothing
// is written until every check has passed; a check that fails is a fatal error, which is caught and
// becomes the reason for a whole link.
#include "incremental/state.h"
#include "write/write.h"

#include <unistd.h>

// Beyond this part of the inputs, and some bytes, a whole link is as fast.
enum { LARGEST_FRACTION = 3, ALWAYS_WORTHWHILE = 4 << 20, BLOCKS_PER_TASK = 8 };

typedef struct {
  const InputFile *file;
  bool has_changed;
  bool is_explained; // a change to it can be handled
  MemberVec members;
} Current;

typedef struct {
  Link *link;
  State state;
  OutputFile *old;
  Current *inputs;
  const SavedFile *files;
  Digest *blocks;
  u8 *is_revisited;
  RevisitVec revisits;
  u64 revisited_bytes;
  ChangeVec changes;
  U32Vec dirty_blocks;
  OutputFile *output;
} Relinker;

static bool same_stamp(FileStamp a, FileStamp b) {
  return memcmp(&a, &b, sizeof a) == 0;
}

static bool has_contents(Digest saved, Bytes bytes) {
  return saved.low && same_digest(saved, digest_bytes(bytes.data, bytes.size));
}

// ---- The old output ----

static void verify_blocks(void *context, u32 begin, u32 end) {
  const Relinker *relinker = context;
  const StateHeader *header = relinker->state.header;
  for (u32 i = begin; i < end; i++)
    if (!same_digest(relinker->blocks[i],
                     digest_block(relinker->old, header, header->output.size, i)))
      fatal("the output was changed");
}

// A new hard link changes the stamp too. Then the contents decide.
static void check_output(Relinker *relinker) {
  const StateHeader *header = relinker->state.header;
  FileStamp stamp;
  const Link *link = relinker->link;
  relinker->old = reopen_output(
      link->incremental->keeps_spare ? spare_path(link) : link->options.output, &stamp);
  if (!relinker->old)
    fatal("there is no old output");
  relinker->blocks = (Digest *)READ_TABLE(&relinker->state, header->blocks, Digest);
  if (same_stamp(stamp, header->output))
    return;
  stamp.changed = header->output.changed;
  if (!same_stamp(stamp, header->output))
    fatal("the output was touched");
  if (memcmp(old_contents(relinker->old).data + header->build_id.offset, header->build_id_bytes,
             header->build_id.size) != 0)
    fatal("the output was changed");
  parallel_ranges((u32)header->blocks.count, BLOCKS_PER_TASK, verify_blocks, relinker);
}

// ---- Inputs ----

// The output lists an object's local symbols under its name, unless they bring one.
static bool shows_its_name(const InputFile *file) {
  ElfFile elf;
  read_elf(&elf, file->path, (Bytes){file->data, file->size}, SHT_SYMTAB);
  return elf.first_global > 1 && elf.symbols[1].type != STT_FILE;
}

static void compare_input(Relinker *relinker, u32 index) {
  State *state = &relinker->state;
  const StateHeader *header = state->header;
  const SavedInput *saved = READ_ITEM(state, header->inputs, index, SavedInput);
  const char *path = READ_TABLE(state, saved->path, char);
  Current *current = &relinker->inputs[index];
  const InputFile *file = current->file =
      index < header->listed_input_count ? opened_inputs()->items[index] : open_input(path);
  if (!file)
    fatal("%s is gone", path);
  Bytes bytes = {file->data, file->size};
  bool is_renamed = !equal_strings(path, file->path);
  if (!is_renamed && same_stamp(saved->stamp, file->stamp))
    return;
  ElfIdentity identity;
  if (is_renamed && (header->names_matter || !identify_elf(bytes, &identity)))
    fatal("%s takes the place of %s", file->path, path);
  relinker->link->incremental->sees_new_names |= is_renamed;
  // The state keeps the old name, so it must not vouch for what was written under the new one.
  bool is_unknown = is_renamed && shows_its_name(file);
  current->has_changed = is_unknown || !has_contents(saved->contents, bytes);
  if (current->has_changed && is_archive(bytes))
    current->is_explained =
        saved->index.low &&
        same_digest(saved->index, digest_archive(file, header->names_matter, &current->members));
  if (current->has_changed && !current->is_explained && (saved->index.low || is_archive(bytes)))
    fatal("the index of %s changed", path);
  SavedInput *update = EDIT_ITEM(state, header->inputs, index, SavedInput);
  update->stamp = is_renamed ? (FileStamp){0} : trusted_stamp(relinker->link, file);
  if (current->has_changed)
    update->contents = is_unknown ? (Digest){0} : digest_input(relinker->link, file);
}

static void compare_inputs(Relinker *relinker) {
  const StateHeader *header = relinker->state.header;
  if (opened_inputs()->count != header->listed_input_count)
    fatal("the list of inputs changed");
  relinker->inputs = NEW_ARRAY(Current, header->inputs.count);
  for (u32 i = 0; i < header->inputs.count; i++)
    compare_input(relinker, i);
  const char *path = READ_TABLE(&relinker->state, header->misses, char);
  for (const char *end = path + header->misses.count; path < end; path += strlen(path) + 1)
    if (open_input(path))
      fatal("%s is new in a search path", path);
}

static Revisit locate_file(Relinker *relinker, u32 rank) {
  const SavedFile *saved = &relinker->files[rank];
  Current *input = &relinker->inputs[saved->input];
  Revisit revisit = {
      rank, input->file->path, {input->file->data, input->file->size}, saved->is_archived, false};
  if (!saved->member)
    return revisit;
  if (!input->members.count)
    digest_archive(input->file, false, &input->members);
  if (saved->member > input->members.count)
    fatal("the index of %s changed", revisit.path);
  revisit.path = input->members.items[saved->member - 1].name;
  revisit.bytes = input->members.items[saved->member - 1].bytes;
  return revisit;
}

static void add_revisit(Relinker *relinker, Revisit revisit) {
  relinker->is_revisited[revisit.rank] = true;
  VEC_PUSH(relinker->revisits, revisit);
  relinker->revisited_bytes += revisit.bytes.size;
  if (relinker->revisited_bytes >
      ALWAYS_WORTHWHILE + relinker->link->loader->input_bytes / LARGEST_FRACTION)
    fatal("the change reaches too many files");
}

static void find_changed_files(Relinker *relinker) {
  State *state = &relinker->state;
  Table table = state->header->files;
  relinker->files = READ_TABLE(state, table, SavedFile);
  relinker->is_revisited = allocate(table.count);
  for (u32 rank = 1; rank < table.count; rank++) {
    Current *input = &relinker->inputs[relinker->files[rank].input];
    if (!input->has_changed)
      continue;
    input->is_explained = true;
    Revisit revisit = locate_file(relinker, rank);
    revisit.has_changed = true;
    if (relinker->files[rank].member && has_contents(relinker->files[rank].contents, revisit.bytes))
      continue;
    EDIT_ITEM(state, table, rank, SavedFile)->contents = digest_contents(revisit.bytes);
    add_revisit(relinker, revisit);
  }
  for (u32 i = 0; i < state->header->inputs.count; i++)
    if (relinker->inputs[i].has_changed && !relinker->inputs[i].is_explained)
      fatal("%s changed", relinker->inputs[i].file->path);
}

// ---- Symbols that moved ----

// Whether the address also shows where a relink does not look.
static bool is_anchored(const Link *link, const Symbol *symbol) {
  return symbol->flags & SYMBOL_ROOT || symbol->traits & TRAIT_IFUNC ||
         symbol->needs & ~(NEEDS_GOT | NEEDS_PLT | NEEDS_DYNAMIC_SYMBOL) ||
         equal_strings(symbol->name, link->options.init) ||
         equal_strings(symbol->name, link->options.fini);
}

static bool note_moves(Relinker *relinker, const Partial *partial, u8 *has_moved) {
  const Link *link = partial->link;
  Table table = relinker->state.header->symbols;
  bool any = false;
  for (u32 rank = 1; rank < link->objects.count; rank++) {
    const File *file = link->objects.items[rank];
    for (u32 i = file->elf.first_global; i < file->elf.symbol_count; i++) {
      const Symbol *symbol = global_symbol(link, file, i);
      if (!symbol_belongs_to(symbol, file, i) || symbol->traits & TRAIT_DISCARDED)
        continue;
      u32 id = partial->saved_ids[symbol - link->symbols] - 1;
      u64 address = symbol_definition_address(symbol);
      if (address == READ_ITEM(&relinker->state, table, id, SavedSymbol)->address)
        continue;
      if (is_anchored(link, symbol))
        fatal("`%s' moved, and the headers or the script depend on it", display_name(symbol->name));
      EDIT_ITEM(&relinker->state, table, id, SavedSymbol)->address = address;
      has_moved[id] = true;
      any = true;
    }
  }
  return any;
}

typedef struct {
  Relinker *relinker;
  const u8 *has_moved;
  u8 *uses;
} UserSearch;

static void find_users(void *context, u32 rank) {
  const UserSearch *search = context;
  Table table = search->relinker->files[rank].ids;
  const u32 *ids = READ_TABLE(&search->relinker->state, table, u32);
  u8 uses = 0;
  for (u32 i = 0; i < table.count; i++)
    uses |= search->has_moved[ids[i] & ID_MASK];
  search->uses[rank] = uses;
}

static void link_changed_files(Relinker *relinker) {
  State *state = &relinker->state;
  u32 file_count = (u32)state->header->files.count;
  Partial partial = link_partially(relinker->link, state, relinker->revisits);
  u8 *has_moved = allocate(state->header->symbols.count);
  if (note_moves(relinker, &partial, has_moved)) {
    UserSearch search = {relinker, has_moved, allocate(file_count)};
    parallel_for(file_count, find_users, &search);
    for (u32 rank = 1; rank < file_count; rank++)
      if (search.uses[rank] && !relinker->is_revisited[rank])
        add_revisit(relinker, locate_file(relinker, rank));
    if (relinker->revisits.count != partial.revisits.count)
      partial = link_partially(relinker->link, state, relinker->revisits);
  }
  note_pass(relinker->link, "link changed files");
  relinker->changes = list_changes(&partial, old_contents(relinker->old), has_moved);
}

static void list_dirty_blocks(Relinker *relinker) {
  Table table = relinker->state.header->blocks;
  u8 *is_dirty = allocate(table.count);
  VEC_FOR_EACH (change, relinker->changes) {
    u64 last = (change->offset + change->bytes.size - 1) / OUTPUT_BLOCK;
    for (u64 block = change->offset / OUTPUT_BLOCK; block <= last; block++) {
      if (!is_dirty[block])
        VEC_PUSH(relinker->dirty_blocks, (u32)block);
      is_dirty[block] = true;
      EDIT_ITEM(&relinker->state, table, block, Digest);
    }
  }
}

static void plan(void *context, UNUSED u32 index) {
  Relinker *relinker = context;
  State *state = &relinker->state;
  *state = open_state(relinker->link);
  if (!same_digest(state->header->command, relinker->link->incremental->command))
    fatal("the command or the linker changed");
  if (state->header->obstacle.count)
    fatal("%s", READ_TABLE(state, state->header->obstacle, char));
  READ_TABLE(state, state->header->messages, char);
  compare_inputs(relinker);
  find_changed_files(relinker);
  check_output(relinker);
  note_pass(relinker->link, "find changes");
  if (relinker->revisits.count)
    link_changed_files(relinker);
  list_dirty_blocks(relinker);
}

// ---- Writing ----

static void digest_dirty_block(void *context, u32 index) {
  const Relinker *relinker = context;
  const StateHeader *header = relinker->state.header;
  u32 block = relinker->dirty_blocks.items[index];
  relinker->blocks[block] = digest_block(relinker->output, header, header->output.size, block);
}

static void apply(Relinker *relinker) {
  const Link *link = relinker->link;
  StateHeader *header = relinker->state.header;
  if (relinker->changes.count || link->options.build_id == BUILD_ID_UUID ||
      link->incremental->keeps_spare) {
    OutputFile *file = relinker->output = edit_output(relinker->old, link->options.output);
    VEC_FOR_EACH (change, relinker->changes) {
      write_output(file, change->offset, change->bytes.data, change->bytes.size);
    }
    parallel_for(relinker->dirty_blocks.count, digest_dirty_block, relinker);
    write_build_id(link, file, header->build_id.offset, header->build_id.size,
                   (Bytes){(const u8 *)relinker->blocks, header->blocks.count * sizeof(Digest)});
    read_output(file, header->build_id.offset, header->build_id_bytes, header->build_id.size);
    commit_output(file);
  }
  header->output = stamp_output(link);
  update_state(&relinker->state);
  repeat_messages(READ_TABLE(&relinker->state, header->messages, char));
}

bool relink(Link *link) {
  Incremental *incremental = link->incremental = NEW(Incremental);
  incremental->command = digest_command(link);
  incremental->listed_input_count = opened_inputs()->count;
  incremental->listed_miss_count = missed_inputs()->count;
  Relinker relinker = {.link = link};
  incremental->keeps_spare =
      stamp_file(state_path(link)).inode && !stamp_file(link->options.output).inode;
  if (!incremental->keeps_spare)
    unlink(spare_path(link));
  discard_abandoned_edit(link->options.output);
  const char *reason = try_quietly(plan, &relinker);
  if (!reason)
    apply(&relinker);
  if (relinker.old)
    release_output(relinker.old);
  incremental->path = reason ? format_string("whole link, as %s", reason)
                             : format_string("relinked %u of %llu files", relinker.revisits.count,
                                             relinker.state.header->files.count - 1);
  note_pass(link, reason ? "try a relink" : "patch the output");
  return !reason;
}

const char *describe_relink(const Link *link) {
  return link->incremental->path;
}
