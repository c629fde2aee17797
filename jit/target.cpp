#include "jit/target.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "jit/error.hpp"
#include "jit/words.hpp"

namespace gemmjit {
namespace {

constexpr int most_units = 4096;

// A prefix, then two to four hexadecimal digits of which the first is decimal.
bool is_arch(std::string_view name, std::string_view prefix) {
  if (!name.starts_with(prefix)) return false;
  name.remove_prefix(prefix.size());
  return name.size() >= 2 && name.size() <= 4 && name[0] <= '9' &&
         name.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

Error unknown_target(std::string_view text) {
  std::string known;
  for (const Card& card : cards) known += fmt::format(" {} ({})", card.names, card.arch);
  return {Cause::invalid_argument,
          fmt::format("unknown target '{}': give an architecture and its compute units, as in gfx942@304, or one of{}",
                      text, known)};
}

int parse_units(std::string_view digits, std::string_view text) {
  const int units = to_number<int>(digits).value_or(0);
  if (units < 1 || units > most_units) {
    throw Error(Cause::invalid_argument,
                fmt::format("target '{}': the count of compute units must be from 1 to {}", text, most_units));
  }
  return units;
}

std::string in_lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lower;
}

const Architecture* architecture_of(std::string_view arch) {
  return std::find_if(architectures.begin(), architectures.end() - 1,
                      [&](const Architecture& a) { return has_word(a.names, arch); });
}

// The first card that matches best: by its architecture and units, else by a word of the device's name, else by its
// architecture, its generation or its vendor.
const Card* nearest_card(const Target& target, std::string device_name) {
  const auto is_same = [&](const Card& card) { return card.units == target.units && card.arch == target.arch; };
  if (const Card* same = std::ranges::find_if(cards, is_same); same != cards.end()) return same;
  std::ranges::replace(device_name, '-', ' ');
  return std::ranges::max_element(cards, {}, [&](const Card& card) {
    std::string_view names = card.names;
    const bool same_arch = card.arch == target.arch;
    return std::array{same_arch && has_word(device_name, take_word(names)), same_arch,
                      architecture_of(card.arch) == target.architecture, card.arch[0] == target.arch[0]};
  });
}

Target parse_one(std::string_view text, std::string_view device_name) {
  std::string name = in_lower_case(text.substr(0, text.find_first_of(":@")));
  if (name == "sm_90") name = "sm_90a";

  Target target{.arch = name};
  const auto* card =
      std::ranges::find_if(cards, [&](const Card& c) { return has_word(c.names, name) || c.arch == name; });
  if (card != cards.end()) target = {.arch = std::string(card->arch), .units = card->units};
  if (const size_t at = text.find('@'); at != std::string_view::npos)
    target.units = parse_units(text.substr(at + 1), text);
  if (target.units == 0 || !(is_arch(target.arch, "gfx") || is_arch(target.arch, "sm_"))) throw unknown_target(text);
  target.vendor = target.arch.starts_with("gfx") ? Vendor::amd : Vendor::nvidia;
  target.architecture = architecture_of(target.arch);
  // Only NVIDIA has cards of one architecture whose units differ in speed.
  target.card = nearest_card(target, target.vendor == Vendor::amd ? "" : in_lower_case(device_name) + " " + name);
  return target;
}

Target imitating(const Target& card, Target gpu) {
  const auto generation = [](const Target& target) { return target.architecture->generation; };
  const bool is_older =
      generation(card) == Generation::ampere && card.architecture != gpu.architecture &&
      (generation(gpu) == Generation::ampere ? card.arch < gpu.arch : generation(gpu) > generation(card));
  if (!is_older || card.architecture->block_shared_kib > gpu.architecture->block_shared_kib) {
    throw Error(Cause::invalid_argument, fmt::format("{} cannot imitate {}: a GPU imitates only older NVIDIA cards, "
                                                     "from sm_80 to sm_89, that have no more shared memory",
                                                     gpu.arch, card.arch));
  }
  gpu.architecture = card.architecture;
  gpu.card = card.card;
  return gpu;
}

}  // namespace

bool Target::imitates() const { return architecture != architecture_of(arch); }

std::string to_string(const Target& target) {
  std::string_view names = target.card->names;
  if (target.imitates()) return fmt::format("{}/{}@{}", take_word(names), target.arch, target.units);
  const bool implied = target.card->arch != target.arch || target.card == nearest_card(target, {});
  return fmt::format("{}@{}", implied ? target.arch : take_word(names), target.units);
}

Target parse_target(std::string_view text, std::string_view device_name) {
  const size_t slash = text.find('/');
  if (slash == std::string_view::npos) return parse_one(text, device_name);
  return imitating(parse_one(text.substr(0, slash), {}), parse_one(text.substr(slash + 1), {}));
}

}  // namespace gemmjit
