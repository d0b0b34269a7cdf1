// What the files of this module share.
#pragma once

#include "model/target.h"
#include "synth/synth.h"

// A relocation for the loader, before addresses are known.
typedef struct {
  const Section *section;
  u64 offset;           // in the section's input
  const Symbol *symbol; // NULL for one that is relative to this module
  u32 type;
  i64 addend;
} LoaderReloc;

typedef VEC(LoaderReloc) LoaderRelocVec;

// What one word of .got holds, and whether the loader fills it in.
typedef enum {
  WORD_ZERO,
  WORD_DYNAMIC_SECTION,
  WORD_FIRST_MODULE,
  WORD_ADDRESS,
  WORD_RELATIVE, // an address that moves with the output
  WORD_RESOLVER, // of an IFUNC
  WORD_TP_OFFSET,
  WORD_DTP_OFFSET,
  WORD_BLOCK_OFFSET, // from the start of this module's TLS block
} GotWordKind;

typedef struct {
  const Symbol *symbol;
  u8 kind;
  bool is_symbolic; // the relocation names the symbol
  u16 addend_word;  // how many words later the relocation's addend is
  u32 type;         // of the relocation; 0 for none, for WORD_RELATIVE, and if the PLT has it
} GotWord;

// One section of PLT entries, with a symbol for each.
typedef struct {
  Section *section;
  SymbolVec symbols;
} PltTable;

// Only -z nocombreloc uses more than the first.
enum { RELOCS_MAIN, RELOCS_GOT, RELOCS_IFUNC, RELOC_TABLES };

typedef struct Synthesis {
  // Each in a fixed order.
  SymbolVec needy;    // the scan asked for something
  SymbolVec foreign;  // mentioned, but not defined here
  SymbolVec exported; // the definitions in .dynsym

  // got.c
  Section *got;
  VEC(GotWord) got_words;

  // plt.c
  PltShape plt_shape;
  PltTable plts[PLT_KINDS]; // but PLT_HEADER, which is part of PLT_LAZY
  Section *got_plt;
  Section *indirect_got;
  Section *plt_relocs;
  Section *indirect_relocs; // of a static executable
  u32 plt_reloc_count;      // the relocations of later entries are in .rela.dyn
  bool has_variant_calls;

  // copies.c
  Section *writable_copies;
  Section *read_only_copies;
  LoaderRelocVec copy_relocs;

  // loader_relocs.c
  Section *relocs[RELOC_TABLES];
  SectionVec diverted_relocs;
  Section *packed_relocs;
  u32 relative_count;
  struct LoaderRelocs *loader_relocs;

  // dynamic_symbols.c, hash_tables.c and version_tables.c
  Section *dynamic_symbols;
  Section *dynamic_strings;
  Section *sysv_hash;
  Section *gnu_hash;
  Section *symbol_versions;
  Section *version_definitions;
  Section *version_needs;
  SymbolVec dynamic; // by dynamic_index; the first is NULL
  u32 first_hashed;
  u32 *hashes; // by dynamic_index, from first_hashed on
  u32 bucket_count;
  Buffer strings; // the start of .dynstr; symbols' names follow
  Map string_offsets;

  // dynamic_section.c
  Section *dynamic_section;
  U32Vec string_tags; // pairs of a tag and an offset in .dynstr

  struct Unwind *unwind;
  struct Sframe *sframe;
  Symbol *tls_base; // _TLS_MODULE_BASE_, if the linker defines it
} Synthesis;

typedef void SectionWriter(const Link *link, const Section *section, u32 part, u8 *out);

// ---- synthesis.c ----

// A loaded section of word-aligned records.
Section *add_table(Link *link, const char *name, u32 type, u32 flags, u32 entry_size,
                   SectionWriter *write);
// `suffix` follows ".rel" or ".rela".
Section *add_reloc_table(Link *link, const char *suffix, SectionWriter *write);
// Makes a section hold bytes that are already known.
void set_contents(Section *section, const void *data, u64 size);
// Defines a hidden symbol at the section's start, unless an object defines the name.
Symbol *define_start_symbol(Link *link, const char *name, Section *section, u8 type);

static inline bool is_present(const Section *section) {
  return section && section->live && section->size;
}

static inline u32 loader_reloc_size(const Link *link) {
  return elf_reloc_size(link->word_size, !link->target->implicit_addends);
}

static inline u8 *put_loader_reloc(const Link *link, u8 *out, ElfReloc reloc) {
  return put_elf_reloc(out, link->word_size, !link->target->implicit_addends, &reloc);
}

static inline bool is_own_ifunc(const Symbol *symbol) {
  return (symbol->traits & (TRAIT_IFUNC | TRAIT_PREEMPTIBLE)) == TRAIT_IFUNC;
}

// Whether an IFUNC's PLT entry jumps through its GOT slot, so that its resolver runs only once.
static inline bool ifunc_shares_slot(const Symbol *symbol) {
  return is_own_ifunc(symbol) &&
         (symbol->needs & (NEEDS_GOT | NEEDS_PLT | NEEDS_CANONICAL_PLT)) == (NEEDS_GOT | NEEDS_PLT);
}

// ---- got.c ----

void create_got(Link *link);
Slots *symbol_slots(Link *link, Symbol *symbol);
void allocate_got(Link *link);
u64 got_word_value(const Link *link, const GotWord *word);
// Whether anything uses _GLOBAL_OFFSET_TABLE_.
bool got_base_is_used(const Link *link);

// ---- plt.c ----

void create_plt(Link *link);
void allocate_plt(Link *link);
ElfReloc plt_slot_reloc(const Link *link, u32 index);

// ---- copies.c ----

void create_copy_sections(Link *link);
// Adds the copies' aliases to `foreign`.
void allocate_copies(Link *link);

// ---- loader_relocs.c ----

void create_loader_relocs(Link *link);
void size_loader_relocs(Link *link);
bool resize_packed_relocs(Link *link);
void finish_loader_relocs(Link *link);
// The relocations of .got's IFUNC slots; with a NULL `out` it only counts them.
u32 put_got_indirect_relocs(const Link *link, u8 *out);
bool has_packed_relocs(const Link *link);

// ---- dynamic_symbols.c, hash_tables.c and version_tables.c ----

void create_dynamic_symbols(Link *link);
// The offset of a string in .dynstr; for use before size_dynamic_names.
u32 add_dynamic_string(Link *link, const char *text);
bool is_dynamic_symbol(const Link *link, const Symbol *symbol);
void choose_dynamic_symbols(Link *link);
void size_dynamic_names(Link *link);
u32 sysv_hash(const char *name, size_t size);
void create_hash_tables(Link *link);
// Puts the symbols from first_hashed on in the order that .gnu.hash needs.
void size_hash_tables(Link *link);
void create_version_tables(Link *link);
void size_version_tables(Link *link);
// The version that an import asks for, or NULL.
const char *imported_version(const Link *link, const Symbol *symbol);

// ---- dynamic_section.c ----

void create_dynamic_section(Link *link);
void add_string_tags(Link *link);
bool resize_dynamic_section(Link *link);

// ---- symbol_records.c ----

// A record without its name. `section_index` is what SHN_XINDEX stands for, or 0.
typedef struct {
  ElfSymbol elf;
  u32 section_index;
} SymbolRecord;

SymbolRecord global_record(const Link *link, const Symbol *symbol);
SymbolRecord local_record(const Link *link, const File *file, u32 index);
SymbolRecord section_record(const Link *link, const OutputSection *output);
SymbolRecord bundled_record(const Section *section);
// `offset` is in the section's output.
SymbolRecord function_record(const Link *link, const Section *section, u64 offset, u64 size);
u8 symbol_binding(const Symbol *symbol);

// What global_record reads besides the symbol itself.
static inline void prefetch_definition(const Symbol *symbol) {
  __builtin_prefetch(symbol->section);
  __builtin_prefetch((const u8 *)symbol->section + offsetof(Section, leader));
  if (symbol->file && symbol->file->elf.symbols)
    __builtin_prefetch(&symbol->file->elf.symbols[symbol->index].size);
}

// Whether a definition in this section, or an absolute one for NULL, reaches the output.
static inline bool reaches_output(const Section *section) {
  return !section || section->live || !section->file;
}

// ---- symbol_table.c ----

void add_symbol_table(Link *link);
// The file's local symbols as they would be written over `old`; false if they need other room.
bool render_local_symbols(Link *link, File *file, LocalSymbols old, Bytes *records, Bytes *names);

// ---- unwind.c ----

// .eh_frame_hdr, or NULL.
Section *frame_header(const Link *link);
void create_unwind_sections(Link *link);
void size_unwind_sections(Link *link);
void finish_unwind_sections(Link *link);

// ---- sframe.c ----

void create_sframe(Link *link);
void size_sframe(Link *link);

// ---- notes.c and properties.c ----

// The header and name of a note, for the caller to append a description of `size` bytes.
Buffer begin_note(const char *name, u32 type, u32 size);
void create_notes(Link *link);
void merge_properties(Link *link);
void settle_stack(Link *link);
// For -r.
void add_stack_note(Link *link);
