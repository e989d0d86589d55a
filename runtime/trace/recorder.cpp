#include "trace/recorder.hpp"

#include <algorithm>
#include <cstring>

#include "base/pack.hpp"
#include "tensor/strided.hpp"

namespace kiln {

Recorder::Recorder(Plan plan, const Limits& limits, std::map<size_t, size_t> outputs)
    : plan_(std::move(plan)), limits_(limits), outputs_(std::move(outputs)), storages_(plan_.tensors.size()) {
  for (const KernelSource& source : plan_.kernels)
    kernel_indices_.emplace(identity_of(source), &source - plan_.kernels.data());
}

DType Recorder::widened(DType dtype) const {
  return least_float && is_floating(dtype) && size_of(dtype) < size_of(*least_float) ? *least_float : dtype;
}

View Recorder::allocate(DType dtype, const Shape& shape) {
  require(std::ranges::all_of(shape, [](int64_t extent) { return extent >= 0; }), "the shape {} has a negative extent",
          to_string(shape));
  dtype = widened(dtype);
  require(byte_count(dtype, shape) < int64_t{1} << 42, "a tensor of shape {} is too large", to_string(shape));
  const size_t number = allocations_++;
  if (static_cast<int64_t>(number) >= limits_.steps)
    reject({}, "the launcher makes more than {} tensors (--max-steps)", limits_.steps);
  size_t tensor = plan_.tensors.size();
  if (outputs_.contains(number)) tensor = outputs_.at(number);
  if (tensor == plan_.tensors.size()) {
    plan_.tensors.push_back(
        {.name = kiln::format("{} at line {}", purpose, where.line), .dtype = dtype, .shape = shape});
    storages_.push_back({number, makes_on_cpu});
  }
  require(bytes_in(tensor) == byte_count(dtype, shape),
          "the launcher does not do the same each time that it is called");
  // Not zeros: the launcher sends what it writes there only if that changes them.
  if (makes_on_cpu && bytes_in(tensor) <= most_host_bytes) set_contents(tensor, std::string(bytes_in(tensor), '\xa5'));
  return {tensor, dtype, 0, shape, dense_strides(shape)};
}

void Recorder::require_inside(const View& view) const {
  const auto is_valid = [](int64_t value) { return value >= 0 && value < int64_t{1} << 48; };
  require(view.shape.size() == view.strides.size() && std::ranges::all_of(view.shape, is_valid) &&
              std::ranges::all_of(view.strides, is_valid),
          "there is no tensor of shape {} with strides {}", to_string(view.shape), to_string(view.strides));
  if (element_count(view.shape) == 0) return;
  const int64_t room = bytes_in(view.tensor) / size_of(view.dtype);
  const int64_t span = span_of(view.shape, view.strides);
  require(view.offset >= 0 && span <= room - view.offset,
          "it reaches {} elements of {} from element {} of '{}', which has {}", span, name_of(view.dtype), view.offset,
          plan_.tensors[view.tensor].name, room);
}

uint64_t Recorder::address_of(size_t tensor) {
  uint64_t& address = storages_.at(tensor).address;
  if (address != 0) return address;
  // With room on both sides, since a pointer may be moved beyond an end for a kernel to move back.
  const uint64_t room = (bytes_in(tensor) / 65536 + 16) * 65536;
  const uint64_t start = tensor_ending_at_.empty() ? kiln_launcher::first_address : tensor_ending_at_.rbegin()->first;
  require(3 * room < kiln_launcher::last_address - start, "the launcher's tensors are too large");
  tensor_ending_at_[start + 3 * room] = tensor;
  return address = start + room;
}

std::optional<AddressSlot> Recorder::locate(uint64_t address) const {
  const auto found = tensor_ending_at_.upper_bound(address);
  if (address < kiln_launcher::first_address || found == tensor_ending_at_.end()) return std::nullopt;
  return AddressSlot{.tensor = found->second,
                     .tensor_offset = static_cast<int64_t>(address - storages_[found->second].address)};
}

View Recorder::view_at(uint64_t address, DType dtype, Shape shape, Shape strides) const {
  const std::optional<AddressSlot> place = locate(address);
  require(place.has_value(), "it is given {}, and needs device memory",
          address == 0 ? "a null pointer" : "host memory");
  require(place->tensor_offset % size_of(dtype) == 0, "a pointer to {} is misaligned", name_of(dtype));
  View view{place->tensor, dtype, place->tensor_offset / size_of(dtype), std::move(shape), std::move(strides)};
  require_inside(view);
  return view;
}

ArgumentBytes Recorder::argument_of(std::string_view bytes) const {
  const auto all = std::as_bytes(std::span(bytes));
  ArgumentBytes argument{{all.begin(), all.end()}};
  for (size_t offset = 0; offset + sizeof(uint64_t) <= bytes.size(); offset += sizeof(uint64_t)) {
    const auto word = unpack<uint64_t>(bytes.substr(offset));
    std::optional<AddressSlot> slot = locate(word);
    if (word == kiln_launcher::tensor_map_mark && offset + tensor_map_bytes <= bytes.size()) {
      const auto number = unpack<size_t>(bytes.substr(offset + sizeof word));
      if (number < tensor_maps_.size()) slot = tensor_maps_[number];
    }
    if (!slot) continue;
    slot->offset = offset;
    argument.addresses.push_back(*slot);
  }
  return argument;
}

int64_t Recorder::add_tensor_map(const AddressSlot& map) {
  tensor_maps_.push_back(map);
  return std::ssize(tensor_maps_) - 1;
}

void Recorder::emit(decltype(Step::action) action) {
  if (std::ssize(plan_.steps) >= limits_.steps) {
    reject({}, "the launcher makes more than {} steps (--max-steps)", limits_.steps);
  }
  plan_.steps.push_back({where, std::move(action)});
}

void Recorder::emit(decltype(Step::action) action, Loop loop) {
  loops_.emplace(plan_.steps.size(), std::move(loop));
  emit(std::move(action));
}

size_t Recorder::intern(KernelSource source) {
  const auto [entry, fresh] = kernel_indices_.emplace(identity_of(source), plan_.kernels.size());
  if (fresh) plan_.kernels.push_back(std::move(source));
  if (std::ssize(plan_.kernels) > limits_.kernels)
    reject({}, "the plan needs more than {} different kernels (--max-kernels)", limits_.kernels);
  return entry->second;
}

View Recorder::add_error_flags(const Shape& shape, std::string message) {
  const View flags = allocate(DType::i32, shape);
  plan_.errors.push_back({flags, std::move(message), where});
  return flags;
}

View Recorder::error_flag(const std::string& message) {
  const auto found = std::ranges::find_if(plan_.errors, [&](const ErrorFlags& error) {
    return error.message == message && error.where.line == where.line;
  });
  return found != plan_.errors.end() ? found->flags : add_error_flags({}, message);
}

void Recorder::will_write(const View& view) {
  for (size_t axis = 0; axis < view.shape.size(); ++axis) {
    require(view.shape[axis] <= 1 || view.strides[axis] != 0, "it writes a tensor whose elements share memory");
  }
  storages_.at(view.tensor).contents.reset();
  writes_.emplace(plan_.steps.size(), view);
}

}  // namespace kiln
