// What .symtab and .dynsym say about a symbol: its final value, size, section, type and binding.
#include "synth/synthesis.h"

// A symbol in an output section that was left out goes to the closest one before it, so that it
// still moves with the image.
static u32 nearby_index(const Link *link, u64 address) {
  const OutputSection *best = NULL;
  VEC_FOR_EACH (item, link->outputs) {
    const OutputSection *output = *item;
    if (!output->index || (output->flags & (SHF_ALLOC | SHF_TLS)) != SHF_ALLOC)
      continue;
    if (!best || (output->address <= address && output->address >= best->address))
      best = output;
  }
  return best ? best->index : 0;
}

static void set_section_index(SymbolRecord *record, u32 index) {
  record->elf.section = index >= SHN_LORESERVE ? SHN_XINDEX : index ? (u16)index : SHN_ABS;
  record->section_index = index >= SHN_LORESERVE ? index : 0;
}

// The record's value and size are those in the input section.
static void place_record(const Link *link, SymbolRecord *record, const Section *section) {
  ElfSymbol *elf = &record->elf;
  if (!section) {
    elf->section = SHN_ABS;
    return;
  }
  if (section->leader)
    section = section->leader;
  u64 address = section_address(section, elf->value);
  if (section->edits && elf->size)
    elf->size = section_address(section, elf->value + elf->size) - address;
  const Section *home = section->merge ? section->merge->carrier : section;
  u32 index = listed_index(home);
  elf->value = address;
  if (link->options.kind == OUTPUT_RELOCATABLE) {
    elf->value -= index ? listed_start(home) : 0;
  } else {
    index = index ? index : nearby_index(link, address);
    elf->value -= elf->type == STT_TLS ? link->tls.address : 0;
  }
  set_section_index(record, index);
}

SymbolRecord local_record(const Link *link, const File *file, u32 index) {
  SymbolRecord record = {file->elf.symbols[index], 0};
  u32 section = elf_symbol_section(&file->elf, index);
  if (section && !file->section_by_index[section]) // the signature of a group
    set_section_index(&record, file->group_output_indexes[section]);
  else
    place_record(link, &record, section ? file->section_by_index[section] : NULL);
  return record;
}

SymbolRecord section_record(const Link *link, const OutputSection *output) {
  bool is_relative = link->options.kind == OUTPUT_RELOCATABLE;
  SymbolRecord record = {{.type = STT_SECTION, .value = is_relative ? 0 : output->address}, 0};
  set_section_index(&record, output->index);
  return record;
}

SymbolRecord bundled_record(const Section *section) {
  SymbolRecord record = {{.type = STT_SECTION}, 0};
  set_section_index(&record, listed_index(section));
  return record;
}

SymbolRecord function_record(const Link *link, const Section *section, u64 offset, u64 size) {
  SymbolRecord record = section_record(link, section->output);
  record.elf.type = STT_FUNC;
  record.elf.value = section->address + offset;
  record.elf.size = size;
  return record;
}

u8 symbol_binding(const Symbol *symbol) {
  const File *file = symbol->file;
  if (symbol->state == SYMBOL_SHARED && !symbol->section)
    return symbol->flags & SYMBOL_STRONG ? STB_GLOBAL : STB_WEAK;
  if (symbol->state == SYMBOL_WEAK || symbol->state == SYMBOL_WEAK_UNDEFINED)
    return STB_WEAK;
  if (file->kind == FILE_INTERNAL || symbol->state == SYMBOL_UNDEFINED)
    return STB_GLOBAL;
  u8 binding = file->elf.symbols[symbol->index].binding;
  return binding == STB_WEAK || binding == STB_GNU_UNIQUE ? binding : STB_GLOBAL;
}

static void describe_common(const Link *link, SymbolRecord *record, const Symbol *symbol) {
  const ElfSymbol *definition = &symbol->file->elf.symbols[symbol->index];
  bool is_stt_common = tristate_or(link->options.z.common, definition->type == STT_COMMON);
  record->elf.section = definition->section;
  if (record->elf.type != STT_TLS)
    record->elf.type = is_stt_common ? STT_COMMON : STT_OBJECT;
}

SymbolRecord global_record(const Link *link, const Symbol *symbol) {
  SymbolRecord record = {
      {.type = symbol->type, .binding = symbol_binding(symbol), .other = symbol->other}, 0};
  ElfSymbol *elf = &record.elf;
  if (symbol->state == SYMBOL_SHARED && elf->type == STT_GNU_IFUNC)
    elf->type = STT_FUNC;
  if (elf->type == STT_COMMON)
    elf->type = STT_OBJECT;
  if (!symbol_is_defined(symbol) && !symbol->section) {
    elf->value = symbol->needs & NEEDS_CANONICAL_PLT ? symbol_address(link, symbol) : 0;
    return record;
  }
  if (!reaches_output(symbol->section))
    return record;
  elf->value = symbol->value;
  elf->size = symbol_size(symbol);
  if (symbol->state == SYMBOL_COMMON && !symbol->section)
    describe_common(link, &record, symbol);
  else
    place_record(link, &record, symbol->section);
  return record;
}
