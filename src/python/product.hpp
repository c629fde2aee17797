// From NumPy's rules for matmul, on arrays of any rank and strides, to strided-batched GEMMs.
#pragma once

#include <cstdint>
#include <gemmjit/gemmjit.hpp>
#include <optional>
#include <vector>

namespace gemmjit::python {

struct Axis {
  int64_t size = 1;
  int64_t stride = 0;  // in elements
};

struct Array {
  char* data = nullptr;
  gemmjit_type type = GEMMJIT_F32;
  int64_t element_bytes = 4;
  int device = 0;
  std::vector<Axis> axes;
};

// Whatever is wrong with a shape, a device or an output is a std::invalid_argument that names it.
class Product {
 public:
  // With `linear`, B is a layer's weight: a matrix with a row for each output.
  Product(Array a, Array b, std::optional<Array> bias, bool linear);

  [[nodiscard]] const std::vector<int64_t>& shape() const { return shape_; }
  [[nodiscard]] gemmjit_type type() const;  // of the result, unless the caller gives an array for it
  [[nodiscard]] int device() const { return a_.device; }

  // The inputs whose strides no GEMM takes, so that they must be copied first: 1 for A, 2 for B, 4 for the bias.
  [[nodiscard]] int unfit() const;

  // `problem` comes with its activation, precision and batch_invariant.
  void run(const Context& context, Array out, Problem problem, void* stream) const;

 private:
  void check_output(const Array& out) const;

  bool linear_;
  Array a_, b_;  // as matrices, with any batch before them
  std::optional<Array> bias_;
  bool a_is_vector_, b_is_vector_;
  std::vector<int64_t> shape_;
};

}  // namespace gemmjit::python
