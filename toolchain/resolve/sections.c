// Makes a Section of each input section that may reach the output, and binds definitions to them.
#include "resolve/loader.h"

enum { MAX_ALIGNMENT_LOG2 = 40 };

static const char warning_prefix[] = ".gnu.warning";

static bool is_reloc_table(u32 type) {
  return type == SHT_RELA || type == SHT_REL || type == SHT_CREL;
}

static bool is_debug_name(const char *name) {
  static const char *const prefixes[] = {
      ".debug", ".zdebug",   ".gnu.debuglto_.debug_", ".gnu.linkonce.wi.", ".line",
      ".stab",  ".gdb_index"};
  for (u32 i = 0; i < LENGTH(prefixes); i++)
    if (starts_with(name, prefixes[i]))
      return true;
  return false;
}

static inline bool is_metadata(const ElfFile *elf, const ElfSection *header) {
  enum {
    TABLES = 1 << SHT_NULL | 1 << SHT_SYMTAB | 1 << SHT_SYMTAB_SHNDX | 1 << SHT_GROUP |
             1 << SHT_RELA | 1 << SHT_REL
  };
  if (UNLIKELY(header->type == SHT_STRTAB))
    return !(header->flags & SHF_ALLOC) && !starts_with(elf_section_name(elf, header), ".stab");
  if (UNLIKELY(header->type >= 32))
    return header->type == SHT_CREL || header->type == SHT_LLVM_ADDRSIG;
  return TABLES >> header->type & 1;
}

// Sections that are not loaded may speak to the linker. False if this one goes no further.
static bool read_unloaded(Link *link, File *file, Section *section) {
  const char *name = section->name;
  if (is_debug_name(name)) {
    section->marks |= SECTION_DEBUG;
    if (name[1] == 's')
      ATOMIC_OR(&link->needs, LINK_HAS_STABS);
    return link->options.strip == STRIP_NONE;
  }
  if (UNLIKELY(file->loading->loses_ir) && is_ir_section(name))
    return false;
  if (equal_strings(name, ".note.GNU-stack")) {
    file->has_stack_note = true;
    file->wants_executable_stack |= !!(section->flags & SHF_EXECINSTR);
    return false;
  }
  return true;
}

static void read_warning(Link *link, Section *section) {
  const char *subject = section->name + strlen(warning_prefix);
  Symbol *symbol = *subject == '.' ? find_symbol(link, subject + 1) : NULL;
  if (symbol)
    ATOMIC_OR(&symbol->flags, SYMBOL_HAS_WARNING);
  if (link->options.kind == OUTPUT_RELOCATABLE)
    return;
  if (!*subject && section->data)
    report_warning_at(section->file->elf.name,
                      copy_string((const char *)section->data, section->input_size));
  // A shared library passes the warning on to its users.
  if (link->options.kind != OUTPUT_SHARED || !*subject) {
    section->live = 0;
    section->marks |= SECTION_DISCARDED;
  }
}

static bool fill_section(Link *link, File *file, u32 index, Section *section) {
  const ElfFile *elf = &file->elf;
  const ElfSection *header = &elf->sections[index];
  Bytes contents = elf_contents(elf, header);
  u64 alignment = header->alignment;
  *section = (Section){.size = header->size,
                       .live = 1,
                       .file = file,
                       .flags = (u32)header->flags & ~(u32)SHF_COMPRESSED,
                       .type = header->type,
                       .name = elf_section_name(elf, header),
                       .index = index,
                       .entry_size = (u32)header->entry_size};
  if (!(header->flags & SHF_ALLOC)) {
    if (!read_unloaded(link, file, section))
      return false;
    bool is_old_style = section->marks & SECTION_DEBUG && section->name[1] == 'z';
    if (contents.data && (header->flags & SHF_COMPRESSED || is_old_style)) {
      contents = elf_decompress(elf, header, &alignment);
      section->size = contents.size;
      section->name = is_old_style ? format_string(".%s", section->name + 2) : section->name;
    }
  }
  if (UNLIKELY(alignment > 1ULL << MAX_ALIGNMENT_LOG2 || section->size >> 48))
    elf_damaged(elf, "section %s has an impossible size or alignment", section->name);
  section->alignment_log2 = (u8)log2_ceil(alignment);
  section->marks |= section->name[0] == '.' ? 0 : SECTION_UNDOTTED;
  section->data = contents.data;
  section->input_size = section->size;
  if (section->type == link->target->unwind_section_type &&
      link->options.kind != OUTPUT_RELOCATABLE)
    section->type = SHT_PROGBITS;
  if (!(header->flags & SHF_EXECINSTR) && section->name[0] && section->name[1] == 'g' &&
      starts_with(section->name, warning_prefix))
    read_warning(link, section);
  if (header->type == SHT_NOTE)
    VEC_PUSH(file->notes, section);
  return true;
}

static void attach_relocs(const Link *link, const File *file, const ElfSection *header) {
  const ElfFile *elf = &file->elf;
  if (header->info >= elf->section_count)
    elf_damaged(elf, "%s applies to a section that does not exist", elf_section_name(elf, header));
  Section *section = file->section_by_index[header->info];
  if (!section || !header->size)
    return;
  if (!section->data || section->relocs)
    elf_damaged(elf, "section %s cannot have the relocations of %s", section->name,
                elf_section_name(elf, header));
  bool implicit = false;
  ElfReloc *relocs = elf_read_relocs(elf, header, &section->reloc_count, &implicit);
  section->relocs = relocs;
  const RelocTable *table = link->target->table;
  for (ElfReloc *reloc = relocs; implicit && reloc < relocs + section->reloc_count; reloc++) {
    if (reloc->type >= table->reloc_count || reloc->offset > section->input_size ||
        section->input_size - reloc->offset < table->relocs[reloc->type].size)
      refuse_reloc(link, section, reloc);
    reloc->addend = table->get_field(section->data + reloc->offset, reloc->type);
  }
}

static bool is_lost(const File *file, u32 index) {
  u32 group = file->loading->section_groups ? file->loading->section_groups[index] : 0;
  return group && !file->groups.items[group - 1].kept;
}

static void add_common_section(const Link *link, File *file, Symbol *symbol) {
  const ElfSymbol *record = &file->elf.symbols[symbol->index];
  if (symbol->value > 1ULL << MAX_ALIGNMENT_LOG2 || record->size >> 48)
    elf_damaged(&file->elf, "common symbol `%s' has an impossible size or alignment", symbol->name);
  bool is_tls = record->type == STT_TLS,
       is_large = record->section == link->target->large_common_index;
  Section *section = NEW(Section);
  *section = (Section){.size = record->size,
                       .alignment_log2 = (u8)log2_ceil(symbol->value),
                       .live = 1,
                       .marks = SECTION_COMMON,
                       .file = file,
                       .flags = SHF_ALLOC | SHF_WRITE | (is_tls ? SHF_TLS : 0),
                       .type = SHT_NOBITS,
                       .name = is_tls     ? ".tcommon"
                               : is_large ? "LARGE_COMMON"
                                          : "COMMON",
                       .input_size = record->size};
  VEC_PUSH(file->sections, section);
  symbol->section = section;
  symbol->value = 0;
}

static bool allocates_commons(const Link *link) {
  if (link->options.kind != OUTPUT_RELOCATABLE)
    return true;
  return link->options.define_common == TRI_YES || link->script.force_common_allocation;
}

static void bind_symbols(Link *link, File *file) {
  const ElfFile *elf = &file->elf;
  bool inhibits_commons =
      link->options.kind == OUTPUT_SHARED &&
      (link->options.define_common == TRI_NO || link->script.inhibit_common_allocation);
  for (u32 i = elf->first_global; i < elf->symbol_count; i++) {
    if (!may_define(file, i - elf->first_global))
      continue;
    Symbol *symbol = global_symbol(link, file, i);
    if (!symbol_belongs_to(symbol, file, i))
      continue;
    symbol->other |= elf->symbols[i].other & ~3;
    if (symbol->state == SYMBOL_COMMON) {
      if (inhibits_commons)
        *symbol = (Symbol){symbol->name, symbol->name_size, symbol->flags, SYMBOL_UNDEFINED,
                           symbol->type, .file = file,      .index = i};
      else if (allocates_commons(link))
        add_common_section(link, file, symbol);
      continue;
    }
    u32 index = elf_symbol_section(elf, i);
    symbol->value = elf->symbols[i].value;
    symbol->section = file->section_by_index[index];
    if (index && !symbol->section) // stripped or excluded
      symbol->section = duplicate(&(Section){.marks = SECTION_DISCARDED,
                                             .file = file,
                                             .name = elf_section_name(elf, &elf->sections[index]),
                                             .index = index},
                                  sizeof(Section));
  }
}

static void create_file_sections(Link *link, File *file) {
  const ElfFile *elf = &file->elf;
  u64 excluded = link->options.kind == OUTPUT_RELOCATABLE ? 0 : SHF_EXCLUDE;
  if (file->loading->may_be_ir && link->options.kind != OUTPUT_RELOCATABLE && has_slim_ir(elf))
    report_error("%s: plugin needed to handle lto object", elf->name);
  prefetch_range(elf->sections, elf->section_count * sizeof(ElfSection));
  prefetch_range(elf->symbols + elf->first_global,
                 (elf->symbol_count - elf->first_global) * sizeof(ElfSymbol));
  file->section_by_index = NEW_ARRAY(Section *, elf->section_count + 1);
  u32 count = 0;
  for (u32 i = 1; i < elf->section_count; i++)
    if (!is_lost(file, i) && !is_metadata(elf, &elf->sections[i])) {
      __builtin_prefetch(elf_section_name(elf, &elf->sections[i]));
      count++;
    }
  for (u32 i = 0; i < elf->symbol_count - elf->first_global; i++)
    if (may_define(file, i))
      __builtin_prefetch(&link->symbols[file->symbol_ids[i]], 1, 2);
  Section *next = NEW_ARRAY(Section, count);
  file->sections = (SectionVec){NEW_ARRAY(Section *, count), 0, count};

  const u32 *groups = file->loading->section_groups;
  for (u32 i = 1; i < elf->section_count; i++) {
    const ElfSection *header = &elf->sections[i];
    if (is_lost(file, i) || is_metadata(elf, header) || header->flags & excluded ||
        !fill_section(link, file, i, next))
      continue;
    next->group = groups && header->flags & SHF_GROUP ? groups[i] : 0;
    file->loading->has_unloaded_groups |= next->group && !(header->flags & SHF_ALLOC);
    if (next->group)
      file->groups.items[next->group - 1].section_count++;
    file->section_by_index[i] = file->sections.items[file->sections.count++] = next++;
  }
  for (u32 i = 1; i < elf->section_count; i++)
    if (!is_lost(file, i) && is_reloc_table(elf->sections[i].type))
      attach_relocs(link, file, &elf->sections[i]);
    else if (elf->sections[i].type == SHT_LLVM_ADDRSIG)
      file->address_list = &elf->sections[i];
  VEC_FOR_EACH (section, file->sections) {
    if ((*section)->group && file->groups.items[(*section)->group - 1].section_count > 1)
      (*section)->marks |= SECTION_HAS_SIBLINGS;
  }
  bind_symbols(link, file);
}

// ---- Debug data in groups ----

typedef struct {
  Link *link;
  Map kept; // from a signature's id and a name to the section
} Twins;

static const char *twin_key(const File *file, const Group *group, u32 index) {
  return format_string("%u %s", group->signature,
                       elf_section_name(&file->elf, &file->elf.sections[index]));
}

// Macro tables and type units refer to their own copy of a group, and mean the one that is kept.
static void adopt_twins(void *context, u32 rank) {
  const Twins *twins = context;
  const File *file = twins->link->objects.items[rank];
  for (u32 i = 1; file->groups.count && i < file->elf.section_count; i++) {
    const ElfSection *header = &file->elf.sections[i];
    if (!is_lost(file, i) || header->flags & SHF_ALLOC || is_metadata(&file->elf, header))
      continue;
    const char *key = twin_key(file, &file->groups.items[file->loading->section_groups[i] - 1], i);
    file->section_by_index[i] = map_get(&twins->kept, key, strlen(key));
  }
}

static void find_twins(Link *link) {
  Twins twins = {.link = link};
  VEC_FOR_EACH (file, link->objects) {
    for (u32 i = 0; (*file)->loading->has_unloaded_groups && i < (*file)->sections.count; i++) {
      Section *section = (*file)->sections.items[i];
      if (!section->group || section->flags & SHF_ALLOC)
        continue;
      const char *key = twin_key(*file, &(*file)->groups.items[section->group - 1], section->index);
      *map_slot(&twins.kept, key, strlen(key)) = section;
    }
  }
  if (twins.kept.count)
    parallel_for(link->objects.count, adopt_twins, &twins);
}

static void forget_offers(void *context, u32 begin, u32 end) {
  for (Symbol *symbol = (Symbol *)context + begin; begin < end; begin++)
    symbol++->output_index = 0;
}

typedef struct {
  Link *link;
  FileTask *then;
} Creation;

static void create_and_continue(void *context, u32 rank) {
  const Creation *creation = context;
  File *file = creation->link->objects.items[rank];
  create_file_sections(creation->link, file);
  creation->then(creation->link, file);
}

void create_sections(Link *link, FileTask *then) {
  if (link->options.kind == OUTPUT_RELOCATABLE)
    settle_mixed_ir(link);
  parallel_for(link->objects.count, create_and_continue, &(Creation){link, then});
  find_twins(link);
  if (link->options.kind == OUTPUT_RELOCATABLE || link->options.emit_relocs ||
      link->options.incremental)
    parallel_ranges(symbol_id_limit(link), 16384, forget_offers, link->symbols);
  report_duplicates(link);
}
