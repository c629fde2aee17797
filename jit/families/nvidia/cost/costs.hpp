// The fitted terms of the cost model: tools/fit_costs/fit.py writes their values. Each is in cycles, unless it says
// that it is bytes, a share or a factor. The rates of arithmetic and memory are the card's, from jit/cards.hpp.
#pragma once

namespace gemmjit::nvidia::cost {

// Launches, and adding up the parts of K.
constexpr double launch = 1680;           // from the end of one kernel until the next runs
constexpr double pack_launch = 2790;      // what a launch that packs adds, beyond moving its bytes
constexpr double reduce_launch = 1440;    // the same for one that adds partial sums,
constexpr double reduce_part = 12.2;      // and for each part of K that it adds
constexpr double cluster_barriers = 518;  // for a cluster that splits K to meet and to part,
constexpr double cluster_sum = 0.237;     // and for each sum of its tile to cross the cluster
constexpr double delivery = 161;  // a thread's store of sums from shared memory, for each piece that a run takes

// Memory, the L2 cache, and work that all families do.
constexpr double memory_latency = 619;   // from asking memory for a line to having it
constexpr double l2_latency = 232;       // the same from the L2 cache
constexpr double l2_request = 0.289;     // a unit's wait for a look-up or a sector, when all units ask at once,
constexpr double l2_skewed_line = 1.08;  // and more for a tile's line that starts within a sector
constexpr double reread = 0.327;         // share of an operand's time in memory that is added when many blocks read it
constexpr double cut_burst = 0.157;      // share of the unwanted bytes in a burst that cost memory time
constexpr double cut_sector = 82.2;      // bytes that it costs to write a piece of a column that ends within a sector
constexpr double store_element = 3.68;   // for a thread to round one sum and pass it on
constexpr double convert = 2.09;         // for a thread to widen one fp8 element, or to split one f32 into bf16

// The persistent kernels: once in a call.
constexpr double pipeline_start = 587;  // until the first stage has arrived,
constexpr double late_start = 508;      // more if a block finds no room beside those of the kernel before,
constexpr double copy_start = 497;      // more if threads copy what TMA could load,
constexpr double cluster_wait = 1120;   // and more if clusters that split K wait for others to leave

// Their tiles and steps.
constexpr double tile_turn = 245;       // a consumer's pause between two tiles
constexpr double stage_wait = 165;      // its shortest step: to wait for a stage, multiply, and release it
constexpr double lone_consumer = 1.52;  // factor on the time to store, where one consumer has to do it alone
constexpr double two_tiles = 1.59;      // factor by which two tiles on a unit shorten the chain of waits
constexpr double multicast = 0.0897;    // share that a step grows by for each operand that a cluster loads together
constexpr double math_share = 0.516;    // share of the multiplies' time that fetching from the L2 cache cannot hide,
constexpr double issue_share = 0.67;    // of other instructions' time that the multiplies cannot hide,
constexpr double memory_share = 0.211;  // and of memory's time that a busy unit cannot hide
constexpr double pipeline_queueing = 0.262;  // share of memory's time that a block spends in its queues
constexpr double tma_request = 0.14;         // TMA's time for a look-up or a sector,
constexpr double tma_fill = 3.2;             // and for a line that it fills with zeros, in whole or part
constexpr double async_copy = 28.3;          // for the loader's threads to issue one cp.async each,
constexpr double register_copy = 228;        // and to copy 16 bytes each through registers
constexpr double converter = 31.8;           // bf16x3: for a thread of the converter to get through one element of Y,
constexpr double consumer_split = 18.3;  // and a scheduler's time for a consumer's thread to load and split one of X
constexpr double scale_step = 83.4;      // a scheduler's time to get a slab's block scales for a step
constexpr double lone_warp = 1.18;  // factor on the time to widen or scale, for a warp that has its scheduler to itself
constexpr double widen_fp4 = 1.31;  // factor on the time to widen 4-bit integers, for 4-bit floats,
constexpr double widen_words = 0.84;      // and where lanes take whole words
constexpr double widening_start = 1440;   // with block scales: a late start, if the block has its unit to itself
constexpr double layer_sum = 0.0566;      // for each sum of each layer along K, where those meet
constexpr double epilogue_share = 0.392;  // share of an expression's time that ping-pong cannot hide
constexpr double shared_load = 5.25;      // fma: for a warp to load from shared memory
constexpr double complex_slab = 128;      // fma: to part a slab of c64 for a step; a guess, with no timings to fit

// The kernels that load into registers.
constexpr double block_start = 84.2;     // for a unit to start one block
constexpr double late_blocks = 147;      // once, if the blocks leave no room for those of the next kernel
constexpr double first_loads = 436;      // a block's wait for its first loads, when nothing queues,
constexpr double warp_step = 144;        // and for each further step
constexpr double warp_queueing = 0.452;  // share of the busy time of a unit and of memory that a block spends in queues
constexpr double l1_line = 0.294;        // for the L1 cache to look up one line
constexpr double code_fetch = 1.77;      // to fetch a cycle's worth of instructions when they first run
constexpr double block_barrier = 546;    // direct: for the warps to meet in shared memory
constexpr double warp_mma = 12.8;        // direct: for a warp to issue one mma.sync
constexpr double single_store = 26.8;    // thin: for each element that a thread has to store by itself

}  // namespace gemmjit::nvidia::cost
