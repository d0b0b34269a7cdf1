// Compressing the debug sections.
//
// zstd frames may follow each other, so a section is cut into shards, at places that the layout
// alone decides. A zlib stream is compressed whole, and only different sections run in parallel.
#include "write/compress.h"

#include "elf/deflate.h"
#include "write/render.h"
#include "write/write.h"

#ifdef XLD_MINIMAL

void compress_debug_sections(Link *link) {
  if (link->options.compress_debug_sections != COMPRESS_NONE)
    fatal("--compress-debug-sections is not available: xld was built with MINIMAL=1");
}

#else

#include <zstd.h>

enum {
  SHARD_SIZE = 512 << 10,
  PIECE_SIZE = 64 << 10,
  LONGEST_HEADER = 24,
  // Higher levels save another tenth, for several times the link's time.
  FAST_LEVEL = 1,
  ZLIB_BEST_LEVEL = 6,
  ZSTD_BEST_LEVEL = 9,
};

static int choose_level(const Link *link, int best) {
  return link->options.optimize >= 2 ? best : FAST_LEVEL;
}

// ---- Replacing a section's contents ----

static Bytes make_header(const Link *link, const OutputSection *output) {
  DebugCompression method = link->options.compress_debug_sections;
  u8 *header = allocate(LONGEST_HEADER);
  u8 *at = header;
  if (method == COMPRESS_ZLIB_GNU) {
    put32(at, get32("ZLIB"));
    put64(at + 4, __builtin_bswap64(output->size));
    at += 12;
  } else {
    at = put_word(at, link->word_size,
                  method == COMPRESS_ZSTD ? ELFCOMPRESS_ZSTD : ELFCOMPRESS_ZLIB);
    at = put_word(at, link->word_size, output->size);
    at = put_word(at, link->word_size, output->alignment);
  }
  return (Bytes){header, (size_t)(at - header)};
}

static void write_part(UNUSED const Link *link, const Section *section, u32 part, u8 *out) {
  const Bytes *parts = section->synthetic->context;
  memcpy(out, parts[part].data, parts[part].size);
}

static void replace_contents(Link *link, OutputSection *output, Synthetic contents) {
  Section *section = new_synthetic(link, output->name, output->type, 0, 1, contents);
  section->size = contents.part_offsets[contents.part_count];
  section->output = output;
  section->address = output->address;
  output->plain_members = output->members;
  output->plain_size = output->size;
  output->members = (SectionVec){0};
  VEC_PUSH(output->members, section);
  output->size = section->size;
  output->fills.count = 0;
  if (link->options.compress_debug_sections == COMPRESS_ZLIB_GNU) {
    output->name = format_string(".z%s", output->name + 1);
    output->alignment = 1;
  } else {
    output->flags |= SHF_COMPRESSED;
    output->alignment = link->word_size;
  }
}

// The section stays as it is if the pieces save nothing.
static void adopt_pieces(Link *link, OutputSection *output, const Bytes *pieces, u32 count) {
  Bytes *parts = NEW_ARRAY(Bytes, count + 1);
  parts[0] = make_header(link, output);
  memcpy(parts + 1, pieces, count * sizeof(Bytes));
  u64 *offsets = NEW_ARRAY(u64, count + 2);
  for (u32 i = 0; i <= count; i++)
    offsets[i + 1] = offsets[i] + parts[i].size;
  if (offsets[count + 1] < output->size)
    replace_contents(link, output,
                     (Synthetic){write_part, parts, count + 1, .part_offsets = offsets});
}

// ---- zlib ----

typedef struct {
  Bytes *contents; // per section, largest first; plain until its task has run
  int level;
} Deflation;

static int compare_sizes(const void *left, const void *right, UNUSED const void *context) {
  u64 a = (*(OutputSection *const *)left)->size;
  u64 b = (*(OutputSection *const *)right)->size;
  return (a < b) - (a > b);
}

static void deflate_section(void *context, u32 index) {
  const Deflation *deflation = context;
  Bytes plain = deflation->contents[index];
  deflation->contents[index] = deflate_bytes(plain, deflation->level);
  release_memory(plain.data, plain.size);
}

// In pieces, so that the writer can divide it.
static void adopt_stream(Link *link, OutputSection *output, Bytes stream) {
  VEC(Bytes) pieces = {0};
  for (size_t at = 0; at < stream.size; at += PIECE_SIZE)
    VEC_PUSH(pieces, (Bytes){stream.data + at, MIN(PIECE_SIZE, stream.size - at)});
  if (pieces.count)
    adopt_pieces(link, output, pieces.items, pieces.count);
}

static void compress_with_zlib(Link *link, OutputVec outputs) {
  sort(outputs.items, outputs.count, sizeof(OutputSection *), compare_sizes, NULL);
  Deflation deflation = {NEW_ARRAY(Bytes, outputs.count), choose_level(link, ZLIB_BEST_LEVEL)};
  for (u32 i = 0; i < outputs.count; i++) {
    u8 *plain = allocate(outputs.items[i]->size + RENDER_SLACK);
    render_output_section(link, outputs.items[i], plain);
    deflation.contents[i] = (Bytes){plain, outputs.items[i]->size};
  }
  parallel_for(outputs.count, deflate_section, &deflation);
  for (u32 i = 0; i < outputs.count; i++)
    adopt_stream(link, outputs.items[i], deflation.contents[i]);
}

// ---- zstd ----

typedef struct {
  u8 *plain;
  u8 *packed;
  u64 capacity; // of each
  ZSTD_CCtx *zstd;
} Worker;

typedef struct {
  const Link *link;
  Worker workers[MAX_THREADS];
  StretchVec stretches; // of every section in turn
  Bytes *frames;        // per stretch
  bool failed;
} Sharding;

// The plain bytes never leave the cache of the thread that relocates them.
static void compress_shard(void *context, u32 index) {
  Sharding *sharding = context;
  const Stretch *stretch = &sharding->stretches.items[index];
  Worker *worker = &sharding->workers[thread_index()];
  u64 size = stretch->end.offset - stretch->begin.offset;
  u64 room = ZSTD_compressBound(size + RENDER_SLACK);
  if (room > worker->capacity) {
    worker->capacity = 2 * room;
    worker->plain = allocate(worker->capacity);
    worker->packed = allocate(worker->capacity);
  }
  if (!worker->zstd && !(worker->zstd = ZSTD_createCCtx()))
    fatal("out of memory for zstd");
  if (!render_stretch(sharding->link, stretch, worker->plain)) {
    ATOMIC_STORE(&sharding->failed, true);
    return;
  }
  size_t packed_size = ZSTD_compressCCtx(worker->zstd, worker->packed, room, worker->plain, size,
                                         choose_level(sharding->link, ZSTD_BEST_LEVEL));
  if (ZSTD_isError(packed_size))
    fatal("zstd cannot compress %s: %s", stretch->output->name, ZSTD_getErrorName(packed_size));
  sharding->frames[index] = (Bytes){duplicate(worker->packed, packed_size), packed_size};
}

static bool compress_shards(Sharding *sharding, const OutputVec *outputs, bool inside_members) {
  sharding->failed = false;
  sharding->stretches.count = 0;
  VEC_FOR_EACH (output, *outputs)
    divide_output(*output, SHARD_SIZE, inside_members, &sharding->stretches);
  sharding->frames = NEW_ARRAY(Bytes, sharding->stretches.count);
  parallel_for(sharding->stretches.count, compress_shard, sharding);
  return !sharding->failed;
}

static void compress_with_zstd(Link *link, OutputVec outputs) {
  Sharding sharding = {.link = link};
  if (!compress_shards(&sharding, &outputs, true))
    compress_shards(&sharding, &outputs, false);
  u32 end = 0;
  VEC_FOR_EACH (output, outputs) {
    u32 first = end;
    while (end < sharding.stretches.count && sharding.stretches.items[end].output == *output)
      end++;
    adopt_pieces(link, *output, sharding.frames + first, end - first);
  }
}

static bool is_compressible(const OutputSection *output) {
  return !(output->flags & SHF_ALLOC) && output->type != SHT_NOBITS && output->size &&
         !output->is_bundle && starts_with(output->name, ".debug_");
}

void compress_debug_sections(Link *link) {
  DebugCompression method = link->options.compress_debug_sections;
  if (method == COMPRESS_NONE)
    return;
  OutputVec outputs = {0};
  VEC_FOR_EACH (output, link->outputs)
    if (is_compressible(*output))
      VEC_PUSH(outputs, *output);
  (method == COMPRESS_ZSTD ? compress_with_zstd : compress_with_zlib)(link, outputs);
}

#endif
