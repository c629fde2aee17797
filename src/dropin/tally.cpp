#include "src/dropin/tally.hpp"

#include <sys/shm.h>

#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <system_error>

#include "cache/file_size_guard.hpp"

namespace gemmjit::dropin {
namespace {

#define GEMMJIT_OUTCOME_MEANING(name, meaning) meaning,
constexpr std::array<const char*, outcomes> meanings{GEMMJIT_OUTCOMES(GEMMJIT_OUTCOME_MEANING)};

constexpr const char* unseen =
    "gemmjit: it cannot see a framework's own kernels, which may take most of the GEMM time: those for attention,\n"
    "  experts and quantised layers, and those that JAX and torch.compile generate. Nor a BLAS that is linked\n"
    "  statically or, except by JAX, reached by dlsym\n";

// Null on failure.
Tally* attach(int segment) {
  void* memory = shmat(segment, nullptr, 0);
  return reinterpret_cast<intptr_t>(memory) == -1 ? nullptr : static_cast<Tally*>(memory);
}

}  // namespace

// System V's memory needs no descriptor, which programs close, and no file, which `ulimit -f` may forbid.
Tally& Tally::share() {
  const int segment = shmget(IPC_PRIVATE, sizeof(Tally), 0600);
  Tally* memory = segment >= 0 ? attach(segment) : nullptr;
  if (memory == nullptr) throw std::system_error(errno, std::generic_category(), "cannot make shared memory");
  shmctl(segment, IPC_RMID, nullptr);  // it goes with its last user, and until then Linux lets others attach it
  setenv(variable, std::to_string(segment).c_str(), 1);
  return *new (memory) Tally;
}

Tally* Tally::shared() {
  const char* number = std::getenv(variable);
  if (number == nullptr) return nullptr;
  // Once the program has ended, or on another machine, the number may be another segment's.
  const auto segment = static_cast<int>(std::strtol(number, nullptr, 10));
  shmid_ds status{};
  if (shmctl(segment, IPC_STAT, &status) != 0 || status.shm_segsz != sizeof(Tally)) return nullptr;
  Tally* tally = attach(segment);
  return tally != nullptr && tally->mark_ == own_mark ? tally : nullptr;
}

void Tally::add(Outcome outcome, double flops) {
  Row& row = rows_[static_cast<int>(outcome)];
  row.calls.fetch_add(1, std::memory_order_relaxed);
  row.flops.fetch_add(flops, std::memory_order_relaxed);
}

void Tally::report(bool wanted) const {
  const uint64_t served = calls(Outcome::served);
  if (served > 0 && !wanted) return;
  const cache::FileSizeGuard guard;
  uint64_t all_calls = 0;
  double all_flops = 0;
  for (const Row& row : rows_) {
    all_calls += row.calls;
    all_flops += row.flops;
  }
  if (all_calls == 0) {
    std::fprintf(stderr, "gemmjit: served nothing, and saw no GEMM.\n%s", unseen);
    return;
  }
  std::fprintf(stderr, "gemmjit: served %s of %" PRIu64 " GEMM calls that it saw\n%12s %7s\n",
               served > 0 ? std::to_string(served).c_str() : "none", all_calls, "calls", "flops");
  for (int index = 0; index < outcomes; ++index) {
    const Row& row = rows_[index];
    if (row.calls == 0) continue;
    const double percent = all_flops > 0 ? 100 * row.flops / all_flops : 0;
    std::fprintf(stderr, "%12" PRIu64 " %6.1f%%  %s%s\n", row.calls.load(), percent, index > 0 ? "passed on: " : "",
                 meanings[index]);
  }
  std::fputs(unseen, stderr);
}

}  // namespace gemmjit::dropin
