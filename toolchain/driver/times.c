// --time, --stats and --time-trace: how long each pass took.
#include "driver/driver.h"
#include "incremental/incremental.h"

#include <stdio.h>
#include <sys/resource.h>

static double milliseconds(u64 nanoseconds) {
  return (double)nanoseconds / 1e6;
}

// The trace event format, which Perfetto and Chromium read. Pass names need no escaping.
static void write_trace(const Link *link, u64 start) {
  Buffer json = {0};
  buffer_add_string(&json, "{\"traceEvents\": [\n  {\"name\": \"process_name\", \"ph\": \"M\", "
                           "\"pid\": 1, \"args\": {\"name\": \"xld\"}}");
  Pass previous = {.end = start};
  VEC_FOR_EACH (pass, link->passes) {
    buffer_printf(&json,
                  ",\n  {\"name\": \"%s\", \"ph\": \"X\", \"pid\": 1, \"tid\": 1, \"ts\": %llu, "
                  "\"dur\": %llu, \"args\": {\"parallel_us\": %llu}}",
                  pass->name, (previous.end - start) / 1000, (pass->end - previous.end) / 1000,
                  (pass->parallel_end - previous.parallel_end) / 1000);
    previous = *pass;
  }
  buffer_add_string(&json, "\n]}\n");
  write_whole_file(link->options.time_trace, json.data, json.size);
}

static void print_pass(const char *name, const Pass *from, const Pass *to) {
  u64 took = to->end - from->end;
  print_line("%-20s %10.2f %10.2f %10.1f", name, milliseconds(took),
             milliseconds(took - (to->parallel_end - from->parallel_end)),
             (double)(to->allocated - from->allocated) / (1 << 20));
}

static void print_passes(const Link *link, u64 start) {
  const Pass first = {.end = start}, *previous = &first;
  print_line("%-20s %10s %10s %10s", "pass", "ms", "serial ms", "MiB");
  VEC_FOR_EACH (pass, link->passes) {
    print_pass(pass->name, previous, pass);
    previous = pass;
  }
  print_pass("total", &first, previous);
  if (link->options.incremental)
    print_line("incremental: %s", describe_relink(link));
  print_line("serial share %.1f%% on %u threads",
             100 - 100.0 * (double)previous->parallel_end / (double)(previous->end - start),
             thread_count());
}

void report_times(const Link *link, u64 start) {
  if (link->options.time_trace)
    write_trace(link, start);
  if (link->options.time)
    print_passes(link, start);
  if (link->options.stats) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    report_note("total time in link: %.6f", milliseconds(clock_nanoseconds() - start) / 1000);
    report_note("peak memory: %ld KiB", usage.ru_maxrss);
  }
}
