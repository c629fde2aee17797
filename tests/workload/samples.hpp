#pragma once

#include <doctest/doctest.h>

#include <fstream>
#include <sstream>
#include <string>

namespace gemmjit::testing {

inline std::string text_of(const std::string& path) {
  const std::ifstream file(path, std::ios::binary);
  REQUIRE_MESSAGE(file.is_open(), path);
  std::ostringstream text;
  text << file.rdbuf();
  return text.str();
}

inline std::string sample(const std::string& name) {
  return text_of(GEMMJIT_SOURCE_DIR "/tests/workload/samples/" + name);
}

}  // namespace gemmjit::testing
