// Reads the ELF files that both vendors' code objects are.
#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>
#include <vector>

#include "jit/error.hpp"
#include "jit/target.hpp"

namespace gemmjit::elf {

struct Section {
  std::string_view name;
  std::string_view bytes;  // empty for a section that takes no room in the file
  uint64_t size = 0;
  uint64_t address = 0;
  uint32_t type = 0;
  uint32_t link = 0;
};

struct Symbol {
  std::string_view name;
  std::string_view code;  // empty unless it is a function
  uint64_t address = 0;
};

struct Note {
  std::string_view owner;
  uint32_t type = 0;
  std::string_view bytes;
};

// Whose GPUs run this code; nothing if it is not GPU code at all.
std::optional<Vendor> vendor_of(std::string_view file);

// These return views into their argument, and throw an Error if it is malformed.
std::vector<Section> sections(std::string_view file);
std::vector<Symbol> symbols(std::string_view file);
std::vector<Note> notes(std::string_view section);

inline std::string_view slice(std::string_view bytes, uint64_t offset, uint64_t size) {
  if (offset > bytes.size() || size > bytes.size() - offset) throw Error(Cause::compiler, "malformed code object");
  return bytes.substr(offset, size);
}

template <class T>
T read(std::string_view bytes, uint64_t offset) {
  T value{};
  std::memcpy(&value, slice(bytes, offset, sizeof value).data(), sizeof value);
  return value;
}

}  // namespace gemmjit::elf
