// The model of the mma family. It takes the card's rates, and the latencies of the other families.
#include "jit/families/nvidia/cost/shared.hpp"

namespace gemmjit::nvidia {

Estimate mma_estimate(const Problem& p, const Target& target, const Plan& plan, const Footprint& block) {
  const Side x = side_x(p, plan);
  const Side y = side_y(p, plan);
  const double warps = block.threads / 32.0;
  const double flops = 2.0 * products_of_parts(p) * plan.tile_m * plan.tile_n * plan.tile_k;
  const bool by_fma = part_of(p.a.type) == Type::f32 && plan.terms == 0 && !in_tf32(plan);
  const double rate = in_tf32(plan) ? target.card->matrix_flops / 2.0 : matrix_rate(p, target);
  const double math = flops / (by_fma ? target.card->fma_flops : rate);
  // One warp reads each row of X for its warpgroup, and all four each row of Y.
  const double read = plan.tile_k * (x.tile * y.waves * x.bytes_per_value() + 4.0 * y.tile * x.waves * y.bytes);
  double loaded = 0;
  double issue = read / (by_fma ? 128 : 512) / 4 + (by_fma ? math : math / 8) + 10 * warps;
  double waiting = 0;
  for (const Side& side : {x, y}) {
    const double bytes =
        real(std::min<int64_t>(side.tile, typical_rows(p, side))) * plan.tile_k * side.bytes_per_value();
    const int unit = side.packed ? 16 : side.operand.align;
    loaded += bytes * (side.k_major && plan.tile_k * side.bytes_per_value() < burst ? 2 : 1);
    issue += 4 * bytes / unit / warpgroup;
    if (unit < 4) waiting += std::ceil(bytes / 32 / block.threads) * cost::memory_latency;
  }
  if (widens(p)) issue += widening(p) * cost::convert * x.tile * y.waves * plan.tile_k / warpgroup;
  if (plan.terms != 0) issue += 2 * cost::convert * read / 4 / warpgroup;
  if (in_tf32(plan)) issue += cost::convert * read / 4 / warpgroup;
  const double l2 = loaded / sector * 2 * cost::l2_request;
  const double shared = (read + loaded) / 128;
  const double step = overlapped(math, shared, issue, l2) + cost::memory_share * shared + cost::stage_wait / 2;
  // A step lasts until its stage has landed. The last of its copies were asked for a third into an earlier step.
  const double landing = waiting + (2 * cost::memory_latency + step / 3) / (plan.stages - 1);

  const int resident = resident_on(target, block);
  const int64_t blocks = ceil_div(tile_count(p, plan) * plan.split_k, target.units);
  const double steps = real(step_count(p, plan));
  const double store =
      (5 * cost::store_element + epilogue_work(p).instructions) * plan.tile_m * plan.tile_n / warpgroup;
  const double busy = real(blocks) * (steps * step + store);
  // The blocks on a unit run in step, so none hides another's start or its stores.
  const double rounds = real(ceil_div(blocks, resident));
  const double unit = rounds * 2 * cost::memory_latency + steps * overlapped(real(blocks) * step, rounds * landing) +
                      real(blocks) * store;
  const double memory = memory_cycles(p, target, plan, plan.tile_k, 64);
  return whole_call(p, target, plan, {overlapped(unit, memory), busy, memory, resident, block.threads});
}

}  // namespace gemmjit::nvidia
