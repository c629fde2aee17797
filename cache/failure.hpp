#pragma once

#include <stdexcept>
#include <string>

namespace gemmjit::cache {

enum class Trouble {
  missing,  // no file, or one that nothing was ever stored in
  damaged,  // a cache, but not a whole one
  locked,   // for longer than we wait
  refused,  // not ours to touch: someone else's database, a newer format, or not private
  disk,     // full, read-only, or failing
};

// Its message names the file and the cause.
class Failure : public std::runtime_error {
 public:
  Failure(Trouble trouble, const std::string& message) : std::runtime_error(message), trouble_(trouble) {}
  [[nodiscard]] Trouble trouble() const { return trouble_; }

 private:
  Trouble trouble_;
};

}  // namespace gemmjit::cache
