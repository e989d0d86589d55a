#include "device/cuda/solver.hpp"

#include <algorithm>

#include <cusolverDn.h>

#include "device/cuda/batches.hpp"
#include "os/toolkit.hpp"

namespace kiln {

struct Solver::Api {
  const Context& context;
  SharedLibrary library;
  KILN_IMPORT(cusolverDnCreate);
  KILN_IMPORT(cusolverDnDestroy);
  KILN_IMPORT(cusolverDnSetStream);
  KILN_IMPORT(cusolverDnXpotrf_bufferSize);
  KILN_IMPORT(cusolverDnXpotrf);
  KILN_IMPORT(cusolverDnSpotrfBatched);
  KILN_IMPORT(cusolverDnDpotrfBatched);

  Handle<cusolverDnHandle_t> handle;
  CUstream current_stream = nullptr;

  static void check(cusolverStatus_t status) {
    if (status == CUSOLVER_STATUS_SUCCESS) return;
    fail(Status::runtime_error, {}, "cuSOLVER failed with status {}", static_cast<int>(status));
  }

  cusolverDnHandle_t on(const Stream& stream) {
    if (current_stream != context.cu_stream(stream)) {
      current_stream = context.cu_stream(stream);
      check(cusolverDnSetStream(handle.get(), current_stream));
    }
    return handle.get();
  }
};

namespace {

/// cuSOLVER is column-major, so it sees the other triangle.
cublasFillMode_t triangle(const Cholesky& step) { return step.upper ? CUBLAS_FILL_MODE_LOWER : CUBLAS_FILL_MODE_UPPER; }

/// On Hopper a small batch costs as much as about 2 + n / 512 single factorisations of the upper triangle. A single one
/// of the lower triangle takes two and a half times as long.
bool factors_batched(const Cholesky& step) {
  const int64_t looped_cost = step.upper ? step.batch : step.batch * 5 / 2;
  return step.batch > 1 && looped_cost > 2 + step.a.rows / 512;
}

template <class T, class Routine>
std::unique_ptr<Operation> prepare_batched(Solver::Api& api, const Cholesky& step, Regions regions, Routine potrf) {
  const auto table = pointer_table(api.context, step.a, step.dtype, step.batch, regions);
  int* info = as_pointer<int>(address_of(step.info, regions));
  const auto enqueue = [=, &api](const Stream& stream) {
    for (int64_t i = 0; i < step.batch; i += max_batch) {
      Solver::Api::check(potrf(api.on(stream), triangle(step), narrow(step.a.rows), as_pointer<T*>(table->get()) + i,
                               narrow(step.a.row_stride), info + i, narrow(std::min(max_batch, step.batch - i))));
    }
  };
  return make_operation(enqueue, step.batch * int64_t{sizeof(Address)});
}

std::unique_ptr<Operation> prepare_looped(Solver::Api& api, const Cholesky& step, Regions regions) {
  const cudaDataType type = library_type(step.dtype);
  const auto matrix = [=](int64_t i) { return as_pointer(address_of(step.a, step.dtype, regions, i)); };
  size_t device_bytes = 0;
  size_t host_bytes = 0;
  Solver::Api::check(api.cusolverDnXpotrf_bufferSize(api.on({}), nullptr, triangle(step), step.a.rows, type, matrix(0),
                                                     step.a.row_stride, type, &device_bytes, &host_bytes));
  const auto on_device = std::make_shared<Buffer>(api.context.allocate(static_cast<int64_t>(device_bytes)));
  const auto on_host = std::make_shared<std::vector<std::byte>>(host_bytes);
  int* info = as_pointer<int>(address_of(step.info, regions));
  const auto enqueue = [=, &api](const Stream& stream) {
    for (int64_t i = 0; i < step.batch; ++i) {
      Solver::Api::check(api.cusolverDnXpotrf(api.on(stream), nullptr, triangle(step), step.a.rows, type, matrix(i),
                                              step.a.row_stride, type, as_pointer(on_device->get()), device_bytes,
                                              on_host->data(), host_bytes, info + i));
    }
  };
  return make_operation(enqueue, static_cast<int64_t>(device_bytes));
}

}  // namespace

Solver::Solver(const Context& context)
    : api_(new Api{context, SharedLibrary(find_cuda_library("cusolver", CUSOLVER_VER_MAJOR))}) {
  cusolverDnHandle_t handle = nullptr;
  Api::check(api_->cusolverDnCreate(&handle));
  api_->handle = context.own(handle, api_->cusolverDnDestroy);
}

Solver::~Solver() = default;

std::unique_ptr<Operation> Solver::prepare(const Cholesky& step, Regions regions) {
  if (!factors_batched(step)) return prepare_looped(*api_, step, regions);
  return step.dtype == DType::f64 ? prepare_batched<double>(*api_, step, regions, api_->cusolverDnDpotrfBatched)
                                  : prepare_batched<float>(*api_, step, regions, api_->cusolverDnSpotrfBatched);
}

}  // namespace kiln
