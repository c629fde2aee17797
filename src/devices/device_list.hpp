#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <utility>

#include "src/device.hpp"

namespace gemmjit {

// The devices that a runtime has seen. It only grows, so it needs no lock.
class DeviceList {
 public:
  DeviceList() = default;
  DeviceList(const DeviceList&) = delete;
  DeviceList& operator=(const DeviceList&) = delete;
  ~DeviceList() {
    for (Node* node = head_; node != nullptr;) delete std::exchange(node, node->next);
  }

  template <typename Make>
  Device& find_or_add(uint64_t id, const Make& make) {
    Node* head = head_.load(std::memory_order_acquire);
    if (Device* known = find(head, id)) return *known;
    auto node = std::make_unique<Node>(Node{id, make(), head});
    while (!head_.compare_exchange_weak(node->next, node.get())) {
      if (Device* known = find(node->next, id)) return *known;
    }
    return *node.release()->device;
  }

 private:
  struct Node {
    uint64_t id;
    std::unique_ptr<Device> device;
    Node* next;
  };

  static Device* find(const Node* node, uint64_t id) {
    while (node != nullptr && node->id != id) node = node->next;
    return node != nullptr ? node->device.get() : nullptr;
  }

  std::atomic<Node*> head_ = nullptr;
};

}  // namespace gemmjit
