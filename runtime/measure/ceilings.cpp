#include "measure/ceilings.hpp"

#include <algorithm>
#include <bit>

#include "verify/generate.hpp"

namespace kiln {
namespace {

Program copy_program(double bytes, int64_t free_bytes) {
  const double most = std::min(0x1p31, static_cast<double>(free_bytes) / 16);
  const auto length = static_cast<int64_t>(std::max(1.0, std::min(bytes / 2, most)));
  const Scope scope{.tensors = {{"from", DType::u8, {length}}, {"to", DType::u8, {length}}}};
  return {{.tensors = scope.tensors, .steps = {{.action = Copy{whole_view(0, scope), whole_view(1, scope)}}}}};
}

}  // namespace

CopyCeiling::CopyCeiling(double bytes, Device& device, LaunchRules rules)
    : program_(copy_program(bytes, device.free_bytes())),
      scale_(std::max(1.0, bytes / 2 / static_cast<double>(program_.plan.tensors[0].bytes()))),
      guarded_(program_, device, rules) {
  guarded_.run({});
}

double time_copy(double bytes, const Sampling& sampling, Device& device, LaunchRules rules) {
  CopyCeiling copy(bytes, device, rules);
  ProgramsToTime to_time;
  copy.join(to_time);
  measure(to_time, sampling);
  return copy.microseconds();
}

double measure_flop_ceiling(DType dtype, Device& device, LaunchRules rules) {
  // Enough tiles for several on every SM: 4096 on an H100.
  const auto side = static_cast<int64_t>(std::bit_floor(32U * device.info().target.sm_count));
  const auto matrix = [&](size_t tensor) {
    return Matrices{.tensor = tensor, .rows = side, .columns = side, .row_stride = side};
  };
  // Only cuBLASLt multiplies 8-bit floats, from sm_89 on, and both kinds at one speed. Earlier cards widen them.
  const bool is_fp8 = size_of(dtype) == 1 && device.info().target.arch >= 89;
  const DType result = size_of(dtype) == 1 ? DType::bf16 : dtype;
  const DType operand = is_fp8 ? DType::f8_e4m3 : result;
  const LibraryCall product = is_fp8 ? LibraryCall(Linear{operand, result, matrix(0), matrix(1), matrix(2)})
                                     : Gemm{.dtype = operand, .a = matrix(0), .b = matrix(1), .c = matrix(2)};
  const Shape shape{side, side};
  const Program program{
      {.tensors = {{"a", operand, shape, Role::input}, {"b", operand, shape, Role::input}, {"c", result, shape}},
       .steps = {{.action = product}}}};

  // Zeros would draw less power, and so run faster than any real data.
  const Array values = generate(program.plan.tensors[0], {}, {}, 0);
  GuardedProgram guarded(program, device, rules);
  guarded.load({{"a", values}, {"b", values}});
  guarded.run({});
  Cost cost;
  measure({{&guarded, &cost}}, {.seconds = 0.05});
  return 2 * static_cast<double>(side * side * side) / cost.time->median_us / 1e3;
}

void measure_roofs(std::span<RunResult> results, Device& device, LaunchRules rules) {
  const auto measure_bandwidth = [&] {
    // Far beyond L2: 2 GiB on an H100.
    const double bytes = 0x1p24 * device.info().target.sm_count;
    return bytes / time_copy(bytes, {.seconds = 0.02}, device, rules) / 1e3;
  };
  std::map<DType, Roofline> roofs;
  for (RunResult& result : results) {
    if (result.time() == nullptr || device.is_lost()) continue;
    if (!roofs.contains(*result.dtype)) {
      const double known = result.ceilings.value_or(Ceilings{}).gflop_per_s.value_or(0);
      roofs.emplace(*result.dtype, Roofline{roofs.empty() ? measure_bandwidth() : roofs.begin()->second.gb_per_s,
                                            known > 0 ? known : measure_flop_ceiling(*result.dtype, device, rules)});
    }
    result.roof = roofs.at(*result.dtype);
  }
}

}  // namespace kiln
