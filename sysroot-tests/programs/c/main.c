// A C program that depends on most of what a linker does. Each part prints its name.

#include "library.h"
#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <stdint.h>
#include <string.h>

_Thread_local int program_tls = 10;
static _Thread_local _Alignas(128) char aligned_tls[3];
static char big_bss[200000];

// Volatile, or Clang runs the constructors at compile time.
static char order[8];
static volatile int order_count;

static void preinit(void) {
  order[order_count++] = 'p';
}

__attribute__((section(".preinit_array"), used)) static void (*preinit_entry)(void) = preinit;

__attribute__((constructor)) static void init_plain(void) {
  order[order_count++] = 'c';
}

__attribute__((constructor(1000))) static void init_late(void) {
  order[order_count++] = 'b';
}

__attribute__((constructor(200))) static void init_early(void) {
  order[order_count++] = 'a';
}

__attribute__((destructor(200))) static void fini_last(void) {
  puts("last");
}

__attribute__((destructor)) static void fini_first(void) {
  printf("fini ");
}

__attribute__((section("items"), used)) static const int first_item = 30;
__attribute__((section("items"), used)) static const int second_item = 12;
extern const int __start_items[], __stop_items[];
extern const char __ehdr_start[], __executable_start[], etext[], edata[], end[];

// Stops the compiler from deciding at compile time what the linker must get right.
static uintptr_t opaque(const void *volatile pointer) {
  return (uintptr_t)pointer;
}

static void check_linker_symbols(void) {
  int sum = 0;
  for (const int *item = __start_items; item < __stop_items; item++)
    sum += *item;
  CHECK(sum == 42);
  CHECK(memcmp(__ehdr_start, "\177ELF", 4) == 0);
  CHECK(opaque(__executable_start) < opaque(preinit) && opaque(preinit) < opaque(etext));
  CHECK(opaque(edata) <= opaque(big_bss) && opaque(big_bss + sizeof big_bss) <= opaque(end));
  CHECK(*(volatile char *)&big_bss[sizeof big_bss - 1] == 0);
  CHECK(strcmp(order, "pabc") == 0);
  printf("symbols ");
}

static int *volatile pointer_into_library = &library_data[2];
static int (*volatile pointer_to_sum)(void) = library_sum;

int hook(void) {
  return 20;
}

int program_callback(int value) {
  return value + 1;
}

// Without PIC these need copy relocations and canonical PLT entries.
static void check_library(void) {
  library_data[0] = 11;
  *pointer_into_library = 13;
  CHECK(library_sum() == 30 && pointer_to_sum() == 30);
  CHECK(strcmp(library_constant, "constant") == 0);
  CHECK(library_address_of_sum() == (void *)library_sum && pointer_to_sum == library_sum);
  CHECK(library_address_of_puts() == (void *)puts);
  CHECK(library_calls_hook() == 21);
  volatile double angle = 0;
  CHECK(cos(angle) == 1);
  fputs("library ", stdout);
}

static int chosen(void) {
  return 55;
}

static int (*resolve(void))(void) {
  return chosen;
}

int program_ifunc(void) __attribute__((ifunc("resolve")));
static int (*volatile pointer_to_ifunc)(void) = program_ifunc;

static void check_ifunc(void) {
  CHECK(program_ifunc() == 55 && pointer_to_ifunc() == 55);
  CHECK(library_ifunc() == 77);
  printf("ifunc ");
}

static void *use_tls(void *unused) {
  CHECK(library_bump_tls() == 101 + 11 + 1);
  CHECK(library_tls == 101 && program_tls == 11);
  CHECK(opaque(aligned_tls) % 128 == 0);
  CHECK(strtol("99999999999999999999", NULL, 10) > 0 && errno == ERANGE);
  return unused;
}

static void check_threads(void) {
  pthread_t threads[3];
  for (int i = 0; i < 3; i++)
    CHECK(pthread_create(&threads[i], NULL, use_tls, NULL) == 0);
  for (int i = 0; i < 3; i++)
    CHECK(pthread_join(threads[i], NULL) == 0);
  use_tls(NULL);
  printf("threads ");
}

int main(void) {
  check_linker_symbols();
  check_library();
  check_ifunc();
  check_threads();
  load_plugin();
  return 0;
}
