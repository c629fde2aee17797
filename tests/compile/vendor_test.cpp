#include "jit/compile/compiler.hpp"
#include "jit/compile/cubin.hpp"
#include "jit/compile/elf.hpp"
#include "real_compilers.hpp"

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
  CHECK(
      contains(vendor == Vendor::amd ? compiler.disassemble(arch, binary.code) : compiler.compile_with_ptx(source).ptx,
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

TEST_CASE("a cubin has the global variables that its kernel reads, and no others") {
  for (const int major : {12, 13}) {
    const std::string nvrtc = real_compiler(Vendor::nvidia, major);
    if (nvrtc.empty()) continue;
    const Source source{.name = "pick",
                        .text =
                            "namespace n { constexpr int folded = 3; __device__ int table[] = {1, 2, 4}; }\n"
                            "extern \"C\" __global__ void pick(int* x) { *x = n::folded * n::table[*x]; }",
                        .arch = "sm_90a",
                        .vendor = Vendor::nvidia};
    const std::string code = Compiler({.library = nvrtc}).compile(source).code;
    std::string names;
    for (const elf::Symbol& symbol : elf::symbols(code)) names.append(symbol.name) += ' ';
    CHECK(contains(names, " pick "));
    CHECK(contains(names, "table"));
    for (const char* unused : {"folded", "before", "after"}) CHECK(!contains(names, unused));
  }
}

TEST_CASE("hipRTC 7 compiles in the layout of PyTorch's wheel, where comgr's file does not bear its soname") {
  const fs::path hiprtc = real_compiler(Vendor::amd, 7);
  if (hiprtc.empty()) return;
  const TempFolder wheel;
  for (const fs::directory_entry& file : fs::directory_iterator(hiprtc.parent_path())) {
    const std::string name = file.path().filename();
    if (name.starts_with("libamd_comgr.so.3.")) fs::create_symlink(file, wheel / "libamd_comgr.so");
    if (!name.starts_with("libamd_comgr") && !name.starts_with("libhiprtc.")) fs::create_symlink(file, wheel / name);
  }
  fs::copy_file(hiprtc, wheel / "libhiprtc.so");
  CHECK(elf::vendor_of(Compiler({.library = wheel / "libhiprtc.so"}).compile(fill(Vendor::amd, "gfx950")).code) ==
        Vendor::amd);
}

TEST_CASE("a cubin is refused for a driver of an earlier major release of CUDA, and only then") {
  for (const int major : {12, 13}) {
    const std::string nvrtc = real_compiler(Vendor::nvidia, major);
    if (nvrtc.empty()) continue;
    const std::string code = Compiler({.library = nvrtc}).compile(fill(Vendor::nvidia, "sm_80")).code;
    const auto refusal = [&](int driver) { return failure_of([&] { cubin::require_loadable(code, driver); }); };
    CHECK(contains(refusal(major * 1000 - 910), "compiled by NVRTC " + std::to_string(major)));
    CHECK(refusal(major * 1000) == "");
    CHECK(refusal(major * 1000 + 1000) == "");
  }
}
