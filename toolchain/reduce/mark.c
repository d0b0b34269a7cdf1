// --gc-sections: keeps only the sections that a root reaches.
//
// A section reaches what its relocations name, the rest of its group, the SHF_LINK_ORDER sections
// that follow it, and what its unwind records name, so an exception table lives only through its
// function. Debug data reaches nothing; it stays if any of its file's program does.
//
// Marking goes in rounds. Each task walks depth first for a while and leaves what it did not get to
// for the next round, which spreads the work without a shared queue. Two threads may both visit a
// section; that is harmless and rare, and cheaper than a locked instruction for each.
//
// Every step from a relocation to a symbol, its section and their relocations misses the cache. So
// a batch takes each step together, after prefetching for all of it.
#include "reduce/mark.h"

#include "model/target.h"
#include "reduce/reduce.h"

enum { REACHED = 1, UNREACHED = 2 }; // values of `live` while marking
enum { BATCH_SIZE = 32, BATCHES_PER_TASK = 64, TASKS_PER_THREAD = 16, SYMBOLS_PER_TASK = 8192 };

// The sections of one name, which __start_NAME and __stop_NAME keep.
typedef struct {
  SectionVec sections;
  bool is_reached;
} Namesakes;

typedef struct {
  _Alignas(64) SectionVec pending; // referred to, and perhaps reached before
  SymbolVec symbols;
  SectionVec named; // like C identifiers
  SymbolVec roots;
  Map *reasons; // with --why-live, which walks on one thread
  Reason step;  // the one being taken, if `reasons`
} Walker;

typedef struct {
  Link *link;
  Walker *walkers;        // per thread
  SectionVec **followers; // per file and section index; NULL for a file that has none
  u8 *is_followed;        // per symbol id
  Map namesakes;
  SectionVec frontier;
  bool explains;
  Map reasons;
} Marker;

static void record_reason(Walker *walker, const Section *section) {
  if (section->live != UNREACHED || map_get(walker->reasons, &section, sizeof(const Section *)))
    return;
  Reason *reason = duplicate(&walker->step, sizeof(Reason));
  reason->section = section;
  *map_slot(walker->reasons, &reason->section, sizeof(const Section *)) = reason;
}

ALWAYS_INLINE void reach(Walker *walker, Section *section) {
  if (!section)
    return;
  __builtin_prefetch(&section->live);
  VEC_PUSH(walker->pending, section);
  if (UNLIKELY(walker->reasons))
    record_reason(walker, section);
}

static void reach_bounded(Marker *marker, Walker *walker, const Symbol *symbol) {
  const char *name = starts_with(symbol->name, "__start_")  ? symbol->name + strlen("__start_")
                     : starts_with(symbol->name, "__stop_") ? symbol->name + strlen("__stop_")
                                                            : "";
  Namesakes *namesakes = map_get(&marker->namesakes, name, strlen(name));
  if (!namesakes || ATOMIC_LOAD(&namesakes->is_reached))
    return;
  ATOMIC_STORE(&namesakes->is_reached, true);
  VEC_FOR_EACH (section, namesakes->sections) {
    reach(walker, *section);
  }
}

// A relocatable link leaves the bounds undefined, for the final link to fill in.
ALWAYS_INLINE void reach_symbol(Marker *marker, Walker *walker, const Symbol *symbol) {
  walker->step.symbol = symbol;
  reach(walker, symbol->section);
  if (UNLIKELY(symbol->flags & SYMBOL_START_STOP || symbol->state < SYMBOL_SHARED))
    reach_bounded(marker, walker, symbol);
  walker->step.symbol = NULL;
}

ALWAYS_INLINE void follow_global(Marker *marker, Walker *walker, u32 id) {
  if (ATOMIC_LOAD(&marker->is_followed[id]))
    return;
  ATOMIC_STORE(&marker->is_followed[id], 1);
  Symbol *symbol = &marker->link->symbols[id];
  __builtin_prefetch(symbol);
  if (UNLIKELY(walker->reasons))
    reach_symbol(marker, walker, symbol);
  else
    VEC_PUSH(walker->symbols, symbol);
}

// A symbol that does not exist is left for the scan to refuse.
static void follow_relocs(Marker *marker, Walker *walker, const File *file, const ElfReloc *relocs,
                          u32 count) {
  const u32 first_global = file->elf.first_global;
  const u32 global_count = file->elf.symbol_count - first_global;
  const u32 *ids = file->symbol_ids;
  u32 last_section = 0;
  for (const ElfReloc *reloc = relocs; reloc < relocs + count; reloc++) {
    u32 index = reloc->symbol;
    __builtin_prefetch(reloc + 16);
    if (index - first_global < global_count) {
      follow_global(marker, walker, ids[index - first_global]);
    } else if (index && index < first_global) {
      u32 section = elf_symbol_section(&file->elf, index);
      if (section != last_section)
        reach(walker, file->section_by_index[section]);
      last_section = section;
    }
  }
}

// Where code may shrink, nearly all of an FDE's relocations measure its own function: the length,
// and the narrow steps between rows.
static void follow_fde(Marker *marker, Walker *walker, const File *file, const FrameRecord *fde) {
  const RelocTable *table = marker->link->target->table;
  const ElfReloc *relocs = fde->section->relocs + fde->first_reloc;
  for (u32 i = 1; i < fde->reloc_count; i++) {
    const RelocInfo *info =
        &table->relocs[relocs[i].type < table->reloc_count ? relocs[i].type : 0];
    if (info->source != SOURCE_LABEL || (info->size >= 4 && relocs[i].offset != relocs->offset + 4))
      follow_relocs(marker, walker, file, relocs + i, 1);
  }
}

static void visit(Marker *marker, Walker *walker, const Section *section) {
  const File *file = section->file;
  walker->step.from = section;
  walker->step.relation = "is referred to by";
  if (section->reloc_count && !(section->marks & SECTION_EH_FRAME) &&
      (section->marks & (SECTION_DEBUG | SECTION_KEEP)) != SECTION_DEBUG)
    follow_relocs(marker, walker, file, section->relocs, section->reloc_count);

  walker->step.relation = "is needed to unwind";
  for (u32 i = 0; i < section->fde_count; i++) {
    const FrameRecord *fde = &file->frames->fdes.items[section->first_fde + i];
    const FrameRecord *cie = &file->frames->cies.items[fde->cie];
    follow_fde(marker, walker, file, fde);
    if (cie->reloc_count)
      follow_relocs(marker, walker, file, cie->section->relocs + cie->first_reloc,
                    cie->reloc_count);
  }

  // Members reach the group's leader and it reaches them all, so a large group takes linear time.
  if (section->marks & SECTION_HAS_SIBLINGS) {
    const Group *group = &file->groups.items[section->group - 1];
    walker->step.relation = "is in one group with";
    for (u32 i = 0, is_leader = false; i < group->member_count; i++) {
      Section *member = file->section_by_index[get32(group->members + 4 * (size_t)i)];
      if (!member || !ATOMIC_LOAD(&member->live) || member->marks & SECTION_EH_FRAME)
        continue;
      reach(walker, member);
      is_leader |= member == section;
      if (!is_leader)
        break;
    }
  }

  if (marker->followers[file->rank]) {
    walker->step.relation = "is linked to";
    VEC_FOR_EACH (follower, marker->followers[file->rank][section->index]) {
      reach(walker, *follower);
    }
  }
}

// Code that may shrink has a relocation and a symbol even for a jump within a function.
static void prefetch_labels(const Section *section) {
  const ElfFile *elf = &section->file->elf;
  for (u32 i = 0; i < MIN(section->reloc_count, 32); i++) {
    u32 index = section->relocs[i].symbol;
    __builtin_prefetch(elf->symbols + (index < elf->first_global ? index : 0));
  }
  if (section->fde_count) {
    const FrameRecord *fde = &section->file->frames->fdes.items[section->first_fde];
    for (u32 i = 0; i < MIN(fde->reloc_count, 16); i += 2)
      __builtin_prefetch(fde->section->relocs + fde->first_reloc + i);
  }
}

static void visit_batch(Marker *marker, Walker *walker, Section *const *candidates, u32 count) {
  Section *batch[BATCH_SIZE];
  u32 size = 0;
  for (u32 i = 0; i < count; i++) {
    Section *section = candidates[i];
    if (ATOMIC_LOAD(&section->live) != UNREACHED)
      continue;
    ATOMIC_STORE(&section->live, REACHED);
    __builtin_prefetch(&section->relocs);
    __builtin_prefetch(&section->fde_count);
    batch[size++] = section;
  }
  for (u32 i = 0; i < size; i++) {
    const Section *section = batch[i];
    for (u32 ahead = 0; ahead < MIN(section->reloc_count, 16); ahead += 2)
      __builtin_prefetch(section->relocs + ahead);
    if (section->fde_count)
      __builtin_prefetch(&section->file->frames->fdes.items[section->first_fde]);
  }
  for (u32 i = 0; marker->link->target->shrinks && i < size; i++)
    prefetch_labels(batch[i]);
  for (u32 i = 0; i < size; i++)
    visit(marker, walker, batch[i]);
  VEC_FOR_EACH (symbol, walker->symbols) {
    reach_symbol(marker, walker, *symbol);
  }
  walker->symbols.count = 0;
}

static void walk(void *context, u32 begin, u32 end) {
  Marker *marker = context;
  Walker *walker = &marker->walkers[thread_index()];
  u32 floor = walker->pending.count;
  for (u32 i = begin; i < end; i += BATCH_SIZE)
    visit_batch(marker, walker, marker->frontier.items + i, MIN(end - i, BATCH_SIZE));
  u32 budget = marker->explains ? 0 : thread_count() > 1 ? BATCHES_PER_TASK : UINT32_MAX;
  for (; budget && walker->pending.count > floor; budget--) {
    u32 count = MIN(walker->pending.count - floor, BATCH_SIZE);
    walker->pending.count -= count;
    visit_batch(marker, walker, walker->pending.items + walker->pending.count, count);
  }
}

static void mark_reachable(Marker *marker) {
  for (;;) {
    marker->frontier.count = 0;
    for (u32 i = 0; i < thread_count(); i++) {
      VEC_FOR_EACH (section, marker->walkers[i].pending) {
        VEC_PUSH(marker->frontier, *section);
      }
      marker->walkers[i].pending.count = 0;
    }
    u32 count = marker->frontier.count;
    if (!count)
      return;
    u32 grain = marker->explains ? count : BATCH_SIZE + count / (TASKS_PER_THREAD * thread_count());
    parallel_ranges(count, grain, walk, marker);
  }
}

// ---- Roots ----

// Why the section is a root, or NULL.
static const char *root_section_reason(const Link *link, const Section *section) {
  if (section->marks & SECTION_KEEP)
    return "is kept by the linker script";
  if (section->flags & SHF_GNU_RETAIN)
    return "is marked to be retained";
  if (section->type == SHT_NOTE && !section->group && !(section->flags & SHF_LINK_ORDER))
    return "is a note";
  if (link->options.kind == OUTPUT_RELOCATABLE &&
      (section->type == SHT_INIT_ARRAY || section->type == SHT_FINI_ARRAY ||
       section->type == SHT_PREINIT_ARRAY))
    return "lists constructors or destructors";
  return NULL;
}

static void add_follower(Marker *marker, const File *file, Section *section) {
  const Section *leader = linked_section(section);
  if (!leader)
    return;
  if (!marker->followers[file->rank])
    marker->followers[file->rank] = NEW_ARRAY(SectionVec, file->elf.section_count);
  VEC_PUSH(marker->followers[file->rank][leader->index], section);
}

static void prepare_file(void *context, u32 index) {
  Marker *marker = context;
  Walker *walker = &marker->walkers[thread_index()];
  const File *file = marker->link->objects.items[index];
  if (file->kind == FILE_INTERNAL)
    return;
  VEC_FOR_EACH (item, file->sections) {
    Section *section = *item;
    if (!section->live || (file->has_sframe && equal_strings(section->name, ".sframe")))
      continue;
    section->live = UNREACHED;
    if (UNLIKELY(section->flags & SHF_LINK_ORDER))
      add_follower(marker, file, section);
    if (section->marks & SECTION_UNDOTTED)
      VEC_PUSH(walker->named, section);
    walker->step.relation = root_section_reason(marker->link, section);
    if (walker->step.relation)
      reach(walker, section);
  }
}

static void index_namesakes(Marker *marker) {
  if (marker->link->options.z.start_stop_gc)
    return;
  for (u32 i = 0; i < thread_count(); i++) {
    VEC_FOR_EACH (section, marker->walkers[i].named) {
      const char *name = (*section)->name;
      if (!is_c_identifier(name))
        continue;
      Namesakes **namesakes = (Namesakes **)map_slot(&marker->namesakes, name, strlen(name));
      if (!*namesakes)
        *namesakes = NEW(Namesakes);
      VEC_PUSH((*namesakes)->sections, *section);
    }
  }
}

static bool is_visible(const Symbol *symbol) {
  u8 visibility = symbol_visibility(symbol);
  return symbol_is_defined(symbol) && !(symbol->flags & SYMBOL_FORCED_LOCAL) &&
         (visibility == STV_DEFAULT || visibility == STV_PROTECTED);
}

static void find_root_symbols(void *context, u32 begin, u32 end) {
  Marker *marker = context;
  const Link *link = marker->link;
  Walker *walker = &marker->walkers[thread_index()];
  for (Symbol *symbol = link->symbols + begin; symbol < link->symbols + end; symbol++)
    if (symbol->flags & (SYMBOL_ROOT | SYMBOL_EXPORTED) ||
        (link->options.gc_keep_exported && is_visible(symbol)))
      VEC_PUSH(walker->roots, symbol);
}

static int compare_names(const void *a, const void *b, UNUSED const void *context) {
  return strcmp((*(Symbol *const *)a)->name, (*(Symbol *const *)b)->name);
}

static void reach_root(Marker *marker, const Symbol *symbol, const char *reason) {
  marker->walkers->step.relation = reason;
  if (symbol)
    reach_symbol(marker, marker->walkers, symbol);
}

static void reach_root_symbols(Marker *marker) {
  const Link *link = marker->link;
  reach_root(marker, link->entry, "is the entry point");
  if (link->options.kind != OUTPUT_RELOCATABLE) {
    reach_root(marker, find_symbol(link, link->options.init), "is the -init function");
    reach_root(marker, find_symbol(link, link->options.fini), "is the -fini function");
  }
  u32 limit = symbol_id_limit(link);
  parallel_ranges(limit, marker->explains ? limit + 1 : SYMBOLS_PER_TASK, find_root_symbols,
                  marker);
  for (u32 i = 0; i < thread_count(); i++) {
    SymbolVec *roots = &marker->walkers[i].roots;
    if (marker->explains)
      sort(roots->items, roots->count, sizeof(Symbol *), compare_names, NULL);
    VEC_FOR_EACH (symbol, *roots) {
      reach_root(marker, *symbol,
                 (*symbol)->flags & SYMBOL_ROOT ? "is named by an option or a script"
                                                : "is exported");
    }
  }
}

// ---- Sweeping ----

// Debug data, or something like .comment.
static bool describes_file(const Section *section) {
  return section->marks & SECTION_DEBUG || (!(section->flags & SHF_ALLOC) && !section->reloc_count);
}

// With link-time optimisation, the debug data of one file refers to that of others.
static bool shares_debug_data(const Link *link, const File *file) {
  for (u32 i = file->elf.first_global; i < file->elf.symbol_count; i++) {
    const Section *section = file->section_by_index[elf_symbol_section(&file->elf, i)];
    if (section && section->marks & SECTION_DEBUG &&
        global_symbol(link, file, i)->flags & SYMBOL_STRONG)
      return true;
  }
  return false;
}

static bool contributes(const Link *link, const File *file) {
  VEC_FOR_EACH (item, file->sections) {
    const Section *section = *item;
    if (section->live == REACHED && section->flags & SHF_ALLOC && section->type != SHT_NOTE &&
        !(section->marks & SECTION_EH_FRAME) && !equal_strings(section->name, ".sframe"))
      return true;
  }
  return shares_debug_data(link, file);
}

static void keep_descriptive_groups(const File *file) {
  VEC_FOR_EACH (group, file->groups) {
    u32 count = 0;
    for (; group->kept && count < group->member_count; count++) {
      const Section *member = file->section_by_index[get32(group->members + 4 * (size_t)count)];
      if (member && !describes_file(member))
        break;
    }
    for (u32 i = 0; count == group->member_count && i < count; i++) {
      Section *member = file->section_by_index[get32(group->members + 4 * (size_t)i)];
      if (member && member->live)
        member->live = REACHED;
    }
  }
}

// With --gdwarf-sections, .debug_line.text.f describes only .text.f. `code` has the file's
// sections by name once they are needed.
static bool describes_dead_code(const Section *section, Map *code) {
  const char *name = section->marks & SECTION_DEBUG ? strchr(section->name + 1, '.') : NULL;
  if (!name)
    return false;
  if (!code->count) {
    VEC_FOR_EACH (other, section->file->sections) {
      void **slot = map_slot(code, (*other)->name, strlen((*other)->name));
      if (!*slot || (*other)->live == REACHED)
        *slot = *other;
    }
  }
  const Section *described = map_get(code, name, strlen(name));
  return described && described->flags & SHF_EXECINSTR && described->live != REACHED;
}

static void report_removal(const Link *link, const Section *section) {
  const File *file = section->file;
  const char *name = section->name;
  if (section->group)
    name = format_string("%s[%s]", name,
                         link->symbols[file->groups.items[section->group - 1].signature].name);
  report_note("removing unused section '%s' in file '%s'", name, file->elf.name);
}

static void sweep_file(Link *link, File *file) {
  if (file->kind == FILE_INTERNAL)
    return;
  bool is_described = contributes(link, file), groups_are_settled = false;
  Map code = {0};
  VEC_FOR_EACH (item, file->sections) {
    Section *section = *item;
    if (section->live == UNREACHED && is_described && describes_file(section)) {
      if (!section->group && !(section->flags & SHF_LINK_ORDER)) {
        if (!describes_dead_code(section, &code))
          section->live = REACHED;
      } else if (!groups_are_settled) {
        keep_descriptive_groups(file);
        groups_are_settled = true;
      }
    }
    if (section->live != UNREACHED)
      continue;
    section->live = false;
    if (link->options.print_gc_sections && section->input_size)
      report_removal(link, section);
  }
}

static bool names_a_root(const Link *link) {
  if (link->options.gc_keep_exported || (link->entry && symbol_is_defined(link->entry)))
    return true;
  for (u32 id = 0, limit = symbol_id_limit(link); id < limit; id++)
    if (link->symbols[id].flags & SYMBOL_ROOT && symbol_is_defined(&link->symbols[id]))
      return true;
  return false;
}

void collect_garbage(Link *link) {
  Marker marker = {.link = link, .explains = link->options.why_live.count};
  if (link->options.gc_sections) {
    if (link->options.kind == OUTPUT_RELOCATABLE && !names_a_root(link))
      fatal("--gc-sections requires a defined symbol root specified by -e or -u");
    Walker walkers[MAX_THREADS];
    memset(walkers, 0, thread_count() * sizeof(Walker));
    marker.walkers = walkers;
    marker.is_followed = NEW_ARRAY(u8, symbol_id_limit(link));
    marker.followers = NEW_ARRAY(SectionVec *, link->objects.count);
    if (marker.explains) {
      walkers[0].reasons = &marker.reasons;
      for (u32 i = 0; i < link->objects.count; i++)
        prepare_file(&marker, i);
    } else {
      parallel_for(link->objects.count, prepare_file, &marker);
    }
    index_namesakes(&marker);
    reach_root_symbols(&marker);
    mark_reachable(&marker);
    for_each_object(link, sweep_file);
  }
  if (marker.explains)
    print_why_live(link, &marker.reasons);
}
