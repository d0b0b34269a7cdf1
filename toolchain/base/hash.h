// xxHash, compiled inline for the loops that hash many short strings.
#pragma once

#define XXH_INLINE_ALL
#include <xxhash.h>
