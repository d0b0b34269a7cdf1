// Relocation sections in the output, for -r and --emit-relocs.
#pragma once

#include "model/link.h"

// Once the symbol table is numbered: adds a .rela (or .rel) section after each output section whose
// members have relocations.
void add_relocation_sections(Link *link);
