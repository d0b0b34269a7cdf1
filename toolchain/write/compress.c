// Compressing the debug sections.
//
// A section is cut into shards at places that the layout alone decides, so the result does not
// depend on the number of threads. zstd frames may simply follow each other. Deflate shards do once
// each ends on a byte boundary without a final block; one header and trailer go around them all.
#include "write/compress.h"

#include "write/render.h"

#ifdef XLD_MINIMAL

void compress_debug_sections(Link *link) {
  if (link->options.compress_debug_sections != COMPRESS_NONE)
    fatal("--compress-debug-sections is not available: xld was built with MINIMAL=1");
}

#else

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

enum {
  SHARD_SIZE = 512 << 10,
  PIECE_SIZE = 2 * SHARD_SIZE,                // what goes to the library at once
  PACKED_SIZE = PIECE_SIZE + PIECE_SIZE / 16, // holds a piece that grows
  LONGEST_HEADER = 24 + 2,
  // Higher levels save another tenth, for several times the link's time.
  ZLIB_LEVEL = 1,
  ZLIB_BEST_LEVEL = 6,
  ZSTD_LEVEL = 1,
  ZSTD_BEST_LEVEL = 9,
};

typedef struct {
  u8 *plain;
  u64 plain_capacity;
  u8 *packed;
  z_stream *zlib;
  ZSTD_CCtx *zstd;
} Worker;

typedef struct {
  Buffer packed;
  u32 checksum;
} Shard;

typedef struct {
  const Link *link;
  Worker workers[MAX_THREADS];
  StretchVec stretches; // of every section in turn
  Shard *shards;        // per stretch
  bool failed;
} Compression;

static bool wants_best(const Link *link) {
  return link->options.optimize >= 2;
}

static bool uses_zstd(const Link *link) {
  return link->options.compress_debug_sections == COMPRESS_ZSTD;
}

static size_t pack_with_zlib(const Link *link, Worker *worker, Bytes piece) {
  const int raw_window = -15, memory_level = 8;
  if (!worker->zlib) {
    worker->zlib = NEW(z_stream);
    if (deflateInit2(worker->zlib, wants_best(link) ? ZLIB_BEST_LEVEL : ZLIB_LEVEL, Z_DEFLATED,
                     raw_window, memory_level, Z_DEFAULT_STRATEGY) != Z_OK)
      fatal("out of memory for zlib");
  }
  z_stream *stream = worker->zlib;
  deflateReset(stream);
  stream->next_in = piece.data;
  stream->avail_in = (uInt)piece.size;
  stream->next_out = worker->packed;
  stream->avail_out = PACKED_SIZE;
  if (deflate(stream, Z_SYNC_FLUSH) < 0 || !stream->avail_out)
    fatal("zlib cannot compress a debug section");
  return PACKED_SIZE - stream->avail_out;
}

static size_t pack_with_zstd(const Link *link, Worker *worker, Bytes piece) {
  if (!worker->zstd && !(worker->zstd = ZSTD_createCCtx()))
    fatal("out of memory for zstd");
  size_t size = ZSTD_compressCCtx(worker->zstd, worker->packed, PACKED_SIZE, piece.data, piece.size,
                                  wants_best(link) ? ZSTD_BEST_LEVEL : ZSTD_LEVEL);
  if (ZSTD_isError(size))
    fatal("zstd cannot compress a debug section: %s", ZSTD_getErrorName(size));
  return size;
}

static u64 stretch_size(const Stretch *stretch) {
  return stretch->end.offset - stretch->begin.offset;
}

// The plain bytes never leave the cache of the thread that relocates them.
static void compress_shard(void *context, u32 index) {
  Compression *compression = context;
  const Link *link = compression->link;
  Worker *worker = &compression->workers[thread_index()];
  Shard *shard = &compression->shards[index];
  u64 size = stretch_size(&compression->stretches.items[index]);
  if (size + RENDER_SLACK > worker->plain_capacity)
    worker->plain = allocate(worker->plain_capacity = MAX(2 * size, PIECE_SIZE));
  if (!worker->packed)
    worker->packed = allocate(PACKED_SIZE);
  if (!render_stretch(link, &compression->stretches.items[index], worker->plain)) {
    ATOMIC_STORE(&compression->failed, true);
    return;
  }
  for (u64 done = 0; done < size; done += PIECE_SIZE) {
    Bytes piece = {worker->plain + done, MIN(size - done, PIECE_SIZE)};
    buffer_add(&shard->packed, worker->packed,
               (uses_zstd(link) ? pack_with_zstd : pack_with_zlib)(link, worker, piece));
  }
  if (!uses_zstd(link))
    shard->checksum = (u32)adler32_z(1, worker->plain, size);
}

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
  if (method != COMPRESS_ZSTD) {
    *at++ = 0x78; // deflate with a window of 32 KiB
    *at++ = 0x01;
  }
  return (Bytes){header, (size_t)(at - header)};
}

// An empty final block, and the checksum.
static Bytes make_zlib_trailer(const Compression *compression, u32 first, u32 end) {
  uLong checksum = 1;
  for (u32 i = first; i < end; i++)
    checksum = adler32_combine(checksum, compression->shards[i].checksum,
                               (z_off_t)stretch_size(&compression->stretches.items[i]));
  u8 trailer[6] = {3, 0};
  put32(trailer + 2, __builtin_bswap32((u32)checksum));
  return (Bytes){duplicate(trailer, sizeof trailer), sizeof trailer};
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

// Shards [first, end) are the section's. It stays as it is if they save nothing.
static void join_shards(Link *link, const Compression *compression, OutputSection *output,
                        u32 first, u32 end) {
  Bytes *parts = NEW_ARRAY(Bytes, end - first + 2);
  u32 count = 0;
  parts[count++] = make_header(link, output);
  for (const Shard *shard = compression->shards + first; shard < compression->shards + end; shard++)
    parts[count++] = (Bytes){(const u8 *)shard->packed.data, shard->packed.size};
  if (!uses_zstd(link))
    parts[count++] = make_zlib_trailer(compression, first, end);
  u64 *offsets = NEW_ARRAY(u64, count + 1);
  for (u32 i = 0; i < count; i++)
    offsets[i + 1] = offsets[i] + parts[i].size;
  if (offsets[count] < output->size)
    replace_contents(link, output, (Synthetic){write_part, parts, count, .part_offsets = offsets});
}

static bool is_compressible(const OutputSection *output) {
  return !(output->flags & SHF_ALLOC) && output->type != SHT_NOBITS && output->size &&
         starts_with(output->name, ".debug_");
}

static bool compress_shards(Compression *compression, bool inside_members) {
  compression->failed = false;
  compression->stretches.count = 0;
  VEC_FOR_EACH (output, compression->link->outputs)
    if (is_compressible(*output))
      divide_output(*output, SHARD_SIZE, inside_members, &compression->stretches);
  compression->shards = NEW_ARRAY(Shard, compression->stretches.count);
  parallel_for(compression->stretches.count, compress_shard, compression);
  return !compression->failed;
}

void compress_debug_sections(Link *link) {
  if (link->options.compress_debug_sections == COMPRESS_NONE)
    return;
  Compression compression = {.link = link};
  if (!compress_shards(&compression, true))
    compress_shards(&compression, false);
  u32 end = 0;
  VEC_FOR_EACH (output, link->outputs) {
    u32 first = end;
    while (end < compression.stretches.count && compression.stretches.items[end].output == *output)
      end++;
    if (first < end)
      join_shards(link, &compression, *output, first, end);
  }
}

#endif
