// Finds the orphans that -r passes on as they are, each a section of its own. Consecutive ones
// share one output section, a bundle, which spares each of them the cost of being laid out.
#include "base/hash.h"
#include "layout/plan.h"

enum { ORPHANS_PER_TASK = 2048, REPEATED = 1, PREFETCH_DISTANCE = 8, LONG_NAME = 192 };

typedef struct {
  const Layout *layout;
  const SectionVec *orphans;
  bool trusts_names; // nothing refers to an orphan by its name
  u64 *names;        // a table of hashes, whose lowest bit is REPEATED
  u64 mask;
  u32 *places; // per orphan, 1 + where its name is; 0 if that does not matter
  bool *solitary;
} Census;

static u32 count_name(const Census *census, const char *name) {
  u64 hash = (XXH3_64bits(name, strlen(name)) | 2) & ~(u64)REPEATED;
  for (u64 place = hash >> 32 & census->mask;; place = (place + 1) & census->mask) {
    u64 seen = 0;
    if (__atomic_compare_exchange_n(&census->names[place], &seen, hash, false, __ATOMIC_RELAXED,
                                    __ATOMIC_RELAXED))
      return (u32)place + 1;
    if ((seen & ~(u64)REPEATED) == hash) {
      ATOMIC_OR(&census->names[place], REPEATED);
      return (u32)place + 1;
    }
  }
}

static bool is_ordinary(const Section *section) {
  return (section->type == SHT_PROGBITS || section->type == SHT_NOBITS) && !section->synthetic &&
         (section->flags & (SHF_ALLOC | SHF_LINK_ORDER | SHF_TLS)) == SHF_ALLOC &&
         !(section->marks & (SECTION_COMMON | SECTION_EH_FRAME)) && section->alignment_log2 <= 12;
}

static void count_names(void *context, u32 begin, u32 end) {
  const Census *census = context;
  for (u32 i = begin; i < end; i++) {
    const Section *section = census->orphans->items[i];
    if (i + 2 * PREFETCH_DISTANCE < end) {
      prefetch_range(census->orphans->items[i + 2 * PREFETCH_DISTANCE], sizeof(Section));
      const Section *ahead = census->orphans->items[i + PREFETCH_DISTANCE];
      prefetch_range(ahead->name, ahead->group ? 0 : LONG_NAME);
    }
    if (is_unique_section(census->layout->link, section)) {
      census->solitary[i] = is_ordinary(section);
    } else if (census->trusts_names) {
      census->places[i] = count_name(census, section->name);
      // The sections that the linker looks for have names of one part.
      census->solitary[i] = is_ordinary(section) && !(section->flags & SHF_GROUP) &&
                            *section->name && strchr(section->name + 1, '.');
    }
  }
}

static void exclude_repeated(void *context, u32 begin, u32 end) {
  const Census *census = context;
  for (u32 i = begin; i < end; i++)
    if (census->places[i] && census->names[census->places[i] - 1] & REPEATED)
      census->solitary[i] = false;
}

const bool *find_solitary(Layout *layout, const SectionVec *orphans) {
  const Options *options = &layout->link->options;
  // Reports list output sections.
  if (options->kind != OUTPUT_RELOCATABLE || options->map_path || options->map_json ||
      options->size_report || options->orphan_handling != ORPHANS_PLACE)
    return NULL;
  StringVec taken = {0};
  FOR_EACH_STEP (step, &layout->steps) {
    if (step->kind == STEP_OUTPUT)
      VEC_PUSH(taken, step->plan->output.name);
  }
  u64 capacity = 2ULL << log2_ceil((u64)orphans->count + taken.count);
  Census census = {.layout = layout,
                   .orphans = orphans,
                   .trusts_names = !options->has_script && !options->default_script &&
                                   !options->section_alignments.count,
                   .names = NEW_ARRAY(u64, capacity),
                   .mask = capacity - 1,
                   .places = NEW_ARRAY(u32, orphans->count),
                   .solitary = NEW_ARRAY(bool, orphans->count)};
  VEC_FOR_EACH (name, taken) {
    count_name(&census, *name);
  }
  parallel_ranges(orphans->count, ORPHANS_PER_TASK, count_names, &census);
  parallel_ranges(orphans->count, ORPHANS_PER_TASK, exclude_repeated, &census);
  return census.solitary;
}
