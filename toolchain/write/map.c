// The link map: why inputs were taken, what was left out, the regions, and where the file goes.
#include "write/map.h"

#include "layout/plan.h"

#include <sys/stat.h>

void print_column(Buffer *out, const char *text, size_t width, size_t limit) {
  static const char spaces[] = "                                                  ";
  size_t size = strlen(text);
  buffer_add(out, text, size);
  if (size > limit) {
    buffer_add_string(out, "\n");
    size = 0;
  }
  buffer_add(out, spaces, width - size);
}

void print_size(Buffer *out, u64 size) {
  if (size)
    buffer_printf(out, " %#10llx", size);
  else
    buffer_add_string(out, "        0x0");
}

void print_section_line(Buffer *out, const Link *link, const Section *section, u64 address,
                        u64 size) {
  // As in GNU ld, the linker's own sections count as the first object's.
  const File *file = section->file;
  if (file == link->internal && link->objects.count > 1)
    file = link->objects.items[1];
  buffer_add_string(out, " ");
  print_column(out, section->name, strlen(section->name) > 13 ? 16 : 15, 13);
  buffer_printf(out, "0x%0*llx", 2 * (int)link->word_size, address);
  print_size(out, size);
  buffer_printf(out, " %s\n", file->elf.name);
}

static void print_heading(Buffer *out, bool *is_printed, const char *heading) {
  if (!*is_printed)
    buffer_add_string(out, heading);
  *is_printed = true;
}

static void print_reason(Buffer *out, const char *name, const File *user, const Symbol *symbol) {
  print_column(out, name, 30, 28);
  if (user)
    buffer_printf(out, "%s ", user->elf.name);
  buffer_printf(out, "(%s)\n", symbol ? display_name(symbol->name) : "--whole-archive");
}

static void print_reasons(Buffer *out, const Link *link) {
  bool is_printed = false;
  VEC_FOR_EACH (item, link->objects) {
    const File *file = *item;
    if (!file->archive && !file->pulled_for)
      continue;
    print_heading(out, &is_printed,
                  "Archive member included to satisfy reference by file (symbol)\n\n");
    print_reason(out, file->elf.name, file->pulled_by, file->pulled_for);
  }
  is_printed = false;
  VEC_FOR_EACH (item, link->libraries) {
    const File *file = *item;
    if (!file->pulled_for)
      continue;
    print_heading(out, &is_printed,
                  "\nAs-needed library included to satisfy reference by file (symbol)\n\n");
    print_reason(out, file->needed_name, file->pulled_by, file->pulled_for);
  }
}

static void print_commons(Buffer *out, const Link *link) {
  bool is_printed = false;
  VEC_FOR_EACH (item, link->objects) {
    const File *file = *item;
    for (u32 i = file->elf.first_global; i < file->elf.symbol_count; i++) {
      const Symbol *symbol = global_symbol(link, file, i);
      if (!symbol_belongs_to(symbol, file, i) || !symbol->section ||
          !(symbol->section->marks & SECTION_COMMON))
        continue;
      print_heading(out, &is_printed,
                    "\nAllocating common symbols\nCommon symbol       size              file\n\n");
      print_column(out, display_name(symbol->name), 20, 18);
      buffer_printf(out, "0x%-16llx%s\n", symbol->section->input_size, file->elf.name);
    }
  }
}

// Sections of a COMDAT group that lost have no Section, so they come from the file's table.
static void print_lost_groups(Buffer *out, const Link *link, File *file) {
  VEC_FOR_EACH (group, file->groups) {
    for (u32 i = 0; !group->kept && i < group->member_count; i++) {
      const ElfSection *header = &file->elf.sections[get32(group->members + 4 * (size_t)i)];
      Section section = {.name = elf_section_name(&file->elf, header), .file = file};
      if (header->type != SHT_RELA && header->type != SHT_REL)
        print_section_line(out, link, &section, 0, header->size);
    }
  }
}

static void print_discarded(Buffer *out, const Link *link) {
  Buffer lines = {0};
  VEC_FOR_EACH (item, link->objects) {
    File *file = *item;
    if (file == link->internal || file->just_symbols)
      continue;
    VEC_FOR_EACH (section, file->sections) {
      if (!(*section)->live && (*section)->type != link->target->attributes_section_type)
        print_section_line(&lines, link, *section, 0, (*section)->input_size);
    }
    print_lost_groups(&lines, link, file);
  }
  if (!lines.size) {
    buffer_add_string(out, "\nThere are no discarded input sections\n");
    return;
  }
  buffer_add_string(out, "\nDiscarded input sections\n\n");
  buffer_add(out, lines.data, lines.size);
}

static void print_attributes(Buffer *out, u32 attributes) {
  static const u32 order[] = {REGION_ALLOCATED, REGION_CODE, REGION_READ_ONLY, REGION_WRITABLE,
                              REGION_LOADED};
  for (u32 i = 0; i < LENGTH(order); i++)
    if (attributes & order[i])
      buffer_add(out, &"axrwl"[i], 1);
}

static void print_regions(Buffer *out, const Link *link) {
  const Layout *layout = link->layout;
  int digits = 2 * (int)link->word_size;
  u64 mask = ~0ULL >> (64 - 4 * digits);
  buffer_add_string(out, "\nMemory Configuration\n\n"
                         "Name             Origin             Length             Attributes\n");
  for (const Region *region = layout->regions; region <= layout->default_region; region++) {
    const MemoryRegion *description = region->description;
    buffer_printf(out, "%-16s 0x%0*llx%*s0x%0*llx", description ? description->name : "*default*",
                  digits, region->origin & mask, 17 - digits, "", digits, region->length & mask);
    if (description && (description->attributes || description->negated_attributes)) {
      buffer_printf(out, "%*s", 17 - digits, "");
      print_attributes(out, description->attributes);
      if (description->negated_attributes)
        buffer_add_string(out, "!");
      print_attributes(out, description->negated_attributes);
    }
    buffer_add_string(out, "\n");
  }
}

static void print_loads(Buffer *out, const Link *link) {
  const char *last = "";
  VEC_FOR_EACH (file, link->objects) {
    const char *path = (*file)->archive ? (*file)->archive : (*file)->path;
    if (*file == link->internal || equal_strings(path, last))
      continue;
    buffer_printf(out, "LOAD %s\n", path);
    last = path;
  }
  VEC_FOR_EACH (file, link->libraries) {
    buffer_printf(out, "LOAD %s\n", (*file)->elf.name);
  }
  VEC_FOR_EACH (start, link->options.section_starts) {
    buffer_printf(out, "Address of section %s set to 0x%llx\n", start->name, start->address);
  }
}

// "%" stands for the output's path, and a directory gets a map named after the output.
static const char *expand_map_path(const char *path, const char *output) {
  const char *mark = strchr(path, '%');
  if (mark)
    return format_string("%.*s%s%s", (int)(mark - path), path, output, mark[1] ? mark + 1 : ".map");
  struct stat status;
  if (!*path)
    return format_string("%s.map", output);
  if (!equal_strings(path, "-") && stat(path, &status) == 0 && S_ISDIR(status.st_mode))
    return format_string("%s%s%s.map", path, ends_with(path, "/") ? "" : "/", base_name(output));
  return path;
}

void write_map(Link *link) {
  const Options *options = &link->options;
  const char *path = options->map_path ? options->map_path : link->script.map_path;
  if (!path && !options->cref)
    return;
  Buffer out = {0};
  if (path) {
    print_reasons(&out, link);
    print_commons(&out, link);
    if (!options->no_print_map_discarded)
      print_discarded(&out, link);
    print_regions(&out, link);
    buffer_add_string(&out, "\nLinker script and memory map\n\n");
    bool is_script_first = options->inputs.items[0].kind == INPUT_SCRIPT;
    if (!is_script_first)
      print_loads(&out, link);
    print_memory_map(&out, link);
    if (is_script_first)
      print_loads(&out, link);
    buffer_printf(&out, "OUTPUT(%s %s)\n", link->options.output, output_format(link));
  }
  if (options->cref)
    print_cross_references(&out, link);
  write_whole_file(path ? expand_map_path(path, link->options.output) : "-", out.data, out.size);
}
