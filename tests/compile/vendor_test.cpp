#include "jit/compile/compiler.hpp"
#include "jit/compile/elf.hpp"
#include "support.hpp"

using namespace gemmjit;
using namespace gemmjit::testing;

namespace {

Source fill(Vendor vendor, const std::string& arch, const std::string& value = "1") {
  return {.name = "fill",
          .text = "extern \"C\" __global__ void fill(float* x) { x[threadIdx.x] = " + value + "; }",
          .arch = arch,
          .vendor = vendor};
}

void check_real_compiler(Vendor vendor, const std::string& arch, const std::string& unknown_arch) {
  const ScopedVariable unwritable("TMPDIR", "/proc/none");
  Compiler compiler;
  if (const std::string why = failure_of([&] { compiler.identify(vendor, arch); }); contains(why, "was not found")) {
    MESSAGE("skipped: ", why);
    return;
  }
  const Source source = fill(vendor, arch);
  const Binary binary = compiler.compile(source);
  CHECK(elf::vendor_of(binary.code) == vendor);
  CHECK((Compiler().compile(source).code == binary.code));
  CHECK(contains(vendor == Vendor::amd ? compiler.disassemble(arch, binary.code) : compiler.ptx(source),
                 vendor == Vendor::amd ? "global_store_dword" : "st.global"));
  CHECK(contains(failure_of([&] { compiler.compile(fill(vendor, arch, "undeclared_name")); }), "undeclared_name"));
  CHECK(contains(failure_of([&] { compiler.compile(fill(vendor, unknown_arch)); }), "too old for " + unknown_arch));
}

}  // namespace

TEST_CASE("hipRTC gives reproducible code objects, its log and its limits") {
  check_real_compiler(Vendor::amd, "gfx90a", "gfx9999");
}

TEST_CASE("NVRTC gives reproducible cubins, its log and its limits") {
  check_real_compiler(Vendor::nvidia, "sm_80", "sm_990");
}
