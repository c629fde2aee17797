#include "jit/families/nvidia/block.hpp"

#include <numeric>

namespace gemmjit::nvidia {
namespace {

constexpr int large_chunk = 8192;  // bytes of an output that are stored at once
constexpr int small_chunk = 4096;  // where that makes room for another stage
constexpr int half_shared_bytes = 113 * 1024;

// The matrices of D's shape that the epilogue writes, and those that it reads beside C.
struct Matrices {
  int outputs = 0, output_bytes = 0;  // the bytes are those of one element of each, added up
  int inputs = 0, input_bytes = 0;
  int widest = 0, narrowest = 16;
  bool aligned = true;
  int other_registers = 0;  // for its vectors and reductions
};

Matrices matrices_of(const Problem& p, const Plan& plan) {
  Matrices all;
  const auto add = [&](const Operand& operand, bool written) {
    const int bytes = size_of(operand.type);
    (written ? all.outputs : all.inputs) += 1;
    (written ? all.output_bytes : all.input_bytes) += bytes;
    all.widest = std::max(all.widest, bytes);
    all.narrowest = std::min(all.narrowest, bytes);
    all.aligned = all.aligned && operand.align == 16;
  };
  add(p.d, true);
  if (!p.epilogue) return all;
  const Span for_y = plan.swap != 0 ? Span::row : Span::column;  // a lane has many rows of Y, and two of X
  for (const Operand& vector : {p.bias, p.scale_a, p.scale_b})
    all.other_registers += vector.span != for_y ? 0 : plan.ping_pong != 0 ? 24 : 16;
  for (size_t i = 0; i < most_extra_operands; ++i) {
    const Operand& operand = p[extra_role(i)];
    if (operand.span == Span::matrix) add(operand, i >= p.epilogue->inputs.size());
    if (operand.exists() && operand.span != Span::matrix) all.other_registers += operand.span == for_y ? 16 : 8;
  }
  return all;
}

int teams(const Plan& plan) { return (1 + plan.ping_pong) * plan.waves_k; }

int stage_bytes(const Problem& p, const Plan& plan, const Needs& needs) {
  const Side x = side_x(p, plan);
  const Side y = side_y(p, plan);
  const int y_bytes = std::max(staged(p, plan, y).bytes(), needs.y_bytes / y.pieces);
  return static_cast<int>(x.pieces * round_up(staged(p, plan, x).bytes(), 1024) + y.pieces * round_up(y_bytes, 1024));
}

// What a stage has beside its tiles.
int signal_bytes(const Problem& p, const Plan& plan) { return 3 * 8 + scale_bytes(p, plan); }

// The rows of Y that a consumer has, in D.
int wide_of(const Problem& p, const Plan& plan) {
  const Side y = side_y(p, plan);
  return y.tile / y.pieces / y.waves;
}

// Whether each consumer's rows of D start a multiple of 16 bytes into a column, in every matrix. In fp8 they may not.
bool starts_on_packets(const Problem& p, const Plan& plan, const Matrices& matrices) {
  return plan.swap == 0 || wide_of(p, plan) * matrices.narrowest % 16 == 0;
}

int chunk_y(const Problem& p, const Plan& plan, const Matrices& matrices, const Block& block) {
  const int wide = wide_of(p, plan);
  if (plan.split_k * plan.waves_k > 1 || !matrices.aligned || plan.by_columns != 0 || wide < 32 || neighbours_of(p) > 1)
    return 0;
  const auto power_of_two = [](int limit) { return static_cast<int>(std::bit_floor(static_cast<unsigned>(limit))); };
  const int in_stage = block.stage_bytes / (block.consumers * 64 * std::max(matrices.input_bytes, 1));
  const int widest = power_of_two(
      std::min({block.chunk_bytes / 64 / matrices.widest, 64, wide, matrices.inputs > 0 ? in_stage : wide}));
  if (widest * matrices.narrowest < 32 || !starts_on_packets(p, plan, matrices)) return 0;
  return plan.swap == 0 && wide % widest == 32 ? 32 : widest;
}

int column_bytes(const Problem& p, const Plan& plan) { return wide_of(p, plan) * size_of(p.d.type); }

// What a consumer needs to store unaligned columns in aligned packets; 0 if it does not.
int column_store_bytes(const Problem& p, const Plan& plan) {
  if ((p.d.align == 16 && plan.by_columns == 0) || !can_store_columns(p, plan)) return 0;
  return 32 * (column_bytes(p, plan) + 16);
}

int store_bytes(const Problem& p, const Plan& plan, int buffer_bytes) {
  return sums_meet(plan) ? 0 : static_cast<int>(round_up(std::max(buffer_bytes, column_store_bytes(p, plan)), 1024));
}

// For so many bytes of each element of a consumer's part of D.
int tile_registers(const Problem& p, const Plan& plan, int bytes) {
  return sums_per_thread(plan) / pieces_of(p) * bytes / 4;
}

// A consumer's, while it finishes a tile. In ping-pong it takes all of the tile's inputs at once.
int needed_registers(const Problem& p, const Plan& plan, const Needs& needs, const Matrices& matrices) {
  const int chunk = std::min(16, tile_registers(p, plan, matrices.widest));
  const int temporaries = matrices.inputs > 0 ? std::min(16, p.epilogue->instructions) : 0;
  const int inputs =
      plan.ping_pong != 0 ? tile_registers(p, plan, matrices.input_bytes) + temporaries : chunk * matrices.inputs;
  return needs.consumer_registers + (p.ragged == Ragged::n ? 8 : 0) + inputs + chunk * (matrices.outputs - 1) +
         matrices.other_registers;
}

// What a consumer has to hold things in while it multiplies, and what a chunk of D takes of that.
int spare_registers(const Problem& p, const Needs& needs, const Block& block) {
  return block.consumer_registers - needs.consumer_registers - (p.ragged == Ragged::n ? 12 : 0);
}
int chunk_registers(const Problem& p, const Block& block) { return block.chunk_y * size_of(p.d.type) / 8; }

// As many as the buffers cannot take at once, and the registers can.
int held_chunks(const Problem& p, const Plan& plan, const Needs& needs, const Matrices& matrices, const Block& block) {
  const bool alike =
      matrices.output_bytes == matrices.outputs * size_of(p.d.type) && matrices.widest == matrices.narrowest;
  if (!needs.holds_chunks || block.chunk_y == 0 || plan.ping_pong != 0 || !alike) return 0;
  constexpr int bookkeeping = 8;
  const int spare = spare_registers(p, needs, block) - bookkeeping - matrices.other_registers / 2;
  const int sends = block.chunks * matrices.outputs;
  return std::max(0, std::min(sends - (block.chunk_buffers - 1), spare / chunk_registers(p, block)));
}

bool is_rolled(const Problem& p, const Plan& plan, const Block& block) {
  constexpr int long_epilogue = 600;  // instructions for a thread
  return p.epilogue && plan.ping_pong != 0 && block.chunks > 1 && wide_of(p, plan) % block.chunk_y == 0 &&
         p.epilogue->instructions * sums_per_thread(plan) / pieces_of(p) > long_epilogue;
}

int staged_chunks(const Problem& p, const Plan& plan, const Matrices& matrices, const Block& block) {
  if (block.chunk_y == 0) return 0;
  const int bytes = matrices.inputs > 0 ? matrices.input_bytes : size_of(p.c.type);
  const int chunks = block.stage_bytes / (block.consumers * 64 * block.chunk_y * bytes);
  if (matrices.inputs > 0) return chunks;
  const bool has_registers =
      !block.rolled || block.needed_registers + tile_registers(p, plan, bytes) <= block.consumer_registers;
  const bool fits = plan.ping_pong == 0 || (has_registers && chunks * (plan.stages - 1) >= block.chunks);
  return fits && p.gate == Gate::none && p.c.align == 16 && bytes == size_of(p.d.type) ? chunks : 0;
}

// Leaves the consumers all the registers that the others can spare.
bool share_registers(Block& block, const Problem& p, const Plan& plan, const Needs& needs, int resident) {
  const int at_start = std::min(240, 65536 / (block.threads * resident) / 8 * 8);
  const int pool = at_start * (block.threads / warpgroup) - needs.converter_registers;
  block.consumer_registers = 0;
  if (at_start < needs.instruction_registers) return false;
  block.register_share = resident;
  // A loader that copies has more in flight with more registers, if the consumers keep some to spare. A tile of c64
  // that is not K-major takes so many of TMA's boxes that its loader needs more too.
  const int by_boxes = p.a.type == Type::c64 && !side_y(p, plan).k_major ? 56 : 40;
  const int wanted = !copies(p, plan) ? by_boxes : std::min(p.a.align, p.b.align) < 4 ? 72 : 56;
  const bool keeps_many_lines = p.gather == Gather::b && plan.tile_n > 128;
  const bool only_requests = !copies(p, plan) && p.ragged == Ragged::none && scale_bytes(p, plan) == 0;
  const int least = keeps_many_lines ? 56 : only_requests ? 24 : 40;
  for (int loader = std::min(wanted, at_start); loader >= least; loader -= 16) {
    block.loader_registers = loader;
    block.consumer_registers = std::min(240, (pool - loader) / (teams(plan) * block.consumers) / 8 * 8);
    if (block.consumer_registers >= block.needed_registers + (loader > std::max(least, 40) ? 16 : 0)) return true;
  }
  return false;
}

// Whether moving the large operand and D takes far longer than multiplying. If the small operand is rows by k, a 16-bit
// product does rows * k / (rows + k) flops for each byte, and the card could do 250. Dealing was measured not to pay
// with a k above 256, or with many rows of A beside a large B.
bool only_streams(const Problem& p) {
  if (p.k <= 64) return true;
  const int64_t rows = std::min(p.n, p.m * p.batch);
  return p.k <= 256 && rows * p.k < 124 * (rows + p.k) && (rows == p.n || rows <= 1024) && size_of(p.a.type) == 2 &&
         !p.epilogue;
}

}  // namespace

int sums_per_thread(const Plan& plan) { return plan.tile_m * plan.tile_n / (plan.waves_m * plan.waves_n * warpgroup); }

int widening_registers(const Problem& p, const Plan& plan) {
  const int slabs = slabs_of(side_x(p, plan));
  const int fragments = plan.tile_k % 128 == 0 && slabs == 1 && side_y(p, plan).tile <= 64 ? 32 : 16;
  const int depth = (plan.swap != 0 ? p.scale_b : p.scale_a).block.depth;
  if (depth == 0) return slabs * fragments + 16;
  const int ends = plan.mma_m != 0 ? plan.tile_n / 2 + 24 : slabs * fragments;
  if (plan.mma_m != 0 && p.a_format != WeightFormat::awq)
    return ends + slabs * ((p.zeros.exists() ? 2 : 1) * (4 + 3 * 64 / std::gcd(depth, 64)) + 8) + 4;
  const int loads = static_cast<int>(ceil_div(plan.tile_k, 2 * std::max(8, std::gcd(depth, plan.tile_k))));
  const int scales = p.g_idx.exists() || depth % 8 != 0 ? 24 : (2 * loads + 4) * (p.zeros.exists() ? 2 : 1);
  return ends + slabs * scales + 12;
}

int scale_run(const Problem& p, const Side& side) {
  const int block = promotes(p) ? (side.is_a ? p.scale_a : p.scale_b).block.rows : 0;
  if (block == 0) return 0;
  if (!side.is_a && (p.ragged == Ragged::n || side.gathered)) return 1;
  const int apart = side.is_a && p.gate == Gate::interleaved ? 2 : 1;
  const int run = std::gcd(block, side.tile / side.pieces * apart) / apart;
  return run != 0 && run % 8 == 0 && block % (run * apart) == 0 ? run : 1;
}

int shortest_scale_run(const Problem& p, const Side& side) {
  return side.is_a && p.gate == Gate::halves ? std::min(scale_run(p, side), 1) : scale_run(p, side);
}

int scale_bytes(const Problem& p, const Plan& plan) {
  int entries = 0;
  for (const Side& side : {side_a(p, plan), side_b(p, plan)}) {
    if (const int run = shortest_scale_run(p, side)) entries += side.tile / run;
  }
  return static_cast<int>(round_up(entries * ceil_div(plan.tile_k, 128) * 4, 8));
}

bool can_store_columns(const Problem& p, const Plan& plan) {
  if (plan.split_k * plan.waves_k != 1 || plan.swap == 0 || column_bytes(p, plan) > 512 || neighbours_of(p) > 1)
    return false;
  const Matrices matrices = matrices_of(p, plan);
  return matrices.outputs == 1 && matrices.inputs == 0 && starts_on_packets(p, plan, matrices);
}

Block block_of(const Problem& p, const Plan& plan, const Needs& needs) {
  const Matrices matrices = matrices_of(p, plan);
  Block block{.consumers = plan.waves_m * plan.waves_n,
              .stage_bytes = stage_bytes(p, plan, needs),
              .chunk_bytes = large_chunk,
              .by_columns = column_store_bytes(p, plan) != 0,
              .needed_registers = needed_registers(p, plan, needs, matrices)};
  const int storers = teams(plan) * block.consumers;
  block.threads = (storers + (needs.converter_registers > 0 ? 2 : 1)) * warpgroup;
  const auto shared_bytes = [&](int buffers) {
    const int pipeline = plan.stages * block.stage_bytes + storers * store_bytes(p, plan, buffers * block.chunk_bytes);
    return std::max(pipeline, sums_meet(plan) ? sums_bytes(p, plan) : 0) + plan.stages * signal_bytes(p, plan);
  };
  block.chunk_buffers = sums_meet(plan) ? 0 : 2;
  if (needs.holds_chunks && shared_bytes(block.chunk_buffers) > most_shared_bytes) block.chunk_bytes = small_chunk;
  block.chunk_y = chunk_y(p, plan, matrices, block);
  const bool two_fit = block.threads <= 3 * warpgroup && share_registers(block, p, plan, needs, 2);
  if (two_fit && shared_bytes(block.chunk_buffers) <= half_shared_bytes) {
    block.resident = 2;
  } else if (!two_fit || block.threads > 2 * warpgroup) {
    share_registers(block, p, plan, needs, 1);
  }
  // What the stages leave goes to the outputs, up to a whole tile, so that the consumers need not wait for their
  // stores.
  const int room = block.resident == 2 ? half_shared_bytes : most_shared_bytes;
  if (block.chunk_y != 0) {
    const Side x = side_x(p, plan);
    block.chunks = x.tile / x.pieces / 64 / x.waves * static_cast<int>(ceil_div(wide_of(p, plan), block.chunk_y));
    const int tile_bytes = tile_registers(p, plan, matrices.outputs * matrices.widest) * 4 * warpgroup;
    const int more = (room - shared_bytes(2)) / (storers * block.chunk_bytes);
    block.chunk_buffers += std::clamp(more, 0, (tile_bytes - 1) / block.chunk_bytes);
  }
  block.store_bytes = store_bytes(p, plan, block.chunk_buffers * block.chunk_bytes);
  block.shared_bytes = shared_bytes(block.chunk_buffers);
  if (const int inbox = inbox_bytes(p, plan); inbox != 0 && round_up(block.shared_bytes, 16) + inbox <= room) {
    block.inbox = static_cast<int>(round_up(block.shared_bytes, 16));
    block.shared_bytes = block.inbox + inbox;
  }
  if (block.by_columns) {
    const int buffer = column_store_bytes(p, plan);
    const int spare = (room - block.shared_bytes) / storers / 1024 * 1024;
    const int buffers = std::min((block.store_bytes + spare) / buffer, plan.tile_n / plan.waves_n / 32);
    const int more = std::max(0, static_cast<int>(round_up(buffers * buffer, 1024)) - block.store_bytes);
    block.store_bytes += more;
    block.shared_bytes += storers * more;
  }
  block.rolled = is_rolled(p, plan, block);
  block.staged_chunks = staged_chunks(p, plan, matrices, block);
  block.held_chunks = block.rolled ? 0 : held_chunks(p, plan, needs, matrices, block);
  return block;
}

std::vector<Role> held_vectors(const Problem& p, const Plan& plan, const Needs& needs, const Block& block) {
  if (!needs.holds_chunks || block.chunk_y == 0) return {};
  const Side x = side_x(p, plan);
  int spare = spare_registers(p, needs, block) - block.held_chunks * chunk_registers(p, block);
  return roles_where(p, [&](Role role) {
    const Operand& vector = p[role];
    const bool is_vector = (vector.span == Span::row || vector.span == Span::column) && size_of(vector.type) <= 4;
    if (!is_vector || is_written(p, role) || (p.gate != Gate::none && role < Role::extra0)) return false;
    const bool for_x = (vector.span == Span::row) == x.is_a;
    spare -= for_x ? 2 * slabs_of(x) / x.pieces : static_cast<int>(ceil_div(wide_of(p, plan), 32));
    return spare >= 0;
  });
}

Depths pipeline_depths(const Problem& p, const Plan& plan, const Needs& needs) {
  constexpr int most_stages = 16;
  const int bytes = stage_bytes(p, plan, needs);
  const auto fitting = [&](int room, int chunk_bytes) {
    const int others = teams(plan) * plan.waves_m * plan.waves_n * store_bytes(p, plan, 2 * chunk_bytes);
    return std::min(most_stages, (room - others - inbox_bytes(p, plan)) / (bytes + signal_bytes(p, plan)));
  };
  const int half = fitting(half_shared_bytes, large_chunk);
  int whole = fitting(most_shared_bytes, large_chunk);
  // Small chunks take twice the stores, which a tile with several outputs cannot hide.
  if (needs.holds_chunks && whole < 5 && matrices_of(p, plan).outputs == 1 && plan.split_k * plan.waves_k == 1 &&
      typical_k(p) > int64_t{8} * plan.tile_k)
    whole = fitting(most_shared_bytes, small_chunk);
  // With few tokens all comes from memory, which is slower when it is asked for too much at once.
  if (needs.holds_chunks && side_y(p, plan).tile <= 32 && teams(plan) * plan.waves_m * plan.waves_n > 2)
    whole = std::min(whole, std::max({half, 4, 2 * plan.waves_k}));
  Plan halved = plan;
  halved.stages = half / plan.waves_k * plan.waves_k;
  return {half >= 2 * plan.waves_k && block_of(p, halved, needs).resident == 2 ? halved.stages : 0,
          whole / plan.waves_k * plan.waves_k};
}

int64_t tiles_dealt(const Problem& p, const Target& target, const Plan& plan, const Block& block) {
  const int64_t long_run = (p.k <= 64 ? 900 : 1200) << 10;  // bytes for each compute unit
  if (!only_streams(p) || p.ragged != Ragged::none || plan.split_k > 1 || size_of(p.a.type) > 2 || plan.ping_pong != 0)
    return 0;
  // Clusters gain only where one tile spans the small operand.
  if (cluster_size(plan) > 1 && p.m > plan.tile_m && p.n > plan.tile_n) return 0;
  const Side large = p.n > p.m * p.batch ? side_b(p, plan) : side_a(p, plan);
  const int64_t tile_bytes = int64_t{plan.tile_m} * plan.tile_n * size_of(p.d.type) + large.tile * p.k * large.bytes;
  if (tile_count(p, plan) * tile_bytes < long_run * target.units) return 0;
  // A block that has its compute unit to itself has no other to hide its start.
  return ceil_div(block.resident == 1 ? 200'000 : 64'000, tile_bytes);
}

int requested_lines(const Problem& p, const Plan& plan, const Needs& needs, const Side& side) {
  const int outer = staged(p, plan, side).outer;
  if (!side.is_a && plan.grain != 0) return plan.grain;
  if (side.sharers > 1) return outer / side.sharers;
  return staged_k_major(p, side) && needs.converter_registers == 0
             ? static_cast<int>(std::min<int64_t>(outer, side.rows / side.pieces))
             : outer;
}

}  // namespace gemmjit::nvidia
