// Files about a link that are written beside its output.
#pragma once

#include "model/link.h"

// Right after the command line is parsed: --reproduce, which captures a failing link too, and
// --replay.
void start_reports(Link *link);
// Once the output is written: --why-extract, --dependency-file, --map-json, --size-report and
// --out-implib. Does nothing unless one was asked for.
void write_reports(Link *link);
