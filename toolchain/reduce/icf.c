// Identical code folding: of sections that would act the same, only the first is written.
//
// Many sections have no twin even in their size and first bytes, and are dropped from the search at
// once. The rest are described in full, with their relocations and unwind records, and then told
// apart by what they refer to.
#include "reduce/icf.h"
#include "reduce/reduce.h"

#include <stdio.h>

enum { NODES_PER_TASK = 256, SYMBOLS_PER_TASK = 8192, GLANCE = 48, FDE_FUNCTION_FIELD = 8 };

typedef struct {
  _Alignas(64) VEC(u64) words;
  U32Vec edges;
} Description;

// What a symbol stands for.
typedef struct {
  uintptr_t base; // a section, a symbol, or 0 for a number; or twice a node's index, plus one
  u64 offset;
} Referent;

typedef struct {
  Section *section;
  Fingerprint glance;
} Candidate;

typedef struct {
  VEC(Candidate) candidates;
  u32 first_candidate;
  u32 first_node;
  u32 *node_numbers; // per section: 1 + the node's index, or 0
} FileState;

typedef struct {
  Link *link;
  FileState *files;
  Fingerprint *prints; // per candidate, and later per node
  bool *has_twin;      // per candidate
  Node *nodes;
  u32 node_count;
  Referent *globals; // per id
  Description *scratch;
} Folder;

// ---- Candidates ----

static bool is_foldable(const Link *link, const Section *section, bool lists_addresses) {
  if (!section->live || !(section->flags & SHF_ALLOC) || section->type != SHT_PROGBITS ||
      !section->size || !section->data || section->merge || section->edits ||
      section->marks & (SECTION_KEEP | SECTION_ADDRESS_TAKEN | SECTION_EH_FRAME) ||
      section->flags & (SHF_TLS | SHF_GNU_RETAIN))
    return false;
  // Pieces of .init and .fini run into each other, and __start_NAME shows a section as an array.
  const char *name = section->name;
  if (section->marks & SECTION_UNDOTTED ||
      (!section->group && (equal_strings(name, ".init") || equal_strings(name, ".fini"))))
    return false;
  if (section->flags & SHF_EXECINSTR)
    return !(section->flags & SHF_WRITE);
  if (is_compiler_table(link, section))
    return true;
  return lists_addresses && (starts_with(name, ".rodata") || starts_with(name, ".data.rel.ro"));
}

static Fingerprint glance_at(const Section *section) {
  u64 words[2 + GLANCE / 8] = {section->size, (u64)section->reloc_count << 32 | section->fde_count};
  memcpy(words + 2, section->data, MIN(section->size, GLANCE));
  return fingerprint(words, sizeof words);
}

static void find_candidates(void *context, u32 rank) {
  const Folder *folder = context;
  const File *file = folder->link->objects.items[rank];
  FileState *state = &folder->files[rank];
  if (file->kind != FILE_OBJECT || !file->sections.count)
    return;
  prefetch_range(file->sections.items[0], file->sections.count * sizeof(Section));
  mark_listed_sections(file);
  bool lists_addresses = address_significance_table(file);
  Section **found = thread_scratch(SCRATCH_SORT, file->sections.count * sizeof(Section *));
  u32 count = 0;
  VEC_FOR_EACH (section, file->sections) {
    if (is_foldable(folder->link, *section, lists_addresses)) {
      found[count++] = *section;
      __builtin_prefetch((*section)->data);
    }
  }
  state->candidates.items = NEW_ARRAY(Candidate, count);
  state->candidates.count = count;
  for (u32 i = 0; i < count; i++)
    state->candidates.items[i] = (Candidate){found[i], glance_at(found[i])};
}

static void gather_glances(void *context, u32 rank) {
  const Folder *folder = context;
  const FileState *state = &folder->files[rank];
  for (u32 i = 0; i < state->candidates.count; i++)
    folder->prints[state->first_candidate + i] = state->candidates.items[i].glance;
}

static void number_nodes(void *context, u32 rank) {
  const Folder *folder = context;
  FileState *state = &folder->files[rank];
  u32 next = state->first_node;
  state->node_numbers = NEW_ARRAY(u32, folder->link->objects.items[rank]->elf.section_count);
  for (u32 i = 0; i < state->candidates.count; i++) {
    if (!folder->has_twin[state->first_candidate + i])
      continue;
    Section *section = folder->nodes[next++].section = state->candidates.items[i].section;
    state->node_numbers[section->index] = next;
  }
}

static void find_nodes(Folder *folder) {
  u32 file_count = folder->link->objects.count, count = 0;
  folder->files = NEW_ARRAY(FileState, file_count + 1);
  parallel_for(file_count, find_candidates, folder);
  for (u32 i = 0; i < file_count; i++) {
    folder->files[i].first_candidate = count;
    count += folder->files[i].candidates.count;
  }
  folder->prints = NEW_ARRAY(Fingerprint, count);
  parallel_for(file_count, gather_glances, folder);

  const u32 *firsts = find_first_equals(folder->prints, count);
  bool *has_twin = folder->has_twin = NEW_ARRAY(bool, count);
  for (u32 i = 0; i < count; i++)
    has_twin[i] = has_twin[firsts[i]] = firsts[i] != i;
  for (u32 i = 0; i < file_count; i++) {
    for (u32 j = 0; j < folder->files[i].candidates.count; j++)
      folder->node_count += *has_twin++;
    folder->files[i + 1].first_node = folder->node_count;
  }
  folder->nodes = NEW_ARRAY(Node, folder->node_count);
  parallel_for(file_count, number_nodes, folder);
}

// ---- Descriptions ----

static Referent referent_in(const Folder *folder, const Section *section, u64 offset) {
  if (section && section->merge)
    return (Referent){(uintptr_t)section->merge->carrier,
                      merged_offset(section->merge, section->input_size, offset)};
  u32 number = section && section->index
                   ? folder->files[section->file->rank].node_numbers[section->index]
                   : 0;
  return (Referent){number ? 2 * (uintptr_t)number - 1 : (uintptr_t)section, offset};
}

// Whether two symbols at one place may still give different values.
static bool stands_for_itself(const Symbol *symbol) {
  return !symbol_is_defined(symbol) || symbol->type == STT_GNU_IFUNC ||
         symbol->flags & (SYMBOL_PREEMPTIBLE | SYMBOL_LINKER_DEFINED | SYMBOL_SCRIPT_DEFINED |
                          SYMBOL_HAS_WARNING);
}

static void find_global_referents(void *context, u32 begin, u32 end) {
  const Folder *folder = context;
  for (u32 id = begin; id < end; id++) {
    const Symbol *symbol = &folder->link->symbols[id];
    if (id + 16 < end)
      prefetch_range(symbol[16].section, sizeof(Section));
    folder->globals[id] = stands_for_itself(symbol)
                              ? (Referent){(uintptr_t)symbol, 0}
                              : referent_in(folder, symbol->section, symbol->value);
  }
}

// May take the addend into account, and then clears it.
static Referent find_referent(const Folder *folder, const File *file, ElfReloc *reloc) {
  const Link *link = folder->link;
  bool is_size = link->target->table->relocs[reloc->type].source == SOURCE_SIZE;
  if (reloc->symbol >= file->elf.first_global) {
    u32 id = file->symbol_ids[reloc->symbol - file->elf.first_global];
    return is_size ? (Referent){(uintptr_t)&link->symbols[id], 0} : folder->globals[id];
  }
  const ElfSymbol *record = &file->elf.symbols[reloc->symbol];
  u32 index = elf_symbol_section(&file->elf, reloc->symbol);
  const Section *section = file->section_by_index[index];
  if (is_size || record->type == STT_GNU_IFUNC || (index && !section))
    return (Referent){(uintptr_t)file, reloc->symbol};
  u64 offset = record->value;
  if (record->type == STT_SECTION && section && section->merge) {
    offset += (u64)reloc->addend;
    reloc->addend = 0;
  }
  return referent_in(folder, section, offset);
}

static void describe_bytes(Description *description, const u8 *data, u64 size) {
  Fingerprint print = fingerprint(data, size);
  VEC_PUSH(description->words, print.low);
  VEC_PUSH(description->words, print.high);
}

// Relocations [first, first + count) of a section, with offsets from `origin`.
static void describe_relocs(const Folder *folder, Description *description, const Section *section,
                            u32 first, u32 count, u64 origin) {
  const Link *link = folder->link;
  VEC_PUSH(description->words, count);
  for (u32 i = first; i < first + count; i++) {
    ElfReloc reloc = section->relocs[i];
    if (reloc.symbol >= section->file->elf.symbol_count ||
        reloc.type >= link->target->table->reloc_count || reloc.offset > section->input_size)
      refuse_reloc(link, section, &section->relocs[i]);
    Referent referent = find_referent(folder, section->file, &reloc);
    if (referent.base & 1)
      VEC_PUSH(description->edges, (u32)(referent.base / 2));
    VEC_PUSH(description->words, (reloc.offset - origin) << 16 | reloc.type);
    VEC_PUSH(description->words, referent.base & 1 ? 1 : referent.base);
    VEC_PUSH(description->words, referent.offset);
    VEC_PUSH(description->words, (u64)reloc.addend);
  }
}

// Leaves out the length, the way to the CIE and the padding, which depend on the neighbours.
static void describe_record(const Folder *folder, Description *description,
                            const FrameRecord *record) {
  const u8 *data = record->section->data + record->offset + FDE_FUNCTION_FIELD;
  u32 size = record->size - FDE_FUNCTION_FIELD;
  while (size && !data[size - 1])
    size--;
  describe_bytes(description, data, size);
  describe_relocs(folder, description, record->section, record->first_reloc, record->reloc_count,
                  record->offset);
}

static void describe_node(const Folder *folder, Description *description, u32 index) {
  Node *node = &folder->nodes[index];
  const Section *section = node->section;
  const Frames *frames = section->file->frames;
  description->words.count = description->edges.count = 0;
  VEC_PUSH(description->words, section->flags & ~(SHF_GROUP | SHF_LINK_ORDER));
  VEC_PUSH(description->words, (uintptr_t)section->output);
  // A script may set symbols around what one of its rules takes.
  VEC_PUSH(description->words, folder->link->options.has_script ? section->rule : 0);
  describe_bytes(description, section->data, section->size);
  describe_relocs(folder, description, section, 0, section->reloc_count, 0);
  for (u32 i = 0; i < section->fde_count; i++) {
    const FrameRecord *fde = &frames->fdes.items[section->first_fde + i];
    describe_record(folder, description, &frames->cies.items[fde->cie]);
    describe_record(folder, description, fde);
  }
  // That a function's FDE refers to it says nothing.
  bool is_closed = true;
  VEC_FOR_EACH (edge, description->edges) {
    is_closed &= *edge == index;
  }
  node->edge_count =
      is_closed && description->edges.count == section->fde_count ? 0 : description->edges.count;
  VEC_PUSH(description->words, node->edge_count);
  folder->prints[index] =
      fingerprint(description->words.items, description->words.count * sizeof(u64));
  node->edges = duplicate(description->edges.items, node->edge_count * sizeof(u32));
}

static void describe_nodes(void *context, u32 begin, u32 end) {
  const Folder *folder = context;
  for (u32 i = begin; i < end; i++) {
    if (i + 8 < end) {
      prefetch_range(folder->nodes[i + 8].section, sizeof(Section));
      const Section *soon = folder->nodes[i + 4].section;
      prefetch_range(soon->data, MIN(soon->size, 512));
      prefetch_range(soon->relocs, MIN(soon->reloc_count, 20) * sizeof(ElfReloc));
    }
    describe_node(folder, &folder->scratch[thread_index()], i);
  }
}

// ---- Folding ----

static void print_folds(const Folder *folder, const u32 *classes, const u32 *leaders) {
  u32 count = folder->node_count;
  u64 *order = NEW_ARRAY(u64, count);
  for (u32 i = 0; i < count; i++)
    order[i] = (u64)(leaders[classes[i]] - 1) << 32 | i;
  sort_by_upper_half(order, count);
  for (u32 i = 0; i < count; i++) {
    const Section *section = folder->nodes[(u32)order[i]].section;
    if (section->leader)
      printf("  removing identical section %s:(%s)\n", section->file->elf.name, section->name);
    else if (i + 1 < count && order[i + 1] >> 32 == order[i] >> 32)
      printf("selected section %s:(%s)\n", section->file->elf.name, section->name);
  }
}

static void fold_classes(const Folder *folder, const u32 *classes) {
  u32 *leaders = NEW_ARRAY(u32, folder->node_count);
  for (u32 i = 0; i < folder->node_count; i++) {
    if (!leaders[classes[i]]) {
      leaders[classes[i]] = i + 1;
      continue;
    }
    Section *section = folder->nodes[i].section;
    Section *leader = section->leader = folder->nodes[leaders[classes[i]] - 1].section;
    leader->alignment_log2 = MAX(leader->alignment_log2, section->alignment_log2);
    section->size = 0;
    section->alignment_log2 = 0;
    section->reloc_count = 0;
  }
  if (folder->link->options.print_icf_sections)
    print_folds(folder, classes, leaders);
}

void fold_identical_sections(Link *link) {
  if (link->options.icf == ICF_NONE)
    return;
  Description scratch[MAX_THREADS] = {0};
  Folder folder = {.link = link, .scratch = scratch};
  mark_significant_addresses(link);
  find_nodes(&folder);
  folder.globals = NEW_ARRAY(Referent, symbol_id_limit(link));
  parallel_ranges(symbol_id_limit(link), SYMBOLS_PER_TASK, find_global_referents, &folder);
  parallel_ranges(folder.node_count, NODES_PER_TASK, describe_nodes, &folder);
  u32 *classes = find_first_equals(folder.prints, folder.node_count);
  refine_classes(folder.nodes, folder.node_count, classes);
  fold_classes(&folder, classes);
}
