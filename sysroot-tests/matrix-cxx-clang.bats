#!/usr/bin/env bats
# programs/cxx from Clang, in every code model and output mode.

load lib/xld
load lib/matrix

each_configuration clang "C++" cxx_program
