// K split through scratch memory: each split writes its partial sums, and a second launch adds them in a fixed order
// and applies the epilogue. jit/families/split_k.hpp is the host's side.
#pragma once

#include "common/epilogue.cuh"

namespace gemmjit::kernel {

constexpr int REDUCE_THREADS = 256;

// Every split writes every element of D here, unless the epilogue says that nothing is multiplied.
GEMMJIT_INLINE Acc* partial_at(const Arguments& args, const Shape& shape, i64 split, i64 row, i64 column, i64 batch) {
  return static_cast<Acc*>(args.scratch) + ((split * shape.batch + batch) * shape.n + column) * shape.m + row;
}

// Hands over COUNT sums down a column, from a row that is a multiple of COUNT: to D, or as this split's partial sums.
template <int COUNT>
GEMMJIT_INLINE void deliver_run(const Epilogue& epilogue, const Acc (&sums)[COUNT], i64 split, i64 row, i64 column,
                                i64 batch) {
  const Shape& shape = epilogue.shape;
  if constexpr (SPLIT_K == 1) {
    epilogue.store_run(sums, row, column, batch);
  } else if (column < shape.n) {
#pragma unroll
    for (int i = 0; i < COUNT; ++i) {
      if (row + i < shape.m) *partial_at(epilogue.args, shape, split, row + i, column, batch) = sums[i];
    }
  }
}

#if GEMMJIT_SPLITS_K
extern "C" __global__ void __launch_bounds__(REDUCE_THREADS) GEMMJIT_ENTRY(_reduce)(const Arguments args) {
  const Epilogue epilogue(args);
  const Shape& shape = epilogue.shape;
  const i64 index = static_cast<i64>(blockIdx.x) * REDUCE_THREADS + threadIdx.x;
  if (index >= shape.m * shape.n * shape.batch) return;
  const i64 row = index % shape.m;
  const i64 column = index / shape.m % shape.n;
  const i64 batch = index / shape.m / shape.n;
  Acc sum{0};
  if (epilogue.multiplies) {
#pragma unroll 8
    for (int split = 0; split < shape.split_k; ++split) {
      sum = add(sum, *partial_at(args, shape, split, row, column, batch));
    }
  }
  epilogue.store(sum, row, column, batch);
}
#endif

}  // namespace gemmjit::kernel
