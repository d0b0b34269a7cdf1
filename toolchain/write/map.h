// The link map and the cross reference table, in GNU ld's layout, which other tools parse.
#pragma once

#include "model/link.h"

// Does nothing unless -Map, -M or --cref asked for it.
void write_map(Link *link);

// The parts of the map that have files of their own.
void print_memory_map(Buffer *out, const Link *link);
void print_cross_references(Buffer *out, const Link *link);

// Adds `text` and pads it to `width`, on a new line if it is longer than `limit`.
void print_column(Buffer *out, const char *text, size_t width, size_t limit);
void print_size(Buffer *out, u64 size);
// " NAME ADDRESS SIZE FILE", as the map lists an input section.
void print_section_line(Buffer *out, const Link *link, const Section *section, u64 address,
                        u64 size);
