// Holds the simulator to the hardware, on the kernels that CI checks with it.
#include <fmt/core.h>
#include <sys/mman.h>

#include <atomic>
#include <filesystem>

#include "random_problems.hpp"
#include "simulator/control.hpp"
#include "suite.hpp"

namespace gemmjit::testing {
namespace {

constexpr size_t problem_count = 200;

struct Draw {
  KernelSpec kernel;
  Call call;
};

// The families take turns, with more for wgmma and fewer for the portable one.
std::vector<Draw> draws() {
  std::vector<std::vector<Draw>> by_family;
  for (const Family* family : families()) {
    Dice dice("bits" + std::string(family->name));
    std::vector<Draw>& own = by_family.emplace_back();
    const int count = family->name == "wgmma" ? 80 : family->name == "portable" ? 8 : 28;
    const bool imitates = family->name == "mma" && target().arch == "sm_90a";
    const Target card = imitates ? parse_target("a100/" + to_string(target())) : target();
    for (RandomKernel kernel : varied_kernels(dice, *family, card, count)) {
      // The others use approximate instructions, whose bits the manual leaves open.
      if (kernel.kind.activation != Activation::none) kernel.kind.activation = Activation::relu;
      const Target small = shrunk(card, kernel.plan);
      // The sixth round would multiply nothing.
      const auto [problem, plan, call] = random_call(dice, kernel, small, static_cast<int>(own.size() % 5));
      own.push_back({{problem, small, plan, forms[own.size() % forms.size()]}, call});
    }
  }
  std::vector<Draw> all;
  for (size_t turn = 0; turn < problem_count; ++turn) {
    for (const std::vector<Draw>& own : by_family) {
      if (turn < own.size() && all.size() < problem_count) all.push_back(own[turn]);
    }
  }
  return all;
}

struct Outcome {
  uint64_t checksum = 0;
  std::array<char, 512> failure{"its process died"};
};

Outcome outcome_on(Rig& rig, const Draw& draw) {
  Finding finding;
  const std::string error = failure_of([&] {
    const Prepared kernel = rig.context().prepare(draw.kernel);
    const Operands operands(rig, draw.kernel.problem, {.scratch_bytes = kernel.schedule.scratch_bytes});
    Data data = integer_data;
    data.same_on_any_rig = true;
    Trial trial(rig, operands, draw.call, data);
    finding = trial.judge([&] { launch(kernel, trial.arguments(), rig.stream()); });
  });
  Outcome outcome{finding.checksum, {}};
  (error + finding.failure).copy(outcome.failure.data(), outcome.failure.size() - 1);
  return outcome;
}

// Shared by the processes. The simulator runs one kernel at a time, so there is one for each CPU.
struct Board {
  std::atomic<size_t> next = 0;
  std::array<Outcome, problem_count> simulated, real;
};

}  // namespace

TEST_CASE("bits: the simulator and the GPU agree on small integers, over every family" * needs_gpu()) {
  if (target().vendor != Vendor::nvidia) {
    MESSAGE("skipped: there is no GPU of NVIDIA's");
    return;
  }
  const std::string library = simulator::library_path(target().arch);
  REQUIRE_MESSAGE(std::filesystem::exists(library), "the simulator is missing: ", library);
  const std::vector<Draw> all = draws();
  void* pages = mmap(nullptr, sizeof(Board), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  REQUIRE(pages != MAP_FAILED);
  Board& board = *new (pages) Board;
  std::vector<pid_t> children(std::min(Compiler(CompilerOptions{}).jobs(), 16));
  for (pid_t& child : children) {
    child = start_child([&] {
      Simulated simulated(target());
      Rig real(gpu().value().rig);
      for (size_t i = board.next++; i < all.size(); i = board.next++) {
        board.simulated[i] = outcome_on(simulated.rig(), all[i]);
        board.real[i] = outcome_on(real, all[i]);
      }
      return 0;
    });
  }
  for (const pid_t child : children) waitpid(child, nullptr, 0);

  std::map<std::string_view, int> agreed;
  for (size_t i = 0; i < all.size(); ++i) {
    const auto& [kernel, call] = all[i];
    const std::string failure =
        board.simulated[i].failure[0] != 0 ? fmt::format("simulated: {}", board.simulated[i].failure.data())
        : board.real[i].failure[0] != 0    ? fmt::format("on the GPU: {}", board.real[i].failure.data())
        : board.simulated[i].checksum != board.real[i].checksum ? "the bits differ"
                                                                : "";
    CHECK_MESSAGE(failure.empty(),
                  fmt::format("--target {} --form {} -e '{} alpha={} beta={} plan={}'\n{}", to_string(kernel.target),
                              name_of(kernel.form), to_string(kernel.problem), to_string(call.alpha),
                              to_string(call.beta), to_string(kernel.plan), failure));
    agreed[kernel.plan.family->name] += failure.empty() ? 1 : 0;
  }
  for (const auto& [family, count] : agreed) fmt::print("{} problems of {} gave the same bits\n", count, family);
  munmap(pages, sizeof(Board));
}

}  // namespace gemmjit::testing
