// Link-time optimisation through the plugin interface that GCC and LLVM share.
#pragma once

#include "model/link.h"

// Offers a file to the plugins of options.plugins, which are loaded on the first call. The file is
// `file->elf.bytes`, at `offset` in `path`. If a plugin claims it, this sets the kind to FILE_IR
// and describes its symbols in `file->elf` and `file->groups` as an object would: entry 0 is empty,
// the rest are global, a COMDAT key is a group, and a definition's section is 1 + the index of its
// group, or `groups.count` + 1 outside any. Never called inside a parallel loop.
bool claim_for_lto(Link *link, File *file, const char *path, u64 offset);

typedef struct {
  StringVec objects;
  StringVec libraries; // as for -l
  StringVec directories;
} LtoResult;

// Tells the plugins how each symbol was resolved and has them compile.
LtoResult run_lto(Link *link);
// Lets the plugins remove their temporary files.
void finish_lto(void);
