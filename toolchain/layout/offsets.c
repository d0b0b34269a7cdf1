// Lays out the file: the headers, the loadable segments by load address, then everything else.
#include "layout/plan.h"

typedef struct {
  const Layout *layout;
  u64 offset;      // the end of the file so far
  u64 table_start; // of the program headers
  u64 table_end;
} Cursor;

static Plan *member(const Layout *layout, const SegmentPlan *segment, u32 index) {
  return layout->segment_members.items[segment->first + index];
}

static ElfSegment start_segment(const Layout *layout, const SegmentPlan *plan) {
  ElfSegment segment = {.type = plan->type,
                        .flags = plan->count || plan->has_program_headers ? PF_R : 0,
                        .address = plan->address,
                        .alignment = segment_alignment(layout, plan)};
  for (u32 i = 0; i < plan->count; i++) {
    u64 flags = member(layout, plan, i)->output.flags;
    if (plan->type == PT_LOAD || plan->type == PT_DYNAMIC)
      segment.flags |= (flags & SHF_WRITE ? PF_W : 0) | (flags & SHF_EXECINSTR ? PF_X : 0);
  }
  if (plan->count) {
    segment.address = member(layout, plan, 0)->output.address;
    segment.load_address = member(layout, plan, 0)->output.load_address;
  }
  if (layout->link->options.execute_only && segment.flags == (PF_R | PF_X))
    segment.flags = PF_X;
  if (plan->has_flags)
    segment.flags = plan->flags;
  if (plan->has_load_address)
    segment.load_address = plan->load_address;
  return segment;
}

// Extends the segment backwards over the headers.
static void include_headers(const Cursor *cursor, const SegmentPlan *plan, ElfSegment *segment) {
  u64 start = plan->has_file_header ? 0 : cursor->table_start;
  u64 end = plan->type == PT_LOAD ? headers_size(cursor->layout) : cursor->table_end;
  u64 size = (plan->count ? segment->offset : end) - start;
  segment->offset = start;
  segment->file_size = end - start;
  segment->memory_size = size;
  if (!plan->count)
    return;
  if (segment->address < size || (!plan->has_load_address && segment->load_address < size))
    fatal("not enough room for program headers, try linking with -N");
  segment->address -= size;
  if (!plan->has_load_address)
    segment->load_address -= size;
}

static void place_load(Cursor *cursor, const SegmentPlan *plan, ElfSegment *segment) {
  const Layout *layout = cursor->layout;
  u64 first_address = segment->address;
  u64 first_offset = cursor->offset;
  if (layout->link->options.z.separate_loadable_segments && !plan->has_file_header &&
      !plan->has_program_headers)
    first_offset = align_up(first_offset, segment->alignment);
  if (plan->count)
    first_offset += (first_address - first_offset) & (segment->alignment - 1);
  segment->offset = first_offset;
  if (plan->has_file_header || plan->has_program_headers)
    include_headers(cursor, plan, segment);

  u64 lead = segment->memory_size;
  bool is_in_file = segment->file_size; // as is any section with contents, even an empty one
  u64 first_load_address = plan->count ? member(layout, plan, 0)->output.load_address : 0;
  for (u32 i = 0; i < plan->count; i++) {
    Plan *section = member(layout, plan, i);
    OutputSection *output = &section->output;
    bool has_bytes = output->type != SHT_NOBITS;
    u64 distance = output->load_address - first_load_address;
    if (!is_tbss(section) && output->size && lead + distance < segment->memory_size) {
      distance = segment->memory_size - lead;
      report_warning("section %s lma %#llx adjusted to %#llx", output->name, output->load_address,
                     first_load_address + distance);
    } else if (has_bytes && output->size && distance != output->address - first_address) {
      report_warning("section `%s' can't be allocated in segment %td", output->name,
                     plan - layout->segments.items);
    }
    if (has_bytes)
      segment->file_size = MAX(segment->file_size, lead + distance + output->size);
    if (!is_tbss(section))
      segment->memory_size = MAX(segment->memory_size, lead + distance + output->size);
    output->offset = has_bytes || is_tbss(section) ? first_offset + distance
                                                   : segment->offset + segment->file_size;
    section->is_loaded = true;
    is_in_file |= has_bytes;
  }

  if (is_in_file)
    cursor->offset = MAX(cursor->offset, segment->offset + segment->file_size);
  else if (plan->count) // it needs no room, only an offset that agrees with its address
    segment->offset = first_offset & (segment->alignment - 1);
}

static int compare_loads(const void *left, const void *right, const void *context) {
  const Layout *layout = context;
  u32 a = *(const u32 *)left;
  u32 b = *(const u32 *)right;
  int order = layout->segments.items[b].has_file_header - layout->segments.items[a].has_file_header;
  u64 first = layout->link->segments.items[a].load_address;
  u64 second = layout->link->segments.items[b].load_address;
  return order ? order : (first > second) - (first < second);
}

static void place_loads(Cursor *cursor) {
  const Layout *layout = cursor->layout;
  U32Vec loads = {0};
  for (u32 i = 0; i < layout->segments.count; i++)
    if (layout->segments.items[i].type == PT_LOAD)
      VEC_PUSH(loads, i);
  if (loads.count > 1)
    sort(loads.items, loads.count, sizeof(u32), compare_loads, layout);
  VEC_FOR_EACH (index, loads) {
    place_load(cursor, &layout->segments.items[*index], &layout->link->segments.items[*index]);
  }
}

static void place_other_sections(Cursor *cursor) {
  const Link *link = cursor->layout->link;
  VEC_FOR_EACH (item, link->outputs) {
    OutputSection *output = *item;
    if (output->plan && output->plan->is_loaded)
      continue;
    u64 alignment = MAX(output->alignment, 1);
    output->offset = align_up(cursor->offset, alignment);
    if ((output->flags & SHF_ALLOC) && !is_relocatable(link)) {
      if (output->size && !(output->plan && is_tbss(output->plan)))
        report_warning("allocated section `%s' not in segment", output->name);
      if (output->size && link->options.magic == MAGIC_PAGED)
        alignment = link->max_page_size;
      output->offset = cursor->offset + ((output->address - cursor->offset) & (alignment - 1));
    }
    if (output->type != SHT_NOBITS)
      cursor->offset = output->offset + output->size;
  }
}

static void cover_headers(const Cursor *cursor, const SegmentPlan *plan, ElfSegment *segment) {
  const Layout *layout = cursor->layout;
  include_headers(cursor, plan, segment);
  for (u32 i = 0; i < layout->segments.count; i++) {
    const ElfSegment *load = &layout->link->segments.items[i];
    if (load->type == PT_LOAD && layout->segments.items[i].has_program_headers) {
      segment->address = load->address + segment->offset - load->offset;
      if (!plan->has_load_address)
        segment->load_address = load->load_address + segment->offset - load->offset;
      return;
    }
  }
  if (plan->type == PT_PHDR)
    report_error("PHDR segment not covered by LOAD segment");
}

static void cover_sections(const Layout *layout, const SegmentPlan *plan, ElfSegment *segment) {
  segment->offset = member(layout, plan, 0)->output.offset;
  for (u32 i = 0; i < plan->count; i++) {
    const Plan *section = member(layout, plan, i);
    const OutputSection *output = &section->output;
    if (output->type != SHT_NOBITS)
      segment->file_size = output->offset + output->size - segment->offset;
    if (plan->type == PT_TLS ? section->kind & KIND_ALLOCATED : occupies_memory(section))
      segment->memory_size = output->address + output->size - segment->address;
  }
  if (plan->type == PT_GNU_RELRO && layout->data.is_relro) {
    segment->memory_size = layout->data.relro_end - segment->address;
    segment->file_size = MIN(segment->file_size, segment->memory_size);
    segment->alignment = 1;
  }
}

static void warn_of_permissions(const Link *link) {
  const Options *options = &link->options;
  if (!tristate_or(options->warn_rwx_segments, true) || errors_reported())
    return;
  const char *path = link->options.output;
  const char *findings[2] = {0};
  VEC_FOR_EACH (segment, link->segments) {
    if (!segment->memory_size || !(segment->flags & PF_X))
      continue;
    if (segment->type == PT_TLS)
      findings[0] = "a TLS segment with execute permission";
    else if (segment->type == PT_LOAD && (segment->flags & PF_R) && (segment->flags & PF_W))
      findings[1] = "a LOAD segment with RWX permissions";
  }
  for (u32 i = 0; i < LENGTH(findings); i++) {
    if (findings[i] && options->error_rwx_segments)
      report_error("%s has %s", path, findings[i]);
    else if (findings[i])
      report_warning("%s has %s", path, findings[i]);
  }
}

static void number_outputs(Link *link) {
  u32 count = 0;
  link->header_count = 1;
  VEC_FOR_EACH (output, link->outputs) {
    if (link->options.z.nosectionheader && !((*output)->flags & SHF_ALLOC))
      continue;
    link->outputs.items[count++] = *output;
    (*output)->index = link->header_count;
    link->header_count += (*output)->headers ? (*output)->headers->count : 1;
  }
  link->outputs.count = count;
}

void assign_file_offsets(Link *link) {
  const Layout *layout = link->layout;
  number_outputs(link);
  if (is_flat(link))
    return;
  u64 table_start = elf_header_size(link->container->word_size);
  Cursor cursor = {layout, headers_size(layout), table_start,
                   table_start +
                       (u64)layout->segments.count * elf_segment_size(link->container->word_size)};
  VEC_FOR_EACH (plan, layout->segments) {
    VEC_PUSH(link->segments, start_segment(layout, plan));
  }
  place_loads(&cursor);
  place_other_sections(&cursor);

  for (u32 i = 0; i < layout->segments.count; i++) {
    const SegmentPlan *plan = &layout->segments.items[i];
    ElfSegment *segment = &link->segments.items[i];
    if (plan->type == PT_LOAD)
      continue;
    if (plan->count) {
      cover_sections(layout, plan, segment);
    } else if (plan->has_program_headers || plan->has_file_header) {
      cover_headers(&cursor, plan, segment);
    } else if (plan->type == PT_GNU_STACK) {
      segment->memory_size = link->options.z.stack_size.value;
      segment->alignment = 16;
    }
  }
  warn_of_permissions(link);
  // A section that was put at an odd address claims no more alignment than it has.
  VEC_FOR_EACH (output, link->outputs) {
    u64 mask = (*output)->alignment | (*output)->address;
    (*output)->alignment = mask & -mask;
  }

  link->file_size = cursor.offset;
  if (!link->options.z.nosectionheader) {
    link->section_table_offset = align_up(cursor.offset, link->container->word_size);
    link->file_size = link->section_table_offset +
                      (u64)link->header_count * elf_section_size(link->container->word_size);
  }
}
