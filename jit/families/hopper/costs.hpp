// What things cost on an H100, for the cost models in this folder. Times are in microseconds. The figures are fitted to
// timings of many plans on many problems: docs/performance.md says how.
#pragma once

namespace gemmjit::hopper::cost {

// The card.
constexpr double cycle = 1 / 1750.0;
constexpr double read_bytes_per_us = 2.87e6;
constexpr double written_bytes_per_us = 2.81e6;
constexpr double unit_bytes_per_us = 1.09e5;  // from the L2 cache into one compute unit,
constexpr double l2_bytes_per_us = 7.3e4;  // and into each when all ask at once
constexpr double short_columns = 0.0289;  // shares of memory time lost at 128 bytes a piece
constexpr double short_writes = 0.0158;
constexpr double read_again = 0.394;
constexpr double read_again_nearby = 0.135;
constexpr double cut_sector = 3.3e-5;

// Further launches, and sums that meet in a cluster.
constexpr double reduce_launch = 0.866;
constexpr double reduce_per_split = 0.00828;
constexpr double partial_bytes_per_us = 2.85e6;
constexpr double pack_launch = 1.66;
constexpr double pack_bytes_per_us = 1.97e6;
constexpr double cluster_meeting = 0.275;
constexpr double cluster_per_block = 0.0109;
constexpr double cluster_per_sum = 0.000219;
constexpr double cluster_pass = 0.0285;
constexpr double cluster_narrow_pass = 0.0253;

// The persistent kernels: starting and ending.
constexpr double ring_launch = 1.15;
constexpr double ring_shared_start = 0.98;  // when blocks share their loads
constexpr double ring_late_start = 0.254;  // when a block is too large to start beside the last kernel's
constexpr double ring_first_step = 0.169;  // shares of a step, of its loading and of a tile's store that nothing hides
constexpr double ring_first_load = 0.0275;
constexpr double ring_last_store = 0.126;
constexpr double ring_first_byte = 7.76e-6;
constexpr double ring_last_sum = 1.9e-5;

// Their steps.
constexpr double ring_latency = 0.706;  // from asking for a stage to having it
constexpr double ring_latency_byte = 6.49e-6;
constexpr double ring_saturating = 0.184;  // the share of compute units that it takes to keep the memory busy
constexpr double ring_together = 1.1;  // how much of their waits two blocks on a compute unit overlap
constexpr double ring_paired = 1.01;  // time with shared loads, against time without
constexpr double ring_throttle = 0.0215;  // how much the clock drops when every compute unit multiplies
constexpr double ring_split_fetch = 1.25;  // blocks that split K in a cluster have no neighbour with the same lines
constexpr double ring_short_lines = 0.0572;

// Their loader: by TMA, by cp.async, and through registers.
constexpr double ring_box = 0.0227;
constexpr double ring_line_beyond = 0.00171;
constexpr double ring_line = 0.0005;
constexpr double ring_split_line = 0.0013;
constexpr double ring_odd_line = 0.00223;
constexpr double ring_cut_line = 0.00105;
constexpr double ring_overhang = 0.00128;  // for 128 bytes of the last tile that lie beyond the matrix
constexpr double ring_overhang_across = 0.000529;
constexpr double ring_copy = 0.00629;
constexpr double ring_copy_pass = 0.00985;
constexpr double ring_copied_line = 0.000242;
constexpr double ring_plain_wait = 0.0175;
constexpr double ring_plain_copy = 0.0405;
constexpr double ring_plain_pass = 0.00609;

// Their stores: for a tile, a chunk, and else an element or byte.
constexpr double ring_per_tile = 0.156;
constexpr double ring_chunk = 0.0183;
constexpr double ring_finish = 3.85e-5;
constexpr double ring_column_store = 2.38e-5;
constexpr double ring_stored_byte = 4.21e-6;
constexpr double ring_thread_store = 5.03e-5;
constexpr double ring_narrow_store = 2.74e-5;
constexpr double ring_lone_store = 1.14;  // how much longer one consumer takes than two

// wgmma. Factors on the cycles that the instructions and shared memory should take, then a consumer's waits.
constexpr double wgmma_tensor = 1.08;
constexpr double wgmma_widened = 1.05;
constexpr double wgmma_promoted = 1.08;
constexpr double wgmma_shared_cycles = 0.397;
constexpr double wgmma_step = 0.139;
constexpr double wgmma_instruction = 0.00239;
constexpr double wgmma_widen_rows = 0.102;
constexpr double wgmma_widen_columns = 0.0649;
constexpr double wgmma_promote = 0.0266;
constexpr double wgmma_promote_column = 0.000291;

// bf16x3. "Across" is the factor for an operand that is not K-major.
constexpr double bf16x3_start = 0.166;
constexpr double bf16x3_tensor = 0.996;
constexpr double bf16x3_split = 0.16;  // a block of X
constexpr double bf16x3_split_row = 0.00119;  // a row of Y
constexpr double bf16x3_add = 0.00211;
constexpr double bf16x3_x_across = 1.03;
constexpr double bf16x3_y_across = 0.999;
constexpr double bf16x3_contention = 0.146;
constexpr double bf16x3_block = 0.045;  // a consumer's waits
constexpr double bf16x3_lone = 0.417;
constexpr double bf16x3_convert = 0.131;  // the converter's
constexpr double bf16x3_convert_row = 0.00426;
constexpr double bf16x3_first_convert = 0.575;

// fma, in cycles, or factors on them.
constexpr double fma_start = 0.106;
constexpr double fma_issue = 0.844;
constexpr double fma_load = 8.21;
constexpr double fma_x_load = 0.735;
constexpr double fma_across = 0.332;
constexpr double fma_lone = 1.11;
constexpr double dmma_issue = 0.977;
constexpr double dmma_load = 1.19;
constexpr double dmma_contention = 0.0347;

// The kernels that load into registers: times.
constexpr double direct_launch = 0.761;
constexpr double thin_launch = 0.513;
constexpr double direct_latency = 0.559;  // of the first loads,
constexpr double direct_round = 0.427;  // and of each later round of them
constexpr double direct_fill = 0.548;
constexpr double direct_step = 0.084;
constexpr double direct_waiting_step = 0.155;
constexpr double direct_per_block = 0.0399;
constexpr double direct_per_warp = 0.00296;
constexpr double direct_crowd = 0.00899;  // for each warp that a compute unit starts
constexpr double direct_store = 0.0812;
constexpr double direct_narrow_store = 0.103;
constexpr double direct_layer = 0.00573;
constexpr double direct_shared_byte = 0.000115;
constexpr double direct_unit_bytes_per_us = 5.33e4;
constexpr double direct_l2_bytes_per_us = 3.75e4;

// Their cycles: of the L1 cache, then of a scheduler.
constexpr double direct_sector = 0.102;
constexpr double direct_line = 0.544;
constexpr double direct_load = 2.45;
constexpr double direct_join = 1.67;
constexpr double direct_arrange = 0.746;
constexpr double direct_mma = 7.59;
constexpr double direct_split = 7.43;
constexpr double thin_fma = 0.985;
constexpr double thin_widen = 0.248;
constexpr double thin_store = 5.08;
constexpr double thin_finish = 1.4;

// Their factors.
constexpr double direct_lone = 1.03;  // how much slower a warp issues when it has its scheduler to itself
constexpr double direct_code = 1.15;  // fetching code, against issuing it
constexpr double direct_own_cache = 0.828;  // the share of its time in the L1 cache that a block waits for
constexpr double direct_meeting_issue = 0.072;
constexpr double direct_later_wave = 0.66;
constexpr double direct_memory = 0.913;
constexpr double direct_queueing = 0.761;  // the share of memory time that adds to latency
constexpr double direct_short_lines = 0.0481;

}  // namespace gemmjit::hopper::cost
