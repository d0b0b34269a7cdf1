// Divides output sections into shares, and fills what a share does not use with bytes that its
// section's readers can walk over.
#include "layout/shares.h"

#include "layout/plan.h"

// Classes are an eighth of an octave apart. Archives have many members, which change seldom.
enum { SMALLEST_FILLER = 32, CLASS_STEPS_LOG2 = 3, OBJECT_STEP = 1024, MEMBER_STEP = 256 };
enum { LEAST_ALIGNMENT_LOG2 = 5, LINE_NEGATE_STATEMENT = 6, SHARES_PER_TASK = 128 };

// A filler is its length, then `header`, then `padding`. Without a header it is all zeros.
typedef struct {
  const char *output;
  u8 header_size;
  u8 header[25];
  u8 padding;
} Filling;

// Where contiguity has a meaning, as in .init_array, there are no fillers.
static const Filling fillings[] = {
    {.output = ".text"},
    {.output = ".rodata"},
    {.output = ".gcc_except_table"},
    {.output = ".data.rel.ro"},
    {.output = ".data"},
    {.output = ".bss"},
    {.output = ".debug_abbrev"},
    {.output = ".debug_str"},
    {.output = ".debug_line_str"},
    {.output = ".debug_loc"},
    {.output = ".debug_ranges"},
    // A CIE that nothing uses.
    {".eh_frame", 9, {0, 0, 0, 0, 1, 0, 1, 1, 0}, 0},
    // A unit with nothing but a blank description.
    {".debug_info", 8, {4, 0, 0, 0, 0, 0, 8, 1}, ' '},
    // Units without entries.
    {".debug_line",
     25,
     {2, 0, 19, 0, 0, 0, 1, 1, 0, 1, 13, 0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1, 0, 0},
     LINE_NEGATE_STATEMENT},
    {".debug_rnglists", 8, {5, 0, 8}, 0},
    {".debug_loclists", 8, {5, 0, 8}, 0},
    {".debug_addr", 4, {5, 0, 8}, 0},
    {".debug_str_offsets", 4, {5}, 0},
};

// It starts .debug_abbrev: DW_TAG_compile_unit, with a DW_AT_description that is a DW_FORM_string.
static const u8 filler_abbreviation[] = {1, 0x11, 0, 0x5a, 0x08, 0, 0, 0};

static const Filling *filling_of(const OutputSection *output) {
  for (u32 i = 0; i < LENGTH(fillings); i++)
    if (equal_strings(fillings[i].output, output->name))
      return &fillings[i];
  return NULL;
}

static void write_filler(const Link *link, const Section *section, UNUSED u32 part, u8 *out) {
  const Filling *filling = filling_of(section->output);
  if (!filling->header_size)
    return;
  memset(out, filling->padding, section->size);
  if (filling->padding == ' ')
    out[section->size - 1] = 0;
  put32(out, section->size - 4);
  memcpy(out + 4, filling->header, filling->header_size);
  for (u32 i = 0; i < filling->header_size; i++)
    if (filling->header[i] == 8) // only ever the size of an address
      out[4 + i] = (u8)link->word_size;
}

Share make_share(Link *link, Section **members, u32 count) {
  Section *first = members[0];
  // Compilers align a variable by its size, which must not move the share.
  if (first->flags & SHF_ALLOC && !(first->marks & SECTION_EH_FRAME))
    first->alignment_log2 = MAX(first->alignment_log2, LEAST_ALIGNMENT_LOG2);
  for (u32 i = 1; i < count; i++)
    first->alignment_log2 = MAX(first->alignment_log2, members[i]->alignment_log2);
  Section *filler = new_synthetic(link, first->output->name, first->type,
                                  first->flags & (SHF_ALLOC | SHF_WRITE | SHF_EXECINSTR), 1,
                                  (Synthetic){.write = write_filler});
  filler->output = first->output;
  return (Share){members, count, filler, 0, 0};
}

static u64 used_size(const Share *share) {
  u64 size = 0;
  for (u32 i = 0; i < share->count; i++)
    size = align_up(size, 1ULL << share->members[i]->alignment_log2) + share->members[i]->size;
  return size;
}

void choose_room(Share *share) {
  const Section *first = share->members[0];
  u64 used = used_size(share);
  u64 step = MAX(first->file->archive ? MEMBER_STEP : OBJECT_STEP,
                 (1ULL << log2_ceil(used + SMALLEST_FILLER)) >> (CLASS_STEPS_LOG2 + 1));
  bool is_end_marker = first->marks & SECTION_EH_FRAME && used == 4;
  share->room = used && !is_end_marker ? align_up(used + SMALLEST_FILLER, step) : used;
}

bool resize_filler(Share *share) {
  u64 used = used_size(share), before = share->filler->size;
  share->filler->size = share->room - MIN(used, share->room);
  return share->filler->size != before;
}

// ---- In a whole link ----

// Other files call a file's inline functions, so those get a share that its own edits do not move.
typedef enum { PART_OWN, PART_GROUPED, PART_UNPADDED, PARTS } Part;

static Part part_of(const Link *link, const Section *section) {
  if (!section->index || section->flags & SHF_LINK_ORDER || may_merge(link, section))
    return PART_UNPADDED;
  return section->group ? PART_GROUPED : PART_OWN;
}

static void divide_run(Link *link, Section *const *run, u32 count, SectionVec *members,
                       Shares *shares) {
  for (Part part = PART_OWN; part < PARTS; part++) {
    u32 first = members->count;
    for (u32 i = 0; i < count; i++)
      if (part_of(link, run[i]) == part)
        members->items[members->count++] = run[i];
    if (part == PART_UNPADDED || members->count == first)
      continue;
    Share share = make_share(link, members->items + first, members->count - first);
    members->items[members->count++] = share.filler;
    VEC_PUSH(shares->all, share);
  }
}

typedef struct {
  Layout *layout;
  Shares *found; // per rule
} Division;

static Section *abbreviation_section(Link *link, OutputSection *output) {
  Section *section = NEW(Section);
  *section = (Section){.size = sizeof filler_abbreviation,
                       .output = output,
                       .live = 1,
                       .file = link->internal,
                       .type = SHT_PROGBITS,
                       .name = output->name,
                       .data = filler_abbreviation,
                       .input_size = sizeof filler_abbreviation};
  return section;
}

static void divide_rule(void *context, u32 index) {
  const Division *division = context;
  Rule *rule = division->layout->rules.items[index];
  SectionVec old = index ? rule->members : (SectionVec){0};
  if (!old.count || !filling_of(&rule->plan->output))
    return;
  rule->members =
      (SectionVec){NEW_ARRAY(Section *, 2 * (size_t)old.count + 1), 0, 2 * old.count + 1};
  if (equal_strings(rule->plan->output.name, ".debug_abbrev"))
    VEC_PUSH(rule->members, abbreviation_section(division->layout->link, &rule->plan->output));
  for (u32 begin = 0, end = 1; begin < old.count; begin = end++) {
    for (; end < old.count && old.items[end]->file == old.items[begin]->file &&
           old.items[end]->index > old.items[end - 1]->index;
         end++)
      if (end + 8 < old.count)
        prefetch_range(old.items[end + 8], sizeof(Section));
    divide_run(division->layout->link, old.items + begin, end - begin, &rule->members,
               &division->found[index]);
  }
}

void divide_into_shares(Layout *layout) {
  Link *link = layout->link;
  const Options *options = &link->options;
  link->shares = NEW(Shares);
  // A script may give any section a meaning, and an order by symbol or name leaves no runs.
  if (options->has_script || options->default_script || link->script.has_insert ||
      options->sort_section || options->symbol_ordering_file || options->icf)
    return;
  Division division = {layout, NEW_ARRAY(Shares, layout->rules.count)};
  parallel_for(layout->rules.count, divide_rule, &division);
  for (u32 i = 0; i < layout->rules.count; i++) {
    VEC_FOR_EACH (share, division.found[i].all) {
      VEC_PUSH(link->shares->all, *share);
    }
  }
}

typedef struct {
  Shares *shares;
  bool is_first;
  bool changed;
} Resizing;

static void resize_range(void *context, u32 begin, u32 end) {
  Resizing *resizing = context;
  for (Share *share = resizing->shares->all.items + begin; begin < end; begin++, share++) {
    const Section *first = share->members[0];
    if (resizing->is_first)
      choose_room(share);
    else if (!share->first_address)
      share->first_address = first->address;
    if ((resizing->is_first || first->flags & SHF_EXECINSTR) && resize_filler(share))
      ATOMIC_STORE(&resizing->changed, true);
  }
}

bool resize_fillers(const Link *link, bool is_first) {
  Resizing resizing = {link->shares, is_first, false};
  if (link->shares && (is_first || link->target->shrinks || link->target->veneers))
    parallel_ranges(link->shares->all.count, SHARES_PER_TASK, resize_range, &resizing);
  return resizing.changed;
}
