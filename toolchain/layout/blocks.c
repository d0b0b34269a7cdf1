// The per-section work of layout, in parallel: summing sizes before the script runs, and handing
// out addresses after it. Once blocks exist, Section.rule is the index of the section's block.
#include "layout/plan.h"

enum { BLOCK_SIZE = 512, BLOCKS_PER_TASK = 4 };

void create_blocks(Layout *layout) {
  layout->blocks.count = 0;
  for (u32 i = 1; i < layout->rules.count; i++) {
    Rule *rule = layout->rules.items[i];
    rule->first_block = layout->blocks.count;
    for (u32 first = 0; first < rule->members.count; first += BLOCK_SIZE)
      VEC_PUSH(layout->blocks, (Block){.members = rule->members.items + first,
                                       .count = MIN(BLOCK_SIZE, rule->members.count - first),
                                       .plan = rule->plan,
                                       .is_data = !rule->description && rule != rule->plan->orphans,
                                       .may_change = true});
    rule->block_count = layout->blocks.count - rule->first_block;
  }
}

// A file's common symbols count as one section.
static bool continues_commons(const Block *block, u32 index) {
  Section *const *member = block->members + index;
  return index && (member[0]->marks & member[-1]->marks & SECTION_COMMON) &&
         member[0]->file == member[-1]->file;
}

// After aligning to 2^n, the padding for anything up to 2^n no longer depends on the start.
static void measure_block(Block *block, u32 index) {
  Stair stairs[65] = {0};
  Stair *stair = stairs;
  const Plan *plan = block->plan;
  bool realigns = plan->description->subalignment && !block->is_data;
  bool may_change = false;
  block->absent = 0;
  for (u32 i = 0; i < block->count; i++) {
    Section *section = block->members[i];
    if (i + 8 < block->count)
      __builtin_prefetch(block->members[i + 8], 1);
    section->rule = index;
    may_change |= section->edits || (section->marks & (SECTION_SHRINKS | SECTION_EH_FRAME));
    if (UNLIKELY(!section->size || !section->live) && is_absent(section)) {
      block->absent++;
      continue;
    }
    if (UNLIKELY(realigns) && !continues_commons(block, i))
      section->alignment_log2 = plan->subalignment_log2;
    if (section->alignment_log2 > stair->alignment_log2)
      *++stair = (Stair){.alignment_log2 = section->alignment_log2};
    stair->size = align_up(stair->size, 1ULL << section->alignment_log2) + section->size;
  }

  block->may_change = may_change || plan->has_synthetic || (plan->kind & KIND_CODE);
  block->is_stale = true;
  block->stair_count = (u8)(stair - stairs + 1);
  if (block->stair_count > block->stair_capacity) {
    block->stairs = NEW_ARRAY(Stair, block->stair_count);
    block->stair_capacity = block->stair_count;
  }
  memcpy(block->stairs, stairs, block->stair_count * sizeof(Stair));
}

static void measure_range(void *context, u32 begin, u32 end) {
  const Layout *layout = context;
  for (u32 i = begin; i < end; i++)
    if (layout->blocks.items[i].may_change)
      measure_block(&layout->blocks.items[i], i);
}

static void summarize_plan(const Layout *layout, Plan *plan) {
  u32 absent = 0;
  plan->has_bytes = false;
  FOR_EACH_STEP (step, &plan->body) {
    if (step->kind != STEP_INPUTS && step->kind != STEP_DATA)
      continue;
    for (u32 i = 0; i < step->rule->block_count; i++) {
      const Block *block = &layout->blocks.items[step->rule->first_block + i];
      absent += block->absent;
      plan->member_alignment_log2 =
          MAX(plan->member_alignment_log2, block->stairs[block->stair_count - 1].alignment_log2);
      for (u32 j = 0; j < block->stair_count; j++)
        plan->has_bytes |= block->stairs[j].size != 0;
    }
  }
  if (absent != plan->absent) {
    plan->absent = absent;
    list_members(plan);
  }
}

void measure_blocks(Layout *layout) {
  parallel_ranges(layout->blocks.count, BLOCKS_PER_TASK, measure_range, layout);
  VEC_FOR_EACH (plan, layout->plans) {
    if ((*plan)->exists)
      summarize_plan(layout, *plan);
  }
}

u64 advance_over_rule(Layout *layout, const Rule *rule, u64 address) {
  for (u32 i = 0; i < rule->block_count; i++) {
    Block *block = &layout->blocks.items[rule->first_block + i];
    block->start = address;
    block->plan_address = rule->plan->output.address;
    for (const Stair *stair = block->stairs; stair < block->stairs + block->stair_count; stair++)
      address = align_up(address, 1ULL << stair->alignment_log2) + stair->size;
  }
  return address;
}

static void address_block(Block *block) {
  if (!block->is_stale && block->addressed_start == block->start)
    return;
  block->is_stale = false;
  block->addressed_start = block->start;
  u64 address = block->start;
  for (u32 i = 0; i < block->count; i++) {
    Section *section = block->members[i];
    if (i + 8 < block->count)
      __builtin_prefetch(block->members[i + 8], 1);
    if (UNLIKELY(block->absent) && is_absent(section)) {
      section->address = address;
      continue;
    }
    section->address = align_up(address, 1ULL << section->alignment_log2);
    address = section->address + section->size;
  }
}

const Section *placed_section(const Section *section) {
  if (section->leader)
    section = section->leader;
  return section->merge ? section->merge->carrier : section;
}

u64 current_offset(Layout *layout, const Section *section, u64 offset) {
  const Section *placed = placed_section(section);
  if (placed == &placed->output->anchor)
    return offset;
  Block *block = &layout->blocks.items[placed->rule];
  address_block(block);
  return section_address(section, offset) - block->plan_address;
}

static void address_range(void *context, u32 begin, u32 end) {
  const Layout *layout = context;
  for (u32 i = begin; i < end; i++)
    address_block(&layout->blocks.items[i]);
}

void address_members(Layout *layout) {
  parallel_ranges(layout->blocks.count, BLOCKS_PER_TASK, address_range, layout);
}
