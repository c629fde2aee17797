#include "jit/target.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>

#include "jit/error.hpp"

namespace gemmjit {
namespace {

struct Card {
  std::string_view name;
  std::string_view arch;
  int units;  // an MI250X reports one die, and RDNA reports pairs of compute units
};

// A bare architecture means its first card here.
constexpr std::array<Card, 26> cards{{
    {"mi50", "gfx906", 60},       {"mi100", "gfx908", 120},    {"mi250x", "gfx90a", 110},
    {"mi250", "gfx90a", 104},     {"mi210", "gfx90a", 104},    {"mi300x", "gfx942", 304},
    {"mi300a", "gfx942", 228},    {"mi325x", "gfx942", 304},   {"mi355x", "gfx950", 256},
    {"rx6900xt", "gfx1030", 40},  {"rx6700xt", "gfx1031", 20}, {"rx7900xtx", "gfx1100", 48},
    {"rx7800xt", "gfx1101", 30},  {"rx7600", "gfx1102", 16},   {"rx9060xt", "gfx1200", 16},
    {"rx9070xt", "gfx1201", 32},  {"t4", "sm_75", 40},         {"a100", "sm_80", 108},
    {"rtx3090", "sm_86", 82},     {"rtx4090", "sm_89", 128},   {"h100", "sm_90a", 132},
    {"h100-pcie", "sm_90a", 114}, {"h200", "sm_90a", 132},     {"gh200", "sm_90a", 132},
    {"b200", "sm_100", 148},      {"rtx5090", "sm_120", 170},
}};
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
  for (const Card& card : cards) known += fmt::format(" {} ({})", card.name, card.arch);
  return {Cause::invalid_argument,
          fmt::format("unknown target '{}': give an architecture and its compute units, as in gfx942@304, or one of{}",
                      text, known)};
}

int parse_units(std::string_view digits, std::string_view text) {
  int units = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), units);
  if (error != std::errc{} || end != digits.data() + digits.size() || units < 1 || units > most_units) {
    throw Error(Cause::invalid_argument,
                fmt::format("target '{}': the count of compute units must be from 1 to {}", text, most_units));
  }
  return units;
}

}  // namespace

std::string to_string(const Target& target) { return fmt::format("{}@{}", target.arch, target.units); }

Target parse_target(std::string_view text) {
  std::string name(text.substr(0, text.find_first_of(":@")));
  for (char& c : name) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  if (name == "sm_90") name = "sm_90a";

  Target target{.arch = name};
  const auto* card =
      std::find_if(cards.begin(), cards.end(), [&](const Card& c) { return c.name == name || c.arch == name; });
  if (card != cards.end()) target = {.arch = std::string(card->arch), .units = card->units};
  if (const size_t at = text.find('@'); at != std::string_view::npos)
    target.units = parse_units(text.substr(at + 1), text);
  if (target.units == 0 || !(is_arch(target.arch, "gfx") || is_arch(target.arch, "sm_"))) throw unknown_target(text);
  target.vendor = target.arch.starts_with("gfx") ? Vendor::amd : Vendor::nvidia;
  return target;
}

}  // namespace gemmjit
