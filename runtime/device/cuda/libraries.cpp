#include "device/cuda/libraries.hpp"
#include "os/toolkit.hpp"

namespace kiln {

Cublas::Cublas(const Context& owner) : context(owner), library(find_cuda_library("cublas", CUBLAS_VER_MAJOR)) {
  cublasHandle_t created = nullptr;
  check(cublasCreate(&created));
  handle = context.own(created, cublasDestroy);
  // The default mode has no TF32. The flag keeps the sums of 16-bit products in float as well.
  check(cublasSetMathMode(created, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION));
}

void Cublas::check(cublasStatus_t status) const {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  fail(Status::runtime_error, {}, "cuBLAS failed: {}", cublasGetStatusString(status));
}

cublasHandle_t Cublas::on(const Stream& stream) {
  if (current_stream != context.cu_stream(stream)) {
    current_stream = context.cu_stream(stream);
    check(cublasSetStream(handle.get(), current_stream));
    check(cublasSetWorkspace(handle.get(), as_pointer(workspace.get()), workspace_bytes));
  }
  return handle.get();
}

CublasLt::CublasLt(Context& owner) : context(owner), library(find_cuda_library("cublasLt", CUBLAS_VER_MAJOR)) {
  cublasLtHandle_t created = nullptr;
  check(cublasLtCreate(&created));
  handle = context.own(created, cublasLtDestroy);
}

void CublasLt::check(cublasStatus_t status) const {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  fail(status == CUBLAS_STATUS_NOT_SUPPORTED ? Status::unsupported : Status::runtime_error, {}, "cuBLASLt failed: {}",
       cublasLtGetStatusString(status));
}

Cusolver::Cusolver(const Context& owner) : context(owner), library(find_cuda_library("cusolver", CUSOLVER_VER_MAJOR)) {
  cusolverDnHandle_t created = nullptr;
  check(cusolverDnCreate(&created));
  handle = context.own(created, cusolverDnDestroy);
}

void Cusolver::check(cusolverStatus_t status) {
  if (status == CUSOLVER_STATUS_SUCCESS) return;
  fail(Status::runtime_error, {}, "cuSOLVER failed with status {}", static_cast<int>(status));
}

cusolverDnHandle_t Cusolver::on(const Stream& stream) {
  if (current_stream != context.cu_stream(stream)) {
    current_stream = context.cu_stream(stream);
    check(cusolverDnSetStream(handle.get(), current_stream));
  }
  return handle.get();
}

Cufft::Cufft(const Context& owner) : context(owner), library(find_cuda_library("cufft", CUFFT_VER_MAJOR)) {}

void Cufft::check(cufftResult status) {
  if (status == CUFFT_SUCCESS) return;
  fail(Status::runtime_error, {}, "cuFFT failed with status {}", static_cast<int>(status));
}

int narrow(int64_t value) {
  if (value > INT32_MAX) fail(Status::unsupported, {}, "a library step cannot take an extent or stride of {}", value);
  return static_cast<int>(value);
}

std::shared_ptr<const Buffer> pointer_table(const Context& context, const Matrices& matrices, DType dtype,
                                            int64_t batch, Regions regions) {
  std::vector<Address> addresses(batch);
  for (int64_t i = 0; i < batch; ++i) addresses[i] = address_of(matrices, dtype, regions, i);
  const int64_t bytes = batch * int64_t{sizeof(Address)};
  auto table = std::make_shared<const Buffer>(context.allocate(bytes));
  context.write(table->get(), addresses.data(), bytes);
  return table;
}

}  // namespace kiln
