#include <algorithm>
#include "device/cuda/libraries.hpp"

namespace kiln {

namespace {

/// On Hopper a small batch costs as much as about 2 + n / 512 single factorisations of the upper triangle. A single one
/// of the lower triangle takes two and a half times as long.
bool factors_batched(const Cholesky& step) {
  const int64_t looped_cost = step.upper ? step.batch : step.batch * 5 / 2;
  return step.batch > 1 && looped_cost > 2 + step.a.rows / 512;
}

template <class T, class Potrf>
std::unique_ptr<Operation> prepare_batched_cholesky(Cusolver& cusolver, Potrf potrf, const Cholesky& step,
                                                    Regions regions) {
  const auto table = pointer_table(cusolver.context, step.a, step.dtype, step.batch, regions);
  int* info = as_pointer<int>(address_of(step.info, regions));
  const auto enqueue = [=, &cusolver](const Stream& stream) {
    for (int64_t i = 0; i < step.batch; i += max_batch) {
      const int count = narrow(std::min(max_batch, step.batch - i));
      Cusolver::check(potrf(cusolver.on(stream), library_triangle(step.upper), narrow(step.a.rows),
                            as_pointer<T*>(table->get()) + i, narrow(step.a.row_stride), info + i, count));
    }
  };
  return make_operation(enqueue, step.batch * int64_t{sizeof(Address)});
}

std::unique_ptr<Operation> prepare_looped_cholesky(Cusolver& cusolver, const Cholesky& step, Regions regions) {
  const cudaDataType type = library_type(step.dtype);
  const cublasFillMode_t triangle = library_triangle(step.upper);
  const auto matrix = [=](int64_t i) { return as_pointer(address_of(step.a, step.dtype, regions, i)); };
  size_t device_bytes = 0;
  size_t host_bytes = 0;
  Cusolver::check(cusolver.cusolverDnXpotrf_bufferSize(cusolver.on({}), nullptr, triangle, step.a.rows, type, matrix(0),
                                                       step.a.row_stride, type, &device_bytes, &host_bytes));
  const auto on_device = std::make_shared<Buffer>(cusolver.context.allocate(static_cast<int64_t>(device_bytes)));
  const auto on_host = std::make_shared<std::vector<std::byte>>(host_bytes);
  int* info = as_pointer<int>(address_of(step.info, regions));
  const auto enqueue = [=, &cusolver](const Stream& stream) {
    for (int64_t i = 0; i < step.batch; ++i) {
      Cusolver::check(cusolver.cusolverDnXpotrf(cusolver.on(stream), nullptr, triangle, step.a.rows, type, matrix(i),
                                                step.a.row_stride, type, as_pointer(on_device->get()), device_bytes,
                                                on_host->data(), host_bytes, info + i));
    }
  };
  return make_operation(enqueue, static_cast<int64_t>(device_bytes));
}

}  // namespace

std::unique_ptr<Operation> prepare_call(const Cholesky& step, Regions regions, Libraries& libraries) {
  Cusolver& cusolver = libraries.cusolver();
  if (!factors_batched(step)) return prepare_looped_cholesky(cusolver, step, regions);
  if (step.dtype == DType::f64)
    return prepare_batched_cholesky<double>(cusolver, cusolver.cusolverDnDpotrfBatched, step, regions);
  return prepare_batched_cholesky<float>(cusolver, cusolver.cusolverDnSpotrfBatched, step, regions);
}

}  // namespace kiln
