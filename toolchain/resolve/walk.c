// Walks the command line in GNU ld's order, and a second time if LTO replaces some of its files.
#include "base/capture.h"
#include "resolve/loader.h"
#include "resolve/lto.h"

#include <errno.h>
#include <stdlib.h>

// ---- What options and scripts say about symbols ----

static void demand(Link *link, const char *name) {
  Symbol *symbol = intern_symbol(link, name);
  symbol->flags |= SYMBOL_MENTIONED | SYMBOL_DEMANDED | SYMBOL_ROOT | SYMBOL_OUTSIDE_IR;
  if (symbol->state >= SYMBOL_UNDEFINED)
    return;
  symbol->state = SYMBOL_UNDEFINED;
  adopt_symbol(link, symbol);
  seek_symbol(link, symbol);
}

// Pulls an archive member for the symbol, but is content without one.
static Symbol *request(Link *link, const char *name) {
  Symbol *symbol = intern_symbol(link, name);
  if (!(symbol->flags & SYMBOL_SOUGHT) && symbol->state < SYMBOL_SHARED)
    seek_symbol(link, symbol);
  symbol->flags |= SYMBOL_SOUGHT | SYMBOL_OUTSIDE_IR;
  return symbol;
}

static void demand_matches(Link *link, const char *pattern) {
  Glob glob = compile_glob(pattern);
  VEC_FOR_EACH (offer, link->loader->offers) {
    if (offer->symbol && match_glob(&glob, link->symbols[offer->symbol].name))
      demand(link, link->symbols[offer->symbol].name);
  }
}

static void choose_entry(Link *link) {
  const Options *options = &link->options;
  const char *name = options->entry ? options->entry : link->script.entry;
  if (!name)
    return;
  link->entry = intern_symbol(link, name);
  link->entry->flags |= SYMBOL_ROOT | SYMBOL_OUTSIDE_IR;
  char *end = NULL;
  strtoull(name, &end, 0);
  if (*end && options->entry)
    demand(link, name);
  else if (*end && (options->kind == OUTPUT_EXECUTABLE || options->kind == OUTPUT_PIE))
    request(link, name);
}

static void demand_roots(Link *link) {
  const StringVec *lists[] = {&link->options.undefined, &link->options.require_defined,
                              &link->script.externs};
  choose_entry(link);
  for (u32 i = 0; i < LENGTH(lists); i++) {
    VEC_FOR_EACH (name, *lists[i]) {
      demand(link, *name);
    }
  }
  VEC_FOR_EACH (pattern, link->options.undefined_globs) {
    demand_matches(link, *pattern);
  }
}

static void flag_named_symbols(Link *link) {
  VEC_FOR_EACH (name, link->options.wrap) {
    intern_symbol(link, *name)->flags |= SYMBOL_WRAPPED;
    intern_symbol(link, format_string("__wrap_%s", *name));
    intern_symbol(link, format_string("__real_%s", *name))->flags |= SYMBOL_REAL;
  }
  VEC_FOR_EACH (name, link->options.trace_symbols) {
    intern_symbol(link, *name)->flags |= SYMBOL_TRACED;
  }
}

static void request_operands(Link *link, const Expr *expr) {
  if (!expr)
    return;
  if (expr->kind == EXPR_SYMBOL)
    request(link, expr->name);
  if (expr->kind == EXPR_CONDITIONAL && expr->operands[0]->kind == EXPR_DEFINED) {
    const Symbol *symbol = find_symbol(link, expr->operands[0]->name);
    bool is_defined = symbol && (symbol_is_defined(symbol) || symbol->flags & SYMBOL_PROMISED);
    request_operands(link, expr->operands[is_defined ? 1 : 2]);
    return;
  }
  for (u32 i = 0; i < LENGTH(expr->operands); i++)
    request_operands(link, expr->operands[i]);
}

// An assignment counts where its script stands: it pulls members for its operands, and no later
// archive is asked for its symbol.
static void read_assignments(Link *link, const Statement *first, const Statement *last) {
  for (const Statement *at = first; at; at = at == last ? NULL : at->next) {
    if (at->kind == STATEMENT_OUTPUT_SECTION)
      read_assignments(link, at->output->body.first, NULL);
    if (at->kind != STATEMENT_ASSIGNMENT)
      continue;
    const Assignment *assignment = &at->assignment;
    const Symbol *known = assignment->provide ? find_symbol(link, assignment->name) : NULL;
    if (assignment->provide && !(known && symbol_is_providable(known)))
      continue;
    request_operands(link, assignment->value);
    if (!assignment->is_dot)
      intern_symbol(link, assignment->name)->flags |= SYMBOL_PROMISED;
  }
}

// ---- The walk ----

static void take_object(Link *link, File *file) {
  if (file->loading->is_loaded)
    return;
  need_object(link, file);
  resolve_object(link, file);
}

static void take_load(Link *link, u32 position, bool is_repeat) {
  const Load *load = &link->loader->loads.items[position];
  if (load->kind == LOAD_OBJECT) {
    take_object(link, load->file);
  } else if (load->kind == LOAD_WHOLE_ARCHIVE) {
    VEC_FOR_EACH (member, load->shelf->members) {
      take_object(link, member->file);
    }
  } else if (load->kind == LOAD_SHELF) {
    search_shelf(link, load->shelf, position);
  } else if (load->kind == LOAD_LIBRARY) {
    offer_library(link, load->file, load->state);
  } else if (load->kind == LOAD_STATEMENTS && !is_repeat) {
    read_assignments(link, load->first, load->last);
  }
}

typedef struct {
  u32 start;
  u32 load_count;
} OpenGroup;

// A group is walked again for as long as that loads anything.
static void walk(Link *link) {
  const Loader *loader = link->loader;
  VEC(OpenGroup) groups = {0};
  u32 reached = 0;
  for (u32 i = 0; i < loader->loads.count; i++) {
    LoadKind kind = loader->loads.items[i].kind;
    bool is_repeat = i < reached;
    reached = MAX(reached, i + 1);
    if (kind == LOAD_GROUP_START) {
      VEC_PUSH(groups, (OpenGroup){i, loader->load_count});
    } else if (kind == LOAD_GROUP_END && groups.count) {
      groups.count--;
      if (groups.items[groups.count].load_count != loader->load_count)
        i = groups.items[groups.count].start - 1;
    } else {
      take_load(link, i, is_repeat);
    }
  }
}

static void list_whole_archive(void *context, u32 position) {
  const Load *load = &((const Loader *)context)->loads.items[position];
  if (load->kind != LOAD_WHOLE_ARCHIVE || load->shelf->members.count)
    return;
  list_all_members(load->shelf);
  VEC_FOR_EACH (member, load->shelf->members) {
    member->file->whole_archive = true;
    member->file->loading->position = position;
  }
}

static FileVec parse_named_objects(Link *link) {
  FileVec files = {0};
  parallel_for(link->loader->loads.count, list_whole_archive, link->loader);
  VEC_FOR_EACH (load, link->loader->loads) {
    for (u32 i = 0; load->kind == LOAD_WHOLE_ARCHIVE && i < load->shelf->members.count; i++)
      if (!load->shelf->members.items[i].file->loading->is_loaded)
        VEC_PUSH(files, load->shelf->members.items[i].file);
    if (load->kind == LOAD_OBJECT && !load->file->loading->is_loaded)
      VEC_PUSH(files, load->file);
  }
  index_shelves(link);
  parse_objects(link, &files);
  return files;
}

// ---- LTO ----

static void forget_resolution(Link *link) {
  Loader *loader = link->loader;
  for (u32 id = 0; id < symbol_id_limit(link); id++) {
    Symbol *symbol = &link->symbols[id];
    *symbol = (Symbol){symbol->name, symbol->name_size,
                       symbol->flags & (SYMBOL_WRAPPED | SYMBOL_REAL | SYMBOL_TRACED),
                       .first_offer = symbol->first_offer};
  }
  VEC_FOR_EACH (library, loader->seen_libraries) {
    (*library)->is_needed = (*library)->loading->is_loaded = false;
    (*library)->loading->references.count = 0;
  }
  link->objects = (FileVec){0};
  VEC_PUSH(link->objects, link->internal);
  link->libraries.count = link->linker_symbols.count = loader->indirect_libraries.count = 0;
  loader->wishes.count = loader->checked_wishes = loader->default_versions.count = 0;
  loader->old_versions.count = loader->commons.count = 0;
  loader->loaded_names = loader->listed_names = (Map){0};
}

static FileVec open_compiled(Link *link, const LtoResult *result, u32 position) {
  FileVec files = {0};
  VEC_FOR_EACH (path, result->objects) {
    const InputFile *input = open_temporary_input(*path);
    if (!input)
      fatal("cannot open %s, which the LTO plugin made: %s", *path, strerror(errno));
    File *file = new_file(FILE_OBJECT, input->path, (Bytes){input->data, input->size});
    file->loading->position = position;
    VEC_PUSH(files, file);
  }
  VEC_FOR_EACH (path, result->directories) {
    VEC_PUSH(link->loader->script_directories, *path);
  }
  VEC_FOR_EACH (name, result->libraries) {
    InputState state = link->options.final_state;
    add_opened_input(link, find_library(link, *name, state.static_only), state, true);
  }
  parse_named_objects(link);
  parse_objects(link, &files);
  return files;
}

static int compare_positions(const void *a, const void *b, UNUSED const void *context) {
  u32 x = (*(File *const *)a)->loading->position, y = (*(File *const *)b)->loading->position;
  return (x > y) - (x < y);
}

// The compiled objects take the place of the first IR file. They may call what the IR did not, so
// the libraries are searched again.
static void replace_ir(Link *link) {
  report_duplicates(link);
  link->loader->hooks->compiling();
  LtoResult result = run_lto(link);
  link->loader->is_after_lto = true;
  FileVec before = link->objects;
  forget_resolution(link);
  u32 first_ir = 1;
  while (before.items[first_ir]->kind != FILE_IR)
    first_ir++;
  FileVec compiled = open_compiled(link, &result, before.items[first_ir]->loading->position);
  demand_roots(link);
  for (u32 i = 1; i < before.count; i++) {
    for (u32 j = 0; i == first_ir && j < compiled.count; j++)
      take_object(link, compiled.items[j]);
    if (before.items[i]->kind != FILE_IR)
      resolve_object(link, before.items[i]);
  }
  for (u32 count = ~0U; count != link->loader->load_count;) {
    count = link->loader->load_count;
    walk(link);
  }
  sort(link->objects.items + 1, link->objects.count - 1, sizeof(File *), compare_positions, NULL);
  for (u32 i = 0; i < link->objects.count; i++)
    link->objects.items[i]->rank = i;
  finish_libraries(link);
}

// A program that is its own loader may ask for dynamic symbols without using any library.
static bool needs_dynamic_section(const Link *link) {
  const Options *options = &link->options;
  return link->is_pic || link->libraries.count ||
         (options->kind == OUTPUT_EXECUTABLE && options->no_dynamic_linker &&
          (options->export_dynamic || options->dynamic_lists.count));
}

void start_loader(Link *link, const LoadHooks *hooks) {
  link->loader = NEW(Loader);
  link->loader->hooks = hooks;
  link->internal = new_file(FILE_INTERNAL, "linker stubs", (Bytes){0});
  VEC_PUSH(link->objects, link->internal);
  create_symbol_table(link);
  flag_named_symbols(link);
}

void open_inputs(Link *link, const LoadHooks *hooks) {
  start_loader(link, hooks);
  list_loads(link);
  hooks->inputs_measured(link, link->loader->input_bytes);
  note_pass(link, "open inputs");
}

void resolve_symbols(Link *link) {
  FileVec named = parse_named_objects(link);
  demand_roots(link);
  parse_ahead(link, named);
  note_pass(link, "read symbols");
  walk(link);
  link->is_dynamic = needs_dynamic_section(link);
  finish_libraries(link);
  if (link->loader->has_ir) {
    replace_ir(link);
    link->is_dynamic = needs_dynamic_section(link);
  }
  bind_default_versions(link);
  const Options *options = &link->options;
  if (link->container != link->target && (link->is_dynamic || options->kind != OUTPUT_EXECUTABLE ||
                                          options->emit_relocs || options->incremental))
    fatal("the output format %s conflicts with the emulation: it can hold %s code only as a static "
          "executable, without --emit-relocs or --incremental",
          link->container->format, link->target->format);
}
