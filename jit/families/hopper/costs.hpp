// What things cost on an H100, for the cost models in this folder. Times are in microseconds. The figures are fitted to
// timings of many plans on many problems: docs/performance.md says how.
#pragma once

namespace gemmjit::hopper::cost {

// The card.
constexpr double cycle = 1 / 1750.0;
constexpr double read_bytes_per_us = 3e6;
constexpr double written_bytes_per_us = 2.85e6;
constexpr double unit_bytes_per_us = 1.28e5;  // from the L2 cache into one compute unit,
constexpr double l2_bytes_per_us = 7.06e4;    // and into each when all ask at once
constexpr double short_columns = 0.0529;      // shares of memory time lost at 128 bytes a piece
constexpr double short_writes = 0.0147;
constexpr double cut_lines = 0.105;  // when tiles cut an operand's cache lines in two
constexpr double read_again = 0.566;
constexpr double read_again_nearby = 0.216;
constexpr double cut_burst = 3.46e-6;  // for each line of a tile that shares 64 bytes of D with the next
constexpr double cut_sector = 1.83e-5;

// Further launches, and sums that meet in a cluster.
constexpr double reduce_launch = 0.854;
constexpr double reduce_per_split = 0.00674;
constexpr double partial_bytes_per_us = 2.95e6;
constexpr double pack_launch = 1.73;
constexpr double pack_bytes_per_us = 1.64e6;
constexpr double cluster_meeting = 0.265;
constexpr double cluster_per_block = 0.00778;
constexpr double cluster_per_sum = 0.000212;
constexpr double cluster_pass = 0.0455;
constexpr double cluster_narrow_pass = 0.0371;

// The persistent kernels: starting and ending.
constexpr double ring_launch = 1.29;
constexpr double ring_shared_start = 0.444;      // when blocks share their loads
constexpr double ring_crowded_clusters = 0.309;  // when clusters that split K share compute units
constexpr double ring_late_start = 0.256;        // when a block is too large to start beside the last kernel's
constexpr double ring_restart = 0.243;           // of a block that is dealt only a few tiles,
constexpr double ring_hidden_restart = 0.299;    // and of one beside another
constexpr double ring_first_step = 0.146;  // shares of a step, of its loading and of a tile's store that nothing hides
constexpr double ring_first_load = 0.0393;
constexpr double ring_last_store = 0.123;
constexpr double ring_first_byte = 6.97e-6;
constexpr double ring_last_sum = 2.95e-5;

// Their steps.
constexpr double ring_latency = 0.89;  // from asking for a stage to having it
constexpr double ring_latency_byte = 3.36e-6;
constexpr double ring_saturating = 0.202;    // the share of compute units that it takes to keep the memory busy
constexpr double ring_together = 1.18;       // how much of their waits two blocks on a compute unit overlap
constexpr double ring_two_blocks = 1.01;     // what they cost each other
constexpr double ring_one_consumer = 1;      // time with one consumer, against time with more
constexpr double ring_paired = 1.03;         // time with shared loads, against time without
constexpr double ring_throttle = 0.0204;     // how much the clock drops when every compute unit multiplies
constexpr double ring_fetch_power = 3.2e-7;  // and what each byte from the L2 cache takes from it
constexpr double ring_split_fetch = 1.16;    // blocks that split K in a cluster have no neighbour with the same lines
constexpr double ring_dealt = 1.07;          // memory time when tiles are dealt, against when blocks stay
constexpr double ring_dealt_alone = 1.11;
constexpr double ring_short_lines = 0.0656;

// Their loader: by TMA, by cp.async, and through registers.
constexpr double ring_box = 0.0122;
constexpr double ring_line_beyond = 0.00176;
constexpr double ring_line = 0.000539;
constexpr double ring_split_line = 0.00157;
constexpr double ring_odd_line = 0.00233;
constexpr double ring_cut_line = 0.00132;
constexpr double ring_overhang = 0.000766;  // for 128 bytes of the last tile that lie beyond the matrix
constexpr double ring_overhang_across = 0.000901;
constexpr double ring_copy = 0.013;
constexpr double ring_copy_pass = 0.00406;
constexpr double ring_copied_line = 0.000109;
constexpr double ring_copied_first = 6.53e-6;  // for a byte, if this tile is the first to read it
constexpr double ring_plain_wait = 0.109;
constexpr double ring_plain_first = 0.263;
constexpr double ring_plain_copy = 0.0773;

// Their stores: for a tile, a chunk, and else an element or byte.
constexpr double ring_per_tile = 0.0747;
constexpr double ring_chunk = 0.0187;
constexpr double ring_finish = 3.72e-5;
constexpr double ring_column_store = 2.75e-5;
constexpr double ring_stored_byte = 2.55e-6;
constexpr double ring_thread_store = 6.11e-5;
constexpr double ring_narrow_store = 2.63e-5;
constexpr double ring_lone_store = 1.15;  // how much longer one consumer takes than two

// wgmma. Factors on the cycles that the instructions and shared memory should take, then a consumer's waits.
constexpr double wgmma_tensor = 1.04;
constexpr double wgmma_widened = 1.04;
constexpr double wgmma_promoted = 1.07;
constexpr double wgmma_shared_cycles = 0.436;
constexpr double wgmma_shared_power = 0.0234;  // what reading shared memory takes from the clock
constexpr double wgmma_step = 0.11;
constexpr double wgmma_instruction = 0.0033;
constexpr double wgmma_widen_rows = 0.111;
constexpr double wgmma_widen_columns = 0.0753;
constexpr double wgmma_promote = 0.0358;
constexpr double wgmma_promote_column = 0.000275;

// bf16x3.
constexpr double bf16x3_start = 0.0626;
constexpr double bf16x3_tensor = 0.987;
constexpr double bf16x3_split = 0.189;        // a block of X
constexpr double bf16x3_split_row = 0.00127;  // a row of Y
constexpr double bf16x3_add = 0.00153;
constexpr double bf16x3_contention = 0.202;
constexpr double bf16x3_block = 0.0919;  // a consumer's waits
constexpr double bf16x3_lone = 0.445;
constexpr double bf16x3_convert = 0.0712;  // the converter's
constexpr double bf16x3_convert_row = 0.0048;
constexpr double bf16x3_first_convert = 0.889;

// fma, in cycles, or factors on them.
constexpr double fma_start = 0.0552;
constexpr double fma_issue = 0.809;
constexpr double fma_load = 8.03;
constexpr double fma_x_load = 0.71;
constexpr double fma_across = 0.335;
constexpr double fma_lone = 1.15;
constexpr double dmma_issue = 0.987;
constexpr double dmma_load = 1.22;
constexpr double dmma_contention = 0.0414;

// The kernels that load into registers: times.
constexpr double direct_launch = 0.766;
constexpr double thin_launch = 0.481;
constexpr double direct_latency = 0.68;  // of the first loads,
constexpr double direct_round = 0.509;   // and of each later round of them
constexpr double direct_fill = 0.0585;
constexpr double direct_step = 0.0533;
constexpr double direct_waiting_step = 0.112;
constexpr double direct_per_block = 0.0755;
constexpr double direct_per_warp = 0.00185;
constexpr double direct_crowd = 0.0119;  // for each warp that a compute unit starts
constexpr double direct_store = 0.00575;
constexpr double direct_narrow_store = 0.137;
constexpr double direct_layer = 0.00184;
constexpr double direct_shared_byte = 0.000124;
constexpr double direct_unit_bytes_per_us = 4.56e4;
constexpr double direct_l2_bytes_per_us = 3.74e4;

// Their cycles: of the L1 cache, then of a scheduler.
constexpr double direct_sector = 0.0157;
constexpr double direct_line = 0.362;
constexpr double direct_load = 2.27;
constexpr double direct_join = 2.42;
constexpr double direct_arrange = 1.69;
constexpr double direct_mma = 15.7;
constexpr double direct_split = 3.75;
constexpr double thin_fma = 1.36;
constexpr double thin_widen = 0.5;
constexpr double thin_store = 7.61;
constexpr double thin_finish = 0.972;

// Their factors.
constexpr double direct_lone = 0.187;      // how much slower a warp issues when it has its scheduler to itself
constexpr double direct_code = 1.54;       // fetching code, against issuing it
constexpr double direct_own_cache = 1.67;  // the share of its time in the L1 cache that a block waits for
constexpr double direct_meeting_issue = 0.93;
constexpr double direct_later_wave = 0.604;
constexpr double direct_memory = 0.836;
constexpr double direct_scattered =
    0.000219;                              // more memory time for each column of a tile, if D is all there is to move
constexpr double direct_queueing = 0.881;  // the share of memory time that adds to latency
constexpr double direct_short_lines = 0.104;

}  // namespace gemmjit::hopper::cost
