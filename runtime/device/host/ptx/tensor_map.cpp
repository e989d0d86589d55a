#include "device/host/ptx/tensor_map.hpp"

#include <cstring>

namespace kiln::ptx {
namespace {

constexpr size_t most_axes = 5;
constexpr uint32_t map_mark = 0x70616d6b;
constexpr uint64_t map_alignment = 64;
constexpr uint64_t box_alignment = 128;
/// A swizzle moves pieces of this size.
constexpr int64_t piece_bytes = 16;
/// What an H100 fills with in place of zero.
constexpr uint64_t nan_fill = 0x7ff7'7ff7'7ff7'7ff7;

struct EncodedMap {
  Address address;
  std::array<uint64_t, most_axes> strides;  ///< in bytes
  std::array<int64_t, most_axes> extents;
  std::array<uint16_t, most_axes> box;
  std::array<uint8_t, most_axes> steps;
  uint8_t rank;
  uint8_t swizzle;
  uint8_t interleave;
  uint8_t fills_with_nan;
  DType dtype;
  uint32_t mark;
};
static_assert(sizeof(EncodedMap) <= tensor_map_bytes);

EncodedMap read_map(Warp& warp, uint32_t lane, Address address) {
  EncodedMap map{};
  std::memcpy(&map, warp.place(lane, address, tensor_map_bytes, map_alignment, false).data, sizeof map);
  const auto is_sound = [&](size_t axis) { return map.steps[axis] > 0 && map.box[axis] <= 256; };
  bool is_map = map.mark == map_mark && map.rank <= most_axes && static_cast<size_t>(map.dtype) < dtype_table().size();
  for (size_t axis = 0; is_map && axis < map.rank; ++axis) is_map = is_sound(axis);
  if (!is_map) warp.fault(lane, "a tensor copy is given something that is not a tensor map,");
  if (map.interleave != 0)
    warp.fault(lane, "the host device cannot emulate an interleaved tensor map,", Status::unsupported);
  return map;
}

/// Gives the transfers of a box a row at a time.
class BoxWalk {
 public:
  BoxWalk(Warp& warp, uint32_t lane, const Box& box, bool loads)
      : warp_(warp), lane_(lane), box_(box), loads_(loads), map_(read_map(warp, lane, box.map)), shared_(box.shared) {
    if (map_.rank != box.corner.size()) {
      warp.fault(lane, kiln::format("a tensor copy has {} coordinates, and its map has {} axes,", box.corner.size(),
                                    map_.rank));
    }
    warp.place(lane, box.shared, piece_bytes, box_alignment, loads);
    walk(map_.rank - 1, map_.address, true);
  }

  std::vector<Transfer> transfers;

 private:
  void walk(size_t axis, Address start, bool is_inside) {
    if (axis == 0) return add_row(start, is_inside);
    for (int64_t i = 0; i < map_.box[axis]; i += map_.steps[axis]) {
      const int64_t at = box_.corner[axis] + i;
      walk(axis - 1, start + at * map_.strides[axis], is_inside && at >= 0 && at < map_.extents[axis]);
    }
  }

  void add_row(Address row, bool is_inside) {
    const int64_t element = size_of(map_.dtype);
    const int64_t bytes = map_.box[0] * element;
    const int64_t corner = box_.corner[0] * element;
    // The part of the row that is in the tensor.
    const int64_t first = is_inside ? std::clamp<int64_t>(-corner, 0, bytes) : 0;
    const int64_t last = is_inside ? std::clamp<int64_t>(map_.extents[0] * element - corner, first, bytes) : 0;
    const Place global = first < last ? warp_.place(lane_, row + corner + first, last - first, 1, !loads_) : Place{};
    for (int64_t at = 0, end = 0; at < bytes; at = end) {
      const bool exists = at >= first && at < last;
      end = at < first ? first : exists ? last : bytes;
      if (map_.swizzle != 0) end = std::min(end, (at / piece_bytes + 1) * piece_bytes);
      const auto size = static_cast<uint32_t>(end - at);
      const Place shared = warp_.place(lane_, swizzled(shared_ + at, map_.swizzle), size, 1, loads_);
      if (exists) {
        transfers.push_back(loads_ ? Transfer{shared, global + (at - first), size}
                                   : Transfer{global + (at - first), shared, size});
      } else if (loads_) {
        transfers.push_back({shared, {}, size, map_.fills_with_nan != 0 ? nan_fill : 0});
      }
    }
    shared_ += std::max<int64_t>(bytes, map_.swizzle);
  }

  Warp& warp_;
  uint32_t lane_;
  const Box& box_;
  bool loads_;
  EncodedMap map_;
  Address shared_;
};

}  // namespace

void encode_tensor_map(const TensorMap& map, Address address, std::span<std::byte> bytes) {
  EncodedMap encoded{.address = address,
                     .rank = static_cast<uint8_t>(map.extents.size()),
                     .swizzle = static_cast<uint8_t>(map.swizzle),
                     .interleave = static_cast<uint8_t>(map.interleave),
                     .fills_with_nan = uint8_t{map.nan_fill},
                     .dtype = map.dtype,
                     .mark = map_mark};
  for (size_t axis = 0; axis < map.extents.size(); ++axis) {
    encoded.strides.at(axis) = map.strides[axis] * size_of(map.dtype);
    encoded.extents.at(axis) = map.extents[axis];
    encoded.box.at(axis) = map.box[axis];
    encoded.steps.at(axis) = map.element_strides.empty() ? 1 : map.element_strides[axis];
  }
  std::memcpy(bytes.data(), &encoded, sizeof encoded);
}

std::vector<Transfer> box_transfers(Warp& warp, uint32_t lane, const Box& box, bool loads) {
  return BoxWalk(warp, lane, box, loads).transfers;
}

DType element_dtype(Warp& warp, uint32_t lane, Address map) { return read_map(warp, lane, map).dtype; }

}  // namespace kiln::ptx
