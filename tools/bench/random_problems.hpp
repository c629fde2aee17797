// Seeded problems that nobody has tuned for. A seed gives the same ones on every machine.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <vector>

#include "jit/problem.hpp"

namespace gemmjit {

// The standard library's distributions differ between its makers.
class Dice {
 public:
  explicit Dice(uint64_t seed) : seed_(seed) {}

  int64_t below(int64_t limit);
  bool one_in(int64_t times) { return below(times) == 0; }
  int64_t log_uniform(int64_t most);  // from 1

  template <typename Value>
  Value pick(std::initializer_list<Value> values) {
    return values.begin()[below(std::ssize(values))];
  }

 private:
  uint64_t seed_;
  int64_t throws_ = 0;
};

// Distinct, packed, and evenly f32, f16 or bf16 in the four transposes. Sizes are log-uniform up to 16384; one in four
// is then made odd, and the rest multiples of 8 (of 2 below that). One problem in five is batched.
std::vector<Problem> random_problems(uint64_t seed, int64_t count);

}  // namespace gemmjit
