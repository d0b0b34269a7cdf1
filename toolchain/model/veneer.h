// What a target with short branches or errata tells the linker about the veneers that it needs.
#pragma once

#include "model/reloc.h"

// The address of a thunk within reach of the site that leads to its goal, or 0.
u64 find_thunk(const Site *site);
