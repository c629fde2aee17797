#include "tools/command/json.hpp"

#include <fmt/core.h>

#include <cstdio>
#include <nlohmann/json.hpp>

#include "jit/printable.hpp"
#include "jit/problem_text.hpp"

namespace gemmjit {
namespace {

using Value = nlohmann::ordered_json;

Json extras_json(const Problem& p, bool written) {
  Json all = Json::array();
  for (const Role role :
       roles_where(p, [&](Role one) { return one >= Role::extra0 && is_written(p, one) == written; })) {
    Json operand;
    operand.set("name", label_of(p, role)).set("shape", name_of(p[role].span)).set("type", name_of(p[role].type));
    all.push(operand.set("ld", p[role].ld).set("stride", p[role].stride));
  }
  return all;
}

}  // namespace

Json::Json(std::nullptr_t) : value_(std::make_shared<Value>()) {}
Json::Json(bool value) : value_(std::make_shared<Value>(value)) {}
Json::Json(int64_t value) : value_(std::make_shared<Value>(value)) {}
Json::Json(double value) : value_(std::make_shared<Value>(value)) {}
Json::Json(std::string_view value) : value_(std::make_shared<Value>(value)) {}

Json Json::array() {
  Json json;
  *json.value_ = Value::array();
  return json;
}

Json& Json::set(std::string_view key, const Json& value) {
  (*value_)[std::string(key)] = *value.value_;
  return *this;
}

Json& Json::push(const Json& value) {
  value_->push_back(*value.value_);
  return *this;
}

std::string Json::dump() const {
  const auto text = [&](bool ascii) { return value_->dump(-1, ' ', ascii, Value::error_handler_t::replace); };
  const std::string plain = text(false);
  return printable(plain) == plain ? plain : text(true);  // JSON lets DEL and the C1 controls through
}

JsonArrayPrinter::~JsonArrayPrinter() { std::fputs(opened_ ? "\n]\n" : "[]\n", stdout); }

void JsonArrayPrinter::print(const Json& element) {
  fmt::print("{}\n  {}", opened_ ? ',' : '[', element.dump());
  opened_ = true;
}

Json& set_scalars(Json& json, Scalar alpha, Scalar beta) {
  json.set("alpha", alpha.real()).set("beta", beta.real());
  if (alpha.imag() != 0) json.set("alpha_imag", alpha.imag());
  if (beta.imag() != 0) json.set("beta_imag", beta.imag());
  return json;
}

Json to_json(const Problem& problem) {
  Json json;
  json.set("problem", to_string(problem));
  json.set("m", problem.m).set("n", problem.n).set("k", problem.k).set("batch", problem.batch);
  json.set("op", op_of(problem));
  const auto operands = {std::pair{'a', problem.a}, {'b', problem.b}, {'c', problem.c}, {'d', problem.d}};
  for (const auto& [letter, operand] : operands) json.set(fmt::format("{}_type", letter), name_of(operand.type));
  for (const auto& [letter, operand] : operands) json.set(fmt::format("ld{}", letter), operand.ld);
  for (const auto& [letter, operand] : operands) json.set(fmt::format("stride_{}", letter), operand.stride);
  json.set("bias", problem.bias.exists() ? name_of(problem.bias.type) : "none");
  json.set("activation", name_of(problem.activation));
  json.set("scale_a", name_of(scale_of(problem.scale_a))).set("scale_b", name_of(scale_of(problem.scale_b)));
  json.set("gate", name_of(problem.gate)).set("epilogue", problem.epilogue ? Json(problem.epilogue->text) : Json());
  json.set("inputs", extras_json(problem, false)).set("outputs", extras_json(problem, true));
  json.set("precision", name_of(problem.precision)).set("units", problem.units);
  json.set("constant", name_of(problem.constant));
  return json;
}

}  // namespace gemmjit
