#!/usr/bin/env bats
# Identical code folding. GNU ld has none, so its program shows what must stay the same.
load lib/xld

SECTIONS=(-ffunction-sections -fdata-sections -fno-inline)

# folded SYMBOL SYMBOL, apart SYMBOL SYMBOL: in `app`.
folded() {
  local first second
  first=$(symbol_address app "$1") && second=$(symbol_address app "$2") || exit
  assert_true "$first == $second"
}

apart() {
  local first second
  first=$(symbol_address app "$1") && second=$(symbol_address app "$2") || exit
  assert_true "$first != $second"
}

compile_twins() {
  compile_program start.S
  compile twins.c "${SECTIONS[@]}" "$@" <<'END'
#define TWINS(name, body) int name##1(int x) body int name##2(int x) body
int first = 3, second = 4;
volatile int sink;
TWINS(called, { return x * 7 + 1; })
TWINS(compared, { return x * 9 + 2; })
TWINS(text, { return "the same text"[x]; })
TWINS(cases, { switch (x) { case 0: sink = 5; case 1: sink = 9; case 2: sink = 1; case 3: sink = 7;
                            case 4: sink = 2; case 5: sink = 8; case 6: sink = 3; } return sink; })
static int local1(int x) { return x ^ 77; }
static int local2(int x) { return x ^ 77; }
int reads1(void) { return first; }
int reads2(void) { return second; }
int outer1(void) { return reads1() + 1; }
int outer2(void) { return reads2() + 1; }
int odd1(int), odd2(int);
int even1(int x) { return x ? odd1(x - 1) + 2 : 1; }
int odd1(int x) { return x ? even1(x - 1) + 3 : 0; }
int even2(int x) { return x ? odd2(x - 1) + 2 : 1; }
int odd2(int x) { return x ? even2(x - 1) + 3 : 0; }
static void *self1(void) { return self1; }
static void *self2(void) { return self2; }
int (*volatile pointers[])(int) = {compared1, compared2};
void *volatile selves[2];
int main(void) {
  int x = sink + 2;
  if (called1(x) != called2(x) || text2(x) != 'e' || text1(x) != 'e' || cases1(x) != cases2(x) ||
      local1(x) != local2(x) || outer1() + 1 != outer2() || even1(x) != 6 || even2(x) != 6)
    return 100;
  selves[0] = self1(), selves[1] = self2();
  return (pointers[0] == pointers[1]) + 2 * (selves[0] == selves[1]);
}
END
}

folds_what_is_only_called() {
  folded called1 called2
  folded local1 local2
  folded even1 even2
  folded odd1 odd2
  apart even1 odd1
  apart reads1 reads2
  apart outer1 outer2
  # An implicit addend is part of the bytes.
  [[ $ISA == i386 ]] || folded text1 text2
}

safe_and_all() {
  COMPILER=$1
  if [[ $COMPILER == gcc ]]; then compile_twins -fno-ipa-reference -fno-ipa-pure-const; else compile_twins; fi
  link_both ld -o app start.o twins.o
  apart called1 called2

  link_xld ld --icf=safe -o app start.o twins.o
  run_both app
  folds_what_is_only_called
  folded cases1 cases2
  apart compared1 compared2

  link_xld ld --icf=all -o app start.o twins.o
  STATUS=3 run_xld app
  folds_what_is_only_called
  folded compared1 compared2
}
on_isas "$ISAS $ISAS_32" "safe folding keeps addresses apart in GCC's code" safe_and_all gcc
each_isa "safe folding follows Clang's list of addresses" safe_and_all clang

exceptions() {
  compile main.cc "${SECTIONS[@]}" -g <<'END'
extern "C" int printf(const char *, ...);
void raise() { throw 1; }
#define CATCHES(name, type) \
  extern "C" int name() { try { raise(); } catch (type) { return 1; } catch (...) {} return 2; }
CATCHES(int1, int)
CATCHES(long1, long)
CATCHES(int2, int)
int main() { printf("%d %d %d\n", int1(), long1(), int2()); }
END
  link_gnu c++ -o app main.o
  link_xld c++ -Wl,--icf=all -o app main.o
  run_both app
  assert_equal "$output" "1 2 1"
  folded int1 int2
  apart int1 long1
  assert_elflint app
}
each_isa "exception tables are compared" exceptions

@test "--print-icf-sections lists the folds, and --keep-unique prevents one" {
  compile_twins
  link_xld ld --icf=all --print-icf-sections --keep-unique=called2 -o app start.o twins.o
  assert_match '^selected section twins.o:\(.text.even1\)$'
  assert_match '^  removing identical section twins.o:\(.text.even2\)$'
  refute_match called
  apart called1 called2
  link_xld ld --icf=all --keep-unique=absent -o app start.o twins.o
  assert_match 'warning: could not find symbol absent'
}

@test "safe folding spares what a library exports, and calls that can be preempted" {
  compile lib.c "${SECTIONS[@]}" -fPIC <<'END'
#define HIDDEN __attribute__((visibility("hidden")))
int open1(int x) { return x + 5; }
int open2(int x) { return x + 5; }
HIDDEN int hidden1(int x) { return x + 6; }
HIDDEN int hidden2(int x) { return x + 6; }
int caller1(void) { return open1(1) + 1; }
int caller2(void) { return open2(1) + 1; }
END
  link_xld ld -shared --icf=safe -o app lib.o
  apart open1 open2
  folded hidden1 hidden2
  link_xld ld -shared --icf=all -o app lib.o
  folded open1 open2
  apart caller1 caller2
}

@test "constant data is folded only if its address is known not to matter" {
  COMPILER=clang
  compile data.c "${SECTIONS[@]}" <<'END'
const int read1[] = {1, 5, 2, 8}, read2[] = {1, 5, 2, 8}, seen1[] = {7, 3}, seen2[] = {7, 3};
const int *pointers[] = {seen1, seen2};
static const int own1[] = {9, 5, 2, 8, 1}, own2[] = {9, 5, 2, 8, 1};
int get(int i, int j) { return own1[i] + own2[j]; }
END
  link_xld ld --icf=all -e get -o app data.o
  apart seen1 seen2
  folded read1 read2
}

@test "long chains of calls are told apart by their ends, on any thread count" {
  awk 'BEGIN {
    for (chain = 0; chain < 3; chain++)
      for (i = 0; i <= 5000; i++) {
        printf ".section .text.f%d_%d, \"ax\"\n.globl f%d_%d\nf%d_%d: ", chain, i, chain, i, chain, i
        if (i < 5000) printf "jmp f%d_%d\n", chain, i + 1
        else printf "mov $%d, %%eax\n", chain == 1
      }
  }' | compile chains.s
  link_xld ld --icf=all --threads=1 -e 0 -o app chains.o
  folded f0_0 f2_0
  apart f0_0 f1_0
  apart f0_0 f0_1
  link_xld ld --icf=all --threads=5 -e 0 -o again chains.o
  cmp app again
}
