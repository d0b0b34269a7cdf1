// The choice of reports, and the two that are plain lists.
#include "write/report.h"

// The columns are those of lld's option, which tools already read.
static void write_extractions(const Link *link) {
  Buffer text = {0};
  buffer_add_string(&text, "reference\textracted\tsymbol\n");
  VEC_FOR_EACH(object, link->objects) {
    const File *file = *object;
    if (file->pulled_for)
      buffer_printf(&text, "%s\t%s\t%s\n",
                    file->pulled_by ? file->pulled_by->elf.name : "--undefined", file->elf.name,
                    display_name(file->pulled_for->name));
  }
  write_whole_file(link->options.why_extract, text.data, text.size);
}

void write_reports(Link *link) {
  if (link->options.why_extract)
    write_extractions(link);
}
