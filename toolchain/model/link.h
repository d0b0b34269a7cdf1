// The link as data: its files and symbols, and the output that they become.
#pragma once

#include "model/file.h"
#include "model/options.h"
#include "script/script.h"

// What the scan learns about the link as a whole.
enum {
  LINK_NEEDS_TLS_MODULE = 1, // the shared slot pair of the local-dynamic model
  LINK_NEEDS_GOT_BASE = 2,
  LINK_HAS_TEXT_RELOCS = 4,
  LINK_HAS_STATIC_TLS = 8,
  LINK_HAS_CANONICAL_PLT = 16,
  LINK_HAS_FAR_BRANCHES = 32, // one that may take a thunk leads to an address outside the image
  LINK_HAS_STABS = 64,        // set when the sections are made
  LINK_USES_SIZES = 128,
};

typedef struct {
  u64 address; // of the PT_TLS segment
  u64 thread_pointer;
  u64 module_base; // what DTP-relative values count from
} TlsLayout;

typedef struct {
  u32 type;
  u64 value;
} Property;

typedef struct {
  const char *name;
  u64 end; // by clock_nanoseconds and parallel_nanoseconds
  u64 parallel_end;
  u64 allocated;
} Pass;

struct Link {
  Options options;
  const Target *target;
  const Target *container; // whose headers and symbols the file has: `target`, or its sibling
  Script script;
  u32 word_size;
  bool is_pic;     // PIE or shared
  bool is_dynamic; // has a .dynamic section
  bool relax;      // unless --no-relax
  bool is_compact; // a target has found that all addresses will lie within 2 GiB of each other
  u64 max_page_size;
  u64 common_page_size;

  File *internal;    // objects.items[0]: owns synthetic sections and linker-defined symbols
  FileVec objects;   // in load order
  FileVec libraries; // in load order; a dropped --as-needed one is not here
  Symbol *symbols;   // by id. Ids depend on timing, so no order may come from them
  struct SymbolTable *symbol_table;
  SymbolVec linker_symbols; // those whose `file` is `internal`, in the order they came
  Symbol *entry;            // the entry symbol; it may be undefined or spell a number

  // Per id, dense copies for the loops over files: after the scan starts, and once addresses are
  // final.
  u8 *symbol_traits;
  u64 *symbol_values;

  u32 elf_flags;
  VEC(Property) properties; // merged GNU properties, sorted by type
  u8 needs;                 // LINK_*
  VEC(Slots) slots;
  const Section *got;
  const Section *got_base; // starts at _GLOBAL_OFFSET_TABLE_
  u32 tls_module_slot;     // offset in `got`
  Symbol *global_pointer;  // set by targets that have one

  OutputVec outputs; // in section table order, without the null section
  VEC(ElfSegment) segments;
  TlsLayout tls;
  u64 entry_address;
  bool executable_stack;
  bool has_stack_segment;
  bool has_gnu_symbols; // the output defines an IFUNC or a unique symbol
  u32 header_count;     // in the section table, with the null section
  u64 section_table_offset;
  u64 file_size;
  Section *build_id; // a note whose description the writer fills in last

  u64 start_time; // by the wall clock
  VEC(Pass) passes;

  // Hears of each relocation whose symbol is TRAIT_REPORTED or TRAIT_DISCARDED.
  void (*note_reference)(const Link *link, const Section *section, const ElfReloc *reloc);

  // Each belongs to one module.
  struct Loader *loader;
  struct Exports *exports;
  struct Reduction *reduction;
  struct Synthesis *synthesis;
  struct Layout *layout;
  struct Shrinking *shrinking;
  struct Veneers *veneers;
  struct Shares *shares;
  struct Relocatable *relocatable;
  struct Incremental *incremental;
  void *target_state;
};

// ---- symbols.c ----

void create_symbol_table(Link *link);
// Before a parallel loop that interns at most `count` new names.
void reserve_symbols(Link *link, u64 count);
// From any thread, within a reservation. `name` stays alive and has a NUL at `size`.
u32 intern_reserved(Link *link, const char *name, u32 size, u64 hash);
void prefetch_symbol(const Link *link, u64 hash);
// Every id is below this; some belong to no symbol and have a NULL name.
u32 symbol_id_limit(const Link *link);
// Outside parallel loops.
Symbol *intern_symbol(Link *link, const char *name);
// NULL if the name was never interned.
Symbol *find_symbol(const Link *link, const char *name);
Symbol *find_symbol_sized(const Link *link, const char *name, u32 size);

// Makes the internal file the symbol's owner.
void adopt_symbol(Link *link, Symbol *symbol);
// Makes the linker the definer, whatever defined the symbol before, and brings its traits up to
// date. A NULL section makes it absolute. Later, simply store a new section and value.
void define_symbol(Link *link, Symbol *symbol, Section *section, u64 value, u8 visibility);
// Whether PROVIDE would define it: something refers to it, and no object defines it.
bool symbol_is_providable(const Symbol *symbol);
// Derives `traits` from the state and flags.
void update_traits(const Link *link, Symbol *symbol);
u64 symbol_size(const Symbol *symbol);
// The object that stands for a local symbol, made on first use, from any thread.
Symbol *local_symbol(File *file, u32 index);
// The name to show for symbol `index` of a file; a section's symbol shows the section's name.
const char *symbol_display_name(const Link *link, const File *file, u32 index);

static inline bool symbol_is_defined(const Symbol *symbol) {
  return symbol->state >= SYMBOL_WEAK;
}

static inline u8 symbol_visibility(const Symbol *symbol) {
  return symbol->other & 3;
}

static inline void restrict_visibility(Symbol *symbol, u8 visibility) {
  // The default, 0, wraps around to be the weakest.
  if ((u8)(visibility - 1) < (u8)(symbol_visibility(symbol) - 1))
    symbol->other = (symbol->other & ~3) | visibility;
}

// `index` counts from the start of the file's symbol table.
static inline Symbol *global_symbol(const Link *link, const File *file, u32 index) {
  return &link->symbols[file->symbol_ids[index - file->elf.first_global]];
}

// True for exactly one (object, index) per symbol that an object defines or that stays undefined.
// The others are link->linker_symbols and imports.
static inline bool symbol_belongs_to(const Symbol *symbol, const File *file, u32 index) {
  return symbol->file == file && symbol->index == index;
}

// ---- sections.c ----

// Adds a live, empty section to the internal file. One that stays empty is left out.
Section *add_synthetic(Link *link, const char *name, u32 type, u32 flags, u32 alignment,
                       Synthetic synthetic);
// The same without a place in any file, for one made after the sections were placed.
Section *new_synthetic(Link *link, const char *name, u32 type, u32 flags, u32 alignment,
                       Synthetic synthetic);
// Gives an output section of its own to a section that is not loaded and that no script places.
// It goes after `after`, or last for NULL. Call it once the section has its size.
OutputSection *add_trailing_output(Link *link, Section *section, const OutputSection *after);
Edits *section_edits(Section *section);
// The section that a file's symbol is defined in, or NULL.
Section *defining_section(const File *file, u32 index);
// Orders the relocations by offset, keeping the order of those that share one.
void sort_relocs(Section *section);
// The section that an SHF_LINK_ORDER section follows, or NULL if that one was dropped.
Section *linked_section(const Section *section);
// "file.o:(.text+0x10)", led by "in function `f':" and the source line where those are known.
const char *describe_place(const Link *link, const Section *section, u64 offset);
// Runs the --error-handling-script, if there is one, as "SCRIPT KIND NAME".
void run_error_handling_script(const Link *link, const char *kind, const char *name);
// The merged value of a property, or 0.
u64 property_value(const Link *link, u32 type);

u64 search_cuts(const Edits *edits, u64 offset);

ALWAYS_INLINE u64 removed_before(const Edits *edits, u64 offset) {
  if (!edits->blocks)
    return search_cuts(edits, offset);
  const CutBlock *block = &edits->blocks[MIN(offset / 64, edits->last_block)];
  return block->removed_before + count_ones(block->removed & ((1ULL << offset % 64) - 1));
}

// The index of the piece that holds input byte `offset`.
static inline u32 merged_piece(const MergeMap *map, u64 offset) {
  MergeWord word = map->words[offset / MERGE_WORD_BYTES];
  // A population count, spelled out because baseline x86-64 would make a call of the builtin.
  u32 earlier = word.starts << (MERGE_WORD_BYTES - 1 - offset % MERGE_WORD_BYTES);
  earlier -= earlier >> 1 & 0x55555555;
  earlier = (earlier & 0x33333333) + (earlier >> 2 & 0x33333333);
  return word.rank - 1 + (((earlier + (earlier >> 4)) & 0x0f0f0f0f) * 0x01010101 >> 24);
}

static inline u64 merged_offset(const MergeMap *map, u64 input_size, u64 offset) {
  u64 inside = MIN(offset, input_size - 1);
  return (u32)(inside + map->shifts[merged_piece(map, inside)]) + (offset - inside);
}

// The index of the output's section that holds an input section, or 0; and where that one starts.
static inline u32 listed_index(const Section *section) {
  const OutputSection *output = section ? section->output : NULL;
  return output ? output->index + (output->is_bundle ? section->own_header : 0) : 0;
}

static inline u64 listed_start(const Section *section) {
  return section->output->is_bundle ? section->address : section->output->address;
}

// Where byte `offset` of an input section lies in the current layout.
ALWAYS_INLINE u64 section_address(const Section *section, u64 offset) {
  if (UNLIKELY(section->leader))
    section = section->leader;
  if (section->merge)
    return section->merge->carrier->address +
           merged_offset(section->merge, section->input_size, offset);
  if (section->edits)
    offset -= removed_before(section->edits, offset);
  return section->address + offset;
}

// Where the symbol is defined: an IFUNC's resolver, and 0 for an import that is not copied.
static inline u64 symbol_definition_address(const Symbol *symbol) {
  return symbol->section ? section_address(symbol->section, symbol->value) : symbol->value;
}

static inline u64 symbol_plt_address(const Link *link, const Symbol *symbol) {
  const Slots *slots = &link->slots.items[symbol->slots];
  return slots->plt->address + slots->plt_offset;
}

// The address that the program sees.
static inline u64 symbol_address(const Link *link, const Symbol *symbol) {
  if (UNLIKELY(symbol->needs & NEEDS_CANONICAL_PLT) && symbol->slots)
    return symbol_plt_address(link, symbol);
  return symbol_definition_address(symbol);
}

// Ends a pass, for --time and --time-trace.
void note_pass(Link *link, const char *name);

// A file's sections lie side by side, and a pass over its local symbols visits them at random.
static inline void prefetch_locals(const File *file) {
  prefetch_range(file->elf.symbols, file->elf.first_global * sizeof(ElfSymbol));
  prefetch_range(file->section_by_index, file->elf.section_count * sizeof(Section *));
  if (file->sections.count && file->kind == FILE_OBJECT)
    prefetch_range(file->sections.items[0], file->sections.count * sizeof(Section));
}

// An edit must not move other files' strings, so --incremental merges only large sections, which
// then have to stay the same, and those like .comment.
static inline bool may_merge(const Link *link, const Section *section) {
  enum { SMALLEST_MERGED = 32 << 10 };
  return section->flags & SHF_MERGE &&
         (!link->options.incremental || section->input_size >= SMALLEST_MERGED ||
          !(section->flags & SHF_ALLOC || section->marks & SECTION_DEBUG));
}

// Runs `task` on every object, the internal file among them, in parallel.
typedef void FileTask(Link *link, File *file);
void for_each_object(Link *link, FileTask *task);
