// What the command line asked for. driver/option_table.c says which option sets which field.
// A field is zero, false or NULL unless its option was given or a comment names another default.
#pragma once

#include "base/base.h"

// For a switch whose default depends on the target or the inputs.
typedef enum { TRI_DEFAULT, TRI_NO, TRI_YES } Tristate;

static inline bool tristate_or(Tristate state, bool fallback) {
  return state == TRI_DEFAULT ? fallback : state == TRI_YES;
}

// A number for which zero is a value too.
typedef struct {
  u64 value;
  bool is_set;
} OptionalNumber;

typedef enum { OUTPUT_EXECUTABLE, OUTPUT_PIE, OUTPUT_SHARED, OUTPUT_RELOCATABLE } OutputKind;

typedef enum {
  INPUT_FILE,
  INPUT_LIBRARY, // -lNAME or -l:FILE; the name is without the -l
  INPUT_GROUP_START,
  INPUT_GROUP_END, // always balanced; groups may nest
  INPUT_SCRIPT,    // -T
  INPUT_DEFSYM,    // the name is "SYMBOL=EXPRESSION"
  INPUT_JUST_SYMBOLS,
} InputKind;

// The options that apply to the inputs after them.
typedef struct {
  bool as_needed;
  bool whole_archive;
  bool static_only;
  bool copy_dt_needed;
  bool binary; // -b binary
  bool lazy;   // between --start-lib and --end-lib: an object that acts as an archive member
} InputState;

typedef struct {
  InputKind kind;
  InputState state;
  const char *name;
  u32 library_path_count; // how many -L came before it; -T searches only those
} InputSpec;

typedef struct {
  const char *pattern;
  const char *replacement; // NULL drops the input
} InputRemap;

typedef struct {
  const char *name;
  u64 address;
} SectionStart;

typedef struct {
  const char *name;
  u64 alignment;
} SectionAlignment;

typedef struct {
  const char *path;
  StringVec arguments;
} PluginSpec;

typedef enum { REPORT_DEFAULT, REPORT_NONE, REPORT_WARNING, REPORT_ERROR } ReportLevel;
typedef enum { STRIP_NONE, STRIP_DEBUG, STRIP_ALL } StripMode;
// By default temporary (.L) symbols go only if they are in merged sections.
typedef enum { DISCARD_DEFAULT, DISCARD_NONE, DISCARD_TEMPORARY, DISCARD_ALL } DiscardMode;
typedef enum { HASH_DEFAULT, HASH_SYSV, HASH_GNU, HASH_BOTH } HashStyle;
typedef enum { ICF_NONE, ICF_SAFE, ICF_ALL } IcfMode;
typedef enum { ORPHANS_PLACE, ORPHANS_WARN, ORPHANS_ERROR, ORPHANS_DISCARD } OrphanHandling;
typedef enum { SORT_SECTION_NONE, SORT_SECTION_NAME, SORT_SECTION_ALIGNMENT } SortSection;
typedef enum { SORT_COMMON_NONE, SORT_COMMON_DESCENDING, SORT_COMMON_ASCENDING } SortCommon;
typedef enum { SHUFFLE_NONE, SHUFFLE_SEEDED, SHUFFLE_REVERSE } Shuffle;
typedef enum { COMPRESS_NONE, COMPRESS_ZLIB, COMPRESS_ZLIB_GNU, COMPRESS_ZSTD } DebugCompression;
typedef enum { MAGIC_PAGED, MAGIC_NMAGIC, MAGIC_OMAGIC } Magic;
typedef enum { GCS_IMPLICIT, GCS_ALWAYS, GCS_NEVER } GcsMode;
typedef enum { FIX_843419_NONE, FIX_843419_ADR, FIX_843419_ADRP, FIX_843419_FULL } Fix843419;
typedef enum { ISA_REPORT_NONE, ISA_REPORT_NEEDED, ISA_REPORT_USED, ISA_REPORT_ALL } IsaReport;

typedef enum {
  BUILD_ID_NONE,
  BUILD_ID_FAST, // 8 bytes
  BUILD_ID_MD5,  // 16
  BUILD_ID_SHA1, // 20; also plain --build-id
  BUILD_ID_SHA256,
  BUILD_ID_UUID,
  BUILD_ID_HEX,
} BuildIdStyle;

typedef enum {
  SYMBOLIC_NONE,
  SYMBOLIC_ALL,
  SYMBOLIC_FUNCTIONS,
  SYMBOLIC_NON_WEAK,
  SYMBOLIC_NON_WEAK_FUNCTIONS,
} Symbolic;

// The -z keywords of every target.
typedef struct {
  u64 max_page_size; // 0 is the target's
  u64 common_page_size;
  OptionalNumber stack_size;
  Tristate execstack;
  Tristate relro;
  Tristate separate_code;
  Tristate text;   // yes: text relocations are an error; no: -z notext
  Tristate common; // STT_COMMON or STT_OBJECT
  Tristate dynamic_undefined_weak;
  Tristate extern_protected_data;
  Tristate indirect_extern_access;
  u32 start_stop_visibility; // an STV_ value; STV_PROTECTED by default
  bool start_stop_gc;
  bool now;
  bool origin;
  bool global;
  bool globalaudit;
  bool initfirst;
  bool interpose;
  bool loadfltr;
  bool unique;
  bool nodefaultlib;
  bool nodelete;
  bool nodlopen;
  bool nodump;
  bool nocombreloc;
  bool nocopyreloc;
  bool nosectionheader;
  bool rodynamic;
  bool separate_loadable_segments;
  bool keep_text_section_prefix;
  bool unique_symbol;
  bool memory_seal;
  bool pack_relative_relocs; // also --pack-dyn-relocs=relr
  bool report_relative_reloc;
  bool noreloc_overflow;

  // x86
  bool ibt;
  bool ibtplt;
  bool shstk;
  bool lam_u48;
  bool lam_u57;
  bool mark_plt;
  ReportLevel cet_report;
  ReportLevel lam_u48_report;
  ReportLevel lam_u57_report;
  u32 isa_level; // 1 is x86-64-baseline, 2 to 4 are x86-64-v2 to v4
  IsaReport isa_level_report;
  u32 call_nop_byte; // 0x67 by default
  bool call_nop_is_suffix;

  // AArch64
  bool force_bti;
  bool pac_plt;
  GcsMode gcs;
  ReportLevel bti_report;
  ReportLevel gcs_report;
  ReportLevel gcs_report_dynamic;
} Keywords;

typedef struct {
  const char *program; // argv[0]
  StringVec arguments; // all that was parsed: defaults, then the command line with @files expanded

  // The target.
  const char *emulation;         // -m
  const char *target_triple;     // --target
  const char *default_emulation; // $LDEMULATION
  const char *output_format;     // --oformat
  const char *architecture;      // -A
  bool little_endian;            // -EL

  // Inputs.
  VEC(InputSpec) inputs;
  InputState final_state;          // after the last option, for libraries that a plugin adds
  StringVec library_paths;         // -L, as written: "=" and "$SYSROOT" are not expanded
  StringVec default_library_paths; // --default-library-path, -Y: replace the built-in ones
  StringVec rpath_links;           // split at colons
  const char *sysroot;             // "" for none and for "/"
  const char *default_script;      // -dT
  VEC(InputRemap) remaps;
  VEC(PluginSpec) plugins;
  ReportLevel poison_system_directories; // the driver checks -L itself
  bool has_script;                       // any -T
  bool nostdlib;
  bool accept_unknown_input_arch;
  bool no_warn_mismatch;
  bool no_warn_search_mismatch;
  bool plugin_save_temps;

  // The output.
  OutputKind kind;
  const char *output; // -o; once the inputs are open, else OUTPUT(), else "a.out"
  bool exe_suffix;
  const char *entry; // a symbol or a number
  const char *out_implib;
  const char *package_metadata; // decoded
  BuildIdStyle build_id;
  Bytes build_id_bytes; // for BUILD_ID_HEX
  StripMode strip;
  DiscardMode discard;
  const char *retain_symbols_file;
  DebugCompression compress_debug_sections;
  u32 optimize; // -O
  bool emit_relocs;
  bool eh_frame_hdr;
  bool no_ld_generated_unwind_info;
  bool gdb_index;
  bool noinhibit_exec;
  bool traditional_format; // do not merge .stab strings or CIEs
  bool enable_linker_version;

  // Symbols.
  StringVec undefined;       // -u
  StringVec undefined_globs; // --undefined-glob
  StringVec require_defined;
  StringVec wrap;
  StringVec ignore_unresolved;
  // Whether undefined symbols are reported: --no-undefined, -z defs, --allow-shlib-undefined,
  // --unresolved-symbols.
  Tristate report_undefined_in_objects;
  Tristate report_undefined_in_shared;
  bool warn_unresolved_symbols; // those reports are warnings
  bool allow_multiple_definition;
  bool disable_multiple_abs_defs;
  Tristate define_common; // -d, --no-define-common
  bool force_group_allocation;

  // Dynamic linking.
  const char *dynamic_linker;
  bool no_dynamic_linker;
  u64 interp_size; // .interp is padded with zeros to this
  const char *soname;
  const char *rpath; // every -rpath once, joined by colons; else $LD_RUN_PATH; else NULL
  bool rpath_from_environment;
  bool new_dtags;       // true by default
  const char *audit;    // joined by colons
  const char *depaudit; // likewise
  const char *filter;
  StringVec auxiliary;
  const char *init; // "_init" by default
  const char *fini; // "_fini" by default
  HashStyle hash_style;
  u32 spare_dynamic_tags; // 5 by default
  Symbolic symbolic;
  bool bgroup;
  Tristate apply_dynamic_relocs;

  // Exports and versions.
  bool export_dynamic;
  StringVec version_scripts;             // paths
  StringVec dynamic_lists;               // paths
  StringVec export_dynamic_symbol_lists; // paths
  StringVec export_dynamic_symbols;      // globs
  StringVec exclude_libs;                // split at commas and colons; may hold "ALL"
  bool dynamic_list_data;
  bool dynamic_list_cpp_new;
  bool dynamic_list_cpp_typeinfo;
  bool no_undefined_version;
  bool default_symver;
  bool default_imported_symver;

  // Making it smaller.
  bool gc_sections;
  bool gc_keep_exported;
  IcfMode icf;
  StringVec keep_unique;
  Tristate relax;
  Tristate relax_gp;

  // Layout.
  Magic magic;
  VEC(SectionStart) section_starts; // --section-start, -Ttext, -Tdata, -Tbss; one for each name
  // What SEGMENT_START finds: "text-segment" (also --image-base), "rodata-segment",
  // "ldata-segment", "text", "data" and "bss".
  VEC(SectionStart) segment_starts;
  OrphanHandling orphan_handling;
  SortSection sort_section;
  SortCommon sort_common;
  StringVec unique_sections; // --unique=GLOB
  bool unique_orphans;       // plain --unique
  const char *symbol_ordering_file;
  const char *section_ordering_file;
  StringVec discarded_sections;
  VEC(SectionAlignment) section_alignments;
  Shuffle shuffle;
  u64 shuffle_seed;
  u32 spare_program_headers;
  bool execute_only;
  bool relocatable_merge_sections;
  Tristate rosegment;
  Tristate check_sections;
  bool non_contiguous_regions;
  bool non_contiguous_regions_warnings;

  // One ISA each.
  Fix843419 fix_cortex_a53_843419;
  bool fix_cortex_a53_835769;
  i64 stub_group_size;
  bool check_uleb128;

  Keywords z;

  // Warnings. --fatal-warnings, -w, --demangle, --error-limit and colour are in
  // diagnostic_settings().
  bool warn_common;
  bool warn_once;
  bool warn_section_align;
  Tristate warn_textrel;
  Tristate warn_execstack;
  bool warn_execstack_objects; // warn only when an object is the cause
  bool error_execstack;
  Tristate warn_rwx_segments;
  bool error_rwx_segments;
  bool no_warn_symbol_ordering;
  const char *error_handling_script;

  // Reports. A path of "-" is standard output.
  const char *map_path; // -Map, or "-" for -M; a directory or "%" is still to be expanded
  bool cref;
  bool no_print_map_discarded;
  bool print_map_locals;
  bool print_memory_usage;
  bool print_gc_sections;
  bool print_icf_sections;
  bool print_dependencies;
  bool print_output_format;
  bool printed_version; // -v, -V or --verbose: having no inputs is then no error
  bool stats;
  u32 verbose;
  u32 trace; // how many -t
  StringVec trace_symbols;
  StringVec why_live; // globs
  const char *why_extract;
  const char *dependency_file;
  const char *map_json;
  const char *size_report;
  const char *time_trace;
  const char *reproduce;
  const char *replay; // the directory that a --reproduce archive unpacks to
  bool time;

  // How the link runs.
  u32 threads; // 0 is as many as help
  bool no_fork;
  bool incremental;
} Options;
