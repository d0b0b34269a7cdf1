// The one loop in which addresses, relaxation, veneers and synthetic sections settle together.
#include "layout/plan.h"
#include "synth/synth.h"

#include <stdlib.h>

enum { MAX_ROUNDS = 200 };

// Synthetic sections that stayed empty have no say in what their output section is.
static void describe_plans_again(Layout *layout) {
  const SectionVec *synthetic = &layout->link->internal->sections;
  VEC_FOR_EACH (section, *synthetic) {
    if ((*section)->output && (*section)->output->plan) {
      Plan *plan = (*section)->output->plan;
      if (plan->output.members.count)
        plan->makeup = plan->lasting_makeup;
    }
  }
  VEC_FOR_EACH (section, *synthetic) {
    if ((*section)->output && (*section)->output->plan && !is_absent(*section))
      add_to_makeup(&(*section)->output->plan->makeup, *section);
  }
  VEC_FOR_EACH (item, layout->plans) {
    Plan *plan = *item;
    if (!plan->has_synthetic || !plan->output.members.count)
      continue;
    plan->first_member = NULL;
    VEC_FOR_EACH (member, plan->output.members) {
      if ((*member)->index || (*member)->synthetic || ((*member)->marks & SECTION_COMMON)) {
        plan->first_member = *member;
        break;
      }
    }
    describe_output(layout, plan);
  }
}

// The first thread-local section is aligned for those that follow it.
static void align_tls(Layout *layout) {
  Plan *first = layout->absolute->later;
  while (first != layout->absolute && !(first->kind & KIND_TLS))
    first = first->later;
  for (const Plan *plan = first; plan->kind & KIND_TLS; plan = plan->later) {
    u64 alignment = MAX(plan->least_alignment, given_alignment(layout, plan, 0));
    if (!plan->description->subalignment)
      alignment = MAX(alignment, 1ULL << plan->member_alignment_log2);
    first->least_alignment = MAX(first->least_alignment, alignment);
  }
}

static void locate_tls(const Layout *layout) {
  Link *link = layout->link;
  const Target *target = link->target;
  u64 start = 0;
  u64 end = 0;
  u64 alignment = 0;
  link->tls.address = 0;
  VEC_FOR_EACH (plan, layout->plans) {
    const OutputSection *output = &(*plan)->output;
    if (!alignment && !link->tls.address && ((*plan)->kind & KIND_TLS))
      link->tls.address = output->address; // for symbols in sections that are all empty
    if (!(*plan)->is_kept || !((*plan)->kind & KIND_TLS))
      continue;
    start = alignment ? start : output->address;
    end = MAX(end, output->address + output->size);
    alignment = MAX(alignment, output->alignment);
  }
  if (!alignment)
    return;
  link->tls.address = start;
  link->tls.module_base = start + target->tls_module_bias;
  link->tls.thread_pointer = target->tls_below_pointer
                                 ? start + align_up(end - start, alignment)
                                 : start - align_up(target->tls_header_size, alignment);
}

static void list_outputs(const Layout *layout) {
  Link *link = layout->link;
  link->outputs.count = 0;
  FOR_EACH_OUTPUT (plan, layout) {
    if (!plan->is_kept)
      continue;
    // Moving the location counter allocates a section.
    if (plan->kind & KIND_ALLOCATED) {
      plan->output.flags |= SHF_ALLOC;
      if (!(plan->kind & KIND_CONTENTS) && !plan->description->elf_type)
        plan->output.type = SHT_NOBITS;
    }
    VEC_PUSH(link->outputs, &plan->output);
  }
}

static void lay_out(Layout *layout) {
  measure_blocks(layout);
  describe_plans_again(layout);
  if (!is_relocatable(layout->link))
    align_tls(layout);
  settle_addresses(layout);
  address_members(layout);
  publish_symbols(layout);
  locate_tls(layout);
  list_outputs(layout);
}

// Of the two kept sections around an empty one, that in whose segment it would have been.
static Plan *nearby_plan(const Plan *plan, u64 address) {
  Plan *before = plan->homes[0];
  Plan *after = plan->homes[1];
  if (!before || !after)
    return before ? before : after;
  u32 differences = before->kind ^ after->kind;
  u32 unlike_after = plan->kind ^ after->kind;
  bool is_before = address < after->output.address;
  if (differences & (KIND_ALLOCATED | KIND_TLS | KIND_LOADED))
    is_before =
        (unlike_after & (KIND_ALLOCATED | KIND_TLS)) || (before->kind & ~after->kind & KIND_LOADED);
  else if (differences & KIND_WRITABLE)
    is_before = unlike_after & KIND_WRITABLE;
  else if (differences & KIND_CODE)
    is_before = unlike_after & KIND_CODE;
  return is_before ? before : after;
}

// Symbols in an output section that was left out keep their addresses, but need another section.
static void rehome_symbols(const Layout *layout) {
  Plan *before = NULL;
  Plan *after = NULL;
  FOR_EACH_OUTPUT (plan, layout) {
    if (can_be_home(plan)) {
      before = plan;
      after = NULL;
    }
    if (plan->is_kept)
      continue;
    for (after = after ? after : plan; after != layout->absolute && !can_be_home(after);)
      after = after->later;
    plan->homes[0] = before;
    plan->homes[1] = after == layout->absolute ? NULL : after;
    Plan *home = nearby_plan(plan, plan->output.address);
    if (!home)
      continue;
    plan->output.anchor.output = &home->output;
    VEC_FOR_EACH (member, plan->output.members) {
      (*member)->output = &home->output;
    }
  }
  VEC_FOR_EACH (item, layout->variables) {
    Symbol *symbol = (*item)->symbol;
    const Plan *base = (*item)->value.base;
    u64 address = absolute_value((*item)->value);
    Plan *home = base && !base->is_kept ? nearby_plan(base, address) : NULL;
    if (home) {
      symbol->section = &home->output.anchor;
      symbol->value = address - home->output.address;
    }
  }
}

static void find_entry(const Layout *layout) {
  Link *link = layout->link;
  bool is_program = link->options.kind == OUTPUT_EXECUTABLE || link->options.kind == OUTPUT_PIE;
  const Plan *text = is_program ? layout->text : NULL;
  const Symbol *entry = link->entry ? link->entry : find_symbol(link, "start");
  if (entry && symbol_is_defined(entry) && (!entry->section || entry->section->output)) {
    link->entry_address = symbol_definition_address(entry);
    return;
  }
  link->entry_address = text ? text->output.address : 0;
  if (!entry || !link->entry)
    return;
  char *end = NULL;
  u64 number = strtoull(entry->name, &end, 0);
  if (end != entry->name && !*end) {
    link->entry_address = number;
    return;
  }

  if (text) {
    report_warning("cannot find entry symbol %s; defaulting to %0*llx", entry->name,
                   2 * link->word_size, link->entry_address);
  } else if (is_program || link->options.entry) {
    report_warning("cannot find entry symbol %s; not setting start address", entry->name);
  }
}

// Takes one step after a layout, and returns what changed, or NULL.
static const char *adjust_sections(Layout *layout, u32 *round) {
  Link *link = layout->link;
  if (link->options.non_contiguous_regions && spill_members(layout)) {
    create_blocks(layout);
    return "the choice of regions";
  }
  if (sort_linked_members(layout)) {
    create_blocks(layout);
    return "the order of SHF_LINK_ORDER sections";
  }
  if (is_relocatable(link))
    return NULL;
  // Errata depend on addresses, and a relink knows only the final ones.
  if (link->shares && link->target->veneers && resize_synthetic_sections(link))
    return "the size of a table";
  const char *changed = NULL;
  if (link->target->shrinks && shrink_sections(link))
    changed = "relaxed code";
  if (link->target->veneers && place_veneers(link, *round))
    changed = "veneers";
  if (resize_fillers(link, false))
    changed = "the room for growth";
  if (resize_synthetic_sections(link))
    changed = "the size of a table";
  ++*round;
  return changed;
}

// What the members asked for still counts if they are thread-local.
static void prepare_subalignment(Layout *layout, Plan *plan) {
  u64 alignment = evaluate_outside(layout, plan->description->subalignment, 0);
  plan->subalignment_log2 = (u8)MIN(log2_ceil(alignment), 63);
  VEC_FOR_EACH (member, plan->output.members) {
    if (!is_absent(*member))
      plan->least_alignment = MAX(plan->least_alignment, 1ULL << (*member)->alignment_log2);
  }
}

void assign_addresses(Link *link) {
  Layout *layout = link->layout;
  layout->is_placed = true;
  VEC_FOR_EACH (plan, layout->plans) {
    if ((*plan)->description->subalignment)
      prepare_subalignment(layout, *plan);
  }
  VEC_FOR_EACH (section, link->internal->sections) {
    Plan *plan = (*section)->output ? (*section)->output->plan : NULL;
    if (!plan)
      continue;
    plan->has_synthetic = true;
    if (has_tables(link) && starts_with((*section)->name, ".got"))
      plan->least_alignment = MAX(plan->least_alignment, link->word_size);
  }
  if (link->options.non_contiguous_regions && link->options.non_contiguous_regions_warnings)
    warn_of_spills(layout);
  resize_fillers(link, true);
  create_blocks(layout);

  u32 round = 0;
  for (u32 tries = 0;; tries++) {
    lay_out(layout);
    const char *changed = adjust_sections(layout, &round);
    if (!changed)
      break;
    if (tries == MAX_ROUNDS)
      fatal("the layout does not settle: %s keeps changing", changed);
  }

  report_synthetic_orphans(layout);
  check_layout(layout);
  if (link->options.print_memory_usage)
    print_memory_usage(layout);
  choose_symbol_sections(layout);
  rehome_symbols(layout);
  find_entry(layout);
}
