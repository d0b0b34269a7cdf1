// The choice of reports, and those that are plain lists.
#include "write/report_parts.h"

// The columns are those of lld's option, which tools already read.
void write_extractions(const Link *link) {
  if (!link->options.why_extract)
    return;
  Buffer text = {0};
  buffer_add_string(&text, "reference\textracted\tsymbol\n");
  VEC_FOR_EACH (object, link->objects) {
    const File *file = *object;
    if (!file->archive && !file->pulled_for)
      continue;
    const char *option = file->pulled_for ? "--undefined" : "--whole-archive";
    buffer_printf(&text, "%s\t%s\t%s\n", file->pulled_by ? file->pulled_by->elf.name : option,
                  file->elf.name, file->pulled_for ? display_name(file->pulled_for->name) : "");
  }
  write_whole_file(link->options.why_extract, text.data, text.size);
}

static void print_dependencies(const Link *link) {
  VEC_FOR_EACH (object, link->objects) {
    const ElfFile *elf = &(*object)->elf;
    for (u32 i = elf->first_global; i < elf->symbol_count; i++) {
      const Symbol *symbol = global_symbol(link, *object, i);
      if (elf->symbols[i].section == SHN_UNDEF && symbol->state >= SYMBOL_SHARED)
        print_line("%s\t%s\t%s", elf->name, symbol->file->elf.name, display_name(symbol->name));
    }
  }
}

static int compare_paths(const void *a, const void *b, UNUSED const void *context) {
  return strcmp((*(InputFile *const *)a)->path, (*(InputFile *const *)b)->path);
}

InputFileVec sorted_inputs(void) {
  InputFileVec all = *opened_inputs();
  InputFileVec distinct = {0};
  if (!all.count)
    return distinct;
  all.items = duplicate(all.items, all.count * sizeof(InputFile *));
  sort(all.items, all.count, sizeof(InputFile *), compare_paths, NULL);
  VEC_FOR_EACH (file, all)
    if (file == all.items || compare_paths(file - 1, file, NULL) != 0)
      VEC_PUSH(distinct, *file);
  return distinct;
}

// Spells a path so that make reads it as one name. Only a target would take % for a pattern.
static void add_make_name(Buffer *text, const char *path, bool is_target) {
  for (const char *at = path; *at; at++) {
    if (strchr("\n\t;", *at))
      fatal("--dependency-file: a makefile cannot name the file `%s'", path);
    if (*at == '=') {
      // An escaped = still makes the line an assignment; one that a function yields does not.
      buffer_add_string(text, "$(strip =)");
      continue;
    }
    if (strchr(" #:*?[", *at) || *at == (is_target ? '%' : '|')) {
      for (const char *before = at; before > path && before[-1] == '\\'; before--)
        buffer_add_string(text, "\\");
      buffer_add_string(text, "\\");
    }
    buffer_add(text, at, 1);
    if (*at == '$')
      buffer_add(text, at, 1);
  }
}

// Each input also gets a rule of its own, so that make goes on when one has been deleted.
static void write_dependencies(const Link *link) {
  InputFileVec inputs = sorted_inputs();
  Buffer text = {0};
  add_make_name(&text, link->options.output, true);
  buffer_add_string(&text, ":");
  VEC_FOR_EACH (file, inputs) {
    buffer_add_string(&text, " \\\n  ");
    add_make_name(&text, (*file)->path, false);
  }
  buffer_add_string(&text, "\n");
  VEC_FOR_EACH (file, inputs) {
    buffer_add_string(&text, "\n");
    add_make_name(&text, (*file)->path, true);
    buffer_add_string(&text, ":\n");
  }
  write_whole_file(link->options.dependency_file, text.data, text.size);
}

void write_layout_reports(const Link *link) {
  if (link->options.map_json)
    write_json_map(link);
  if (link->options.size_report)
    write_size_report(link);
}

void write_reports(Link *link) {
  if (link->options.print_dependencies)
    print_dependencies(link);
  if (link->options.dependency_file)
    write_dependencies(link);
  if (link->options.out_implib)
    write_import_library(link);
}
