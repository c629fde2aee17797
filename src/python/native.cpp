// gemmjit._native: takes DLPack capsules, and knows no framework. gemmjit/_native.pyi describes it.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/complex.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <array>
#include <stdexcept>
#include <string>

#include "expression.hpp"
#include "product.hpp"
#include "templates/common/activation.cuh"

namespace nb = nanobind;

namespace gemmjit::python {
namespace {

using Code = nb::dlpack::dtype_code;

struct Dtype {
  const char* name;  // as NumPy and PyTorch spell it
  Code code;
  int bits;
  gemmjit_type type;
};

constexpr std::array<Dtype, 13> dtypes{{
    {"float32", Code::Float, 32, GEMMJIT_F32},
    {"float16", Code::Float, 16, GEMMJIT_F16},
    {"bfloat16", Code::Bfloat, 16, GEMMJIT_BF16},
    {"float64", Code::Float, 64, GEMMJIT_F64},
    {"int8", Code::Int, 8, GEMMJIT_I8},
    {"int32", Code::Int, 32, GEMMJIT_I32},
    {"float8_e4m3fn", Code::Float8_E4M3FN, 8, GEMMJIT_E4M3},
    {"float8_e5m2", Code::Float8_E5M2, 8, GEMMJIT_E5M2},
    {"float8_e4m3fnuz", Code::Float8_E4M3FNUZ, 8, GEMMJIT_E4M3_FNUZ},
    {"float8_e5m2fnuz", Code::Float8_E5M2FNUZ, 8, GEMMJIT_E5M2_FNUZ},
    {"float8_e8m0fnu", Code::Float8_E8M0FNU, 8, GEMMJIT_E8M0},
    {"complex64", Code::Complex, 64, GEMMJIT_C32},
    {"complex128", Code::Complex, 128, GEMMJIT_C64},
}};

gemmjit_type type_of(const std::string& name, nb::dlpack::dtype dtype) {
  for (const Dtype& known : dtypes) {
    if (dtype == nb::dlpack::dtype{static_cast<uint8_t>(known.code), static_cast<uint8_t>(known.bits), 1}) {
      return known.type;
    }
  }
  constexpr std::array kinds{"int", "uint", "float", "opaque", "bfloat", "complex", "bool"};
  std::string message = name + " has the dtype " + (dtype.code < kinds.size() ? kinds.at(dtype.code) : "float") +
                        std::to_string(dtype.bits) + ", which is none of";
  for (const Dtype& known : dtypes) message += std::string(" ") + known.name;
  throw nb::type_error(message.c_str());
}

// The capsule is only looked into, and so still frees itself. The caller keeps the array alive.
Array array_of(const std::string& name, nb::handle capsule) {
  const auto* x = static_cast<const nb::dlpack::dltensor*>(PyCapsule_GetPointer(capsule.ptr(), "dltensor"));
  if (x == nullptr) throw nb::python_error();
  const int place = x->device.device_type;
  if (place != nb::device::cuda::value && place != nb::device::cuda_managed::value &&
      place != nb::device::rocm::value) {
    throw std::invalid_argument(name + " is not on a CUDA or ROCm device");
  }
  const int64_t bytes = x->dtype.bits / 8;
  Array array{static_cast<char*>(x->data) + x->byte_offset, type_of(name, x->dtype), bytes, x->device.device_id,
              std::vector<Axis>(x->ndim)};
  int64_t packed = 1;
  for (int i = x->ndim - 1; i >= 0; packed *= x->shape[i--]) {
    // CuPy gets a stride by an unsigned division of bytes. Going back to bytes restores the sign of a negative one.
    const auto stride = static_cast<uint64_t>(x->strides != nullptr ? x->strides[i] : packed);
    array.axes[i] = {x->shape[i], static_cast<int64_t>(stride * bytes) / bytes};
  }
  return array;
}

#define GEMMJIT_NAME(name, ...) #name,
#define GEMMJIT_ACTIVATION_NAMES GEMMJIT_ACTIVATION_LIST(GEMMJIT_NAME)

// The values of the C header's enums are the places of their names in `known`.
int32_t value_of(const char* what, std::string_view name, std::initializer_list<std::string_view> known) {
  const auto* found = std::ranges::find(known, name);
  if (found != known.end()) return static_cast<int32_t>(found - known.begin());
  std::string message = std::string(what) + " is '" + std::string(name) + "', which is none of";
  for (const std::string_view one : known) message.append(" ").append(one);
  throw std::invalid_argument(message);
}

// Made at its first use, so that a program can set the environment after the import. It is never destroyed, since a
// daemon thread may be in a call at exit.
const Context& context() {
  static const Context* const made = new Context;
  return *made;
}

using Quantisation = std::tuple<std::optional<std::string_view>, int32_t, int32_t, int32_t, int32_t>;

void take_auxiliary(Auxiliary& aux, nb::handle arrays, const Quantisation& quantisation) {
  for (size_t role = 0; role < Auxiliary::count; ++role) {
    if (const nb::object x = arrays[role]; !x.is_none()) aux.arrays.at(role) = array_of(Auxiliary::names.at(role), x);
  }
  const auto& [format, width_a, depth_a, width_b, depth_b] = quantisation;
  aux.format =
      value_of("format", format.value_or("none"), {"none", "gptq", "gptq_v2", "awq", "packed", "mxfp4", "nvfp4"});
  aux.block_a = {width_a, depth_a};
  aux.block_b = {width_b, depth_b};
}

void make_product(Product* product, nb::handle a, nb::handle b, nb::handle bias, nb::handle up, bool linear,
                  std::optional<std::string_view> gate, nb::handle auxiliary, nb::handle quantisation) {
  const auto if_given = [](const char* name, nb::handle x) {
    return x.is_none() ? std::nullopt : std::optional(array_of(name, x));
  };
  Operands x{array_of(linear ? "x" : "a", a), array_of(linear ? "weight" : "b", b), if_given("bias", bias),
             if_given("weight", up)};
  if (!auxiliary.is_none()) take_auxiliary(x.aux, auxiliary, nb::cast<Quantisation>(quantisation));
  new (product) Product(std::move(x), linear,
                        value_of("gate", gate.value_or("none"), {"none", "halves", "interleaved", "separate"}));
}

void add_input(Product& product, const std::string& name, nb::handle x) {
  product.add(name, array_of(name, x), Use::read);
}

void add_output(Product& product, const std::string& name, nb::handle x, bool is_reduced) {
  product.add(name, array_of(name, x), is_reduced ? Use::reduced : Use::stored);
}

const Dtype& dtype_of(const Product& product) { return *std::ranges::find(dtypes, product.type(), &Dtype::type); }

Array packed_result(const Product& product, uintptr_t address) {
  Array array{reinterpret_cast<char*>(address), product.type(), dtype_of(product).bits / 8, product.device(),
              std::vector<Axis>(product.shape().size())};
  int64_t stride = 1;
  for (size_t i = array.axes.size(); i-- > 0; stride *= array.axes[i].size)
    array.axes[i] = {product.shape()[i], stride};
  return array;
}

nb::tuple shape_of(const Product& product) {
  nb::list sizes;
  for (const int64_t size : product.shape()) sizes.append(size);
  return nb::tuple(sizes);
}

void run(Product& product, nb::handle out, uintptr_t stream, std::optional<std::string_view> activation,
         const std::optional<std::string>& epilogue, std::string_view precision, bool batch_invariant) {
  const Problem problem{
      .activation = value_of("activation", activation.value_or("none"), {GEMMJIT_ACTIVATION_NAMES}),
      .precision = value_of("precision", precision == "auto" ? "standard" : precision, {"standard", "strict", "tf32"}),
      .batch_invariant = batch_invariant ? 1 : 0,
      .epilogue = epilogue ? epilogue->c_str() : nullptr};
  Array result =
      nb::isinstance<nb::int_>(out) ? packed_result(product, nb::cast<uintptr_t>(out)) : array_of("out", out);
  const nb::gil_scoped_release others_may_run;  // a first call waits for a compile
  product.run(context(), std::move(result), problem, reinterpret_cast<void*>(stream));
}

nb::dict counters() {
  const Counters totals = context().counters();
  nb::dict named;
  named["calls"] = totals.calls;
  named["hits"] = totals.hits;
  named["compiles"] = totals.compiles;
  named["disk_hits"] = totals.disk_hits;
  named["wait_ns"] = totals.wait_ns;
  return named;
}

// What the caller got wrong is one of Python's own exceptions, and the rest a gemmjit.Error.
void translate(const std::exception_ptr& thrown, void* own_exception) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    auto* kind = static_cast<PyObject*>(own_exception);
    if (error.status() == GEMMJIT_INVALID_ARGUMENT) kind = PyExc_ValueError;
    if (error.status() == GEMMJIT_UNSUPPORTED) kind = PyExc_TypeError;
    if (error.status() == GEMMJIT_OUT_OF_MEMORY) kind = PyExc_MemoryError;
    PyErr_SetString(kind, error.what());
  }
}

void define(nb::module_& module) {
  const nb::handle error = PyErr_NewExceptionWithDoc(
      "gemmjit.Error", "A failure of the compiler, the GPU, the cache or the command.", PyExc_RuntimeError, nullptr);
  module.attr("Error") = error;
  nb::register_exception_translator(translate, error.ptr());
  module.attr("version") = gemmjit_version();
  module.attr("activations") = std::vector<std::string_view>{GEMMJIT_ACTIVATION_NAMES};
  module.def("counters", counters);
  module.def("parse", parse);
  module.def(
      "wait", [] { context().wait(); }, nb::call_guard<nb::gil_scoped_release>());
  nb::class_<Product>(module, "Product")
      .def("__init__", make_product, nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none(), nb::arg(),
           nb::arg().none(), nb::arg().none(), nb::arg().none())
      .def("add_input", add_input)
      .def("add_output", add_output)
      .def("set_complex", &Product::set_complex)
      .def("check_out", [](const Product& p, nb::handle out) { p.check_out(array_of("out", out)); })
      .def_prop_ro("is_complex", [](const Product& p) { return p.type() >= GEMMJIT_C32; })
      .def_prop_ro("shape", shape_of)
      .def_prop_ro("dtype", [](const Product& p) { return dtype_of(p).name; })
      .def_prop_ro("device", &Product::device)
      .def_prop_ro("unfit", &Product::unfit)
      .def("run", run, nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none(), nb::arg(), nb::arg());
}

}  // namespace
}  // namespace gemmjit::python

NB_MODULE(_native, module) { gemmjit::python::define(module); }
