# Holds the linker's sources to the structure that docs/architecture.md describes: a module uses
# only those before it, only arch/ knows an ISA, and a file is short and says what it is for.

function complain(text) {
  print FILENAME ":" FNR ": " text
  failed = 1
}

function may_use(used) {
  if (used == module)
    return 1
  if (module == "gen")
    return used == "base"
  if (module == "arch")
    return used ~ /^(base|elf|model)$/
  return used != "gen" && rank[used] < rank[module]
}

BEGIN {
  count = split("base elf script model resolve reduce synth layout write incremental driver gen", modules)
  for (i = 1; i <= count; i++)
    rank[modules[i]] = i
  max_lines = 800
  # The list of targets, and the options that belong to one of them.
  may_name_isas = "^toolchain/driver/(targets|option[a-z_]*)\\.[ch]$"
}

FILENAME !~ /^(toolchain|arch)\// { nextfile }

FNR == 1 {
  split(FILENAME, path, "/")
  module = path[1] == "arch" ? "arch" : path[2]
  if (!/^\/[\/*]/)
    complain("a file starts with a comment that says what it is for")
}

FNR == max_lines + 1 { complain("a file has at most " max_lines " lines") }

/^#include ".*\// {
  split($2, path, /["\/]/)
  if (path[2] == ".." || (path[2] in rank && !may_use(path[2])))
    complain(module " may not use " $2)
}

module != "arch" && FILENAME !~ may_name_isas {
  sub(/\/\/.*/, "")
  if (/(^|[^A-Z_])EM_[A-Z0-9]|R_(386|LARCH)_/ || tolower($0) ~ /x86|i386|aarch64|risc-?v|loongarch/)
    complain("only arch/ may name an ISA or a relocation type")
}

END { exit failed }
