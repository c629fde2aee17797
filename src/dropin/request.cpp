#include "src/dropin/request.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "cache/file_size_guard.hpp"
#include "src/dropin/tally.hpp"

namespace gemmjit::dropin {
namespace {

// `gemmjit run`'s, or else one that this process reports on when it exits.
Tally& tally() {
  static Tally* const chosen = [] {
    if (Tally* shared = Tally::shared()) return shared;
    static constinit Tally own;
    static const pid_t owner = getpid();
    std::atexit([] {
      const char* wanted = std::getenv("GEMMJIT_REPORT");
      if (getpid() == owner) own.report(wanted != nullptr && std::strcmp(wanted, "1") == 0);
    });
    return &own;
  }();
  return *chosen;
}

decltype(&gemmjit_dropin_serve) open_server() {
  Dl_info own{};
  dladdr(reinterpret_cast<void*>(&open_server), &own);
  std::string path = own.dli_fname;
  path.replace(path.rfind('/') + 1, std::string::npos, GEMMJIT_SERVER_FILE);
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* function = library != nullptr ? dlsym(library, "gemmjit_dropin_serve") : nullptr;
  const cache::FileSizeGuard guard;
  if (function == nullptr) std::fprintf(stderr, "gemmjit: the vendor's library serves, since %s\n", dlerror());
  return reinterpret_cast<decltype(&gemmjit_dropin_serve)>(function);
}

double from_half(uint16_t bits) {
  const int exponent = bits >> 10 & 31;
  const int fraction = bits & 1023;
  double size = exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
  if (exponent == 31) size = fraction == 0 ? INFINITY : NAN;
  return bits >> 15 != 0 ? -size : size;
}

// Its real part, or with `part` its imaginary one.
double read_scalar(const void* scalar, gemmjit_type type, int part = 0) {
  if (part != 0 && !is_complex(type)) return 0;
  if (type == GEMMJIT_F64 || type == GEMMJIT_C64) return static_cast<const double*>(scalar)[part];
  if (type == GEMMJIT_I32) return *static_cast<const int32_t*>(scalar);
  return type == GEMMJIT_F16 ? from_half(*static_cast<const uint16_t*>(scalar))
                             : static_cast<const float*>(scalar)[part];
}

// Whether gemmjit sums these types at least as well as was asked, and reads alpha and beta as they are given.
bool types_agree(const Request& r) {
  const gemmjit_type input = r.a.type;
  if (std::min({input, r.b.type, r.c.type, r.d.type}) == unknown) return false;
  if (input != r.b.type && !(is_fp8(input) && is_fp8(r.b.type))) return false;
  if (input == GEMMJIT_F64 || is_complex(input)) return r.compute.type == input;
  if (input == GEMMJIT_I8) return r.compute.type == GEMMJIT_I32 && r.d.type == GEMMJIT_I32;
  if (r.compute.type != GEMMJIT_F16) return r.compute.type == GEMMJIT_F32;
  return input == GEMMJIT_F16 && r.d.type == GEMMJIT_F16 && r.pointer_mode == host_pointers && !r.compute.pedantic;
}

gemmjit_precision precision_of(Vendor vendor, const Compute& compute) {
  // This overrides whatever a program tells NVIDIA's libraries.
  static const bool forbids_tf32 = [] {
    const char* setting = std::getenv("NVIDIA_TF32_OVERRIDE");
    return setting != nullptr && std::strcmp(setting, "0") == 0;
  }();
  if (compute.pedantic) return GEMMJIT_PRECISION_STRICT;
  const bool allows_tf32 = compute.tf32 && !(vendor == Vendor::nvidia && forbids_tf32);
  return allows_tf32 ? GEMMJIT_PRECISION_TF32 : GEMMJIT_PRECISION_STANDARD;
}

Outcome offer(Vendor vendor, const Request& r) {
  if (r.declined != Outcome::served) return r.declined;
  // The vendor has its own statuses for these. To gemmjit, an ld of 0 would mean a packed matrix.
  if (std::min({r.m, r.n, r.batch, r.a.ld, r.b.ld, r.c.ld, r.d.ld}) <= 0 || r.alpha == nullptr || r.beta == nullptr) {
    return Outcome::empty_or_invalid;
  }
  if (r.pointer_mode != host_pointers && r.pointer_mode != device_pointers) return Outcome::epilogue;
  if (!types_agree(r)) return Outcome::types;
  if (r.compute.narrows && (r.a.type == GEMMJIT_F32 || r.a.type == GEMMJIT_C32)) return Outcome::reduced_precision;

  const gemmjit_problem problem{.size = sizeof problem,
                                .m = r.m,
                                .n = r.n,
                                .k = r.k,
                                .a_type = r.a.type,
                                .b_type = r.b.type,
                                .c_type = r.c.type,
                                .d_type = r.d.type,
                                .op_a = r.op_a,
                                .op_b = r.op_b,
                                .layout = r.layout,
                                .batched = 1,
                                .batch = r.batch,
                                .stride_a = r.a.stride,
                                .stride_b = r.b.stride,
                                .stride_c = r.c.stride,
                                .stride_d = r.d.stride,
                                .lda = r.a.ld,
                                .ldb = r.b.ld,
                                .ldc = r.c.ld,
                                .ldd = r.d.ld,
                                .scale_a = r.scale_a,
                                .scale_b = r.scale_b,
                                .precision = precision_of(vendor, r.compute),
                                .pointers = r.pointers ? 1 : 0,
                                .units = r.units};
  const bool on_host = r.pointer_mode == host_pointers;
  const bool has_alphas = r.fusion && r.fusion->lt.alphas.exists();
  const double alpha = on_host && !has_alphas ? read_scalar(r.alpha, r.compute.type) : 1;
  const double beta = on_host ? read_scalar(r.beta, r.compute.type) : 0;
  const double alpha_imag = on_host ? read_scalar(r.alpha, r.compute.type, 1) : 0;
  const double beta_imag = on_host ? read_scalar(r.beta, r.compute.type, 1) : 0;
  const gemmjit_arguments arguments{.size = sizeof arguments,
                                    .a = r.a.pointer,
                                    .b = r.b.pointer,
                                    .c = r.c.pointer,
                                    .d = const_cast<void*>(r.d.pointer),
                                    .alpha = on_host ? &alpha : nullptr,
                                    .beta = on_host ? &beta : nullptr,
                                    .stream = r.stream,
                                    .scale_a = r.scales_a,
                                    .scale_b = r.scales_b,
                                    .device_alpha = on_host ? nullptr : r.alpha,
                                    .device_beta = on_host ? nullptr : r.beta,
                                    .scratch = r.workspace.memory,
                                    .scratch_bytes = r.workspace.bytes,
                                    .alpha_imag = on_host ? &alpha_imag : nullptr,
                                    .beta_imag = on_host ? &beta_imag : nullptr};
  static const auto server = open_server();
  return server != nullptr ? server(vendor, &problem, &arguments, r.fusion ? &*r.fusion : nullptr) : Outcome::failed;
}

}  // namespace

bool serve(Vendor vendor, const Request& request) {
  const Outcome outcome = offer(vendor, request);
  double flops = is_complex(request.a.type) ? 8 : 2;
  for (const int64_t size : {request.m, request.n, request.k, request.batch}) {
    flops *= static_cast<double>(std::max<int64_t>(size, 0));
  }
  tally().add(outcome, flops);
  return outcome == Outcome::served;
}

}  // namespace gemmjit::dropin
