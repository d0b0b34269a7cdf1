# shellcheck shell=bash disable=SC2034,SC2154
# A bare-metal program, laid out by picolibc's own script, runs as rv64 and as rv32.
packages=(gcc-riscv64-unknown-elf picolibc-riscv64-unknown-elf qemu-system-misc)
isas=(riscv64)

build() {
    local bits abi
    for bits in 32 64; do
        abi=$([[ $bits == 32 ]] && echo ilp32 || echo lp64)
        riscv64-unknown-elf-gcc --specs=picolibc.specs --oslib=semihost --crt0=semihost -O2 \
            -march=rv${bits}imac -mabi="$abi" -mcmodel=medany -o rv$bits "$files/bare-metal.c" \
            -Wl,--defsym=__flash=0x80000000,--defsym=__flash_size=0x200000 \
            -Wl,--defsym=__ram=0x80200000,--defsym=__ram_size=0x200000
    done
}

observe() {
    local bits
    for bits in 32 64; do
        timeout 60 qemu-system-riscv$bits -M virt -bios none -nic none -display none \
            -semihosting -kernel rv$bits 2>&1 | grep -x 'data 7, bss 0, tls 9, constructor 1'
        "$triple-objdump" -hw rv$bits | awk '/ALLOC/ && $3 !~ /^0+$/ { print $2 }'
    done
}
