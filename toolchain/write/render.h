// Turns output sections into bytes, a stretch at a time, for the files of write/.
#pragma once

#include "model/link.h"

// Hooks may read and rewrite a whole word where a field is shorter.
enum { RENDER_SLACK = 16 };

// A place where an output section can be divided.
typedef struct {
  u64 offset; // in the output section
  u32 member; // the one that starts or goes on here
  u32 item;   // its next relocation or, if it is synthetic, part
} Seam;

typedef struct {
  const OutputSection *output;
  Seam begin;
  Seam end;
} Stretch;

typedef VEC(Stretch) StretchVec;

// Appends stretches of about `size` bytes. Dividing inside a member assumes that its relocations
// are in order.
void divide_output(const OutputSection *output, u64 size, bool inside_members, StretchVec *list);
// Writes every byte of the stretch. False if that assumption was wrong.
bool render_stretch(const Link *link, const Stretch *stretch, u8 *out);
