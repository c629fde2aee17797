#include "cache/records.hpp"

#include <fmt/core.h>
#include <xxhash.h>

#include <charconv>
#include <chrono>
#include <memory>

namespace gemmjit::cache {

std::string digest(std::initializer_list<std::string_view> parts) {
  const std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> state(XXH3_createState(), XXH3_freeState);
  if (!state) throw std::bad_alloc();
  XXH3_128bits_reset(state.get());
  for (const std::string_view part : parts) {
    const std::string length = std::to_string(part.size()) + ':';
    XXH3_128bits_update(state.get(), length.data(), length.size());
    XXH3_128bits_update(state.get(), part.data(), part.size());
  }
  const XXH128_hash_t hash = XXH3_128bits_digest(state.get());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

int64_t now() { return std::chrono::system_clock::now().time_since_epoch() / std::chrono::milliseconds(1); }

std::string_view this_release() { return GEMMJIT_RELEASE; }

std::string counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string to_string(const Counts& counts) {
  return fmt::format("{}, {} and {}", counted(counts.kernels, "kernel"), counted(counts.problems, "problem"),
                     counted(counts.tuned_plans, "tuned plan"));
}

std::optional<int64_t> parse_bytes(std::string_view text) {
  double bytes = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), bytes);
  std::string_view unit = text.substr(end - text.data());
  constexpr std::string_view prefixes = "KMGT";
  if (const size_t power = unit.empty() ? prefixes.npos : prefixes.find(static_cast<char>(std::toupper(unit[0])));
      power != prefixes.npos) {
    bytes *= static_cast<double>(int64_t{1} << (10 * (power + 1)));
    unit.remove_prefix(unit.substr(1) == "iB" ? 2 : 1);
  }
  const bool in_range = bytes >= 0 && bytes < 0x1p62;
  if (error != std::errc{} || !in_range || !(unit.empty() || unit == "B")) return std::nullopt;
  return static_cast<int64_t>(bytes);
}

}  // namespace gemmjit::cache
