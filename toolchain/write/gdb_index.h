// --gdb-index.
#pragma once

#include "model/link.h"

// Once symbol values are final and before debug sections are compressed: adds .gdb_index as a
// trailing output.
void add_gdb_index(Link *link);
