// From matrices with any axes before them to as few strided-batched GEMMs as their strides allow.
#pragma once

#include <complex>
#include <gemmjit/gemmjit.hpp>

#include "array.hpp"
#include "auxiliary.hpp"

namespace gemmjit::python {

constexpr size_t most_extras = 8;

enum class Use : uint8_t { read, stored, reduced };

// An input or output of an epilogue, which broadcasts to D.
struct Extra {
  std::string name;
  Array array;
  Use use = Use::read;
  bool is_whole = false;  // it has D's shape, and so is a matrix even where D has one row
};

struct Operands {
  Array a, b;
  std::optional<Array> bias;
  std::optional<Array> up;  // a gate's second B
  Auxiliary aux;
  std::vector<Extra> extras;  // the inputs, and then the outputs
  Array d;
  bool conj_a = false, conj_b = false;
  std::complex<double> alpha = 1, beta = 0;  // D is C too
};

// Whether GEMMs can use these where they lie.
bool is_fit(const Array& matrix);
bool is_fit(const Operands& x, const Array& a_or_b, bool is_a);
bool is_fit(const Extra& extra, int64_t rows, int64_t columns);  // beside a D of this size

// All operands are fit, and D is not empty. `problem` comes with what the operands do not say.
void launch(const Context& context, const Operands& x, Problem problem, void* stream);

}  // namespace gemmjit::python
