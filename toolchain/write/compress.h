// --compress-debug-sections.
#pragma once

#include "model/link.h"

// Once symbol values are final and before sections get their names and file offsets: replaces the
// members of each debug section by their compressed contents.
void compress_debug_sections(Link *link);
