// From finished sums to D and the other outputs, for every family:
//   x = activation(alpha * scale_a * scale_b * sum + beta * C + bias), and then the problem's expression, or D = x.
//
// A family hands `finish` a fragment, which is some of a thread's sums, and a place, which knows where they belong:
//   row(i), column(i), batch()   the element of D that sum i is for, or the nearest one inside D
//   load<Operand>(values)        fetches a matrix's elements for the fragment
//   store<Operand>(values)       rounds and stores them
//   reduce<Operand>(values)      adds those inside D to a sum or an amax
#pragma once

#include "common/gemm.cuh"

namespace gemmjit::kernel {

template <class O, int COUNT, class Place>
GEMMJIT_INLINE void fetch_each(const Gemm& gemm, const Place& place, Acc (&values)[COUNT]) {
#pragma unroll
  for (int i = 0; i < COUNT; ++i) {
    values[i] = static_cast<Acc>(widen(*O::at(gemm.args, place.row(i), place.column(i), place.batch())));
  }
}

// A place may have a vector at hand, and then loads that too.
template <class O, class Place, class = void>
constexpr bool AT_HAND = false;
template <class O, class Place>
constexpr bool AT_HAND<O, Place, decltype(void(Place::template HOLDS<O>))> = Place::template HOLDS<O>;

template <class O, int COUNT, class Place>
GEMMJIT_INLINE void fetch(const Gemm& gemm, const Place& place, Acc (&values)[COUNT]) {
  if constexpr (O::SPAN == Span::matrix || AT_HAND<O, Place>) {
    place.template load<O>(values);
  } else {
    fetch_each<O>(gemm, place, values);
  }
}

// The place of a fragment's gates or ups in the product, whose rows C, the bias and A's scales follow.
template <class Place>
struct InProduct {
  const Gemm& gemm;
  const Place& place;
  int which;

  GEMMJIT_INLINE i64 row(int i) const { return gemm.product_row(place.row(i), which); }
  GEMMJIT_INLINE i64 column(int i) const { return place.column(i); }
  GEMMJIT_INLINE i64 batch() const { return place.batch(); }

  template <class O, int COUNT>
  GEMMJIT_INLINE void load(Acc (&values)[COUNT]) const {
    fetch_each<O>(gemm, *this, values);
  }
};

// x = combine(x, the operand's value), if the problem has it and alpha does not.
template <class O, int COUNT, class Place, class Combine>
GEMMJIT_INLINE void apply(const Gemm& gemm, const Place& place, Acc (&x)[COUNT], Combine combine) {
  if constexpr (O::SPAN != Span::none && O::SPAN != Span::own && !IN_ALPHA<O>) {
    Acc values[COUNT];
    fetch<O>(gemm, place, values);
#pragma unroll
    for (int i = 0; i < COUNT; ++i) x[i] = combine(x[i], values[i]);
  }
}

// All that comes before the activation. A place that is never used for a call with C says so.
template <bool MAY_READ_C, class Float, int COUNT, class Place>
GEMMJIT_INLINE void scale_and_add(const Gemm& gemm, const Place& place, Float (&x)[COUNT]) {
  if (COUNT <= 8 || gemm.alpha != 1) {
#pragma unroll
    for (int i = 0; i < COUNT; ++i) x[i] *= gemm.alpha;
  }
  if (gemm.multiplies) {
    apply<operand::scale_a>(gemm, place, x, [](Acc value, Acc scale) { return value * scale; });
    apply<operand::scale_b>(gemm, place, x, [](Acc value, Acc scale) { return value * scale; });
  }
  if constexpr (MAY_READ_C) {
    const auto add = [&](Acc value, Acc c) { return multiply_add(gemm.beta, c, value); };
    if (gemm.reads_c()) apply<operand::c>(gemm, place, x, add);
  }
  apply<operand::bias>(gemm, place, x, [](Acc value, Acc bias) { return value + bias; });
}

// For integers that is exact, and then saturates.
template <bool MAY_READ_C, int COUNT, class Place, class Integer = Acc>
GEMMJIT_INLINE void scale_and_add(const Gemm& gemm, const Place& place, i32 (&x)[COUNT]) {
  if (operand::bias::SPAN == Span::none && gemm.alpha == 1 && !gemm.reads_c()) return;
  Acc c[COUNT] = {};
  Acc bias[COUNT] = {};
  if constexpr (MAY_READ_C) {
    if (gemm.reads_c()) fetch<operand::c>(gemm, place, c);
  }
  if constexpr (operand::bias::SPAN != Span::none) fetch<operand::bias>(gemm, place, bias);
#pragma unroll
  for (int i = 0; i < COUNT; ++i) {
    // From 2^62 on it saturates whatever C is, and must not overflow on the way.
    const i64 product = lesser(i64(Integer{gemm.alpha}) * x[i] + i64(bias[i]), (i64{1} << 62) - 1);
    x[i] = saturated(product + i64(Integer{gemm.beta}) * i64(c[i]));
  }
}

#ifdef GEMMJIT_EXPRESSION
// Both values have been worked out, so this needs no branch.
GEMMJIT_INLINE Acc choose(Acc condition, Acc first, Acc second) { return condition != 0 ? first : second; }

template <class O>
constexpr int SLOT = same<O, operand::d> ? 0 : 1 + O::INDEX - static_cast<int>(Role::extra0);

template <int COUNT, class Place, class... In, class... Out, class... Total>
GEMMJIT_INLINE void evaluate(const Gemm& gemm, const Acc (&x)[SUMS_PER_ELEMENT][COUNT], const Place& place,
                             List<In...> /*inputs*/, List<Out...> /*stored*/, List<Total...> /*reduced*/) {
  Acc slots[sizeof...(In) + sizeof...(Out) + sizeof...(Total)][COUNT];
  (fetch<In>(gemm, place, slots[SLOT<In>]), ...);
#pragma unroll
  for (int i = 0; i < COUNT; ++i) {
    GEMMJIT_EXPRESSION
  }
  (place.template store<Out>(slots[SLOT<Out>]), ...);
  (place.template reduce<Total>(slots[SLOT<Total>]), ...);
}
#endif

template <int COUNT, class Place>
GEMMJIT_INLINE void finish(const Gemm& gemm, Acc (&x)[SUMS_PER_ELEMENT][COUNT], const Place& place) {
#pragma unroll
  for (int which = 0; which < SUMS_PER_ELEMENT; ++which) {
    if constexpr (GATE == Gate::none) {
      scale_and_add<Place::MAY_READ_C>(gemm, place, x[which]);
    } else {
      scale_and_add<Place::MAY_READ_C>(gemm, InProduct<Place>{gemm, place, which}, x[which]);
    }
#pragma unroll
    for (int i = 0; i < COUNT; ++i) x[which][i] = function::GEMMJIT_ACTIVATION(x[which][i]);
  }
#ifdef GEMMJIT_EXPRESSION
  evaluate(gemm, x, place, Inputs{}, Stored{}, Reduced{});
#else
  place.template store<operand::d>(x[0]);
#endif
}

}  // namespace gemmjit::kernel
