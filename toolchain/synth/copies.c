// Copy relocations. Code that is not position-independent expects a library's variable at a fixed
// address, so the executable reserves room, exports it, and has the loader copy the first value
// in. Every other name that the library has for the variable must be exported at the same place.
#include "synth/synthesis.h"

typedef struct {
  const File *library;
  u64 address;
} CopyKey;

typedef struct {
  Section *section;
  u64 offset;
} Copy;

void create_copy_sections(Link *link) {
  Synthesis *synthesis = link->synthesis;
  if (link->options.kind == OUTPUT_SHARED)
    return;
  synthesis->writable_copies = add_table(link, ".dynbss", SHT_NOBITS, SHF_WRITE, 0, NULL);
  synthesis->read_only_copies = add_table(link, ".data.rel.ro", SHT_PROGBITS, SHF_WRITE, 0, NULL);
  Section *both[] = {synthesis->writable_copies, synthesis->read_only_copies};
  for (u32 i = 0; i < LENGTH(both); i++) {
    set_contents(both[i], NULL, 0);
    both[i]->alignment_log2 = 0;
  }
}

static bool is_variable(const ElfSymbol *symbol) {
  return symbol->section != SHN_UNDEF && symbol->section != SHN_ABS && symbol->type != STT_TLS &&
         !is_function_type(symbol->type);
}

// A symbol has no alignment of its own: it is at most its section's, and divides its address.
static u32 alignment_log2_of(const ElfFile *elf, const ElfSymbol *symbol) {
  const ElfSection *section = symbol->section && symbol->section < elf->section_count
                                  ? &elf->sections[symbol->section]
                                  : NULL;
  // Sections of large data start at any address, and then understate what their contents need.
  u64 limit = section && !(section->flags & SHF_MASKPROC) ? section->alignment : 64;
  return (u32)__builtin_ctzll(symbol->value | 1ULL << MIN(log2_ceil(limit), 30));
}

static Copy *make_copy(Link *link, const Symbol *symbol) {
  Synthesis *synthesis = link->synthesis;
  const ElfFile *elf = &symbol->file->elf;
  const ElfSymbol *definition = &elf->symbols[symbol->index];
  if (definition->size >> (link->word_size == 8 ? 40 : 31))
    elf_damaged(elf, "symbol `%s' is too large to copy", symbol->name);
  Copy *copy = NEW(Copy);
  copy->section = library_address_is_read_only(elf, definition->value) ? synthesis->read_only_copies
                                                                       : synthesis->writable_copies;
  u32 alignment_log2 = alignment_log2_of(elf, definition);
  copy->section->alignment_log2 = (u8)MAX(copy->section->alignment_log2, alignment_log2);
  copy->offset = align_up(copy->section->size, 1ULL << alignment_log2);
  // An empty section would be left out, and its symbols with it.
  copy->section->size = copy->offset + MAX(definition->size, 1);
  if (!definition->size && definition->type == STT_NOTYPE)
    report_warning("type and size of dynamic symbol `%s' are not defined",
                   display_name(symbol->name));
  if ((definition->other & 3) == STV_PROTECTED && link->options.z.extern_protected_data != TRI_YES)
    report_note("copy reloc against protected `%s' is dangerous: %s keeps using its own",
                display_name(symbol->name), elf->name);
  VEC_PUSH(synthesis->copy_relocs,
           (LoaderReloc){copy->section, copy->offset, symbol, link->target->dynamic.copy, 0});
  return copy;
}

static CopyKey key_of(const File *library, u32 index) {
  CopyKey key;
  memset(&key, 0, sizeof key);
  key.library = library;
  key.address = library->elf.symbols[index].value;
  return key;
}

static const Copy *find_copy(const Map *copies, const File *library, u32 index) {
  CopyKey key = key_of(library, index);
  return is_variable(&library->elf.symbols[index]) ? map_get(copies, &key, sizeof key) : NULL;
}

static void move_to_copy(Symbol *symbol, const Copy *copy) {
  symbol->section = copy->section;
  symbol->value = copy->offset;
}

// Exports the names that no input mentions.
static void add_aliases(Link *link, const Map *copies, File *library) {
  const ElfFile *elf = &library->elf;
  for (u32 i = elf->first_global; i < elf->symbol_count; i++) {
    const Copy *copy = elf->symbols[i].size ? find_copy(copies, library, i) : NULL;
    bool hidden = false;
    if (!copy || (library_symbol_version(elf, library->library, i, &hidden) && hidden))
      continue;
    const char *name = elf_symbol_name(elf, &elf->symbols[i]);
    const Symbol *known = find_symbol(link, name);
    if (known && (known->flags & SYMBOL_MENTIONED || symbol_is_defined(known)))
      continue;
    Symbol *alias = NEW(Symbol);
    *alias = (Symbol){name,          (u32)strlen(name),    SYMBOL_PREEMPTIBLE,
                      SYMBOL_SHARED, elf->symbols[i].type, .file = library,
                      .index = i};
    move_to_copy(alias, copy);
    VEC_PUSH(link->synthesis->foreign, alias);
  }
}

void allocate_copies(Link *link) {
  SymbolVec *foreign = &link->synthesis->foreign;
  Map copies = {0};
  FileVec libraries = {0};
  VEC_FOR_EACH (item, *foreign) {
    Symbol *symbol = *item;
    if (!(symbol->needs & NEEDS_COPY))
      continue;
    CopyKey key = key_of(symbol->file, symbol->index);
    void **slot = map_slot(&copies, duplicate(&key, sizeof key), sizeof key);
    if (!*slot)
      *slot = make_copy(link, symbol);
    move_to_copy(symbol, *slot);
    if (!libraries.count || libraries.items[libraries.count - 1] != symbol->file)
      VEC_PUSH(libraries, symbol->file);
  }
  if (!copies.count)
    return;
  VEC_FOR_EACH (item, *foreign) {
    Symbol *symbol = *item;
    const Copy *copy =
        symbol->state == SYMBOL_SHARED ? find_copy(&copies, symbol->file, symbol->index) : NULL;
    if (copy)
      move_to_copy(symbol, copy);
  }
  VEC_FOR_EACH (library, libraries) {
    add_aliases(link, &copies, *library);
  }
}
