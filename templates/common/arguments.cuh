// The first parameter of every kernel. The host includes this file too.
#ifndef GEMMJIT_ARGUMENTS
#define GEMMJIT_ARGUMENTS

namespace gemmjit {
namespace kernel {

using i64 = long long;

struct Shape {
  i64 m, n, k, batch;
  i64 lda, ldb, ldc, ldd;
  i64 stride_a, stride_b, stride_c, stride_d;
  int split_k, group;
};

struct Arguments {
  const void* a;  // a and b are not read when alpha or k is 0
  const void* b;
  const void* c;  // not read when beta is 0
  void* d;
  const void* bias;
  const float* scale_a;
  const float* scale_b;
  void* scratch;
  const void* alpha_pointer;  // if not null, stands for alpha: a device pointer to the accumulator's type
  const void* beta_pointer;
  double alpha, beta;
  Shape shape;  // read only where the kernel's form leaves a size open
};

}  // namespace kernel
}  // namespace gemmjit

#endif
