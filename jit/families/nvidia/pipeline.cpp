#include "jit/families/nvidia/pipeline.hpp"

#include <fmt/core.h>

#include "jit/families/nvidia/block.hpp"
#include "jit/render.hpp"

namespace gemmjit::nvidia {
namespace {

TensorMap map_of(std::optional<Role> operand, int element, Extent extent, int64_t pitch, int64_t matrix, int64_t batch,
                 const Swizzled& layout, int lines) {
  const auto size = [](int64_t value) { return static_cast<uint64_t>(value); };
  if (element == 16) {  // as TMA_PARTS in templates/nvidia/load/pipeline.cuh has it
    element /= 2;
    extent.rows *= 2;
  }
  return {.operand = operand,
          .element_bytes = element,
          .sizes = {size(extent.rows), size(extent.columns), size(matrix == 0 ? 1 : batch)},
          .strides = {size(pitch), size(matrix == 0 ? pitch : matrix)},
          .box = {static_cast<uint32_t>(layout.span / element), static_cast<uint32_t>(lines), 1},
          .swizzle = layout.span,
          .l2_promotion = pitch % 256 == 0 ? 256 : 128};
}

// As `Lines` in templates/nvidia/load/pipeline.cuh has it.
TensorMap clipped(TensorMap map) {
  constexpr uint64_t lines = kernel::CLIP_LINES;
  map.rank = 4;
  map.sizes = {map.sizes[0], lines, map.sizes[1] + 1, lines + 1};
  map.strides = {map.strides[0], map.strides[0], (uint64_t{1} << 63) / lines * 2 - map.strides[0]};
  map.box[3] = 1;
  return map;
}

// The bytes that the L2 cache fetches on a miss. Two cache lines at once suit memory, which pays in a long stream or
// where the next step takes the second. But many blocks that miss on the same line wait longer than one does.
int promotion_of(const Problem& p, const Side& side, const Swizzled& layout, const TensorMap& map) {
  constexpr uint64_t long_stream = 80 << 20;
  // AWQ's tiles are narrower than a cache line, so that even one line would hold up several blocks.
  if (side.rows_in_element > 1 && layout.span < 128) return 2 * layout.span;
  const bool is_taken_next = staged_k_major(p, side) && layout.panels == 1;
  const uint64_t bytes = map.sizes[0] * map.sizes[1] * map.sizes[2] * map.element_bytes * side.pieces;
  return is_taken_next || bytes > long_stream ? map.l2_promotion : 128;
}

TensorMap operand_map(const Problem& p, const Plan& plan, const Needs& needs, Role role) {
  const Side side = role == Role::b ? side_b(p, plan) : side_a(p, plan);
  const Swizzled layout = staged(p, plan, side);
  const int lines = requested_lines(p, plan, needs, side);
  const int64_t rows = side.rows / side.pieces / side.rows_in_element;
  const int64_t depth = ceil_div(p.k, side.k_in_element);
  const Extent extent = staged_k_major(p, side) ? Extent{depth, rows} : Extent{rows, depth};
  const int piece = role == Role::up ? 1 : 0;
  if (side.packed) {
    const Packed copy = packed(p, plan, side);
    TensorMap map = map_of(std::nullopt, side.bytes, extent, copy.pitch, side.operand.stride == 0 ? 0 : copy.matrix,
                           p.batch, layout, lines);
    map.offset = copy.offset + piece * copy.piece;
    map.l2_promotion = promotion_of(p, side, layout, map);
    return map;
  }
  // As `start_of` in templates/common/sizes.cuh has it.
  const int64_t pitch = side.operand.ld * side.bytes;
  const bool interleaves = side.pieces > 1 && p.gate == Gate::interleaved;
  TensorMap map = map_of(p[role].exists() ? role : Role::a, side.bytes, extent, interleaves ? 2 * pitch : pitch,
                         side.operand.stride * side.bytes, p.batch, layout, lines);
  map.l2_promotion = promotion_of(p, side, layout, map);
  if (!p[role].exists()) map.offset = interleaves ? pitch : rows * (side.k_major ? pitch : side.bytes);
  return map;
}

TensorMap chunk_map(const Problem& p, const Plan& plan, const Block& block, Role role) {
  const Operand& operand = p[role];
  const int bytes = size_of(operand.type);
  const Swizzled chunk = plan.swap != 0 ? swizzled(bytes, block.chunk_y, 64) : swizzled(bytes, 64, block.chunk_y);
  return map_of(role, bytes, extent_d(p), operand.ld * bytes, operand.stride * bytes, p.batch, chunk, chunk.outer);
}

bool is_multiplied(Role role) { return role == Role::a || role == Role::b || role == Role::up; }

// What templates/nvidia/load/staged_inputs.cuh brings.
std::vector<Role> staged_inputs(const Problem& p, const Block& block) {
  if (block.staged_chunks == 0) return {};
  const std::vector<Role> inputs = roles_where(
      p, [&](Role role) { return role >= Role::extra0 && p[role].span == Span::matrix && !is_written(p, role); });
  return inputs.empty() ? std::vector{Role::c} : inputs;
}

// The operands that have a tensor map, in the order of the kernel's parameters.
std::vector<Role> mapped(const Problem& p, const Plan& plan, const Block& block) {
  std::vector<Role> all = staged_inputs(p, block);
  for (const Role role : roles) {
    const bool is_loaded = is_multiplied(role) && (role != Role::up || pieces_of(p) > 1) &&
                           by_tma(role == Role::b ? side_b(p, plan) : side_a(p, plan));
    if (is_loaded || (block.chunk_y != 0 && use_of(p, role) == Use::stored)) all.push_back(role);
  }
  std::ranges::sort(all);
  return all;
}

bool has_long_stride(const Problem& p) {
  return std::ranges::any_of(roles, [&](Role role) {
    const Operand& operand = p[role];
    const int64_t longest = std::max({operand.ld, operand.inc, is_blocked(operand) ? 0 : operand.stride});
    return longest > 1 << 28 && (longest > int64_t{1} << 36 || is_ragged(p, role) || is_blocked(operand));
  });
}

}  // namespace

std::string_view pipeline_refusal(const Problem& p, const Target& target, const Plan& plan, const Needs& needs) {
  const Side x = side_x(p, plan);
  const Side y = side_y(p, plan);
  if (x.waves * y.waves * plan.waves_k * (1 + plan.ping_pong) > (needs.holds_chunks ? 4 : 3))
    return "a block has too many consumers";
  if (plan.waves_k > 1 && (!needs.holds_chunks || plan.ping_pong != 0 || plan.stages % plan.waves_k != 0))
    return "only wgmma has consumers along K, with as many stages each, and not in ping-pong";
  if (x.tile % (64 * x.waves * x.pieces) != 0 || y.tile % (8 * y.waves * y.pieces) != 0) {
    return "a consumer takes multiples of 64 by 8, of the gate and of the up if there are such";
  }
  if (plan.ping_pong != 0 && plan.split_k != 1) return "in ping-pong K is not split";
  // Plain operands' instructions stay in flight while a consumer waits for its next stage.
  if (plan.stages < 2 * (widens(p) || promotes(p) ? 1 : plan.waves_k))
    return "the pipeline needs two stages or more for each layer";
  for (const Side& side : {x, y}) {
    const int outer = staged(p, plan, side).outer;
    if (outer > 256) return "TMA loads up to 256 lines";
    if (side.sharers > 1 && (!by_tma(side) || outer % (8 * side.sharers) != 0))
      return "shared loads need TMA and a multiple of 8 lines for each block";
  }
  if (has_long_stride(p)) return "a stride is too long for TMA";
  const Block block = block_of(p, plan, needs);
  if (block.consumer_registers < block.needed_registers) return "the tile needs too many registers";
  if (block.shared_bytes > most_shared_bytes) return "the stages need too much shared memory";
  if (plan.ping_pong != 0 && block.staged_chunks != 0 && block.staged_chunks * (plan.stages - 1) < block.chunks) {
    return "in ping-pong a tile's inputs must leave a stage free";
  }
  return target.units < cluster_size(plan) ? "the cluster is larger than the card" : "";
}

Schedule pipeline_schedule(const Problem& p, const Target& target, const Plan& plan, const Needs& needs) {
  const Block block = block_of(p, plan, needs);
  const int64_t tiles = most_tiles(p, plan) * plan.split_k;
  const int size = cluster_size(plan);
  const int64_t dealt = sums_meet(plan) ? 1 : tiles_dealt(p, target, plan, block);
  const int64_t staying = int64_t{usable_units(target, plan, block.resident)} * block.resident / size * size;
  const int64_t blocks = dealt != 0 ? ceil_div(tiles, dealt * size) * size : std::min(tiles, staying);
  Launch launch{.grid = {static_cast<uint32_t>(blocks), 1, 1},
                .threads = static_cast<uint32_t>(block.threads),
                .shared_bytes = static_cast<uint32_t>(block.shared_bytes)};
  for (const Role role : mapped(p, plan, block)) {
    TensorMap map = is_multiplied(role) ? operand_map(p, plan, needs, role) : chunk_map(p, plan, block, role);
    map.rounds = is_multiplied(role) && in_tf32(plan);
    const bool clips = is_ragged(p, role) && (p.ragged == Ragged::k || role != Role::b);
    launch.maps.push_back(clips ? clipped(map) : map);
  }
  return surround(p, target, plan, std::move(launch));
}

std::string pipeline_definitions(const Problem& p, const Plan& plan, const Needs& needs) {
  const Block block = block_of(p, plan, needs);
  const std::vector<Role> maps = mapped(p, plan, block);
  std::string parameters;
  std::string addresses;
  int narrowest = 16;
  for (const Role role : roles) {
    const bool has_map = std::ranges::count(maps, role) != 0;
    if (has_map) parameters += fmt::format(", const __grid_constant__ TensorMap {}", name_of(role));
    addresses += has_map ? fmt::format("&{}, ", name_of(role)) : "nullptr, ";
    if (use_of(p, role) == Use::stored) narrowest = std::min(narrowest, size_of(p[role].type));
  }
  return common_definitions(plan, needs.converter_registers > 0, block.register_share, block.inbox) +
         fmt::format("constexpr int SCALE_RUN_X = {}, SCALE_RUN_Y = {}, SCALE_BYTES = {};\n",
                     scale_run(p, side_x(p, plan)), scale_run(p, side_y(p, plan)), scale_bytes(p, plan)) +
         operand_list("StagedOperands", staged_inputs(p, block)) +
         operand_list("HeldOperands", held_vectors(p, plan, needs, block)) +
         fmt::format(
             "constexpr int LOADER_REGISTERS = {}, CONVERTER_REGISTERS = {}, CONSUMER_REGISTERS = {};\n"
             "constexpr int STAGE_BYTES = {}, STORE_BYTES = {}, CHUNK_BYTES = {}, CHUNK_BUFFERS = {}, CHUNK_Y = {}, "
             "HELD_CHUNKS = {}, STAGED_CHUNKS = {};\n"
             "constexpr int COPY = {}, TEAMS = {}, TMA_ROWS = {};\nconstexpr bool HAS_LOADER = true, BY_COLUMNS = {}, "
             "ROLLED = {};\n"
             "#define GEMMJIT_MAP_PARAMETERS {}\n#define GEMMJIT_MAPS {}\n",
             block.loader_registers, needs.converter_registers, block.consumer_registers, block.stage_bytes,
             block.store_bytes, block.chunk_bytes, block.chunk_buffers, block.chunk_y, block.held_chunks,
             block.staged_chunks, plan.copy, 1 + plan.ping_pong, 16 / narrowest, block.by_columns, block.rolled,
             parameters, addresses);
}

std::string wgmma_definitions(int n, int grains, std::string_view form, bool x_in_registers,
                              std::string_view modifiers) {
  const char constraint = form.find("s32") == std::string_view::npos ? 'f' : 'r';
  std::vector<std::string> registers{""};  // up to each grain
  std::string operands;
  int next = 0;
  for (; next < n / 2; ++next) {
    if (next % (n / 2 / grains) == 0) registers.push_back(registers.back());
    registers.back() += fmt::format(",%{}", next);
    operands += fmt::format(",\"+{}\"(d[{}])", constraint, next);
  }
  const std::string x = x_in_registers ? fmt::format("{{%{},%{},%{},%{}}}", next, next + 1, next + 2, next + 3)
                                       : fmt::format("%{}", next);
  next += x_in_registers ? 4 : 1;
  std::string text = "#define GEMMJIT_WGMMAS(ENTRY)";
  for (int count = 1; count <= grains; ++count) {
    text += fmt::format(" \\\n  ENTRY({}, \"wgmma.mma_async.sync.aligned.m64n{}{} {{{}}}, {}, %{}, p{};\")", count,
                        n / grains * count, form, registers[count].substr(1), x, next, modifiers);
  }
  return fmt::format("{}\n#define GEMMJIT_WGMMA_ACCUMULATES \"%{}\"\n#define GEMMJIT_WGMMA_SUMS(d) {}\n", text,
                     next + 1, operands.substr(1));
}

}  // namespace gemmjit::nvidia
