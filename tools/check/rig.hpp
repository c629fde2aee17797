// What checks and benchmarks run on: a GPU or the simulator, with a stream, memory and the helper kernels.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <typeindex>
#include <vector>

#include "src/context.hpp"

namespace gemmjit {

namespace simulator {
class Control;
}

struct RigOptions {
  Options context;
  int ordinal = 0;
  std::optional<Target> simulate;  // run on the simulator, as this GPU
  bool bare_operands = false;      // each operand ends where an allocation of its own ends, for a memory checker
};

// The source of the helpers of tools/check/helpers, as kernels.
Source helper_source(const Target& target);

class Rig {
 public:
  explicit Rig(const RigOptions& options);

  Context& context() { return context_; }
  Device& device() { return device_; }
  [[nodiscard]] const Target& target() const { return device_.target(); }
  [[nodiscard]] Stream stream() const { return stream_.get(); }
  [[nodiscard]] simulator::Control* simulator() const { return simulator_; }  // null on a GPU
  [[nodiscard]] bool bare_operands() const { return bare_operands_; }
  void wait() { device_.synchronize(stream()); }

  // Whether the device still answers. After a fault in a kernel it does not, and only a new process can go on.
  bool healthy();

  // At least this much memory, aligned to 256 bytes. Blocks are used again, since allocating is slow.
  Owned borrow(int64_t bytes);

  // Puts a helper on the stream. The simulator's memory is the host's, where a plain loop is far quicker.
  template <typename Helper>
  void run(const Helper& helper) {
    if (helper.items() <= 0) return;
    if (simulator_ == nullptr)
      return launch_helper(typeid(Helper), helper.items(), std::as_bytes(std::span(&helper, 1)));
    wait();
    helper.run(0, 1);
  }

 private:
  struct Block {
    Owned memory;
    int64_t bytes = 0;
    bool lent = false;
  };

  void launch_helper(std::type_index helper, int64_t items, std::span<const std::byte> parameters);

  simulator::Control* simulator_;
  bool bare_operands_;
  Context context_;
  Device& device_;
  Owned stream_;
  std::map<std::type_index, Function> helpers_;
  std::vector<Block> blocks_;
};

}  // namespace gemmjit
