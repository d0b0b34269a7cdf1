// The zlib format, through whichever library the build names.
#include "elf/deflate.h"

#if defined XLD_MINIMAL

#elif defined XLD_ZLIB

#include <zlib.h>

Bytes deflate_bytes(Bytes plain, int level) {
  u8 *out = allocate(plain.size);
  uLongf size = plain.size - 1;
  int status = compress2(out, &size, plain.data, plain.size, level);
  if (status == Z_MEM_ERROR)
    fatal("out of memory for zlib");
  return (Bytes){out, status == Z_OK ? size : 0};
}

bool inflate_bytes(Bytes packed, u8 *out, size_t size) {
  uLongf inflated = size;
  return uncompress(out, &inflated, packed.data, packed.size) == Z_OK && inflated == size;
}

#else

#include <libdeflate.h>

Bytes deflate_bytes(Bytes plain, int level) {
  struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(level);
  if (!compressor)
    fatal("out of memory for libdeflate");
  u8 *out = allocate(plain.size);
  size_t size = libdeflate_zlib_compress(compressor, plain.data, plain.size, out, plain.size - 1);
  libdeflate_free_compressor(compressor);
  return (Bytes){out, size};
}

bool inflate_bytes(Bytes packed, u8 *out, size_t size) {
  struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
  if (!decompressor)
    fatal("out of memory for libdeflate");
  bool is_sound = libdeflate_zlib_decompress(decompressor, packed.data, packed.size, out, size,
                                             NULL) == LIBDEFLATE_SUCCESS;
  libdeflate_free_decompressor(decompressor);
  return is_sound;
}

#endif
