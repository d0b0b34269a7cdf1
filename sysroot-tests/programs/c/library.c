// The C program's library: a shared object, or one more object of a static link.

#include "library.h"

int library_data[4] = {1, 2, 3, 4};
const char library_constant[] = "constant";
_Thread_local int library_tls = 100;
static _Thread_local int private_tls;

int library_sum(void) {
  return library_data[0] + library_data[1] + library_data[2] + library_data[3];
}

int library_bump_tls(void) {
  return ++library_tls + ++program_tls + ++private_tls;
}

static int chosen(void) {
  return 77;
}

static int (*resolve(void))(void) {
  return chosen;
}

int library_ifunc(void) __attribute__((ifunc("resolve")));

void *library_address_of_sum(void) {
  return (void *)library_sum;
}

void *library_address_of_puts(void) {
  return (void *)puts;
}

__attribute__((weak)) int hook(void) {
  return 1;
}

int library_calls_hook(void) {
  return program_callback(hook());
}
