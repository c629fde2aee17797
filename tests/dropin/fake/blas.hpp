// One library in place of all four of the vendors'. It computes nothing: it records the last call that reached it.
#pragma once

#include <array>
#include <cstdint>

struct FakeBlas {
  // The one handle's settings.
  void* stream = nullptr;
  int pointer_mode = 0;
  int math_mode = 0;
  bool is_size_query = false;

  int status = 0;  // what a recorded call returns
  const char* called = "";
  std::array<int64_t, 32> arguments{};  // the upper half of an int's is rubbish
};

extern "C" __attribute__((visibility("default"))) FakeBlas fake_blas;
