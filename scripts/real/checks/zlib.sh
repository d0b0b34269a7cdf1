# shellcheck shell=bash disable=SC2034,SC2154
# zlib by its own configure and make, static and shared, with its own test programs.
sources=(zlib)
rebuild_tree=1
use_ccache=1

build() {
    CHOST=$triple "$src/zlib/configure"
    make -j"$jobs"
}

observe() {
    local program
    for program in example examplesh; do
        LD_LIBRARY_PATH=. run_target ./$program
    done
    echo 'there and back' | LD_LIBRARY_PATH=. run_target ./minigzipsh | run_target ./minigzip -d
    exported_symbols libz.so.1
}
