// How a consumer warpgroup stores its wgmma accumulators. They pass through shared memory in chunks, so that global
// memory sees whole lines: finished and by TMA where that can be done, else as sums, which the threads then finish.
#pragma once

#include "nvidia/pipeline.cuh"

namespace gemmjit::kernel {

// A warpgroup holds BLOCKS blocks of 64 rows of X by WIDE rows of Y. Lane 4g + t of warp w holds, at index
// 4j + 2h + e, row 16w + g + 8h of X and row 8j + 2t + e of Y.
constexpr int BLOCKS = X::TILE / 64 / X::WAVES;
constexpr int WIDE = Y::TILE / Y::WAVES;
constexpr int SUMS = WIDE / 2;
using Sums = Acc[BLOCKS][SUMS];
static_assert(BLOCKS * 64 * X::WAVES == X::TILE && WIDE % 8 == 0);

// Where X is loaded across its rows, in fp8 or for plain FMA, a lane holds neighbours instead: 16w + 2g + h.
constexpr bool PAIRED_ROWS = !Staged<X>::K_MAJOR && X::BYTES != 2 && !IN_TERMS;

GEMMJIT_INLINE u32 x_origin(u32 consumer) {
  return Y::WAVES == 1 ? consumer * BLOCKS * 64 : consumer % X::WAVES * BLOCKS * 64;
}
GEMMJIT_INLINE u32 y_origin(u32 consumer) { return Y::WAVES == 1 ? 0 : consumer / X::WAVES * WIDE; }

GEMMJIT_INLINE u32 lane_x(int h) {
  const u32 g = threadIdx.x % 32 / 4;
  return threadIdx.x / 32 % 4 * 16 + (PAIRED_ROWS ? 2 * g + h : g + 8 * h);
}
GEMMJIT_INLINE u32 lane_y(int e) { return threadIdx.x % 4 * 2 + e; }

// Names of barriers, after the two of __syncthreads and deliver_shared_sums.
constexpr u32 CONVERTER_BARRIER = 2;
constexpr u32 FIRST_CONSUMER_BARRIER = 3;

class TileStore {
 public:
  GEMMJIT_INLINE TileStore(const Epilogue& epilogue, const TensorMap* map, u32 consumer)
      : epilogue_(epilogue), map_(map), consumer_(consumer) {}

  // Brings this warpgroup's part of C into the L2 cache while the tile is multiplied.
  GEMMJIT_INLINE void prefetch_c(const Work& work) const {
    if (SPLIT_K != 1 || !epilogue_.reads_c()) return;
    constexpr u32 LINE = 128 / sizeof(TypeC);
    constexpr u32 DOWN = ceil_div(TILE_M, LINE);
#pragma unroll 1
    for (u32 i = threadIdx.x; i < DOWN * TILE_N; i += CONSUMERS * WARPGROUP) {
      const u32 row = work.row + i % DOWN * LINE;
      const u32 column = work.column + i / DOWN;
      if (row < shape().m && column < shape().n) prefetch_to_l2(epilogue_.c_at(row, column, work.batch));
    }
  }

  GEMMJIT_INLINE void store(const Sums& sums, const Work& work) {
    if constexpr (IN_CLUSTER) {
      store_in_cluster(sums, work);
    } else {
      if constexpr (CHUNK_Y != 0) {
        if (suits_tma(sums)) return store_by_tma(sums, work);
        if (leads()) wait_for_stores<0>();
        sync();
      }
      store_by_threads(sums, work);
    }
  }

  GEMMJIT_INLINE void finish() const {
    if (CHUNK_Y != 0 && leads()) wait_for_stores<0>();
    if constexpr (PAIR > 1) meet_cluster();  // the other block still signals this one's barriers
  }

 private:
  template <class T, int WIDTH_Y>
  using Chunk = Swizzled<sizeof(T), SWAP ? WIDTH_Y : 64, SWAP ? 64 : WIDTH_Y>;

  GEMMJIT_INLINE const Shape& shape() const { return epilogue_.shape; }
  static GEMMJIT_INLINE bool leads() { return threadIdx.x % WARPGROUP == 0; }
  GEMMJIT_INLINE void sync() const { sync_threads(FIRST_CONSUMER_BARRIER + consumer_, WARPGROUP); }
  GEMMJIT_INLINE u32 first_x(int block) const { return x_origin(consumer_) + block * 64; }

  GEMMJIT_INLINE u32 next_buffer() {
    buffer_ = buffer_ + 1 == CHUNK_BUFFERS ? 0 : buffer_ + 1;
    return shared_base() + CHUNKS_OFFSET + (consumer_ * CHUNK_BUFFERS + buffer_) * CHUNK_BYTES;
  }

  // Writes the four values that a lane holds for eight rows of Y, from row y of the chunk.
  template <class Layout, class T>
  static GEMMJIT_INLINE void write_four(u32 buffer, int y, const T* values) {
#pragma unroll
    for (int h = 0; h < 2; ++h) {
      if constexpr (SWAP) {
        store_shared(Layout::at(buffer, lane_y(0), lane_x(PAIRED_ROWS ? h : 0), y, PAIRED_ROWS ? 0 : 8 * h),
                     Packet<T, 2>{values[2 * h], values[2 * h + 1]});
      } else {
        store_shared(Layout::at(buffer, lane_x(h), lane_y(0), 0, y), values[2 * h]);
        store_shared(Layout::at(buffer, lane_x(h), lane_y(1), 0, y), values[2 * h + 1]);
      }
    }
  }

  GEMMJIT_INLINE bool suits_tma(const Sums& sums) const {
    // TMA stores in 16-byte pieces, and the padding after a column must not be written.
    if (epilogue_.reads_c() || shape().m * sizeof(TypeD) % 16 != 0) return false;
    if constexpr (IN_TERMS) {
      Acc probes[4] = {};
#pragma unroll
      for (int i = 0; i < BLOCKS * SUMS; ++i)
        probes[i % 4] = multiply_add(sums[i / SUMS][i % SUMS], Acc{0}, probes[i % 4]);
      return !any_thread(FIRST_CONSUMER_BARRIER + consumer_, WARPGROUP,
                         probes[0] + probes[1] + probes[2] + probes[3] != 0);
    }
    return true;
  }

  GEMMJIT_INLINE void store_by_tma(const Sums& sums, const Work& work) {
    constexpr int WIDTH_Y = CHUNK_Y != 0 ? CHUNK_Y : 16;
    constexpr int CHUNKS = ceil_div(WIDE, WIDTH_Y);
    using Layout = Chunk<TypeD, WIDTH_Y>;
#pragma unroll
    for (int chunk = 0; chunk < BLOCKS * CHUNKS; ++chunk) {
      const int block = chunk / CHUNKS;
      // The last chunk may overlap the one before, and then stores the same values again.
      const int first_y = lesser(chunk % CHUNKS * WIDTH_Y, WIDE - WIDTH_Y);
      const u32 row = work.row + (SWAP ? y_origin(consumer_) + first_y : first_x(block));
      const u32 column = work.column + (SWAP ? first_x(block) : y_origin(consumer_) + first_y);
      Acc values[WIDTH_Y / 2];
#pragma unroll
      for (int i = 0; i < WIDTH_Y / 2; ++i) {
        const u32 x = lane_x(i / 2 % 2);
        const u32 y = i / 4 * 8 + lane_y(i % 2);
        const u32 r = lesser(row + (SWAP ? y : x), static_cast<u32>(shape().m - 1));
        const u32 c = lesser(column + (SWAP ? x : y), static_cast<u32>(shape().n - 1));
        values[i] = epilogue_.bias_and_activate(epilogue_.scale(unscaled(sums[block][first_y / 2 + i]), r, c), r, c);
      }
      const u32 buffer = next_buffer();
      write_finished<Layout>(buffer, values);
      fence_async();
      if (leads()) wait_for_stores<greater(CHUNK_BUFFERS - 2, 0)>();  // frees the next buffer
      sync();
      if (leads()) {
#pragma unroll
        for (int panel = 0; panel < Layout::PANELS; ++panel) {
          store_box(map_, buffer + panel * Layout::PANEL_BYTES, row + panel * Layout::WIDTH, column, work.batch);
        }
        commit_stores();
      }
    }
  }

  template <class Layout, int COUNT>
  static GEMMJIT_INLINE void write_finished(u32 buffer, const Acc (&values)[COUNT]) {
    if constexpr (sizeof(TypeD) == 2 && !PAIRED_ROWS && COUNT % 8 == 0) {
      const u32 lane = threadIdx.x % 32;
      const u32 x = threadIdx.x / 32 % 4 * 16 + (lane & 8);
      const u32 y = lane / 16 * 8;
#pragma unroll
      for (int i = 0; i < COUNT; i += 8) {
        u32 pairs[4];
#pragma unroll
        for (int j = 0; j < 4; ++j) pairs[j] = narrow_pair<TypeD>(values[i + 2 * j], values[i + 2 * j + 1]);
        const u32 row =
            SWAP ? Layout::at(buffer, y, x + lane % 8, 2 * i) : Layout::at(buffer, x, y + lane % 8, 0, 2 * i);
        store_matrices<!SWAP>(row, pairs);
      }
    } else {
#pragma unroll
      for (int i = 0; i < COUNT; i += 4) {
        const TypeD four[4] = {narrow<TypeD>(values[i]), narrow<TypeD>(values[i + 1]), narrow<TypeD>(values[i + 2]),
                               narrow<TypeD>(values[i + 3])};
        write_four<Layout>(buffer, 2 * i, four);
      }
    }
  }

  static constexpr int SUMS_Y =
      lesser<int>(WIDE > 16 ? 32 : WIDE, CHUNK_BYTES / 64 / sizeof(Acc));  // rows of Y in a chunk of sums
  using SumsChunk = Chunk<Acc, SUMS_Y>;

  GEMMJIT_INLINE void store_by_threads(const Sums& sums, const Work& work) {
    constexpr int CHUNKS = ceil_div(WIDE, SUMS_Y);
    // The loop stays rolled, for the sake of compile time; only the choice of registers is written out.
#pragma unroll 1
    for (int chunk = 0; chunk < BLOCKS * CHUNKS; ++chunk) {
      const u32 buffer = next_buffer();
#pragma unroll
      for (int c = 0; c < BLOCKS * CHUNKS; ++c) {
        if (c != chunk) continue;
        const int first_y = c % CHUNKS * SUMS_Y;
#pragma unroll
        for (int y = 0; y < lesser(SUMS_Y, WIDE - first_y); y += 8) {
          write_four<SumsChunk>(buffer, y, &sums[c / CHUNKS][(first_y + y) / 2]);
        }
        asm volatile("" ::"r"(c));  // keeps the compiler from merging the cases into an indexed load of local memory
      }
      sync();
      const u32 x = first_x(chunk / CHUNKS);
      const u32 y = y_origin(consumer_) + chunk % CHUNKS * SUMS_Y;
      drain(buffer, work, SWAP ? y : x, SWAP ? x : y);
    }
  }

  // Delivers a chunk of sums whose first element is at (m, n) of the tile. Neighbouring lanes take neighbouring rows.
  GEMMJIT_INLINE void drain(u32 buffer, const Work& work, u32 m, u32 n) const {
    constexpr int WIDTH = TO_SCRATCH ? RUN : lesser<int>(RUN, lesser(ALIGN_C / sizeof(TypeC), ALIGN_D / sizeof(TypeD)));
    constexpr int DOWN = SumsChunk::INNER / WIDTH;
    constexpr int STEP = WARPGROUP / DOWN;
    constexpr int COUNT = SumsChunk::OUTER / STEP;
    using Piece = Packet<Acc, WIDTH>;
    const u32 inner = threadIdx.x % DOWN * WIDTH;
    const u32 outer = threadIdx.x % WARPGROUP / DOWN;
    m += inner;
    n += outer;
    const u32 row = work.row + m;
    const u32 column = work.column + n;
    const u32 end_y = y_origin(consumer_) + WIDE;
    if ((SWAP && m >= end_y) || row >= shape().m) return;
    const int columns = lesser(static_cast<int>((SWAP ? TILE_N : end_y) - n), static_cast<int>(shape().n - column));
    if (!TO_SCRATCH && row + WIDTH <= shape().m && (COUNT - 1) * STEP < columns) {
      Acc values[COUNT * WIDTH];
      Acc probe{0};
#pragma unroll
      for (int j = 0; j < COUNT; ++j) {
        const Piece run = load_shared<Piece>(SumsChunk::at(buffer, inner, outer + j * STEP % 8, 0, j * STEP / 8 * 8));
#pragma unroll
        for (int i = 0; i < WIDTH; ++i) {
          values[j * WIDTH + i] = unscaled(run.at[i]);
          if constexpr (IN_TERMS) probe = multiply_add(run.at[i], Acc{0}, probe);
        }
      }
      if (probe == 0) return epilogue_.store_packet<WIDTH, COUNT>(values, row, column, work.batch, STEP);
    }
#pragma unroll(TO_SCRATCH ? COUNT : 1)
    for (int j = 0; j < COUNT; ++j) {
      if (j * STEP >= columns) break;
      deliver(epilogue_, work, load_shared<Piece>(SumsChunk::at(buffer, inner, outer + j * STEP)), m, n + j * STEP);
    }
  }

  // The block has this one tile, so its sums can take the place of the stages.
  GEMMJIT_INLINE void store_in_cluster(const Sums& sums, const Work& work) const {
    const u32 own_x = first_x(0) + lane_x(0);
    const u32 own_y = y_origin(consumer_) + lane_y(0);
    const u32 own = whole(shared_base() + (SWAP ? sums_offset(own_y, own_x) : sums_offset(own_x, own_y)));
    sync_threads(1, CONSUMERS * WARPGROUP);
#pragma unroll
    for (int i = 0; i < BLOCKS * SUMS; i += 2) {
      const u32 x = i / SUMS * 64 + i / 2 % 2 * (PAIRED_ROWS ? 1 : 8);
      const u32 y = i % SUMS / 4 * 8;
      const Acc* two = &sums[i / SUMS][i % SUMS];
      if constexpr (SWAP) {
        store_shared(own + sums_offset(y, x), Packet<Acc, 2>{two[0], two[1]});
      } else {
        store_shared(own + sums_offset(x, y), two[0]);
        store_shared(own + sums_offset(x, y + 1), two[1]);
      }
    }
    deliver_shared_sums<CONSUMERS * WARPGROUP, 1>(epilogue_, work);
  }

  const Epilogue& epilogue_;
  const TensorMap* map_;
  u32 consumer_;
  u32 buffer_ = 0;
};

// A consumer's whole life. multiply(sums, stage, steps) adds that many stages to the sums, and releases each.
template <class Multiply>
GEMMJIT_INLINE void run_consumer(const Arguments& args, const Maps& maps, u32 consumer, Multiply multiply) {
  if constexpr (TRADES_REGISTERS) grow_registers<CONSUMER_REGISTERS>();
  wait_for_earlier_kernels();
  const Epilogue epilogue(args);
  TileStore store(epilogue, maps.d, consumer);
  Stage stage;
  for_each_tile(epilogue, [&](const Work& work, Range<u32> steps) {
    store.prefetch_c(work);
    Sums sums = {};
    multiply(sums, stage, steps.end - steps.begin);
    store.store(sums, work);
  });
  store.finish();
}

}  // namespace gemmjit::kernel
