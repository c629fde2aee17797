// hipRTC or NVRTC. Their interfaces differ only in a prefix and a few options, so one class drives both.
#pragma once

#include "jit/compile/message.hpp"
#include "jit/compile/worker/library.hpp"

namespace gemmjit::worker {

class Rtc {
 public:
  Rtc(const std::string& library, bool has_temp_folder);

  // The replies of jit/compile/message.hpp. Failures are thrown.
  [[nodiscard]] Message greeting() const;
  [[nodiscard]] Message answer(const Message& request) const;

 private:
  using Program = void*;
  struct Output {
    int status = 0;
    std::string log, code, ptx;
  };

  void set_up_nvrtc();
  void set_up_hiprtc();
  [[nodiscard]] Program create(const std::string& text, const std::string& name) const;
  [[nodiscard]] std::string result(Program program, const std::string& kind) const;
  [[nodiscard]] Output run(const Message& request, const std::string& arch, const std::string& text) const;
  [[nodiscard]] std::optional<Output> without_unused_globals(const Message& request) const;
  [[nodiscard]] Message compile(const Message& request, bool with_ptx) const;
  [[nodiscard]] std::string objection_of(const std::string& driver) const;

  Library library_;
  bool nvidia_;
  bool has_ptx_;  // a simulator's NVRTC has none
  bool has_temp_folder_;
  std::string prefix_;
  std::string name_;
  int major_ = 0;  // of NVRTC
  std::vector<std::string> archs_;
  std::vector<std::string> options_;
  std::optional<Library> comgr_;
};

}  // namespace gemmjit::worker
