// The whole link, as a list of passes.
#include "driver/driver.h"
#include "incremental/incremental.h"
#include "layout/layout.h"
#include "model/target.h"
#include "reduce/reduce.h"
#include "reduce/stabs.h"
#include "reduce/undefined.h"
#include "resolve/lto.h"
#include "synth/synth.h"
#include "write/compress.h"
#include "write/flat.h"
#include "write/gdb_index.h"
#include "write/map.h"
#include "write/relocatable.h"
#include "write/report.h"
#include "write/write.h"

// A thread pays for itself once it has this much input to work on.
enum { BYTES_PER_THREAD = 512 << 10, LARGE_OUTPUT = 1 << 20 };

static void adopt_target(Link *link) {
  const Options *options = &link->options;
  const Target *target = link->target;
  link->word_size = target->word_size;
  link->is_pic = options->kind == OUTPUT_PIE || options->kind == OUTPUT_SHARED;
  link->relax = tristate_or(options->relax, true) && options->kind != OUTPUT_RELOCATABLE;
  link->max_page_size = options->z.max_page_size;
  link->common_page_size = options->z.common_page_size;
  if (!link->max_page_size)
    link->max_page_size = MAX(target->max_page_size, link->common_page_size);
  if (!link->common_page_size)
    link->common_page_size = MIN(target->common_page_size, link->max_page_size);
  if (link->common_page_size > link->max_page_size)
    fatal("common page size (%#llx) > maximum page size (%#llx)", link->common_page_size,
          link->max_page_size);

  if (options->verbose && !options->has_script && !options->default_script) {
    static const char rule[] = "==================================================";
    print_line("using internal linker script:\n%s\n%s\n%s", rule, default_script_text(link), rule);
  }
  if (options->print_output_format)
    print_line("%s", target->format);
  if (!options->inputs.count)
    exit_now(0);
  add_default_script(link);
}

static void start_workers(Link *link, u64 input_bytes) {
  start_threads(
      claim_threads(&link->options, (u32)MIN(1 + input_bytes / BYTES_PER_THREAD, MAX_THREADS)));
}

// --noinhibit-exec asks for an output in spite of errors.
static void end_pass(Link *link, const char *name) {
  note_pass(link, name);
  if (!link->options.noinhibit_exec)
    stop_if_errors();
}

// A script may name the output, and other names derive from that.
static void name_outputs(Link *link) {
  Options *options = &link->options;
  if (!options->output)
    options->output = link->script.output_path ? link->script.output_path : "a.out";
  if (options->exe_suffix && options->kind != OUTPUT_RELOCATABLE &&
      !ends_with(options->output, ".exe") && !ends_with(options->output, ".dll"))
    options->output = format_string("%s.exe", options->output);
  if (options->time_trace && !*options->time_trace)
    options->time_trace = format_string("%s.time-trace", options->output);
}

static void start(Link *link) {
  static LoadHooks hooks = {.target_chosen = adopt_target,
                            .inputs_measured = start_workers,
                            .compiling = release_threads};
  fill_target_hooks(link, &hooks);
  link->script.linker_version = link->options.enable_linker_version ? BANNER : NULL;
  open_inputs(link, &hooks);
  name_outputs(link);
  link->options.incremental &= link->options.kind != OUTPUT_RELOCATABLE && !output_is_flat(link);
  // Shorter code in one file would depend on the distances to all the others.
  if (link->options.incremental && (link->target->shrinks || link->target->veneers))
    link->relax = false;
}

static void resolve(Link *link) {
  resolve_symbols(link);
  write_extractions(link);
  note_pass(link, "resolve symbols");
  create_sections(link, split_frames);
  note_pass(link, "read sections");
  create_synthetic_sections(link);
  if (link->target->prepare)
    link->target->prepare(link);
  declare_script_symbols(link);
  check_required_symbols(link);
  settle_exports(link);
  check_library_references(link);
  note_pass(link, "settle exports");
}

static void reduce(Link *link) {
  bool is_final = link->options.kind != OUTPUT_RELOCATABLE;
  claim_gdb_index_inputs(link);
  assign_rules(link);
  note_pass(link, "match rules");
  collect_garbage(link);
  note_pass(link, "collect garbage");
  place_sections(link);
  if (!is_final)
    pad_for_later_shrinking(link);
  note_pass(link, "place sections");
  merge_stabs(link);
  if (is_final) {
    merge_sections(link);
    note_pass(link, "merge strings");
    fold_identical_sections(link);
    note_pass(link, "fold sections");
  }
  settle_traits(link);
  if (is_final)
    scan_relocations(link);
  end_pass(link, "scan relocations");
}

static void lay_out(Link *link) {
  size_synthetic_sections(link);
  end_pass(link, "size tables");
  assign_addresses(link);
  note_pass(link, "assign addresses");
  compute_symbol_values(link);
  note_pass(link, "compute values");
  finish_synthetic_sections(link);
  if (link->options.kind == OUTPUT_RELOCATABLE || link->options.emit_relocs)
    add_relocation_sections(link);
  note_pass(link, "finish tables");
  add_gdb_index(link);
  compress_debug_sections(link);
  add_section_names(link);
  assign_file_offsets(link);
  note_pass(link, "lay out the file");
  // A link that overflows a region is the one whose map is wanted.
  write_map(link);
  write_layout_reports(link);
  end_pass(link, "write the map");
}

static void write_out(Link *link) {
  if (output_is_flat(link)) {
    write_flat(link);
  } else {
    OutputFile *file = write_elf(link);
    report_references(link);
    end_pass(link, "write");
    if (link->options.incremental)
      commit_with_state(link, file);
    else
      commit_output(file);
  }
}

int main(int argc, char **argv) {
  static Link link;
  u64 start_time = clock_nanoseconds();
  link.start_time = wall_clock_nanoseconds();
  parse_command_line(&link, argc, argv);
  start_reports(&link);
  start(&link);
  if (!link.options.incremental || !relink(&link)) {
    resolve(&link);
    reduce(&link);
    lay_out(&link);
    write_out(&link);
  }
  write_reports(&link);
  finish_lto();
  note_pass(&link, "finish");
  report_times(&link, start_time);
  if (link.file_size > LARGE_OUTPUT && !link.options.no_fork)
    defer_teardown();
  exit_now(errors_reported() && !link.options.noinhibit_exec);
}
