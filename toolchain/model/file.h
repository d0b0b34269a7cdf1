// Input files: objects, shared libraries, LTO input and the linker's own.
#pragma once

#include "model/symbol.h"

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
