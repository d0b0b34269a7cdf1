# shellcheck shell=bash disable=SC2034,SC2154
# SQLite as a shared library and as a static program, under its own verifying workload.
packages=(tcl8.6)
sources=(sqlite3)

build() {
    [[ -f Makefile ]] || "$src/sqlite3/configure" --disable-tcl
    make sqlite3.c shell.c BCC=gcc TCLSH_CMD=tclsh8.6
    make -j"$jobs" -f - <<END
CC = $triple-gcc
CFLAGS = -O1 -g -fPIC -ffunction-sections -fdata-sections -DSQLITE_ENABLE_MATH_FUNCTIONS -I.
all: speedtest speedtest-static
speedtest1.o: $src/sqlite3/test/speedtest1.c
	\$(CC) \$(CFLAGS) -c \$<
libsqlite3.so: sqlite3.o
	\$(CC) -shared -o \$@ \$^ -lm
speedtest: speedtest1.o libsqlite3.so
	\$(CC) -o \$@ \$^ '-Wl,-rpath,\$\$ORIGIN'
speedtest-static: speedtest1.o sqlite3.o
	\$(CC) -static -Wl,--gc-sections -o \$@ \$^ -lm
END
}

observe() {
    local program
    for program in speedtest speedtest-static; do
        run_target ./$program --size 2 --verify --memdb | grep 'Verification Hash'
    done
    exported_symbols libsqlite3.so
}
