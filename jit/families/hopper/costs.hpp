// What things cost on an H100, for the cost models in this folder. Times are in microseconds. The figures are fitted to
// timings of many plans on many problems: docs/performance.md says how.
#pragma once

namespace gemmjit::hopper::cost {

// The card.
constexpr double cycle = 1 / 1750.0;
constexpr double read_bytes_per_us = 2.91e6;
constexpr double written_bytes_per_us = 2.83e6;
constexpr double unit_bytes_per_us = 1.21e5;  // from the L2 cache into one compute unit,
constexpr double l2_bytes_per_us = 7.21e4;    // and into each when all ask at once
constexpr double short_columns = 0.0584;      // shares of memory time lost at 128 bytes a piece
constexpr double short_writes = 0.00997;
constexpr double read_again = 0.497;
constexpr double read_again_nearby = 0.166;
constexpr double cut_sector = 2.85e-5;

// Further launches, and sums that meet in a cluster.
constexpr double reduce_launch = 0.87;
constexpr double reduce_per_split = 0.00816;
constexpr double partial_bytes_per_us = 2.85e6;
constexpr double pack_launch = 1.61;
constexpr double pack_bytes_per_us = 1.56e6;
constexpr double cluster_meeting = 0.254;
constexpr double cluster_per_block = 0.0086;
constexpr double cluster_per_sum = 0.000212;
constexpr double cluster_pass = 0.0489;
constexpr double cluster_narrow_pass = 0.0379;

// The persistent kernels: starting and ending.
constexpr double ring_launch = 1.2;
constexpr double ring_shared_start = 0.45;       // when blocks share their loads
constexpr double ring_crowded_clusters = 0.314;  // when clusters that split K share compute units
constexpr double ring_late_start = 0.237;        // when a block is too large to start beside the last kernel's
constexpr double ring_first_step = 0.221;  // shares of a step, of its loading and of a tile's store that nothing hides
constexpr double ring_first_load = 0.113;
constexpr double ring_last_store = 0.149;
constexpr double ring_first_byte = 4.85e-6;
constexpr double ring_last_sum = 2.56e-5;

// Their steps.
constexpr double ring_latency = 0.912;  // from asking for a stage to having it
constexpr double ring_latency_byte = 3.51e-6;
constexpr double ring_saturating = 0.186;    // the share of compute units that it takes to keep the memory busy
constexpr double ring_together = 1.21;       // how much of their waits two blocks on a compute unit overlap
constexpr double ring_two_blocks = 1.02;     // what they cost each other
constexpr double ring_one_consumer = 0.996;  // time with one consumer, against time with more
constexpr double ring_paired = 1.03;         // time with shared loads, against time without
constexpr double ring_throttle = 0.0281;     // how much the clock drops when every compute unit multiplies
constexpr double ring_split_fetch = 1.18;    // blocks that split K in a cluster have no neighbour with the same lines
constexpr double ring_short_lines = 0.0352;

// Their loader: by TMA, by cp.async, and through registers.
constexpr double ring_box = 0.0153;
constexpr double ring_line_beyond = 0.00196;
constexpr double ring_line = 0.000545;
constexpr double ring_split_line = 0.00165;
constexpr double ring_odd_line = 0.0024;
constexpr double ring_cut_line = 0.00106;
constexpr double ring_overhang = 0.000896;  // for 128 bytes of the last tile that lie beyond the matrix
constexpr double ring_overhang_across = 0.000417;
constexpr double ring_copy = 0.0135;
constexpr double ring_copy_pass = 0.00343;
constexpr double ring_copied_line = 0.000206;
constexpr double ring_plain_wait = 0.35;
constexpr double ring_plain_copy = 0.05;

// Their stores: for a tile, a chunk, and else an element or byte.
constexpr double ring_per_tile = 0.0921;
constexpr double ring_chunk = 0.0171;
constexpr double ring_finish = 3.84e-5;
constexpr double ring_column_store = 2.13e-5;
constexpr double ring_stored_byte = 3.32e-6;
constexpr double ring_thread_store = 5e-5;
constexpr double ring_narrow_store = 3.07e-5;
constexpr double ring_lone_store = 1.3;  // how much longer one consumer takes than two

// wgmma. Factors on the cycles that the instructions and shared memory should take, then a consumer's waits.
constexpr double wgmma_tensor = 1.08;
constexpr double wgmma_widened = 1.05;
constexpr double wgmma_promoted = 1.08;
constexpr double wgmma_shared_cycles = 0.441;
constexpr double wgmma_step = 0.127;
constexpr double wgmma_instruction = 0.00279;
constexpr double wgmma_widen_rows = 0.104;
constexpr double wgmma_widen_columns = 0.0736;
constexpr double wgmma_promote = 0.0316;
constexpr double wgmma_promote_column = 0.000263;

// bf16x3.
constexpr double bf16x3_start = 0.124;
constexpr double bf16x3_tensor = 0.99;
constexpr double bf16x3_split = 0.142;         // a block of X
constexpr double bf16x3_split_row = 0.000963;  // a row of Y
constexpr double bf16x3_add = 0.00248;
constexpr double bf16x3_contention = 0.0981;
constexpr double bf16x3_block = 0.0525;  // a consumer's waits
constexpr double bf16x3_lone = 0.465;
constexpr double bf16x3_convert = 0.159;  // the converter's
constexpr double bf16x3_convert_row = 0.00399;
constexpr double bf16x3_first_convert = 0.564;

// fma, in cycles, or factors on them.
constexpr double fma_start = 0.0871;
constexpr double fma_issue = 0.82;
constexpr double fma_load = 8.07;
constexpr double fma_x_load = 0.752;
constexpr double fma_across = 0.34;
constexpr double fma_lone = 1.19;
constexpr double dmma_issue = 0.989;
constexpr double dmma_load = 1.2;
constexpr double dmma_contention = 0.0387;

// The kernels that load into registers: times.
constexpr double direct_launch = 0.896;
constexpr double thin_launch = 0.66;
constexpr double direct_latency = 0.456;  // of the first loads,
constexpr double direct_round = 0.452;    // and of each later round of them
constexpr double direct_fill = 0.386;
constexpr double direct_step = 0.0721;
constexpr double direct_waiting_step = 0.158;
constexpr double direct_per_block = 0.0514;
constexpr double direct_per_warp = 0.00281;
constexpr double direct_crowd = 0.0105;  // for each warp that a compute unit starts
constexpr double direct_store = 0.059;
constexpr double direct_narrow_store = 0.132;
constexpr double direct_layer = 0.00493;
constexpr double direct_shared_byte = 0.000124;
constexpr double direct_unit_bytes_per_us = 5.23e4;
constexpr double direct_l2_bytes_per_us = 3.75e4;

// Their cycles: of the L1 cache, then of a scheduler.
constexpr double direct_sector = 0.0533;
constexpr double direct_line = 0.714;
constexpr double direct_load = 1.96;
constexpr double direct_join = 1.79;
constexpr double direct_arrange = 1.09;
constexpr double direct_mma = 8.54;
constexpr double direct_split = 6.46;
constexpr double thin_fma = 1.01;
constexpr double thin_widen = 0.231;
constexpr double thin_store = 4.8;
constexpr double thin_finish = 1.12;

// Their factors.
constexpr double direct_lone = 0.893;       // how much slower a warp issues when it has its scheduler to itself
constexpr double direct_code = 1.4;         // fetching code, against issuing it
constexpr double direct_own_cache = 0.794;  // the share of its time in the L1 cache that a block waits for
constexpr double direct_meeting_issue = 0.11;
constexpr double direct_later_wave = 0.751;
constexpr double direct_memory = 0.921;
constexpr double direct_scattered =
    0.000204;                              // more memory time for each column of a tile, if D is all there is to move
constexpr double direct_queueing = 0.722;  // the share of memory time that adds to latency
constexpr double direct_short_lines = 0.0444;

}  // namespace gemmjit::hopper::cost
