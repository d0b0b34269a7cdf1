// Compressing the debug sections.
//
// A section is cut into shards of a fixed size, so the result does not depend on the number of
// threads. zstd frames may simply follow each other. Deflate shards do once each but the last ends
// on a byte boundary without a final block; one zlib header and checksum then go around them all.
#include "write/compress.h"

#include "write/write.h"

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
  SHARD_SIZE = 1 << 19,
  SCRATCH_SIZE = SHARD_SIZE + SHARD_SIZE / 16, // holds a shard that grows
  LONGEST_HEADER = 24 + 2,
  // Higher levels save another tenth, for several times the link's time.
  ZLIB_LEVEL = 1,
  ZLIB_BEST_LEVEL = 6,
  ZSTD_LEVEL = 1,
  ZSTD_BEST_LEVEL = 9,
};

typedef struct {
  u8 *scratch;
  z_stream *zlib;
  ZSTD_CCtx *zstd;
} Worker;

typedef struct {
  const Link *link;
  Worker workers[MAX_THREADS];
  u8 *plain; // the current section; room for the largest
  u64 plain_size;
  Bytes *parts; // the header, the shards, the trailer
  u32 *checksums;
} Compression;

static bool wants_best(const Compression *compression) {
  return compression->link->options.optimize >= 2;
}

static size_t deflate_shard(const Compression *compression, Worker *worker, Bytes shard,
                            bool is_last) {
  const int raw_window = -15, memory_level = 8;
  if (!worker->zlib) {
    worker->zlib = NEW(z_stream);
    if (deflateInit2(worker->zlib, wants_best(compression) ? ZLIB_BEST_LEVEL : ZLIB_LEVEL,
                     Z_DEFLATED, raw_window, memory_level, Z_DEFAULT_STRATEGY) != Z_OK)
      fatal("out of memory for zlib");
  }
  z_stream *stream = worker->zlib;
  deflateReset(stream);
  stream->next_in = shard.data;
  stream->avail_in = (uInt)shard.size;
  stream->next_out = worker->scratch;
  stream->avail_out = SCRATCH_SIZE;
  if (deflate(stream, is_last ? Z_FINISH : Z_SYNC_FLUSH) < 0 || !stream->avail_out)
    fatal("zlib cannot compress a debug section");
  return SCRATCH_SIZE - stream->avail_out;
}

static size_t zstd_shard(const Compression *compression, Worker *worker, Bytes shard) {
  if (!worker->zstd && !(worker->zstd = ZSTD_createCCtx()))
    fatal("out of memory for zstd");
  size_t size =
      ZSTD_compressCCtx(worker->zstd, worker->scratch, SCRATCH_SIZE, shard.data, shard.size,
                        wants_best(compression) ? ZSTD_BEST_LEVEL : ZSTD_LEVEL);
  if (ZSTD_isError(size))
    fatal("zstd cannot compress a debug section: %s", ZSTD_getErrorName(size));
  return size;
}

static Bytes shard_at(const Compression *compression, u32 index) {
  u64 offset = (u64)index * SHARD_SIZE;
  return (Bytes){compression->plain + offset, MIN(compression->plain_size - offset, SHARD_SIZE)};
}

static void compress_shard(void *context, u32 index) {
  Compression *compression = context;
  Worker *worker = &compression->workers[thread_index()];
  if (!worker->scratch)
    worker->scratch = allocate(SCRATCH_SIZE);
  Bytes shard = shard_at(compression, index);
  size_t size;
  if (compression->link->options.compress_debug_sections == COMPRESS_ZSTD) {
    size = zstd_shard(compression, worker, shard);
  } else {
    bool is_last = (index + 1ULL) * SHARD_SIZE >= compression->plain_size;
    size = deflate_shard(compression, worker, shard, is_last);
    compression->checksums[index] = (u32)adler32(1, shard.data, (uInt)shard.size);
  }
  compression->parts[1 + index] = (Bytes){duplicate(worker->scratch, size), size};
  memset(compression->plain + (u64)index * SHARD_SIZE, 0, shard.size);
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

static Bytes make_zlib_trailer(const Compression *compression, u32 shard_count) {
  uLong checksum = 1;
  for (u32 i = 0; i < shard_count; i++)
    checksum = adler32_combine(checksum, compression->checksums[i],
                               (z_off_t)shard_at(compression, i).size);
  u8 *trailer = allocate(4);
  put32(trailer, __builtin_bswap32((u32)checksum));
  return (Bytes){trailer, 4};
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

static void compress_section(Link *link, Compression *compression, OutputSection *output) {
  u32 shard_count = (u32)((output->size + SHARD_SIZE - 1) / SHARD_SIZE);
  Bytes *parts = compression->parts = NEW_ARRAY(Bytes, shard_count + 2);
  compression->checksums = NEW_ARRAY(u32, shard_count);
  compression->plain_size = output->size;
  render_output_section(link, output, compression->plain);
  parallel_for(shard_count, compress_shard, compression);

  u32 part_count = shard_count + 1;
  parts[0] = make_header(link, output);
  if (link->options.compress_debug_sections != COMPRESS_ZSTD)
    parts[part_count++] = make_zlib_trailer(compression, shard_count);
  u64 *offsets = NEW_ARRAY(u64, part_count + 1);
  for (u32 i = 0; i < part_count; i++)
    offsets[i + 1] = offsets[i] + parts[i].size;
  if (offsets[part_count] < output->size)
    replace_contents(link, output,
                     (Synthetic){write_part, parts, part_count, .part_offsets = offsets});
}

static bool is_compressible(const OutputSection *output) {
  return !(output->flags & SHF_ALLOC) && output->type != SHT_NOBITS && output->size &&
         starts_with(output->name, ".debug_");
}

void compress_debug_sections(Link *link) {
  if (link->options.compress_debug_sections == COMPRESS_NONE)
    return;
  u64 largest = 0;
  VEC_FOR_EACH (output, link->outputs)
    if (is_compressible(*output))
      largest = MAX(largest, (*output)->size);
  Compression compression = {.link = link, .plain = allocate(largest)};
  VEC_FOR_EACH (output, link->outputs)
    if (is_compressible(*output))
      compress_section(link, &compression, *output);
}

#endif
