// A first launch that copies operands which are slow to load into aligned scratch memory, after the partial sums.
// jit/families/nvidia/common.cpp lays them out in the same way.
#pragma once

#include "common/split_k.cuh"
#include "nvidia/load/runs.cuh"
#include "nvidia/load/sides.cuh"

namespace gemmjit::kernel {

constexpr int PACK_THREADS = 256;
constexpr int PACK_DEPTH = 4;  // 16-byte packets a thread

template <class S>
struct Packing {
  static constexpr int COUNT = 16 / S::BYTES;
  static constexpr bool TRANSPOSES = (EIGHT_BIT || IN_TF32) && !S::K_MAJOR;
  static constexpr bool K_MAJOR = S::K_MAJOR || TRANSPOSES;

  S side;
  u32 length, lines;  // of one matrix: elements in a line, and lines
  u32 pitch;          // packets in a line; a long line starts on a cache line
  u32 packets;

  GEMMJIT_INLINE explicit Packing(const Gemm& gemm, int piece = 0)
      : side(gemm, piece), length(K_MAJOR ? side.k : side.rows), lines(K_MAJOR ? side.rows : side.k) {
    pitch = ceil_div(length, COUNT);
    if (pitch > 32) pitch = ceil_div(pitch, 8) * 8;
    packets = S::PACKED ? pitch * lines * static_cast<u32>(side.stride == 0 ? 1 : gemm.batch) : 0;
  }

  GEMMJIT_INLINE u32 blocks() const { return ceil_div(packets, PACK_THREADS * PACK_DEPTH); }

  GEMMJIT_INLINE void copy(const Gemm& gemm, Packet<u32, 4>* to, u32 block) const {
    Packet<u32, 4> values[PACK_DEPTH] = {};
    u32 places[PACK_DEPTH];
#pragma unroll
    for (int i = 0; i < PACK_DEPTH; ++i) {
      const u32 index = (block * PACK_DEPTH + i) * PACK_THREADS + threadIdx.x;
      // Neighbouring lanes read neighbouring elements. Of f32, eight fill a sector, so a warp can write whole ones too.
      const u32 run = S::BYTES == 4 && pitch % 4 == 0 ? 4 : 1;
      const u32 line = TRANSPOSES ? index / run % lines : index / pitch % lines;
      const u32 packet = TRANSPOSES ? (index / run / lines * run + index % run) % pitch : index % pitch;
      const u32 batch = index < packets ? index / (pitch * lines) : 0;
      const u32 first = packet * COUNT;
      const bool is_wanted = index < packets && !(side.stride != 0 && is_empty_group(gemm, batch));
      int valid = is_wanted ? static_cast<int>(length - first) : 0;
      places[i] = is_wanted ? (batch * lines + line) * pitch + packet : packets;
      const auto* from = K_MAJOR ? side.at(line, first, batch) : side.at(first, line, batch);
      if constexpr (S::IS_GATHERED) {
        static_assert(!S::PACKED || !TRANSPOSES);
        from = side.in_source(side.source_of(line), first, batch);
        if (from == nullptr) valid = 0;
      }
      if constexpr (TRANSPOSES) {
#pragma unroll
        for (int j = 0; j < COUNT; ++j) {
          const int byte = j * S::BYTES;
          if (j < valid) values[i].at[byte / 4] |= u32{bit_cast<Unsigned<S::BYTES>>(from[j * side.ld])} << byte % 4 * 8;
        }
      } else {
        load_run<COUNT, S::ALIGN, (K_MAJOR ? K : S::ROWS)>(values[i].at, from, valid);
      }
    }
#pragma unroll
    for (int i = 0; i < PACK_DEPTH; ++i) {
      if (places[i] < packets) to[places[i]] = values[i];
    }
  }
};

// Where the copies lie. It must be made before the scheduler narrows a ragged size.
struct PackedOperands {
  Packing<SideA> a;
  Packing<SideB> b;
  Packet<u32, 4>* first;

  GEMMJIT_INLINE explicit PackedOperands(const Gemm& gemm)
      : a(gemm), b(gemm), first(static_cast<Packet<u32, 4>*>(gemm.scratch())) {
    if (TO_SCRATCH) first += ceil_div(partial_runs(gemm) * PIECES * gemm.splits, 16) * 16;
  }

  // B follows the pieces of A.
  GEMMJIT_INLINE Packet<u32, 4>* start(int piece) const { return first + piece * ceil_div(a.packets, 16) * 16; }
};

// A side as its copy has it.
template <class S>
struct PackedSide : S {
  static constexpr int ALIGN = 16;
  static constexpr bool K_MAJOR = Packing<S>::K_MAJOR;
  static constexpr bool IS_GATHERED = false;

  const typename S::Type* start;

  GEMMJIT_INLINE PackedSide(const Gemm& call, const PackedOperands& packed, int own_piece)
      : S(call, own_piece),
        start(reinterpret_cast<const typename S::Type*>(packed.start(S::IS_A ? own_piece : PIECES))) {
    this->ld = (S::IS_A ? packed.a.pitch : packed.b.pitch) * Packing<S>::COUNT;
    this->stride = this->stride == 0 ? 0 : this->ld * (S::IS_A ? packed.a.lines : packed.b.lines);
  }

  GEMMJIT_INLINE const typename S::Type* at(i64 row, i64 depth, i64 batch) const {
    depth += this->gemm.first_k;
    return start + batch * this->stride + (K_MAJOR ? row * this->ld + depth : depth * this->ld + row);
  }
};

#if GEMMJIT_PACKS
extern "C" __global__ void __launch_bounds__(PACK_THREADS) GEMMJIT_ENTRY(_pack)(const Arguments args) {
  const Gemm gemm(args);
  if (!gemm.multiplies) return;
  const PackedOperands packed(gemm);
  const u32 blocks = packed.a.blocks();
  if (SideA::PACKED && blockIdx.x < PIECES * blocks) {
    const int piece = PIECES > 1 && blockIdx.x >= blocks ? 1 : 0;
    Packing<SideA>(gemm, piece).copy(gemm, packed.start(piece), blockIdx.x - piece * blocks);
  } else if (SideB::PACKED) {
    packed.b.copy(gemm, packed.start(PIECES), blockIdx.x - PIECES * blocks);
  }
}
#endif

}  // namespace gemmjit::kernel
