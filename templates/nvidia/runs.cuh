// Loads a run of neighbouring elements into registers, as widely as its alignment allows, and never past its end.
#pragma once

#include "common/basics.cuh"

namespace gemmjit::kernel {

template <int BYTES>
using Unsigned = Choose<BYTES == 1, u8, Choose<BYTES == 2, u16, u32>>;

template <int BYTES, int ALIGN>
GEMMJIT_INLINE void load_whole_run(u32* words, const u8* from) {
  constexpr int WIDTH = lesser(BYTES, ALIGN);
  if constexpr (WIDTH >= 4) {
#pragma unroll
    for (int i = 0; i < BYTES / WIDTH; ++i) {
      const auto packet = reinterpret_cast<const Packet<u32, WIDTH / 4>*>(from)[i];
#pragma unroll
      for (int j = 0; j < WIDTH / 4; ++j) words[i * WIDTH / 4 + j] = packet.at[j];
    }
  } else if constexpr (WIDTH == 2 && BYTES == 16) {
    // Three aligned words lie inside the run wherever it starts; two halves remain, at the end or one at each end.
    const u32 skew = static_cast<u32>(reinterpret_cast<u64>(from)) & 2;
    const u32* middle = reinterpret_cast<const u32*>(from + skew);
    const u32 loose = *reinterpret_cast<const u16*>(skew != 0 ? from : from + 12);
    const u32 last = *reinterpret_cast<const u16*>(from + 14);
    const u32 line[5] = {loose << 16, middle[0], middle[1], middle[2], skew != 0 ? last : loose | last << 16};
#pragma unroll
    for (int i = 0; i < 4; ++i) words[i] = __funnelshift_l(line[i], line[i + 1], skew * 8);
  } else {
#pragma unroll
    for (int i = 0; i < BYTES; i += WIDTH) {
      words[i / 4] |= u32{*reinterpret_cast<const Unsigned<WIDTH>*>(from + i)} << i % 4 * 8;
    }
  }
}

// Elements from `valid` on read as zero. Unless CUT, a run is all valid or not at all.
template <int COUNT, int ALIGN, bool CUT, class T>
GEMMJIT_INLINE void load_run(u32* words, const T* from, int valid) {
  constexpr int SIZE = sizeof(T);
#pragma unroll
  for (int i = 0; i < ceil_div(COUNT * SIZE, 4); ++i) words[i] = 0;
  const u8* bytes = reinterpret_cast<const u8*>(from);
  // Where elements are loaded singly anyway, a test for each costs no more than a test for all.
  constexpr bool SINGLY = CUT && ALIGN == SIZE && SIZE != 2;
  if (!SINGLY && valid >= COUNT) {
    load_whole_run<COUNT * SIZE, ALIGN>(words, bytes);
  } else if (CUT && valid > 0) {
    constexpr int PIECE = lesser(SIZE, 4);
#pragma unroll
    for (int i = 0; i < (SINGLY ? COUNT : COUNT - 1) * SIZE; i += PIECE) {
      if (i / SIZE < valid) words[i / 4] |= u32{*reinterpret_cast<const Unsigned<PIECE>*>(bytes + i)} << i % 4 * 8;
    }
  }
}

}  // namespace gemmjit::kernel
