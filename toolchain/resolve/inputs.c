// Turns the command line and the scripts that it leads to into one list of loads.
#include "resolve/loader.h"

#include <errno.h>

// Opening a file costs about as much as linking this many bytes.
enum { MANY_INPUTS = 64, BYTES_PER_OPENING = 16 << 10 };

// What one script added to link->script.
typedef struct {
  const char *path;
  u32 first_input;
  u32 input_end;
  const Statement *before; // the last statement that was there already, or NULL
  const Statement *last;
} Reading;

static void add_script_inputs(Link *link, const Reading *reading, InputState outer, u32 depth);

File *new_file(FileKind kind, const char *name, Bytes bytes) {
  File *file = NEW(File);
  *file = (File){
      .kind = kind, .elf = {.name = name, .bytes = bytes}, .path = name, .loading = NEW(Loading)};
  file->loading->container = name;
  return file;
}

static void add_load(Link *link, Load load) {
  if (load.file)
    load.file->loading->position = link->loader->loads.count;
  VEC_PUSH(link->loader->loads, load);
}

static Shelf *add_shelf(Link *link) {
  Shelf *shelf = NEW(Shelf);
  VEC_PUSH(link->loader->shelves, shelf);
  return shelf;
}

static void add_object(Link *link, File *file, InputState state) {
  Loader *loader = link->loader;
  if (!state.lazy) {
    add_load(link, (Load){LOAD_OBJECT, .file = file});
    return;
  }
  if (!loader->loads.count || !loader->loads.items[loader->loads.count - 1].state.lazy)
    add_load(link, (Load){LOAD_SHELF, state, .shelf = add_shelf(link)});
  Shelf *shelf = loader->loads.items[loader->loads.count - 1].shelf;
  VEC_PUSH(shelf->members, (Member){.file = file, .shelf = shelf});
}

static void **opened_slot(Link *link, const InputFile *input) {
  return map_slot(&link->loader->opened, &input->stamp.device, 2 * sizeof(u64));
}

static void add_archive(Link *link, const InputFile *input, InputState state) {
  Bytes bytes = {input->data, input->size};
  if (state.whole_archive) {
    Shelf *shelf = NEW(Shelf);
    read_archive(&shelf->archive, input->path, bytes);
    add_load(link, (Load){LOAD_WHOLE_ARCHIVE, .shelf = shelf});
    return;
  }
  void **slot = opened_slot(link, input);
  if (!*slot) {
    Shelf *shelf = *slot = add_shelf(link);
    read_archive(&shelf->archive, input->path, bytes);
    link->loader->input_bytes += shelf->archive.index_names.size * (shelf->archive.thin ? 64 : 8);
  }
  add_load(link, (Load){LOAD_SHELF, .shelf = *slot});
}

static void add_library(Link *link, const InputFile *input, InputState state, bool was_searched) {
  if (state.static_only || link->options.kind == OUTPUT_RELOCATABLE)
    fatal("attempted static link of dynamic object `%s'", input->path);
  void **slot = opened_slot(link, input);
  if (!*slot) {
    File *file = *slot = new_file(FILE_SHARED, input->path, (Bytes){input->data, input->size});
    file->needed_name = was_searched ? base_name(input->path) : input->path;
    VEC_PUSH(link->loader->seen_libraries, file);
  }
  state.lazy = false;
  add_load(link, (Load){LOAD_LIBRARY, state, .file = *slot});
}

static Reading start_reading(const Link *link, const char *path) {
  return (Reading){path, link->script.inputs.count, .before = link->script.statements.last};
}

// Directories count at once, as a search uses all that are known.
static void finish_reading(Link *link, Reading *reading) {
  reading->input_end = link->script.inputs.count;
  reading->last = link->script.statements.last;
  for (u32 i = reading->first_input; i < reading->input_end && !link->options.nostdlib; i++)
    if (link->script.inputs.items[i].kind == SCRIPT_SEARCH_DIR)
      VEC_PUSH(link->loader->script_directories,
               apply_sysroot(link, link->script.inputs.items[i].name));
}

static void add_nested(Link *link, InputFile *input, InputState state, bool was_searched,
                       u32 depth) {
  Bytes bytes = {input->data, input->size};
  ElfIdentity identity = {0};
  if (link->options.trace && bytes.size)
    print_line("%s", input->path);
  if (is_archive(bytes) && !state.binary) {
    link->loader->input_bytes += state.whole_archive ? bytes.size : 0;
    add_archive(link, input, state);
  } else if (state.binary) {
    link->loader->input_bytes += bytes.size;
    add_load(link, (Load){LOAD_OBJECT, .file = blob_object(link, input)});
  } else if (identify_elf(bytes, &identity) && identity.type == ET_DYN) {
    add_library(link, input, state, was_searched);
  } else if (identity.word_size || is_bitcode(bytes)) {
    link->loader->input_bytes += bytes.size;
    add_object(link, new_file(FILE_OBJECT, input->path, bytes), state);
  } else if (bytes.size >= SELFMAG && memcmp(bytes.data, ELFMAG, SELFMAG) == 0) {
    fatal("%s: file format not recognized: the ELF header is damaged or cut short", input->path);
  } else {
    if (depth > MAX_SCRIPT_NESTING)
      fatal("%s: scripts name each other more than %d deep", input->path, MAX_SCRIPT_NESTING);
    Reading reading = start_reading(link, input->path);
    parse_implicit_script(&link->script, input);
    finish_reading(link, &reading);
    add_script_inputs(link, &reading, state, depth + 1);
  }
}

void add_opened_input(Link *link, InputFile *input, InputState state, bool was_searched) {
  add_nested(link, input, state, was_searched, 0);
}

static bool is_named(const Link *link, const char *name) {
  VEC_FOR_EACH (spec, link->options.inputs) {
    if (spec->kind == INPUT_FILE && equal_strings(spec->name, name))
      return true;
  }
  VEC_FOR_EACH (load, link->loader->loads) {
    if (load->file && equal_strings(load->file->path ? load->file->path : "", name))
      return true;
  }
  return false;
}

static void add_script_inputs(Link *link, const Reading *reading, InputState outer, u32 depth) {
  for (u32 i = reading->first_input; i < reading->input_end; i++) {
    ScriptInput item = link->script.inputs.items[i];
    InputState state = outer;
    state.as_needed |= item.as_needed;
    if (item.kind == SCRIPT_FILE || (item.kind == SCRIPT_NAMED_FILE && !is_named(link, item.name)))
      add_nested(link, find_named_input(link, item.name, reading->path), state, false, depth);
    else if (item.kind == SCRIPT_LIBRARY)
      add_nested(link, find_library(link, item.name, state.static_only), state, true, depth);
    else if (item.kind == SCRIPT_GROUP_START || item.kind == SCRIPT_GROUP_END)
      add_load(link,
               (Load){.kind = item.kind == SCRIPT_GROUP_START ? LOAD_GROUP_START : LOAD_GROUP_END});
    else if (item.kind == SCRIPT_TARGET)
      outer.binary = equal_strings(item.name, "binary");
  }
  if (reading->last != reading->before)
    add_load(link, (Load){LOAD_STATEMENTS, .last = reading->last,
                          .first = reading->before ? reading->before->next
                                                   : link->script.statements.first});
}

static const Target *target_of_file(Link *link, const InputFile *input, bool may_be_script);

static const Target *target_of_script(Link *link, const Script *script) {
  const Target *target =
      script->output_format ? link->loader->hooks->for_format(script->output_format) : NULL;
  for (u32 i = 0; !target && i < script->inputs.count; i++) {
    const ScriptInput *item = &script->inputs.items[i];
    if (item->kind == SCRIPT_FILE || item->kind == SCRIPT_STARTUP)
      target = target_of_file(link, find_named_input(link, item->name, item->location.source->path),
                              false);
  }
  return target;
}

static const Target *target_of_file(Link *link, const InputFile *input, bool may_be_script) {
  ElfIdentity identity;
  if (!input)
    return NULL;
  if (identify_input(input, &identity))
    return link->loader->hooks->for_object(&identity);
  if (!may_be_script || is_archive((Bytes){input->data, input->size}) ||
      memchr(input->data, 0, input->size))
    return NULL;
  Script script = {.find_include = find_script, .include_context = link};
  parse_implicit_script(&script, input);
  return target_of_script(link, &script);
}

static const Target *target_of_first_object(Link *link) {
  const Target *target = NULL;
  // What a script names may depend on the target, so objects on the command line go first.
  for (u32 reads_scripts = 0; reads_scripts < 2; reads_scripts++)
    VEC_FOR_EACH (spec, link->options.inputs)
      if (!target && spec->kind == INPUT_FILE && !spec->state.binary)
        target = target_of_file(link, open_input(spec->name), reads_scripts);
  return target ? target : target_of_script(link, &link->script);
}

static bool are_siblings(const Target *a, const Target *b) {
  return a && b && a->sibling_format && equal_strings(a->sibling_format, b->format);
}

// Boot loaders want 64-bit code in a 32-bit file, so between siblings the objects say what the code
// is, and the format only says what holds it.
static void choose_among_siblings(Link *link) {
  const char *format = link->options.output_format;
  format = format ? format : link->script.output_format;
  const Target *declared = format ? link->loader->hooks->for_format(format) : NULL;
  if (!declared || !declared->sibling_format ||
      (link->target && !are_siblings(link->target, declared)))
    return;
  const Target *found = target_of_first_object(link);
  if (found == declared || are_siblings(found, declared))
    link->target = found;
  link->container = declared;
}

static void choose_target(Link *link) {
  const LoadHooks *hooks = link->loader->hooks;
  const Script *script = &link->script;
  const char *format = link->options.output_format;
  const char *architecture = script->output_arch ? script->output_arch : link->options.architecture;
  choose_among_siblings(link);
  if (!link->target && format)
    link->target = hooks->for_format(format);
  if (!link->target && script->output_format)
    link->target = hooks->for_format(script->output_format);
  if (!link->target && architecture)
    link->target = hooks->for_architecture(architecture);
  if (!link->target)
    link->target = hooks->named;
  if (!link->target)
    link->target = target_of_first_object(link);
  if (!link->target)
    link->target = hooks->host;
  if (!link->target)
    fatal("cannot tell which target to link for; name one with -m or --target");
  if (!link->container)
    link->container = link->target;
}

static void check_output_format(const Link *link) {
  const Options *options = &link->options;
  const char *format = options->little_endian ? link->script.output_format_little : NULL;
  format = options->output_format ? options->output_format
           : format               ? format
                                  : link->script.output_format;
  if (!format || equal_strings(format, "binary") || equal_strings(format, "ihex") ||
      equal_strings(format, "srec"))
    return;
  const Target *target = link->loader->hooks->for_format(format);
  if (!target)
    fatal("target %s not found; --help lists the output formats", format);
  if (target != link->container)
    (options->output_format ? report_error : report_warning)(
        "the output format %s conflicts with the emulation, which writes %s", format,
        link->target->format);
}

static InputFile *need_script(Link *link, const char *name) {
  InputFile *input = find_script(link, name);
  if (!input)
    fatal("cannot open linker script file %s: %s", name, strerror(errno));
  return input;
}

static Reading *read_named_scripts(Link *link) {
  Reading *readings = NEW_ARRAY(Reading, link->options.inputs.count);
  for (u32 i = 0; i < link->options.inputs.count; i++) {
    const InputSpec *spec = &link->options.inputs.items[i];
    if (spec->kind != INPUT_SCRIPT && spec->kind != INPUT_DEFSYM)
      continue;
    const InputFile *input = spec->kind == INPUT_SCRIPT ? need_script(link, spec->name) : NULL;
    readings[i] = start_reading(link, input ? input->path : "--defsym");
    if (input)
      parse_script(&link->script, input);
    else
      parse_defsym(&link->script, spec->name);
    finish_reading(link, &readings[i]);
  }
  VEC_FOR_EACH (path, link->options.version_scripts) {
    parse_version_script(&link->script, need_script(link, *path));
  }
  return readings;
}

static void add_spec(Link *link, const InputSpec *spec, const Reading *reading) {
  bool static_only = spec->state.static_only || link->options.kind == OUTPUT_RELOCATABLE;
  switch (spec->kind) {
  case INPUT_FILE:
    add_opened_input(link, find_named_input(link, spec->name, NULL), spec->state, false);
    break;
  case INPUT_LIBRARY:
    add_opened_input(link, find_library(link, spec->name, static_only), spec->state, true);
    break;
  case INPUT_GROUP_START:
    add_load(link, (Load){.kind = LOAD_GROUP_START});
    break;
  case INPUT_GROUP_END:
    add_load(link, (Load){.kind = LOAD_GROUP_END});
    break;
  case INPUT_SCRIPT:
  case INPUT_DEFSYM:
    add_script_inputs(link, reading, spec->state, 0);
    break;
  case INPUT_JUST_SYMBOLS:
    add_load(link, (Load){LOAD_OBJECT, .file = symbols_only_object(
                                           link, find_named_input(link, spec->name, NULL))});
    break;
  }
}

static void preload_spec(void *context, u32 index) {
  const InputSpec *spec = &((const Link *)context)->options.inputs.items[index];
  if (spec->kind == INPUT_FILE)
    preload_input(spec->name);
}

static void preload_inputs(Link *link) {
  u32 count = link->options.inputs.count;
  if (count < MANY_INPUTS || link->options.remaps.count)
    return;
  link->loader->hooks->inputs_measured(link, (u64)count * BYTES_PER_OPENING);
  parallel_for(count, preload_spec, link);
}

void list_loads(Link *link) {
  link->script.find_include = find_script;
  link->script.include_context = link;
  const Reading *readings = read_named_scripts(link);
  choose_target(link);
  Reading default_script = start_reading(link, "the default script");
  link->loader->hooks->target_chosen(link);
  finish_reading(link, &default_script);
  check_output_format(link);
  preload_inputs(link);

  for (u32 i = 0; i < link->script.inputs.count; i++) {
    ScriptInput item = link->script.inputs.items[i];
    if (item.kind == SCRIPT_STARTUP)
      add_opened_input(link, find_named_input(link, item.name, item.location.source->path),
                       (InputState){0}, false);
  }
  for (u32 i = 0; i < link->options.inputs.count; i++)
    add_spec(link, &link->options.inputs.items[i], &readings[i]);
  add_script_inputs(link, &default_script, link->options.final_state, 0);
}
