// Strings, buffers and names.
#include "base/base.h"

#include <stdio.h>
#include <stdlib.h>

#ifndef XLD_MINIMAL
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>
#endif

static void buffer_reserve(Buffer *buffer, size_t size) {
  if (buffer->size + size < buffer->capacity)
    return;
  buffer->capacity = MAX(2 * buffer->capacity, buffer->size + size + 32);
  char *data = allocate(buffer->capacity);
  if (buffer->size)
    memcpy(data, buffer->data, buffer->size);
  buffer->data = data;
}

void buffer_add(Buffer *buffer, const void *data, size_t size) {
  buffer_reserve(buffer, size);
  if (size)
    memcpy(buffer->data + buffer->size, data, size);
  buffer->size += size;
  buffer->data[buffer->size] = 0;
}

void buffer_add_string(Buffer *buffer, const char *text) {
  buffer_add(buffer, text, strlen(text));
}

void buffer_vprintf(Buffer *buffer, const char *format, va_list arguments) {
  buffer_reserve(buffer, 64);
  va_list again;
  va_copy(again, arguments);
  size_t room = buffer->capacity - buffer->size;
  int printed = vsnprintf(buffer->data + buffer->size, room, format, arguments);
  size_t size = (size_t)MAX(printed, 0);
  if (size >= room) {
    buffer_reserve(buffer, size);
    vsnprintf(buffer->data + buffer->size, size + 1, format, again);
  }
  va_end(again);
  buffer->size += size;
}

void buffer_printf(Buffer *buffer, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  buffer_vprintf(buffer, format, arguments);
  va_end(arguments);
}

char *format_string(const char *format, ...) {
  Buffer buffer = {0};
  va_list arguments;
  va_start(arguments, format);
  buffer_vprintf(&buffer, format, arguments);
  va_end(arguments);
  return buffer.data;
}

char *copy_string(const char *text, size_t size) {
  char *copy = allocate(size + 1);
  return size ? memcpy(copy, text, size) : copy;
}

bool contains_string(const StringVec *strings, const char *text) {
  VEC_FOR_EACH (string, *strings) {
    if (equal_strings(*string, text))
      return true;
  }
  return false;
}

bool ends_with(const char *text, const char *suffix) {
  size_t size = strlen(text);
  size_t suffix_size = strlen(suffix);
  return size >= suffix_size && equal_strings(text + size - suffix_size, suffix);
}

// Like GNU ld, this allows a leading digit.
bool is_c_identifier(const char *text) {
  const char *at = text;
  while (*at == '_' || (*at >= '0' && *at <= '9') || ((*at | 0x20) >= 'a' && (*at | 0x20) <= 'z'))
    at++;
  return at != text && !*at;
}

const char *base_name(const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? slash + 1 : path;
}

const char *directory_name(const char *path) {
  const char *slash = strrchr(path, '/');
  if (!slash)
    return ".";
  return slash == path ? "/" : copy_string(path, (size_t)(slash - path));
}

#ifdef XLD_MINIMAL

const char *demangle(UNUSED const char *name) {
  return NULL;
}

#else

const char *demangle(const char *name) {
  if (!starts_with(name, "_Z") && !starts_with(name, "_R") && !starts_with(name, "_GLOBAL_"))
    return NULL;
  char *text = rust_demangle(name, DMGL_PARAMS | DMGL_ANSI);
  if (!text)
    text = cplus_demangle_v3(name, DMGL_PARAMS | DMGL_ANSI);
  if (!text)
    return NULL;
  const char *copy = copy_string(text, strlen(text));
  free(text);
  return copy;
}

#endif

const char *display_name(const char *name) {
  if (diagnostic_settings()->keep_mangled)
    return name;
  size_t size = strcspn(name, "@");
  const char *readable = demangle(name[size] ? copy_string(name, size) : name);
  return readable ? format_string("%s%s", readable, name + size) : name;
}
