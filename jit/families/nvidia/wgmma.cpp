// templates/nvidia/wgmma.cuh: 16-bit, 8-bit and 4-bit operands on Hopper's tensor cores.
#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "jit/families/nvidia/block.hpp"
#include "jit/families/nvidia/cost/estimates.hpp"

namespace gemmjit::nvidia {
namespace {

bool takes(const Problem& p) { return size_of(p.b.type) <= 2 && !(promotes(p) && is_fnuz(p.a.type)); }
int line_depth(const Problem& p) { return is_eight_bit(p) ? 128 : 64; }

// TMA is slow to fill what lies beyond k with zeros.
int stage_depth(const Problem& p) { return !is_sixteen_bit(p) || p.k > 32 ? line_depth(p) : p.k > 16 ? 32 : 16; }

// Whether one instruction can take both pieces of Y: if they lie in a stage as one tile would.
bool joins_pieces(const Problem& p, const Plan& plan) {
  const Side y = side_y(p, plan);
  const Swizzled layout = staged(p, plan, y);
  const bool adjoin = staged_k_major(p, y) ? layout.panels == 1 : layout.panels * layout.span == y.tile / 2 * y.bytes;
  return y.pieces == 2 && adjoin && layout.bytes() % 1024 == 0;
}

// Whether templates/nvidia/multiply/few_tokens.cuh can multiply so many columns.
bool takes_few_tokens(const Problem& p, int columns) {
  return p.a_format != WeightFormat::none && !p.g_idx.exists() && p.scale_a.block.depth % 16 == 0 && !p.trans_b &&
         columns <= 32;
}

Needs needs(const Problem& p, const Plan& plan) {
  const int sums = sums_per_thread(plan);
  const Side y = side_y(p, plan);
  const int wide = y.tile / y.waves;
  const int fragments = widens(p) ? widening_registers(p, plan) : 0;
  const int run = shortest_scale_run(p, y);
  const int scales = !has_block_scales(p) ? 0 : 2 + (run == 0 ? 0 : run == 1 ? wide / 4 : 2 * wide / run);
  const int promoted = promotes(p) ? (wide / 2 + scales) * plan.tile_k / 128 : 0;
  return {.consumer_registers = sums + (p.a.type == Type::i8 ? 48 : 32) + fragments + promoted,
          .instruction_registers = wide / 2 + (widens(p) ? 30 : 26),
          .holds_chunks = true};
}

// The widths of instruction that are worth a look for so many rows of Y.
std::vector<int> widths(const Problem& p, int64_t rows) {
  // Odd multiples of 8 are awkward to share and to store. With a long K it matters more how the tiles fill the card.
  const int least_odd = is_sixteen_bit(p) && typical_k(p) >= 1024 ? 104 : 256;
  std::vector<int> all;
  for (int y = 8; y <= 256; y += 8) {
    if (y % 16 != 0 && y != 8 && y < least_odd && (y != 200 || y < rows)) continue;
    // A wider tile is no use if there would be as many, unless it fills whole panels.
    const bool as_many = !all.empty() && ceil_div(rows, all.back()) == ceil_div(rows, y);
    if (!as_many || (y % 64 == 0 && all.back() < rows)) all.push_back(y);
  }
  return all;
}

// The same for a ragged n. Tiles narrow themselves, so a few widths serve any count of columns.
std::vector<int> ragged_widths(int64_t rows) {
  std::vector<int> all;
  for (const int y : {8, 16, 32, 64, 128, 192, 256}) {
    if (all.empty() || is_needed(all.back(), rows)) all.push_back(y);
  }
  return all;
}

// A tile's rows of X, the consumers that share them, and the rows of the next smaller tile.
struct Rows {
  int tile, waves, previous;
};

// The tile with each depth of stage that is worth a look.
std::vector<Plan> with_depths(const Problem& p, int swap, const Rows& x, int y) {
  const int depth = stage_depth(p);
  const bool may_be_shallow = is_sixteen_bit(p) && depth == 64 && std::min(p.a.align, p.b.align) < 16;
  const bool may_be_deep = typical_k(p) >= 512 && !is_eight_bit(p);
  const bool is_four_bit = p.a_format != WeightFormat::none;
  const bool may_be_layered = has_block_scales(p) && p.k >= 1024;
  std::vector<Plan> plans;
  const auto add = [&](int tile_k) { plans.push_back(oriented(swap, x.tile, y, tile_k, x.waves)); };
  if (may_be_deep && takes_few_tokens(p, y)) {
    for (int layers = 1; layers * x.waves <= 4 && (layers == 1 || may_be_layered); layers *= 2) {
      add(256);
      std::tie(plans.back().mma_m, plans.back().mma_n, plans.back().mma_k) = std::tuple(16, 8, 16);
      plans.back().waves_k = layers;
    }
    if (y <= 16) return plans;
  }
  add(depth);
  // Threads that copy keep more in flight with twice as many stages, if those are few.
  if (may_be_shallow && x.tile + y >= 384) add(depth / 2);
  // A small tile's stage is over so soon that waiting for it counts.
  if (may_be_deep && (x.tile * y <= 128 * 64 || is_four_bit)) add(2 * depth);
  if (may_be_deep && is_four_bit && y <= 64) add(4 * depth);
  // Two halves hide more of the time that fp8 sums take to leave the tensor cores.
  if (promotes(p) && typical_k(p) >= 1024 && x.tile == 64 * x.waves && y <= 128) add(2 * depth);
  // Widening and scaling take more than a few warps to keep up with memory.
  if (may_be_layered && x.tile == 64 * x.waves && x.waves <= 2 && y <= 64) {
    add(is_four_bit ? (y <= 16 ? 256 : 128) : depth);
    plans.back().waves_k = 4 / x.waves;
    if (is_four_bit && x.waves == 1) {
      add(256);
      plans.back().waves_k = 2;
    }
  }
  return plans;
}

void add_tiles(std::vector<Plan>& plans, const Problem& p, const Target& target, int swap) {
  const auto [rows_x, rows_y] = swap != 0 ? std::pair{typical_n(p), p.m} : std::pair{p.m, typical_n(p)};
  const bool is_ragged = p.ragged == Ragged::n && swap == 0;
  for (const int y : is_ragged ? ragged_widths(rows_y) : widths(p, rows_y)) {
    const int grain = !is_ragged || y < 32 ? 0 : y <= 64 ? 16 : 32;
    for (const Rows x : {Rows{64, 1, 0}, Rows{128, 1, 64}, Rows{128, 2, 64}, Rows{192, 3, 128}, Rows{256, 2, 128}}) {
      if (!is_needed(x.previous, rows_x)) break;
      if (is_ragged && x.waves == 3 && y > 128) continue;  // it has no registers left to hold results in
      for (Plan plan : with_depths(p, swap, x, y)) {
        plan.grain = grain;
        add_pipeline_plans(plans, p, target, plan, needs(p, plan));
      }
    }
  }
}

// Whether consumers may take rows of Y of their own, which then start anywhere in a stage.
bool may_divide_y(const Problem& p, const Side& y) {
  return is_sixteen_bit(p) && staged_k_major(p, y) && pieces_of(p) == 1 && p.ragged == Ragged::none;
}

// Three consumers have no registers for an instruction that is wider than 200, so two share Y instead.
void add_wide_tiles(std::vector<Plan>& plans, const Problem& p, const Target& target, int swap) {
  if (p.k < 1024 || std::min(p.m, p.n) <= 200) return;
  for (const int y : {208, 224, 240, 256}) {
    const Plan plan = oriented(swap, 192, y, 64, 1, 2);
    if (may_divide_y(p, side_y(p, plan))) add_pipeline_plans(plans, p, target, plan, needs(p, plan));
  }
}

std::vector<Plan> candidates(const Problem& p, const Target& target) {
  std::vector<Plan> plans;
  if (!is_hopper(target) || !takes(p)) return plans;
  for (const int swap : {0, 1}) {
    if (!widens(p) || (swap == 0) == (size_of(p.b.type) == 2)) add_tiles(plans, p, target, swap);
    add_wide_tiles(plans, p, target, swap);
  }
  return plans;
}

std::string_view refusal(const Problem& p, const Target& target, const Plan& plan) {
  if (!takes(p)) return "wgmma takes f16, bf16, i8 and the OCP fp8 types";
  if (const auto reason = hopper_refusal(p, target, plan); !reason.empty()) return reason;
  if (const auto reason = operands_refusal(p, plan); !reason.empty()) return reason;
  const Side y = side_y(p, plan);
  if (y.tile > 256) return "the instruction takes up to 256 columns";
  if (y.waves != 1 && !may_divide_y(p, y))
    return "consumers divide the instruction's columns only of K-major 16-bit operands, with no gate or groups";
  const bool shallow = is_sixteen_bit(p) && (plan.tile_k == 16 || plan.tile_k == 32);
  if ((plan.tile_k % line_depth(p) != 0 && !shallow) || (promotes(p) && plan.tile_k > 256))
    return "a stage is 16 or 32 deep for 16-bit operands, 128 or 256 for fp8, and else a multiple of 128 bytes";
  if (p.a_format != WeightFormat::none && !by_tma(side_x(p, plan))) return "TMA must load 4-bit weights";
  if (plan.mma_m != 0 &&
      (plan.mma_m != 16 || plan.mma_n != 8 || plan.mma_k != 16 || !takes_few_tokens(p, y.tile) || plan.tile_k != 256))
    return "mma=16x8x16 is for up to 32 columns of a K-major B, 256 deep, where each 16 k of 4-bit weights share a "
           "scale";
  if (p.a.type == Type::i8 && y.tile > 24 && y.tile % 16 != 0) return "the i8 instruction's width is a multiple of 16";
  if (plan.grain != 0 && (p.ragged != Ragged::n || plan.swap != 0 || plan.grain % 16 != 0 ||
                          plan.tile_n % plan.grain != 0 || plan.grain == plan.tile_n)) {
    return "grains are for a ragged n without swap, and are multiples of 16 that divide the tile";
  }
  return pipeline_refusal(p, target, plan, needs(p, plan));
}

std::string instruction(const Problem& p, const Side& x, const Side& y, int width, int grains) {
  if (p.a.type == Type::i8) return wgmma_definitions(width, grains, "k32.s32.s8.s8", false, "");
  const std::string_view type = name_of(y.operand.type);
  if (promotes(p))
    return wgmma_definitions(width, grains, fmt::format("k32.f32.{}.{}", name_of(x.operand.type), type), false,
                             ", 1, 1");
  const std::string transposes =
      widens(p) ? fmt::format("{:d}", !y.k_major) : fmt::format("{:d}, {:d}", !x.k_major, !y.k_major);
  return wgmma_definitions(width, grains, fmt::format("k16.f32.{0}.{0}", type), widens(p), ", 1, 1, " + transposes);
}

std::string definitions(const Problem& p, const Plan& plan) {
  const Side y = side_y(p, plan);
  const bool joins = joins_pieces(p, plan);
  return pipeline_definitions(p, plan, needs(p, plan)) + fmt::format("constexpr bool JOINS_PIECES = {};\n", joins) +
         instruction(p, side_x(p, plan), y, joins ? y.tile : y.tile / y.pieces / y.waves,
                     plan.grain != 0 ? plan.tile_n / plan.grain : 1);
}

}  // namespace

extern const Family wgmma_family{
    "wgmma",
    "nvidia/wgmma.cuh",
    "tile stages split incluster group waves cluster swap pack copy bycolumns pingpong grain mma",
    candidates,
    refusal,
    with<needs, wgmma_estimate>,
    with<needs, pipeline_schedule>,
    definitions,
    with<needs, pipeline_variants>};

}  // namespace gemmjit::nvidia
