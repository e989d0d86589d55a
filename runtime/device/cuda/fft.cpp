#include "device/cuda/libraries.hpp"

namespace kiln {
namespace {

cufftType transform_type(const Fft& step) {
  const bool is_double = step.dtype == DType::f64;
  if (step.kind == Fft::Kind::from_real) return is_double ? CUFFT_D2Z : CUFFT_R2C;
  if (step.kind == Fft::Kind::to_real) return is_double ? CUFFT_Z2D : CUFFT_C2R;
  return is_double ? CUFFT_Z2Z : CUFFT_C2C;
}

}  // namespace

std::unique_ptr<Operation> prepare_call(const Fft& step, Regions regions, Libraries& libraries) {
  const Cufft& cufft = libraries.cufft();
  cufftHandle created = 0;
  Cufft::check(cufft.cufftCreate(&created));
  const auto plan = std::make_shared<Handle<cufftHandle>>(cufft.context.own(created, cufft.cufftDestroy));
  long long length = step.length;
  size_t workspace_bytes = 0;
  Cufft::check(cufft.cufftMakePlanMany64(created, 1, &length, nullptr, 1, 0, nullptr, 1, 0, transform_type(step),
                                         step.batch, &workspace_bytes));
  const int direction =
      step.kind == Fft::Kind::forward || step.kind == Fft::Kind::from_real ? CUFFT_FORWARD : CUFFT_INVERSE;
  void* from = as_pointer(address_of(step.from, regions));
  void* to = as_pointer(address_of(step.to, regions));
  const auto enqueue = [=, &cufft](const Stream& stream) {
    Cufft::check(cufft.cufftSetStream(plan->get(), cufft.context.cu_stream(stream)));
    Cufft::check(cufft.cufftXtExec(plan->get(), from, to, direction));
  };
  return make_operation(enqueue, static_cast<int64_t>(workspace_bytes));
}

}  // namespace kiln
