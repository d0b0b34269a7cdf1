# shellcheck shell=bash disable=SC2034,SC2154
# GRUB for the PC BIOS boots to its prompt and loads a module.
packages=(autoconf automake autopoint bison flex gawk gettext pkgconf qemu-system-x86)
sources=(grub2)
isas=(x86_64)

build() {
    local top
    top=$(autoreconfigured grub2 env PYTHON=python3 ./autogen.sh)
    [[ -f Makefile ]] || "$top/configure" --with-platform=pc --disable-{nls,werror} \
        --disable-grub-{mkfont,mount,themes} HOST_CFLAGS=-O0 MAKEINFO=:
    make -j"$jobs"
    printf '%s\n' serial 'terminal_output serial' 'insmod (memdisk)/hello.mod' hello >early.cfg
    tar -cf modules.tar -C grub-core hello.mod
    ./grub-mkimage -d grub-core -O i386-pc -p / -c early.cfg -m modules.tar -o core.img \
        serial terminal memdisk tar extcmd
    cat grub-core/boot.img core.img >disk
    truncate -s 2M disk
}

observe() {
    boot_until 'grub rescue>' qemu-system-x86_64 -drive format=raw,file=disk
    grep -ao 'Hello World' console
    sha256sum grub-core/{boot,diskboot,cdboot,lnxboot,pxeboot}.img
}
