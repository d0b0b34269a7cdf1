// The compiled table of 32-bit RISC-V.
#include "riscv64/relocs32.h"

#define TABLE riscv32_table
#define WORD_SIZE 4
#include "hooks.h"

#include "riscv64/relocs32.inc"
