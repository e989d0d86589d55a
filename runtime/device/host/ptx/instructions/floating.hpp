// What the instructions on floats share.
#pragma once

#include "device/host/ptx/decoder.hpp"

namespace kiln::ptx {

/// A float or a double, with a subnormal value as zero.
Operand flushed(Decoder& d, const Type& type, const Operand& operand);

/// As a float, the element in the low bits of an operand of a narrower type.
Operand widened(Decoder& d, const Type& type, const Operand& operand);

/// Calls `visit` with a float or a double.
template <class Visit>
void with_float(Decoder& d, const Type& type, const Visit& visit) {
  if (type.name != "f32" && type.name != "f64") d.refuse();
  type.bits == 64 ? visit(double{}) : visit(float{});
}

}  // namespace kiln::ptx
