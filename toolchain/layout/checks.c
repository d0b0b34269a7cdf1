// Judges the finished layout: assertions, overflowing regions, overlaps and NOCROSSREFS.
#include "layout/plan.h"

#include <stdio.h>

void report_problems(const Layout *layout) {
  VEC_FOR_EACH (problem, layout->problems) {
    bool is_located = problem->location.source && !problem->location.source->is_builtin;
    if (problem->severity == PROBLEM_FATAL && is_located)
      script_fatal(problem->location, "%s", problem->text);
    else if (problem->severity == PROBLEM_FATAL)
      fatal("%s", problem->text);
    else if (problem->severity == PROBLEM_ERROR && is_located)
      script_error(problem->location, "%s", problem->text);
    else if (problem->severity == PROBLEM_ERROR)
      report_error("%s", problem->text);
    else
      report_warning("%s", problem->text);
  }
}

// ---- Regions ----

static int compare_sizes(const void *left, const void *right, UNUSED const void *context) {
  u64 a = (*(Section *const *)left)->size;
  u64 b = (*(Section *const *)right)->size;
  return (a < b) - (a > b);
}

// Names the input section at which the region is full.
static void report_misfit(const Region *region) {
  const Plan *plan = region->first_excess;
  const OutputSection *output = &plan->output;
  u64 shift = plan->used_region == region ? 0 : output->load_address - output->address;
  Buffer text = {0};
  if (plan->location.source)
    buffer_printf(&text, "%s: ", describe_location(plan->location));
  VEC_FOR_EACH (member, output->members) {
    const Section *section = *member;
    if (section->size &&
        section->address + shift + section->size - region->origin > region->length) {
      buffer_printf(&text, "with the %llu bytes of %s:(%s), ", section->size,
                    section->file->elf.name, section->name);
      break;
    }
  }
  report_error("%ssection `%s' will not fit in region `%s'", text.size ? text.data : "",
               output->name, region->description->name);
}

static void report_excess(const Layout *layout, const Region *region) {
  enum { SHOWN = 5 };
  SectionVec members = {0};
  VEC_FOR_EACH (item, layout->plans) {
    const Plan *plan = *item;
    if ((plan->used_region == region && occupies_memory(plan)) ||
        (plan->load_region == region && (plan->kind & KIND_LOADED))) {
      VEC_FOR_EACH (member, plan->output.members) {
        if ((*member)->size)
          VEC_PUSH(members, *member);
      }
    }
  }
  sort(members.items, members.count, sizeof(Section *), compare_sizes, NULL);
  u64 excess = region->current - region->origin - region->length;
  Buffer text = {0};
  buffer_printf(&text, "region `%s' overflowed by %llu byte%s", region->description->name, excess,
                excess == 1 ? "" : "s");
  if (members.count && members.items[0]->size == members.items[members.count - 1]->size)
    members.count = 0; // none stands out
  if (members.count)
    buffer_add_string(&text, "\n  its largest sections are:");
  for (u32 i = 0; i < MIN(members.count, SHOWN); i++) {
    const Section *section = members.items[i];
    buffer_printf(&text, "\n  %10llu  %s:(%s)", section->size, section->file->elf.name,
                  section->name);
  }
  report_note("%s", text.data);
}

static void print_size(u64 size) {
  static const char *const units[] = {"B", "KB", "MB", "GB"};
  u32 unit = 0;
  for (; size && size % 1024 == 0 && unit + 1 < LENGTH(units); unit++)
    size /= 1024;
  printf("%*llu %s", unit ? 10 : 11, size, units[unit]);
}

void print_memory_usage(const Layout *layout) {
  printf("Memory region         Used Size  Region Size  %%age Used\n");
  for (const Region *region = layout->regions; region->description; region++) {
    u64 used = region->current - region->origin;
    printf("%16s: ", region->description->name);
    print_size(used);
    print_size(region->length);
    if (region->length)
      printf("    %6.2f%%", (double)used * 100 / (double)region->length);
    printf("\n");
  }
}

// ---- Overlaps ----

typedef struct {
  const char *name;
  u64 start;
  u64 last;
} Extent;

static int compare_extents(const void *left, const void *right, UNUSED const void *context) {
  u64 a = ((const Extent *)left)->start;
  u64 b = ((const Extent *)right)->start;
  return (a > b) - (a < b);
}

static void check_overlaps(const Layout *layout, bool of_load_addresses) {
  const char *space = of_load_addresses ? "LMA" : "VMA";
  u64 mask = ~0ULL >> (64 - 8 * layout->link->word_size);
  VEC(Extent) extents = {0};
  VEC_FOR_EACH (item, layout->plans) {
    const Plan *plan = *item;
    const OutputSection *output = &plan->output;
    if (!plan->is_kept || !output->size || !occupies_memory(plan))
      continue;
    u64 start = (of_load_addresses ? output->load_address : output->address) & mask;
    if (output->size - 1 > mask - start)
      report_error("section %s %s wraps around address space", output->name, space);
    else if (!of_load_addresses || (plan->kind & KIND_LOADED))
      VEC_PUSH(extents, (Extent){output->name, start, start + output->size - 1});
  }
  sort(extents.items, extents.count, sizeof(Extent), compare_extents, NULL);

  // Two sections at one address are taken for overlays, and then any may share addresses.
  for (u32 i = 1; i < extents.count && !of_load_addresses; i++)
    if (extents.items[i].start == extents.items[i - 1].start)
      return;
  int width = 2 * (int)layout->link->word_size;
  for (u32 i = 1; i < extents.count; i++) {
    const Extent *a = &extents.items[i];
    const Extent *b = &extents.items[i - 1];
    if (a->start <= b->last)
      report_error("section %s %s [%0*llx,%0*llx] overlaps section %s %s [%0*llx,%0*llx]", a->name,
                   space, width, a->start, width, a->last, b->name, space, width, b->start, width,
                   b->last);
  }
}

// ---- NOCROSSREFS ----

static bool is_forbidden(const Link *link, const char *from, const char *to) {
  VEC_FOR_EACH (list, link->script.no_cross_refs) {
    if (contains_string(&list->sections, from) &&
        (list->only_to ? equal_strings(list->sections.items[0], to)
                       : contains_string(&list->sections, to)))
      return true;
  }
  return false;
}

static const Section *reloc_target(const Link *link, const File *file, u32 symbol) {
  if (symbol >= file->elf.symbol_count)
    return NULL;
  if (symbol >= file->elf.first_global)
    return global_symbol(link, file, symbol)->section;
  return file->section_by_index[elf_symbol_section(&file->elf, symbol)];
}

static void check_references(Link *link, File *file) {
  VEC_FOR_EACH (item, file->sections) {
    const Section *section = *item;
    if (!section->live || !section->output)
      continue;
    for (u32 i = 0; i < section->reloc_count; i++) {
      const ElfReloc *reloc = &section->relocs[i];
      const Section *target = reloc_target(link, file, reloc->symbol);
      if (target && target->output && target->output != section->output &&
          is_forbidden(link, section->output->name, target->output->name))
        report_error("%s: prohibited cross reference from %s to `%s' in %s",
                     describe_place(link, section, reloc->offset), section->output->name,
                     symbol_display_name(link, file, reloc->symbol), target->output->name);
    }
  }
}

static void check_segment_names(const Layout *layout) {
  Map known = {0};
  VEC_FOR_EACH (phdr, layout->link->script.phdrs) {
    *map_slot(&known, phdr->name, strlen(phdr->name)) = phdr;
  }
  VEC_FOR_EACH (item, layout->plans) {
    const Plan *plan = *item;
    VEC_FOR_EACH (name, plan->description->phdrs) {
      if (plan->exists && !equal_strings(*name, "NONE") && !map_get(&known, *name, strlen(*name)))
        script_error(plan->location, "section `%s' assigned to non-existent phdr `%s'",
                     plan->output.name, *name);
    }
  }
}

static void check_header_segments(const Layout *layout) {
  const Script *script = &layout->link->script;
  bool has_plain_load = false;
  VEC_FOR_EACH (phdr, script->phdrs) {
    if (phdr->type->kind != EXPR_NUMBER || phdr->type->value != PT_LOAD)
      continue;
    if (!phdr->has_file_header && !phdr->has_program_headers)
      has_plain_load = true;
    else if (has_plain_load)
      script_error(phdr->location,
                   "PHDRS and FILEHDR are not supported when prior PT_LOAD headers lack them");
  }
}

void check_layout(Layout *layout) {
  Link *link = layout->link;
  report_problems(layout);
  for (const Region *region = layout->regions; region->description; region++)
    if (region->first_excess)
      report_misfit(region);
  check_segment_names(layout);
  check_header_segments(layout);
  if (tristate_or(link->options.check_sections, !is_relocatable(link))) {
    check_overlaps(layout, true);
    check_overlaps(layout, false);
  }
  for (const Region *region = layout->regions; region->description; region++)
    if (region->first_excess)
      report_excess(layout, region);
  if (link->script.no_cross_refs.count)
    for_each_object(link, check_references);
}
