// Deletes the bytes that relaxation and alignment make needless, one round of layout at a time.
//
// The first round lists each section's spots: the relocations that delete bytes or may come to.
// Every round then has two steps, so that no thread reads what another changes. First each spot
// picks its rule from the current addresses; then each section whose choices changed lists its cuts
// anew. A round that changes no cut has checked every choice against the final addresses.
//
// Distances mostly fall, but alignment can make one rise, and its site must then grow back. A site
// that has grown twice may never shrink again, which ends any oscillation.
#include "layout/layout.h"
#include "model/target.h"

enum {
  GROWTHS_BEFORE_PINNING = 2,
  // Each deletion can bring one more site in reach, so a chain could go on for as many rounds as
  // there are sites.
  LAST_SHRINKING_ROUND = 20,
  SECTIONS_PER_TASK = 32,
};

typedef enum {
  SPOT_FIXED, // the scan's rule deletes bytes, and no layout rule applies
  SPOT_ALIGN,
  SPOT_DIRECT,  // a candidate whose symbol stays at `target_offset` in `target`
  SPOT_GENERAL, // any other candidate
} SpotKind;

typedef struct {
  const Section *target;
  u32 target_offset;
  u32 reloc;
  u32 offset;
  u32 removed_before;
  u8 kind;
  u8 rule;
  u8 scan_rule;
  u8 growths;
  u8 traits;
} Spot;

typedef struct {
  Section *section;
  Spot *spots;
  u32 spot_count;
  bool is_stale;      // a spot has changed what it deletes
  u64 alignment_mask; // the bits of the address that its padding depends on
  u64 misalignment;   // those bits when the cuts were listed
  Edits edits;
} Shrinker;

struct Shrinking {
  const Link *link;
  VEC(Shrinker) shrinkers;
  u32 round;
  bool changed;
};

// ---- Alignment ----

typedef struct {
  u64 alignment;
  u64 present;
  u64 needed;
} Padding;

static Padding padding_at(const Link *link, const Section *section, const Spot *spot) {
  const ElfReloc *reloc = &section->relocs[spot->reloc];
  Site site = {.link = link, .section = section, .reloc = reloc, .addend = reloc->addend};
  Padding padding;
  u64 limit;
  link->target->read_alignment(&site, &padding.alignment, &padding.present, &limit);
  padding.needed =
      -(section->address + spot->offset - spot->removed_before) & (padding.alignment - 1);
  if (padding.needed > limit && limit < padding.present)
    padding.needed = 0;
  return padding;
}

// Trimming may have split an instruction of the padding.
static void finish_padding(const Link *link, const Section *section, u8 *out) {
  const Shrinker *shrinker = section->edits->context;
  for (const Spot *spot = shrinker->spots; spot < shrinker->spots + shrinker->spot_count; spot++) {
    if (spot->kind != SPOT_ALIGN)
      continue;
    Padding padding = padding_at(link, section, spot);
    u64 start = spot->offset - spot->removed_before;
    if (padding.needed > padding.present)
      report_error("%s: %llu bytes required for alignment to %llu-byte boundary, but only %llu "
                   "present",
                   describe_place(link, section, spot->offset), padding.needed, padding.alignment,
                   padding.present);
    else if (padding.needed < padding.present && start + padding.needed <= section->size)
      link->target->write_nops(out + start, padding.needed);
  }
}

// ---- Listing spots ----

static void note_alignment(const Link *link, Shrinker *shrinker, const Spot *spot) {
  const Section *section = shrinker->section;
  Padding padding = padding_at(link, section, spot);
  if (padding.present > section->input_size - spot->offset)
    elf_damaged(&section->file->elf, "alignment padding runs past the end of %s", section->name);
  shrinker->alignment_mask |= padding.alignment - 1;
  shrinker->edits.finish = finish_padding;
}

// Finds out once whether later rounds can get the symbol's address without the symbol.
static void note_target(const Site *site, Spot *spot) {
  spot->kind = SPOT_GENERAL;
  const Symbol *symbol = site_symbol(site);
  if ((site->traits & ~(TRAIT_TLS | TRAIT_REPORTED)) ||
      (symbol && (symbol->flags & (SYMBOL_LINKER_DEFINED | SYMBOL_SCRIPT_DEFINED))))
    return;
  u64 offset;
  const Section *target =
      reloc_symbol_section(site->link, site->section->file, site->reloc, &offset);
  if (!target || offset > UINT32_MAX)
    return;
  spot->kind = SPOT_DIRECT;
  spot->target = target;
  spot->target_offset = (u32)offset;
  spot->traits = site->traits;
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

static void list_spots(const Link *link, Shrinker *shrinker) {
  Section *section = shrinker->section;
  if (section->input_size > UINT32_MAX)
    fatal("%s: section %s is too large to relax", section->file->elf.name, section->name);
  u32 count = 0;
  u8 kind;
  for (u32 i = 0; i < section->reloc_count; i++)
    count += classify(link, section, i, &kind);
  shrinker->spots = NEW_ARRAY(Spot, count);
  shrinker->edits = (Edits){.cuts = NEW_ARRAY(Cut, count), .context = shrinker};
  shrinker->is_stale = true;
  for (u32 i = 0; i < section->reloc_count; i++) {
    if (!classify(link, section, i, &kind))
      continue;
    const ElfReloc *reloc = &section->relocs[i];
    if (reloc->offset > section->input_size)
      elf_damaged(&section->file->elf, "a relocation lies outside %s", section->name);
    u8 rule = chosen_rule(section, reloc);
    Spot *spot = &shrinker->spots[shrinker->spot_count++];
    *spot = (Spot){
        .reloc = i, .offset = (u32)reloc->offset, .kind = kind, .rule = rule, .scan_rule = rule};
    if (kind == SPOT_ALIGN)
      note_alignment(link, shrinker, spot);
  }
  if (!section->rules)
    section->rules = allocate(section->reloc_count);
}

// ---- Choosing rules ----

static Site spot_site(const Link *link, const Section *section, const Spot *spot) {
  const ElfReloc *reloc = &section->relocs[spot->reloc];
  if (spot->kind == SPOT_GENERAL)
    return site_at(link, section, reloc);
  return (Site){
      .link = link,
      .section = section,
      .reloc = reloc,
      .in = section->data + spot->offset,
      .place = section->address + spot->offset - spot->removed_before,
      .value = section_address(spot->target, spot->target_offset),
      .addend = reloc->addend,
      .traits = spot->traits,
  };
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

static void choose_rules(void *context, u32 begin, u32 end) {
  const struct Shrinking *shrinking = context;
  const Link *link = shrinking->link;
  const RelocRule *rules = link->target->table->rules;
  for (u32 i = begin; i < end; i++) {
    Shrinker *shrinker = &shrinking->shrinkers.items[i];
    Section *section = shrinker->section;
    if (shrinking->round == 0)
      list_spots(link, shrinker);
    for (Spot *spot = shrinker->spots; spot < shrinker->spots + shrinker->spot_count; spot++) {
      if (spot->kind < SPOT_DIRECT)
        continue;
      Site site = spot_site(link, section, spot);
      if (shrinking->round == 0)
        note_target(&site, spot);
      u8 rule = choose_rule(shrinking, &site, spot);
      if (rule == spot->rule)
        continue;
      const RelocRule *before = &rules[spot->rule], *after = &rules[rule];
      spot->growths += after->remove < before->remove;
      shrinker->is_stale |= after->remove != before->remove || after->keep != before->keep;
      section->rules[spot->reloc] = spot->rule = rule;
    }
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
  Edits *edits = &shrinker->edits;
  u32 count = 0, removed = 0;
  u64 taken = 0; // the end of the bytes that earlier spots have a claim to
  bool changed = false;
  for (Spot *spot = shrinker->spots; spot < shrinker->spots + shrinker->spot_count; spot++) {
    const RelocRule *rule = &link->target->table->rules[spot->rule];
    u64 keep = rule->keep, remove = rule->remove;
    spot->removed_before = removed;
    if (spot->kind == SPOT_ALIGN) {
      Padding padding = padding_at(link, section, spot);
      keep = MIN(padding.needed, padding.present);
      remove = padding.present - keep;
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

static void update_cuts(void *context, u32 begin, u32 end) {
  struct Shrinking *shrinking = context;
  for (u32 i = begin; i < end; i++) {
    Shrinker *shrinker = &shrinking->shrinkers.items[i];
    u64 misalignment = shrinker->section->address & shrinker->alignment_mask;
    if (!shrinker->is_stale && misalignment == shrinker->misalignment)
      continue;
    shrinker->is_stale = false;
    shrinker->misalignment = misalignment;
    if (list_cuts(shrinking->link, shrinker))
      ATOMIC_STORE(&shrinking->changed, true);
  }
}

static struct Shrinking *start_shrinking(const Link *link) {
  struct Shrinking *shrinking = NEW(struct Shrinking);
  shrinking->link = link;
  VEC_FOR_EACH (output, link->outputs) {
    VEC_FOR_EACH (member, (*output)->members) {
      Section *section = *member;
      if ((section->marks & SECTION_SHRINKS) && !section->leader && !section->merge &&
          !section->edits && section->data)
        VEC_PUSH(shrinking->shrinkers, (Shrinker){.section = section});
    }
  }
  return shrinking;
}

bool shrink_sections(Link *link, UNUSED u32 round) {
  if (!link->target->shrinks)
    return false;
  if (!link->shrinking)
    link->shrinking = start_shrinking(link);
  struct Shrinking *shrinking = link->shrinking;
  shrinking->changed = false;
  parallel_ranges(shrinking->shrinkers.count, SECTIONS_PER_TASK, choose_rules, shrinking);
  parallel_ranges(shrinking->shrinkers.count, SECTIONS_PER_TASK, update_cuts, shrinking);
  shrinking->round++;
  return shrinking->changed;
}
