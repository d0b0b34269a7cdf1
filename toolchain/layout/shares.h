// Room to grow, for --incremental. A file's consecutive sections in an output section are a share,
// and a filler rounds each share up to a size class, so that most edits move nothing else.
#pragma once

#include "model/link.h"

typedef struct Share {
  Section **members;
  u32 count;
  Section *filler;
  u64 room;          // the size class, which depends on the members' sizes alone
  u64 first_address; // in the first round of layout
} Share;

typedef struct Shares {
  VEC(Share) all;
} Shares;

// Gives the share a filler, and its first member the alignment of all.
Share make_share(Link *link, Section **members, u32 count);
// Before any code is shrunk or gets veneers.
void choose_room(Share *share);
// Gives the filler what the members leave of the room. True if that changed.
bool resize_filler(Share *share);
