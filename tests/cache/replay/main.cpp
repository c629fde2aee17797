// cache_replay FILE...: runs each GEMM of some workloads once, as an application would, with the mode, caches and
// compiler that the environment names. Unlike `gemmjit check`, it needs no kernel of its own. A and B are constant and
// alpha makes the answer 1, which the first and the last element of D must be.
#include <fmt/core.h>

#include <bit>
#include <cmath>

#include "jit/problem_text.hpp"
#include "src/context.hpp"
#include "tools/workload/reader.hpp"

namespace {

using namespace gemmjit;

constexpr uint8_t input_byte = 0x3c;
constexpr uint8_t nan_byte = 0xff;

// Of a positive, normal number.
double value_of(uint32_t bits, Type type) {
  if (type == Type::f32) return std::bit_cast<float>(bits);
  if (type == Type::bf16) return std::bit_cast<float>(bits << 16U);
  if (type == Type::f16) return std::bit_cast<float>((bits & 0xffffU) << 13U) * 0x1p112;
  throw std::invalid_argument("only f32, f16 and bf16 are replayed");
}

int64_t bytes_of(const Problem& problem, const Operand& operand, Extent extent) {
  const int64_t elements = (problem.batch - 1) * operand.stride + (extent.columns - 1) * operand.ld + extent.rows;
  return elements * size_of(operand.type);
}

void replay(Context& context, const Problem& problem) {
  if (is_empty(problem) || problem.k == 0 || has_epilogue(problem)) {
    throw std::invalid_argument("empty problems and epilogues are not replayed");
  }
  Device& device = context.device();
  const auto filled = [&](int64_t bytes, uint8_t byte) {
    Owned memory = device.allocate(bytes);
    device.fill(memory.get(), byte, bytes, nullptr);
    return memory;
  };
  const int64_t d_bytes = bytes_of(problem, problem.d, extent_d(problem));
  const Owned a = filled(bytes_of(problem, problem.a, extent_a(problem)), input_byte);
  const Owned b = filled(bytes_of(problem, problem.b, extent_b(problem)), input_byte);
  const Owned d = filled(d_bytes, nan_byte);
  constexpr uint32_t input = input_byte * 0x01010101U;
  const double sum = static_cast<double>(problem.k) * value_of(input, problem.a.type) * value_of(input, problem.b.type);
  launch(context.prepare(problem), {.a = a.get(), .b = b.get(), .d = d.get(), .alpha = 1 / sum}, nullptr);

  for (const int64_t offset : {int64_t{0}, d_bytes - size_of(problem.d.type)}) {
    uint32_t bits = 0;
    device.download(&bits, static_cast<const char*>(d.get()) + offset, size_of(problem.d.type), nullptr);
    const double value = value_of(bits, problem.d.type);
    if (!(std::abs(value - 1) < 0.01)) throw std::runtime_error(fmt::format("D holds {}, not 1", value));
  }
}

}  // namespace

int main(int argc, char** argv) try {
  Reader reader({.ignore_scalars = true, .report = [](const std::string& note) { fmt::print("{}\n", note); }});
  for (const char* file : std::span(argv, argc).subspan(1)) reader.read_file(file);
  const Workload workload = reader.finish();

  Context context(Options::from_environment());
  size_t right = 0;
  for (const Job& job : workload.jobs) {
    try {
      replay(context, job.problem);
      ++right;
    } catch (const std::exception& error) {
      fmt::print("{}: {}\n", to_string(job.problem), error.what());
    }
  }
  fmt::print("{} of {} right, {} compiled, {} loaded from a cache\n", right, workload.jobs.size(),
             context.loader().compiles.load(), context.loader().disk_hits.load());
  return right > 0 && right == workload.jobs.size() ? 0 : 1;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
