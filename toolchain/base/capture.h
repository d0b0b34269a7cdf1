// What it takes to capture a link's inputs and to run the link again from their copies.
#pragma once

#include "base/base.h"

// Where the copy of a file goes, relative to the capture's directory and never outside it.
const char *captured_path(const char *path);
// From now on open_input reads the copies in `directory`, and no other files.
void replay_inputs(const char *directory);
// The path that open_input really opens.
const char *input_location(const char *path);
// Reads a file that the link itself made. open_input then finds it, but it is no dependency.
InputFile *open_temporary_input(const char *path);
// Has the function called once when the link ends, be it well, in an error or in a crash.
void when_link_ends(void (*function)(void));
