// The activations that the epilogue can apply.
#pragma once

#include "common/constants.cuh"
#include "common/numbers.cuh"

namespace gemmjit::kernel {

// x / (1 + exp(-t))
GEMMJIT_INLINE f64 gated(f64 x, f64 t) { return x / (1.0 + exp(-t)); }
#ifdef __CUDACC_RTC__
GEMMJIT_INLINE f32 gated(f32 x, f32 t) {
  f32 power;
  f32 gate;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(t * -1.4426950408889634F));
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(gate) : "f"(1.0F + power));
  return x * gate;
}
#else
GEMMJIT_INLINE f32 gated(f32 x, f32 t) { return x / (1.0F + expf(-t)); }
#endif

template <class T>
GEMMJIT_INLINE T activate(T x) {
  if constexpr (ACTIVATION == Activation::relu) {
    return x < T{0} ? T{0} : x;  // keeps a NaN
  } else if constexpr (ACTIVATION == Activation::gelu) {
    // The tanh approximation, since (1 + tanh(u)) / 2 = 1 / (1 + exp(-2u)).
    constexpr f64 linear = 1.5957691216057308;  // 2 sqrt(2 / pi)
    return gated(x, x * multiply_add(x * x, static_cast<T>(linear * 0.044715), static_cast<T>(linear)));
  } else if constexpr (ACTIVATION == Activation::silu) {
    return gated(x, x);
  } else {
    return x;
  }
}

}  // namespace gemmjit::kernel
