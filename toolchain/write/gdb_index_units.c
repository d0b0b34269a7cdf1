// Finding the compilation units of an object and the addresses of their code, in DWARF 2 to 5.
//
// Only the first entry of each unit and its range list are read, from the input, unless its names
// must be found too. The few fields that matter are relocated one at a time, so nothing has to be
// written first.
#include "model/target.h"
#include "write/gdb_index.h"

enum { UNIT_COMPILE = 1, UNIT_TYPE = 2, UNIT_SKELETON = 4, UNIT_SPLIT = 5, UNIT_SPLIT_TYPE = 6 };

enum {
  AT_SIBLING = 0x01,
  AT_NAME = 0x03,
  AT_LOW_PC = 0x11,
  AT_HIGH_PC = 0x12,
  AT_DECLARATION = 0x3c,
  AT_SPECIFICATION = 0x47,
  AT_RANGES = 0x55,
  AT_ENUM_CLASS = 0x6d,
  AT_STR_OFFSETS_BASE = 0x72,
  AT_ADDR_BASE = 0x73,
  AT_RNGLISTS_BASE = 0x74,
  AT_GNU_ADDR_BASE = 0x2133,
};

// Those that need more than their size.
enum {
  FORM_ADDR = 0x01,
  FORM_STRING = 0x08,
  FORM_STRP = 0x0e,
  FORM_REF_ADDR = 0x10,
  FORM_REF1 = 0x11,
  FORM_REF_UDATA = 0x15,
  FORM_INDIRECT = 0x16,
  FORM_STRX = 0x1a,
  FORM_ADDRX = 0x1b,
  FORM_IMPLICIT_CONST = 0x21,
  FORM_RNGLISTX = 0x23,
  FORM_STRX1 = 0x25,
  FORM_STRX4 = 0x28,
  FORM_ADDRX1 = 0x29,
  FORM_ADDRX4 = 0x2c,
  FORM_GNU_ADDR_INDEX = 0x1f01,
  FORM_GNU_STR_INDEX = 0x1f02,
  FORM_GNU_REF_ALT = 0x1f20,
  FORM_GNU_STRP_ALT = 0x1f21,
};

// How each form is stored, by its number: a digit is that many bytes, and X sixteen; A an address,
// O an offset, U a LEB128, S a string; b, h, w and v a block after a length of 1, 2, 4 or LEB128.
static const char form_shapes[] = "?A?hw248Svb11UOUO1248U?Ov0UU4OXO80UU812341234";

enum {
  RANGE_END,
  RANGE_BASE_INDEX,
  RANGE_INDEXES,
  RANGE_INDEX_LENGTH,
  RANGE_OFFSETS,
  RANGE_BASE,
  RANGE_ADDRESSES,
  RANGE_ADDRESS_LENGTH,
};

// The value of a field that refers to something which is not in the output.
#define DROPPED (~0ULL)

typedef struct {
  const Section *section;
  Reader reader;
  u32 next_reloc; // the first at or after the last field read; 0 if unknown
} Cursor;

typedef struct {
  const Link *link;
  const Section *abbreviations, *addresses, *ranges, *range_lists, *string_offsets;
  SectionVec infos;
  u32 version;
  u32 address_size;
  u32 offset_size;
  u64 address_base;
  u64 string_base;
  u64 abbreviation_base;
  bool skims; // leaves fields as the input has them
  CompileUnit unit;
  Cursor entries; // after the unit's own
} Parser;

typedef struct {
  u64 form; // 0 if the unit lacks the attribute
  u64 value;
  const u8 *at;
} Attribute;

typedef struct {
  Attribute low, high, ranges, list_base;
} CodeAttributes;

static u32 first_reloc_from(const Section *section, u64 offset) {
  return BISECT(at, section->reloc_count, section->relocs[at].offset < offset);
}

const Section *referenced_section(const Link *link, const Section *section, const u8 *field,
                                  u64 *offset) {
  u32 index = first_reloc_from(section, (u64)(field - section->data));
  if (index == section->reloc_count ||
      section->relocs[index].offset != (u64)(field - section->data))
    return NULL;
  const Section *found = reloc_symbol_section(link, section->file, &section->relocs[index], offset);
  *offset += (u64)section->relocs[index].addend;
  return found;
}

static Cursor cursor_at(const Section *section, u64 offset) {
  if (!section || !section->data || offset > section->input_size)
    return (Cursor){.reader.failed = true};
  return (Cursor){section,
                  .reader = {section->data + offset, section->data + section->input_size, false}};
}

// For an offset in the output section.
static Cursor follow(const Section *section, u64 offset) {
  return cursor_at(section, section ? offset - (section->address - section->output->address) : 0);
}

static u64 read_value(Reader *reader, u32 size) {
  return size ? read_fixed(reader, size) : read_uleb(reader);
}

// A field of `size` bytes, or a LEB128 for 0, as the output will have it.
static u64 read_relocated(const Parser *parser, Cursor *cursor, u32 size) {
  const u8 *start = cursor->reader.at;
  u64 value = read_value(&cursor->reader, size);
  u8 field[16] = {0};
  if (parser->skims || cursor->reader.failed ||
      cursor->reader.at - start >= (ptrdiff_t)sizeof field)
    return value;
  const Section *section = cursor->section;
  Window window = {.begin = (u64)(start - section->data), .out = field};
  window.end = window.begin + (u64)(cursor->reader.at - start);
  window.first = cursor->next_reloc ? cursor->next_reloc : first_reloc_from(section, window.begin);
  while (window.first < section->reloc_count && section->relocs[window.first].offset < window.begin)
    window.first++;
  cursor->next_reloc = window.last = window.first;
  for (; window.last < section->reloc_count && section->relocs[window.last].offset == window.begin;
       window.last++) {
    u32 symbol = section->relocs[window.last].symbol;
    if (symbol < section->file->elf.symbol_count &&
        (section->file->traits[symbol] & TRAIT_DISCARDED))
      return DROPPED;
  }
  if (window.first == window.last)
    return value;
  memcpy(field, start, window.end - window.begin);
  parser->link->target->table->apply(parser->link, section, &window);
  return read_value(&(Reader){field, field + sizeof field, false}, size);
}

// ---- The unit's own entry ----

static char shape_of(const Parser *parser, u64 form) {
  if (form == FORM_REF_ADDR && parser->version == 2)
    return 'A';
  if (form == FORM_GNU_ADDR_INDEX || form == FORM_GNU_STR_INDEX)
    return 'U';
  if (form == FORM_GNU_REF_ALT || form == FORM_GNU_STRP_ALT)
    return 'O';
  return form < sizeof form_shapes - 1 ? form_shapes[form] : '?';
}

static u64 read_form(const Parser *parser, Cursor *cursor, u64 form) {
  Reader *reader = &cursor->reader;
  char shape = shape_of(parser, form);
  switch (shape) {
  case 'A':
    return read_relocated(parser, cursor, parser->address_size);
  case 'O':
    return read_relocated(parser, cursor, parser->offset_size);
  case 'U':
    return read_relocated(parser, cursor, 0);
  case 'S':
    read_string(reader);
    return 0;
  case 'X':
    read_skip(reader, 16);
    return 0;
  case 'b':
  case 'h':
  case 'w':
  case 'v':
    read_skip(reader, read_value(reader, shape == 'b'   ? 1
                                         : shape == 'h' ? 2
                                         : shape == 'w' ? 4
                                                        : 0));
    return 0;
  case '?':
    reader->failed = true;
    return 0;
  default:
    return shape == '0' ? 0 : read_relocated(parser, cursor, (u32)(shape - '0'));
  }
}

// False at the end of an abbreviation.
static bool read_specification(Reader *reader, u64 *name, Attribute *attribute) {
  *name = read_uleb(reader);
  attribute->form = read_uleb(reader);
  attribute->value = attribute->form == FORM_IMPLICIT_CONST ? (u64)read_sleb(reader) : 0;
  return *name || attribute->form;
}

// Leaves the reader at the abbreviation's attributes.
static void find_abbreviation(Reader *reader, u64 wanted) {
  for (;;) {
    u64 code = read_uleb(reader), name;
    reader->failed |= !code;
    read_uleb(reader);
    read_skip(reader, 1);
    if (code == wanted || reader->failed)
      return;
    for (Attribute attribute; read_specification(reader, &name, &attribute);) {
    }
  }
}

static void read_attribute(const Parser *parser, Cursor *cursor, Attribute *attribute) {
  while (attribute->form == FORM_INDIRECT)
    attribute->form = read_uleb(&cursor->reader);
  attribute->at = cursor->reader.at;
  if (attribute->form != FORM_IMPLICIT_CONST)
    attribute->value = read_form(parser, cursor, attribute->form);
}

static CodeAttributes read_root_entry(Parser *parser, Cursor *cursor) {
  CodeAttributes found = {0};
  u64 code = read_uleb(&cursor->reader), name;
  if (!code)
    return found;
  Reader specifications = follow(parser->abbreviations, parser->abbreviation_base).reader;
  find_abbreviation(&specifications, code);
  for (Attribute attribute; read_specification(&specifications, &name, &attribute);) {
    read_attribute(parser, cursor, &attribute);
    if (name == AT_LOW_PC)
      found.low = attribute;
    else if (name == AT_HIGH_PC)
      found.high = attribute;
    else if (name == AT_RANGES)
      found.ranges = attribute;
    else if (name == AT_RNGLISTS_BASE)
      found.list_base = attribute;
    else if (name == AT_ADDR_BASE || name == AT_GNU_ADDR_BASE)
      parser->address_base = attribute.value;
    else if (name == AT_STR_OFFSETS_BASE)
      parser->string_base = attribute.value;
  }
  cursor->reader.failed |= specifications.failed;
  return found;
}

// ---- Addresses ----

static u64 indexed_address(const Parser *parser, u64 index) {
  Cursor cursor = follow(parser->addresses, parser->address_base + index * parser->address_size);
  u64 address = read_relocated(parser, &cursor, parser->address_size);
  return cursor.reader.failed ? DROPPED : address;
}

static bool is_index_form(u64 form) {
  return form == FORM_ADDRX || form == FORM_GNU_ADDR_INDEX ||
         (form >= FORM_ADDRX1 && form <= FORM_ADDRX4);
}

static u64 address_of(const Parser *parser, Attribute attribute) {
  return is_index_form(attribute.form) ? indexed_address(parser, attribute.value) : attribute.value;
}

static u64 plus(u64 base, u64 offset) {
  return base == DROPPED || offset == DROPPED ? DROPPED : base + offset;
}

static void add_range(Parser *parser, u64 begin, u64 end) {
  if (begin >= end || end == DROPPED)
    return;
  CompileUnit *unit = &parser->unit;
  if (unit->ranges.count && unit->ranges.items[unit->ranges.count - 1].end == begin)
    unit->ranges.items[unit->ranges.count - 1].end = end;
  else
    VEC_PUSH(unit->ranges, (AddressRange){begin, end});
}

// Before DWARF 5: pairs of offsets from a base, which a first word of all ones changes.
static void read_range_pairs(Parser *parser, Cursor cursor, u64 base) {
  u32 size = parser->address_size;
  while (!cursor.reader.failed) {
    Reader ahead = cursor.reader;
    bool sets_base = read_fixed(&ahead, size) == bits(~0ULL, 8 * size - 1, 0);
    u64 begin = read_relocated(parser, &cursor, size);
    u64 end = read_relocated(parser, &cursor, size);
    if (sets_base)
      base = end;
    else if (!begin && !end)
      return;
    else
      add_range(parser, plus(base, begin), plus(base, end));
  }
}

static void read_range_list(Parser *parser, Cursor cursor, u64 base) {
  for (;;) {
    u64 kind = read_fixed(&cursor.reader, 1);
    if (kind == RANGE_END || kind > RANGE_ADDRESS_LENGTH)
      return;
    u64 first = read_relocated(parser, &cursor, kind >= RANGE_BASE ? parser->address_size : 0);
    if (kind < RANGE_OFFSETS)
      first = indexed_address(parser, first);
    if (kind == RANGE_BASE || kind == RANGE_BASE_INDEX) {
      base = first;
      continue;
    }
    u64 second =
        read_relocated(parser, &cursor, kind == RANGE_ADDRESSES ? parser->address_size : 0);
    if (kind == RANGE_OFFSETS)
      add_range(parser, plus(base, first), plus(base, second));
    else if (kind == RANGE_INDEXES)
      add_range(parser, first, indexed_address(parser, second));
    else
      add_range(parser, first, kind == RANGE_ADDRESSES ? second : plus(first, second));
  }
}

static void read_ranges(Parser *parser, const CodeAttributes *code) {
  u64 low = address_of(parser, code->low);
  u64 list = code->ranges.value;
  if (code->ranges.form == FORM_RNGLISTX) {
    Cursor entry = follow(parser->range_lists, code->list_base.value + list * parser->offset_size);
    list = code->list_base.value + read_relocated(parser, &entry, parser->offset_size);
  }
  if (code->ranges.form && parser->version >= 5)
    read_range_list(parser, follow(parser->range_lists, list), low);
  else if (code->ranges.form)
    read_range_pairs(parser, follow(parser->ranges, list), low);
  else if (code->high.form == FORM_ADDR || is_index_form(code->high.form))
    add_range(parser, low, address_of(parser, code->high));
  else if (code->high.form)
    add_range(parser, low, plus(low, code->high.value));
}

// ---- Units ----

static _Noreturn void refuse_unit(const CompileUnit *unit) {
  elf_damaged(&unit->section->file->elf, "--gdb-index cannot read the unit at %s+0x%llx",
              unit->section->name, unit->offset);
}

// Reads the unit at parser->unit.offset.
static void read_unit(Parser *parser) {
  CompileUnit *unit = &parser->unit;
  Cursor cursor = cursor_at(unit->section, unit->offset);
  Reader *reader = &cursor.reader;
  const u8 *start = reader->at;
  u64 length = read_fixed(reader, 4);
  parser->offset_size = length == UINT32_MAX ? 8 : 4;
  if (length == UINT32_MAX)
    length = read_fixed(reader, 8);
  reader->failed |= length > (u64)(reader->end - reader->at);
  if (!reader->failed)
    reader->end = reader->at + length;
  unit->size = (u64)(reader->end - start);

  parser->version = (u32)read_fixed(reader, 2);
  u64 type = parser->version >= 5 ? read_fixed(reader, 1) : UNIT_COMPILE;
  if (parser->version >= 5)
    parser->address_size = (u32)read_fixed(reader, 1);
  parser->abbreviation_base = read_relocated(parser, &cursor, parser->offset_size);
  if (parser->version < 5)
    parser->address_size = (u32)read_fixed(reader, 1);
  unit->is_type = type == UNIT_TYPE || type == UNIT_SPLIT_TYPE ||
                  equal_strings(unit->section->name, ".debug_types");
  if (unit->is_type) {
    unit->signature = read_fixed(reader, 8);
    unit->type_offset = read_fixed(reader, parser->offset_size);
  }
  if (type == UNIT_SKELETON || type == UNIT_SPLIT)
    read_skip(reader, 8);

  reader->failed |= parser->version < 2 || parser->version > 5 ||
                    (parser->address_size != 4 && parser->address_size != 8);
  parser->address_base = 0;
  CodeAttributes code = read_root_entry(parser, &cursor);
  if (reader->failed)
    refuse_unit(unit);
  parser->entries = cursor;
  read_ranges(parser, &code);
}

static Parser start_parser(const Link *link, const File *file) {
  Parser parser = {.link = link};
  VEC_FOR_EACH (each, file->sections) {
    Section *section = *each;
    if (!(section->marks & SECTION_DEBUG) || !section->live || !section->output || !section->data)
      continue;
    if (equal_strings(section->name, ".debug_info") || equal_strings(section->name, ".debug_types"))
      VEC_PUSH(parser.infos, section);
    else if (equal_strings(section->name, ".debug_abbrev"))
      parser.abbreviations = section;
    else if (equal_strings(section->name, ".debug_addr"))
      parser.addresses = section;
    else if (equal_strings(section->name, ".debug_ranges"))
      parser.ranges = section;
    else if (equal_strings(section->name, ".debug_rnglists"))
      parser.range_lists = section;
    else if (equal_strings(section->name, ".debug_str_offsets"))
      parser.string_offsets = section;
  }
  return parser;
}

CompileUnitVec read_compile_units(const Link *link, const File *file) {
  Parser parser = start_parser(link, file);
  CompileUnitVec units = {0};
  VEC_FOR_EACH (section, parser.infos) {
    for (u64 offset = 0; offset < (*section)->input_size; offset += parser.unit.size) {
      parser.unit = (CompileUnit){.section = *section, .offset = offset};
      read_unit(&parser);
      VEC_PUSH(units, parser.unit);
    }
  }
  return units;
}

// ---- The names of a unit that lists none ----

enum {
  TAG_CLASS = 0x02,
  TAG_ENUMERATION = 0x04,
  TAG_STRUCTURE = 0x13,
  TAG_TYPEDEF = 0x16,
  TAG_UNION = 0x17,
  TAG_MODULE = 0x1e,
  TAG_BASE_TYPE = 0x24,
  TAG_CONSTANT = 0x27,
  TAG_ENUMERATOR = 0x28,
  TAG_SUBPROGRAM = 0x2e,
  TAG_VARIABLE = 0x34,
  TAG_NAMESPACE = 0x39,
  TAG_MEMBER = 0x0d,
};

enum { DEEPEST_SCOPE = 256 };

typedef struct {
  u64 tag; // 0 ends a list of children
  bool has_children;
  bool is_declaration;
  bool is_enum_class;
  u64 sibling;       // an offset in the unit, or 0
  u64 specification; // likewise, of the declaration that this defines
  Attribute name;
} Entry;

// By code, each at its tag. Compilers number them without gaps, so the section's size bounds them.
typedef struct {
  Reader *items;
  u32 count;
  u32 capacity;
  u64 base;
} Abbreviations;

static Abbreviations index_abbreviations(const Parser *parser) {
  Abbreviations all = {.base = parser->abbreviation_base};
  Reader reader = follow(parser->abbreviations, parser->abbreviation_base).reader;
  for (u64 code, name; (code = read_uleb(&reader));) {
    if (code > parser->abbreviations->input_size)
      refuse_unit(&parser->unit);
    while (all.count <= code)
      VEC_PUSH(all, (Reader){.failed = true});
    all.items[code] = reader;
    read_uleb(&reader);
    read_skip(&reader, 1);
    for (Attribute attribute; read_specification(&reader, &name, &attribute);) {
    }
  }
  return all;
}

static Entry read_entry(Parser *parser, const Abbreviations *abbreviations) {
  u64 code = read_uleb(&parser->entries.reader), name;
  if (!code)
    return (Entry){0};
  if (code >= abbreviations->count)
    refuse_unit(&parser->unit);
  Reader specifications = abbreviations->items[code];
  Entry entry = {.tag = read_uleb(&specifications)};
  entry.has_children = read_fixed(&specifications, 1);
  for (Attribute attribute; read_specification(&specifications, &name, &attribute);) {
    read_attribute(parser, &parser->entries, &attribute);
    entry.is_declaration |= name == AT_DECLARATION;
    entry.is_enum_class |= name == AT_ENUM_CLASS;
    if (name == AT_NAME)
      entry.name = attribute;
    if (attribute.form < FORM_REF1 || attribute.form > FORM_REF_UDATA)
      continue;
    if (name == AT_SIBLING)
      entry.sibling = attribute.value;
    if (name == AT_SPECIFICATION)
      entry.specification = attribute.value;
  }
  if (specifications.failed || parser->entries.reader.failed)
    refuse_unit(&parser->unit);
  return entry;
}

// NULL if the entry has no name that can be read.
static const char *entry_name(const Parser *parser, const Entry *entry) {
  u64 form = entry->name.form, offset = 0;
  Cursor field = {parser->unit.section, .reader.at = entry->name.at};
  if (form == FORM_STRING)
    return (const char *)entry->name.at;
  if (form == FORM_STRX || (form >= FORM_STRX1 && form <= FORM_STRX4))
    field = follow(parser->string_offsets,
                   parser->string_base + entry->name.value * parser->offset_size);
  else if (form != FORM_STRP)
    return NULL;
  if (field.reader.failed)
    return NULL;
  const Section *strings =
      referenced_section(parser->link, field.section, field.reader.at, &offset);
  Reader reader = cursor_at(strings, offset).reader;
  const char *text = read_string(&reader);
  return reader.failed ? NULL : text;
}

static bool is_scope(u64 tag) {
  return tag == TAG_NAMESPACE || tag == TAG_MODULE || tag == TAG_CLASS || tag == TAG_STRUCTURE ||
         tag == TAG_UNION || tag == TAG_ENUMERATION;
}

// A constant in a class is only ever declared.
static bool is_indexed(const Entry *entry, bool in_scope) {
  u64 tag = entry->tag;
  if (tag == TAG_VARIABLE)
    return in_scope || !entry->is_declaration;
  if (tag == TAG_MEMBER)
    return entry->is_declaration;
  return !entry->is_declaration &&
         (is_scope(tag) || tag == TAG_SUBPROGRAM || tag == TAG_TYPEDEF || tag == TAG_BASE_TYPE ||
          tag == TAG_CONSTANT || tag == TAG_ENUMERATOR);
}

// A definition may stand outside its scope, and then refers to the declaration inside.
typedef struct {
  u64 offset;
  const char *scope;
  Attribute name;
} Declaration;

// The vectors are used again for each unit.
typedef struct {
  Parser parser;
  Abbreviations abbreviations;
  VEC(Declaration) declarations;
  VEC(u64) defined; // the offsets of declarations
  StringVec scopes; // NULL inside a function
} NameReader;

static const Declaration *find_declaration(const NameReader *reader, u64 offset) {
  for (u32 low = 0, high = offset ? reader->declarations.count : 0; low < high;) {
    const Declaration *middle = &reader->declarations.items[low + (high - low) / 2];
    if (middle->offset == offset)
      return middle;
    if (middle->offset < offset)
      low += (high - low) / 2 + 1;
    else
      high = low + (high - low) / 2;
  }
  return NULL;
}

static const char *qualified_name(const Parser *parser, const char *scope, const Entry *entry) {
  const char *name = entry_name(parser, entry);
  if (!name && entry->tag == TAG_NAMESPACE)
    name = "(anonymous namespace)";
  if (!name || !*scope)
    return name;
  char *joined = allocate(strlen(scope) + strlen(name) + sizeof "::");
  stpcpy(stpcpy(stpcpy(joined, scope), "::"), name);
  return joined;
}

// Notes what an entry outside functions names, and returns the scope of its children.
static const char *note_entry(NameReader *reader, CompileUnit *unit, Entry *entry, u64 offset) {
  const char *scope = reader->scopes.items[reader->scopes.count - 1];
  bool opens_scope = is_scope(entry->tag) && entry->has_children;
  if (entry->is_declaration)
    VEC_PUSH(reader->declarations, (Declaration){offset, scope, entry->name});
  if (entry->specification && entry->tag == TAG_SUBPROGRAM) {
    VEC_PUSH(reader->defined, entry->specification);
    return NULL;
  }
  const Declaration *declaration = find_declaration(reader, entry->specification);
  if (declaration) {
    scope = declaration->scope;
    entry->name = declaration->name;
  }
  bool is_wanted = is_indexed(entry, *scope);
  const char *name =
      is_wanted || opens_scope ? qualified_name(&reader->parser, scope, entry) : NULL;
  if (name && is_wanted)
    VEC_PUSH(unit->names, name);
  if (entry->tag == TAG_ENUMERATION && !entry->is_enum_class)
    return scope;
  return opens_scope && reader->scopes.count < DEEPEST_SCOPE ? name : NULL;
}

static void read_unit_names(NameReader *reader, CompileUnit *unit) {
  Parser *parser = &reader->parser;
  parser->unit = (CompileUnit){.section = unit->section, .offset = unit->offset};
  parser->skims = false;
  read_unit(parser);
  parser->skims = true;
  if (!reader->abbreviations.count || reader->abbreviations.base != parser->abbreviation_base)
    reader->abbreviations = index_abbreviations(parser);
  reader->declarations.count = reader->defined.count = reader->scopes.count = 0;
  VEC_PUSH(reader->scopes, "");

  const u8 *start = unit->section->data + unit->offset;
  for (Reader *bytes = &parser->entries.reader; reader->scopes.count && bytes->at < bytes->end;) {
    u64 offset = (u64)(bytes->at - start);
    Entry entry = read_entry(parser, &reader->abbreviations);
    const char *inner = NULL;
    if (!entry.tag)
      reader->scopes.count--;
    else if (reader->scopes.items[reader->scopes.count - 1])
      inner = note_entry(reader, unit, &entry, offset);
    if (!inner && entry.sibling > offset && entry.sibling <= unit->size)
      bytes->at = start + entry.sibling;
    else if (entry.has_children)
      VEC_PUSH(reader->scopes, inner);
  }
  VEC_FOR_EACH (offset, reader->defined) {
    const Declaration *found = find_declaration(reader, *offset);
    const char *name =
        found ? qualified_name(parser, found->scope, &(Entry){.name = found->name}) : NULL;
    if (name)
      VEC_PUSH(unit->names, name);
  }
}

void read_unlisted_names(const Link *link, const CompileUnitVec *units) {
  NameReader reader = {0};
  VEC_FOR_EACH (unit, *units) {
    if (unit->lists_names)
      continue;
    if (!reader.parser.link)
      reader.parser = start_parser(link, unit->section->file);
    read_unit_names(&reader, unit);
  }
}
