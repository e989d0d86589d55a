#include "verify/device_generator.hpp"

#include <algorithm>

namespace kiln {
namespace {

// One kernel with no header serves every dtype, so that it is compiled once and quickly.
constexpr const char* generator_source = R"cuda(
using Word = unsigned long long;

__device__ double mix_to_unit(Word counter) {
  Word z = (counter + 1) * 0x9e3779b97f4a7c15;
  z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
  z = (z ^ z >> 27) * 0x94d049bb133111eb;
  return double((z ^ z >> 31) >> 11) * 0x1p-53;
}

__device__ Word encode(double value, int bytes, int exponent_bits, int fraction_bits, bool is_signed) {
  if (exponent_bits == 0) return is_signed ? Word((long long)rint(value)) : Word(rint(fmax(value, 0.0)));
  if (bytes == 8) return __double_as_longlong(value);
  if (bytes == 4) return __float_as_uint(float(value));
  const int bias = (1 << (exponent_bits - 1)) - 1;
  const int exponent = max(int(__double_as_longlong(value) >> 52 & 0x7ff) - 1023, 1 - bias);
  const int significand = int(rint(fabs(value) * __longlong_as_double(1023LL + fraction_bits - exponent << 52)));
  return (value < 0) << (8 * bytes - 1) | ((exponent + bias - 1 << fraction_bits) + significand);
}

struct Arguments {
  void* data;
  Word count, stream;
  double first, second, limit;
  int is_normal, is_whole, bytes, exponent_bits, fraction_bits, is_signed;
};

extern "C" __global__ void kiln_generate(const Arguments arguments) {
  const auto [data, count, stream, first, second, limit, is_normal, is_whole, bytes, exponent_bits, fraction_bits,
              is_signed] = arguments;
  for (Word at = 2 * (Word(blockIdx.x) * blockDim.x + threadIdx.x); at < count; at += 2ULL * gridDim.x * blockDim.x) {
    double pair[2] = {mix_to_unit(stream + at), mix_to_unit(stream + at + 1)};
    if (is_normal) {
      const double radius = second * sqrt(-2 * log(1 - pair[0]));
      pair[0] = radius * cospi(2 * pair[1]);
      pair[1] = radius * sinpi(2 * pair[1]);
    }
    for (int i = 0; i < 2 && at + i < count; ++i) {
      const double offset = is_normal ? pair[i] : pair[i] * (second - first);
      const double value = fmin(fmax(first + (is_whole ? floor(offset) : offset), -limit - (exponent_bits == 0)), limit);
      const Word bits = encode(value, bytes, exponent_bits, fraction_bits, is_signed);
      if (bytes == 1) static_cast<unsigned char*>(data)[at + i] = bits;
      if (bytes == 2) static_cast<unsigned short*>(data)[at + i] = bits;
      if (bytes == 4) static_cast<unsigned*>(data)[at + i] = bits;
      if (bytes == 8) static_cast<Word*>(data)[at + i] = bits;
    }
  }
}
)cuda";

/// The kernel's one parameter.
struct GeneratorArguments {
  Address data;
  int64_t count;
  uint64_t stream;
  double first, second, limit;
  int is_normal, is_whole, bytes, exponent_bits, fraction_bits, is_signed;
};

constexpr uint32_t generator_threads = 256;

}  // namespace

DeviceGenerator::DeviceGenerator(Builder& builder, const BuildOptions& options, Device& device)
    : most_blocks_(8 * device.info().target.sm_count) {
  const KernelSource source{.name = "kiln_generate", .label = "generate", .fragments = {{.text = generator_source}}};
  kernel_ = device.load(builder.build({&source, 1}, options)[0]);
}

void DeviceGenerator::fill(Address address, const Tensor& tensor, const Distribution& distribution,
                           uint64_t seed) const {
  if (tensor.count() == 0) return;
  const DTypeInfo& info = info_of(tensor.dtype);
  GeneratorArguments arguments{.data = address,
                               .count = tensor.count(),
                               .stream = stream_of(tensor.name, seed),
                               .first = distribution.first,
                               .second = distribution.second,
                               .limit = distribution.limit,
                               .is_normal = int{distribution.kind == InitSpec::Kind::normal},
                               .is_whole = int{distribution.kind == InitSpec::Kind::integers},
                               .bytes = info.bytes,
                               .exponent_bits = info.format.exponent_bits,
                               .fraction_bits = info.format.fraction_bits,
                               .is_signed = int{info.kind == NumberKind::signed_integer}};
  const int64_t blocks = std::min(arguments.count / 2 / generator_threads + 1, most_blocks_);
  kernel_->launch({.grid = {static_cast<uint32_t>(blocks)}, .block = {generator_threads}},
                  std::as_writable_bytes(std::span(&arguments, 1)), {});
}

}  // namespace kiln
