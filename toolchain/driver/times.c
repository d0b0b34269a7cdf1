// --time, --stats and --time-trace: how long each pass took.
#include "driver/driver.h"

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

static void print_passes(const Link *link, u64 start) {
  Pass previous = {.end = start};
  print_line("%-20s %10s %10s", "pass", "ms", "serial ms");
  VEC_FOR_EACH (pass, link->passes) {
    u64 took = pass->end - previous.end;
    print_line("%-20s %10.2f %10.2f", pass->name, milliseconds(took),
               milliseconds(took - (pass->parallel_end - previous.parallel_end)));
    previous = *pass;
  }
  u64 total = previous.end - start, serial = total - previous.parallel_end;
  print_line("%-20s %10.2f %10.2f", "total", milliseconds(total), milliseconds(serial));
  print_line("serial share %.1f%% on %u threads", 100.0 * (double)serial / (double)total,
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
