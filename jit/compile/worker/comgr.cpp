#include "jit/compile/worker/comgr.hpp"

#include <fmt/core.h>

#include "jit/compile/elf.hpp"

namespace gemmjit::worker {
namespace {

constexpr std::string_view isa_prefix = "amdgcn-amd-amdhsa--";

struct DisassemblyInfo {  // amd_comgr_disassembly_info_t
  uint64_t handle = 0;
};

// The callbacks' view of one function. Addresses count from its start.
struct Listing {
  std::string_view code;
  std::string instruction;
};

uint64_t read_code(uint64_t from, char* to, uint64_t size, void* listing) {
  const std::string_view code = static_cast<Listing*>(listing)->code;
  return from < code.size() ? code.copy(to, size, from) : 0;
}

void keep_instruction(const char* text, void* listing) { static_cast<Listing*>(listing)->instruction = text; }

void keep_branch_target(uint64_t address, void* listing) {
  static_cast<Listing*>(listing)->instruction += fmt::format("  ; to {:06x}", address);
}

}  // namespace

std::vector<std::string> known_architectures(const Library& comgr) {
  size_t count = 0;
  comgr.call("amd_comgr_get_isa_count", &count);
  std::vector<std::string> archs;
  for (size_t i = 0; i < count; ++i) {
    const char* name = nullptr;
    comgr.call("amd_comgr_get_isa_name", i, &name);
    const std::string_view isa = name;
    if (isa.starts_with(isa_prefix)) archs.emplace_back(isa.substr(isa_prefix.size()));
  }
  return archs;
}

std::string disassemble(const Library& comgr, const std::string& arch, std::string_view code_object) {
  const std::string isa = fmt::format("{}{}", isa_prefix, arch);
  DisassemblyInfo info;
  comgr.call("amd_comgr_create_disassembly_info", isa.c_str(), &read_code, &keep_instruction, &keep_branch_target,
             &info);
  std::string text;
  for (const elf::Symbol& symbol : elf::symbols(code_object)) {
    if (symbol.code.empty()) continue;
    text += fmt::format("{}:\n", symbol.name);
    Listing listing{.code = symbol.code};
    for (uint64_t address = 0, size = 0; address < symbol.code.size(); address += size) {
      if (comgr.try_call("amd_comgr_disassemble_instruction", info, address, static_cast<void*>(&listing), &size) !=
          0) {
        listing.instruction = fmt::format("\t.long {:#010x}", elf::read<uint32_t>(symbol.code, address));
        size = 4;
      }
      text += fmt::format("  {:06x}{}\n", address, listing.instruction);
    }
  }
  comgr.call("amd_comgr_destroy_disassembly_info", info);
  return text;
}

}  // namespace gemmjit::worker
