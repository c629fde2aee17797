// One call as a kernel sees it: its sizes, its scalars, and what this thread has gathered for its reductions.
#pragma once

#include "common/reduction.cuh"

namespace gemmjit::kernel {

// Whether a scale is one number for the whole call.
template <class Scale>
constexpr bool IN_ALPHA = Scale::SPAN == Span::scalar&& RAGGED == Ragged::none;

// Making one usually waits for the kernel before. All that touches global memory takes one, and so comes after that
// wait.
struct Gemm : Sizes {
  Acc alpha;  // with the scalar scales
  Acc beta;
  bool multiplies;  // if not, A and B must not be read, and every sum is 0
  mutable AllPartials<Reduced> partials;

  // A kernel may let the next one in later. A thread that finishes no sums may put off its wait as far as
  // the scalars allow, and its alpha then lacks the scales.
  enum class Wait { and_let_next_in, only, for_scalars };

  GEMMJIT_INLINE explicit Gemm(const Arguments& arguments, Wait wait = Wait::and_let_next_in) : Sizes(arguments) {
    if (wait != Wait::for_scalars || args.alpha_pointer != nullptr || args.beta_pointer != nullptr)
      wait_for_earlier_kernels();
    if (wait == Wait::and_let_next_in) let_next_kernel_in();
    alpha = scalar(args.alpha, args.extra0, args.alpha_pointer);
    beta = scalar(args.beta, args.extra1, args.beta_pointer);
    multiplies = alpha != Acc{0} && k != 0;
    if (wait == Wait::for_scalars) return;
    alpha = multiplies ? alpha * factor<operand::scale_a>() * factor<operand::scale_b>() : Acc{0};
  }

  // This one does not wait, and is only for prefetches and constant operands. It cannot know an alpha on the device.
  struct Early {};
  GEMMJIT_INLINE Gemm(const Arguments& arguments, Early /*unused*/)
      : Sizes(arguments),
        alpha(scalar(args.alpha, args.extra0, nullptr)),
        beta(0),
        multiplies(args.alpha_pointer == nullptr && alpha != Acc{0} && k != 0) {}

  GEMMJIT_INLINE bool reads_c() const { return beta != Acc{0}; }

  // What the reductions leave of scratch memory.
  GEMMJIT_INLINE void* scratch() const { return static_cast<char*>(args.scratch) + reduction_bytes(*this); }

 private:
  template <class T = Acc>
  static GEMMJIT_INLINE T scalar(double real, const Written& imaginary, const void* pointer) {
    if constexpr (IS_COMPLEX) {
      return pointer != nullptr ? *static_cast<const T*>(pointer) : T(c64(real, bit_cast<f64>(imaginary)));
    } else {
      return pointer != nullptr ? *static_cast<const T*>(pointer) : static_cast<T>(real);
    }
  }

  template <class Scale>
  GEMMJIT_INLINE Acc factor() const {
    return IN_ALPHA<Scale> ? static_cast<Acc>(widen(*Scale::data(args))) : Acc{1};
  }
};

}  // namespace gemmjit::kernel
