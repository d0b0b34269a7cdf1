# shellcheck shell=bash disable=SC2034,SC2154
# Lua runs a script that loads a C module, which calls back into the executable.
sources=(lua5.4)

build() {
    echo "#define DEB_HOST_MULTIARCH \"$triple\"" >lua5.4-deb-multiarch.h
    make -j"$jobs" -f - <<END
VPATH = $src/lua5.4/src $files
CC = $triple-gcc
CFLAGS = -O2 -g -DLUA_USE_LINUX -I$src/lua5.4/src -I.
CORE = \$(filter-out lua.o luac.o,\$(patsubst %.c,%.o,\$(notdir \$(wildcard $src/lua5.4/src/*.c))))
all: lua luac module.so
lua luac: %: %.o \$(CORE)
	\$(CC) -Wl,-E -o \$@ \$^ -lm
module.so: lua-module.c
	\$(CC) \$(CFLAGS) -shared -fPIC -o \$@ \$<
END
}

observe() {
    run_target ./luac -o test.luac "$files/test.lua"
    run_target ./lua test.luac
}
