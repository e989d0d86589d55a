#include "execute/tensor_memory.hpp"

#include <algorithm>
#include <cstring>

#include "tensor/strided.hpp"

namespace kiln {
namespace {

Array read_with_gaps(Device& device, Address address, const Tensor& tensor) {
  Array memory(DType::u8, {tensor.bytes()});
  device.read(memory.data(), address, memory.bytes());
  return memory;
}

}  // namespace

void write_tensor(Device& device, Address address, const Tensor& tensor, const Array& array) {
  if (tensor.strides.empty()) return device.write(address, array.data(), array.bytes());
  const Array memory(DType::u8, {tensor.bytes()});
  std::memset(memory.data(), gap_byte, memory.bytes());
  scatter(array, tensor.strides, memory.data());
  device.write(address, memory.data(), memory.bytes());
}

Array read_tensor(Device& device, Address address, const Tensor& tensor) {
  Array array(tensor.dtype, tensor.shape);
  if (tensor.strides.empty()) {
    device.read(array.data(), address, array.bytes());
  } else {
    gather(read_with_gaps(device, address, tensor).data(), tensor.strides, array);
  }
  return array;
}

void check_gaps(Device& device, Address address, const Tensor& tensor, uint8_t filler) {
  if (tensor.bytes() == byte_count(tensor.dtype, tensor.shape)) return;
  // With its elements overwritten too, the memory should hold nothing but the filler.
  const Array memory = read_with_gaps(device, address, tensor);
  const Array elements(tensor.dtype, tensor.shape);
  std::memset(elements.data(), filler, elements.bytes());
  scatter(elements, tensor.strides, memory.data());
  const std::span bytes(memory.data(), memory.bytes());
  const auto changed = std::ranges::find_if(bytes, [&](std::byte byte) { return byte != std::byte{filler}; });
  if (changed == bytes.end()) return;
  fail(Status::runtime_error, {},
       "out-of-bounds write at element {} of the memory of '{}', in a gap that its strides {} leave",
       (changed - bytes.begin()) / size_of(tensor.dtype), tensor.name, to_string(tensor.strides));
}

}  // namespace kiln
