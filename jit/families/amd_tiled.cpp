// Plans for templates/amd/tiled.cuh: the mfma family on CDNA, and the wmma family on RDNA.
#include <algorithm>
#include <bit>

#include "jit/families/amd_gpu.hpp"
#include "jit/families/tiled.hpp"
#include "jit/groups.hpp"

namespace gemmjit {
namespace amd {
namespace {

struct Shape {
  int m, n, waves_m, waves_n;
};

// Few, so that a sweep over one size needs few kernels. Sides that are no power of two can fill a count of units such
// as 304.
constexpr auto cdna_shapes = std::to_array<Shape>(
    {{256, 256, 2, 2}, {256, 240, 4, 1}, {256, 224, 2, 2}, {224, 256, 2, 2}, {256, 192, 2, 2}, {192, 256, 2, 2},
     {256, 160, 2, 2}, {256, 128, 2, 2}, {128, 256, 2, 2}, {128, 192, 2, 2}, {128, 128, 2, 2}, {128, 96, 2, 2},
     {128, 64, 2, 2},  {64, 128, 2, 2},  {64, 64, 2, 2},   {128, 32, 4, 1},  {32, 128, 1, 4},  {64, 32, 2, 2},
     {32, 32, 2, 2},   {64, 16, 4, 1},   {16, 64, 1, 4},   {32, 16, 2, 1}});
// With block scales a wave has much else to do, which a second wave on its SIMD covers.
constexpr auto scaled_cdna_shapes = std::to_array<Shape>({{256, 128, 4, 2},
                                                          {128, 256, 2, 4},
                                                          {128, 128, 2, 2},
                                                          {128, 64, 2, 2},
                                                          {64, 128, 2, 2},
                                                          {64, 64, 2, 2},
                                                          {128, 32, 4, 1},
                                                          {32, 128, 1, 4},
                                                          {64, 32, 2, 2},
                                                          {32, 32, 2, 2},
                                                          {64, 16, 4, 1},
                                                          {16, 64, 1, 4}});
constexpr std::array<Shape, 6> rdna_shapes{
    {{128, 128, 2, 4}, {128, 64, 4, 2}, {64, 64, 2, 2}, {32, 32, 2, 2}, {64, 16, 4, 1}, {16, 64, 1, 4}}};

int line_bytes(const Plan& plan, const Instruction& mma) { return plan.tile_k * mma.input_bytes; }
int stage_bytes(const Plan& plan, const Instruction& mma) {
  return (plan.tile_m + plan.tile_n) * line_bytes(plan, mma);
}

// The stages, which the sums then reuse on their way out.
int lds_bytes(const Problem& p, const Plan& plan, const Instruction& mma) {
  const int band =
      pieces_of(p) * plan.waves_m * plan.waves_n * mma.size * mma.size * mma.blocks * size_of(accumulator(p));
  return std::max(plan.stages * stage_bytes(plan, mma), band);
}

// The rows and columns that one instruction computes, as templates/amd/fragments.cuh lays its blocks out.
std::optional<std::pair<int, int>> fragment_of(const Problem& p, const Plan& plan, const Instruction& mma) {
  for (int blocks_m = 1; blocks_m <= mma.blocks; blocks_m *= 2) {
    const int rows = mma.size * blocks_m;
    const int columns = mma.size * mma.blocks / blocks_m;
    if (plan.tile_n % (plan.waves_n * columns) != 0) continue;
    if (plan.tile_m % (pieces_of(p) * plan.waves_m * rows) != 0) break;
    return std::pair{rows, columns};
  }
  return std::nullopt;
}

int sum_registers(const Problem& p, const Plan& plan, int wave) {
  return plan.tile_m * plan.tile_n / (plan.waves_m * plan.waves_n * wave) * size_of(accumulator(p)) / 4;
}

// Whether an mfma plan can take the loop of templates/amd/interleaved.cuh, and whether a wave then needs a whole SIMD's
// registers.
bool can_interleave(const Problem& p, const Plan& plan) {
  return plan.waves_m * plan.waves_n == simds && plan.mma_m == 16 && plan.mma_products == 1 && !has_block_scales(p) &&
         !is_complex(p.a.type) && plan.tile_m >= 32 * plan.waves_m && plan.tile_n >= 32 * plan.waves_n;
}
bool is_alone(const Problem& p, const Plan& plan) { return can_interleave(p, plan) && sum_registers(p, plan, 64) > 64; }
bool is_interleaved(const Problem& p, const Plan& plan) { return plan.to_lds != 0 || is_alone(p, plan); }

// A thread's loads of one piece in each step, as templates/amd/panel.cuh deals them out.
int loads_of(const Gpu& gpu, const Plan& plan, const Instruction& mma, const Side& side) {
  const int run = 8 * side.vector;
  const int64_t lines = side.k_contiguous || side.lines < run ? side.lines : round_up(side.lines, run);
  const auto loads = static_cast<unsigned>(ceil_div(lines * plan.tile_k / side.values, threads(gpu, plan)));
  const int depth = std::clamp<int>(std::bit_ceil(loads), std::max(1, 4 / mma.input_bytes), 16 / mma.input_bytes);
  return static_cast<int>(round_up(loads, side.k_in_load != 1 ? 1 : depth));
}

// For each lane: sums, strips, the fetched K tile with its offsets, and some to spare. The sums of a wave that is alone
// have registers of their own, and are not counted.
int registers(const Gpu& gpu, const Problem& p, const Plan& plan, const Instruction& mma) {
  const auto [rows, columns] = fragment_of(p, plan, mma).value();
  const int strips = plan.tile_m / plan.waves_m / rows + plan.tile_n / plan.waves_n / columns;
  const int sums = sum_registers(p, plan, gpu.wave);
  int count = !has_block_scales(p) ? 24 : p.gather == Gather::none ? 40 : 52;
  if (is_cdna(gpu) && is_interleaved(p, plan)) {
    count += strips * line_bytes(plan, mma) / 16 + (is_alone(p, plan) ? 0 : sums) + (p.gather == Gather::none ? 0 : 16);
    // A transposed panel is swizzled by its lines, so narrow bands are read from more addresses.
    if (!p.trans_a) count += 8 / plan.waves_m;
    if (p.trans_b) count += 8 / plan.waves_n;
  } else {
    // The compiler moves the sums of the small instructions about instead of updating them in place, and more so from
    // 96 on with 8-bit and 16-bit inputs.
    const int quarters = mma.size == 32 ? 4 : sums >= 96 && mma.input_bytes <= 2 ? 7 : 5;
    count += sums * quarters / 4 + strips * std::max(4, mma.k / mma.k_groups * mma.input_bytes / 4);
  }
  for (const Side& side : sides(p, plan)) {
    const int loads = loads_of(gpu, plan, mma, side);
    count += side.pieces * loads * (plan.to_lds != 0 ? 1 : 5);
    const int depth = side.k_in_load != 1 ? 1 : std::clamp(loads, 2, 8);
    const int widener = widener_registers(p, plan, side, 1, depth);
    if (widener != 0)
      count += side.pieces * static_cast<int>(ceil_div(loads, depth)) * widener + depth * side.values / 2;
  }
  return count + sum_scale_registers(p, plan, strips, sums);
}

int resident_workgroups(const Gpu& gpu, const Problem& p, const Plan& plan, const Instruction& mma) {
  if (is_cdna(gpu) && is_alone(p, plan)) return 1;
  return occupancy(gpu, plan, registers(gpu, p, plan, mma), lds_bytes(p, plan, mma));
}

// A whole cache line of each line where k is contiguous. Elsewhere half of one does, which leaves a small tile room for
// two stages. A batch-invariant problem must have one depth for all its tiles.
int tile_k_for(const Gpu& gpu, const Problem& p, const Plan& plan, const Instruction& mma) {
  const int deep = 128 / mma.input_bytes;
  const bool has_room = is_cdna(gpu) && (is_alone(p, plan) || p.batch_invariant || gpu.generation == Generation::cdna4);
  const bool is_deep = (p.trans_a || !p.trans_b || has_room) && typical_k(p) > deep / 2;
  return spell(p, std::max(mma.k, is_deep ? deep : deep / 2));
}

// What templates/amd/copied_panel.cuh needs.
std::string_view copy_refusal(const Gpu& gpu, const Problem& p, const Plan& plan, const Instruction& mma) {
  if (gpu.generation != Generation::cdna4) return "only gfx950 copies 16 bytes straight into LDS";
  if (!can_interleave(p, plan) || plan.stages != 2 || line_bytes(plan, mma) != 128)
    return "tolds needs 4 waves, a 16x16 instruction, 2 stages, a K tile of 128 bytes, real types and no block scales";
  if (p.k % plan.tile_k != 0 || p.ragged == Ragged::k || p.gather != Gather::none)
    return "tolds needs a k of whole K tiles, and no gather";
  const auto [a, b] = sides(p, plan);
  for (const auto& [side, size] : {std::pair{a, p.m / pieces_of(p)}, {b, p.n}}) {
    if (side.operand.align < load_bytes || size_of(side.operand.type) != mma.input_bytes || side.lines % 32 != 0)
      return "tolds needs aligned operands that are not widened, and sides that 32 divides";
    if (!side.k_contiguous && (mma.input_bytes != 2 || side.lines % 64 != 0 || size % 8 != 0))
      return "where k is not contiguous, tolds needs 16-bit types, a size that 8 divides and a side that 64 does";
  }
  if (p.trans_b && p.ragged == Ragged::n) return "with a ragged n, tolds needs k contiguous in B";
  return "";
}

template <bool cdna>
std::optional<Gpu> gpu_for(const Target& target) {
  const std::optional<Gpu> gpu = gpu_of(target);
  return gpu && is_cdna(*gpu) == cdna ? gpu : std::nullopt;
}

template <bool cdna>
std::vector<Plan> candidates(const Problem& p, const Target& target) {
  const std::optional<Gpu> gpu = gpu_for<cdna>(target);
  if (!gpu) return {};
  const std::vector<Instruction> all = instructions(*gpu, p);
  if (all.empty()) return {};

  const Instruction& mma = all.front();
  std::span<const Shape> shapes = rdna_shapes;
  if (cdna) shapes = has_block_scales(p) ? std::span<const Shape>(scaled_cdna_shapes) : cdna_shapes;

  std::vector<Plan> plans;
  for (Shape shape : shapes) {
    if (scales_sums(p) && shape.m * shape.n == 128 * 128) shape.waves_n = 4;  // they keep two sets of sums
    Plan plan = base_plan(*gpu, mma);
    plan.tile_m = std::max(shape.m, pieces_of(p) * shape.waves_m * mma.size);
    plan.tile_n = shape.n;
    plan.waves_m = shape.waves_m;
    plan.waves_n = shape.waves_n;
    plan.tile_k = tile_k_for(*gpu, p, plan, mma);
    stagger(*gpu, p, plan);
    plan.stages = 2;
    plan.to_lds = plan.tile_m * plan.tile_n >= 128 * 128 && copy_refusal(*gpu, p, plan, mma).empty() ? 1 : 0;
    const bool interleaves = cdna && is_interleaved(p, plan);
    // A small tile's step is over before the next can arrive, unless it is deeper.
    const bool may_deepen = cdna && !interleaves && !has_block_scales(p) && !p.batch_invariant;
    for (const int deepest = plan.tile_k * (may_deepen ? 4 : 1); plan.tile_k <= deepest; plan.tile_k *= 2) {
      // A second stage saves a barrier, but is not worth leaving a SIMD with one wave.
      const int two_stages = 2 * stage_bytes(plan, mma);
      const int waves = gpu->lds_bytes / two_stages * shape.waves_m * shape.waves_n;
      const bool has_room = !interleaves && two_stages <= gpu->max_lds_bytes && waves >= 2 * simds;
      plan.stages = has_room || plan.to_lds != 0 ? 2 : 1;
      add_with_splits(plans, plan, p, target);
      if (two_stages > 48 << 10 || typical_k(p) < 4 * plan.tile_k) break;
    }
  }
  return plans;
}

template <bool cdna>
std::string_view refusal(const Problem& p, const Target& target, const Plan& plan) {
  const std::optional<Gpu> gpu = gpu_for<cdna>(target);
  if (!gpu) return cdna ? "MFMA needs gfx90a, gfx942 or gfx950" : "WMMA needs RDNA3 or RDNA4";
  if (const std::string_view reason = shared_refusal(*gpu, p, plan); !reason.empty()) return reason;
  const Instruction mma = instruction_of(*gpu, p, plan).value();
  if (plan.waves_k != 1) return "only the skinny family has waves along k";
  if (plan.stages > 2) return "it has one stage or two";
  if (!fragment_of(p, plan, mma)) return "the tile is not a multiple of the instruction times the waves";
  if (plan.tile_k < mma.k) return "the K tile is shorter than the instruction";
  if (spell(p, plan.tile_k) != plan.tile_k) return "the K tile must divide the depth of fp8's blocks";
  for (const Side& side : sides(p, plan)) {
    if (side.lines % 8 != 0 || (side.k_contiguous ? plan.tile_k : side.lines) % side.vector != 0) {
      return "the tile is not made of whole 16-byte loads and of groups of 8 lines";
    }
  }
  if (const std::string_view reason = plan.to_lds != 0 ? copy_refusal(*gpu, p, plan, mma) : ""; !reason.empty())
    return reason;
  if (lds_bytes(p, plan, mma) > gpu->max_lds_bytes) return "the tile does not fit in LDS";
  const bool fits = std::max(registers(*gpu, p, plan, mma), sum_registers(p, plan, gpu->wave)) <= max_registers;
  return fits ? "" : "the tile does not fit in registers";
}

// The cycles for which one K tile keeps a unit busy.
double step_cycles(const Gpu& gpu, const Problem& p, const Plan& plan, const Instruction& mma) {
  constexpr double unhidden = 0.3;  // the share of the lesser costs that the greatest does not cover
  // Each wave reads its own rows and columns from LDS; on gfx11 each half of a wave does.
  const int copies = gpu.wave / (mma.size * mma.blocks * mma.k_groups);
  const int lines_read = (plan.tile_m * plan.waves_n + plan.tile_n * plan.waves_m) * copies;
  const double lds =
      (1.0 * lines_read * line_bytes(plan, mma) / lds_read_rate(gpu) + 1.0 * stage_bytes(plan, mma) / lds_write_rate) /
      (is_cdna(gpu) ? 1 : 2);
  const double loads = step_bytes(p, plan) / costs_of(gpu).cache_bytes_per_cycle;
  const double multiply = multiply_cycles(plan, mma) / costs_of(gpu).matrix_use + scaling_cycles(gpu, p, plan);
  const double greatest = std::max({multiply, lds, loads});
  return greatest + unhidden * (multiply + lds + loads - greatest);
}

Estimate estimate(const Problem& p, const Target& target, const Plan& plan) {
  const Gpu gpu = gpu_of(target).value();
  const Costs costs = costs_of(gpu);
  const Instruction mma = instruction_of(gpu, p, plan).value();
  const int resident = resident_workgroups(gpu, p, plan, mma);
  const double step_us = step_cycles(gpu, p, plan, mma) / gpu.cycles_per_us;
  const int stored_bytes = size_of(plan.split_k > 1 ? accumulator(p) : p.d.type);
  const double store_cycles =
      (2.0 * size_of(accumulator(p)) / lds_write_rate + stored_bytes / costs.cache_bytes_per_cycle) *
      (resident == 1 ? costs.lone_store : 1);
  // A workgroup with one wave on each SIMD covers none of its own waits.
  const bool covers_waits = plan.waves_m * plan.waves_n >= 2 * simds || (is_cdna(gpu) && is_interleaved(p, plan));
  return estimate_of(gpu, p, target, plan,
                     {.step_us = step_us,
                      .step_latency_us = std::max(costs.load_latency_us, covers_waits ? 0 : step_us),
                      .store_us = plan.tile_m * plan.tile_n * store_cycles / gpu.cycles_per_us,
                      .occupancy = resident});
}

template <bool cdna>
constexpr Family family(std::string_view name) {
  return {.name = name,
          .file = "amd/tiled.cuh",
          .knobs = "tile stages split group waves mma blocks chiplets stagger tolds",
          .candidates = candidates<cdna>,
          .refusal = refusal<cdna>,
          .estimate = estimate,
          .schedule = schedule,
          .definitions = [](const Problem& p, const Plan& plan) {
            return definitions(plan, cdna && is_interleaved(p, plan));
          }};
}

}  // namespace
}  // namespace amd

extern const Family mfma_family = amd::family<true>("mfma");
extern const Family wmma_family = amd::family<false>("wmma");

}  // namespace gemmjit
