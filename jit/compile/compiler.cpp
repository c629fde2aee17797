#include "jit/compile/compiler.hpp"

#include <fmt/core.h>
#include <sched.h>

#include <algorithm>
#include <fstream>
#include <map>

#include "jit/compile/per_process.hpp"
#include "jit/compile/worker_pool.hpp"
#include "jit/error.hpp"
#include "jit/integers.hpp"

namespace gemmjit {
namespace {

// What a worker said when it opened a library.
struct Opened {
  std::string failure;  // empty if it is a compiler
  Vendor vendor = Vendor::amd;
  CompilerInfo info;
  std::vector<std::string> archs;  // empty if it cannot tell

  [[nodiscard]] bool knows(const std::string& arch) const {
    return archs.empty() || std::ranges::find(archs, arch) != archs.end();
  }
};

int allowed_cpus() {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}

// A container's quota may leave fewer.
int64_t cpus_of_quota() {
  int64_t quota = 0;
  int64_t period = 0;
  std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period;
  return quota > 0 && period > 0 ? ceil_div(quota, period) : CPU_SETSIZE;
}

std::string advice(Vendor vendor) {
  return vendor == Vendor::amd
             ? "Install a ROCm that supports this GPU (or conda-forge's hip-runtime-amd), or name its libhiprtc.so "
               "with GEMMJIT_COMPILER"
             : "Install a CUDA toolkit that supports this GPU and its driver, or name its libnvrtc.so with "
               "GEMMJIT_COMPILER";
}

}  // namespace

struct Compiler::State {
  struct Process {
    WorkerPool pool;
    std::mutex searching;
    std::map<std::string, Opened> opened;       // by library
    std::map<std::string, std::string> chosen;  // a library for each architecture
  };

  CompilerOptions options;
  Environment environment;
  std::filesystem::path folder = own_folder();
  int cpus = allowed_cpus();  // now, since the thread that compiles may have been pinned to one
  std::atomic<bool> cancelled = false;
  PerProcess<Process> process;

  [[nodiscard]] int jobs() const {
    static const int64_t quota = cpus_of_quota();
    return options.jobs > 0 ? options.jobs : static_cast<int>(std::min<int64_t>(cpus, quota));
  }

  // An empty request asks a new worker for its greeting.
  Message ask(const std::string& library, const Message& request, double* seconds = nullptr) {
    WorkerPool& pool = process.get().pool;
    std::unique_ptr<WorkerProcess> worker = pool.acquire(library, jobs());
    Message reply{"ok"};
    try {
      if (!worker || request.empty()) {
        worker = std::make_unique<WorkerProcess>(find_worker(folder), library, environment);
        reply = worker->exchange({}, options.timeout, cancelled);
      }
      const auto start = std::chrono::steady_clock::now();
      if (reply.at(0) != "ok") {
        worker.reset();
      } else if (!request.empty()) {
        reply = worker->exchange(request, options.timeout, cancelled);
      }
      if (seconds != nullptr)
        *seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    } catch (...) {
      worker.reset();
      pool.release(nullptr, options.idle);
      throw;
    }
    pool.release(std::move(worker), options.idle);
    return reply;
  }

  const Opened& open(const std::string& library) {
    auto& opened = process.get().opened;
    if (const auto known = opened.find(library); known != opened.end()) return known->second;
    const Message reply = ask(library, {});
    if (reply.at(0) != "ok") return opened[library] = {.failure = reply.at(1)};
    return opened[library] = {.vendor = reply.at(1) == "nvidia" ? Vendor::nvidia : Vendor::amd,
                              .info = {.name = reply.at(2), .library = reply.at(3), .id = reply.at(4)},
                              .archs = {reply.begin() + 5, reply.end()}};
  }

  // Why a library cannot compile for an architecture; empty if it can.
  std::string refusal(const std::string& library, Vendor vendor, const std::string& arch) {
    try {
      const Opened& found = open(library);
      if (!found.failure.empty() || (found.vendor == vendor && found.knows(arch))) return found.failure;
      return fmt::format("{} ({}) is too old for {}, or does not support it", found.info.name, found.info.library,
                         arch);
    } catch (const Error& error) {
      // One that crashes as it is opened must not hide the others.
      if (cancelled) throw;
      return error.what();
    }
  }

  // A named library stands alone for its own vendor, and leaves the other's to be searched for.
  bool has_named(Vendor vendor) {
    if (options.library.empty()) return false;
    const Opened& named = open(options.library);
    if (!named.failure.empty()) throw Error(Cause::compiler, "cannot use the named compiler: " + named.failure);
    return named.vendor == vendor;
  }

  std::string search(Vendor vendor, const std::string& arch) {
    find_worker(folder);  // its absence is no fault of any library
    const bool named = has_named(vendor);
    const std::vector<std::filesystem::path> drivers = loaded_libraries("libcuda.so");
    std::string rejected;
    std::string too_new;
    for (const std::string& library :
         named ? std::vector{options.library} : compiler_candidates(vendor, environment, folder)) {
      std::string reason = refusal(library, vendor, arch);
      if (reason.empty() && vendor == Vendor::nvidia && !named) {
        reason = ask(library, {"driver", drivers.empty() ? "libcuda.so.1" : drivers.front().string()}).at(1);
        if (too_new.empty()) too_new = library;
      }
      if (reason.empty()) return library;
      const bool is_absent = reason.starts_with(library + ": cannot open");
      if (!is_absent && rejected.find(reason) == std::string::npos) rejected += reason + ". ";
    }
    // A process that has not loaded the driver may be compiling for another machine.
    if (!too_new.empty() && drivers.empty()) return too_new;
    if (rejected.empty()) rejected = fmt::format("{} was not found. ", vendor == Vendor::amd ? "hipRTC" : "NVRTC");
    throw Error(Cause::compiler, fmt::format("no compiler for {}: {}{}", arch, rejected, advice(vendor)));
  }

  std::pair<std::string, CompilerInfo> choose(Vendor vendor, const std::string& arch) {
    Process& own = process.get();
    const std::lock_guard lock(own.searching);
    std::string& library = own.chosen[arch];
    if (library.empty()) library = search(vendor, arch);
    return {library, own.opened.at(library).info};
  }

  Message run(Vendor vendor, const Message& request, const std::string& task, double* seconds = nullptr) {
    const auto [library, info] = choose(vendor, request.at(1));
    try {
      Message reply = ask(library, request, seconds);
      if (reply.at(0) != "ok") throw Error(Cause::compiler, reply.at(1));
      return reply;
    } catch (const Error& error) {
      throw Error(Cause::compiler,
                  fmt::format("{} could not {} for {}: {}", info.name, task, request[1], error.what()));
    }
  }

  Binary compile(const char* verb, const Source& source) {
    Message request{verb, source.arch, source.name, source.text};
    request.insert(request.end(), source.options.begin(), source.options.end());
    double seconds = 0;
    Message reply = run(source.vendor, request, "compile " + source.name, &seconds);
    return {.code = std::move(reply.at(1)),
            .log = std::move(reply.at(2)),
            .ptx = std::move(reply.at(3)),
            .seconds = seconds};
  }
};

Compiler::Compiler(CompilerOptions options) : state_(std::make_unique<State>()) {
  if (options.library.find('/') != std::string::npos) options.library = std::filesystem::absolute(options.library);
  state_->options = std::move(options);
}

Compiler::~Compiler() = default;

Binary Compiler::compile(const Source& source) { return state_->compile("compile", source); }
Binary Compiler::compile_with_ptx(const Source& source) { return state_->compile("ptx", source); }

CompilerInfo Compiler::identify(Vendor vendor, const std::string& arch) { return state_->choose(vendor, arch).second; }

std::string Compiler::disassemble(const std::string& arch, std::string_view code) {
  return state_->run(Vendor::amd, {"disassemble", arch, std::string(code)}, "disassemble a kernel").at(1);
}

std::string Compiler::variables(Vendor vendor) const {
  std::string text;
  for (const char* name : {"HIPRTC_COMPILE_OPTIONS_APPEND", "HIPRTC_LINK_OPTIONS_APPEND", "GPU_ENABLE_WGP_MODE"}) {
    const std::string value = vendor == Vendor::amd ? state_->environment.get(name) : "";
    if (!value.empty()) text += fmt::format("{}={}\n", name, value);
  }
  return text;
}

void Compiler::cancel() { state_->cancelled = true; }
bool Compiler::cancelled() const { return state_->cancelled; }
int Compiler::jobs() const { return state_->jobs(); }

}  // namespace gemmjit
