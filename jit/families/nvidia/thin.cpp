// templates/nvidia/thin.cuh: plain FMA from registers. The plan's waves count single threads.
#include <algorithm>
#include <array>
#include <bit>

#include "jit/families/nvidia/cost/estimates.hpp"
#include "jit/families/nvidia/one_tile.hpp"

namespace gemmjit::nvidia {
namespace {

Footprint footprint(const Problem& p, const Plan& plan) {
  const int rows = plan.tile_m / plan.waves_m;
  const int columns = plan.tile_n / plan.waves_n;
  const int depth = plan.tile_k / plan.waves_k;
  const int words = size_of(accumulator(p)) / 4;
  return {.threads = plan.waves_m * plan.waves_n * plan.waves_k,
          .registers = std::max(64, (rows * columns + plan.stages * (rows + columns) * depth) * words + 36) +
                       epilogue_registers(p),
          .shared_bytes = stores_own(plan) ? 0 : sums_bytes(p, plan) + inbox_bytes(p, plan)};
}

// A thread's columns, and the block's threads along m, n and K.
struct Shape {
  int columns, lanes_m, lanes_n, lanes_k;
};

// A matrix instruction's fragments, and f32's terms, then take longer to prepare than to multiply. A batch-invariant
// plan has to serve any n.
bool is_tiny(const Problem& p) {
  const double products =
      static_cast<double>(p.m) * static_cast<double>(all_columns(p)) * static_cast<double>(typical_k(p));
  return products <= 1 << 24 && !p.batch_invariant;
}

// A matrix times a few vectors only has to be read. Wide numbers would wait for a matrix instruction's empty columns.
bool takes_vectors(const Problem& p) {
  return std::min(p.m, typical_n(p)) <= 4 && size_of(p.a.type) >= 4 && !p.batch_invariant;
}

// All of a block's threads go across the matrix and along K.
std::vector<Shape> vector_shapes(const Problem& p) {
  const bool is_tall = p.m > typical_n(p);
  const bool k_major = is_tall ? p.trans_a : !p.trans_b;
  const int columns = is_tall ? static_cast<int>(std::bit_ceil(static_cast<uint64_t>(typical_n(p)))) : 4;
  std::vector<Shape> shapes;
  for (const int lanes_k : k_major ? std::array{16, 32, 128} : std::array{4, 8, 16}) {
    const int across = (k_major ? 128 : 256) / lanes_k;
    shapes.push_back({columns, is_tall ? across : 1, is_tall ? 1 : across, lanes_k});
  }
  return shapes;
}

std::vector<Plan> candidates(const Problem& p, const Target& target) {
  std::vector<Plan> plans;
  constexpr int64_t short_k = 16;
  const int64_t k = typical_k(p);
  const bool strict = part_of(p.a.type) == Type::f32 && !prefers_terms(p, target);
  const bool divides_k = strict || is_tiny(p);
  if (!has_mma_sync(target) || is_quantised(p)) return plans;
  const auto add = [&](Shape s, int rows, int depth, int stages) {
    const Plan plan{.tile_m = std::max(rows, 4 * pieces_of(p)) * s.lanes_m,
                    .tile_n = s.columns * s.lanes_n,
                    .tile_k = depth * s.lanes_k,
                    .stages = stages,
                    .waves_m = s.lanes_m,
                    .waves_n = s.lanes_n,
                    .waves_k = s.lanes_k};
    if (s.columns == 1 || is_needed(plan.tile_n / 2, typical_n(p)))
      add_with_splits(plans, p, target, plan, s.lanes_k > 1 ? 1 : 8);
  };
  if (k > short_k && takes_vectors(p)) {
    for (const Shape s : vector_shapes(p)) add(s, 4, widest(p) > 8 ? 2 : 4, 2);
    constexpr int64_t longest_sum = 256;  // of a thread, which keeps the error near that of the other families
    std::erase_if(plans, [&](const Plan& plan) { return k > longest_sum * plan.waves_k * plan.split_k; });
  }
  if (k > short_k && !divides_k) return plans;
  const int depth = k <= 2 ? 2 : 4;
  for (const Shape s : {Shape{1, 32, 1, 1}, Shape{1, 4, 16, 1}, Shape{1, 32, 4, 1}, Shape{2, 16, 8, 1},
                        Shape{4, 4, 32, 1}, Shape{4, 16, 8, 1}, Shape{4, 32, 4, 1}, Shape{8, 32, 4, 1}}) {
    add(s, std::clamp(16 / size_of(p.d.type), 4, 8), depth, k <= depth ? 1 : 2);
  }
  if (p.n == 1) add({1, 128, 1, 1}, 8, depth, k <= depth ? 1 : 2);
  if (!divides_k || k <= 4) return plans;
  for (const Shape s :
       {Shape{1, 1, 2, 64}, Shape{1, 1, 4, 32}, Shape{1, 4, 2, 16}, Shape{1, 8, 2, 8}, Shape{2, 8, 4, 4},
        Shape{2, 8, 1, 16}, Shape{2, 2, 1, 64}, Shape{4, 2, 2, 32}, Shape{4, 2, 4, 32}, Shape{4, 8, 2, 16},
        Shape{4, 4, 4, 16}, Shape{4, 8, 4, 8}, Shape{4, 8, 8, 4}}) {
    add(s, 4, 4, 3);
  }
  return plans;
}

std::string_view refusal(const Problem& p, const Target& target, const Plan& plan) {
  if (is_quantised(p)) return "this family takes no quantised operands";
  if (const auto reason = common_refusal(p, target, plan); !reason.empty()) return reason;
  for (const int size : {plan.tile_m, plan.tile_n, plan.tile_k, plan.waves_m, plan.waves_n, plan.waves_k}) {
    if (!std::has_single_bit(static_cast<unsigned>(size)))
      return "the tile and the threads along each axis are powers of two";
  }
  if (plan.tile_m < 4 * pieces_of(p) * plan.waves_m || plan.tile_n < plan.waves_n || plan.tile_k < plan.waves_k) {
    return "a thread takes at least four rows, one column and one k";
  }
  return one_tile_refusal(target, footprint(p, plan));
}

std::string definitions(const Problem& p, const Plan& plan) {
  return one_tile_definitions(p, plan, footprint(p, plan), false);
}

}  // namespace

extern const Family thin_family{"thin",
                                "nvidia/thin.cuh",
                                "tile stages split incluster group waves",
                                candidates,
                                refusal,
                                with<footprint, thin_estimate>,
                                with<footprint, one_tile_schedule>,
                                definitions};

}  // namespace gemmjit::nvidia
