// The smallest link that a build makes.
#include <stdio.h>

int main(void) {
  puts("hello");
  return 0;
}
