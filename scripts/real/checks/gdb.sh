# shellcheck shell=bash disable=SC2034,SC2154
# gdb stops at a source line, and prints the arguments and the backtrace.
rebuild_tree=1

build() {
    "$triple-gcc" -g -O0 -no-pie -ffunction-sections -Wl,--gc-sections -o program "$files/stop.c"
}

observe() {
    local emulator
    "qemu-$isa" -L "/usr/$triple" -g gdb.socket ./program &
    emulator=$!
    while [[ ! -S gdb.socket ]] && kill -0 "$emulator"; do
        sleep 0.1
    done
    timeout 120 gdb-multiarch -batch -nx -ex 'target remote gdb.socket' -ex 'break stop.c:7' \
        -ex continue -ex backtrace -ex kill program >session || kill "$emulator"
    wait "$emulator" || true
    sed -nE 's/^(#[0-9]+) +(0x[0-9a-f]+ in )?(.*) at .*\//\1 \3 /p' session | tee backtrace
    grep -q '^#3 main' backtrace
}
