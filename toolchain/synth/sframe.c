// .sframe: a compact table for stack tracers, merged from the inputs' and sorted by address.
//
// After a header come an index with an entry for each function, and the functions' rows. A row says
// where the frame is from some offset in the function on, so rows are copied as they are. Version 3
// widens the entry's address and moves its other fields to the front of the rows. The output has
// the newest form that an input has.
#include "synth/synthesis.h"

enum { SFRAME_MAGIC = 0xdee2, SORTED = 1, KEEPS_FRAME_POINTER = 2, STARTS_FROM_FIELD = 4 };
enum { REPEATS = 0x10, ATTRIBUTES_SIZE = 5, PLT_ROW_SIZE = 3 };

typedef struct __attribute__((packed)) {
  u16 magic;
  u8 version;
  u8 flags;
  u8 abi;
  u8 frame_pointer_offset;
  u8 return_address_offset;
  u8 extra_size;
  u32 function_count;
  u32 row_count;
  u32 rows_size;
  u32 index_offset;
  u32 rows_offset;
} Header;

typedef struct {
  const Section *code;
  u64 offset;
  const u8 *rows;
  u32 rows_size;
  u32 row_count;
  u32 size;
  u8 info;
  u8 more_info;
  u8 period; // of code that repeats
} Function;

typedef VEC(Function) FunctionVec;

typedef struct {
  Header header; // `version` is 0 for a file without any
  FunctionVec functions;
} Table;

typedef struct Sframe {
  Section *section;
  Table *files;
  Table merged;
} Sframe;

static u32 entry_size(const Header *header) {
  return header->version == 2 ? 20 : 16;
}

// ---- Reading ----

static _Noreturn void damaged(const Section *section) {
  elf_damaged(&section->file->elf, "its .sframe section is malformed");
}

static void read_rows(const Section *section, Reader rows, Function *function) {
  u32 start_size = 1U << (function->info & 15);
  function->rows = rows.at;
  for (u32 i = 0; i < function->row_count && !rows.failed; i++) {
    read_skip(&rows, start_size);
    u64 info = read_fixed(&rows, 1);
    read_skip(&rows, bits(info, 4, 1) << bits(info, 6, 5));
  }
  if (rows.failed || start_size > 4)
    damaged(section);
  function->rows_size = (u32)(rows.at - function->rows);
}

static Function read_function(const Section *section, const Header *header, const u8 *entry,
                              Reader rows) {
  bool is_old = header->version == 2;
  const u8 *fields = entry + (is_old ? 4 : 8);
  Function function = {.size = get32(fields)};
  read_skip(&rows, get32(fields + 4));
  if (is_old) {
    function.row_count = get32(fields + 8);
    function.info = fields[12];
    function.period = fields[13];
  } else {
    function.row_count = (u32)read_fixed(&rows, 2);
    function.info = (u8)read_fixed(&rows, 1);
    function.more_info = (u8)read_fixed(&rows, 1);
    function.period = (u8)read_fixed(&rows, 1);
  }
  read_rows(section, rows, &function);
  return function;
}

static void merge_header(Header *merged, const Header *header, const File *file) {
  if (!merged->version)
    *merged = *header;
  if (header->frame_pointer_offset != merged->frame_pointer_offset ||
      header->return_address_offset != merged->return_address_offset)
    report_error("%s: .sframe has other fixed offsets than the earlier ones", file->elf.name);
  merged->version = MAX(merged->version, header->version);
  merged->flags = (u8)((merged->flags & header->flags & KEEPS_FRAME_POINTER) |
                       ((merged->flags | header->flags) & STARTS_FROM_FIELD));
}

// A relocatable link leaves several tables in one section. Returns where this one ends.
static u64 read_table(const Link *link, const Section *section, u64 start, u32 *next_reloc) {
  const File *file = section->file;
  Table *table = &link->synthesis->sframe->files[file->rank];
  Header header;
  if (section->input_size - start < sizeof header)
    damaged(section);
  memcpy(&header, section->data + start, sizeof header);
  u64 body = start + sizeof header + header.extra_size, index = body + header.index_offset;
  u64 index_end = index + (u64)header.function_count * entry_size(&header);
  u64 rows_end = body + header.rows_offset + header.rows_size;
  if (header.magic != SFRAME_MAGIC || header.abi != link->target->sframe_abi)
    damaged(section);
  if (header.version != 2 && header.version != 3)
    fatal("%s: .sframe has version %u, and only 2 and 3 are supported", file->elf.name,
          header.version);
  if (MAX(index_end, rows_end) > section->input_size)
    damaged(section);
  merge_header(&table->header, &header, file);

  Reader rows = {section->data + body + header.rows_offset, section->data + rows_end, false};
  for (; *next_reloc < section->reloc_count; ++*next_reloc) {
    const ElfReloc *reloc = &section->relocs[*next_reloc];
    if (reloc->offset >= index_end)
      break;
    if (reloc->offset < index || (reloc->offset - index) % entry_size(&header) ||
        reloc->symbol >= file->elf.symbol_count)
      damaged(section);
    const Section *code = file->section_by_index[elf_symbol_section(&file->elf, reloc->symbol)];
    if (!code)
      continue;
    Function function = read_function(section, &header, section->data + reloc->offset, rows);
    function.code = code;
    function.offset = file->elf.symbols[reloc->symbol].value + (u64)reloc->addend;
    VEC_PUSH(table->functions, function);
  }
  return MAX(index_end, rows_end);
}

static void read_file(Link *link, File *file) {
  VEC_FOR_EACH (item, file->sections) {
    Section *section = *item;
    if (!section->data || !equal_strings(section->name, ".sframe"))
      continue;
    sort_relocs(section);
    u32 next_reloc = 0;
    for (u64 at = 0; at < section->input_size;)
      at = section->data[at] ? read_table(link, section, at, &next_reloc) : at + 1;
    section->live = false;
    section->marks |= SECTION_DISCARDED;
  }
}

// ---- Writing ----

static u64 function_address(const Function *function) {
  return section_address(function->code, function->offset);
}

static int compare_addresses(const void *a, const void *b, UNUSED const void *context) {
  return (function_address(a) > function_address(b)) - (function_address(a) < function_address(b));
}

static void write_sframe(const Link *link, const Section *section, UNUSED u32 part, u8 *out) {
  const Table *table = &link->synthesis->sframe->merged;
  const Header *header = &table->header;
  memcpy(out, header, sizeof *header);
  sort(table->functions.items, table->functions.count, sizeof(Function), compare_addresses, NULL);
  u8 *entry = out + sizeof *header, *rows = entry + header->rows_offset, *row = rows;
  VEC_FOR_EACH (function, table->functions) {
    u64 start = function_address(function) - section->address;
    if (header->flags & STARTS_FROM_FIELD)
      start -= (u64)(entry - out);
    u8 *fields = put_word(entry, header->version == 2 ? 4 : 8, start);
    put32(fields, function->size);
    put32(fields + 4, (u64)(row - rows));
    if (header->version == 2) {
      if (!fits_signed(start, 32))
        report_error("%s(%s): .sframe entry overflow", function->code->file->elf.name,
                     function->code->name);
      put32(fields + 8, function->row_count);
      fields[12] = function->info;
      fields[13] = function->period;
    } else {
      put16(row, function->row_count);
      memcpy(row + 2, (u8[]){function->info, function->more_info, function->period}, 3);
      row += ATTRIBUTES_SIZE;
    }
    memcpy(row, function->rows, function->rows_size);
    row += function->rows_size;
    entry += entry_size(header);
  }
}

// ---- The passes ----

void create_sframe(Link *link) {
  bool has_input = false;
  VEC_FOR_EACH (file, link->objects) {
    has_input |= (*file)->has_sframe;
  }
  if (!has_input || !link->target->sframe_abi)
    return;
  Sframe *sframe = link->synthesis->sframe = NEW(Sframe);
  sframe->files = NEW_ARRAY(Table, link->objects.count);
  for_each_object(link, read_file);
  sframe->section = add_table(link, ".sframe", SHT_PROGBITS, 0, 0, write_sframe);
}

static void add_function(Table *table, const Function *function) {
  Header *header = &table->header;
  u64 size = (u64)header->rows_size + function->rows_size;
  size += header->version == 2 ? 0 : ATTRIBUTES_SIZE;
  if (size > INT32_MAX || (header->version > 2 && function->row_count > UINT16_MAX))
    fatal("%s: its .sframe rows do not fit in the output's table", function->code->file->elf.name);
  header->rows_size = (u32)size;
  header->row_count += function->row_count;
  VEC_PUSH(table->functions, *function);
}

static void add_plt_functions(const Link *link, Table *table) {
  const Synthesis *synthesis = link->synthesis;
  const u32 *sizes = synthesis->plt_shape.sizes;
  for (PltKind kind = PLT_HEADER; kind < PLT_KINDS; kind++) {
    const Section *plt = synthesis->plts[kind == PLT_HEADER ? PLT_LAZY : kind].section;
    if (!is_present(plt))
      continue;
    Bytes rows = link->target->plt->sframe_rows(link, kind);
    Function function = {plt,
                         kind == PLT_LAZY ? sizes[PLT_HEADER] : 0,
                         rows.data,
                         (u32)rows.size,
                         (u32)rows.size / PLT_ROW_SIZE,
                         .size = sizes[PLT_HEADER]};
    if (kind != PLT_HEADER) {
      function.size = (u32)(plt->size - function.offset);
      function.info = REPEATS;
      function.period = (u8)sizes[kind];
    }
    add_function(table, &function);
  }
}

void size_sframe(Link *link) {
  Sframe *sframe = link->synthesis->sframe;
  if (!sframe || !sframe->section->live)
    return;
  Header merged = {0};
  for (u32 i = 0; i < link->objects.count; i++)
    if (sframe->files[i].header.version)
      merge_header(&merged, &sframe->files[i].header, link->objects.items[i]);
  Table *table = &sframe->merged;
  table->header = (Header){SFRAME_MAGIC,
                           merged.version,
                           merged.flags | SORTED,
                           merged.abi,
                           merged.frame_pointer_offset,
                           .return_address_offset = merged.return_address_offset};
  for (u32 i = 0; i < link->objects.count; i++) {
    VEC_FOR_EACH (function, sframe->files[i].functions) {
      if (function->code->live && !function->code->leader)
        add_function(table, function);
    }
  }
  if (!table->functions.count)
    return;
  if (link->target->plt->sframe_rows && !link->options.no_ld_generated_unwind_info)
    add_plt_functions(link, table);
  table->header.function_count = table->functions.count;
  table->header.rows_offset = table->functions.count * entry_size(&table->header);
  sframe->section->size = sizeof(Header) + (u64)table->header.rows_offset + table->header.rows_size;
  if (merged.version > 2 || merged.flags & STARTS_FROM_FIELD)
    sframe->section->type = SHT_GNU_SFRAME;
}
