// Finds the sections whose addresses a program may compare, which therefore cannot be folded.
//
// Clang lists such symbols in .llvm_addrsig. In any other object, every reference counts that is
// not a call and does not come from a table that only the run time reads.
#include "reduce/icf.h"

const ElfSection *address_significance_table(const File *file) {
  const ElfSection *table = file->address_list;
  // Tools that renumber the symbols without knowing this table clear its link.
  return table && table->link ? table : NULL;
}

// A function's jump tables are in .rodata.NAME and lead into .text.NAME.
static bool is_jump_table(const Link *link, const Section *section) {
  if (!section->reloc_count || !starts_with(section->name, ".rodata.") ||
      section->relocs->symbol >= section->file->elf.first_global)
    return false;
  u64 offset;
  const Section *code = reloc_symbol_section(link, section->file, section->relocs, &offset);
  return code && code->flags & SHF_EXECINSTR && starts_with(code->name, ".text.") &&
         ends_with(code->name, section->name + strlen(".rodata"));
}

bool is_compiler_table(const Link *link, const Section *section) {
  return starts_with(section->name, ".gcc_except_table") || is_jump_table(link, section);
}

static void pin(Section *section) {
  if (section)
    ATOMIC_OR(&section->marks, SECTION_ADDRESS_TAKEN);
}

static void take_address(const Link *link, Section *section) {
  if (!section || ATOMIC_LOAD(&section->marks) & SECTION_ADDRESS_TAKEN)
    return;
  if (section->flags & SHF_EXECINSTR ? link->options.icf == ICF_SAFE
                                     : !is_compiler_table(link, section))
    pin(section);
}

static Section *section_of(const Link *link, const File *file, u32 index) {
  if (index >= file->elf.first_global)
    return global_symbol(link, file, index)->section;
  return file->section_by_index[elf_symbol_section(&file->elf, index)];
}

static void take_listed_addresses(const Link *link, const File *file, const ElfSection *table) {
  Bytes bytes = elf_contents(&file->elf, table);
  Reader reader = {bytes.data, bytes.data + bytes.size, false};
  while (reader.at < reader.end) {
    u64 index = read_uleb(&reader);
    if (reader.failed || index >= file->elf.symbol_count)
      elf_damaged(&file->elf, ".llvm_addrsig names a symbol that does not exist");
    take_address(link, section_of(link, file, (u32)index));
  }
}

// C++ gives no way to learn the address of a virtual function.
static bool only_run_time_reads(const Link *link, const Section *section) {
  return ATOMIC_LOAD(&section->marks) & SECTION_EH_FRAME || section->type == SHT_GNU_SFRAME ||
         is_compiler_table(link, section) || strstr(section->name, "._ZTV");
}

static void find_references(const Link *link, const Section *section, bool *is_taken) {
  const Target *target = link->target;
  bool is_code = section->flags & SHF_EXECINSTR;
  if (!is_code && only_run_time_reads(link, section))
    return;
  for (u32 i = 0; i < section->reloc_count; i++) {
    const ElfReloc *reloc = &section->relocs[i];
    if (reloc->type >= target->table->reloc_count || reloc->offset > section->input_size ||
        reloc->symbol >= section->file->elf.symbol_count)
      refuse_reloc(link, section, reloc);
    const RelocInfo *info = &target->table->relocs[reloc->type];
    if (is_code && (info->flags & RELOC_BRANCH || info->source == SOURCE_LABEL ||
                    info->source == SOURCE_NONE ||
                    (target->is_call_operand && target->is_call_operand(section, reloc, info))))
      continue;
    is_taken[reloc->symbol] = true;
  }
}

// The assembler needs no relocation to form the address of a local function in the same section.
static bool forms_own_address(const Link *link, Section *section) {
  Bytes code = {section->data, section->input_size};
  const ElfReloc *reloc = section->relocs, *end = reloc + section->reloc_count;
  for (u64 at = 0, field; link->target->find_address_field(code, &at, &field);) {
    while (reloc < end && reloc->offset < field)
      reloc++;
    if (reloc == end || reloc->offset != field)
      return true;
  }
  return false;
}

static void take_unrelocated_addresses(const Link *link, const File *file) {
  bool *was_seen = NEW_ARRAY(bool, file->elf.section_count);
  for (u32 i = 1; i < file->elf.first_global; i++) {
    Section *section = file->elf.symbols[i].type == STT_FUNC ? section_of(link, file, i) : NULL;
    if (!section || !section->live || !section->data || was_seen[section->index])
      continue;
    was_seen[section->index] = true;
    if (forms_own_address(link, section))
      pin(section);
  }
}

static void take_referenced_addresses(const Link *link, const File *file) {
  bool *is_taken = NEW_ARRAY(bool, file->elf.symbol_count);
  VEC_FOR_EACH (section, file->sections) {
    if ((*section)->live && (*section)->flags & SHF_ALLOC && (*section)->reloc_count)
      find_references(link, *section, is_taken);
  }
  for (u32 i = 1; i < file->elf.symbol_count; i++)
    if (is_taken[i])
      take_address(link, section_of(link, file, i));
  if (link->options.icf == ICF_SAFE && link->target->find_address_field)
    take_unrelocated_addresses(link, file);
}

static void take_addresses(Link *link, File *file) {
  if (file->kind != FILE_OBJECT)
    return;
  const ElfSection *table = address_significance_table(file);
  if (table)
    take_listed_addresses(link, file, table);
  else
    take_referenced_addresses(link, file);
}

static void take_outside_addresses(void *context, u32 begin, u32 end) {
  const Link *link = context;
  for (u32 id = begin; id < end; id++)
    if (link->symbols[id].flags & (SYMBOL_EXPORTED | SYMBOL_ROOT))
      take_address(link, link->symbols[id].section);
}

// A loaded table with an entry per function, such as its patch sites, would list one twice.
void mark_listed_sections(const File *file) {
  VEC_FOR_EACH (section, file->sections) {
    if ((*section)->live && (*section)->flags & SHF_LINK_ORDER && (*section)->flags & SHF_ALLOC &&
        !starts_with((*section)->name, ".gcc_except_table"))
      pin(linked_section(*section));
  }
}

void mark_significant_addresses(Link *link) {
  VEC_FOR_EACH (name, link->options.keep_unique) {
    const Symbol *symbol = find_symbol(link, *name);
    if (symbol && symbol_is_defined(symbol))
      pin(symbol->section);
    else
      report_warning("could not find symbol %s to keep unique", *name);
  }

  // --icf=all asks only about data, which is folded only in objects that have the list.
  bool matters = link->options.icf == ICF_SAFE;
  VEC_FOR_EACH (file, link->objects) {
    matters |= address_significance_table(*file) != NULL;
  }
  if (!matters)
    return;
  for_each_object(link, take_addresses);
  parallel_ranges(symbol_id_limit(link), 8192, take_outside_addresses, link);
}
