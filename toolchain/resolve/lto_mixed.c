// Objects that -r has joined from some with IR and some without.
//
// A plugin takes such an object whole and compiles only the IR, so the rest must be loaded beside
// it. GNU ld keeps that rest in a section of its own. xld joins the sections as always, and sees
// to it that the only IR left is slim: none of the machine code comes from it.
#include "resolve/loader.h"

bool is_ir_section(const char *name) {
  return starts_with(name, ".gnu.lto_") || equal_strings(name, ".llvm.lto");
}

bool has_slim_ir(const ElfFile *elf) {
  for (u32 i = elf->first_global; i < elf->symbol_count; i++)
    if (equal_strings(elf_symbol_name(elf, &elf->symbols[i]), "__gnu_lto_slim"))
      return true;
  return false;
}

static bool has_machine_code(const ElfFile *elf) {
  for (u32 i = 1; i < elf->section_count; i++) {
    const ElfSection *section = &elf->sections[i];
    if (section->flags & SHF_ALLOC && section->size && section->type != SHT_NOTE)
      return true;
  }
  return false;
}

File *find_machine_code(const ElfFile *elf) {
  for (u32 i = 1; i < elf->section_count; i++)
    if (equal_strings(elf_section_name(elf, &elf->sections[i]), ".gnu_object_only"))
      return new_file(FILE_OBJECT, elf->name, elf_contents(elf, &elf->sections[i]));
  return has_machine_code(elf) && has_slim_ir(elf) ? new_file(FILE_OBJECT, elf->name, elf->bytes)
                                                   : NULL;
}

void settle_mixed_ir(const Link *link) {
  FileVec fat = {0};
  bool has_others = false;
  VEC_FOR_EACH (item, link->objects) {
    File *file = *item;
    if (file->loading->may_be_ir && !has_slim_ir(&file->elf))
      VEC_PUSH(fat, file);
    else
      has_others = has_others || file->loading->may_be_ir || has_machine_code(&file->elf);
  }
  VEC_FOR_EACH (file, fat) {
    (*file)->loading->loses_ir = has_others;
  }
}
