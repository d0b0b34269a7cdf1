// Errors and warnings about references: to undefined symbols, to discarded sections, and to symbols
// that carry a .gnu.warning.
#pragma once

#include "model/link.h"

// Whether a reference to the symbol may draw a message. It becomes TRAIT_REPORTED.
bool reference_is_reported(const Link *link, const Symbol *symbol);
// Notes a relocation whose symbol is TRAIT_REPORTED or TRAIT_DISCARDED, from any thread.
void note_reference(const Link *link, const Section *section, const ElfReloc *reloc);
// Reports what was noted since the last call, in input order.
void report_references(Link *link);
// Reports the --require-defined symbols that nothing defines.
void check_required_symbols(Link *link);
