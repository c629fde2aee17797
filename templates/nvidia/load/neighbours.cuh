// Loads a lane's neighbours along k from a stage whose elements have 8 or 16 bytes.
#pragma once

#include "nvidia/load/pipeline.cuh"

namespace gemmjit::kernel {

// An instruction takes its k in any order, if X and Y agree. Of the sixteen in 128 bytes, lane t of four takes two
// pairs, chosen so that neither layout of an operand has bank conflicts. c64 has only eight there.
GEMMJIT_INLINE u32 k_of_pair(u32 t, u32 pair) { return same<Acc, c64> ? 2 * t : (4 * t + (t & 2)) ^ 2 * pair; }

// Where the i-th of such a pair lies in a tile.
template <class S>
GEMMJIT_INLINE u32 element_at(u32 tile, u32 row, int further, u32 k, int i) {
  using Layout = typename Staged<S>::Layout;
  return S::K_MAJOR ? Layout::at(tile, k, row, i, further) : Layout::at(tile, row, k + i, further);
}

template <class S, class T = typename S::Type>
GEMMJIT_INLINE Packet<T, 2> load_two(u32 tile, u32 row, int further, u32 k) {
  using Layout = typename Staged<S>::Layout;
  Packet<T, 2> two;
  if constexpr (S::K_MAJOR && sizeof(T) < 16) {
    two = load_shared<Packet<T, 2>>(Layout::at(tile, k, row, 0, further));
  } else {
    // A number's parts go to different instructions. Loaded as one vector, they would be moved apart for each.
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      const u32 at = element_at<S>(tile, row, further, k, i);
      if constexpr (same<T, c64>) {
        two.at[i] = {load_shared<f64>(at), load_shared<f64>(at + 8)};
      } else {
        two.at[i] = load_shared<T>(at);
      }
    }
  }
  return {conjugated<typename S::Operand>(two.at[0]), conjugated<typename S::Operand>(two.at[1])};
}

}  // namespace gemmjit::kernel
