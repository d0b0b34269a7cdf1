# shellcheck shell=bash disable=SC2034,SC2154
# OpenSBI prints its banner and starts its own test payload.
packages=(qemu-system-misc)
sources=(opensbi)
isas=(riscv64)

build() {
    # Its makefile does not remake a missing ELF file while the flat image is there.
    rm -f platform/generic/firmware/{,payloads/}*.bin
    make -j"$jobs" -C "$src/opensbi" O="$PWD" CROSS_COMPILE="$triple-" PLATFORM=generic
}

observe() {
    local firmware=platform/generic/firmware/fw_payload
    boot_until 'Test payload running' qemu-system-riscv64 -M virt -bios $firmware.bin
    grep -aoE 'OpenSBI v[0-9.]+|Test payload running' console
    section_order $firmware.elf
}
