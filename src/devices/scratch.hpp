// Scratch memory for calls that bring none, from plain allocations that are kept. The vendors' memory pools would do
// this for us, but ROCm 7's lose data on Radeon, and a CUDA graph that uses one cannot be cloned, nested or
// instantiated twice.
//
// Nothing is put on a stream to learn when a block is free again, since that would keep a kernel from starting early.
// A block is only ever given to work that is ordered after its last user.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>

#include "jit/error.hpp"

namespace gemmjit {

class Device;

// Nothing has been launched, so a plan that needs none may take the call.
struct NoScratch : Error {
  explicit NoScratch(const std::string& cause) : Error(Cause::out_of_memory, cause) {}
};

class Scratch {
 public:
  using Launches = std::function<void(void* scratch)>;

  explicit Scratch(Device& device);
  ~Scratch();

  // Calls `launches`, which puts work on the stream that writes `output`. Throws NoScratch if there is no room. Outside
  // a capture, a stream that has its block takes no lock.
  void lend(int64_t bytes, void* stream, const void* output, const Launches& launches);

 private:
  struct Shared;

  // A stream has one block for each size that it has grown to, and each thread that calls on it at the same time.
  struct alignas(64) Slot {
    std::atomic<uint64_t> owner = vacant;  // or `lent`, or `first_stream` plus the stream's id
    int64_t bytes = 0;
    std::shared_ptr<void> memory;
    bool claim(uint64_t expected) { return owner == expected && owner.compare_exchange_strong(expected, lent); }
  };
  enum : uint8_t { vacant, lent, first_stream };

  Slot& take(int64_t bytes, uint64_t owner);
  Slot* vacant_slot(uint64_t owner);
  std::shared_ptr<void> allocate(int64_t bytes);
  void free_idle();
  void lend_to_graph(int64_t bytes, void* stream, const void* output, const Launches& launches);

  Device& device_;
  Shared& shared_;
  std::array<Slot, 251> slots_;  // a prime count, since ids may be addresses
  int64_t held_ = 0;             // bytes in the slots
  uint64_t checked_capture_ = UINT64_MAX;
};

}  // namespace gemmjit
