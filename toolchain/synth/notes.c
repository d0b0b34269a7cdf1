// What the output says about itself: build ID, package, linker, and what it needs of the stack.
#include "synth/synthesis.h"

enum { NOTE_PACKAGE = 0xcafe1a7e };

Buffer begin_note(const char *name, u32 type, u32 size) {
  Buffer note = {0};
  Elf64_Nhdr header = {(u32)strlen(name) + 1, size, type};
  buffer_add(&note, &header, sizeof header);
  buffer_add(&note, name, header.n_namesz);
  return note;
}

// A NULL description is left as zeros.
static Section *add_note(Link *link, const char *section_name, const char *name, u32 type,
                         const void *description, u64 size) {
  Buffer note = begin_note(name, type, (u32)size);
  u64 total = note.size + align_up(size, 4);
  if (description)
    buffer_add(&note, description, size);
  Section *section = add_synthetic(link, section_name, SHT_NOTE, SHF_ALLOC, 4, (Synthetic){0});
  set_contents(section, note.data, note.size);
  section->size = total;
  return section;
}

static void create_build_id(Link *link) {
  static const u8 sizes[] = {[BUILD_ID_FAST] = 8,
                             [BUILD_ID_MD5] = 16,
                             [BUILD_ID_SHA1] = 20,
                             [BUILD_ID_SHA256] = 32,
                             [BUILD_ID_UUID] = 16};
  const Options *options = &link->options;
  Bytes given = options->build_id == BUILD_ID_HEX ? options->build_id_bytes
                                                  : (Bytes){NULL, sizes[options->build_id]};
  link->build_id =
      add_note(link, ".note.gnu.build-id", "GNU", NT_GNU_BUILD_ID, given.data, given.size);
}

void create_notes(Link *link) {
  static const char mark[] = "xld " XLD_VERSION;
  const char *package = link->options.package_metadata;
  if (link->options.build_id != BUILD_ID_NONE)
    create_build_id(link);
  if (package && *package) {
    u64 size = align_up(strlen(package) + 1, 4);
    add_note(link, ".note.package", "FDO", NOTE_PACKAGE, strcpy(allocate(size), package), size);
  }
  if (link->options.kind != OUTPUT_RELOCATABLE) {
    Section *comment =
        add_synthetic(link, ".comment", SHT_PROGBITS, SHF_MERGE | SHF_STRINGS, 1, (Synthetic){0});
    comment->entry_size = 1;
    comment->data = (const u8 *)mark; // so that it is merged with the inputs' comments
    comment->input_size = sizeof mark;
    set_contents(comment, mark, sizeof mark);
  }
}

// ---- The stack ----

static void report_executable_stack(const Link *link, const char *text) {
  if (link->options.error_execstack)
    report_error("%s", text);
  else
    report_warning("%s", text);
}

void settle_stack(Link *link) {
  const Options *options = &link->options;
  link->has_stack_segment = options->z.execstack != TRI_DEFAULT || options->z.stack_size.value;
  link->executable_stack = options->z.execstack == TRI_YES;
  if (link->executable_stack && options->warn_execstack == TRI_YES &&
      !options->warn_execstack_objects)
    report_executable_stack(
        link, "enabling an executable stack because of -z execstack command line option");
  if (options->z.execstack != TRI_DEFAULT)
    return;

  // An object that says nothing does not get an executable stack, as in Debian's GNU ld.
  const File *asking = NULL;
  VEC_FOR_EACH (item, link->objects) {
    const File *file = *item;
    if (file->kind != FILE_OBJECT || file->just_symbols)
      continue;
    link->has_stack_segment |= file->has_stack_note;
    if (file->wants_executable_stack && !asking)
      asking = file;
  }
  link->executable_stack = asking;
  if (asking && options->warn_execstack != TRI_NO)
    report_executable_stack(link, format_string("%s: requires executable stack (because the "
                                                ".note.GNU-stack section is executable)",
                                                asking->elf.name));
}

void add_stack_note(Link *link) {
  if (!link->has_stack_segment)
    return;
  Section *note = new_synthetic(link, ".note.GNU-stack", SHT_PROGBITS,
                                link->executable_stack ? SHF_EXECINSTR : 0, 1, (Synthetic){0});
  set_contents(note, NULL, 0);
  add_trailing_output(link, note, NULL);
}
