// The file beside the output that a relink starts from. It is a cache: a header, tables without
// pointers, and a hash for each page, which is checked when the page is first used.
#pragma once

#include "incremental/incremental.h"
#include "resolve/loader.h"

enum { STATE_PAGE = 16 << 10, OUTPUT_BLOCK = 64 << 10 };

// Where an array lies in the file.
typedef struct {
  u64 offset;
  u64 count;
} Table;

typedef struct {
  u64 low;
  u64 high;
} Digest;

typedef struct {
  FileStamp stamp; // all zeros if a change might not show in it
  Table path;
  Digest contents; // zeros for a large file
  Digest index;    // of an archive, see digest_archive; otherwise zeros
} SavedInput;

typedef enum { PLACE_NONE, PLACE_MERGED, PLACE_FIXED, PLACE_IN_SHARE } PlaceKind;

// Where an input section went: its share, its own bytes, or the carrier of its merged pieces.
typedef struct {
  u64 address;
  u32 room;
  u16 output; // the index in the section table
  u8 kind;
  u8 alignment_log2;
} SavedPlace;

// An entry of SavedFile.ids. Compilers list references in any order, so those are matched by name.
enum { ID_MASK = (1 << 29) - 1, ID_IS_REFERENCE = 1 << 29, ID_OWNS_SYMBOL = 1 << 30 };

typedef struct {
  u32 input;
  u32 member; // 1 + its position in the archive, or 0
  bool is_archived;
  bool is_pinned; // only a whole link can write it
  bool ends_frames;
  Digest contents; // zeros for a large file
  Digest shape;
  Digest influence;
  Table ids;    // per global symbol
  Table places; // per section
  Table groups; // a byte each: kept
  Table merges; // for each merged section, its words' `starts` and then its shifts
  LocalSymbols locals;
} SavedFile;

typedef struct {
  u64 address;
  u32 flags;
  u32 name_hash;
  u32 section_flags;
  u32 dynamic_index;
  u32 output_index;
  u32 slots;
  u8 state;
  u8 type;
  u8 other;
  u8 traits;
  u8 needs;
  bool has_section;
} SavedSymbol;

typedef struct {
  u32 got[SLOT_KINDS];
  u64 plt;
  bool has_plt;
} SavedSlots;

typedef struct {
  Table name;
  Table fill;
  u64 flags;
  u64 address;
  u64 offset;
  u64 size;
  u32 type;
} SavedOutput;

// One of the linker's own sections.
typedef struct {
  u64 address;
  u64 offset;
  u64 size;
} SavedTable;

typedef struct {
  Digest digest; // of the rest of the header
  Digest pages;  // of the pages' hashes
  Digest command;
  FileStamp output;
  u64 body_size;

  Table inputs;
  u32 listed_input_count; // those that the command line leads to directly
  Table misses;           // paths, each ending in a NUL, that must still not exist
  Table files;
  Table symbols;
  Table slots;
  Table outputs; // by index
  Table blocks;  // a digest per OUTPUT_BLOCK of the output
  Table messages;
  Table obstacle; // why no relink is possible, if that is so

  SavedTable got;
  SavedTable relative_relocs;
  SavedTable frame_header;
  SavedTable symbol_table;
  SavedTable symbol_names;
  SavedTable dynamic_symbols;
  SavedTable build_id; // the description
  u8 build_id_bytes[32];
  TlsLayout tls;
  u64 got_base;
  u32 tls_module_slot;
  u32 elf_flags;
  bool is_dynamic;
  bool has_packed_relocs;
  bool names_matter; // a script may match files by name
} StateHeader;

typedef struct {
  StateHeader *header;
  u8 *body;
  u64 *page_hashes;
  u8 *page_marks;
  int descriptor;
} State;

typedef struct Incremental {
  Digest command;
  u32 listed_input_count;
  u32 listed_miss_count;
  bool sees_new_names; // of objects, which will then be new again next time
  bool keeps_spare;    // the build deletes the output before each link
  const char *path;    // that the link took
} Incremental;

static inline bool same_digest(Digest a, Digest b) {
  return a.low == b.low && a.high == b.high;
}

// `global` counts from the first global symbol.
static inline bool is_reference(const File *file, u32 global) {
  return file->loading->mentions[global].state <= SYMBOL_UNDEFINED;
}

static inline u64 merge_word_count(const Section *section) {
  return (section->input_size - 1) / MERGE_WORD_BYTES + 1;
}

// ---- state.c ----

// Fatal if the state is absent, damaged or of another xld; so is any use of a damaged page.
State open_state(const Link *link);
const void *read_table(State *state, Table table, size_t item_size);
#define READ_TABLE(state, table, type) ((const type *)read_table(state, table, sizeof(type)))
// One item, to be changed and written back by update_state.
void *edit_item(State *state, Table table, u64 index, size_t item_size);
#define EDIT_ITEM(state, table, index, type) ((type *)edit_item(state, table, index, sizeof(type)))
const void *read_item(State *state, Table table, u64 index, size_t item_size);
#define READ_ITEM(state, table, index, type)                                                       \
  ((const type *)read_item(state, table, index, sizeof(type)))
const char *state_path(const Link *link);
// A second name for the output, which outlasts a build that deletes the first.
const char *spare_path(const Link *link);
// Once the output is committed. Renews the spare name if one is kept.
FileStamp stamp_output(const Link *link);
void update_state(State *state);
void write_state(const Link *link, StateHeader *header, const u8 *body);

// ---- digests.c ----

Digest digest_bytes(const void *data, size_t size);
Digest digest_command(const Link *link);
// All that a search sees of an archive, or zeros if that is unknown. Lists its members too.
typedef VEC(ArchiveMember) MemberVec;
Digest digest_archive(const InputFile *input, bool with_names, MemberVec *members);
// Zeros for what is too large to be worth it.
Digest digest_contents(Bytes bytes);
Digest digest_input(const Link *link, const InputFile *input);
// The hashes of the symbols' names, by id.
u64 *hash_symbol_names(const Link *link);
// The sections and symbols that the file has, whatever their sizes and contents.
Digest digest_shape(const Link *link, const File *file, const u64 *name_hashes);
// What else about a laid-out file shows in other parts of the output.
Digest digest_influence(const Link *link, const File *file, const u64 *name_hashes);
// The stamp to save for an input.
FileStamp trusted_stamp(const Link *link, const InputFile *input);
// Of one OUTPUT_BLOCK, with the build ID read as zeros.
Digest digest_block(OutputFile *file, const StateHeader *header, u64 file_size, u64 block);
// Whether the file has something that only a whole link can write.
bool is_pinned(const Link *link, const File *file);

// ---- partial.c ----

// A file of the last link, as it is now.
typedef struct {
  u32 rank; // in the state's files
  const char *path;
  Bytes bytes;
  bool is_archived;
  bool has_changed; // otherwise it only refers to a symbol that moved
} Revisit;

typedef VEC(Revisit) RevisitVec;

typedef struct {
  Link *link; // has one object for each revisit, after its internal file
  State *state;
  RevisitVec revisits;
  struct Shares *shares;
  u32 *saved_ids; // by the id in this link, 1 + that in the state
} Partial;

// Runs the passes of a link on a few files, with the rest as the state has it. Fatal, with the
// reason, if a whole link would come to other decisions than last time.
Partial link_partially(const Link *whole, State *state, RevisitVec revisits);

// ---- patches.c ----

typedef struct {
  u64 offset;
  Bytes bytes;
} Change;

typedef VEC(Change) ChangeVec;

// What must be written to the old output. `has_moved` has a byte for each saved symbol.
ChangeVec list_changes(const Partial *partial, Bytes old, const u8 *has_moved);
