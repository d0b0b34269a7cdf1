// The whole run time of a program without a C library, for every ISA: _start exits with what
// main returns, and `void put(const char *bytes, long count)` writes to standard output.

        .text
        .globl _start, put
        .type _start, %function
        .type put, %function

#if defined __x86_64__
_start: call main
        mov %eax, %edi
        mov $60, %eax
        syscall
put:    mov %rsi, %rdx
        mov %rdi, %rsi
        mov $1, %edi
        mov $1, %eax
        syscall
        ret
#elif defined __i386__
_start: call main@PLT
        mov %eax, %ebx
        mov $1, %eax
        int $0x80
put:    push %ebx
        mov 8(%esp), %ecx
        mov 12(%esp), %edx
        mov $1, %ebx
        mov $4, %eax
        int $0x80
        pop %ebx
        ret
#elif defined __aarch64__
_start: bl main
        mov x8, 93
        svc 0
put:    mov x2, x1
        mov x1, x0
        mov x0, 1
        mov x8, 64
        svc 0
        ret
#elif defined __riscv
_start: .option push
        .option norelax
        lla gp, __global_pointer$
        .option pop
        call main
        li a7, 93
        ecall
put:    mv a2, a1
        mv a1, a0
        li a0, 1
        li a7, 64
        ecall
        ret
#elif defined __loongarch__
_start: bl main
        li.w $a7, 93
        syscall 0
put:    move $a2, $a1
        move $a1, $a0
        li.w $a0, 1
        li.w $a7, 64
        syscall 0
        ret
#endif

        .section .note.GNU-stack, "", %progbits
