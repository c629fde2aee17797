// What the models of the persistent and the one-tile kernels share. Every time is in cycles of the card's clock.
#pragma once

#include <cmath>

#include "jit/epilogue/reductions.hpp"
#include "jit/families/nvidia/cost/costs.hpp"
#include "jit/families/nvidia/cost/estimates.hpp"

namespace gemmjit::nvidia {

// Bytes: the least that the L2 cache sends, the least that memory sends, and what a cache looks up at once.
constexpr int sector = 32, burst = 64, cache_line = 128;

constexpr double real(int64_t count) { return static_cast<double>(count); }

// Things that go on at once take as long as the longest, and up to a fifth more when another comes near it.
double overlapped(auto... times) { return std::sqrt(std::sqrt(((times * times * times * times) + ...))); }

// The largest power of two that divides both.
constexpr int64_t grain_of(int unit, int64_t pitch) { return (pitch | unit) & -(pitch | unit); }

// How many aligned units a run of bytes touches on average, if runs start at multiples of `pitch`.
inline double touched(int unit, int64_t bytes, int64_t pitch) {
  return 1 + real((bytes - 1) & -grain_of(unit, pitch)) / unit;
}

// What it takes to fetch such a run: a look-up for each cache line, and a transfer for each sector.
inline double requests(int64_t bytes, int64_t pitch) {
  return touched(cache_line, bytes, pitch) + touched(sector, bytes, pitch);
}

// Flops of a unit in a cycle. Only the cards whose tensor cores outrun their FMA by far have fast ones for f64.
inline double matrix_rate(const Problem& p, const Target& target) {
  const double rate = target.card->matrix_flops;
  if (part_of(p.a.type) == Type::f64) return rate > 6 * target.card->fma_flops ? rate / 16 : 4;
  return part_of(p.a.type) == Type::f32 ? rate / term_products : p.a.type == Type::i8 ? 2 * rate : rate;
}

inline int resident_on(const Target& target, const Footprint& block) {
  return std::min(resident_blocks(block), target.architecture->unit_shared_kib * 1024 / (block.shared_bytes + 1024));
}

// What the epilogue takes for each element of the product. Beta counts as 0, since one plan serves any.
struct EpilogueWork {
  double read_bytes = 0, written_bytes = 0, instructions = 0;
  double stores = 0;  // results that are rounded and passed on
};

inline EpilogueWork epilogue_work(const Problem& p) {
#define GEMMJIT_COST(name, instructions, ...) real(instructions),
  constexpr std::array activations{GEMMJIT_ACTIVATION_LIST(GEMMJIT_COST)};
  EpilogueWork work{.written_bytes = real(size_of(p.d.type)),
                    .instructions = activations.at(static_cast<size_t>(p.activation)),
                    .stores = real(parts_of(p))};
  if (!p.epilogue) return work;
  const double share = p.gate == Gate::none ? 1 : 0.5;  // of D's elements in the product's
  double instructions = p.epilogue->instructions;
  for (size_t i = 0; i < p.epilogue->inputs.size() + p.epilogue->outputs.size(); ++i) {
    const Operand& operand = p[extra_role(i)];
    const bool is_input = i < p.epilogue->inputs.size();
    if (operand.span == Span::matrix) (is_input ? work.read_bytes : work.written_bytes) += size_of(operand.type);
    if (operand.span == Span::matrix && !is_input) {
      ++work.stores;
    } else if (operand.span != Span::scalar || !is_input) {
      instructions += 2;  // to fetch and widen it, or to reduce to it
    }
  }
  return {share * work.read_bytes, share * work.written_bytes, work.instructions + share * instructions,
          share * work.stores};
}

// The instructions that widen an element, as a multiple of those for fp8 to f16.
inline double widening(const Problem& p) {
  if (p.g_idx.exists()) return 8;
  if (p.a_format != WeightFormat::none)
    return is_fp4(p.a_format) ? 1.4 * cost::widen_fp4 : p.a_format == WeightFormat::awq ? 1.1 : 1.4;
  return is_quantised(p) ? 1.8 : 1;
}

// Moving every operand once, for a kernel that reads `depth` k of a row, and writes `rows` of a column, at a time.
inline double memory_cycles(const Problem& p, const Target& target, const Plan& plan, int depth, int rows,
                            double stores = 1) {
  // Bytes moved for each that is wanted, where a line of `length` elements is taken in runs.
  const auto moved = [](const Operand& operand, int64_t run, int64_t length) {
    const int64_t bytes = run * size_of(operand.type);
    const double bursts = touched(burst, bytes, operand.ld * size_of(operand.type) | bytes);
    return run >= length ? 1 : 1 + cost::cut_burst * (bursts * burst / real(bytes) - 1);
  };
  const EpilogueWork epilogue = epilogue_work(p);
  double element = (epilogue.read_bytes + stores * epilogue.written_bytes) * moved(p.d, plan.tile_m, p.m);
  // Columns of D that are whole and lie end to end leave no part of a sector to another store.
  if ((rows < p.m || p.d.ld != p.m) && !to_scratch(plan) && (p.d.ld | plan.tile_m) * size_of(p.d.type) % sector != 0)
    element += cost::cut_sector / real(std::min<int64_t>(rows, p.m));
  double bytes = real(p.m * all_columns(p)) * element;
  for (const Side& side : {side_a(p, plan), side_b(p, plan)}) {
    const double once = side.k_major
                            ? moved(side.operand, depth / side.k_in_element, p.k / side.k_in_element)
                            : moved(side.operand, side.tile / side.rows_in_element, side.rows / side.rows_in_element);
    const double runs =
        side.k_major && depth < p.k ? cache_line / std::max(depth * side.bytes_per_value(), real(sector)) : 0;
    const double reads = real(ceil_div(readers(p, plan, side), side.sharers));
    bytes +=
        bytes_read(p, side.is_a ? Role::a : Role::b) * (once + cost::reread * (1 - 1 / reads) + cost::short_run * runs);
  }
  return bytes / target.bytes_per_us() * target.card->megahertz;
}

// Finishing and storing a tile of sums that lies in shared memory. So many threads take runs of four.
inline double delivery_cycles(const Problem& p, const Plan& plan, int threads) {
  const int64_t runs = ceil_div(plan.tile_m * std::min<int64_t>(plan.tile_n, typical_n(p)), int64_t{4} * threads);
  const EpilogueWork work = epilogue_work(p);
  const double accesses = std::max(1.0, work.stores + (work.read_bytes > 0 ? 1 : 0));
  return real(runs) * (accesses * cost::delivery / std::min(4, store_width(p)) + 4 * work.instructions);
}

struct MainKernel {
  double cycles, compute, memory;  // its time, and how long the compute units and memory are busy
  int resident, threads;           // its blocks on a compute unit, and a block's threads that hold sums
};

// Adds launching, packing, and adding up the parts of K.
inline Estimate whole_call(const Problem& p, const Target& target, const Plan& plan, const MainKernel& main) {
  double cycles = cost::launch + main.cycles;
  double bytes = cost::partial_sums * real(partial_bytes(p, plan));
  if (plan.pack != 0) {
    cycles += cost::pack_launch;
    bytes +=
        2 * real(packed(p, plan, side_a(p, plan)).bytes + packed(p, plan, side_b(p, plan)).bytes);  // read and written
  }
  if (reduction_bytes(p) > 0) cycles += 2 * cost::reduce_launch;
  if (to_scratch(plan)) cycles += cost::reduce_launch + cost::reduce_part * plan.split_k;
  if (to_scratch(plan) && !has_clusters(target)) cycles += cost::late_start;  // that launch cannot start early
  if (plan.in_cluster != 0) {
    const double each_sum = cost::cluster_sum + cost::crossing_sum * (1 - 1.0 / plan.split_k);
    cycles += (inbox_bytes(p, plan) != 0 ? cost::inbox : cost::cluster_barriers) +
              each_sum * real(parts_of(p) * plan.tile_m * std::min<int64_t>(plan.tile_n, typical_n(p))) +
              delivery_cycles(p, plan, main.threads * plan.split_k);
  }
  const int64_t tiles = tile_count(p, plan);
  const int64_t waves = ceil_div(tiles * plan.split_k, usable_units(target, plan, main.resident));
  const std::string_view busiest = main.compute > main.memory ? "compute" : "memory";
  return {.us = cycles / target.card->megahertz + bytes / target.bytes_per_us(),
          .bound = 2 * std::max(main.compute, main.memory) < cycles ? "latency" : busiest,
          .tile_use = real(p.m * all_columns(p)) / real(tiles * plan.tile_m * plan.tile_n),
          .wave_fill = real(tiles * plan.split_k) / real(waves * target.units),
          .occupancy = main.resident};
}

}  // namespace gemmjit::nvidia
