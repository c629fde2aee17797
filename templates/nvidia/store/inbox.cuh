// How the blocks of a cluster that splits K add up a small tile. Each sends its sums straight to the block that is to
// finish them, into memory that serves nothing else. So none has to wait for the others before it sends, or leaves.
// Where they share their loads too, the loader sees to it that no block leaves too early.
#pragma once

#include "common/split_k.cuh"
#include "nvidia/ptx.cuh"

namespace gemmjit::kernel {

constexpr int MOST_IN_CLUSTER = 8;
constexpr u32 MOST_PARTS = SPLIT_K == OPEN ? MOST_IN_CLUSTER / CLUSTER : SPLIT_K;
constexpr u32 RUNS_DOWN = TILE_M / RUN;
constexpr bool HAS_INBOX = INBOX != 0;

// From INBOX on: a barrier, and then the block's share of the tile's runs, by piece and by part of K.
class Inbox {
 public:
  // For one thread. The cluster must meet between that and the first send.
  static GEMMJIT_INLINE void set_up() { init_barrier(barrier(), 1); }

  GEMMJIT_INLINE Inbox(u32 parts, u32 own_part)
      : parts_(parts), own_part_(own_part), each_(ceil_div(RUNS_DOWN * TILE_N, parts)) {}

  GEMMJIT_INLINE void send(u32 run, int piece, const Run& sums) const {
    const u32 block = run / each_ * CLUSTER + blockIdx.x % CLUSTER;
    send_to_cluster(in_block(at(piece, own_part_, run % each_), block), bit_cast<Packet<u32, 4>>(sums),
                    in_block(barrier(), block));
  }

  // Waits for this block's share of so many runs, and returns it.
  GEMMJIT_INLINE Range<u32> receive(u32 runs) const {
    const Range<u32> share{lesser(own_part_ * each_, runs), lesser((own_part_ + 1) * each_, runs)};
    if (threadIdx.x == 0) arrive_expecting(barrier(), (share.end - share.begin) * parts_ * PIECES * sizeof(Run));
    wait_barrier(barrier(), 0);
    return share;
  }

  GEMMJIT_INLINE Run total(u32 run, int piece) const {
    const u32 index = run - own_part_ * each_;
    Total total(load_shared<Run>(at(piece, 0, index)));
#pragma unroll
    for (u32 part = 1; part < MOST_PARTS; ++part) {
      if (part < parts_) total.add(load_shared<Run>(at(piece, part, index)));
    }
    return total.run();
  }

 private:
  static GEMMJIT_INLINE u32 barrier() { return shared_base() + INBOX; }
  GEMMJIT_INLINE u32 at(int piece, u32 part, u32 index) const {
    return barrier() + (1 + (piece * parts_ + part) * each_ + index) * sizeof(Run);
  }

  u32 parts_, own_part_, each_;
};

// For all threads of a kernel that has no other barriers to set up. Each waits for the cluster before it sends.
GEMMJIT_INLINE void open_inbox() {
  if constexpr (HAS_INBOX) {
    if (threadIdx.x == 0) {
      Inbox::set_up();
      publish_barriers();
    }
    __syncwarp();
    signal_cluster();
  }
}

}  // namespace gemmjit::kernel
