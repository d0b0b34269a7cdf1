// The LoongArch target.
#include "loongarch.h"
#include "loongarch64/relocs.h"
#include "model/relax.h"

enum { MACHINE_LOONGARCH = 258, FLAG_FLOAT_ABI = 7 };

static const char *describe_abi(u32 flags) {
  static const char *const names[] = {"unknown ABI", "lp64s", "lp64f", "lp64d"};
  u32 abi = flags & FLAG_FLOAT_ABI;
  return names[abi < LENGTH(names) ? abi : 0];
}

static void prepare(Link *link) {
  merge_elf_flags(link, FLAG_FLOAT_ABI, describe_abi);
  link->is_compact = layout_is_compact(link);
}

// Without a symbol the addend counts the padding. With one, its low byte is the power of two and
// the rest is the most that may be skipped.
static void read_alignment(const Site *site, u64 *alignment, u64 *padding, u64 *limit) {
  u64 addend = (u64)site->addend;
  bool is_packed = site->reloc->symbol != 0;
  u32 power = is_packed ? addend & 0xff : log2_ceil(addend + 4);
  *alignment = 1ULL << MIN(power, 63);
  *padding = is_packed ? MAX(*alignment, 4) - 4 : addend;
  *limit = is_packed && addend >> 8 ? addend >> 8 : *padding;
}

static void write_nops(u8 *out, u64 size) {
  for (u64 offset = size % 4; offset < size; offset += 4)
    put32(out + offset, OP_NOP);
}

static u32 instruction_size(UNUSED const Link *link) {
  return 4;
}

// PCADDI and PCADDU12I
static bool find_address_field(Bytes code, u64 *at, u64 *field) {
  while (*at + 4 <= code.size) {
    *field = *at;
    *at += 4;
    if ((get32(code.data + *field) & 0xfa000000) == 0x18000000)
      return true;
  }
  return false;
}

const Target loongarch64_target = {
    .emulations = (const char *const[]){"elf64loongarch", NULL},
    .cpus = (const char *const[]){"loongarch64", NULL},
    .format = "elf64-loongarch",
    .architecture = "loongarch",
    .interpreter = "/lib64/ld-linux-loongarch-lp64d.so.1",
    .machine = MACHINE_LOONGARCH,
    .word_size = 8,
    .max_page_size = 0x10000,
    .common_page_size = 0x4000,
    .layout =
        {
            .image_base = 0x120000000,
            .search_directories =
                "/usr/local/lib/loongarch64-linux-gnu:/lib/loongarch64-linux-gnu:"
                "/usr/lib/loongarch64-linux-gnu:/usr/local/lib64:/lib64:/usr/lib64:/usr/local/lib:"
                "/lib:/usr/lib:/usr/loongarch64-linux-gnu/lib64:/usr/loongarch64-linux-gnu/lib",
            .code_fill = "0x00004003",
            .has_small_data = true,
        },
    .table = &loongarch64_table,
    .dynamic =
        {
            .word = R_64,
            .got = R_64,
            .relative = R_RELATIVE,
            .indirect = R_IRELATIVE,
            .jump_slot = R_JUMP_SLOT,
            .copy = R_COPY,
            .tls_module = R_TLS_DTPMOD64,
            .tls_module_offset = R_TLS_DTPREL64,
            .tls_offset = R_TLS_TPREL64,
            .tls_descriptor = R_TLS_DESC64,
        },
    .plt = &loongarch_plt,
    .shrinks = true,
    .copies_protected_data = true,
    .avoids_copies = true,
    .prepare = prepare,
    .find_address_field = find_address_field,
    .read_alignment = read_alignment,
    .write_nops = write_nops,
    .instruction_size = instruction_size,
};
