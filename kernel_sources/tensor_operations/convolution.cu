// A convolution or its transpose, straight from the definition: a thread for each element of the result.
#include <kiln/map.cuh>

/// Three spatial axes, of which the leading ones may have an extent of 1. All tensors are dense.
struct Convolution {
  long long count, transposed, groups, channels_in, channels_out;
  long long in[3], out[3], window[3], stride[3], padding[3], dilation[3];

  /// The input's index that a result's index and a window's meet at, or -1.
  __device__ long long source(int axis, long long index, long long tap) const {
    long long place = index * stride[axis] - padding[axis] + tap * dilation[axis];
    if (transposed) {
      place = index + padding[axis] - tap * dilation[axis];
      place = place % stride[axis] == 0 ? place / stride[axis] : -1;
    }
    return place >= 0 && place < in[axis] ? place : -1;
  }
};

template <class T>
__global__ void convolution(Convolution shape, const T* x, const T* weight, const T* bias, T* y) {
  const long long group_in = shape.channels_in / shape.groups;
  const long long group_out = shape.channels_out / shape.groups;
  const long long volume = shape.in[0] * shape.in[1] * shape.in[2];
  const long long taps = shape.window[0] * shape.window[1] * shape.window[2];
  for (long long point = kiln::first_point(); point < shape.count; point += kiln::grid_size()) {
    long long entry = point;
    long long index[3];
    for (int axis = 2; axis >= 0; --axis) index[axis] = kiln::take_index(entry, shape.out[axis]);
    const long long channel = kiln::take_index(entry, shape.channels_out);
    const long long first_in = channel / group_out * group_in;
    const T* image = x + (entry * shape.channels_in + first_in) * volume;
    const T* filter =
        weight + (shape.transposed ? first_in * group_out + channel % group_out : channel * group_in) * taps;
    const long long filter_stride = shape.transposed ? group_out * taps : taps;

    kiln::Real<T> sum = bias != nullptr ? kiln::load(bias[channel]) : 0;
    for (long long tap = 0; tap < taps; ++tap) {
      long long rest = tap;
      const long long column = shape.source(2, index[2], kiln::take_index(rest, shape.window[2]));
      const long long row = shape.source(1, index[1], kiln::take_index(rest, shape.window[1]));
      const long long plane = shape.source(0, index[0], rest);
      if (column < 0 || row < 0 || plane < 0) continue;
      const T* pixel = image + (plane * shape.in[1] + row) * shape.in[2] + column;
      for (long long c = 0; c < group_in; ++c) {
        sum += kiln::load(pixel[c * volume]) * kiln::load(filter[c * filter_stride + tap]);
      }
    }
    kiln::store(y[point], sum);
  }
}
