#include "jit/compile/message.hpp"

#include "jit/words.hpp"

namespace gemmjit {

// The count of parts comes first, and each part follows its size.
std::string encode(const Message& message) {
  std::string bytes = std::to_string(message.size()) + ':';
  for (const std::string& part : message) bytes += std::to_string(part.size()) + ':' + part;
  return bytes;
}

std::optional<Message> decode(std::string_view bytes) {
  const auto take_size = [&] {
    return bytes.find(':') != std::string_view::npos ? to_number<size_t>(take_until(bytes, ":")) : std::nullopt;
  };
  const auto count = take_size();
  if (!count) return std::nullopt;
  Message message;
  while (message.size() < *count) {
    const auto size = take_size();
    if (!size || *size > bytes.size()) return std::nullopt;
    message.emplace_back(bytes.substr(0, *size));
    bytes.remove_prefix(*size);
  }
  return message;
}

}  // namespace gemmjit
