#include <vector>

#include "jit/family.hpp"

namespace gemmjit {

extern const Family mfma_family;
extern const Family wmma_family;
extern const Family skinny_family;
extern const Family portable_family;

std::span<const Family* const> families() {
  static const std::vector<const Family*> all{&mfma_family, &wmma_family, &skinny_family, &portable_family};
  return all;
}

}  // namespace gemmjit
