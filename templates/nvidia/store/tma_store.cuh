// Finishes a consumer's tile in its registers and stores it by TMA, a chunk at a time. All compute units finish their
// tiles together, faster than the L2 cache takes them, so the last chunks are held in registers and leave one by one
// while the next tile is multiplied. A long epilogue is ROLLED into a loop over the chunks instead, so that its
// instructions stay in their cache.
#pragma once

#include "common/epilogue.cuh"
#include "nvidia/load/staged_inputs.cuh"
#include "nvidia/store/held_vectors.cuh"

namespace gemmjit::kernel {

template <class All>
class TmaStoreOf;

// The outputs' chunks leave in turn: the first of each, then the second of each. Only outputs of one size are held.
template <class... O>
class TmaStoreOf<List<O...>> {
  static constexpr int OUTPUTS = sizeof...(O);
  static constexpr int SENDS = CHUNKS * OUTPUTS;
  static constexpr int FIRST_HELD = SENDS - HELD_CHUNKS;
  static constexpr int PAIRS = TMA_Y / 4;
  // In ping-pong the other consumer's stages wait behind the inputs, which a long epilogue therefore takes at once.
  static constexpr bool TAKES_ALL = TEAMS > 1 && (ROLLED || !StagedInputs::BRING_C);
  static_assert(!ROLLED || (TAKES_ALL && HELD_CHUNKS == 0 && WIDE % TMA_Y == 0));
  static_assert(HELD_CHUNKS == 0 || ((sizeof(typename O::Type) == sizeof(TypeD)) && ...));

  template <class One>
  static constexpr int TURN = (0 + ... + (O::INDEX < One::INDEX ? 1 : 0));

  struct Results : ChunkRegisters<O, CHUNKS>... {};

  struct Place : SlabPlace<2> {
    static constexpr bool MAY_READ_C = StagedInputs::BRING_C;
    template <class One>
    static constexpr bool HOLDS = HeldVectors::HAVE<One>;
    TmaStoreOf& owner;
    Stage& stage;
    StagedInputs& inputs;
    Results& results;
    int chunk;

    GEMMJIT_INLINE int slot() const { return ROLLED ? 0 : chunk; }  // in registers

    template <class One, int COUNT>
    GEMMJIT_INLINE void load(Acc (&values)[COUNT]) const {
      if constexpr (HOLDS<One>) {
        owner.vectors_.HeldVector<One>::get(slab, first, values);
      } else {
        if (!TAKES_ALL && StagedInputs::COMES_FIRST<One>) inputs.take(consumer, stage, chunk, slot());
        inputs.template get<One>(slot(), values);
      }
    }

    template <class One, int COUNT>
    GEMMJIT_INLINE void store(const Acc (&values)[COUNT]) const {
      auto& pairs = results.ChunkRegisters<One, CHUNKS>::pairs[slot()];
#pragma unroll
      for (int i = 0; i < COUNT; i += 2) pairs[i / 2] = narrow_pair<typename One::Type>(values[i], values[i + 1]);
      if (!owner.sends_last()) owner.template send_or_hold<One>(results, chunk, slot());
    }
  };

 public:
  GEMMJIT_INLINE TmaStoreOf(const Consumer& consumer, const Maps& maps) : consumer_(consumer), maps_(maps) {}

  GEMMJIT_INLINE void load_vectors(const Work& work) { vectors_.load(consumer_, work); }

  GEMMJIT_INLINE void store(const Sums& sums, const Work& work, Stage& stage) {
    flush();
    work_ = work;
    end_ = static_cast<u32>(consumer_.gemm.n);
    StagedInputs inputs;
    if (TAKES_ALL && StagedInputs::count(consumer_.gemm) != 0) {
#pragma unroll
      for (int chunk = 0; chunk < CHUNKS; ++chunk) inputs.take(consumer_, stage, chunk, chunk);
    }
    Results results;
    [[maybe_unused]] Acc x[SUMS_PER_ELEMENT][TMA_Y / 2];  // in a loop, later chunks move into the first one's registers
    if constexpr (ROLLED) SlabPlace<2>{consumer_, work, 0, 0}.pick(sums, x);
#pragma unroll(ROLLED ? 1 : CHUNKS)
    for (int chunk = 0; chunk < CHUNKS; ++chunk) {
      if (StagedInputs::count(consumer_.gemm) == 0 && is_beyond(chunk)) continue;
      const Place place{{consumer_, work, chunk / CHUNKS_IN_SLAB, chunk % CHUNKS_IN_SLAB * TMA_Y / 2},
                        *this,
                        stage,
                        inputs,
                        results,
                        chunk};
      if constexpr (ROLLED) {
#pragma unroll
        for (int c = 1; c < CHUNKS; ++c) {
          if (c != chunk) continue;
          SlabPlace<2>{consumer_, work, c / CHUNKS_IN_SLAB, c % CHUNKS_IN_SLAB * TMA_Y / 2}.pick(sums, x);
          inputs.move_to_front(c);
          keep_case(c);
        }
        finish(consumer_.gemm, x, place);
      } else if (length_of_chunk(chunk) == TMA_Y / 2) {
        place.template finish_sums<TMA_Y / 2>(sums, place);
      } else if constexpr (WIDE % TMA_Y != 0) {
        place.template finish_sums<WIDE % TMA_Y / 2>(sums, place);
      }
    }
#pragma unroll
    for (int chunk = 0; chunk < CHUNKS && sends_last(); ++chunk) send_or_hold<operand::d>(results, chunk, chunk);
    next_ = FIRST_HELD;
  }

  // Sends one chunk, if any is held.
  GEMMJIT_INLINE void send_held() {
    if (!holds()) return;
    if (is_beyond(next_ / OUTPUTS)) {
      ++next_;
      return;
    }
#pragma unroll
    for (int held = 0; held < greater(HELD_CHUNKS, 1); ++held) {
      if (FIRST_HELD + held != next_) continue;
      TmaChunk<operand::d>::write(buffer(), held_[held]);
      keep_case(held);
    }
    const TensorMap* map = maps_.of<operand::d>();
    ((map = next_ % OUTPUTS == TURN<O> ? maps_.of<O>() : map), ...);
    send<operand::d>(map, next_++ / OUTPUTS);
  }

  // Returns once shared memory is free, in the leading thread.
  GEMMJIT_INLINE void drain() {
    flush();
    if (Consumer::leads()) wait_for_stores<0>();
  }

 private:
  // Where ping-pong reads C from its stages, finishing every chunk before any is sent frees its stages soonest. A
  // ragged n leaves no registers for that.
  GEMMJIT_INLINE bool sends_last() const {
    return TEAMS > 1 && RAGGED != Ragged::n && !TAKES_ALL && OUTPUTS == 1 && StagedInputs::count(consumer_.gemm) != 0;
  }
  GEMMJIT_INLINE bool holds() const { return HELD_CHUNKS != 0 && next_ != SENDS; }
  GEMMJIT_INLINE bool is_beyond(int chunk) const {
    const u32 first =
        SWAP ? consumer_.first_x(chunk / CHUNKS_IN_SLAB) : consumer_.first_y() + chunk % CHUNKS_IN_SLAB * TMA_Y;
    return RAGGED == Ragged::n && work_.column + first >= end_;
  }
  GEMMJIT_INLINE u32 buffer() const { return consumer_.memory() + buffer_ * CHUNK_BYTES; }

  GEMMJIT_INLINE void flush() {
#pragma unroll 1
    while (holds()) send_held();
  }

  template <class One>
  GEMMJIT_INLINE void send_or_hold(const Results& results, int chunk, int slot) {
    Pair<typename One::Type> pairs[PAIRS];
#pragma unroll
    for (int i = 0; i < PAIRS; ++i) {
      const int pair = slot / CHUNKS_IN_SLAB * CHUNKS_IN_SLAB * PAIRS + y_of_chunk(slot) / 4 + i;
      pairs[i] = results.ChunkRegisters<One, CHUNKS>::pairs[pair / PAIRS][pair % PAIRS];
    }
    const int held = chunk * OUTPUTS + TURN<One> - FIRST_HELD;
    if (ROLLED || held < 0) {
      TmaChunk<One>::write(buffer(), pairs);
      send<One>(maps_.of<One>(), chunk);
    } else if constexpr (HELD_CHUNKS != 0) {
#pragma unroll
      for (int i = 0; i < PAIRS; ++i) held_[held][i] = bit_cast<Pair<TypeD>>(pairs[i]);
    }
  }

  template <class Like>
  GEMMJIT_INLINE void send(const TensorMap* map, int chunk) {
    const u32 x = consumer_.first_x(chunk / CHUNKS_IN_SLAB);
    const u32 y = consumer_.first_y() + y_of_chunk(chunk);
    fence_async();
    if (Consumer::leads()) wait_for_stores<greater(CHUNK_BUFFERS - 2, 0)>();  // frees the next buffer
    consumer_.sync();
    if (Consumer::leads()) {
      TmaChunk<Like>::for_each_panel(buffer(), work_, x, y, [&](u32 from, u32 row, u32 column) {
        const auto [line, matrix] = Lines<RAGGED == Ragged::n>(column, end_, work_.batch);
        tma_store<RAGGED == Ragged::n>(map, from, row, line, matrix);
      });
      commit_stores();
    }
    buffer_ = buffer_ + 1 == CHUNK_BUFFERS ? 0 : buffer_ + 1;
  }

  Consumer consumer_;
  const Maps& maps_;
  HeldVectors vectors_;
  Work work_{};
  u32 end_ = 0;  // of its columns
  Pair<TypeD> held_[greater(HELD_CHUNKS, 1)][PAIRS];
  int next_ = SENDS;
  u32 buffer_ = 0;
};

using TmaStore = TmaStoreOf<Stored>;

}  // namespace gemmjit::kernel
