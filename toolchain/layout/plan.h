// The script as layout works on it: plans for output sections, rules that fill them, and values.
#pragma once

#include "layout/layout.h"
#include "model/target.h"

typedef struct Layout Layout;
typedef struct Plan Plan;
typedef struct Rule Rule;
typedef struct Step Step;

typedef VEC(Plan *) PlanVec;

// A script that has not settled after so many tries never will.
enum { MAX_PASSES = 100 };

// What a section is like, as far as placement goes. An output's kind is the union of its members'.
enum {
  KIND_ALLOCATED = 1,
  KIND_LOADED = 2,
  KIND_CONTENTS = 4,
  KIND_WRITABLE = 8,
  KIND_CODE = 16,
  KIND_DATA = 32,
  KIND_TLS = 64,
  KIND_DEBUG = 128,
  KIND_KEPT = 256, // an input section under KEEP, which keeps its output even if it is empty
};

// Unions over members, so that threads can gather them in any order.
typedef struct {
  u32 kind;
  u32 flags;
  u32 lacking_flags; // nonzero once there is a member
  u32 entry_bits;
  u32 lacking_entry_bits;
} Makeup;

typedef struct {
  u64 value;
  Plan *base; // what `value` counts from: NULL for a plain number, or layout->absolute
  bool moves; // with the load address of position-independent output
} Value;

// Aligning to 2^alignment_log2 and then adding `size`.
typedef struct {
  u64 size;
  u8 alignment_log2;
} Stair;

// Consecutive members of one rule. Their effect on the location counter is a few stairs of rising
// alignment, whatever it was before, so running the script never visits single sections.
typedef struct {
  Section **members;
  Plan *plan;
  Stair *stairs;
  u32 count;
  u32 absent; // members that are dead, or synthetic and empty
  u8 stair_count;
  u8 stair_capacity;
  bool may_change; // between rounds
  bool is_data;
  bool is_stale; // measured since its members got addresses
  u64 start;
  u64 addressed_start;
  u64 plan_address; // when `start` was set
} Block;

// An input section description, a data statement, or the orphans that joined a plan.
struct Rule {
  InputDescription *description; // NULL for the last two
  Plan *plan;
  SectionVec members;
  u32 first_block;
  u32 block_count;
  u32 flags; // the union of the members' SHF_*
  u8 has_commons;
};

// A symbol that a script assigns.
typedef struct {
  Symbol *symbol;
  Symbol original; // before the script took it over
  Value value;
  Value carried; // what a pass sees before its own first assignment
  bool has_carried;
  bool builds_on_original; // in this pass, so its value must not be carried
  bool is_declared;
  bool is_assigned; // other than by PROVIDE
  bool is_provided;
  bool is_hidden;
  bool is_read;
  bool uses_dot;
  Step *offer;    // its PROVIDE, if that comes before any other assignment
  u32 pass;       // of the last assignment
  Plan *shown_in; // for an absolute value that came from the location counter
  const Step *last_step;
  u64 settled; // its value after the last run of the script
} Variable;

typedef enum {
  STEP_OUTPUT,
  STEP_ASSIGNMENT,
  STEP_ASSERT,
  STEP_INPUTS,
  STEP_DATA,
  STEP_FILL,
  STEP_INSERT,
} StepKind;

struct Step {
  Step *next;
  Step *previous;
  StepKind kind;
  bool is_active;             // false for a PROVIDE that nothing asks for
  const Statement *statement; // NULL for what the linker added
  union {
    Plan *plan;
    Rule *rule;
    Variable *variable; // NULL for the location counter
  };
  u64 result; // the address or number that an assignment or data statement last gave
};

typedef struct {
  const MemoryRegion *description; // NULL for the default region
  u64 origin;
  u64 length;
  u64 current;
  Plan *last;               // the section whose load offset the next one inherits
  const Plan *first_excess; // the first section of this pass that does not fit
} Region;

struct Plan {
  OutputSection output;
  const OutputDescription *description;
  Location location;
  Step step;     // its place in layout->steps
  Step body;     // the head of a ring
  Plan *earlier; // in the section table, a ring through layout->absolute, once it exists
  Plan *later;
  Plan *homes[2]; // if it is left out, the nearest sections on both sides that are not, or NULL
  Plan *same_name;
  Rule *orphans;
  Expr *address;
  const StringVec *phdrs;
  Region *region; // NULL unless the script names one
  Region *load_region;
  Region *used_region;
  Makeup makeup;
  Makeup lasting_makeup; // without synthetic sections, which may stay empty
  const Section *first_member;
  u64 settled[3]; // its addresses and size after the last run of the script
  u64 least_alignment;
  u32 kind;
  u32 early_type; // what orphans compare theirs with; SHT_NULL if only the flags will decide
  u32 position;   // in layout->plans
  u32 absent;     // members left out of output.members
  u32 pass;       // the last one that reached it
  u8 member_alignment_log2;
  u8 subalignment_log2;
  bool is_aside;    // made by --section-start, so that later sections do not follow it
  bool is_disabled; // by ONLY_IF_RO or ONLY_IF_RW
  bool exists;      // it has members or statements, or an expression asks for its address
  bool has_data;
  bool has_leading_data; // before the first input section
  bool starts_with_fill;
  bool starts_with_data; // a data statement is what made it exist
  bool has_symbols;
  bool has_synthetic;
  bool has_bytes;
  bool is_kept;   // in the output file
  bool is_loaded; // by a segment
};

typedef struct {
  u32 type;
  u32 flags;
  bool has_flags;
  bool has_file_header;
  bool has_program_headers;
  bool has_load_address;
  u64 load_address;
  u64 address; // if it has no sections
  u32 first;   // in layout->segment_members
  u32 count;
} SegmentPlan;

// DATA_SEGMENT_ALIGN picks its value after a trial pass has shown how large the segment is.
typedef enum { DATA_TRIAL, DATA_SAVES_PAGE, DATA_ENDS_RELRO_ON_PAGE } DataPlacement;

typedef struct {
  DataPlacement placement;
  bool is_relro;
  bool has_start;
  bool has_end;
  u64 start;
  u64 end;
  u64 relro_end; // 0 if there is none
  u64 relro_offset;
  u32 first_plan; // the positions of those between the start and the end of RELRO
  u32 end_plan;
  u64 max_page_size;
  u64 common_page_size;
} DataSegment;

typedef enum { PROBLEM_WARNING, PROBLEM_ERROR, PROBLEM_FATAL } Severity;

typedef struct {
  Severity severity;
  Location location;
  const char *text;
} Problem;

typedef enum { BOUND_START, BOUND_STOP, BOUND_ADDRESS, BOUND_SIZE } BoundKind;

// __start_NAME, __stop_NAME, .startof.NAME or .sizeof.NAME.
typedef struct {
  Symbol *symbol;
  Symbol original;
  const char *name;
  BoundKind kind;
  Plan *plan;
} Bound;

struct Layout {
  Link *link;
  Step steps;        // the head of a ring
  PlanVec plans;     // in order, once sections are placed; without disabled ones
  Map plans_by_name; // to the first of a `same_name` chain
  VEC(Rule *) rules; // by Section.rule, until blocks take that over; 0 is for orphans
  u32 script_rule_count;
  SectionMatcher *matcher;
  SectionMatcher *keep_matcher; // the descriptions under KEEP
  VEC(Block) blocks;
  Region *regions; // as in the script, then the default one
  Region *default_region;
  Plan *absolute;
  Plan *text;     // .text, which is writable just under -N, whatever it holds
  Plan *unplaced; // stands for any section until sections are placed
  bool is_placed;

  Map variables_by_name;
  VEC(Variable *) variables;
  VEC(Bound) bounds;
  StringVec used_segments; // ".text" if SEGMENT_START("text") takes the place of -Ttext
  Symbol *header_symbol;   // __ehdr_start, if the linker defines it
  bool header_is_weak;
  bool has_dotted_bounds;
  bool warned_of_segment_start;
  Section header_anchor;
  SectionVec unreported_orphans; // synthetic ones, which count only if they get a size

  u32 pass;
  VEC(Problem) problems; // of the last pass, as earlier ones see unfinished values
  DataSegment data;
  u32 reserved_segments; // what SIZEOF_HEADERS allows for
  bool has_segments;     // they have been planned at least once
  bool loads_headers;    // SIZEOF_HEADERS was used
  VEC(SegmentPlan) segments;
  PlanVec segment_members;
  PlanVec sorted_plans; // the allocated ones, by load address
};

#define FOR_EACH_STEP(step, head) for (Step *step = (head)->next; step != (head); step = step->next)

#define FOR_EACH_OUTPUT(plan, layout)                                                              \
  for (Plan *plan = (layout)->absolute->later; plan != (layout)->absolute; plan = plan->later)

// shares.c, for --incremental: once the rules have their members, before the first round of layout,
// and after each.
void divide_into_shares(Layout *layout);
bool resize_fillers(const Link *link, bool is_first);

static inline bool is_relocatable(const Link *link) {
  return link->options.kind == OUTPUT_RELOCATABLE;
}

static inline const char *output_format(const Link *link) {
  const char *format = link->options.output_format;
  format = format ? format : link->script.output_format;
  return format ? format : link->target->format;
}

static inline bool is_flat(const Link *link) {
  return !starts_with(output_format(link), "elf");
}

static inline bool wants_relro(const Link *link) {
  return tristate_or(link->options.z.relro, true);
}

// Whether GNU ld would have a GOT and its kin even if they stayed empty.
static inline bool has_tables(const Link *link) {
  return link->is_dynamic || link->target->layout.always_has_got;
}

// Whether it is in layout->plans.
static inline bool is_listed(const Plan *plan) {
  return !plan->is_disabled && !plan->description->is_discard;
}

// The mark that xld leaves in .comment is no reason to move a symbol there.
static inline bool can_be_home(const Plan *plan) {
  return plan->is_kept && ((plan->kind & KIND_ALLOCATED) || plan->lasting_makeup.lacking_flags ||
                           !plan->has_synthetic);
}

static inline bool is_tbss(const Plan *plan) {
  return (plan->kind & (KIND_TLS | KIND_LOADED)) == KIND_TLS;
}

// Whether the section takes up addresses.
static inline bool occupies_memory(const Plan *plan) {
  return (plan->kind & KIND_ALLOCATED) && !is_tbss(plan);
}

static inline u64 memory_size(const Plan *plan) {
  return is_tbss(plan) ? 0 : plan->output.size;
}

static inline bool is_absent(const Section *section) {
  return !section->live || (!section->size && section->synthetic);
}

static inline SectionQuery section_query(const Section *section) {
  return (SectionQuery){section->file->archive, section->file->path, section->name, section->flags};
}

static inline u64 absolute_value(Value value) {
  return value.value + (value.base ? value.base->output.address : 0);
}

// ---- plans.c ----

Layout *create_layout(Link *link);
Plan *new_plan(Layout *layout, const char *name, const OutputDescription *description);
void register_plan(Layout *layout, Plan *plan);
// The first enabled plan of this name, or NULL.
Plan *find_plan(const Layout *layout, const char *name);
Rule *add_rule(Layout *layout, Plan *plan, StepKind kind, const Statement *statement);
void insert_step_before(Step *place, Step *step);
// The enabled plan that precedes this one in the script, or NULL.
Plan *plan_before(Layout *layout, const Plan *plan);
// Where a section that is to follow `plan` goes: before this step. NULL stands for the start.
Step *place_after(Layout *layout, Plan *plan);
// Makes the plan exist, and puts it in the section table after `earlier`, or last for NULL.
void open_plan(Layout *layout, Plan *plan, Plan *earlier);
// Opens the plans that the script uses, in the order of their first uses, as GNU ld does.
void open_used_plans(Layout *layout);
// Carries out INSERT.
void move_inserted_steps(Layout *layout);
// Whether the name is `family`, or that and a dotted suffix.
bool names_family(const char *name, const char *family);
u32 section_kind(const Section *section);
void add_to_makeup(Makeup *makeup, const Section *section);
// Derives the plan's kind, and the output's type, flags and entry size, from its makeup.
void describe_output(const Layout *layout, Plan *plan);

// ---- rules.c ----

void compile_rules(Layout *layout);
// The first rule after number `after` that takes the section, or 0.
u32 match_rule(const Layout *layout, const Section *section, u32 after);
bool is_unique_section(const Link *link, const Section *section);

// ---- place.c ----

// Fills in output.members from the plan's rules.
void list_members(Plan *plan);

// ---- solitary.c ----

// Per orphan, whether it may join a bundle. NULL if none may.
const bool *find_solitary(Layout *layout, const SectionVec *orphans);

// ---- order.c ----

void sort_members(Layout *layout);
// What sort_members does for common symbols, for those that no rule takes.
void order_commons(const Link *link, SectionVec *sections);
// Returns whether the script asks for any order.
bool sort_as_described(const Link *link, Rule *rule);
// Puts SHF_LINK_ORDER sections in the order of those they follow. True if any moved.
bool sort_linked_members(Layout *layout);

// ---- orphans.c ----

void place_orphans(Layout *layout, const SectionVec *orphans);
void report_synthetic_orphans(Layout *layout);

// ---- spill.c ----

// Moves on what does not fit from the first output section that overflows. True if any moved.
bool spill_members(Layout *layout);
void warn_of_spills(const Layout *layout);

// ---- blocks.c ----

void create_blocks(Layout *layout);
// Brings stairs, and each plan's alignment and members, up to date with the sections' sizes.
void measure_blocks(Layout *layout);
// Puts the rule's blocks at `address`, and returns the address after them.
u64 advance_over_rule(Layout *layout, const Rule *rule, u64 address);
// The section that holds this one's contents, after merging and folding.
const Section *placed_section(const Section *section);
// The offset in its output section of a byte of an input section, even in the middle of a pass.
u64 current_offset(Layout *layout, const Section *section, u64 offset);
void address_members(Layout *layout);

// ---- evaluate.c ----

typedef struct {
  Layout *layout;
  Plan *section;  // the one that the expression is written in, or layout->absolute
  Plan *previous; // the last one that the pass has reached
  u64 dot;
  // Set by evaluating.
  Variable *assigning;
  const Symbol *source; // the symbol read, if `source_count` is 1
  u32 source_count;
  bool uses_dot;
  bool looks_ahead; // for the address of a section that the pass has not reached
} Scope;

Value evaluate(Scope *scope, const Expr *expr);
u64 evaluate_outside(Layout *layout, const Expr *expr, u64 dot);
void assign_variable(Scope *scope, Step *step);
void evaluate_regions(Layout *layout);
PRINTF(4)
void add_problem(Layout *layout, Severity severity, Location location, const char *format, ...);

// ---- script_symbols.c ----

// What an assignment, ASSERT, FILL or data statement evaluates, or NULL.
const Expr *step_expression(const Step *step);
// Once sections are placed: ties __start_NAME and its kin to their sections, or undefines them.
void bind_bounds(Layout *layout);
// After each pass, for the next one's expressions.
void update_bounds(Layout *layout);
// Stores the current values in the symbols.
void publish_symbols(Layout *layout);
// Gives absolute values that came from the location counter a section.
void choose_symbol_sections(Layout *layout);

// ---- addresses.c ----

// What ALIGN after the colon asks for, or 1.
u64 given_alignment(Layout *layout, const Plan *plan, u64 dot);
// Runs the script until it agrees with itself and with the number of segments.
void settle_addresses(Layout *layout);

// ---- segments.c ----

void plan_segments(Layout *layout);
bool separates_code(const Link *link);
u64 segment_alignment(const Layout *layout, const SegmentPlan *segment);
u64 headers_size(const Layout *layout);
// The address of the ELF header, if it is loaded.
bool find_header_address(const Layout *layout, u64 *address);

// ---- checks.c ----

void report_problems(const Layout *layout);
// Reports the last pass's problems, overlaps, overflows and forbidden references.
void check_layout(Layout *layout);
void print_memory_usage(const Layout *layout);
