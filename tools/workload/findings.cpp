#include "tools/workload/findings.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

#include "jit/problem_text.hpp"
#include "tools/workload/limits.hpp"

namespace gemmjit {
namespace {

constexpr size_t most_seen_bytes = size_t{8} << 20;
constexpr size_t seen_entry_overhead = 96;

// What every way of logging a call agrees on. Traces leave out the type of the bias, the scales, the alphas and amax.
std::string outline(Problem problem) {
  std::string kept;
  for (size_t i = 0; i < most_extra_operands; ++i) {
    const std::string name = label_of(problem, extra_role(i));
    if (name == "aux" || name == "bias_gradient") kept += ' ' + name;
    if (name == "bias") problem.bias.span = Span::row;
  }
  if (problem.bias.exists()) problem.bias = bias_of(Type::f32);
  set_scales(problem, Scale::none, Scale::none);
  for (size_t i = 0; problem.epilogue && i < problem.epilogue->nodes.size(); ++i) {
    const ExpressionNode& node = problem.epilogue->nodes[i];
    if (node.kind == ExpressionNode::Kind::call) kept += fmt::format(" {}", epilogue_functions.at(node.index).name);
  }
  if (problem.activation != Activation::none) kept += fmt::format(" {}", name_of(problem.activation));
  problem.activation = Activation::none;
  problem.epilogue = {};
  for (size_t i = 0; i < most_extra_operands; ++i) problem[extra_role(i)] = {.span = Span::none};
  return to_string(problem) + kept;
}

// Row-major tools swap m and n.
Mnk in_order(Mnk sizes) {
  std::sort(sizes.begin(), sizes.end());
  return sizes;
}

Mnk sizes_of(const Problem& problem) { return in_order({problem.m, problem.n, problem.k}); }

}  // namespace

void Findings::record(int64_t line, std::string_view text, Parser parser, Role role) {
  has_commands_ = has_commands_ || role == Role::command;
  if (const auto seen = seen_.find(text); seen != seen_.end()) {
    const auto [its_role, index, calls] = seen->second;
    if (calls > 0) add_calls(set_for(its_role).jobs()[index].calls, calls);
    return;
  }
  line_ = line;
  reasons_.clear();
  Outcome outcome;
  try {
    if (std::optional<Job> job = parser(text, *this)) outcome = store(line, std::move(*job), role);
  } catch (const Error& error) {
    skip(line, error.what());
  }
  seen_bytes_ += text.size() + seen_entry_overhead;
  if (seen_bytes_ > most_seen_bytes) {
    seen_.clear();
    seen_bytes_ = 0;
  }
  seen_.emplace(text, outcome);
}

void Findings::attempt(int64_t line, const std::function<void()>& read) {
  if (std::exchange(line_, line) != line) reasons_.clear();
  try {
    read();
  } catch (const Error& error) {
    if (reasons_.insert(error.what()).second) skip(line, error.what());
  }
}

void Findings::count_listed(int64_t problems) {
  listed_ += problems;
  if (listed_ <= limits::listed_problems) return;
  throw Unreadable{fmt::format("with repeats, it lists more problems than the limit of {}", limits::listed_problems)};
}

Findings::Outcome Findings::store(int64_t line, Job job, Role role) {
  const Problem& given = job.problem;
  job.problem = with_sizes(given, {given.m, given.n, given.k, given.batch});
  check_imaginary("alpha", job.alpha, accumulator(job.problem));
  check_imaginary("beta", job.beta, accumulator(job.problem));
  job.file = file_;
  job.line = line;
  has_jobs_ = true;
  const int64_t calls = job.calls;
  return {role, set_for(role).add(std::move(job)), calls};
}

void Findings::skip(int64_t line, std::string_view reason) {
  ++skipped_;
  say(line, fmt::format("skipped: {}", reason));
}

void Findings::doubt(int64_t line, Mnk sizes, const std::string& reason) {
  if (std::ssize(doubts_) == limits::problems) return skip(line, reason);
  doubts_.try_emplace({reason, in_order(sizes)}, line);
}

// One message stands for all the lines that have the same reason, such as the rows of a table.
void Findings::settle_doubts(const std::vector<Job>& jobs) {
  if (doubts_.empty()) return;
  std::set<Mnk> read;
  for (const Job& job : jobs) read.insert(sizes_of(job.problem));
  std::map<std::string_view, std::vector<int64_t>> lines;
  for (const auto& [doubt, line] : doubts_) {
    if (is_list_ || !read.contains(doubt.second)) lines[doubt.first].push_back(line);
  }
  std::multimap<int64_t, std::string> by_line;
  for (const auto& [reason, numbers] : lines) {
    const int64_t more = std::ssize(numbers) - 1;
    skipped_ += more;
    by_line.emplace(*std::min_element(numbers.begin(), numbers.end()),
                    more == 0 ? std::string(reason) : fmt::format("{} (and so for {} more)", reason, more));
  }
  for (const auto& [line, reason] : by_line) skip(line, reason);
}

void Findings::note(int64_t line, const std::string& text) {
  if (messages_ <= limits::messages && notes_.insert(text).second) say(line, "note: " + text);
}

void Findings::say(int64_t line, std::string_view text) {
  if (++messages_ <= limits::messages) {
    report_(fmt::format("{}:{}: {}", file_, line, text));
  } else if (messages_ == limits::messages + 1) {
    report_(fmt::format("{}:{}: no more than {} messages are shown for one file", file_, line, limits::messages));
  }
}

std::vector<Job> Findings::finish() {
  std::vector<Job> jobs = std::move(set_for(Role::command).jobs());
  const size_t commands = jobs.size();
  const auto add_new = [&](Role role, auto key_of) {
    if (set_for(role).jobs().empty()) return;
    std::set<decltype(key_of(Problem{}))> commanded;
    for (size_t i = 0; i < commands; ++i) commanded.insert(key_of(jobs[i].problem));
    for (Job& job : set_for(role).jobs()) {
      if (!commanded.contains(key_of(job.problem))) jobs.push_back(std::move(job));
    }
  };
  add_new(Role::echo, outline);
  add_new(Role::summary, [](const Problem& p) { return std::tuple(p.m, p.n, p.k, p.batch, p.trans_a, p.trans_b); });
  settle_doubts(jobs);
  std::stable_sort(jobs.begin(), jobs.end(), [](const Job& a, const Job& b) { return a.line < b.line; });
  return jobs;
}

}  // namespace gemmjit
