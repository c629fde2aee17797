#pragma once

#include <functional>
#include <istream>
#include <string_view>

#include "tools/workload/findings.hpp"

namespace gemmjit {

// Calls `visit` with each line of UTF-8 text and its number, whatever ends it, in bounded memory. A line over the limit
// is reported and left out. Throws Unreadable if the stream fails or is not such text.
void for_each_line(std::istream& stream, Findings& findings,
                   const std::function<void(std::string_view line, int64_t number)>& visit);

}  // namespace gemmjit
