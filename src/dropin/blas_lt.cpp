// The entry points of cuBLASLt and hipBLASLt. A descriptor is read as the program builds it: hipBLASLt cannot be asked
// for most of it, and only so does an attribute from a later release come to light.
#include <array>
#include <tuple>

#include "src/dropin/descriptors.hpp"
#include "src/dropin/entry_points.hpp"
#include "src/dropin/product.hpp"
#include "src/dropin/real.hpp"
#include "src/dropin/request.hpp"

namespace gemmjit::dropin {

GEMMJIT_CUBLAS_LT_FUNCTIONS(GEMMJIT_DECLARE)
GEMMJIT_HIPBLAS_LT_FUNCTIONS(GEMMJIT_DECLARE)

namespace {

struct Layout {
  gemmjit_type type;
  int64_t rows, columns, ld;
  int64_t batch = 1;
  int64_t stride = 0;
  int batch_mode = lt_strided;
  gemmjit_layout order = GEMMJIT_COLUMN_MAJOR;
  Extras extras;

  void set(Vendor vendor, int code, Value value) {
    switch (const Attribute attribute = decode(layout_attributes(vendor), code, Attribute::other)) {
      case Attribute::type:
        type = data_type(value.number());
        break;
      case Attribute::order:
        order = decode<gemmjit_layout>(lt_orders, value.number(), unknown);
        break;
      case Attribute::rows:
        rows = value.bits;
        break;
      case Attribute::columns:
        columns = value.bits;
        break;
      case Attribute::ld:
        ld = value.bits;
        break;
      case Attribute::batch:
        batch = value.number();
        break;
      case Attribute::stride:
        stride = value.bits;
        break;
      case Attribute::batch_mode:
        batch_mode = value.number();
        break;
      default:
        extras.set(code, attribute, value);
    }
  }
};

struct Operand {
  In pointer;
  std::optional<Layout> layout;
  Operand(In memory, void* descriptor) : pointer(memory), layout(Descriptors<Layout>::state_of(descriptor)) {}
  [[nodiscard]] Matrix matrix() const {
    return {pointer, layout->type, layout->ld, layout->batch_mode == lt_strided ? layout->stride : 0};
  }

  // The rows and columns of op(X).
  [[nodiscard]] std::pair<int64_t, int64_t> shape(gemmjit_op op = GEMMJIT_OP_N) const {
    return op != GEMMJIT_OP_N ? std::pair(layout->columns, layout->rows) : std::pair(layout->rows, layout->columns);
  }
};

Outcome read_matrices(Vendor vendor, const Product& product, const std::array<Operand, 4>& operands, Request& r) {
  const auto& [a, b, c, d] = operands;
  std::tie(r.m, r.n) = d.shape();
  r.k = a.shape(product.op_a).second;
  r.batch = d.layout->batch;
  // The manual does not say whether a lone matrix is then given by an array too.
  r.pointers = d.layout->batch_mode == lt_arrays && r.batch > 1;
  for (const Operand& operand : operands) {
    const Layout& layout = *operand.layout;
    if (layout.extras.any() || layout.order == unknown || layout.batch != r.batch) return Outcome::layout;
    if (layout.batch_mode != (r.pointers ? lt_arrays : lt_strided)) return Outcome::layout;
    // Some releases of hipBLASLt take the order and ignore it.
    if (vendor == Vendor::amd && layout.order != GEMMJIT_COLUMN_MAJOR) return Outcome::layout;
  }
  if (c.layout->order != d.layout->order) return Outcome::layout;
  if (a.shape(product.op_a).first != r.m || b.shape(product.op_b) != std::pair(r.k, r.n) || c.shape() != d.shape() ||
      product.op_a == unknown || product.op_b == unknown) {
    return Outcome::empty_or_invalid;
  }
  // A matrix in the other order is its own transpose.
  constexpr std::array turned{GEMMJIT_OP_T, GEMMJIT_OP_N, GEMMJIT_OP_CONJUGATE};
  r.layout = d.layout->order;
  r.op_a = a.layout->order == r.layout ? product.op_a : turned.at(product.op_a);
  r.op_b = b.layout->order == r.layout ? product.op_b : turned.at(product.op_b);
  r.a = a.matrix();
  r.b = b.matrix();
  r.c = c.matrix();
  r.d = d.matrix();
  return Outcome::served;
}

Request describe(Vendor vendor, void* descriptor, const std::array<Operand, 4>& operands, Request request) {
  const std::optional<Product> product = Descriptors<Product>::state_of(descriptor);
  const auto is_seen = [](const Operand& operand) { return operand.layout.has_value(); };
  if (!product || !std::ranges::all_of(operands, is_seen)) return {.declined = Outcome::unseen_descriptor};
  request.declined = read_matrices(vendor, *product, operands, request);
  if (request.declined == Outcome::served) request.declined = read_product(vendor, *product, request);
  return request;
}

DescriptorBytes descriptor_bytes(Vendor vendor, Site site) {
  static constinit Real<LtVersion> version("cublasLtGetVersion");
  return vendor == Vendor::amd ? hipblas_descriptor_bytes : cublas_descriptor_bytes(version(site));
}

}  // namespace

#define GEMMJIT_DEFINE_LT(lt, vendor)                                                                                  \
  int lt##MatrixLayoutCreate(void** layout, int type, uint64_t rows, uint64_t columns, int64_t ld) {                   \
    GEMMJIT_INTERPOSE(lt##MatrixLayoutCreate);                                                                         \
    const int status = real(site, layout, type, rows, columns, ld);                                                    \
    const Layout state{data_type(type), static_cast<int64_t>(rows), static_cast<int64_t>(columns), ld};                \
    if (status == 0) Descriptors<Layout>::remember(*layout, descriptor_bytes(vendor, site).layout, state);             \
    return status;                                                                                                     \
  }                                                                                                                    \
                                                                                                                       \
  int lt##MatrixLayoutSetAttribute(void* layout, int code, In bytes, size_t size) {                                    \
    GEMMJIT_INTERPOSE(lt##MatrixLayoutSetAttribute);                                                                   \
    return Descriptors<Layout>::change(                                                                                \
        layout, [&] { return real(site, layout, code, bytes, size); },                                                 \
        [&](Layout& state) {                                                                                           \
          state.set(vendor, code, {bytes, size});                                                                      \
        });                                                                                                            \
  }                                                                                                                    \
                                                                                                                       \
  int lt##MatrixLayoutDestroy(void* layout) {                                                                          \
    GEMMJIT_INTERPOSE(lt##MatrixLayoutDestroy);                                                                        \
    Descriptors<Layout>::forget(layout);                                                                               \
    return real(site, layout);                                                                                         \
  }                                                                                                                    \
                                                                                                                       \
  int lt##MatmulDescCreate(void** product, int compute, int scalar_type) {                                             \
    GEMMJIT_INTERPOSE(lt##MatmulDescCreate);                                                                           \
    const int status = real(site, product, compute, scalar_type);                                                      \
    const Product state{compute_type(vendor, compute), data_type(scalar_type)};                                        \
    if (status == 0) Descriptors<Product>::remember(*product, descriptor_bytes(vendor, site).product, state);          \
    return status;                                                                                                     \
  }                                                                                                                    \
                                                                                                                       \
  int lt##MatmulDescSetAttribute(void* product, int code, In bytes, size_t size) {                                     \
    GEMMJIT_INTERPOSE(lt##MatmulDescSetAttribute);                                                                     \
    return Descriptors<Product>::change(                                                                               \
        product, [&] { return real(site, product, code, bytes, size); },                                               \
        [&](Product& state) {                                                                                          \
          state.set(vendor, code, {bytes, size});                                                                      \
        });                                                                                                            \
  }                                                                                                                    \
                                                                                                                       \
  int lt##MatmulDescDestroy(void* product) {                                                                           \
    GEMMJIT_INTERPOSE(lt##MatmulDescDestroy);                                                                          \
    Descriptors<Product>::forget(product);                                                                             \
    return real(site, product);                                                                                        \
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
  Descriptors<Product>::forget(to);
  return real(site, from, to);
}

}  // namespace gemmjit::dropin
