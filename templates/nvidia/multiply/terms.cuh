// f32 on the tensor cores: each number as bf16 terms, and what is done where those cannot hold the product.
#pragma once

#include "nvidia/load/fragment.cuh"
#include "nvidia/multiply/pairs.cuh"
#include "nvidia/multiply/warp_mma.cuh"

namespace gemmjit::kernel {

// An f32 is the exact sum of three bf16 terms, largest first, once it is scaled so that the least subnormal f32 is a
// bf16 too.
constexpr f32 TERM_SCALE = 0x1p16F;

GEMMJIT_INLINE void split_pair(f32 low, f32 high, u32& first, u32& second, u32& third) {
  const auto take_term = [&] {
    const u32 pair = narrow_pair<bf16>(low, high);
    low -= bit_cast<f32>(pair << 16);
    high -= bit_cast<f32>(pair & 0xffff0000U);
    return pair;
  };
  low *= TERM_SCALE;
  high *= TERM_SCALE;
  first = take_term();
  second = take_term();
  third = __byte_perm(bit_cast<u32>(low), bit_cast<u32>(high), 0x7632);
}

GEMMJIT_INLINE void split_pair(c32 low, c32 high, Complex<u32>& first, Complex<u32>& second, Complex<u32>& third) {
  split_pair(low.re, high.re, first.re, second.re, third.re);
  split_pair(low.im, high.im, first.im, second.im, third.im);
}

// The six largest of the nine products of terms. Tensor cores truncate their running sum, so the small ones go first.
// The order is one of A's and B's terms, so that swapping the sides changes no bit.
constexpr int PRODUCTS = 6;
GEMMJIT_INLINE constexpr int term_of(bool a, int product) { return (a ? 0x001102 : 0x010120) >> 4 * product & 3; }
GEMMJIT_INLINE constexpr int x_term(int product) { return term_of(SWAP == 0, product); }
GEMMJIT_INLINE constexpr int y_term(int product) { return term_of(SWAP != 0, product); }

// A warp's sums, as XS by YS tiles of mma.sync. Infinities, NaNs and the overflow of scaled terms all end as sums that
// are not finite. Those are computed again, from global memory, by the f64 instruction: it is as fast as f32 FMA, and
// its products are exact. The others keep their bits, so no element depends on its neighbours.
//
// `Rows` gives, for a lane with the index g among eight, the row of X that is x(r, g) for r below 2 XS, and y(j, g).
template <int XS, int YS, int REGISTERS, class Rows>
class TermSums {
  // They are computed a patch at a time, as large as the registers allow while the sums wait in local memory.
  static constexpr int PATCH_X = REGISTERS >= 200 && !IS_COMPLEX ? lesser(XS, 2) : 1;
  static constexpr int DEPTH = lesser(TILE_K / 4, REGISTERS >= 152 ? 8 : 4);
  static constexpr int FITTING_Y = ((REGISTERS - 88) / PARTS_OF<Acc> - 2 * PATCH_X * DEPTH) / (8 * PATCH_X + DEPTH + 2);
  static constexpr int PATCH_Y = ceil_div(YS, ceil_div(YS, greater(lesser(FITTING_Y, 6), 1)));
  template <class S>
  using Line = Fragment<S, 1, 8, 1, DEPTH, 4>;
  using Single = InParts<f32>;
  using Double = InParts<f64>;
  using Four = Packet<Single, 4>;
  // NVRTC would let a bare array share its place with others of its type, which would then be in local memory too.
  template <int COUNT>
  struct Local {
    Four at[COUNT];
  };

 public:
  // The warp has multiplied every `stride`-th of the work's steps.
  GEMMJIT_INLINE TermSums(const Gemm& gemm, const Work& work, int piece, Rows rows, u32 stride)
      : x_(gemm, piece), y_(gemm, piece), work_(work), rows_(rows), stride_(stride) {}

  // Takes the terms' scale out of the sums, and mends those that are not finite.
  // Those of each tile along X start `pitch` after the last's.
  template <class Sum>
  GEMMJIT_INLINE void complete(Sum* sums, int pitch) const {
    f32 probes[4] = {};
#pragma unroll
    for (int i = 0; i < XS * YS * 4; ++i) {
      auto& sum = sums[i / (YS * 4) * pitch + i % (YS * 4)];
      if (is_inside(i / (YS * 4), i / 4 % YS, i % 4)) probes[i % 4] = probed(sum, probes[i % 4]);
      sum *= 1 / (TERM_SCALE * TERM_SCALE);
    }
    if (!__any_sync(~0U, (probes[0] + probes[1]) + (probes[2] + probes[3]) != 0)) return;

    Local<XS * YS> local;
    Four* const parked = local.at;
#pragma unroll
    for (int i = 0; i < XS * YS; ++i) {
      const auto* four = &sums[i / YS * pitch + i % YS * 4];
      store_local(&parked[i], Four{four[0], four[1], four[2], four[3]});
    }
    constexpr int ACROSS = ceil_div(YS, PATCH_Y);
#pragma unroll 1
    for (int patch = 0; patch < ceil_div(XS, PATCH_X) * ACROSS; ++patch) {
      mend(parked, lesser(patch / ACROSS * PATCH_X, XS - PATCH_X), lesser(patch % ACROSS * PATCH_Y, YS - PATCH_Y));
    }
#pragma unroll
    for (int i = 0; i < XS * YS; ++i) {
      const Four four = load_local(&parked[i]);
#pragma unroll
      for (int e = 0; e < 4; ++e) sums[i / YS * pitch + i % YS * 4 + e] = four.at[e];
    }
  }

 private:
  // What lies outside D may be anything.
  GEMMJIT_INLINE bool is_inside(int x, int y, int i) const {
    return (!X::OVERHANGS || rows_.x(2 * x + i / 2, thread_ % 32 / 4) < static_cast<u32>(x_.rows)) &&
           (!Y::OVERHANGS || rows_.y(y, thread_ % 4 * 2 + i % 2) < static_cast<u32>(y_.rows));
  }

  static GEMMJIT_INLINE bool is_finite(f32 x) { return fabsf(x) <= 0x1.fffffep127F; }
  static GEMMJIT_INLINE bool is_finite(c32 x) { return is_finite(x.re) && is_finite(x.im); }

  // A probe stays 0 as long as all that it has seen is finite.
  static GEMMJIT_INLINE f32 probed(f32 x, f32 probe) { return multiply_add(x, 0.0F, probe); }
  static GEMMJIT_INLINE f32 probed(c32 x, f32 probe) { return probed(x.im, probed(x.re, probe)); }

  GEMMJIT_INLINE void mend(Four* parked, int first_x, int first_y) const {
    bool is_needed = false;
#pragma unroll 1
    for (int tile = 0; tile < PATCH_X * PATCH_Y; ++tile) {
      const int x = first_x + tile / PATCH_Y;
      const int y = first_y + tile % PATCH_Y;
      const Four old = load_local(&parked[x * YS + y]);
#pragma unroll
      for (int i = 0; i < 4; ++i) is_needed |= !is_finite(old.at[i]) && is_inside(x, y, i);
    }
    if (!__any_sync(~0U, is_needed)) return;

    Double exact[PATCH_X * PATCH_Y][4] = {};
    constexpr u32 IN_STEP = TILE_K / (4 * DEPTH);
#pragma unroll 1
    for (u32 i = 0; work_.steps.begin + i / IN_STEP * stride_ < work_.steps.end; ++i) {
      multiply(exact, first_x, first_y, (work_.steps.begin + i / IN_STEP * stride_) * TILE_K + i % IN_STEP * 4 * DEPTH);
    }
    Local<PATCH_X * PATCH_Y> local;
    Four* const fresh = local.at;
#pragma unroll
    for (int tile = 0; tile < PATCH_X * PATCH_Y; ++tile) {
      const Double* four = exact[tile];
      store_local(&fresh[tile], {Single(four[0]), Single(four[1]), Single(four[2]), Single(four[3])});
    }
    // Unrolled, its loads would be moved above the loop over k, where no registers are to spare.
#pragma unroll 1
    for (int tile = 0; tile < PATCH_X * PATCH_Y; ++tile) {
      Four* place = &parked[(first_x + tile / PATCH_Y) * YS + first_y + tile % PATCH_Y];
      const Four old = load_local(place);
      Four sums = load_local(&fresh[tile]);
#pragma unroll
      for (int i = 0; i < 4; ++i) sums.at[i] = is_finite(old.at[i]) ? old.at[i] : sums.at[i];
      store_local(place, sums);
    }
  }

  GEMMJIT_INLINE void multiply(Double (&exact)[PATCH_X * PATCH_Y][4], int first_x, int first_y, u32 k) const {
    const u32 g = thread_ % 32 / 4;
    k += Line<X>::depth(0, thread_ % 4);
    Line<X> lines_x[2 * PATCH_X];
    Line<Y> lines_y[PATCH_Y];
#pragma unroll
    for (int r = 0; r < 2 * PATCH_X; ++r) lines_x[r].load(x_, x_.nearest(rows_.x(2 * first_x + r, g)), k, work_.batch);
#pragma unroll
    for (int j = 0; j < PATCH_Y; ++j) lines_y[j].load(y_, y_.nearest(rows_.y(first_y + j, g)), k, work_.batch);
#pragma unroll
    for (int i = 0; i < DEPTH; i += 2) {
#pragma unroll
      for (int tile = 0; tile < PATCH_X * PATCH_Y; ++tile) {
        const Line<X>* two = &lines_x[tile / PATCH_Y * 2];
        const Double x[4] = {widen(two[0].element(0, i)), widen(two[1].element(0, i)), widen(two[0].element(0, i + 1)),
                             widen(two[1].element(0, i + 1))};
        const Double y[2] = {widen(lines_y[tile % PATCH_Y].element(0, i)),
                             widen(lines_y[tile % PATCH_Y].element(0, i + 1))};
        mma<f64>(exact[tile], x, y);
      }
    }
  }

  X x_;
  Y y_;
  const Work& work_;
  Rows rows_;
  u32 stride_;
  u32 thread_ = thread_here();
};

}  // namespace gemmjit::kernel
