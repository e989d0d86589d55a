// Asynchronous copies: cp.async, and the bulk and tensor copies. Each lands only when something waits for it.
#include "device/host/ptx/instructions/atomic.hpp"
#include "device/host/ptx/tensor_map.hpp"
#include "device/host/ptx/transfers.hpp"

namespace kiln::ptx {
namespace {

constexpr uint64_t bulk_alignment = 16;

/// Emits the statement if it commits or waits for groups, and gives whether it did.
bool emit_group_control(Decoder& d, AsyncGroups Warp::* groups) {
  const std::optional<size_t> kind = d.take_one("commit_group wait_group wait_all");
  if (!kind) return false;
  d.ignore("read");
  const int64_t newest = kind == 1 ? static_cast<int64_t>(d.immediate(0)) : 0;
  d.emit([=](Warp& warp, Lanes lanes) {
    for (const uint32_t lane : each(kind != 1 ? lanes : 0)) ++(warp.*groups).committed[lane];
    if (kind != 0) land_groups(warp, warp.*groups, lanes, newest);
  });
  return true;
}

/// An arrival at an mbarrier, once the thread's earlier copies have landed.
void emit_arrival_after_copies(Decoder& d) {
  d.require_one("arrive");
  d.type();
  const bool is_expected = d.take("noinc");
  d.emit([=, reference = d.reference(d.operand(0), d.take_window())](Warp& warp, Lanes lanes) {
    for (const uint32_t lane : each(lanes)) {
      MBarrier& barrier = mbarrier_at(warp, lane, warp.address(reference, lane));
      if (!is_expected) ++barrier.pending;
      barrier.copies.emplace_back([&warp, &barrier, lane, serial = warp.copies.started] {
        land_earlier(warp, warp.copies, lane_bit(lane), serial);
        barrier.count(1, 0, warp.grid.races ? warp.grid.races->release(warp, lane_bit(lane)) : nullptr);
      });
    }
    warp.block.cluster->has_progressed = true;
  });
}

void emit_thread_copy(Decoder& d) {
  d.require_one("ca cg");
  const bool has_policy = d.take("L2::cache_hint");
  d.ignore_cache_hints();
  const Reference to = d.reference(d.operand(0), d.take_window());
  const Reference from = d.reference(d.operand(1), d.take_window());
  const auto bytes = static_cast<uint32_t>(d.immediate(2));
  // The fourth operand is how many bytes to read, or a predicate that says to read none. The rest are zeroed.
  Operand size = d.operand_count() > (has_policy ? 4 : 3) ? d.operand(3) : number(bytes);
  if (size.kind == Operand::Kind::reg && size.bytes == 1) {
    size = d.derive([](uint32_t ignores, uint32_t all) { return all & ~ignores; }, {size, number(bytes)});
  }
  d.emit([=, sizes = d.source(size)](Warp& warp, Lanes lanes) {
    for (const uint32_t lane : each(lanes)) {
      const auto start = [&](const Transfer& transfer) {
        start_transfer(warp, lane, transfer);
        warp.copies.add(lane, warp.pc(), transfer);
      };
      const uint32_t read = warp.narrow[sizes][lane];
      if (read > bytes) warp.fault(lane, kiln::format("a copy of {} bytes is asked to read {},", bytes, read));
      const Place place = warp.place(lane, warp.address(to, lane), bytes, bytes, true);
      if (read > 0) start({place, warp.place(lane, warp.address(from, lane), read, bytes, false), read});
      if (read < bytes) start({place + read, {}, bytes - read});
    }
  });
}

/// The operands of a bulk copy, either of a run of bytes or of a tensor's box.
class BulkCopy {
 public:
  explicit BulkCopy(Decoder& d) : is_tensor_(d.take("tensor")) {
    d.ignore("1d 2d 3d 4d 5d tile");
    const Address to_window = d.take_window();
    to_ = d.reference(d.operand(0), to_window);
    from_ = d.reference(d.operand(1), d.take_window());
    loads = to_window == shared_window;
    if (is_tensor_) {
      for (const Operand& item : d.operand(loads ? 1 : 0).items) corner_.push_back(d.source(item));
      if (corner_.empty()) d.refuse();
    } else {
      bytes_ = d.source(d.operand(2));
    }
  }

  [[nodiscard]] size_t operand_count() const { return is_tensor_ ? 2 : 3; }
  [[nodiscard]] Address destination(const Warp& warp, uint32_t lane) const { return warp.address(to_, lane); }

  [[nodiscard]] std::vector<Transfer> transfers(Warp& warp, uint32_t lane, Address to) const {
    const Address from = warp.address(from_, lane);
    if (is_tensor_) {
      Box box{.map = loads ? from : to, .shared = loads ? to : from};
      for (const Slot slot : corner_) box.corner.push_back(static_cast<int32_t>(warp.narrow[slot][lane]));
      return box_transfers(warp, lane, box, loads);
    }
    const uint32_t bytes = warp.narrow[bytes_][lane];
    if (bytes % bulk_alignment != 0)
      warp.fault(lane, kiln::format("a bulk copy has {} bytes, which is not a multiple of 16,", bytes));
    if (bytes == 0) return {};
    return {{warp.place(lane, to, bytes, bulk_alignment, true), warp.place(lane, from, bytes, bulk_alignment, false),
             bytes}};
  }

  bool loads = false;

 private:
  bool is_tensor_;
  Reference to_;
  Reference from_;
  Slot bytes_ = no_slot;
  std::vector<Slot> corner_;
};

void emit_bulk_load(Decoder& d, const BulkCopy& copy) {
  d.require_one("mbarrier::complete_tx::bytes");
  const Reference barrier = d.reference(d.operand(copy.operand_count()), shared_window);
  const Slot blocks = d.take("multicast::cluster") ? d.source(d.operand(copy.operand_count() + 1)) : no_slot;
  d.emit([=](Warp& warp, Lanes lanes) {
    for (const uint32_t lane : each(lanes)) {
      const Address to = copy.destination(warp, lane);
      const Address counter = warp.address(barrier, lane);
      if (blocks == no_slot) start_counted(warp, lane, copy.transfers(warp, lane, to), counter);
      for (const uint32_t rank : each(blocks == no_slot ? 0 : warp.narrow[blocks][lane] & 0xffff)) {
        start_counted(warp, lane, copy.transfers(warp, lane, map_to_rank(to, rank)), map_to_rank(counter, rank));
      }
    }
  });
}

void emit_bulk_store(Decoder& d, const BulkCopy& copy) {
  d.require_one("bulk_group");
  d.emit([=](Warp& warp, Lanes lanes) {
    for (const uint32_t lane : each(lanes)) {
      for (const Transfer& transfer : copy.transfers(warp, lane, copy.destination(warp, lane))) {
        start_transfer(warp, lane, transfer);
        warp.bulk_stores.add(lane, warp.pc(), transfer);
      }
    }
  });
}

/// Kiln's names for the types that a tensor can be reduced in are PTX's, but for the signed integers.
Type reduced_type(Warp& warp, uint32_t lane, Address map) {
  std::string name(name_of(element_dtype(warp, lane, map)));
  if (name[0] == 'i') name[0] = 's';
  const std::optional<Type> type = find_type(name);
  if (!type || type->bytes() < 2) warp.fault(lane, "a tensor of this dtype cannot be reduced into,");
  return *type;
}

void reduce_into(Warp& warp, const Access& access, const Update& update, const Transfer& transfer) {
  for (uint32_t at = 0; at + update.bytes <= transfer.bytes; at += update.bytes) {
    uint64_t value = 0;
    warp.read(access, transfer.from + at, &value, update.bytes);
    update.apply(warp, access, transfer.to + at, value);
  }
}

void emit_bulk_reduction(Decoder& d, const BulkCopy& copy) {
  d.require_one("bulk_group");
  d.ignore("noftz");
  const size_t operation = d.require_one(update_names);
  const std::optional<Type> type = d.take_type();
  if (type && type->bytes() < 2) d.refuse();
  d.emit([=](Warp& warp, Lanes lanes) {
    for (const uint32_t lane : each(lanes)) {
      const Address to = copy.destination(warp, lane);
      const Update update = make_update(operation, type ? *type : reduced_type(warp, lane, to));
      auto finish = [&warp, update, access = warp.access(lane), parts = copy.transfers(warp, lane, to)] {
        for (const Transfer& part : parts) reduce_into(warp, access, update, part);
      };
      warp.bulk_stores.add(lane, warp.pc(), {}, std::move(finish));
    }
  });
}

void decode_copy(Decoder& d) {
  d.require_one("async");
  const bool is_bulk = d.take("bulk");
  if (emit_group_control(d, is_bulk ? &Warp::bulk_stores : &Warp::copies)) return;
  if (!is_bulk) return d.take("mbarrier") ? emit_arrival_after_copies(d) : emit_thread_copy(d);
  if (d.take("prefetch")) return d.ignore_all();
  d.ignore_cache_hints();
  const BulkCopy copy(d);
  if (d.take("reduce")) return emit_bulk_reduction(d, copy);
  copy.loads ? emit_bulk_load(d, copy) : emit_bulk_store(d, copy);
}

}  // namespace

void add_copy_instructions(InstructionTable& table) { table["cp"] = decode_copy; }

}  // namespace kiln::ptx
