// Which tile of D a workgroup takes, and which part of K.
#pragma once

#include "common/basics.cuh"

namespace gemmjit::kernel {

template <class Index>
struct Tile {
  Index m, n, batch;
};

// Walks `group` rows of tiles together, column by column, so that tiles in flight share their operands in the L2 cache.
template <class Index>
GEMMJIT_INLINE Tile<Index> tile_at(Index index, Index tiles_m, Index tiles_n, Index group) {
  const Index batch = index / (tiles_m * tiles_n);
  const Index in_matrix = index % (tiles_m * tiles_n);
  group = lesser(group, tiles_m);
  const Index first_row = in_matrix / (group * tiles_n) * group;
  const Index in_group = in_matrix % (group * tiles_n);
  const Index rows = tiles_m % group == 0 ? group : lesser(group, tiles_m - first_row);
  return {first_row + in_group % rows, in_group / rows, batch};
}

// Always true on a GPU. The simulator is too slow for all of a large problem, and picks some whole tiles.
GEMMJIT_INLINE bool is_wanted([[maybe_unused]] i64 batch, [[maybe_unused]] i64 row, [[maybe_unused]] i64 column,
                              [[maybe_unused]] int rows, [[maybe_unused]] int columns) {
#ifdef GEMMJIT_SIMULATOR
  return simulator::is_sampled(batch, row, column, rows, columns);
#else
  return true;
#endif
}

template <class Index>
struct Range {
  Index begin, end;
};

// Deals `count` steps out to `parts` as evenly as can be. A part may be empty.
template <class Index>
GEMMJIT_INLINE Range<Index> share_of(Index count, Index parts, Index part) {
  const Index each = count / parts;
  const Index extra = count % parts;
  return {part * each + lesser(part, extra), (part + 1) * each + lesser(part + 1, extra)};
}

}  // namespace gemmjit::kernel
