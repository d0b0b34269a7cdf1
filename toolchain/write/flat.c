// Memory images: the loaded sections at their load addresses, as raw bytes, Intel HEX or S-records.
#include "write/flat.h"

#include "write/render.h"
#include "write/write.h"

typedef enum { FORMAT_ELF, FORMAT_BINARY, FORMAT_IHEX, FORMAT_SREC } Format;

enum { BYTES_PER_RECORD = 16, LONGEST_SREC_TITLE = 40 };

static Format output_format(const Link *link) {
  const char *name = link->options.output_format;
  if (!name && link->options.little_endian)
    name = link->script.output_format_little;
  if (!name)
    name = link->script.output_format;
  if (!name)
    return FORMAT_ELF;
  return equal_strings(name, "binary") ? FORMAT_BINARY
         : equal_strings(name, "ihex") ? FORMAT_IHEX
         : equal_strings(name, "srec") ? FORMAT_SREC
                                       : FORMAT_ELF;
}

bool output_is_flat(const Link *link) {
  return output_format(link) != FORMAT_ELF;
}

static int compare_load_addresses(const void *left, const void *right, UNUSED const void *context) {
  u64 a = (*(OutputSection *const *)left)->load_address;
  u64 b = (*(OutputSection *const *)right)->load_address;
  return (a > b) - (a < b);
}

static OutputVec loaded_outputs(const Link *link) {
  OutputVec loaded = {0};
  VEC_FOR_EACH (output, link->outputs)
    if (((*output)->flags & SHF_ALLOC) && (*output)->type != SHT_NOBITS && (*output)->size)
      VEC_PUSH(loaded, *output);
  sort(loaded.items, loaded.count, sizeof(OutputSection *), compare_load_addresses, NULL);
  return loaded;
}

static const u8 *render(const Link *link, const OutputSection *output) {
  u8 *bytes = allocate(output->size + RENDER_SLACK);
  render_output_section(link, output, bytes);
  return bytes;
}

// ---- Raw bytes ----

static OutputFile *write_binary(const Link *link, const OutputVec *loaded) {
  u64 base = loaded->count ? loaded->items[0]->load_address : 0;
  u64 size = 0;
  VEC_FOR_EACH (output, *loaded) {
    u64 offset = (*output)->load_address - base;
    if (offset >> 62 || (*output)->size >> 62)
      fatal("section `%s' is loaded too far from `%s' for a binary image", (*output)->name,
            loaded->items[0]->name);
    size = MAX(size, offset + (*output)->size);
  }
  OutputFile *file = create_output(link->options.output, size, true);
  VEC_FOR_EACH (output, *loaded)
    write_output(file, (*output)->load_address - base, render(link, *output), (*output)->size);
  return file;
}

// ---- Lines of hexadecimal ----

typedef struct {
  char text[2 + 2 * (LONGEST_SREC_TITLE + 6) + 2];
  u32 size;
  u8 sum;
} Line;

static void add_number(Line *line, u64 value, u32 byte_count) {
  while (byte_count--) {
    u8 byte = (u8)(value >> 8 * byte_count);
    line->text[line->size++] = "0123456789ABCDEF"[byte >> 4];
    line->text[line->size++] = "0123456789ABCDEF"[byte & 15];
    line->sum += byte;
  }
}

static void add_bytes(Line *line, const u8 *data, u64 size) {
  for (u64 i = 0; i < size; i++)
    add_number(line, data[i], 1);
}

static void end_line(Buffer *out, Line *line, u8 checksum) {
  add_number(line, checksum, 1);
  memcpy(line->text + line->size, "\r\n", 2);
  buffer_add(out, line->text, line->size + 2);
}

// Both formats hold 32 bits. The top of the address space stands for their top.
static u64 narrow_address(const OutputSection *output, const char *format) {
  u64 address = output->load_address;
  if (fits_signed(address, 32))
    address = (u32)address;
  if (address >> 32 || output->size > (1ULL << 32) - address)
    fatal("section `%s' at 0x%llx is out of range for %s, which has 32-bit addresses", output->name,
          output->load_address, format);
  return address;
}

// ---- Intel HEX ----

enum { IHEX_DATA, IHEX_END, IHEX_SEGMENT, IHEX_SEGMENT_ENTRY, IHEX_LINEAR, IHEX_LINEAR_ENTRY };

static Line start_ihex(u32 type, u64 offset, u64 size) {
  Line line = {.text = ":", .size = 1};
  add_number(&line, size, 1);
  add_number(&line, offset, 2);
  add_number(&line, type, 1);
  return line;
}

static void add_ihex_number(Buffer *out, u32 type, u64 value, u32 size) {
  Line line = start_ihex(type, 0, size);
  add_number(&line, value, size);
  end_line(out, &line, (u8)-line.sum);
}

// Records give 16 bits of an address. The rest comes from a segment in the first MiB, and from a
// linear base above it.
static void change_ihex_base(Buffer *out, u64 from, u64 to) {
  if (from && !(from >> 20) && to >> 20)
    add_ihex_number(out, IHEX_SEGMENT, 0, 2);
  if (from >> 20 || to >> 20)
    add_ihex_number(out, IHEX_LINEAR, to >> 20 ? to >> 16 : 0, 2);
  if (!(to >> 20))
    add_ihex_number(out, IHEX_SEGMENT, to >> 4, 2);
}

static void print_ihex(const Link *link, const OutputVec *loaded, Buffer *out) {
  u64 base = 0;
  VEC_FOR_EACH (output, *loaded) {
    u64 start = narrow_address(*output, "Intel HEX");
    const u8 *bytes = render(link, *output);
    for (u64 done = 0, size; done < (*output)->size; done += size) {
      u64 offset = (start + done) & 0xffff;
      if (start + done - offset != base)
        change_ihex_base(out, base, start + done - offset);
      base = start + done - offset;
      size = MIN(MIN((*output)->size - done, BYTES_PER_RECORD), 0x10000 - offset);
      Line line = start_ihex(IHEX_DATA, offset, size);
      add_bytes(&line, bytes + done, size);
      end_line(out, &line, (u8)-line.sum);
    }
  }
  u64 entry = link->entry_address;
  if (entry >> 20)
    add_ihex_number(out, IHEX_LINEAR_ENTRY, entry, 4);
  else if (entry)
    add_ihex_number(out, IHEX_SEGMENT_ENTRY, (entry & 0xf0000) << 12 | (entry & 0xffff), 4);
  add_ihex_number(out, IHEX_END, 0, 0);
}

// ---- Motorola S-records ----

static void add_srec(Buffer *out, u32 type, u64 address, u32 width, const u8 *data, u64 size) {
  Line line = {.text = {'S', (char)('0' + type)}, .size = 2};
  add_number(&line, width + size + 1, 1);
  add_number(&line, address, width);
  add_bytes(&line, data, size);
  end_line(out, &line, (u8)~line.sum);
}

// S1 to S3 hold data with addresses of two to four bytes, and S9 to S7 the entry point likewise.
static void print_srec(const Link *link, const OutputVec *loaded, Buffer *out) {
  u64 highest = (u32)link->entry_address;
  VEC_FOR_EACH (output, *loaded)
    highest = MAX(highest, narrow_address(*output, "S-records") + (*output)->size - 1);
  u32 width = highest >> 24 ? 4 : highest >> 16 ? 3 : 2;
  const char *title = link->options.output;
  add_srec(out, 0, 0, 2, (const u8 *)title, MIN(strlen(title), LONGEST_SREC_TITLE));
  VEC_FOR_EACH (output, *loaded) {
    const u8 *bytes = render(link, *output);
    for (u64 done = 0; done < (*output)->size; done += BYTES_PER_RECORD)
      add_srec(out, width - 1, (*output)->load_address + done, width, bytes + done,
               MIN((*output)->size - done, BYTES_PER_RECORD));
  }
  add_srec(out, 11 - width, link->entry_address, width, NULL, 0);
}

void write_flat(Link *link) {
  OutputVec loaded = loaded_outputs(link);
  OutputFile *file;
  if (output_format(link) == FORMAT_BINARY) {
    file = write_binary(link, &loaded);
  } else {
    Buffer text = {0};
    (output_format(link) == FORMAT_IHEX ? print_ihex : print_srec)(link, &loaded, &text);
    file = create_output(link->options.output, text.size, true);
    write_output(file, 0, text.data, text.size);
  }
  if (!link->options.noinhibit_exec)
    stop_if_errors();
  commit_output(file);
}
