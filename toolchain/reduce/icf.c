// Identical code folding: of sections that would act the same, only the first is written.
//
// Most sections have no twin even in their bytes, and are dropped from the search at once. The
// rest are described in full, with their relocations and unwind records, and then told apart by
// what they refer to.
#include "reduce/icf.h"
#include "reduce/reduce.h"

#include <stdio.h>

enum { NODES_PER_TASK = 256, FDE_FUNCTION_FIELD = 8 };

typedef struct {
  _Alignas(64) Buffer text;
  U32Vec edges;
} Description;

typedef struct {
  Link *link;
  SectionVec *candidates; // per file
  u32 *first_candidates;  // likewise
  Section **sections;     // per candidate
  Fingerprint *prints;    // per candidate, and later per node
  u32 **node_numbers;     // per file and section: 1 + the node's index, or 0
  VEC(Node) nodes;
  U32Vec contents; // per node, a number that stands for its bytes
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
  if (name[0] != '.' || equal_strings(name, ".init") || equal_strings(name, ".fini"))
    return false;
  if (section->flags & SHF_EXECINSTR)
    return !(section->flags & SHF_WRITE);
  if (is_compiler_table(link, section))
    return true;
  return lists_addresses && (starts_with(name, ".rodata") || starts_with(name, ".data.rel.ro"));
}

static void find_candidates(void *context, u32 rank) {
  const Folder *folder = context;
  const File *file = folder->link->objects.items[rank];
  if (file->kind != FILE_OBJECT)
    return;
  bool lists_addresses = address_significance_table(file);
  SectionVec found = {NEW_ARRAY(Section *, file->sections.count), 0, file->sections.count};
  VEC_FOR_EACH (section, file->sections) {
    if (is_foldable(folder->link, *section, lists_addresses))
      VEC_PUSH(found, *section);
  }
  folder->candidates[rank] = found;
  folder->node_numbers[rank] = NEW_ARRAY(u32, file->elf.section_count);
}

static void hash_candidates(void *context, u32 rank) {
  const Folder *folder = context;
  u32 index = folder->first_candidates[rank];
  VEC_FOR_EACH (item, folder->candidates[rank]) {
    Section *section = folder->sections[index] = *item;
    folder->prints[index++] =
        (Fingerprint){{section->data, section->size}, hash_bytes(section->data, section->size)};
  }
}

static void find_nodes(Folder *folder) {
  u32 file_count = folder->link->objects.count, count = 0;
  folder->candidates = NEW_ARRAY(SectionVec, file_count);
  folder->first_candidates = NEW_ARRAY(u32, file_count);
  folder->node_numbers = NEW_ARRAY(u32 *, file_count);
  parallel_for(file_count, find_candidates, folder);
  for (u32 i = 0; i < file_count; i++) {
    folder->first_candidates[i] = count;
    count += folder->candidates[i].count;
  }
  folder->sections = NEW_ARRAY(Section *, count);
  folder->prints = NEW_ARRAY(Fingerprint, count);
  parallel_for(file_count, hash_candidates, folder);

  const u32 *firsts = find_first_equals(folder->prints, count);
  bool *has_twin = NEW_ARRAY(bool, count);
  for (u32 i = 0; i < count; i++)
    has_twin[firsts[i]] |= firsts[i] != i;
  for (u32 i = 0; i < count; i++) {
    if (!has_twin[firsts[i]])
      continue;
    VEC_PUSH(folder->nodes, (Node){.section = folder->sections[i]});
    VEC_PUSH(folder->contents, firsts[i]);
  }
}

static void number_nodes(void *context, u32 begin, u32 end) {
  const Folder *folder = context;
  for (u32 i = begin; i < end; i++) {
    const Section *section = folder->nodes.items[i].section;
    folder->node_numbers[section->file->rank][section->index] = i + 1;
  }
}

// ---- Descriptions ----

typedef struct {
  u32 offset;
  u32 type;
  const void *target; // a section or a symbol; the folder for any node; NULL for a number
  u64 value;
  i64 addend;
} Reference;

static u32 node_number(const Folder *folder, const Section *section) {
  return section->index ? folder->node_numbers[section->file->rank][section->index] : 0;
}

// Whether two symbols at one place may still give different values.
static bool stands_for_itself(const Symbol *symbol) {
  return !symbol_is_defined(symbol) || symbol->type == STT_GNU_IFUNC ||
         symbol->flags & (SYMBOL_PREEMPTIBLE | SYMBOL_LINKER_DEFINED | SYMBOL_SCRIPT_DEFINED |
                          SYMBOL_HAS_WARNING);
}

// Fills in the target, and returns the number of the node that it is, or 0.
static u32 find_target(const Folder *folder, const File *file, const ElfReloc *reloc,
                       Reference *reference) {
  const Link *link = folder->link;
  const ElfSymbol *record = &file->elf.symbols[reloc->symbol];
  bool is_size = link->target->table->relocs[reloc->type].source == SOURCE_SIZE;
  const Section *section;
  if (reloc->symbol >= file->elf.first_global) {
    const Symbol *symbol = global_symbol(link, file, reloc->symbol);
    reference->target = symbol;
    if (is_size || stands_for_itself(symbol))
      return 0;
    section = symbol->section;
    reference->value = symbol->value;
  } else {
    u32 index = elf_symbol_section(&file->elf, reloc->symbol);
    section = file->section_by_index[index];
    reference->target = record;
    if (is_size || record->type == STT_GNU_IFUNC || (index && !section))
      return 0;
    reference->value = record->value;
  }

  if (section && section->merge) {
    if (record->type == STT_SECTION) {
      reference->value += (u64)reference->addend;
      reference->addend = 0;
    }
    reference->value = merged_offset(section->merge, section->input_size, reference->value);
    section = section->merge->carrier;
  }
  u32 number = section ? node_number(folder, section) : 0;
  reference->target = number ? (const void *)folder : section;
  return number;
}

// Relocations [first, first + count) of a section, with offsets from `origin`.
static void describe_relocs(const Folder *folder, Description *description, const Section *section,
                            u32 first, u32 count, u64 origin) {
  const Link *link = folder->link;
  buffer_add(&description->text, &count, sizeof count);
  for (u32 i = first; i < first + count; i++) {
    const ElfReloc *reloc = &section->relocs[i];
    if (reloc->symbol >= section->file->elf.symbol_count ||
        reloc->type >= link->target->table->reloc_count || reloc->offset > section->input_size)
      refuse_reloc(link, section, reloc);
    Reference reference = {(u32)(reloc->offset - origin), reloc->type, .addend = reloc->addend};
    u32 number = find_target(folder, section->file, reloc, &reference);
    if (number)
      VEC_PUSH(description->edges, number - 1);
    buffer_add(&description->text, &reference, sizeof reference);
  }
}

// Leaves out the length, the way to the CIE and the padding, which depend on the neighbours.
static void describe_record(const Folder *folder, Description *description,
                            const FrameRecord *record) {
  const u8 *data = record->section->data + record->offset + FDE_FUNCTION_FIELD;
  u32 size = record->size - FDE_FUNCTION_FIELD;
  while (size && !data[size - 1])
    size--;
  buffer_add(&description->text, &size, sizeof size);
  buffer_add(&description->text, data, size);
  describe_relocs(folder, description, record->section, record->first_reloc, record->reloc_count,
                  record->offset);
}

static void describe_nodes(void *context, u32 begin, u32 end) {
  const Folder *folder = context;
  Description *description = &folder->scratch[thread_index()];
  for (u32 i = begin; i < end; i++) {
    Node *node = &folder->nodes.items[i];
    const Section *section = node->section;
    const Frames *frames = section->file->frames;
    description->text.size = description->edges.count = 0;
    // A script may set symbols around what one of its rules takes.
    u64 header[] = {folder->contents.items[i], section->flags & ~(SHF_GROUP | SHF_LINK_ORDER),
                    (uintptr_t)section->output,
                    folder->link->options.has_script ? section->rule : 0};
    buffer_add(&description->text, header, sizeof header);
    describe_relocs(folder, description, section, 0, section->reloc_count, 0);
    for (u32 j = 0; j < section->fde_count; j++) {
      const FrameRecord *fde = &frames->fdes.items[section->first_fde + j];
      describe_record(folder, description, &frames->cies.items[fde->cie]);
      describe_record(folder, description, fde);
    }
    Bytes text = {duplicate(description->text.data, description->text.size),
                  description->text.size};
    folder->prints[i] = (Fingerprint){text, hash_bytes(text.data, text.size)};
    node->edge_count = description->edges.count;
    node->edges = duplicate(description->edges.items, node->edge_count * sizeof(u32));
  }
}

// ---- Folding ----

static void print_folds(const Folder *folder, const u32 *classes, const u32 *leaders) {
  u32 count = folder->nodes.count;
  u64 *order = NEW_ARRAY(u64, count);
  for (u32 i = 0; i < count; i++)
    order[i] = (u64)(leaders[classes[i]] - 1) << 32 | i;
  sort_by_upper_half(order, count);
  for (u32 i = 0; i < count; i++) {
    const Section *section = folder->nodes.items[(u32)order[i]].section;
    if (section->leader)
      printf("  removing identical section %s:(%s)\n", section->file->elf.name, section->name);
    else if (i + 1 < count && order[i + 1] >> 32 == order[i] >> 32)
      printf("selected section %s:(%s)\n", section->file->elf.name, section->name);
  }
}

static void fold_classes(const Folder *folder, const u32 *classes) {
  u32 *leaders = NEW_ARRAY(u32, folder->nodes.count);
  for (u32 i = 0; i < folder->nodes.count; i++) {
    if (!leaders[classes[i]]) {
      leaders[classes[i]] = i + 1;
      continue;
    }
    Section *section = folder->nodes.items[i].section;
    Section *leader = section->leader = folder->nodes.items[leaders[classes[i]] - 1].section;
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
  parallel_ranges(folder.nodes.count, 16 * NODES_PER_TASK, number_nodes, &folder);
  parallel_ranges(folder.nodes.count, NODES_PER_TASK, describe_nodes, &folder);
  u32 *classes = find_first_equals(folder.prints, folder.nodes.count);
  refine_classes(folder.nodes.items, folder.nodes.count, classes);
  fold_classes(&folder, classes);
}
