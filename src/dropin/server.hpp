// The drop-in is two libraries. The one that is preloaded needs only the C library, so it cannot force its C++ runtime
// or SQLite on a program that brings its own. At the first GEMM it opens the other, which holds gemmjit.
#pragma once

#include <gemmjit/gemmjit.h>

#include "jit/epilogue/lt.hpp"
#include "src/dropin/outcome.hpp"

namespace gemmjit::dropin {

// The epilogue of a call to an Lt library. The preloaded library fills it in, and the server runs it.
struct Fusion {
  LtEpilogue lt;
  std::array<const void*, lt_operands> pointers{};

  const void*& operator[](LtOperand which) { return pointers[static_cast<size_t>(which)]; }
  const void* operator[](LtOperand which) const { return pointers[static_cast<size_t>(which)]; }
};

}  // namespace gemmjit::dropin

// Unless it returns `served`, D is untouched. `fusion` may be null.
extern "C" GEMMJIT_API gemmjit::dropin::Outcome gemmjit_dropin_serve(gemmjit::Vendor vendor,
                                                                     const gemmjit_problem* problem,
                                                                     const gemmjit_arguments* arguments,
                                                                     const gemmjit::dropin::Fusion* fusion);
