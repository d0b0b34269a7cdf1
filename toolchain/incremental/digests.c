// Summaries that a whole link saves and a relink computes again with the same code. If those of
// every changed file are equal, a whole link would make the same decisions as last time.
#include "base/hash.h"
#include "incremental/state.h"

#include <stdlib.h>

// Reading a large file again to learn that it did not change is no faster than relinking it.
enum { LARGEST_DIGESTED = 256 << 10, SYMBOLS_PER_TASK = 8192 };
// A file system's clock ticks in steps of at most these many nanoseconds.
enum { FINE_TICK = 20000000, COARSE_TICK = 2000000000, SECOND = 1000000000 };

Digest digest_bytes(const void *data, size_t size) {
  XXH128_hash_t hash = XXH3_128bits(data, size);
  return (Digest){hash.low64, hash.high64};
}

// Collects words, and hashes them a block at a time.
typedef struct {
  u64 words[512];
  u32 count;
} Summary;

static inline void add(Summary *summary, u64 word) {
  if (UNLIKELY(summary->count == LENGTH(summary->words))) {
    Digest digest = digest_bytes(summary->words, sizeof summary->words);
    memcpy(summary->words, &digest, sizeof digest);
    summary->count = 2;
  }
  summary->words[summary->count++] = word;
}

static void add_text(Summary *summary, const char *text) {
  add(summary, text ? XXH3_64bits(text, strlen(text)) : 0);
}

static void add_contents(Summary *summary, const void *data, size_t size) {
  Digest digest = digest_bytes(data, size);
  add(summary, digest.low);
  add(summary, digest.high);
}

static Digest finish(const Summary *summary) {
  return digest_bytes(summary->words, summary->count * sizeof(u64));
}

Digest digest_contents(Bytes bytes) {
  return bytes.size <= LARGEST_DIGESTED ? digest_bytes(bytes.data, bytes.size) : (Digest){0};
}

// Under a new name an object has only its contents to be known by.
Digest digest_input(const Link *link, const InputFile *input) {
  Bytes bytes = {input->data, input->size};
  ElfIdentity identity;
  bool may_be_renamed = link->incremental->sees_new_names && identify_elf(bytes, &identity) &&
                        identity.type == ET_REL;
  return may_be_renamed ? digest_bytes(bytes.data, bytes.size) : digest_contents(bytes);
}

// ---- The command and the inputs ----

// Compilers name temporary files in these. What a search path leads to is compared by itself.
static bool has_no_effect(const char *argument) {
  argument += starts_with(argument, "--");
  return starts_with(argument, "-L") || starts_with(argument, "-plugin-opt=") ||
         starts_with(argument, "-threads=") || equal_strings(argument, "-time") ||
         equal_strings(argument, "-no-fork");
}

Digest digest_command(const Link *link) {
  const Options *options = &link->options;
  Summary summary = {.count = 0};
  FileStamp program = stamp_file("/proc/self/exe");
  add_text(&summary, XLD_VERSION);
  add_contents(&summary, &program, sizeof program);
  add_text(&summary, link->target->format);
  add_text(&summary, options->rpath);
  add_text(&summary, options->sysroot);
  add_text(&summary, getenv("LD_LIBRARY_PATH"));

  const InputSpec *spec = options->inputs.items, *end = spec + options->inputs.count;
  for (u32 i = 0; i < options->arguments.count; i++) {
    const char *argument = options->arguments.items[i];
    while (spec < end && spec->kind != INPUT_FILE)
      spec++;
    bool is_input = spec < end && spec->name == argument;
    spec += is_input;
    i += equal_strings(argument, "-L");
    if (!has_no_effect(argument))
      add_text(&summary, is_input ? NULL : argument);
  }

  Map positions = {0};
  VEC_FOR_EACH (input, *opened_inputs()) {
    *map_slot(&positions, (*input)->path, strlen((*input)->path)) = input;
  }
  VEC_FOR_EACH (load, link->loader->loads) {
    const char *path = load->shelf  ? load->shelf->archive.path
                       : load->file ? load->file->path
                                    : NULL;
    InputFile **input = path ? map_get(&positions, path, strlen(path)) : NULL;
    add(&summary, load->kind);
    add(&summary, input ? (u64)(input - opened_inputs()->items) : ~0ULL);
  }
  return finish(&summary);
}

Digest digest_archive(const InputFile *input, bool with_names, MemberVec *members) {
  Archive archive;
  read_archive(&archive, input->path, (Bytes){input->data, input->size});
  Summary summary = {.count = 0};
  u64 entry = 0;
  for (u64 at = archive.first_member; at < input->size;) {
    ArchiveMember member = read_archive_member(&archive, at);
    while (entry < archive.index_count && archive_index_offset(&archive, entry) == at)
      entry++;
    add(&summary, entry);
    add_text(&summary, with_names || archive.thin ? member.name : NULL);
    add(&summary, member.nested);
    VEC_PUSH(*members, member);
    at = member.next;
  }
  add_contents(&summary, archive.index_names.data, archive.index_names.size);
  return archive.has_index && entry == archive.index_count ? finish(&summary) : (Digest){0};
}

// A file that was written in the tick in which it was read may change again without a new stamp.
FileStamp trusted_stamp(const Link *link, const InputFile *input) {
  u64 tick = input->stamp.changed % SECOND ? FINE_TICK : COARSE_TICK;
  return input->stamp.changed + tick < link->start_time ? input->stamp : (FileStamp){0};
}

Digest digest_block(OutputFile *file, const StateHeader *header, u64 file_size, u64 block) {
  u64 begin = block * OUTPUT_BLOCK, size = MIN(OUTPUT_BLOCK, file_size - begin);
  u8 *bytes = thread_scratch(SCRATCH_OUTPUT, size);
  read_output(file, begin, bytes, size);
  for (u64 at = header->build_id.offset; at < header->build_id.offset + header->build_id.size; at++)
    if (at - begin < size)
      bytes[at - begin] = 0;
  return digest_bytes(bytes, size);
}

// ---- An object ----

typedef struct {
  const Symbol *symbols;
  u64 *hashes;
} Naming;

static void hash_names(void *context, u32 begin, u32 end) {
  const Naming *naming = context;
  for (u32 id = begin; id < end; id++)
    if (naming->symbols[id].name)
      naming->hashes[id] = XXH3_64bits(naming->symbols[id].name, naming->symbols[id].name_size);
}

u64 *hash_symbol_names(const Link *link) {
  Naming naming = {link->symbols, NEW_ARRAY(u64, symbol_id_limit(link))};
  parallel_ranges(symbol_id_limit(link), SYMBOLS_PER_TASK, hash_names, &naming);
  return naming.hashes;
}

// For sums, which stand for sets.
static u64 mix(u64 a, u64 b) {
  return XXH3_64bits((const u64[]){a, b}, 2 * sizeof(u64));
}

Digest digest_shape(const Link *link, const File *file, const u64 *name_hashes) {
  const ElfFile *elf = &file->elf;
  Summary summary = {.count = 0};
  add(&summary, (u64)elf->identity.flags << 32 | (u64)file->has_stack_note << 1 |
                    file->wants_executable_stack);
  u64 references = 0;
  for (u32 i = elf->first_global; i < elf->symbol_count; i++) {
    const ElfSymbol *symbol = &elf->symbols[i];
    Mention mention = file->loading->mentions[i - elf->first_global];
    u32 section = elf_symbol_section(elf, i);
    u64 name = name_hashes[file->symbol_ids[i - elf->first_global]];
    u32 attributes = get32((const u8 *)symbol + sizeof symbol->name);
    if (mention.state <= SYMBOL_UNDEFINED) {
      references += mix(name, attributes);
      continue;
    }
    add(&summary, name);
    add(&summary, (u64)section << 32 | get32(&mention));
    add(&summary, attributes);
    if (mention.has_version)
      add_text(&summary, elf_symbol_name(elf, symbol));
    // These values take part in resolution.
    if (mention.has_version || !section)
      add_contents(&summary, (const u8 *)symbol + offsetof(ElfSymbol, value), 2 * sizeof(u64));
  }
  add(&summary, references);
  VEC_FOR_EACH (group, file->groups) {
    add(&summary, name_hashes[group->signature] + group->is_comdat);
  }
  VEC_FOR_EACH (item, file->sections) {
    const Section *section = *item;
    if (!section->index)
      continue;
    const ElfSection *header = &elf->sections[section->index];
    add_text(&summary, section->name);
    add(&summary, (u64)section->index << 32 | section->group);
    add(&summary, header->flags << 32 | header->type);
    add(&summary, (u64)header->link << 32 ^ header->entry_size);
    // The others' alignment is checked with their place.
    if (section->marks & SECTION_EH_FRAME || may_merge(link, section))
      add(&summary, header->alignment);
    bool is_read =
        header->type == SHT_NOTE || header->type == link->target->attributes_section_type;
    if (section->data && (is_read || may_merge(link, section))) {
      add(&summary, section->reloc_count);
      add_contents(&summary, section->data, section->input_size);
    }
  }
  return finish(&summary);
}

// Sums a hash of each section and global symbol that is named, once each, in any order.
typedef struct {
  const File *file;
  const u64 *name_hashes;
  u32 *seen_by; // per section and global symbol, the last section that named it
  u32 from;
  u64 sum;
} Targets;

static void add_targets(Targets *targets, const Section *section, u32 first, u32 count) {
  const ElfFile *elf = &targets->file->elf;
  for (const ElfReloc *reloc = section->relocs + first; count--; reloc++) {
    __builtin_prefetch(reloc + 32);
    u32 index = reloc->symbol < elf->symbol_count ? reloc->symbol : 0;
    u32 target = index < elf->first_global ? elf_symbol_section(elf, index)
                                           : elf->section_count + index - elf->first_global;
    if (targets->seen_by[target] != targets->from && target != targets->from && target)
      targets->sum +=
          index < elf->first_global
              ? mix(target, 0)
              : targets->name_hashes[targets->file->symbol_ids[index - elf->first_global]];
    targets->seen_by[target] = targets->from;
  }
}

// The same references from the live sections keep the same sections alive.
static void add_references(Summary *summary, const File *file, const u64 *name_hashes) {
  const ElfFile *elf = &file->elf;
  u64 count = elf->section_count + elf->symbol_count - elf->first_global;
  Targets targets = {file, name_hashes,
                     memset(thread_scratch(SCRATCH_SORT, 4 * count), 0, 4 * count), 0, 0};
  VEC_FOR_EACH (item, file->sections) {
    const Section *section = *item;
    if (!section->live || !section->index || section->marks & (SECTION_DEBUG | SECTION_EH_FRAME))
      continue;
    targets.from = section->index;
    targets.sum = 0;
    add_targets(&targets, section, 0, section->reloc_count);
    for (u32 i = 0; i < section->fde_count; i++) {
      const FrameRecord *fde = &file->frames->fdes.items[section->first_fde + i];
      const FrameRecord *cie = &file->frames->cies.items[fde->cie];
      add_targets(&targets, fde->section, fde->first_reloc + 1, fde->reloc_count - 1);
      add_targets(&targets, cie->section, cie->first_reloc, cie->reloc_count);
    }
    add(summary, targets.sum);
  }
}

// A relink corrects the addends of relative relocations, and leaves the loader's tables alone.
static void add_dynamic_sites(Summary *summary, const Link *link, const Section *section) {
  for (u32 i = 1; i <= section->dynamic_sites[0]; i++) {
    const ElfReloc *reloc = &section->relocs[section->dynamic_sites[i]];
    DynamicKind kind = dynamic_site_kind(link, section, reloc);
    add(summary, section_address(section, reloc->offset) << 2 | kind);
    if (kind == DYNAMIC_RELATIVE)
      continue;
    add(summary, reloc->type);
    add_text(summary, kind == DYNAMIC_INDIRECT
                          ? NULL
                          : global_symbol(link, section->file, reloc->symbol)->name);
    add(summary, (u64)reloc->addend);
    add(summary, kind == DYNAMIC_INDIRECT ? section->file->values[reloc->symbol] : 0);
  }
}

Digest digest_influence(const Link *link, const File *file, const u64 *name_hashes) {
  const ElfFile *elf = &file->elf;
  Summary summary = {.count = 0};
  add(&summary, file->link_needs);
  u64 needs = 0;
  for (u32 i = 0, definitions = 0; i < elf->symbol_count - elf->first_global; i++) {
    needs += file->needs[i] ? mix(name_hashes[file->symbol_ids[i]], file->needs[i]) : 0;
    definitions += !is_reference(file, i);
    // What stays undefined is listed in the output where it was first mentioned.
    if (file->traits[elf->first_global + i] & TRAIT_UNDEFINED)
      add(&summary, mix(name_hashes[file->symbol_ids[i]], definitions));
  }
  add(&summary, needs);
  VEC_FOR_EACH (item, file->sections) {
    const Section *section = *item;
    if (!section->live)
      continue;
    add(&summary, (u64)section->fde_count << 16 | (section->marks & SECTION_EH_FRAME));
    if (section->dynamic_sites)
      add_dynamic_sites(&summary, link, section);
  }
  if (link->options.gc_sections)
    add_references(&summary, file, name_hashes);
  return finish(&summary);
}

bool is_pinned(const Link *link, const File *file) {
  if (file->local_symbols || file->has_sframe || file->is_blob || file->just_symbols ||
      file->loading->may_be_ir)
    return true;
  VEC_FOR_EACH (item, file->sections) {
    const Section *section = *item;
    if (!section->live)
      continue;
    bool has_veneers = link->target->veneers && section->edits && section->flags & SHF_EXECINSTR;
    bool may_be_reversed = section->flags & SHF_WRITE && (starts_with(section->name, ".ctors") ||
                                                          starts_with(section->name, ".dtors"));
    if (has_veneers || may_be_reversed || !section->output || !section->output->index ||
        section->size > UINT32_MAX / 2)
      return true;
  }
  return false;
}
