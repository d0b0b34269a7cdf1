// Where everything goes. The default layout is a built-in script, so there is one engine.
#pragma once

#include "model/link.h"

// The built-in script for this target and these options, as --verbose prints it.
const char *default_script_text(const Link *link);
// Parses the built-in script unless a -T script replaces it. Runs before inputs are searched for.
void add_default_script(Link *link);
// Defines, with provisional values, what scripts assign or provide, __start_NAME, __stop_NAME and
// __ehdr_start. What is absolute by then stays so as far as relocations are concerned.
void declare_script_symbols(Link *link);
// Gives every section its rule, SECTION_KEEP, or SECTION_DISCARDED with `live` cleared.
void assign_rules(Link *link);
// Makes the output sections, orphans' too, and fills in their members and each section's `output`.
void place_sections(Link *link);
// Runs the script, shrinking, veneers and resize_synthetic_sections until nothing moves. Leaves
// final addresses, symbol values, link->outputs, link->tls and link->entry_address.
void assign_addresses(Link *link);
// After the trailing outputs were added: numbers the sections and fills in their file offsets,
// link->segments, link->section_table_offset and link->file_size.
void assign_file_offsets(Link *link);

// Steps of a round. Each looks at the current addresses, changes sections' sizes, and returns
// whether the layout must be done again.
bool shrink_sections(Link *link);
bool place_veneers(Link *link, u32 round);
