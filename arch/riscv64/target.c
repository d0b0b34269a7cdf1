// The two RISC-V targets, and the merging of their header flags.
#include "model/relax.h"
#include "riscv.h"
#include "riscv64/relocs.h"

extern const RelocTable riscv32_table;

static const char *describe_abi(u32 flags) {
  static const char *const floats[] = {"soft", "single", "double", "quad"};
  return format_string("%s%s%s-float", flags & FLAG_RVE ? "RVE " : "",
                       flags & FLAG_RV64ILP32 ? "RV64ILP32 " : "", floats[bits(flags, 2, 1)]);
}

static void prepare(Link *link) {
  merge_elf_flags(link, FLAG_FLOAT_ABI | FLAG_RVE | FLAG_RV64ILP32, describe_abi);
  bool x3_is_gp = riscv_merge_attributes(link);
  link->is_compact = layout_is_compact(link);
  if (link->options.kind != OUTPUT_EXECUTABLE)
    return;
  // The loader reads the symbol to set gp before it runs the program's IFUNC resolvers.
  Symbol *pointer = intern_symbol(link, "__global_pointer$");
  if (link->is_dynamic)
    pointer->flags |= SYMBOL_DYNAMIC_LISTED;
  // Start-up code that sets gp has to name the symbol. A bare program leaves it unset.
  bool is_set = pointer->flags & SYMBOL_MENTIONED;
  if (x3_is_gp && tristate_or(link->options.relax_gp, is_set))
    link->global_pointer = pointer;
}

static bool is_mapping_symbol(const char *name) {
  return equal_strings(name, "$d") || equal_strings(name, "$x") || starts_with(name, "$xrv");
}

static void read_alignment(const Site *site, u64 *alignment, u64 *padding, u64 *limit) {
  *padding = *limit = (u64)site->addend;
  *alignment = 1ULL << MIN(log2_ceil(*padding + 1), 63);
}

static void write_nops(u8 *out, u64 size) {
  for (; size >= 4; size -= 4, out += 4)
    put32(out, OP_NOP);
  if (size >= 2)
    put16(out, OP_C_NOP);
}

static u32 instruction_size(const Link *link) {
  return link->elf_flags & FLAG_RVC ? 2 : 4;
}

// gp goes where it covers the small data and as much else as it can.
#define GLOBAL_POINTER_SCRIPT                                                                      \
  "!__BSS_END__ = .;\n"                                                                            \
  "__global_pointer$ = MIN(__SDATA_BEGIN__ + 0x800, "                                              \
  "MAX(__DATA_BEGIN__ + 0x800, __BSS_END__ - 0x800));"

#define SMALL_CONSTANTS_SCRIPT                                                                     \
  "*(.srodata.cst16) *(.srodata.cst8) *(.srodata.cst4) *(.srodata.cst2) *(.srodata .srodata.*)"

// AUIPC
static bool find_address_field(Bytes code, u64 *at, u64 *field) {
  while (*at + 4 <= code.size) {
    *field = *at;
    *at += (code.data[*field] & 3) == 3 ? 4 : 2;
    if ((code.data[*field] & 0x7f) == 0x17)
      return true;
  }
  return false;
}

#define RISCV_TARGET(width, directories)                                                           \
  .format = "elf" #width "-littleriscv", .architecture = "riscv", .machine = EM_RISCV,             \
  .word_size = width / 8, .max_page_size = 0x1000, .common_page_size = 0x1000,                     \
  .layout = {.image_base = 0x10000,                                                                \
             .search_directories = directories,                                                    \
             .has_small_data = true,                                                               \
             .data_start = "!__DATA_BEGIN__ = .;",                                                 \
             .small_data_start = "!__SDATA_BEGIN__ = .;",                                          \
             .small_constants = SMALL_CONSTANTS_SCRIPT,                                            \
             .image_end = GLOBAL_POINTER_SCRIPT},                                                  \
  .table = &riscv##width##_table,                                                                  \
  .dynamic = {.word = R_##width,                                                                   \
              .got = R_##width,                                                                    \
              .relative = R_RELATIVE,                                                              \
              .indirect = R_IRELATIVE,                                                             \
              .jump_slot = R_JUMP_SLOT,                                                            \
              .copy = R_COPY,                                                                      \
              .tls_module = R_TLS_DTPMOD##width,                                                   \
              .tls_module_offset = R_TLS_DTPREL##width,                                            \
              .tls_offset = R_TLS_TPREL##width,                                                    \
              .tls_descriptor = R_TLSDESC},                                                        \
  .plt = &riscv_plt, .tls_module_bias = 0x800, .shrinks = true, .copies_protected_data = true,     \
  .rejects_absolute_pcrel = true, .attributes_section_type = ATTRIBUTES_TYPE,                      \
  .attributes_segment_type = ATTRIBUTES_TYPE, .prepare = prepare,                                  \
  .is_mapping_symbol = is_mapping_symbol, .read_alignment = read_alignment,                        \
  .write_nops = write_nops, .instruction_size = instruction_size,                                  \
  .find_address_field = find_address_field

const Target riscv64_target = {
    .emulations =
        (const char *const[]){"elf64lriscv", "elf64lriscv_lp64f", "elf64lriscv_lp64", NULL},
    .cpus = (const char *const[]){"riscv64", "riscv64gc", "riscv64imac", NULL},
    .interpreter = "/lib/ld.so.1",
    RISCV_TARGET(64, "/usr/local/lib/riscv64-linux-gnu:/lib/riscv64-linux-gnu:"
                     "/usr/lib/riscv64-linux-gnu:/usr/local/lib64/lp64d:/usr/local/lib64:"
                     "/lib64/lp64d:/lib64:/usr/lib64/lp64d:/usr/lib64:/usr/local/lib:/lib:/usr/lib:"
                     "/usr/riscv64-linux-gnu/lib64/lp64d:/usr/riscv64-linux-gnu/lib64:"
                     "/usr/riscv64-linux-gnu/lib"),
};

const Target riscv32_target = {
    .emulations =
        (const char *const[]){"elf32lriscv", "elf32lriscv_ilp32f", "elf32lriscv_ilp32", NULL},
    .cpus = (const char *const[]){"riscv32", "riscv32gc", "riscv32imac", "riscv32imc", NULL},
    .interpreter = "/lib32/ld.so.1",
    RISCV_TARGET(32, "/usr/local/lib/riscv32-linux-gnu:/lib/riscv32-linux-gnu:"
                     "/usr/lib/riscv32-linux-gnu:/usr/local/lib32/ilp32d:/usr/local/lib32:"
                     "/lib32/ilp32d:/lib32:/usr/lib32/ilp32d:/usr/lib32:/usr/local/lib:/lib:"
                     "/usr/lib:/usr/riscv32-linux-gnu/lib"),
};
