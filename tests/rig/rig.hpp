// A GPU, simulated or real, with an empty cache; and a GEMM on it that knows its own answer.
#pragma once

#include <gemmjit/gemmjit.h>

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "../compile/support.hpp"
#include "simulator/control.hpp"
#include "src/device.hpp"

namespace gemmjit::testing {

using ContextHandle = std::shared_ptr<gemmjit_context>;

class Rig {
 public:
  // Simulates these GPUs.
  explicit Rig(const std::vector<simulator::Gpu>& gpus = {{}});
  // The machine's GPU; null, with a message, if there is none.
  static std::unique_ptr<Rig> real();
  // Likewise null if gemmjit was built without CUDA's headers.
  static std::unique_ptr<Rig> simulated_h100();
  explicit Rig(std::unique_ptr<Runtime> runtime) : runtime_(std::move(runtime)) {}

  Runtime& runtime() { return *runtime_; }
  Device& device() { return runtime_->current(); }
  [[nodiscard]] std::string file(const std::string& name) const { return folder_ / name; }
  [[nodiscard]] const std::string& library() const { return library_; }  // empty on a real GPU

  // What `options` leaves at zero is filled in for this rig. Without a callback, warnings are collected.
  gemmjit_options filled(gemmjit_options options);
  ContextHandle context(gemmjit_options options = {});
  std::vector<std::string> warnings();

 private:
  TempFolder folder_;
  std::string cache_ = folder_ / "cache.db";
  std::string library_;
  std::unique_ptr<Runtime> runtime_;
  std::mutex mutex_;
  std::vector<std::string> warnings_;
};

gemmjit_counters counters_of(const ContextHandle& context);

// A, B and C hold small whole numbers, so that the answer is exact. A and B are f32 or bf16, and the rest f32.
class Gemm {
 public:
  // `offset` moves every operand that many elements off its allocation's start.
  Gemm(Device& device, gemmjit_problem given, int offset = 0);

  // Gives A and B fractions, for tests of bits. Equal seeds give equal numbers.
  void use_fractions(unsigned seed);
  void work_in_place();
  void reset_d();

  // The message of the failure, or an empty string.
  std::string run(const ContextHandle& context);
  std::vector<float> result();
  bool is_right();  // padding included

  gemmjit_problem problem;
  gemmjit_arguments arguments{.size = sizeof(gemmjit_arguments)};
  double alpha = 1;
  double beta = 0;

 private:
  struct Matrix {
    std::vector<float> values;
    int64_t row_step = 1;
    int64_t column_step = 1;
    int64_t stride = 0;
    [[nodiscard]] int64_t at(int64_t matrix, int64_t row, int64_t column) const {
      return matrix * stride + row * row_step + column * column_step;
    }
  };

  Matrix matrix(int64_t rows, int64_t columns, bool transposed, int64_t ld, int64_t stride);
  void* upload(const std::vector<float>& values, bool as_bf16 = false);
  [[nodiscard]] std::vector<float> expected() const;

  Device& device_;
  int offset_;
  int64_t batch_;
  unsigned seed_ = 1;
  Matrix a_, b_, c_, d_;
  std::vector<float> bias_, scale_a_, scale_b_;
  std::vector<Owned> memory_;
};

// Deep enough that K is split, in scratch memory.
inline gemmjit_problem deep(const Rig& rig) { return {.m = 16, .n = 16, .k = rig.library().empty() ? 65536 : 16384}; }

// Runs a Gemm on the rig's current device, and checks its result.
void check_right(Rig& rig, const ContextHandle& context, const gemmjit_problem& problem, int offset = 0);

// Defines cases with one body, which is given `rig`: in each vendor's simulator, and on a real GPU.
#define ON_ANY_GPU_AS(name, body)                                           \
  static void body(Rig& rig);                                               \
  TEST_CASE(name) {                                                         \
    Rig rig;                                                                \
    body(rig);                                                              \
  }                                                                         \
  TEST_CASE(name " (on a simulated H100)" * doctest::test_suite("cuda")) {  \
    if (const std::unique_ptr<Rig> rig = Rig::simulated_h100()) body(*rig); \
  }                                                                         \
  TEST_CASE(name " (on a GPU)" * doctest::test_suite("gpu")) {              \
    if (const std::unique_ptr<Rig> rig = Rig::real()) body(*rig);           \
  }                                                                         \
  static void body(Rig& rig)
#define ON_ANY_GPU(name) ON_ANY_GPU_AS(name, DOCTEST_ANONYMOUS(on_any_gpu_))

}  // namespace gemmjit::testing
