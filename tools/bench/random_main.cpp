// gemmjit-random [COUNT [SEED]] prints a workload of random problems.
#include <cstdio>

#include "jit/problem_text.hpp"
#include "jit/words.hpp"
#include "tools/bench/random_problems.hpp"

int main(int argc, char** argv) {
  const auto count = gemmjit::to_number<uint16_t>(argc > 1 ? argv[1] : "200");
  const auto seed = gemmjit::to_number<uint64_t>(argc > 2 ? argv[2] : "1");
  if (argc > 3 || !count || !seed) {
    std::fputs("usage: gemmjit-random [COUNT [SEED]]\nCOUNT is at most 65535; the defaults are 200 and 1.\n", stderr);
    return 2;
  }
  for (const gemmjit::Problem& problem : gemmjit::random_problems(*seed, *count)) std::puts(to_string(problem).c_str());
  return 0;
}
