// --size-report: report_page.html, followed by the numbers that it draws.
//
// The data is far smaller than the JSON map, so that a browser opens a large program's at once.
// An output section is [name, address, size, loaded, pieces], and a piece is an input section:
// [file, name, size, symbol, size, symbol, size...], where the symbols do not overlap.
#include "write/json.h"
#include "write/report_parts.h"

static const char page[] =
#include "report_page.inc"
    ;

enum { PIECES_PER_TASK = 1024, MERGED_FILE = -1 };

typedef struct {
  const PlacedSymbolVec *placed;
  const SectionVec *members;
  Buffer *texts; // per task
} Pieces;

// Of several names for the same bytes, the first gets them.
static void add_symbols(Buffer *json, const PlacedSymbolVec *symbols, const Section *section) {
  u64 covered = 0;
  VEC_FOR_EACH (symbol, *symbols) {
    u64 start = symbol->address - section->address;
    if (start >= section->size)
      continue;
    u64 end = start + MIN(symbol->size, section->size - start);
    start = MAX(start, covered);
    if (end <= start)
      continue;
    buffer_add_string(json, ",");
    add_json_string(json, display_name(symbol->name));
    buffer_printf(json, ",%llu", end - start);
    covered = end;
  }
}

static void add_pieces(void *context, u32 task) {
  const Pieces *pieces = context;
  Buffer *json = &pieces->texts[task];
  u32 end = MIN((task + 1) * PIECES_PER_TASK, pieces->members->count);
  for (u32 i = task * PIECES_PER_TASK; i < end; i++) {
    const Section *section = pieces->members->items[i];
    if (!section->size)
      continue;
    PlacedSymbolVec symbols = symbols_in(pieces->placed, section);
    int file = section->file ? (int)section->file->rank : 0;
    add_json_comma(json);
    buffer_printf(json, "[%d,", section->merge ? MERGED_FILE : file);
    // With -ffunction-sections the name only repeats the symbol's.
    bool is_one_symbol = symbols.count && symbols.items[0].size == section->size;
    add_json_string(json, is_one_symbol && !section->merge ? "" : section->name);
    buffer_printf(json, ",%llu", section->size);
    if (!section->merge)
      add_symbols(json, &symbols, section);
    buffer_add_string(json, "]");
  }
}

static void add_output(Buffer *json, const PlacedSymbolVec *placed, const OutputSection *output) {
  add_json_comma(json);
  buffer_add_string(json, "\n[");
  add_json_string(json, output->name);
  buffer_printf(json, ",\"0x%llx\",%llu,%d,[", output->address, plain_size(output),
                !!(output->flags & SHF_ALLOC));
  const SectionVec *members = plain_members(output);
  u32 task_count = (members->count + PIECES_PER_TASK - 1) / PIECES_PER_TASK;
  Pieces pieces = {placed, members, NEW_ARRAY(Buffer, task_count)};
  parallel_for(task_count, add_pieces, &pieces);
  for (const Buffer *text = pieces.texts; text < pieces.texts + task_count; text++) {
    if (text->size)
      add_json_comma(json);
    buffer_add(json, text->data, text->size);
  }
  buffer_add_string(json, "]]");
}

void write_size_report(const Link *link) {
  Buffer html = {0};
  buffer_add(&html, page, sizeof page - 1);
  buffer_add_string(&html, "<script id=\"data\" type=\"application/json\">{");
  add_summary(&html, link);
  buffer_add_string(&html, "\"files\":[");
  VEC_FOR_EACH (file, link->objects) {
    add_json_comma(&html);
    buffer_add_string(&html, "[");
    add_json_string(&html, (*file)->archive);
    add_json_comma(&html);
    add_json_string(&html, *file == link->internal ? "(made by the linker)" : (*file)->path);
    buffer_add_string(&html, "]");
  }
  buffer_add_string(&html, "],\n\"sections\":[");
  const PlacedSymbolVec *placed = place_symbols(link);
  VEC_FOR_EACH (output, link->outputs)
    add_output(&html, placed, *output);
  buffer_add_string(&html, "]}</script>\n");
  write_whole_file(link->options.size_report, html.data, html.size);
}
