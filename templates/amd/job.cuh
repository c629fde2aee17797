// The tile of D and the K tiles that fall to a workgroup.
#pragma once

#include "common/shape.cuh"
#include "common/tile_order.cuh"

namespace gemmjit::kernel {

struct Job {
  i64 row, column, batch;
  u32 split;
  Range<u32> steps;
};

GEMMJIT_INLINE Job job_of(const Shape& shape) {
  const auto tiles_m = static_cast<u32>(ceil_div(shape.m, TILE_M));
  const auto tiles_n = static_cast<u32>(ceil_div(shape.n, TILE_N));
  const u32 tiles = tiles_m * tiles_n * static_cast<u32>(shape.batch);
  // The GPU deals workgroups to its chiplets in turn. Give each chiplet a run of neighbouring tiles instead, so that
  // they share their operands in its L2 cache.
  const u32 index = share_of<u32>(tiles * shape.split_k, CHIPLETS, blockIdx.x % CHIPLETS).begin + blockIdx.x / CHIPLETS;
  const u32 split = SPLIT_K == 1 ? 0 : index / tiles;
  const Tile<u32> tile = tile_at<u32>(index - split * tiles, tiles_m, tiles_n, shape.group);
  return {i64{tile.m} * TILE_M, i64{tile.n} * TILE_N, tile.batch, split,
          share_of<u32>(ceil_div(shape.k, TILE_K), shape.split_k, split)};
}

}  // namespace gemmjit::kernel
