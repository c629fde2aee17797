// The instructions for moving data and for waiting, each behind a name. Shared memory is addressed by u32.
#pragma once

#include "common/complex.cuh"

namespace gemmjit::kernel {

extern __shared__ __align__(1024) u8 shared_memory[];

GEMMJIT_INLINE u32 shared_base() { return static_cast<u32>(__cvta_generic_to_shared(shared_memory)); }

// Hides how a value was made. An address so marked stays in one register, and what is added to it folds into the load;
// else the compiler takes the sum apart, and keeps a register for each constant.
GEMMJIT_INLINE u32 whole(u32 value) {
  asm("" : "+r"(value));
  return value;
}

// The same for a pointer, which also stays where it is: what follows from it is not worked out ahead of a loop.
template <class T>
GEMMJIT_INLINE const T* whole(const T* pointer) {
  asm volatile("" : "+l"(pointer));
  return pointer;
}

GEMMJIT_INLINE u32 here(u32 value) {
  asm volatile("" : "+r"(value));
  return value;
}

GEMMJIT_INLINE f32 here(f32 value) {
  asm volatile("" : "+f"(value));
  return value;
}

// The thread's index, read here. What follows from it is not worked out ahead of a loop, to take up registers there.
GEMMJIT_INLINE u32 thread_here() {
  u32 thread;
  asm volatile("mov.u32 %0, %%tid.x;" : "=r"(thread));
  return thread;
}

// Ends a case of an unrolled choice among registers, which the compiler would else turn into a load of local memory.
GEMMJIT_INLINE void keep_case(int number) { asm volatile("" ::"r"(number)); }

template <class T>
GEMMJIT_INLINE T load_shared(u32 address) {
  Packet<u32, 4> v;
  if constexpr (sizeof(T) == 16) {
    asm volatile("ld.shared.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(v.at[0]), "=r"(v.at[1]), "=r"(v.at[2]), "=r"(v.at[3])
                 : "r"(address));
  } else if constexpr (sizeof(T) == 8) {
    asm volatile("ld.shared.v2.u32 {%0, %1}, [%2];" : "=r"(v.at[0]), "=r"(v.at[1]) : "r"(address));
  } else if constexpr (sizeof(T) == 4) {
    asm volatile("ld.shared.u32 %0, [%1];" : "=r"(v.at[0]) : "r"(address));
  } else if constexpr (sizeof(T) == 2) {
    asm volatile("ld.shared.u16 %0, [%1];" : "=r"(v.at[0]) : "r"(address));
  } else {
    asm volatile("ld.shared.u8 %0, [%1];" : "=r"(v.at[0]) : "r"(address));
  }
  return *reinterpret_cast<const T*>(&v);
}

// Made of words, these would be copied into other registers.
template <>
GEMMJIT_INLINE Packet<f64, 2> load_shared(u32 address) {
  Packet<f64, 2> v;
  asm volatile("ld.shared.v2.f64 {%0, %1}, [%2];" : "=d"(v.at[0]), "=d"(v.at[1]) : "r"(address));
  return v;
}

template <>
GEMMJIT_INLINE c64 load_shared(u32 address) {
  return bit_cast<c64>(load_shared<Packet<f64, 2>>(address));
}

// One that ptxas neither joins with its neighbour nor takes for another of the same address.
GEMMJIT_INLINE f64 load_apart(u32 address) {
  f64 value;
  asm volatile("ld.volatile.shared.f64 %0, [%1];" : "=d"(value) : "r"(address));
  return value;
}

template <class T>
GEMMJIT_INLINE void store_shared(u32 address, const T& value) {
  if constexpr (sizeof(T) == 32) {
    store_shared(address, value.at[0]);
    store_shared(address + 16, value.at[1]);
  } else if constexpr (sizeof(T) == 16) {
    const auto v = bit_cast<Packet<u32, 4>>(value);
    asm volatile("st.shared.v4.u32 [%0], {%1, %2, %3, %4};" ::"r"(address), "r"(v.at[0]), "r"(v.at[1]), "r"(v.at[2]),
                 "r"(v.at[3]));
  } else if constexpr (sizeof(T) == 8) {
    const auto v = bit_cast<Packet<u32, 2>>(value);
    asm volatile("st.shared.v2.u32 [%0], {%1, %2};" ::"r"(address), "r"(v.at[0]), "r"(v.at[1]));
  } else if constexpr (sizeof(T) == 4) {
    asm volatile("st.shared.u32 [%0], %1;" ::"r"(address), "r"(bit_cast<u32>(value)));
  } else if constexpr (sizeof(T) == 2) {
    asm volatile("st.shared.u16 [%0], %1;" ::"r"(address), "h"(bit_cast<u16>(value)));
  } else {
    asm volatile("st.shared.u8 [%0], %1;" ::"r"(address), "r"(u32{bit_cast<u8>(value)}));
  }
}

// For a thread's own variable that is not to take up registers.

GEMMJIT_INLINE Packet<f32, 4> load_local(const Packet<f32, 4>* variable) {
  Packet<f32, 4> v;
  asm volatile("ld.local.cg.v4.f32 {%0, %1, %2, %3}, [%4];"
               : "=f"(v.at[0]), "=f"(v.at[1]), "=f"(v.at[2]), "=f"(v.at[3])
               : "l"(__cvta_generic_to_local(variable))
               : "memory");
  return v;
}

GEMMJIT_INLINE void store_local(Packet<f32, 4>* variable, const Packet<f32, 4>& v) {
  asm volatile("st.local.cg.v4.f32 [%0], {%1, %2, %3, %4};" ::"l"(__cvta_generic_to_local(variable)), "f"(v.at[0]),
               "f"(v.at[1]), "f"(v.at[2]), "f"(v.at[3])
               : "memory");
}

template <int COUNT>
GEMMJIT_INLINE Packet<c32, COUNT> load_local(const Packet<c32, COUNT>* variable) {
  Packet<c32, COUNT> v;
#pragma unroll
  for (int i = 0; i < COUNT; i += 2) {
    const Packet<f32, 4> four = load_local(reinterpret_cast<const Packet<f32, 4>*>(variable->at + i));
    v.at[i] = {four.at[0], four.at[1]};
    v.at[i + 1] = {four.at[2], four.at[3]};
  }
  return v;
}

template <int COUNT>
GEMMJIT_INLINE void store_local(Packet<c32, COUNT>* variable, const Packet<c32, COUNT>& v) {
#pragma unroll
  for (int i = 0; i < COUNT; i += 2) {
    store_local(reinterpret_cast<Packet<f32, 4>*>(variable->at + i),
                {v.at[i].re, v.at[i].im, v.at[i + 1].re, v.at[i + 1].im});
  }
}

// Tells the compiler that a value is the same across the warp, so that it can live in a uniform register.
GEMMJIT_INLINE u32 uniform(u32 value) { return __shfl_sync(~0U, value, 0); }

// The lane's index, in a way that keeps it in a register. Else a loop may read it from a slow special one at every
// turn.
GEMMJIT_INLINE u32 kept_lane() { return from_lane(threadIdx.x % 32, threadIdx.x % 32); }

GEMMJIT_INLINE bool elect_one() {
  u32 elected;
  asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 %0, 1, 0, p; }" : "=r"(elected));
  return elected != 0;
}

template <int COUNT>
GEMMJIT_INLINE void shrink_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(COUNT));
}

template <int COUNT>
GEMMJIT_INLINE void grow_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(COUNT));
}

// Named barriers.

GEMMJIT_INLINE void sync_threads(u32 name, u32 threads) {
  asm volatile("bar.sync %0, %1;" ::"r"(name), "r"(threads) : "memory");
}

// Clusters.

// The two halves of a barrier for every thread of the cluster that has not exited. It orders no stores.
GEMMJIT_INLINE void signal_cluster() { asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory"); }
GEMMJIT_INLINE void wait_for_cluster() { asm volatile("barrier.cluster.wait;" ::: "memory"); }

GEMMJIT_INLINE void meet_cluster() {
  signal_cluster();
  wait_for_cluster();
}

// Meets the cluster, which then sees what this thread has stored in its block's shared memory.
GEMMJIT_INLINE void share_with_cluster() {
#if __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1208
  asm volatile("fence.release.sync_restrict::shared::cta.cluster;" ::: "memory");
#else
  asm volatile("fence.acq_rel.cluster;" ::: "memory");  // slower: it waits for global memory too
#endif
  meet_cluster();
}

GEMMJIT_INLINE u32 rank_in_cluster() {
  u32 rank;
  asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(rank));
  return rank;
}

GEMMJIT_INLINE u32 in_block(u32 address, u32 rank) {
  asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(rank));
  return address;
}

GEMMJIT_INLINE Packet<u32, 4> load_from_cluster(u32 address) {
  Packet<u32, 4> v;
  asm volatile("ld.shared::cluster.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(v.at[0]), "=r"(v.at[1]), "=r"(v.at[2]), "=r"(v.at[3])
               : "r"(address));
  return v;
}

// Its bytes count at a barrier of the same block.
GEMMJIT_INLINE void send_to_cluster(u32 address, const Packet<u32, 4>& v, u32 barrier) {
  asm volatile(
      "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 [%0], {%1, %2, %3, %4}, [%5];" ::"r"(address),
      "r"(v.at[0]), "r"(v.at[1]), "r"(v.at[2]), "r"(v.at[3]), "r"(barrier)
      : "memory");
}

// Barriers in shared memory.

GEMMJIT_INLINE void init_barrier(u32 barrier, u32 arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals) : "memory");
}

GEMMJIT_INLINE void publish_barriers() { asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory"); }

GEMMJIT_INLINE void arrive(u32 barrier) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
}

GEMMJIT_INLINE void arrive_in_block(u32 barrier, u32 rank) {
  asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];" ::"r"(in_block(barrier, rank)) : "memory");
}

GEMMJIT_INLINE void arrive_expecting(u32 barrier, u32 bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes) : "memory");
}

GEMMJIT_INLINE void wait_barrier(u32 barrier, u32 phase) {
  asm volatile(
      "{ .reg .pred p; again: mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1; @!p bra again; }" ::"r"(barrier),
      "r"(phase)
      : "memory");
}

// Orders this thread's accesses to shared memory before those of TMA and the tensor cores.
GEMMJIT_INLINE void fence_async() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

// Copies by single threads.

#define GEMMJIT_COPY(CACHE, LAST)                                                                                      \
  asm volatile("{ .reg .pred none; setp.eq.u32 none, %3, 0; cp.async." CACHE " [%0], [%1], %2, " LAST "; }" ::"r"(to), \
               "l"(from), "n"(BYTES), "r"(valid))

// Copies `valid` bytes and fills the rest with zeros. It takes far fewer instructions if they are all or none.
// Only 16 bytes can go past the L1 cache.
template <int BYTES, bool ALL_OR_NONE, bool PAST_L1 = BYTES == 16>
GEMMJIT_INLINE void copy_async(u32 to, const void* from, u32 valid) {
  if constexpr (PAST_L1 && ALL_OR_NONE) {
    GEMMJIT_COPY("cg.shared.global.L2::128B", "none");
  } else if constexpr (PAST_L1) {
    GEMMJIT_COPY("cg.shared.global.L2::128B", "%3");
  } else if constexpr (ALL_OR_NONE) {
    GEMMJIT_COPY("ca.shared.global", "none");
  } else {
    GEMMJIT_COPY("ca.shared.global", "%3");
  }
}

GEMMJIT_INLINE void arrive_after_copies(u32 barrier) {
  asm volatile("cp.async.mbarrier.arrive.shared::cta.b64 [%0];" ::"r"(barrier) : "memory");
  arrive(barrier);
}

GEMMJIT_INLINE void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

template <int PENDING>
GEMMJIT_INLINE void wait_for_copy_groups() {
  asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
}

GEMMJIT_INLINE void wait_for_copies() { asm volatile("cp.async.wait_all;" ::: "memory"); }

GEMMJIT_INLINE void prefetch_to_l2(const void* address) { asm volatile("prefetch.global.L2 [%0];" ::"l"(address)); }

// TMA.

struct alignas(64) TensorMap {
  u8 opaque[128];
};

GEMMJIT_INLINE void prefetch_map(const TensorMap* map) { asm volatile("prefetch.tensormap [%0];" ::"l"(map)); }

// A box is at (inner, outer, batch). A CLIPPED map has a fourth axis: see `Lines` in load/pipeline.cuh.
#define GEMMJIT_TMA_OF_RANK(TEXT, ...)                                                                       \
  asm volatile("cp.async.bulk.tensor." TEXT ::"r"(inner), "r"(outer), "r"(batch), "r"(CLIP_LINES), "l"(map), \
               __VA_ARGS__                                                                                   \
               : "memory")
#define GEMMJIT_TMA(BEFORE, AFTER, ...)                                                                \
  if constexpr (CLIPPED) GEMMJIT_TMA_OF_RANK("4d" BEFORE "[%4, {%0, %1, %2, %3}]" AFTER, __VA_ARGS__); \
  if constexpr (!CLIPPED) GEMMJIT_TMA_OF_RANK("3d" BEFORE "[%4, {%0, %1, %2}]" AFTER, __VA_ARGS__)

template <bool CLIPPED = false>
GEMMJIT_INLINE void tma_load(u32 to, const TensorMap* map, u32 barrier, u32 inner, u32 outer, u32 batch) {
  GEMMJIT_TMA(".shared::cluster.global.mbarrier::complete_tx::bytes [%5], ", ", [%6];", "r"(to), "r"(barrier));
}

// Loads a tile into each block of the cluster whose bit is set.
template <bool CLIPPED>
GEMMJIT_INLINE void tma_multicast(u16 blocks, u32 to, const TensorMap* map, u32 barrier, u32 inner, u32 outer,
                                  u32 batch) {
  GEMMJIT_TMA(".shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster [%5], ", ", [%6], %7;", "r"(to),
              "r"(barrier), "h"(blocks));
}

template <bool CLIPPED>
GEMMJIT_INLINE void tma_store(const TensorMap* map, u32 from, u32 inner, u32 outer, u32 batch) {
  GEMMJIT_TMA(".global.shared::cta.bulk_group ", ", [%5];", "r"(from));
}

// Addresses and the count are multiples of 16.
GEMMJIT_INLINE void store_bytes(void* to, u32 from, u32 count) {
  asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;" ::"l"(to), "r"(from), "r"(count)
               : "memory");
}

GEMMJIT_INLINE void commit_stores() { asm volatile("cp.async.bulk.commit_group;" ::: "memory"); }

// Waits until at most PENDING groups of stores are still reading shared memory.
template <int PENDING>
GEMMJIT_INLINE void wait_for_stores() {
  asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(PENDING) : "memory");
}

// Four 8x8 matrices of 16-bit elements, between fragments and shared memory. Each lane gives the address of one row.

template <bool TRANSPOSED>
GEMMJIT_INLINE void load_matrices(u32 (&r)[4], u32 row) {
  if constexpr (TRANSPOSED) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3])
                 : "r"(row));
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3])
                 : "r"(row));
  }
}

template <bool TRANSPOSED>
GEMMJIT_INLINE void store_matrices(u32 row, const u32 (&r)[4]) {
  if constexpr (TRANSPOSED) {
    asm volatile("stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(row), "r"(r[0]),
                 "r"(r[1]), "r"(r[2]), "r"(r[3]));
  } else {
    asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(row), "r"(r[0]), "r"(r[1]),
                 "r"(r[2]), "r"(r[3]));
  }
}

}  // namespace gemmjit::kernel
