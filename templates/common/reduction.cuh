// Outputs that are a sum or an amax. Each thread reduces its own values in a fixed order, and adds that to a total in
// scratch memory with integer atomics. A sum's total is a fixed-point number wide enough for any float, so it is exact,
// and the order in which threads arrive does not show. One launch clears the totals, and another rounds them.
// jit/epilogue/reductions.cpp is the host's side.
#pragma once

#include "common/functions.cuh"
#include "common/sizes.cuh"

namespace gemmjit::kernel {

using Bits = Choose<sizeof(Acc) == 8, u64, u32>;
constexpr int MANTISSA = sizeof(Acc) == 8 ? 52 : 23;
constexpr Bits SIGN = Bits{1} << (8 * sizeof(Bits) - 1);
constexpr Bits INFINITE = SIGN - (Bits{1} << MANTISSA);

// The last word of a sum's total notes what its digits cannot hold.
constexpr u64 HAS_PLUS_INFINITY = 1, HAS_MINUS_INFINITY = 2;

template <class O>
constexpr int TOTAL_WORDS = total_words(O::USE, sizeof(Acc));

template <class O>
GEMMJIT_INLINE i64 length_of(const Sizes& sizes) {
  return O::SPAN == Span::row ? sizes.rows() : O::SPAN == Span::column ? known_or<N>(sizes.args.shape.n) : 1;
}

template <class O>
GEMMJIT_INLINE i64 elements_of(const Sizes& sizes) {
  return length_of<O>(sizes) * (O::stride(sizes.args) == 0 ? 1 : sizes.batch);
}

// The words of the totals that lie before a role's.
template <class... O>
GEMMJIT_INLINE i64 words_before([[maybe_unused]] int role, [[maybe_unused]] const Sizes& sizes, List<O...> /*all*/) {
  return (i64{0} + ... + (O::INDEX < role ? elements_of<O>(sizes) * TOTAL_WORDS<O> : 0));
}

GEMMJIT_INLINE i64 reduction_bytes(const Sizes& sizes) {
  return ceil_div(words_before(static_cast<int>(Role::count), sizes, Reduced{}), 32) * 256;
}

template <class O>
GEMMJIT_INLINE u64* total_of(const Sizes& sizes, i64 element) {
  return static_cast<u64*>(sizes.args.scratch) + words_before(O::INDEX, sizes, Reduced{}) + element * TOTAL_WORDS<O>;
}

// `partial` starts at 0, which neither reduction minds.
template <class O>
GEMMJIT_INLINE Acc reduced(Acc partial, Acc value) {
  if constexpr (O::USE == Use::summed) return partial + value;
  return bit_cast<Acc>(greater(bit_cast<Bits>(partial), bit_cast<Bits>(value) & ~SIGN));  // a NaN's are the greatest
}

// With the lanes whose numbers differ from this one's in the bits from FIRST up to END. All of them get the result.
template <class O, int FIRST, int END>
GEMMJIT_INLINE Acc reduced_over_lanes(Acc partial) {
#pragma unroll
  for (int bit = FIRST; bit < END; bit *= 2) partial = reduced<O>(partial, from_lane(partial, threadIdx.x % 32 ^ bit));
  return partial;
}

// A zero touches nothing, so its element may lie outside the output.
template <class O, class Float>
GEMMJIT_INLINE void add_to_total(const Sizes& sizes, i64 element, i64 batch, Float partial) {
  if (partial == Acc{0}) return;
  u64* const total = total_of<O>(sizes, (O::stride(sizes.args) == 0 ? 0 : batch) * length_of<O>(sizes) + element);
  const Bits size = bit_cast<Bits>(partial) & ~SIGN;
  if constexpr (O::USE == Use::largest) {
    atomicMax(total, u64{size});
  } else if (size >= INFINITE) {
    const u64 signs = size > INFINITE ? HAS_PLUS_INFINITY | HAS_MINUS_INFINITY
                      : partial > 0   ? HAS_PLUS_INFINITY
                                      : HAS_MINUS_INFINITY;
    atomicOr(total + TOTAL_WORDS<O> - 1, signs);
  } else {
    // Each word takes a digit of 32 bits, in units of the least subnormal, and has room for 2^31 of them.
    const u32 shift = greater<u32>(size >> MANTISSA, 1) - 1;
    const u64 mantissa = size - (Bits{shift} << MANTISSA);
#pragma unroll
    for (int i = 0; i < (sizeof(Acc) == 8 ? 3 : 2); ++i) {
      const u64 digit = static_cast<u32>(i == 0 ? mantissa << shift % 32 : mantissa >> (32 * i - 1 - shift % 32) >> 1);
      if (digit != 0) atomicAdd(total + shift / 32 + i, partial < 0 ? -digit : digit);
    }
  }
}

// What a thread has gathered for some elements of one output, `step` apart. Its next fragment is often for the same.
template <class O>
class Partials {
  static constexpr int MOST = O::SPAN == Span::scalar ? 1 : 8;

 public:
  template <int COUNT>
  GEMMJIT_INLINE void add(const Sizes& sizes, i64 first, int step, i64 batch, const Acc (&values)[COUNT]) {
    static_assert(COUNT <= MOST);
    if (O::SPAN != Span::scalar && (first != first_ || step != step_)) flush(sizes);
    first_ = first;
    step_ = step;
    batch_ = batch;
#pragma unroll
    for (int i = 0; i < COUNT; ++i) held_[i] = reduced<O>(held_[i], values[i]);
  }

  // The whole wave calls this before it turns to another matrix of the batch.
  GEMMJIT_INLINE void end(const Sizes& sizes, i64 batch) {
    if constexpr (O::SPAN == Span::scalar) {
      held_[0] = reduced_over_lanes<O, 1, 32>(held_[0]);
      if (threadIdx.x % 32 != 0) held_[0] = 0;
      batch_ = batch;
    }
    flush(sizes);
  }

  GEMMJIT_INLINE void flush(const Sizes& sizes) {
#pragma unroll
    for (int i = 0; i < MOST; ++i) {
      add_to_total<O>(sizes, first_ + i * step_, batch_, held_[i]);
      held_[i] = 0;
    }
  }

 private:
  Acc held_[MOST] = {};
  i64 first_ = 0, batch_ = 0;
  int step_ = 0;
};

template <class All>
struct AllPartials {
  template <class One>
  GEMMJIT_INLINE Partials<One>& of() = delete;
  GEMMJIT_INLINE void end(const Sizes& /*sizes*/, i64 /*batch*/) {}
  GEMMJIT_INLINE void flush(const Sizes& /*sizes*/) {}
};

// Members, not bases: NVRTC 13 lets a third base overlap the second where each ends in padding.
template <class O, class... Others>
struct AllPartials<List<O, Others...>> {
  Partials<O> first;
  AllPartials<List<Others...>> others;

  template <class One>
  GEMMJIT_INLINE Partials<One>& of() {
    if constexpr (same<One, O>) {
      return first;
    } else {
      return others.template of<One>();
    }
  }
  GEMMJIT_INLINE void end(const Sizes& sizes, i64 batch) {
    first.end(sizes, batch);
    others.end(sizes, batch);
  }
  GEMMJIT_INLINE void flush(const Sizes& sizes) {
    first.flush(sizes);
    others.flush(sizes);
  }
};

#if GEMMJIT_REDUCES
template <int WORDS>
GEMMJIT_INLINE f64 value_of_digits(const u64* total) {
  const u64 signs = total[WORDS - 1];
  const f64 infinity = bit_cast<Acc>(INFINITE);
  // Carries leave each digit within 2^31 of 0, so that the higher ones cannot cancel the lower.
  f64 sum = 0;
  f64 unit = bit_cast<Acc>(Bits{1});
  i64 carry = 0;
  constexpr int UNROLLED = WORDS <= 16 ? WORDS : 1;
#pragma unroll UNROLLED
  for (int i = 0; i < WORDS; ++i, unit *= 0x1p32) {
    const i64 word = carry + (i < WORDS - 1 ? static_cast<i64>(total[i]) : 0);
    const i32 digit = static_cast<i32>(word);
    carry = (word - digit) >> 32;
    if (digit != 0) sum = multiply_add(f64(digit), unit, sum);  // the product alone may overflow
  }
  if (signs == 0) return sum;
  return ((signs & HAS_PLUS_INFINITY) != 0 ? infinity : 0) - ((signs & HAS_MINUS_INFINITY) != 0 ? infinity : 0);
}

template <class O>
GEMMJIT_INLINE void store_total(const Sizes& sizes, i64 element) {
  if (element >= elements_of<O>(sizes)) return;
  const u64* total = total_of<O>(sizes, element);
  const Acc value = O::USE == Use::summed ? static_cast<Acc>(value_of_digits<TOTAL_WORDS<O>>(total))
                                          : bit_cast<Acc>(static_cast<Bits>(*total));
  const u32 length = static_cast<u32>(length_of<O>(sizes));
  const u32 at = static_cast<u32>(element) % length;
  *O::at(sizes.args, at, at, static_cast<u32>(element) / length) = narrow<typename O::Type>(value);
}

template <class... O>
GEMMJIT_INLINE void store_totals(const Sizes& sizes, i64 element, List<O...> /*all*/) {
  (store_total<O>(sizes, element), ...);
}

extern "C" __global__ void __launch_bounds__(256) GEMMJIT_ENTRY(_clear)(const Arguments args) {
  wait_for_earlier_kernels();
  let_next_kernel_in();
  const i64 index = blockIdx.x * 256 + threadIdx.x;
  if (index < reduction_bytes(Sizes{args}) / 16) static_cast<Packet<u32, 4>*>(args.scratch)[index] = {};
}

extern "C" __global__ void __launch_bounds__(256) GEMMJIT_ENTRY(_total)(const Arguments args) {
  wait_for_earlier_kernels();
  let_next_kernel_in();
  store_totals(Sizes{args}, blockIdx.x * 256 + threadIdx.x, Reduced{});
}
#endif

}  // namespace gemmjit::kernel
