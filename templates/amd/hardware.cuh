// AMD's instructions other than the matrix ones, each behind a name, and the registers that they work on.
#pragma once

#include "common/scheduler.cuh"

#define GEMMJIT_CDNA (GEMMJIT_ARCH == 0x90a || GEMMJIT_ARCH == 0x942 || GEMMJIT_ARCH == 0x950)
#define GEMMJIT_CDNA4 (GEMMJIT_ARCH == 0x950)
#define GEMMJIT_GFX11 (GEMMJIT_ARCH >> 4 == 0x110 || GEMMJIT_ARCH >> 4 == 0x115)  // RDNA3 and 3.5, but not gfx117x
#define GEMMJIT_GFX12 (GEMMJIT_ARCH >> 4 == 0x120)
static_assert(GEMMJIT_CDNA || GEMMJIT_GFX11 || GEMMJIT_GFX12, "this architecture's matrix instructions are not known");

namespace gemmjit::kernel {

using Work = WorkItem<i64, u32>;

constexpr int WAVE = GEMMJIT_CDNA ? 64 : 32;
constexpr int THREADS = WAVES_M * WAVES_N * WAVES_K * WAVE;

// A kernel asks for two waves on each SIMD, which holds them to 256 registers, unless its LDS allows only one.
constexpr int waves_per_simd(int lds_bytes) {
  return ((GEMMJIT_CDNA4 ? 160 : 64) << 10) / lds_bytes * THREADS >= 8 * WAVE ? 2 : 1;
}

template <int VALUE>
struct Constant {
  static constexpr int value = VALUE;
};

// Calls body(Constant<i>) for each i from BEGIN up to END.
template <int BEGIN, int END, class Body>
GEMMJIT_INLINE void for_constants(const Body& body) {
  if constexpr (END - BEGIN == 1) {
    body(Constant<BEGIN>{});
  } else if constexpr (END - BEGIN > 1) {
    for_constants<BEGIN, (BEGIN + END) / 2>(body);
    for_constants<(BEGIN + END) / 2, END>(body);
  }
}
#define GEMMJIT_INLINED __attribute__((always_inline))  // for such a body

// For a function that those call many times. The simulator would take several times as long to compile it inline.
#ifdef GEMMJIT_SIMULATOR
#define GEMMJIT_REPEATED __attribute__((noinline))
#else
#define GEMMJIT_REPEATED GEMMJIT_INLINE
#endif

#ifdef __AMDGCN_WAVEFRONT_SIZE
static_assert(__AMDGCN_WAVEFRONT_SIZE == WAVE, "the layouts of the matrix instructions hold for this wave size only");
#endif

template <class T, int COUNT>
using Vector __attribute__((vector_size(sizeof(T) * COUNT))) = T;

// Consecutive registers. Operands travel as these whatever their type, so that the compiler leaves them packed.
template <int COUNT>
struct Words {
  u32 at[COUNT];

  template <int PART>
  GEMMJIT_INLINE Words<PART> part(int index) const {
    Words<PART> words;
#pragma unroll
    for (int i = 0; i < PART; ++i) words.at[i] = at[index * PART + i];
    return words;
  }

  template <int PART>
  GEMMJIT_INLINE void set_part(int index, const Words<PART>& words) {
#pragma unroll
    for (int i = 0; i < PART; ++i) at[index * PART + i] = words.at[i];
  }
};

GEMMJIT_INLINE u32 lane_id() { return threadIdx.x % WAVE; }

// In a scalar register, so that a branch on it is taken by the whole wave.
GEMMJIT_INLINE u32 wave_id() { return __builtin_amdgcn_readfirstlane(threadIdx.x / WAVE); }

// Each byte of the selector picks one of the eight bytes of high:low.
GEMMJIT_INLINE u32 pick_bytes(u32 high, u32 low, u32 selector) { return __builtin_amdgcn_perm(high, low, selector); }

// The same value, but the compiler cannot tell. What is computed from it stays in the loop, where hoisting it would
// cost more registers than it saves instructions.
template <class T>
GEMMJIT_INLINE T opaque(T value) {
#ifndef GEMMJIT_SIMULATOR
  asm volatile("" : "+v"(value));
#endif
  return value;
}

// Makes the compiler compute a value here. It would otherwise put a WMMA off until its sums are needed, and keep the
// operands of a whole K tile in registers meanwhile. It leaves an MFMA where it stands.
template <class T>
GEMMJIT_INLINE void compute_now([[maybe_unused]] T& value) {
#if !GEMMJIT_CDNA && !defined(GEMMJIT_SIMULATOR)
  asm volatile("" : "+v"(value));
#endif
}

template <class T>
GEMMJIT_INLINE void keep_in_agprs([[maybe_unused]] T& value) {
#if GEMMJIT_CDNA && !defined(GEMMJIT_SIMULATOR)
  if constexpr (!IS_COMPLEX) asm volatile("" : "+a"(value));
#endif
}

// Marks the first use of what a load brought. Without it the compiler may start to rearrange the registers right after
// the load, and so wait for it there.
GEMMJIT_INLINE void await(Words<4>& loaded) { loaded = bit_cast<Words<4>>(opaque(bit_cast<Vector<u32, 4>>(loaded))); }
GEMMJIT_INLINE void await(Words<1>& loaded) { loaded.at[0] = opaque(loaded.at[0]); }

// The hardware loads 16 bytes from any address. `ONCE` marks data that should not displace any other from the caches.
template <int ALIGN, bool ONCE, class Word = u32>
GEMMJIT_INLINE Words<4> global_load(const char* address) {
  // Only a typedef can lower an alignment, and only that of a dependent type by a dependent amount.
  typedef Word Loaded __attribute__((vector_size(16), aligned(ALIGN)));  // NOLINT(modernize-use-using)
  // NOLINTNEXTLINE(modernize-use-auto): deduction would drop the alignment
  const Loaded* source = reinterpret_cast<const Loaded*>(address);
  const Vector<u32, 4> loaded = ONCE ? __builtin_nontemporal_load(source) : *source;
  return bit_cast<Words<4>>(loaded);
}

template <int COUNT>
GEMMJIT_INLINE Words<COUNT> lds_read(const char* address) {
  const Vector<u32, COUNT> words = *reinterpret_cast<const Vector<u32, COUNT>*>(address);
  return bit_cast<Words<COUNT>>(words);
}

template <int COUNT>
GEMMJIT_INLINE void lds_write(char* address, const Words<COUNT>& words) {
  *reinterpret_cast<Vector<u32, COUNT>*>(address) = bit_cast<Vector<u32, COUNT>>(words);
}

#if GEMMJIT_CDNA4
#define GEMMJIT_IN_LDS __attribute__((address_space(3)))

// Starts to copy 16 bytes for each lane. They land in the order of the lanes, from an address that the wave shares.
// Given the builtin, the compiler would wait for every copy before any read of LDS.
GEMMJIT_INLINE void copy_to_lds(char* target, const char* source) {
#ifdef GEMMJIT_SIMULATOR
  __builtin_amdgcn_global_load_lds(source, target, 16, 0, 0);
#else
  const auto offset = static_cast<u32>(reinterpret_cast<u64>((GEMMJIT_IN_LDS char*)target));
  asm volatile("s_nop 0\n\tglobal_load_lds_dwordx4 %0, off" ::"v"(source), "{m0}"(offset) : "memory");
#endif
}

// Waits until all but this wave's last PENDING copies have landed.
template <int PENDING>
GEMMJIT_INLINE void await_copies() {
  static_assert(PENDING < 64);
  __builtin_amdgcn_s_waitcnt(PENDING / 16 << 14 | 0xf70 | PENDING % 16);
}

// Each 16 lanes name 4 rows of 16 halves, four lanes to a row. Each lane gets a column.
GEMMJIT_INLINE Words<2> lds_read_transposed(const char* address) {
  return bit_cast<Words<2>>(__builtin_amdgcn_ds_read_tr16_b64_v4i16((GEMMJIT_IN_LDS Vector<short, 4>*)address));
}

// The two e2m1 in one byte of a word, times a power of two, as a pair of a 16-bit type.
template <class T>
GEMMJIT_INLINE u32 widen_e2m1_pair(u32 word, int byte, f32 scale) {
  u32 pair = 0;
  for_constants<0, 4>([&](auto which) GEMMJIT_INLINED {
    constexpr int BYTE = decltype(which)::value;
    if (byte != BYTE) return;
    pair = same<T, bf16> ? bit_cast<u32>(__builtin_amdgcn_cvt_scalef32_pk_bf16_fp4(word, scale, BYTE))
                         : bit_cast<u32>(__builtin_amdgcn_cvt_scalef32_pk_f16_fp4(word, scale, BYTE));
  });
  return pair;
}
#endif

// Keeps the compiler's scheduler from moving instructions past this point.
GEMMJIT_INLINE void schedule_fence() {
#if __has_builtin(__builtin_amdgcn_sched_barrier)
  __builtin_amdgcn_sched_barrier(0);
#endif
}

// A barrier that orders LDS only. Unlike __syncthreads, it lets global loads stay in flight.
GEMMJIT_INLINE void lds_barrier() {
  schedule_fence();
#if defined(GEMMJIT_SIMULATOR)
  __syncthreads();
#elif GEMMJIT_GFX12
  asm volatile("s_wait_dscnt 0x0\n\ts_barrier_signal -1\n\ts_barrier_wait -1" ::: "memory");
#else
  asm volatile("s_waitcnt lgkmcnt(0)\n\ts_barrier" ::: "memory");
#endif
  schedule_fence();
}

// Of the waves that share a SIMD, the one with the highest priority issues first.
template <int PRIORITY>
GEMMJIT_INLINE void set_priority() {
  __builtin_amdgcn_s_setprio(PRIORITY);
}

// The fp8 encodings that this architecture's instructions take.
#if GEMMJIT_ARCH == 0x942
using Fp8 = e4m3fnuz;
using Bf8 = e5m2fnuz;
#elif GEMMJIT_ARCH == 0x950 || GEMMJIT_GFX12
using Fp8 = e4m3;
using Bf8 = e5m2;
#else
struct Fp8;
struct Bf8;
#endif

template <class T>
constexpr bool is_native_fp8 = same<T, Fp8> || same<T, Bf8>;

// Four e4m3 as the e4m3fnuz of half their values. The bits are the same but for -0 and NaN.
GEMMJIT_INLINE u32 halved_as_fnuz(u32 word) {
  const u32 sizes = word & 0x7f7f7f7f;
  const u32 signs = word & (sizes + 0x7f7f7f7f) & 0x80808080;
  return (sizes + ((sizes + 0x01010101) >> 7 & 0x01010101)) | signs;
}

// The values of the two fp8s in one half of a word.
template <class T, bool UPPER>
GEMMJIT_INLINE Vector<f32, 2> widen_pair(u32 word) {
#if GEMMJIT_ARCH == 0x942 || GEMMJIT_ARCH == 0x950
  if constexpr (same<T, Fp8>) return __builtin_amdgcn_cvt_pk_f32_fp8(word, UPPER);
  if constexpr (same<T, Bf8>) return __builtin_amdgcn_cvt_pk_f32_bf8(word, UPPER);
#endif
  const u32 half = UPPER ? word >> 16 : word;
  return Vector<f32, 2>{widen(T{static_cast<u8>(half)}), widen(T{static_cast<u8>(half >> 8)})};
}

// Two values that are exact in a 16-bit type, packed in a word.
template <class T>
GEMMJIT_INLINE u32 pack_exact(Vector<f32, 2> pair) {
  const f32 low = pair[0];
  const f32 high = pair[1];
  if constexpr (same<T, bf16>) return pick_bytes(bit_cast<u32>(high), bit_cast<u32>(low), 0x07060302);
  return bit_cast<u32>(__builtin_amdgcn_cvt_pkrtz(low, high));
}

// Any two, rounded to nearest even. A NaN must have nothing in its low half.
template <class T>
GEMMJIT_INLINE u32 pack_rounded(f32 low, f32 high) {
  const auto rounded = [](f32 x) { return bit_cast<u32>(x) + 0x7fff + (bit_cast<u32>(x) >> 16 & 1); };
  if constexpr (same<T, bf16>) return pick_bytes(rounded(high), rounded(low), 0x07060302);
  return bit_cast<u32>(Vector<_Float16, 2>{static_cast<_Float16>(low), static_cast<_Float16>(high)});
}

}  // namespace gemmjit::kernel
