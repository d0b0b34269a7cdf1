// Copies sections to their place in a buffer and applies their relocations there.
#include "write/render.h"

#include "model/target.h"
#include "write/write.h"

// A rewritten instruction sequence stays within half of this from its relocations.
enum { QUIET_CODE = 64, STRETCH_SIZE = 256 << 10, ORDER_SAMPLES = 16 };
enum { PREFETCH_DISTANCE = 4, PREFETCH_BYTES = 512 };

static u64 member_offset(const OutputSection *output, u32 index) {
  return output->members.items[index]->address - output->address;
}

// ---- Dividing ----

static bool seems_sorted(const Section *section) {
  u64 last = 0;
  for (u64 i = 0; section->reloc_count && i <= ORDER_SAMPLES; i++) {
    u64 offset = section->relocs[(section->reloc_count - 1) * i / ORDER_SAMPLES].offset;
    if (offset < last)
      return false;
    last = offset;
  }
  return last <= section->size;
}

// Moves a seam that lies at the start of a member to near `goal` bytes into it.
static void enter_by_relocs(const Section *section, u64 goal, Seam *seam) {
  const ElfReloc *relocs = section->relocs;
  u32 low = BISECT(at, section->reloc_count, relocs[at].offset < goal);
  u64 margin = section->flags & SHF_EXECINSTR ? QUIET_CODE / 2 : 0;
  for (; low < section->reloc_count; low++) {
    if (relocs[low].offset > section->size)
      return;
    if (relocs[low].offset > 2 * margin + (low ? relocs[low - 1].offset : 0))
      break;
  }
  if (low < section->reloc_count)
    goal = relocs[low].offset - margin;
  else if (low && goal < relocs[low - 1].offset + QUIET_CODE)
    return;
  seam->offset += goal;
  seam->item = low;
}

static Seam find_seam(const OutputSection *output, u64 goal, bool inside_members) {
  u32 index = BISECT(at, output->members.count - 1, member_offset(output, at + 1) <= goal);
  const Section *section = output->members.items[index];
  Seam seam = {member_offset(output, index), index, 0};
  if (goal < seam.offset)
    return seam;
  goal -= seam.offset;
  if (goal >= section->size)
    return index + 1 < output->members.count
               ? (Seam){member_offset(output, index + 1), index + 1, 0}
               : seam;
  const Synthetic *synthetic = section->synthetic;
  if (synthetic && synthetic->part_count) {
    seam.item = BISECT(at, synthetic->part_count - 1, synthetic->part_offsets[at + 1] <= goal);
    seam.offset += synthetic->part_offsets[seam.item];
  } else if (!synthetic && !section->edits && inside_members && section->size > STRETCH_SIZE &&
             seems_sorted(section)) {
    enter_by_relocs(section, goal, &seam);
  }
  return seam;
}

void divide_output(const OutputSection *output, u64 size, bool inside_members, StretchVec *list) {
  Seam begin = {0};
  for (u64 goal = size; output->members.count && goal + size / 4 < output->size; goal += size) {
    Seam seam = goal > begin.offset ? find_seam(output, goal, inside_members) : begin;
    if (seam.offset <= begin.offset || seam.offset >= output->size)
      continue;
    VEC_PUSH(*list, (Stretch){output, begin, seam});
    begin = seam;
  }
  VEC_PUSH(*list, (Stretch){output, begin, {output->size, output->members.count, 0}});
}

// ---- Gaps ----

static void fill_with(const Link *link, const OutputSection *output, Bytes pattern, u8 *out,
                      u64 size) {
  if (pattern.size) {
    for (u64 i = 0; i < size; i += pattern.size)
      memcpy(out + i, pattern.data, MIN(pattern.size, size - i));
  } else if (output->flags & SHF_EXECINSTR && link->target->fill_code) {
    link->target->fill_code(out, size);
  } else {
    memset(out, 0, size);
  }
}

static void fill_gap(const Link *link, const OutputSection *output, u64 begin, u64 end, u8 *out) {
  const Fill *fills = output->fills.items;
  u32 next = BISECT(at, output->fills.count, fills[at].offset <= begin);
  for (; begin < end; next++) {
    u64 stop = next < output->fills.count ? MAX(begin, MIN(fills[next].offset, end)) : end;
    fill_with(link, output, next ? fills[next - 1].pattern : (Bytes){0}, out, stop - begin);
    out += stop - begin;
    begin = stop;
  }
}

// ---- Members ----

static void copy_around_cuts(const Section *section, u8 *out) {
  const Edits *edits = section->edits;
  u8 *end = out + section->size;
  u64 from = 0;
  for (u32 i = 0; section->data && i <= edits->cut_count; i++) {
    u64 stop = i < edits->cut_count ? edits->cuts[i].offset : section->input_size;
    memcpy(out, section->data + from, stop - from);
    out += stop - from;
    from = i < edits->cut_count ? stop + edits->cuts[i].size : stop;
  }
  memset(out, 0, (size_t)(end - out));
}

// A field that the loader fills holds only what it reads from there.
static void blank_dynamic_sites(const Link *link, const Section *section, const Window *window) {
  const Target *target = link->target;
  bool blanks_all = link->options.apply_dynamic_relocs == TRI_NO && !target->implicit_addends &&
                    !link->options.z.pack_relative_relocs;
  const u32 *site = section->dynamic_sites + 1, *end = site + section->dynamic_sites[0];
  site += BISECT(at, section->dynamic_sites[0], site[at] < window->first);
  for (; site < end && *site < window->last; site++) {
    const ElfReloc *reloc = &section->relocs[*site];
    if (!blanks_all && !(section->file->traits[reloc->symbol] & TRAIT_PREEMPTIBLE))
      continue;
    DynamicKind kind = dynamic_site_kind(link, section, reloc);
    u64 removed = section->edits ? removed_before(section->edits, reloc->offset) : 0;
    if (kind == DYNAMIC_NOTHING || (kind != DYNAMIC_SYMBOLIC && !blanks_all) ||
        (section->edits && removed != removed_before(section->edits, reloc->offset + 1)))
      continue;
    target->table->put_field(window->out + reloc->offset - window->begin - removed, reloc->type,
                             target->implicit_addends ? (u64)reloc->addend : 0);
  }
}

static bool render_input(const Link *link, const Section *section, const Window *window) {
  if (section->edits)
    copy_around_cuts(section, window->out);
  else if (section->data)
    memcpy(window->out, section->data + window->begin, window->end - window->begin);
  else
    memset(window->out, 0, window->end - window->begin);

  if (window->first < window->last && link->options.kind != OUTPUT_RELOCATABLE) {
    if (UNLIKELY(!link->target->table->apply(link, section, window))) {
      if (window->last - window->first == section->reloc_count && !window->begin &&
          window->end == section->input_size)
        elf_damaged(&section->file->elf, "a relocation lies outside section %s", section->name);
      return false;
    }
    if (section->dynamic_sites)
      blank_dynamic_sites(link, section, window);
  }
  if (section->edits && section->edits->finish)
    section->edits->finish(link, section, window->out);
  return true;
}

static void render_synthetic(const Link *link, const Section *section, const Window *window) {
  const Synthetic *synthetic = section->synthetic;
  memset(window->out, 0, window->end - window->begin);
  if (!synthetic->write)
    return;
  if (!synthetic->part_count)
    synthetic->write(link, section, 0, window->out);
  for (u32 part = window->first; part < window->last; part++)
    synthetic->write(link, section, part,
                     window->out + synthetic->part_offsets[part] - window->begin);
}

static Window whole_window(const Section *section, u8 *out) {
  if (section->synthetic)
    return (Window){0, section->synthetic->part_count, 0, section->size, out};
  return (Window){0, section->reloc_count, 0, section->edits ? section->input_size : section->size,
                  out};
}

static void prefetch_members(Section *const *next, u32 count) {
  if (count > 3 * PREFETCH_DISTANCE)
    prefetch_range(next[3 * PREFETCH_DISTANCE], sizeof(Section));
  if (count <= PREFETCH_DISTANCE)
    return;
  const Section *section = next[PREFETCH_DISTANCE];
  const File *file = section->file;
  prefetch_range(section->data, MIN(section->input_size, PREFETCH_BYTES));
  prefetch_range(section->relocs, MIN(section->reloc_count * sizeof(ElfReloc), PREFETCH_BYTES));
  // A long run of one file's sections uses most of its symbols.
  if (count > 3 * PREFETCH_DISTANCE && section->reloc_count &&
      file != next[PREFETCH_DISTANCE - 1]->file && file == next[2 * PREFETCH_DISTANCE]->file) {
    prefetch_range(file->traits, file->elf.symbol_count);
    prefetch_range(file->values, file->elf.symbol_count * sizeof(u64));
  }
}

bool render_stretch(const Link *link, const Stretch *stretch, u8 *out) {
  const OutputSection *output = stretch->output;
  Section *const *members = output->members.items;
  const u64 begin = stretch->begin.offset, end = stretch->end.offset;
  u64 done = begin;
  u32 limit = MIN(stretch->end.member + 1, output->members.count);
  for (u32 i = stretch->begin.member; i < limit; i++) {
    prefetch_members(members + i, limit - i);
    const Section *section = members[i];
    u64 start = section->address - output->address;
    if (start >= end)
      continue;
    if (start > done)
      fill_gap(link, output, done, start, out + (done - begin));
    if (!section->size) { // a pattern starts anew even after an empty section
      done = MAX(done, start);
      continue;
    }
    Window window = whole_window(section, out + (MAX(start, begin) - begin));
    if (start < begin) {
      window.begin = begin - start;
      window.first = stretch->begin.item;
    }
    if (i == stretch->end.member) {
      window.end = end - start;
      window.last = stretch->end.item;
    }
    if (section->synthetic)
      render_synthetic(link, section, &window);
    else if (!render_input(link, section, &window))
      return false;
    done = MIN(start + section->size, end);
  }
  fill_gap(link, output, done, end, out + (done - begin));
  return true;
}

// ---- A whole output section ----

typedef struct {
  const Link *link;
  StretchVec stretches;
  u8 *out;
  bool failed;
} Rendering;

static void render_task(void *context, u32 index) {
  Rendering *rendering = context;
  const Stretch *stretch = &rendering->stretches.items[index];
  if (!render_stretch(rendering->link, stretch, rendering->out + stretch->begin.offset))
    ATOMIC_STORE(&rendering->failed, true);
}

void render_output_section(const Link *link, const OutputSection *output, u8 *out) {
  for (bool inside_members = true;; inside_members = false) {
    Rendering rendering = {.link = link, .out = out};
    divide_output(output, STRETCH_SIZE, inside_members, &rendering.stretches);
    parallel_for(rendering.stretches.count, render_task, &rendering);
    if (!rendering.failed)
      return;
  }
}
