# shellcheck shell=bash disable=SC2034,SC2154
# Clang, linked from Debian's static libraries, compiles a program that then runs.
packages=(libclang-19-dev llvm-19-dev libpolly-19-dev libzstd-dev zlib1g-dev libxml2-dev libz3-dev)
isas=(x86_64)

build() {
    local llvm=/usr/lib/llvm-19 libraries
    libraries=$(printf '%s ' $llvm/lib/lib{clang[A-Z],LLVM,Polly}*.a)
    make -f - <<END
clang: main.o
	g++ -Wl,--gc-sections -o \$@ \$< -Wl,--start-group $libraries -Wl,--end-group \
	    -lz -lzstd -lxml2 -lz3
main.o: $files/clang-main.cc
	g++ -O1 -I$llvm/include -c -o \$@ \$<
END
}

observe() {
    echo 'int puts(const char *); int main(void) { puts("compiled"); }' >hello.c
    ./clang -triple x86_64-linux-gnu -O2 -mrelocation-model pic -pic-level 2 -emit-obj hello.c
    sha256sum hello.o
    gcc -o hello hello.o
    ./hello
}
