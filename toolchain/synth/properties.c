// GNU properties: what each object promises or needs, combined into one note for the output.
//
// A promise, such as a landing pad at every branch target, holds only if all objects make it. A
// need holds if any object has it.
#include "synth/synthesis.h"

enum { PROPERTY_STACK_SIZE = 1, PROPERTY_NO_COPY_ON_PROTECTED = 2, PROPERTY_MEMORY_SEAL = 3 };
#define FIRST_AND_PROPERTY 0xb0000000U
#define FIRST_OR_PROPERTY 0xb0008000U
#define LAST_OR_PROPERTY 0xb000ffffU
#define PROPERTY_NEEDED FIRST_OR_PROPERTY
enum { NEEDS_INDIRECT_ACCESS = 1 };

typedef VEC(Property) PropertyVec;

typedef struct {
  Link *link;
  PropertyVec *files;
} Reading;

static PropertyRule rule_of(const Link *link, u32 type) {
  if (type == PROPERTY_STACK_SIZE || type == PROPERTY_NO_COPY_ON_PROTECTED ||
      (type >= FIRST_OR_PROPERTY && type <= LAST_OR_PROPERTY))
    return PROPERTY_OR;
  if (type >= FIRST_AND_PROPERTY && type < FIRST_OR_PROPERTY)
    return PROPERTY_AND;
  return link->target->property_rule ? link->target->property_rule(type) : PROPERTY_UNKNOWN;
}

static u32 value_size(const Link *link, u32 type) {
  if (type == PROPERTY_NO_COPY_ON_PROTECTED || type == PROPERTY_MEMORY_SEAL)
    return 0;
  return type == PROPERTY_STACK_SIZE ? link->word_size : 4;
}

static Property *find_property(const PropertyVec *properties, u32 type) {
  VEC_FOR_EACH (property, *properties) {
    if (property->type == type)
      return property;
  }
  return NULL;
}

static Property *add_property(PropertyVec *properties, u32 type, u64 value) {
  if (!find_property(properties, type))
    VEC_PUSH(*properties, (Property){type, 0});
  Property *property = find_property(properties, type);
  property->value =
      type == PROPERTY_STACK_SIZE ? MAX(property->value, value) : property->value | value;
  return property;
}

// False if the list is damaged.
static bool read_list(const Link *link, const File *file, Reader reader, PropertyVec *found) {
  enum { MAX_PROPERTIES = 256 };
  while (reader.at < reader.end) {
    u32 type = (u32)read_fixed(&reader, 4), size = (u32)read_fixed(&reader, 4);
    const u8 *value = reader.at;
    read_skip(&reader, align_up(size, link->word_size));
    if (reader.failed || found->count == MAX_PROPERTIES)
      return false;
    if (type == PROPERTY_MEMORY_SEAL)
      continue;
    if (rule_of(link, type) == PROPERTY_UNKNOWN)
      report_warning("%s: unsupported GNU_PROPERTY_TYPE (5) type: 0x%x", file->elf.name, type);
    else if (size != value_size(link, type))
      return false;
    else
      add_property(found, type, size ? get_bytes(value, size) : 1);
  }
  return true;
}

static bool read_notes(const Link *link, const Section *section, PropertyVec *found) {
  Reader reader = {section->data, section->data + section->input_size, false};
  while (reader.at < reader.end) {
    u64 name_size = read_fixed(&reader, 4), size = read_fixed(&reader, 4);
    u64 type = read_fixed(&reader, 4);
    const u8 *name = reader.at;
    read_skip(&reader, align_up(name_size, 4));
    const u8 *description = reader.at;
    read_skip(&reader, align_up(size, link->word_size));
    if (reader.failed)
      return false;
    if (type == NT_GNU_PROPERTY_TYPE_0 && name_size == 4 && !memcmp(name, "GNU", 4) &&
        !read_list(link, section->file, (Reader){description, description + size, false}, found))
      return false;
  }
  return true;
}

static bool has_say(const File *file) {
  return file->kind == FILE_OBJECT && !file->just_symbols;
}

static void read_file(const Link *link, const File *file, PropertyVec *found) {
  VEC_FOR_EACH (item, file->notes) {
    Section *section = *item;
    bool has_properties = equal_strings(section->name, ".note.gnu.property");
    if (has_properties && !read_notes(link, section, found)) {
      report_warning("%s: corrupt GNU_PROPERTY_TYPE (5) note", file->elf.name);
      found->count = 0;
    }
    // The output has its own note of each kind.
    if (has_properties || equal_strings(section->name, ".note.gnu.build-id")) {
      section->live = false;
      section->marks |= SECTION_DISCARDED;
    }
  }
  const Target *target = link->target;
  for (const u32 *type = target->forced_properties; type && *type; type++) {
    Property *own = find_property(found, *type);
    u64 value = target->object_property(link, file, *type, own ? own->value : 0);
    if (own || value)
      add_property(found, *type, 0)->value = value;
  }
}

static void read_files(void *context, u32 begin, u32 end) {
  const Reading *reading = context;
  for (u32 i = begin; i < end; i++)
    if (has_say(reading->link->objects.items[i]))
      read_file(reading->link, reading->link->objects.items[i], &reading->files[i]);
}

static void combine(const Link *link, PropertyVec *merged, const PropertyVec *own, bool is_first) {
  u32 kept = 0;
  VEC_FOR_EACH (property, *merged) {
    const Property *other = find_property(own, property->type);
    PropertyRule rule = rule_of(link, property->type);
    if (other && rule == PROPERTY_AND)
      property->value &= other->value;
    else if (other && rule == PROPERTY_OR_IF_ALL)
      property->value |= other->value;
    if (other || rule == PROPERTY_OR)
      merged->items[kept++] = *property;
  }
  merged->count = kept;
  VEC_FOR_EACH (property, *own) {
    if (is_first || rule_of(link, property->type) == PROPERTY_OR)
      add_property(merged, property->type, property->value);
  }
}

static void apply_options(const Link *link, PropertyVec *merged) {
  const Keywords *z = &link->options.z;
  if (merged->count && z->stack_size.value)
    add_property(merged, PROPERTY_STACK_SIZE, z->stack_size.value);
  if (z->indirect_extern_access == TRI_YES)
    add_property(merged, PROPERTY_NEEDED, NEEDS_INDIRECT_ACCESS);
  if (z->indirect_extern_access == TRI_NO)
    add_property(merged, PROPERTY_NEEDED, 0)->value &= ~(u64)NEEDS_INDIRECT_ACCESS;
  if (z->memory_seal && link->options.kind != OUTPUT_RELOCATABLE)
    add_property(merged, PROPERTY_MEMORY_SEAL, 1);
}

static int compare_types(const void *a, const void *b, UNUSED const void *context) {
  const Property *x = a, *y = b;
  return (x->type > y->type) - (x->type < y->type);
}

static void add_property_note(Link *link) {
  Buffer list = {0};
  VEC_FOR_EACH (property, link->properties) {
    u32 header[2] = {property->type, value_size(link, property->type)};
    buffer_add(&list, header, sizeof header);
    buffer_add(&list, &property->value, align_up(header[1], link->word_size));
  }
  Buffer note = begin_note("GNU", NT_GNU_PROPERTY_TYPE_0, (u32)list.size);
  buffer_add(&note, list.data, list.size);
  set_contents(add_table(link, ".note.gnu.property", SHT_NOTE, 0, 0, NULL), note.data, note.size);
}

void merge_properties(Link *link) {
  Reading reading = {link, NEW_ARRAY(PropertyVec, link->objects.count)};
  parallel_ranges(link->objects.count, 16, read_files, &reading);
  PropertyVec merged = {0};
  bool is_first = true;
  for (u32 i = 0; i < link->objects.count; i++) {
    if (has_say(link->objects.items[i])) {
      combine(link, &merged, &reading.files[i], is_first);
      is_first = false;
    }
  }
  apply_options(link, &merged);
  sort(merged.items, merged.count, sizeof(Property), compare_types, NULL);
  VEC_FOR_EACH (property, merged) {
    if (property->value || rule_of(link, property->type) == PROPERTY_OR_IF_ALL)
      VEC_PUSH(link->properties, *property);
  }
  if (link->properties.count)
    add_property_note(link);
}
