// Messages that point into a script.

#include "script/script.h"

// A longer line is quoted only around the column.
enum { QUOTE_MARGIN = 100 };

static const char *line_start(Location location) {
  const char *at = location.source->text + location.offset;
  while (at > location.source->text && at[-1] != '\n')
    at--;
  return at;
}

static bool continues_character(char byte) {
  return (byte & 0xc0) == 0x80;
}

const char *describe_location(Location location) {
  if (!location.source)
    return "command line";
  const char *start = line_start(location);
  u32 line = 1, column = 1;
  for (const char *at = location.source->text; at < start; at++)
    line += *at == '\n';
  for (const char *at = start; at < location.source->text + location.offset; at++)
    column += !continues_character(*at);
  return format_string("%s:%u:%u", location.source->path, line, column);
}

static void quote_line(Buffer *out, Location location) {
  const char *mark = location.source->text + location.offset;
  const char *start = line_start(location);
  const char *end = mark + MIN(strcspn(mark, "\r\n"), (size_t)QUOTE_MARGIN);
  if (mark - start > QUOTE_MARGIN)
    start = mark - QUOTE_MARGIN;
  if (start == end)
    return;
  buffer_add_string(out, "\n  ");
  for (const char *at = start; at < end; at++) {
    bool is_control = ((u8)*at < ' ' && *at != '\t') || *at == 0x7f;
    buffer_add(out, is_control ? "?" : at, 1);
  }
  buffer_add_string(out, "\n  ");
  for (const char *at = start; at < mark; at++)
    if (!continues_character(*at))
      buffer_add(out, *at == '\t' ? "\t" : " ", 1);
  buffer_add_string(out, "^");
}

static const char *compose(Location location, const char *format, va_list arguments) {
  Buffer out = {0};
  if (location.source)
    buffer_printf(&out, "%s: ", describe_location(location));
  buffer_vprintf(&out, format, arguments);
  if (location.source)
    quote_line(&out, location);
  return out.data;
}

void script_fatal(Location location, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const char *message = compose(location, format, arguments);
  va_end(arguments);
  fatal("%s", message);
}

void script_error(Location location, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  report_error("%s", compose(location, format, arguments));
  va_end(arguments);
}

void script_warning(Location location, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  report_warning("%s", compose(location, format, arguments));
  va_end(arguments);
}
