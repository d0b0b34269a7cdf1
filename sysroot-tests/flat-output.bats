#!/usr/bin/env bats
# Memory images: --oformat binary, ihex and srec.
load lib/xld

# firmware ORIGIN: an image with a gap, data that runs elsewhere than it is loaded, and .bss.
firmware() {
  compile image.s <<'END'
        .section .vectors, "a"
        .globl reset
reset:  .dc.a counter, message
        .section .rodata
message: .ascii "longer than one record of sixteen bytes"
        .data
counter: .dc.a reset
        .bss
        .skip 64
END
  cat >image.ld <<END
ENTRY(reset)
SECTIONS {
  .vectors $1 : { *(.vectors) }
  .rodata $1 + 0xfff0 : { *(.rodata) }
  .data 0x20000000 : AT($1 + 0x10040) { *(.data) }
  .bss : { *(.bss) }
}
END
}

# GNU ld writes these formats itself only on x86; elsewhere its users run objcopy.
like_objcopy() {
  for origin in 0 0x7c00 0xf8000 0x8000000; do
    firmware $origin
    link_gnu ld -T image.ld -o image.elf image.o
    for format in binary ihex srec; do
      link_xld ld -T image.ld --oformat $format -o image image.o
      env -C "$GNU" "$TRIPLE-objcopy" -O $format image.elf image
      cmp image "$GNU/image"
    done
  done
}
on_isas "$ISAS $ISAS_32" "each flat format holds what objcopy takes from GNU ld's output" like_objcopy

like_gnu_ld() {
  firmware 0x7c00
  for format in binary ihex srec; do
    echo "OUTPUT_FORMAT($format) INCLUDE image.ld" >flat.ld
    link_both ld -T flat.ld -o image image.o
    cmp image "$GNU/image"
  done
}
on_isas "x86_64 i386" "OUTPUT_FORMAT gives GNU ld's flat files" like_gnu_ld

runs() {
  compile_program start.S
  compile main.c <<<'void put(const char *, long); int main(void) { put("flat", 4); return 0; }'
  echo 'SECTIONS { . = 0x400000; .text : { start.o(.text) *(.text* .rodata*) } __global_pointer$ = 0; /DISCARD/ : { *(.eh_frame) } }' >flat.ld
  link_xld ld -T flat.ld --oformat binary -o image.bin start.o main.o
  compile wrapper.s <<<$'.globl _start\n_start: .incbin "image.bin"'
  link_gnu ld -Ttext=0x400000 -o app wrapper.o
  run_xld "$GNU/app"
  assert_equal "$output" flat
}
each_isa "a binary image runs at its address" runs

@test "an address beyond 32 bits is an error in ihex and srec" {
  firmware 0x100000000
  for format in ihex srec; do
    xld_fails "section .\.vectors. at 0x100000000 is out of range" \
      ld -T image.ld --oformat $format -o image image.o
  done
}
