// The model of the persistent kernels. Each compute unit takes one tile in each wave. A wave lasts as long as the unit
// is busy, or memory is, or a block's chain of waits.
#include "jit/families/nvidia/block.hpp"
#include "jit/families/nvidia/cost/shared.hpp"

namespace gemmjit::nvidia {
namespace {

// What one step along K takes, in cycles. A family says what its multiplies take, and `add_loads` adds the operands.
struct Step {
  double math = 0;       // of the tensor cores or the FMA units, at the card's rate
  double issue = 0;      // of each of the four schedulers, for other instructions
  double shared = 0;     // of shared memory, which sends 128 bytes in each
  double chain = 0;      // that the consumers would wait for their own instructions, if they were one
  double tma = 0;        // of the unit's TMA engine
  double l2 = 0;         // of the L2 cache, if every unit asks for as much
  double converter = 0;  // that the converter takes,
  double loader = 0;     // and the threads that copy
};

// The share of a tile's columns that it works on. It is under 1 where tiles narrow themselves.
double used_width(const Problem& p, const Plan& plan) {
  if (plan.grain == 0) return 1;
  const double tiles = real(typical_tiles_across(p, plan.tile_n * plan.cluster_n) * plan.cluster_n);
  return std::clamp(real(p.n) + busy_matrices(p) * plan.grain / 2, tiles * plan.grain, tiles * plan.tile_n) /
         (tiles * plan.tile_n);
}

// The factor on a side's requests to the L2 cache. Those of neighbouring units for one line are joined on their way.
double contention(const Problem& p, const Plan& plan, const Side& side) {
  const bool is_paired =
      cluster_size(plan) == 1 && side.is_a == (plan.raster == 1 || p.m <= plan.tile_m) && readers(p, plan, side) > 1;
  return (side.is_a ? cost::l2_for_a : 1) * (is_paired ? 1 - cost::l2_pair : 1) *
         (1 + cost::l2_hot_lines / (operand_bytes(p, side) / cache_line + 16));
}

// The L2 cache's time for one line of a tile. Short lines that share sectors are joined in the L1 cache, if copied.
// That holds for the exact kernel: one whose leading dimension is open copies past that cache.
double line_cycles(const Side& side, int64_t length, int64_t pitch) {
  const int64_t apart = side.operand.ld * side.bytes;
  if (!by_tma(side) && !side.gathered && side.operand.align == 16 && apart < cache_line && apart % sector != 0)
    return real(length) / cache_line * cost::l2_joined_line;
  return requests(length, pitch) * cost::l2_request + (touched(cache_line, length, pitch) - 1) * cost::l2_straddle +
         (pitch % sector != 0 ? cost::l2_skewed_line : 0);
}

// An operand's tile comes in panels, each a stack of lines of up to 128 bytes. Counts are means over the steps.
void add_loads(Step& step, const Problem& p, const Plan& plan, const Needs& needs, const Block& block, const Side& side,
               bool is_one_wave) {
  const Swizzled layout = staged(p, plan, side);
  struct Axis {
    int64_t size, tile, tiles;
  };
  const int together = side.pieces * side.rows_in_element;
  const Axis rows{ceil_div(side.rows, together), side.tile / together, ceil_div(side.rows, side.tile)};
  const Axis depth{ceil_div(std::max<int64_t>(typical_k(p), 1), side.k_in_element), plan.tile_k / side.k_in_element,
                   step_count(p, plan)};
  const double used = side.is_a ? 1 : used_width(p, plan);
  const auto [along, across] = staged_k_major(p, side) ? std::pair{depth, rows} : std::pair{rows, depth};
  const double height = layout.outer - real(round_up(across.size, across.tile) - across.size) / real(across.tiles);
  const double lines = used * height * layout.panels * side.pieces / side.sharers;
  const int64_t length = std::min<int64_t>(layout.span, along.size * side.bytes);
  const int64_t pitch =
      ((side.packed ? cache_line : side.operand.ld) | (along.size > along.tile ? along.tile : 0)) * side.bytes;
  step.l2 += lines * line_cycles(side, length, pitch) * contention(p, plan, side);
  const double thread_bytes = lines * layout.span / warpgroup;
  if (by_tma(side)) {
    const bool ends_in_line = ((along.size - 1) % along.tile + 1) * side.bytes % layout.span != 0;
    const double cut = ends_in_line ? lines / layout.panels / real(along.tiles) : 0;
    if (!side.packed)
      step.l2 += cost::l2_short_line * lines * std::max(0.0, 1 - real(side.operand.ld * side.bytes) / cache_line);
    const int boxes = layout.panels * side.pieces;
    const int64_t in_last = round_up(across.size, requested_lines(p, plan, needs, side)) - across.size;
    const double share =
        std::lerp(1 / real(across.tiles), 1, is_one_wave && staged_k_major(p, side) ? cost::edge_tile : 0);
    const double empty = plan.grain != 0 ? 0 : share * real(in_last * boxes);
    step.tma += boxes * cost::tma_box + lines * cost::tma_line + cut * cost::tma_fill + empty * cost::tma_empty;
  } else if (side.operand.align >= 4) {
    step.loader +=
        thread_bytes / side.operand.align * cost::async_copy + (side.gathered && !side.k_major ? cost::l2_latency : 0);
  } else {
    const double pieces = std::ceil(thread_bytes / 16);
    const int at_once = side.bytes == 1 ? 1 : block.loader_registers > 56 ? 4 : 2;
    // The first tile to read a line waits for memory, and the others for the L2 cache.
    const double latency = std::lerp(cost::l2_latency, cost::memory_latency, 1 / real(readers(p, plan, side)));
    step.loader += pieces * cost::register_copy + std::ceil(pieces / at_once) * latency;
  }
}

// How often a tile's results are stored: a slab's last chunk may overlap the one before.
double times_stored(const Problem& p, const Plan& plan, const Block& block) {
  return block.chunk_y == 0
             ? 1
             : 64.0 * block.chunk_y * block.chunks * block.consumers * pieces_of(p) / (plan.tile_m * plan.tile_n);
}

// Those of a tile's results that the consumers have to see off before they go on.
double unheld_bytes(const Problem& p, const Block& block) {
  const double sends = block.chunks * epilogue_work(p).stores * pieces_of(p);
  return std::max(0.0, sends - block.chunk_buffers - block.held_chunks) * block.chunk_y * 64 * size_of(p.d.type) *
         block.consumers;
}

// The consumers' work to finish and store one tile. Where TMA cannot take the results, threads handle each sum again
// after it has passed through shared memory, and once more for each store.
double store_cycles(const Problem& p, const Plan& plan, const Block& block) {
  if (sums_meet(plan)) return 0;
  const int width = to_scratch(plan) ? 4 : std::min(4, store_width(p));
  const double handlings = block.chunk_y != 0 || block.by_columns ? times_stored(p, plan, block) : 2 + 1.0 / width;
  const double pace = block.consumers == 1 ? cost::lone_consumer : 1;
  const EpilogueWork work = to_scratch(plan) && p.epilogue ? EpilogueWork{.stores = 1} : epilogue_work(p);
  // Inputs that are not staged keep a consumer waiting for each chunk.
  const double inputs = work.read_bytes > 0 && block.staged_chunks == 0 ? cost::memory_latency / 32 : 0;
  return (pace * (handlings * cost::store_element * work.stores + work.instructions) + inputs) * plan.tile_m *
         plan.tile_n / warpgroup;
}

// What it takes for blocks to start, and for the parts of K to meet in them.
double starts_and_meetings(const Plan& plan, const Block& block, int64_t waves) {
  double cycles = cost::pipeline_start;
  if (block.resident == 1 || waves > 1) cycles += cost::late_start;
  if (plan.copy != 0) cycles += cost::copy_start;
  if (plan.cluster_m * plan.cluster_n > 4) cycles += cost::wide_cluster;
  if (plan.in_cluster != 0 && waves > 1) cycles += cost::cluster_wait;
  if (plan.in_cluster != 0 && plan.swap != 0) cycles += cost::swapped_sum * plan.tile_m * plan.tile_n;
  if (plan.waves_k > 1) cycles += real(waves - 1) * (cost::pipeline_start + cost::launch);
  return cycles;
}

// The base-2 logarithm of the count of blocks that share their loads.
int doublings(const Plan& plan) { return std::countr_zero(static_cast<unsigned>(plan.cluster_m * plan.cluster_n)); }

// From a stage's release until the first of its next bytes have come.
double stage_latency(const Problem& p, const Plan& plan) {
  return cost::memory_latency + (copies(p, plan) ? cost::copy_latency : 0) + cost::shared_latency * doublings(plan);
}

// What memory's time grows by. Over several waves, blocks with short tiles run ahead of their neighbours. In a single
// one, blocks that start beside those of the kernel before go where there is room, and so crowd some parts of the card.
double uneven_share(const Problem& p, const Plan& plan, const Block& block, int64_t waves, double fill) {
  const auto past = [](int64_t size, int64_t tile) {
    return 1 - real(size) / real(round_up(size, std::min(size, tile)));
  };
  if (waves > 1)
    return cost::uneven_tiles * past(p.m, plan.tile_m) + cost::uneven_columns * past(p.n, plan.tile_n) +
           (plan.split_k > 1 ? cost::split_waves : 0);
  if (block.resident == 1) return cost::idle_units * (1 - fill);
  return cluster_size(plan) > 1 ? cost::crowded_units : 0;
}

// What memory's time grows by in all. The last wave takes `fill` of the units.
double memory_growth(const Problem& p, const Plan& plan, const Block& block, int64_t waves, double fill) {
  double share = uneven_share(p, plan, block, waves, fill) + cost::last_wave * (1 - fill) / real(waves);
  if (block.by_columns && p.d.align < 16) share += cost::column_piece * plan.tile_m * size_of(p.d.type) / 256;
  return share + (plan.pack != 0 ? cost::after_packing : 0);
}

// Whether larger clusters that split K need nearly all the room for two blocks on each unit.
bool is_tight_fit(const Plan& plan, const Block& block, double waves) {
  return block.resident == 2 && plan.in_cluster != 0 && cluster_size(plan) > 2 && waves > 1.9 && waves <= 2;
}

// Whether the lines of A's or B's tiles start within cache lines.
bool straddles(const Problem& p, const Plan& plan) {
  return std::ranges::any_of(std::array{side_a(p, plan), side_b(p, plan)}, [&](const Side& side) {
    const int along = staged_k_major(p, side) || side.rows <= side.tile ? 0 : side.tile;
    return ((side.packed ? 0 : side.operand.ld) | along) * side.bytes % cache_line != 0;
  });
}

// The factor on a call's time for what only some plans suffer.
double penalty(const Problem& p, const Plan& plan, const Block& block, double waves) {
  return (1 + (is_tight_fit(plan, block, waves) ? cost::tight_fit : 0)) *
         (1 + (plan.ping_pong != 0 && straddles(p, plan) ? cost::straddled_turns : 0));
}

// A step's time at the card's power limit, with every unit at work.
double powered_cycles(const Problem& p, const Plan& plan, const Step& step) {
  const double widening = widens(p) && !has_block_scales(p) ? cost::widen_power * step.issue : 0;
  return (cost::math_power * step.math + cost::shared_power * step.shared + cost::l2_power * step.l2 + widening) *
         (1 + cost::cluster_power * doublings(plan));
}

Estimate pipeline_estimate(const Problem& p, const Target& target, const Plan& plan, const Needs& needs, Step step) {
  const Block block = block_of(p, plan, needs);
  const double store = store_cycles(p, plan, block) * used_width(p, plan);
  const int stored_rows = block.by_columns || sums_meet(plan) ? plan.tile_m : 64;
  const double memory = memory_cycles(p, target, plan, plan.tile_k, stored_rows,
                                      1 + cost::stored_again * (times_stored(p, plan, block) - 1));
  const int units = usable_units(target, plan, block.resident);
  const int64_t tiles = tile_count(p, plan) * plan.split_k;
  const int64_t waves = ceil_div(tiles, units);
  for (const Side& side : {side_a(p, plan), side_b(p, plan)}) add_loads(step, p, plan, needs, block, side, waves == 1);
  const double steps = real(step_count(p, plan));
  const bool two_tiles = block.resident == 2 && waves > 1;  // so that a unit goes on with one while the other waits
  const double inputs = epilogue_work(p).read_bytes * plan.tile_m * plan.tile_n / sector * cost::l2_request;

  const bool queues = waves > 1 && block.resident == 1 && plan.ping_pong == 0 && needs.holds_chunks;
  const double queued = queues ? cost::store_queue * unheld_bytes(p, block) : 0;
  step.shared += cost::stage_write * block.stage_bytes / 128;
  const double math = cost::math_share * overlapped(step.math, step.shared) + cost::issue_share * step.issue +
                      (block.consumers * block.resident == 1 ? cost::lone_step : 0);
  const double unit = overlapped(math, step.issue, step.tma);
  // A consumer that has other instructions to issue waits for its own multiplies.
  const double consumer =
      (cost::stage_wait + (step.issue > 0 ? (step.math + step.chain) / block.consumers : 0)) / plan.waves_k;
  // A stage is asked for, sent and multiplied before it can be asked for again, and the others have to cover that.
  const bool refills = steps * real(waves) > plan.stages * (two_tiles ? 2 : 1);
  const double refill = refills ? (stage_latency(p, plan) + step.l2 + unit) / (plan.stages - 1) : 0;
  // In ping-pong one consumer stores while the other multiplies.
  const auto with_store = [&](double multiplying, double turn) {
    if (plan.ping_pong == 0) return multiplying + store + turn;
    return overlapped(multiplying + cost::hand_over, store + turn) + (p.epilogue ? cost::epilogue_share * store : 0);
  };
  const double alone = with_store(steps * overlapped(refill, consumer, step.converter, step.loader), cost::tile_turn);
  const double multicast = step.issue > 0 ? cost::busy_multicast : cost::multicast;
  // With groups, ping-pong was measured to save nothing in a step.
  const double lockstep = 1 + multicast * ((plan.cluster_m > 1 ? 1 : 0) + (plan.cluster_n > 1 ? 1 : 0)) -
                          (p.ragged == Ragged::none ? cost::ping_pong * plan.ping_pong : 0);
  const double power = powered_cycles(p, plan, step);
  const double doubled = waves == 1 && tiles > usable_units(target, plan, 1) ? cost::doubled_unit : 0;
  // Where a unit has two blocks, an odd wave's tile takes as long by itself as two do together.
  const auto wave = [&](int64_t working, bool is_odd) {
    const double idle = 1 - real(working) / target.units;
    const double moving = memory * real(working) / real(tiles);
    // What a step fetches holds up its multiplies. None beats the card's rate.
    const double held_up = (unit * (1 - cost::idle_power * idle) + step.l2 * (1 - idle)) * lockstep;
    const double multiplying = steps * std::max({step.math, power * (1 - cost::spared_power * idle), held_up});
    const double busy =
        with_store(multiplying + inputs + queued, two_tiles ? 0 : cost::tile_turn) + cost::memory_share * moving;
    const double waiting = alone * lockstep * (two_tiles ? (is_odd ? 2 : 1) / cost::two_tiles : 1);
    return overlapped(busy * (1 + doubled), moving, waiting + cost::pipeline_queueing * moving);
  };
  const int64_t last = tiles - (waves - 1) * units;
  double cycles = real(waves - 1) * wave(units, false) + wave(last, waves % 2 == 1);
  cycles *= penalty(p, plan, block, real(tiles) / units);
  cycles += memory_growth(p, plan, block, waves, real(last) / target.units) * memory;
  if (plan.mma_m != 0) cycles *= 1 + cost::deep_queue * std::max(0.0, 2.0 * block.shared_bytes / most_shared_bytes - 1);
  if (p.epilogue && plan.swap == 0) cycles += cost::unswapped * store * real(waves);
  // Nothing hides the first step, or the last tile's way out.
  cycles += std::max(consumer, unit) + step.converter + (1 + plan.ping_pong) * store +
            starts_and_meetings(plan, block, waves);
  const double compute = real(waves) * (steps * unit + store);
  return whole_call(p, target, plan, {cycles, compute, memory, block.resident, block.consumers * warpgroup});
}

double flops(const Problem& p, const Plan& plan) {
  return 2.0 * products_of_parts(p) * plan.tile_m * plan.tile_n * plan.tile_k;
}

// The instructions that move a sum out of the tensor cores. Rows of Y that have scales of their own need more.
double promotion(const Problem& p, const Plan& plan) {
  if (scale_run(p, side_y(p, plan)) != 1) return 1;
  return scale_run(p, side_x(p, plan)) % 16 == 0 ? 1.75 : 2.25;
}

}  // namespace

Estimate wgmma_estimate(const Problem& p, const Target& target, const Plan& plan, const Needs& needs) {
  const Side x = side_x(p, plan);
  const Side y = side_y(p, plan);
  // The instructions read X from shared memory for each part of Y, and Y for every 64 rows of X.
  const double used = used_width(p, plan);
  Step step{
      .math = used * flops(p, plan) * y.bytes / 2 / target.card->matrix_flops,
      .shared = plan.tile_k * (y.waves * x.tile * x.bytes_per_value() + x.tile / 64.0 * used * y.tile * y.bytes) / 128};
  if (widens(p)) step.issue = widening(p) * cost::convert * x.tile * plan.tile_k / warpgroup;
  if (plan.mma_m != 0) {
    if (p.a_format != WeightFormat::awq) step.issue *= cost::widen_words;
    step.shared = plan.tile_k * (x.tile / 2.0 + 4.0 * x.waves * y.tile * y.bytes) / 128;  // each warp reads all of Y
  }
  if (promotes(p)) step.issue = promotion(p, plan) * used * x.tile * y.tile / warpgroup * plan.tile_k / 128;
  if (has_block_scales(p)) {
    const int slabs = x.tile / 64;
    step.issue += cost::scale_step * slabs;
    step.chain = cost::lone_warp * step.issue;
  }
  return pipeline_estimate(p, target, plan, needs, step);
}

Estimate bf16x3_estimate(const Problem& p, const Target& target, const Plan& plan, const Needs& needs) {
  const double own_x = 1.0 * side_x(p, plan).tile * plan.tile_k / warpgroup;  // elements that a thread splits
  const double own_y = real(round_up(side_y(p, plan).tile, 32)) * plan.tile_k / warpgroup;
  Step step{.math = term_products * flops(p, plan) / target.card->matrix_flops,
            .issue = parts_of(p) * (own_x * cost::consumer_split + own_y * cost::convert),
            .chain = parts_of(p) * own_x * cost::split_wait,
            .converter = parts_of(p) * own_y * cost::converter};
  return pipeline_estimate(p, target, plan, needs, step);
}

// TF32 takes the tensor cores and shared memory as long as a 16-bit type of twice the depth.
Estimate tf32_estimate(const Problem& p, const Target& target, const Plan& plan, const Needs& needs,
                       bool x_in_registers) {
  const Side x = side_x(p, plan);
  const Step step{.math = 2 * flops(p, plan) / target.card->matrix_flops,
                  .issue = x_in_registers ? cost::convert * x.tile * plan.tile_k / warpgroup : 0,
                  .shared = plan.tile_k * x.tile * (1 + side_y(p, plan).tile / 64.0) * x.bytes / 128};
  return pipeline_estimate(p, target, plan, needs, step);
}

Estimate fma_estimate(const Problem& p, const Target& target, const Plan& plan, const Needs& needs) {
  const int consumers = plan.waves_m * plan.waves_n;
  // Lanes divide the rows, and a load brings four k of a row or two rows of a k.
  const auto loads = [&](const Side& side, double lanes) {
    return side.tile / lanes / side.waves * plan.tile_k * parts_of(p) / (side.k_major ? 4 : 2);
  };
  const Side x = side_x(p, plan);
  const Side y = side_y(p, plan);
  const double loading = consumers * (loads(x, 32) * (p.a.type == Type::c64 ? 4 : 1) + loads(y, 4)) * cost::shared_load;
  // FMA shares the schedulers with the loads.
  if (part_of(p.a.type) != Type::f64) {
    const double along_k = consumers * ((x.k_major ? loads(x, 32) : 0) + (y.k_major ? loads(y, 4) : 0));
    return pipeline_estimate(
        p, target, plan, needs,
        {.math = flops(p, plan) / target.card->fma_flops, .issue = loading + along_k * cost::load_along_k});
  }
  // f64 goes to the tensor cores, at a sixteenth of their 16-bit rate.
  const double pace = consumers == 1 && block_of(p, plan, needs).resident == 1 ? cost::lone_f64 : 1;
  const double math = pace * flops(p, plan) * 16 / target.card->matrix_flops + cost::f64_step;
  return pipeline_estimate(p, target, plan, needs, {.math = math, .shared = loading});
}

}  // namespace gemmjit::nvidia
