#include <elf.h>

#include <csignal>
#include <future>
#include <set>

#include "jit/compile/compiler.hpp"
#include "support.hpp"

using namespace gemmjit;
using namespace gemmjit::testing;
using namespace std::chrono_literals;

namespace {

Source source(const std::string& text) { return {.name = "k", .text = text, .arch = "gfx90a"}; }
pid_t worker_of(const Binary& binary) { return std::stoi(binary.code.substr(sizeof(Elf64_Ehdr))); }

bool running(pid_t pid) {
  const std::string status = read_file("/proc/" + std::to_string(pid) + "/stat");
  return !status.empty() && !contains(status, ") Z ");
}

}  // namespace

TEST_CASE("a crash is an error with the compiler's output, and the next compile works") {
  Compiler compiler({.library = fake_compiler()});
  const std::string message = failure_of([&] { compiler.compile(source("crash")); });
  CHECK(contains(message, "crashed (Aborted)"));
  CHECK(contains(message, "last words"));
  const std::string large(size_t{1} << 20, 'x');
  CHECK(compiler.compile(source(large)).code.ends_with(large));
}

TEST_CASE("a compiler that hangs is stopped") {
  Compiler compiler({.library = fake_compiler(), .jobs = 1, .timeout = 1s, .idle = 1min});
  const pid_t worker = worker_of(compiler.compile(source("a")));
  CHECK(contains(failure_of([&] { compiler.compile(source("hang")); }), "gave no answer in 1 s"));
  CHECK_FALSE(running(worker));
}

TEST_CASE("a missing or wrong library is named") {
  CHECK(contains(failure_of([] { Compiler({.library = "/no/libhiprtc.so"}).compile(source("a")); }),
                 "/no/libhiprtc.so: cannot open shared object file"));
  CHECK(contains(failure_of([] { Compiler({.library = "libm.so.6"}).compile(source("a")); }),
                 "libm.so.6 is neither hipRTC nor NVRTC"));
}

TEST_CASE("compiles share no more workers than were allowed, and idle ones end") {
  Compiler compiler({.library = fake_compiler(), .jobs = 2, .idle = 1s});
  std::vector<std::future<Binary>> compiles(8);
  for (auto& compile : compiles) compile = std::async([&] { return compiler.compile(source("slow")); });
  std::set<pid_t> workers;
  for (auto& compile : compiles) workers.insert(worker_of(compile.get()));
  CHECK(workers.size() == 2);
  for (const pid_t worker : workers) CHECK(eventually([&] { return kill(worker, 0) != 0; }));
  CHECK_FALSE(compiler.compile(source("a")).code.empty());
}

TEST_CASE("a worker that is killed while idle is replaced") {
  Compiler compiler({.library = fake_compiler()});
  const pid_t worker = worker_of(compiler.compile(source("a")));
  kill(worker, SIGKILL);
  waitpid(worker, nullptr, 0);  // as an application that reaps every child does
  CHECK(worker_of(compiler.compile(source("a"))) != worker);
}

TEST_CASE("an application may ignore SIGCHLD, close its standard streams and preload libraries") {
  CHECK(exit_status(start_child([] {
          std::signal(SIGCHLD, SIG_IGN);
          for (const int stream : {0, 1, 2}) close(stream);
          setenv("LD_PRELOAD", "libm.so.6", 1);
          Compiler compiler({.library = fake_compiler()});
          const bool reported = contains(failure_of([&] { compiler.compile(source("crash")); }), "crashed");
          return reported && compiler.compile(source("preload")).log == "clean" ? 0 : 1;
        })) == 0);
}

TEST_CASE("a child forked during a compile has workers of its own, and cancel ends the parent's") {
  auto compiler = std::make_unique<Compiler>(CompilerOptions{.library = fake_compiler(), .jobs = 1});
  compiler->compile(source("a"));
  auto hanging = std::async([&] { return failure_of([&] { compiler->compile(source("hang")); }); });
  std::this_thread::sleep_for(50ms);
  CHECK(exit_status(start_child([&] {
          const bool compiled = compiler->compile(source("child")).code.ends_with("child");
          compiler.reset();
          return compiled ? 0 : 1;
        })) == 0);
  compiler->cancel();
  CHECK(contains(hanging.get(), "cancelled"));
}

TEST_CASE("a busy worker does not outlive a parent that is killed") {
  const TempFolder folder;
  const pid_t parent = start_child([&] {
    Compiler compiler({.library = fake_compiler()});
    write_file(folder / "pid", std::to_string(worker_of(compiler.compile(source("a")))));
    return static_cast<int>(compiler.compile(source("hang")).code.size());
  });
  REQUIRE(eventually([&] { return !read_file(folder / "pid").empty(); }));
  std::this_thread::sleep_for(50ms);
  kill(parent, SIGKILL);
  exit_status(parent);
  CHECK(eventually([&] { return !running(std::stoi(read_file(folder / "pid"))); }));
}
