// What the files that merge strings and constants share.
#pragma once

#include "base/base.h"

// One string, with its terminator, or one constant.
typedef struct Piece {
  const u8 *data;
  struct Piece *host; // a piece that ends in the same bytes and stands in for this one, or NULL
  u32 size;
  union {
    u32 alignment; // until it is placed
    u32 offset;
  };
} Piece;

typedef VEC(Piece *) PieceVec;

static inline bool is_aligned_within(const Piece *piece, const Piece *host) {
  return host->alignment >= piece->alignment &&
         !((host->size - piece->size) & (piece->alignment - 1));
}

// Gives a host to each string that another one ends in. `alignment` is the largest among them.
void share_tails(const PieceVec *strings, u32 alignment);
