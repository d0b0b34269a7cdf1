#!/usr/bin/env bats
# programs/cxx from GCC, in every code model and output mode.

load lib/xld
load lib/matrix

each_configuration gcc "C++" cxx_program
