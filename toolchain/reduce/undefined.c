// Messages about references. The scan and the writer only note the relocations; they are sorted
// and worded here, so that all references to one missing symbol make one message.
#include "reduce/undefined.h"

#include "reduce/hints.h"

enum { PLACES_SHOWN = 5 };

typedef struct {
  const Section *section;
  const ElfReloc *reloc;
} Reference;

typedef VEC(Reference) ReferenceVec;

// All references to one global symbol, in input order.
typedef struct {
  const Symbol *symbol;
  ReferenceVec references;
} Subject;

static ReferenceVec noted[MAX_THREADS];

// Another module cannot satisfy a reference that is not of default visibility.
static ReportLevel missing_level(const Link *link, const Symbol *symbol) {
  const Options *options = &link->options;
  if (symbol->state != SYMBOL_UNDEFINED || options->kind == OUTPUT_RELOCATABLE)
    return REPORT_NONE;
  if (symbol_visibility(symbol) != STV_DEFAULT)
    return REPORT_ERROR;
  if (!tristate_or(options->report_undefined_in_objects, options->kind != OUTPUT_SHARED) ||
      contains_string(&options->ignore_unresolved, symbol->name))
    return REPORT_NONE;
  return options->warn_unresolved_symbols ? REPORT_WARNING : REPORT_ERROR;
}

bool reference_is_reported(const Link *link, const Symbol *symbol) {
  return symbol->flags & SYMBOL_HAS_WARNING || missing_level(link, symbol) != REPORT_NONE;
}

// These describe code, and are expected to outlive some of it.
static bool tolerates_discarded(const Section *section) {
  return section->marks & SECTION_DEBUG || starts_with(section->name, ".eh_frame") ||
         starts_with(section->name, ".gcc_except_table") || starts_with(section->name, ".sframe");
}

void note_reference(const Link *link, const Section *section, const ElfReloc *reloc) {
  const File *file = section->file;
  if (file->traits[reloc->symbol] & TRAIT_DISCARDED) {
    if (tolerates_discarded(section))
      return;
  } else if (reloc->symbol < file->elf.first_global ||
             (!(section->flags & SHF_ALLOC) && link->options.gc_sections)) {
    return;
  }
  // The scan passes parts of .eh_frame as temporary sections.
  VEC_PUSH(noted[thread_index()], (Reference){file->section_by_index[section->index], reloc});
}

static const char *place_of(const Link *link, const Reference *reference) {
  return describe_place(link, reference->section, reference->reloc->offset);
}

static void report_discarded(const Link *link, const Reference *reference) {
  const File *file = reference->section->file, *definer = file;
  u32 index = reference->reloc->symbol;
  const Section *section =
      index < file->elf.first_global ? NULL : global_symbol(link, file, index)->section;
  const ElfSection *header = &file->elf.sections[elf_symbol_section(&file->elf, index)];
  const char *name = elf_section_name(&file->elf, header);
  if (section && section->file) {
    definer = section->file;
    name = section->name;
  }
  report_error("`%s' referenced in section `%s' of %s: defined in discarded section `%s' of %s",
               symbol_display_name(link, file, index), reference->section->name, file->elf.name,
               name, definer->elf.name);
}

static const char *warning_in(const File *file, const char *section_name) {
  for (u32 i = 1; i < file->elf.section_count; i++) {
    const ElfSection *section = &file->elf.sections[i];
    if (equal_strings(elf_section_name(&file->elf, section), section_name)) {
      Bytes text = elf_contents(&file->elf, section);
      return text.size ? copy_string((const char *)text.data, text.size) : "";
    }
  }
  return NULL;
}

static const char *warning_text(const Link *link, const Symbol *symbol) {
  const char *name = format_string(".gnu.warning.%s", symbol->name);
  const char *text = symbol->file ? warning_in(symbol->file, name) : NULL;
  for (u32 i = 0; !text && i < link->objects.count; i++)
    text = warning_in(link->objects.items[i], name);
  for (u32 i = 0; !text && i < link->libraries.count; i++)
    text = warning_in(link->libraries.items[i], name);
  return text;
}

// Only the first use outside the symbol's own file draws its warning.
static void report_attached_warning(const Link *link, const Subject *subject) {
  VEC_FOR_EACH (reference, subject->references) {
    const Section *section = reference->section;
    if (section->file->elf.symbols[reference->reloc->symbol].section != SHN_UNDEF ||
        !(section->flags & SHF_ALLOC))
      continue;
    const char *text = warning_text(link, subject->symbol);
    if (text)
      report_warning_at(place_of(link, reference), text);
    return;
  }
}

// Drops the line that names the function if the place before began with the same.
static const char *without_repeated_heading(const char *place, const char *previous) {
  const char *end = strchr(place, '\n');
  return end && !strncmp(place, previous, (size_t)(end + 1 - place)) ? end + 1 : place;
}

// The first line names the symbol, since it is all that a search of a log for "error:" shows.
static void report_missing(Link *link, const Subject *subject, ReportLevel level, Hints *hints) {
  static const char *const visibilities[] = {"", "internal", "hidden", "protected"};
  const Symbol *symbol = subject->symbol;
  const char *name = display_name(symbol->name), *previous = "";
  const char *label = level == REPORT_WARNING ? "warning: " : "";
  u32 limit = link->options.warn_once ? 1 : PLACES_SHOWN;
  Buffer text = {0};
  buffer_printf(&text, "undefined symbol: %s", name);
  for (u32 i = 0; i < MIN(subject->references.count, limit); i++) {
    const char *place = place_of(link, &subject->references.items[i]);
    buffer_printf(&text, "\n%s: %sundefined reference to `%s'",
                  without_repeated_heading(place, previous), label, name);
    previous = place;
  }
  if (subject->references.count > limit && !link->options.warn_once)
    buffer_printf(&text, "\n%s: %u more undefined references to `%s' follow",
                  subject->references.items[limit].section->file->elf.name,
                  subject->references.count - limit, name);
  if (symbol_visibility(symbol) != STV_DEFAULT)
    buffer_printf(&text, "\n  %s symbol `%s' isn't defined, and a shared library cannot supply it",
                  visibilities[symbol_visibility(symbol)], name);
  add_hints(link, hints, symbol, &text);
  run_error_handling_script(link, "undefined-symbol", symbol->name);
  (level == REPORT_WARNING ? report_warning : report_error)("%s", text.data);
}

static int compare_references(const void *a, const void *b, UNUSED const void *context) {
  const Reference *x = a, *y = b;
  if (x->section->file != y->section->file)
    return x->section->file->rank < y->section->file->rank ? -1 : 1;
  if (x->section != y->section)
    return x->section->index < y->section->index ? -1 : 1;
  return (x->reloc > y->reloc) - (x->reloc < y->reloc);
}

static ReferenceVec take_noted(void) {
  ReferenceVec all = {0};
  for (u32 i = 0; i < thread_count(); i++) {
    VEC_FOR_EACH (reference, noted[i]) {
      VEC_PUSH(all, *reference);
    }
    if (noted[i].count)
      noted[i].count = 0;
  }
  sort(all.items, all.count, sizeof(Reference), compare_references, NULL);
  return all;
}

// An address is often built by two relocations with one symbol, which are one reference to a user.
static bool continues(const Reference *earlier, const Reference *later) {
  return earlier->section == later->section && earlier->reloc->type != later->reloc->type &&
         later->reloc->offset - earlier->reloc->offset <= 4;
}

void report_references(Link *link) {
  ReferenceVec all = take_noted();
  VEC(Subject *) subjects = {0};
  Map by_name = {0};
  VEC_FOR_EACH (reference, all) {
    const File *file = reference->section->file;
    if (file->traits[reference->reloc->symbol] & TRAIT_DISCARDED) {
      report_discarded(link, reference);
      continue;
    }
    const Symbol *symbol = global_symbol(link, file, reference->reloc->symbol);
    Subject **subject = (Subject **)map_slot(&by_name, symbol->name, symbol->name_size);
    if (!*subject) {
      *subject = duplicate(&(Subject){.symbol = symbol}, sizeof(Subject));
      VEC_PUSH(subjects, *subject);
    }
    ReferenceVec *references = &(*subject)->references;
    if (!references->count || !continues(&references->items[references->count - 1], reference))
      VEC_PUSH(*references, *reference);
  }

  Hints hints = {0};
  VEC_FOR_EACH (subject, subjects) {
    if ((*subject)->symbol->flags & SYMBOL_HAS_WARNING)
      report_attached_warning(link, *subject);
    ReportLevel level = missing_level(link, (*subject)->symbol);
    if (level != REPORT_NONE)
      report_missing(link, *subject, level, &hints);
  }
}

void check_required_symbols(Link *link) {
  Hints hints = {0};
  VEC_FOR_EACH (name, link->options.require_defined) {
    const Symbol *symbol = intern_symbol(link, *name);
    if (symbol->state >= SYMBOL_SHARED)
      continue;
    Buffer text = {0};
    buffer_printf(&text, "undefined symbol: %s\nrequired symbol `%s' not defined", *name, *name);
    add_hints(link, &hints, symbol, &text);
    report_error("%s", text.data);
  }
}
