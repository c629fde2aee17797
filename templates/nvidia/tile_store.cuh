// How a consumer warpgroup stores its sums. They pass through shared memory, so that global memory sees whole lines:
// finished, where K is whole and C is not read or comes by TMA; else as sums, which the threads then finish.
#pragma once

#include "nvidia/box_store.cuh"
#include "nvidia/column_store.cuh"
#include "nvidia/staged_c.cuh"

namespace gemmjit::kernel {

class TileStore {
 public:
  GEMMJIT_INLINE TileStore(const Epilogue& epilogue, const TensorMap* map, u32 consumer)
      : epilogue_(epilogue), consumer_{epilogue, consumer}, boxes_(consumer_, map), columns_(consumer_) {}

  // Brings C into the L2 cache while the tile is multiplied, if the threads are to fetch it.
  GEMMJIT_INLINE void prefetch_c(const Work& work) const {
    if (SPLIT_K != 1 || !epilogue_.reads_c() || StagedC::is_used(epilogue_)) return;
    constexpr u32 LINE = 128 / sizeof(TypeC);
    constexpr u32 DOWN = ceil_div(TILE_M, LINE);
#pragma unroll 1
    for (u32 i = threadIdx.x; i < DOWN * TILE_N; i += CONSUMERS * WARPGROUP) {
      const u32 row = work.row + i % DOWN * LINE;
      const u32 column = work.column + i / DOWN;
      if (row < shape().m && column < shape().n) prefetch_to_l2(epilogue_.c_at(row, column, work.batch));
    }
  }

  GEMMJIT_INLINE void store(Sums& sums, const Work& work, Stage& stage) {
    if constexpr (IN_CLUSTER) {
      store_in_cluster(sums, work);
    } else if ((BY_COLUMNS || takes_boxes(shape())) && can_finish(sums)) {
      boxes_.flush();
      consumer_.scale(sums, work);
      if constexpr (STAGED_CHUNKS != 0) StagedC::add(consumer_, sums, stage);
      if constexpr (CHUNK_Y != 0) boxes_.store(sums, work);
      if constexpr (BY_COLUMNS) columns_.store(sums, work);
    } else {
      if constexpr (IN_TERMS) StagedC::skip(epilogue_, stage);
      finish();
      if constexpr (CHUNK_Y != 0 || BY_COLUMNS) consumer_.sync();
      store_by_threads(sums, work);
    }
  }

  // For while the tensor cores are busy.
  GEMMJIT_INLINE void trickle() { boxes_.trickle(); }

  GEMMJIT_INLINE void finish() {
    if constexpr (CHUNK_Y != 0) boxes_.drain();
    if constexpr (BY_COLUMNS) columns_.drain();
  }

 private:
  GEMMJIT_INLINE const Shape& shape() const { return epilogue_.shape; }

  // Only bf16 terms make the answer differ from tile to tile, and their vote keeps two ways of storing from using the
  // shared memory at once.
  GEMMJIT_INLINE bool can_finish(const Sums& sums) const {
    if (epilogue_.reads_c() && !StagedC::is_used(epilogue_)) return false;
    if constexpr (IN_TERMS) {
      Acc probes[4] = {};
#pragma unroll
      for (int i = 0; i < BLOCKS * SUMS; ++i) {
        probes[i % 4] = multiply_add(sums[i / SUMS][i % SUMS], Acc{0}, probes[i % 4]);
      }
      return !consumer_.any((probes[0] + probes[1]) + (probes[2] + probes[3]) != 0);
    }
    return true;
  }

  static constexpr int SUMS_Y =
      lesser<int>(WIDE > 16 ? 32 : WIDE, CHUNK_BYTES / 64 / sizeof(Acc));  // rows of Y in a chunk of sums
  using SumsChunk = Chunk<Acc, SUMS_Y>;

  GEMMJIT_INLINE void store_by_threads(const Sums& sums, const Work& work) {
    constexpr int CHUNKS = ceil_div(WIDE, SUMS_Y);
    // The loop stays rolled, for the sake of compile time; only the choice of registers is written out.
#pragma unroll 1
    for (int chunk = 0; chunk < BLOCKS * CHUNKS; ++chunk) {
      const u32 buffer = consumer_.memory() + (chunks_stored_++ % 2) * CHUNK_BYTES;
#pragma unroll
      for (int c = 0; c < BLOCKS * CHUNKS; ++c) {
        if (c != chunk) continue;
        const int first_y = c % CHUNKS * SUMS_Y;
#pragma unroll
        for (int i = 0; i < SUMS_Y / 4; ++i) {
          if (first_y + 4 * i >= WIDE) break;
          const Acc* two = &sums[c / CHUNKS][first_y / 2 + 2 * i];
          SumsChunk::write_pair(buffer, i, {two[0], two[1]});
        }
        keep_case(c);
      }
      consumer_.sync();
      const u32 x = consumer_.first_x(chunk / CHUNKS);
      const u32 y = consumer_.first_y() + chunk % CHUNKS * SUMS_Y;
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
    const u32 end_y = consumer_.first_y() + WIDE;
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
    const u32 own_x = consumer_.first_x(0) + lane_x(0);
    const u32 own_y = consumer_.first_y() + lane_y(0);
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
  Consumer consumer_;
  BoxStore boxes_;
  ColumnStore columns_;
  u32 chunks_stored_ = 0;
};

// A consumer's whole life. multiply(sums, stage, consumer, steps, store) adds those K tiles to the sums, and releases
// the stage of each.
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
    multiply(sums, stage, consumer, steps, store);
    store.store(sums, work, stage);
  });
  store.finish();
}

// Gives each warpgroup its role. convert() is the life of the one between the consumers and the loader, if there is
// one.
template <class Multiply, class Convert = void (*)()>
GEMMJIT_INLINE void run_block(const Arguments& args, const Maps& maps, Multiply multiply, Convert convert = {}) {
  set_up_ring(maps);
  const u32 warpgroup = uniform(threadIdx.x / WARPGROUP);
  if (warpgroup == THREADS / WARPGROUP - 1) {
    run_loader(args, maps, [&](const Epilogue& epilogue, const Work& work, Stage& stage) {
      StagedC::request(epilogue, maps.c, work, stage);
    });
  } else if (IN_TERMS && warpgroup == CONSUMERS) {
    convert();
  } else {
    run_consumer(args, maps, warpgroup, multiply);
  }
}

}  // namespace gemmjit::kernel
