// What the C API computes, and what it refuses.
#include <array>
#include <cmath>

#include "rig/rig.hpp"

namespace gemmjit::testing {

ON_ANY_GPU("a row-major batch with padding, a shared B, scales, a bias and ReLU") {
  Gemm gemm(rig.device(), {.m = 19,
                           .n = 10,
                           .k = 23,
                           .a_type = GEMMJIT_BF16,
                           .op_a = GEMMJIT_OP_T,
                           .layout = GEMMJIT_ROW_MAJOR,
                           .batched = 1,
                           .batch = 3,
                           .stride_a = 500,
                           .stride_c = 250,
                           .stride_d = 300,
                           .lda = 21,
                           .ldb = 16,
                           .ldc = 12,
                           .ldd = 15,
                           .bias = GEMMJIT_BIAS_PER_ROW,
                           .activation = GEMMJIT_RELU,
                           .scale_a = GEMMJIT_SCALE_VECTOR,
                           .scale_b = GEMMJIT_SCALE_SCALAR});
  gemm.alpha = 2;
  gemm.beta = -3;
  CHECK(gemm.run(rig.context()) == "");
  CHECK(gemm.is_right());
}

ON_ANY_GPU("the BLAS edge rules, and scalars from either memory") {
  const ContextHandle context = rig.context();
  Gemm gemm(rig.device(), {.m = 64, .n = 64, .k = 64, .a_type = GEMMJIT_BF16, .ldd = 72});
  const gemmjit_arguments given = gemm.arguments;
  const auto check = [&] {
    gemm.reset_d();
    CHECK(gemm.run(context) == "");
    CHECK(gemm.is_right());
    gemm.arguments = given;
  };

  gemm.arguments.alpha = gemm.arguments.beta = nullptr;
  gemm.arguments.c = nullptr;
  check();

  gemm.alpha = 0;
  gemm.beta = 2;
  gemm.work_in_place();
  gemm.arguments.a = gemm.arguments.b = nullptr;
  check();

  const std::array<float, 2> scalars{3, -1};
  const Owned on_device = rig.device().allocate(sizeof scalars);
  rig.device().upload(on_device.get(), scalars.data(), sizeof scalars, nullptr);
  gemm.alpha = scalars[0];
  gemm.beta = scalars[1];
  gemm.work_in_place();
  gemm.arguments.alpha = gemm.arguments.beta = nullptr;
  gemm.arguments.device_alpha = on_device.get();
  gemm.arguments.device_beta = static_cast<float*>(on_device.get()) + 1;
  check();
  CHECK(counters_of(context).compiles == 1);

  gemm.problem.k = 0;
  gemm.work_in_place();
  gemm.arguments.a = gemm.arguments.b = nullptr;
  check();
}

ON_ANY_GPU("a handle launches its kernel, and still gets pointers right that it does not suit") {
  const ContextHandle context = rig.context();
  const gemmjit_problem problem{.m = 32, .n = 16, .k = 64, .a_type = GEMMJIT_BF16, .bias = GEMMJIT_BIAS_PER_COLUMN};
  Gemm aligned(rig.device(), problem);
  Gemm moved(rig.device(), problem, 1);
  gemmjit_prepared* handle = nullptr;
  REQUIRE(gemmjit_prepare(context.get(), &aligned.problem, nullptr, &handle) == GEMMJIT_SUCCESS);
  CHECK(gemmjit_launch(handle, &aligned.arguments) == GEMMJIT_SUCCESS);
  CHECK(counters_of(context).compiles == 1);
  CHECK(gemmjit_launch(handle, &moved.arguments) == GEMMJIT_SUCCESS);
  CHECK(aligned.is_right());
  CHECK(moved.is_right());
  CHECK(moved.run(context) == "");

  const gemmjit_counters counters = counters_of(context);
  CHECK(counters.calls == 3);
  CHECK(counters.hits == 2);
  CHECK(counters.compiles == 2);
  CHECK(counters.wait_ns > 0);
  gemmjit_release(handle);
}

TEST_CASE("an empty problem succeeds with null pointers, and needs no GPU") {
  Rig rig;
  const ContextHandle context = rig.context({.runtime = "/nonexistent"});
  const gemmjit_arguments none{.size = sizeof none};
  for (gemmjit_problem problem : {gemmjit_problem{.n = 4, .k = 4}, gemmjit_problem{.m = 4, .k = 4},
                                  gemmjit_problem{.m = 4, .n = 4, .k = 4, .batched = 1}}) {
    problem.size = sizeof problem;
    CHECK(gemmjit_gemm(context.get(), &problem, &none) == GEMMJIT_SUCCESS);
  }
}

TEST_CASE("bad input is named, and changes nothing") {
  using P = gemmjit_problem;
  using A = gemmjit_arguments;
  static constexpr double half = 0.5;
  const std::vector<std::pair<const char*, void (*)(P&, A&)>> cases{
      {"m is negative", [](P& p, A&) { p.m = -1; }},
      {"m is negative", [](P& p, A&) { p.m = -1, p.layout = GEMMJIT_ROW_MAJOR; }},
      {"lda=7 is too short: A needs at least 8", [](P& p, A&) { p.lda = 7; }},
      {"ldb=5 is too short: B needs at least 6", [](P& p, A&) { p.ldb = 5, p.layout = GEMMJIT_ROW_MAJOR; }},
      {"ldd=-8", [](P& p, A&) { p.ldd = -8, p.ldc = 8; }},
      {"lda=7", [](P& p, A&) { p.lda = 7, p.n = 0; }},
      {"overflows", [](P& p, A&) { p.m = p.n = int64_t{1} << 40; }},
      {"unknown b_type 99", [](P& p, A&) { p.b_type = 99; }},
      {"unknown op_a -1", [](P& p, A&) { p.op_a = -1; }},
      {"batched is not", [](P& p, A&) { p.batch = 2; }},
      {"overlap", [](P& p, A&) { p.batched = 1, p.batch = 2; }},
      {"sizeof(gemmjit_problem)", [](P& p, A&) { p.size = 0; }},
      {"sizeof(gemmjit_arguments)", [](P&, A& a) { a.size = 8; }},
      {"A is a null pointer", [](P&, A& a) { a.a = nullptr; }},
      {"B is a null pointer", [](P& p, A& a) { a.b = nullptr, p.layout = GEMMJIT_ROW_MAJOR; }},
      {"C is a null pointer", [](P&, A& a) { a.c = nullptr, a.beta = &half; }},
      {"D is a null pointer", [](P&, A& a) { a.d = nullptr; }},
      {"bias is a null pointer", [](P& p, A&) { p.bias = GEMMJIT_BIAS_PER_ROW; }},
      {"bias is given, but the problem has none", [](P&, A& a) { a.bias = a.c; }},
      {"A is aligned to 1 bytes", [](P&, A& a) { a.a = static_cast<const char*>(a.a) + 1; }},
      {"D overlaps A", [](P&, A& a) { a.a = a.d; }},
      {"differs from it", [](P& p, A& a) { a.c = a.d, a.beta = &half, p.ldc = 9; }},
      {"both alpha and device_alpha", [](P&, A& a) { a.device_alpha = a.c; }},
      {"only a complex problem's", [](P&, A& a) { a.alpha_imag = &half; }},
      {"whole number", [](P& p, A& a) { p.a_type = GEMMJIT_I8, a.alpha = &half; }},
  };
  Rig rig;
  const std::string log = rig.file("log");
  const ContextHandle context = rig.context({.problem_log = log.c_str()});
  Gemm gemm(rig.device(), {.m = 8, .n = 6, .k = 4});
  const std::vector<float> before = gemm.result();
  for (const auto& [message, spoil] : cases) {
    P problem = gemm.problem;
    A arguments = gemm.arguments;
    spoil(problem, arguments);
    CHECK(gemmjit_gemm(context.get(), &problem, &arguments) == GEMMJIT_INVALID_ARGUMENT);
    const std::string said = gemmjit_last_error();
    CAPTURE(said);
    CHECK(contains(said, message));
  }
  CHECK(gemmjit_gemm(nullptr, &gemm.problem, &gemm.arguments) == GEMMJIT_INVALID_ARGUMENT);
  CHECK(gemmjit_gemm(context.get(), nullptr, &gemm.arguments) == GEMMJIT_INVALID_ARGUMENT);
  CHECK(gemmjit_warm(context.get(), "m=1 n=9..1 k=1") == GEMMJIT_INVALID_ARGUMENT);
  CHECK(gemm.result() == before);
  CHECK(counters_of(context).calls == 0);
  CHECK(fs::is_empty(rig.file("")));

  REQUIRE(gemm.run(context) == "");
  gemm.arguments.b = nullptr;
  CHECK(gemm.run(context) == "B is a null pointer");
}

TEST_CASE("a struct from a later release is taken while its new fields are at their defaults") {
  Rig rig;
  const ContextHandle context = rig.context();
  struct {
    gemmjit_problem known;
    int64_t added;
  } problem{{.size = sizeof problem}, 0};
  const gemmjit_arguments none{.size = sizeof none};
  CHECK(gemmjit_gemm(context.get(), &problem.known, &none) == GEMMJIT_SUCCESS);
  problem.added = 1;
  CHECK(gemmjit_gemm(context.get(), &problem.known, &none) == GEMMJIT_UNSUPPORTED);

  struct {
    gemmjit_counters known;
    int64_t added;
  } counters{{.size = sizeof counters}, -1};
  CHECK(gemmjit_get_counters(context.get(), &counters.known) == GEMMJIT_SUCCESS);
  CHECK(counters.known.calls == 1);
  CHECK(counters.added == 0);
}

TEST_CASE("a missing runtime, a missing compiler and an unknown mode are named") {
  Rig rig;
  Gemm gemm(rig.device(), {.m = 8, .n = 6, .k = 4});
  const auto status = [&](const gemmjit_options& options) {
    return gemmjit_gemm(rig.context(options).get(), &gemm.problem, &gemm.arguments);
  };
  CHECK(status({.runtime = "/nonexistent/libamdhip64.so"}) == GEMMJIT_NO_DEVICE);
  CHECK(contains(gemmjit_last_error(), "/nonexistent/libamdhip64.so"));
  CHECK(status({.runtime = "libm.so.6"}) == GEMMJIT_NO_DEVICE);
  CHECK(contains(gemmjit_last_error(), "neither a HIP runtime nor a CUDA driver"));
  for (const gemmjit_mode mode : {GEMMJIT_MODE_WAIT, GEMMJIT_MODE_BACKGROUND}) {
    CHECK(status({.mode = mode, .compiler = "/nonexistent/libhiprtc.so"}) == GEMMJIT_COMPILER_ERROR);
    CHECK(contains(gemmjit_last_error(), "/nonexistent/libhiprtc.so"));
  }

  const ScopedVariable mode("GEMMJIT_MODE", "later");
  gemmjit_context* context = nullptr;
  CHECK(gemmjit_create(nullptr, &context) == GEMMJIT_INVALID_ARGUMENT);
  CHECK(contains(gemmjit_last_error(), "GEMMJIT_MODE is 'later'"));
}

TEST_CASE("the real HIP runtime loads, and says so if it has no GPU") {
  if (!fs::exists(GEMMJIT_REAL_HIP) || fs::exists("/dev/kfd")) {
    MESSAGE("skipped: it needs a HIP runtime and no AMD GPU");
    return;
  }
  CHECK(contains(failure_of([] { open_runtime(GEMMJIT_REAL_HIP); }), "finds no GPU"));
}

// Runs each example twice on one cache.
static void check_examples(const Rig& rig, const std::string& vendor, const std::string& variables) {
  for (const auto& [name, answer] :
       {std::pair{"first_gemm_", "D = [31 302; 64 605]\n"}, std::pair{"linear_layer_", "y = [42 ... 42]\n"},
        std::pair{"fused_layer_", "y = [-42 ... -42], top = 42\n"}, std::pair{"expert_layer_", "h = [1 4 2 8]\n"}}) {
    const std::string program = built(name + vendor);
    if (!fs::exists(program)) {
      MESSAGE("skipped: ", program, " was not built");
      continue;
    }
    const std::string command = variables + " GEMMJIT_MODE=wait GEMMJIT_CACHE='" + rig.file("cache.db") + "' '" +
                                program + "' > '" + rig.file("output") + "'";
    for (const std::string compiles : {"compiles: 1\n", "compiles: 0\n"}) {
      CHECK(std::system(command.c_str()) == 0);
      CHECK(read_file(rig.file("output")) == answer + compiles);
    }
  }
}

ON_ANY_GPU("the examples run, and compile nothing the second time") {
  const std::string library = "='" + rig.library() + "' ";
  const bool amd = rig.device().target().vendor == Vendor::amd;
  if (!amd && !rig.library().empty()) return;  // they call CUDA's runtime library, which needs all of a real driver
  check_examples(
      rig, amd ? "hip" : "cuda",
      rig.library().empty() ? "" : "LD_PRELOAD" + library + "GEMMJIT_RUNTIME" + library + "GEMMJIT_COMPILER" + library);
}

}  // namespace gemmjit::testing
