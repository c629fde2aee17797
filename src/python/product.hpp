// One call's arrays, held to NumPy's rules for matmul and for broadcasting.
#pragma once

#include "gemms.hpp"

namespace gemmjit::python {

// Whatever is wrong with a shape, a device or an output is a std::invalid_argument that names it.
class Product {
 public:
  // With `linear`, B is a layer's weight: a matrix with a row for each output. Only such a product has a gate.
  // The operands come with no extras and no D.
  Product(Operands given, bool linear, gemmjit_gate gate);

  // The epilogue's operands. Its inputs come first.
  void add(std::string name, Array array, Use use);

  // Whether A and B stand for their conjugates, and the factors of the product and of what `out` holds.
  void set_complex(bool conj_a, bool conj_b, std::complex<double> alpha, std::complex<double> beta);

  [[nodiscard]] const std::vector<int64_t>& shape() const { return shape_; }
  [[nodiscard]] gemmjit_type type() const;  // of the result, unless the caller asks for another
  [[nodiscard]] int device() const { return x_.a.device; }

  // The inputs whose strides no GEMM takes, so that they must be copied first: a bit for each of A, B, the bias, up,
  // the auxiliary arrays and the epilogue's inputs.
  [[nodiscard]] int unfit() const;

  void check_out(const Array& out) const;

  // `problem` comes with its activation, epilogue, precision and batch_invariant.
  void run(const Context& context, Array out, Problem problem, void* stream);

 private:
  [[noreturn]] void refuse_shapes(const std::string& why) const;
  void find_shape();
  void check_groups(const Array& ends) const;
  void check_bias(const Array& bias, int64_t width) const;
  void check_gate();
  void check_device(const std::string& name, const Array& x) const;
  void check_written(const std::string& name, const Array& written, Use use) const;
  [[nodiscard]] int64_t rows_of(const Array& a_or_b, bool is_a) const;  // after any gather
  [[nodiscard]] Array as_matrices(Array x) const;  // with the axes that the result lacks for want of A's or B's
  [[nodiscard]] bool is_empty() const;
  [[nodiscard]] bool fits(const Extra& extra) const;

  bool linear_;
  gemmjit_gate gate_;
  bool a_is_vector_, b_is_vector_;
  Operands x_;
  std::vector<int64_t> shape_;
};

}  // namespace gemmjit::python
