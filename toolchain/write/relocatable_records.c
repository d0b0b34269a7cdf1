// Relocations as -r and --emit-relocs write them.
//
// An input relocation keeps its meaning but changes its terms: the offset counts from the output
// section, and a section's symbol becomes the output section's, with the difference in the addend.
// After relaxation the type is the one that describes the new instruction.
#include "reduce/undefined.h"
#include "write/relocatable_internal.h"

enum { TYPE_NONE = 0, PREFETCH_DISTANCE = 16, READ_AHEAD = 64 };

// ---- Symbols ----

// For a symbol that is not written: its section's symbol, and the distance from that.
static bool name_by_section(const Link *link, const File *file, ElfReloc *reloc) {
  u32 index = reloc->symbol;
  if (file->traits[index] & TRAIT_DISCARDED)
    return false;
  u64 value = file->values[index];
  if (file->traits[index] & TRAIT_MERGED) {
    MergedSymbol merged = merged_symbol(file, index);
    value = merged_symbol_value(&merged, reloc->addend);
  }
  u64 offset;
  const Section *home = reloc_symbol_section(link, file, reloc, &offset);
  reloc->symbol = 0;
  if (home) {
    home = home->leader ? home->leader : home;
    if (!home->output)
      return false;
    // An empty section may have been left out; its address then stands alone.
    reloc->symbol = home->output->is_bundle ? home->own_symbol : home->output->section_symbol;
    value -= reloc->symbol ? listed_start(home) : 0;
  }
  reloc->addend += (i64)value;
  return true;
}

static Renaming rename_symbol(const Link *link, const File *file, u32 index) {
  u32 written = index < file->elf.first_global ? file->local_output_indexes[index]
                                               : global_symbol(link, file, index)->output_index;
  if (written)
    return (Renaming){written, 0};
  ElfReloc reloc = {.symbol = index};
  if (file->traits[index] & TRAIT_MERGED || !name_by_section(link, file, &reloc) ||
      !fits_signed((u64)reloc.addend, 32))
    return (Renaming){IRREGULAR, 0};
  return (Renaming){reloc.symbol, (i32)reloc.addend};
}

void rename_symbols(Link *link, File *file) {
  u32 count = file->elf.symbol_count;
  Renaming *renamings = link->relocatable->renamings[file->rank] = NEW_ARRAY(Renaming, count + 1);
  prefetch_locals(file);
  for (u32 i = 1; i < count; i++) {
    if (i >= file->elf.first_global && i + PREFETCH_DISTANCE < count)
      __builtin_prefetch(&global_symbol(link, file, i + PREFETCH_DISTANCE)->output_index);
    renamings[i] = rename_symbol(link, file, i);
  }
}

bool retarget(const Link *link, const File *file, ElfReloc *reloc) {
  Renaming renaming = link->relocatable->renamings[file->rank][reloc->symbol];
  if (renaming.symbol == IRREGULAR)
    return name_by_section(link, file, reloc);
  reloc->symbol = renaming.symbol;
  reloc->addend += renaming.distance;
  return true;
}

// ---- Records ----

static bool is_deleted(const Section *section, u64 offset) {
  return has_cuts(section) &&
         removed_before(section->edits, offset + 1) != removed_before(section->edits, offset);
}

// Under -r, debug data forgets the code that was dropped.
static bool forgets(const Link *link, const Section *section) {
  return section->marks & SECTION_DEBUG && is_relocatable(link);
}

static inline bool is_forgotten(const Link *link, const File *file, const ElfReloc *reloc) {
  return reloc->symbol < file->elf.symbol_count && file->traits[reloc->symbol] & TRAIT_DISCARDED &&
         link->relocatable->renamings[file->rank][reloc->symbol].symbol == IRREGULAR;
}

// Follows the cuts that take their relocations along. Those in code do not: as with GNU ld, relaxed
// code keeps a record for each that it had.
typedef struct {
  const Cut *next;
  const Cut *end;
  u64 removed;
} CutCursor;

static CutCursor start_of_cuts(const Section *section) {
  if (!has_cuts(section) || section->flags & SHF_EXECINSTR)
    return (CutCursor){0};
  return (CutCursor){section->edits->cuts, section->edits->cuts + section->edits->cut_count, 0};
}

static inline bool advance_into_cut(CutCursor *cursor, u64 offset) {
  for (; cursor->next != cursor->end && offset >= cursor->next->offset; cursor->next++) {
    if (offset - cursor->next->offset < cursor->next->size)
      return true;
    cursor->removed += cursor->next->size;
  }
  return false;
}

u32 count_records(const Link *link, const Section *section, u32 first, u32 end) {
  if (!section->size)
    return 0;
  u32 count = end - first;
  CutCursor cuts = start_of_cuts(section);
  const bool may_forget = forgets(link, section);
  for (u32 i = first; (cuts.next || may_forget) && i < end; i++) {
    __builtin_prefetch(section->relocs + i + READ_AHEAD);
    count -= advance_into_cut(&cuts, section->relocs[i].offset) ||
             (may_forget && is_forgotten(link, section->file, &section->relocs[i]));
  }
  return count + (end == section->reloc_count && section->edits && padding_relocation(section));
}

static void apply_rule(const RelocTable *table, const RelocRule *rule, ElfReloc *reloc) {
  reloc->offset += (u64)rule->move;
  reloc->addend += rule->addend;
  if (!(table->relocs[rule->type].flags & RELOC_INTERNAL))
    reloc->type = rule->type;
  else if (rule->stage != STAGE_SCAN)
    reloc->type = TYPE_NONE; // the ABI has no name for the new instruction's field
}

ALWAYS_INLINE void check_relocation(const Link *link, const RelocTable *table,
                                    const Section *section, const ElfReloc *reloc) {
  if (UNLIKELY(reloc->type >= table->reloc_count || !table->relocs[reloc->type].name ||
               table->relocs[reloc->type].flags & RELOC_INTERNAL ||
               reloc->symbol >= section->file->elf.symbol_count ||
               reloc->offset > section->input_size ||
               section->input_size - reloc->offset < table->relocs[reloc->type].size))
    refuse_reloc(link, section, reloc);
}

// `eaten` counts the relocations that an earlier one's rule has consumed.
static ElfReloc convert(const Link *link, const Section *section, const ElfReloc *input,
                        u32 *eaten) {
  const RelocTable *table = link->target->table;
  ElfReloc reloc = *input;
  bool applies = retarget(link, section->file, &reloc);
  if (!applies && is_relocatable(link) && section->file->traits[input->symbol] & TRAIT_DISCARDED)
    note_reference(link, section, input);
  if (*eaten) {
    --*eaten;
    applies = false;
  } else if (chosen_rule(section, input)) {
    const RelocRule *rule = &table->rules[chosen_rule(section, input)];
    apply_rule(table, rule, &reloc);
    *eaten = rule->eat;
  }
  // An input's own NONE relocation keeps its symbol, and so that symbol's section, alive.
  if (!applies || (reloc.type == TYPE_NONE && input->type != TYPE_NONE) ||
      is_deleted(section, reloc.offset) ||
      (!is_relocatable(link) && table->relocs[reloc.type].flags & RELOC_ALIGN))
    reloc = (ElfReloc){.offset = reloc.offset};
  reloc.offset -= has_cuts(section) ? removed_before(section->edits, reloc.offset) : 0;
  return reloc;
}

u8 *put_records(const Link *link, const Section *section, u32 first, u32 end, u8 *out) {
  if (!section->size)
    return out;
  const RelocTable *table = link->target->table;
  const Renaming *renamings = link->relocatable->renamings[section->file->rank];
  const bool with_addend = !link->target->implicit_addends;
  CutCursor cuts = start_of_cuts(section);
  const bool is_plain = (cuts.next || !has_cuts(section)) &&
                        record_size(link) == sizeof(ElfReloc) &&
                        (is_relocatable(link) || !(section->marks & SECTION_SHRINKS));
  const u64 base = section->address - (is_relocatable(link) ? listed_start(section) : 0);
  const ElfReloc *relocs = section->relocs;
  const u8 *rules = section->rules;
  u32 eaten = 0;
  for (u32 i = first; i < end; i++) {
    const ElfReloc *input = &relocs[i];
    __builtin_prefetch(input + READ_AHEAD);
    check_relocation(link, table, section, input);
    if (advance_into_cut(&cuts, input->offset))
      continue;
    Renaming renaming = renamings[input->symbol];
    if (LIKELY(is_plain && renaming.symbol != IRREGULAR && !eaten && !(rules && rules[i]))) {
      *(ElfReloc *)out = (ElfReloc){input->offset + base - cuts.removed, input->type,
                                    renaming.symbol, input->addend + renaming.distance};
      out += sizeof(ElfReloc);
    } else if (!forgets(link, section) || !is_forgotten(link, section->file, input)) {
      ElfReloc reloc = convert(link, section, input, &eaten);
      reloc.offset += base;
      out = put_elf_reloc(out, link->word_size, with_addend, &reloc);
    }
  }
  if (end == section->reloc_count && section->edits && padding_relocation(section)) {
    ElfReloc reloc = *padding_relocation(section);
    reloc.offset += base;
    out = put_elf_reloc(out, link->word_size, with_addend, &reloc);
  }
  return out;
}

// ---- Fields that -r must change ----

// Writes the addends that REL keeps in the contents, and tombstones for what was dropped.
static void patch_fields(const Link *link, const Section *section, u8 *out) {
  const RelocTable *table = link->target->table;
  const Section *unpatched = section->edits->context;
  if (unpatched)
    unpatched->edits->finish(link, unpatched, out);
  for (u32 i = 0; i < section->reloc_count; i++) {
    const ElfReloc *input = &section->relocs[i];
    check_relocation(link, table, section, input);
    const RelocInfo *info = &table->relocs[input->type];
    if (!info->size || is_deleted(section, input->offset))
      continue;
    u8 *field = out + input->offset - removed_before(section->edits, input->offset);
    ElfReloc reloc = *input;
    if (!retarget(link, section->file, &reloc))
      table->put_field(field, input->type, tombstone(section, info));
    else if (link->target->implicit_addends)
      table->put_field(field, input->type, (u64)reloc.addend);
  }
}

void arrange_patching(const Link *link, Section *section) {
  const RelocInfo *word = &link->target->table->relocs[link->target->dynamic.word];
  if (!section->reloc_count || (!link->target->implicit_addends && !tombstone(section, word)))
    return;
  // An earlier pass may have its own last word on the contents. It gets that first, on a copy of
  // the section that still has its context.
  Section *unpatched = NULL;
  if (section->edits && section->edits->finish) {
    unpatched = duplicate(section, sizeof *section);
    unpatched->edits = duplicate(section->edits, sizeof *section->edits);
  }
  Edits *edits = section_edits(section);
  edits->finish = patch_fields;
  edits->context = unpatched;
}
