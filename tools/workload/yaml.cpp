#include "tools/workload/yaml.hpp"

#include <fmt/core.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <map>
#include <optional>
#include <sstream>
#include <utility>

#include "jit/words.hpp"
#include "tools/workload/job_set.hpp"
#include "tools/workload/limits.hpp"

namespace gemmjit {
namespace {

[[noreturn]] void too_deep(int64_t line) {
  throw Unreadable{fmt::format("line {}: the YAML nests deeper than the limit of {}", line, limits::nesting)};
}

class TreeBuilder : public YAML::EventHandler {
 public:
  explicit TreeBuilder(int64_t first_line) : first_line_(first_line) {}
  Yaml take() { return std::move(root_); }

 private:
  struct Open {
    Yaml node;
    YAML::anchor_t anchor = 0;
    std::optional<std::string> key;  // of the value that comes next
  };

  void OnDocumentStart(const YAML::Mark& /*mark*/) override {}
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override { OnScalar(mark, {}, anchor, {}); }
  void OnScalar(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                const std::string& value) override {
    Yaml node{.line = first_line_ + mark.line, .text = value};
    count(node, 0);
    place(std::move(node), anchor);
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end())
      throw Unreadable{fmt::format("line {}: an alias stands inside its own anchor", first_line_ + mark.line)};
    count(found->second, open_.size());
    place(found->second, 0);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(Yaml::Kind::list, mark, anchor);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(Yaml::Kind::map, mark, anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

  void open(Yaml::Kind kind, const YAML::Mark& mark, YAML::anchor_t anchor) {
    open_.push_back({{.kind = kind, .line = first_line_ + mark.line}, anchor});
    count(open_.back().node, open_.size());
  }

  void close() {
    Open closed = std::move(open_.back());
    open_.pop_back();
    place(std::move(closed.node), closed.anchor);
  }

  void place(Yaml node, YAML::anchor_t anchor) {
    if (anchor != 0) {
      count(node, 0);
      anchors_[anchor] = node;
    }
    if (open_.empty()) {
      root_ = std::move(node);
      return;
    }
    auto& [parent, unused, key] = open_.back();
    if (parent.kind == Yaml::Kind::map && !key) {
      key = std::move(node.text);
      return;
    }
    node.key = std::exchange(key, std::nullopt).value_or("");
    if (node.key == "<<") {
      parent.items.insert(parent.items.begin(), node.items.begin(), node.items.end());
    } else {
      parent.items.push_back(std::move(node));
    }
  }

  // Long text counts as the nodes that would take as much memory.
  void count(const Yaml& node, size_t depth) {
    if (depth > limits::nesting) too_deep(node.line);
    nodes_ += static_cast<int64_t>(1 + (node.key.size() + node.text.size()) / sizeof(Yaml));
    if (nodes_ > limits::yaml_nodes) {
      throw Unreadable{fmt::format("with its aliases written out, the YAML has more nodes than the limit of {}",
                                   limits::yaml_nodes)};
    }
    for (const Yaml& item : node.items) count(item, depth + 1);
  }

  int64_t first_line_;
  Yaml root_;
  std::vector<Open> open_;
  std::map<YAML::anchor_t, Yaml> anchors_;
  int64_t nodes_ = 0;
};

// yaml-cpp reads to the end of nested brackets before it tells of the first, which takes long and much memory.
void check_brackets(std::string_view text, int64_t line) {
  for (int depth = 0; !text.empty(); ++line) {
    std::string_view rest = take_until(text, "\n");
    for (const char c : take_until(rest, " #")) {
      if (c == ']' || c == '}') depth = std::max(depth - 1, 0);
      if ((c == '[' || c == '{') && ++depth > limits::nesting) too_deep(line);
    }
  }
}

}  // namespace

const Yaml& Yaml::operator[](std::string_view name) const {
  static const Yaml null;
  const auto found = std::find_if(items.rbegin(), items.rend(), [&](const Yaml& item) { return item.key == name; });
  return found == items.rend() ? null : *found;
}

Yaml parse_yaml(const std::string& text, int64_t first_line) {
  check_brackets(text, first_line);
  std::istringstream stream(text);
  TreeBuilder builder(first_line);
  try {
    YAML::Parser(stream).HandleNextDocument(builder);
  } catch (const YAML::Exception& error) {
    throw Unreadable{fmt::format("line {}: the YAML is not valid: {}", first_line + error.mark.line, quote(error.msg))};
  }
  return builder.take();
}

}  // namespace gemmjit
