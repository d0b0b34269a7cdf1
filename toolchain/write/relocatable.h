// What an output needs to be linked again: relocations (-r, --emit-relocs), groups and padding.
#pragma once

#include "model/link.h"

// With -r, once sections are placed: keeps code aligned when a later link shrinks what precedes it.
void pad_for_later_shrinking(Link *link);
// Once the symbol table is numbered: adds a .rela (or .rel) section after each output section whose
// members have relocations, and with -r the groups that were kept.
void add_relocation_sections(Link *link);
// The start of .shstrtab, with the names that header lists use; or NULL.
Section *bundled_names(const Link *link);

// The relocation that covers the padding after a section, or NULL.
const ElfReloc *padding_relocation(const Section *section);
