// Relocations as the tables describe them, and what hooks and generated loops work with.
// docs/targets.md explains the table format.
#pragma once

#include "model/link.h"

// The address or number that a relocation starts from. It alone says which slot is needed.
typedef enum {
  SOURCE_NONE,
  SOURCE_S,
  SOURCE_PLT,
  SOURCE_GOT,
  SOURCE_GOT_OR_TLSGD, // the TLS pair if the symbol is thread-local
  SOURCE_GOTTP,
  SOURCE_TLSGD,
  SOURCE_TLSLD,
  SOURCE_TLSDESC,
  SOURCE_TP,
  SOURCE_DTP,
  SOURCE_SIZE,
  SOURCE_GOTBASE,
  SOURCE_LABEL, // like S, but needs nothing of the loader: half of a difference, or a paired site
} RelocSource;

enum {
  RELOC_ABSOLUTE = 1 << 0, // the value moves with the output
  RELOC_USES_GOT_BASE = 1 << 1,
  RELOC_LOW = 1 << 2,     // only bits below the page size matter
  RELOC_DYNAMIC = 1 << 3, // the loader knows this type too
  RELOC_BRANCH = 1 << 4,  // does not take the symbol's address
  RELOC_THUNK = 1 << 5,   // may reach its goal through a thunk
  RELOC_MARKER = 1 << 6,  // allows the relocation before it to be relaxed
  RELOC_ALIGN = 1 << 7,   // covers padding that must be trimmed
  RELOC_OBSOLETE = 1 << 8,
  RELOC_LOADER_ONLY = 1 << 9,
  RELOC_INTERNAL = 1 << 10,     // only ever the result of a rule
  RELOC_UNSUPPORTED = 1 << 11,  // of an ABI variant that xld does not link
  RELOC_LAYOUT_RULES = 1 << 12, // some layout rule starts from it
  RELOC_OWN = 1 << 13,          // means this module's definition, even of a preemptible symbol
};

// When the scan must look at a relocation whose symbol is an ordinary address.
typedef enum { SCAN_REFUSED, SCAN_RULES, SCAN_ALWAYS, SCAN_IF_PIC, SCAN_QUIET } ScanClass;

typedef struct {
  const char *name; // NULL for a number that has no row
  u8 source;
  u8 size; // of the field; 0 for none
  u16 alignment;
  u8 scan;
  u16 flags;
  i64 minimum; // of the value; INT64_MIN and INT64_MAX where nothing is checked
  i64 maximum;
} RelocInfo;

typedef enum { STAGE_SCAN, STAGE_LAYOUT, STAGE_WRITE } RuleStage;

typedef struct {
  const char *name;
  u8 stage;
  u8 keep;   // bytes from the relocation's offset to the deleted ones
  u8 remove; // how many those are
  u8 eat;    // following relocations that the rule consumes
  u16 type;  // what the relocation is applied as
  i32 move;  // added to its offset
  i32 addend;
} RelocRule;

// One relocation. `value` and `place` are known from the layout stage on, `out` when writing.
typedef struct {
  const Link *link;
  const Section *section;
  const ElfReloc *reloc;
  const u8 *in; // the input bytes; the field is in bounds, see site_has for any others
  u8 *out;
  u64 place; // P
  u64 value; // S
  i64 addend;
  u8 traits;
} Site;

// Part of a section being written: relocations [first, last), whose fields lie in input bytes
// [begin, end). `out` holds the output of byte `begin`.
typedef struct {
  u32 first;
  u32 last;
  u64 begin;
  u64 end;
  u8 *out;
} Window;

typedef struct {
  const RelocInfo *relocs; // by type
  u32 reloc_count;
  const RelocRule *rules; // from 1
  u32 rule_count;
  // Validates a loaded section's relocations, picks scan rules, and records what they need.
  void (*scan)(Link *link, Section *section);
  // False if a relocation lies outside the window.
  bool (*apply)(const Link *link, const Section *section, const Window *window);
  // The first layout rule whose guard holds and whose value fits, or 0.
  u8 (*choose_layout_rule)(const Site *site);
  // The value that the site would have under `type`.
  u64 (*value)(const Site *site, u32 type);
  void (*put_field)(u8 *out, u32 type, u64 value);
  i64 (*get_field)(const u8 *in, u32 type);
} RelocTable;

// Fills file->traits, once it is known which sections are live.
void compute_traits(Link *link, File *file);
// Fills file->values, once addresses are final.
void compute_symbol_values(Link *link);
// The site of any relocation in the current layout, with a NULL `out`.
Site site_at(const Link *link, const Section *section, const ElfReloc *reloc);
// The section and offset that the relocation's symbol is defined at; NULL if there is none.
Section *reloc_symbol_section(const Link *link, const File *file, const ElfReloc *reloc,
                              u64 *offset);
// The first relocation at `offset` in the site's section, or NULL. Quick if it is shortly before.
const ElfReloc *reloc_at(const Site *site, u64 offset);
// Whether the next relocation is a marker at the same offset, and relaxation is on.
bool site_is_marked(const Site *site);
// Reports an error that names the file, place, relocation and symbol, followed by the text.
PRINTF(2) void site_error(const Site *site, const char *format, ...);

// NULL for a local symbol that needs no slot.
static inline Symbol *site_symbol(const Site *site) {
  const File *file = site->section->file;
  u32 index = site->reloc->symbol;
  if (index >= file->elf.first_global)
    return global_symbol(site->link, file, index);
  return file->local_symbols ? file->local_symbols[index] : NULL;
}

// Whether the section has `before` bytes before the site and `after` bytes from it on.
static inline bool site_has(const Site *site, u64 before, u64 after) {
  return site->reloc->offset >= before && site->section->input_size - site->reloc->offset >= after;
}

// The relocation `distance` entries later, or NULL. It may not have been validated yet.
static inline const ElfReloc *site_next(const Site *site, u32 distance) {
  u64 index = (u64)(site->reloc - site->section->relocs) + distance;
  return index < site->section->reloc_count ? site->reloc + distance : NULL;
}

// The rule chosen for a relocation of the section in the scan or in layout, or 0.
static inline u8 chosen_rule(const Section *section, const ElfReloc *reloc) {
  return section->rules ? section->rules[reloc - section->relocs] : 0;
}

// Where a call goes: the PLT entry if there is one.
static inline u64 site_call_address(const Site *site) {
  if (LIKELY(!(site->traits & (TRAIT_PREEMPTIBLE | TRAIT_IFUNC))))
    return site->value;
  const Symbol *symbol = site_symbol(site);
  if (symbol && site->link->slots.items[symbol->slots].plt)
    return symbol_plt_address(site->link, symbol);
  return site->value;
}

// Whether a preemptible symbol has a definition in this module that code can reach directly.
static inline bool has_own_definition(const Site *site) {
  return (site->traits & (TRAIT_PREEMPTIBLE | TRAIT_IFUNC)) == TRAIT_PREEMPTIBLE &&
         symbol_is_defined(site_symbol(site));
}

// A short branch could not be sure to reach the PLT.
static inline u64 site_own_call_address(const Site *site) {
  return has_own_definition(site) ? site->value : site_call_address(site);
}

static inline u64 site_slot_address(const Site *site, SlotKind kind) {
  const Symbol *symbol = site_symbol(site);
  return site->link->got->address + site->link->slots.items[symbol ? symbol->slots : 0].got[kind];
}

// An undefined weak variable has no place in the block; offset 0 keeps every field in range.
static inline u64 site_tls_offset(const Site *site, u64 base) {
  return site->traits & TRAIT_UNDEFINED ? 0 : site->value - base;
}

static inline u64 global_pointer_address(const Link *link) {
  return link->global_pointer ? symbol_definition_address(link->global_pointer) : 0;
}

// What it takes to follow a TRAIT_MERGED symbol.
typedef struct {
  u32 index;
  MergeMap map;
  u64 input_size;
  u64 value;
  u64 base;
} MergedSymbol;

static inline MergedSymbol merged_symbol(const File *file, u32 index) {
  const Section *section = file->section_by_index[elf_symbol_section(&file->elf, index)];
  return (MergedSymbol){index, *section->merge, section->input_size, file->elf.symbols[index].value,
                        section->merge->carrier->address};
}

// S: the value that, with the addend, gives the piece's address.
static inline u64 merged_symbol_value(const MergedSymbol *symbol, i64 addend) {
  return symbol->base +
         merged_offset(&symbol->map, symbol->input_size, symbol->value + (u64)addend) - (u64)addend;
}

// Later relocations probably name the same section. A wrong guess only wastes a prefetch.
enum { MERGE_LOOKAHEAD = 16 };
static inline void prefetch_merged(const MergedSymbol *symbol, const ElfReloc *reloc) {
  u64 far = (u64)reloc[2 * MERGE_LOOKAHEAD].addend, near = (u64)reloc[MERGE_LOOKAHEAD].addend;
  __builtin_prefetch(&symbol->map.words[(far < symbol->input_size ? far : 0) / MERGE_WORD_BYTES]);
  near = near < symbol->input_size ? near : 0;
  __builtin_prefetch(&symbol->map.shifts[merged_piece(&symbol->map, near)]);
}

static inline bool reloc_fits(const RelocInfo *info, u64 value) {
  return (i64)value >= info->minimum && (i64)value <= info->maximum &&
         !(value & (info->alignment - 1U));
}

// What the loader does for one of a section's dynamic sites, known once the scan is over.
typedef enum { DYNAMIC_NOTHING, DYNAMIC_RELATIVE, DYNAMIC_INDIRECT, DYNAMIC_SYMBOLIC } DynamicKind;
DynamicKind dynamic_site_kind(const Link *link, const Section *section, const ElfReloc *reloc);

// ---- For the generated loops ----

// Says what is wrong with a relocation: its type, its symbol or its offset.
_Noreturn void refuse_reloc(const Link *link, const Section *section, const ElfReloc *reloc);
// Records the slots, copies and dynamic sites that the site needs when applied as `type`.
void record_needs(Link *link, const Site *site, u32 type, U32Vec *dynamic_sites);
u64 reloc_symbol_size(const Link *link, const File *file, const ElfReloc *reloc);
// What a reference to a section that is not in the output reads as.
u64 tombstone(const Section *section, const RelocInfo *info);
// For a value that does not fit: returns that of a thunk, or reports an error.
u64 settle_overflow(const Site *site, u32 type, u64 value);
