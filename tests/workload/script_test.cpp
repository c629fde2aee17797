#include <doctest/doctest.h>

#include "reading.hpp"
#include "samples.hpp"

namespace gemmjit::testing {
namespace {

// The m of each job. `$B` runs a GEMM.
std::string sizes_in(const std::string& script, const std::string& args = "") {
  const Reading reading = read("#!/bin/bash\nB='bin/hipblaslt-bench -r h'\n" + script, {.args = args});
  INFO(script, "\n", reading.messages);
  CHECK(reading.messages.empty());
  std::string sizes;
  for (const Job& job : reading.workload.jobs) sizes += fmt::format("{}{}", sizes.empty() ? "" : " ", job.problem.m);
  return sizes;
}

}  // namespace

TEST_CASE("a script with variables, a loop, a pipe, a continuation and other calls") {
  const Reading reading = read(sample("rocblas.sh"));
  CHECK(reading.messages.empty());
  CHECK(reading.lines ==
        "m=200 n=40 k=72 type=f32 op=TN\nm=200 n=80 k=72 type=f32 op=TN\nm=200 n=120 k=72 type=f32 op=TN\n"
        "m=196 n=160 k=144 batch=6 type=f16 op=NT stride_b=0 alpha=-1.5 beta=1\n");
  CHECK(reading.workload.jobs.back().line == 8);
}

TEST_CASE("words expand as in the shell") {
  CHECK(sizes_in("export M=3; $B -m ${M}0 >log 2>&1; $B -m \"$M\" # -m 9") == "30 3");
  CHECK(sizes_in("m=2 n=3 k=4\n$B -m $(( (m + $n) * ${k} / 2 - 1 ))") == "9");
  CHECK(sizes_in("$B -m ${M:-5} && $B -m ${2:-6} || $B -m $1", "7") == "5 6 7");
  CHECK(sizes_in("A=\"-k 1\"\nA+=\" -m 4\"\n$B $A \"$@\"") == "4");
  CHECK(sizes_in("echo $B -m 1\necho hipblaslt-bench -m 3\n(time $B -m 2 --iters $UNSET | tee x)") == "2");
  CHECK(sizes_in("$UNSET_FOLDER/hipblaslt-bench -m 2\n$UNSET -m 3 --transA T") == "2 3");
}

TEST_CASE("loops and functions are followed") {
  CHECK(sizes_in("for m in 1 2; do for t in 0 5\ndo\n$B -m $m$t\ndone; done") == "10 15 20 25");
  CHECK(sizes_in("for m in $(seq 2 3 9) `seq 1` {4,6}; do $B -m $m; done") == "2 5 8 1 4 6");
  CHECK(sizes_in("S=(\n\"1 2\"  # first\n\"3 4\"\n)\nfor s in \"${S[@]}\"; do set -- $s; $B -m $2; done") == "2 4");
  CHECK(sizes_in("f() {\n  local m=$1\n  shift\n  $B -m $m$1\n}\nfunction g { f $1 7; }\ng 1\nf 2 3") == "17 23");
  CHECK(sizes_in("for more, see the manual\n$B -m 1\n") == "1");
}

TEST_CASE("what only running the script could tell is reported") {
  const std::string call = "hipblaslt-bench -m $m";
  for (const std::string& script : {call, "m=$(cat size)\n" + call, "m=1\nfor ((m=2; m<9; m++)); do " + call + "; done",
                                    "m=1\nwhile read m; do " + call + "; done", "m=1\n((m *= 2))\n" + call}) {
    const Reading reading = read(script);
    INFO(script, "\n", reading.messages);
    CHECK(reading.lines.empty());
    CHECK(reading.says("which the file does not settle"));
  }
  CHECK(read("hipblaslt-bench -m 4 $MORE").says("'$MORE'"));
  CHECK(read("if true; then m=1; else m=2; fi\n" + call).says("'m' is set under a condition"));
  CHECK(read("m=1\nwhile [ $m -lt 9 ]; do " + call + "; m=$((m*2)); done").says("is read once"));
  CHECK(read("for m in 1 2; do\n" + call).says("has no end"));
  CHECK(read("hipblaslt-bench -m 4\n  --transA T").says("file:2: skipped: these flags follow"));
}

}  // namespace gemmjit::testing
