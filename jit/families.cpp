#include <vector>

#include "jit/family.hpp"

namespace gemmjit {

extern const Family portable_family;

std::span<const Family* const> families() {
  static const std::vector<const Family*> all{&portable_family};
  return all;
}

}  // namespace gemmjit
