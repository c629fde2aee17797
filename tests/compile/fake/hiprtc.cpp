// A hipRTC that compiles nothing, for tests of what surrounds the compiler. Its "code" is an AMD ELF header followed by
// a line with the worker's process id and by the source. A source that is one of the words below misbehaves.
#include <elf.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>

namespace {

struct Program {
  std::string source;
  std::string code;
  std::string log;
};

std::string code_for(const std::string& source) {
  Elf64_Ehdr header{.e_machine = EM_AMDGPU};
  std::memcpy(header.e_ident, ELFMAG, SELFMAG);
  return std::string(reinterpret_cast<const char*>(&header), sizeof header) + std::to_string(getpid()) + "\n" + source;
}

}  // namespace

#pragma GCC visibility push(default)
// NOLINTBEGIN(readability-identifier-naming): the names are hipRTC's
extern "C" {

int hiprtcCreateProgram(Program** program, const char* source, const char* /*name*/, int /*headers*/,
                        const char** /*texts*/, const char** /*names*/) {
  *program = new Program{.source = source};
  return 0;
}

int hiprtcDestroyProgram(Program** program) {
  delete *program;
  return 0;
}

int hiprtcCompileProgram(Program* program, int /*count*/, const char** /*options*/) {
  if (program->source == "crash") {
    std::fputs("last words", stderr);
    std::abort();
  }
  if (program->source == "hang") sleep(600);
  if (program->source == "slow") usleep(100'000);
  if (program->source == "preload") program->log = std::getenv("LD_PRELOAD") != nullptr ? "preloaded" : "clean";
  program->code = code_for(program->source);
  return 0;
}

int hiprtcGetProgramLogSize(Program* program, size_t* size) {
  *size = program->log.size();
  return 0;
}

int hiprtcGetProgramLog(Program* program, char* log) {
  program->log.copy(log, program->log.size());
  return 0;
}

int hiprtcGetCodeSize(Program* program, size_t* size) {
  *size = program->code.size();
  return 0;
}

int hiprtcGetCode(Program* program, char* code) {
  program->code.copy(code, program->code.size());
  return 0;
}
}
// NOLINTEND(readability-identifier-naming)
#pragma GCC visibility pop
