// --incremental: relinking by patching the last output into what a clean link would write.
// docs/incremental.md explains the conditions under which the two are the same.
#pragma once

#include "model/link.h"

// Once the inputs are open. True if the output is now up to date; otherwise the link goes on.
bool relink(Link *link);
// In place of commit_output: gives the output its build ID and saves what a relink needs.
void commit_with_state(Link *link, OutputFile *file);
// Which path the link took and why, for --time.
const char *describe_relink(const Link *link);
