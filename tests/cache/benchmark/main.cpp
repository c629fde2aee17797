// cache_benchmark FILE: fills a new cache with 100,000 kernels, then measures opening it for one look-up, and the
// memory that `gemmjit cache list` takes.
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "cache/tiers.hpp"

namespace {

using namespace gemmjit::cache;
using Clock = std::chrono::steady_clock;

constexpr int entries = 100'000;
constexpr int code_bytes = 8192;

std::string key_of(int number) { return digest({std::to_string(number)}); }

void fill(Store& store) {
  for (int i = 0; i < entries; ++i) {
    store.put({.info = {.key = key_of(i),
                        .compiler_id = "0123456789abcdef",
                        .compiler = "NVRTC 13.0",
                        .release = std::string(this_release()),
                        .target = "sm_90a@132",
                        .name = std::string(150, 'n'),
                        .problem = fmt::format("m={} n=4096 k=4096 type=bf16 op=TN", i),
                        .plan = "wgmma,tile=128x256x64,stages=4",
                        .form = "exact",
                        .reason = std::string(100, 'r'),
                        .launches = std::string(160, 'l'),
                        .type = "bf16",
                        .m = i,
                        .bytes = code_bytes,
                        .used = i},
               .code = std::string(code_bytes, 'c')});
  }
}

void time_look_ups(Tiers& tiers) {
  std::vector<double> times;
  size_t found = 0;
  for (int i = 0; i < entries; i += 100) {
    const auto start = Clock::now();
    tiers.read([&](Store& store) { found += store.find(key_of(i)).size(); });
    times.push_back(std::chrono::duration<double, std::milli>(Clock::now() - start).count());
  }
  std::ranges::sort(times);
  fmt::print("open and look up: median {:.2f} ms, 90th percentile {:.2f} ms ({} of {} found)\n",
             times[times.size() / 2], times[times.size() * 9 / 10], found, times.size());
}

void measure_list(const std::string& path, const char* option) {
  const std::string command = std::filesystem::read_symlink("/proc/self/exe").replace_filename("gemmjit");
  const auto start = Clock::now();
  const pid_t child = fork();
  if (child == 0) {
    dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDOUT_FILENO);
    _exit(execl(command.c_str(), "gemmjit", "cache", "list", "--cache", path.c_str(), option, nullptr));
  }
  int status = 0;
  rusage usage{};
  wait4(child, &status, 0, &usage);
  fmt::print("cache list {}: {} MiB at most, {:.1f} s{}\n", option, usage.ru_maxrss / 1024,
             std::chrono::duration<double>(Clock::now() - start).count(), status == 0 ? "" : ", FAILED");
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2 || std::filesystem::exists(argv[1])) {
    fmt::print(stderr, "usage: cache_benchmark FILE, a new file of 1 GB that is removed afterwards\n");
    return 2;
  }
  Tiers tiers({.path = argv[1]});
  tiers.write(fill);
  time_look_ups(tiers);
  for (const char* option : {"--sort=problem", "--json"}) measure_list(argv[1], option);
  std::filesystem::remove(argv[1]);
  return 0;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
