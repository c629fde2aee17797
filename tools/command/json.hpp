// JSON output. Only json.cpp sees nlohmann-json, which is slow to compile.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string_view>

#include "jit/scalar.hpp"

namespace gemmjit {

// Null until something is set or pushed. Objects keep their keys in order; a NaN or an infinity prints as null.
class Json {
 public:
  Json(std::nullptr_t = nullptr);
  Json(bool value);
  Json(int64_t value);
  Json(double value);
  Json(std::string_view value);
  Json(const char* value) : Json(std::string_view(value)) {}
  Json(const std::string& value) : Json(std::string_view(value)) {}
  Json(std::integral auto value) : Json(static_cast<int64_t>(value)) {}
  template <typename Value>
  Json(const std::optional<Value>& value) : Json(value ? Json(*value) : Json()) {}
  static Json array();

  Json& set(std::string_view key, const Json& value);
  Json& push(const Json& value);
  [[nodiscard]] std::string dump() const;  // on one line

 private:
  std::shared_ptr<nlohmann::ordered_json> value_;  // copies of a Json share it
};

// Prints an array on stdout, one element a line, as the elements come. Its end closes the array.
class JsonArrayPrinter {
 public:
  JsonArrayPrinter() = default;
  JsonArrayPrinter(const JsonArrayPrinter&) = delete;
  JsonArrayPrinter& operator=(const JsonArrayPrinter&) = delete;
  ~JsonArrayPrinter();
  void print(const Json& element);

 private:
  bool opened_ = false;
};

// `problem` (its line), m, n, k, batch, op, the types, the lds, the strides and the epilogue. The caller adds `plan`.
Json to_json(const Problem& problem);

// Sets `alpha` and `beta`, and `alpha_imag` and `beta_imag` unless they are 0.
Json& set_scalars(Json& json, Scalar alpha, Scalar beta);

}  // namespace gemmjit
