// The three modes, ranges and the problem log, through the C API.
#include <algorithm>

#include "gate.hpp"
#include "jit/compile/compiler.hpp"
#include "rig/rig.hpp"

namespace gemmjit::testing {
namespace {

gemmjit_problem layer(int64_t n) { return {.m = 32, .n = n, .k = 64, .a_type = GEMMJIT_BF16, .op_a = GEMMJIT_OP_T}; }
constexpr const char* layer_range = "m=32 n=1..12 k=64 type=bf16 d_type=f32 op=TN";

}  // namespace

ON_ANY_GPU("shapes that keep changing stop causing compiles, now and in a later process") {
  const ContextHandle first = rig.context();
  for (int64_t n = 33; n <= 48; ++n) check_right(rig, first, layer(n));
  CHECK(counters_of(first).compiles <= 6);

  const ContextHandle second = rig.context();
  for (int64_t n = 48; n >= 33; --n) check_right(rig, second, layer(n));
  CHECK(counters_of(second).compiles == 0);
  CHECK(counters_of(second).disk_hits > 0);
  CHECK(rig.warnings().empty());
}

ON_ANY_GPU("after a range is warmed, no mode compiles or warns") {
  REQUIRE(gemmjit_warm(rig.context().get(), layer_range) == GEMMJIT_SUCCESS);
  for (const gemmjit_mode mode : {GEMMJIT_MODE_WAIT, GEMMJIT_MODE_BACKGROUND, GEMMJIT_MODE_CACHE_ONLY}) {
    const ContextHandle context = rig.context({.mode = mode});
    for (int64_t n = 1; n <= 12; ++n) check_right(rig, context, layer(n));
    CHECK(gemmjit_wait(context.get()) == GEMMJIT_SUCCESS);
    CHECK(counters_of(context).compiles == 0);
  }
  CHECK(rig.warnings().empty());
}

TEST_CASE("warming takes whichever forms are loaded or stored, and a miss names a problem that has none") {
  Rig rig;
  const auto warm = [&](const ContextHandle& context, const std::string& columns) {
    return gemmjit_warm(context.get(), ("m=32 k=64 type=bf16 d_type=f32 op=TN n=" + columns).c_str());
  };
  for (const char* cache : {"off", static_cast<const char*>(nullptr)}) {
    const ContextHandle context = rig.context({.cache = cache});
    REQUIRE(warm(context, "1..20") == GEMMJIT_SUCCESS);
    const uint64_t compiles = counters_of(context).compiles;
    CHECK(warm(context, "1..8") == GEMMJIT_SUCCESS);
    CHECK(counters_of(context).compiles == compiles);
  }
  const ContextHandle later = rig.context({.mode = GEMMJIT_MODE_CACHE_ONLY});
  CHECK(warm(later, "5") == GEMMJIT_SUCCESS);
  const gemmjit_counters loaded = counters_of(later);
  check_right(rig, later, layer(5));
  CHECK(counters_of(later).wait_ns == loaded.wait_ns);
  CHECK(warm(later, "1..8") == GEMMJIT_SUCCESS);

  REQUIRE(gemmjit_warm(rig.context().get(), "m=16 n=1 k=16") == GEMMJIT_SUCCESS);
  CHECK(gemmjit_warm(later.get(), "m=16 n=1..20 k=16") == GEMMJIT_NOT_CACHED);
  CHECK(contains(gemmjit_last_error(), "-e 'm=16 n=2 k=16"));
}

ON_ANY_GPU("in the background mode only the first call waits after a restart, too") {
  const auto weight = [](int64_t m) {
    return gemmjit_problem{.m = m, .n = 8, .k = 64, .a_type = GEMMJIT_BF16, .op_a = GEMMJIT_OP_T};
  };
  for (int run = 0; run < 2; ++run) {
    const ContextHandle context = rig.context({.mode = GEMMJIT_MODE_BACKGROUND});
    check_right(rig, context, weight(32));
    const uint64_t waited = counters_of(context).wait_ns;
    check_right(rig, context, weight(48));
    check_right(rig, context, weight(64 + 16 * run));
    CHECK(counters_of(context).wait_ns == waited);
    CHECK(gemmjit_wait(context.get()) == GEMMJIT_SUCCESS);
  }
}

ON_ANY_GPU("with batch_invariant only a weight's first call waits, and the fallback kernel gives its kernel's bits") {
  const ContextHandle context = rig.context({.mode = GEMMJIT_MODE_BACKGROUND});
  gemmjit_problem problem{
      .m = 32, .n = 8, .k = 512, .a_type = GEMMJIT_BF16, .op_a = GEMMJIT_OP_T, .batch_invariant = 1};
  check_right(rig, context, problem);
  const uint64_t waited = counters_of(context).wait_ns;
  problem.n = 9;
  Gemm gemm(rig.device(), problem);
  gemm.use_fractions(5);
  REQUIRE(gemm.run(context) == "");
  const std::vector<float> meanwhile = gemm.result();
  CHECK(counters_of(context).wait_ns == waited);

  REQUIRE(gemmjit_wait(context.get()) == GEMMJIT_SUCCESS);
  gemm.reset_d();
  REQUIRE(gemm.run(context) == "");
  CHECK(counters_of(context).hits == 0);
  const bool same_bits = gemm.result() == meanwhile;
  CHECK(same_bits);
}

TEST_CASE("a call that comes while its range is being warmed compiles nothing more") {
  Rig rig;
  constexpr const char* range = "m=32 n=1..20 k=64 type=bf16 d_type=f32 op=TN";
  const ContextHandle alone = rig.context({.cache = "off"});
  REQUIRE(gemmjit_warm(alone.get(), range) == GEMMJIT_SUCCESS);
  const ContextHandle context = rig.context({.mode = GEMMJIT_MODE_BACKGROUND});
  REQUIRE(gemmjit_warm(context.get(), range) == GEMMJIT_SUCCESS);
  check_right(rig, context, layer(8));
  REQUIRE(gemmjit_wait(context.get()) == GEMMJIT_SUCCESS);
  CHECK(counters_of(context).compiles == counters_of(alone).compiles);
}

TEST_CASE("a call that has to wait does not queue behind the background's kernels") {
  Rig rig;
  Gate gate;
  gemmjit_options options = gate.options(GEMMJIT_MODE_BACKGROUND);
  options.jobs = 1;
  const ContextHandle context = rig.context(options);
  gate.close_to_other_threads();
  REQUIRE(gemmjit_warm(context.get(), "m=32 n=1..2 k=64 type=bf16 d_type=f32 op=TN") == GEMMJIT_SUCCESS);
  CHECK(gate.holds_one());
  check_right(rig, context, layer(2));
  check_right(rig, context, {.m = 16, .n = 8, .k = 16});
  gate.open();
}

ON_ANY_GPU("in the background mode only the first call waits, and a graph gets no fallback kernel") {
  Gate gate;
  const ContextHandle context = rig.context(gate.options(GEMMJIT_MODE_BACKGROUND));
  check_right(rig, context, layer(40));
  REQUIRE(gemmjit_wait(context.get()) == GEMMJIT_SUCCESS);
  const gemmjit_counters first = counters_of(context);

  gate.close();
  Gemm other(rig.device(), {.m = 24, .n = 7, .k = 40, .a_type = GEMMJIT_BF16, .op_a = GEMMJIT_OP_T});
  const Owned stream = rig.device().create_stream();
  other.arguments.stream = stream.get();
  for (int call = 0; call < 2; ++call) {
    other.reset_d();
    CHECK(other.run(context) == "");
    CHECK(other.is_right());
  }
  CHECK(counters_of(context).wait_ns == first.wait_ns);
  CHECK(counters_of(context).hits == 1);
  CHECK(gate.holds_one());

  std::thread opener([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
    gate.open();
  });
  const Owned graph = rig.device().capture(stream.get(), [&] { CHECK(other.run(context) == ""); });
  CHECK(counters_of(context).hits == 1);
  opener.join();
  other.reset_d();
  rig.device().replay(graph.get(), stream.get());
  CHECK(other.is_right());
  CHECK(counters_of(context).compiles == first.compiles + 1);
}

TEST_CASE("in the background mode a kernel is not loaded while the GPU has work queued" * doctest::test_suite("gpu")) {
  const std::unique_ptr<Rig> rig = Rig::real();
  if (!rig) return;
  Device& device = rig->device();
  if (device.target().vendor != Vendor::nvidia) {
    MESSAGE("skipped: only NVIDIA's queue is watched");
    return;
  }
  const gemmjit_problem unseen{.m = 24, .n = 7, .k = 40, .a_type = GEMMJIT_BF16, .op_a = GEMMJIT_OP_T};
  check_right(*rig, rig->context(), unseen);
  const ContextHandle context = rig->context({.mode = GEMMJIT_MODE_BACKGROUND});
  check_right(*rig, context, layer(40));
  REQUIRE(gemmjit_wait(context.get()) == GEMMJIT_SUCCESS);
  const Source source{
      .name = "sleep_2s",
      .text =
          "extern \"C\" __global__ void sleep_2s() {"
          "  for (unsigned long long start = 0, now = 0; now - start < 2000000000; start = start ? start : now)"
          "    asm volatile(\"mov.u64 %0, %%globaltimer;\" : \"=l\"(now));"
          "}",
      .arch = device.target().arch,
      .vendor = Vendor::nvidia};
  Function sleep = device.function(device.load(Compiler().compile(source).code), source.name, 0);
  Gemm gemm(device, unseen);

  device.launch_plain(sleep, {.threads = 1}, {}, nullptr);
  for (int call = 0; call < 20; ++call) {
    CHECK(gemm.run(context) == "");
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  CHECK(counters_of(context).disk_hits == 0);
  CHECK(gemm.is_right());
  CHECK(eventually([&] { return counters_of(context).disk_hits == 1; }));
}

TEST_CASE("without a compiler, a fallback kernel goes on serving with one warning") {
  Rig rig;
  check_right(rig, rig.context({.mode = GEMMJIT_MODE_BACKGROUND}), layer(40));
  const gemmjit_problem unseen{.m = 24, .n = 7, .k = 40, .a_type = GEMMJIT_BF16, .op_a = GEMMJIT_OP_T};

  const ContextHandle cache_only = rig.context({.mode = GEMMJIT_MODE_CACHE_ONLY});
  check_right(rig, cache_only, unseen);
  check_right(rig, cache_only, layer(3));
  CHECK(counters_of(cache_only).compiles == 0);
  REQUIRE(rig.warnings().size() == 1);
  CHECK(contains(rig.warnings()[0], "gemmjit warm --target gfx942@304 -e 'm=24 n=7 k=40"));

  // Under the simulator's name, so that the cache of simulated kernels is read.
  const std::string missing = "/nonexistent" + rig.library();
  const ContextHandle broken = rig.context({.mode = GEMMJIT_MODE_BACKGROUND, .compiler = missing.c_str()});
  Gemm gemm(rig.device(), unseen);
  CHECK(eventually([&] { return !gemm.run(broken).empty() || rig.warnings().size() == 2; }));
  check_right(rig, broken, unseen);
  CHECK(rig.warnings().size() == 2);
  CHECK(gemmjit_wait(broken.get()) == GEMMJIT_COMPILER_ERROR);
}

TEST_CASE("contexts that come and go share their modules") {
  Rig rig;
  check_right(rig, rig.context(), layer(8));
  const int64_t loaded = simulator::control().counters().modules_loaded;
  for (int round = 0; round < 5; ++round) check_right(rig, rig.context(), layer(8));
  CHECK(simulator::control().counters().modules_loaded == loaded);
}

TEST_CASE("a miss in cache_only prints the line to warm") {
  Rig rig;
  const ScopedVariable mode("GEMMJIT_MODE", "cache_only");
  gemmjit_options options = rig.filled({});
  options.mode = GEMMJIT_MODE_DEFAULT;
  gemmjit_context* made = nullptr;
  REQUIRE(gemmjit_create(&options, &made) == GEMMJIT_SUCCESS);
  const ContextHandle context(made, gemmjit_destroy);
  Gemm gemm(rig.device(), layer(5));
  CHECK(gemmjit_gemm(context.get(), &gemm.problem, &gemm.arguments) == GEMMJIT_NOT_CACHED);
  CHECK(contains(gemmjit_last_error(), "-e 'm=32 n=5 k=64 type=bf16 d_type=f32 op=TN'"));
}

ON_ANY_GPU("a log, once warmed, lets its application run in cache_only") {
  const auto application = [&](const ContextHandle& context) {
    check_right(rig, context, layer(8));
    check_right(rig, context, layer(8), 1);
    check_right(rig, context, layer(8));
  };
  const std::string log = rig.file("log");
  const std::string other_cache = rig.file("other.db");
  for (int run = 0; run < 2; ++run)
    application(rig.context({.cache = other_cache.c_str(), .problem_log = log.c_str()}));

  std::ifstream lines(log);
  int count = 0;
  for (std::string line; std::getline(lines, line); ++count) {
    CHECK(gemmjit_warm(rig.context().get(), line.c_str()) == GEMMJIT_SUCCESS);
  }
  CHECK(count == 2);
  application(rig.context({.mode = GEMMJIT_MODE_CACHE_ONLY}));
  CHECK(rig.warnings().empty());
}

ON_ANY_GPU("with batch_invariant a column has the same bits whatever n is and wherever it stands") {
  constexpr int64_t m = 16;
  constexpr int64_t k = 2048;
  const int64_t n = rig.library().empty() ? 1500 : 40;
  const ContextHandle context = rig.context();
  Gemm gemm(rig.device(), {.m = m, .n = n, .k = k, .a_type = GEMMJIT_BF16, .op_a = GEMMJIT_OP_T, .batch_invariant = 1});
  gemm.use_fractions(7);
  REQUIRE(gemm.run(context) == "");
  const std::vector<float> all = gemm.result();
  const auto* b = static_cast<const uint16_t*>(gemm.arguments.b);
  for (const auto& [first, count] : {std::pair<int64_t, int64_t>{n - 1, 1}, {3, 17}}) {
    gemm.problem.n = count;
    gemm.arguments.b = b + first * k;
    REQUIRE(gemm.run(context) == "");
    const std::vector<float> part = gemm.result();
    CHECK(std::equal(part.begin(), part.begin() + count * m, all.begin() + first * m));
  }
}

}  // namespace gemmjit::testing
