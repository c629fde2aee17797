#pragma once

#include <stdexcept>
#include <string>

namespace gemmjit {

// Whose fault a failure is. The C boundary turns each into one status.
enum class Cause { invalid_argument, unsupported, no_device, compiler, not_cached, out_of_memory, device, internal };

class Error : public std::runtime_error {
 public:
  Error(Cause cause, const std::string& message) : std::runtime_error(message), cause_(cause) {}
  [[nodiscard]] Cause cause() const { return cause_; }

 private:
  Cause cause_;
};

}  // namespace gemmjit
