// The body of the link map: the script, with the address that each statement, input section and
// symbol got. Runs of input sections are formatted in parallel.
#include "layout/plan.h"
#include "write/map.h"

enum { SECTIONS_PER_PIECE = 1024 };

typedef struct {
  const Section *section;
  const char *name;
  u64 address;
  bool is_local;
} Label;

typedef VEC(Label) LabelVec;

// Some lines of the script, then a run of input sections.
typedef struct {
  Buffer text;
  Section **members;
  u32 count;
  u64 dot;
} Piece;

typedef struct {
  const Link *link;
  int digits;
  LabelVec *labels; // per object, by section and address
  VEC(Piece) pieces;
  Buffer text; // of the next piece
  u64 dot;
} Printer;

static int compare_labels(const void *left, const void *right, UNUSED const void *context) {
  const Label *a = left;
  const Label *b = right;
  if (a->section != b->section)
    return (uintptr_t)a->section < (uintptr_t)b->section ? -1 : 1;
  return (a->address > b->address) - (a->address < b->address);
}

static void add_label(LabelVec *labels, const Section *section, const char *name, u64 value,
                      bool is_local) {
  if (section && section->live && section->output)
    VEC_PUSH(*labels, (Label){section, name, section_address(section, value), is_local});
}

static void gather_labels(void *context, u32 index) {
  const Printer *printer = context;
  const Link *link = printer->link;
  const File *file = link->objects.items[index];
  const ElfFile *elf = &file->elf;
  LabelVec *labels = &printer->labels[index];
  for (u32 i = elf->first_global; i < elf->symbol_count; i++) {
    const Symbol *symbol = global_symbol(link, file, i);
    if (symbol_belongs_to(symbol, file, i))
      add_label(labels, symbol->section, symbol->name, symbol->value, false);
  }
  for (u32 i = 1; link->options.print_map_locals && i < elf->first_global; i++) {
    const char *name = elf_symbol_name(elf, &elf->symbols[i]);
    if (*name && *name != '$' && *name != '.')
      add_label(labels, file->section_by_index[elf_symbol_section(elf, i)], name,
                elf->symbols[i].value, true);
  }
  for (u32 i = 0; file == link->internal && i < link->linker_symbols.count; i++) {
    const Symbol *symbol = link->linker_symbols.items[i];
    add_label(labels, symbol->section, symbol->name, symbol->value, false);
  }
  sort(labels->items, labels->count, sizeof(Label), compare_labels, NULL);
}

static void print_labels(const Printer *printer, Buffer *out, const Section *section) {
  const LabelVec *labels = &printer->labels[section->file->rank];
  u32 first = BISECT(at, labels->count, (uintptr_t)labels->items[at].section < (uintptr_t)section);
  for (u32 i = first; i < labels->count && labels->items[i].section == section; i++) {
    const Label *label = &labels->items[i];
    buffer_printf(out, "%16s0x%0*llx%16s%s\n", "", printer->digits, label->address,
                  label->is_local ? "(local) " : "", display_name(label->name));
  }
}

static void print_gap(const Printer *printer, Buffer *out, const OutputSection *output, u64 start,
                      u64 end) {
  if (end <= start)
    return;
  buffer_printf(out, " *fill*         0x%0*llx", printer->digits, start);
  print_size(out, end - start);
  buffer_add_string(out, " ");
  u32 fills =
      BISECT(at, output->fills.count, output->fills.items[at].offset <= start - output->address);
  Bytes pattern = fills ? output->fills.items[fills - 1].pattern : (Bytes){0};
  for (size_t i = 0; i < pattern.size; i++)
    buffer_printf(out, "%02x", pattern.data[i]);
  buffer_add_string(out, "\n");
}

static void print_members(void *context, u32 index) {
  const Printer *printer = context;
  Piece *piece = &printer->pieces.items[index];
  Buffer *out = &piece->text;
  for (u32 i = 0; i < piece->count; i++) {
    const Section *section = piece->members[i];
    if (is_absent(section))
      continue;
    print_gap(printer, out, section->output, piece->dot, section->address);
    print_section_line(out, printer->link, section, section->address, section->size);
    if (section->index && section->size != section->input_size) {
      buffer_printf(out, "%*s", 18 + printer->digits, "");
      print_size(out, section->input_size);
      buffer_add_string(out, " (size before relaxing)\n");
    }
    print_labels(printer, out, section);
    piece->dot = section->address + section->size;
  }
}

static void add_members(Printer *printer, const SectionVec *members) {
  for (u32 first = 0; first < members->count; first += SECTIONS_PER_PIECE) {
    u32 count = MIN(SECTIONS_PER_PIECE, members->count - first);
    VEC_PUSH(printer->pieces, (Piece){printer->text, members->items + first, count, printer->dot});
    printer->text = (Buffer){0};
    const Section *last = members->items[first + count - 1];
    printer->dot = last->address + (is_absent(last) ? 0 : last->size);
  }
}

static void print_data(Printer *printer, const Step *step) {
  static const char *const names[] = {[1] = "BYTE", [2] = "SHORT", [4] = "LONG", [8] = "QUAD"};
  const Statement *statement = step->statement;
  const Section *section = step->rule->members.items[0];
  Buffer *out = &printer->text;
  printer->dot = section->address + section->size;
  if (statement->kind == STATEMENT_STRING) {
    for (u64 i = 0; i < section->size; i++)
      buffer_printf(out, "%16s0x%0*llx        0x1 BYTE 0x%x\n", "", printer->digits,
                    section->address + i, section->data[i]);
    return;
  }
  buffer_printf(out, "%16s0x%0*llx        0x%x %s%s 0x%llx", "", printer->digits, section->address,
                statement->data.size, statement->data.is_signed ? "S" : "",
                names[statement->data.size], step->result);
  if (statement->data.value->kind != EXPR_NUMBER) {
    buffer_add_string(out, " ");
    print_expr(out, statement->data.value);
  }
  buffer_add_string(out, "\n");
}

static void print_value(Printer *printer, const Step *step) {
  Buffer *out = &printer->text;
  u64 value = step->result & ~0ULL >> (64 - 4 * printer->digits);
  if (step->is_active)
    buffer_printf(out, "%16s0x%0*llx%*s", "", printer->digits, value, 32 - printer->digits, "");
  else
    buffer_printf(out, "%16s%-34s", "", "[!provide]");
  if (step->kind == STEP_ASSERT)
    print_expr(out, step->statement->expr);
  else
    print_assignment(out, &step->statement->assignment);
  buffer_add_string(out, "\n");
}

static void print_step(Printer *printer, const Plan *plan, const Step *step) {
  Buffer *out = &printer->text;
  if (step->kind == STEP_INPUTS) {
    if (step->rule->description) {
      buffer_add_string(out, " ");
      print_input_description(out, step->rule->description);
      buffer_add_string(out, "\n");
    }
    add_members(printer, &step->rule->members);
  } else if (step->kind == STEP_DATA) {
    print_data(printer, step);
  } else if (step->kind == STEP_FILL) {
    buffer_add_string(out, " FILL mask ");
    print_expr(out, step->statement->expr);
    buffer_add_string(out, "\n");
  } else {
    print_value(printer, step);
    if (plan && plan->is_kept && step->kind == STEP_ASSIGNMENT && !step->variable) {
      print_gap(printer, out, &plan->output, printer->dot, step->result);
      printer->dot = step->result;
    }
  }
}

static void print_output(Printer *printer, const Plan *plan) {
  const OutputSection *output = &plan->output;
  Buffer *out = &printer->text;
  buffer_add_string(out, "\n");
  if (plan->exists && is_listed(plan)) {
    print_column(out, output->name, 16, 14);
    buffer_printf(out, "0x%0*llx", printer->digits, output->address);
    print_size(out, output->plain_size ? output->plain_size : output->size);
    if (output->load_address != output->address)
      buffer_printf(out, " load address 0x%0*llx", printer->digits, output->load_address);
  } else {
    buffer_add_string(out, output->name);
  }
  buffer_add_string(out, "\n");
  printer->dot = output->address;
  FOR_EACH_STEP (step, &plan->body) {
    print_step(printer, plan, step);
  }
}

void print_memory_map(Buffer *out, const Link *link) {
  Printer printer = {.link = link,
                     .digits = 2 * (int)link->word_size,
                     .labels = NEW_ARRAY(LabelVec, link->objects.count)};
  parallel_for(link->objects.count, gather_labels, &printer);
  FOR_EACH_STEP (step, &link->layout->steps) {
    if (step->kind != STEP_OUTPUT)
      print_step(&printer, NULL, step);
    else if (!step->plan->is_disabled)
      print_output(&printer, step->plan);
  }
  VEC_PUSH(printer.pieces, (Piece){.text = printer.text});
  parallel_for(printer.pieces.count, print_members, &printer);
  VEC_FOR_EACH (piece, printer.pieces) {
    if (piece->text.size)
      buffer_add(out, piece->text.data, piece->text.size);
  }
}
