// STABS debug data, which teaching kernels read at run time.
#pragma once

#include "model/link.h"

// Once sections have their output sections: makes all .stab sections one table with one .stabstr.
void merge_stabs(Link *link);
