# shellcheck shell=bash disable=SC2034,SC2154
# A small relocatable Linux boots, loads a module and calls its vDSO, from 32-bit code too.
packages=(linux-source-6.12 bc bison cpio flex libelf-dev libssl-dev xz-utils
    qemu-system-{x86,arm,misc})

kernel_options() {
    echo 64BIT MMU PRINTK TTY BLK_DEV_INITRD BINFMT_ELF BINFMT_SCRIPT MODULES KALLSYMS \
        POSIX_TIMERS FUTEX MULTIUSER RELOCATABLE RUNTIME_TESTING_MENU
    local uart='SERIAL_8250 SERIAL_8250_CONSOLE'
    case $isa in
    x86_64) echo "$uart" IA32_EMULATION RANDOMIZE_BASE ;;
    aarch64) echo SERIAL_AMBA_PL011 SERIAL_AMBA_PL011_CONSOLE RANDOMIZE_BASE ;;
    riscv64) echo "$uart" SERIAL_OF_PLATFORM ARCH_VIRT FPU COMPAT RANDOMIZE_BASE ;;
    loongarch64) echo "$uart" SERIAL_OF_PLATFORM CPU_HAS_LSX ;;
    esac
}

kernel_make() {
    local -A architectures=([x86_64]=x86 [aarch64]=arm64 [riscv64]=riscv [loongarch64]=loongarch)
    KBUILD_BUILD_TIMESTAMP=@0 KBUILD_BUILD_VERSION=1 make -j"$jobs" -C "$src/linux" O="$PWD" \
        ARCH="${architectures[$isa]}" CROSS_COMPILE="$triple-" "$@"
}

build() {
    local -A images=([x86_64]=bzImage [aarch64]=Image [riscv64]=Image [loongarch64]=vmlinux)
    unpack_source linux /usr/src/linux-source-6.12.tar.xz
    # Configuring anew runs Kconfig's probes against this linker.
    kernel_make tinyconfig
    kernel_options | xargs printf -- '-e %s\n' | xargs "$src/linux/scripts/config" -m TEST_LKM
    kernel_make olddefconfig
    kernel_make "${images[$isa]}" modules

    rm -rf initrd
    mkdir initrd
    cp lib/test_module.ko initrd
    "$triple-gcc" -O2 -static -o initrd/init "$files/init.c"
    if [[ $isa == x86_64 ]]; then
        "$triple-gcc" -O2 -static -m32 -o initrd/compat "$files/init.c"
    elif [[ $isa == riscv64 ]]; then
        "$triple-gcc" -nostdlib -static -march=rv32imac -mabi=ilp32 -o initrd/compat \
            "$files/compat-rv32.S"
    fi
    (cd initrd && find . | cpio --quiet -o -H newc) >initrd.cpio
}

observe() {
    boot_linux "$PWD" initrd.cpio 'init: done'
    grep -aoE '(init|test_module): [A-Za-z0-9, -]*' console | tee reported
    grep -q 'Hello, world' reported || die "the module did not load"
    if grep -q failed reported; then
        die "$(cat reported)"
    fi
    section_order vmlinux
    section_order lib/test_module.ko
    # xld can pack relative relocations on ISAs where GNU ld cannot.
    grep '^CONFIG' .config | grep -v CONFIG_TOOLS_SUPPORT_RELR
}
