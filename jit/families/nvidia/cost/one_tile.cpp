// The model of the kernels in which a block takes one tile. They last as long as the compute unit
// with the most blocks is busy, or memory is, or a block's chain of waits.
#include "jit/families/nvidia/cost/shared.hpp"

namespace gemmjit::nvidia {
namespace {

// What one warp does.
struct Warp {
  int k_stride = 1;    // K tiles from one of its steps to the next
  double issue = 0;    // cycles of its scheduler: in each step,
  double store = 0;    // and to store its own sums, if it does
  double start = 0;    // cycles that it waits once
  double lines = 0;    // that the L1 cache looks up in each step
  int piece = 0;       // rows of a column that it stores without a break
  bool waits = false;  // for each step's loads before it asks for the next
};

// So many rows by so many k of an operand, as lines in memory: the bytes in each, and their count.
Extent inside(const Side& side, int64_t rows, int64_t depth) {
  rows = std::min(rows, side.rows);
  return side.k_major ? Extent{depth * side.bytes, rows} : Extent{rows * side.bytes, depth};
}

// One operand's loads in a step: `rows` by `depth` elements, of which each lane takes `own` in runs of `run`, from so
// many neighbouring rows.
void add_loads(Warp& warp, const Side& side, int rows, int depth, int own, int run, int neighbours = 1) {
  const int bytes = run * side.bytes;
  const int pieces = bytes == 16 && side.operand.align == 2 ? 6 : std::max(1, bytes / side.operand.align);
  const auto [length, lines] = inside(side, rows, depth);
  const int64_t pitch = side.operand.ld * side.bytes;
  warp.lines += pieces * std::min(real(lines) * touched(cache_line, length, pitch | length),
                                  real((side.k_major ? neighbours : 1) * ceil_div(lines * pitch, cache_line)));
  warp.issue += 1.0 * pieces * own / run;
  warp.waits = warp.waits || (side.operand.align < 4 && pieces > 1);  // to put the parts of a word together
}

// The same for 4-bit weights, with their scales, and the instructions that widen them.
void add_codes(Warp& warp, const Problem& p, const Plan& plan) {
  const Side a = side_a(p, plan);
  const int own = warp_rows(a) * plan.tile_k / 32;
  const int run = std::min(4, a.k_major ? plan.tile_k / 32 : warp_rows(a) / 8 / a.pieces / a.rows_in_element);
  add_loads(warp, a, warp_rows(a) / a.rows_in_element, plan.tile_k / a.k_in_element, own / 8, std::max(run, 1));
  warp.lines += scale_loads(p, plan) * (a.k_major ? 8 : 1);
  warp.issue += scale_loads(p, plan) * 5 + own * (p.a_format == WeightFormat::mxfp4 ? 2.6 : 2);
}

Estimate one_tile_estimate(const Problem& p, const Target& target, const Plan& plan, const Footprint& block,
                           const Warp& warp) {
  const int resident = resident_on(target, block);
  const int64_t blocks = ceil_div(tile_count(p, plan) * plan.split_k, usable_units(target, plan, resident));
  const int64_t steps = ceil_div(step_count(p, plan), warp.k_stride);
  const double warps = block.threads / 32.0;
  const double delivery = block.shared_bytes == 0 ? 0 : delivery_cycles(p, plan, block.threads);
  const double l1 = warps * real(step_count(p, plan)) / warp.k_stride * warp.lines * cost::l1_line;
  double l2 = 0;
  for (const Side& side : {side_a(p, plan), side_b(p, plan)}) {
    const auto [length, lines] =
        inside(side, side.tile / side.rows_in_element, ceil_div(typical_k(p), plan.split_k) / side.k_in_element);
    if (side.k_major) l2 += cost::l2_row * real(lines * length) / burst;
    l2 += real(lines) * requests(length, side.operand.ld * side.bytes) * cost::l2_request;
  }
  const double issue = warps / 4 * (real(steps) * warp.issue + warp.store + delivery) + cost::block_start;
  const double memory = memory_cycles(p, target, plan, plan.tile_k * warp.k_stride, warp.piece);

  const double chain = cost::first_loads + real(ceil_div(steps, plan.stages) - 1) * cost::memory_latency +
                       real(steps - 1) * (warp.waits ? cost::l2_latency : cost::warp_step) + l1 + delivery;
  const double queueing = cost::warp_queueing * (real(blocks) * (issue + l1 + l2) + memory);
  const double busy = real(blocks) * overlapped(issue, l1, l2);
  const double code = (warp.issue * real(std::min<int64_t>(steps, plan.stages)) + warp.store) * cost::code_fetch;
  double cycles = warp.start + code + overlapped(chain * real(ceil_div(blocks, resident)) + queueing, busy, memory);
  if (2 * blocks > resident) cycles += cost::late_blocks;
  return whole_call(p, target, plan, {cycles, busy, memory, resident, block.threads});
}

}  // namespace

Estimate direct_estimate(const Problem& p, const Target& target, const Plan& plan, const Footprint& block) {
  Warp warp{
      .k_stride = plan.waves_k, .start = cost::block_barrier + cost::warp_layer * plan.waves_k, .piece = plan.tile_m};
  const Side x = side_x(p, plan);
  const Side y = side_y(p, plan);
  for (const Side& side : {x, y}) {
    if (side.is_a && has_codes(p)) {
      add_codes(warp, p, plan);
      continue;
    }
    const int own = warp_rows(side) * plan.tile_k / 32;
    const int run = side.k_major ? std::min(plan.tile_k / 4, has_codes(p) ? 8 : 16 / widest(p))
                                 : std::min(warp_rows(side) / 8, 16 / side.bytes);
    add_loads(warp, side, warp_rows(side), plan.tile_k, own, run);
    // Elements that are not as the instruction takes them are split, or each moved into place.
    warp.issue += own * (in_terms(p)                                       ? parts_of(p) * cost::convert
                         : side.k_major && side.bytes > 1 && !has_codes(p) ? 0
                                                                           : 1);
  }
  const int products = in_terms(p) ? term_products : part_of(p.a.type) == Type::f64 ? 2 : 1;
  const double at_rate =
      is_hopper(target) ? products * 16.0 / target.card->matrix_flops : instruction_depth(p) / matrix_rate(p, target);
  warp.issue += std::max(cost::warp_mma * products, 4 * 2 * 16 * 8 * at_rate) * products_of_parts(p) * warp_rows(x) /
                16 * warp_rows(y) / 8 * plan.tile_k / instruction_depth(p);
  return one_tile_estimate(p, target, plan, block, warp);
}

Estimate thin_estimate(const Problem& p, const Target& target, const Plan& plan, const Footprint& block) {
  const int rows = plan.tile_m / plan.waves_m;
  const int columns = plan.tile_n / plan.waves_n;
  const int depth = plan.tile_k / plan.waves_k;
  const int words = size_of(accumulator(p)) / 4;
  const int width = std::min(rows, stores_own(plan) ? store_width(p) : 4 / words);
  const Side a = side_a(p, plan);
  const Side b = side_b(p, plan);
  const bool k_first = plan.tile_m >= plan.tile_n ? a.k_major : b.k_major;
  const int lanes_k = k_first ? std::min(32, plan.waves_k) : std::max(1, 32 / (plan.waves_m * plan.waves_n));
  const int lanes_m = std::min(32 / lanes_k, plan.waves_m);
  const int widened = widest(p) < 4 ? rows + columns : 0;
  const double fastest = target.card->fma_flops;  // f64 has half of that at best
  const double rate = part_of(p.a.type) == Type::f64 ? std::min(fastest, 2 * matrix_rate(p, target)) : fastest;
  Warp warp{.issue = depth * (4.0 * 2 * 32 / rate * words * parts_of(p) * rows * columns + widened),
            .piece = stores_own(plan) ? own_piece(p, plan) : plan.tile_m};
  if (stores_own(plan)) {
    const EpilogueWork work = epilogue_work(p);
    warp.store =
        rows * columns * (cost::store_element * work.stores + work.instructions) * (1 + cost::own_column * columns);
    if (follows_lines(p, plan)) warp.store += cost::lagging_store * rows * columns;
    warp.start = width == 1 ? cost::single_store * rows * columns : 0;
  } else {
    warp.store = k_first ? cost::sum_conflict * rows * columns : 0;
    warp.start = cost::thread_layer * plan.waves_k;
  }
  const int k_run = std::min(depth, 16 / widest(p));
  const int n_run = std::min(columns, 16 / b.bytes);
  add_loads(warp, a, rows * lanes_m, depth * lanes_k, rows * depth, a.k_major ? k_run : width, width);
  add_loads(warp, b, columns * std::max(1, 32 / lanes_k / lanes_m), depth * lanes_k, columns * depth,
            b.k_major ? k_run : n_run, n_run);
  // Lanes whose rows lie whole cache lines apart wait for the same banks.
  if (a.k_major && lanes_k == 1)
    warp.lines += cost::same_banks * rows * lanes_m * real(grain_of(cache_line, width * p.a.ld * a.bytes)) / cache_line;
  return one_tile_estimate(p, target, plan, block, warp);
}

}  // namespace gemmjit::nvidia
