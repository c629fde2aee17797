#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "jit/quantised.hpp"
#include "tools/bench/blas_library.hpp"
#include "tools/bench/lt_dialect.hpp"
#include "tools/bench/peer.hpp"

namespace gemmjit {
namespace {

constexpr int heuristics = 8;

// What the routines of one problem share.
struct Product {
  Problem problem;
  Owned operation, a, b, c, d;
  alignas(16) std::array<char, heuristics * cublas_lt.result_bytes> results{};
};

uint32_t alignment_of(const void* pointer, const Operand& operand) {
  const uint64_t bits = reinterpret_cast<uintptr_t>(pointer) | (operand.align < 16 ? operand.align : 256);
  return static_cast<uint32_t>(bits & ~(bits - 1));
}

bool can_say(const Problem& p) {
  const bool scaled = p.scale_a.exists() || p.scale_b.exists();
  const bool has_activation =
      p.activation == Activation::none || p.activation == Activation::relu || p.activation == Activation::gelu;
  return !p.epilogue && p.bias.span != Span::column && has_activation && (!scaled || is_fp8(p.a.type));
}

class BlasLt : public PeerLibrary {
 public:
  BlasLt(Rig& rig, void* workspace)
      : vendor_(rig.target().vendor),
        units_(rig.target().units),
        dialect_(vendor_ == Vendor::amd ? hipblas_lt : cublas_lt),
        library_(vendor_, dialect_.stem),
        handle_(create("")),
        stream_(rig.stream()),
        workspace_(workspace) {}

  [[nodiscard]] std::string name() const override {
    if (vendor_ == Vendor::nvidia) {
      const size_t v = library_.function<size_t>("cublasLtGetVersion")();
      return fmt::format("{} {}.{}.{}", dialect_.name, v / 10000, v / 100 % 100, v % 100);
    }
    int v = 0;
    call("GetVersion", handle_.get(), &v);
    return fmt::format("{} {}.{}.{}", dialect_.name, v / 100000, v / 100 % 1000, v % 100);
  }

  std::vector<Routine> routines(const Problem& p, const kernel::Arguments& first) override {
    if (!can_say(p) || (has_block_scales(p) && vendor_ == Vendor::amd)) return {};
    const auto product = std::make_shared<Product>(
        Product{p, operation(p), layout(p.a, extent_a(p), p.batch), layout(p.b, extent_b(p), p.batch),
                layout(p.c, extent_d(p), p.batch), layout(p.d, extent_d(p), p.batch)});
    point(*product, first);
    int found = 0;
    call("MatmulAlgoGetHeuristic", handle_.get(), product->operation.get(), product->a.get(), product->b.get(),
         product->c.get(), product->d.get(), preference(p, first).get(), heuristics, product->results.data(), &found);
    std::vector<Routine> all;
    all.reserve(found);
    for (int i = 0; i < found; ++i) {
      all.emplace_back([this, product, i](const kernel::Arguments& arguments) { multiply(*product, i, arguments); });
    }
    return all;
  }

 private:
  template <typename... Arguments>
  void call(std::string_view function, Arguments... arguments) const {
    library_.call(fmt::format("{}{}", dialect_.prefix, function), arguments...);
  }

  template <typename... Arguments>
  [[nodiscard]] Owned create(std::string_view kind, Arguments... arguments) const {
    void* made = nullptr;
    call(fmt::format("{}Create", kind), &made, arguments...);
    return {made, library_.function<int, void*>(fmt::format("{}{}Destroy", dialect_.prefix, kind))};
  }

  template <typename Value>
  void set(std::string_view kind, const Owned& of, int attribute, Value value) const {
    call(fmt::format("{}SetAttribute", kind), of.get(), attribute, static_cast<const void*>(&value), sizeof(Value));
  }

  [[nodiscard]] Owned layout(const Operand& operand, Extent extent, int64_t batch) const {
    Owned made = create("MatrixLayout", data_type_code(operand.type), extent.rows, extent.columns, operand.ld);
    if (batch > 1) {
      set("MatrixLayout", made, dialect_.batch_count, static_cast<int32_t>(batch));
      set("MatrixLayout", made, dialect_.batch_stride, operand.stride);
    }
    return made;
  }

  [[nodiscard]] Owned operation(const Problem& p) const {
    Owned made = create("MatmulDesc", compute_type_code(vendor_, p), data_type_code(accumulator(p)));
    set("MatmulDesc", made, dialect_.trans_a, operation_code(vendor_, p.trans_a, p.conj_a));
    set("MatmulDesc", made, dialect_.trans_b, operation_code(vendor_, p.trans_b, p.conj_b));
    if (vendor_ == Vendor::nvidia && p.units != 0 && p.units < units_)
      set("MatmulDesc", made, lt_sm_count_target, static_cast<int32_t>(p.units));
    const unsigned fused = (p.bias.exists() ? lt_bias : 0) | (p.activation == Activation::relu ? lt_relu : 0) |
                           (p.activation == Activation::gelu ? lt_gelu : 0);
    set("MatmulDesc", made, dialect_.epilogue, std::max(fused, lt_no_epilogue));
    if (p.bias.exists()) set("MatmulDesc", made, dialect_.bias_type, data_type_code(p.bias.type));
    if (p.scale_a.span == Span::row) set("MatmulDesc", made, dialect_.scale_mode_a, lt_vector_scale);
    if (p.scale_b.span == Span::column) set("MatmulDesc", made, dialect_.scale_mode_b, lt_vector_scale);
    for (const auto& [scale, mode] :
         {std::pair{p.scale_a, dialect_.scale_mode_a}, {p.scale_b, dialect_.scale_mode_b}}) {
      if (is_blocked(scale)) set("MatmulDesc", made, mode, scale.block.rows == 1 ? lt_line_scale : lt_square_scale);
    }
    return made;
  }

  [[nodiscard]] Owned preference(const Problem& p, const kernel::Arguments& x) const {
    Owned made = create("MatmulPreference");
    set("MatmulPreference", made, dialect_.workspace_bytes, uint64_t{peer_workspace_bytes});
    if (dialect_.alignment_a < 0) return made;
    int attribute = dialect_.alignment_a;
    for (const uint32_t alignment :
         {alignment_of(x.a, p.a), alignment_of(x.b, p.b), alignment_of(x.c, p.c), alignment_of(x.d, p.d)}) {
      set("MatmulPreference", made, attribute++, alignment);
    }
    return made;
  }

  // The epilogue's pointers are attributes of the operation.
  void point(const Product& product, const kernel::Arguments& x) const {
    if (x.bias != nullptr) set("MatmulDesc", product.operation, dialect_.bias_pointer, x.bias);
    if (x.scale_a != nullptr) set("MatmulDesc", product.operation, dialect_.scale_a, x.scale_a);
    if (x.scale_b != nullptr) set("MatmulDesc", product.operation, dialect_.scale_b, x.scale_b);
  }

  void multiply(const Product& product, int heuristic, const kernel::Arguments& x) const {
    const TypedScalar alpha(alpha_of(x, accumulator(product.problem)), accumulator(product.problem));
    const TypedScalar beta(beta_of(x, accumulator(product.problem)), accumulator(product.problem));
    point(product, x);
    call("Matmul", handle_.get(), product.operation.get(), alpha.pointer(), x.a, product.a.get(), x.b, product.b.get(),
         beta.pointer(), x.c, product.c.get(), x.d, product.d.get(),
         &product.results.at(heuristic * dialect_.result_bytes), workspace_, size_t{peer_workspace_bytes}, stream_);
  }

  Vendor vendor_;
  int units_;
  const LtDialect& dialect_;
  BlasLibrary library_;
  Owned handle_;
  Stream stream_;
  void* workspace_;
};

}  // namespace

std::unique_ptr<PeerLibrary> open_blas_lt(Rig& rig, void* workspace) {
  return std::make_unique<BlasLt>(rig, workspace);
}

}  // namespace gemmjit
