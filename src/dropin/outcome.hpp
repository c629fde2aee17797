#pragma once

#include <cstdint>

namespace gemmjit::dropin {

// What became of a call: gemmjit served it, or the reason why it went on to the vendor's library.
#define GEMMJIT_OUTCOMES(X)                                                                              \
  X(served, "served")                                                                                    \
  X(compiling, "still compiling (warm the cache, or drop --mode background)")                            \
  X(not_cached, "not in the cache")                                                                      \
  X(untuned, "not timed on this GPU (gemmjit run --tune times them, for the next run)")                  \
  X(slower, "the vendor's was timed faster")                                                             \
  X(slower_than_bare, "an epilogue that was timed slower than the vendor's bare GEMM (--all serves it)") \
  X(reduced_precision, "the program allows 16-bit inputs for f32")                                       \
  X(types, "types that gemmjit lacks")                                                                   \
  X(epilogue, "an epilogue, scale or attribute that gemmjit lacks")                                      \
  X(bit_mask, "cuBLASLt's ReLU mask")                                                                    \
  X(input_sum, "a bias gradient of A or B")                                                              \
  X(unsettled, "a scale, amax or stride that the vendor leaves undefined")                               \
  X(layout, "a layout that gemmjit lacks")                                                               \
  X(setting, "a flag, chosen solution or setting that gemmjit lacks")                                    \
  X(unseen_descriptor, "a descriptor whose state is not known")                                          \
  X(no_memory, "no device memory for scratch")                                                           \
  X(empty_or_invalid, "empty, or invalid")                                                               \
  X(failed, "gemmjit failed")

#define GEMMJIT_OUTCOME(name, meaning) name,
enum class Outcome : uint8_t { GEMMJIT_OUTCOMES(GEMMJIT_OUTCOME) };
constexpr int outcomes = static_cast<int>(Outcome::failed) + 1;

}  // namespace gemmjit::dropin
