// Deciding what reaches the output: garbage collection, merging, folding, and the relocation scan.
#pragma once

#include "model/link.h"

// Splits each .eh_frame into file->frames and ties FDEs to their functions' sections.
void split_frames(Link *link, File *file);
// With --gc-sections, clears `live` in what no root reaches.
void collect_garbage(Link *link);
// Both run once sections have their output sections. A section that gave up its contents stays a
// member there, with size 0 and alignment 1.
void merge_sections(Link *link);
void fold_identical_sections(Link *link);
// Records what each relocation of the loaded sections needs, and reports undefined symbols.
void scan_relocations(Link *link);
// Before the scan, and under -r too: adds TRAIT_DISCARDED and TRAIT_REPORTED to the global symbols.
void settle_traits(Link *link);
// One file's part of the scan.
void scan_file(Link *link, File *file);
