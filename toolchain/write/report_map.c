// --map-json. docs/reports.md describes the format.
#include "write/json.h"
#include "write/report_parts.h"

static void open_object(Buffer *json, const char *key, const char *text) {
  add_json_comma(json);
  buffer_printf(json, "\n{\"%s\":", key);
  add_json_string(json, text);
}

static void add_text(Buffer *json, const char *key, const char *text) {
  buffer_printf(json, ",\"%s\":", key);
  add_json_string(json, text);
}

// Addresses are strings, as many readers of JSON round numbers above 2^53.
static void add_extent(Buffer *json, u64 address, u64 size) {
  buffer_printf(json, ",\"address\":\"0x%llx\",\"size\":%llu", address, size);
}

static void add_file_number(Buffer *json, const Section *section) {
  buffer_printf(json, ",\"file\":%u", section->file ? section->file->rank : 0);
}

static void add_files(Buffer *json, const Link *link) {
  buffer_add_string(json, "\"files\":[");
  VEC_FOR_EACH (object, link->objects) {
    const File *file = *object;
    open_object(json, "path", file == link->internal ? NULL : file->path);
    if (file->archive)
      add_text(json, "archive", file->archive);
    if (file->pulled_for)
      add_text(json, "extracted_for", file->pulled_for->name);
    if (file->pulled_by)
      add_text(json, "extracted_by", file->pulled_by->elf.name);
    buffer_add_string(json, "}");
  }
  buffer_add_string(json, "],\n\"libraries\":[");
  VEC_FOR_EACH (library, link->libraries) {
    if (!(*library)->is_needed)
      continue;
    open_object(json, "path", (*library)->path);
    add_text(json, "name", (*library)->needed_name);
    buffer_add_string(json, "}");
  }
  buffer_add_string(json, "],\n");
}

static void add_segments(Buffer *json, const Link *link) {
  buffer_add_string(json, "\"segments\":[");
  VEC_FOR_EACH (segment, link->segments) {
    add_json_comma(json);
    buffer_printf(json, "\n{\"type\":%u,\"flags\":%u", segment->type, segment->flags);
    add_extent(json, segment->address, segment->memory_size);
    buffer_printf(json, ",\"load_address\":\"0x%llx\",\"offset\":%llu,\"file_size\":%llu}",
                  segment->load_address, segment->offset, segment->file_size);
  }
  buffer_add_string(json, "],\n");
}

static void add_input(Buffer *json, const PlacedSymbolVec *placed, const Section *section) {
  open_object(json, "name", section->name);
  add_file_number(json, section);
  add_extent(json, (section->leader ? section->leader : section)->address, section->size);
  if (section->merge || section->leader)
    add_text(json, "shared_by", section->merge ? "merging" : "icf");
  buffer_printf(json, ",\"input_size\":%llu,\"symbols\":[", section->input_size);
  PlacedSymbolVec symbols = symbols_in(placed, section);
  VEC_FOR_EACH (symbol, symbols) {
    open_object(json, "name", symbol->name);
    add_extent(json, symbol->address, symbol->size);
    buffer_printf(json, ",\"global\":%s}", symbol->is_global ? "true" : "false");
  }
  buffer_add_string(json, "]}");
}

static void add_sections(Buffer *json, const Link *link) {
  const PlacedSymbolVec *placed = place_symbols(link);
  buffer_add_string(json, "\"sections\":[");
  VEC_FOR_EACH (item, link->outputs) {
    const OutputSection *output = *item;
    open_object(json, "name", output->name);
    add_extent(json, output->address, output->size);
    buffer_printf(json,
                  ",\"load_address\":\"0x%llx\",\"offset\":%llu,\"alignment\":%llu,\"type\":%u,"
                  "\"flags\":%llu,\"inputs\":[",
                  output->load_address, output->offset, output->alignment, output->type,
                  output->flags);
    VEC_FOR_EACH (member, *plain_members(output))
      add_input(json, placed, *member);
    buffer_add_string(json, "]}");
  }
  buffer_add_string(json, "],\n");
}

static void add_linker_symbols(Buffer *json, const Link *link) {
  buffer_add_string(json, "\"linker_symbols\":[");
  VEC_FOR_EACH (symbol, link->linker_symbols) {
    if (!symbol_is_defined(*symbol) || (*symbol)->file != link->internal)
      continue;
    open_object(json, "name", (*symbol)->name);
    buffer_printf(json, ",\"address\":\"0x%llx\"}", symbol_definition_address(*symbol));
  }
  buffer_add_string(json, "],\n");
}

static void add_removed(Buffer *json, const Link *link) {
  buffer_add_string(json, "\"removed\":[");
  VEC_FOR_EACH (file, link->objects) {
    VEC_FOR_EACH (item, (*file)->sections) {
      const Section *section = *item;
      bool is_discarded = section->index && (section->marks & SECTION_DISCARDED);
      if (!is_discarded && !was_collected(link, section))
        continue;
      open_object(json, "name", section->name);
      add_file_number(json, section);
      add_text(json, "by", is_discarded ? "script" : "gc");
      buffer_printf(json, ",\"input_size\":%llu}", section->input_size);
    }
  }
  buffer_add_string(json, "]");
}

void write_json_map(const Link *link) {
  Buffer json = {0};
  buffer_printf(&json, "{\"version\":1,\"entry\":\"0x%llx\",", link->entry_address);
  add_summary(&json, link);
  add_files(&json, link);
  add_segments(&json, link);
  add_sections(&json, link);
  add_linker_symbols(&json, link);
  add_removed(&json, link);
  buffer_add_string(&json, "}\n");
  write_whole_file(link->options.map_json, json.data, json.size);
}
