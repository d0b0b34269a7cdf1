// Producing the output file and the reports about it.
#pragma once

#include "model/link.h"

// Adds .shstrtab, the last trailing output.
void add_section_names(Link *link);
// Writes all of an output section, relocated, into output->size bytes, in parallel.
void render_output_section(const Link *link, const OutputSection *output, u8 *out);
// The caller commits the file, unless writing has reported errors.
OutputFile *write_elf(Link *link);
// The size of a build ID that has to be computed, or 0, and its place in the file.
u64 locate_build_id(const Link *link, u64 *offset);
// `hashes` are those of the file's parts.
void write_build_id(const Link *link, OutputFile *file, u64 offset, u64 size, Bytes hashes);
