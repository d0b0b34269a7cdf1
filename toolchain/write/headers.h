// The tables at the two ends of an ELF file.
#pragma once

#include "model/link.h"

// The ELF header and the program headers.
u64 file_headers_size(const Link *link);
void put_file_headers(const Link *link, u8 *out);
// The entries from `first` up to `end`.
void put_section_table(const Link *link, u32 first, u32 end, u8 *out);
