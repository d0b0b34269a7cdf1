// What the files of base/ need from each other.
#pragma once

#include "base/base.h"

// Calls task(context, index). Its messages are held back until release_messages.
// Returns false if it met a fatal error.
bool run_holding_messages(Task *task, void *context, u32 index);
// Prints what was held, in the order of the tasks' indexes.
void release_messages(void);

// Fatal if a mapped input has become shorter, or if `output` names an input.
void check_inputs_unharmed(void);
void check_output_is_no_input(const char *output, u64 device, u64 inode);
struct stat;
FileStamp stamp_of(const struct stat *status);
void run_exit_functions(void);
// Nanoseconds on one of the CLOCK_* clocks.
u64 read_clock(int clock);
