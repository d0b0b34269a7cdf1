// What the fuzzers link their input with: a little of each kind of section and reference.
int foo(void);
extern int value;
extern __thread int imported;

__thread int counter = 1;
int zeroed[16];
const char *greeting = "hello";

__attribute__((constructor)) static void prepare(void) {
  zeroed[1] = counter;
}

int unused(void) {
  return foo() + 1;
}

int main(void) {
  return foo() + value + imported + *greeting;
}
