// How a target's built-in linker script differs from the common one.
#pragma once

#include "base/base.h"

// The text fields are pieces of script; NULL is nothing. In them "@NAME;" sets a symbol to the
// location counter, but in a shared library only provides it. A piece that starts with "!" is left
// out of a shared library.
typedef struct {
  u64 image_base; // of an executable that is not position-independent
  bool separate_code;
  bool always_reserves_got_plt; // RELRO ends after the header of .got.plt even without one
  bool always_has_got;          // in GNU ld, where even an empty one affects orphans and alignment
  const char *search_directories; // separated by colons, each below the sysroot
  const char *code_fill;          // for .init, .text and .fini: "0x1f2003d5"
  bool has_small_data;            // .sdata and .sbss
  bool has_large_data;            // .lbss, .lrodata and .ldata
  const char *data_start;         // first inside .data
  const char *small_data_start;   // first inside .sdata
  const char *small_constants;    // after that
  const char *bss_start;          // after __bss_start
  const char *bss_end;            // after .bss
  const char *image_end;          // before _end
  const char *unloaded_sections;  // after the debug sections
  const char *bare_emulation;     // one whose executables run without an operating system
  const char *bare_stack;         // after such an image
} DefaultLayout;
