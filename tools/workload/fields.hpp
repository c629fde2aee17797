// The named values of one record, whether they were flags, a YAML map or the columns of a table.
#pragma once

#include <initializer_list>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "jit/scalar.hpp"
#include "jit/words.hpp"
#include "tools/workload/findings.hpp"

namespace gemmjit {

// Views into the record's text. Where a getter takes `names`, they are the spellings of one field: "m M sizem".
// A value that cannot be read is rejected with the field's name.
class Fields {
 public:
  enum class Case : uint8_t { exact, any };  // with `any`, names are added in lower case
  explicit Fields(Case names = Case::exact) : case_(names) {}
  static Fields from_flags(std::string_view words);  // `-m 4 --transA=T --any_stride`
  static Fields from_map(std::string_view map);      // `{ M: 4, transA: 'T', : , }`

  void add(std::string_view name, std::string_view value) { fields_.push_back({name, value}); }
  void add_default(std::string_view name, std::string_view value) { fields_.insert(fields_.begin(), {name, value}); }
  void replace_value(std::string_view old_value, std::string_view value);

  bool has(std::string_view names) { return find(names) != nullptr; }
  std::string_view text(std::string_view names, std::string_view otherwise = {});
  int64_t whole(std::string_view names, int64_t otherwise);  // never negative
  int64_t whole(std::string_view names);
  double real(std::string_view names, double otherwise);
  Scalar scalar(std::string_view names, double otherwise);
  bool is_on(std::string_view names, bool otherwise = false);
  bool transposed(std::string_view names);
  bool conjugated(std::string_view names);

  void expect_flags() const;  // rejects a command that has a word which is neither a flag nor a value

  // Rejects the record if a field was never asked for, is not among the harmless ones and is not plainly off.
  void expect_only(std::string_view harmless, Findings& findings) const;

 private:
  struct Field {
    std::string_view name;
    std::string_view value;
    bool asked_for = false;
  };
  const Field* find(std::string_view names);

  std::vector<Field> fields_;
  Case case_;
};

bool contains(std::string_view text, std::string_view part);
bool is_among(std::string_view word, std::string_view words);
std::string lower_case(std::string_view text);
std::string_view unquoted(std::string_view text);  // and trimmed
size_t indent_of(std::string_view line);
bool is_flag(std::string_view word);  // and not a negative number

[[noreturn]] void reject_value(std::string_view name, std::string_view value, std::string_view wanted);

// Rejects anything but a whole number that is not negative.
int64_t whole_number(std::string_view name, std::string_view text);

// Looks a word up in a table whose keys are lists of spellings, and rejects it as an unsupported `what` if it is
// absent.
template <typename Value>
Value look_up(std::string_view what, std::string_view word,
              std::initializer_list<std::pair<std::string_view, Value>> table) {
  for (const auto& [spellings, value] : table) {
    if (is_among(word, spellings)) return value;
  }
  reject("unknown or unsupported {} {}", what, quote(word));
}

}  // namespace gemmjit
