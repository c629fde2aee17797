// A YAML document as a plain tree of bounded size. Only yaml.cpp sees yaml-cpp.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace gemmjit {

struct Yaml {
  enum class Kind : uint8_t { scalar, list, map };
  Kind kind = Kind::scalar;
  int64_t line = 0;
  std::string key;          // if this is a value in a map, where keys may repeat
  std::string text;         // of a scalar; empty for null
  std::vector<Yaml> items;  // of a list or a map

  // The last value of a map with this key, or else a null.
  const Yaml& operator[](std::string_view name) const;
};

// Aliases and merge keys are written out. `first_line` is the number of the text's first line. Throws Unreadable on a
// syntax error and past the limits.
Yaml parse_yaml(const std::string& text, int64_t first_line);

}  // namespace gemmjit
