// Asynchronous copies: cp.async and st.async by single threads, and TMA's bulk copies of bytes and of tensors' boxes.
#include <cstring>

#include "simulator/nvidia/ptx_executor.hpp"
#include "simulator/nvidia/tensor_map.hpp"

namespace gemmjit::simulator {
namespace {

Action copy(Decoder& d) {
  const bool bypasses = d.expect({"ca", "cg"}) == "cg";
  d.expect({"shared", "shared::cta"});
  d.expect({"global"});
  const bool has_policy = take_cache_hints(d);
  const Location to = d.location();
  const Location from = d.location();
  const Slot size = d.value();
  const Predicate ignores = d.at_predicate() ? d.predicate() : Predicate{d.constant(0)};
  std::vector<Slot> rest;
  while (d.has_operand()) rest.push_back(d.value());
  if (rest.size() > (has_policy ? 2 : 1)) throw BadPtx("it has too many operands");
  return [=, count = rest.size() > (has_policy ? 1 : 0) ? rest[0] : size](Thread& t) {
    const uint32_t bytes = t.word(size);
    const uint32_t valid = t.holds(ignores) ? 0 : t.word(count);
    t.require(bytes == 16 || (!bypasses && (bytes == 4 || bytes == 8)),
              "copies a count of bytes that this instruction does not take");
    t.require(valid <= bytes, "reads more bytes than it copies");
    const SharedPlace place = t.shared(Space::shared, to, bytes);
    if (valid != 0) t.require_aligned(t.address(from), bytes);
    const char* source = valid != 0 ? t.gpu.use_global(t.lane, t.address(from), valid, GlobalMemory::read) : nullptr;
    t.gpu.write_shared(t.lane, *place.owner, place.offset, bytes, in_flight);
    t.gpu.of(t.lane).copies.push({place, source, bytes, valid});
  };
}

Action commit_copies(Decoder& /*d*/) {
  return [](Thread& t) { t.gpu.of(t.lane).copies.commit(); };
}

Action wait_for_copies(Decoder& d) {
  return [left = d.value()](Thread& t) { t.gpu.land_copies(t.lane, t.gpu.of(t.lane).copies.due(t[left])); };
}

Action wait_for_all_copies(Decoder& /*d*/) {
  return [](Thread& t) { t.gpu.land_copies(t.lane, t.gpu.of(t.lane).copies.issued()); };
}

Rows plain_rows(const Thread& t, const Location& at, uint32_t bytes) {
  t.require_aligned(t.address(at), 16);
  t.require(bytes % 16 == 0 && bytes != 0, "copies a count of bytes that is no multiple of 16");
  return {.rows = {{reinterpret_cast<char*>(t.address(at)), 0, bytes}}, .row_bytes = bytes};
}

Rows box_rows(const Thread& t, const Location& at, bool stores) {
  const Address address = t.address(at);
  t.require_aligned(address, 64);
  if (!t.gpu.is_on_stack(address)) t.gpu.use_global(t.lane, address, 128, GlobalMemory::read);
  const auto& map = *reinterpret_cast<const TensorMap*>(address);
  t.require(map.mark == TensorMap::encoded, "gives a tensor map that the driver did not encode");
  t.require(map.rank == at.coordinates.size(), "gives a tensor map of another rank than the instruction's");
  std::array<int64_t, 5> origin{};
  for (size_t axis = 0; axis < map.rank; ++axis) origin[axis] = static_cast<int32_t>(t[at.coordinates[axis]]);
  t.require(!stores || std::ranges::min(origin) >= 0, "stores a box at a negative coordinate");
  const int64_t start = origin[0] * map.strides[0];
  t.require(start % 16 == 0, "gives a box that starts at no multiple of 16 bytes");

  Rows box{.row_bytes = static_cast<uint32_t>(map.box[0] * map.strides[0]),
           .swizzle_bytes = map.swizzle_bytes,
           .rounds = map.rounds};
  t.require(!stores || !map.rounds, "stores through a map of TF32, which is not simulated");
  t.require(map.swizzle_bytes == 0 || box.row_bytes == map.swizzle_bytes,
            "gives a box narrower than its swizzle, which is not simulated");
  // The manual does not say so, but a store writes whole pieces of 16 bytes, even where the last ends past the tensor.
  const int64_t length = stores ? (map.sizes[0] * map.strides[0] + 15) / 16 * 16 : map.sizes[0] * map.strides[0];
  const int64_t first = std::clamp<int64_t>(-start, 0, box.row_bytes);
  const int64_t end = std::clamp<int64_t>(length - start, first, box.row_bytes);
  box.rows.resize(size_t{map.box[1]} * map.box[2] * map.box[3] * map.box[4]);
  for (size_t row = 0; row < box.rows.size(); ++row) {
    auto offset = static_cast<uint64_t>(start + first);  // it may wrap round
    bool inside = true;
    for (size_t axis = 1, rest = row; axis < map.rank; rest /= map.box[axis++]) {
      const int64_t index = origin[axis] + static_cast<int64_t>(rest % map.box[axis]);
      inside = inside && index >= 0 && index < map.sizes[axis];
      if (inside) offset += static_cast<uint64_t>(index) * static_cast<uint64_t>(map.strides[axis]);
    }
    if (inside)
      box.rows[row] = {map.base + static_cast<int64_t>(offset), static_cast<uint32_t>(first),
                       static_cast<uint32_t>(end - first)};
  }
  return box;
}

void check_rows(const Thread& t, const Rows& box, GlobalMemory::Use use) {
  for (const Rows::Row& row : box.rows) {
    if (row.bytes != 0) t.gpu.use_global(t.lane, reinterpret_cast<Address>(row.global), row.bytes, use);
  }
}

// The manual does not say how. Others have measured this on an H100: to the nearest, and on a tie to the even one.
void round_to_tf32(std::vector<char>& data) {
  constexpr uint32_t exponent = 0x7f800000;
  constexpr uint32_t unused = 0x1fff;
  for (size_t at = 0; at < data.size(); at += 4) {
    uint32_t bits = 0;
    std::memcpy(&bits, &data[at], 4);
    if ((bits & exponent) != exponent) bits = (bits + unused / 2 + (bits >> 13 & 1)) & ~unused;
    std::memcpy(&data[at], &bits, 4);
  }
}

// `land()` writes the bytes, when the mbarrier is waited for.
template <typename Land>
void start_write(const Thread& t, SharedPlace to, uint32_t bytes, uint32_t barrier_offset, const Land& land) {
  Mbarrier& barrier = t.gpu.mbarrier_at(t.lane, {to.owner, barrier_offset});
  t.gpu.write_shared(t.lane, *to.owner, to.offset, bytes, in_flight);
  ++barrier.bulk_copies;
  barrier.landings.emplace_back([&gpu = t.gpu, &lane = t.lane, &barrier, to, bytes, land] {
    land();
    const Time now = Executor::tick();
    to.owner->races->land(to.offset, bytes, {now, copy_engine});
    barrier.arrivals[copy_engine].seen = now;
    --barrier.bulk_copies;
    gpu.signal(lane, barrier, 0, bytes);
  });
}

void start_load(const Thread& t, const Rows& from, SharedPlace to, uint32_t barrier_offset) {
  start_write(t, to, from.bytes(), barrier_offset, [&gpu = t.gpu, from, to] {
    std::vector<char> data(from.bytes());
    for (size_t i = 0; i < from.rows.size(); ++i)
      std::copy_n(from.rows[i].global, from.rows[i].bytes, &data[i * from.row_bytes] + from.rows[i].first);
    if (from.rounds) round_to_tf32(data);
    for (uint32_t at = 0; at < data.size(); at += 16)
      std::memcpy(gpu.shared_at(*to.owner, swizzled(to.offset + at, from.swizzle_bytes)), &data[at], 16);
  });
}

// Four words from registers, to any workgroup of the cluster.
Action send(Decoder& d) {
  d.take("weak");
  for (const std::string_view modifier : {"shared::cluster", "mbarrier::complete_tx::bytes", "v4"})
    d.expect({modifier});
  d.type({"b32", "u32", "s32", "f32"});
  const Location to = d.location();
  const std::vector<Slot> registers = d.values(4);
  return [=, signal = d.location()](Thread& t) {
    const SharedPlace place = t.shared(Space::cluster, to, 16);
    const SharedPlace barrier = t.shared(Space::cluster, signal, 8);
    t.require(place.owner == barrier.owner, "gives an mbarrier in another workgroup than the store's destination");
    std::array<uint32_t, 4> words{};
    std::ranges::transform(registers, words.begin(), [&](Slot slot) { return t.word(slot); });
    start_write(t, place, sizeof words, barrier.offset, [&gpu = t.gpu, place, words] {
      std::memcpy(gpu.shared_at(*place.owner, place.offset), words.data(), sizeof words);
    });
  };
}

// `rows_of(thread, location)` gives the side in global memory.
template <typename RowsOf>
Action bulk_load(Decoder& d, const Location& to, const Location& from, uint32_t alignment, RowsOf rows_of) {
  const Space space = d.expect({"shared::cluster", "shared::cta"}) == "shared::cta" ? Space::shared : Space::cluster;
  const bool multicasts = d.take("multicast::cluster");
  const Location signal = d.location();
  return [=, mask = multicasts ? d.value() : 0](Thread& t) {
    const SharedPlace place = t.shared(space, to, alignment);
    const SharedPlace barrier = t.shared(space, signal, 8);
    t.require(place.owner == barrier.owner, "gives an mbarrier in another workgroup than the copy's destination");
    const Rows rows = rows_of(t, from);
    check_rows(t, rows, GlobalMemory::read);
    const std::span<Workgroup> cluster = t.gpu.workgroups();
    const uint32_t receivers = multicasts ? static_cast<uint16_t>(t[mask]) : 1U << place.owner->rank;
    t.require(receivers != 0 && receivers >> cluster.size() == 0,
              "multicasts to no workgroup, or to one outside its cluster");
    for (Workgroup& receiver : cluster) {
      if ((receivers >> receiver.rank & 1) != 0) start_load(t, rows, {&receiver, place.offset}, barrier.offset);
    }
  };
}

template <typename RowsOf>
Action bulk_store(Decoder& d, const Location& to, const Location& from, uint32_t alignment, RowsOf rows_of) {
  d.expect({"shared::cta"});
  return [=](Thread& t) {
    BulkStore store{t.shared(Space::shared, from, alignment), rows_of(t, to), Executor::tick()};
    check_rows(t, store.to, GlobalMemory::write);
    t.gpu.read_shared(t.lane, t.gpu.actor(t.lane, store.issued), *store.from.owner, store.from.offset,
                      store.to.bytes());
    t.gpu.of(t.lane).stores.push(std::move(store));
  };
}

template <bool of_tensor>
Action bulk_copy(Decoder& d) {
  const bool stores = d.expect({"bulk_group", "mbarrier::complete_tx::bytes"}) == "bulk_group";
  d.expect({"global"});
  const bool has_policy = d.take("L2::cache_hint");
  const Location to = d.location();
  const Location from = d.location();
  const size_t rank = of_tensor ? d.expect({"1d", "2d", "3d", "4d", "5d"})[0] - '0' : 0;
  if (of_tensor) d.take("tile");
  if ((stores ? to : from).coordinates.size() != rank) throw BadPtx("it needs a coordinate for each dimension");
  const auto rows_of = [stores, size = of_tensor ? 0 : d.value()](const Thread& t, const Location& at) {
    return of_tensor ? box_rows(t, at, stores) : plain_rows(t, at, t.word(size));
  };
  const uint32_t alignment = of_tensor ? 128 : 16;
  Action action = stores ? bulk_store(d, to, from, alignment, rows_of) : bulk_load(d, to, from, alignment, rows_of);
  if (has_policy) d.value();
  return action;
}

// It touches nothing that a thread can see.
Action bulk_prefetch(Decoder& d) {
  if (d.take("tensor")) d.expect({"1d", "2d", "3d", "4d", "5d"});
  d.expect({"L2"});
  d.expect({"global"});
  d.take("tile");
  d.take("L2::cache_hint");
  d.location();
  while (d.has_operand()) d.value();
  return [](Thread&) {};
}

Action commit_stores(Decoder& /*d*/) {
  return [](Thread& t) { t.gpu.of(t.lane).stores.commit(); };
}

void read_for(const Thread& t, BulkStore& store) {
  const auto [owner, offset] = store.from;
  t.gpu.read_shared(t.lane, t.gpu.actor(t.lane, store.issued), *owner, offset, store.to.bytes());
  store.data.resize(store.to.bytes());
  for (uint32_t at = 0; at < store.data.size(); at += 16)
    std::memcpy(&store.data[at], t.gpu.shared_at(*owner, swizzled(offset + at, store.to.swizzle_bytes)), 16);
}

Action wait_for_stores(Decoder& d) {
  return [only_reads = d.take("read"), left = d.value()](Thread& t) {
    Groups<BulkStore>& stores = t.gpu.of(t.lane).stores;
    const size_t end = stores.due(t[left]);
    for (BulkStore& store : stores.pending_before(end)) {
      if (store.data.empty()) read_for(t, store);
      if (!only_reads) store.write();
    }
    if (!only_reads) stores.drop_before(end);
  };
}

}  // namespace

void PtxExecutor::land_copies(const Lane& lane, size_t end) {
  Groups<Copy>& copies = of(lane).copies;
  for (const Copy& each : copies.pending_before(end)) {
    char* const to = shared_at(*each.to.owner, each.to.offset);
    std::fill(std::copy_n(each.from, each.valid, to), to + each.bytes, 0);
    each.to.owner->races->land(each.to.offset, each.bytes, actor(lane).mark);
  }
  copies.drop_before(end);
}

std::span<const Opcode> copy_opcodes() {
  static constexpr Opcode opcodes[]{
      {"cp.async", 80, copy},
      {"cp.async.commit_group", 80, commit_copies},
      {"cp.async.wait_group", 80, wait_for_copies},
      {"cp.async.wait_all", 80, wait_for_all_copies},
      {"st.async", 90, send},
      {"cp.async.bulk", 90, bulk_copy<false>},
      {"cp.async.bulk.tensor", 90, bulk_copy<true>},
      {"cp.async.bulk.prefetch", 90, bulk_prefetch},
      {"cp.async.bulk.commit_group", 90, commit_stores},
      {"cp.async.bulk.wait_group", 90, wait_for_stores},
  };
  return opcodes;
}

}  // namespace gemmjit::simulator
