// The zlib format, through libdeflate or, in a build with DEFLATE=zlib, through the slower zlib.
// Safe from any thread. A MINIMAL build has neither.
#pragma once

#include "base/base.h"

// `level` is from 1, the fastest, to 9. The result is empty unless it is shorter than `plain`.
Bytes deflate_bytes(Bytes plain, int level);
// False unless the stream is sound and yields just `size` bytes.
bool inflate_bytes(Bytes packed, u8 *out, size_t size);
