#include "tools/workload/shell/variables.hpp"

#include <utility>

#include "tools/workload/fields.hpp"
#include "tools/workload/limits.hpp"
#include "tools/workload/shell/arithmetic.hpp"
#include "tools/workload/shell/statements.hpp"

namespace gemmjit::shell {
namespace {

void check_size(size_t bytes) {
  if (bytes <= limits::script_bytes) return;
  throw Unreadable{fmt::format("the script's variables grow past the limit of {} bytes", limits::script_bytes)};
}

std::optional<Words> sequence(std::string_view first_text, std::string_view last_text, std::string_view step_text) {
  const auto first = to_number<int>(first_text);
  const auto last = to_number<int>(last_text);
  const auto given_step = to_number<int>(step_text);
  if (!first || !last || given_step.value_or(0) == 0) return std::nullopt;
  const int64_t step = std::abs(int64_t{*given_step}) * (*last < *first ? -1 : 1);
  const int64_t count = (int64_t{*last} - *first) / step + 1;
  if (count > limits::problems) {
    throw Unreadable{fmt::format("a sequence of the script is longer than the limit of {}", limits::problems)};
  }
  Words values;
  for (int64_t i = 0; i < count; ++i) values.push_back(std::to_string(*first + i * step));
  return values;
}

// `{1..9}`, `{1..9..2}` or `{a,b}` as a whole word.
std::optional<Words> braces(std::string_view word) {
  if (!word.starts_with('{') || !word.ends_with('}') || contains(word, "$")) return std::nullopt;
  word = word.substr(1, word.size() - 2);
  if (contains(word, ",")) {
    Words values;
    while (!word.empty()) values.emplace_back(take_until(word, ","));
    return values;
  }
  const std::string_view first = take_until(word, "..");
  const std::string_view last = take_until(word, "..");
  return sequence(first, last, word.empty() ? "1" : word);
}

}  // namespace

// Gathers the fields of an expansion.
class Variables::Builder {
 public:
  void append(std::string_view text) {
    if (!open_) fields_.emplace_back();
    check_size(bytes_ += text.size() + (open_ ? 0 : sizeof(std::string)));
    open_ = true;
    fields_.back() += text;
  }

  void append(const Words& values, bool quoted) {
    for (const std::string& value : values) {
      if (&value != values.data()) end_field();
      if (quoted) append(value);
      for (std::string_view rest = quoted ? std::string_view() : value; !rest.empty();) {
        if (is_blank(rest.front())) end_field();
        if (const std::string_view word = take_word(rest); !word.empty()) append(word);
      }
    }
  }

  void end_field() { open_ = false; }
  Words take() { return std::move(fields_); }

 private:
  Words fields_;
  size_t bytes_ = 0;
  bool open_ = false;
};

bool is_assignment(std::string_view word) {
  const size_t name = name_length(word);
  return name > 0 && (word.substr(name).starts_with('=') || word.substr(name).starts_with("+="));
}

size_t bytes_of(const Words& words) {
  size_t bytes = 0;
  for (const std::string& word : words) bytes += word.size() + sizeof(std::string);
  return bytes;
}

Words Variables::expand(std::span<const std::string> words) {
  Builder fields;
  for (const std::string& word : words) {
    if (const auto values = braces(word)) {
      fields.append(*values, true);
    } else {
      expand_word(word, fields, false, 0);
    }
    fields.end_field();
  }
  return fields.take();
}

void Variables::expand_word(std::string_view word, Builder& fields, bool quoted, int depth) {
  if (depth > limits::nesting) {
    throw Unreadable{fmt::format("a word of the script nests deeper than the limit of {}", limits::nesting)};
  }
  while (!word.empty()) {
    const char c = word.front();
    size_t length = c == '"' || (c == '\'' && !quoted) ? enclosed_length(word) : 0;
    if (length > 0 && c == '"') {
      expand_word(word.substr(1, length - 2), fields, true, depth + 1);
    } else if (length > 0) {
      fields.append(word.substr(1, length - 2));
    } else if (c == '$' || c == '`') {
      length = substitute(word, fields, quoted, depth);
    } else if (c == '\\' && word.size() > 1) {
      length = 2;
      fields.append(word.substr(1, 1));
    } else {
      length = std::min(word.size(), word.find_first_of("\"'$`\\", 1));
      fields.append(word.substr(0, length));
    }
    word.remove_prefix(length);
  }
}

// Expands the `$...` or backquotes that the text begins with, and returns their length.
size_t Variables::substitute(std::string_view text, Builder& fields, bool quoted, int depth) {
  const std::string_view rest = text.substr(text.front() == '$' ? 1 : 0);
  std::string_view whole = rest.substr(0, std::max<size_t>(name_length(rest), 1));
  std::optional<Words> values;
  if (rest.find_first_of("({`") != 0) {
    values = value_of(whole);
  } else if (const size_t length = enclosed_length(rest); length == 0) {
    whole = rest;
  } else {
    whole = rest.substr(0, length);
    const std::string_view inner = whole.substr(1, length - 2);
    values = whole.front() == '{' ? parameter(inner, depth + 1) : command_output(inner, depth + 1);
  }
  if (values) {
    fields.append(*values, quoted);
  } else {
    std::string unsettled = fmt::format("${}", whole);
    std::erase_if(unsettled, is_blank);
    fields.append(unsettled);
  }
  return text.size() - rest.size() + whole.size();
}

// What stands in `${...}`: a name, then nothing, an index or a default.
std::optional<Words> Variables::parameter(std::string_view text, int depth) {
  const std::string_view name = text.substr(0, text.find_first_of("[:-="));
  text.remove_prefix(name.size());
  std::optional<Words> values = value_of(name);
  if (text.empty()) return values;
  if (text.starts_with('[') && text.ends_with(']')) {
    const auto array = variables_.find(name);
    if (array == variables_.end()) return std::nullopt;
    const Words& items = array->second.values;
    if (text == "[@]" || text == "[*]") return items;
    const int64_t index = arithmetic(text.substr(1, text.size() - 2)).value_or(-1);
    return index >= 0 && index < std::ssize(items) ? std::optional(Words{items[index]}) : std::nullopt;
  }
  if (text.starts_with(':')) text.remove_prefix(1);
  if (!text.starts_with('-') && !text.starts_with('=')) return std::nullopt;
  return values && !values->empty() && !values->front().empty() ? values : Words{joined(text.substr(1), depth)};
}

// Nothing is ever run: only arithmetic and `seq` are understood.
std::optional<Words> Variables::command_output(std::string_view command, int depth) {
  if (command.starts_with('(')) {
    const auto number = arithmetic(command);
    return number ? std::optional(Words{std::to_string(*number)}) : std::nullopt;
  }
  if (take_word(command) != "seq") return std::nullopt;
  Words numbers;
  for (auto word = take_word(command); !word.empty(); word = take_word(command)) numbers.push_back(joined(word, depth));
  if (numbers.empty() || numbers.size() > 3) return std::nullopt;
  return sequence(numbers.size() > 1 ? numbers.front() : "1", numbers.back(), numbers.size() == 3 ? numbers[1] : "1");
}

std::optional<Words> Variables::value_of(std::string_view name) {
  if (name == "@" || name == "*") return arguments_.value_or(Words{});
  if (const size_t position = to_number<size_t>(name).value_or(0); position > 0 && arguments_) {
    return position <= arguments_->size() ? Words{(*arguments_)[position - 1]} : Words{};
  }
  const auto found = variables_.find(name);
  if (found == variables_.end()) return std::nullopt;
  const auto& [values, is_guess] = found->second;
  if (is_guess) guess_ = name;
  return values.empty() ? Words{} : Words{values.front()};
}

std::optional<int64_t> Variables::arithmetic(std::string_view expression) {
  return evaluate(expression, [&](std::string_view name) {
    const Words values = value_of(name).value_or(Words{});
    return values.empty() ? std::nullopt : to_number<int64_t>(values.front());
  });
}

std::string Variables::joined(std::string_view word, int depth) {
  Builder fields;
  expand_word(word, fields, false, depth);
  std::string text;
  for (const std::string& field : fields.take()) text += (text.empty() ? "" : " ") + field;
  return text;
}

size_t Variables::assign(std::string_view assignment, bool is_guess) {
  const std::string_view name = assignment.substr(0, name_length(assignment));
  const bool appends = take_until(assignment, "=").ends_with('+');
  const auto old = variables_.find(name);
  Words values = appends && old != variables_.end() ? old->second.values : Words{};
  guess_.clear();
  if (assignment.starts_with('(') && assignment.ends_with(')')) {
    for (const Statement& items : split_statements(assignment.substr(1, assignment.size() - 2), 0)) {
      for (std::string& item : expand(items.words)) values.push_back(std::move(item));
      check_size(bytes_of(values));
    }
  } else {
    values.resize(1);
    values[0] += joined(assignment, 0);
  }
  const size_t bytes = bytes_of(values);
  set(name, std::move(values), is_guess || !take_guess().empty());
  return bytes;
}

void Variables::set(std::string_view name, Words values, bool is_guess) {
  forget(name);
  check_size(bytes_ += name.size() + bytes_of(values));
  variables_.emplace(name, Variable{std::move(values), is_guess});
}

void Variables::forget(std::string_view name) {
  const auto found = variables_.find(name);
  if (found == variables_.end()) return;
  bytes_ -= name.size() + bytes_of(found->second.values);
  variables_.erase(found);
}

std::string Variables::take_guess() { return std::exchange(guess_, {}); }

}  // namespace gemmjit::shell
