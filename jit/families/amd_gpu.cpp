#include "jit/families/amd_gpu.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "jit/families/split_k.hpp"
#include "jit/families/tiled.hpp"
#include "jit/quantised.hpp"

namespace gemmjit::amd {
namespace {

using enum Generation;

bool is_native_fp8(const Gpu& gpu, Type type) {
  if (gpu.generation == cdna3) return is_fnuz(type);
  return (gpu.generation == cdna4 || gpu.generation == rdna4) && (type == Type::e4m3 || type == Type::e5m2);
}

// As `Input` in templates/amd/instruction.cuh decides it.
int input_bytes(const Gpu& gpu, const Problem& p) {
  if (p.a_format != WeightFormat::none) return size_of(p.b.type);
  if (!is_fp8(p.a.type)) return size_of(p.a.type);
  if (gpu.generation == cdna3 && p.a.type == Type::e4m3 && p.b.type == Type::e4m3 && has_block_scales(p)) return 1;
  return is_native_fp8(gpu, p.a.type) && is_native_fp8(gpu, p.b.type) ? 1 : 2;
}

int64_t max_workgroups(const Gpu& gpu, const Plan& plan) {
  return std::numeric_limits<uint32_t>::max() / threads(gpu, plan);
}

// As `Scales` in templates/amd/scales.cuh has it.
int granule(const Problem& p, ScaleBlock block, int limit) {
  return block.rows == 0 ? limit : p.g_idx.exists() ? 1 : std::min(block.depth & -block.depth, limit);
}

// The scales that one load needs across its lines.
int scaled_lines(const Problem& p, const Side& side) {
  const bool is_whole = side.pieces == 1 && p.ragged == Ragged::none && side.block.rows % side.vector == 0;
  return side.k_contiguous || is_whole ? 1 : side.vector;
}

std::string_view quantised_refusal(const Problem& p, const Plan& plan) {
  constexpr int64_t most = int64_t{1} << 28;
  if (!has_block_scales(p)) return "";
  if (p.k > most) return "k is too long for block scales";
  for (const Role role : roles_where(p, [&](Role one) { return is_blocked(p[one]); })) {
    const auto [along, across] = extent_of(p, role);
    if (p[role].inc > most / std::max<int64_t>(along, 1) || p[role].ld > most / std::max<int64_t>(across, 1))
      return "the block scales lie too far apart for 32-bit offsets";
  }
  if (p.a_format == WeightFormat::none) return "";
  if (std::min<int64_t>(p.k, plan.tile_k) < 32) return "4-bit weights need a k and a K tile of at least 32";
  if (has_rows_together(p.a_format) && (p.gate == Gate::interleaved || (p.gate == Gate::halves && p.m % 16 != 0)))
    return "GPTQ's and AWQ's gate must be separate, or halves of a multiple of 8 rows";
  return "";
}

}  // namespace

std::optional<Gpu> gpu_of(const Target& target) {
  const Architecture& architecture = *target.architecture;
  if (target.vendor != Vendor::amd || architecture.generation == other) return std::nullopt;
  return Gpu{.generation = architecture.generation,
             .wave = architecture.wave,
             .chiplets = std::max(1, static_cast<int>(std::lround(target.card->dies * target.share()))),
             .lds_bytes = architecture.unit_shared_kib << 10,
             .max_lds_bytes = architecture.block_shared_kib << 10,
             .matrix_flops = target.card->matrix_flops,
             .cycles_per_us = 1.0 * target.card->megahertz,
             .bytes_per_us = target.bytes_per_us()};
}

std::vector<Instruction> instructions(const Gpu& gpu, const Problem& p) {
  const int bytes = input_bytes(gpu, p);
  if (!is_cdna(gpu)) {
    if (bytes > 2) return {};
    if (gpu.generation == rdna3) return {{16, 16, 1, bytes, 1, gpu.matrix_flops}};
    return {{16, 16, 1, bytes, 2, 2 * gpu.matrix_flops / bytes}};
  }
  const auto mfma = [&](int size, int k, int blocks, int flops_per_cycle) {
    return Instruction{size, k, blocks, bytes, gpu.wave / (size * blocks), flops_per_cycle};
  };
  if (is_complex(p.a.type)) return {mfma(16, 4, 1, 256 / products_of_parts(p))};
  if (gpu.generation == cdna4 && bytes <= 2) {
    // It also has gfx942's instructions, at half the rate. Shallow blocks of fp8 need those.
    const int rate = 2 * gpu.matrix_flops / bytes;
    if (bytes == 2)
      return {mfma(16, 32, 1, rate), mfma(32, 16, 1, rate), mfma(16, 16, 1, rate / 2), mfma(32, 8, 1, rate / 2)};
    if (spell(p, 128) < 128) return {mfma(16, 32, 1, rate / 2)};
    return {mfma(16, p.a.type == Type::i8 ? 64 : 128, 1, rate), mfma(16, 32, 1, rate / 2)};
  }
  switch (bytes) {
    case 1:
      return {gpu.generation == cdna2 ? mfma(16, 16, 1, gpu.matrix_flops) : mfma(16, 32, 1, 2 * gpu.matrix_flops)};
    case 2:
      return {mfma(16, 16, 1, gpu.matrix_flops), mfma(32, 8, 1, gpu.matrix_flops)};
    case 4:
      return {mfma(16, 4, 1, 256), mfma(32, 2, 1, 256), mfma(32, 1, 2, 256), mfma(16, 1, 4, 256), mfma(4, 1, 16, 256)};
    default:
      return {mfma(16, 4, 1, 256)};
  }
}

std::optional<Instruction> instruction_of(const Gpu& gpu, const Problem& p, const Plan& plan) {
  for (const Instruction& one : instructions(gpu, p)) {
    if (one.size == plan.mma_m && one.size == plan.mma_n && one.k == plan.mma_k && one.blocks == plan.mma_products) {
      return one;
    }
  }
  return std::nullopt;
}

Plan base_plan(const Gpu& gpu, const Instruction& instruction) {
  // A group is about the side of the square of tiles that one L2 cache serves at a time.
  return {.raster = gpu.chiplets > 1 ? 4 : 8,
          .mma_m = instruction.size,
          .mma_n = instruction.size,
          .mma_k = instruction.k,
          .mma_products = instruction.blocks,
          .chiplets = gpu.chiplets};
}

void stagger(const Gpu& gpu, const Problem& p, Plan& plan) {
  constexpr int places = 32;  // as the vendor's tuning mostly has
  constexpr int least_k_bytes = 2048;
  if (!is_cdna(gpu) || p.batch_invariant || p.g_idx.exists() || p.ragged == Ragged::k) return;
  const auto crowds = [&](const Side& side) {
    return side.k_contiguous && side.operand.ld * size_of(side.operand.type) % 512 == 0 &&
           p.k * side.bits / 8 >= least_k_bytes;
  };
  const auto [a, b] = sides(p, plan);
  if (!crowds(a) && !crowds(b)) return;
  // Tiles that start together share their loads in the L2 cache, so only one axis is staggered: m, unless it is short.
  constexpr int64_t short_m = 256;
  (p.m <= short_m && p.n > short_m && p.ragged == Ragged::none ? plan.stagger_n : plan.stagger_m) = places;
}

std::string definitions(const Plan& plan, bool is_interleaved) {
  return fmt::format("constexpr int STAGGER_M = {}, STAGGER_N = {};\nconstexpr bool TO_LDS = {}, INTERLEAVED = {};\n",
                     plan.stagger_m, plan.stagger_n, plan.to_lds != 0, is_interleaved);
}

std::array<Side, 2> sides(const Problem& p, const Plan& plan) {
  const auto side = [](const Operand& operand, bool k_contiguous, int lines, int pieces, ScaleBlock block) {
    const int vector = load_bytes / size_of(operand.type);
    return Side{
        operand, k_contiguous, lines, vector, pieces, k_contiguous ? vector : 1, vector, 8 * size_of(operand.type),
        block};
  };
  Side a = side(p.a, p.trans_a, plan.tile_m / pieces_of(p), pieces_of(p), p.scale_a.block);
  if (p.a_format != WeightFormat::none) {
    const bool is_awq = p.a_format == WeightFormat::awq;
    a.k_contiguous = !has_rows_together(p.a_format);
    a.bits = 4;
    a.values = is_awq ? 8 : 32;
    a.k_in_load = a.k_contiguous ? 32 : is_awq ? 1 : 8;
    a.vector = a.k_contiguous ? 32 : a.values / a.k_in_load;
  }
  return {a, side(p.b, !p.trans_b, plan.tile_n, 1, p.scale_b.block)};
}

int widener_registers(const Problem& p, const Plan& plan, const Side& side, int runs, int depth) {
  if (side.block.rows == 0 || scales_sums(p)) return 0;
  const int k = granule(p, side.block, plan.tile_k);
  const int blocks = k == plan.tile_k ? 1 : runs * static_cast<int>(ceil_div(depth * side.k_in_load, k));
  // An offset for each line and for the zero points, what is fetched for each block, and its widened form.
  const int each = scaled_lines(p, side) + (p.zeros.exists() ? 1 : 0);
  return each * (blocks + 3) + (p.g_idx.exists() ? 2 * blocks : 0);
}

int sum_scale_registers(const Problem& p, const Plan& plan, int fragments, int sums) {
  constexpr int spare = 8;
  return scales_sums(p) ? spare + sums + fragments * (1 + 2 * plan.tile_k / spell(p, plan.tile_k)) : 0;
}

int spell(const Problem& p, int limit) {
  return scales_sums(p) ? std::min(granule(p, p.scale_a.block, limit), granule(p, p.scale_b.block, limit)) : limit;
}

int threads(const Gpu& gpu, const Plan& plan) { return plan.waves_m * plan.waves_n * plan.waves_k * gpu.wave; }

int step_bytes(const Problem& p, const Plan& plan) {
  const auto [a, b] = sides(p, plan);
  return (plan.tile_m * a.bits + plan.tile_n * b.bits) * plan.tile_k / 8;
}

double multiply_cycles(const Plan& plan, const Instruction& mma) {
  return 2.0 * plan.tile_m * plan.tile_n * plan.tile_k / mma.flops_per_cycle;
}

double scaling_cycles(const Gpu& gpu, const Problem& p, const Plan& plan) {
  const double lanes = is_cdna(gpu) ? 64 : 128;  // that a unit serves in a cycle
  const int spells = plan.tile_k / spell(p, plan.tile_k);
  if (scales_sums(p)) return plan.tile_m * plan.tile_n * spells / lanes;
  // Instructions for each value: f16 has them for pairs, and bf16 is rounded by hand.
  const double each = p.g_idx.exists() ? 12 : p.a_format != WeightFormat::none && p.b.type == Type::f16 ? 2.5 : 6;
  const int lines = (is_blocked(p.scale_a) ? plan.tile_m : 0) + (is_blocked(p.scale_b) ? plan.tile_n : 0);
  return each * lines * plan.tile_k / lanes;
}

int occupancy(const Gpu& gpu, const Plan& plan, int registers, int lds_bytes) {
  const int register_file = is_cdna(gpu) ? 512 : 1024;  // for each lane of a SIMD, on the smaller cards
  const int waves = simds * std::min(8, register_file / static_cast<int>(round_up(registers, 8)));
  return std::max(1, std::min(waves * gpu.wave / threads(gpu, plan), gpu.lds_bytes / lds_bytes));
}

std::string_view shared_refusal(const Gpu& gpu, const Problem& p, const Plan& plan) {
  constexpr int most_waves = 8;
  constexpr int longest_tile = 512;
  constexpr int64_t max_offset = int64_t{1} << 30;
  if (const std::string_view reason = quantised_refusal(p, plan); !reason.empty()) return reason;
  if (!instruction_of(gpu, p, plan)) return "the target has no such matrix instruction for these types";
  const int64_t waves = int64_t{plan.waves_m} * plan.waves_n * plan.waves_k;
  if (waves > most_waves || !std::has_single_bit(static_cast<uint64_t>(waves))) return "it needs 1, 2, 4 or 8 waves";
  if (std::max({plan.tile_m, plan.tile_n, plan.tile_k}) > longest_tile) return "the tile is longer than 512";
  if (!std::has_single_bit(static_cast<unsigned>(plan.tile_k))) return "the K tile must be a power of two";
  if (plan.tile_m % pieces_of(p) != 0) return "with a gate the tile has an even count of rows";
  for (const Side& side : sides(p, plan)) {
    if (p.k < side.vector) return "k is shorter than one 16-byte load";
    if (side.operand.ld >
        max_offset / size_of(side.operand.type) / (side.k_contiguous ? side.lines * pieces_of(p) : plan.tile_k)) {
      return "a leading dimension is too long for 32-bit offsets within a tile";
    }
  }
  // A group's k may be shorter than a load, which must then find its 16 bytes across the lines.
  if (p.ragged == Ragged::k && (p.trans_a || !p.trans_b || extent_d(p).rows * size_of(p.a.type) < load_bytes ||
                                p.n * size_of(p.b.type) < load_bytes)) {
    return "a ragged k needs op=NT, and 16 bytes in each column of A and B";
  }
  for (const auto& [role, k_contiguous] : {std::pair{Role::a, p.trans_a}, {Role::b, !p.trans_b}}) {
    if (is_gathered(p, role) && (!k_contiguous || p.gather_from * p[role].ld * size_of(p[role].type) > 2 * max_offset))
      return "a gathered operand must have k contiguous, and at most 2 GiB";
  }
  if (plan.stagger_m * plan.stagger_n > 1 && p.g_idx.exists()) return "act-order cannot be staggered";
  if (p.k / plan.tile_k > max_offset) return "k is too long";
  if (const std::string_view reason = split_refusal(p, plan); !reason.empty()) return reason;
  return workgroups(p, plan) <= max_workgroups(gpu, plan) ? "" : "there are too many tiles for one grid";
}

Estimate estimate_of(const Gpu& gpu, const Problem& p, const Target& target, const Plan& plan, TileCost cost) {
  const Costs costs = costs_of(gpu);
  cost.store_us += costs.workgroup_cycles / gpu.cycles_per_us;
  cost.launch_us = costs.launch_us;
  cost.bytes_per_us = gpu.bytes_per_us;
  Estimate estimate = tiled_estimate(p, target, plan, cost);
  if (plan.split_k > 1)
    estimate.us +=
        costs.split_us + costs.split_traffic * static_cast<double>(partial_bytes(p, plan)) / gpu.bytes_per_us;
  return estimate;
}

Schedule schedule(const Problem& p, const Target& target, const Plan& plan) {
  const Gpu gpu = gpu_of(target).value();
  return tiled_schedule(p, target, plan, threads(gpu, plan), max_workgroups(gpu, plan));
}

}  // namespace gemmjit::amd
