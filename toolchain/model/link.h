// The link as data: files, their sections and symbols, and the output that they become.
#pragma once

#include "base/base.h"
#include "elf/elf.h"
#include "model/options.h"
#include "script/script.h"

typedef struct File File;
typedef struct Link Link;
typedef struct OutputSection OutputSection;
typedef struct Section Section;
typedef struct Symbol Symbol;
typedef struct Target Target;

typedef VEC(File *) FileVec;
typedef VEC(Section *) SectionVec;
typedef VEC(Symbol *) SymbolVec;
typedef VEC(OutputSection *) OutputVec;

// ---- Sections ----

// Input bytes [offset, offset + size) are left out. Cuts are in order and do not overlap.
typedef struct {
  u32 offset;
  u32 size;
  u32 removed_before; // by all earlier cuts
} Cut;

// The cuts within 64 input bytes.
typedef struct __attribute__((packed, aligned(4))) {
  u64 removed; // a bit per byte
  u32 removed_before;
} CutBlock;

// How a section's output differs from its input, which is never changed. The writer copies around
// the cuts, applies each relocation that is not inside a cut (they must be sorted), and calls
// `finish`. Output beyond what was copied starts as zeros; veneers live there.
typedef struct {
  Cut *cuts;
  u32 cut_count;
  u32 last_block;
  CutBlock *blocks; // optional, for quick lookups; the last has no bit set and covers all beyond
  void (*finish)(const Link *link, const Section *section, u8 *out);
  void *context;
} Edits;

enum { MERGE_WORD_BYTES = 32 };

typedef struct {
  u32 starts; // a bit per input byte, set where a piece starts
  u32 rank;   // the index in `shifts` of the first piece that starts here or later
} MergeWord;

// Where the strings or constants of a merged input section went.
typedef struct {
  Section *carrier;  // holds the contents of all that were merged, as a synthetic section
  MergeWord *words;  // one per MERGE_WORD_BYTES of input
  const u32 *shifts; // per piece, its offset in the carrier less that in the input
} MergeMap;

// Contents that the linker makes. Large ones come in parts, which are written in parallel.
typedef struct {
  // `out` is the part's own zeroed bytes.
  void (*write)(const Link *link, const Section *section, u32 part, u8 *out);
  void *context;
  u32 part_count;          // 0 for one part that is the whole section
  const u64 *part_offsets; // part_count + 1 of them
  const Section *link;     // for sh_link
  const Section *info_section;
  u32 info; // for sh_info, without info_section
} Synthetic;

enum {
  SECTION_KEEP = 1,      // a root for garbage collection: KEEP in a script, or linker-made
  SECTION_DISCARDED = 2, // by /DISCARD/; it can never become live
  SECTION_COMMON = 4,    // holds one common symbol; named COMMON or LARGE_COMMON
  SECTION_EH_FRAME = 8,  // its relocations keep nothing alive
  SECTION_DEBUG = 16,
  SECTION_ADDRESS_TAKEN = 32,
  SECTION_SORTED_RELOCS = 64,
  SECTION_SHRINKS = 128,      // the scan met a relocation that may delete bytes
  SECTION_HAS_SIBLINGS = 256, // its group has other sections
  SECTION_UNDOTTED = 512,     // its name does not start with a dot, as one with bounds would not
};

// A section has one of these unless it is metadata (symbols, relocations, groups), stripped, or in
// a COMDAT group that lost.
struct Section {
  u64 size;    // in the output
  u64 address; // run-time address; in a section that is not loaded, output->address + offset
  OutputSection *output;
  Edits *edits;
  u8 alignment_log2;
  u8 live;   // goes to the output
  u16 marks; // SECTION_*
  u32 rule;  // the script's input section description; belongs to layout
  MergeMap *merge;
  Section *leader; // the section that this one was folded into; it then stays live with size 0
  File *file;
  u32 flags; // SHF_*
  u32 type;
  const char *name;
  const u8 *data; // NULL for NOBITS and synthetic sections
  u64 input_size;
  const ElfReloc *relocs;
  u32 reloc_count;
  u32 index; // in the file's section table; 0 for one that the linker made
  u8 *rules; // per relocation, the relaxation chosen for it or 0; NULL if there is none
  union {
    u32 *dynamic_sites; // a count, then the relocations that the loader must finish; or NULL
    struct {            // in a bundle
      u32 own_header;   // counted from the bundle's first
      u32 own_symbol;
    };
  };
  Synthetic *synthetic;
  u32 entry_size;
  u32 group;     // 1 + its index in file->groups, or 0
  u32 first_fde; // its records in file->frames->fdes
  u32 fde_count;
};

// From `offset` on, each gap between members repeats `pattern` from its start. A gap that spans
// `offset` starts the pattern anew there. An empty pattern is the target's default.
typedef struct {
  u64 offset;
  Bytes pattern;
} Fill;

// The entries that an output section has in the section table, if they are not just one.
typedef struct {
  u32 count;
  ElfSection (*header)(const Link *link, const OutputSection *output, u32 number);
} HeaderList;

struct OutputSection {
  const char *name;
  u32 type;
  u32 index; // in the section table; 0 if the section is left out
  u64 flags;
  u64 address;
  u64 load_address;
  u64 size;
  u64 alignment;
  u64 entry_size;
  bool has_mergeable; // a member has SHF_MERGE
  u64 offset;         // in the file
  SectionVec members; // live, in address order
  VEC(Fill) fills;
  // What `members` and `size` were before the section was compressed; otherwise empty.
  SectionVec plain_members;
  u64 plain_size;
  Section anchor;     // empty, at `address`: symbols relative to this section are defined in it
  struct Plan *plan;  // belongs to layout
  u32 name_offset;    // in .shstrtab
  u32 section_symbol; // its index in .symtab, if relocations are written
  bool is_bundle;     // under -r: each member stays a section of its own
  const HeaderList *headers;
  struct RelocationTable *relocations; // belongs to the writer
};

// ---- Symbols ----

// In rising order of strength.
typedef enum {
  SYMBOL_ABSENT, // only a name, as in an archive's index
  SYMBOL_WEAK_UNDEFINED,
  SYMBOL_UNDEFINED,
  SYMBOL_SHARED,
  SYMBOL_WEAK,
  SYMBOL_COMMON, // has a section like any definition, unless -r leaves it common
  SYMBOL_DEFINED,
} SymbolState;

enum {
  // Set by resolution.
  SYMBOL_MENTIONED = 1 << 0, // an object, script or option names it
  SYMBOL_WANTED = 1 << 1,    // an object or -u refers to it, not weakly
  SYMBOL_LIBRARY_REFERS = 1 << 2,
  SYMBOL_LIBRARY_WANTS = 1 << 3, // not weakly
  SYMBOL_LIBRARY_DEFINES = 1 << 4,
  SYMBOL_OUTSIDE_IR = 1 << 5,  // mentioned by something other than LTO input
  SYMBOL_HAS_VERSION = 1 << 6, // the name in `file` has an @ or @@ suffix
  SYMBOL_ROOT = 1 << 7,        // the entry, -u, EXTERN, or used in a script: keeps its section
  SYMBOL_WRAPPED = 1 << 8,     // undefined references go to __wrap_NAME
  SYMBOL_REAL = 1 << 9,        // __real_NAME of a wrapped symbol
  SYMBOL_TRACED = 1 << 10,
  SYMBOL_HAS_WARNING = 1 << 11, // from a .gnu.warning.NAME section
  SYMBOL_LOCAL = 1 << 12,       // stands for a file's local symbol that needs a slot
  // Set by define_symbol and its callers.
  SYMBOL_LINKER_DEFINED = 1 << 13,
  SYMBOL_SCRIPT_DEFINED = 1 << 14,
  SYMBOL_START_STOP = 1 << 15, // __start_NAME or __stop_NAME
  // Set when exports are settled.
  SYMBOL_EXPORTED = 1 << 16,     // a definition that goes in .dynsym
  SYMBOL_PREEMPTIBLE = 1 << 17,  // the loader picks the definition
  SYMBOL_FORCED_LOCAL = 1 << 18, // by visibility, a version script or --exclude-libs
  SYMBOL_DYNAMIC_LISTED = 1 << 19,
  // Resolution's own.
  SYMBOL_SOUGHT = 1 << 20,      // a library or script pulls archive members for it
  SYMBOL_PROMISED = 1 << 21,    // a script or another name defines it, so it pulls none
  SYMBOL_GROUP_TAKEN = 1 << 22, // a COMDAT group with this signature is kept
  SYMBOL_GUESSED = 1 << 23,     // a file that defines it has been parsed ahead
  SYMBOL_LISTED = 1 << 24,      // is in link->linker_symbols
};

// What a relocation needs to know about its symbol; 0 for an ordinary address in the output.
enum {
  TRAIT_PREEMPTIBLE = 1,
  TRAIT_IFUNC = 2,     // defined here
  TRAIT_ABSOLUTE = 4,  // does not move with the output
  TRAIT_UNDEFINED = 8, // its value is 0; also absolute, unless preemptible
  TRAIT_TLS = 16,
  TRAIT_MERGED = 32,    // a merged section's own symbol: the addend picks the piece
  TRAIT_DISCARDED = 64, // its section is not in the output
  TRAIT_REPORTED = 128, // a reference draws an error or a warning
};

typedef enum { SLOT_GOT, SLOT_TLS_OFFSET, SLOT_TLS_PAIR, SLOT_TLS_DESCRIPTOR, SLOT_KINDS } SlotKind;

// Set by the scan.
enum {
  NEEDS_GOT = 1 << SLOT_GOT,
  NEEDS_TLS_OFFSET = 1 << SLOT_TLS_OFFSET,
  NEEDS_TLS_PAIR = 1 << SLOT_TLS_PAIR,
  NEEDS_TLS_DESCRIPTOR = 1 << SLOT_TLS_DESCRIPTOR,
  NEEDS_PLT = 16,
  NEEDS_CANONICAL_PLT = 32, // with NEEDS_PLT: the entry serves as the function's address
  NEEDS_COPY = 64,
  NEEDS_DYNAMIC_SYMBOL = 128, // a dynamic site names it
};

typedef struct {
  u32 got[SLOT_KINDS]; // offsets in link->got
  const Section *plt;  // where calls go, or NULL
  u32 plt_offset;
} Slots;

struct Symbol {
  const char *name; // "foo" for foo@@V1, but "foo@V1" for foo@V1
  u32 name_size;
  u32 flags; // SYMBOL_*
  u8 state;
  u8 type;  // STT_*
  u8 other; // st_other: the strictest visibility, and the definition's other bits
  u8 traits;
  u8 needs;
  u16 version; // for .gnu.version
  // The definer, or else the first to refer to it. Passes reach each symbol once through its
  // file, which fixes the order: see symbol_belongs_to.
  File *file;
  Section *section; // NULL if absolute, undefined or imported (but set for a copied one)
  u64 value;        // offset in `section`, or absolute value
  u32 index;        // in file->elf.symbols, or in link->linker_symbols
  u32 dynamic_index;
  u32 slots; // in link->slots; 0 for none
  union {
    u32 first_offer;  // during resolution: its entries in archive indexes
    u32 output_index; // in .symtab, if relocations are written
  };
};

_Static_assert(sizeof(Symbol) == 64, "a symbol fills one cache line");

// ---- Files ----

typedef enum { FILE_OBJECT, FILE_SHARED, FILE_IR, FILE_INTERNAL } FileKind;

typedef struct {
  u32 index;     // of the SHT_GROUP section
  u32 signature; // a symbol id
  u32 member_count;
  u32 section_count; // how many members have a Section
  bool is_comdat;
  bool kept;
  const u8 *members; // 32-bit section indexes, all valid
} Group;

// A CIE or FDE of .eh_frame.
typedef struct {
  Section *section; // the .eh_frame that holds it
  u32 offset;
  u32 size; // with the length word
  u32 first_reloc;
  u32 reloc_count;
  u32 cie;      // for an FDE, an index in `cies`; its first relocation names the function
  u32 function; // for an FDE, the index of that function's section
} FrameRecord;

typedef struct {
  VEC(FrameRecord) cies;
  VEC(FrameRecord) fdes; // those of one function section are adjacent
  u32 *file_order;       // indexes in `fdes` by offset; NULL if they are in that order anyway
  void *context;         // belongs to the unwind tables
} Frames;

// A file's run of local symbols in .symtab and .strtab.
typedef struct {
  u32 first;
  u32 count;
  u32 names_offset;
  u32 names_size;
} LocalSymbols;

struct File {
  FileKind kind;
  u32 rank; // position in link->objects or link->libraries
  ElfFile elf;
  const char *path;    // as scripts match it: the member's name if it comes from an archive
  const char *archive; // or NULL
  bool whole_archive;
  bool just_symbols;
  bool is_blob; // -b binary: it has no e_flags or properties to merge
  // For an archive member, the reference that pulled it in. The file is NULL for -u.
  const Symbol *pulled_for;
  const File *pulled_by;

  SectionVec sections;        // in file order, live or not
  Section **section_by_index; // NULL where there is none
  VEC(Group) groups;
  Frames *frames; // or NULL
  bool has_sframe;
  // The sections with dynamic sites: those whose sites are all plain addresses, and the others.
  SectionVec relative_sections;
  SectionVec loader_sections;
  SectionVec notes;
  const ElfSection *address_list; // .llvm_addrsig, or NULL
  // From .note.GNU-stack, which gets no Section.
  bool has_stack_note;
  bool wants_executable_stack;

  u32 *symbol_ids;        // per global symbol
  Symbol **local_symbols; // per local symbol, made on demand; or NULL
  u64 *values;            // per symbol, once addresses are final
  u8 *traits;             // likewise
  // Per local symbol, its index in .symtab or 0, if relocations are written.
  u32 *local_output_indexes;
  u32 *group_output_indexes; // under -r, by the index of the SHT_GROUP section
  // For --incremental: the file's own part in each global symbol's needs and in the link's.
  u8 *needs;
  u8 link_needs;
  LocalSymbols written_locals;

  ElfLibrary *library;     // for a shared library
  const char *needed_name; // what DT_NEEDED calls it
  bool is_needed;          // gets a DT_NEEDED entry
  struct Places *places;   // belongs to describe_place
  struct Loading *loading; // belongs to resolution
};

// ---- The link ----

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
// -o, else a script's OUTPUT, else "a.out".
const char *output_path(const Link *link);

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
