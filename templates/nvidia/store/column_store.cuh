// Stores a consumer's finished tile where the columns of D do not start on 32-byte sectors. Writing part of a sector
// costs far more than writing all of it. So each warp lays eight columns in shared memory with the alignment that they
// have in D, and copies them a cache line at a time. Columns that lie end to end in D are copied as one.
#pragma once

#include "nvidia/store/consumer.cuh"

namespace gemmjit::kernel {

template <class O>
class ColumnStoreOf {
  static constexpr int SIZE = sizeof(TypeD);
  static constexpr int PITCH = WIDE * SIZE + 16;
  // TMA takes only eight wide columns together: on shorter pieces it is slower than the lanes.
  static constexpr bool BY_TMA = WIDE * SIZE >= 256 && (M == OPEN || M <= WIDE);
  static constexpr int BUFFERS = BY_TMA ? greater(STORE_BYTES / (32 * PITCH), 1) : 1;  // for each warp
  static_assert(!BY_COLUMNS || (SWAP && 32 * PITCH <= STORE_BYTES));

  // A lane's elements of one column, on their way to where `address` has the first.
  struct Place : SlabPlace<1> {
    static constexpr bool MAY_READ_C = false;
    u32 address;
    int bytes;  // from there to the column's end

    template <class, int COUNT>
    GEMMJIT_INLINE void store(const Acc (&values)[COUNT]) const {
#pragma unroll
      for (int i = 0; i < COUNT; i += 2) {
        const Pair<TypeD> pair = narrow_pair<TypeD>(values[i], values[i + 1]);
        const int at = i * 4 * SIZE;
        if constexpr (O::ALIGN >= 2 * SIZE) {
          if (at < bytes) store_shared(address + at, pair);
        } else {
          const auto two = bit_cast<Packet<TypeD, 2>>(pair);
          if (at < bytes) store_shared(address + at, two.at[0]);
          if (at + SIZE < bytes) store_shared(address + at + SIZE, two.at[1]);
        }
      }
    }
  };

 public:
  GEMMJIT_INLINE explicit ColumnStoreOf(const Consumer& consumer) : consumer_(consumer) {}

  GEMMJIT_INLINE void store(const Sums& sums, const Work& work) {
    const Gemm& gemm = consumer_.gemm;
    const u32 thread = thread_here();
    const u32 quad = thread % 32 / 4;
    const u32 row = work.row + consumer_.first_y();
    const int bytes = greater(lesser(static_cast<int>(gemm.m - row), WIDE), 0) * SIZE;
    const bool joined = !PAIRED_ROWS && O::ld(gemm.args) == gemm.m && gemm.m <= WIDE;
#pragma unroll
    for (int eight = 0; eight < 2 * SLABS; ++eight) {
      const int h = eight % 2;
      const u32 first = work.column + consumer_.first_x(eight / 2);
      const u32 column = first + lane_x(h, thread) - (joined ? quad : 0);
      TypeD* const to = O::at(gemm.args, row, column, work.batch);
      const u32 buffer = next_buffer();
      const u32 from = buffer + (joined ? 0 : quad * PITCH) + skew_of(to, 16);
      const int own = static_cast<int>(lane_y(0, thread_here())) * SIZE;
      const Place place{
          {consumer_, work, eight / 2, 2 * h}, whole(from + (joined ? quad * bytes : 0) + own), bytes - own};
      place.template finish_sums<SUMS / 2>(sums, place);
      if (BY_TMA && joined) fence_async();
      __syncwarp();
      if (joined) {
        const int columns = greater(lesser(static_cast<int>(gemm.n - column), 8), 0);
        copy_run<32, 16, 8 * WIDE * SIZE, BY_TMA>(to, from, columns * bytes);
      } else {
        copy_columns(work, row, first, h, buffer, bytes);
      }
    }
  }

  // Returns once this warp's shared memory is free.
  static GEMMJIT_INLINE void drain() {
    if constexpr (BY_TMA) wait_for_stores<0>();
  }

 private:
  static GEMMJIT_INLINE int skew_of(const TypeD* to, int boundary) {
    return O::ALIGN >= boundary ? 0 : static_cast<int>(reinterpret_cast<u64>(to) & (boundary - 1));
  }

  GEMMJIT_INLINE u32 next_buffer() {
    if constexpr (BY_TMA) wait_for_stores<BUFFERS - 1>();
    __syncwarp();
    buffer_ = buffer_ + 1 == BUFFERS ? 0 : buffer_ + 1;
    return consumer_.memory() + (buffer_ * 4 + threadIdx.x / 32 % 4) * 8 * PITCH;
  }

  // With a lane for each element of four bytes, a column's ends take no further stores.
  GEMMJIT_INLINE void copy_columns(const Work& work, u32 row, u32 first, int h, u32 buffer, int bytes) const {
    constexpr int UNIT = SIZE == 4 ? 4 : 16;
    constexpr int LANES = 128 / UNIT;
    const Gemm& gemm = consumer_.gemm;
#pragma unroll(SIZE == 4 ? 4 : 1)  // any more spills registers
    for (int further = 0; further < 8; further += 32 / LANES) {
      const u32 thread = thread_here();
      const u32 quad = further + thread % 32 / LANES;
      const u32 column = first + lane_x(h, thread / 32 * 32 + 4 * quad);
      TypeD* const to = O::at(gemm.args, row, column, work.batch);
      copy_run<LANES, UNIT, WIDE * SIZE, false>(to, buffer + quad * PITCH + skew_of(to, 16),
                                                column < gemm.n ? bytes : 0);
    }
  }

  // LANES neighbouring lanes copy up to MOST bytes, each UNIT at a time. `from` has the same skew as `to`.
  template <int LANES, int UNIT, int MOST, bool ASYNC>
  static GEMMJIT_INLINE void copy_run(TypeD* to, u32 from, int bytes) {
    using Words = Packet<u32, UNIT / 4>;
    const int lane = static_cast<int>(threadIdx.x % LANES);
    u8* const start = reinterpret_cast<u8*>(to);
    const int head = lesser(-skew_of(to, UNIT) & (UNIT - 1), bytes);
    const int tail = head + ((bytes - head) & -UNIT);
    if constexpr (ASYNC) {
      if (lane == 0 && tail > head) store_bytes(start + head, from + head, tail - head);
      commit_stores();
    } else {
      const int first = lane * UNIT - skew_of(to, 128);
#pragma unroll
      for (int further = 0; further < MOST + 128 - UNIT; further += LANES * UNIT) {
        const int at = first + further;
        if ((further > 0 || at >= 0) && at + UNIT <= bytes)
          store_packet(reinterpret_cast<Words*>(start + at), load_shared<Words>(from + at));
      }
    }
#pragma unroll
    for (int further = 0; further < (UNIT == 4 ? 0 : UNIT); further += LANES * SIZE) {
      const int at = lane * SIZE + further;
      if (at < head) *reinterpret_cast<TypeD*>(start + at) = load_shared<TypeD>(from + at);
      if (tail + at < bytes) *reinterpret_cast<TypeD*>(start + tail + at) = load_shared<TypeD>(from + tail + at);
    }
  }

  Consumer consumer_;
  u32 buffer_ = 0;
};

using ColumnStore = ColumnStoreOf<operand::d>;

}  // namespace gemmjit::kernel
