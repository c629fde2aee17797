#include "jit/compile/message.hpp"

#include <cstdint>
#include <cstring>

namespace gemmjit {
namespace {

void append_size(std::string& bytes, uint64_t size) { bytes.append(reinterpret_cast<const char*>(&size), sizeof size); }

std::optional<uint64_t> take_size(std::string_view& bytes) {
  uint64_t size = 0;
  if (bytes.size() < sizeof size) return std::nullopt;
  std::memcpy(&size, bytes.data(), sizeof size);
  bytes.remove_prefix(sizeof size);
  return size;
}

}  // namespace

std::string encode(const Message& message) {
  std::string bytes;
  append_size(bytes, message.size());
  for (const std::string& part : message) {
    append_size(bytes, part.size());
    bytes += part;
  }
  return bytes;
}

std::optional<Message> decode(std::string_view bytes) {
  const auto count = take_size(bytes);
  if (!count) return std::nullopt;
  Message message;
  while (message.size() < *count) {
    const auto size = take_size(bytes);
    if (!size || *size > bytes.size()) return std::nullopt;
    message.emplace_back(bytes.substr(0, *size));
    bytes.remove_prefix(*size);
  }
  return message;
}

}  // namespace gemmjit
