// The sections that the linker makes itself.
#pragma once

#include "model/link.h"

// Merges GNU properties and the stack's permissions, adds every synthetic section that this kind
// of output may need, still empty, and defines _GLOBAL_OFFSET_TABLE_, _DYNAMIC and their kin.
void create_synthetic_sections(Link *link);
// Puts the loader's relocations for a section in `table`, or in a new one for NULL, and returns it.
Section *divert_loader_relocs(Link *link, Section *section, Section *table);
// After the scan: gives symbols their slots and copies, trims .eh_frame, and sizes every synthetic
// section that a script can place.
void size_synthetic_sections(Link *link);
// Once per round of layout, for sizes that depend on addresses. True if one changed.
bool resize_synthetic_sections(Link *link);
// Once addresses and file->values are final: prepares what depends on them, and adds .symtab and
// .strtab as trailing outputs.
void finish_synthetic_sections(Link *link);
