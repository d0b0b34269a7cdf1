// The built-in linker script. It gives the section order and the symbols that programs expect from
// GNU ld. Every link parses it, so it has no comments.
#include "layout/plan.h"

#include <errno.h>

typedef struct {
  const Link *link;
  const DefaultLayout *target;
  Buffer text;
  const char *rel; // "rela" or "rel"
  bool is_shared;
  bool is_bare; // for no operating system: nothing loads the headers or protects pages
} Writer;

static void add(Writer *writer, const char *text) {
  buffer_add_string(&writer->text, text);
}

static void add_all(Writer *writer, const char *const *parts) {
  for (; *parts; parts++)
    add(writer, *parts);
}

#define ADD(writer, ...) add_all(writer, (const char *const[]){__VA_ARGS__, NULL})

// For each of the names, separated by spaces, a section that takes the inputs of that name.
static void add_plain(Writer *writer, const char *names, const char *address) {
  while (*names) {
    size_t size = strcspn(names, " ");
    add(writer, "  ");
    buffer_add(&writer->text, names, size);
    ADD(writer, address, " : { *(");
    buffer_add(&writer->text, names, size);
    add(writer, ") }\n");
    names += size + (names[size] == ' ');
  }
}

// The same, where each also takes the inputs whose names go on after a dot.
static void add_families(Writer *writer, const char *names, const char *address) {
  while (*(names += strspn(names, " "))) {
    const char *name = copy_string(names, strcspn(names, " "));
    ADD(writer, "  ", name, address, " : { *(", name, " ", name, ".*) }\n");
    names += strlen(name);
  }
}

// A library does not define these unless asked to.
static void add_marker(Writer *writer, const char *name) {
  if (writer->is_shared)
    ADD(writer, "  PROVIDE(", name, " = .);\n");
  else
    ADD(writer, "  ", name, " = .;\n");
}

static void add_piece(Writer *writer, const char *piece) {
  if (!piece || (*piece == '!' && writer->is_shared))
    return;
  piece += *piece == '!';
  for (const char *mark = NULL; (mark = strchr(piece, '@'));) {
    size_t size = strcspn(mark, ";");
    buffer_add(&writer->text, piece, (size_t)(mark - piece));
    add_marker(writer, copy_string(mark + 1, size - 1));
    piece = mark + size + strspn(mark + size, "; ");
  }
  if (*piece)
    ADD(writer, "    ", piece, "\n");
}

static void add_preamble(Writer *writer) {
  const Link *link = writer->link;
  ADD(writer, "OUTPUT_FORMAT(\"", link->target->format, "\")\nOUTPUT_ARCH(",
      link->target->architecture, ")\n");
  if (is_relocatable(link))
    return;
  add(writer, "ENTRY(_start)\n");
  VEC_FOR_EACH (path, link->options.default_library_paths) {
    ADD(writer, "SEARCH_DIR(\"", *path, "\")\n");
  }
  const char *paths = writer->target->search_directories;
  while (paths && *paths && !link->options.default_library_paths.count) {
    size_t size = strcspn(paths, ":");
    add(writer, "SEARCH_DIR(\"=");
    buffer_add(&writer->text, paths, size);
    add(writer, "\")\n");
    paths += size + (paths[size] == ':');
  }
}

static void add_dynamic_tables(Writer *writer) {
  const char *rel = writer->rel;
  if (!writer->is_shared)
    add_plain(writer, ".interp", "");
  add_plain(writer, ".hash .gnu.hash .dynsym .dynstr .gnu.version .gnu.version_d .gnu.version_r",
            "");
  add_plain(writer, format_string(".%s.dyn", rel), "");
  if (writer->link->options.z.nocombreloc)
    add_plain(writer, format_string(".%s.got .%s.ifunc", rel, rel), "");
  ADD(writer, "  .", rel, ".plt : {\n    *(.", rel, ".plt)\n");
  if (writer->link->is_pic)
    ADD(writer, "    *(.", rel, ".iplt)\n  }\n");
  else
    ADD(writer, "    PROVIDE_HIDDEN(__", rel, "_iplt_start = .);\n    *(.", rel,
        ".iplt)\n    PROVIDE_HIDDEN(__", rel, "_iplt_end = .);\n  }\n");
  add_plain(writer, writer->link->options.z.rodynamic ? ".relr.dyn .dynamic" : ".relr.dyn", "");
}

static const char *code_end(const Writer *writer) {
  const char *fill = writer->target->code_fill;
  return fill ? format_string("} =%s\n", fill) : "}\n";
}

static void add_code(Writer *writer) {
  const char *end = code_end(writer);
  ADD(writer, "  .init : { KEEP(*(SORT_NONE(.init))) ", end, "  .plt : { *(.plt) *(.iplt) }\n");
  add_plain(writer, ".plt.got .plt.sec", "");
  if (writer->link->options.z.keep_text_section_prefix)
    add_families(writer,
                 ".text.unlikely .text.exit .text.startup .text.hot .text.unknown .text.split", "");
  ADD(writer,
      "  .text : {\n"
      "    *(.text.unlikely .text.*_unlikely .text.unlikely.*)\n"
      "    *(.text.exit .text.exit.*)\n"
      "    *(.text.startup .text.startup.*)\n"
      "    *(.text.hot .text.hot.*)\n"
      "    *(SORT(.text.sorted.*))\n"
      "    *(.text .stub .text.* .gnu.linkonce.t.*)\n"
      "    *(.gnu.warning)\n  ",
      end, "  .fini : { KEEP(*(SORT_NONE(.fini))) ", end,
      "  PROVIDE(__etext = .);\n  PROVIDE(_etext = .);\n  PROVIDE(etext = .);\n");
}

static void add_unwind_tables(Writer *writer, const char *constraint) {
  ADD(writer, "  .eh_frame : ", constraint, " { KEEP(*(.eh_frame)) *(.eh_frame.*) }\n",
      "  .sframe : ", constraint, " { *(.sframe) *(.sframe.*) }\n",
      "  .gcc_except_table : ", constraint, " { *(.gcc_except_table .gcc_except_table.*) }\n");
}

#define NEXT_PAGE "ALIGN(CONSTANT(MAXPAGESIZE))"
#define SAME_PLACE_ON_NEXT_PAGE NEXT_PAGE " + (. & (CONSTANT(MAXPAGESIZE) - 1))"

static void add_read_only(Writer *writer) {
  const Link *link = writer->link;
  bool is_separate = separates_code(link);
  bool code_is_first = is_separate && link->options.rosegment == TRI_YES;
  add_plain(writer, ".note.gnu.build-id", "");
  if (!code_is_first)
    add_dynamic_tables(writer);
  if (is_separate && !code_is_first)
    add(writer, "  . = " NEXT_PAGE ";\n");
  add_code(writer);
  if (is_separate)
    add(writer, "  . = " NEXT_PAGE ";\n  . = SEGMENT_START(\"rodata-segment\", .);\n");
  if (code_is_first)
    add_dynamic_tables(writer);

  add(writer, "  .rodata : { *(.rodata .rodata.* .gnu.linkonce.r.*) }\n");
  add_plain(writer, ".rodata1", "");
  if (writer->target->has_small_data && !writer->is_shared)
    add(writer, "  .sdata2 : { *(.sdata2 .sdata2.*) }\n  .sbss2 : { *(.sbss2 .sbss2.*) }\n");
  add_plain(writer, ".eh_frame_hdr", "");
  add_unwind_tables(writer, "ONLY_IF_RO");
  add_plain(writer, ".note.build-id .note.ABI-tag .note.package .note.dlopen", "");
}

static void add_array(Writer *writer, const char *name, const char *old) {
  ADD(writer, "  .", name, " : {\n");
  if (!writer->is_shared)
    ADD(writer, "    PROVIDE_HIDDEN(__", name, "_start = .);\n");
  if (old)
    ADD(writer, "    KEEP(*(SORT_BY_INIT_PRIORITY(.", name, ".*) SORT_BY_INIT_PRIORITY(", old,
        ".*)))\n    KEEP(*(.", name,
        " EXCLUDE_FILE(*crtbegin.o *crtbegin?.o *crtend.o *crtend?.o) ", old, "))\n");
  else
    ADD(writer, "    KEEP(*(.", name, "))\n");
  if (!writer->is_shared)
    ADD(writer, "    PROVIDE_HIDDEN(__", name, "_end = .);\n");
  add(writer, "  }\n");
}

static void add_relro(Writer *writer) {
  const Link *link = writer->link;
  add_unwind_tables(writer, "ONLY_IF_RW");
  ADD(writer, "  .tdata : {\n", writer->is_shared ? "" : "    PROVIDE_HIDDEN(__tdata_start = .);\n",
      "    *(.tdata .tdata.* .gnu.linkonce.td.*)\n  }\n"
      "  .tbss : { *(.tbss .tbss.* .gnu.linkonce.tb.*) *(.tcommon) }\n");
  add_array(writer, "preinit_array", NULL);
  add_array(writer, "init_array", ".ctors");
  add_array(writer, "fini_array", ".dtors");
  // All that the arrays leave are the two ends of each list, from crtbegin.o and crtend.o.
  add(writer, "  .ctors : { KEEP(*(.ctors)) }\n"
              "  .dtors : { KEEP(*(.dtors)) }\n"
              "  .jcr : { KEEP(*(.jcr)) }\n"
              "  .data.rel.ro : {\n"
              "    *(.data.rel.ro.local* .gnu.linkonce.d.rel.ro.local.*)\n"
              "    *(.data.rel.ro .data.rel.ro.* .gnu.linkonce.d.rel.ro.*)\n"
              "  }\n");
  if (!link->options.z.rodynamic)
    add_plain(writer, ".dynamic", "");

  bool is_paged = link->options.magic != MAGIC_OMAGIC && !writer->is_bare;
  if (is_paged && link->options.z.now && wants_relro(link) && link->options.magic == MAGIC_PAGED) {
    add(writer, "  .got : { *(.got.plt) *(.igot.plt) *(.got) *(.igot) }\n"
                "  . = DATA_SEGMENT_RELRO_END(0, .);\n");
    return;
  }
  add(writer, "  .got : { *(.got) *(.igot) }\n");
  u32 reserved = link->target->plt->got_plt_reserved * link->word_size;
  if (is_paged && writer->target->always_reserves_got_plt)
    buffer_printf(&writer->text, "  . = DATA_SEGMENT_RELRO_END(%u, .);\n", reserved);
  else if (is_paged)
    buffer_printf(&writer->text,
                  "  . = DATA_SEGMENT_RELRO_END(SIZEOF(.got.plt) >= %u ? %u : 0, .);\n", reserved,
                  reserved);
  add(writer, "  .got.plt : { *(.got.plt) *(.igot.plt) }\n");
}

static void add_data(Writer *writer) {
  const DefaultLayout *target = writer->target;
  const char *word = writer->link->word_size == 8 ? "8" : "4";
  add(writer, "  .data : {\n");
  add_piece(writer, target->data_start);
  add(writer, "    *(.data .data.* .gnu.linkonce.d.*)\n  }\n");
  add_plain(writer, ".data1", "");
  if (target->has_small_data) {
    add(writer, "  .sdata : {\n");
    add_piece(writer, target->small_data_start);
    add_piece(writer, target->small_constants);
    ADD(writer, writer->is_shared ? "    *(.sdata2 .sdata2.*)\n" : "",
        "    *(.sdata .sdata.* .gnu.linkonce.s.*)\n  }\n");
  }
  add_marker(writer, "_edata");
  add(writer, "  PROVIDE(edata = .);\n  . = ALIGN(ALIGNOF(NEXT_SECTION));\n");
  add_marker(writer, "__bss_start");
  add_piece(writer, target->bss_start);
  if (target->has_small_data)
    ADD(writer, "  .sbss : { ", writer->is_shared ? "*(.sbss2 .sbss2.*) " : "",
        "*(.sbss .sbss.* .gnu.linkonce.sb.*) *(.scommon) }\n");
  ADD(writer,
      "  .bss : {\n    *(.dynbss)\n    *(.bss .bss.* .gnu.linkonce.b.*)\n    *(COMMON)\n"
      "    . = ALIGN(. != 0 ? ",
      word, " : 1);\n  }\n");
  add_piece(writer, target->bss_end);
  if (target->has_large_data)
    add(writer, "  .lbss : { *(.dynlbss) *(.lbss .lbss.*) *(LARGE_COMMON) }\n");
  ADD(writer, "  . = ALIGN(", word, ");\n  . = SEGMENT_START(\"ldata-segment\", .);\n");
  if (target->has_large_data)
    ADD(writer,
        "  .lrodata " SAME_PLACE_ON_NEXT_PAGE " : { *(.lrodata .lrodata.*) }\n"
        "  .ldata " SAME_PLACE_ON_NEXT_PAGE " : { *(.ldata .ldata.*) }\n"
        "  . = ALIGN(",
        word, ");\n");
  add_piece(writer, target->image_end);
  add_marker(writer, "_end");
  add(writer, "  PROVIDE(end = .);\n");
}

static void add_unloaded(Writer *writer) {
  const Link *link = writer->link;
  bool merges = !is_relocatable(link);
  add_plain(writer, ".stab .stabstr", " 0");
  ADD(writer, "  .comment 0 (INFO) : { *(.comment) ",
      link->options.enable_linker_version ? "LINKER_VERSION; " : "", "}\n");
  if (merges)
    add(writer, "  .gnu.build.attributes : { *(.gnu.build.attributes .gnu.build.attributes.*) }\n");
  add_plain(writer, ".debug_aranges .debug_pubnames .debug_info .debug_abbrev", " 0");
  ADD(writer, "  .debug_line 0 : { *(.debug_line", merges ? " .debug_line.* .debug_line_end" : "",
      ") }\n");
  add_plain(writer,
            ".debug_frame .debug_str .debug_loc .debug_macinfo .debug_pubtypes .debug_ranges "
            ".debug_addr .debug_line_str .debug_loclists .debug_macro .debug_names "
            ".debug_rnglists .debug_str_offsets",
            " 0");
  add_piece(writer, writer->target->unloaded_sections);
  add(writer, "  .gnu.attributes 0 : { KEEP(*(.gnu.attributes)) }\n");
  if (merges)
    add(writer, "  /DISCARD/ : { *(.note.GNU-stack) *(.gnu_debuglink) *(.gnu.lto_*) "
                "*(.gnu_object_only) }\n");
}

static void add_image(Writer *writer) {
  const Link *link = writer->link;
  const char *base = format_string("SEGMENT_START(\"text-segment\", 0x%llx)",
                                   link->is_pic ? 0 : writer->target->image_base);
  if (!writer->is_shared)
    ADD(writer, "  PROVIDE(__executable_start = ", base, ");\n");
  ADD(writer, "  . = ", base, writer->is_bare ? ";\n" : " + SIZEOF_HEADERS;\n");
  add_read_only(writer);
  bool is_paged = link->options.magic != MAGIC_OMAGIC;
  if (!is_paged)
    add(writer, "  . = .;\n");
  else if (writer->is_bare)
    add(writer, "  . = ALIGN(CONSTANT(MAXPAGESIZE)) + (. & (CONSTANT(MAXPAGESIZE) - 1));\n");
  else
    add(writer, "  . = DATA_SEGMENT_ALIGN(CONSTANT(MAXPAGESIZE), CONSTANT(COMMONPAGESIZE));\n");
  add_relro(writer);
  add_data(writer);
  if (writer->is_bare)
    add_piece(writer, writer->target->bare_stack);
  else if (is_paged)
    add(writer, "  . = DATA_SEGMENT_END(.);\n");
}

// Under -r only sections of one name are joined; the script merely orders the usual ones.
static void add_relocatable(Writer *writer) {
  const DefaultLayout *target = writer->target;
  const char *end = code_end(writer);
  add_plain(writer, ".note.gnu.build-id .interp", " 0");
  if (writer->link->options.relocatable_merge_sections)
    add_families(writer, ".text .rodata .gcc_except_table .tdata .tbss .data.rel.ro .data .bss",
                 " 0");
  ADD(writer, "  .init 0 : { KEEP(*(SORT_NONE(.init))) ", end, "  .plt 0 : { *(.plt) }\n",
      "  .text 0 : { *(.text .stub) *(.gnu.warning) ", end,
      "  .fini 0 : { KEEP(*(SORT_NONE(.fini))) ", end);
  add_plain(writer, ".rodata .rodata1 .eh_frame_hdr", " 0");
  add(writer, "  .eh_frame 0 : { KEEP(*(.eh_frame)) }\n");
  add_plain(writer, ".sframe .gcc_except_table .note.ABI-tag .note.package .tdata .tbss .got",
            " 0");
  add_plain(writer, target->has_small_data ? ".data .data1 .sdata .sbss .bss" : ".data .data1 .bss",
            " 0");
  if (target->has_large_data)
    add_plain(writer, ".lbss .lrodata .ldata", " 0");
}

const char *default_script_text(const Link *link) {
  Writer writer = {.link = link,
                   .target = &link->target->layout,
                   .text = {.data = allocate(8192), .capacity = 8192},
                   .rel = link->target->implicit_addends ? "rel" : "rela",
                   .is_shared = link->options.kind == OUTPUT_SHARED};
  const char *bare = writer.target->bare_emulation;
  writer.is_bare = bare && !link->is_pic && link->options.emulation &&
                   equal_strings(link->options.emulation, bare);
  add_preamble(&writer);
  add(&writer, "SECTIONS {\n");
  if (is_relocatable(link))
    add_relocatable(&writer);
  else
    add_image(&writer);
  add_unloaded(&writer);
  add(&writer, "}\n");
  return writer.text.data;
}

void add_default_script(Link *link) {
  const Options *options = &link->options;
  Script *script = &link->script;
  if (!options->has_script && options->default_script) {
    const InputFile *file = script->find_include(script->include_context, options->default_script);
    if (!file)
      fatal("cannot open linker script file %s: %s", options->default_script, strerror(errno));
    parse_script(script, file);
  }
  if ((!options->has_script && !options->default_script) || script->has_insert)
    parse_builtin_script(script, default_script_text(link));
}
