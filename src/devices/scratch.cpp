#include "src/devices/scratch.hpp"

#include <algorithm>
#include <bit>
#include <list>
#include <mutex>
#include <set>
#include <utility>

#include "src/device.hpp"

namespace gemmjit {
namespace {

// Few sizes, so that growing needs leave few blocks behind.
int64_t block_size(int64_t bytes) { return std::max<int64_t>(std::bit_ceil<uint64_t>(bytes), 1 << 20); }

int64_t share_of(const Device& device, int parts) {
  return std::max(device.info().memory_bytes / parts, max_scratch_bytes);
}

// Memory whose address is in graphs.
struct GraphBlock {
  std::shared_ptr<void> memory;
  int64_t bytes = 0;
  uint64_t allocation = 0;
  std::shared_ptr<void> users = std::make_shared<char>();  // each capture's graphs hold a copy
  bool is_kept_for_good = false;                           // the runtime will not say when they have gone
  const void* output = nullptr;                            // every graph that uses the block writes here
  uint64_t capture = 0;                                    // the newest to use it
  GraphNode last_use = nullptr;                            // in that capture

  [[nodiscard]] bool is_unused() const { return !is_kept_for_good && users.use_count() == 1; }
};

// Whether a node that depends on `nodes` runs after `earlier`.
bool runs_after(Device& device, std::vector<GraphNode> nodes, GraphNode earlier) {
  std::set<GraphNode> seen;
  for (size_t next = 0; next < nodes.size(); ++next) {
    if (nodes[next] == earlier) return true;
    if (!seen.insert(nodes[next]).second) continue;
    std::array<GraphNode, 32> found{};  // to overlook any further ones only costs another block
    nodes.insert(nodes.end(), found.begin(), found.begin() + device.dependencies(nodes[next], found));
  }
  return false;
}

// Within a capture, a block passes along the graph's edges, whichever streams made them. Between captures, it is shared
// by graphs that write the same output, since those cannot run at once.
GraphBlock* block_for(Device& device, std::list<GraphBlock>& blocks, const Capture& capture, int64_t bytes,
                      const void* output) {
  GraphBlock* unused = nullptr;
  GraphBlock* same_output = nullptr;
  for (GraphBlock& block : blocks) {
    if (block.bytes < bytes) continue;
    if (block.is_unused()) {
      if (unused == nullptr || block.bytes < unused->bytes) unused = &block;
    } else if (block.capture == capture.id) {
      if (runs_after(device, capture.tails, block.last_use)) return &block;
    } else if (block.capture < capture.id && block.output == output) {
      same_output = &block;
    }
  }
  return same_output != nullptr ? same_output : unused;
}

}  // namespace

// Graphs outlive contexts, so their blocks are the process's.
struct Scratch::Shared {
  std::mutex mutex;  // also held to fill or empty a slot
  std::list<GraphBlock> blocks;
};

Scratch::Scratch(Device& device) : device_(device), shared_(kept_for<Shared>(device.identity())) {}

Scratch::~Scratch() {
  const std::lock_guard lock(shared_.mutex);
  free_idle();
}

void Scratch::lend(int64_t bytes, Stream stream, const void* output, const Launches& launches) {
  if (device_.is_capturing(stream)) {
    lend_to_graph(bytes, stream, output, launches);
    return;
  }
  const uint64_t owner = first_stream + device_.stream_id(stream);
  const auto give_back = [owner](Slot* slot) { slot->owner.store(owner, std::memory_order_release); };
  const std::unique_ptr<Slot, decltype(give_back)> slot(&take(bytes, owner), give_back);
  launches(slot->memory.get());
}

Scratch::Slot& Scratch::take(int64_t bytes, uint64_t owner) {
  for (size_t step = 0; step < slots_.size(); ++step) {
    Slot& slot = slots_[(owner + step) % slots_.size()];
    if (!slot.claim(owner)) continue;
    if (slot.bytes >= bytes) return slot;
    slot.owner = owner;
  }
  const std::lock_guard lock(shared_.mutex);
  const int64_t size = block_size(bytes);
  // Nothing tells us that a stream has been destroyed. So when there are too many, all start again.
  if (held_ + size > share_of(device_, 64) || vacant_slot(owner) == nullptr) free_idle();
  Slot* slot = vacant_slot(owner);
  if (slot == nullptr) throw NoScratch("too many threads need scratch memory at once");
  slot->memory = allocate(size);
  slot->bytes = size;
  slot->owner = lent;
  held_ += size;
  return *slot;
}

Scratch::Slot* Scratch::vacant_slot(uint64_t owner) {
  for (size_t step = 0; step < slots_.size(); ++step) {
    if (Slot& slot = slots_[(owner + step) % slots_.size()]; slot.owner == vacant) return &slot;
  }
  return nullptr;
}

std::shared_ptr<void> Scratch::allocate(int64_t bytes) {
  for (bool is_second_try = false;; free_idle()) {
    try {
      return device_.allocate(bytes);
    } catch (const Error& error) {
      if (error.cause() != Cause::out_of_memory) throw;
      if (std::exchange(is_second_try, true) || held_ < bytes) throw NoScratch(error.what());
    }
  }
}

// Both vendors' runtimes wait for the device's queued work before they free a plain allocation.
void Scratch::free_idle() {
  for (Slot& slot : slots_) {
    if (const uint64_t owner = slot.owner; owner < first_stream || !slot.claim(owner)) continue;
    slot.memory.reset();
    held_ -= slot.bytes;
    slot.owner = vacant;
  }
  shared_.blocks.remove_if(std::mem_fn(&GraphBlock::is_unused));
}

void Scratch::lend_to_graph(int64_t bytes, Stream stream, const void* output, const Launches& launches) {
  const std::lock_guard lock(shared_.mutex);
  std::list<GraphBlock>& blocks = shared_.blocks;
  const Capture capture = device_.capture_on(stream);
  // A reset of the device frees memory behind our back. One check for each capture is enough.
  if (std::exchange(checked_capture_, capture.id) != capture.id) {
    blocks.remove_if([&](const GraphBlock& b) { return device_.allocation_id(b.memory.get()) != b.allocation; });
  }
  GraphBlock* block = block_for(device_, blocks, capture, bytes, output);
  if (block == nullptr) {
    const int64_t size = block_size(bytes);
    int64_t in_use = 0;
    for (const GraphBlock& each : blocks) in_use += each.is_unused() ? 0 : each.bytes;
    if (in_use + size > share_of(device_, 16)) {
      throw NoScratch("graphs hold all the scratch memory that they may");
    }
    const std::shared_ptr<void> memory = allocate(size);
    block = &blocks.emplace_back(GraphBlock{memory, size, device_.allocation_id(memory.get())});
  }
  if (block->is_unused() || block->capture != capture.id) {
    if (!device_.attach(capture, block->users)) block->is_kept_for_good = true;
    block->output = output;
    block->capture = capture.id;
  }
  block->last_use = nullptr;
  launches(block->memory.get());
  if (const std::vector<GraphNode> tails = device_.capture_on(stream).tails; tails.size() == 1)
    block->last_use = tails[0];
}

}  // namespace gemmjit
