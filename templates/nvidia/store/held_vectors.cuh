// The epilogue's vectors, such as a bias, which a consumer loads before it multiplies a tile. Nothing would hide the
// wait for them afterwards. A lane holds its own rows of X, and every 32nd of Y's for its warp.
#pragma once

#include "nvidia/load/runs.cuh"
#include "nvidia/store/consumer.cuh"

namespace gemmjit::kernel {

template <class O>
class HeldVector {
  using Type = typename O::Type;
  static constexpr bool FOR_X = O::SPAN == (X::IS_A ? Span::row : Span::column);
  static constexpr int COUNT = FOR_X ? 2 * SLABS : ceil_div(WIDE, 32);
  using S = Choose<FOR_X, X, Y>;

 public:
  GEMMJIT_INLINE void load(const Consumer& consumer, const Work& work) {
    const Gemm& gemm = consumer.gemm;
    const bool is_read = gemm.multiplies || !(same<O, operand::scale_a> || same<O, operand::scale_b>);
    const u32 thread = thread_here();
#pragma unroll
    for (int i = 0; i < COUNT; ++i) {
      const u32 own = FOR_X ? consumer.first_x(i / 2) + lane_x(i % 2, thread)
                            : consumer.first_y() + lesser<u32>(32 * i + thread % 32, WIDE - 1);
      const u32 row = S(gemm).nearest(S::first_row(work) + own);
      load_if<sizeof(Type)>(is_read, bits_ + i, reinterpret_cast<const u8*>(O::at(gemm.args, row, row, work.batch)));
    }
  }

  // For a slab's sums, from the `first` on.
  template <int SUMS_>
  GEMMJIT_INLINE void get(int slab, int first, Acc (&values)[SUMS_]) const {
#pragma unroll
    for (int i = 0; i < SUMS_; ++i) {
      const int y = 2 * first + i / 4 * 8 + i % 2;
      if constexpr (FOR_X) values[i] = at(2 * slab + i / 2 % 2);
      if constexpr (!FOR_X) values[i] = i / 2 % 2 != 0 ? values[i - 2] : from_lane(at(y / 32), y % 32 + lane_y(0));
    }
  }

 private:
  // In a rolled epilogue the index is no constant.
  GEMMJIT_INLINE Acc at(int index) const {
    u32 bits = bits_[0];
#pragma unroll
    for (int i = 1; i < COUNT; ++i) bits = i == index ? whole(bits_[i]) : bits;
    return static_cast<Acc>(widen(bit_cast<Type>(static_cast<Unsigned<sizeof(Type)>>(bits))));
  }

  u32 bits_[COUNT];
};

template <class All>
struct HeldVectorsOf;

template <class... O>
struct HeldVectorsOf<List<O...>> : HeldVector<O>... {
  template <class One>
  static constexpr bool HAVE = (same<One, O> || ...);

  GEMMJIT_INLINE void load([[maybe_unused]] const Consumer& consumer, [[maybe_unused]] const Work& work) {
    (HeldVector<O>::load(consumer, work), ...);
  }
};

using HeldVectors = HeldVectorsOf<HeldOperands>;

}  // namespace gemmjit::kernel
