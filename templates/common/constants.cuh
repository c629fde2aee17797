// Rendering replaces this file with the constants of one problem and plan. These serve an editor and the linter.
#pragma once

#include "common/names.cuh"

#define GEMMJIT_KERNEL multiply_matrices
#define GEMMJIT_ARCH 0x942  // the architecture's number, read as hexadecimal: gfx90a is 0x90a and sm_90a is 0x90
#define GEMMJIT_ACTIVATION none
#define GEMMJIT_TO_SCRATCH 1
#define GEMMJIT_REDUCES 1
#define GEMMJIT_EXPRESSION slots[0][i] = x[0][i];

namespace gemmjit::kernel {

constexpr i64 M = 1024, N = OPEN, K = 1024, BATCH = OPEN;
constexpr bool TRANS_A = true, TRANS_B = false, CONJ_A = false, CONJ_B = false;
constexpr Gate GATE = Gate::none;
constexpr Ragged RAGGED = Ragged::none;
constexpr Gather GATHER = Gather::none;
constexpr WeightFormat FORMAT = WeightFormat::none;
constexpr int BLOCK_ROWS_A = 0, BLOCK_DEPTH_A = 0, BLOCK_ROWS_B = 0, BLOCK_DEPTH_B = 0, INC_A = 1, INC_B = OPEN;
constexpr int STORE_WIDTH = 8;
using Acc = f32;

namespace operand {
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define GEMMJIT_EXAMPLE(name, span, use) using name = Operand<Role::name, Use::read, f16, Span::span, 16, 1024, OPEN>;
GEMMJIT_OPERAND_LIST(GEMMJIT_EXAMPLE)
}  // namespace operand
using Inputs = List<>;
using Stored = List<operand::d>;
using Reduced = List<>;

constexpr int TILE_M = 128, TILE_N = 128, TILE_K = 64, STAGES = 2, SPLIT_K = 2, RASTER = OPEN, CHIPLETS = 1,
              GRAIN = 128;
constexpr int MMA_M = 32, MMA_N = 32, MMA_K = 8, MMA_PRODUCTS = 1, SWAP = 0, PACK = 0, CLUSTER_M = 1, CLUSTER_N = 1;
constexpr int CONSTANT = 1;

#ifndef __CUDACC_RTC__
constexpr int WAVES_M = 1, WAVES_N = 1, WAVES_K = 1;

// What the AMD families add.
constexpr int STAGGER_M = 1, STAGGER_N = 1;
constexpr bool TO_LDS = false, INTERLEAVED = false;
#else
constexpr int WAVES_M = 2, WAVES_N = 2, WAVES_K = 1;

// What the NVIDIA families add.
#define GEMMJIT_PACKS 1
constexpr bool IN_TERMS = false, IN_TF32 = false, HAS_LOADER = true;
constexpr int INBOX = 0, RESIDENT = 1, LOADER_REGISTERS = 40, CONVERTER_REGISTERS = 0, CONSUMER_REGISTERS = 232;
constexpr int STAGE_BYTES = 32768, STORE_BYTES = 16384, CHUNK_BYTES = 8192, CHUNK_BUFFERS = 2, CHUNK_Y = 64,
              HELD_CHUNKS = 1, STAGED_CHUNKS = 1;
constexpr int COPY = 0, TEAMS = 1, TMA_ROWS = 8;
constexpr int SCALE_RUN_X = 0, SCALE_RUN_Y = 0, SCALE_BYTES = 0;
using StagedOperands = List<operand::c>;
using HeldOperands = List<>;
constexpr bool BY_COLUMNS = false, ROLLED = false, JOINS_PIECES = false;
#define GEMMJIT_MAP_PARAMETERS , const __grid_constant__ TensorMap map
#define GEMMJIT_MAPS &map, &map, &map, &map
#define GEMMJIT_WGMMAS(ENTRY) \
  ENTRY(1, "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, %1, %2, %3}, %4, %5, p, 1, 1, 0, 0;")
#define GEMMJIT_WGMMA_ACCUMULATES "%6"
#define GEMMJIT_WGMMA_SUMS(d) "+f"((d)[0]), "+f"((d)[1]), "+f"((d)[2]), "+f"((d)[3])
#endif

}  // namespace gemmjit::kernel
