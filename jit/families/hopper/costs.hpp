// What things cost on an H100, for the cost models in this folder. Times are in microseconds. The figures are fitted to
// timings of many plans on many problems, as docs/performance.md describes. They are fitted together, and one can stand
// in for another, so none is a measurement of the card by itself.
#pragma once

namespace gemmjit::hopper::cost {

// The card.
constexpr double cycle = 1 / 1750.0;
constexpr double read_bytes_per_us = 2.99e+06;
constexpr double written_bytes_per_us = 3.04e+06;
constexpr double unit_bytes_per_us = 2.17e+05;  // from the L2 cache into one compute unit,
constexpr double l2_bytes_per_us = 7.56e+04;    // and into each when all ask at once
constexpr double short_columns = 0.051;         // shares of memory time lost at 128 bytes a piece
constexpr double short_batched_columns = 0.019;
constexpr double short_writes = 0.0497;
constexpr double cut_lines = 0.109;  // when tiles cut an operand's cache lines in two
constexpr double read_again = 0.515;
constexpr double read_again_nearby = 0.464;
constexpr double cut_burst = 2.34e-06;  // for each line of a tile that shares 64 bytes of D with the next
constexpr double cut_sector = 1.79e-05;

// Further launches, and sums that meet in a cluster.
constexpr double reduce_launch = 0.821;
constexpr double reduce_per_split = 0.00683;
constexpr double partial_bytes_per_us = 3.04e+06;
constexpr double pack_launch = 2.11;
constexpr double pack_bytes_per_us = 1.75e+06;
constexpr double cluster_meeting = 0.271;
constexpr double cluster_per_block = 0.0035;
constexpr double cluster_per_sum = 0.000169;
constexpr double cluster_pass = 0.0527;
constexpr double cluster_narrow_pass = 0.0585;

// The persistent kernels: starting and ending.
constexpr double ring_launch = 1.15;
constexpr double ring_shared_start = 0.572;        // when blocks share their loads
constexpr double ring_shared_split_start = 0.153;  // and split K as well
constexpr double ring_shared_scratch = 0.2;        // for each further sharer, if their sums meet in scratch memory
constexpr double ring_copy_start = 0.131;          // when threads load what TMA could
constexpr double ring_crowded_clusters = 0.546;    // when clusters that split K share compute units
constexpr double ring_late_start = 0.307;          // when a block is too large to start beside the last kernel's
constexpr double ring_restart = 0.094;             // of a block that is dealt only a few tiles,
constexpr double ring_hidden_restart = 0.0835;     // and of one beside another
constexpr double ring_first_step = 1.36;  // shares of a step, of its loading and of a tile's store that nothing hides
constexpr double ring_first_load = 0.0133;
constexpr double ring_last_store = 0.507;
constexpr double ring_stragglers = 0.00745;  // the same of a wave's time in memory
constexpr double ring_first_byte = 3.44e-06;
constexpr double ring_last_sum = 5.96e-06;

// Their steps.
constexpr double ring_latency = 0.829;  // from asking for a stage to having it
constexpr double ring_latency_byte = 6.1e-07;
constexpr double ring_saturating = 0.205;   // the share of compute units that it takes to keep the memory busy
constexpr double ring_together = 1.08;      // how much of their waits two blocks on a compute unit overlap
constexpr double ring_doubled = 0.154;      // how much of a second block's time the busiest compute unit gets by chance
constexpr double ring_one_consumer = 1.02;  // time with one consumer, against time with more
constexpr double ring_shallow = 1.04;       // with three stages or fewer, against more
constexpr double ring_shallow_copies = 1.03;   // the same where threads copy
constexpr double ring_paired = 1.05;           // time with shared loads, against time without
constexpr double ring_both_shared = 1.13;      // the same where both operands are shared
constexpr double ring_copying = 1.13;          // time when threads load what TMA could
constexpr double ring_throttle = 0.0758;       // how much the clock drops when every compute unit multiplies
constexpr double ring_fetch_power = 3.32e-06;  // and what each byte from the L2 cache takes from it
constexpr double ring_split_fetch = 1.09;      // blocks that split K in a cluster have no neighbour with the same lines
constexpr double ring_split_line_fetch = 1.12;  // bytes that the L2 cache sends for each received, where lines straddle
constexpr double ring_odd_line_fetch = 1.6;     // its own, or its sectors too,
constexpr double ring_copy_fetch = 0.914;       // and where threads ask for them
constexpr double ring_uneven = 0.58;            // more memory time for the share of rows that lies outside D
constexpr double ring_dealt = 1.08;             // memory time when tiles are dealt, against when blocks stay
constexpr double ring_dealt_alone = 1.14;
constexpr double ring_short_lines = 0.0658;

// Their loader: by TMA, by cp.async, and through registers.
constexpr double ring_box = 0.0053;
constexpr double ring_line_beyond = 0.00238;
constexpr double ring_line = 0.000954;
constexpr double ring_split_line = 0.00149;
constexpr double ring_odd_line = 0.00211;
constexpr double ring_cut_line = 0.00142;
constexpr double ring_cut_tail = 0.00124;
constexpr double ring_tail_beyond = 0.00038;
constexpr double ring_overhang = 0.000345;  // for 128 bytes of the last tile that lie beyond the matrix
constexpr double ring_overhang_across = 0.000215;
constexpr double ring_wide_copy = 0.0201;  // of 16 bytes
constexpr double ring_wide_panel = 0.0122;
constexpr double ring_wide_first = 0.000392;
constexpr double ring_copy = 0.0141;
constexpr double ring_copy_pass = 0.00257;
constexpr double ring_copied_line = 5.17e-05;
constexpr double ring_copied_first = 1.11e-05;  // for a byte, if this tile is the first to read it
constexpr double ring_plain_wait = 0.202;
constexpr double ring_plain_first = 0.194;
constexpr double ring_plain_copy = 0.0859;

// Their stores: for a tile, a chunk, and else an element or byte.
constexpr double ring_per_tile = 0.0909;
constexpr double ring_chunk = 0.022;
constexpr double ring_finish = 3.31e-05;
constexpr double ring_column_store = 2e-05;
constexpr double ring_column_pair = 1.09e-06;
constexpr double ring_stored_byte = 6.23e-07;
constexpr double ring_thread_store = 3.1e-05;
constexpr double ring_narrow_store = 1.08e-05;
constexpr double ring_lone_store = 1.24;  // how much longer one consumer takes than two

// wgmma. Factors on the cycles that the instructions and shared memory should take, then a consumer's waits.
constexpr double wgmma_tensor = 0.816;
constexpr double wgmma_widened = 0.662;
constexpr double wgmma_promoted = 0.694;
constexpr double wgmma_shared_cycles = 0.718;
constexpr double wgmma_shared_power = 0.0142;  // what reading shared memory takes from the clock
constexpr double wgmma_widen_power = 0.758;
constexpr double wgmma_step = 0.112;
constexpr double wgmma_instruction = 0.000762;
constexpr double wgmma_widen_rows = 0.0721;
constexpr double wgmma_widen_columns = 0.0588;
constexpr double wgmma_promote = 0.0281;
constexpr double wgmma_promote_column = 0.000666;

// bf16x3.
constexpr double bf16x3_start = 0.0356;
constexpr double bf16x3_tensor = 0.927;
constexpr double bf16x3_split = 0.18;         // a block of X
constexpr double bf16x3_split_row = 0.00158;  // a row of Y
constexpr double bf16x3_add = 0.000794;
constexpr double bf16x3_contention = 0.136;
constexpr double bf16x3_block = 0.0453;  // a consumer's waits
constexpr double bf16x3_lone = 0.572;
constexpr double bf16x3_convert = 0.0202;  // the converter's
constexpr double bf16x3_convert_row = 0.0053;
constexpr double bf16x3_first_convert = 0.392;

// fma, in cycles, or factors on them.
constexpr double fma_start = 0.0616;
constexpr double fma_issue = 0.727;
constexpr double fma_load = 6.33;
constexpr double fma_x_load = 0.516;
constexpr double fma_across = 0.307;
constexpr double fma_copy = 0.578;  // the share of the loader's copying that takes the consumers' turns
constexpr double fma_lone = 1.1;
constexpr double dmma_issue = 0.783;
constexpr double dmma_load = 1.29;
constexpr double dmma_contention = 0.0391;

// The kernels that load into registers: times.
constexpr double direct_launch = 0.849;
constexpr double thin_launch = 0.54;
constexpr double thin_single_store = 0.0162;  // for each element that a thread stores alone
constexpr double direct_latency = 0.61;       // of the first loads,
constexpr double direct_round = 0.548;        // and of each later round of them
constexpr double direct_fill = 0.0954;
constexpr double direct_step = 0.0462;
constexpr double direct_waiting_step = 0.119;
constexpr double direct_per_block = 0.0785;
constexpr double direct_per_warp = 0.000954;
constexpr double direct_crowd = 0.0128;  // for each warp that a compute unit starts
constexpr double direct_store = 0.00136;
constexpr double direct_narrow_store = 0.0953;
constexpr double direct_layer = 0.000461;
constexpr double direct_shared_byte = 0.000516;
constexpr double direct_unit_bytes_per_us = 4.67e+04;
constexpr double direct_l2_bytes_per_us = 3.39e+04;

// Their cycles: of the L1 cache, then of a scheduler.
constexpr double direct_sector = 0.00713;
constexpr double direct_line = 0.726;
constexpr double direct_load = 1.88;
constexpr double direct_join = 2.07;
constexpr double direct_arrange = 1.89;
constexpr double direct_mma = 13.9;
constexpr double direct_split = 4.46;
constexpr double thin_fma = 1.68;
constexpr double thin_widen = 0.327;
constexpr double thin_store = 1.92;
constexpr double thin_finish = 1.3;

// Their factors.
constexpr double direct_lone = 0.115;       // how much slower a warp issues when it has its scheduler to itself
constexpr double direct_code = 1.85;        // fetching code, against issuing it
constexpr double direct_own_cache = 0.967;  // the share of its time in the L1 cache that a block waits for
constexpr double direct_meeting_issue = 1.4;
constexpr double direct_later_wave = 0.731;
constexpr double direct_memory = 0.884;
constexpr double direct_scattered =
    7.14e-05;                              // more memory time for each column of a tile, if D is all there is to move
constexpr double direct_queueing = 0.794;  // the share of memory time that adds to latency
constexpr double direct_short_lines = 0.0684;

}  // namespace gemmjit::hopper::cost
