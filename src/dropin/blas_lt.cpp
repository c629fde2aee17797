// The entry points of cuBLASLt and hipBLASLt. A descriptor is read as the program builds it: hipBLASLt cannot be asked
// for most of it, and only so does an attribute from a later release come to light.
#include <array>
#include <tuple>

#include "src/dropin/descriptors.hpp"
#include "src/dropin/entry_points.hpp"
#include "src/dropin/real.hpp"
#include "src/dropin/request.hpp"

namespace gemmjit::dropin {

GEMMJIT_CUBLAS_LT_FUNCTIONS(GEMMJIT_DECLARE)
GEMMJIT_HIPBLAS_LT_FUNCTIONS(GEMMJIT_DECLARE)

namespace {

struct Operand {
  Operand(In memory, void* handle) : Operand(memory, Descriptor::of(handle)) {}
  Operand(In memory, const Descriptor& layout)
      : is_known(layout.is_known()),
        batch_mode(layout.number(Attribute::batch_mode)),
        matrix{memory, data_type(layout.number(Attribute::type)), layout[Attribute::ld],
               batch_mode == lt_strided ? layout[Attribute::stride] : 0},
        order(layout.has_extras() ? unknown
                                  : decode<gemmjit_layout>(lt_orders, layout.number(Attribute::order), unknown)),
        rows(layout[Attribute::rows]),
        columns(layout[Attribute::columns]),
        batch(layout.number(Attribute::batch)) {}

  // The rows and columns of op(X).
  [[nodiscard]] std::pair<int64_t, int64_t> shape(gemmjit_op op = GEMMJIT_OP_N) const {
    return op != GEMMJIT_OP_N ? std::pair(columns, rows) : std::pair(rows, columns);
  }

  bool is_known;
  int batch_mode;
  Matrix matrix;
  gemmjit_layout order;  // unknown for any layout that gemmjit lacks
  int64_t rows, columns, batch;
};

Outcome read_matrices(Vendor vendor, const Descriptor& product, const std::array<Operand, 4>& operands, Request& r) {
  const auto& [a, b, c, d] = operands;
  const gemmjit_op op_a = operation(vendor, product.number(Attribute::op_a));
  const gemmjit_op op_b = operation(vendor, product.number(Attribute::op_b));
  std::tie(r.m, r.n) = d.shape();
  r.k = a.shape(op_a).second;
  r.batch = d.batch;
  // The manual does not say whether a lone matrix is then given by an array too.
  r.pointers = d.batch_mode == lt_arrays && r.batch > 1;
  for (const Operand& operand : operands) {
    if (operand.order == unknown || operand.batch != r.batch) return Outcome::layout;
    if (operand.batch_mode != (r.pointers ? lt_arrays : lt_strided)) return Outcome::layout;
    // Some releases of hipBLASLt take the order and ignore it.
    if (vendor == Vendor::amd && operand.order != GEMMJIT_COLUMN_MAJOR) return Outcome::layout;
  }
  if (c.order != d.order) return Outcome::layout;
  if (a.shape(op_a).first != r.m || b.shape(op_b) != std::pair(r.k, r.n) || c.shape() != d.shape() || op_a == unknown ||
      op_b == unknown) {
    return Outcome::empty_or_invalid;
  }
  // A matrix in the other order is its own transpose.
  constexpr std::array turned{GEMMJIT_OP_T, GEMMJIT_OP_N, GEMMJIT_OP_CONJUGATE};
  r.layout = d.order;
  r.op_a = a.order == r.layout ? op_a : turned.at(op_a);
  r.op_b = b.order == r.layout ? op_b : turned.at(op_b);
  std::tie(r.a, r.b, r.c, r.d) = std::tie(a.matrix, b.matrix, c.matrix, d.matrix);
  return Outcome::served;
}

Request describe(Vendor vendor, void* descriptor, const std::array<Operand, 4>& operands, Request request) {
  const Descriptor product = Descriptor::of(descriptor);
  if (!product.is_known() || !std::ranges::all_of(operands, &Operand::is_known))
    return {.declined = Outcome::unseen_descriptor};
  request.declined = read_matrices(vendor, product, operands, request);
  if (request.declined == Outcome::served) request.declined = read_product(vendor, product, request);
  return request;
}

Descriptor new_layout(int code, int64_t height, int64_t width, int64_t step) {
  using enum Attribute;
  return {{type, code}, {rows, height}, {columns, width}, {ld, step}, {batch, 1}};
}

Descriptor new_product(Vendor vendor, int compute_code, int scalar_code) {
  using enum Attribute;
  const int none = untransposed(vendor);
  const int usual = lt_default_type(vendor);
  return {{compute, compute_code}, {scalar_type, scalar_code},     {op_a, none}, {op_b, none}, {bias_type, usual},
          {aux_type, usual},       {epilogue, lt_default_epilogue}};
}

DescriptorBytes descriptor_bytes(Vendor vendor, Site site) {
  static constinit Real<LtVersion> version("cublasLtGetVersion");
  return vendor == Vendor::amd ? hipblas_descriptor_bytes : cublas_descriptor_bytes(version(site));
}

}  // namespace

#define GEMMJIT_DEFINE_DESCRIPTOR(kind, codes)                                 \
  int kind##SetAttribute(void* descriptor, int code, In bytes, size_t size) {  \
    GEMMJIT_INTERPOSE(kind##SetAttribute);                                     \
    return Descriptor::change(                                                 \
        descriptor, [&] { return real(site, descriptor, code, bytes, size); }, \
        [&](Descriptor& known) { known.set(codes, code, bytes, size); });      \
  }                                                                            \
                                                                               \
  int kind##Destroy(void* descriptor) {                                        \
    GEMMJIT_INTERPOSE(kind##Destroy);                                          \
    Descriptor::forget(descriptor);                                            \
    return real(site, descriptor);                                             \
  }

#define GEMMJIT_DEFINE_LT(lt, vendor)                                                                                  \
  GEMMJIT_DEFINE_DESCRIPTOR(lt##MatrixLayout, layout_attributes(vendor))                                               \
  GEMMJIT_DEFINE_DESCRIPTOR(lt##MatmulDesc, product_attributes(vendor))                                                \
                                                                                                                       \
  int lt##MatrixLayoutCreate(void** layout, int type, uint64_t rows, uint64_t columns, int64_t ld) {                   \
    GEMMJIT_INTERPOSE(lt##MatrixLayoutCreate);                                                                         \
    const int status = real(site, layout, type, rows, columns, ld);                                                    \
    if (status == 0) new_layout(type, rows, columns, ld).remember(*layout, descriptor_bytes(vendor, site).layout);     \
    return status;                                                                                                     \
  }                                                                                                                    \
                                                                                                                       \
  int lt##MatmulDescCreate(void** product, int compute, int scalar) {                                                  \
    GEMMJIT_INTERPOSE(lt##MatmulDescCreate);                                                                           \
    const int status = real(site, product, compute, scalar);                                                           \
    if (status == 0) new_product(vendor, compute, scalar).remember(*product, descriptor_bytes(vendor, site).product);  \
    return status;                                                                                                     \
  }                                                                                                                    \
                                                                                                                       \
  int lt##Matmul(void* handle, void* product, In alpha, In a, void* a_layout, In b, void* b_layout, In beta, In c,     \
                 void* c_layout, void* d, void* d_layout, In algorithm, void* workspace, size_t bytes, void* stream) { \
    GEMMJIT_INTERPOSE(lt##Matmul);                                                                                     \
    const auto read = [&] {                                                                                            \
      if (handle == nullptr) return Request{.declined = Outcome::empty_or_invalid};                                    \
      return describe(vendor, product, {{{a, a_layout}, {b, b_layout}, {c, c_layout}, {d, d_layout}}},                 \
                      {.alpha = alpha, .beta = beta, .stream = stream, .workspace = {workspace, bytes}});              \
    };                                                                                                                 \
    return serve_or_pass_on(vendor, read, [&] {                                                                        \
      return real(site, handle, product, alpha, a, a_layout, b, b_layout, beta, c, c_layout, d, d_layout, algorithm,   \
                  workspace, bytes, stream);                                                                           \
    });                                                                                                                \
  }

GEMMJIT_DEFINE_LT(cublasLt, Vendor::nvidia)
GEMMJIT_DEFINE_LT(hipblasLt, Vendor::amd)

// This is hipblaslt_ext::copyMatmul. Which attributes it copies differs between releases.
int _ZN13hipblaslt_ext10copyMatmulEP27hipblasLtMatmulDescOpaque_tS1_(void* from, void* to) {
  GEMMJIT_INTERPOSE(_ZN13hipblaslt_ext10copyMatmulEP27hipblasLtMatmulDescOpaque_tS1_);
  Descriptor::forget(to);
  return real(site, from, to);
}

}  // namespace gemmjit::dropin
