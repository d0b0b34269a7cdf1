// What the files of resolve/ that load inputs share.
//
// Which definition wins depends on the order in which GNU ld meets files, so that order is walked
// on one thread. The walk only touches integers: names are turned into ids beforehand, in parallel,
// for every file that looks as if it will be reached.
#pragma once

#include "model/target.h"
#include "resolve/resolve.h"

// What a file says about one of its global symbols.
typedef struct {
  u32 state : 3;
  u32 visibility : 2;
  u32 type : 4;
  u32 has_version : 1;
  u32 group : 22; // 1 + the index of the COMDAT group that holds the definition, or 0
} Mention;

typedef enum { FILE_UNREAD, FILE_READ, FILE_INTERNED } FileStage;

typedef struct {
  u64 offset;
  File *file;             // once it is read
  const char *first_name; // of its entries in the index
  u32 first_offer;
  u32 offer_count;
  struct Shelf *shelf;
  bool is_guessed;
} Member;

// An entry of an archive's index. The entries of all archives lie in one array.
typedef struct {
  u32 symbol;
  u32 next; // another offer of the same symbol, or 0
  u32 name_size;
  u32 member; // in its shelf
} Offer;

// An archive that is searched, or the objects between --start-lib and --end-lib.
typedef struct Shelf {
  Archive archive;
  VEC(Member) members;
  u32 first_offer; // a multiple of 64
  u32 offer_count;
  bool is_indexed;
  VEC(Offer) versioned; // foo@V for each foo@@V
} Shelf;

typedef struct Loading {
  const Archive *archive; // or NULL
  const Member *member;   // NULL unless the archive's index lists it
  const char *container;  // the file on disk that holds it, and where
  u64 offset;
  const char *failure; // found while reading ahead; fatal once the file is needed
  Mention *mentions;
  u32 *section_groups;    // per section, 1 + the index of its group; NULL without groups
  ElfSymbol *own_symbols; // replaces elf.symbols once a record must change
  u32 position;           // in loader->loads
  FileStage stage;
  File *machine_code; // what a partial link has joined to IR, or NULL
  bool may_be_ir;
  bool has_excluded_code; // or data, whose symbols then define nothing
  bool loses_ir;
  bool is_loaded;
  bool has_unloaded_groups;
  // For a library.
  bool copies_needed; // --copy-dt-needed-entries
  U32Vec references;  // its undefined symbols
  Map names;          // its definitions, if it has no .gnu.hash
} Loading;

typedef enum {
  LOAD_OBJECT,
  LOAD_SHELF,
  LOAD_WHOLE_ARCHIVE, // its shelf has no index, and is not in loader->shelves
  LOAD_LIBRARY,
  LOAD_GROUP_START,
  LOAD_GROUP_END,
  LOAD_STATEMENTS,
} LoadKind;

// One step of the command line, with scripts expanded.
typedef struct {
  LoadKind kind;
  InputState state;
  File *file;
  Shelf *shelf;
  const Statement *first;
  const Statement *last;
} Load;

// A symbol that a shared library might define.
typedef struct {
  u32 symbol;
  u32 hash; // for .gnu.hash, once it was first looked up
} Wish;

typedef struct {
  Symbol *symbol;
  const File *first;
  const File *second;
  u32 first_index;
  u32 second_index;
} Duplicate;

typedef struct Loader {
  const LoadHooks *hooks;
  VEC(Load) loads;
  u64 input_bytes;
  StringVec script_directories; // SEARCH_DIR
  Map found_libraries;
  Map opened;        // an InputFile's shelf or library
  StringVec skipped; // what a search passed over for being of another target

  VEC(Shelf *) shelves;
  VEC(Offer) offers;
  u64 *pending; // a bit per offer whose symbol may be wanted
  u32 load_count;

  VEC(Wish) wishes;
  u32 checked_wishes; // these are in no loaded library
  FileVec seen_libraries;
  FileVec indirect_libraries; // reached only through DT_NEEDED
  Map loaded_names;           // DT_NEEDED names of link->libraries
  Map listed_names;           // what those need in turn

  SymbolVec default_versions; // pairs: foo@V, and the foo that foo@@V defines
  SymbolVec old_versions;     // each foo@V that an object defines
  SymbolVec commons;          // some may have met a definition since
  VEC(Duplicate) duplicates;
  u32 mentioned_count;
  bool has_peeked; // at a member, for a common symbol
  bool has_ir;
  bool is_after_lto;
} Loader;

static inline bool is_bitcode(Bytes bytes) {
  return bytes.size >= 4 && memcmp(bytes.data, "BC\xc0\xde", 4) == 0;
}

// `global` counts from the first global symbol.
static inline bool may_define(const File *file, u32 global) {
  Mention mention = file->loading->mentions[global];
  return mention.state > SYMBOL_UNDEFINED &&
         (!mention.group || file->groups.items[mention.group - 1].kept);
}

// ---- walk.c ----

// Makes the internal file and the symbol table, with the names that options give a meaning.
void start_loader(Link *link, const LoadHooks *hooks);

// ---- search.c ----

// Expands a leading "=" or "$SYSROOT".
const char *apply_sysroot(const Link *link, const char *path);
// -lNAME. Fatal if there is none.
InputFile *find_library(Link *link, const char *name, bool static_only);
// A file on the command line (`script` is NULL) or in a script's INPUT or GROUP. Likewise fatal.
InputFile *find_named_input(Link *link, const char *name, const char *script);
// For -T and INCLUDE; `context` is the link.
InputFile *find_script(void *context, const char *name);
bool fits_target(const Link *link, const ElfIdentity *identity);
// That of an ELF file, or of an archive's first member. False for anything else.
bool identify_input(const InputFile *input, ElfIdentity *identity);

// ---- inputs.c ----

// Settles the target and fills loader->loads.
void list_loads(Link *link);
// Appends what a plugin asks for.
void add_opened_input(Link *link, InputFile *input, InputState state, bool was_searched);
File *new_file(FileKind kind, const char *name, Bytes bytes);

// ---- objects.c ----

// Fatal unless the file is for the link's target.
void check_target(const Link *link, const ElfFile *elf);
// Reads the files and interns their names, in parallel. Failures are kept for later.
void parse_objects(Link *link, const FileVec *files);
// The same for one file that is needed now, offering it to the LTO plugin.
void need_object(Link *link, File *file);
File *blob_object(const Link *link, const InputFile *input);
File *symbols_only_object(const Link *link, const InputFile *input);

// ---- lto_mixed.c ----

bool is_ir_section(const char *name);
// Whether the object has IR and no machine code for it.
bool has_slim_ir(const ElfFile *elf);
// The part of an object with IR that its IR does not describe, or NULL.
File *find_machine_code(const ElfFile *elf);
// For -r: sets `loses_ir` where the output could not keep it.
void settle_mixed_ir(const Link *link);

// ---- archives.c ----

File *member_file(const Archive *archive, u64 offset);
// Gives a member's file its name and bytes.
void locate_member(File *file);
// Gives the shelf a member and a file for everything in its archive.
void list_all_members(Shelf *shelf);
// Turns the indexes of the new shelves into offers.
void index_shelves(Link *link);
// Parses the members that the parsed `files` seem to need.
void parse_ahead(Link *link, FileVec files);
// Has the archives that offer the symbol consider it when they are next searched.
void pend_offers(const Link *link, const Symbol *symbol);
void search_shelf(Link *link, Shelf *shelf, u32 position);

// ---- winners.c ----

// Adds a parsed object to the link and lets its symbols compete.
void resolve_object(Link *link, File *file);
// Asks archives and libraries for the symbol.
void seek_symbol(Link *link, Symbol *symbol);
// Makes references to foo@V reach foo@@V, and those to foo a foo@V at the same place.
void bind_default_versions(Link *link);
void report_duplicates(Link *link);
void trace_symbol(const File *file, const Symbol *symbol, bool is_definition);

// ---- libraries.c ----

void read_shared_library(const Link *link, File *file);
void offer_library(Link *link, File *library, InputState state);
// Binds an undefined symbol to the first loaded library that defines it, if one does.
bool import_symbol(Link *link, Symbol *symbol);
// The index of the library's definition of a name, which may end in @VERSION, or 0.
u32 library_definition(const File *library, const char *name, bool any_version);
// Records what the library refers to.
void note_library_references(Link *link, File *library);
// Once every input is loaded: binds what is left, and flags what the libraries define too.
void finish_libraries(Link *link);

// ---- needed.c ----

// Opens the libraries that the loaded ones need, as the dynamic loader would find them.
void load_indirect_libraries(Link *link);
