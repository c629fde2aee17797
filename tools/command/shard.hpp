// `--shard I/N`: one of N jobs that split a list between them.
#pragma once

#include <cstdint>
#include <string_view>

#include "jit/error.hpp"
#include "jit/words.hpp"

namespace gemmjit {

class Shard {
 public:
  // Empty text is the whole list. Shard N is shard 0, so an array may count from 0 or from 1.
  static Shard parse(std::string_view text) {
    Shard shard;
    if (text.empty()) return shard;
    std::string_view rest = text;
    shard.index_ = to_number<int64_t>(take_until(rest, "/")).value_or(-1);
    shard.count_ = to_number<int64_t>(rest).value_or(0);
    if (shard.count_ < 1 || shard.index_ < 0 || shard.index_ > shard.count_) {
      throw Error(Cause::invalid_argument,
                  "--shard is " + quote(text) + ", not I/N with I from 1 to N or from 0 to N-1");
    }
    return shard;
  }

  [[nodiscard]] bool takes(int64_t position) const { return position % count_ == index_ % count_; }

 private:
  int64_t index_ = 0;
  int64_t count_ = 1;
};

}  // namespace gemmjit
