// Writes the ELF file in chunks. Each is built, relocated and hashed in a buffer that stays in the
// cache, and then handed to the kernel, so no pass reads the output back. The build ID is the hash
// of the chunks' hashes; their bounds depend on the layout alone.
#include "base/hash.h"
#include "model/target.h"
#include "write/headers.h"
#include "write/render.h"
#include "write/write.h"

#include <errno.h>
#include <sys/random.h>

// Small chunks share a small file among the threads, and large ones cost the kernel less.
enum { SMALL_CHUNK = 128 << 10, LARGE_CHUNK = 512 << 10, CHUNKS_WANTED = 32 };
enum { LARGEST_FILLED_GAP = 8 << 10, BUILD_ID_OFFSET = 16 };

// Bytes [begin, end) of the file, which hold stretches [first, last).
typedef struct {
  u64 begin;
  u64 end;
  u32 first;
  u32 last;
} Chunk;

typedef struct {
  const Link *link;
  OutputFile *file;
  StretchVec stretches;
  VEC(Chunk) chunks;
  XXH128_hash_t *hashes; // NULL if no build ID needs them
  bool failed;
} Writer;

static int compare_offsets(const void *a, const void *b, UNUSED const void *context) {
  u64 x = (*(OutputSection *const *)a)->offset, y = (*(OutputSection *const *)b)->offset;
  return (x > y) - (x < y);
}

static u64 chunk_size(const Link *link) {
  return MIN(MAX(link->file_size / CHUNKS_WANTED, SMALL_CHUNK), LARGE_CHUNK);
}

static Chunk *cover(Writer *writer, u64 begin, u64 end) {
  Chunk *last = &writer->chunks.items[writer->chunks.count - 1];
  if (begin > last->end + LARGEST_FILLED_GAP ||
      (end - last->begin > chunk_size(writer->link) && begin >= last->end)) {
    u32 next = last->last;
    VEC_PUSH(writer->chunks, (Chunk){begin, end, next, next});
    last = &writer->chunks.items[writer->chunks.count - 1];
  }
  last->end = MAX(last->end, end);
  return last;
}

static void plan_chunks(Writer *writer, bool inside_members) {
  const Link *link = writer->link;
  OutputVec outputs = link->outputs;
  outputs.items = duplicate(outputs.items, outputs.count * sizeof(OutputSection *));
  sort(outputs.items, outputs.count, sizeof(OutputSection *), compare_offsets, NULL);
  VEC_FOR_EACH (output, outputs) {
    if ((*output)->type != SHT_NOBITS && (*output)->size)
      divide_output(*output, chunk_size(link), inside_members, &writer->stretches);
  }
  VEC_PUSH(writer->chunks, (Chunk){.end = file_headers_size(link)});
  VEC_FOR_EACH (stretch, writer->stretches) {
    u64 base = stretch->output->offset;
    cover(writer, base + stretch->begin.offset, base + stretch->end.offset)->last++;
  }
  u64 step = chunk_size(link) / sizeof(ElfSection) * elf_section_size(link->container->word_size);
  for (u64 at = link->section_table_offset; at && at < link->file_size; at += step)
    cover(writer, at, MIN(at + step, link->file_size));
}

static void write_chunk(void *context, u32 index) {
  Writer *writer = context;
  const Link *link = writer->link;
  const Chunk *chunk = &writer->chunks.items[index];
  u64 size = chunk->end - chunk->begin, done = 0;
  u8 *out = (u8 *)thread_scratch(SCRATCH_OUTPUT, size + 2 * (size_t)RENDER_SLACK) + RENDER_SLACK;
  if (!index) {
    put_file_headers(link, out);
    done = file_headers_size(link);
  }
  for (u32 i = chunk->first; i < chunk->last; i++) {
    const Stretch *stretch = &writer->stretches.items[i];
    u64 start = stretch->output->offset + stretch->begin.offset - chunk->begin;
    if (start > done)
      memset(out + done, 0, start - done);
    if (!render_stretch(link, stretch, out + start))
      ATOMIC_STORE(&writer->failed, true);
    done = MAX(done, start + stretch->end.offset - stretch->begin.offset);
  }
  memset(out + done, 0, size - done);
  u64 table = link->section_table_offset;
  if (table && chunk->end > table) {
    u64 start = MAX(table, chunk->begin), entry_size = elf_section_size(link->container->word_size);
    put_section_table(link, (u32)((start - table) / entry_size),
                      (u32)((chunk->end - table) / entry_size), out + (start - chunk->begin));
  }
  if (writer->hashes)
    writer->hashes[index] = XXH3_128bits(out, size);
  write_output(writer->file, chunk->begin, out, size);
}

u64 locate_build_id(const Link *link, u64 *offset) {
  const Section *note = link->build_id;
  if (!note || !note->live || !note->output || !note->output->index ||
      note->output->type == SHT_NOBITS || link->options.build_id == BUILD_ID_HEX)
    return 0;
  *offset = note->output->offset + note->address - note->output->address + BUILD_ID_OFFSET;
  return note->size - BUILD_ID_OFFSET;
}

void write_build_id(const Link *link, OutputFile *file, u64 offset, u64 size, Bytes hashes) {
  XXH128_hash_t id[2];
  for (u32 i = 0; size && i < LENGTH(id); i++)
    id[i] = XXH3_128bits_withSeed(hashes.data, hashes.size, i);
  if (link->options.build_id == BUILD_ID_UUID) {
    u8 *uuid = (u8 *)id;
    if (getrandom(id, sizeof id, 0) != sizeof id)
      fatal("cannot make a random build ID: %s", strerror(errno));
    uuid[6] = (uuid[6] & 0x0f) | 0x40; // the version and variant of a random UUID
    uuid[8] = (uuid[8] & 0x3f) | 0x80;
  }
  write_output(file, offset, id, size);
}

// Runs of chunks get their disk space in one call each. The holes between them stay holes.
static void preallocate(const Writer *writer) {
  u64 begin = 0;
  for (u32 i = 0; i < writer->chunks.count; i++) {
    const Chunk *chunk = &writer->chunks.items[i];
    bool is_last = i + 1 == writer->chunks.count;
    if (!is_last && chunk[1].begin - chunk->end < SMALL_CHUNK)
      continue;
    if (chunk->end - begin > LARGE_CHUNK)
      preallocate_output(writer->file, begin, chunk->end - begin);
    begin = is_last ? 0 : chunk[1].begin;
  }
}

OutputFile *write_elf(Link *link) {
  u64 id_offset = 0;
  // A relink must update the ID without knowing the chunks, so it has a way of its own.
  u64 id_size = link->options.incremental ? 0 : locate_build_id(link, &id_offset);
  OutputFile *file = create_output(link->options.output, link->file_size,
                                   link->options.kind != OUTPUT_RELOCATABLE);
  for (bool inside_members = true;; inside_members = false) {
    Writer writer = {.link = link, .file = file};
    plan_chunks(&writer, inside_members);
    preallocate(&writer);
    if (id_size)
      writer.hashes = NEW_ARRAY(XXH128_hash_t, writer.chunks.count);
    parallel_for(writer.chunks.count, write_chunk, &writer);
    if (writer.failed)
      continue;
    write_build_id(link, file, id_offset, id_size,
                   (Bytes){(const u8 *)writer.hashes, writer.chunks.count * sizeof(XXH128_hash_t)});
    return file;
  }
}
