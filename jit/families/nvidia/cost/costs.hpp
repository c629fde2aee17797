// The fitted terms of the cost model: tools/fit_costs/fit.py writes their values. Each is in cycles, unless it says
// that it is bytes, a share or a factor. The rates of arithmetic and memory are the card's, from jit/cards.hpp.
#pragma once

namespace gemmjit::nvidia::cost {

// Launches, and adding up the parts of K.
constexpr double launch = 1520;           // from the end of one kernel until the next runs
constexpr double pack_launch = 3130;      // what a launch that packs adds, beyond moving its bytes
constexpr double reduce_launch = 1570;    // the same for one that adds partial sums,
constexpr double reduce_part = 10.3;      // and for each part of K that it adds
constexpr double partial_sums = 1.51;     // factor on the time that memory would take for the bytes of those parts
constexpr double inbox = 285;             // for a cluster that splits K to send its sums,
constexpr double cluster_barriers = 346;  // or to meet and to part, where it fetches them;
constexpr double swapped_sum = 0.0621;    // for each sum that wgmma lays out for it with swap,
constexpr double cluster_sum = 0.103;     // for each sum of its tile,
constexpr double crossing_sum = 0.306;    // and more for each that a block takes from another
constexpr double delivery = 145;  // a thread's store of sums from shared memory, for each piece that a run takes

// Memory, the L2 cache, and work that all families do.
constexpr double memory_latency = 659;    // from asking memory for a line to having it
constexpr double l2_latency = 299;        // the same from the L2 cache
constexpr double l2_request = 0.271;      // a unit's wait for a look-up or a sector, when all units ask at once,
constexpr double l2_straddle = 0.272;     // more for a tile's line that straddles two cache lines,
constexpr double l2_skewed_line = 0.995;  // more for one that starts within a sector,
constexpr double l2_short_line = 4.49;    // and more where TMA asks for a cache line in several short ones
constexpr double l2_for_a = 1.18;         // factor on these for A, where neighbouring blocks ask for different tiles
constexpr double reread = 0.391;          // share of an operand's time in memory that is added when many blocks read it
constexpr double cut_burst = 0.235;       // share of the unwanted bytes in a burst that cost memory time
constexpr double short_run = 0.0164;  // share that a K-major operand's time grows by if it is read 128 bytes at a time
constexpr double stored_again = 0.455;  // share of memory's time for bytes that TMA stores a second time
constexpr double cut_sector = 76.7;     // bytes that it costs to write a piece of a column that ends within a sector
constexpr double store_element = 4.05;  // for a thread to round one sum and pass it on
constexpr double convert = 2.03;        // for a thread to widen one fp8 element, or to split one f32 into bf16

// The persistent kernels: once in a call.
constexpr double pipeline_start = 134;    // until the first stage has arrived,
constexpr double warpgroup_start = 14.2;  // more for each of a block's warpgroups,
constexpr double late_start = 229;        // more if a block finds no room beside those of the kernel before,
constexpr double copy_start = 522;        // more if threads copy what TMA could load,
constexpr double wide_cluster = 296;      // more if over four blocks share their loads,
constexpr double cluster_wait = 2510;     // more if clusters that split K wait for others to leave,
constexpr double last_wave = 0.0387;      // and this share of a wave's time in memory, if the last leaves units idle.
constexpr double idle_units = 0.119;      // Early blocks spread unevenly: that adds this share if units are idle,
constexpr double crowded_units = 0.0186;  // and this if a unit has room for two of a cluster's blocks

// Their tiles and steps.
constexpr double tile_turn = 244;        // a consumer's pause between two tiles
constexpr double store_queue = 0.027;    // more for each byte of results with no buffer or registers to wait in
constexpr double stage_wait = 193;       // its shortest step: to wait for a stage, multiply, and release it
constexpr double copy_latency = 150;     // what a stage takes more to arrive if threads copy it,
constexpr double shared_latency = 72.9;  // and for each doubling of the blocks that have to release it
constexpr double stage_write = 0.562;    // for shared memory to take 128 bytes of a stage
constexpr double lone_consumer = 1.21;   // factor on the time to store, where one consumer has to do it alone
constexpr double lone_step = 15.1;       // what such a consumer's step takes more, if its block has the unit to itself
constexpr double two_tiles = 1.64;       // factor by which two tiles on a unit shorten the chain of waits
constexpr double multicast = 0.0859;     // share that a step grows by for each operand that a cluster loads together,
constexpr double busy_multicast = 0.0615;  // or this, where other instructions fill some of the wait
constexpr double idle_power = 0.125;       // share of the multiplies' time that idle units save, by leaving their power
constexpr double math_share = 0.423;       // share of the multiplies' time that fetching from the L2 cache cannot hide,
constexpr double issue_share = 0.963;      // of other instructions' time that the multiplies cannot hide,
constexpr double memory_share = 0.135;     // and of memory's time that a busy unit cannot hide
constexpr double pipeline_queueing = 0.182;  // share of memory's time that a block spends in its queues
constexpr double uneven_tiles = 0.282;       // what that time grows by, for the share of the tiles' rows past m
constexpr double tma_box = 3.2;              // TMA's time for a request,
constexpr double tma_line = 0.852;           // for each of its lines,
constexpr double tma_fill = 2.3;             // for a line that it fills with zeros in part,
constexpr double tma_empty = 6.05;           // and for one that it fills whole
constexpr double edge_tile = 0.0929;         // share of such lines in the last tile that a single wave waits for
constexpr double async_copy = 20.6;          // for the loader's threads to issue one cp.async each,
constexpr double register_copy = 197;        // and to copy 16 bytes each through registers
constexpr double converter = 19.7;           // bf16x3: for a thread of the converter to get through one element of Y,
constexpr double consumer_split = 14.3;  // and a scheduler's time for a consumer's thread to load and split one of X
constexpr double split_wait = 6.37;      // what that thread then waits more, with no other to take its turn
constexpr double scale_step = 61.4;      // a scheduler's time to get a slab's block scales for a step
constexpr double lone_warp = 1.98;  // factor on the time to widen or scale, for a warp that has its scheduler to itself
constexpr double widen_fp4 = 0.984;       // factor on the time to widen 4-bit integers, for 4-bit floats,
constexpr double widen_words = 0.495;     // and where lanes take whole words
constexpr double deep_queue = 0.16;       // share that few tokens' time grows by, with twice two blocks' stages
constexpr double epilogue_share = 0.298;  // share of an expression's time that ping-pong cannot hide
constexpr double unswapped = 0.14;        // share that an expression's time grows by without swap
constexpr double shared_load = 4.64;      // fma: for a warp to load from shared memory
constexpr double lone_f64 = 1.24;         // fma: factor on f64's time, for a warp that has its scheduler to itself
constexpr double f64_step = 68.8;         // fma: for the tensor cores to wait between two stages

// The kernels that load into registers.
constexpr double block_start = 108;      // for a unit to start one block
constexpr double late_blocks = 136;      // once, if the blocks leave no room for those of the next kernel
constexpr double first_loads = 225;      // a block's wait for its first loads, when nothing queues,
constexpr double warp_step = 146;        // and for each further step
constexpr double warp_queueing = 0.455;  // share of the busy time of a unit and of memory that a block spends in queues
constexpr double l1_line = 0.299;        // for the L1 cache to look up one line
constexpr double l2_row = 0.266;         // more in the L2 cache for each 64 bytes of a K-major operand
constexpr double code_fetch = 0.999;     // to fetch a cycle's worth of instructions when they first run
constexpr double block_barrier = 306;    // direct: for the warps to meet in shared memory,
constexpr double warp_layer = 19.7;      // and more for each of them along K
constexpr double warp_mma = 12.2;        // direct: for a warp to issue one mma.sync
constexpr double thread_layer = 6.06;    // thin: for each thread along K, whose sums are added one after another
constexpr double sum_conflict = 11.8;    // thin: for each sum laid out in banks that its neighbours along K take
constexpr double single_store = 27.2;    // thin: for each element that a thread has to store by itself

}  // namespace gemmjit::nvidia::cost
