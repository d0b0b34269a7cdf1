// Places the sections that the script does not mention, where GNU ld would: in the output section
// of the same name, or else in a new one after the section that is most like it.
#include "layout/plan.h"

typedef enum {
  CLASS_CODE,
  CLASS_READ_ONLY,
  CLASS_TLS,
  CLASS_DATA,
  CLASS_BSS,
  CLASS_RELOCATIONS,
  CLASS_NOTE,
  CLASS_UNLOADED,
  CLASS_DEBUG, // goes last
  CLASS_COUNT,
} OrphanClass;

enum { PREFETCH_DISTANCE = 8, LOADED = KIND_ALLOCATED | KIND_LOADED | KIND_CONTENTS };

// The section that a class follows if the script has it, and its kind while it is empty.
static const struct {
  const char *name;
  u32 kind;
} models[CLASS_COUNT] = {
    [CLASS_CODE] = {".text", LOADED | KIND_CODE},
    [CLASS_READ_ONLY] = {".rodata", LOADED},
    [CLASS_TLS] = {".tdata", LOADED | KIND_WRITABLE | KIND_TLS},
    [CLASS_DATA] = {".data", LOADED | KIND_WRITABLE},
    [CLASS_BSS] = {".bss", KIND_ALLOCATED | KIND_WRITABLE},
    [CLASS_NOTE] = {".interp", LOADED},
    [CLASS_UNLOADED] = {".comment", KIND_CONTENTS},
};

typedef struct {
  Layout *layout;
  Plan *models[CLASS_COUNT];
  Plan *latest[CLASS_COUNT]; // the next orphan of a class comes right after it
  Plan *latest_notes[64];    // by alignment; the next such orphan follows it
  bool has_orphan_notes;     // one has joined other notes
  Map linked_plans;          // under -r: by name and the output that SHF_LINK_ORDER leads to
  Map writable_names;
} Adoption;

// GNU ld adds nothing to .comment, so what xld adds must neither move nor disturb anything.
static bool is_linker_mark(const Section *section) {
  return section->synthetic && equal_strings(section->name, ".comment");
}

static OrphanClass classify(const Adoption *adoption, const Section *section, u32 kind) {
  if (!(kind & KIND_ALLOCATED))
    return (kind & KIND_DEBUG) || is_linker_mark(section) ? CLASS_DEBUG : CLASS_UNLOADED;
  if (section->type == SHT_NOTE)
    return find_plan(adoption->layout, ".interp")   ? CLASS_NOTE
           : find_plan(adoption->layout, ".rodata") ? CLASS_READ_ONLY
                                                    : CLASS_CODE;
  if (kind & KIND_TLS)
    return CLASS_TLS;
  if (!(kind & KIND_CONTENTS))
    return CLASS_BSS;
  if (kind & KIND_WRITABLE)
    return CLASS_DATA;
  if (section->type == SHT_RELA || section->type == SHT_REL)
    return CLASS_RELOCATIONS;
  return kind & KIND_CODE ? CLASS_CODE : CLASS_READ_ONLY;
}

// ---- Finding the section that is most like an orphan ----

static bool has_given_kind(const Plan *plan) {
  return !plan->starts_with_fill &&
         (plan->description->type == SECTION_NOLOAD || plan->description->read_only);
}

static u32 apparent_kind(const Adoption *adoption, const Plan *plan) {
  if (plan->first_member || plan->has_data)
    return plan->kind;
  bool is_blank = !plan->exists && plan->description->type != SECTION_NOLOAD;
  for (u32 i = 0; i < CLASS_COUNT && is_blank; i++)
    if (models[i].name && adoption->models[i] == plan &&
        equal_strings(models[i].name, plan->output.name))
      return models[i].kind;
  return plan->exists && plan->description->read_only ? 0 : KIND_WRITABLE;
}

// The last plan that agrees in the `mask` bits and, unless it is SHT_NULL, in `type`.
static Plan *last_alike(const Adoption *adoption, u32 kind, u32 mask, u32 type) {
  const Step *head = &adoption->layout->steps;
  for (const Step *step = head->previous; step != head; step = step->previous) {
    if (step->kind != STEP_OUTPUT)
      continue;
    Plan *plan = step->plan;
    if (type && plan->exists && plan->early_type != type)
      continue;
    if (!((apparent_kind(adoption, plan) ^ kind) & mask))
      return plan;
  }
  return NULL;
}

// Thread-local sections must be adjacent, the initialised ones first.
static Plan *tls_neighbour(const Adoption *adoption, u32 kind) {
  Plan *found = NULL;
  bool seen = false;
  FOR_EACH_STEP (step, &adoption->layout->steps) {
    if (step->kind != STEP_OUTPUT)
      continue;
    u32 other = apparent_kind(adoption, step->plan);
    bool is_tls = (other & KIND_TLS) && (other & KIND_ALLOCATED);
    if (is_tls ? (kind & ~other & KIND_LOADED) : seen)
      break;
    seen |= is_tls;
    if (is_tls || (other & LOADED) == LOADED)
      found = step->plan;
  }
  return found;
}

static Plan *most_alike(const Adoption *adoption, u32 kind, u32 type, Plan **exact) {
  Plan *plan = last_alike(adoption, kind, LOADED | KIND_WRITABLE | KIND_CODE | KIND_TLS, type);
  if (plan) {
    if (exact)
      *exact = plan;
    return plan;
  }
  if (!(kind & KIND_ALLOCATED))
    return last_alike(adoption, kind, KIND_DEBUG, SHT_NULL);
  if (kind & KIND_CODE)
    plan = last_alike(adoption, kind, LOADED | KIND_CODE | KIND_TLS, type);
  else if (!(kind & KIND_WRITABLE))
    plan = last_alike(adoption, kind, LOADED | KIND_WRITABLE, type);
  else if (kind & KIND_TLS)
    return tls_neighbour(adoption, kind);
  else if (kind & KIND_CONTENTS)
    plan = last_alike(adoption, kind, LOADED | KIND_TLS, type);
  else
    plan = last_alike(adoption, kind, KIND_ALLOCATED, type);
  return plan || !type ? plan : most_alike(adoption, kind, SHT_NULL, NULL);
}

// Dynamic relocations go with the others, but before those of the PLT.
static Plan *relocations_neighbour(const Layout *layout) {
  Plan *found = NULL;
  FOR_EACH_STEP (step, &layout->steps) {
    if (step->kind != STEP_OUTPUT || step->plan->is_disabled)
      continue;
    const char *name = step->plan->output.name;
    if (!names_family(name, ".rela") && !names_family(name, ".rel"))
      continue;
    if (found && ends_with(name, ".plt"))
      break;
    found = step->plan;
  }
  return found;
}

// ---- Inserting a new output section ----

static bool is_loaded_note(const Plan *plan) {
  return plan->first_member && plan->output.type == SHT_NOTE && (plan->kind & KIND_LOADED);
}

typedef struct {
  Step *next;    // in the script
  Plan *earlier; // in the section table
} Spot;

// NULL stands for the start.
static Spot spot_after(Layout *layout, Plan *plan) {
  Spot spot = {place_after(layout, plan), layout->absolute};
  for (Step *step = plan ? &plan->step : &layout->steps; step != &layout->steps;
       step = step->previous) {
    if (step->kind == STEP_OUTPUT && step->plan->exists) {
      spot.earlier = step->plan;
      break;
    }
  }
  return spot;
}

// A note joins the first run of notes by falling alignment, so that they need few segments.
static Spot spot_for_note(Adoption *adoption, const Section *note, Spot usual) {
  Layout *layout = adoption->layout;
  Plan *alike = adoption->latest_notes[note->alignment_log2];
  if (alike && is_loaded_note(alike)) {
    adoption->has_orphan_notes = true;
    return spot_after(layout, alike);
  }
  Plan *first = layout->absolute->later;
  while (first != layout->absolute && !is_loaded_note(first))
    first = first->later;
  adoption->has_orphan_notes = first != layout->absolute;
  if (!adoption->has_orphan_notes)
    return usual;
  Plan *after = first->earlier;
  for (Plan *plan = first; is_loaded_note(plan); plan = plan->later)
    if (plan->first_member->alignment_log2 >= note->alignment_log2)
      after = plan;
  if (after == layout->absolute)
    return (Spot){place_after(layout, plan_before(layout, first)), after};
  return spot_after(layout, after);
}

// Any other section that would come right before a note goes after the last one.
static Spot spot_past_notes(const Adoption *adoption, Spot usual) {
  if (!adoption->has_orphan_notes || !is_loaded_note(usual.earlier->later))
    return usual;
  Plan *last = adoption->layout->absolute;
  while (!is_loaded_note(last))
    last = last->earlier;
  return spot_after(adoption->layout, last);
}

static void insert_plan(Adoption *adoption, Plan *plan, const Section *section, u32 kind) {
  Layout *layout = adoption->layout;
  OrphanClass class = classify(adoption, section, kind);
  if (class == CLASS_DEBUG) {
    insert_step_before(&layout->steps, &plan->step);
    return;
  }

  Plan **model = &adoption->models[class];
  if (!*model && models[class].name)
    *model = find_plan(layout, models[class].name);
  if (*model == plan)
    *model = NULL;
  if (!*model && class == CLASS_RELOCATIONS)
    *model = relocations_neighbour(layout);
  Plan *after = *model ? *model : most_alike(adoption, kind, section->type, model);
  if (after && (kind & KIND_ALLOCATED)) {
    plan->region = after->region;
    plan->load_region = after->load_region;
    plan->phdrs = after->phdrs;
  }

  Plan *latest = adoption->latest[class];
  Spot spot = latest ? (Spot){latest->step.next, latest} : spot_after(layout, after);
  if (section->type == SHT_NOTE && (kind & KIND_LOADED)) {
    spot = spot_for_note(adoption, section, spot);
    adoption->latest_notes[section->alignment_log2] = plan;
  } else {
    spot = spot_past_notes(adoption, spot);
  }
  insert_step_before(spot.next, &plan->step);
  open_plan(layout, plan, spot.earlier);
  adoption->latest[class] = plan;
}

// ---- Joining an output section of the same name ----

static bool can_join(const Link *link, const Plan *plan, const Section *section) {
  if (plan->kind == KIND_WRITABLE && plan->description->type == SECTION_NOALLOC)
    return true;
  if (!plan->first_member && !plan->has_data)
    return !has_given_kind(plan) || !(section->flags & SHF_ALLOC);
  if ((plan->kind ^ section_kind(section)) & (KIND_ALLOCATED | KIND_LOADED))
    return false;
  if (is_relocatable(link) &&
      ((plan->output.flags ^ section->flags) & (SHF_MASKOS | SHF_MASKPROC | SHF_LINK_ORDER)))
    return false;
  // The linker's own sections stand in for inputs of any type.
  return plan->early_type == section->type || section->synthetic ||
         (plan->first_member && plan->first_member->synthetic);
}

static Plan *namesake(const Layout *layout, const Section *section, const char *name) {
  Plan *unused = NULL;
  for (Plan *plan = find_plan(layout, name); plan; plan = plan->same_name) {
    if (plan->is_disabled)
      continue;
    if (!plan->exists)
      unused = plan;
    else if (can_join(layout->link, plan, section))
      return plan;
  }
  return unused;
}

// Under -r an SHF_LINK_ORDER output follows one section, so each of those has its own.
static Plan **linked_slot(Adoption *adoption, const Section *section) {
  const Section *linked = linked_section(section);
  Buffer key = {0};
  const OutputSection *output = linked ? linked->output : NULL;
  const void *home = output && output->is_bundle ? (const void *)linked : output;
  buffer_add(&key, (const void *)&home, sizeof home);
  buffer_add_string(&key, section->name);
  return (Plan **)map_slot(&adoption->linked_plans, key.data, key.size);
}

static Plan *find_home(Adoption *adoption, const Section *section, bool is_solitary) {
  Layout *layout = adoption->layout;
  const Link *link = layout->link;
  bool is_common = section->marks & SECTION_COMMON;
  bool is_unique = !is_common && (is_solitary || link->options.unique_orphans ||
                                  is_unique_section(link, section));
  const char *name = is_common ? ".bss" : section->name;
  if (section->synthetic && (equal_strings(name, ".dynbss") || equal_strings(name, ".dynsbss")))
    name = ".bss";
  if (section->synthetic && ends_with(name, ".iplt") && section->type != SHT_PROGBITS)
    name = section->type == SHT_RELA ? ".rela.dyn" : ".rel.dyn";

  Plan **slot = NULL;
  Plan *plan = NULL;
  if (is_common)
    plan = find_plan(layout, name);
  else if (!is_unique && is_relocatable(link) && (section->flags & SHF_LINK_ORDER))
    plan = *(slot = linked_slot(adoption, section));
  else if (!is_unique)
    plan = namesake(layout, section, name);
  if (plan)
    return plan;

  plan = new_plan(layout, name, NULL);
  plan->output.is_bundle = is_solitary;
  if (slot)
    *slot = plan;
  else if (!is_unique)
    register_plan(layout, plan);
  if (is_relocatable(link) || !(section->flags & SHF_ALLOC))
    plan->address = number_expr(0);
  u32 kind = section_kind(section);
  if (map_get(&adoption->writable_names, name, strlen(name)))
    kind |= KIND_WRITABLE;
  if (is_common)
    insert_step_before(&layout->steps, &plan->step);
  else
    insert_plan(adoption, plan, section, kind);
  return plan;
}

static void report_orphan(const Link *link, const Section *section) {
  const char *file = section->file->elf.name;
  if (link->options.orphan_handling == ORPHANS_ERROR)
    report_error("unplaced orphan section `%s' from `%s'", section->name, file);
  else if (link->options.orphan_handling == ORPHANS_WARN)
    report_warning("orphan section `%s' from `%s' being placed in section `%s'", section->name,
                   file, section->output->name);
}

// A new output section would come right after the latest of its class.
static Plan *open_bundle(const Adoption *adoption, const Section *section) {
  Plan *plan = adoption->latest[classify(adoption, section, section_kind(section))];
  return plan && plan->output.is_bundle && plan->output.type == section->type ? plan : NULL;
}

static void adopt(Adoption *adoption, Section *section, bool is_solitary) {
  Layout *layout = adoption->layout;
  Plan *plan = is_solitary ? open_bundle(adoption, section) : NULL;
  plan = plan ? plan : find_home(adoption, section, is_solitary);
  if (!plan->orphans)
    plan->orphans = add_rule(layout, plan, STEP_INPUTS, NULL);
  VEC_PUSH(plan->orphans->members, section);
  plan->orphans->flags |= section->flags;
  section->output = &plan->output;

  Makeup before = plan->makeup;
  add_to_makeup(&plan->makeup, section);
  if (!section->synthetic)
    add_to_makeup(&plan->lasting_makeup, section);
  // A note that opens one of the script's sections may lengthen the run.
  if (section->type == SHT_NOTE && !plan->first_member &&
      plan != adoption->latest_notes[section->alignment_log2])
    memset((void *)adoption->latest_notes, 0, sizeof adoption->latest_notes);
  plan->first_member = plan->first_member ? plan->first_member : section;
  open_plan(layout, plan, NULL);
  if (memcmp(&before, &plan->makeup, sizeof(Makeup)) != 0)
    describe_output(layout, plan);

  if (section->synthetic)
    VEC_PUSH(layout->unreported_orphans, section);
  else if (!(section->marks & SECTION_COMMON))
    report_orphan(layout->link, section);
}

// GNU ld makes the interpreter first, and these after the loader's tables.
static int lateness(const Section *section) {
  if (equal_strings(section->name, ".interp"))
    return -1;
  return equal_strings(section->name, ".eh_frame_hdr") ? 2 : section->type == SHT_NOTE;
}

static int compare_lateness(const void *a, const void *b, UNUSED const void *context) {
  return lateness(*(Section *const *)a) - lateness(*(Section *const *)b);
}

static void order_own_orphans(const Link *link, const SectionVec *orphans) {
  u32 first = 0;
  while (first < orphans->count && orphans->items[first]->file != link->internal)
    first++;
  u32 end = first;
  while (end < orphans->count && orphans->items[end]->file == link->internal)
    end++;
  sort(orphans->items + first, end - first, sizeof(Section *), compare_lateness, NULL);
}

void place_orphans(Layout *layout, const SectionVec *orphans) {
  Adoption adoption = {.layout = layout};
  for (u32 i = 0; i < CLASS_COUNT; i++)
    if (models[i].name)
      adoption.models[i] = find_plan(layout, models[i].name);

  if (layout->link->is_dynamic)
    order_own_orphans(layout->link, orphans);

  // One writable section makes all of its name data.
  bool relocatable = is_relocatable(layout->link);
  bool has_commons = false;
  VEC_FOR_EACH (orphan, *orphans) {
    const char *name = (*orphan)->name;
    has_commons |= ((*orphan)->marks & SECTION_COMMON) != 0;
    if (!relocatable && ((*orphan)->flags & SHF_WRITE) && (*orphan)->type != SHT_NOBITS)
      *map_slot(&adoption.writable_names, name, strlen(name)) = *orphan;
  }

  if (has_commons)
    order_commons(layout->link, &(SectionVec){orphans->items, orphans->count, orphans->capacity});

  // Under -r the place of a section that follows another depends on that one's. A table that will
  // probably stay empty must not decide the place of other sections.
  SectionVec followers = {0};
  const bool *solitary = find_solitary(layout, orphans);
  VEC_FOR_EACH (orphan, *orphans) {
    if (orphan + PREFETCH_DISTANCE < orphans->items + orphans->count)
      prefetch_range(orphan[PREFETCH_DISTANCE], sizeof(Section));
    const Section *linked =
        relocatable && ((*orphan)->flags & SHF_LINK_ORDER) ? linked_section(*orphan) : NULL;
    if ((linked && !linked->output) || is_linker_mark(*orphan) ||
        ((*orphan)->synthetic && !(*orphan)->size && !has_tables(layout->link)))
      VEC_PUSH(followers, *orphan);
    else
      adopt(&adoption, *orphan, solitary && solitary[orphan - orphans->items]);
  }
  VEC_FOR_EACH (follower, followers) {
    adopt(&adoption, *follower, false);
  }
}

void report_synthetic_orphans(Layout *layout) {
  VEC_FOR_EACH (orphan, layout->unreported_orphans) {
    if (!is_absent(*orphan) && !is_linker_mark(*orphan))
      report_orphan(layout->link, *orphan);
  }
}
