// Linker scripts, version scripts and symbol lists: their syntax trees, parsers and patterns.
#pragma once

#include "base/base.h"

// Deeper nesting than this is refused. The first also bounds the depth of every expression tree,
// so code that walks one may recurse.
enum { MAX_EXPRESSION_DEPTH = 4000, MAX_SCRIPT_NESTING = 100 };

// ---- Places in a script ----

typedef struct {
  const char *path;
  const char *text; // NUL-terminated
  size_t size;
  bool is_builtin;
} ScriptSource;

// All zeros for something that no script wrote.
typedef struct {
  const ScriptSource *source;
  u32 offset;
} Location;

// "PATH:LINE:COLUMN".
const char *describe_location(Location location);
// Each prints "PATH:LINE:COLUMN: TEXT", then the line with a mark under the column.
PRINTF(2) _Noreturn void script_fatal(Location location, const char *format, ...);
PRINTF(2) void script_error(Location location, const char *format, ...);
PRINTF(2) void script_warning(Location location, const char *format, ...);

// ---- Globs: * ? [a-z] [!a-z] and backslash, as fnmatch without flags ----

typedef enum { GLOB_EXACT, GLOB_ANY, GLOB_PREFIX, GLOB_SUFFIX, GLOB_GENERAL } GlobKind;

typedef struct {
  const char *text;
  u32 prefix_size; // how many bytes precede the first special one
  GlobKind kind;
} Glob;

bool has_wildcards(const char *text);
Glob compile_glob(const char *text);
bool match_glob(const Glob *glob, const char *name);

// ---- Expressions ----

typedef enum {
  EXPR_NUMBER, // value
  EXPR_SYMBOL, // name
  EXPR_DOT,
  EXPR_SIZEOF_HEADERS,
  EXPR_MAX_PAGE_SIZE,
  EXPR_COMMON_PAGE_SIZE,

  // Of a name.
  EXPR_DEFINED,
  EXPR_ADDR,
  EXPR_LOADADDR,
  EXPR_SIZEOF,  // the name may be NEXT_SECTION
  EXPR_ALIGNOF, // likewise
  EXPR_ORIGIN,
  EXPR_LENGTH,

  // Of operands[0].
  EXPR_NEGATE,
  EXPR_NOT,
  EXPR_COMPLEMENT,
  EXPR_ABSOLUTE,
  EXPR_ALIGN_DOT, // ALIGN(a) and BLOCK(a)
  EXPR_NEXT,
  EXPR_LOG2CEIL,
  EXPR_DATA_SEGMENT_END,
  EXPR_ASSERT,        // the message is in name
  EXPR_SEGMENT_START, // the segment is in name, the default in operands[0]

  // Of operands[0] and operands[1], in the order written.
  EXPR_MULTIPLY,
  EXPR_DIVIDE,
  EXPR_REMAINDER,
  EXPR_ADD,
  EXPR_SUBTRACT,
  EXPR_SHIFT_LEFT,
  EXPR_SHIFT_RIGHT,
  EXPR_LESS,
  EXPR_LESS_EQUAL,
  EXPR_GREATER,
  EXPR_GREATER_EQUAL,
  EXPR_EQUAL,
  EXPR_NOT_EQUAL,
  EXPR_AND,
  EXPR_XOR,
  EXPR_OR,
  EXPR_LOGICAL_AND,
  EXPR_LOGICAL_OR,
  EXPR_ALIGN,
  EXPR_MAX,
  EXPR_MIN,
  EXPR_DATA_SEGMENT_ALIGN,
  EXPR_DATA_SEGMENT_RELRO_END,

  EXPR_CONDITIONAL, // operands[0] ? operands[1] : operands[2]
} ExprKind;

// As in GNU ld, arithmetic on plain numbers is folded while parsing.
typedef struct Expr {
  ExprKind kind;
  u16 depth;
  u16 hex_digits; // of a number written as plain 0x..., which as a fill is that many nibbles
  u64 value;
  const char *name;         // for such a number, its digits
  struct Expr *operands[3]; // NULL where unused
  Location location;
} Expr;

Expr *number_expr(u64 value);
// Appends the expression as a link map shows it.
void print_expr(Buffer *out, const Expr *expr);

// ---- Statements ----

typedef struct Statement Statement;

typedef struct {
  Statement *first;
  Statement *last;
} StatementList;

// "a += b" arrives as "a = a + b".
typedef struct {
  const char *name; // "." for the location counter
  Expr *value;
  bool is_dot;
  bool provide;
  bool hidden;
  bool is_defsym;
} Assignment;

// Appends "name = value" or "PROVIDE (name = value)" as a link map shows it.
void print_assignment(Buffer *out, const Assignment *assignment);

typedef enum {
  SORT_UNSPECIFIED, // --sort-section applies
  SORT_NONE,
  SORT_NAME,
  SORT_ALIGNMENT,
  SORT_NAME_ALIGNMENT,
  SORT_ALIGNMENT_NAME,
  SORT_INIT_PRIORITY,
} SortKind;

// "file", "archive:member", "archive:" or ":file".
typedef struct {
  const char *text;
  bool has_colon;
  Glob archive; // only with a colon
  Glob file;
} FilePattern;

typedef VEC(FilePattern) FilePatternVec;

typedef struct {
  Glob name; // "COMMON" is a name like any other
  SortKind sort;
  bool reverse;
  FilePatternVec excluded;
} SectionPattern;

// KEEP(file(sections...)). A description with no section list gets the one pattern "*".
typedef struct {
  FilePattern file;
  FilePatternVec excluded;
  VEC(SectionPattern) patterns;
  u64 required_flags; // INPUT_SECTION_FLAGS, as SHF_ bits
  u64 forbidden_flags;
  bool keep;
  bool sort_files;
  bool reverse_files;
  bool has_section_list;
  u32 rule; // free for the layout to number
} InputDescription;

// Appends the description as a link map shows it.
void print_input_description(Buffer *out, const InputDescription *description);

typedef enum {
  SECTION_NORMAL,
  SECTION_NOLOAD,
  SECTION_NOALLOC, // DSECT, COPY, INFO and OVERLAY
} SectionType;

typedef enum { ALWAYS, ONLY_IF_RO, ONLY_IF_RW, ONLY_IF_SPECIAL } SectionConstraint;

// An OVERLAY arrives as consecutive sections and their __load_start_ and __load_stop_ symbols.
// Each later one has ADDR(first) for an address and, unless there is a load region,
// LOADADDR(previous) + SIZEOF(previous) for a load address.
typedef enum { OVERLAY_NONE, OVERLAY_FIRST, OVERLAY_LATER } OverlayRole;

// Absent parts are NULL.
typedef struct {
  const char *name;
  bool is_discard; // /DISCARD/
  bool read_only;  // (READONLY)
  bool align_with_input;
  SectionType type;
  SectionConstraint constraint;
  OverlayRole overlay;
  Expr *elf_type; // (TYPE = ...); SHT_ names are numbers by now
  Expr *address;
  Expr *load_address;
  Expr *alignment;
  Expr *subalignment;
  Expr *fill;
  Expr *overlay_end; // on an overlay's last section: where the location counter goes afterwards
  const char *region;
  const char *load_region;
  StringVec phdrs; // may include "NONE"
  StatementList body;
  u32 index; // free for the layout to number
} OutputDescription;

typedef enum {
  // Anywhere.
  STATEMENT_ASSIGNMENT, // assignment
  STATEMENT_ASSERT,     // expr, an EXPR_ASSERT
  // At the top.
  STATEMENT_OUTPUT_SECTION, // output
  STATEMENT_INSERT,         // insert: moves the statements since the last INSERT
  // In an output section.
  STATEMENT_INPUT_SECTIONS, // input
  STATEMENT_DATA,           // data: BYTE, SHORT, LONG, QUAD, SQUAD
  STATEMENT_STRING,         // string: ASCIZ and LINKER_VERSION, with the NUL
  STATEMENT_FILL,           // expr
  STATEMENT_CONSTRUCTORS,   // CONSTRUCTORS and CREATE_OBJECT_SYMBOLS, which do nothing in ELF
} StatementKind;

struct Statement {
  Statement *next;
  StatementKind kind;
  bool in_sections; // written inside SECTIONS { }
  u32 index;        // free for the layout to number
  Location location;
  union {
    Assignment assignment;
    Expr *expr;
    OutputDescription *output;
    InputDescription *input;
    Bytes string;
    struct {
      Expr *value;
      u32 size;
      bool is_signed;
    } data;
    struct {
      const char *section;
      bool before;
    } insert;
  };
};

Statement *append_statement(StatementList *list, StatementKind kind, Location location);

// ---- The other commands ----

enum {
  REGION_READ_ONLY = 1, // r
  REGION_WRITABLE = 2,  // w
  REGION_CODE = 4,      // x
  REGION_ALLOCATED = 8, // a
  REGION_LOADED = 16,   // i, l
};

typedef struct {
  const char *name;
  Expr *origin;
  Expr *length;
  u32 attributes;
  u32 negated_attributes;
  Location location;
} MemoryRegion;

// The parser has checked that the region exists, and has followed aliases of aliases.
typedef struct {
  const char *name;
  u32 region; // in Script.regions
} RegionAlias;

typedef struct {
  const char *name;
  Expr *type; // PT_ names are numbers by now
  Expr *load_address;
  Expr *flags;
  bool has_file_header;
  bool has_program_headers;
  Location location;
} PhdrDescription;

// With `only_to`, nothing in the others may refer to the first section.
typedef struct {
  StringVec sections;
  bool only_to;
} NoCrossRefs;

typedef enum {
  SCRIPT_FILE,    // in INPUT or GROUP
  SCRIPT_LIBRARY, // -lNAME there; the name is without the -l
  SCRIPT_GROUP_START,
  SCRIPT_GROUP_END,
  SCRIPT_STARTUP,
  SCRIPT_SEARCH_DIR,
  SCRIPT_TARGET,     // the format of the inputs that follow
  SCRIPT_NAMED_FILE, // an input description names it, so it is linked if it is not yet
} ScriptInputKind;

typedef struct {
  ScriptInputKind kind;
  bool as_needed;
  const char *name;
  Location location;
} ScriptInput;

typedef enum { LANGUAGE_C, LANGUAGE_CXX, LANGUAGE_JAVA } SymbolLanguage;

typedef struct {
  const char *text;
  SymbolLanguage language;
  bool is_glob;
  bool is_local;
  u32 version; // in Script.versions
  Location location;
} SymbolPattern;

typedef VEC(SymbolPattern) SymbolPatternVec;

typedef struct {
  const char *name; // NULL for the anonymous version, which is then the only one
  U32Vec parents;   // in Script.versions
  u32 pattern_count;
  Location location;
} VersionNode;

// All the scripts of a link, each appended as it is parsed. All zeros is an empty one.
typedef struct {
  // Set by the caller. Finds the file of an INCLUDE, or returns NULL.
  InputFile *(*find_include)(void *context, const char *name);
  void *include_context;
  const char *linker_version; // what LINKER_VERSION stores; NULL for nothing

  StatementList statements; // those inside and outside SECTIONS alike
  VEC(ScriptInput) inputs;
  VEC(MemoryRegion) regions;
  VEC(RegionAlias) region_aliases;
  VEC(PhdrDescription) phdrs;
  VEC(NoCrossRefs) no_cross_refs;
  StringVec externs;
  VEC(VersionNode) versions;
  SymbolPatternVec version_patterns;
  const char *entry;                // the last ENTRY
  const char *output_path;          // the first OUTPUT
  const char *output_format;        // the first OUTPUT_FORMAT's default
  const char *output_format_little; // its third name, for -EL
  const char *output_arch;
  const char *map_path;
  bool has_sections;
  bool has_phdrs;
  bool has_insert;
  bool force_common_allocation;
  bool inhibit_common_allocation;
  bool force_group_allocation;
  bool sane_expressions; // LD_FEATURE("SANE_EXPR")

  Map version_indexes; // by name, counted from 1
  Map region_indexes;
} Script;

// The region with this name or alias, or NULL.
const MemoryRegion *find_region(const Script *script, const char *name);

// ---- Parsing. Every error is fatal. ----

void parse_script(Script *script, const InputFile *file);
// The same for an input that is in no known format, which its syntax errors then mention.
void parse_implicit_script(Script *script, const InputFile *file);
// `text` must stay alive. It does not replace an ENTRY that came before it.
void parse_builtin_script(Script *script, const char *text);
// "SYMBOL=EXPRESSION".
void parse_defsym(Script *script, const char *text);
// --section-ordering-file: appends to `list` output sections that hold only input descriptions.
void parse_section_ordering(Script *script, const InputFile *file, StatementList *list);
enum { NO_VERSION_NODE = ~0U };
// An index in script->versions.
u32 find_version_node(const Script *script, const char *name);
void add_version_node(Script *script, VersionNode node);
void parse_version_script(Script *script, const InputFile *file);
// --dynamic-list and --export-dynamic-symbol-list.
void parse_dynamic_list(SymbolPatternVec *patterns, const InputFile *file);
// One name or glob, as from --export-dynamic-symbol.
void add_symbol_pattern(SymbolPatternVec *patterns, const char *text, SymbolLanguage language);

// ---- Matching sections. A compiled matcher is read-only, so any thread may use it. ----

typedef struct SectionMatcher SectionMatcher;

typedef struct {
  const char *archive; // the archive's path, or NULL
  const char *file;    // the object's path, or the member's name
  const char *section;
  u64 flags;
} SectionQuery;

typedef struct {
  InputDescription *description;
  const SectionPattern *pattern;
  u32 cursor;
} SectionMatch;

SectionMatcher *compile_section_matcher(InputDescription *const *descriptions, u32 count);
// Start from a zeroed match. Each call yields the next description that matches, in the order given
// to the compiler, and the first of its patterns that does.
bool next_section_match(const SectionMatcher *matcher, const SectionQuery *query,
                        SectionMatch *match);
// Whether the name fits and the pattern's own EXCLUDE_FILE does not.
bool match_section_pattern(const SectionPattern *pattern, const SectionQuery *query);

// ---- Matching symbols; likewise read-only. ----

typedef struct PatternSet PatternSet;

// The patterns must not move afterwards.
PatternSet *compile_symbol_patterns(const SymbolPatternVec *patterns);
// The pattern that decides, or NULL. As in GNU ld: the first exact name; else a global glob, a
// local glob, a global "*", a local "*", each from the last version that has one.
// The name is `size` bytes and need not end in a NUL.
const SymbolPattern *match_symbol(const PatternSet *set, const char *name, size_t size);
// For a symbol that .symver put in a version: that version's global pattern, else its local one.
const SymbolPattern *match_symbol_in_version(const PatternSet *set, const char *name, size_t size,
                                             u32 version);
