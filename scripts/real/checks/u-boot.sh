# shellcheck shell=bash disable=SC2034,SC2154
# U-Boot for QEMU's virt board relocates itself and reaches its prompt.
packages=(bc bison flex libgnutls28-dev libssl-dev uuid-dev qemu-system-{arm,misc})
sources=(u-boot)
isas=(riscv64 aarch64)

build() {
    local -A boards=([riscv64]=qemu-riscv64 [aarch64]=qemu_arm64)
    local command=(make -j"$jobs" -C "$src/u-boot" O="$PWD" CROSS_COMPILE="$triple-")
    "${command[@]}" "${boards[$isa]}_defconfig"
    SOURCE_DATE_EPOCH=0 "${command[@]}"
}

observe() {
    local machine=(-M virt)
    [[ $isa == aarch64 ]] && machine+=(-cpu cortex-a57)
    boot_until '^=> ' "qemu-system-$isa" "${machine[@]}" -bios u-boot.bin
    grep -aoE '^(U-Boot [0-9.]+|=>)' console
    section_order u-boot
}
