// What things cost on an H100, for the cost models in this folder. Times are in microseconds. The figures are fitted to
// timings of many plans on many problems: docs/performance.md says how.
#pragma once

namespace gemmjit::hopper::cost {

// The card.
constexpr double cycle = 1 / 1750.0;
constexpr double read_bytes_per_us = 2.87e6;
constexpr double written_bytes_per_us = 2.74e6;
constexpr double unit_bytes_per_us = 1.6e5;  // from the L2 cache into one compute unit,
constexpr double l2_bytes_per_us = 6.84e4;  // and into each when all ask at once
constexpr double short_columns = 0.00501;  // shares of memory time lost at 128 bytes a piece
constexpr double short_writes = 0.0182;
constexpr double read_again = 0.193;
constexpr double read_again_nearby = 0.2;
constexpr double cut_sector = 2.9e-5;

// Further launches, and sums that meet in a cluster.
constexpr double reduce_launch = 0.875;
constexpr double reduce_per_split = 0.00759;
constexpr double partial_bytes_per_us = 2.66e6;
constexpr double pack_launch = 2.12;
constexpr double pack_bytes_per_us = 1.96e6;
constexpr double cluster_meeting = 0.255;
constexpr double cluster_per_block = 0.00776;
constexpr double cluster_per_sum = 0.000275;
constexpr double cluster_pass = 0.0219;
constexpr double cluster_narrow_pass = 0.0282;

// The persistent kernels: starting and ending.
constexpr double ring_launch = 1.21;
constexpr double ring_shared_start = 0.2;  // when blocks share their loads
constexpr double ring_late_start = 0.281;  // when a block is too large to start beside the last kernel's
constexpr double ring_first_step = 0.095;  // shares of a step, of its loading and of a tile's store that nothing hides
constexpr double ring_first_load = 0.0891;
constexpr double ring_last_store = 0.0965;
constexpr double ring_first_byte = 5.9e-6;
constexpr double ring_last_sum = 2.66e-5;

// Their steps.
constexpr double ring_latency = 0.867;  // from asking for a stage to having it
constexpr double ring_together = 1.11;  // how much of their waits two blocks on a compute unit overlap
constexpr double ring_paired = 1.02;  // time with shared loads, against time without
constexpr double ring_throttle = 0.0227;  // how much the clock drops when every compute unit multiplies
constexpr double ring_split_fetch = 1.1;  // blocks that split K in a cluster have no neighbour with the same lines
constexpr double ring_short_lines = 0.0398;

// Their loader: by TMA, by cp.async, and through registers.
constexpr double ring_box = 0.0239;
constexpr double ring_line_beyond = 0.000794;
constexpr double ring_line = 0.000465;
constexpr double ring_split_line = 0.00145;
constexpr double ring_odd_line = 0.0034;
constexpr double ring_copy = 0.0109;
constexpr double ring_copy_pass = 0.00503;
constexpr double ring_copied_line = 0.000255;
constexpr double ring_plain_wait = 0.0241;
constexpr double ring_plain_copy = 0.00761;
constexpr double ring_plain_pass = 0.0114;

// Their stores: for a tile, a chunk, and else an element or byte.
constexpr double ring_per_tile = 0.188;
constexpr double ring_chunk = 0.0324;
constexpr double ring_finish = 4e-5;
constexpr double ring_column_store = 2.56e-5;
constexpr double ring_stored_byte = 2.97e-6;
constexpr double ring_thread_store = 4.71e-5;
constexpr double ring_narrow_store = 3.43e-5;
constexpr double ring_lone_store = 1.16;  // how much longer one consumer takes than two

// wgmma. Factors on the cycles that the instructions and shared memory should take, then a consumer's waits.
constexpr double wgmma_tensor = 1.09;
constexpr double wgmma_widened = 1.05;
constexpr double wgmma_promoted = 1.08;
constexpr double wgmma_shared_cycles = 0.983;
constexpr double wgmma_step = 0.143;
constexpr double wgmma_instruction = 0.00216;
constexpr double wgmma_widen_rows = 0.0823;
constexpr double wgmma_widen_columns = 0.0415;
constexpr double wgmma_promote = 0.0116;
constexpr double wgmma_promote_column = 0.000386;

// bf16x3. "Across" is the factor for an operand that is not K-major.
constexpr double bf16x3_start = 0.195;
constexpr double bf16x3_tensor = 0.983;
constexpr double bf16x3_split = 0.136;  // a block of X
constexpr double bf16x3_split_row = 0.001;  // a row of Y
constexpr double bf16x3_add = 0.00242;
constexpr double bf16x3_x_across = 1.07;
constexpr double bf16x3_y_across = 1.15;
constexpr double bf16x3_contention = 0.0937;
constexpr double bf16x3_block = 0.0599;  // a consumer's waits
constexpr double bf16x3_lone = 0.355;
constexpr double bf16x3_convert = 0.111;  // the converter's
constexpr double bf16x3_convert_row = 0.00438;
constexpr double bf16x3_first_convert = 0.32;

// fma, in cycles, or factors on them.
constexpr double fma_start = 0.0733;
constexpr double fma_issue = 0.864;
constexpr double fma_load = 7.77;
constexpr double fma_x_load = 0.761;
constexpr double fma_across = 0.311;
constexpr double fma_lone = 1.11;
constexpr double dmma_issue = 0.988;
constexpr double dmma_load = 1.2;
constexpr double dmma_contention = 0.0462;

// The kernels that load into registers: times.
constexpr double direct_launch = 0.584;
constexpr double thin_launch = 0.287;
constexpr double direct_latency = 0.886;  // of the first loads,
constexpr double direct_round = 0.502;  // and of each later round of them
constexpr double direct_fill = 0.402;
constexpr double direct_step = 0.0473;
constexpr double direct_waiting_step = 0.0424;
constexpr double direct_per_block = 0.0579;
constexpr double direct_per_warp = 0.012;
constexpr double direct_crowd = 0.00987;  // for each warp that a compute unit starts
constexpr double direct_store = 0.088;
constexpr double direct_narrow_store = 0.0473;
constexpr double direct_layer = 0.00343;
constexpr double direct_shared_byte = 0.000197;
constexpr double direct_unit_bytes_per_us = 7.64e4;
constexpr double direct_l2_bytes_per_us = 3.89e4;

// Their cycles: of the L1 cache, then of a scheduler.
constexpr double direct_sector = 0.0166;
constexpr double direct_line = 2.29;
constexpr double direct_load = 1.45;
constexpr double direct_join = 12.1;
constexpr double direct_arrange = 0.312;
constexpr double direct_mma = 5.35;
constexpr double direct_split = 4.13;
constexpr double thin_fma = 0.296;
constexpr double thin_widen = 0.346;
constexpr double thin_store = 3.31;
constexpr double thin_finish = 1.13;

// Their factors.
constexpr double direct_lone = 1.69;  // how much slower a warp issues when it has its scheduler to itself
constexpr double direct_code = 1.94;  // fetching code, against issuing it
constexpr double direct_own_cache = 0.344;  // the share of its time in the L1 cache that a block waits for
constexpr double direct_meeting_issue = 0.564;
constexpr double direct_later_wave = 0.43;
constexpr double direct_memory = 0.838;
constexpr double direct_queueing = 0.853;  // the share of memory time that adds to latency
constexpr double direct_short_lines = 0.0322;

}  // namespace gemmjit::hopper::cost
