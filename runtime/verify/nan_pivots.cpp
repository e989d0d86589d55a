#include "verify/nan_pivots.hpp"

#include <algorithm>
#include <cmath>

namespace kiln {
namespace {

/// The first of `count` elements, `stride` apart, that is NaN.
std::optional<int64_t> first_nan_on(Device& device, DType dtype, Address start, int64_t stride, int64_t count) {
  // Reading this much takes about as long as reading one element.
  constexpr int64_t free_elements = 1 << 14;
  const int64_t at_once = std::min(count, free_elements / std::max<int64_t>(stride, 1) + 1);
  const Array read(dtype, {(at_once - 1) * stride + 1});
  for (int64_t first = 0; first < count; first += at_once) {
    const int64_t length = std::min(at_once, count - first);
    device.read(read.data(), start + first * stride * size_of(dtype), ((length - 1) * stride + 1) * size_of(dtype));
    for (int64_t i = 0; i < length; ++i) {
      if (std::isnan(read.at(i * stride))) return first + i;
    }
  }
  return std::nullopt;
}

}  // namespace

void flag_nan_pivots(const Step& step, const GuardedProgram& guarded) {
  const auto* call = std::get_if<Cholesky>(std::get_if<LibraryCall>(&step.action));
  Device& device = guarded.device();
  if (call == nullptr || device.info().target.on_host) return;
  const auto start_of = [&](size_t tensor) { return guarded.region(guarded.plan().tensors[tensor].name).address; };
  const Matrices& a = call->a;
  const auto diagonal = [&](int64_t matrix, int64_t row) {
    return start_of(a.tensor) + (a.offset + matrix * a.batch_stride + row * (a.row_stride + 1)) * size_of(call->dtype);
  };
  // A NaN spreads to every later pivot.
  const auto matrix = first_nan_on(device, call->dtype, diagonal(0, a.rows - 1), a.batch_stride, call->batch);
  if (!matrix) return;
  const Address flag = start_of(call->info.tensor) + call->info.byte_offset() + *matrix * sizeof(int);
  int order = 0;
  device.read(&order, flag, sizeof order);
  if (order != 0) return;
  order = 1 + static_cast<int>(
                  first_nan_on(device, call->dtype, diagonal(*matrix, 0), a.row_stride + 1, a.rows).value_or(0));
  device.write(flag, &order, sizeof order);
}

}  // namespace kiln
