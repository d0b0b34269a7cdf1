// Runs the line programs of an object, DWARF 2 to 5, for the sake of messages.
//
// Nothing is relocated yet, so an address is a section and an offset, taken from the relocation on
// the field. Where code may shrink, even the steps between lines are relocations: they add one
// label and subtract another, and the first of the pair names the new address.
#include "model/source_lines.h"

enum { OP_EXTENDED, OP_COPY, OP_ADVANCE_PC, OP_ADVANCE_LINE, OP_SET_FILE };
enum { OP_CONST_ADD_PC = 8, OP_FIXED_ADVANCE_PC };
enum { EXTENDED_END_SEQUENCE = 1, EXTENDED_SET_ADDRESS };
enum { CONTENT_PATH = 1, CONTENT_DIRECTORY };
enum {
  FORM_DATA2 = 0x05,
  FORM_DATA4 = 0x06,
  FORM_DATA8 = 0x07,
  FORM_STRING = 0x08,
  FORM_BLOCK = 0x09,
  FORM_DATA1 = 0x0b,
  FORM_STRP = 0x0e,
  FORM_UDATA = 0x0f,
  FORM_DATA16 = 0x1e,
  FORM_LINE_STRP = 0x1f,
};

typedef struct {
  u32 section;
  u64 offset;
} Address;

typedef struct {
  const ElfFile *elf;
  Bytes bytes;
  const ElfReloc *relocs; // by offset
  u32 reloc_count;
  u32 next_reloc;
  bool implicit_addends;
  Bytes strings; // of section `strings_index`
  u32 strings_index;
  LandmarkVec lines;

  // The current unit.
  u32 offset_size;
  StringVec directories;
  StringVec paths;
} Program;

static Bytes plain_contents(const ElfFile *elf, const ElfSection *section) {
  u64 alignment = 0;
  if (section->flags & SHF_COMPRESSED || starts_with(elf_section_name(elf, section), ".zdebug"))
    return elf_decompress(elf, section, &alignment);
  return elf_contents(elf, section);
}

// Fields are asked for in rising order. Leaves `address` alone if the field has no relocation.
static bool relocated(Program *program, const u8 *field, u64 contents, Address *address) {
  u64 offset = (u64)(field - program->bytes.data);
  while (program->next_reloc < program->reloc_count &&
         program->relocs[program->next_reloc].offset < offset)
    program->next_reloc++;
  if (program->next_reloc == program->reloc_count)
    return false;
  const ElfReloc *reloc = &program->relocs[program->next_reloc];
  if (reloc->offset != offset || reloc->symbol >= program->elf->symbol_count)
    return false;
  address->section = elf_symbol_section(program->elf, reloc->symbol);
  address->offset = program->elf->symbols[reloc->symbol].value +
                    (program->implicit_addends ? contents : (u64)reloc->addend);
  return true;
}

static const char *read_string_reference(Program *program, Reader *reader) {
  const u8 *field = reader->at;
  Address address = {0};
  if (!relocated(program, field, read_fixed(reader, program->offset_size), &address))
    return "";
  if (address.section != program->strings_index) {
    program->strings_index = address.section;
    program->strings = plain_contents(program->elf, &program->elf->sections[address.section]);
  }
  Bytes strings = program->strings;
  if (address.offset >= strings.size)
    return "";
  return read_string(&(Reader){strings.data + address.offset, strings.data + strings.size, false});
}

static u64 read_form(Program *program, Reader *reader, u64 form, const char **text) {
  switch (form) {
  case FORM_STRING:
    *text = read_string(reader);
    return 0;
  case FORM_STRP:
  case FORM_LINE_STRP:
    *text = read_string_reference(program, reader);
    return 0;
  case FORM_UDATA:
    return read_uleb(reader);
  case FORM_DATA1:
    return read_fixed(reader, 1);
  case FORM_DATA2:
  case FORM_DATA4:
  case FORM_DATA8:
    return read_fixed(reader, 2U << (form - FORM_DATA2));
  case FORM_DATA16:
    return read_fixed(reader, 16);
  case FORM_BLOCK:
    read_skip(reader, read_uleb(reader));
    return 0;
  default:
    reader->failed = true;
    return 0;
  }
}

static const char *full_path(const Program *program, u64 directory, const char *name) {
  if (name[0] == '/' || directory >= program->directories.count ||
      !program->directories.items[directory][0])
    return name;
  return format_string("%s/%s", program->directories.items[directory], name);
}

// Version 5 describes the columns of its directory and file tables.
static StringVec read_described_table(Program *program, Reader *reader) {
  StringVec table = {0};
  u64 column_count = read_fixed(reader, 1);
  Reader columns = *reader;
  for (u64 i = 0; i < 2 * column_count; i++)
    read_uleb(reader);
  for (u64 left = read_uleb(reader); left && column_count && !reader->failed; left--) {
    Reader column = columns;
    const char *name = "", *other = NULL;
    u64 directory = 0;
    for (u64 i = 0; i < column_count; i++) {
      u64 content = read_uleb(&column);
      u64 value =
          read_form(program, reader, read_uleb(&column), content == CONTENT_PATH ? &name : &other);
      if (content == CONTENT_DIRECTORY)
        directory = value;
    }
    VEC_PUSH(table, full_path(program, directory, name));
  }
  return table;
}

static void read_paths(Program *program, Reader *reader, u64 version) {
  program->directories = program->paths = (StringVec){0};
  if (version >= 5) {
    program->directories = read_described_table(program, reader);
    program->paths = read_described_table(program, reader);
    return;
  }
  VEC_PUSH(program->directories, "");
  VEC_PUSH(program->paths, "");
  for (const char *name = read_string(reader); *name; name = read_string(reader))
    VEC_PUSH(program->directories, name);
  for (const char *name = read_string(reader); *name; name = read_string(reader)) {
    VEC_PUSH(program->paths, full_path(program, read_uleb(reader), name));
    read_uleb(reader); // time
    read_uleb(reader); // size
  }
}

typedef struct {
  u64 instruction_size;
  i64 line_base;
  u64 line_range;
  u64 first_special;
  const u8 *operand_counts;
} Encoding;

typedef struct {
  Address address;
  u64 line;
  u64 path;
} State;

static void add_row(Program *program, const State *state, u64 line) {
  if (state->path < program->paths.count)
    VEC_PUSH(program->lines, (Landmark){state->address.section, (u32)line, state->address.offset,
                                        program->paths.items[state->path]});
}

static void run_extended(Program *program, Reader *reader, State *state) {
  u64 size = read_uleb(reader);
  Reader operands = {reader->at, NULL, false};
  read_skip(reader, size);
  operands.end = reader->at;
  u64 code = read_fixed(&operands, 1);
  const u8 *field = operands.at;
  if (code == EXTENDED_END_SEQUENCE) {
    add_row(program, state, 0);
    *state = (State){.line = 1, .path = 1};
  } else if (code == EXTENDED_SET_ADDRESS) {
    state->address = (Address){0};
    relocated(program, field, read_fixed(&operands, (u32)size - 1), &state->address);
  }
}

static void run_program(Program *program, Reader *reader, const Encoding *encoding) {
  State state = {.line = 1, .path = 1};
  while (reader->at < reader->end && !reader->failed) {
    u64 code = read_fixed(reader, 1);
    const u8 *field = reader->at;
    if (code >= encoding->first_special) {
      u64 special = code - encoding->first_special;
      state.address.offset += special / encoding->line_range * encoding->instruction_size;
      state.line += (u64)encoding->line_base + special % encoding->line_range;
      add_row(program, &state, state.line);
    } else if (code == OP_EXTENDED) {
      run_extended(program, reader, &state);
    } else if (code == OP_COPY) {
      add_row(program, &state, state.line);
    } else if (code == OP_ADVANCE_PC || code == OP_FIXED_ADVANCE_PC) {
      u64 step = code == OP_ADVANCE_PC ? read_uleb(reader) * encoding->instruction_size
                                       : read_fixed(reader, 2);
      if (!relocated(program, field, 0, &state.address))
        state.address.offset += step;
    } else if (code == OP_ADVANCE_LINE) {
      state.line += (u64)read_sleb(reader);
    } else if (code == OP_SET_FILE) {
      state.path = read_uleb(reader);
    } else if (code == OP_CONST_ADD_PC) {
      state.address.offset +=
          (255 - encoding->first_special) / encoding->line_range * encoding->instruction_size;
    } else {
      for (u32 i = 0; i < encoding->operand_counts[code - 1]; i++)
        read_uleb(reader);
    }
  }
}

// A length is a difference of labels too, where the assembler could not know it.
static u64 read_length(Program *program, Reader *reader) {
  const u8 *field = reader->at;
  u64 length = read_fixed(reader, program->offset_size);
  Address end = {0}, start = {0};
  if (!relocated(program, field, 0, &end))
    return length;
  program->next_reloc++;
  return relocated(program, field, 0, &start) ? end.offset - start.offset : length;
}

static void read_unit(Program *program, Reader *section) {
  program->offset_size = 4;
  u64 length = read_length(program, section);
  if (length == UINT32_MAX) {
    program->offset_size = 8;
    length = read_length(program, section);
  }
  Reader unit = {section->at, NULL, false};
  read_skip(section, length);
  unit.end = section->at;
  u64 version = read_fixed(&unit, 2);
  read_skip(&unit, version >= 5 ? 2 : 0); // sizes of addresses and segment selectors
  u64 header_size = read_length(program, &unit);
  Reader header = unit;
  read_skip(&unit, header_size);
  Encoding encoding = {.instruction_size = read_fixed(&header, 1)};
  read_skip(&header, version >= 4 ? 2 : 1); // operations per instruction, default is_stmt
  encoding.line_base = sign_extend(read_fixed(&header, 1), 8);
  encoding.line_range = read_fixed(&header, 1);
  encoding.first_special = read_fixed(&header, 1);
  encoding.operand_counts = header.at;
  read_skip(&header, encoding.first_special - 1);
  if (version < 2 || version > 5 || !encoding.line_range || header.failed)
    return;
  read_paths(program, &header, version);
  if (!header.failed)
    run_program(program, &unit, &encoding);
}

static int compare_offsets(const void *a, const void *b, UNUSED const void *context) {
  u64 left = ((const ElfReloc *)a)->offset, right = ((const ElfReloc *)b)->offset;
  return (left > right) - (left < right);
}

// The input's own tables are read, as the link may have stripped or merged these sections.
static void read_section(void *context, u32 relocs_index) {
  Program *program = context;
  const ElfFile *elf = program->elf;
  const ElfSection *relocs = &elf->sections[relocs_index];
  const ElfReloc *unsorted =
      elf_read_relocs(elf, relocs, &program->reloc_count, &program->implicit_addends);
  ElfReloc *sorted = duplicate(unsorted, program->reloc_count * sizeof(ElfReloc));
  sort(sorted, program->reloc_count, sizeof(ElfReloc), compare_offsets, NULL);
  program->relocs = sorted;
  program->next_reloc = 0;
  program->bytes = plain_contents(elf, &elf->sections[relocs->info]);
  if (!program->bytes.size)
    return;
  Reader reader = {program->bytes.data, program->bytes.data + program->bytes.size, false};
  while (reader.at < reader.end)
    read_unit(program, &reader);
}

LandmarkVec read_source_lines(const File *file) {
  const ElfFile *elf = &file->elf;
  Program program = {.elf = elf};
  for (u32 i = 1; i < elf->section_count; i++) {
    const ElfSection *relocs = &elf->sections[i];
    if ((relocs->type != SHT_RELA && relocs->type != SHT_REL && relocs->type != SHT_CREL) ||
        relocs->info >= elf->section_count)
      continue;
    const char *name = elf_section_name(elf, &elf->sections[relocs->info]);
    if (equal_strings(name, ".debug_line") || equal_strings(name, ".zdebug_line"))
      catch_fatal(read_section, &program, i);
  }
  return program.lines;
}
