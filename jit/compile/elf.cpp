#include "jit/compile/elf.hpp"

#include <elf.h>

#include "jit/integers.hpp"

namespace gemmjit::elf {
namespace {

std::string_view string_at(std::string_view table, uint64_t offset) {
  const std::string_view rest = slice(table, offset, table.size() - offset);
  return rest.substr(0, rest.find('\0'));
}

}  // namespace

std::optional<Vendor> vendor_of(std::string_view file) {
  if (file.size() < sizeof(Elf64_Ehdr) || !file.starts_with(ELFMAG)) return std::nullopt;
  const auto machine = read<Elf64_Ehdr>(file, 0).e_machine;
  if (machine == EM_AMDGPU) return Vendor::amd;
  if (machine == EM_CUDA) return Vendor::nvidia;
  return std::nullopt;
}

std::vector<Section> sections(std::string_view file) {
  const auto header = read<Elf64_Ehdr>(file, 0);
  const auto section = [&](uint64_t i) { return read<Elf64_Shdr>(file, header.e_shoff + i * header.e_shentsize); };
  const Elf64_Shdr name_table = section(header.e_shstrndx);
  const std::string_view names = slice(file, name_table.sh_offset, name_table.sh_size);
  std::vector<Section> result;
  for (uint64_t i = 0; i < header.e_shnum; ++i) {
    const Elf64_Shdr entry = section(i);
    result.push_back({.name = string_at(names, entry.sh_name),
                      .bytes = entry.sh_type == SHT_NOBITS ? "" : slice(file, entry.sh_offset, entry.sh_size),
                      .size = entry.sh_size,
                      .address = entry.sh_addr,
                      .type = entry.sh_type,
                      .link = entry.sh_link});
  }
  return result;
}

std::vector<Symbol> symbols(std::string_view file) {
  const std::vector<Section> all = sections(file);
  std::vector<Symbol> result;
  for (const Section& table : all) {
    if (table.type != SHT_SYMTAB || table.link >= all.size()) continue;
    for (uint64_t offset = 0; offset < table.bytes.size(); offset += sizeof(Elf64_Sym)) {
      const auto entry = read<Elf64_Sym>(table.bytes, offset);
      Symbol symbol{.name = string_at(all[table.link].bytes, entry.st_name), .address = entry.st_value};
      if (ELF64_ST_TYPE(entry.st_info) == STT_FUNC && entry.st_shndx != SHN_UNDEF && entry.st_shndx < all.size()) {
        const Section& home = all[entry.st_shndx];
        symbol.code = slice(home.bytes, entry.st_value - home.address, entry.st_size);
      }
      result.push_back(symbol);
    }
  }
  return result;
}

std::vector<Note> notes(std::string_view section) {
  std::vector<Note> result;
  for (uint64_t offset = 0; offset + sizeof(Elf64_Nhdr) <= section.size();) {
    const auto header = read<Elf64_Nhdr>(section, offset);
    const uint64_t owner = offset + sizeof header;
    const uint64_t bytes = owner + round_up(header.n_namesz, 4);
    result.push_back({.owner = string_at(slice(section, owner, header.n_namesz), 0),
                      .type = header.n_type,
                      .bytes = slice(section, bytes, header.n_descsz)});
    offset = bytes + round_up(header.n_descsz, 4);
  }
  return result;
}

}  // namespace gemmjit::elf
