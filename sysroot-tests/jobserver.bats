#!/usr/bin/env bats
# How many threads a link runs: within CPU affinity, and on tokens from make's jobserver.

load lib/xld

# The input is large enough to want a thread on each of two CPUs.
setup() {
  xld_setup
  unset MAKEFLAGS
  head -c 4M /dev/zero >blob
  read -r FIRST_CPU SECOND_CPU < <(python3 -c 'import os; print(*sorted(os.sched_getaffinity(0))[:2])')
  [[ $SECOND_CPU ]] || fail "these tests need two CPUs"
  LINK="taskset -c $FIRST_CPU,$SECOND_CPU $XLD --time -r -b binary blob"
}

# runs_threads COUNT COMMAND...
runs_threads() {
  output=$("${@:2}" 2>&1) || fail "failed: ${*:2}" "$output"
  assert_match " on $1 threads?\$"
  refute_match 'jobserver tokens'
}

# start_jobserver TOKENS
start_jobserver() {
  mkfifo 'the jobs'
  exec 7<>'the jobs'
  printf %s "$1" >&7
  export MAKEFLAGS=' -j3 --jobserver-auth=fifo:the\ jobs -- A=--jobserver-auth=1,2'
}

tokens_left() {
  dd iflag=nonblock status=none bs=100 count=1 if='the jobs' | grep -o . | sort | tr -d '\n'
}

# shellcheck disable=SC2086 # $LINK is a command
@test "threads follow CPU affinity, unless --threads says otherwise" {
  runs_threads 2 $LINK
  runs_threads 1 taskset -c "$FIRST_CPU" "$XLD" --time -r -b binary blob
  runs_threads 5 $LINK --threads=5
  runs_threads 1 $LINK --no-threads
}

under_make() {
  printf 'all:\n\t+%s\n' "$LINK" >Makefile
  runs_threads 2 make -j2 "--jobserver-style=$1"
  # The other job holds make's only token until the link is over.
  mkfifo over
  printf 'all: other link\nother:\n\tcat over\nlink:\n\t+%s; : >over\n' "$LINK" >Makefile
  runs_threads 1 make -j2 "--jobserver-style=$1"
}
on_isas x86_64 "a second thread takes a spare token from make's pipe" under_make pipe
on_isas x86_64 "a second thread takes a spare token from make's FIFO" under_make fifo

# shellcheck disable=SC2086
@test "the same tokens go back after success, an error and a signal" {
  start_jobserver abc
  runs_threads 2 $LINK
  run -1 $LINK --require-defined=absent
  # This link stalls on an output that is opened but never read.
  mkfifo stalled
  $LINK -o stalled &
  exec 8<stalled
  kill -TERM $!
  wait $! || assert_equal $? 143
  assert_equal "$(tokens_left)" abc
}

# shellcheck disable=SC2086,SC2094
@test "a jobserver that is out of reach means one thread, and other files are left alone" {
  echo text >file
  MAKEFLAGS=--jobserver-auth=fifo:absent runs_threads 1 $LINK
  MAKEFLAGS=--jobserver-auth=fifo:file runs_threads 1 $LINK
  MAKEFLAGS=--jobserver-auth=-2,-2 runs_threads 1 $LINK
  MAKEFLAGS=--jobserver-auth=7,8 runs_threads 1 $LINK 7<file 8>>file
  assert_equal "$(<file)" text
}
