# shellcheck shell=bash disable=SC2034,SC2154
# What the long checks share: places, Debian's sources, QEMU, and facts about ELF files.
# The driver sets `here`, and `isa`, `triple` and `work` for the check that is running.

repository=$(realpath "$here/../..")
files=$here/files
cache=${XLD_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/xld}
src=$cache/src
stand_ins=$cache/real/bin
xld=$(realpath -m "${XLD:-$repository/build/xld}")
jobs=${JOBS:-$(nproc)}
all_isas=(x86_64 aarch64 riscv64 loongarch64)
triples=("${all_isas[@]/%/-linux-gnu}" riscv64-unknown-elf)

# The builds start their own make, which must not inherit ours.
unset MAKEFLAGS MFLAGS MAKELEVEL
export LC_ALL=C

die() {
    echo "$*" >&2
    exit 1
}

install_packages() {
    local package missing=()
    for package; do
        if [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) != installed ]]; then
            missing+=("$package")
        fi
    done
    ((${#missing[@]} == 0)) || "$repository/scripts/env/install" "${missing[@]}"
}

# Unpacks Debian's source package $1, with Debian's patches, as $src/$1.
fetch_source() {
    local name=$1 scratch
    [[ -d $src/$name ]] && return
    echo "fetching the source of $name"
    mkdir -p "$src"
    scratch=$(mktemp -d "$src/$name.XXXXXX")
    (
        cd "$scratch" || exit
        apt-get source -qq --download-only --only-source "$name"
        dpkg-source -x ./*.dsc tree
    ) >"$scratch/log" 2>&1 || die "cannot fetch $name: $(tail -n 3 "$scratch/log")"
    mv -T "$scratch/tree" "$src/$name"
    rm -rf "$scratch"
}

# Copies the source $1 into the build tree, once.
copy_source() {
    [[ -f .copied ]] && return
    cp -a "$src/$1/." .
    touch .copied
}

# Prints the tree in which the check $1 was built for this ISA by the current linker.
tree_of() {
    local options=()
    [[ $linker == gnu ]] && options=(--oracle)
    PATH=${PATH#*"$stand_ins":} "$here/run" "${options[@]}" "$1:$isa" >&2 || return
    echo "$cache/real/$1/$isa/tree"
}

# Runs a program of this ISA against Debian's libraries.
run_target() {
    if [[ $isa == x86_64 ]]; then
        "$@"
    else
        "qemu-$isa" -L "/usr/$triple" "$@"
    fi
}

# Runs a system emulator until its console prints the pattern $1; saves the console in `console`.
boot_until() {
    local pattern=$1 emulator
    shift
    : >console
    timeout "${BOOT_SECONDS:-300}" "$@" -nic none -display none -monitor none -no-reboot \
        -serial file:console &
    emulator=$!
    while kill -0 "$emulator" 2>/dev/null && ! grep -aqE "$pattern|Kernel panic" console; do
        sleep 0.3
    done
    kill "$emulator" 2>/dev/null || true
    wait "$emulator" || true
    grep -aqE "$pattern" console || die "$(tail -n 30 console)"$'\n'"no '$pattern' on the console"
}

# Boots the kernel in the tree $1 with the initial file system $2, until the pattern $3.
boot_linux() {
    local tree=$1 machine append='console=ttyS0'
    case $isa in
    x86_64) machine=(-kernel "$tree/arch/x86/boot/bzImage") ;;
    aarch64)
        machine=(-M virt -cpu cortex-a57 -kernel "$tree/arch/arm64/boot/Image")
        append='console=ttyAMA0'
        ;;
    riscv64) machine=(-M virt -kernel "$tree/arch/riscv/boot/Image") ;;
    loongarch64)
        machine=(-M virt -m 1100 -kernel "$tree/vmlinux")
        append+=' initcall_blacklist=i8042_init'
        ;;
    esac
    boot_until "$3" "qemu-system-$isa" -m 256 "${machine[@]}" -initrd "$2" -append "$append"
}

# Prints the loaded sections of $1 in order, each with the distance from its LMA to its VMA.
# Two tables are left out, as GNU ld writes them even with no entry in use.
section_order() {
    local name vma lma
    echo "sections of $1:"
    "$triple-objdump" -hw "$1" |
        awk '/ALLOC/ && $3 !~ /^0+$/ && $2 !~ /^\.(got\.plt|rela\.dyn)$/ { print $2, $4, $5 }' |
        while read -r name vma lma; do
            printf '  %s %x\n' "$name" $((0x$vma - 0x$lma))
        done
}

# Prints what the shared library $1 defines for others: type, binding, name and version.
exported_symbols() {
    echo "exports of $1:"
    readelf -W --dyn-syms "$1" | sed 's/\[[^]]*\]//' |
        awk '$1 ~ /^[0-9]+:/ && $5 != "LOCAL" && $7 != "UND" { print " ", $8, $4, $5 }' | sort
}

# Installs what Debian's source package $1 needs to build.
install_build_dependencies() {
    local names
    mapfile -t names < <(apt-get -s build-dep --no-install-recommends --arch-only \
        --only-source -P "${DEB_BUILD_PROFILES:-nodoc}" "$1" | awk '$1 == "Inst" { print $2 }')
    install_packages "${names[@]}"
}

# Makes Cargo take the crates of the project in this directory from Debian's packages.
use_debian_crates() {
    mkdir -p .cargo
    printf '%s\n' '[source.crates-io]' 'replace-with = "debian"' '[source.debian]' \
        'directory = "/usr/share/cargo/registry"' >.cargo/config.toml
    export CARGO_HOME=$PWD/.cargo
    rm -f Cargo.lock
}

# unpack_source NAME ARCHIVE: unpacks the archive as $src/NAME, once.
unpack_source() {
    mkdir -p "$src"
    (
        flock 9
        [[ -d $src/$1 ]] && exit
        mkdir -p "$src/$1.part"
        tar -xf "$2" -C "$src/$1.part" --strip-components=1
        mv -T "$src/$1.part" "$src/$1"
    ) 9>"$cache/real/$1.lock"
}

# autoreconfigured NAME COMMAND...: prints a copy of a source in which the command has run, once.
autoreconfigured() {
    local copy=$src/$1.configured
    (
        flock 9
        [[ -f $copy/.done ]] && exit
        rm -rf "$copy"
        cp -a "$src/$1" "$copy" && cd "$copy" && "${@:2}" && touch .done
    ) 9>"$cache/real/$1.lock" >&2 || return
    echo "$copy"
}

# Turns the output of `meson test` into lines of PASS or FAIL.
meson_results() {
    sed -nE 's/^ *[0-9]+\/[0-9]+ +(.*[^ ]) +(OK|FAIL|ERROR|TIMEOUT) +[0-9.]+s.*/\2: \1/p' |
        sed -E 's/^OK/PASS/; s/^(ERROR|TIMEOUT)/FAIL/' | sort -u
}

# Prints, for make, whether the glibc in the tree $1 found that the linker packs relocations.
# On RISC-V xld does and GNU ld does not.
glibc_relr_setting() {
    sed -n 's/^have-dt-relr = /have-dt-relr=/p' "$1/probe/config.make"
}
