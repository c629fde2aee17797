#include "tools/workload/shell/statements.hpp"

#include <cctype>
#include <utility>

#include "tools/workload/fields.hpp"
#include "tools/workload/limits.hpp"

namespace gemmjit::shell {
namespace {

class Splitter {
 public:
  explicit Splitter(int64_t line) : line_(line) {}

  std::vector<Statement> split(std::string_view text) {
    while (!text.empty() && (text.front() != '#' || !word_.empty())) text.remove_prefix(step(text));
    end_statement();
    return std::move(statements_);
  }

 private:
  // Takes what the text begins with, and returns its length.
  size_t step(std::string_view text) {
    const char c = text.front();
    if (text.starts_with("()")) {
      end_word();
      word_ = "()";
      end_statement();
      return 2;
    }
    if (const size_t length = unbreakable_length(text); length > 0) {
      word_ += text.substr(0, length);
      return length;
    }
    if (c == '<' || c == '>') {
      if (to_number<int>(word_)) word_.clear();
      end_word();
      redirected_ = true;
      return std::min(text.size(), text.find_first_not_of("<>&"));
    }
    if (is_blank(c)) {
      end_word();
    } else if (c == ';' || c == '&' || c == '|' || c == '(' || c == ')') {
      end_statement();
    } else {
      word_ += c;
    }
    return 1;
  }

  size_t unbreakable_length(std::string_view text) {
    const char c = text.front();
    if (c == '\\') return std::min<size_t>(text.size(), 2);
    const bool is_quote = c == '"' || c == '\'' || c == '`';
    const bool is_list = c == '(' && (word_.ends_with('=') || text.starts_with("(("));
    const bool is_substitution = (c == '(' || c == '{') && word_.ends_with('$');
    // Looking for a partner takes as long as the line, so stop where too many have had none.
    if ((!is_quote && !is_list && !is_substitution) || unpaired_ > limits::nesting) return 0;
    const size_t length = enclosed_length(text);
    if (length == 0) ++unpaired_;
    return length;
  }

  void end_word() {
    if (word_.empty()) return;
    std::string word = std::exchange(word_, {});
    if (std::exchange(redirected_, false)) return;
    if (word == "{" && words_.size() == 2 && words_[0] == "function") flush();
    words_.push_back(std::move(word));
    if (words_.size() == 1 && is_among(words_[0], "do then else {")) flush();
  }

  void end_statement() {
    end_word();
    redirected_ = false;
    flush();
  }

  void flush() {
    if (!words_.empty()) statements_.push_back({std::exchange(words_, {}), line_});
  }

  int64_t line_;
  std::vector<Statement> statements_;
  std::vector<std::string> words_;
  std::string word_;
  bool redirected_ = false;  // the next word is a file
  int unpaired_ = 0;
};

}  // namespace

std::vector<Statement> split_statements(std::string_view line, int64_t number) { return Splitter(number).split(line); }

size_t enclosed_length(std::string_view text) {
  const char opening = text.front();
  char closing = opening;
  if (opening == '(') closing = ')';
  if (opening == '{') closing = '}';
  int depth = 1;
  for (size_t i = 1; i < text.size(); ++i) {
    if (text[i] == '\\' && opening != '\'') {
      ++i;
    } else if (text[i] == closing) {
      if (--depth == 0) return i + 1;
    } else if (text[i] == opening) {
      ++depth;
    }
  }
  return 0;
}

size_t name_length(std::string_view text) {
  if (text.empty() || std::isdigit(static_cast<unsigned char>(text.front())) != 0) return 0;
  size_t length = 0;
  while (length < text.size() && (text[length] == '_' || std::isalnum(static_cast<unsigned char>(text[length])) != 0)) {
    ++length;
  }
  return length;
}

}  // namespace gemmjit::shell
