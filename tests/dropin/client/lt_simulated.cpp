// The Lt libraries' epilogues under `gemmjit run`, in the simulator. Each suite has a process, and a GPU, of its own.
#include "../fake/blas.hpp"
#include "lt_run.hpp"
#include "src/dropin/entry_points.hpp"

namespace gemmjit::dropin {
GEMMJIT_CUBLAS_FUNCTIONS(GEMMJIT_DECLARE)
GEMMJIT_CUBLAS_LT_FUNCTIONS(GEMMJIT_DECLARE)
}  // namespace gemmjit::dropin

namespace gemmjit::testing {
namespace {

using dropin::alphas_and_host_beta;
using dropin::alphas_and_no_beta;
using dropin::device_pointers;
using enum Attribute;
using enum Type;

// Never destroyed, since the drop-in keeps the simulated GPU that it has seen.
Rig& rig_of(Vendor vendor) {
  static Rig* const rig = vendor == Vendor::amd ? new Rig : Rig::simulated_h100().release();
  return *rig;
}

Device& device_of(Vendor vendor) { return rig_of(vendor).device(); }

Outcome outcome_of(LtRun& run) {
  return testing::outcome_of([&] { return run.call(&fake_blas); });
}

// The second call is a repeated one.
void check_served(Vendor vendor, const LtCase& given) {
  CAPTURE(given.epilogue);
  LtRun run(device_of(vendor), vendor, given);
  for (int call = 0; call < 2; ++call) {
    CHECK(outcome_of(run) == Outcome::served);
    run.check_close(run.results(), run.expected(), 1e-5);
  }
}

// Of a call that must reach the library, with one attribute set afterwards if that is not `other`.
Outcome reason(Vendor vendor, const LtCase& given, Attribute attribute = other, int64_t value = 0) {
  LtRun run(device_of(vendor), vendor, given);
  if (attribute != other) run.set(attribute, value, sizeof value);
  fake_blas = {};
  const Outcome outcome = outcome_of(run);
  CHECK(std::string_view(fake_blas.called).ends_with("LtMatmul"));
  return outcome;
}

void check_what_both_pass_on(Vendor vendor, Type fp8) {
  CHECK(reason(vendor, {.epilogue = "BGRADA"}) == Outcome::input_sum);
  CHECK(reason(vendor, {.epilogue = "BGRADB"}) == Outcome::input_sum);
  CHECK(reason(vendor, {}, epilogue, 131072) == Outcome::epilogue);
  CHECK(reason(vendor, {}, pointer_mode, 2) == Outcome::epilogue);
  CHECK(reason(vendor, {.given = {scale_a}}) == Outcome::unsettled);
  CHECK(reason(vendor, {.input = fp8, .c = bf16, .given = {scale_d}}) == Outcome::unsettled);
  CHECK(reason(vendor, {.input = fp8, .c = bf16, .d = fp8, .given = {scale_c}}) == Outcome::unsettled);
  CHECK(reason(vendor, {.input = fp8, .given = {amax_d}, .batch = 2}) == Outcome::unsettled);
  CHECK(reason(vendor, {.epilogue = "DGELU_BGRAD", .input = fp8, .given = {scale_d}}) == Outcome::unsettled);
  CHECK(reason(vendor, {.epilogue = "DGELU_BGRAD", .batch = 2}) == Outcome::unsettled);
  CHECK(reason(vendor, {.epilogue = "DGELU", .batch = 2}, aux_stride, 0) == Outcome::unsettled);
  CHECK(reason(vendor, {.epilogue = "DGELU_BGRAD"}, bias, 0) == Outcome::empty_or_invalid);
  CHECK(reason(vendor, {.epilogue = "GELU_AUX"}, aux, 0) == Outcome::empty_or_invalid);
  CHECK(reason(vendor, {.epilogue = "GELU_AUX"}, aux_ld, 0) == Outcome::empty_or_invalid);
  CHECK(reason(vendor, {.epilogue = "GELU_AUX"}, aux_ld, 40) == Outcome::empty_or_invalid);
  CHECK(reason(vendor, {.epilogue = "GELU_AUX"}, aux_type, 6) == Outcome::types);  // complex f16
}

}  // namespace

TEST_SUITE("hipblaslt") {
  TEST_CASE("hipBLASLt's ReLU keeps its argument, here after a vector of alphas and in a batch") {
    check_served(Vendor::amd, {.epilogue = "RELU_AUX_BIAS",
                               .bias = f32,
                               .aux = f16,
                               .given = {bias_type, aux_type},
                               .pointer_mode = alphas_and_host_beta,
                               .batch = 2});
  }

  TEST_CASE("hipBLASLt's gradients of GELU and of the bias, with an amax") {
    check_served(Vendor::amd, {.epilogue = "DGELU_BGRAD", .given = {amax_d}});
  }

  TEST_CASE("hipBLASLt's scales of an fp8 C and D, whose bias is f16") {
    check_served(Vendor::amd,
                 {.epilogue = "BIAS", .input = e4m3fnuz, .bias = f16, .given = {scale_b, scale_c, scale_d, amax_d}});
  }

  TEST_CASE("the epilogues that are left to hipBLASLt") {
    check_what_both_pass_on(Vendor::amd, e4m3fnuz);
    CHECK(reason(Vendor::amd, {.pointer_mode = device_pointers}) == Outcome::epilogue);
    CHECK(reason(Vendor::amd, {.pointer_mode = alphas_and_no_beta}) == Outcome::epilogue);
    CHECK(reason(Vendor::amd, {.epilogue = "GELU_AUX", .input = e4m3fnuz, .given = {scale_aux}}) == Outcome::unsettled);
  }
}

TEST_SUITE("cublaslt") {
  TEST_CASE("cuBLASLt's fp8 D and auxiliary matrix, each with a scale and an amax") {
    check_served(Vendor::nvidia, {.epilogue = "GELU_AUX_BIAS",
                                  .input = e4m3,
                                  .c = f16,
                                  .d = e4m3,
                                  .aux = e4m3,
                                  .given = {aux_type, scale_a, scale_d, amax_d, scale_aux, amax_aux}});
    CHECK(reason(Vendor::nvidia, {.epilogue = "GELU_AUX", .input = e4m3, .c = f16, .d = e4m3}) == Outcome::unsettled);
  }

  TEST_CASE("cuBLASLt's vectors of alphas and of biases, one for each of a batch") {
    check_served(Vendor::nvidia, {.epilogue = "RELU_BIAS",
                                  .given = {alphas_stride, bias_stride},
                                  .pointer_mode = alphas_and_host_beta,
                                  .batch = 2});
  }

  TEST_CASE("cuBLASLt's vector of alphas with no beta") {
    check_served(Vendor::nvidia, {.epilogue = "DGELU", .pointer_mode = alphas_and_no_beta});
  }

  TEST_CASE("arrays of pointers are served in f32, if all four are such and there is nothing beside them") {
    using namespace dropin;
    enum { r_32f = 0, r_16f = 2, compute_32f = 68, trans_a = 3, epilogue_code = 7, bias_code = 8, count = 5, mode = 8 };
    Scaled gemm(rig_of(Vendor::nvidia), in_batch(padded));
    const Arrays x(rig_of(Vendor::nvidia), gemm);
    const auto any = [&](int type) {
      return [&, type] {
        return cublasGemmBatchedEx(&fake_blas, 1, 0, 24, 12, 40, &two, x.of('A'), type, 44, x.of('B'), type, 48,
                                   &minus_three, x.of('D'), r_32f, 28, 3, compute_32f, 0);
      };
    };
    gemm.check(any(r_32f));
    CHECK(testing::outcome_of(any(r_16f)) == Outcome::untuned);

    void* product = nullptr;
    std::array<void*, 3> layouts{};
    cublasLtMatmulDescCreate(&product, compute_32f, r_32f);
    cublasLtMatrixLayoutCreate(&layouts[0], r_32f, 40, 24, 44);
    cublasLtMatrixLayoutCreate(&layouts[1], r_32f, 40, 12, 48);
    cublasLtMatrixLayoutCreate(&layouts[2], r_32f, 24, 12, 28);
    const auto set = [](LtSet* setter, void* descriptor, int code, auto value) {
      setter(descriptor, code, &value, sizeof value);
    };
    set(cublasLtMatmulDescSetAttribute, product, trans_a, 1);
    const auto call = [&] {
      return cublasLtMatmul(&fake_blas, product, &two, x.of('A'), layouts[0], x.of('B'), layouts[1], &minus_three,
                            x.of('D'), layouts[2], x.of('D'), layouts[2], nullptr, nullptr, 0, nullptr);
    };
    for (void* layout : layouts) set(cublasLtMatrixLayoutSetAttribute, layout, count, 3);
    for (const int each : {lt_arrays + 1, lt_arrays}) {
      for (void* layout : layouts) {
        if (layout != layouts[0] || each == lt_arrays) CHECK(testing::outcome_of(call) == Outcome::layout);
        set(cublasLtMatrixLayoutSetAttribute, layout, mode, each);
      }
    }
    gemm.check(call);
    set(cublasLtMatmulDescSetAttribute, product, epilogue_code, 4);
    set(cublasLtMatmulDescSetAttribute, product, bias_code, gemm.arguments.a);
    CHECK(testing::outcome_of(call) == Outcome::unsettled);
  }

  TEST_CASE("an SM count target is followed, and so is a request for TF32") {
    using namespace dropin;
    Scaled gemm(rig_of(Vendor::nvidia), padded);
    const gemmjit_arguments& x = gemm.arguments;
    const auto sgemm = [&] {
      return cublasSgemm_v2(&fake_blas, 1, 0, 24, 12, 40, &two, x.a, 44, x.b, 48, &minus_three, x.d, 28);
    };
    const auto is_logged = [](const char* text) { return contains(read_file(std::getenv("GEMMJIT_LOG")), text); };
    fake_blas = {.sm_count_target = 20};
    gemm.check(sgemm);
    CHECK((is_logged("units=20") && !is_logged("tf32")));
    fake_blas = {.math_mode = cublas_tf32_math};
    gemm.check(sgemm);
    CHECK(is_logged("precision=tf32"));
    fake_blas = {.math_mode = cublas_tensor_op_math};
    CHECK(testing::outcome_of(sgemm) == Outcome::reduced_precision);
    LtRun run(device_of(Vendor::nvidia), Vendor::nvidia, {.input = f32});
    run.set(compute, 77, 4);
    run.set(units, 30, 4);
    CHECK(outcome_of(run) == Outcome::served);
    CHECK(is_logged("precision=tf32 units=30"));
  }

  TEST_CASE("the epilogues that are left to cuBLASLt") {
    constexpr Vendor nvidia = Vendor::nvidia;
    check_what_both_pass_on(nvidia, e4m3);
    for (const char* name : {"RELU_AUX", "RELU_AUX_BIAS", "DRELU", "DRELU_BGRAD"}) {
      CHECK(reason(nvidia, {.epilogue = name}) == Outcome::bit_mask);
    }
    CHECK(reason(nvidia, {.input = e4m3, .c = bf16, .given = {amax_d}}) == Outcome::unsettled);
    CHECK(reason(nvidia, {.epilogue = "GELU_AUX", .input = e4m3, .c = f16, .given = {amax_aux}}) == Outcome::unsettled);
    CHECK(reason(nvidia, {.epilogue = "DGELU", .input = e4m3, .given = {scale_aux}}) == Outcome::unsettled);
    CHECK(reason(nvidia, {.input = e4m3, .given = {scale_c}, .pointer_mode = device_pointers}) == Outcome::epilogue);
    CHECK(reason(nvidia, {.epilogue = "GELU_AUX"}, aux_ld, 52) == Outcome::empty_or_invalid);
    CHECK(reason(nvidia, {.given = {alphas_stride}, .pointer_mode = alphas_and_no_beta}) == Outcome::empty_or_invalid);
  }
}

}  // namespace gemmjit::testing
