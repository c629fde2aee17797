#include "jit/families/hopper/ring.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "jit/families/hopper/costs.hpp"

namespace gemmjit::hopper {
namespace {

constexpr int warpgroup = 128;
constexpr int large_chunk = 8192;     // bytes of D that are stored at once
constexpr int small_chunk = 4096;     // where that makes room for another stage
constexpr int barrier_bytes = 3 * 8;  // a stage
constexpr int half_shared_bytes = 113 * 1024;

// templates/nvidia/swizzle.cuh
struct Swizzled {
  int outer;
  int span;
  int panels;
  [[nodiscard]] int bytes() const { return panels * outer * span; }
};

Swizzled swizzled(int element, int inner, int outer) {
  const int span = std::clamp(static_cast<int>(std::bit_ceil(static_cast<unsigned>(inner * element))), 32, 128);
  return {outer, span, static_cast<int>(ceil_div(int64_t{inner} * element, span))};
}

bool by_tma(const Side& side) { return side.packed || side.operand.align == 16; }

bool copies(const Problem& p, const Plan& plan) { return !by_tma(side_a(p, plan)) || !by_tma(side_b(p, plan)); }

bool staged_k_major(const Problem& p, const Side& side) { return side.k_major || (side.packed && is_eight_bit(p)); }

Swizzled staged(const Problem& p, const Plan& plan, const Side& side) {
  return staged_k_major(p, side) ? swizzled(side.bytes, plan.tile_k, side.tile)
                                 : swizzled(side.bytes, side.tile, plan.tile_k);
}

// How a block divides its compute unit's registers and shared memory.
struct Block {
  int consumers = 0;
  int threads = 0;
  int stage_bytes = 0;
  int chunk_y = 0;  // rows of Y in a chunk of D that TMA stores; 0 if the threads store D
  int chunk_bytes = large_chunk;
  int chunk_buffers = 0;
  int held_chunks = 0;      // that wait in registers
  bool by_columns = false;  // templates/nvidia/column_store.cuh
  int store_bytes = 0;      // a consumer's shared memory for D
  int shared_bytes = 0;
  int resident = 1;        // blocks that fit on a compute unit
  int register_share = 1;  // the same, as far as the compiler is told
  int loader_registers = 0;
  int consumer_registers = 0;
};

int stage_bytes(const Problem& p, const Plan& plan, const Needs& needs) {
  const int y_bytes = std::max(staged(p, plan, side_y(p, plan)).bytes(), needs.y_bytes);
  return static_cast<int>(round_up(staged(p, plan, side_x(p, plan)).bytes(), 1024) + round_up(y_bytes, 1024));
}

int chunk_y(const Problem& p, const Plan& plan, int chunk_bytes) {
  const Side y = side_y(p, plan);
  const int wide = y.tile / y.waves;
  const int bytes = size_of(p.d.type);
  if (plan.split_k > 1 || p.d.align < 16 || wide < 32) return 0;
  const int widest = std::min(chunk_bytes / 64 / bytes, static_cast<int>(std::bit_floor(static_cast<unsigned>(wide))));
  return plan.swap == 0 && wide % widest == 32 ? 32 : widest;
}

// What a consumer needs to store unaligned columns in aligned packets; 0 if it does not.
int column_store_bytes(const Problem& p, const Plan& plan) {
  const int column = plan.tile_m / plan.waves_m * size_of(p.d.type);
  if (plan.split_k > 1 || p.d.align == 16 || plan.swap == 0 || column > 512) return 0;
  return static_cast<int>(round_up(int64_t{32} * (column + 16), 1024));
}

int store_bytes(const Problem& p, const Plan& plan, int buffer_bytes) {
  return plan.in_cluster != 0 ? 0 : std::max(buffer_bytes, column_store_bytes(p, plan));
}

// As many as the buffers cannot take at once, and the registers can.
int held_chunks(const Problem& p, const Plan& plan, const Needs& needs, const Block& block) {
  if (!needs.trickles || block.chunk_y == 0) return 0;
  const Side x = side_x(p, plan);
  const int chunks = x.tile / 64 / x.waves * static_cast<int>(ceil_div(side_y(p, plan).tile, block.chunk_y));
  constexpr int bookkeeping = 8;
  const int spare = block.consumer_registers - needs.consumer_registers - bookkeeping;
  return std::max(0, std::min(chunks - (block.chunk_buffers - 1), spare / (block.chunk_y * size_of(p.d.type) / 8)));
}

// Leaves the consumers all the registers that the others can spare.
bool share_registers(Block& block, const Problem& p, const Plan& plan, const Needs& needs, int resident) {
  const int at_start = std::min(240, 65536 / (block.threads * resident) / 8 * 8);
  const int pool = at_start * (block.threads / warpgroup) - needs.converter_registers;
  block.consumer_registers = 0;
  if (at_start < needs.instruction_registers) return false;
  block.register_share = resident;
  // A loader that copies has more in flight with more registers, if the consumers keep some to spare.
  const int wanted = !copies(p, plan) ? 40 : std::min(p.a.align, p.b.align) < 4 ? 72 : 56;
  for (int loader = std::min(wanted, at_start); loader >= (copies(p, plan) ? 40 : 24); loader -= 16) {
    block.loader_registers = loader;
    block.consumer_registers = std::min(240, (pool - loader) / block.consumers / 8 * 8);
    if (block.consumer_registers >= needs.consumer_registers + (loader > 40 ? 16 : 0)) return true;
  }
  return false;
}

Block block_of(const Problem& p, const Plan& plan, const Needs& needs) {
  Block block{.consumers = plan.waves_m * plan.waves_n,
              .stage_bytes = stage_bytes(p, plan, needs),

              .by_columns = column_store_bytes(p, plan) != 0};
  block.threads = (block.consumers + (needs.converter_registers > 0 ? 2 : 1)) * warpgroup;
  const auto shared_bytes = [&](int buffers) {
    const int ring =
        plan.stages * block.stage_bytes + block.consumers * store_bytes(p, plan, buffers * block.chunk_bytes);
    return std::max(ring, plan.in_cluster != 0 ? sums_bytes(p, plan) : 0) + plan.stages * barrier_bytes;
  };
  block.chunk_buffers = plan.in_cluster != 0 ? 0 : 2;
  if (needs.trickles && shared_bytes(block.chunk_buffers) > most_shared_bytes) block.chunk_bytes = small_chunk;
  block.chunk_y = chunk_y(p, plan, block.chunk_bytes);
  const bool two_fit = block.threads <= 3 * warpgroup && share_registers(block, p, plan, needs, 2);
  if (two_fit && shared_bytes(block.chunk_buffers) <= half_shared_bytes) {
    block.resident = 2;
  } else if (!two_fit || block.threads > 2 * warpgroup) {
    share_registers(block, p, plan, needs, 1);
  }
  // What the stages leave goes to D, up to a whole tile, so that the consumers need not wait for its stores.
  const int room = block.resident == 2 ? half_shared_bytes : most_shared_bytes;
  const int tile_bytes = sums_per_thread(plan) * warpgroup * size_of(p.d.type);
  while (block.chunk_y != 0 && (block.chunk_buffers - 1) * block.chunk_bytes < tile_bytes &&
         shared_bytes(block.chunk_buffers + 1) <= room) {
    ++block.chunk_buffers;
  }
  block.store_bytes = store_bytes(p, plan, block.chunk_buffers * block.chunk_bytes);
  block.shared_bytes = shared_bytes(block.chunk_buffers);
  block.held_chunks = held_chunks(p, plan, needs, block);
  return block;
}

// The depths of ring that fill half of a compute unit's shared memory (0 if two blocks would not fit), or all of it.
struct Depths {
  int half, whole;
};

Depths ring_depths(const Problem& p, const Plan& plan, const Needs& needs) {
  constexpr int most_stages = 16;
  const int bytes = stage_bytes(p, plan, needs);
  const auto fitting = [&](int room, int chunk_bytes) {
    const int others =
        plan.waves_m * plan.waves_n * store_bytes(p, plan, 2 * chunk_bytes) + most_stages * barrier_bytes;
    return std::min(most_stages, (room - others) / bytes);
  };
  const int half = fitting(half_shared_bytes, large_chunk);
  int whole = fitting(most_shared_bytes, large_chunk);
  if (needs.trickles && whole < 5 && plan.split_k == 1 && p.k > int64_t{8} * plan.tile_k)
    whole = fitting(most_shared_bytes, small_chunk);
  Plan halved = plan;
  halved.stages = half;
  return {half >= 2 && block_of(p, halved, needs).resident == 2 ? half : 0, whole};
}

// wgmma takes 8-bit operands only K-major.
int forced_pack(const Problem& p) { return is_eight_bit(p) ? (p.trans_a ? 0 : 1) | (p.trans_b ? 2 : 0) : 0; }

// With fewer steps than this, a block does not earn what splitting K costs.
int least_steps(const Problem& p) { return size_of(p.a.type) >= 4 ? 2 : 3; }

// Sharing loads pays where tiles are many and K is long, unless splitting into bf16 terms takes longer anyway.
bool may_share(const Problem& p, const Target& target, const Plan& plan, const Needs& needs) {
  return needs.converter_registers == 0 && p.k >= 256 && std::min(plan.tile_m, plan.tile_n) >= 32 &&
         2 * tile_count(p, plan) > target.units;
}

TensorMap map_of(Buffer buffer, int element, Extent extent, int64_t pitch, int64_t matrix, int64_t batch,
                 const Swizzled& layout, int lines) {
  const auto size = [](int64_t value) { return static_cast<uint64_t>(value); };
  return {.buffer = buffer,
          .element_bytes = element,
          .sizes = {size(extent.rows), size(extent.columns), size(matrix == 0 ? 1 : batch)},
          .strides = {size(pitch), size(matrix == 0 ? pitch : matrix)},
          .box = {static_cast<uint32_t>(layout.span / element), static_cast<uint32_t>(lines), 1},
          .swizzle = layout.span,
          .l2_promotion = pitch % 256 == 0 ? 256 : 128};
}

int box_lines(const Problem& p, const Plan& plan, const Needs& needs, const Side& side) {
  const int outer = staged(p, plan, side).outer;
  if (side.sharers > 1) return outer / side.sharers;
  return staged_k_major(p, side) && needs.converter_registers == 0
             ? static_cast<int>(std::min<int64_t>(outer, side.rows))
             : outer;
}

TensorMap operand_map(const Problem& p, const Plan& plan, const Needs& needs, const Side& side) {
  const Swizzled layout = staged(p, plan, side);
  const int lines = box_lines(p, plan, needs, side);
  if (!side.packed) {
    return map_of(side.is_a ? Buffer::a : Buffer::b, side.bytes, side.is_a ? extent_a(p) : extent_b(p),
                  side.operand.ld * side.bytes, side.operand.stride * side.bytes, p.batch, layout, lines);
  }
  const Packed copy = packed(p, plan, side);
  TensorMap map = map_of(Buffer::scratch, side.bytes, copy.k_major ? Extent{p.k, side.rows} : Extent{side.rows, p.k},
                         copy.pitch, side.operand.stride == 0 ? 0 : copy.matrix, p.batch, layout, lines);
  map.offset = copy.offset;
  return map;
}

// Microseconds that the loader spends on one operand's part of a stage.
double loader_us(const Problem& p, const Plan& plan, const Needs& needs, const Block& block, const Side& side) {
  const Swizzled layout = staged(p, plan, side);
  const double lines = static_cast<double>(std::min<int64_t>(layout.outer, staged_k_major(p, side) ? side.rows : p.k));
  if (by_tma(side)) {
    // TMA takes longer over a line that straddles sectors or cache lines, or that the matrix does not fill.
    const bool k_major = staged_k_major(p, side);
    const int64_t starts = (side.packed ? 128 : side.operand.ld * side.bytes) |
                           (k_major || side.tile >= side.rows ? 0 : side.tile * side.bytes);
    const double line = starts % 32 != 0            ? cost::ring_odd_line
                        : starts % layout.span != 0 ? cost::ring_split_line
                                                    : cost::ring_line;
    const int64_t length = (k_major ? p.k : side.rows) * side.bytes;
    const double cut = length < int64_t{layout.panels} * layout.span ? cost::ring_cut_line : 0;
    const double own = lines / side.sharers;
    const double beyond = std::max(0.0, box_lines(p, plan, needs, side) - own);
    const int64_t overhang = side.rows > side.tile ? round_up(side.rows, side.tile) - side.rows : 0;
    return layout.panels * (cost::ring_box + own * (line + cut) + beyond * cost::ring_line_beyond) +
           static_cast<double>(overhang * plan.tile_k * side.bytes) / 128 *
               (k_major ? cost::ring_overhang : cost::ring_overhang_across) / std::sqrt(ceil_div(side.rows, side.tile));
  }
  const int64_t panels =
      side.k_major ? layout.panels : std::min<int64_t>(layout.panels, ceil_div(side.rows * side.bytes, layout.span));
  const double passes = static_cast<double>(panels) * layout.span / (side.operand.align * warpgroup);
  if (side.operand.align >= 4)
    return passes * (lines * cost::ring_copy + (side.k_major ? lines : layout.outer) * cost::ring_copy_pass) +
           static_cast<double>(panels) * lines * cost::ring_copied_line;
  const double pieces =
      static_cast<double>(panels) * std::ceil((side.k_major ? lines : layout.outer) * layout.span / (16 * warpgroup));
  const int at_once = side.bytes == 1 ? 1 : block.loader_registers > 56 ? 4 : 2;
  return std::ceil(pieces / at_once) * cost::ring_plain_wait + pieces * cost::ring_plain_copy;
}

double received_bytes(const Problem& p, const Plan& plan, const Side& side) {
  // TMA brings whole panels, whatever the tile needs of the last.
  const Swizzled layout = staged(p, plan, side);
  const int rows = staged_k_major(p, side) || !by_tma(side) ? side.tile : layout.panels * layout.span / side.bytes;
  const int64_t elements = std::min<int64_t>(rows, side.rows) * std::min<int64_t>(plan.tile_k, p.k);
  return static_cast<double>(elements * side.bytes);
}

// Rows of a column of D that are stored together.
int store_rows(const Problem& p, const Plan& plan, const Block& block) {
  if (block.by_columns || plan.in_cluster != 0) return plan.tile_m;
  if (plan.swap == 0) return 64;
  return block.chunk_y != 0 ? block.chunk_y : std::min(plan.tile_m, 128 / size_of(accumulator(p)));
}

// For one tile, as far as the consumers wait for it.
double store_us(const Problem& p, const Plan& plan, const Block& block) {
  if (plan.in_cluster != 0) return 0;
  const double elements = 1.0 * plan.tile_m * plan.tile_n;
  const double inside = static_cast<double>(p.m * p.n * p.batch) / static_cast<double>(tile_count(p, plan));
  const double bytes = inside * size_of(p.d.type);
  const double lone = block.consumers == 1 ? cost::ring_lone_store : 1;
  const double finish = elements * (cost::ring_finish + activation_us(p)) * lone;
  if (block.chunk_y != 0) {
    const double chunks = elements / (64 * block.chunk_y * block.consumers) - block.held_chunks;
    return finish + chunks * cost::ring_chunk;
  }
  if (block.by_columns) return finish + (elements * cost::ring_column_store + bytes * cost::ring_stored_byte) * lone;
  const int width = plan.split_k > 1 ? 4 : std::min(4, store_width(p));
  return finish + (elements * cost::ring_thread_store + inside * cost::ring_narrow_store / width) * lone;
}

}  // namespace

int sums_per_thread(const Plan& plan) { return plan.tile_m * plan.tile_n / (plan.waves_m * plan.waves_n * warpgroup); }

void add_ring_plans(std::vector<Plan>& plans, const Problem& p, const Target& target, Plan plan, const Needs& needs) {
  if (needs.consumer_registers > 240 || !has_small_indices(p)) return;
  const int64_t tiles = tile_count(p, plan);
  const int64_t steps = ceil_div(p.k, plan.tile_k);
  const Side y = side_y(p, plan);
  if (y.tile < 64 && y.tile < y.rows && tiles > int64_t{2} * target.units) return;
  plan.group = tile_group(p, target, plan);
  // Packing pays for what several tiles read.
  const auto is_reread = [&](const Side& side, int64_t rows, int tile) {
    return side.operand.align < 4 && rows > int64_t{2} * tile && steps > 1;
  };
  plan.pack = forced_pack(p) | (is_reread(side_a(p, plan), p.n, plan.tile_n) ? 1 : 0) |
              (is_reread(side_b(p, plan), p.m, plan.tile_m) ? 2 : 0);
  if (plan.pack != forced_pack(p) && !scratch_fits(p, plan)) plan.pack = forced_pack(p);
  const auto add = [&] {
    const Depths depths = ring_depths(p, plan, needs);
    plan.stages = depths.half >= 4 || depths.half >= step_count(p, plan) ? depths.half : depths.whole;
    plans.push_back(plan);
  };
  add();
  if (may_share(p, target, plan, needs)) {
    Plan& paired = plans.emplace_back(plans.back());
    const bool shares_a = p.n > plan.tile_n && (plan.tile_m > plan.tile_n || plan.group == 1 || p.m <= plan.tile_m);
    (shares_a ? paired.cluster_n : paired.cluster_m) = 2;
    paired.group = tile_group(p, target, paired);
  }
  const int64_t finest = steps / least_steps(p);
  const int64_t filling = target.units / tiles;
  plan.in_cluster = filling >= 2 && (filling <= 12 || finest <= 32) ? 1 : 0;
  if (plan.in_cluster != 0) {
    plan.split_k = static_cast<int>(std::min({filling, finest, int64_t{most_in_cluster}}));
    while (plan.split_k == 7 || (plan.split_k > 2 && tiles * plan.split_k > usable_units(target, plan, 1)))
      --plan.split_k;
  } else {
    plan.split_k = static_cast<int>(std::min((filling >= 2 ? 1 : 3) * target.units / tiles, finest / 4));
  }
  if (plan.split_k > 1) add();
}

std::vector<Plan> ring_variants(const Problem& p, const Target& target, Plan plan, const Needs& needs) {
  plan.split_k = plan.cluster_m = plan.cluster_n = 1;
  plan.in_cluster = 0;
  const int forced = forced_pack(p);
  const int possible = forced | (p.a.align < 16 ? 1 : 0) | (p.b.align < 16 ? 2 : 0);
  // Packing one operand of two pays only if it is the smaller.
  const int larger = p.m * (p.a.stride == 0 ? 1 : p.batch) > p.n * (p.b.stride == 0 ? 1 : p.batch) ? 1 : 2;
  std::vector<Plan> splits;
  for (plan.pack = forced; plan.pack <= possible; ++plan.pack) {
    if ((plan.pack & ~possible) != 0 || (plan.pack & forced) != forced) continue;
    if (possible == 3 && forced == 0 && plan.pack == larger) continue;
    add_with_splits(splits, p, target, plan, least_steps(p));
    if (!may_share(p, target, plan, needs)) continue;
    for (const auto& [m, n] : {std::pair{2, 1}, {1, 2}, {2, 2}, {4, 1}, {1, 4}, {2, 4}, {4, 2}}) {
      Plan shared = plan;
      shared.cluster_m = m;
      shared.cluster_n = n;
      // Larger clusters leave compute units unused, which only a single wave can afford.
      if (m * n > 2 && tile_count(p, shared) > target.units) continue;
      if (p.m > int64_t{plan.tile_m} * (m - 1) && p.n > int64_t{plan.tile_n} * (n - 1))
        add_with_splits(splits, p, target, shared, least_steps(p));
    }
  }
  std::vector<Plan> plans;
  for (Plan& split : splits) {
    const Depths depths = ring_depths(p, split, needs);
    for (const int stages : {depths.half, depths.half < 8 ? depths.whole : 0}) {
      split.stages = stages;
      if (stages != 0) plans.push_back(split);
    }
  }
  return plans;
}

std::string_view ring_refusal(const Problem& p, const Target& target, const Plan& plan, const Needs& needs) {
  const Side x = side_x(p, plan);
  const Side y = side_y(p, plan);
  if (plan.waves_k != 1 || x.waves * y.waves > 3) return "a block has up to three consumers, and none along K";
  if (x.tile % (64 * x.waves) != 0 || y.tile % (8 * y.waves) != 0) return "a consumer takes multiples of 64 by 8";
  if (plan.stages < 2) return "the ring needs two stages or more";
  for (const Side& side : {x, y}) {
    const int outer = staged(p, plan, side).outer;
    if (outer > 256) return "TMA loads up to 256 lines";
    if (side.sharers > 1 && (!by_tma(side) || outer % (8 * side.sharers) != 0))
      return "shared loads need TMA and a multiple of 8 lines for each block";
  }
  constexpr int64_t longest_stride = int64_t{1} << 36;
  if (std::max({p.a.ld, p.a.stride, p.b.ld, p.b.stride, p.d.ld, p.d.stride}) > longest_stride)
    return "a stride is too long for TMA";
  const Block block = block_of(p, plan, needs);
  if (block.consumer_registers < needs.consumer_registers) return "the tile needs too many registers";
  if (block.shared_bytes > most_shared_bytes) return "the stages need too much shared memory";
  return target.units < cluster_size(plan) ? "the cluster is larger than the card" : "";
}

Estimate ring_estimate(const Problem& p, const Target& target, const Plan& plan, const Needs& needs,
                       const StepCost& step) {
  const Block block = block_of(p, plan, needs);
  const Side a = side_a(p, plan);
  const Side b = side_b(p, plan);
  const int64_t tiles = tile_count(p, plan) * plan.split_k;
  const int units = usable_units(target, plan, block.resident);
  const auto steps = static_cast<double>(step_count(p, plan));
  const double bytes_a = received_bytes(p, plan, a);
  const double bytes_b = received_bytes(p, plan, b);
  const double received = bytes_a + bytes_b;
  const double fetched = bytes_a / a.sharers + bytes_b / b.sharers;
  const double loader = loader_us(p, plan, needs, block, a) + loader_us(p, plan, needs, block, b);
  const double store = cost::ring_per_tile + store_us(p, plan, block);
  const double memory = memory_us(p, target, plan, {plan.tile_k, store_rows(p, plan, block), cost::ring_short_lines});
  const int64_t waves = ceil_div(tiles, units);
  // Two blocks on a compute unit hide each other's waits.
  const double together = block.resident == 2 && waves > 1 ? cost::ring_together : 1;
  const bool refills = steps * static_cast<double>(waves) > plan.stages * together;
  const double refill = refills ? (cost::ring_latency + cost::ring_latency_byte * received) / (plan.stages - 1) : 0;
  const bool shares = plan.cluster_m * plan.cluster_n > 1;
  const double crowding = plan.in_cluster != 0 ? cost::ring_split_fetch : 1;

  // One step, and one tile, while so many compute units have a tile.
  const auto step_us = [&](int64_t working) {
    const double share = static_cast<double>(working) / target.units;
    const double fetch =
        overlapped({received / cost::unit_bytes_per_us, fetched * share * crowding / cost::l2_bytes_per_us});
    const double throttled =
        step.shared * (1 + cost::ring_throttle * share) * (together == 1 ? 1 : cost::ring_two_blocks);
    return overlapped({throttled, fetch, loader / (copies(p, plan) ? 1 : together),
                       overlapped({step.serial, refill}) / together}) *
           (shares ? cost::ring_paired : 1) * (block.consumers == 1 ? cost::ring_one_consumer : 1);
  };
  const auto wave_us = [&](int64_t working) {
    return overlapped({steps * step_us(working) + store / (together * together),
                       memory * overlapped({static_cast<double>(working), cost::ring_saturating * target.units}) /
                           static_cast<double>(tiles)});
  };
  const int64_t last = tiles - (waves - 1) * units;
  const double work = static_cast<double>(waves - 1) * wave_us(units) + wave_us(last);
  const double busy = static_cast<double>(waves) * (steps * step.shared + store);

  // Nothing hides the first stage's way in, or the last tile's way out.
  const double ends = cost::ring_first_step * std::max(step.serial, step.shared) + cost::ring_first_load * loader +
                      cost::ring_first_byte * fetched + cost::ring_last_store * store +
                      (plan.in_cluster != 0 ? 0 : cost::ring_last_sum * plan.tile_m * plan.tile_n);
  const double around =
      cost::ring_launch + step.start + (plan.in_cluster != 0 && waves > 1 ? cost::ring_crowded_clusters : 0) +
      (shares ? cost::ring_shared_start : 0) + (block.resident == 1 || waves > 1 ? cost::ring_late_start : 0) + ends +
      surrounding_us(p, plan, block.consumers * warpgroup);
  return {.us = around + work,
          .bound = around > work   ? "latency"
                   : busy > memory ? "compute"
                                   : "memory",
          .tile_use = tile_use(p, plan),
          .wave_fill = static_cast<double>(tiles) / static_cast<double>(waves * target.units),
          .occupancy = block.resident};
}

Schedule ring_schedule(const Problem& p, const Target& target, const Plan& plan, const Needs& needs) {
  const Block block = block_of(p, plan, needs);
  const int64_t tiles = tile_count(p, plan) * plan.split_k;
  const int size = cluster_size(plan);
  const int64_t blocks = plan.in_cluster != 0
                             ? tiles
                             : std::min<int64_t>(tiles, int64_t{usable_units(target, plan, block.resident)} *
                                                            block.resident / size * size);
  Launch launch{.grid = {static_cast<uint32_t>(blocks), 1, 1},
                .threads = static_cast<uint32_t>(block.threads),
                .shared_bytes = static_cast<uint32_t>(block.shared_bytes)};
  for (const Side& side : {side_a(p, plan), side_b(p, plan)}) {
    if (by_tma(side)) launch.maps.push_back(operand_map(p, plan, needs, side));
  }
  if (block.chunk_y != 0) {
    const int bytes = size_of(p.d.type);
    const Swizzled chunk = plan.swap != 0 ? swizzled(bytes, block.chunk_y, 64) : swizzled(bytes, 64, block.chunk_y);
    launch.maps.push_back(
        map_of(Buffer::d, bytes, extent_d(p), p.d.ld * bytes, p.d.stride * bytes, p.batch, chunk, chunk.outer));
  }
  return surround(p, plan, std::move(launch));
}

std::string ring_definitions(const Problem& p, const Plan& plan, const Needs& needs) {
  const Block block = block_of(p, plan, needs);
  const auto map = [](bool used, std::string_view name) {
    return used ? fmt::format(", const __grid_constant__ TensorMap {}", name) : "";
  };
  const auto address = [](bool used, std::string_view name) { return used ? fmt::format("&{}", name) : "nullptr"; };
  const bool a = by_tma(side_a(p, plan));
  const bool b = by_tma(side_b(p, plan));
  const bool d = block.chunk_y != 0;
  return common_definitions(plan, needs.converter_registers > 0, block.register_share) +
         fmt::format(
             "constexpr int LOADER_REGISTERS = {}, CONVERTER_REGISTERS = {}, CONSUMER_REGISTERS = {};\n"
             "constexpr int STAGE_BYTES = {}, STORE_BYTES = {}, CHUNK_BYTES = {}, CHUNK_BUFFERS = {}, CHUNK_Y = {}, "
             "HELD_CHUNKS = {};\n"
             "constexpr bool BY_COLUMNS = {};\n"
             "#define GEMMJIT_MAP_PARAMETERS {}{}{}\n#define GEMMJIT_MAPS {}, {}, {}\n",
             block.loader_registers, needs.converter_registers, block.consumer_registers, block.stage_bytes,
             block.store_bytes, block.chunk_bytes, block.chunk_buffers, block.chunk_y, block.held_chunks,
             block.by_columns, map(a, "a"), map(b, "b"), map(d, "d"), address(a, "a"), address(b, "b"),
             address(d, "d"));
}

std::string wgmma_definitions(int n, std::string_view form, bool x_in_registers, std::string_view modifiers) {
  const char constraint = form.find("s32") == std::string_view::npos ? 'f' : 'r';
  std::string registers;
  std::string operands;
  int next = 0;
  for (; next < n / 2; ++next) {
    registers += fmt::format(",%{}", next);
    operands += fmt::format(",\"+{}\"(d[{}])", constraint, next);
  }
  const std::string x = x_in_registers ? fmt::format("{{%{},%{},%{},%{}}}", next, next + 1, next + 2, next + 3)
                                       : fmt::format("%{}", next);
  next += x_in_registers ? 4 : 1;
  return fmt::format(
      "#define GEMMJIT_WGMMA \"wgmma.mma_async.sync.aligned.m64n{}{} {{{}}}, {}, %{}, p{};\"\n"
      "#define GEMMJIT_WGMMA_ACCUMULATES \"%{}\"\n#define GEMMJIT_WGMMA_SUMS(d) {}\n",
      n, form, registers.substr(1), x, next, modifiers, next + 1, operands.substr(1));
}

}  // namespace gemmjit::hopper
