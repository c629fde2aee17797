#include <array>

#include "jit/family.hpp"

namespace gemmjit {

extern const Family mfma_family;
extern const Family wmma_family;
extern const Family skinny_family;
extern const Family wgmma_family;
extern const Family bf16x3_family;
extern const Family tf32_family;
extern const Family fma_family;
extern const Family mma_family;
extern const Family direct_family;
extern const Family thin_family;
extern const Family portable_family;

std::span<const Family* const> families() {
  // Nothing to destroy, since kernels are still planned and compiled during exit.
  static constexpr std::array all{&mfma_family,   &wmma_family, &skinny_family,  &wgmma_family,
                                  &bf16x3_family, &tf32_family, &fma_family,     &mma_family,
                                  &direct_family, &thin_family, &portable_family};
  return all;
}

}  // namespace gemmjit
