// Graph capture and devices.
#include <dlfcn.h>

#include "gate.hpp"
#include "rig/rig.hpp"

namespace gemmjit::testing {

ON_ANY_GPU("a first call inside a capture is captured, and its graph outlives the context") {
  Device& device = rig.device();
  const Owned stream = device.create_stream();
  Gemm gemm(device, deep(rig));
  gemm.arguments.stream = stream.get();
  const std::vector<float> before = gemm.result();
  const Owned graph = device.capture(stream.get(), [&] { CHECK(gemm.run(rig.context()) == ""); });
  CHECK(gemm.result() == before);
  device.replay(graph.get(), stream.get());
  CHECK(gemm.is_right());
}

ON_ANY_GPU("one thread's first call does not break another's capture") {
  Device& device = rig.device();
  const ContextHandle context = rig.context();
  const Owned capturing = device.create_stream();
  const Owned plain = device.create_stream();
  const Owned byte = device.allocate(1);
  Gemm gemm(device, deep(rig));
  gemm.arguments.stream = plain.get();
  const auto work = [&] {
    device.fill(byte.get(), 1, 1, capturing.get());
    std::thread([&] { CHECK(gemm.run(context) == ""); }).join();
  };
  CHECK(failure_of([&] { device.capture(capturing.get(), work); }) == "");
  CHECK(gemm.is_right());
}

TEST_CASE("each device gets its own module, from one compile for each architecture") {
  Rig rig({{}, {}, {.arch = "gfx1031", .units = 20}});
  const ContextHandle context = rig.context();
  gemmjit_prepared* handle = nullptr;
  for (const int ordinal : {0, 1, 2, 0}) {
    Gemm gemm(rig.runtime().select(ordinal), {.m = 8, .n = 8, .k = 8});
    CHECK(gemm.run(context) == "");
    CHECK(gemm.is_right());
    if (handle == nullptr) REQUIRE(gemmjit_prepare(context.get(), &gemm.problem, nullptr, &handle) == GEMMJIT_SUCCESS);
    gemm.reset_d();
    CHECK(gemmjit_launch(handle, &gemm.arguments) == GEMMJIT_SUCCESS);
    CHECK(gemm.is_right());
  }
  gemmjit_release(handle);
  CHECK(counters_of(context).compiles == 2);
  CHECK(counters_of(context).disk_hits == 1);
}

ON_ANY_GPU("each CUDA context gets its own module, also one that replaces another") {
  if (rig.device().target().vendor != Vendor::nvidia) return;  // only CUDA has several contexts on one GPU
  void* driver = dlopen(rig.runtime().path().c_str(), RTLD_NOW);
  const auto create = reinterpret_cast<int (*)(void**, unsigned, int)>(dlsym(driver, "cuCtxCreate_v2"));
  const auto destroy = reinterpret_cast<int (*)(void*)>(dlsym(driver, "cuCtxDestroy_v2"));
  const ContextHandle context = rig.context();
  const auto check = [&] { check_right(rig, context, deep(rig)); };
  check();
  for (int round = 0; round < 2; ++round) {
    void* other = nullptr;
    REQUIRE(create(&other, 0, 0) == 0);
    check();
    REQUIRE(destroy(other) == 0);
  }
  check();
  CHECK(counters_of(context).compiles == 1);
  CHECK(counters_of(context).disk_hits == 2);

  // A context may go while a kernel is on its way to it. The one job is held up, so the second kernel has to queue.
  Gate gate;
  gemmjit_options options = gate.options(GEMMJIT_MODE_BACKGROUND);
  options.jobs = 1;
  const ContextHandle background = rig.context(options);
  gate.close_to_other_threads();
  void* other = nullptr;
  REQUIRE(create(&other, 0, 0) == 0);
  check_right(rig, background, {.m = 40, .n = 24, .k = 56, .a_type = GEMMJIT_BF16});
  CHECK(gate.holds_one());
  check_right(rig, background, {.m = 520, .n = 264, .k = 392, .a_type = GEMMJIT_BF16});
  CHECK(destroy(other) == 0);
  gate.open();
  CHECK(gemmjit_wait(background.get()) == GEMMJIT_DEVICE_ERROR);
  CHECK(std::string(gemmjit_last_error()) == "the CUDA context was destroyed before its kernel was ready");
  check_right(rig, background, {.m = 520, .n = 264, .k = 392, .a_type = GEMMJIT_BF16});
}

}  // namespace gemmjit::testing
