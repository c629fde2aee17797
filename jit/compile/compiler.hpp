// Compiles kernel source with hipRTC or NVRTC. Both run in worker processes, because hipRTC holds one lock for the
// whole process and crashes on input that it does not expect.
#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <string_view>

#include "jit/render.hpp"

namespace gemmjit {

struct CompilerOptions {
  std::string library;  // hipRTC or NVRTC; if empty, the copy that the application has loaded, else the system's
  int jobs = 0;         // most workers at once; 0: the CPUs that we may use
  std::chrono::milliseconds timeout = std::chrono::minutes(2);  // for one compile
  std::chrono::milliseconds idle = std::chrono::seconds(3);     // a worker with nothing to do for this long ends
};

struct CompilerInfo {
  std::string name;     // `NVRTC 13.0`, `hipRTC 6.3`
  std::string library;  // its path
  std::string id;       // the build ids of its libraries
};

struct Binary {
  std::string code;  // a cubin or an AMD code object, ready to load
  std::string log;
  std::string ptx;  // only from compile_with_ptx
  double seconds = 0;
};

// Making one starts nothing. Any number of threads may call it at once, and a forked child may go on using it. Every
// failure is an Error (Cause::compiler) that names the cause and carries the compiler's log.
class Compiler {
 public:
  explicit Compiler(CompilerOptions options = {});
  ~Compiler();

  // Waits for a free worker and for its answer: compile in parallel by calling from several threads.
  Binary compile(const Source& source);

  // The compiler that serves an architecture. The first call starts a worker. It throws if there is none, or if all
  // that were found are too old for the architecture or too new for the CUDA driver that this process has loaded.
  CompilerInfo identify(Vendor vendor, const std::string& arch);

  // The instructions of an AMD code object, as text.
  std::string disassemble(const std::string& arch, std::string_view code);

  // As `compile`, with the PTX that NVRTC made on the way.
  Binary compile_with_ptx(const Source& source);

  // The environment variables that change what a vendor's compiler makes, as they were when this was constructed.
  [[nodiscard]] std::string variables(Vendor vendor) const;

  // Makes calls in flight, and all later ones, fail at once.
  void cancel();
  [[nodiscard]] bool cancelled() const;

  [[nodiscard]] int jobs() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace gemmjit
