// Decides how much of a shape to compile in, from the shapes that needed a kernel before it.
#pragma once

#include <mutex>
#include <vector>

#include "jit/render.hpp"

namespace gemmjit {

// The problem less its sizes, strides and alignments: types, transposes and epilogue.
Problem kind_of(Problem problem);

// Its kind, and what an open-in-n kernel holds constant: m, k and the leading dimensions.
Problem weight_of(Problem problem);

class ShapeHistory {
 public:
  static constexpr size_t exact_shapes_per_weight = 3;
  static constexpr size_t weights_per_kind = 16;

  // The same problem always gets the same answer.
  Form form_for(const Problem& problem);

 private:
  struct Weight {
    Problem kind;
    Problem weight;
    std::vector<Problem> exact;
  };

  std::mutex mutex_;
  std::vector<Weight> weights_;
};

}  // namespace gemmjit
