// `gemmjit run`: starts a program with the drop-in, stands in for it towards the shell, and reports when it has ended.
#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <filesystem>
#include <memory>
#include <system_error>

#include "jit/compile/locate.hpp"
#include "jit/error.hpp"
#include "src/dropin/tally.hpp"
#include "src/options.hpp"
#include "tools/command/command.hpp"
#include "tools/command/terminal.hpp"

namespace gemmjit {
namespace {

namespace fs = std::filesystem;

struct RunOptions {
  std::string mode;
  std::string log;
  bool all = false;
  bool report = false;
};

void preload_drop_in() {
  // It lies beside the worker, in a build and when installed.
  const std::string library = find_worker(own_folder()).replace_filename(GEMMJIT_DROPIN_FILE);
  if (!fs::exists(library)) throw Error(Cause::unsupported, "the drop-in is missing: " + library);
  if (library.find_first_of(" :") != std::string::npos) {
    throw Error(Cause::unsupported, "LD_PRELOAD cannot name a path with a space or a colon in it: " + library);
  }
  // After any others, since a sanitizer must be first.
  const std::string others = environment_variable("LD_PRELOAD");
  setenv("LD_PRELOAD", (others.empty() ? library : others + ":" + library).c_str(), 1);
}

void set_environment(const Common& common, const RunOptions& options) {
  const auto set = [](const char* name, const std::string& value) {
    if (!value.empty()) setenv(name, value.c_str(), 1);
  };
  // The program may change its folder before its first GEMM.
  const auto whole = [](const std::string& path) { return path.empty() ? path : fs::absolute(path).string(); };
  set("GEMMJIT_MODE", options.mode);
  set("GEMMJIT_SERVE", options.all ? "all" : "");
  set("GEMMJIT_LOG", whole(options.log));
  set("GEMMJIT_CACHE", common.cache == "off" ? common.cache : whole(common.cache));
  set("GEMMJIT_COMPILER", common.compiler.find('/') == std::string::npos ? common.compiler : whole(common.compiler));
  Options::from_environment();  // refuses a bad value now, and not an hour into the program
  preload_drop_in();
}

[[noreturn]] void become(std::vector<std::string> program) {
  std::vector<char*> words;
  words.reserve(program.size() + 1);
  for (std::string& word : program) words.push_back(word.data());
  words.push_back(nullptr);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  execvp(words[0], words.data());
  const int cause = errno;
  warn(fmt::format("cannot run {}: {}", program[0], std::strerror(cause)));
  _exit(cause == ENOENT ? 127 : 126);
}

// Returns the status that waitpid gives. Signals that are sent to this process go on to the program.
int run_to_its_end(const std::vector<std::string>& program) {
  sigset_t watched;
  sigset_t before;
  sigemptyset(&watched);
  for (const int each : {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2}) sigaddset(&watched, each);
  std::signal(SIGCHLD, SIG_DFL);
  sigprocmask(SIG_BLOCK, &watched, &before);
  const pid_t child = fork();
  if (child < 0) throw std::system_error(errno, std::generic_category(), "cannot start " + program[0]);
  if (child == 0) {
    sigprocmask(SIG_SETMASK, &before, nullptr);
    become(program);
  }
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    siginfo_t sent{};
    // A key on the terminal signals the program too.
    const int number = sigwaitinfo(&watched, &sent);
    if (number > 0 && number != SIGCHLD && (sent.si_code != SI_KERNEL || number == SIGHUP)) kill(child, number);
  }
  return status;
}

void die_of(int number) {
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  std::signal(number, SIG_DFL);
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, number);
  raise(number);
  sigprocmask(SIG_UNBLOCK, &only, nullptr);
}

Exit run(const Common& common, const RunOptions& options) {
  if (common.program.empty()) throw Error(Cause::invalid_argument, "no program: gemmjit run -- PROGRAM [ARGUMENT...]");
  if (!common.targets.empty() || common.json) {
    throw Error(Cause::invalid_argument, "run takes neither --target nor --json");
  }
  set_environment(common, options);
  const dropin::Tally& tally = dropin::Tally::share();
  const int status = run_to_its_end(common.program);
  // A program that has failed has said why, which matters more than what it was served.
  const bool wanted = options.report || environment_variable("GEMMJIT_REPORT") == "1";
  if (wanted || status == 0) tally.report(wanted);
  if (WIFSIGNALED(status)) die_of(WTERMSIG(status));
  return static_cast<Exit>(WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
}

}  // namespace

Command run_command() {
  const auto options = std::make_shared<RunOptions>();
  return {.name = "run",
          .help = "Run a program with its cuBLAS or rocBLAS GEMMs served by gemmjit: gemmjit run -- PROGRAM...",
          .runs_program = true,
          .options = {{"--mode",
                       "For a kernel that is not cached: background (default: compile it, and pass calls on "
                       "meanwhile), wait, or cache_only",
                       &options->mode, "MODE"},
                      {"--log", "Record each distinct problem, for warm and tune", &options->log, "FILE"},
                      {"--all", "Also serve problems on which gemmjit is not known to be faster", &options->all},
                      {"--report", "At the end, print what was served, what was passed on, and why", &options->report}},
          .run = [options](const Common& common) { return run(common, *options); }};
}

}  // namespace gemmjit
