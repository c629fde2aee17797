#include "tools/bench/random_problems.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "jit/integers.hpp"
#include "jit/problem_range.hpp"
#include "jit/problem_text.hpp"
#include "tools/check/helpers/basics.cuh"

namespace gemmjit {
namespace {

constexpr int64_t largest = 16384;

int64_t random_size(Dice& dice) {
  const int64_t size = dice.log_uniform(largest);
  if (dice.one_in(4)) return std::min(size | 1, largest - 1);
  return round_up(size, size < 8 ? 2 : 8);
}

Problem random_problem(Dice& dice) {
  const Operand operand{.type = dice.pick({Type::f32, Type::f16, Type::bf16}), .stride = packed_stride};
  const Problem pattern{
      .trans_a = dice.one_in(2), .trans_b = dice.one_in(2), .a = operand, .b = operand, .c = operand, .d = operand};
  const int64_t m = random_size(dice);
  const int64_t n = random_size(dice);
  const int64_t k = random_size(dice);
  // A batch is no larger than the largest single matrix.
  const int64_t most = std::min<int64_t>(256, largest * largest / std::max({m * n, m * k, n * k}));
  return with_sizes(pattern, {m, n, k, dice.one_in(5) ? std::min(1 + dice.log_uniform(most), most) : 1});
}

}  // namespace

int64_t Dice::below(int64_t limit) { return static_cast<int64_t>(helper::mix(helper::mix(seed_), throws_++) % limit); }

int64_t Dice::log_uniform(int64_t most) {
  constexpr int64_t steps = 1 << 20;
  const double share = static_cast<double>(below(steps)) / steps;
  return std::min(static_cast<int64_t>(std::pow(static_cast<double>(most + 1), share)), most);
}

std::vector<Problem> random_problems(uint64_t seed, int64_t count) {
  Dice dice(seed);
  std::set<std::string> seen;
  std::vector<Problem> problems;
  while (std::ssize(problems) < count) {
    const Problem problem = random_problem(dice);
    if (seen.insert(to_string(problem)).second) problems.push_back(problem);
  }
  return problems;
}

}  // namespace gemmjit
