// Deletes the bytes that relaxation and alignment make needless, one round of layout at a time.
//
// The first round lists each section's spots: the relocations that delete bytes or may come to.
// Every round then has two steps, so that no thread reads what another changes. First each spot
// picks its rule from the current addresses; then each section whose choices changed lists its cuts
// anew. A round that changes no cut has checked every choice against the final addresses.
//
// Distances mostly fall, but alignment can make one rise, and its site must then grow back. A site
// that has grown twice may never shrink again, which ends any oscillation.
//
// Most choices stay as they are after the second round. A rule can only depend on whether the
// distance to its goal fits some width, or on the goal's being near zero or the global pointer. So
// a spot remembers the zone between two such widths that its distance was in, and picks anew only
// when it leaves that zone or its goal moves about near the pointer.
#include "layout/layout.h"
#include "model/target.h"

enum {
  GROWTHS_BEFORE_PINNING = 2,
  // Each deletion can bring one more site in reach, so a chain could go on for as many rounds as
  // there are sites.
  LAST_SHRINKING_ROUND = 20,
  SECTIONS_PER_BATCH = 64,
  PREFETCH_DISTANCE = 12,
};

// Goals this near to zero, and distances this wide, are in no zone.
enum { NEAR = 1 << 13, NEAR_ZERO_IF_ABSOLUTE = 1 << 18, WIDE_DISTANCE = 31, NO_ZONE = 0 };

typedef enum {
  SPOT_FIXED, // the scan's rule deletes bytes, and no layout rule applies
  SPOT_ALIGN,
  SPOT_GENERAL,   // a candidate whose symbol must be looked up in each round
  SPOT_DIRECT,    // one whose goal, addend included, stays at `target_offset` in `target`
  SPOT_INTO_CODE, // likewise, but bytes before the goal may be deleted
} SpotKind;

typedef struct {
  union {
    struct {
      const Section *target;
      i32 target_offset;
    } __attribute__((packed));
    struct {
      u32 padding; // in the input
      u32 padding_limit;
      u32 alignment_log2;
    };
  };
  u32 reloc;
  u32 offset;
  u32 removed_before;
  u8 kind;
  u8 rule;
  u8 scan_rule;
  u8 growths : 7;
  u8 is_absolute : 1;
  u8 traits;
  u8 zone;
  u16 from_pointer; // the same for all goals that are not near the global pointer
} Spot;

typedef struct {
  Section *section;
  Spot *spots;
  u32 spot_count;
  bool is_stale;      // a spot has changed what it deletes
  u64 alignment_mask; // the bits of the address that its padding depends on
  u64 misalignment;   // those bits when the cuts were listed
  Edits *edits;
} Shrinker;

// Neighbouring sections, whose spots lie in one array.
typedef struct {
  Section *const *members; // for the first round
  u32 member_count;
  u32 shrinker_count;
  Shrinker *shrinkers;
  const Spot *spots_end;
} Batch;

struct Shrinking {
  const Link *link;
  VEC(Batch) batches;
  u32 round;
  bool changed;
  u8 zones[65];    // by the width of a distance
  u8 residue_mask; // the low bits of a distance that some rule needs to be zero
  u64 global_pointer;
};

// ---- Alignment ----

static u64 needed_padding(const Section *section, const Spot *spot) {
  u64 needed = -(section->address + spot->offset - spot->removed_before) &
               ((1ULL << spot->alignment_log2) - 1);
  return needed > spot->padding_limit && spot->padding_limit < spot->padding ? 0 : needed;
}

// Trimming may have split an instruction of the padding.
static void finish_padding(const Link *link, const Section *section, u8 *out) {
  const Shrinker *shrinker = section->edits->context;
  for (const Spot *spot = shrinker->spots; spot < shrinker->spots + shrinker->spot_count; spot++) {
    if (spot->kind != SPOT_ALIGN)
      continue;
    u64 needed = needed_padding(section, spot), start = spot->offset - spot->removed_before;
    if (needed > spot->padding)
      report_error("%s: %llu bytes required for alignment to %llu-byte boundary, but only %u "
                   "present",
                   describe_place(link, section, spot->offset), needed,
                   1ULL << spot->alignment_log2, spot->padding);
    else if (needed < spot->padding && start + needed <= section->size)
      link->target->write_nops(out + start, needed);
  }
}

static void note_alignment(const Link *link, Shrinker *shrinker, Spot *spot) {
  const Section *section = shrinker->section;
  const ElfReloc *reloc = &section->relocs[spot->reloc];
  Site site = {.link = link, .section = section, .reloc = reloc, .addend = reloc->addend};
  u64 alignment = 0, padding = 0, limit = 0;
  link->target->read_alignment(&site, &alignment, &padding, &limit);
  if (padding > section->input_size - spot->offset)
    elf_damaged(&section->file->elf, "alignment padding runs past the end of %s", section->name);
  spot->padding = (u32)padding;
  spot->padding_limit = (u32)MIN(limit, padding);
  spot->alignment_log2 = log2_ceil(alignment);
  shrinker->alignment_mask |= alignment - 1;
}

// ---- Listing spots ----

static void set_target(Spot *spot, SpotKind kind, const Section *target, u64 offset) {
  if (!fits_signed(offset, 32))
    return;
  spot->kind = kind;
  spot->target = target;
  spot->target_offset = (i32)offset;
}

// Finds out once whether later rounds can get the goal without the symbol.
static void note_target(const Link *link, const Section *section, Spot *spot) {
  const ElfReloc *reloc = &section->relocs[spot->reloc];
  const File *file = section->file;
  u64 offset = 0, addend = (u64)reloc->addend;
  const Section *target = reloc_symbol_section(link, file, reloc, &offset);
  const Symbol *symbol = site_symbol(&(Site){.link = link, .section = section, .reloc = reloc});
  const RelocInfo *info = &link->target->table->relocs[reloc->type];
  spot->traits = file->traits[reloc->symbol];
  spot->is_absolute = (info->flags & RELOC_ABSOLUTE) != 0;
  if (spot->traits & ~(TRAIT_MERGED | TRAIT_REPORTED)) {
    const Slots *slots = symbol ? &link->slots.items[symbol->slots] : NULL;
    if (slots && slots->plt && info->source == SOURCE_PLT)
      set_target(spot, SPOT_DIRECT, slots->plt, slots->plt_offset + addend);
    return;
  }
  if (!target || (symbol && symbol->flags & (SYMBOL_LINKER_DEFINED | SYMBOL_SCRIPT_DEFINED)))
    return;
  if (target->leader)
    target = target->leader;
  if (target->merge) {
    u64 inner = spot->traits & TRAIT_MERGED ? addend : 0;
    const Section *carrier = target->merge->carrier;
    offset = section_address(target, offset + inner) - carrier->address;
    set_target(spot, SPOT_DIRECT, carrier, offset + addend - inner);
  } else if (!offset || !(target->edits || target->marks & (SECTION_SHRINKS | SECTION_EH_FRAME))) {
    set_target(spot, SPOT_DIRECT, target, offset + addend);
  } else if (!addend) {
    set_target(spot, SPOT_INTO_CODE, target, offset);
  }
}

// Whether relocation `index` is a spot, and of what kind.
static inline bool classify(const Link *link, const Section *section, u32 index, u8 *kind) {
  const RelocTable *table = link->target->table;
  const ElfReloc *reloc = &section->relocs[index];
  // The scan does not look at relocations that a rule consumes.
  u16 flags = reloc->type < table->reloc_count ? table->relocs[reloc->type].flags : 0;
  if (flags & RELOC_ALIGN)
    *kind = SPOT_ALIGN;
  else if ((flags & RELOC_LAYOUT_RULES) && link->relax && index + 1 < section->reloc_count &&
           reloc[1].offset == reloc->offset)
    *kind = SPOT_GENERAL;
  else if (section->rules && table->rules[section->rules[index]].remove)
    *kind = SPOT_FIXED;
  else
    return false;
  return true;
}

// Also starts to fetch what the spots' first choices will read.
static u32 count_spots(const Link *link, const Section *section) {
  const File *file = section->file;
  if (section->input_size > UINT32_MAX)
    fatal("%s: section %s is too large to relax", file->elf.name, section->name);
  u32 count = 0;
  for (u32 i = 0; i < section->reloc_count; i++) {
    const ElfReloc *reloc = &section->relocs[i];
    u8 kind = 0;
    if (!classify(link, section, i, &kind))
      continue;
    if (reloc->offset > section->input_size)
      elf_damaged(&file->elf, "a relocation lies outside %s", section->name);
    count++;
    __builtin_prefetch(section->data + reloc->offset);
    if (reloc->symbol >= file->elf.first_global && reloc->symbol < file->elf.symbol_count)
      __builtin_prefetch(global_symbol(link, file, reloc->symbol));
  }
  return count;
}

static void list_spots(const Link *link, Shrinker *shrinker) {
  Section *section = shrinker->section;
  Spot *spot = shrinker->spots;
  for (u32 i = 0; spot < shrinker->spots + shrinker->spot_count; i++) {
    if (!classify(link, section, i, &spot->kind))
      continue;
    spot->reloc = i;
    spot->offset = (u32)section->relocs[i].offset;
    spot->rule = spot->scan_rule = chosen_rule(section, &section->relocs[i]);
    if (spot->kind == SPOT_ALIGN)
      note_alignment(link, shrinker, spot);
    else if (spot->kind == SPOT_GENERAL)
      note_target(link, section, spot);
    spot++;
  }
  if (!section->rules)
    section->rules = allocate(section->reloc_count);
}

static bool may_shrink(const Section *section) {
  return section->marks & SECTION_SHRINKS && !section->leader && !section->merge &&
         !section->edits && section->data;
}

static void fill_batch(const Link *link, Batch *batch) {
  Shrinker found[SECTIONS_PER_BATCH];
  u32 count = 0;
  for (u32 i = 0; i < batch->member_count; i++) {
    Section *section = batch->members[i];
    if (!may_shrink(section))
      continue;
    prefetch_range(section->relocs, MIN(section->reloc_count, 16) * sizeof(ElfReloc));
    found[count++] = (Shrinker){.section = section, .is_stale = true};
  }
  if (!count)
    return;
  u64 total = 0;
  for (u32 i = 0; i < count; i++)
    total += found[i].spot_count = count_spots(link, found[i].section);
  batch->shrinker_count = count;
  batch->shrinkers = duplicate(found, count * sizeof(Shrinker));
  Spot *spots = NEW_ARRAY(Spot, total);
  for (Shrinker *shrinker = batch->shrinkers; shrinker < batch->shrinkers + count; shrinker++) {
    shrinker->spots = spots;
    spots += shrinker->spot_count;
    list_spots(link, shrinker);
  }
  batch->spots_end = spots;
}

// ---- Choosing rules ----

static inline u8 zone_of(const struct Shrinking *shrinking, const Spot *spot, u64 goal, u64 place) {
  u64 distance = goal - place;
  u8 zone = shrinking->zones[64 - __builtin_clrsbll((i64)distance)];
  u32 near = spot->is_absolute ? NEAR_ZERO_IF_ABSOLUTE : NEAR;
  if ((u32)(goal + near) < 2 * near || zone == NO_ZONE)
    return NO_ZONE;
  return zone + (distance & shrinking->residue_mask);
}

// Whether the spot's rule may be another than when this was last asked.
static inline bool has_moved(const struct Shrinking *shrinking, Spot *spot, u64 goal, u64 place) {
  u8 zone = zone_of(shrinking, spot, goal, place);
  u16 from_pointer = (u16)MIN((u32)(goal - shrinking->global_pointer + NEAR), 2U * NEAR);
  if (zone == spot->zone && zone != NO_ZONE && from_pointer == spot->from_pointer)
    return false;
  spot->zone = zone;
  spot->from_pointer = from_pointer;
  return true;
}

static u8 choose_rule(const struct Shrinking *shrinking, const Site *site, const Spot *spot) {
  const RelocTable *table = site->link->target->table;
  u8 best = table->choose_layout_rule(site);
  if (!best)
    return spot->scan_rule;
  const RelocRule *wanted = &table->rules[best], *current = &table->rules[spot->rule];
  bool is_pinned =
      spot->growths >= GROWTHS_BEFORE_PINNING || shrinking->round > LAST_SHRINKING_ROUND;
  if (!is_pinned || wanted->remove <= current->remove)
    return best;
  bool still_fits = spot->rule != spot->scan_rule &&
                    reloc_fits(&table->relocs[current->type], table->value(site, current->type));
  return still_fits ? spot->rule : spot->scan_rule;
}

static void update_rule(const struct Shrinking *shrinking, Shrinker *shrinker, Spot *spot,
                        const Site *site) {
  u8 rule = choose_rule(shrinking, site, spot);
  if (rule == spot->rule)
    return;
  const RelocRule *rules = site->link->target->table->rules;
  const RelocRule *before = &rules[spot->rule], *after = &rules[rule];
  spot->growths += after->remove < before->remove;
  shrinker->is_stale |= after->remove != before->remove || after->keep != before->keep;
  shrinker->section->rules[spot->reloc] = spot->rule = rule;
}

static void choose_rules(const struct Shrinking *shrinking, const Batch *batch,
                         Shrinker *shrinker) {
  const Link *link = shrinking->link;
  const Section *section = shrinker->section;
  for (Spot *spot = shrinker->spots, *end = spot + shrinker->spot_count; spot < end; spot++) {
    if (batch->spots_end - spot > PREFETCH_DISTANCE)
      __builtin_prefetch(spot[PREFETCH_DISTANCE].target);
    if (UNLIKELY(spot->kind < SPOT_DIRECT)) {
      if (spot->kind == SPOT_GENERAL) {
        Site site = site_at(link, section, &section->relocs[spot->reloc]);
        update_rule(shrinking, shrinker, spot, &site);
      }
      continue;
    }
    u64 place = section->address + spot->offset - spot->removed_before;
    u64 goal = spot->target->address + (u64)spot->target_offset;
    if (spot->kind == SPOT_INTO_CODE && spot->target->edits)
      goal -= removed_before(spot->target->edits, (u64)spot->target_offset);
    if (!has_moved(shrinking, spot, goal, place))
      continue;
    const ElfReloc *reloc = &section->relocs[spot->reloc];
    Site site = {.link = link,
                 .section = section,
                 .reloc = reloc,
                 .in = section->data + spot->offset,
                 .place = place,
                 .value = goal - (u64)reloc->addend,
                 .addend = reloc->addend,
                 .traits = spot->traits};
    update_rule(shrinking, shrinker, spot, &site);
  }
}

static void choose_in_batch(void *context, u32 index) {
  const struct Shrinking *shrinking = context;
  Batch *batch = &shrinking->batches.items[index];
  if (shrinking->round == 0)
    fill_batch(shrinking->link, batch);
  for (u32 i = 0; i < batch->shrinker_count; i++) {
    if (i + 4 < batch->shrinker_count)
      __builtin_prefetch(batch->shrinkers[i + 4].section);
    choose_rules(shrinking, batch, &batch->shrinkers[i]);
  }
}

// ---- Listing cuts ----

static void index_cuts(const Section *section, Edits *edits) {
  if (!edits->blocks) {
    edits->last_block = (u32)((section->input_size + 63) / 64);
    edits->blocks = NEW_ARRAY(CutBlock, edits->last_block + 1);
  } else {
    memset(edits->blocks, 0, (edits->last_block + 1) * sizeof(CutBlock));
  }
  CutBlock *blocks = edits->blocks;
  for (const Cut *cut = edits->cuts; cut < edits->cuts + edits->cut_count; cut++) {
    for (u32 at = cut->offset, end = at + cut->size, size = 0; at < end; at += size) {
      size = MIN(end - at, 64 - at % 64);
      blocks[at / 64].removed |= ~0ULL >> (64 - size) << at % 64;
      blocks[at / 64 + 1].removed_before += size;
    }
  }
  for (u32 i = 0; i < edits->last_block; i++)
    blocks[i + 1].removed_before += blocks[i].removed_before;
}

// Returns whether they differ from the last round's.
static bool list_cuts(const Link *link, Shrinker *shrinker) {
  Section *section = shrinker->section;
  if (!shrinker->edits) {
    shrinker->edits = NEW(Edits);
    *shrinker->edits = (Edits){.cuts = NEW_ARRAY(Cut, shrinker->spot_count),
                               .finish = shrinker->alignment_mask ? finish_padding : NULL,
                               .context = shrinker};
  }
  Edits *edits = shrinker->edits;
  u32 count = 0, removed = 0;
  u64 taken = 0; // the end of the bytes that earlier spots have a claim to
  bool changed = false;
  for (Spot *spot = shrinker->spots; spot < shrinker->spots + shrinker->spot_count; spot++) {
    const RelocRule *rule = &link->target->table->rules[spot->rule];
    u64 keep = rule->keep, remove = rule->remove;
    spot->removed_before = removed;
    if (spot->kind == SPOT_ALIGN) {
      keep = MIN(needed_padding(section, spot), spot->padding);
      remove = spot->padding - keep;
    }
    if (!remove)
      continue;
    if (spot->offset < taken || spot->offset + keep + remove > section->input_size)
      elf_damaged(&section->file->elf, "relaxable instructions overlap or are cut short at %s+%#x",
                  section->name, spot->offset);
    taken = spot->offset + keep + remove;
    Cut cut = {(u32)(spot->offset + keep), (u32)remove, removed};
    changed |= memcmp(&cut, &edits->cuts[count], sizeof cut) != 0;
    edits->cuts[count++] = cut;
    removed += (u32)remove;
  }
  changed |= count != edits->cut_count;
  edits->cut_count = count;
  if (changed)
    index_cuts(section, edits);
  section->edits = count || edits->finish ? edits : NULL;
  section->size = section->input_size - removed;
  return changed;
}

static void update_cuts(void *context, u32 index) {
  struct Shrinking *shrinking = context;
  const Batch *batch = &shrinking->batches.items[index];
  for (u32 i = 0; i < batch->shrinker_count; i++) {
    Shrinker *shrinker = &batch->shrinkers[i];
    u64 mask = shrinker->alignment_mask,
        misalignment = mask ? shrinker->section->address & mask : 0;
    if (!shrinker->is_stale && misalignment == shrinker->misalignment)
      continue;
    shrinker->is_stale = false;
    shrinker->misalignment = misalignment;
    if (list_cuts(shrinking->link, shrinker) && !ATOMIC_LOAD(&shrinking->changed))
      ATOMIC_STORE(&shrinking->changed, true);
  }
}

// ---- Rounds ----

// A zone ends at each width that the result of some layout rule has.
static void find_zones(struct Shrinking *shrinking) {
  const RelocTable *table = shrinking->link->target->table;
  u64 widths = 0;
  for (u32 i = 1; i < table->rule_count; i++) {
    const RelocInfo *info = &table->relocs[table->rules[i].type];
    if (table->rules[i].stage != STAGE_LAYOUT)
      continue;
    widths |= 1ULL << MIN(64 - __builtin_clrsbll(info->maximum), WIDE_DISTANCE);
    shrinking->residue_mask |= (u8)(info->alignment - 1);
  }
  for (u32 width = 1; width < WIDE_DISTANCE; width++)
    shrinking->zones[width] =
        (u8)((1 + count_ones(widths & ((1ULL << width) - 1))) * (shrinking->residue_mask + 1U));
}

static struct Shrinking *start_shrinking(const Link *link) {
  struct Shrinking *shrinking = NEW(struct Shrinking);
  shrinking->link = link;
  find_zones(shrinking);
  VEC_FOR_EACH (output, link->outputs) {
    const SectionVec *members = &(*output)->members;
    for (u32 i = 0; i < members->count; i += SECTIONS_PER_BATCH)
      VEC_PUSH(shrinking->batches,
               (Batch){.members = members->items + i,
                       .member_count = MIN(SECTIONS_PER_BATCH, members->count - i)});
  }
  return shrinking;
}

bool shrink_sections(Link *link) {
  if (!link->shrinking)
    link->shrinking = start_shrinking(link);
  struct Shrinking *shrinking = link->shrinking;
  shrinking->changed = false;
  shrinking->global_pointer = global_pointer_address(link);
  parallel_for(shrinking->batches.count, choose_in_batch, shrinking);
  parallel_for(shrinking->batches.count, update_cuts, shrinking);
  shrinking->round++;
  return shrinking->changed;
}
