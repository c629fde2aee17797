// What things cost on an H100, for the cost models in this folder. Times are in microseconds. The figures are fitted to
// timings of many plans on many problems: docs/performance.md says how.
#pragma once

namespace gemmjit::hopper::cost {

// The card.
constexpr double cycle = 1 / 1750.0;
constexpr double read_bytes_per_us = 2.91e6;
constexpr double written_bytes_per_us = 2.81e6;
constexpr double unit_bytes_per_us = 1.21e5;  // from the L2 cache into one compute unit,
constexpr double l2_bytes_per_us = 7.21e4;  // and into each when all ask at once
constexpr double short_columns = 0.0574;  // shares of memory time lost at 128 bytes a piece
constexpr double short_writes = 0.0104;
constexpr double read_again = 0.51;
constexpr double read_again_nearby = 0.177;
constexpr double cut_sector = 2.92e-5;

// Further launches, and sums that meet in a cluster.
constexpr double reduce_launch = 0.876;
constexpr double reduce_per_split = 0.00869;
constexpr double partial_bytes_per_us = 2.88e6;
constexpr double pack_launch = 1.61;
constexpr double pack_bytes_per_us = 1.57e6;
constexpr double cluster_meeting = 0.276;
constexpr double cluster_per_block = 0.0118;
constexpr double cluster_per_sum = 0.000219;
constexpr double cluster_pass = 0.0351;
constexpr double cluster_narrow_pass = 0.0341;

// The persistent kernels: starting and ending.
constexpr double ring_launch = 1.17;
constexpr double ring_shared_start = 0.437;  // when blocks share their loads
constexpr double ring_late_start = 0.262;  // when a block is too large to start beside the last kernel's
constexpr double ring_first_step = 0.186;  // shares of a step, of its loading and of a tile's store that nothing hides
constexpr double ring_first_load = 0.0934;
constexpr double ring_last_store = 0.134;
constexpr double ring_first_byte = 4.62e-6;
constexpr double ring_last_sum = 2.84e-5;

// Their steps.
constexpr double ring_latency = 0.917;  // from asking for a stage to having it
constexpr double ring_latency_byte = 1.57e-6;
constexpr double ring_saturating = 0.173;  // the share of compute units that it takes to keep the memory busy
constexpr double ring_together = 1.1;  // how much of their waits two blocks on a compute unit overlap
constexpr double ring_paired = 1.03;  // time with shared loads, against time without
constexpr double ring_throttle = 0.0328;  // how much the clock drops when every compute unit multiplies
constexpr double ring_split_fetch = 1.19;  // blocks that split K in a cluster have no neighbour with the same lines
constexpr double ring_short_lines = 0.0354;

// Their loader: by TMA, by cp.async, and through registers.
constexpr double ring_box = 0.0148;
constexpr double ring_line_beyond = 0.00199;
constexpr double ring_line = 0.000552;
constexpr double ring_split_line = 0.00163;
constexpr double ring_odd_line = 0.00244;
constexpr double ring_cut_line = 0.00105;
constexpr double ring_overhang = 0.000768;  // for 128 bytes of the last tile that lie beyond the matrix
constexpr double ring_overhang_across = 0.000423;
constexpr double ring_copy = 0.0137;
constexpr double ring_copy_pass = 0.00329;
constexpr double ring_copied_line = 0.000193;
constexpr double ring_plain_wait = 0.35;
constexpr double ring_plain_copy = 0.05;

// Their stores: for a tile, a chunk, and else an element or byte.
constexpr double ring_per_tile = 0.139;
constexpr double ring_chunk = 0.0183;
constexpr double ring_finish = 3.66e-5;
constexpr double ring_column_store = 2.41e-5;
constexpr double ring_stored_byte = 4.06e-6;
constexpr double ring_thread_store = 5.2e-5;
constexpr double ring_narrow_store = 3.01e-5;
constexpr double ring_lone_store = 1.17;  // how much longer one consumer takes than two

// wgmma. Factors on the cycles that the instructions and shared memory should take, then a consumer's waits.
constexpr double wgmma_tensor = 1.08;
constexpr double wgmma_widened = 1.05;
constexpr double wgmma_promoted = 1.08;
constexpr double wgmma_shared_cycles = 0.406;
constexpr double wgmma_step = 0.132;
constexpr double wgmma_instruction = 0.00273;
constexpr double wgmma_widen_rows = 0.0989;
constexpr double wgmma_widen_columns = 0.0698;
constexpr double wgmma_promote = 0.0283;
constexpr double wgmma_promote_column = 0.000297;

// bf16x3. "Across" is the factor for an operand that is not K-major.
constexpr double bf16x3_start = 0.182;
constexpr double bf16x3_tensor = 0.997;
constexpr double bf16x3_split = 0.167;  // a block of X
constexpr double bf16x3_split_row = 0.00126;  // a row of Y
constexpr double bf16x3_add = 0.00191;
constexpr double bf16x3_x_across = 1.03;
constexpr double bf16x3_y_across = 0.994;
constexpr double bf16x3_contention = 0.159;
constexpr double bf16x3_block = 0.0433;  // a consumer's waits
constexpr double bf16x3_lone = 0.406;
constexpr double bf16x3_convert = 0.127;  // the converter's
constexpr double bf16x3_convert_row = 0.00436;
constexpr double bf16x3_first_convert = 0.457;

// fma, in cycles, or factors on them.
constexpr double fma_start = 0.0916;
constexpr double fma_issue = 0.824;
constexpr double fma_load = 8.22;
constexpr double fma_x_load = 0.745;
constexpr double fma_across = 0.335;
constexpr double fma_lone = 1.13;
constexpr double dmma_issue = 0.99;
constexpr double dmma_load = 1.2;
constexpr double dmma_contention = 0.0386;

// The kernels that load into registers: times.
constexpr double direct_launch = 0.879;
constexpr double thin_launch = 0.635;
constexpr double direct_latency = 0.461;  // of the first loads,
constexpr double direct_round = 0.446;  // and of each later round of them
constexpr double direct_fill = 0.437;
constexpr double direct_step = 0.0787;
constexpr double direct_waiting_step = 0.171;
constexpr double direct_per_block = 0.0479;
constexpr double direct_per_warp = 0.00282;
constexpr double direct_crowd = 0.00954;  // for each warp that a compute unit starts
constexpr double direct_store = 0.0596;
constexpr double direct_narrow_store = 0.141;
constexpr double direct_layer = 0.00556;
constexpr double direct_shared_byte = 0.000128;
constexpr double direct_unit_bytes_per_us = 5.19e4;
constexpr double direct_l2_bytes_per_us = 3.81e4;

// Their cycles: of the L1 cache, then of a scheduler.
constexpr double direct_sector = 0.0644;
constexpr double direct_line = 0.684;
constexpr double direct_load = 1.98;
constexpr double direct_join = 1.59;
constexpr double direct_arrange = 0.877;
constexpr double direct_mma = 7.82;
constexpr double direct_split = 6.58;
constexpr double thin_fma = 0.938;
constexpr double thin_widen = 0.241;
constexpr double thin_store = 4.88;
constexpr double thin_finish = 1.17;

// Their factors.
constexpr double direct_lone = 0.973;  // how much slower a warp issues when it has its scheduler to itself
constexpr double direct_code = 1.39;  // fetching code, against issuing it
constexpr double direct_own_cache = 0.817;  // the share of its time in the L1 cache that a block waits for
constexpr double direct_meeting_issue = 0.101;
constexpr double direct_later_wave = 0.775;
constexpr double direct_memory = 0.938;
constexpr double direct_queueing = 0.679;  // the share of memory time that adds to latency
constexpr double direct_short_lines = 0.0504;

}  // namespace gemmjit::hopper::cost
