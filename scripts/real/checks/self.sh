# shellcheck shell=bash disable=SC2034,SC2154
# xld, built for this ISA and linked by itself, gives the same bytes on any host and thread count.
oracle_isas=()

# link_samples NAME COMMAND...: links xld itself and a C++ program of each ISA into NAME/.
link_samples() {
    local folder=$1 target
    shift
    mkdir -p "$folder"
    printf '#!/bin/sh\nexec %s "$@"\n' "${*@Q}" | install /dev/stdin "$folder/ld"
    "$triple-gcc" -B"$folder" -o "$folder/xld.out" build/obj/*/*/*.o
    for target in "${all_isas[@]}"; do
        "$target-linux-gnu-g++" -B"$folder" -static -Wl,--gc-sections,--icf=safe \
            -o "$folder/$target.out" "../../$target.o"
    done
}

build() {
    local target
    make -j"$jobs" -C "$repository" BUILD="$PWD/build" CC="$triple-gcc" CFLAGS='-O2 -g1' MINIMAL=1
    for target in "${all_isas[@]}"; do
        [[ -f ../../$target.o ]] || "$target-linux-gnu-g++" -g -c -o "../../$target.o" \
            "$repository/scripts/bench/files/library-user.cc"
    done
}

observe() {
    local threads file
    link_samples host "$xld"
    for threads in 1 2 16; do
        link_samples "threads$threads" "qemu-$isa" -L "/usr/$triple" "$PWD/build/xld" \
            --threads=$threads
        for file in host/*.out; do
            cmp "$file" "threads$threads/${file#host/}"
        done
    done
    run_target "host/$isa.out" | grep -x hello
}
