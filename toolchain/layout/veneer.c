// Placing veneers: thunks for branches that cannot reach, and the cures for errata.
//
// Veneers gather in islands. An island is the tail of an input section, led by a jump over it for
// code that runs on into the next section, and serves only its own output section, since others may
// be overlaid or freed. Islands only ever grow, so the rounds of layout come to an end. An island
// goes at the end of its output section if that is near enough, where it moves little else; any
// other grows by whole pages, so that no further code slides onto the end of a page.
#include "model/veneer.h"
#include "layout/layout.h"
#include "model/target.h"

// From this round on every island grows by whole pages.
enum { PATIENT_ROUNDS = 4 };

typedef enum { VENEER_THUNK, VENEER_LANDING, VENEER_MOVED } VeneerKind;

typedef struct Veneer {
  VeneerKind kind;
  u32 size;
  Section *host;
  u64 offset;
  // The branch that first needed it, or the instruction that it holds.
  Section *section;
  const ElfReloc *reloc;
  u64 moved_from;
  struct Veneer *landing; // for a thunk, the pad that it enters through, or NULL
  u64 goal;               // in the current layout
  const char *erratum;
} Veneer;

typedef struct {
  Patch patch;
  Veneer *veneer; // NULL while it is mended in place
} Cure;

// What was added to one input section; its Edits.context.
typedef struct {
  Section *section;
  VEC(Veneer *) island;
  u64 end; // of the island, without padding
  VEC(Cure) cures;
  Map cured; // the set of patches in `cures`
} Tail;

typedef struct Islands {
  VEC(Tail *) hosts;
  VEC(Veneer *) thunks;
  bool grew;
  bool searched_everywhere; // for the errata that do not depend on addresses
} Islands;

static const VeneerOps *ops_of(const Link *link) {
  return link->target->veneers;
}

static u64 distance(u64 a, u64 b) {
  return (i64)(a - b) < 0 ? b - a : a - b;
}

static u64 veneer_address(const Veneer *veneer) {
  return veneer->host->address + veneer->offset;
}

static bool holds_code(const Section *section) {
  return (section->flags & SHF_EXECINSTR) && section->data && section->size && !section->leader &&
         !section->merge && !section->synthetic;
}

static bool is_loaded_code(const OutputSection *output) {
  return (output->flags & SHF_ALLOC) && (output->flags & SHF_EXECINSTR) &&
         output->type != SHT_NOBITS && output->size;
}

// How many members start at or before the address.
static u32 members_up_to(const OutputSection *output, u64 address) {
  return BISECT(at, output->members.count, output->members.items[at]->address <= address);
}

// ---- Writing ----

static void write_checked_jump(const Link *link, const Veneer *veneer, u8 *out, u64 place,
                               u64 goal) {
  if (distance(place, goal) >= ops_of(link)->reach)
    report_error("%s: no room for a veneer within a branch's reach; split the section",
                 describe_place(link, veneer->section,
                                veneer->erratum ? veneer->moved_from : veneer->reloc->offset));
  ops_of(link)->write_jump(out, place, goal);
}

// Another thread writes the section that it comes from, so the instruction is relocated afresh.
static void write_moved_instruction(const Link *link, const Veneer *veneer, u8 *out) {
  const Section *section = veneer->section;
  u32 size = ops_of(link)->instruction_size;
  u8 surroundings[64] = {0};
  u8 *instruction = surroundings + sizeof surroundings / 2;
  memcpy(instruction, section->data + veneer->moved_from, size);
  if (veneer->reloc) {
    u32 index = (u32)(veneer->reloc - section->relocs);
    Window window = {index, index + 1, veneer->moved_from, veneer->moved_from + size, instruction};
    link->target->table->apply(link, section, &window);
  }
  memcpy(out, instruction, size);
}

static void write_veneer(const Link *link, const Veneer *veneer, u8 *out) {
  const VeneerOps *ops = ops_of(link);
  u32 step = ops->instruction_size;
  u64 place = veneer_address(veneer);
  switch (veneer->kind) {
  case VENEER_THUNK:
    ops->write_thunk(out, veneer->size, place,
                     veneer->landing ? veneer_address(veneer->landing) : veneer->goal);
    break;
  case VENEER_LANDING:
    put_bytes(out, step, ops->landing_instruction);
    write_checked_jump(link, veneer, out + step, place + step, veneer->goal);
    break;
  case VENEER_MOVED:
    write_moved_instruction(link, veneer, out);
    write_checked_jump(link, veneer, out + step, place + step,
                       veneer->section->address + veneer->moved_from + step);
    break;
  }
}

static void finish_section(const Link *link, const Section *section, u8 *out) {
  const VeneerOps *ops = ops_of(link);
  const Tail *tail = section->edits->context;
  VEC_FOR_EACH (cure, tail->cures) {
    u64 offset = cure->patch.offset;
    if (cure->veneer)
      ops->write_jump(out + offset, section->address + offset, veneer_address(cure->veneer));
    else
      ops->mend_in_place(link, &cure->patch, out);
  }
  if (!tail->island.count)
    return;
  u64 start = align_up(section->input_size, ops->instruction_size);
  ops->write_jump(out + start, start, section->size);
  VEC_FOR_EACH (veneer, tail->island)
    write_veneer(link, *veneer, out + (*veneer)->offset);
}

// ---- Islands ----

static Islands *islands_of(Link *link) {
  if (!link->veneers) {
    link->veneers = NEW(Veneers);
    link->veneers->islands = NEW(Islands);
  }
  return link->veneers->islands;
}

static Tail *tail_of(Section *section) {
  Edits *edits = section_edits(section);
  if (!edits->context) {
    Tail *tail = edits->context = NEW(Tail);
    tail->section = section;
    edits->finish = finish_section;
  }
  return edits->context;
}

static u64 end_address(const Section *section) {
  return section->address + section->size;
}

static bool can_host(const Link *link, const Section *section) {
  return holds_code(section) && 1ULL << section->alignment_log2 >= ops_of(link)->instruction_size;
}

// The member of `user`'s output section whose tail will hold a veneer that must be near `address`.
// A quarter of the reach is left for islands to grow.
static Section *choose_host(Link *link, Section *user, u64 address) {
  const OutputSection *output = user->output;
  u64 reach = ops_of(link)->reach / 4 * 3;
  u64 group_size = distance((u64)link->options.stub_group_size, 0);
  if (group_size > 1)
    reach = MIN(reach, group_size);
  VEC_FOR_EACH (tail, islands_of(link)->hosts) {
    Section *host = (*tail)->section;
    if (host->output == output && distance(end_address(host), address) < reach)
      return host;
  }
  Section *nearest = user;
  for (u32 i = members_up_to(output, address + reach); i--;) {
    Section *host = output->members.items[i];
    if (!can_host(link, host))
      continue;
    if (distance(end_address(host), address) < reach)
      return host;
    if (distance(end_address(host), address) < distance(end_address(nearest), address))
      nearest = host;
    if (end_address(host) < address)
      break;
  }
  return nearest;
}

static Veneer *add_veneer(Link *link, Section *host, Veneer fields) {
  Islands *islands = islands_of(link);
  Tail *tail = tail_of(host);
  u32 step = ops_of(link)->instruction_size;
  if (!tail->island.count) {
    VEC_PUSH(islands->hosts, tail);
    tail->end = align_up(host->input_size, step) + step;
  }
  Veneer *veneer = duplicate(&fields, sizeof fields);
  veneer->host = host;
  veneer->offset = tail->end;
  tail->end += veneer->size;
  VEC_PUSH(tail->island, veneer);
  islands->grew = true;
  return veneer;
}

static bool has_code_after(const Section *section) {
  const SectionVec *members = &section->output->members;
  for (u32 i = members->count; i && members->items[i - 1] != section; i--)
    if (holds_code(members->items[i - 1]))
      return true;
  return false;
}

static void size_islands(Link *link, u32 round) {
  const VeneerOps *ops = ops_of(link);
  bool minds_pages = ops->errata_scope(link) & ERRATA_AT_PAGE_ENDS;
  VEC_FOR_EACH (each, link->veneers->islands->hosts) {
    Tail *tail = *each;
    Section *host = tail->section;
    tail->end = align_up(host->input_size, ops->instruction_size) + ops->instruction_size;
    VEC_FOR_EACH (veneer, tail->island) {
      (*veneer)->offset = tail->end;
      tail->end += (*veneer)->size;
    }
    if (tail->end <= host->size)
      continue;
    if (minds_pages && (round >= PATIENT_ROUNDS || has_code_after(host)))
      host->size = align_up(host->size + align_up(tail->end - host->size, ops->page_size),
                            ops->instruction_size);
    else
      host->size = tail->end;
  }
}

// ---- Thunks ----

typedef struct {
  Section *section;
  const ElfReloc *reloc;
  u64 goal;
} Branch;

typedef VEC(Branch) BranchVec;

// One pass over the members or the pages of an output section, with a result for each range.
enum { SEARCH_GRAIN = 512 };

typedef struct {
  const Link *link;
  const OutputSection *output;
  BranchVec *branches;
  PatchVec *patches;
} Search;

static u32 range_count(u32 count) {
  return count / SEARCH_GRAIN + 1;
}

static u64 goal_of(const Site *site) {
  return site_call_address(site) + site->addend;
}

// In most links any branch to an address in the image reaches it, and no relocation is looked at.
static bool may_need_thunks(const Link *link) {
  if (link->needs & LINK_HAS_FAR_BRANCHES)
    return true;
  u64 low = ~0ULL, high = 0;
  VEC_FOR_EACH (output, link->outputs) {
    if (((*output)->flags & SHF_ALLOC) && (*output)->size) {
      low = MIN(low, (*output)->address);
      high = MAX(high, (*output)->address + (*output)->size);
    }
  }
  VEC_FOR_EACH (symbol, link->linker_symbols) {
    if ((*symbol)->section) {
      low = MIN(low, symbol_definition_address(*symbol));
      high = MAX(high, symbol_definition_address(*symbol));
    }
  }
  return low < high && high - low >= ops_of(link)->reach / 2;
}

// A thunk changes registers that only a call to a function, or to another section, gives up.
static bool allows_thunk(const Site *site) {
  const File *file = site->section->file;
  u64 offset;
  return !(site->traits & TRAIT_DISCARDED) &&
         (file->elf.symbols[site->reloc->symbol].type == STT_FUNC ||
          (site->traits & (TRAIT_PREEMPTIBLE | TRAIT_IFUNC)) ||
          reloc_symbol_section(site->link, file, site->reloc, &offset) != site->section);
}

static void find_far_branches(void *context, u32 begin, u32 end) {
  const Search *search = context;
  const RelocTable *table = search->link->target->table;
  for (u32 i = begin; i < end; i++) {
    Section *section = search->output->members.items[i];
    for (u32 j = 0; holds_code(section) && j < section->reloc_count; j++) {
      const ElfReloc *reloc = &section->relocs[j];
      u8 rule = chosen_rule(section, reloc);
      j += table->rules[rule].eat;
      if (rule || !(table->relocs[reloc->type].flags & RELOC_THUNK))
        continue;
      Site site = site_at(search->link, section, reloc);
      u64 goal = goal_of(&site);
      if (!reloc_fits(&table->relocs[reloc->type], goal - site.place) &&
          goal % ops_of(search->link)->instruction_size == 0 && allows_thunk(&site) &&
          !find_thunk(&site))
        VEC_PUSH(search->branches[begin / SEARCH_GRAIN], (Branch){section, reloc, goal});
    }
  }
}

// Returns NULL if a thunk may jump straight to the goal.
static Veneer *add_landing(Link *link, const Branch *branch) {
  const VeneerOps *ops = ops_of(link);
  Site site = site_at(link, branch->section, branch->reloc);
  Section *near = branch->section;
  const u8 *code = NULL;
  if (!(site.traits & (TRAIT_PREEMPTIBLE | TRAIT_IFUNC))) {
    u64 offset;
    near = reloc_symbol_section(link, branch->section->file, branch->reloc, &offset);
    if (near && near->leader)
      near = near->leader;
    if (!near || !holds_code(near))
      return NULL;
    offset = branch->goal - near->address;
    if (offset > near->input_size || near->input_size - offset < ops->instruction_size)
      return NULL;
    code = near->data + offset;
  }
  if (!ops->needs_landing_pad(link, code))
    return NULL;
  return add_veneer(link, choose_host(link, near, branch->goal),
                    (Veneer){VENEER_LANDING, 2 * ops->instruction_size, .section = branch->section,
                             .reloc = branch->reloc, .goal = branch->goal});
}

static int compare_branches(const void *left, const void *right, UNUSED const void *context) {
  const Branch *a = left, *b = right;
  return (a->goal > b->goal) - (a->goal < b->goal);
}

static void add_thunks(Link *link, BranchVec branches) {
  const VeneerOps *ops = ops_of(link);
  sort(branches.items, branches.count, sizeof(Branch), compare_branches, NULL);
  Veneer *last = NULL;
  VEC_FOR_EACH (branch, branches) {
    u64 place = branch->section->address + branch->reloc->offset;
    Section *host = choose_host(link, branch->section, place);
    bool same_goal = last && last->goal == branch->goal;
    // With no host in reach, writing the branch reports it.
    if ((same_goal && last->host == host) || distance(end_address(host), place) >= ops->reach)
      continue;
    Veneer *landing = same_goal ? last->landing : add_landing(link, branch);
    last = add_veneer(link, host,
                      (Veneer){VENEER_THUNK, ops->thunk_size(end_address(host), branch->goal),
                               .section = branch->section, .reloc = branch->reloc,
                               .landing = landing, .goal = branch->goal});
    VEC_PUSH(link->veneers->islands->thunks, last);
  }
}

static void place_thunks(Link *link, const OutputSection *output) {
  u32 count = range_count(output->members.count);
  Search search = {link, output, .branches = NEW_ARRAY(BranchVec, count)};
  parallel_ranges(output->members.count, SEARCH_GRAIN, find_far_branches, &search);
  for (u32 i = 1; i < count; i++)
    VEC_FOR_EACH (branch, search.branches[i])
      VEC_PUSH(search.branches[0], *branch);
  add_thunks(link, search.branches[0]);
}

static int compare_thunks(const void *left, const void *right, UNUSED const void *context) {
  const ThunkAddress *a = left, *b = right;
  return (a->goal > b->goal) - (a->goal < b->goal);
}

// Brings the thunks of earlier rounds up to date with the current addresses.
static void index_thunks(Link *link) {
  Veneers *veneers = link->veneers;
  veneers->thunks.count = 0;
  VEC_FOR_EACH (each, veneers->islands->thunks) {
    Veneer *thunk = *each;
    Site site = site_at(link, thunk->section, thunk->reloc);
    u64 entry = thunk->goal = goal_of(&site);
    if (thunk->landing) {
      thunk->landing->goal = thunk->goal;
      entry = veneer_address(thunk->landing);
    }
    u32 size = ops_of(link)->thunk_size(veneer_address(thunk), entry);
    if (size > thunk->size) {
      thunk->size = size;
      veneers->islands->grew = true;
    }
    VEC_PUSH(veneers->thunks,
             (ThunkAddress){thunk->goal, veneer_address(thunk), thunk->host->output});
  }
  sort(veneers->thunks.items, veneers->thunks.count, sizeof(ThunkAddress), compare_thunks, NULL);
}

// ---- Errata ----

static void search_members(void *context, u32 begin, u32 end) {
  const Search *search = context;
  for (u32 i = begin; i < end; i++) {
    Section *section = search->output->members.items[i];
    if (holds_code(section))
      ops_of(search->link)
          ->find_patches(search->link, section, &search->patches[begin / SEARCH_GRAIN]);
  }
}

static void search_page_ends(void *context, u32 begin, u32 end) {
  const Search *search = context;
  const VeneerOps *ops = ops_of(search->link);
  const OutputSection *output = search->output;
  for (u32 i = begin; i < end; i++) {
    u64 page_end = (output->address & -(u64)ops->page_size) + (i + 1ULL) * ops->page_size;
    u32 after = members_up_to(output, page_end - 1);
    Section *section = after ? output->members.items[after - 1] : NULL;
    if (section && holds_code(section) && page_end - section->address <= section->input_size)
      ops->find_page_end_patches(search->link, section, page_end - section->address,
                                 &search->patches[begin / SEARCH_GRAIN]);
  }
}

static void add_cure(Link *link, Patch *patch) {
  if (!ops_of(link)->confirm_patch(link, patch))
    return;
  Tail *tail = tail_of(patch->section);
  const u64 key[] = {patch->offset, patch->in_place ? patch->sequence : ~0ULL};
  void **seen = map_slot(&tail->cured, duplicate(key, sizeof key), sizeof key);
  if (*seen)
    return;
  *seen = tail;
  Veneer *veneer = NULL;
  if (!patch->in_place)
    veneer = add_veneer(
        link, choose_host(link, patch->section, patch->section->address + patch->offset),
        (Veneer){VENEER_MOVED, 2 * ops_of(link)->instruction_size, .section = patch->section,
                 .reloc = patch->reloc, .moved_from = patch->offset, .erratum = patch->erratum});
  VEC_PUSH(tail->cures, (Cure){*patch, veneer});
}

static void cure_errata(Link *link, const OutputSection *output, u32 count, RangeTask *task) {
  Search search = {link, output, .patches = NEW_ARRAY(PatchVec, range_count(count))};
  parallel_ranges(count, SEARCH_GRAIN, task, &search);
  for (u32 i = 0; i < range_count(count); i++)
    VEC_FOR_EACH (patch, search.patches[i])
      add_cure(link, patch);
}

// ---- A round ----

static const char *goal_name(const Link *link, const Veneer *veneer) {
  const File *file = veneer->section->file;
  u32 index = veneer->reloc->symbol;
  return index >= file->elf.first_global ? global_symbol(link, file, index)->name
                                         : symbol_display_name(link, file, index);
}

static void name_veneers(Link *link) {
  Veneers *veneers = link->veneers;
  veneers->symbols.count = 0;
  VEC_FOR_EACH (tail, veneers->islands->hosts) {
    VEC_FOR_EACH (each, (*tail)->island) {
      const Veneer *veneer = *each;
      const char *name;
      if (veneer->erratum)
        name = format_string("__erratum_%s_veneer_%u", veneer->erratum, veneers->symbols.count);
      else
        name = format_string("__%s_%sveneer", goal_name(link, veneer),
                             veneer->kind == VENEER_LANDING ? "bti_" : "");
      VEC_PUSH(veneers->symbols, (VeneerSymbol){name, veneer->host, veneer->offset, veneer->size});
    }
  }
}

bool place_veneers(Link *link, u32 round) {
  const VeneerOps *ops = ops_of(link);
  if (!ops || link->options.kind == OUTPUT_RELOCATABLE)
    return false;
  if (link->veneers) {
    link->veneers->islands->grew = false;
    index_thunks(link);
  }
  bool far = may_need_thunks(link);
  u32 scope = ops->errata_scope(link);
  VEC_FOR_EACH (each, link->outputs) {
    const OutputSection *output = *each;
    if (!is_loaded_code(output))
      continue;
    if (far)
      place_thunks(link, output);
    if ((scope & ERRATA_ANYWHERE) &&
        !(link->veneers && link->veneers->islands->searched_everywhere))
      cure_errata(link, output, output->members.count, search_members);
    u64 pages = (output->address % ops->page_size + output->size) / ops->page_size;
    if ((scope & ERRATA_AT_PAGE_ENDS) && pages)
      cure_errata(link, output, (u32)MIN(pages, 1U << 28), search_page_ends);
  }
  if (scope & ERRATA_ANYWHERE)
    islands_of(link)->searched_everywhere = true;
  if (!link->veneers)
    return false;
  if (link->veneers->islands->grew)
    size_islands(link, round);
  else
    name_veneers(link);
  return link->veneers->islands->grew;
}
