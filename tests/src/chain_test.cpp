// A kernel may start before the one in front of it has ended. It must still read, and overwrite, in the stream's order.
#include <array>
#include <bit>
#include <cstring>

#include "rig/rig.hpp"

namespace gemmjit::testing {
namespace {

// X becomes P * X, or X * P, again and again, between two buffers. P is a permutation, so every type holds X exactly.
class Chain {
 public:
  Chain(Device& device, gemmjit_type type, int64_t size, int64_t width, bool x_is_a)
      : device_(device), bytes_(type == GEMMJIT_F32 ? 4 : 2), size_(size), width_(width), x_is_a_(x_is_a) {
    problem_ = {.size = sizeof problem_, .m = size, .n = width, .k = size, .a_type = type};
    if (x_is_a) std::swap(problem_.m, problem_.n);
    (x_is_a ? problem_.op_b : problem_.op_a) = GEMMJIT_OP_T;
    std::string permutation(size * size * bytes_, '\0');
    for (int64_t i = 0; i < size; ++i) put(permutation, x_is_a ? i + source(i) * size : source(i) + i * size, 1);
    p_ = device.allocate(std::ssize(permutation));
    device.upload(p_.get(), permutation.data(), std::ssize(permutation), stream());
    for (Owned& x : x_) x = device.allocate(size * width * bytes_);
  }

  [[nodiscard]] Stream stream() const { return stream_.get(); }

  void reset() {
    const std::string start = after(0);
    device_.upload(x_[0].get(), start.data(), std::ssize(start), stream());
    device_.fill(x_[1].get(), 0xff, std::ssize(start), stream());
  }

  void run(const ContextHandle& context, int links) {
    for (int link = 0; link < links; ++link) {
      gemmjit_arguments arguments{.size = sizeof arguments,
                                  .a = p_.get(),
                                  .b = x_[link % 2].get(),
                                  .d = x_[1 - link % 2].get(),
                                  .stream = stream()};
      if (x_is_a_) std::swap(arguments.a, arguments.b);
      REQUIRE(gemmjit_gemm(context.get(), &problem_, &arguments) == GEMMJIT_SUCCESS);
    }
  }

  bool is_right(int links) {
    std::string found(size_ * width_ * bytes_, '\0');
    device_.download(found.data(), x_[links % 2].get(), std::ssize(found), stream());
    return found == after(links);
  }

 private:
  [[nodiscard]] int64_t source(int64_t i) const { return (i * 37 + 11) % size_; }

  // A bf16 is the upper half of an f32.
  void put(std::string& matrix, int64_t index, float value) const {
    const auto bits = std::bit_cast<std::array<char, 4>>(value);
    std::memcpy(&matrix[index * bytes_], bits.data() + 4 - bytes_, bytes_);
  }

  [[nodiscard]] std::string after(int links) const {
    std::string x(size_ * width_ * bytes_, '\0');
    for (int64_t i = 0; i < size_; ++i) {
      int64_t first = i;
      for (int link = 0; link < links; ++link) first = source(first);
      for (int64_t j = 0; j < width_; ++j) {
        put(x, x_is_a_ ? j + i * width_ : i + j * size_, static_cast<float>(1 + (first + 7 * j) % 251));
      }
    }
    return x;
  }

  Device& device_;
  int64_t bytes_, size_, width_;
  bool x_is_a_;
  gemmjit_problem problem_{};
  Owned stream_ = device_.create_stream();
  Owned p_;
  std::array<Owned, 2> x_;
};

void check_chain(Rig& rig, gemmjit_type type, int64_t size, int64_t width, bool x_is_a) {
  INFO("type ", type, ", size ", size, ", width ", width, ", X is ", std::string(x_is_a ? "A" : "B"));
  const int links = rig.library().empty() ? 200 : 3;
  const ContextHandle context = rig.context();
  Chain chain(rig.device(), type, size, width, x_is_a);
  chain.reset();
  chain.run(context, links);
  CHECK(chain.is_right(links));

  // A graph leaves no gap between kernels, however slow the host is.
  const Owned graph = rig.device().capture(chain.stream(), [&] { chain.run(context, links); });
  chain.reset();
  rig.device().replay(graph.get(), chain.stream());
  CHECK(chain.is_right(links));
}

}  // namespace

ON_ANY_GPU("each GEMM of a chain reads the last one's output, and overwrites its input") {
  for (const bool x_is_a : {false, true}) {
    if (!rig.library().empty()) {
      check_chain(rig, GEMMJIT_BF16, 64, 8, x_is_a);
      continue;
    }
    for (const gemmjit_type type : {GEMMJIT_BF16, GEMMJIT_F32}) {
      for (const auto& [size, width] : {std::pair{4096, 8}, {2048, 128}, {1024, 4096}, {1031, 196}}) {
        check_chain(rig, type, size, width, x_is_a);
      }
    }
  }
}

TEST_CASE("in a graph, a kernel starts early only after one that may let it in" * doctest::test_suite("cuda")) {
  const std::unique_ptr<Rig> rig = Rig::simulated_h100();
  if (!rig) return;
  Device& device = rig->device();
  const ContextHandle context = rig->context();
  Chain chain(device, GEMMJIT_BF16, 64, 8, false);
  const Owned byte = device.allocate(1);
  const auto work = [&] {
    chain.run(context, 4);
    device.fill(byte.get(), 1, 1, chain.stream());
    chain.run(context, 2);
  };
  const auto early_launches = [&](const std::function<void()>& launches) {
    chain.reset();
    const int64_t before = simulator::control("sm_90a").counters().early_launches;
    launches();
    CHECK(chain.is_right(6));
    return simulator::control("sm_90a").counters().early_launches - before;
  };
  CHECK(early_launches(work) == 6);
  const Owned graph = device.capture(chain.stream(), work);
  CHECK(early_launches([&] { device.replay(graph.get(), chain.stream()); }) == 4);
}

}  // namespace gemmjit::testing
