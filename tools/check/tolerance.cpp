#include "tools/check/tolerance.hpp"

#include <algorithm>
#include <cmath>

namespace gemmjit {
namespace {

bool is_few_quarters(double x) { return std::abs(x) <= 4 && std::trunc(4 * x) == 4 * x; }
bool is_few_quarters(Scalar x) { return is_few_quarters(x.real()) && is_few_quarters(x.imag()); }

bool epilogue_is_exact(const Problem& p, const Call& call, const Data& data) {
  if (data.a == helper::Pattern::integers) return is_few_quarters(call.alpha) && is_few_quarters(call.beta);
  return data.exact && call.alpha == 1.0 && call.beta == 0.0 && !has_epilogue(p);
}

}  // namespace

Tolerance tolerance(const Problem& p, const Call& call, const Data& data, const Groups& groups) {
  if (accumulator(p) == Type::i32) return {};
  const double unit = unit_of(format_of(accumulator(p)));
  auto shortest = static_cast<double>(p.k);
  double longest = p.ragged == Ragged::k ? 0 : shortest;
  for (const auto& [begin, end] : groups.ranges()) {
    if (p.ragged != Ragged::k || begin == end) continue;
    shortest = std::min(shortest, static_cast<double>(end - begin));
    longest = std::max(longest, static_cast<double>(end - begin));
  }

  // Rounding errors that fall either way grow as the root of their number, so the worst case of k units would hide
  // real faults. The constant covers the products that f32 by split terms leaves out, and one truncating MMA.
  double sum = (12 + 2 * std::sqrt(longest * parts_of(p))) * unit;
  // Hopper's fp8 instructions keep some 14 bits of a running sum, which a kernel moves into f32 every 128 products.
  if (is_fp8(p.a.type) && is_fp8(p.b.type)) sum += 0x1p-9 * std::min(1.0, std::sqrt(128 / std::max(shortest, 1.0)));

  if (data.exact) sum = 0;
  // TF32 rounds each factor by up to 2^-11, but holds small integers. The tensor cores then truncate a running sum of
  // up to 3072 products, which costs about a unit for each, all the same way.
  if (p.a.type == Type::f32 && p.precision == Precision::tf32 && data.a != helper::Pattern::integers)
    sum += 0x1p-10 + 0x1p-22 + std::min(longest, 3072.0) * unit;

  return {.sum = sum, .epilogue = epilogue_is_exact(p, call, data) ? 0 : 5 * unit};
}

}  // namespace gemmjit
