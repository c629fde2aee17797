// Loads a run of neighbouring elements into registers, as widely as its alignment allows, and never past its end.
// Loads are predicated, not branched round: what a branch loads and combines, it waits for.
#pragma once

#include "common/gemm.cuh"

namespace gemmjit::kernel {

template <int BYTES>
using Unsigned = Choose<BYTES == 1, u8, Choose<BYTES == 2, u16, u32>>;

#define GEMMJIT_LOAD_IF(PREDICATE, LOAD) "{ .reg .pred p; setp.ne.u32 p, " PREDICATE ", 0; @p ld.global." LOAD "; }"

// Sets one, two or four words. Unless the load is wanted they become zero, or else are KEPT.
template <int BYTES, bool KEPT = false>
GEMMJIT_INLINE void load_if(bool wanted, u32* w, const u8* from) {
  const u32 p = wanted ? 1 : 0;
#pragma unroll
  for (int i = 0; i < (KEPT ? 0 : ceil_div(BYTES, 4)); ++i) w[i] = 0;
  if constexpr (BYTES == 16) {
    asm volatile(GEMMJIT_LOAD_IF("%5", "v4.u32 {%0, %1, %2, %3}, [%4]")
                 : "+r"(w[0]), "+r"(w[1]), "+r"(w[2]), "+r"(w[3])
                 : "l"(from), "r"(p));
  } else if constexpr (BYTES == 8) {
    asm volatile(GEMMJIT_LOAD_IF("%3", "v2.u32 {%0, %1}, [%2]") : "+r"(w[0]), "+r"(w[1]) : "l"(from), "r"(p));
  } else if constexpr (BYTES == 4) {
    asm volatile(GEMMJIT_LOAD_IF("%2", "u32 %0, [%1]") : "+r"(w[0]) : "l"(from), "r"(p));
  } else if constexpr (BYTES == 2) {
    asm volatile(GEMMJIT_LOAD_IF("%2", "u16 %0, [%1]") : "+r"(w[0]) : "l"(from), "r"(p));
  } else {
    asm volatile(GEMMJIT_LOAD_IF("%2", "u8 %0, [%1]") : "+r"(w[0]) : "l"(from), "r"(p));
  }
}

// Eight 16-bit elements at any even address: aligned words, and at most one loose element at each end.
GEMMJIT_INLINE void load_skewed_run(u32* words, const u8* from, int valid) {
  const int skew = static_cast<int>(reinterpret_cast<u64>(from) & 2);
  const int bytes = lesser(valid, 8) * 2 - skew;  // from the first aligned word
  u32 line[5];
  u32 last;
  load_if<2>(skew != 0 && valid > 0, line, from);
#pragma unroll
  for (int i = 0; i < 4; ++i) load_if<4>(4 * i + 4 <= bytes, line + 1 + i, from + skew + 4 * i);
  load_if<2>(bytes > 0 && (bytes & 2) != 0, &last, from + skew + (bytes - 2));
  line[0] <<= 16;
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    if (bytes == 4 * i + 2) line[i + 1] = last;
    words[i] = __funnelshift_l(line[i], line[i + 1], skew * 8);
  }
}

// Elements from `valid` on read as zero. LINE is the length of the line that the run is part of, or OPEN.
template <int COUNT, int ALIGN, i64 LINE, class T>
GEMMJIT_INLINE void load_run(u32* words, const T* from, int valid) {
  constexpr int SIZE = sizeof(T);
  constexpr int BYTES = COUNT * SIZE;
  constexpr int WIDTH = lesser(BYTES, ALIGN) < 4 && ragged<LINE, 2> ? SIZE : lesser(BYTES, ALIGN);
  constexpr int IN_PIECE = WIDTH / SIZE;
  const u8* bytes = reinterpret_cast<const u8*>(from);
  if constexpr (SIZE == 2 && ALIGN == 2 && COUNT == 8) {
    load_skewed_run(words, bytes, valid);
  } else {
    u32 pieces[BYTES / WIDTH][ceil_div(WIDTH, 4)];
#pragma unroll
    for (int i = 0; i < BYTES / WIDTH; ++i) {
      load_if<WIDTH>(ragged<LINE, COUNT> ? (i + 1) * IN_PIECE <= valid : valid > 0, pieces[i], bytes + i * WIDTH);
    }
#pragma unroll
    for (int at = 0; at < BYTES; at += lesser(WIDTH, 4)) {
      const u32 part = pieces[at / WIDTH][at % WIDTH / 4];
      words[at / 4] = at % 4 == 0 ? part : words[at / 4] | part << at % 4 * 8;
    }
    // Only padding after a line lets it end inside an aligned piece.
    if (IN_PIECE > 1 && ragged<LINE, IN_PIECE> && valid > 0 && valid < COUNT && valid % IN_PIECE != 0) {
      constexpr int PART = lesser(SIZE, 4);
#pragma unroll
      for (int at = 0; at < BYTES - SIZE; at += PART) {
        u32 part;
        load_if<PART>(at / SIZE < valid, &part, bytes + at);
        words[at / 4] |= part << at % 4 * 8;
      }
    }
  }
}

}  // namespace gemmjit::kernel
