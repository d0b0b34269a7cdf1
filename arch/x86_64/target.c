// The x86-64 and i386 targets.
#include "x86.h"

// The tables' headers give their relocations the same names, so no file can include both.
extern const RelocTable x86_64_table;
extern const RelocTable i386_table;

enum { LARGE_COMMON_INDEX = 0xff02, UNWIND_SECTION_TYPE = 0x70000001, SFRAME_ABI_AMD64 = 3 };

static bool is_placed_high(const Options *options) {
  bool high = false;
  VEC_FOR_EACH (start, options->section_starts)
    high |= !fits_signed(start->address, 32);
  VEC_FOR_EACH (start, options->segment_starts)
    high |= !fits_signed(start->address, 32);
  return high;
}

static void prepare(Link *link) {
  X86State *state = NEW(X86State);
  state->dynamic = find_symbol(link, "_DYNAMIC");
  state->module_base = find_symbol(link, "_TLS_MODULE_BASE_");
  state->tls_get_addr =
      find_symbol(link, link->word_size == 8 ? "__tls_get_addr" : "___tls_get_addr");
  state->is_placed_high = is_placed_high(&link->options);
  link->target_state = state;
}

// The pieces of .init run into each other, so a gap in code must be executable.
static void fill_with_nops(u8 *out, u64 size, u64 longest) {
  static const char nops[][11] = {"\x90",
                                  "\x66\x90",
                                  "\x0f\x1f\x00",
                                  "\x0f\x1f\x40\x00",
                                  "\x0f\x1f\x44\x00\x00",
                                  "\x66\x0f\x1f\x44\x00\x00",
                                  "\x0f\x1f\x80\x00\x00\x00\x00",
                                  "\x0f\x1f\x84\x00\x00\x00\x00\x00",
                                  "\x66\x0f\x1f\x84\x00\x00\x00\x00\x00",
                                  "\x66\x2e\x0f\x1f\x84\x00\x00\x00\x00\x00"};
  for (u64 done = 0; done < size; done += longest) {
    u64 length = MIN(longest, size - done);
    memcpy(out + done, nops[length - 1], length);
  }
}

static void fill_code_64(u8 *out, u64 size) {
  fill_with_nops(out, size, 10);
}

// Processors before the Pentium Pro lack the longer forms.
static void fill_code_32(u8 *out, u64 size) {
  fill_with_nops(out, size, 2);
}

// Calls to local functions use the same relocation as loads do.
static bool is_call_operand(const Section *section, const ElfReloc *reloc, const RelocInfo *info) {
  if (!section->data || !reloc->offset || info->size != 4)
    return false;
  u8 last = section->data[reloc->offset - 1];
  u8 before = reloc->offset > 1 ? section->data[reloc->offset - 2] : 0;
  if (info->source == SOURCE_GOT)
    return before == 0xff && (last == 0x15 || last == 0x25);
  if (info->source != SOURCE_S || info->flags & (RELOC_ABSOLUTE | RELOC_USES_GOT_BASE))
    return false;
  return last == 0xe8 || last == 0xe9 || (before == 0x0f && (last & 0xf0) == 0x80);
}

// lea OFFSET(%rip)
static bool find_address_field(Bytes code, u64 *at, u64 *field) {
  for (; *at + 6 <= code.size; ++*at) {
    const u8 *in = code.data + *at;
    if (in[0] == 0x8d && (in[1] & 0xc7) == 5 && *at + 6 + (u64)(i32)get32(in + 2) < code.size) {
      *field = *at += 2;
      return true;
    }
  }
  return false;
}

const Target x86_64_target = {
    .emulations = (const char *const[]){"elf_x86_64", NULL},
    .cpus = (const char *const[]){"x86_64", "amd64", NULL},
    .format = "elf64-x86-64",
    .sibling_format = "elf32-i386",
    .architecture = "i386:x86-64",
    .interpreter = "/lib64/ld-linux-x86-64.so.2",
    .machine = EM_X86_64,
    .word_size = 8,
    .max_page_size = 0x1000,
    .common_page_size = 0x1000,
    .layout = {.image_base = 0x400000,
               .separate_code = true,
               .always_has_got = true,
               .search_directories =
                   "/usr/local/lib/x86_64-linux-gnu:/lib/x86_64-linux-gnu:"
                   "/usr/lib/x86_64-linux-gnu:/usr/local/lib64:/lib64:/usr/lib64:/usr/local/lib:"
                   "/lib:/usr/lib:/usr/x86_64-linux-gnu/lib64:/usr/x86_64-linux-gnu/lib",
               .has_large_data = true},
    .table = &x86_64_table,
    .dynamic = {.word = R_X86_64_64,
                .got = R_X86_64_GLOB_DAT,
                .relative = R_X86_64_RELATIVE,
                .indirect = R_X86_64_IRELATIVE,
                .jump_slot = R_X86_64_JUMP_SLOT,
                .copy = R_X86_64_COPY,
                .tls_module = R_X86_64_DTPMOD64,
                .tls_module_offset = R_X86_64_DTPOFF64,
                .tls_offset = R_X86_64_TPOFF64,
                .tls_descriptor = R_X86_64_TLSDESC},
    .plt = &x86_plt,
    .tls_below_pointer = true,
    .rejects_absolute_pcrel = true,
    .warns_of_text_relocs = true,
    .strict_addresses = true,
    .large_common_index = LARGE_COMMON_INDEX,
    .unwind_section_type = UNWIND_SECTION_TYPE,
    .sframe_abi = SFRAME_ABI_AMD64,
    .prepare = prepare,
    .property_rule = x86_property_rule,
    .object_property = x86_object_property,
    .forced_properties = x86_forced_properties,
    .fill_code = fill_code_64,
    .is_call_operand = is_call_operand,
    .find_address_field = find_address_field,
};

const Target i386_target = {
    .emulations = (const char *const[]){"elf_i386", NULL},
    .cpus = (const char *const[]){"i386", "i486", "i586", "i686", NULL},
    .format = "elf32-i386",
    .sibling_format = "elf64-x86-64",
    .architecture = "i386",
    .interpreter = "/lib/ld-linux.so.2",
    .machine = EM_386,
    .word_size = 4,
    .implicit_addends = true,
    .max_page_size = 0x1000,
    .common_page_size = 0x1000,
    .layout = {.image_base = 0x8048000,
               .separate_code = true,
               .always_has_got = true,
               .search_directories =
                   "/usr/local/lib/i386-linux-gnu:/lib/i386-linux-gnu:/usr/lib/i386-linux-gnu:"
                   "/usr/local/lib32:/lib32:/usr/lib32:/usr/local/lib:/lib:/usr/lib:"
                   "/usr/i386-linux-gnu/lib32:/usr/i386-linux-gnu/lib"},
    .table = &i386_table,
    .dynamic = {.word = R_386_32,
                .got = R_386_GLOB_DAT,
                .relative = R_386_RELATIVE,
                .indirect = R_386_IRELATIVE,
                .jump_slot = R_386_JMP_SLOT,
                .copy = R_386_COPY,
                .tls_module = R_386_TLS_DTPMOD32,
                .tls_module_offset = R_386_TLS_DTPOFF32,
                .tls_offset = R_386_TLS_TPOFF,
                .tls_descriptor = R_386_TLS_DESC},
    .plt = &x86_plt,
    .tls_below_pointer = true,
    .rejects_absolute_pcrel = true,
    .warns_of_text_relocs = true,
    .strict_addresses = true,
    .prepare = prepare,
    .property_rule = x86_property_rule,
    .object_property = x86_object_property,
    .forced_properties = x86_forced_properties,
    .fill_code = fill_code_32,
    .is_call_operand = is_call_operand,
};
