#pragma once

#include <string_view>

namespace gemmjit {

// The text of a file under templates/, as it was at build time; empty if there is none.
std::string_view embedded_template(std::string_view file);

}  // namespace gemmjit
