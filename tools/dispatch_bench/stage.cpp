#include "tools/dispatch_bench/stage.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <random>
#include <stdexcept>

#include "jit/problem_text.hpp"
#include "src/options.hpp"

namespace gemmjit::dispatch_bench {

void check(gemmjit_status status) {
  if (status != GEMMJIT_SUCCESS) throw std::runtime_error(gemmjit_last_error());
}

gemmjit_counters counters_of(const ContextHandle& context) {
  gemmjit_counters counters{.size = sizeof counters};
  check(gemmjit_get_counters(context.get(), &counters));
  return counters;
}

double quantile(std::vector<double> values, double share) {
  std::sort(values.begin(), values.end());
  return values.at(std::lround(share * static_cast<double>(values.size() - 1)));
}

Stage::Stage(const std::string& sizes)
    : line_(sizes + " type=bf16 op=TN"),
      range_(parse_range(line_)),
      runtime_(open_runtime(Options::from_environment().runtime)),
      folder_(std::filesystem::temp_directory_path() / "gemmjit-bench-XXXXXX") {
  arguments_.stream = owned_.emplace_back(device().create_stream()).get();
  const Problem largest = nth(range_, size() - 1);
  const auto zeros = [&](int64_t elements) {
    const int64_t bytes = elements * largest.batch * size_of(Type::bf16);
    void* memory = owned_.emplace_back(device().allocate(bytes)).get();
    device().fill(memory, 0, bytes, arguments_.stream);
    return memory;
  };
  arguments_.a = zeros(largest.m * largest.k);
  arguments_.b = zeros(largest.k * largest.n);
  arguments_.d = zeros(largest.m * largest.n);
  synchronize();
  if (mkdtemp(folder_.data()) == nullptr) throw std::runtime_error("cannot make " + folder_);
}

Stage::~Stage() {
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

ContextHandle Stage::context(gemmjit_mode mode) const {
  const std::string file = cache();
  const gemmjit_options options{.size = sizeof options, .mode = mode, .cache = file.c_str()};
  gemmjit_context* context = nullptr;
  check(gemmjit_create(&options, &context));
  return {context, gemmjit_destroy};
}

gemmjit_problem Stage::problem(int64_t index) const {
  const Problem p = nth(range_, index);
  return {.size = sizeof(gemmjit_problem),
          .m = p.m,
          .n = p.n,
          .k = p.k,
          .a_type = GEMMJIT_BF16,
          .op_a = GEMMJIT_OP_T,
          .batched = 1,
          .batch = p.batch,
          .stride_a = p.a.stride,
          .stride_b = p.b.stride,
          .stride_d = p.d.stride};
}

void Stage::call(const ContextHandle& context, int64_t index) const {
  const gemmjit_problem called = problem(index);
  check(gemmjit_gemm(context.get(), &called, &arguments_));
}

std::vector<gemmjit_problem> Stage::shuffled() const {
  std::vector<gemmjit_problem> problems(size());
  for (int64_t index = 0; index < size(); ++index) problems[index] = problem(index);
  std::shuffle(problems.begin(), problems.end(), std::mt19937(1));
  return problems;
}

}  // namespace gemmjit::dispatch_bench
