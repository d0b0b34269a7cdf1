// An rv32 program that exits with status 0; Debian has no rv32 C library for Linux.
    .globl _start
_start:
    lw a0, status
    li a7, 93
    ecall

    .data
status:
    .word 0
