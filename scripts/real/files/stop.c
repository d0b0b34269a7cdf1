// Has a line to stop at, three calls below main, after a function that is collected.
int unused(int value);

static int countdown(int depth) {
  if (depth > 0)
    return countdown(depth - 1) + 1;
  return 0;
}

int unused(int value) {
  return value * 3;
}

int main(void) {
  return countdown(2) - 2;
}
