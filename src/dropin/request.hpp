// A call to the vendor's library, said in gemmjit's terms.
#pragma once

#include <cstddef>
#include <optional>

#include "src/dropin/codes.hpp"
#include "src/dropin/server.hpp"

namespace gemmjit::dropin {

struct Matrix {
  const void* pointer = nullptr;
  gemmjit_type type = unknown;
  int64_t ld = 0;
  int64_t stride = 0;
};

struct Workspace {
  void* memory = nullptr;
  size_t bytes = 0;
};

struct Request {
  gemmjit_op op_a = unknown;
  gemmjit_op op_b = unknown;
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  int64_t batch = 1;
  const void* alpha = nullptr;
  const void* beta = nullptr;
  Matrix a, b, c, d;
  Compute compute;
  bool pointers = false;  // the four are arrays of them

  int pointer_mode = host_pointers;
  void* stream = nullptr;
  Workspace workspace;
  int units = 0;  // the SM count target

  gemmjit_layout layout = GEMMJIT_COLUMN_MAJOR;
  gemmjit_scale scale_a = GEMMJIT_SCALE_NONE;
  gemmjit_scale scale_b = GEMMJIT_SCALE_NONE;
  const float* scales_a = nullptr;
  const float* scales_b = nullptr;
  std::optional<Fusion> fusion;  // of a call to an Lt library

  Outcome declined = Outcome::served;  // else why the call cannot be said in these terms
};

constexpr bool is_fp8(gemmjit_type type) { return type >= GEMMJIT_E4M3 && type <= GEMMJIT_E5M2_FNUZ; }

// Runs it if gemmjit should, and counts the outcome.
bool serve(Vendor vendor, const Request& request);

// Whether this thread is inside a call that was passed on. The libraries call one another, and only the program's own
// calls are gemmjit's business.
inline thread_local bool is_passing_on = false;

// The whole of an entry point. Returns the vendor's status, in which 0 is success.
template <typename Describe, typename PassOn>
int serve_or_pass_on(Vendor vendor, const Describe& describe, const PassOn& pass_on) {
  if (is_passing_on) return pass_on();
  if (serve(vendor, describe())) return 0;
  is_passing_on = true;
  const int status = pass_on();
  is_passing_on = false;
  return status;
}

}  // namespace gemmjit::dropin
