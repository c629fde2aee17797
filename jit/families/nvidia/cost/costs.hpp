// The fitted terms of the cost model: tools/fit_costs/fit.py writes their values. Each is in cycles, unless it says
// that it is bytes, a share or a factor. The rates of arithmetic and memory are the card's, from jit/cards.hpp.
#pragma once

namespace gemmjit::nvidia::cost {

// Launches, and adding up the parts of K.
constexpr double launch = 1480;           // from the end of one kernel until the next runs
constexpr double pack_launch = 3220;      // what a launch that packs adds, beyond moving its bytes
constexpr double reduce_launch = 1530;    // the same for one that adds partial sums,
constexpr double reduce_part = 10.8;      // and for each part of K that it adds
constexpr double partial_sums = 1.48;     // factor on the time that memory would take for the bytes of those parts
constexpr double inbox = 311;             // for a cluster that splits K to send its sums,
constexpr double cluster_barriers = 430;  // or to meet and to part, where it fetches them;
constexpr double swapped_sum = 0.0453;    // for each sum that wgmma lays out for it with swap,
constexpr double cluster_sum = 0.0868;    // for each sum of its tile,
constexpr double crossing_sum = 0.303;    // and more for each that a block takes from another
constexpr double delivery = 188;  // a thread's store of sums from shared memory, for each piece that a run takes

// Memory, the L2 cache, and work that all families do.
constexpr double memory_latency = 761;    // from asking memory for a line to having it
constexpr double l2_latency = 336;        // the same from the L2 cache
constexpr double l2_request = 0.313;      // a unit's wait for a look-up or a sector, when all units ask at once,
constexpr double l2_straddle = 0.22;      // more for a tile's line that straddles two cache lines,
constexpr double l2_skewed_line = 1.02;   // more for one that starts within a sector,
constexpr double l2_short_line = 4.68;    // and more where TMA asks for a cache line in several short ones
constexpr double l2_joined_line = 0.291;  // instead of all these, for 128 bytes of short lines that the L1 cache joins
constexpr double l2_for_a = 1.04;         // factor on these for A, where neighbouring blocks ask for different tiles
constexpr double l2_pair = 0.0968;        // share of them that neighbours outside a cluster save on the same tile
constexpr double l2_hot_lines = 90.9;     // an operand of so few cache lines takes twice as long to ask for
constexpr double reread = 0.34;           // share of an operand's time in memory that is added when many blocks read it
constexpr double cut_burst = 0.189;       // share of the unwanted bytes in a burst that cost memory time
constexpr double short_run = 0.0204;  // share that a K-major operand's time grows by if it is read 128 bytes at a time
constexpr double stored_again = 0.409;    // share of memory's time for bytes that TMA stores a second time
constexpr double after_packing = 0.0191;  // share that memory's time grows by after a launch that packs
constexpr double cut_sector = 51.7;       // bytes that it costs to write a piece of a column that ends within a sector
constexpr double column_piece = 0.038;    // share that memory's time grows by for each 256 bytes of such a piece
constexpr double store_element = 4.6;     // for a thread to round one sum and pass it on
constexpr double convert = 1.85;          // for a thread to widen one fp8 element, or to split one f32 into bf16

// The persistent kernels: once in a call.
constexpr double pipeline_start = 186;      // until the first stage has arrived,
constexpr double late_start = 200;          // more if a block finds no room beside those of the kernel before,
constexpr double copy_start = 327;          // more if threads copy what TMA could load,
constexpr double wide_cluster = 401;        // more if over four blocks share their loads,
constexpr double cluster_wait = 1920;       // more if clusters that split K wait for others to leave,
constexpr double last_wave = 0.0523;        // and this share of a wave's time in memory, if the last leaves units idle.
constexpr double idle_units = 0.12;         // Early blocks spread unevenly: that adds this share if units are idle,
constexpr double crowded_units = 0.0215;    // and this if a unit has room for two of a cluster's blocks
constexpr double doubled_unit = 0.272;      // share of a wave's work that is added if clusters must share units,
constexpr double tight_fit = 0.0712;        // and of a call, if they need nearly all room for two blocks on each
constexpr double straddled_turns = 0.0504;  // and in ping-pong, if a tile's lines straddle cache lines

// Their tiles and steps.
constexpr double tile_turn = 221;       // a consumer's pause between two tiles
constexpr double store_queue = 0.0251;  // more for each byte of results with no buffer or registers to wait in
constexpr double hand_over = 344;       // in ping-pong, for the other consumer to start on its tile
constexpr double stage_wait = 210;      // a consumer's shortest step: to wait for a stage, multiply, and release it
constexpr double copy_latency = 307;    // what a stage takes more to arrive if threads copy it,
constexpr double shared_latency = 77;   // and for each doubling of the blocks that have to release it
constexpr double stage_write = 0.98;    // for shared memory to take 128 bytes of a stage
constexpr double lone_consumer = 1.18;  // factor on the time to store, where one consumer has to do it alone
constexpr double lone_step = 18.1;      // what such a consumer's step takes more, if its block has the unit to itself
constexpr double two_tiles = 1.75;      // factor by which two tiles on a unit shorten the chain of waits
constexpr double multicast = 0.0297;    // share that a step grows by for each operand that a cluster loads together,
constexpr double busy_multicast = 0.0393;  // or this, where other instructions fill some of the wait
constexpr double idle_power = 0.144;       // share of the multiplies' time that is saved while other units idle
constexpr double ping_pong = 0.0744;       // share of a step that ping-pong saves, with one consumer at the stage
constexpr double math_share = 0.395;       // share of the multiplies' time that fetching from the L2 cache cannot hide,
constexpr double issue_share = 1.09;       // of other instructions' time that the multiplies cannot hide,
constexpr double memory_share = 0.112;     // and of memory's time that a busy unit cannot hide
constexpr double pipeline_queueing = 0.119;  // share of memory's time that a block spends in its queues
constexpr double uneven_tiles = 0.326;       // what that time grows by, for the share of the tiles' rows past m
constexpr double uneven_columns = 0.24;      // the same for their columns past n,
constexpr double split_waves = 0.0492;       // and what it grows by where K is split over several waves
constexpr double tma_box = 9.39;             // TMA's time for a request,
constexpr double tma_line = 0.573;           // for each of its lines,
constexpr double tma_fill = 2.83;            // for a line that it fills with zeros in part,
constexpr double tma_empty = 5.85;           // and for one that it fills whole
constexpr double edge_tile = 0.141;          // share of such lines in the last tile that a single wave waits for
constexpr double async_copy = 27.1;          // for the loader's threads to issue one cp.async each,
constexpr double register_copy = 189;        // and to copy 16 bytes each through registers
constexpr double converter = 29.1;           // bf16x3: for a thread of the converter to get through one element of Y,
constexpr double consumer_split = 14.6;  // and a scheduler's time for a consumer's thread to load and split one of X
constexpr double split_wait = 5.41;      // what that thread then waits more, with no other to take its turn
constexpr double scale_step = 48.6;      // a scheduler's time to get a slab's block scales for a step
constexpr double lone_warp = 2.37;  // factor on the time to widen or scale, for a warp that has its scheduler to itself
constexpr double widen_fp4 = 1.01;  // factor on the time to widen 4-bit integers, for 4-bit floats,
constexpr double widen_words = 0.514;     // and where lanes take whole words
constexpr double deep_queue = 0.153;      // share that few tokens' time grows by, with twice two blocks' stages
constexpr double epilogue_share = 0.388;  // share of an expression's time that ping-pong cannot hide
constexpr double unswapped = 0.0613;      // share that an expression's time grows by without swap
constexpr double shared_load = 4.4;       // fma: for a warp to load from shared memory,
constexpr double load_along_k = 2.27;     // and more for four k of a row, where plain FMA multiplies them
constexpr double lone_f64 = 1.26;         // fma: factor on f64's time, for a warp that has its scheduler to itself
constexpr double f64_step = 60.8;         // fma: for the tensor cores to wait between two stages

// At the power limit, a step takes these shares of its parts' times.
constexpr double math_power = 0.946;      // of the multiplies'
constexpr double shared_power = 0.0312;   // of shared memory's
constexpr double l2_power = 0.185;        // of the L2 cache's
constexpr double widen_power = 0.851;     // of the instructions that widen fp8
constexpr double cluster_power = 0.0337;  // share that it grows by for each doubling of the blocks that load together
constexpr double spared_power = 0.946;    // share of an idle unit's power that the others get

// The kernels that load into registers.
constexpr double block_start = 99.9;     // for a unit to start one block
constexpr double late_blocks = 104;      // once, if the blocks leave no room for those of the next kernel
constexpr double first_loads = 229;      // a block's wait for its first loads, when nothing queues,
constexpr double warp_step = 172;        // and for each further step
constexpr double warp_queueing = 0.403;  // share of the busy time of a unit and of memory that a block spends in queues
constexpr double l1_line = 0.26;         // for the L1 cache to look up one line
constexpr double l2_row = 0.219;         // more in the L2 cache for each 64 bytes of a K-major operand
constexpr double code_fetch = 1.1;       // to fetch a cycle's worth of instructions when they first run
constexpr double block_barrier = 304;    // direct: for the warps to meet in shared memory,
constexpr double warp_layer = 29.2;      // and more for each of them along K
constexpr double warp_mma = 14.8;        // direct: for a warp to issue one mma.sync
constexpr double thread_layer = 7.62;    // thin: for each thread along K, whose sums are added one after another
constexpr double sum_conflict = 13.2;    // thin: for each sum laid out in banks that its neighbours along K take
constexpr double own_column = 0.0591;    // thin: share that a thread's stores grow by for each of its columns
constexpr double single_store = 35.2;    // thin: for each element that a thread has to store by itself
constexpr double lagging_store = 10.8;   // thin: a scheduler's time for each sum, where lanes follow cache lines
constexpr double same_banks = 0.917;     // thin: look-ups more for a K-major A's row in the banks of its neighbour

}  // namespace gemmjit::nvidia::cost
