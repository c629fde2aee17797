#include "tools/workload/fields.hpp"

#include <cctype>
#include <cmath>

namespace gemmjit {
namespace {

constexpr std::string_view bare_switch = "true";

bool is_off(std::string_view value) { return is_among(lower_case(value), "0 false no off none"); }

}  // namespace

bool is_flag(std::string_view word) {
  return word.size() > 1 && word[0] == '-' &&
         (word[1] == '-' || std::isalpha(static_cast<unsigned char>(word[1])) != 0);
}

size_t indent_of(std::string_view line) { return std::min(line.size(), line.find_first_not_of(" \t")); }

void reject_value(std::string_view name, std::string_view value, std::string_view wanted) {
  if (contains(value, "$")) {
    reject("{} is {}, which the file does not settle; --args gives a script its $1, $2, ...", name, quote(value));
  }
  if (value.data() == bare_switch.data() || value.empty()) reject("{} has no value", name);
  reject("{} is {}, not {}", name, quote(value), wanted);
}

bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

bool is_among(std::string_view word, std::string_view words) {
  while (!words.empty()) {
    if (take_word(words) == word) return true;
  }
  return false;
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lower;
}

std::string_view unquoted(std::string_view text) {
  constexpr std::string_view wrapping = " \t\"'";
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(wrapping)));
  return text.substr(0, text.find_last_not_of(wrapping) + 1);
}

int64_t whole_number(std::string_view name, std::string_view text) {
  const auto number = to_number<int64_t>(text);
  if (!number) reject_value(name, text, "a whole number of 64 bits");
  if (*number < 0) reject("{} is negative ({})", name, *number);
  return *number;
}

Fields Fields::from_flags(std::string_view words) {
  Fields fields;
  for (std::string_view word = take_word(words); !word.empty();) {
    const std::string_view next = take_word(words);
    if (!is_flag(word)) {
      fields.add({}, word);
    } else {
      word.remove_prefix(word[1] == '-' ? 2 : 1);
      const std::string_view name = take_until(word, "=");
      const bool takes_next = word.empty() && !next.empty() && !is_flag(next);
      if (takes_next) word = next;
      fields.add(name, word.empty() ? bare_switch : word);
      if (takes_next) {
        word = take_word(words);
        continue;
      }
    }
    word = next;
  }
  return fields;
}

Fields Fields::from_map(std::string_view map) {
  take_until(map, "{");
  map = map.substr(0, map.rfind('}'));
  Fields fields;
  while (!map.empty()) {
    std::string_view value = take_until(map, ",");
    // A complex number has a comma of its own.
    if (contains(value, "(") && !contains(value, ")") && !map.empty())
      value = {value.begin(), take_until(map, ",").end()};
    const std::string_view name = unquoted(take_until(value, ":"));
    if (!name.empty()) fields.add(name, unquoted(value));
  }
  return fields;
}

void Fields::replace_value(std::string_view old_value, std::string_view value) {
  for (Field& field : fields_) {
    if (field.value == old_value) field.value = value;
  }
}

// As in the tools themselves, the last of a repeated field holds.
const Fields::Field* Fields::find(std::string_view names) {
  Field* last = nullptr;
  const std::string lower = case_ == Case::any ? lower_case(names) : "";
  if (case_ == Case::any) names = lower;
  while (!names.empty()) {
    const std::string_view name = take_word(names);
    for (Field& field : fields_) {
      if (field.name != name) continue;
      field.asked_for = true;
      if (last == nullptr || last < &field) last = &field;
    }
  }
  return last;
}

std::string_view Fields::text(std::string_view names, std::string_view otherwise) {
  const Field* field = find(names);
  if (field == nullptr) return otherwise;
  if (contains(field->value, "$")) reject_value(field->name, field->value, "a word");
  return field->value;
}

int64_t Fields::whole(std::string_view names, int64_t otherwise) {
  const Field* field = find(names);
  return field == nullptr ? otherwise : whole_number(field->name, field->value);
}

int64_t Fields::whole(std::string_view names) {
  if (!has(names)) reject("the record has no {}", take_word(names));
  return whole(names, 0);
}

double Fields::real(std::string_view names, double otherwise) {
  const Field* field = find(names);
  if (field == nullptr) return otherwise;
  const auto number = to_number<double>(field->value);
  if (!number || !std::isfinite(*number)) reject_value(field->name, field->value, "a finite number");
  return *number;
}

Scalar Fields::scalar(std::string_view names, double otherwise) {
  const Field* field = find(names);
  if (field == nullptr) return otherwise;
  const std::optional<Scalar> number = to_scalar(field->value);
  if (!number) reject_value(field->name, field->value, "a finite number");
  return *number;
}

bool Fields::is_on(std::string_view names, bool otherwise) {
  const Field* field = find(names);
  if (field == nullptr) return otherwise;
  if (is_off(field->value)) return false;
  if (!is_among(lower_case(field->value), "1 true yes on")) reject_value(field->name, field->value, "true or false");
  return true;
}

bool Fields::transposed(std::string_view names) {
  const Field* field = find(names);
  if (field == nullptr || is_among(field->value, "N n OP_N CUBLAS_OP_N")) return false;
  if (!is_among(field->value, "T t C c OP_T OP_C CUBLAS_OP_T CUBLAS_OP_C")) {
    reject_value(field->name, field->value, "N, T or C");
  }
  return true;
}

bool Fields::conjugated(std::string_view names) { return is_among(text(names), "C c OP_C CUBLAS_OP_C"); }

void Fields::expect_flags() const {
  for (const Field& field : fields_) {
    if (field.name.empty()) reject_value("a word of the command", field.value, "a flag");
  }
}

void Fields::expect_only(std::string_view harmless, Findings& findings) const {
  expect_flags();
  const std::string lower = case_ == Case::any ? lower_case(harmless) : "";
  if (case_ == Case::any) harmless = lower;
  for (const Field& field : fields_) {
    if (field.asked_for || is_among(field.name, harmless)) continue;
    if (!is_off(field.value)) reject("{} is not known, and may change the maths", quote(field.name));
    findings.note(fmt::format("{} is not known; it is off, and was ignored", quote(field.name)));
  }
}

}  // namespace gemmjit
