#include <array>

#include "jit/family.hpp"

namespace gemmjit {

extern const Family mfma_family, wmma_family, skinny_family, portable_family;
namespace nvidia {
extern const Family wgmma_family, bf16x3_family, tf32_family, fma_family, mma_family, direct_family, thin_family;
}

std::span<const Family* const> families() {
  // Nothing to destroy, since kernels are still planned and compiled during exit.
  static constexpr std::array all{&mfma_family,          &wmma_family,           &skinny_family,
                                  &nvidia::wgmma_family, &nvidia::bf16x3_family, &nvidia::tf32_family,
                                  &nvidia::fma_family,   &nvidia::mma_family,    &nvidia::direct_family,
                                  &nvidia::thin_family,  &portable_family};
  return all;
}

}  // namespace gemmjit
