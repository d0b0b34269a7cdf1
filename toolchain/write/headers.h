// The tables at the two ends of an ELF file.
#pragma once

#include "model/link.h"

// The ELF header and the program headers.
u64 file_headers_size(const Link *link);
void put_file_headers(const Link *link, u8 *out);
void put_section_table(const Link *link, u8 *out);
