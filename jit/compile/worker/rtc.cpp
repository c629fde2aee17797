#include "jit/compile/worker/rtc.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include "jit/compile/locate.hpp"
#include "jit/compile/worker/comgr.hpp"
#include "jit/compile/worker/ptx.hpp"
#include "jit/error.hpp"

namespace gemmjit::worker {

Rtc::Rtc(const std::string& library, bool has_temp_folder)
    : library_(library),
      nvidia_(library_.has("nvrtcCreateProgram")),
      has_ptx_(library_.has("nvrtcGetPTX")),
      has_temp_folder_(has_temp_folder),
      prefix_(nvidia_ ? "nvrtc" : "hiprtc") {
  if (nvidia_) {
    set_up_nvrtc();
  } else if (library_.has("hiprtcCreateProgram")) {
    set_up_hiprtc();
  } else {
    throw Error(Cause::compiler, fmt::format("{} is neither hipRTC nor NVRTC", library));
  }
}

void Rtc::set_up_nvrtc() {
  int minor = 0;
  library_.call("nvrtcVersion", &major_, &minor);
  name_ = fmt::format("NVRTC {}.{}", major_, minor);
  // NVRTC opens this by its bare name, which finds it only if it is loaded already or on the loader's path.
  dlopen((library_.path().parent_path() / fmt::format("libnvrtc-builtins.so.{}.{}", major_, minor)).c_str(), RTLD_NOW);
  // Its own cache would keep a second copy of each kernel, and start the driver in every worker.
  if (std::pair(major_, minor) >= std::pair(12, 9)) options_.emplace_back("--no-cache");
  // Leaves out textures and the device runtime, which saves a quarter of a compile's time.
  if (std::pair(major_, minor) >= std::pair(12, 4)) options_.emplace_back("--minimal");

  int count = 0;
  library_.call("nvrtcGetNumSupportedArchs", &count);
  std::vector<int> capabilities(count);
  library_.call("nvrtcGetSupportedArchs", capabilities.data());
  for (const int capability : capabilities) {
    archs_.push_back(fmt::format("sm_{}", capability));
    if (major_ >= 12 && capability >= 90) archs_.push_back(archs_.back() + "a");
  }
}

void Rtc::set_up_hiprtc() {
  // hiprtcVersion says 9.0 in every release; the file's name tells more.
  const std::string file = library_.path().filename();
  const size_t version = file.find(".so.");
  const size_t after_minor = version == std::string::npos ? 0 : file.find('.', file.find('.', version + 4) + 1);
  name_ = version == std::string::npos ? "hipRTC" : "hipRTC " + file.substr(0, after_minor).substr(version + 4);
  options_.emplace_back("-fuse-cuid=none");  // else no two compiles give the same bytes

  Program program = create("\n", "empty");  // makes hipRTC load comgr
  library_.call("hiprtcDestroyProgram", &program);
  if (const auto files = loaded_libraries("libamd_comgr"); !files.empty()) comgr_.emplace(files.front());
  if (comgr_) archs_ = known_architectures(*comgr_);
}

Message Rtc::greeting() const {
  std::string id = library_.id();
  if (comgr_) id += " " + comgr_->id();
  if (const auto llvm = loaded_libraries("libLLVM"); !llvm.empty()) id += " " + Library(llvm.front()).id();
  Message reply{"ok", nvidia_ ? "nvidia" : "amd", name_, library_.path(), id};
  reply.insert(reply.end(), archs_.begin(), archs_.end());
  return reply;
}

Rtc::Program Rtc::create(const std::string& text, const std::string& name) const {
  Program program = nullptr;
  const char** no_headers = nullptr;
  library_.call(prefix_ + "CreateProgram", &program, text.c_str(), name.c_str(), 0, no_headers, no_headers);
  return program;
}

std::string Rtc::result(Program program, const std::string& kind) const {
  size_t size = 0;
  library_.call(fmt::format("{}Get{}Size", prefix_, kind), program, &size);
  std::string bytes(size, '\0');
  if (size > 0) library_.call(fmt::format("{}Get{}", prefix_, kind), program, bytes.data());
  if (kind == "ProgramLog" || kind == "PTX") bytes.erase(bytes.find_last_not_of('\0') + 1);
  return bytes;
}

Rtc::Output Rtc::run(const Message& request, const std::string& arch, const std::string& text) const {
  const std::string arch_option = (nvidia_ ? "--gpu-architecture=" : "--offload-arch=") + arch;
  std::vector<const char*> options{arch_option.c_str()};
  for (const std::string& option : options_) options.push_back(option.c_str());
  for (size_t i = 4; i < request.size(); ++i) options.push_back(request[i].c_str());

  // hipRTC makes a file of this name, and a kernel's own name can be longer than a file's may be.
  Program program = create(text, nvidia_ ? "kernel.cu" : "kernel.hip");
  const int status =
      library_.try_call(prefix_ + "CompileProgram", program, static_cast<int>(options.size()), options.data());
  Output output{status, result(program, "ProgramLog")};
  if (status == 0) output.code = result(program, nvidia_ ? "CUBIN" : "Code");
  if (status == 0 && has_ptx_) output.ptx = result(program, "PTX");
  library_.call(prefix_ + "DestroyProgram", &program);
  return output;
}

// See ptx.hpp. NVRTC does not promise to take PTX so. Unless its assembler got the very text, this gives nothing.
std::optional<Rtc::Output> Rtc::without_unused_globals(const Message& request) const {
  if (!has_ptx_) return std::nullopt;
  const std::string& arch = request.at(1);
  const Output first = run(request, "compute" + arch.substr(arch.find('_')), request.at(3));
  const std::string used = used_part_of(first.ptx);
  if (used.empty()) return std::nullopt;
  const Output second = run(request, arch, as_source(used));
  if (second.ptx.find(used) == std::string::npos) return std::nullopt;
  return Output{second.status, first.log + second.log, second.code, first.ptx};
}

Message Rtc::compile(const Message& request, bool with_ptx) const {
  const std::optional<Output> lean = without_unused_globals(request);
  const auto [status, log, code, ptx] = lean ? *lean : run(request, request.at(1), request.at(3));
  if (!code.empty()) return {"ok", code, log, with_ptx ? ptx : ""};
  if (!nvidia_ && !has_temp_folder_) {
    return {"error", "it needs a temporary folder, and none of TMPDIR, /tmp, /var/tmp and /dev/shm can be written"};
  }
  return {"error", log.empty() ? fmt::format("it failed with status {} and an empty log", status) : "\n" + log};
}

// A driver loads the cubins of its own major release of CUDA, and of earlier ones. Asking it starts no GPU.
std::string Rtc::objection_of(const std::string& driver) const {
  int version = 0;
  try {
    Library(driver).call("cuDriverGetVersion", &version);
  } catch (const Error&) {
    return "";
  }
  if (version / 1000 >= major_) return "";
  return fmt::format("{} ({}) is too new for this driver, which needs NVRTC {}", name_, library_.path().string(),
                     version / 1000);
}

Message Rtc::answer(const Message& request) const {
  const std::string& verb = request.at(0);
  if (verb == "compile") return compile(request, false);
  if (verb == "ptx" && nvidia_) return compile(request, true);
  if (verb == "driver") return {"ok", objection_of(request.at(1))};
  if (verb == "disassemble" && comgr_) return {"ok", disassemble(*comgr_, request.at(1), request.at(2))};
  return {"error", fmt::format("{} has no such function", library_.path().string())};
}

}  // namespace gemmjit::worker
