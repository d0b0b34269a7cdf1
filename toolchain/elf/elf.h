// ELF files and archives as the linker reads them. Records are always in their 64-bit RELA form:
// 64-bit input is read where it lies, 32-bit input is widened here, and the put functions narrow
// records again on the way out.
#pragma once

#include "base/base.h"

#include <elf.h>

// Constants that not every C library has yet.
#undef SHF_GNU_RETAIN
#define SHF_GNU_RETAIN 0x200000U
#undef SHT_RELR
#define SHT_RELR 19
#undef ELFCOMPRESS_ZSTD
#define ELFCOMPRESS_ZSTD 2
#undef SHT_GNU_SFRAME
#define SHT_GNU_SFRAME 0x6ffffff4
#undef PT_GNU_SFRAME
#define PT_GNU_SFRAME 0x6474e554
#undef PT_GNU_PROPERTY
#define PT_GNU_PROPERTY 0x6474e553
#undef SHT_CREL
#define SHT_CREL 0x40000014
#undef SHT_LLVM_ADDRSIG
#define SHT_LLVM_ADDRSIG 0x6fff4c03
#define VERSION_HIDDEN 0x8000

// Archive members are aligned to two bytes only, hence `packed`.
typedef struct __attribute__((packed)) {
  u32 name;
  u32 type;
  u64 flags;
  u64 address;
  u64 offset;
  u64 size;
  u32 link;
  u32 info;
  u64 alignment;
  u64 entry_size;
} ElfSection;

typedef struct __attribute__((packed)) {
  u32 name;
  u8 type : 4;
  u8 binding : 4;
  u8 other; // visibility in the low two bits
  u16 section;
  u64 value;
  u64 size;
} ElfSymbol;

typedef struct __attribute__((packed)) {
  u64 offset;
  u32 type;
  u32 symbol;
  i64 addend;
} ElfReloc;

typedef struct __attribute__((packed)) {
  u32 type;
  u32 flags;
  u64 offset;
  u64 address;
  u64 load_address;
  u64 file_size;
  u64 memory_size;
  u64 alignment;
} ElfSegment;

// What the ELF header says about the target.
typedef struct {
  u16 type;
  u16 machine;
  u32 flags;
  u8 word_size; // 4 or 8
  u8 os_abi;
  bool big_endian;
} ElfIdentity;

// Once read_elf returns, every section's name and file range is valid and both string tables end
// in a NUL. Symbols and relocations are checked where they are first used.
typedef struct {
  const char *name; // for messages: "libc.a(printf.o)"
  Bytes bytes;
  ElfIdentity identity;
  const ElfSection *sections;
  u32 section_count;
  u32 group_count;
  const char *section_names;
  const ElfSymbol *symbols; // .dynsym in a shared library, else .symtab
  u32 symbol_count;
  u32 first_global;
  const char *names;
  u64 names_size;
  const u8 *extended_indexes;
} ElfFile;

// False if the bytes do not start with a whole ELF header.
bool identify_elf(Bytes bytes, ElfIdentity *identity);
// `symbol_table` is SHT_SYMTAB or SHT_DYNSYM.
void read_elf(ElfFile *elf, const char *name, Bytes bytes, u32 symbol_table);
PRINTF(2) _Noreturn void elf_damaged(const ElfFile *elf, const char *format, ...);

// The fields of the header that locate the tables.
Elf64_Ehdr elf_header(const ElfFile *elf);
void elf_read_symbols(ElfFile *elf, const ElfSection *table);
// The string table that `section` links to, which ends in a NUL.
Bytes elf_linked_strings(const ElfFile *elf, const ElfSection *section);
// The entries of a RELA, REL or CREL section. `implicit` says that addends are in the contents;
// the array is then a copy, for the caller to fill them in.
ElfReloc *elf_read_relocs(const ElfFile *elf, const ElfSection *section, u32 *count,
                          bool *implicit);
// The inflated contents of an SHF_COMPRESSED or .zdebug section, and their alignment.
Bytes elf_decompress(const ElfFile *elf, const ElfSection *section, u64 *alignment);

static inline bool is_function_type(u8 type) {
  return type == STT_FUNC || type == STT_GNU_IFUNC;
}

static inline bool elf_has_range(const ElfFile *elf, u64 offset, u64 size) {
  return offset <= elf->bytes.size && size <= elf->bytes.size - offset;
}

static inline const char *elf_section_name(const ElfFile *elf, const ElfSection *section) {
  return elf->section_names + section->name;
}

static inline Bytes elf_contents(const ElfFile *elf, const ElfSection *section) {
  if (section->type == SHT_NOBITS)
    return (Bytes){NULL, 0};
  return (Bytes){elf->bytes.data + section->offset, section->size};
}

static inline const char *elf_symbol_name(const ElfFile *elf, const ElfSymbol *symbol) {
  if (UNLIKELY(symbol->name >= elf->names_size))
    elf_damaged(elf, "a symbol's name lies outside the string table");
  return elf->names + symbol->name;
}

// The index of the section that holds symbol `index`; 0 if it is undefined, absolute or common.
static inline u32 elf_symbol_section(const ElfFile *elf, u32 index) {
  u32 section = elf->symbols[index].section;
  if (UNLIKELY(section >= SHN_LORESERVE)) {
    if (section != SHN_XINDEX)
      return 0;
    section = elf->extended_indexes ? get32(elf->extended_indexes + 4 * (size_t)index) : ~0U;
  }
  if (UNLIKELY(section >= elf->section_count))
    elf_damaged(elf, "symbol %u is in a section that does not exist", index);
  return section;
}

// ---- Shared libraries ----

typedef struct {
  const char *soname; // NULL if it has none
  const char *run_path;
  const char *audit;
  StringVec needed;
  bool is_executable;      // a PIE, which cannot be linked against
  const u8 *versions;      // a 16-bit index per symbol, or NULL
  StringVec version_names; // by index, both defined and needed ones; may hold NULL
  Bytes gnu_hash;
} ElfLibrary;

void read_library(const ElfFile *elf, ElfLibrary *library);
// The symbol's version, or NULL if it has none. `hidden` is set for all but the default version.
const char *library_symbol_version(const ElfFile *elf, const ElfLibrary *library, u32 index,
                                   bool *hidden);
// The next definition of `name` after symbol `after` (0 at first) by .gnu.hash, or 0.
u32 library_find(const ElfFile *elf, const ElfLibrary *library, const char *name, u32 size,
                 u32 hash, u32 after);
u32 gnu_hash(const char *name, size_t size);
// Whether the address is read-only once the library is loaded and relocated.
bool library_address_is_read_only(const ElfFile *elf, u64 address);

// ---- Archives ----

typedef struct {
  const char *path;
  Bytes bytes;
  bool thin;
  bool has_index;
  Bytes long_names;
  u64 first_member;
  u64 index_count;
  u32 index_width;
  const u8 *index_offsets;
  Bytes index_names; // index_count names in a row, if the archive is sound
} Archive;

typedef struct {
  const char *name; // in a thin archive, the path to open
  Bytes bytes;      // empty in a thin archive
  u64 nested;       // in a thin archive, the member's offset in the archive `name`, or 0
  u64 next;         // at or past the archive's size after the last member
} ArchiveMember;

bool is_archive(Bytes bytes);
void read_archive(Archive *archive, const char *path, Bytes bytes);
ArchiveMember read_archive_member(const Archive *archive, u64 offset);
u64 archive_index_offset(const Archive *archive, u64 entry);

// ---- Output records ----

static inline u32 elf_header_size(u32 word_size) {
  return word_size == 8 ? 64 : 52;
}

static inline u32 elf_section_size(u32 word_size) {
  return word_size == 8 ? 64 : 40;
}

static inline u32 elf_segment_size(u32 word_size) {
  return word_size == 8 ? 56 : 32;
}

static inline u32 elf_symbol_size(u32 word_size) {
  return word_size == 8 ? 24 : 16;
}

static inline u32 elf_reloc_size(u32 word_size, bool with_addend) {
  return word_size * (with_addend ? 3 : 2);
}

// Each writes one record and returns the place after it.
u8 *put_word(u8 *to, u32 word_size, u64 value);
u8 *put_elf_section(u8 *to, u32 word_size, const ElfSection *section);
u8 *put_elf_segment(u8 *to, u32 word_size, const ElfSegment *segment);
u8 *put_elf_symbol(u8 *to, u32 word_size, const ElfSymbol *symbol);
u8 *put_elf_reloc(u8 *to, u32 word_size, bool with_addend, const ElfReloc *reloc);
