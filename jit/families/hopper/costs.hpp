// What things cost on an H100, for the cost models in this folder. Times are in microseconds. The figures are fitted to
// timings of many plans on many problems: docs/performance.md says how.
#pragma once

namespace gemmjit::hopper::cost {

// The card.
constexpr double cycle = 1 / 1750.0;
constexpr double read_bytes_per_us = 2.84e6;
constexpr double written_bytes_per_us = 2.81e6;
constexpr double unit_bytes_per_us = 2.04e5;  // from the L2 cache into one compute unit,
constexpr double l2_bytes_per_us = 6.95e4;  // and into each when all ask at once
constexpr double short_columns = 0.0032;  // shares of memory time lost at 128 bytes a piece
constexpr double short_writes = 0.0128;
constexpr double read_again = 0.393;
constexpr double cut_sector = 2.98e-5;

// Further launches, and sums that meet in a cluster.
constexpr double reduce_launch = 0.873;
constexpr double reduce_per_split = 0.008;
constexpr double partial_bytes_per_us = 2.59e6;
constexpr double pack_launch = 1.93;
constexpr double pack_bytes_per_us = 2.04e6;
constexpr double cluster_meeting = 0.267;
constexpr double cluster_per_block = 0.00595;
constexpr double cluster_per_sum = 0.000287;
constexpr double cluster_pass = 0.0156;
constexpr double cluster_narrow_pass = 0.0212;

// The persistent kernels: starting and ending.
constexpr double ring_launch = 1.19;
constexpr double ring_late_start = 0.297;  // when a block is too large to start beside the last kernel's
constexpr double ring_first_step = 0.101;  // shares of a step, of its loading and of a tile's store that nothing hides
constexpr double ring_first_load = 0.0743;
constexpr double ring_last_store = 0.0691;
constexpr double ring_first_byte = 2.93e-6;
constexpr double ring_last_sum = 2.81e-5;

// Their steps.
constexpr double ring_latency = 0.864;  // from asking for a stage to having it
constexpr double ring_together = 1.11;  // how much of their waits two blocks on a compute unit overlap
constexpr double ring_paired = 1.02;  // time with shared loads, against time without
constexpr double ring_throttle = 0.0765;  // how much the clock drops when every compute unit multiplies
constexpr double ring_short_lines = 0.034;

// Their loader: by TMA, by cp.async, and through registers.
constexpr double ring_box = 0.0248;
constexpr double ring_line_beyond = 0.000733;
constexpr double ring_line = 0.000442;
constexpr double ring_split_line = 0.00143;
constexpr double ring_odd_line = 0.00333;
constexpr double ring_copy = 0.0109;
constexpr double ring_copy_pass = 0.00584;
constexpr double ring_copied_line = 0.000155;
constexpr double ring_plain_wait = 0.0138;
constexpr double ring_plain_copy = 0.00495;
constexpr double ring_plain_pass = 0.0101;

// Their stores: for a tile, a chunk, and else an element or byte.
constexpr double ring_per_tile = 0.183;
constexpr double ring_chunk = 0.0327;
constexpr double ring_finish = 4.24e-5;
constexpr double ring_column_store = 2.56e-5;
constexpr double ring_stored_byte = 2.08e-6;
constexpr double ring_thread_store = 4.81e-5;
constexpr double ring_narrow_store = 2.52e-5;
constexpr double ring_lone_store = 1.17;  // how much longer one consumer takes than two

// wgmma. Factors on the cycles that the instructions and shared memory should take, then a consumer's waits.
constexpr double wgmma_tensor = 1.04;
constexpr double wgmma_widened = 1.01;
constexpr double wgmma_promoted = 0.878;
constexpr double wgmma_shared_cycles = 0.992;
constexpr double wgmma_step = 0.148;
constexpr double wgmma_instruction = 0.0014;
constexpr double wgmma_widen_rows = 0.0833;
constexpr double wgmma_widen_columns = 0.0438;
constexpr double wgmma_promote = 0.00792;
constexpr double wgmma_promote_column = 0.000462;

// bf16x3. "Across" is the factor for an operand that is not K-major.
constexpr double bf16x3_start = 0.281;
constexpr double bf16x3_tensor = 0.294;
constexpr double bf16x3_split = 0.115;  // a block of X
constexpr double bf16x3_split_row = 0.000763;  // a row of Y
constexpr double bf16x3_add = 0.00273;
constexpr double bf16x3_x_across = 1.06;
constexpr double bf16x3_y_across = 1.11;
constexpr double bf16x3_contention = 0.345;
constexpr double bf16x3_block = 0.109;  // a consumer's waits
constexpr double bf16x3_lone = 0.61;
constexpr double bf16x3_convert = 0.082;  // the converter's
constexpr double bf16x3_convert_row = 0.00497;
constexpr double bf16x3_first_convert = 0.314;

// fma, in cycles, or factors on them.
constexpr double fma_start = 0.0678;
constexpr double fma_issue = 0.734;
constexpr double fma_load = 8.02;
constexpr double fma_x_load = 0.793;
constexpr double fma_across = 0.314;
constexpr double fma_lone = 1.19;
constexpr double dmma_issue = 0.8;
constexpr double dmma_load = 1.12;
constexpr double dmma_contention = 0.0735;

// The kernels that load into registers: times.
constexpr double direct_launch = 0.54;
constexpr double thin_launch = 0.3;
constexpr double direct_latency = 0.848;  // of the first loads,
constexpr double direct_round = 0.547;  // and of each later round of them
constexpr double direct_fill = 0.596;
constexpr double direct_step = 0.0525;
constexpr double direct_per_block = 0.0607;
constexpr double direct_per_warp = 0.0101;
constexpr double direct_crowd = 0.00781;  // for each warp that a compute unit starts
constexpr double direct_store = 0.0957;
constexpr double direct_narrow_store = 0.0377;
constexpr double direct_layer = 0.0029;
constexpr double direct_shared_byte = 0.000209;
constexpr double direct_unit_bytes_per_us = 8.39e4;
constexpr double direct_l2_bytes_per_us = 3.97e4;

// Their cycles: of the L1 cache, then of a scheduler.
constexpr double direct_sector = 0.00945;
constexpr double direct_line = 2.27;
constexpr double direct_load = 0.128;
constexpr double direct_cut_run = 6.87;
constexpr double direct_arrange = 0.307;
constexpr double direct_mma = 2.72;
constexpr double direct_split = 3.63;
constexpr double thin_fma = 0.0452;
constexpr double thin_widen = 0.368;
constexpr double thin_store = 1.93;
constexpr double thin_finish = 1.44;

// Their factors.
constexpr double direct_lone = 2.08;  // how much slower a warp issues when it has its scheduler to itself
constexpr double direct_code = 3.45;  // fetching code, against issuing it
constexpr double direct_own_cache = 0.357;  // the share of its time in the L1 cache that a block waits for
constexpr double direct_meeting_issue = 0.482;
constexpr double direct_later_wave = 0.468;
constexpr double direct_memory = 0.816;
constexpr double direct_queueing = 0.871;  // the share of memory time that adds to latency
constexpr double direct_short_lines = 0.0272;

}  // namespace gemmjit::hopper::cost
