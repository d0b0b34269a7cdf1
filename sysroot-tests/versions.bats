#!/usr/bin/env bats
# Symbol versions, and the options that decide what a module exports.
load lib/xld

# exports FILE: the defined dynamic symbols, with their versions, on one line.
exports() {
  readelf -W --dyn-syms "$1" | awk '$1 + 0 && $7 != "UND" && $7 != "ABS" && $5 != "LOCAL" { print $8 }' |
    sort | paste -s -d ' '
}

# exports_just FILE "SYMBOL...": with both linkers.
exports_just() {
  compare_elf "$1"
  assert_equal "$(exports "$1")" "$2"
}

# functions FILE NAME...: assembles a file that defines the names.
functions() {
  local name
  for name in "${@:2}"; do
    printf '.globl %s\n.type %s, %%function\n%s: nop\n' "$name" "$name" "$name"
  done | compile "$1" -Wa,--noexecstack
}

old_programs_keep_old_functions() {
  compile old.c -fPIC <<<'int answer(void) { return 1; }'
  compile new.c -fPIC <<'END'
int first(void) { return 1; }
int second(void) { return 2; }
asm(".symver first, answer@V1\n.symver second, answer@@V2");
END
  compile main.c <<<'int answer(void); int main(void) { return answer(); }'
  echo 'V1 { global: answer; local: *; };' >old.map
  echo 'V1 { global: answer; local: *; }; V2 { answer; } V1;' >new.map
  link_both ld -shared -soname libv.so --version-script old.map -o libv.so old.o
  link_both cc -o old main.o libv.so
  link_both ld -shared -soname libv.so --version-script new.map -o libv.so new.o
  link_both cc -o new main.o libv.so
  STATUS=1 run_both old
  STATUS=2 run_both new
  exports_just libv.so 'answer@@V2 answer@V1'
  compare_elf old new
}
on_isas "$ISAS i386" "an old program keeps getting the old function" old_programs_keep_old_functions

@test "a name beats a glob, a glob beats *, and C++ names are matched demangled" {
  functions lib.s get_a get_b get_secret other _ZN2ns1fEi _ZN2ns1fEd _ZN5other1gEv
  cat >lib.map <<'END'
V1 { global: get_*; extern "C++" { "ns::f(int)"; }; local: get_secret; *; };
V2 { get_b; extern "C++" { other::*; }; } V1;
V3 { } V2 V1;
END
  link_both ld -shared --version-script lib.map -o lib.so lib.o
  exports_just lib.so '_ZN2ns1fEi@@V1 _ZN5other1gEv@@V2 get_a@@V1 get_b@@V2'
  assert_same sh -c 'readelf -V lib.so | grep -oE "Flags: .*|Parent .*"'
}

@test "a script without a version name only hides" {
  functions lib.s shown hidden
  printf '\xef\xbb\xbf{\r\n global: shown; # a comment\r\n local: *;\r\n};\r\n' >odd.map
  echo '{ global: shown; local: *; };' >lib.map
  link_both ld -shared --version-script lib.map -o lib.so lib.o
  exports_just lib.so shown
  link_xld ld -shared --version-script odd.map -o odd.so lib.o
  cmp lib.so odd.so
}

@test "--default-symver versions every export by the library's name" {
  functions lib.s f
  link_both ld -shared -soname libf.so.1 --default-symver -o lib.so lib.o
  exports_just lib.so f@@libf.so.1
}

@test "a reference can ask for an old version" {
  compile lib.c -fPIC <<'END'
int first(void) { return 1; }
int second(void) { return 2; }
asm(".symver first, answer@V1\n.symver second, answer@@V2");
END
  compile main.c <<'END'
int old(void), answer(void);
asm(".symver old, answer@V1");
int main(void) { return old() * 10 + answer(); }
END
  echo 'V1 { }; V2 { } V1;' >lib.map
  link_both ld -shared --version-script lib.map -o lib.so lib.o
  link_both cc -o app main.o lib.so
  STATUS=12 run_both app
  compare_elf app lib.so
}

@test "versions that nothing defines are errors" {
  compile lib.s <<<$'.globl f\nf: nop\n.symver f, g@@ABSENT'
  echo 'V1 { f; };' >lib.map
  both_fail 'version node not found for symbol g@@ABSENT' ld -shared --version-script lib.map -o lib.so lib.o
  functions plain.s f
  echo 'V1 { f; missing; };' >lib.map
  both_fail 'missing: undefined version: V1' ld -shared --no-undefined-version --version-script lib.map -o lib.so plain.o
}

@test "an executable exports what is listed, or everything with -E" {
  functions main.s _start listed glob_a glob_b other
  echo '{ listed; };' >list
  link_both ld -pie -dynamic-linker ld.so --dynamic-list list -o app main.o
  exports_just app listed
  link_both ld -pie -dynamic-linker ld.so '--export-dynamic-symbol=glob_*' --export-dynamic-symbol-list=list -o app main.o
  exports_just app 'glob_a glob_b listed'
  link_both ld -pie -dynamic-linker ld.so -E -o app main.o
  compare_elf app
  assert_match '_start .*glob_a glob_b listed other' "$(exports app)"
}

@test "--exclude-libs hides what archives define" {
  functions a.s from_a
  functions b.s from_b
  tool ar rc liba.a a.o
  tool ar rc libb.a b.o
  link_both ld -shared --whole-archive --exclude-libs=liba.a -o lib.so liba.a libb.a
  exports_just lib.so from_b
  link_both ld -shared --whole-archive --exclude-libs=ALL -o lib.so liba.a libb.a
  exports_just lib.so ''
}

symbolic_binding() {
  compile lib.c -fPIC <<'END'
int data = 1;
int function(void) { return 1; }
int other(void) { return 1; }
int report(void) { return data * 100 + function() * 10 + other(); }
END
  compile main.c <<'END'
int data = 2, report(void);
int function(void) { return 2; }
int other(void) { return 2; }
int main(void) { return report(); }
END
  echo '{ other; };' >list
  for case in -O0:222 -Bsymbolic:111 -Bsymbolic-functions:211 --dynamic-list=list:112 \
    --dynamic-list-data:211 '-Bsymbolic --export-dynamic-symbol=function:121'; do
    read -ra options <<<"${case%:*}"
    link_both ld -shared "${options[@]}" -o lib.so lib.o
    [[ -e app ]] || link_both cc -o app main.o lib.so
    STATUS=${case#*:} run_both app
    compare_elf lib.so
  done
}
each_isa "-Bsymbolic and dynamic lists decide what can be preempted" symbolic_binding

@test "-Bsymbolic-non-weak leaves weak definitions open" {
  compile lib.c -fPIC <<'END'
int data;
int strong(void) { return 1; }
__attribute__((weak)) int weak(void) { return 1; }
int sum(void) { return data + strong() + weak(); }
END
  link_xld ld -shared -Bsymbolic-non-weak -o lib.so lib.o
  assert_equal "$(readelf -Wr lib.so | awk '/R_X86/ { print $5 }' | xargs)" weak
  link_xld ld -shared -Bsymbolic-non-weak-functions -o lib.so lib.o
  assert_equal "$(readelf -Wr lib.so | awk '/R_X86/ { print $5 }' | xargs)" 'data weak'
}

@test "a plain name that the script sends to an old version may stand beside a new default" {
  compile lib.s <<'END'
        .globl f, new_f
f:      nop
new_f:  ret
        .symver f, f@V1
        .symver new_f, f@@V2
END
  echo 'V1 { global: f; local: *; }; V2 { f; } V1;' >lib.map
  link_both ld -shared --version-script lib.map -o lib.so lib.o
  exports_just lib.so 'f@@V2 f@V1'
}

@test "a program's variable does not replace a library's versioned function" {
  compile lib.c -fPIC <<<$'long time(long *);\nint has_time(void) { return time(0) > 0; }'
  compile main.c <<<'int time = 4, has_time(void); int main(void) { return time + has_time(); }'
  link_both cc -shared -o lib.so lib.o
  link_both cc -o app main.o lib.so
  STATUS=5 run_both app
  compare_elf app
}

@test "a program without a loader has dynamic symbols if it asks to export them" {
  functions main.s _start
  link_both ld -E --no-dynamic-linker -o app main.o
  exports_just app '__bss_start _edata _end _start'
}

@test "a library reaches an old version through its plain name, and foo@ is the unversioned foo" {
  compile lib.c -fPIC <<'END'
int count = 1;
int first(void) { return 40; }
__asm__(".symver count, count@V1; .symver first, base@");
int get(void) { return count; }
END
  echo 'V1 { global: count; get; };' >lib.map
  link_both cc -shared -Wl,--version-script=lib.map -o lib.so lib.o
  compile main.c -fno-pie <<'END'
extern int old_count, get(void), old_base(void);
__asm__(".symver old_count, count@V1; .symver old_base, base@");
int main(void) { old_count = 2; return old_base() + get(); }
END
  link_both cc -no-pie -o app main.o lib.so
  STATUS=42 run_both app
}

@test "a dynamic list is searched for like a script" {
  mkdir lists
  echo '{ offered; };' >lists/app.list
  compile main.c <<<'int offered; int main(void) { return 0; }'
  link_both cc -Llists -Wl,--dynamic-list=app.list -o app main.o
  assert_match ' offered$' "$(tool nm -D app)"
}
