// Shapes that repeat: what a call costs the host.
#include <dlfcn.h>
#include <fmt/core.h>

#include <barrier>
#include <deque>
#include <functional>
#include <stdexcept>
#include <thread>

#include "jit/planner.hpp"
#include "jit/problem_text.hpp"
#include "src/api/caller.hpp"
#include "tools/dispatch_bench/stage.hpp"

namespace gemmjit::dispatch_bench {
namespace {

// The median over passes of the time for one look-up: the thread's device, the key, the table and the hit counter.
double look_up_ns(Caller& caller, const std::vector<gemmjit_problem>& problems, const gemmjit_arguments& arguments) {
  // An application fills in a problem as it calls; it does not fetch one from a long array.
  gemmjit_problem problem = problems.front();
  std::vector<int> columns;
  columns.reserve(problems.size());
  for (const gemmjit_problem& each : problems) columns.push_back(static_cast<int>(each.n));
  std::vector<double> passes(500);
  for (double& us : passes) {
    us = microseconds_of([&] {
      for (const int n : columns) {
        problem.n = n;
        Device* device = caller.context().device_if_started();
        CallTable::Reader reader(caller.table());
        if (reader.find(problem, traits_of(problem, arguments), device) == nullptr) std::abort();
        reader.count_hit();
      }
    });
  }
  return quantile(passes, 0.5) * 1e3 / static_cast<double>(problems.size());
}

// One thread for each caller.
void look_up_at_once(const Stage& stage, const std::vector<Caller*>& callers, std::string_view label) {
  const std::vector<gemmjit_problem> problems = stage.shuffled();
  std::vector<double> ns(callers.size());
  std::barrier start(std::ssize(callers));
  std::vector<std::jthread> threads;
  threads.reserve(callers.size());
  for (size_t i = 0; i < callers.size(); ++i) {
    threads.emplace_back([&, i] {
      start.arrive_and_wait();
      ns[i] = look_up_ns(*callers[i], problems, stage.arguments());
    });
  }
  threads.clear();
  fmt::print("look-up among {} shapes, {}: {:.1f} ns (threads from {:.1f} to {:.1f} ns)\n", problems.size(), label,
             quantile(ns, 0.5), quantile(ns, 0), quantile(ns, 1));
}

// It checks each call as the library does, and has no kernel to launch.
class IdleCaller final : public Caller {
 public:
  IdleCaller() : Caller(Options::from_environment()) {}

 private:
  KnownCall first_call(const gemmjit_problem& problem, Traits traits, const gemmjit_arguments& /*arguments*/) override {
    return {needs_of(to_problem(problem, traits)), {.device = &context().device()}};
  }
};

double idle_call_ns(const gemmjit_problem& problem, const gemmjit_arguments& arguments) {
  constexpr int calls = 1000;
  IdleCaller caller;
  std::vector<double> passes(500);
  for (double& us : passes) {
    us = microseconds_of([&] {
      for (int i = 0; i < calls; ++i) caller.gemm(*Given(&problem, "problem"), *Given(&arguments, "arguments"));
    });
  }
  return quantile(passes, 0.5) * 1e3 / calls;
}

// Bursts are short enough never to fill the GPU's queue.
double burst_us(Stage& stage, const std::function<void()>& call) {
  constexpr int calls = 100;
  stage.synchronize();
  return microseconds_of([&] {
           for (int i = 0; i < calls; ++i) call();
         }) /
         calls;
}

// The same problem through cublasGemmEx; empty if cuBLAS is not installed.
std::function<void()> cublas_call(const gemmjit_problem& p, const gemmjit_arguments& arguments) {
  void* library = dlopen("libcublas.so.13", RTLD_NOW);
  if (library == nullptr) library = dlopen("libcublas.so.12", RTLD_NOW);
  if (library == nullptr) return {};
  const auto create = reinterpret_cast<int (*)(void**)>(dlsym(library, "cublasCreate_v2"));
  const auto set_stream = reinterpret_cast<int (*)(void*, void*)>(dlsym(library, "cublasSetStream_v2"));
  const auto gemm =
      reinterpret_cast<int (*)(void*, int, int, int, int, int, const void*, const void*, int, int, const void*, int,
                               int, const void*, void*, int, int, int, int)>(dlsym(library, "cublasGemmEx"));
  void* handle = nullptr;
  if (create(&handle) != 0 || set_stream(handle, arguments.stream) != 0) return {};
  return [=, m = static_cast<int>(p.m), n = static_cast<int>(p.n), k = static_cast<int>(p.k)] {
    enum { op_n = 0, op_t = 1, bf16 = 14, compute_f32 = 68, default_algorithm = -1 };
    const float alpha = 1;
    const float beta = 0;
    if (gemm(handle, op_t, op_n, m, n, k, &alpha, arguments.a, bf16, k, arguments.b, bf16, k, &beta, arguments.d, bf16,
             m, compute_f32, default_algorithm) != 0) {
      throw std::runtime_error("cublasGemmEx failed");
    }
  };
}

// The largest parts of a first call, each as a new context has it.
void print_parts(const ProblemRange& range, const SupplyOptions& options) {
  std::array<std::vector<double>, 4> us;
  for (int64_t index = 0; index < count(range); ++index) {
    std::unique_ptr<Runtime> runtime;
    KernelSpec spec{nth(range, index)};
    KernelSupply supply(options);
    Stored stored;
    us[0].push_back(microseconds_of([&] {
      runtime = open_runtime(environment_variable("GEMMJIT_RUNTIME"));
      spec.target = runtime->current().target();
    }));
    us[1].push_back(microseconds_of([&] { spec.plan = choose_plan(spec.problem, spec.target); }));
    us[2].push_back(microseconds_of([&] { stored = supply.look_up(spec, ListOpen::never); }));
    const std::string code = stored.copies.at(0).code + '\0';  // so that it is not the module that is loaded already
    us[3].push_back(microseconds_of([&] { runtime->current().load(code); }));
  }
  const auto ms = [&](size_t part) { return quantile(us.at(part), 0.5) / 1e3; };
  fmt::print("  of a first call, in ms: finding the GPU {:.2f}, planning {:.2f}, the look-up {:.2f}, the load {:.2f}\n",
             ms(0), ms(1), ms(2), ms(3));
}

}  // namespace

void look_up() {
  Stage stage("m=64 n=1..4096 k=64");
  Options options = Options::from_environment();
  options.supply.cache = stage.cache();
  options.mode = Mode::wait;
  check(gemmjit_warm(stage.context(GEMMJIT_MODE_WAIT).get(), stage.line().c_str()));
  constexpr size_t threads = 8;
  std::deque<Caller> callers;
  std::vector<Caller*> apart;
  while (callers.size() < threads) {
    Caller& caller = callers.emplace_back(options);
    for (int64_t index = 0; index < stage.size(); ++index) caller.gemm(stage.problem(index), stage.arguments());
    apart.push_back(&caller);
  }
  stage.synchronize();
  look_up_at_once(stage, {apart[0]}, "1 thread");
  look_up_at_once(stage, std::vector(threads, apart[0]), "8 threads in one context");
  // These share nothing, so what they lose against one thread is the machine's doing: shared cores, or a lower clock.
  look_up_at_once(stage, apart, "8 threads with a context each");
}

void without_launch() {
  const Stage stage("m=64 n=64 k=64");
  gemmjit_problem problem = stage.problem(0);
  gemmjit_arguments arguments = stage.arguments();
  fmt::print("a repeated call without its launch: {:.1f} ns\n", idle_call_ns(problem, arguments));
  const std::array<gemmjit_operand, 2> operands{{{"r"}, {"g", GEMMJIT_PER_ROW}}};
  const std::array<const void*, 2> inputs{arguments.d, arguments.a};
  problem.epilogue = "d = r + g * x";
  problem.inputs = operands.data();
  problem.input_count = operands.size();
  arguments.inputs = inputs.data();
  fmt::print("the same with {}: {:.1f} ns\n", problem.epilogue, idle_call_ns(problem, arguments));
}

void whole_call() {
  for (const char* sizes : {"m=4096 n=8..56:8 k=1024", "m=1024 n=1024..1072:8 k=1024"}) {
    Stage stage(sizes);
    // The cache is filled without loading, and each context has its own problem: a process loads a module only once.
    const Target& target = stage.device().target();
    SupplyOptions options = SupplyOptions::from_environment();
    options.cache = stage.cache();
    KernelSupply supply(options);
    const ProblemRange range = parse_range(stage.line());
    for (int64_t index = 0; index < stage.size(); ++index) {
      supply.build({nth(range, index), target, supply.plan(nth(range, index), target)});
    }
    ContextHandle context(nullptr, gemmjit_destroy);
    std::vector<double> first_us;
    for (int64_t index = stage.size() - 1; index >= 0; --index) {
      context.reset();
      stage.synchronize();
      first_us.push_back(microseconds_of([&] {
        context = stage.context(GEMMJIT_MODE_WAIT);
        stage.call(context, index);
      }));
      if (counters_of(context).compiles != 0) throw std::runtime_error("the cache was not warm");
    }

    const gemmjit_problem problem = stage.problem(0);
    const auto ours = [&] { check(gemmjit_gemm(context.get(), &problem, &stage.arguments())); };
    const auto cublas = target.vendor == Vendor::nvidia ? cublas_call(problem, stage.arguments()) : nullptr;
    std::vector<double> our_us;
    std::vector<double> cublas_us;
    for (int burst = 0; burst < 100; ++burst) {
      our_us.push_back(burst_us(stage, ours));
      if (cublas) cublas_us.push_back(burst_us(stage, cublas));
    }
    stage.synchronize();
    fmt::print(
        "{}: new context and first call on a warm cache: median {:.2f} ms, worst {:.2f} ms; "
        "the first shape repeated: {:.2f} us; cublasGemmEx {}\n",
        stage.line(), quantile(first_us, 0.5) / 1e3, quantile(first_us, 1) / 1e3, quantile(our_us, 0.5),
        cublas ? fmt::format("{:.2f} us", quantile(cublas_us, 0.5)) : "not found");
    print_parts(range, options);
  }
}

}  // namespace gemmjit::dispatch_bench
