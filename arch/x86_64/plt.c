// The procedure linkage tables of x86-64 and i386, and their unwind data.
//
// An entry jumps through its slot, which at first leads back to the rest of the entry: that pushes
// the relocation's number and goes to the header, which calls the loader. Under indirect branch
// tracking (IBT) both halves must start with endbr, so the jumps move to a table of their own.
// The two ISAs differ only in how an instruction names a slot.
#include "x86.h"

enum { ENTRY_SIZE = 16, SHORT_ENTRY_SIZE = 8, SLOT_INSTRUCTION_SIZE = 6 };
enum { OPERATION_JUMP = 4, OPERATION_PUSH = 6 };
enum { TAG_PLT = 0x70000000, TAG_PLT_SIZE = 0x70000001, TAG_PLT_ENTRY_SIZE = 0x70000003 };

static bool tracks_branches(const Link *link) {
  return link->options.z.ibtplt || link->options.z.ibt ||
         property_value(link, X86_FEATURES) & X86_FEATURE_IBT;
}

static bool marks_entries(const Link *link) {
  return link->word_size == 8 && link->options.z.mark_plt;
}

static PltShape plt_shape(const Link *link) {
  bool tracked = tracks_branches(link);
  u32 jump_size = tracked ? ENTRY_SIZE : SHORT_ENTRY_SIZE;
  return (PltShape){.sizes = {[PLT_HEADER] = ENTRY_SIZE,
                              [PLT_LAZY] = ENTRY_SIZE,
                              [PLT_SECOND] = tracked ? ENTRY_SIZE : 0,
                              [PLT_GOT] = jump_size,
                              [PLT_INDIRECT] = jump_size},
                    .alignment = ENTRY_SIZE,
                    .lazy_starts_at_entry = true,
                    .lazy_offset = tracked ? 0 : SLOT_INSTRUCTION_SIZE,
                    .glibc_version = marks_entries(link) ? "GLIBC_2.36" : NULL,
                    .marks_entries = marks_entries(link)};
}

// ---- Entries ----

typedef struct {
  const Link *link;
  const PltEntry *entry;
  u8 *out;
  u32 size; // so far
} Assembler;

static void add_code(Assembler *code, const char *bytes, u32 size) {
  memcpy(code->out + code->size, bytes, size);
  code->size += size;
}

static void add_instruction(Assembler *code, u8 opcode, u64 operand) {
  code->out[code->size] = opcode;
  put32(code->out + code->size + 1, operand);
  code->size += 5;
}

// x86-64 reaches the slot from %rip. i386 uses %ebx, which callers of position-independent code
// point at .got.plt, or else the slot's address.
static void add_slot_instruction(Assembler *code, u8 operation, u64 slot) {
  u8 modrm = 0x05;
  if (code->link->word_size == 8) {
    slot -= code->entry->address + code->size + SLOT_INSTRUCTION_SIZE;
    if (!fits_signed(slot, 32))
      report_error("PC-relative offset overflow in PLT entry at 0x%llx: the GOT is out of reach",
                   code->entry->address);
  } else if (code->link->is_pic) {
    slot -= code->entry->got_plt;
    modrm = 0x83;
  }
  add_code(code, "\xff", 1);
  add_instruction(code, (u8)(modrm | operation << 3), slot);
}

static void add_resolver_call(Assembler *code) {
  const PltEntry *entry = code->entry;
  u32 scale = code->link->word_size == 8 ? 1 : elf_reloc_size(4, false);
  add_instruction(code, 0x68, (u64)entry->index * scale);
  add_instruction(code, 0xe9, entry->header - (entry->address + code->size + 5));
}

static void write_entry(const Link *link, const PltEntry *entry, u8 *out) {
  Assembler code = {link, entry, out, 0};
  if (entry->kind == PLT_HEADER) {
    add_slot_instruction(&code, OPERATION_PUSH, entry->got_plt + link->word_size);
    add_slot_instruction(&code, OPERATION_JUMP, entry->got_plt + 2ULL * link->word_size);
    add_code(&code, "\x0f\x1f\x40\0", 4);
  } else if (tracks_branches(link)) {
    add_code(&code, link->word_size == 8 ? "\xf3\x0f\x1e\xfa" : "\xf3\x0f\x1e\xfb", 4);
    if (entry->kind == PLT_LAZY) {
      add_resolver_call(&code);
      add_code(&code, "\x66\x90", 2);
    } else {
      add_slot_instruction(&code, OPERATION_JUMP, entry->slot);
      add_code(&code, "\x66\x0f\x1f\x44\0\0", 6);
    }
  } else {
    add_slot_instruction(&code, OPERATION_JUMP, entry->slot);
    if (entry->kind == PLT_LAZY)
      add_resolver_call(&code);
    else
      add_code(&code, "\x66\x90", 2);
  }
}

// With -z mark-plt the loader may turn the entries into direct jumps.
static u32 dynamic_tags(const Link *link, const Section *plt, u64 tags[8][2]) {
  if (!marks_entries(link) || !plt || !plt->size)
    return 0;
  const u64 marks[][2] = {
      {TAG_PLT, plt->address}, {TAG_PLT_SIZE, plt->size}, {TAG_PLT_ENTRY_SIZE, ENTRY_SIZE}};
  memcpy(tags, marks, sizeof marks);
  return LENGTH(marks);
}

// ---- Unwind data ----

enum {
  CFA_ADVANCE = 0x40,
  CFA_SAVED_AT = 0x80,
  CFA_DEFINE = 0x0c,
  CFA_DEFINE_OFFSET = 0x0e,
  CFA_DEFINE_EXPRESSION = 0x0f,
  DWARF_AND = 0x1a,
  DWARF_PLUS = 0x22,
  DWARF_SHIFT_LEFT = 0x24,
  DWARF_AT_LEAST = 0x2a,
  DWARF_LITERAL = 0x30,
  DWARF_REGISTER_PLUS = 0x70,
  ENCODING_PCREL_SDATA4 = 0x1b,
};

// DWARF's numbers for the stack pointer and the program counter.
static u8 stack_register(const Link *link) {
  return link->word_size == 8 ? 7 : 4;
}

static u8 return_register(const Link *link) {
  return link->word_size == 8 ? 16 : 8;
}

static Bytes plt_cie(const Link *link) {
  u8 word = (u8)link->word_size, sp = stack_register(link), pc = return_register(link);
  // clang-format off
  const u8 cie[] = {
      20, 0, 0, 0, 0, 0, 0, 0,  // length and identifier
      1, 'z', 'R', 0,           // version and augmentation
      1, -word & 0x7f, pc,      // code and data factors, and the return address
      1, ENCODING_PCREL_SDATA4, // augmentation data
      CFA_DEFINE, sp, word,
      CFA_SAVED_AT | pc, 1,
      0, 0};
  // clang-format on
  return (Bytes){duplicate(cie, sizeof cie), sizeof cie};
}

// Where a lazy entry has pushed its relocation's number.
static u8 after_push(const Link *link) {
  return tracks_branches(link) ? 9 : 11;
}

// Only lazy entries move the stack pointer. One expression covers them all: the frame is a word
// larger if the program counter's place within its entry is past the push.
static Bytes frame_instructions(const Link *link, PltKind kind) {
  if (kind != PLT_LAZY)
    return (Bytes){(const u8 *)"", 0};
  u8 word = (u8)link->word_size;
  // clang-format off
  const u8 program[] = {
      CFA_DEFINE_OFFSET, 2 * word,
      CFA_ADVANCE | SLOT_INSTRUCTION_SIZE, CFA_DEFINE_OFFSET, 3 * word,
      CFA_ADVANCE | (ENTRY_SIZE - SLOT_INSTRUCTION_SIZE), CFA_DEFINE_EXPRESSION, 11,
      DWARF_REGISTER_PLUS + stack_register(link), word,
      DWARF_REGISTER_PLUS + return_register(link), 0,
      DWARF_LITERAL + ENTRY_SIZE - 1, DWARF_AND,
      DWARF_LITERAL + after_push(link), DWARF_AT_LEAST,
      (u8)(DWARF_LITERAL + log2_ceil(word)), DWARF_SHIFT_LEFT,
      DWARF_PLUS};
  // clang-format on
  return (Bytes){duplicate(program, sizeof program), sizeof program};
}

// A row is an offset in the code, a byte for "one offset from the stack pointer", and that offset.
static Bytes sframe_rows(const Link *link, PltKind kind) {
  enum { FROM_STACK_POINTER = 3 };
  u8 first = kind == PLT_HEADER ? 16 : 8;
  u8 push_end = kind == PLT_HEADER ? SLOT_INSTRUCTION_SIZE : after_push(link);
  const u8 rows[] = {0, FROM_STACK_POINTER, first, push_end, FROM_STACK_POINTER, first + 8};
  return (Bytes){duplicate(rows, sizeof rows), kind == PLT_HEADER || kind == PLT_LAZY ? 6 : 3};
}

const PltOps x86_plt = {
    .shape = plt_shape,
    .write = write_entry,
    .cie = plt_cie,
    .frame_instructions = frame_instructions,
    .sframe_rows = sframe_rows,
    .got_plt_reserved = 3,
    .got_base_is_got_plt = true,
    .dynamic_tags = dynamic_tags,
};
