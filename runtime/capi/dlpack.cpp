#include "capi/dlpack.hpp"

#include <dlpack/dlpack.h>

#include <algorithm>

#include "base/text.hpp"

namespace kiln {
namespace {

bool is_on(const DLDevice& place, const DeviceInfo& device) {
  // Pinned and managed memory can be reached from either side.
  if (place.device_type == kDLCUDAHost || place.device_type == kDLCUDAManaged) return true;
  if (device.target.on_host) return place.device_type == kDLCPU;
  return place.device_type == kDLCUDA && parse_integer(std::string_view(device.id).substr(5)) == place.device_id;
}

}  // namespace

kiln_operand operand_of_dlpack(const void* given, const DeviceInfo& device) {
  const auto& tensor = *static_cast<const DLTensor*>(given);
  if (!is_on(tensor.device, device)) reject({}, "it is not on {}", device.id);
  for (const DTypeInfo& info : dtype_table()) {
    if (tensor.dtype.code != info.dlpack || tensor.dtype.bits != 8 * info.bytes || tensor.dtype.lanes != 1) continue;
    return {KILN_TENSOR,  info.c,         static_cast<const char*>(tensor.data) + tensor.byte_offset,
            tensor.shape, tensor.strides, static_cast<size_t>(std::max(tensor.ndim, 0))};
  }
  reject({}, "Kiln has no dtype for DLPack's type {} with {} bits", tensor.dtype.code, tensor.dtype.bits);
}

Memory memory_of_dlpack(const void* given, const Tensor& wanted, const DeviceInfo& device) {
  const auto& tensor = *static_cast<const DLTensor*>(given);
  if (!is_on(tensor.device, device)) {
    reject({}, "'{}' is given a tensor that is not on {} (its DLPack device is type {}, number {})", wanted.name,
           device.id, static_cast<int>(tensor.device.device_type), tensor.device.device_id);
  }
  const DLDataType& type = tensor.dtype;
  if (type.code != info_of(wanted.dtype).dlpack || type.bits != 8 * size_of(wanted.dtype) || type.lanes != 1) {
    reject({}, "'{}' is {}, and is given DLPack's type {} with {} bits and {}", wanted.name, name_of(wanted.dtype),
           type.code, type.bits, count_of(type.lanes, "lane"));
  }
  const std::span<const int64_t> shape(tensor.shape, tensor.shape != nullptr ? std::max(tensor.ndim, 0) : 0);
  if (!std::ranges::equal(shape, wanted.shape)) {
    reject({}, "'{}' is {}, and is given {}; set the dims first", wanted.name, to_string(wanted.shape),
           to_string(Shape(shape.begin(), shape.end())));
  }
  int64_t dense = 1;
  for (size_t axis = shape.size(); axis-- > 0; dense *= shape[axis]) {
    const int64_t stride = tensor.strides != nullptr ? tensor.strides[axis] : dense;
    const int64_t needed = wanted.strides.empty() ? dense : wanted.strides[axis];
    if (shape[axis] == 1 || stride == needed || wanted.count() == 0) continue;
    reject({}, "'{}' must {}, and axis {} has a stride of {}, not {}", wanted.name,
           wanted.strides.empty() ? "be dense and row-major" : "have the spec's strides", axis, stride, needed);
  }
  return {reinterpret_cast<Address>(tensor.data) + tensor.byte_offset, wanted.bytes()};
}

}  // namespace kiln
