// Tensors whose memory is padded or transposed. Arrays are always dense, so these convert on the way to a device and
// back.
#pragma once

#include "tensor/array.hpp"

namespace kiln {

/// The elements from the first to the last, with the gaps between them. Fails if that overflows.
int64_t span_of(const Shape& shape, const Shape& strides);

/// Whether each axis steps over all those with smaller strides, so that no two elements share a place.
bool is_free_of_overlap(const Shape& shape, const Shape& strides);

/// Copies an array's elements to their places in `memory`, and leaves the gaps alone.
void scatter(const Array& array, const Shape& strides, std::byte* memory);
void gather(const std::byte* memory, const Shape& strides, const Array& array);

}  // namespace kiln
