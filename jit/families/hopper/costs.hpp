// What things cost on an H100, for the cost models in this folder. Times are in microseconds. The figures are fitted to
// timings of many plans on many problems: docs/performance.md says how.
#pragma once

namespace gemmjit::hopper::cost {

// The card.
constexpr double cycle = 1 / 1750.0;
constexpr double dram_bytes_per_us = 3.0e6;
constexpr double unit_bytes_per_us = 85e3;  // from the L2 cache into one compute unit

// Further launches, and sums that meet in a cluster.
constexpr double reduce_launch = 1.3;
constexpr double reduce_per_split = 0.005;
constexpr double partial_bytes_per_us = 2.0e6;
constexpr double pack_launch = 1.6;
constexpr double pack_bytes_per_us = 1.4e6;
constexpr double cluster_meeting = 0.6;
constexpr double cluster_per_block = 0.03;
constexpr double cluster_per_sum = 1e-4;

// The persistent kernels.
constexpr double ring_launch = 1.7;
constexpr double ring_late_start = 0.4;  // when a block is too large to start beside the last kernel's
constexpr double ring_latency = 0.9;     // from asking for a stage to having it
constexpr double ring_box = 0.02;
constexpr double ring_copy = 0.012;       // for a loader thread's cp.async
constexpr double ring_plain_copy = 0.06;  // and for its load and store
constexpr double ring_per_tile = 0.15;
constexpr double ring_tma_store = 2.5e-5;  // for each element
constexpr double ring_thread_store = 5e-5;
constexpr double ring_narrow_store = 6e-5;  // more, for each store narrower than a run
constexpr double ring_short_lines =
    0.03;                               // share of memory time lost when lines are read or written 128 bytes at a time
constexpr double ring_unpaired = 0.02;  // share of time lost to the L2 cache's power when no loads are shared
constexpr double ring_tail = 0.5;       // share of the last tile's work that no load hides

constexpr double wgmma_step = 0.08;
constexpr double wgmma_shared_cycles = 1.0;  // for 128 bytes through shared memory
constexpr double wgmma_serial = 0.1;         // a block of fp8 widened or promoted
constexpr double bf16x3_tensor = 1.08;
constexpr double bf16x3_block = 0.25;
constexpr double bf16x3_convert = 0.1;
constexpr double bf16x3_convert_row = 0.003;
constexpr double bf16x3_issue = 1.3;
constexpr double fma_issue = 1.1;
constexpr double fma_load = 2.0;
constexpr double fma_lone = 1.25;
constexpr double dmma_issue = 1.05;

// The kernels that load into registers.
constexpr double direct_launch = 0.9;
constexpr double direct_latency = 0.6;
constexpr double direct_per_block = 0.05;
constexpr double direct_sector = 0.6;  // cycles for each 32-byte sector that a load touches
constexpr double direct_load = 4.0;    // cycles of issue, for a load and its address
constexpr double direct_mma = 16.0;
constexpr double direct_split = 10.0;
constexpr double direct_lone = 2.0;  // how much slower a warp issues when it has its scheduler to itself
constexpr double direct_store = 0.08;
constexpr double direct_layer = 0.01;
constexpr double direct_short_lines = 0.05;
constexpr double thin_fma = 1.2;
constexpr double thin_store = 20.0;

}  // namespace gemmjit::hopper::cost
