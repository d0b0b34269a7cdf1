// From a command line to a link: options, the choice of target, threads, and the list of passes.
#pragma once

#include "model/link.h"
#include "resolve/resolve.h"

// Kernels, C libraries and GCC parse this line, and turn features off if it has another shape.
#define BANNER "GNU ld (compatible; really xld) 2.44"

// Fills link->options and diagnostic_settings(), and sets link->target if -m or --target names one.
// Does not return after --help, --version and their kin. Every error is fatal.
void parse_command_line(Link *link, int argc, char **argv);

// Sets the hooks that choose a target, the first five.
void fill_target_hooks(const Link *link, LoadHooks *hooks);

// How many threads to run, the caller's included: --threads if it was given, else at most `wanted`,
// the CPUs that this process may use, and what make's jobserver can spare.
u32 claim_threads(const Options *options, u32 wanted);
// Gives the jobserver its tokens back. exit_now does so too; it is safe in a signal handler.
void release_threads(void);

// `start` is when the link began, by clock_nanoseconds.
void report_times(const Link *link, u64 start);
