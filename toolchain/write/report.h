// Files about a link that are written beside its output.
#pragma once

#include "model/link.h"

// Right after the command line is parsed: --reproduce, which captures a failing link too, and
// --replay.
void start_reports(Link *link);
// The next two also serve a link that is about to fail. Once inputs are loaded: --why-extract.
void write_extractions(const Link *link);
// Once the file is laid out: --map-json and --size-report.
void write_layout_reports(const Link *link);
// Once the output is written: --dependency-file and --out-implib.
void write_reports(Link *link);
