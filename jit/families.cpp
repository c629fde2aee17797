#include <vector>

#include "jit/family.hpp"

namespace gemmjit {

std::span<const Family* const> families() {
  static const std::vector<const Family*> all{};
  return all;
}

}  // namespace gemmjit
