#include "tools/bench/bench.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <memory>
#include <set>

#include "jit/error.hpp"
#include "tools/bench/stopwatch.hpp"
#include "tools/bench/verdict.hpp"
#include "tools/command/inputs.hpp"
#include "tools/command/measuring.hpp"
#include "tools/command/terminal.hpp"

namespace gemmjit {
namespace {

struct BenchArguments {
  MeasuringOptions measuring;
  std::string form = "exact";
  std::string data = "random";
  bool no_peer = false;
  bool explain = false;
};

Json if_taken(double figure) { return figure > 0 ? Json(figure) : Json(); }
std::string cell(double figure) { return figure > 0 ? fmt::format("{:.2f}", figure) : "-"; }

Json timing_json(const Row& row, const Target& target) {
  const Figures& f = row.result.figures;
  Json json = to_json(row, target);
  json.set("us", if_taken(f.us)).set("vendor_us", if_taken(f.vendor_us)).set("floor_us", if_taken(f.floor_us));
  json.set("vendor_default_us", if_taken(f.vendor_default_us)).set("vendor_error", if_taken(f.vendor_error));
  json.set("vendor", row.result.vendor).set("noise", f.noise);
  if (!row.estimate) return json;
  json.set("predicted_us", row.estimate->us).set("bound", row.estimate->bound);
  json.set("tile_use", row.estimate->tile_use).set("wave_fill", row.estimate->wave_fill);
  json.set("occupancy", f.usage.occupancy).set("registers", f.usage.registers);
  return json.set("shared_bytes", f.usage.shared_bytes).set("local_bytes", f.usage.local_bytes);
}

void print_explanation(const Row& row, const Estimate& e) {
  const Figures& f = row.result.figures;
  const Problem& p = row.job->problem;
  fmt::print("{:>10}predicted {:.2f} us, {}-bound; measured {:.2f} times that: {:.1f} TFLOP/s, {:.0f} GB/s\n", "", e.us,
             e.bound, f.us / e.us, operations(p) / f.us / 1e6, least_bytes(p, row.job->beta != 0) / f.us / 1e3);
  fmt::print("{:>10}tile waste {:.0f}%, wave fill {:.0f}%, occupancy {} (planned {}), {} registers, {} bytes shared, "
             "{} spilled\n",
             "", 100 * (1 - e.tile_use), 100 * e.wave_fill, f.usage.occupancy, e.occupancy, f.usage.registers,
             f.usage.shared_bytes, f.usage.local_bytes);
}

void print_row(const Row& row, const BenchArguments& arguments) {
  if (!row.result.failure.empty()) return print_failure(row);
  if (arguments.measuring.quiet) return;
  const Figures& f = row.result.figures;
  fmt::print("{:>9} {:>9} {:>5} {:>9}  {}  {}\n", cell(f.us), cell(f.vendor_us), cell(f.us > 0 ? f.vendor_us / f.us : 0),
             cell(f.floor_us), row.line, plan_of(row));
  if (arguments.explain && row.estimate) print_explanation(row, *row.estimate);
}

// The first plan of each job, by the files that name it.
class Scores {
 public:
  void add(const std::vector<Row>& rows) {
    for (const Row& row : rows) {
      if (!row.result.vendor.empty()) notes_.insert(row.result.vendor);
      if (row.rank != 0 || is_empty(row.job->problem)) continue;
      Score score{row.line, row.job->calls, row.result.figures, row.result.figures.us};
      for (const Row& other : rows) {
        if (other.result.figures.us > 0) score.best_us = std::min(score.best_us, other.result.figures.us);
      }
      all_.push_back(score);
      for (const auto& [file, calls] : row.job->calls_by_file) by_file_[file].emplace_back(score).calls = calls;
    }
  }

  void print(std::FILE* out, const std::vector<std::string>& files, const Target& target) {
    for (const std::string& file : files) fmt::print(out, "\n{}", verdict(file, by_file_[file]));
    if (files.size() > 1) fmt::print(out, "\n{}", verdict("all files", all_));
    fmt::print(out, "\non {}", to_string(target));
    for (const std::string& note : notes_) fmt::print(out, "; {}", note);
    fmt::print(out, "\n");
  }

 private:
  std::vector<Score> all_;
  std::map<std::string, std::vector<Score>> by_file_;
  std::set<std::string> notes_;
};

Exit run_bench(const Common& common, BenchArguments arguments) {
  arguments.measuring.forms = forms_named(arguments.form);
  if (arguments.measuring.forms.size() != 1) throw Error(Cause::invalid_argument, "bench times one --form at a time");
  const BenchOptions options{.peer = !arguments.no_peer, .data = data_named(arguments.data)};
  const Venue venue = timing_venue(common, arguments.measuring);
  const Workload workload = read_inputs(common, {venue.target});
  Agenda agenda(venue, arguments.measuring);
  agenda.add(workload);

  std::optional<JsonArrayPrinter> printer;
  if (common.json) printer.emplace();
  if (!common.json && !arguments.measuring.quiet) {
    fmt::print("{:>9} {:>9} {:>5} {:>9}  problem and plan\n", "us", "peer", "ratio", "floor");
  }
  Scores scores;
  const int64_t failures = agenda.run("timing", bench_examiner(options), [&](const std::vector<Row>& rows) {
    for (const Row& row : rows) printer ? printer->print(timing_json(row, venue.target)) : print_row(row, arguments);
    scores.add(rows);
    return true;
  });
  printer.reset();
  scores.print(common.json ? stderr : stdout, workload.files, venue.target);
  return outcome(workload, failures);
}

}  // namespace

Command bench_command() {
  const auto arguments = std::make_shared<BenchArguments>();
  std::vector<Option> list = arguments->measuring.options();
  list.insert(list.end(),
              {{"--explain", "Say what limits each kernel", &arguments->explain},
               {"--no-peer", "Time neither the vendor's library nor the floor", &arguments->no_peer},
               {"--follow-file", "Take the kernel that a Tensile file or a KBatch asks for",
                &arguments->measuring.follow_file},
               {"--form", "exact, open_n or open", &arguments->form, "FORM"},
               {"--data", "random, normal, positive or wide", &arguments->data, "KIND"}});
  return {.name = "bench",
          .help = "Time beside the vendor's library and the floor",
          .reads_workloads = true,
          .options = list,
          .run = [arguments](const Common& common) { return run_bench(common, *arguments); }};
}

}  // namespace gemmjit
