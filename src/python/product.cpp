#include "product.hpp"

#include <algorithm>
#include <stdexcept>
#include <tuple>

namespace gemmjit::python {
namespace {

bool broadcasts_to(const Array& x, const std::vector<int64_t>& shape) {
  const auto fits = [](Axis one, int64_t size) { return one.size == 1 || one.size == size; };
  return x.axes.size() <= shape.size() && std::equal(x.axes.rbegin(), x.axes.rend(), shape.rbegin(), fits);
}

}  // namespace

Product::Product(Operands given, bool linear, gemmjit_gate gate)
    : linear_(linear),
      gate_(gate),
      a_is_vector_(given.a.axes.size() == 1),
      b_is_vector_(given.b.axes.size() == 1),
      x_(std::move(given)) {
  Auxiliary& aux = x_.aux;
  const std::optional<Array>& ends = aux[Auxiliary::ends];
  aux.divides_k = ends && !linear;
  if (ends) check_groups(*ends);
  if (!ends && aux[Auxiliary::picks]) refuse("an index needs offs");
  if (!linear && (aux.format != GEMMJIT_FORMAT_NONE || aux[Auxiliary::scale_a] || aux[Auxiliary::scale_b]))
    refuse("only a linear layer takes quantised operands");
  if (aux.format != GEMMJIT_FORMAT_NONE && x_.b.type != GEMMJIT_I32)
    throw Error(GEMMJIT_UNSUPPORTED, "4-bit weights must be int32, eight to a word");
  find_shape();
  const int64_t width = b_is_vector_ ? 1 : shape_.back();
  settle(aux, x_.a, width);
  if (gate != GEMMJIT_GATE_NONE || x_.up) check_gate();
  if (linear && !aux.is_turned()) {
    transpose(x_.b);
    if (x_.up) transpose(*x_.up);
  }
  if (b_is_vector_) x_.b.axes.emplace_back();
  if (x_.bias) check_bias(*x_.bias, x_.up ? 2 * width : width);
  for (const int other : {x_.b.device, x_.bias ? x_.bias->device : device(), x_.up ? x_.up->device : device()}) {
    if (other == device()) continue;
    refuse("the inputs are on different devices: GPU " + std::to_string(device()) + " and GPU " +
           std::to_string(other));
  }
  for (size_t role = 0; role < Auxiliary::count; ++role) {
    if (const std::optional<Array>& array = aux.arrays.at(role)) check_device(Auxiliary::names.at(role), *array);
  }
}

void Product::refuse_shapes(const std::string& why) const {
  refuse((linear_ ? "x is " : "a is ") + text_of_shape(x_.a) + (linear_ ? " and weight is " : " and b is ") +
         text_of_shape(x_.b) + ": " + why);
}

void Product::find_shape() {
  const Array& a = x_.a;
  const Array& b = x_.b;
  const Auxiliary& aux = x_.aux;
  const std::optional<Array>& ends = aux[Auxiliary::ends];
  if (a.axes.empty() || b.axes.empty()) refuse_shapes("each needs at least one dimension");
  if (!ends && linear_ && b.axes.size() != 2) refuse_shapes("the weight must be a matrix");

  // A word holds eight weights: AWQ's of eight rows, and any other format's along k.
  const bool k_is_last = b_is_vector_ || (linear_ && !aux.is_turned());
  const int64_t k = axis(a, 0).size;
  const int64_t stored_k = aux.format == GEMMJIT_FORMAT_NONE || aux.format == GEMMJIT_AWQ ? k : (k + 7) / 8;
  if (stored_k != (k_is_last ? axis(b, 0).size : rows_of(b, false))) refuse_shapes("the inner sizes differ");

  if (ends && aux.divides_k) shape_.push_back(axis(*ends, 0).size);
  for (size_t place = std::max(a.axes.size(), b.axes.size()) - 1; !ends && place >= 2; --place) {
    const int64_t in_a = axis(a, place).size;
    const int64_t in_b = axis(b, place).size;
    if (in_a != in_b && in_a != 1 && in_b != 1) refuse_shapes("the batch sizes do not broadcast");
    shape_.push_back(in_a == 1 ? in_b : in_a);
  }
  if (!a_is_vector_) shape_.push_back(rows_of(a, true));
  if (!b_is_vector_) shape_.push_back(axis(b, k_is_last ? 1 : 0).size * (aux.format == GEMMJIT_AWQ ? 8 : 1));
}

int64_t Product::rows_of(const Array& a_or_b, bool is_a) const {
  const std::optional<Array>& index = x_.aux[Auxiliary::picks];
  return index && is_a == linear_ ? axis(*index, 0).size : axis(a_or_b, 1).size;
}

// To the library, no groups and no rows to pick from would both mean the default.
void Product::check_groups(const Array& ends) const {
  const std::optional<Array>& index = x_.aux[Auxiliary::picks];
  if (ends.axes.size() != 1) refuse("offs is " + text_of_shape(ends) + ", not a vector");
  if (x_.a.axes.size() != 2 || x_.b.axes.size() != (linear_ ? 3 : 2))
    refuse_shapes(linear_ ? "groups need a matrix, and a weight for each" : "groups need two matrices");
  if (linear_ && axis(x_.b, 2).size != axis(ends, 0).size) refuse_shapes("offs is " + text_of_shape(ends));
  if (linear_ && python::is_empty(ends) && rows_of(x_.a, true) != 0) refuse("offs is empty");
  if (x_.up) refuse("groups take one weight, not a pair");
  if (!index) return;
  if (index->axes.size() != 1) refuse("index is " + text_of_shape(*index) + ", not a vector");
  if (!python::is_empty(*index) && axis(linear_ ? x_.a : x_.b, 1).size == 0) refuse("index has no rows to pick from");
}

void Product::check_bias(const Array& bias, int64_t width) const {
  std::vector<int64_t> shape{width};
  if (const std::optional<Array>& ends = x_.aux[Auxiliary::ends]; ends && bias.axes.size() != 1)
    shape.insert(shape.begin(), axis(*ends, 0).size);
  if (!has_shape(bias, shape)) refuse("bias is " + text_of_shape(bias) + ", not " + text_of(shape));
}

void Product::check_gate() {
  if (!linear_ || x_.up.has_value() != (gate_ == GEMMJIT_GATE_SEPARATE)) {
    refuse("a gate needs a linear layer, with two weights if it is separate and else one");
  }
  if (!x_.up) {
    if (shape_.back() % 2 != 0) refuse("weight is " + text_of_shape(x_.b) + ": a gate needs an even number of rows");
    shape_.back() /= 2;
    return;
  }
  if (!std::ranges::equal(x_.b.axes, x_.up->axes, {}, &Axis::size, &Axis::size)) {
    refuse("the gate's weight is " + text_of_shape(x_.b) + ", and the up's is " + text_of_shape(*x_.up));
  }
  if (x_.up->type != x_.b.type) throw Error(GEMMJIT_UNSUPPORTED, "the gate's weight and the up's differ in dtype");
  if (x_.aux[Auxiliary::scale_b] && x_.aux.block_b.width == 0)
    refuse("the scales of a pair of weights must be for blocks");
}

void Product::add(std::string name, Array array, Use use) {
  if (x_.extras.size() == most_extras) refuse("an epilogue has up to 8 inputs and outputs");
  const bool is_whole = use != Use::reduced && has_shape(array, shape_);
  if (use == Use::stored && !is_whole) refuse(name + " is " + text_of_shape(array) + ", not " + text_of(shape_));
  if (!broadcasts_to(array, shape_)) {
    refuse(name + " is " + text_of_shape(array) + ", which does not broadcast to the result's " + text_of(shape_));
  }
  check_device(name, array);
  Extra extra{std::move(name), as_matrices(std::move(array)), use, is_whole};
  if (use == Use::reduced && axis(extra.array, 0).size > 1 && axis(extra.array, 1).size > 1) {
    refuse(extra.name + " is a reduction, so one of its last two dimensions must be 1");
  }
  if (use != Use::read) {
    check_written(extra.name, extra.array, use);
    if (!fits(extra)) refuse("the rows of " + extra.name + " must be contiguous, and so must a vector");
  }
  x_.extras.push_back(std::move(extra));
}

gemmjit_type Product::type() const {
  if (x_.a.type == GEMMJIT_I8)
    return x_.aux[Auxiliary::scale_a] || x_.aux[Auxiliary::scale_b] ? GEMMJIT_BF16 : GEMMJIT_I32;
  if (x_.a.element_bytes > 1) return x_.a.type;
  return x_.b.element_bytes > 1 ? x_.b.type : GEMMJIT_BF16;
}

int Product::unfit() const {
  const bool bias_is_fit = !x_.bias || (!runs_backwards(*x_.bias) && leading_dimension({}, axis(*x_.bias, 0)));
  int bits = (is_fit(x_, x_.a, true) ? 0 : 1) | (is_fit(x_, x_.b, false) ? 0 : 2) | (bias_is_fit ? 0 : 4);
  if (x_.up && ((bits & 2) != 0 || !have_one_layout(*x_.up, x_.b))) bits |= 2 | 8;
  bits |= unfit_bits(x_.aux) << 4;
  for (size_t i = 0; i < x_.extras.size(); ++i) bits |= fits(x_.extras[i]) ? 0 : 16 << Auxiliary::count << i;
  return bits;
}

void Product::set_complex(bool conj_a, bool conj_b, std::complex<double> alpha, std::complex<double> beta) {
  std::tie(x_.conj_a, x_.conj_b, x_.alpha, x_.beta) = std::tie(conj_a, conj_b, alpha, beta);
}

void Product::check_out(const Array& out) const {
  if (!has_shape(out, shape_)) refuse("out is " + text_of_shape(out) + ", not " + text_of(shape_));
  check_device("out", out);
  if (is_empty()) return;
  const Array d = as_matrices(out);
  check_written("out", d, Use::stored);
  if (!is_fit(d)) refuse("out needs a stride of 1 in one of its last two dimensions");
}

void Product::run(const Context& context, Array out, Problem problem, void* stream) {
  check_out(out);
  if (is_empty()) return;
  x_.d = as_matrices(std::move(out));
  problem.gate = gate_;
  launch(context, x_, problem, stream);
}

void Product::check_device(const std::string& name, const Array& x) const {
  if (x.device == device()) return;
  refuse(name + " is on GPU " + std::to_string(x.device) + ", and the inputs on GPU " + std::to_string(device()));
}

// A product may take several GEMMs, so the library's check on each is not enough.
void Product::check_written(const std::string& name, const Array& written, Use use) const {
  if (is_empty()) return;
  if (overlaps_itself(written)) refuse(name + " overlaps itself, or has a negative stride");
  const auto check = [&](const char* other_name, const Array& other) {
    if (overlap(written, other)) refuse(name + " overlaps " + other_name);
  };
  check(linear_ ? "x" : "a", x_.a);
  check(linear_ ? "weight" : "b", x_.b);
  if (x_.bias) check("bias", *x_.bias);
  if (x_.up) check("weight", *x_.up);
  if (const std::optional<Array>& scale = x_.aux[Auxiliary::scale_a]) check("x's scale", *scale);
  for (const Extra& extra : x_.extras) {
    const bool may_be_one = use == Use::stored && extra.use == Use::read && extra.is_whole;
    if (!may_be_one || !are_one_view(written, extra.array)) check(extra.name.c_str(), extra.array);
  }
}

Array Product::as_matrices(Array x) const {
  if (b_is_vector_) x.axes.emplace_back();
  if (a_is_vector_ && !x.axes.empty()) x.axes.emplace(x.axes.end() - 1);
  return x;
}

bool Product::is_empty() const { return std::ranges::count(shape_, 0) != 0; }

bool Product::fits(const Extra& extra) const {
  return is_empty() || is_fit(extra, rows_of(x_.a, true), b_is_vector_ ? 1 : shape_.back());
}

}  // namespace gemmjit::python
