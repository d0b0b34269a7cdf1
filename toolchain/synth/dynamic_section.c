// .dynamic, the loader's table of contents, and .interp, which names the loader.
#include "synth/synthesis.h"

// Tags that not every C library has yet.
enum { TAG_RELRSZ = 35, TAG_RELR = 36, TAG_RELRENT = 37, TAG_GNU_FLAGS_1 = 0x6ffffdf4 };
enum { GNU_FLAG_UNIQUE = 1 };

// Counts the tags, and writes them if `out` is set.
typedef struct {
  const Link *link;
  u8 *out;
  u32 count;
} Tags;

static void add_tag(Tags *tags, u64 tag, u64 value) {
  u32 word_size = tags->link->word_size;
  tags->count++;
  if (tags->out)
    tags->out = put_word(put_word(tags->out, word_size, tag), word_size, value);
}

static bool add_address_tag(Tags *tags, u64 tag, const Section *section) {
  if (is_present(section))
    add_tag(tags, tag, section->address);
  return is_present(section);
}

static void add_function_tag(Tags *tags, u64 tag, const char *name) {
  const Symbol *symbol = name ? find_symbol(tags->link, name) : NULL;
  if (symbol && symbol_is_defined(symbol) && reaches_output(symbol->section))
    add_tag(tags, tag, tags->out ? symbol_address(tags->link, symbol) : 0);
}

static const OutputSection *find_array(const Link *link, const char *name) {
  VEC_FOR_EACH (output, link->outputs) {
    if ((*output)->members.count && equal_strings((*output)->name, name))
      return *output;
  }
  return NULL;
}

static void add_array_tags(Tags *tags, const char *name, u64 address_tag, u64 size_tag) {
  const OutputSection *output = find_array(tags->link, name);
  if (output) {
    add_tag(tags, address_tag, output->address);
    add_tag(tags, size_tag, output->size);
  }
}

static void add_reloc_tags(Tags *tags) {
  const Link *link = tags->link;
  const Synthesis *synthesis = link->synthesis;
  const PltOps *ops = link->target->plt;
  bool implicit = link->target->implicit_addends;
  if (synthesis->plts[PLT_LAZY].symbols.count || synthesis->plts[PLT_GOT].symbols.count)
    add_address_tag(tags, DT_PLTGOT, synthesis->got_plt);
  if (is_present(synthesis->plt_relocs)) {
    add_tag(tags, DT_PLTRELSZ, synthesis->plt_relocs->size);
    add_tag(tags, DT_PLTREL, implicit ? DT_REL : DT_RELA);
    add_tag(tags, DT_JMPREL, synthesis->plt_relocs->address);
  }
  u64 start = UINT64_MAX, size = 0;
  for (u32 i = 0; i < RELOC_TABLES + synthesis->diverted_relocs.count; i++) {
    const Section *table = i < RELOC_TABLES ? synthesis->relocs[i]
                                            : synthesis->diverted_relocs.items[i - RELOC_TABLES];
    if (is_present(table)) {
      start = MIN(start, table->address);
      size += table->size;
    }
  }
  if (size) {
    add_tag(tags, implicit ? DT_REL : DT_RELA, start);
    add_tag(tags, implicit ? DT_RELSZ : DT_RELASZ, size);
    add_tag(tags, implicit ? DT_RELENT : DT_RELAENT, loader_reloc_size(link));
  }
  if (link->needs & LINK_HAS_TEXT_RELOCS)
    add_tag(tags, DT_TEXTREL, 0);
  if (synthesis->has_variant_calls)
    add_tag(tags, ops->variant_call_tag, 0);
  u64 more[8][2];
  PltKind called = synthesis->plt_shape.sizes[PLT_SECOND] ? PLT_SECOND : PLT_LAZY;
  u32 count =
      ops->dynamic_tags ? ops->dynamic_tags(link, synthesis->plts[called].section, more) : 0;
  for (u32 i = 0; i < count; i++)
    add_tag(tags, more[i][0], more[i][1]);
}

// The tag binds every reference to the library itself, so it cannot go with a list of exceptions.
static bool is_symbolic(const Options *options) {
  return options->kind == OUTPUT_SHARED && options->symbolic == SYMBOLIC_ALL &&
         !options->dynamic_lists.count && !options->dynamic_list_data &&
         !options->dynamic_list_cpp_new && !options->dynamic_list_cpp_typeinfo &&
         !options->export_dynamic_symbols.count && !options->export_dynamic_symbol_lists.count;
}

static u64 flag_if(bool condition, u64 flag) {
  return condition ? flag : 0;
}

static void add_flag_tags(Tags *tags) {
  const Link *link = tags->link;
  const Options *options = &link->options;
  const Keywords *z = &options->z;
  bool is_shared = options->kind == OUTPUT_SHARED;
  u64 flags = flag_if(z->origin, DF_ORIGIN) | flag_if(is_symbolic(options), DF_SYMBOLIC) |
              flag_if(link->needs & LINK_HAS_TEXT_RELOCS, DF_TEXTREL) |
              flag_if(z->now, DF_BIND_NOW) |
              flag_if(is_shared && link->needs & LINK_HAS_STATIC_TLS, DF_STATIC_TLS);
  if ((options->new_dtags && flags) || flags & DF_STATIC_TLS)
    add_tag(tags, DT_FLAGS, flags);
  else if (z->now)
    add_tag(tags, DT_BIND_NOW, 0);

  flags = flag_if(z->now, DF_1_NOW) | flag_if(z->global, DF_1_GLOBAL) |
          flag_if(options->bgroup, DF_1_GROUP) | flag_if(z->loadfltr, DF_1_LOADFLTR) |
          flag_if(z->origin, DF_1_ORIGIN) | flag_if(z->interpose, DF_1_INTERPOSE) |
          flag_if(z->nodefaultlib, DF_1_NODEFLIB) | flag_if(z->nodump, DF_1_NODUMP) |
          flag_if(z->globalaudit, DF_1_GLOBAUDIT) | flag_if(options->kind == OUTPUT_PIE, DF_1_PIE);
  if (is_shared)
    flags |= flag_if(z->initfirst, DF_1_INITFIRST) | flag_if(z->nodelete, DF_1_NODELETE) |
             flag_if(z->nodlopen, DF_1_NOOPEN);
  if (z->unique)
    add_tag(tags, TAG_GNU_FLAGS_1, GNU_FLAG_UNIQUE);
  if (flags)
    add_tag(tags, DT_FLAGS_1, flags);
}

static bool counts_relative_relocs(const Link *link) {
  const Synthesis *synthesis = link->synthesis;
  return synthesis->relative_count && synthesis->relocs[RELOCS_MAIN]->live &&
         !link->options.z.nocombreloc && !synthesis->diverted_relocs.count;
}

static void add_tags(Tags *tags) {
  const Link *link = tags->link;
  const Synthesis *synthesis = link->synthesis;
  for (u32 i = 0; i < synthesis->string_tags.count; i += 2)
    add_tag(tags, synthesis->string_tags.items[i], synthesis->string_tags.items[i + 1]);
  add_function_tag(tags, DT_INIT, link->options.init);
  add_function_tag(tags, DT_FINI, link->options.fini);
  add_array_tags(tags, ".preinit_array", DT_PREINIT_ARRAY, DT_PREINIT_ARRAYSZ);
  add_array_tags(tags, ".init_array", DT_INIT_ARRAY, DT_INIT_ARRAYSZ);
  add_array_tags(tags, ".fini_array", DT_FINI_ARRAY, DT_FINI_ARRAYSZ);
  add_address_tag(tags, DT_HASH, synthesis->sysv_hash);
  add_address_tag(tags, DT_GNU_HASH, synthesis->gnu_hash);
  add_tag(tags, DT_STRTAB, synthesis->dynamic_strings->address);
  add_tag(tags, DT_SYMTAB, synthesis->dynamic_symbols->address);
  add_tag(tags, DT_STRSZ, synthesis->dynamic_strings->size);
  add_tag(tags, DT_SYMENT, synthesis->dynamic_symbols->entry_size);
  if (link->options.kind != OUTPUT_SHARED && !link->options.z.rodynamic)
    add_tag(tags, DT_DEBUG, 0);
  add_reloc_tags(tags);
  if (add_address_tag(tags, DT_VERDEF, synthesis->version_definitions))
    add_tag(tags, DT_VERDEFNUM, synthesis->version_definitions->synthetic->info);
  add_flag_tags(tags);
  if (add_address_tag(tags, DT_VERNEED, synthesis->version_needs))
    add_tag(tags, DT_VERNEEDNUM, synthesis->version_needs->synthetic->info);
  add_address_tag(tags, DT_VERSYM, synthesis->symbol_versions);
  if (counts_relative_relocs(link))
    add_tag(tags, link->target->implicit_addends ? DT_RELCOUNT : DT_RELACOUNT,
            synthesis->relative_count);
  if (add_address_tag(tags, TAG_RELR, synthesis->packed_relocs)) {
    add_tag(tags, TAG_RELRSZ, synthesis->packed_relocs->size);
    add_tag(tags, TAG_RELRENT, link->word_size);
  }
}

static void write_tags(const Link *link, UNUSED const Section *section, UNUSED u32 part, u8 *out) {
  add_tags(&(Tags){link, out, 0});
}

static void create_interpreter(Link *link) {
  const Options *options = &link->options;
  const char *path = options->dynamic_linker ? options->dynamic_linker : link->target->interpreter;
  if (options->kind == OUTPUT_SHARED || options->no_dynamic_linker || !path)
    return;
  Section *section = add_synthetic(link, ".interp", SHT_PROGBITS, SHF_ALLOC, 1, (Synthetic){0});
  set_contents(section, path, strlen(path) + 1);
  section->size = MAX(section->size, options->interp_size);
}

void create_dynamic_section(Link *link) {
  Synthesis *synthesis = link->synthesis;
  create_interpreter(link);
  synthesis->dynamic_section =
      add_table(link, ".dynamic", SHT_DYNAMIC, link->options.z.rodynamic ? 0 : SHF_WRITE,
                2 * link->word_size, write_tags);
  synthesis->dynamic_section->synthetic->link = synthesis->dynamic_strings;
  define_start_symbol(link, "_DYNAMIC", synthesis->dynamic_section, STT_OBJECT);
}

static void add_string_tag(Link *link, u32 tag, const char *text) {
  if (!text)
    return;
  u32 offset = add_dynamic_string(link, text);
  VEC_PUSH(link->synthesis->string_tags, tag);
  VEC_PUSH(link->synthesis->string_tags, offset);
}

// A library's auditors audit those who depend on it too.
static const char *dependency_auditors(const Link *link) {
  const char *all = link->options.depaudit;
  VEC_FOR_EACH (library, link->libraries) {
    const char *audit = (*library)->is_needed ? (*library)->library->audit : NULL;
    for (size_t size = 0; audit && *audit; audit += size + (audit[size] == ':')) {
      const char *one = copy_string(audit, size = strcspn(audit, ":"));
      if (size && !(all && strstr(format_string(":%s:", all), format_string(":%s:", one))))
        all = all ? format_string("%s:%s", all, one) : one;
    }
  }
  return all;
}

void add_string_tags(Link *link) {
  const Options *options = &link->options;
  VEC_FOR_EACH (library, link->libraries) {
    if ((*library)->is_needed)
      add_string_tag(link, DT_NEEDED, (*library)->needed_name);
  }
  add_string_tag(link, DT_SONAME, options->soname);
  if (is_symbolic(options)) {
    VEC_PUSH(link->synthesis->string_tags, DT_SYMBOLIC);
    VEC_PUSH(link->synthesis->string_tags, 0);
  }
  add_string_tag(link, options->new_dtags ? DT_RUNPATH : DT_RPATH, options->rpath);
  add_string_tag(link, DT_FILTER, options->filter);
  VEC_FOR_EACH (name, options->auxiliary) {
    add_string_tag(link, DT_AUXILIARY, *name);
  }
  add_string_tag(link, DT_AUDIT, options->audit);
  add_string_tag(link, DT_DEPAUDIT, dependency_auditors(link));
  if (options->kind == OUTPUT_SHARED && find_array(link, ".preinit_array"))
    report_error(".preinit_array section is not allowed in DSO");
}

bool resize_dynamic_section(Link *link) {
  Section *section = link->synthesis->dynamic_section;
  Tags tags = {link, NULL, 0};
  add_tags(&tags);
  u64 before = section->size;
  // As with GNU ld, the count of relative relocations takes one of the spare places.
  u64 nulls = 1 + (u64)link->options.spare_dynamic_tags - counts_relative_relocs(link);
  u64 count = tags.count + MAX(nulls, 1);
  section->size = MAX(before, count * section->entry_size);
  return section->size != before;
}
