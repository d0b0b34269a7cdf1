// Shows that start-up code found data, zeroed memory, TLS and constructors through the script.
#include <stdio.h>

static volatile int data = 7;
static volatile int bss;
static volatile _Thread_local int tls = 9;
static volatile int constructed;

__attribute__((constructor)) static void construct(void) {
  constructed++;
}

int main(void) {
  printf("data %d, bss %d, tls %d, constructor %d\n", data, bss, tls, constructed);
  return 0;
}
