// --why-live: prints the chain of references that keeps a symbol in the output.
#include "reduce/mark.h"

#include <stdio.h>

static const char *section_title(const Section *section) {
  return format_string("%s:(%s)", section->file->elf.name, section->name);
}

static void print_chain(const Link *link, const Map *reasons, const char *name,
                        const Section *section) {
  printf("`%s' in %s ", display_name(name), section_title(section));
  if (!section->live) {
    puts(section->marks & SECTION_DISCARDED ? "is discarded" : "is removed: no root leads to it");
    return;
  }
  const Reason *reason = map_get(reasons, &section, sizeof(const Section *));
  if (!reason) {
    puts(link->options.gc_sections ? "is live: such sections stay with their file"
                                   : "is live: nothing is removed without --gc-sections");
    return;
  }
  puts("is live:");
  for (; reason; reason = map_get(reasons, &reason->from, sizeof(const Section *))) {
    if (reason->symbol)
      printf("  `%s' in %s", display_name(reason->symbol->name), section_title(reason->section));
    else
      printf("  %s", section_title(reason->section));
    printf(" %s%s\n", reason->relation, reason->from ? "" : ".");
  }
}

// The section of a symbol that this file's definition stands for, or NULL.
static const Section *defined_in(const Link *link, const File *file, u32 index) {
  if (index < file->elf.first_global)
    return file->section_by_index[elf_symbol_section(&file->elf, index)];
  const Symbol *symbol = global_symbol(link, file, index);
  return symbol_belongs_to(symbol, file, index) ? symbol->section : NULL;
}

void print_why_live(const Link *link, const Map *reasons) {
  VEC_FOR_EACH (pattern, link->options.why_live) {
    Glob glob = compile_glob(*pattern);
    bool found = false;
    VEC_FOR_EACH (item, link->objects) {
      const File *file = *item;
      for (u32 i = 1; i < file->elf.symbol_count; i++) {
        const Section *section = defined_in(link, file, i);
        const char *name = elf_symbol_name(&file->elf, &file->elf.symbols[i]);
        if (!section || !*name)
          continue;
        const char *readable = demangle(name);
        if (match_glob(&glob, name) || (readable && match_glob(&glob, readable))) {
          print_chain(link, reasons, name, section);
          found = true;
        }
      }
    }
    if (!found)
      report_warning("--why-live: no object defines `%s'", *pattern);
  }
}
