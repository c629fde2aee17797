// Complex numbers, which kernels load, add up and store as they do any other type. Only their products are special.
#pragma once

#include "common/constants.cuh"
#include "common/numbers.cuh"

namespace gemmjit::kernel {

template <class T>
struct alignas(2 * sizeof(T)) Complex {
  T re, im;

#ifdef GEMMJIT_SIMULATOR
  constexpr Complex() : re(), im() {}  // or g++ would put a guard variable in shared memory, beside each array
#else
  Complex() = default;
#endif
  GEMMJIT_INLINE constexpr Complex(T real, T imaginary = 0) : re(real), im(imaginary) {}
  template <class U>
  GEMMJIT_INLINE constexpr Complex(Complex<U> x) : re(static_cast<T>(x.re)), im(static_cast<T>(x.im)) {}

  friend GEMMJIT_INLINE bool operator==(Complex x, Complex y) { return x.re == y.re && x.im == y.im; }
  friend GEMMJIT_INLINE bool operator!=(Complex x, Complex y) { return !(x == y); }
  friend GEMMJIT_INLINE Complex operator+(Complex x, Complex y) { return {x.re + y.re, x.im + y.im}; }
  GEMMJIT_INLINE void operator+=(Complex y) { *this = *this + y; }
  GEMMJIT_INLINE void operator*=(Complex y) { *this = *this * y; }

  // A real factor scales each part by itself. So 1 changes no bit, and an infinite part does not make the other a NaN.
  friend GEMMJIT_INLINE Complex operator*(Complex x, Complex y) {
    const Complex scaled{x.re * y.re, x.im * y.re};
    return y.im == 0 ? scaled : scaled + Complex{-x.im * y.im, x.re * y.im};
  }
};

// No access takes over 16 bytes, and a greater alignment would pad the stack.
template <class T, int COUNT>
struct alignas(COUNT == 1 ? 2 * sizeof(T) : 16) Packet<Complex<T>, COUNT> {
  Complex<T> at[COUNT];
};

// The real numbers that make up one of a type, and their type.
template <class T>
constexpr int PARTS_OF = same<T, c32> || same<T, c64> ? 2 : 1;
template <class T>
using Real = Choose<same<T, c32>, f32, Choose<same<T, c64>, f64, T>>;

// Part 1 is the imaginary one.
template <class T>
GEMMJIT_INLINE T& part_of(T& x, int /*part*/) {
  return x;
}
template <class T>
GEMMJIT_INLINE T& part_of(Complex<T>& x, int part) {
  return part == 0 ? x.re : x.im;
}

template <class T>
GEMMJIT_INLINE Complex<T> widen(Complex<T> x) {
  return x;
}
template <class T>
GEMMJIT_INLINE Complex<T> saturated(Complex<T> x) {
  return x;
}

// Every family adds the four products in this order: those of A's real part come first.
template <class T>
GEMMJIT_INLINE Complex<T> multiply_add(Complex<T> a, Complex<T> b, Complex<T> c) {
  return {multiply_add(-a.im, b.im, multiply_add(a.re, b.re, c.re)),
          multiply_add(a.im, b.re, multiply_add(a.re, b.im, c.im))};
}

constexpr bool IS_COMPLEX = PARTS_OF<Acc> == 2;

// T, or a pair of them in a complex problem.
template <class T>
using InParts = Choose<IS_COMPLEX, Complex<T>, T>;

// An element of op(A) or op(B), from the one that is stored.
template <class O, class T>
GEMMJIT_INLINE T conjugated(T x) {
  if constexpr (PARTS_OF<T> == 2 && (same<O, operand::b> ? CONJ_B : CONJ_A)) x.im = -x.im;
  return x;
}

}  // namespace gemmjit::kernel
