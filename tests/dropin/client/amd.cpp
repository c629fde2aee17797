// rocBLAS and hipBLASLt calls under `gemmjit run`, in the simulator. run_test.cpp starts each suite with its options.
#include "../fake/blas.hpp"
#include "client.hpp"
#include "jit/planner.hpp"
#include "jit/problem_text.hpp"
#include "src/dropin/entry_points.hpp"
#include "src/supply/kernel_supply.hpp"

namespace gemmjit::dropin {
GEMMJIT_CUBLAS_FUNCTIONS(GEMMJIT_DECLARE)
GEMMJIT_CUBLAS_LT_FUNCTIONS(GEMMJIT_DECLARE)
GEMMJIT_ROCBLAS_FUNCTIONS(GEMMJIT_DECLARE)
GEMMJIT_LT_FUNCTIONS(GEMMJIT_DECLARE, hipblasLt)
}  // namespace gemmjit::dropin

// As hipBLASLt declares it, so that the compiler spells its name.
struct hipblasLtMatmulDescOpaque_t;
namespace hipblaslt_ext {
__attribute__((visibility("default"))) int copyMatmul(hipblasLtMatmulDescOpaque_t* src,
                                                      hipblasLtMatmulDescOpaque_t* dst);
}

namespace gemmjit::testing {
namespace {

using namespace dropin;

enum { op_n = 111, op_t = 112, op_c = 113, f32_r = 151, f16_c = 153, f32_c = 154, bf16_r = 168 };
enum { r_32f = 0, r_16bf = 14, r_8f_e4m3_fnuz = 1000, compute_32f = 2, compute_32f_pedantic = 3, compute_as_f16 = 4 };

void* const handle = &fake_blas;

// One for the process, since the drop-in keeps the simulated GPU that it has seen.
Rig& rig() {
  static Rig shared;
  fake_blas = {};
  return shared;
}

int sgemm(const Gemm& gemm, const void* alpha = &two, const void* beta = &minus_three) {
  const gemmjit_problem& p = gemm.problem;
  const gemmjit_arguments& x = gemm.arguments;
  return rocblas_sgemm_64(handle, op_t, op_n, p.m, p.n, p.k, alpha, x.a, p.lda, x.b, p.ldb, beta, x.d, p.ldd);
}

// Calls a function with arguments that no GEMM has, and checks that they reach the library, and its status us.
template <typename Result, typename... Parameters>
void check_passes_on(Result (*function)(Parameters...), const std::string& name) {
  using Signature = Result(Parameters...);
  if (std::is_same_v<Signature, GetStream> || std::is_same_v<Signature, GetSetting> || std::is_same_v<Result, bool>)
    return;
  CAPTURE(name);
  fake_blas = {.status = 42};
  [&]<size_t... index>(std::index_sequence<index...>) {
    CHECK(int{function(Parameters(-1 - int64_t{index})...)} == 42);
  }
  (std::index_sequence_for<Parameters...>());
  CHECK(fake_blas.called == name);
  for (int i = 0; i < int{sizeof...(Parameters)}; ++i) CHECK(static_cast<int>(fake_blas.arguments[i]) == -1 - i);
}

// A bf16 product with an f32 D apart from C, through hipBLASLt.
class LtCall {
 public:
  enum { batch_count = 0, batch_stride = 1, order = 3 };
  enum {
    trans_a = 0,
    epilogue = 2,
    bias = 3,
    scale_a = 5,
    scale_b = 6,
    scale_d = 8,
    pointer_mode = 13,
    amax_d = 14,
    from_a_later_release = 40
  };

  explicit LtCall(const Gemm& gemm, int compute = compute_32f) : gemm_(gemm) {
    const gemmjit_problem& p = gemm.problem;
    const int input = p.a_type == GEMMJIT_BF16 ? r_16bf : p.a_type == GEMMJIT_E4M3_FNUZ ? r_8f_e4m3_fnuz : r_32f;
    hipblasLtMatmulDescCreate(&product, compute, r_32f);
    hipblasLtMatrixLayoutCreate(&layouts[0], input, p.k, p.m, p.lda);
    hipblasLtMatrixLayoutCreate(&layouts[1], input, p.k, p.n, p.ldb);
    hipblasLtMatrixLayoutCreate(&layouts[2], r_32f, p.m, p.n, p.ldc);
    hipblasLtMatrixLayoutCreate(&layouts[3], r_32f, p.m, p.n, p.ldd);
    set(trans_a, int{op_t});
    const std::array strides{p.stride_a, p.stride_b, p.stride_c, p.stride_d};
    for (int i = 0; i < 4 * p.batched; ++i) {
      set_layout(i, batch_count, static_cast<int>(p.batch));
      set_layout(i, batch_stride, strides[i]);
    }
  }

  template <typename T>
  void set(int attribute, T value) {
    hipblasLtMatmulDescSetAttribute(product, attribute, &value, sizeof value);
  }
  template <typename T>
  void set_layout(int index, int attribute, T value) {
    hipblasLtMatrixLayoutSetAttribute(layouts[index], attribute, &value, sizeof value);
  }

  int operator()() const {
    const gemmjit_arguments& x = gemm_.arguments;
    return hipblasLtMatmul(handle, product, &two, x.a, layouts[0], x.b, layouts[1], &minus_three, x.c, layouts[2], x.d,
                           layouts[3], nullptr, nullptr, 0, nullptr);
  }

  void* product = nullptr;
  std::array<void*, 4> layouts{};

 private:
  const Gemm& gemm_;
};

}  // namespace

TEST_SUITE("wait") {
  TEST_CASE("every function passes on what it cannot serve, argument for argument") {
#define CHECK_PASSES_ON(Signature, name) check_passes_on(name, #name);
    GEMMJIT_CUBLAS_FUNCTIONS(CHECK_PASSES_ON)
    GEMMJIT_CUBLAS_LT_FUNCTIONS(CHECK_PASSES_ON)
    GEMMJIT_ROCBLAS_FUNCTIONS(CHECK_PASSES_ON)
    GEMMJIT_LT_FUNCTIONS(CHECK_PASSES_ON, hipblasLt)
  }

  TEST_CASE("rocBLAS's typed GEMMs") {
    Scaled one(rig(), padded);
    const gemmjit_arguments& x = one.arguments;
    one.check([&] { return sgemm(one); });
    one.check(
        [&] { return rocblas_sgemm(handle, op_c, op_n, 24, 12, 40, &two, x.a, 44, x.b, 48, &minus_three, x.d, 28); });
    Scaled many(rig(), in_batch(padded));
    const gemmjit_arguments& y = many.arguments;
    many.check([&] {
      return rocblas_sgemm_strided_batched(handle, op_t, op_n, 24, 12, 40, &two, y.a, 44, 1100, y.b, 48, 600,
                                           &minus_three, y.d, 28, 400, 3);
    });
    check_typed<uint16_t>(rig(), half_numbers, half_37, [](auto alpha, auto a, auto b, auto beta, auto c) {
      return rocblas_hgemm(handle, op_n, op_n, 1, 1, 1, alpha, a, 1, b, 1, beta, c, 1);
    });
    check_typed<double>(rig(), double_numbers, 37, [](auto alpha, auto a, auto b, auto beta, auto c) {
      return rocblas_dgemm(handle, op_n, op_n, 1, 1, 1, alpha, a, 1, b, 1, beta, c, 1);
    });
    CHECK(std::string(fake_blas.called).empty());
  }

  TEST_CASE("complex GEMMs: typed, of any types, and through Lt") {
    constexpr int c_32f = 4;
    const auto check = [](const auto& call) {
      check_typed(rig(), complex_numbers<float>, complex_result<float>, {call});
    };
    check([](auto alpha, auto a, auto b, auto beta, auto c) {
      return rocblas_cgemm(handle, op_c, op_n, 1, 1, 1, alpha, a, 1, b, 1, beta, c, 1);
    });
    check([](auto alpha, auto a, auto b, auto beta, auto c) {
      return rocblas_gemm_ex(handle, op_c, op_n, 1, 1, 1, alpha, a, f32_c, 1, b, f32_c, 1, beta, c, f32_c, 1, c, f32_c,
                             1, f32_c, 0, 0, 0);
    });
    check([&](auto alpha, auto a, auto b, auto beta, auto c) {
      void* product = nullptr;
      void* layout = nullptr;
      const int conjugate = op_c;
      hipblasLtMatmulDescCreate(&product, compute_32f, c_32f);
      hipblasLtMatmulDescSetAttribute(product, LtCall::trans_a, &conjugate, sizeof conjugate);
      hipblasLtMatrixLayoutCreate(&layout, c_32f, 1, 1, 1);
      return hipblasLtMatmul(handle, product, alpha, a, layout, b, layout, beta, c, layout, c, layout, nullptr, nullptr,
                             0, nullptr);
    });
  }

  TEST_CASE("rocBLAS's gemm_ex, with D apart from C") {
    Scaled one(rig(), padded, false);
    const auto plain = [&](int type, int algorithm, unsigned flags, int lda = 44) {
      return [=, x = one.arguments] {
        return rocblas_gemm_ex(handle, op_t, op_n, 24, 12, 40, &two, x.a, type, lda, x.b, type, 48, &minus_three, x.c,
                               type, 28, x.d, type, 28, type, algorithm, 0, flags);
      };
    };
    one.check(plain(f32_r, 0, 0));
    CHECK(outcome_of(plain(f16_c, 0, 0)) == Outcome::types);
    CHECK(outcome_of(plain(f32_r, 1, 0)) == Outcome::setting);
    CHECK(outcome_of(plain(f32_r, 0, 4)) == Outcome::setting);
    CHECK(outcome_of(plain(f32_r, 0, 0, 39)) == Outcome::empty_or_invalid);
    CHECK(outcome_of(plain(f32_r, 0, 0, 0)) == Outcome::empty_or_invalid);
    CHECK(one.is_right());

    gemmjit_problem problem = in_batch(padded);
    problem.a_type = GEMMJIT_BF16;
    problem.ldc = 32;
    problem.stride_c = 500;
    Scaled many(rig(), problem, false);
    many.check([x = many.arguments] {
      return rocblas_gemm_strided_batched_ex(handle, op_t, op_n, 24, 12, 40, &two, x.a, bf16_r, 44, 1100, x.b, bf16_r,
                                             48, 600, &minus_three, x.c, f32_r, 32, 500, x.d, f32_r, 28, 400, 3, f32_r,
                                             0, 0, 0);
    });
  }

  TEST_CASE("rocBLAS's batches as arrays of pointers") {
    Scaled typed(rig(), in_batch(padded));
    const Arrays x(rig(), typed);
    typed.check([&] {
      return rocblas_sgemm_batched(handle, op_t, op_n, 24, 12, 40, &two, x.of('A'), 44, x.of('B'), 48, &minus_three,
                                   x.of('D'), 28, 3);
    });
    gemmjit_problem problem = in_batch(padded);
    problem.a_type = GEMMJIT_BF16;
    problem.ldc = 32;
    problem.stride_c = 500;
    Scaled any(rig(), problem, false);
    const Arrays y(rig(), any);
    any.check([&] {
      return rocblas_gemm_batched_ex_64(handle, op_t, op_n, 24, 12, 40, &two, y.of('A'), bf16_r, 44, y.of('B'), bf16_r,
                                        48, &minus_three, y.of('C'), f32_r, 32, y.of('D'), f32_r, 28, 3, f32_r, 0, 0,
                                        0);
    });
    CHECK(contains(read_file(std::getenv("GEMMJIT_LOG")), "batch=3 type=f32 op=TN pointers=1 lda=44"));
  }

  TEST_CASE("the handle's pointer mode, math mode and size query") {
    Scaled gemm(rig(), padded);
    const std::array scalars{two, minus_three};
    const Owned memory = rig().device().allocate(sizeof scalars);
    rig().device().upload(memory.get(), scalars.data(), sizeof scalars, nullptr);
    fake_blas = {.pointer_mode = 1};
    gemm.check([&] { return sgemm(gemm, memory.get(), static_cast<float*>(memory.get()) + 1); });
    fake_blas = {.math_mode = 1};
    gemm.check([&] { return sgemm(gemm); });
    CHECK(contains(read_file(std::getenv("GEMMJIT_LOG")), "precision=tf32"));
    fake_blas = {.is_size_query = true};
    CHECK(outcome_of([&] { return sgemm(gemm); }) == Outcome::setting);
    CHECK(gemm.is_right());
  }

  TEST_CASE("the handle's stream and workspace, in a capture") {
    Device& device = rig().device();
    Scaled gemm(rig(), {.m = 16, .n = 16, .k = 8192, .op_a = GEMMJIT_OP_T, .lda = 8192, .ldb = 8192, .ldd = 16});
    const Owned stream = device.create_stream();
    const Owned workspace = device.allocate(1 << 20);
    fake_blas.stream = gemm.arguments.stream = stream.get();
    const auto uses_workspace = [&] {
      device.fill(workspace.get(), 0x55, 4, stream.get());
      gemm.reset_d();
      const Owned graph =
          device.capture(stream.get(), [&] { CHECK(outcome_of([&] { return sgemm(gemm); }) == Outcome::served); });
      CHECK_FALSE(gemm.is_right());
      device.replay(graph.get(), stream.get());
      CHECK(gemm.is_right());
      uint32_t first = 0;
      device.download(&first, workspace.get(), sizeof first, stream.get());
      return first != 0x55555555;
    };
    CHECK_FALSE(uses_workspace());
    rocblas_set_workspace(handle, workspace.get(), 1 << 20);
    CHECK(uses_workspace());
    rocblas_set_device_memory_size(handle, 0);
    CHECK_FALSE(uses_workspace());
    rocblas_set_workspace(handle, workspace.get(), 1 << 20);
    rocblas_destroy_handle(handle);
    CHECK_FALSE(uses_workspace());
  }

  TEST_CASE("a call is passed on while the device has no memory for scratch, and served when it has") {
    Device& device = rig().device();
    Scaled gemm(rig(), {.m = 16, .n = 16, .k = 8192, .op_a = GEMMJIT_OP_T, .lda = 8192, .ldb = 8192, .ldd = 16});
    const Owned stream = device.create_stream();
    fake_blas.stream = gemm.arguments.stream = stream.get();
    Owned rest = device.allocate(device.free_bytes());
    for (int call = 0; call < 2; ++call) CHECK(outcome_of([&] { return sgemm(gemm); }) == Outcome::no_memory);
    rest.reset();
    gemm.check([&] { return sgemm(gemm); });
  }

  TEST_CASE("a call whose D overlaps A is left to the vendor") {
    Scaled gemm(rig(), padded);
    gemm.check([&] { return sgemm(gemm); });
    gemm.arguments.d = static_cast<float*>(const_cast<void*>(gemm.arguments.a)) + 4;
    CHECK(outcome_of([&] { return sgemm(gemm); }) == Outcome::empty_or_invalid);
  }

  TEST_CASE("hipblasLtMatmul with a batch, a bias and ReLU") {
    gemmjit_problem problem = in_batch(padded);
    problem.a_type = GEMMJIT_BF16;
    problem.ldc = 32;
    problem.bias = GEMMJIT_BIAS_PER_ROW;
    problem.activation = GEMMJIT_RELU;
    Scaled gemm(rig(), problem, false);
    LtCall call(gemm);
    call.set(LtCall::epilogue, 6);
    call.set(LtCall::bias, gemm.arguments.bias);
    gemm.check(call);
    call.set(LtCall::scale_d, gemm.arguments.bias);
    CHECK(outcome_of(call) == Outcome::unsettled);
    call.set(LtCall::scale_d, nullptr);
    gemm.check(call);
  }

  TEST_CASE("hipblasLtMatmul with scaled fp8 operands, and GELU or Swish") {
    struct Operands {
      alignas(16) uint8_t a = 0x40;  // 1
      alignas(16) uint8_t b = 0x48;  // 2
      alignas(16) float c = 0.5;
      alignas(16) float d = 0;
      float scale_a = 0.5;
      float scale_b = 0.25;
    } given;
    Device& device = rig().device();
    const Owned memory = device.allocate(sizeof given);
    auto* const x = static_cast<Operands*>(memory.get());
    Gemm gemm(device, {.m = 1, .n = 1, .k = 1, .lda = 1, .ldb = 1, .ldc = 1, .ldd = 1});
    gemm.problem.a_type = GEMMJIT_E4M3_FNUZ;
    gemm.arguments = {.a = &x->a, .b = &x->b, .c = &x->c, .d = &x->d};
    for (const auto& [epilogue, of_minus_one] : {std::pair{32, -0.158808}, {65536, -0.268941}}) {
      device.upload(x, &given, sizeof given, nullptr);
      LtCall call(gemm);
      call.set(LtCall::epilogue, epilogue);
      call.set(LtCall::scale_a, &x->scale_a);
      call.set(LtCall::scale_b, &x->scale_b);
      CHECK(outcome_of(call) == Outcome::served);
      float found = 0;
      device.download(&found, &x->d, sizeof found, nullptr);
      CHECK(found == doctest::Approx(of_minus_one));
    }
  }

  TEST_CASE("hipblasLtMatmul passes on whatever it does not know") {
    Scaled gemm(rig(), padded, false);
    const auto spoilt = [&](const std::function<void(LtCall&)>& spoil) {
      LtCall call(gemm);
      spoil(call);
      return outcome_of(call);
    };
    gemm.check(LtCall(gemm));
    CHECK(outcome_of(LtCall(gemm, compute_as_f16)) == Outcome::reduced_precision);
    CHECK(spoilt([](LtCall& call) { call.set(LtCall::epilogue, 131072); }) == Outcome::epilogue);
    CHECK(spoilt([](LtCall& call) { call.set(LtCall::pointer_mode, 1); }) == Outcome::epilogue);
    CHECK(spoilt([](LtCall& call) { call.set(LtCall::from_a_later_release, 0); }) == Outcome::epilogue);
    CHECK(spoilt([](LtCall& call) { call.set(LtCall::trans_a, int{op_n}); }) == Outcome::empty_or_invalid);
    CHECK(spoilt([](LtCall& call) { call.set_layout(0, LtCall::order, 1); }) == Outcome::layout);
    CHECK(spoilt([](LtCall& call) { call.set_layout(1, LtCall::batch_count, 2); }) == Outcome::layout);
    CHECK(spoilt([](LtCall& call) { hipblasLtMatrixLayoutDestroy(call.layouts[2]); }) == Outcome::unseen_descriptor);
    CHECK(gemm.is_right());
  }

  TEST_CASE("a descriptor that copyMatmul wrote, or that refused an attribute, is left to hipBLASLt") {
    Scaled gemm(rig(), padded, false);
    LtCall biased(gemm);
    biased.set(LtCall::epilogue, 4);
    biased.set(LtCall::bias, gemm.arguments.c);
    LtCall copy(gemm);
    gemm.check(copy);
    using Opaque = hipblasLtMatmulDescOpaque_t*;
    CHECK(hipblaslt_ext::copyMatmul(static_cast<Opaque>(biased.product), static_cast<Opaque>(copy.product)) == 0);
    CHECK(fake_blas.arguments[0] == reinterpret_cast<int64_t>(biased.product));
    CHECK(fake_blas.arguments[1] == reinterpret_cast<int64_t>(copy.product));
    CHECK(outcome_of(copy) == Outcome::unseen_descriptor);
    copy.set(LtCall::trans_a, int{op_t});
    CHECK(outcome_of(copy) == Outcome::unseen_descriptor);
    CHECK(outcome_of(biased) == Outcome::served);

    fake_blas.status = 3;
    biased.set(LtCall::epilogue, 6);
    fake_blas.status = 0;
    CHECK(outcome_of(biased) == Outcome::unseen_descriptor);
  }

  TEST_CASE("a descriptor whose bytes the program wrote itself is left to cuBLASLt") {
    rig();
    // `spoil` gets the product and the layout. Sizes of 0 keep a call that is understood from being served.
    const auto outcome = [](const std::function<void(FakeDescriptor&, FakeDescriptor&)>& spoil) {
      void* product = nullptr;
      void* layout = nullptr;
      cublasLtMatmulDescCreate(&product, 68, r_32f);
      cublasLtMatrixLayoutCreate(&layout, r_32f, 0, 0, 0);
      spoil(*static_cast<FakeDescriptor*>(product), *static_cast<FakeDescriptor*>(layout));
      const int no_transpose = 0;
      cublasLtMatmulDescSetAttribute(product, 3, &no_transpose, sizeof no_transpose);
      return outcome_of([&] {
        return cublasLtMatmul(handle, product, &two, nullptr, layout, nullptr, layout, &two, nullptr, layout, nullptr,
                              layout, nullptr, nullptr, 0, nullptr);
      });
    };
    CHECK(outcome([](auto&, auto&) {}) == Outcome::empty_or_invalid);
    CHECK(outcome([](auto& product, auto&) { product[31] = 1; }) == Outcome::unseen_descriptor);
    CHECK(outcome([](auto&, auto& layout) { layout[7] = 1; }) == Outcome::unseen_descriptor);
    // What lies past the end of an earlier release's is not the descriptor's.
    fake_blas.cublas_version = 120103;
    CHECK(outcome([](auto& product, auto& layout) { product[23] = layout[8] = 1; }) == Outcome::empty_or_invalid);
    fake_blas.cublas_version = 111103;
    CHECK(outcome([](auto&, auto&) {}) == Outcome::unseen_descriptor);
  }

  TEST_CASE("pedantic means strict") {
    Scaled gemm(rig(), padded, false);
    gemm.check(LtCall(gemm, compute_32f_pedantic));
    CHECK(contains(read_file(std::getenv("GEMMJIT_LOG")), "precision=strict"));
  }
}

TEST_CASE("a new problem is passed on until its kernel has been compiled" * doctest::test_suite("background")) {
  Scaled gemm(rig(), padded);
  const std::vector<float> before = gemm.result();
  CHECK(outcome_of([&] { return sgemm(gemm); }) == Outcome::compiling);
  CHECK(gemm.result() == before);
  CHECK(eventually([&] { return outcome_of([&] { return sgemm(gemm); }) == Outcome::served; }));
  gemm.check([&] { return sgemm(gemm); });
}

TEST_CASE("a call has the same bits from the first on, in a graph too" * doctest::test_suite("bits")) {
  Device& device = rig().device();
  Scaled gemm(rig(), {.m = 16, .n = 16, .k = 8192, .op_a = GEMMJIT_OP_T, .lda = 8192, .ldb = 8192, .ldd = 16});
  gemm.use_fractions(1);
  const Owned stream = device.create_stream();
  fake_blas.stream = gemm.arguments.stream = stream.get();
  const auto call = [&] { CHECK(outcome_of([&] { return sgemm(gemm); }) == Outcome::served); };
  call();
  const std::vector<float> first = gemm.result();
  gemm.reset_d();
  const Owned graph = device.capture(stream.get(), call);
  device.replay(graph.get(), stream.get());
  CHECK(gemm.result() == first);
  const std::string bits(reinterpret_cast<const char*>(first.data()), first.size() * sizeof(float));
  if (!fs::exists("bits")) write_file("bits", bits);
  CHECK(read_file("bits") == bits);
}

TEST_CASE("a cached kernel serves the first call" * doctest::test_suite("cached")) {
  Scaled gemm(rig(), padded);
  gemm.check([&] { return sgemm(gemm); });
}

TEST_CASE("nothing is compiled" * doctest::test_suite("cache_only")) {
  Scaled gemm(rig(), padded);
  CHECK(outcome_of([&] { return sgemm(gemm); }) == Outcome::not_cached);
}

TEST_CASE("a call that gemmjit fails on is passed on" * doctest::test_suite("broken")) {
  Scaled gemm(rig(), padded);
  CHECK(eventually([&] { return outcome_of([&] { return sgemm(gemm); }) == Outcome::failed; }));
  CHECK(fake_blas.called == std::string("rocblas_sgemm_64"));
}

TEST_CASE("one call" * doctest::test_suite("plain")) { CHECK(sgemm(Scaled(rig(), padded)) == 0); }

TEST_CASE("on AMD, only what was tuned and found faster is served" * doctest::test_suite("tuned")) {
  const Target& target = rig().device().target();
  KernelSupply supply(SupplyOptions::from_environment());
  for (const auto& [n, vendor_us] : {std::pair{12, 3.0}, {11, 1.0}}) {
    const Problem problem =
        nth(parse_range("m=24 k=40 type=f32 op=TN lda=44 ldb=48 ldc=28 ldd=28 n=" + std::to_string(n)), 0);
    supply.store_tuned(problem, target, {.plan = supply.plan(problem, target), .us = 2, .vendor_us = vendor_us});
  }
  Scaled gemm(rig(), padded);
  gemm.check([&] { return sgemm(gemm); });
  gemm.problem.n = 11;
  CHECK(outcome_of([&] { return sgemm(gemm); }) == Outcome::slower);
  gemm.problem.n = 10;
  CHECK(outcome_of([&] { return sgemm(gemm); }) == Outcome::untuned);
}

TEST_CASE("an expression that lost to the bare GEMM is not called slower" * doctest::test_suite("tuned_fused")) {
  const Target& target = rig().device().target();
  KernelSupply supply(SupplyOptions::from_environment());
  const Owned amax = rig().device().allocate(sizeof(float));
  Scaled gemm(rig(), padded, false);
  for (const auto& [n, vendor_us] : {std::pair{12, 3.0}, {11, 1.0}}) {
    const std::string line =
        "m=24 k=40 type=f32 op=TN lda=44 ldb=48 ldc=28 ldd=28 epilogue='d = x; amax_d = amax(x)' "
        "outputs=amax_d:scalar:f32 n=";
    const Problem problem = nth(parse_range(line + std::to_string(n)), 0);
    supply.store_tuned(problem, target, {.plan = supply.plan(problem, target), .us = 2, .vendor_us = vendor_us});
  }
  for (const auto& [n, outcome] : {std::pair{12, Outcome::served}, {11, Outcome::slower_than_bare}}) {
    gemm.problem.n = n;
    LtCall call(gemm);
    call.set(LtCall::amax_d, amax.get());
    CHECK(outcome_of(call) == outcome);
  }
}

}  // namespace gemmjit::testing
