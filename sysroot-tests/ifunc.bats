#!/usr/bin/env bats
# The slots and relocations of IFUNCs. The matrix has their ordinary use.
load lib/xld

compile_chooser() {
  compile chooser.c -fPIC <<'END'
int resolutions, outside(void);
static int chosen(void) { return 7; }
int (*volatile helper)(void) = outside;
static void *resolve(void) { resolutions += helper(); return chosen; }
int function(void) __attribute__((ifunc("resolve")));
int use(void) { int (*volatile pointer)(void) = function; return function() + pointer(); }
END
  compile outside.c -fPIC <<<'int outside(void) { return 1; }'
}

resolvers_run_last() {
  compile_chooser
  compile main.c <<<'int use(void); int main(void) { return use(); }'
  link_xld cc -shared -o liboutside.so outside.o
  link_xld cc -o app main.o chooser.o outside.o
  STATUS=14 run_xld app
  for option in combreloc nocombreloc; do
    link_xld cc -shared -Wl,-z,$option -o lib.so chooser.o liboutside.so
    link_xld cc -o app main.o lib.so -Wl,-rpath-link,.
    STATUS=14 run_xld app
  done
  assert_match "section '\.rela?\.got'" "$(readelf -r lib.so)"
}
on_isas "$ISAS i386" "a resolver runs after the data that it uses is relocated" resolvers_run_last

@test "an IFUNC that is called and loaded from the GOT has one slot" {
  compile main.s <<'END'
        .globl _start
        .type function, @gnu_indirect_function
function: lea chosen(%rip), %rax
        ret
chosen: add $3, %edi
        ret
_start: xor %edi, %edi
        call function@PLT
        call *function@GOTPCREL(%rip)
        mov $60, %eax
        syscall
END
  link_both ld -o static main.o
  assert_same sh -c 'readelf -Wr static | grep -c IRELATIVE'
  link_both ld -pie -dynamic-linker /lib64/ld-linux-x86-64.so.2 -o app main.o
  assert_same sh -c 'readelf -Wr app | grep -c IRELATIVE'
  STATUS=6 run_both app
}

@test "a library can use the IFUNC of a program that is not position-independent" {
  compile_chooser
  compile lib.c -fPIC <<<'int function(void); void *address(void) { return function; }'
  compile main.c -fPIC <<'END'
int function(void), (*address(void))(void);
int main(void) { return address() == function ? address()() : 1; }
END
  link_both cc -shared -o lib.so lib.o
  link_xld cc -no-pie -o app main.o chooser.o outside.o lib.so
  STATUS=7 run_xld app
}
