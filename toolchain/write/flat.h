// Output that is a memory image and not an ELF file: --oformat binary, ihex and srec.
#pragma once

#include "model/link.h"

bool output_is_flat(const Link *link);
// Takes the place of write_elf.
void write_flat(Link *link);
