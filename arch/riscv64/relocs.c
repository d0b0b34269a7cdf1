// The compiled table of 64-bit RISC-V.
#include "riscv64/relocs.h"

#define TABLE riscv64_table
#define WORD_SIZE 8
#include "hooks.h"

#include "riscv64/relocs.inc"
