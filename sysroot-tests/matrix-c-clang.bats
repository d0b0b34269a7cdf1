#!/usr/bin/env bats
# programs/c from Clang, in every code model and output mode.

load lib/xld
load lib/matrix

each_configuration clang "C" c_program
