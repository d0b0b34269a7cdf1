// The AArch64 target: its names and conventions, and the BTI and GCS markings of its objects.
#include "aarch64.h"

enum { ATTRIBUTES_SECTION = 0x70000003 };

// ---- Markings ----

static PropertyRule property_rule(u32 type) {
  return type == FEATURES_PROPERTY ? PROPERTY_AND : PROPERTY_UNKNOWN;
}

static void report_unmarked(ReportLevel level, const File *file, const char *feature,
                            const char *option) {
  if (level != REPORT_NONE)
    (level == REPORT_ERROR ? report_error : report_warning)(
        "%s: %s is required by %s, but this file has no property note that marks it so",
        file->elf.name, feature, option);
}

static u64 object_property(const Link *link, const File *file, UNUSED u32 type, u64 features) {
  const Keywords *z = &link->options.z;
  if (z->force_bti && !(features & FEATURE_BTI)) {
    report_unmarked(z->bti_report, file, "BTI", "-z force-bti");
    features |= FEATURE_BTI;
  }
  if (z->gcs == GCS_ALWAYS && !(features & FEATURE_GCS)) {
    report_unmarked(z->gcs_report, file, "GCS", "-z gcs");
    features |= FEATURE_GCS;
  }
  return z->gcs == GCS_NEVER ? features & ~(u64)FEATURE_GCS : features;
}

// A linked file has one note, with all its properties.
static u64 library_features(const ElfFile *elf) {
  for (u32 i = 1; i < elf->section_count; i++) {
    const ElfSection *section = &elf->sections[i];
    if (section->type != SHT_NOTE ||
        !equal_strings(elf_section_name(elf, section), ".note.gnu.property"))
      continue;
    Bytes note = elf_contents(elf, section);
    Reader reader = {.at = note.data, .end = note.data + note.size};
    read_skip(&reader, 16);
    while (!reader.failed) {
      u64 type = read_fixed(&reader, 4);
      u64 size = read_fixed(&reader, 4);
      if (type == FEATURES_PROPERTY)
        return read_fixed(&reader, 4);
      read_skip(&reader, align_up(size, 8));
    }
  }
  return 0;
}

// A library may be replaced before the program runs, so by default it only draws a warning.
static void check_libraries(const Link *link) {
  const Keywords *z = &link->options.z;
  if (z->gcs != GCS_ALWAYS)
    return;
  ReportLevel level = z->gcs_report_dynamic;
  if (level == REPORT_DEFAULT && z->gcs_report == REPORT_NONE)
    level = REPORT_NONE;
  VEC_FOR_EACH (library, link->libraries)
    if (!(library_features(&(*library)->elf) & FEATURE_GCS))
      report_unmarked(level, *library, "GCS", "-z gcs");
}

// ---- Before the link ----

typedef struct {
  Link *link;
  u64 *image_sizes; // per object, at most
} Survey;

// Build attributes only repeat the properties, and are not valid once concatenated.
static void survey_objects(void *context, u32 begin, u32 end) {
  Survey *survey = context;
  for (u32 i = begin; i < end; i++) {
    u64 size = 0;
    VEC_FOR_EACH (each, survey->link->objects.items[i]->sections) {
      Section *section = *each;
      if (section->flags & SHF_ALLOC)
        size += MIN(section->size, 1ULL << 32) + (1ULL << MIN(section->alignment_log2, 32));
      else if (section->type == ATTRIBUTES_SECTION)
        section->live = false;
    }
    survey->image_sizes[i] = size;
  }
}

static void prepare(Link *link) {
  const Options *options = &link->options;
  Survey survey = {link, NEW_ARRAY(u64, link->objects.count)};
  parallel_ranges(link->objects.count, 64, survey_objects, &survey);
  u64 image_size = 4 * link->max_page_size;
  for (u32 i = 0; i < link->objects.count; i++)
    image_size += survey.image_sizes[i];

  // Kernels and firmware, which bring scripts, may run where they were not linked, patch their own
  // instructions, or spread over more than ADRP reaches.
  bool has_own_layout = options->has_script || options->default_script ||
                        options->section_starts.count || options->segment_starts.count;
  Aarch64State *state = link->target_state = NEW(Aarch64State);
  state->shortens =
      link->relax && !options->emit_relocs && tristate_or(options->relax, !has_own_layout);
  state->bypasses_got = state->shortens && !has_own_layout && image_size < 1ULL << 31;
  check_libraries(link);
}

// $x starts instructions and $d data; either may have a suffix after a dot.
static bool is_mapping_symbol(const char *name) {
  return name[0] == '$' && (name[1] == 'x' || name[1] == 'd') && (!name[2] || name[2] == '.');
}

// ADR
static bool find_address_field(Bytes code, u64 *at, u64 *field) {
  while (*at + 4 <= code.size) {
    *field = *at;
    *at += 4;
    if ((get32(code.data + *field) & 0x9f000000) == 0x10000000)
      return true;
  }
  return false;
}

const Target aarch64_target = {
    .emulations = (const char *const[]){"aarch64linux", "aarch64elf", NULL},
    .cpus = (const char *const[]){"aarch64", "arm64", NULL},
    .format = "elf64-littleaarch64",
    .architecture = "aarch64",
    .interpreter = "/lib/ld-linux-aarch64.so.1",
    .machine = EM_AARCH64,
    .word_size = 8,
    .max_page_size = 0x10000,
    .common_page_size = 0x1000,
    .layout =
        {
            .image_base = 0x400000,
            .search_directories = "/usr/local/lib/aarch64-linux-gnu:/lib/aarch64-linux-gnu:"
                                  "/usr/lib/aarch64-linux-gnu:/usr/local/lib:/lib:/usr/lib:"
                                  "/usr/aarch64-linux-gnu/lib",
            .always_reserves_got_plt = true,
            .code_fill = "0x1f2003d5",
            .data_start = "PROVIDE (__data_start = .);",
            .bss_start = "@__bss_start__;",
            .bss_end = "@_bss_end__; @__bss_end__;",
            .image_end = "@__end__;",
            .bare_emulation = "aarch64elf",
            .bare_stack = ".stack 0x80000 : { _stack = .; *(.stack) }",
        },
    .table = &aarch64_table,
    .dynamic =
        {
            .word = R_ABS64,
            .got = R_GLOB_DAT,
            .relative = R_RELATIVE,
            .indirect = R_IRELATIVE,
            .jump_slot = R_JUMP_SLOT,
            .copy = R_COPY,
            .tls_module = R_TLS_DTPMOD,
            .tls_module_offset = R_TLS_DTPREL,
            .tls_offset = R_TLS_TPREL,
            .tls_descriptor = R_TLSDESC,
        },
    .plt = &aarch64_plt,
    .veneers = &aarch64_veneers,
    .shares_local_exec = true,
    .tls_header_size = 16,
    .sframe_abi = 2,
    .prepare = prepare,
    .find_address_field = find_address_field,
    .property_rule = property_rule,
    .object_property = object_property,
    .forced_properties = (const u32[]){FEATURES_PROPERTY, 0},
    .is_mapping_symbol = is_mapping_symbol,
};
