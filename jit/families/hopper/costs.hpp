// What things cost on an H100, for the cost models in this folder. Times are in microseconds. The figures are fitted to
// timings of many plans on many problems: docs/performance.md says how.
#pragma once

namespace gemmjit::hopper::cost {

// The card.
constexpr double cycle = 1 / 1750.0;
constexpr double read_bytes_per_us = 2.99e6;
constexpr double written_bytes_per_us = 2.9e6;
constexpr double unit_bytes_per_us = 1.25e5;  // from the L2 cache into one compute unit,
constexpr double l2_bytes_per_us = 7.16e4;    // and into each when all ask at once
constexpr double short_columns = 0.0663;      // shares of memory time lost at 128 bytes a piece
constexpr double short_writes = 0.00949;
constexpr double read_again = 0.642;
constexpr double read_again_nearby = 0.205;
constexpr double cut_burst = 4.25e-6;  // for each line of a tile that shares 64 bytes of D with the next
constexpr double cut_sector = 3.11e-5;

// Further launches, and sums that meet in a cluster.
constexpr double reduce_launch = 0.851;
constexpr double reduce_per_split = 0.00694;
constexpr double partial_bytes_per_us = 2.8e6;
constexpr double pack_launch = 1.68;
constexpr double pack_bytes_per_us = 1.63e6;
constexpr double cluster_meeting = 0.264;
constexpr double cluster_per_block = 0.00792;
constexpr double cluster_per_sum = 0.000214;
constexpr double cluster_pass = 0.0433;
constexpr double cluster_narrow_pass = 0.0324;

// The persistent kernels: starting and ending.
constexpr double ring_launch = 1.24;
constexpr double ring_shared_start = 0.459;      // when blocks share their loads
constexpr double ring_crowded_clusters = 0.331;  // when clusters that split K share compute units
constexpr double ring_late_start = 0.256;        // when a block is too large to start beside the last kernel's
constexpr double ring_first_step = 0.184;  // shares of a step, of its loading and of a tile's store that nothing hides
constexpr double ring_first_load = 0.0408;
constexpr double ring_last_store = 0.359;
constexpr double ring_first_byte = 7.78e-6;
constexpr double ring_last_sum = 1.23e-5;

// Their steps.
constexpr double ring_latency = 0.917;  // from asking for a stage to having it
constexpr double ring_latency_byte = 2.98e-6;
constexpr double ring_saturating = 0.199;     // the share of compute units that it takes to keep the memory busy
constexpr double ring_together = 1.21;        // how much of their waits two blocks on a compute unit overlap
constexpr double ring_two_blocks = 1.02;      // what they cost each other
constexpr double ring_one_consumer = 0.997;   // time with one consumer, against time with more
constexpr double ring_paired = 1.03;          // time with shared loads, against time without
constexpr double ring_throttle = 0.0196;      // how much the clock drops when every compute unit multiplies
constexpr double ring_fetch_power = 3.43e-7;  // and what each byte from the L2 cache takes from it
constexpr double ring_split_fetch = 1.17;     // blocks that split K in a cluster have no neighbour with the same lines
constexpr double ring_short_lines = 0.0636;

// Their loader: by TMA, by cp.async, and through registers.
constexpr double ring_box = 0.0178;
constexpr double ring_line_beyond = 0.0016;
constexpr double ring_line = 0.000497;
constexpr double ring_split_line = 0.00152;
constexpr double ring_odd_line = 0.00227;
constexpr double ring_cut_line = 0.00125;
constexpr double ring_overhang = 0.000758;  // for 128 bytes of the last tile that lie beyond the matrix
constexpr double ring_overhang_across = 0.000568;
constexpr double ring_copy = 0.0125;
constexpr double ring_copy_pass = 0.00454;
constexpr double ring_copied_line = 0.000233;
constexpr double ring_plain_wait = 0.0768;
constexpr double ring_plain_first = 0.341;
constexpr double ring_plain_copy = 0.0604;

// Their stores: for a tile, a chunk, and else an element or byte.
constexpr double ring_per_tile = 0.0697;
constexpr double ring_chunk = 0.0297;
constexpr double ring_finish = 3.89e-5;
constexpr double ring_column_store = 1.63e-5;
constexpr double ring_stored_byte = 3.44e-6;
constexpr double ring_thread_store = 4.47e-5;
constexpr double ring_narrow_store = 1.99e-5;
constexpr double ring_lone_store = 1.25;  // how much longer one consumer takes than two

// wgmma. Factors on the cycles that the instructions and shared memory should take, then a consumer's waits.
constexpr double wgmma_tensor = 1.05;
constexpr double wgmma_widened = 1.04;
constexpr double wgmma_promoted = 1.07;
constexpr double wgmma_shared_cycles = 0.448;
constexpr double wgmma_shared_power = 0.0243;  // what reading shared memory takes from the clock
constexpr double wgmma_step = 0.118;
constexpr double wgmma_instruction = 0.00291;
constexpr double wgmma_widen_rows = 0.109;
constexpr double wgmma_widen_columns = 0.0754;
constexpr double wgmma_promote = 0.0323;
constexpr double wgmma_promote_column = 0.000278;

// bf16x3.
constexpr double bf16x3_start = 0.0959;
constexpr double bf16x3_tensor = 0.992;
constexpr double bf16x3_split = 0.163;        // a block of X
constexpr double bf16x3_split_row = 0.00109;  // a row of Y
constexpr double bf16x3_add = 0.00203;
constexpr double bf16x3_contention = 0.153;
constexpr double bf16x3_block = 0.0695;  // a consumer's waits
constexpr double bf16x3_lone = 0.459;
constexpr double bf16x3_convert = 0.143;  // the converter's
constexpr double bf16x3_convert_row = 0.00423;
constexpr double bf16x3_first_convert = 0.614;

// fma, in cycles, or factors on them.
constexpr double fma_start = 0.0766;
constexpr double fma_issue = 0.818;
constexpr double fma_load = 7.91;
constexpr double fma_x_load = 0.744;
constexpr double fma_across = 0.337;
constexpr double fma_lone = 1.18;
constexpr double dmma_issue = 0.976;
constexpr double dmma_load = 1.2;
constexpr double dmma_contention = 0.0368;

// The kernels that load into registers: times.
constexpr double direct_launch = 0.745;
constexpr double thin_launch = 0.484;
constexpr double direct_latency = 0.667;  // of the first loads,
constexpr double direct_round = 0.468;    // and of each later round of them
constexpr double direct_fill = 0.137;
constexpr double direct_step = 0.0562;
constexpr double direct_waiting_step = 0.12;
constexpr double direct_per_block = 0.0612;
constexpr double direct_per_warp = 0.00218;
constexpr double direct_crowd = 0.0122;  // for each warp that a compute unit starts
constexpr double direct_store = 0.0196;
constexpr double direct_narrow_store = 0.144;
constexpr double direct_layer = 0.00324;
constexpr double direct_shared_byte = 0.000102;
constexpr double direct_unit_bytes_per_us = 4.48e4;
constexpr double direct_l2_bytes_per_us = 3.77e4;

// Their cycles: of the L1 cache, then of a scheduler.
constexpr double direct_sector = 0.0136;
constexpr double direct_line = 0.361;
constexpr double direct_load = 2.58;
constexpr double direct_join = 1.99;
constexpr double direct_arrange = 1.11;
constexpr double direct_mma = 13.6;
constexpr double direct_split = 4.97;
constexpr double thin_fma = 1.36;
constexpr double thin_widen = 0.337;
constexpr double thin_store = 10.8;
constexpr double thin_finish = 0.538;

// Their factors.
constexpr double direct_lone = 0.386;      // how much slower a warp issues when it has its scheduler to itself
constexpr double direct_code = 1.35;       // fetching code, against issuing it
constexpr double direct_own_cache = 1.62;  // the share of its time in the L1 cache that a block waits for
constexpr double direct_meeting_issue = 0.61;
constexpr double direct_later_wave = 0.61;
constexpr double direct_memory = 0.722;
constexpr double direct_scattered =
    0.000244;                             // more memory time for each column of a tile, if D is all there is to move
constexpr double direct_queueing = 1.06;  // the share of memory time that adds to latency
constexpr double direct_short_lines = 0.0889;

}  // namespace gemmjit::hopper::cost
