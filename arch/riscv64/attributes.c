// Merges the .riscv.attributes sections, which say what each object asks of the processor and ABI.
//
// After a version byte come subsections, one per vendor. That of "riscv" holds a list of tags for
// the whole file; an odd tag has a string and an even one a number. Most objects of a link have the
// same bytes, so each distinct section is parsed once.
#include "riscv.h"

#include <ctype.h>
#include <stdlib.h>

enum {
  TAG_FILE = 1,
  TAG_STACK_ALIGN = 4,
  TAG_ARCH = 5,
  TAG_UNALIGNED_ACCESS = 6,
  TAG_PRIV_MAJOR = 8,
  TAG_PRIV_MINOR = 10,
  TAG_PRIV_REVISION = 12,
  TAG_ATOMIC_ABI = 14,
  TAG_X3_USAGE = 16,
  TAG_LIMIT,
};
enum { ATOMIC_A6S = 2 }; // goes with both other ABIs
enum { X3_GP = 1 };

typedef struct {
  const char *name;
  bool has_version;
  u64 major;
  u64 minor;
} Extension;

typedef struct {
  u64 numbers[TAG_LIMIT]; // 0 where absent
  const char *arch;
} Attributes;

typedef struct {
  const Link *link;
  u64 numbers[TAG_LIMIT];
  const File *origins[TAG_LIMIT];
  const char *first_arch;
  VEC(Extension *) extensions;
  Map extension_by_name;
} Merge;

// ---- Reading ----

// The rest of a record that began at `start` and goes on with its length.
static Reader read_record(Reader *reader, const u8 *start) {
  u64 size = read_fixed(reader, 4);
  const u8 *body = reader->at;
  read_skip(reader, size - (u64)(body - start));
  return (Reader){body, reader->failed ? body : reader->at, reader->failed};
}

static void read_tags(const File *file, Reader *reader, Attributes *attributes) {
  while (reader->at < reader->end && !reader->failed) {
    u64 tag = read_uleb(reader);
    const char *text = tag % 2 ? read_string(reader) : NULL;
    u64 number = tag % 2 ? 0 : read_uleb(reader);
    if (tag == TAG_ARCH)
      attributes->arch = text;
    else if (tag % 2 == 0 && tag >= TAG_STACK_ALIGN && tag < TAG_LIMIT)
      attributes->numbers[tag] = number;
    else if (!reader->failed)
      report_warning("%s: unknown RISC-V attribute %llu is dropped", file->elf.name, tag);
  }
}

static Attributes read_attributes(const Section *section) {
  Attributes attributes = {0};
  Reader reader = {section->data, section->data + section->input_size, false};
  bool failed = read_fixed(&reader, 1) != 'A';
  while (reader.at < reader.end && !failed) {
    Reader vendor = read_record(&reader, reader.at);
    const char *name = read_string(&vendor);
    while (!vendor.failed && !failed && equal_strings(name, "riscv") && vendor.at < vendor.end) {
      const u8 *start = vendor.at;
      u64 scope = read_uleb(&vendor);
      Reader tags = read_record(&vendor, start);
      if (scope == TAG_FILE)
        read_tags(section->file, &tags, &attributes);
      failed = tags.failed;
    }
    failed |= vendor.failed;
  }
  if (failed)
    elf_damaged(&section->file->elf, "section %s is malformed", section->name);
  return attributes;
}

// ---- The ISA string, such as "rv64i2p1_m2p0_zicsr2p0" ----

static const char *skip_digits_backwards(const char *start, const char *at) {
  while (at > start && isdigit((u8)at[-1]))
    at--;
  return at;
}

// A long name may hold digits, so its version is found from the end.
static const char *extension_name_end(const char *name) {
  if (!strchr("zsx", *name))
    return name + 1;
  const char *end = name + strcspn(name, "_");
  const char *at = skip_digits_backwards(name, end);
  if (at < end && at - name > 2 && at[-1] == 'p' && isdigit((u8)at[-2]))
    at = skip_digits_backwards(name, at - 1);
  return at;
}

static const char *read_extension(const char *name, Extension *extension) {
  const char *at = extension_name_end(name);
  *extension = (Extension){copy_string(name, (size_t)(at - name)), isdigit((u8)*at), 0, 0};
  if (!extension->has_version)
    return at;
  char *end;
  extension->major = strtoull(at, &end, 10);
  if (*end == 'p' && isdigit((u8)end[1]))
    extension->minor = strtoull(end + 1, &end, 10);
  return end;
}

static void add_extension(Merge *merge, const Extension *extension) {
  void **slot = map_slot(&merge->extension_by_name, extension->name, strlen(extension->name));
  Extension *known = *slot;
  if (!known) {
    *slot = duplicate(extension, sizeof *extension);
    VEC_PUSH(merge->extensions, *slot);
  } else if (extension->major > known->major ||
             (extension->major == known->major && extension->minor > known->minor)) {
    *known = *extension;
  }
}

static void merge_arch(Merge *merge, const File *file, const char *arch) {
  if (!(starts_with(arch, "rv32") || starts_with(arch, "rv64")) || !arch[4] ||
      !strchr("ie", arch[4])) {
    report_error("%s: corrupted ISA string '%s'", file->elf.name, arch);
    return;
  }
  if (!merge->first_arch) {
    merge->first_arch = arch;
    merge->origins[TAG_ARCH] = file;
  } else if (strncmp(arch, merge->first_arch, 5) != 0) {
    if (!merge->link->options.no_warn_mismatch)
      report_error("%s: mis-matched ISA string: its base is %.5s, but that of %s is %.5s",
                   file->elf.name, arch, merge->origins[TAG_ARCH]->elf.name, merge->first_arch);
    return;
  }
  for (const char *at = arch + 4; *at; at += strspn(at, "_")) {
    if (!islower((u8)*at)) {
      report_error("%s: corrupted ISA string '%s'", file->elf.name, arch);
      return;
    }
    Extension extension;
    at = read_extension(at, &extension);
    add_extension(merge, &extension);
  }
}

// Single letters come first, then z names by their second letter, then s names, then x names.
static int extension_rank(const char *name) {
  static const char letters[] = "eigmafdqlcbkjtpvnh";
  if (*name == 's' || *name == 'x')
    return *name == 's' ? 200 : 300;
  const char letter[] = {name[*name == 'z'], 0};
  return (*name == 'z' ? 100 : 0) + (int)strcspn(letters, letter);
}

static int compare_extensions(const void *a, const void *b, UNUSED const void *context) {
  const char *first = (*(Extension *const *)a)->name, *second = (*(Extension *const *)b)->name;
  int order = extension_rank(first) - extension_rank(second);
  return order ? order : strcmp(first, second);
}

static void add_arch(Buffer *out, Merge *merge) {
  sort(merge->extensions.items, merge->extensions.count, sizeof(Extension *), compare_extensions,
       NULL);
  buffer_printf(out, "%c%.4s", TAG_ARCH, merge->first_arch);
  for (u32 i = 0; i < merge->extensions.count; i++) {
    const Extension *extension = merge->extensions.items[i];
    buffer_printf(out, "%s%s", i ? "_" : "", extension->name);
    if (extension->has_version)
      buffer_printf(out, "%llup%llu", extension->major, extension->minor);
  }
  buffer_add(out, "", 1);
}

// ---- Numbers ----

// Values must agree, except that `neutral` goes with any.
static void merge_number(Merge *merge, const File *file, u32 tag, u64 value, u64 neutral,
                         const char *meaning) {
  u64 known = merge->numbers[tag];
  if (!value || value == known || (known && value == neutral))
    return;
  if (!known || known == neutral) {
    merge->numbers[tag] = value;
    merge->origins[tag] = file;
  } else if (!merge->link->options.no_warn_mismatch) {
    report_error("%s: its %s is %llu, but that of %s is %llu", file->elf.name, meaning, value,
                 merge->origins[tag]->elf.name, known);
  }
}

static u64 privileged_version(const u64 *numbers) {
  return numbers[TAG_PRIV_MAJOR] << 32 | numbers[TAG_PRIV_MINOR] << 16 | numbers[TAG_PRIV_REVISION];
}

static const char *describe_version(u64 version) {
  return format_string("%llu.%llu.%llu", version >> 32, bits(version, 31, 16),
                       bits(version, 15, 0));
}

// The newest version of the privileged specification wins.
static void merge_privileged(Merge *merge, const File *file, const u64 *numbers) {
  u64 version = privileged_version(numbers), known = privileged_version(merge->numbers);
  if (version && known && version != known)
    report_warning("%s uses privileged spec version %s but %s uses version %s", file->elf.name,
                   describe_version(version), merge->origins[TAG_PRIV_MAJOR]->elf.name,
                   describe_version(known));
  if (version <= known)
    return;
  merge->origins[TAG_PRIV_MAJOR] = file;
  for (u32 tag = TAG_PRIV_MAJOR; tag <= TAG_PRIV_REVISION; tag += 2)
    merge->numbers[tag] = numbers[tag];
}

static void merge_section(Merge *merge, const Section *section) {
  const File *file = section->file;
  Attributes attributes = read_attributes(section);
  const u64 *numbers = attributes.numbers;
  if (attributes.arch && *attributes.arch)
    merge_arch(merge, file, attributes.arch);
  merge->numbers[TAG_UNALIGNED_ACCESS] |= numbers[TAG_UNALIGNED_ACCESS];
  merge_privileged(merge, file, numbers);
  merge_number(merge, file, TAG_STACK_ALIGN, numbers[TAG_STACK_ALIGN], 0, "stack alignment");
  merge_number(merge, file, TAG_ATOMIC_ABI, numbers[TAG_ATOMIC_ABI], ATOMIC_A6S, "atomic ABI");
  merge_number(merge, file, TAG_X3_USAGE, numbers[TAG_X3_USAGE], 0, "use of x3");
}

// ---- Writing ----

static Buffer encode(Merge *merge) {
  static const char header[] = "A\0\0\0\0riscv\0\1\0\0\0";
  enum { VENDOR_START = 1, FILE_START = 11 };
  Buffer out = {0};
  buffer_add(&out, header, sizeof header);
  for (u32 tag = 0; tag < TAG_LIMIT; tag++) {
    u8 entry[11] = {(u8)tag};
    if (tag == TAG_ARCH && merge->first_arch)
      add_arch(&out, merge);
    else if (merge->numbers[tag])
      buffer_add(&out, entry, 1 + put_uleb(entry + 1, merge->numbers[tag]));
  }
  put32(out.data + VENDOR_START, out.size - VENDOR_START);
  put32(out.data + FILE_START + 1, out.size - FILE_START);
  return out.size > sizeof header ? out : (Buffer){0};
}

static void write_attributes(UNUSED const Link *link, const Section *section, UNUSED u32 part,
                             u8 *out) {
  memcpy(out, section->synthetic->context, section->size);
}

// Assemblers put the section last.
static Section *find_attributes(const File *file) {
  for (u32 i = file->sections.count; i-- > 0;)
    if (file->sections.items[i]->type == ATTRIBUTES_TYPE)
      return file->sections.items[i];
  return NULL;
}

bool riscv_merge_attributes(Link *link) {
  Merge merge = {.link = link};
  Map seen = {0};
  VEC_FOR_EACH (file, link->objects) {
    Section *section = find_attributes(*file);
    if (!section)
      continue;
    section->live = false;
    section->marks |= SECTION_DISCARDED;
    if (!section->input_size)
      continue;
    void **slot = map_slot(&seen, section->data, section->input_size);
    if (!*slot)
      merge_section(&merge, section);
    *slot = section;
  }
  Buffer contents = encode(&merge);
  if (contents.size) {
    Synthetic synthetic = {.write = write_attributes, .context = contents.data};
    add_synthetic(link, ".riscv.attributes", ATTRIBUTES_TYPE, 0, 1, synthetic)->size =
        contents.size;
  }
  return merge.numbers[TAG_X3_USAGE] <= X3_GP;
}
