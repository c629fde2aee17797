#include <doctest/doctest.h>

// What host.c calls.
extern "C" __attribute__((visibility("default"))) int run_cases(int argc, char** argv) {
  return doctest::Context(argc, argv).run();
}
