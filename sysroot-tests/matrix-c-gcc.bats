#!/usr/bin/env bats
# programs/c from GCC, in every code model and output mode.

load lib/xld
load lib/matrix

each_configuration gcc "C" c_program
