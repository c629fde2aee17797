#include "shell.hpp"

namespace gemmjit::testing {

TEST_CASE("bad input names its cause and its line, and changes nothing") {
  const Shell shell;
  write_file(shell / "negative", "# sizes\nm=8 n=-8 k=8\n");
  write_file(shell / "short", "\n\nm=8 n=8 k=8 lda=7\n");
  write_file(shell / "type", "rocblas-bench -f gemm -r f24_r\n");
  write_file(shell / "prose", "Dear colleague,\nthe log follows.\n");
  const auto try_all = [&] {
    for (const std::string command : {"plan", "warm", "check", "bench", "tune"}) {
      for (const auto& [input, message] : std::initializer_list<std::pair<const char*, const char*>>{
               {"negative", "negative:2: skipped: n is negative (-8)"},
               {"short", "short:3: skipped: the leading dimension lda=7 is too short: A needs at least 8"},
               {"type", "type:1: skipped: ...type 'f24_r'"},
               {"-e 'm=8 n=8 k=8 type=half'", "-e:1: skipped: unknown type 'half'; there are: f32"},
               {"-e 'm=8 n=8 k=8' --target gfx", "unknown target 'gfx'"},
               {"absent", "absent: cannot be read: No such file or directory"},
               {".", ".: cannot be read: Is a directory"},
               {"prose", "prose: no GEMM found"},
               {"", "no input"}}) {
        check_run(shell, fmt::format("gemmjit {} {}", command, input), 2, fmt::format("...gemmjit: {}...", message));
      }
    }
  };
  try_all();
  check_run(shell, "ls", 0, "negative\nprose\nshort\ntype\n");

  check_run(shell, "gemmjit warm -e 'm=8 n=8 k=8'", 0, "...");
  const std::string cache = read_file(shell / "cache.db");
  REQUIRE(!cache.empty());
  try_all();
  CHECK(read_file(shell / "cache.db") == cache);
}

TEST_CASE("one bad file or line does not stop the rest") {
  const Shell shell;
  write_file(shell / "mixed", "m=8 n=8 k=8\nm=8 n=8 k=-1\nm=16 n=8 k=8\n");
  const Result result = shell.run("gemmjit warm --json absent mixed");
  CHECK(result.status == 1);
  CHECK(result.number("problems") == 2);
  CHECK(matches(result.out, "...absent: cannot be read...mixed:2: skipped..."));
}

TEST_CASE("bad usage and lost output have their exit status") {
  const Shell shell;
  check_run(shell, "gemmjit", 2, "...Usage: gemmjit...");
  check_run(shell, "gemmjit paln file", 2, "gemmjit: 'paln' is not a command...");
  check_run(shell, "gemmjit plan --nonesuch", 2, "...--nonesuch...");
  check_run(shell, "gemmjit plan -e 'm=8 n=8 k=8' >/dev/full", 1, "...could not be written...");
}

TEST_CASE("a script is never executed") {
  const Shell shell;
  write_file(shell / "script",
             "#!/bin/sh\ntouch a\nm=$(touch b)\nhipblaslt-bench -m 8 >c\nhipblaslt-bench -m `touch d`\n");
  check_run(shell, "gemmjit plan script", 1, "...m=8 n=128 k=128...");
  check_run(shell, "ls", 0, "script\n");
}

TEST_CASE("doctor fails only for what was asked for and is missing") {
  const Shell shell;
  check_run(shell, "gemmjit doctor", 0, "...gfx942@304...cache.db: empty so far...");
  check_run(shell, "gemmjit doctor --compiler ./absent.so", 1, "...absent.so...GEMMJIT_COMPILER...");
}

}  // namespace gemmjit::testing
