// What things cost on an H100, for the cost models in this folder. Times are in microseconds. The figures are fitted to
// timings of many plans on many problems, as docs/performance.md describes. They are fitted together, and one can stand
// in for another, so none is a measurement of the card by itself.
#pragma once

namespace gemmjit::hopper::cost {

// The card.
constexpr double cycle = 1 / 1750.0;
constexpr double read_bytes_per_us = 3.04e6;
constexpr double written_bytes_per_us = 2.9e6;
constexpr double unit_bytes_per_us = 1.32e5;  // from the L2 cache into one compute unit,
constexpr double l2_bytes_per_us = 6.81e4;    // and into each when all ask at once
constexpr double short_columns = 0.0541;      // shares of memory time lost at 128 bytes a piece
constexpr double short_batched_columns = 0.0289;
constexpr double short_writes = 0.0216;
constexpr double cut_lines = 0.113;  // when tiles cut an operand's cache lines in two
constexpr double read_again = 0.276;
constexpr double read_again_nearby = 0.383;
constexpr double cut_burst = 3.72e-6;  // for each line of a tile that shares 64 bytes of D with the next
constexpr double cut_sector = 1.83e-5;

// Further launches, and sums that meet in a cluster.
constexpr double reduce_launch = 0.874;
constexpr double reduce_per_split = 0.00618;
constexpr double partial_bytes_per_us = 3.01e6;
constexpr double pack_launch = 1.97;
constexpr double pack_bytes_per_us = 1.65e6;
constexpr double cluster_meeting = 0.261;
constexpr double cluster_per_block = 0.00456;
constexpr double cluster_per_sum = 0.000197;
constexpr double cluster_pass = 0.0554;
constexpr double cluster_narrow_pass = 0.0688;

// The persistent kernels: starting and ending.
constexpr double ring_launch = 1.31;
constexpr double ring_shared_start = 0.452;      // when blocks share their loads
constexpr double ring_crowded_clusters = 0.371;  // when clusters that split K share compute units
constexpr double ring_late_start = 0.275;        // when a block is too large to start beside the last kernel's
constexpr double ring_restart = 0.127;           // of a block that is dealt only a few tiles,
constexpr double ring_hidden_restart = 0.175;    // and of one beside another
constexpr double ring_first_step = 0.254;  // shares of a step, of its loading and of a tile's store that nothing hides
constexpr double ring_first_load = 0.0312;
constexpr double ring_last_store = 0.177;
constexpr double ring_stragglers = 0.0213;  // the same of a wave's time in memory
constexpr double ring_first_byte = 5.81e-6;
constexpr double ring_last_sum = 2.15e-5;

// Their steps.
constexpr double ring_latency = 0.944;  // from asking for a stage to having it
constexpr double ring_latency_byte = 2.94e-6;
constexpr double ring_saturating = 0.217;    // the share of compute units that it takes to keep the memory busy
constexpr double ring_together = 1.21;       // how much of their waits two blocks on a compute unit overlap
constexpr double ring_two_blocks = 1;        // what they cost each other
constexpr double ring_one_consumer = 0.994;  // time with one consumer, against time with more
constexpr double ring_shallow = 1.01;        // with three stages or fewer, against more
constexpr double ring_paired = 1.04;         // time with shared loads, against time without
constexpr double ring_throttle = 0.0255;     // how much the clock drops when every compute unit multiplies
constexpr double ring_fetch_power = 3.6e-7;  // and what each byte from the L2 cache takes from it
constexpr double ring_split_fetch = 1.14;    // blocks that split K in a cluster have no neighbour with the same lines
constexpr double ring_uneven = 0.637;        // more memory time for the share of rows that lies outside D
constexpr double ring_dealt = 1.16;          // memory time when tiles are dealt, against when blocks stay
constexpr double ring_dealt_alone = 1.2;
constexpr double ring_short_lines = 0.0776;

// Their loader: by TMA, by cp.async, and through registers.
constexpr double ring_box = 0.0162;
constexpr double ring_line_beyond = 0.00232;
constexpr double ring_line = 0.000563;
constexpr double ring_split_line = 0.0014;
constexpr double ring_odd_line = 0.00226;
constexpr double ring_cut_line = 0.00129;
constexpr double ring_overhang = 0.000523;  // for 128 bytes of the last tile that lie beyond the matrix
constexpr double ring_overhang_across = 0.000193;
constexpr double ring_copy = 0.0133;
constexpr double ring_copy_pass = 0.00319;
constexpr double ring_copied_line = 7.18e-5;
constexpr double ring_copied_first = 8.54e-6;  // for a byte, if this tile is the first to read it
constexpr double ring_plain_wait = 0.208;
constexpr double ring_plain_first = 0.197;
constexpr double ring_plain_copy = 0.0667;

// Their stores: for a tile, a chunk, and else an element or byte.
constexpr double ring_per_tile = 0.082;
constexpr double ring_chunk = 0.0105;
constexpr double ring_finish = 3.71e-5;
constexpr double ring_column_store = 1.56e-5;
constexpr double ring_stored_byte = 1.37e-6;
constexpr double ring_thread_store = 4.61e-5;
constexpr double ring_narrow_store = 1.62e-5;
constexpr double ring_lone_store = 1.27;  // how much longer one consumer takes than two

// wgmma. Factors on the cycles that the instructions and shared memory should take, then a consumer's waits.
constexpr double wgmma_tensor = 1.03;
constexpr double wgmma_widened = 1.02;
constexpr double wgmma_promoted = 1.07;
constexpr double wgmma_shared_cycles = 0.772;
constexpr double wgmma_shared_power = 0.019;  // what reading shared memory takes from the clock
constexpr double wgmma_widen_power = 0.625;
constexpr double wgmma_step = 0.1;
constexpr double wgmma_instruction = 0.00201;
constexpr double wgmma_widen_rows = 0.0718;
constexpr double wgmma_widen_columns = 0.0363;
constexpr double wgmma_promote = 0.0424;
constexpr double wgmma_promote_column = 0.000322;

// bf16x3.
constexpr double bf16x3_start = 0.0457;
constexpr double bf16x3_tensor = 1;
constexpr double bf16x3_split = 0.198;        // a block of X
constexpr double bf16x3_split_row = 0.00185;  // a row of Y
constexpr double bf16x3_add = 0.00124;
constexpr double bf16x3_contention = 0.167;
constexpr double bf16x3_block = 0.0679;  // a consumer's waits
constexpr double bf16x3_lone = 0.591;
constexpr double bf16x3_convert = 0.0342;  // the converter's
constexpr double bf16x3_convert_row = 0.00503;
constexpr double bf16x3_first_convert = 0.925;

// fma, in cycles, or factors on them.
constexpr double fma_start = 0.0498;
constexpr double fma_issue = 0.824;
constexpr double fma_load = 7.9;
constexpr double fma_x_load = 0.647;
constexpr double fma_across = 0.34;
constexpr double fma_lone = 1.23;
constexpr double dmma_issue = 0.99;
constexpr double dmma_load = 1.1;
constexpr double dmma_contention = 0.0422;

// The kernels that load into registers: times.
constexpr double direct_launch = 0.75;
constexpr double thin_launch = 0.46;
constexpr double direct_latency = 0.71;  // of the first loads,
constexpr double direct_round = 0.536;   // and of each later round of them
constexpr double direct_fill = 0.143;
constexpr double direct_step = 0.0528;
constexpr double direct_waiting_step = 0.105;
constexpr double direct_per_block = 0.0735;
constexpr double direct_per_warp = 0.00164;
constexpr double direct_crowd = 0.0101;  // for each warp that a compute unit starts
constexpr double direct_store = 0.0032;
constexpr double direct_narrow_store = 0.122;
constexpr double direct_layer = 0.00177;
constexpr double direct_shared_byte = 0.000335;
constexpr double direct_unit_bytes_per_us = 4.26e4;
constexpr double direct_l2_bytes_per_us = 3.66e4;

// Their cycles: of the L1 cache, then of a scheduler.
constexpr double direct_sector = 0.00917;
constexpr double direct_line = 0.38;
constexpr double direct_load = 2.4;
constexpr double direct_join = 2.19;
constexpr double direct_arrange = 1.98;
constexpr double direct_mma = 15.4;
constexpr double direct_split = 3.77;
constexpr double thin_fma = 1.29;
constexpr double thin_widen = 0.598;
constexpr double thin_store = 7.61;
constexpr double thin_finish = 1.41;

// Their factors.
constexpr double direct_lone = 0.167;      // how much slower a warp issues when it has its scheduler to itself
constexpr double direct_code = 1.66;       // fetching code, against issuing it
constexpr double direct_own_cache = 1.71;  // the share of its time in the L1 cache that a block waits for
constexpr double direct_meeting_issue = 1.03;
constexpr double direct_later_wave = 0.661;
constexpr double direct_memory = 0.852;
constexpr double direct_scattered =
    0.000102;                              // more memory time for each column of a tile, if D is all there is to move
constexpr double direct_queueing = 0.834;  // the share of memory time that adds to latency
constexpr double direct_short_lines = 0.109;

}  // namespace gemmjit::hopper::cost
