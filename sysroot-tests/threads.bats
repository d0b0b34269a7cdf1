#!/usr/bin/env bats
# A large link gives the same bytes on any number of threads. CI runs this under TSan too.

load lib/xld

same_on_any_threads() {
  local threads
  compile main.c -g -fPIE <<<'int main(void) { return 7; }'
  for threads in 1 2 16; do
    link_xld c++ "$@" -o "app$threads" main.o "-Wl,--threads=$threads" \
      -Wl,--whole-archive -l:libstdc++.a -Wl,--no-whole-archive
  done
  cmp app1 app2
  cmp app1 app16
  STATUS=7 run_xld app16
}
each_isa "a static program does not depend on the threads" same_on_any_threads -static
each_isa "nor does a PIE with collected and folded sections" same_on_any_threads \
  -rdynamic -Wl,--gc-sections,--icf=safe,-z,pack-relative-relocs
