// Errors and warnings, in an order that does not depend on threads.
#include "base/internal.h"

#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>

typedef enum { NOTE, WARNING, ERROR, FATAL } Severity;

typedef struct {
  u32 task;
  Severity severity;
  const char *text;
} Message;

static DiagnosticSettings settings = {.program = "xld"};
static bool failed;
static u32 errors_printed;
static Buffer printed;
static bool is_trying;
static VEC(Message) held;
static pthread_mutex_t held_lock = PTHREAD_MUTEX_INITIALIZER;

static _Thread_local bool holding;
static _Thread_local u32 current_task;
static _Thread_local jmp_buf *fatal_handler;
static _Thread_local const char *fatal_text;

DiagnosticSettings *diagnostic_settings(void) {
  return &settings;
}

// Names come from input files, so control characters must not reach the terminal.
static void add_printable(Buffer *line, const char *text) {
  for (const u8 *at = (const u8 *)text; *at; at++) {
    if ((*at < ' ' && *at != '\n' && *at != '\t') || *at == 0x7f)
      buffer_printf(line, "\\x%02x", *at);
    else
      buffer_add(line, at, 1);
  }
}

// The length of a leading "PATH:LINE:COLUMN: ", which editors expect before the label, or 0.
static size_t place_size(const char *text) {
  const char *end = strstr(text, ": ");
  const char *at = end;
  for (u32 numbers = 0; end && numbers < 2; numbers++) {
    const char *after = at;
    while (at > text && at[-1] >= '0' && at[-1] <= '9')
      at--;
    if (at == after || at == text || *--at != ':')
      return 0;
  }
  return end ? (size_t)(end + 2 - text) : 0;
}

static void print_message(Severity severity, const char *text) {
  static const char *const labels[] = {"", "warning: ", "error: ", "error: "};
  static const char *const colors[] = {"0", "1;35", "1;31", "1;31"};
  if (is_trying) {
    fatal_text = text;
    _longjmp(*fatal_handler, 1);
  }
  if (severity == ERROR && settings.error_limit && errors_printed++ == settings.error_limit) {
    severity = FATAL;
    text = "too many errors; --error-limit=0 shows them all";
  }
  Buffer line = {0};
  size_t place = place_size(text);
  buffer_printf(&line, "%s: ", settings.program);
  add_printable(&line, copy_string(text, place));
  if (settings.color)
    buffer_printf(&line, "\033[%sm%s\033[0m", colors[severity], labels[severity]);
  else
    buffer_add_string(&line, labels[severity]);
  add_printable(&line, text + place);
  buffer_add_string(&line, "\n");
  fflush(stdout);
  fputs(line.data, stderr);
  if (severity != ERROR)
    buffer_add(&printed, line.data, line.size);
  if (severity == FATAL)
    exit_now(1);
}

static void deliver(Severity severity, const char *text) {
  if (!holding) {
    print_message(severity, text);
    return;
  }
  pthread_mutex_lock(&held_lock);
  VEC_PUSH(held, (Message){current_task, severity, text});
  pthread_mutex_unlock(&held_lock);
}

static int compare_tasks(const void *a, const void *b, UNUSED const void *context) {
  u32 left = ((const Message *)a)->task;
  u32 right = ((const Message *)b)->task;
  return (left > right) - (left < right);
}

void release_messages(void) {
  u32 count = held.count;
  held.count = 0;
  sort(held.items, count, sizeof(Message), compare_tasks, NULL);
  for (u32 i = 0; i < count; i++)
    print_message(held.items[i].severity, held.items[i].text);
}

const char *catch_fatal(Task *task, void *context, u32 index) {
  jmp_buf handler;
  jmp_buf *outer = fatal_handler;
  fatal_handler = &handler;
  if (_setjmp(handler)) {
    fatal_handler = outer;
    return fatal_text;
  }
  task(context, index);
  fatal_handler = outer;
  return NULL;
}

const char *try_quietly(Task *task, void *context) {
  bool had_failed = failed;
  is_trying = true;
  const char *text = catch_fatal(task, context, 0);
  is_trying = false;
  failed = had_failed;
  return text;
}

const char *printed_messages(void) {
  return printed.data ? printed.data : "";
}

// What comes before the inputs are read has been printed again by itself.
void repeat_messages(const char *text) {
  fputs(text + MIN(printed.size, strlen(text)), stderr);
}

bool run_holding_messages(Task *task, void *context, u32 index) {
  holding = true;
  current_task = index;
  const char *text = catch_fatal(task, context, index);
  if (text)
    deliver(FATAL, text);
  holding = false;
  return !text;
}

#define FORMAT_ARGUMENTS(buffer, format)                                                           \
  do {                                                                                             \
    va_list arguments;                                                                             \
    va_start(arguments, format);                                                                   \
    buffer_vprintf(buffer, format, arguments);                                                     \
    va_end(arguments);                                                                             \
  } while (0)

void fatal(const char *format, ...) {
  Buffer text = {0};
  FORMAT_ARGUMENTS(&text, format);
  if (fatal_handler) {
    fatal_text = text.data;
    _longjmp(*fatal_handler, 1);
  }
  print_message(FATAL, text.data);
  __builtin_unreachable();
}

void report_error(const char *format, ...) {
  Buffer text = {0};
  FORMAT_ARGUMENTS(&text, format);
  ATOMIC_STORE(&failed, true);
  deliver(ERROR, text.data);
}

static void warn(Severity severity, const char *text) {
  if (settings.no_warnings)
    return;
  if (settings.fatal_warnings)
    ATOMIC_STORE(&failed, true);
  deliver(severity, text);
}

void report_warning(const char *format, ...) {
  Buffer text = {0};
  FORMAT_ARGUMENTS(&text, format);
  warn(WARNING, text.data);
}

void report_warning_at(const char *place, const char *text) {
  warn(NOTE, format_string("%s: warning: %s", place, text));
}

void report_note(const char *format, ...) {
  Buffer text = {0};
  FORMAT_ARGUMENTS(&text, format);
  deliver(NOTE, text.data);
}

bool errors_reported(void) {
  return ATOMIC_LOAD(&failed);
}

void stop_if_errors(void) {
  if (errors_reported())
    exit_now(1);
}

void print_line(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vprintf(format, arguments);
  va_end(arguments);
  putchar('\n');
}
