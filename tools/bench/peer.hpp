// The vendor's libraries, opened at run time: cuBLAS and cuBLASLt, or rocBLAS and hipBLASLt.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "jit/problem.hpp"
#include "tools/check/rig.hpp"

namespace gemmjit {

// One way in which a library computes one problem. It goes on the rig's stream, and throws an Error if it is refused.
using Routine = std::function<void(const kernel::Arguments&)>;

constexpr int64_t peer_workspace_bytes = int64_t{128} << 20;

class PeerLibrary {
 public:
  PeerLibrary() = default;
  PeerLibrary(const PeerLibrary&) = delete;
  PeerLibrary& operator=(const PeerLibrary&) = delete;
  virtual ~PeerLibrary() = default;

  [[nodiscard]] virtual std::string name() const = 0;  // with its version

  // In the library's own order of preference; none if it has no such product. Calls will be aligned as `first` is.
  virtual std::vector<Routine> routines(const Problem& problem, const kernel::Arguments& first) = 0;
};

// These throw an Error if the library is not installed. The BLAS gives its default, and Lt its first 8 heuristics.
std::unique_ptr<PeerLibrary> open_cublas(Rig& rig, void* workspace);
std::unique_ptr<PeerLibrary> open_rocblas(Rig& rig, void* workspace);
std::unique_ptr<PeerLibrary> open_blas_lt(Rig& rig, void* workspace);

}  // namespace gemmjit
