#include "tools/bench/bench.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <memory>
#include <set>

#include "jit/error.hpp"
#include "tools/bench/plot.hpp"
#include "tools/bench/stopwatch.hpp"
#include "tools/bench/verdict.hpp"
#include "tools/command/inputs.hpp"
#include "tools/command/measuring.hpp"
#include "tools/command/saved_results.hpp"
#include "tools/command/terminal.hpp"

namespace gemmjit {
namespace {

struct BenchArguments {
  MeasuringOptions measuring;
  std::string form = "exact";
  std::string data = "random";
  std::string plot;
  int hold = 0;
  bool saved = false;
  bool sweep = false;
  bool no_peer = false;
  bool between = false;
  bool explain = false;
};

std::string cell(double figure) { return figure > 0 ? fmt::format("{:.2f}", figure) : "-"; }

std::string times(double us, double vendor_us) {
  return fmt::format("{:>9} {:>9} {:>5} ", cell(us), cell(vendor_us), cell(us > 0 ? vendor_us / us : 0));
}

void print_explanation(const Row& row, const Estimate& e) {
  const Figures& f = row.result.figures;
  const Problem& p = row.job->problem;
  print("{:>10}predicted {:.2f} us, {}-bound; measured {:.2f} times that: {:.1f} TFLOP/s, {:.0f} GB/s\n", "", e.us,
        e.bound, f.us / e.us, operations(p) / f.us / 1e6,
        least_bytes(p, row.job->beta != 0.0, row.job->routing) / f.us / 1e3);
  print(
      "{:>10}tile waste {:.0f}%, wave fill {:.0f}%, occupancy {} (planned {}), {} registers, {} bytes shared, "
      "{} local\n",
      "", 100 * (1 - e.tile_use), 100 * e.wave_fill, f.usage.occupancy, e.occupancy, f.usage.registers,
      f.usage.shared_bytes, f.usage.local_bytes);
}

void print_row(const Row& row, const BenchArguments& arguments) {
  if (!row.result.failure.empty()) return print_failure(row);
  if (arguments.measuring.quiet) return;
  const Figures& f = row.result.figures;
  const std::string& product = row.result.vendor_product;
  print("{}{}{:>9}  {}  {}{}\n", times(f.us, f.vendor_us),
        arguments.between ? times(f.between_us, f.vendor_between_us) : "", cell(f.floor_us), row.line, plan_of(row),
        f.vendor_us > 0 && !product.empty() ? "  (peer: " + product + ")" : "");
  if (!arguments.explain) return;
  if (row.estimate) print_explanation(row, *row.estimate);
  print("{}", row.result.detail);
}

// The first plan of each problem, by the files that name it.
class Scores {
 public:
  explicit Scores(const std::vector<std::string>& files = {}) {
    for (const std::string& file : files) suites_.push_back({file});
  }

  void add(const std::vector<Row>& rows, const Target& target) {
    for (const Row& row : rows) {
      note(to_string(target), row.result.vendor);
      if (row.rank == 0 && !is_empty(row.job->problem)) add(row, rows);
    }
  }

  // The further plans of a problem follow its first.
  void add(const SavedResult& saved) {
    note(saved.target, saved.vendor);
    std::vector<Score>& scores = suite(saved.file).scores;
    if (saved.rank == 0) {
      scores.push_back(saved.score);
      all_.scores.push_back(saved.score);
    } else if (!scores.empty() && saved.score.best_us > 0) {
      all_.scores.back().best_us = scores.back().best_us = std::min(scores.back().best_us, saved.score.best_us);
    }
  }

  // The verdicts, and the plot if there is a path for it.
  void publish(std::FILE* out, const std::string& plot_path) const {
    const std::string setting =
        fmt::format("on {}{}{}", fmt::join(targets_, " and "), peers_.empty() ? "" : "; ", fmt::join(peers_, "; "));
    for (const Suite& one : suites_) print(out, "\n{}", verdict(one));
    if (suites_.size() > 1) print(out, "\n{}", verdict(all_));
    print(out, "\n{}\n", setting);
    if (plot_path.empty()) return;
    expect_place_for_plot(plot_path);  // again, since the run may have made a cache or a log of that name
    std::ofstream file(plot_path);
    if (!(file << plot(suites_, setting)).flush()) {
      throw Error(Cause::internal, fmt::format("the plot cannot be written to {}", plot_path));
    }
  }

 private:
  void note(const std::string& target, const std::string& peer) {
    targets_.insert(target);
    if (!peer.empty()) peers_.insert(peer);
  }

  Suite& suite(const std::string& file) {
    const auto found = std::ranges::find(suites_, file, &Suite::name);
    return found != suites_.end() ? *found : suites_.emplace_back(Suite{file});
  }

  void add(const Row& row, const std::vector<Row>& rivals) {
    const Job& job = *row.job;
    Score score{row.line, job.calls, row.result.figures, row.result.figures.us, job.problem.a.type == Type::f32};
    for (const Row& rival : rivals) {
      if (rival.result.figures.us > 0) score.best_us = std::min(score.best_us, rival.result.figures.us);
    }
    all_.scores.push_back(score);
    for (const auto& [file, calls] : job.calls_by_file) suite(file).scores.emplace_back(score).calls = calls;
  }

  std::vector<Suite> suites_;
  Suite all_{"all files"};
  std::set<std::string> targets_, peers_;
};

// A case with a range of problems is swept; the others are timed one by one.
Examiner plan_work(Agenda& agenda, const Workload& workload, const Testbed& testbed, const BenchOptions& options) {
  KernelSupply supply(testbed.rig.context.supply);
  std::map<size_t, Sweep> sweeps;
  for (const Job& job : workload.jobs) {
    if (!job.range) {
      agenda.add(job, supply);
      continue;
    }
    try {
      Sweep sweep = sweep_of(*job.range, testbed.target, job.plan, supply);
      const size_t index = agenda.add(job, distinct_kernels(sweep));
      sweeps[index] = std::move(sweep);
    } catch (const Error& error) {
      agenda.add_unplanned(job, error.what());
    }
  }
  return bench_examiner(options, std::move(sweeps));
}

Exit show_saved(const Common& common, const std::string& plot_path) {
  if (common.inputs.empty() || !common.lines.empty() || common.json) {
    throw Error(Cause::invalid_argument, "--saved takes files that bench --json wrote, and neither -e nor --json");
  }
  Scores scores;
  bool failed = false;
  for (const std::string& path : common.inputs) {
    read_saved_results(path, [&](const SavedResult& saved) {
      failed = failed || saved.score.figures.us == 0;
      scores.add(saved);
    });
  }
  scores.publish(stdout, plot_path);
  return failed ? Exit::some_failed : Exit::done;
}

Exit run_bench(const Common& common, BenchArguments arguments) {
  if (!arguments.plot.empty()) expect_place_for_plot(arguments.plot);
  if (arguments.saved) return show_saved(common, arguments.plot);
  arguments.measuring.forms = forms_named(arguments.form);
  if (arguments.measuring.forms.size() != 1) throw Error(Cause::invalid_argument, "bench times one --form at a time");
  if (arguments.between && arguments.sweep) throw Error(Cause::invalid_argument, "--between cannot time a --sweep");
  const BenchOptions options{.peer = !arguments.no_peer,
                             .between = arguments.between,
                             .held_units = arguments.hold,
                             .data = data_named(arguments.data)};
  const Testbed testbed = timing_testbed(common, arguments.measuring);
  if (arguments.hold < 0 || arguments.hold >= testbed.target.units) {
    throw Error(Cause::invalid_argument,
                fmt::format("--hold takes 0 to {} of this GPU's compute units", testbed.target.units - 1));
  }
  const Workload workload = read_inputs(common, {testbed.target}, {.keep_ranges = arguments.sweep});
  Agenda agenda(testbed, arguments.measuring);
  const Examiner examiner = plan_work(agenda, workload, testbed, options);

  std::optional<JsonArrayPrinter> printer;
  if (common.json) printer.emplace();
  if (!common.json && !arguments.measuring.quiet) {
    const auto heads = [](std::string_view first) { return fmt::format("{:>9} {:>9} {:>5} ", first, "peer", "ratio"); };
    print("{}{}{:>9}  problem and plan\n", heads("us"), arguments.between ? heads("between") : "", "floor");
  }
  Scores scores(workload.files);
  const int64_t failures = agenda.run("timing", examiner, [&](const std::vector<Row>& rows) {
    for (const Row& row : rows) printer ? printer->print(timing_json(row, testbed.target)) : print_row(row, arguments);
    scores.add(rows, testbed.target);
    return true;
  });
  printer.reset();
  scores.publish(common.json ? stderr : stdout, arguments.plot);
  return outcome(workload, failures);
}

}  // namespace

Command bench_command() {
  const auto arguments = std::make_shared<BenchArguments>();
  std::vector<Option> list = arguments->measuring.options();
  list.insert(
      list.end(),
      {{"--explain", "Say what limits each kernel", &arguments->explain},
       {"--between", "Also time each side with a plain kernel between calls", &arguments->between},
       {"--hold", "Let another kernel hold so many compute units during the timing", &arguments->hold, "N"},
       {"--plot", "Draw each problem's ratio to the peer and to the floor", &arguments->plot, "FILE.svg"},
       {"--saved", "Time nothing: INPUT is the output of earlier runs with --json", &arguments->saved},
       {"--sweep", "Time all of a range as one, with open kernels, against the vendor's default", &arguments->sweep},
       {"--no-peer", "Time neither the vendor's library nor the floor", &arguments->no_peer},
       {"--follow-file", "Take the kernel that a Tensile file or a KBatch asks for", &arguments->measuring.follow_file},
       {"--form", "exact, open_n or open", &arguments->form, "FORM"},
       {"--data", "random, normal, positive, wide, huge or not_finite", &arguments->data, "KIND"}});
  return {.name = "bench",
          .help = "Time beside the vendor's library and the floor",
          .reads_workloads = true,
          .common = timing_help(),
          .options = list,
          .run = [arguments](const Common& common) { return run_bench(common, *arguments); }};
}

}  // namespace gemmjit
