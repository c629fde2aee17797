// What things cost on an H100, for the cost models in this folder. Times are in microseconds. The figures are fitted to
// timings of many plans on many problems: docs/performance.md says how.
#pragma once

namespace gemmjit::hopper::cost {

// The card.
constexpr double cycle = 1 / 1750.0;
constexpr double read_bytes_per_us = 2.92e6;
constexpr double written_bytes_per_us = 3.05e6;
constexpr double unit_bytes_per_us = 1.85e5;  // from the L2 cache into one compute unit,
constexpr double l2_bytes_per_us = 7.1e4;  // and into each when all ask at once
constexpr double short_columns = 0.0369;  // shares of memory time lost at 128 bytes a piece
constexpr double short_writes = 0.0252;
constexpr double read_again = 0.183;
constexpr double cut_sector = 2.82e-5;

// Further launches, and sums that meet in a cluster.
constexpr double reduce_launch = 1.07;
constexpr double reduce_per_split = 0.00923;
constexpr double partial_bytes_per_us = 5.71e6;
constexpr double pack_launch = 1.59;
constexpr double pack_bytes_per_us = 1.51e6;
constexpr double cluster_meeting = 0.603;
constexpr double cluster_per_block = 0.0331;
constexpr double cluster_per_sum = 0.000197;
constexpr double cluster_pass = 0.0321;
constexpr double cluster_narrow_pass = 0.0425;

// The persistent kernels: starting and ending.
constexpr double ring_launch = 0.961;
constexpr double ring_late_start = 0.573;  // when a block is too large to start beside the last kernel's
constexpr double ring_first_step = 0.329;  // shares of a step, of its loading and of a tile's store that nothing hides
constexpr double ring_first_load = 0.579;
constexpr double ring_last_store = 0.425;
constexpr double ring_first_byte = 4.87e-6;
constexpr double ring_last_sum = 3.47e-5;

// Their steps.
constexpr double ring_latency = 1.01;  // from asking for a stage to having it
constexpr double ring_together = 1.36;  // how much of their waits two blocks on a compute unit overlap
constexpr double ring_paired = 0.995;  // time with shared loads, against time without
constexpr double ring_throttle = 0.113;  // how much the clock drops when every compute unit multiplies
constexpr double ring_short_lines = 0.0157;

// Their loader: by TMA, by cp.async, and through registers.
constexpr double ring_box = 0.0146;
constexpr double ring_box_line = 0.000275;
constexpr double ring_line = 0.00044;
constexpr double ring_split_line = 0.00141;
constexpr double ring_odd_line = 0.0101;
constexpr double ring_copy = 0.00739;
constexpr double ring_copy_pass = 0.00384;
constexpr double ring_copied_line = 0.00108;
constexpr double ring_plain_wait = 0.4;
constexpr double ring_plain_copy = 0.04;
constexpr double ring_plain_pass = 0.02;

// Their stores: for a tile, a chunk, and else an element or byte.
constexpr double ring_per_tile = 0.326;
constexpr double ring_chunk = 0.107;
constexpr double ring_finish = 1e-5;
constexpr double ring_column_store = 3.37e-5;
constexpr double ring_stored_byte = 1.13e-5;
constexpr double ring_thread_store = 4.39e-5;
constexpr double ring_narrow_store = 7.19e-5;
constexpr double ring_lone_store = 1.71;  // how much longer one consumer takes than two

// wgmma. Factors on the cycles that the instructions and shared memory should take, then a consumer's waits.
constexpr double wgmma_tensor = 1.2;
constexpr double wgmma_widened = 1.02;
constexpr double wgmma_promoted = 1.1;
constexpr double wgmma_shared_cycles = 1.13;
constexpr double wgmma_step = 0.141;
constexpr double wgmma_instruction = 0.0039;
constexpr double wgmma_widen_rows = 0.0274;
constexpr double wgmma_widen_columns = 0.0391;
constexpr double wgmma_promote = 0.05;
constexpr double wgmma_promote_column = 0.0005;

// bf16x3. "Across" is the factor for an operand that is not K-major.
constexpr double bf16x3_start = 0.319;
constexpr double bf16x3_tensor = 0.784;
constexpr double bf16x3_split = 0.14;  // a block of X
constexpr double bf16x3_split_row = 0.00197;  // a row of Y
constexpr double bf16x3_add = 0.0011;
constexpr double bf16x3_x_across = 1.14;
constexpr double bf16x3_y_across = 1.26;
constexpr double bf16x3_contention = 0.342;
constexpr double bf16x3_block = 0.0586;  // a consumer's waits
constexpr double bf16x3_lone = 0.488;
constexpr double bf16x3_convert = 0.104;  // the converter's
constexpr double bf16x3_convert_row = 0.00317;
constexpr double bf16x3_first_convert = 0.632;

// fma, in cycles, or factors on them.
constexpr double fma_start = 0.1;
constexpr double fma_issue = 1.1;
constexpr double fma_load = 2;
constexpr double fma_x_load = 1;
constexpr double fma_across = 0.5;
constexpr double fma_lone = 1.25;
constexpr double dmma_issue = 1.05;
constexpr double dmma_load = 1;
constexpr double dmma_contention = 0.1;

// The kernels that load into registers: times.
constexpr double direct_launch = 0.697;
constexpr double thin_launch = 0.415;
constexpr double direct_latency = 0.649;  // of the first loads,
constexpr double direct_round = 0.32;  // and of each later round of them
constexpr double direct_fill = 0.549;
constexpr double direct_step = 0.0347;
constexpr double direct_per_block = 0.0643;
constexpr double direct_per_warp = 0.0231;
constexpr double direct_crowd = 0.00348;  // for each warp that a compute unit starts
constexpr double direct_store = 0.0971;
constexpr double direct_narrow_store = 0.0796;
constexpr double direct_layer = 0.00901;
constexpr double direct_shared_byte = 0.000286;
constexpr double direct_unit_bytes_per_us = 5.98e4;
constexpr double direct_l2_bytes_per_us = 7.73e4;

// Their cycles: of the L1 cache, then of a scheduler.
constexpr double direct_sector = 0.468;
constexpr double direct_line = 1.04;
constexpr double direct_load = 15.4;
constexpr double direct_cut_run = 2.17;
constexpr double direct_arrange = 2.5;
constexpr double direct_mma = 6.31;
constexpr double direct_split = 9.93;
constexpr double thin_fma = 0.921;
constexpr double thin_widen = 1;
constexpr double thin_store = 10.2;
constexpr double thin_finish = 1.47;

// Their factors.
constexpr double direct_lone = 1.74;  // how much slower a warp issues when it has its scheduler to itself
constexpr double direct_code = 0.595;  // fetching code, against issuing it
constexpr double direct_own_cache = 0.245;  // the share of its time in the L1 cache that a block waits for
constexpr double direct_meeting_issue = 0.353;
constexpr double direct_later_wave = 0.745;
constexpr double direct_memory = 1.02;
constexpr double direct_queueing = 0.397;  // the share of memory time that adds to latency
constexpr double direct_short_lines = 0.044;

}  // namespace gemmjit::hopper::cost
