#include "device/cuda/libraries.hpp"

namespace kiln {

namespace {

// T is the type of alpha and beta, which is also the type that the sums are kept in.

template <class T>
void enqueue_gemm(Cublas& cublas, const Gemm& step, Regions regions, const Stream& stream) {
  const auto alpha = static_cast<T>(step.alpha);
  const auto beta = static_cast<T>(step.beta);
  const cudaDataType type = library_type(step.dtype);
  const auto start = [&](const Matrices& matrices) { return as_pointer(address_of(matrices, step.dtype, regions)); };
  cublas.check(cublas.gemm_batched(
      cublas.on(stream), library_operation(step.transpose_b), library_operation(step.transpose_a),
      narrow(step.c.columns), narrow(step.c.rows), narrow(step.depth()), &alpha, start(step.b), type,
      narrow(step.b.row_stride), step.b.batch_stride, start(step.a), type, narrow(step.a.row_stride),
      step.a.batch_stride, &beta, start(step.c), type, narrow(step.c.row_stride), step.c.batch_stride,
      narrow(step.batch), std::is_same_v<T, double> ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
}

template <class T, class Syrk>
void enqueue_syrk(Cublas& cublas, Syrk syrk, const Gemm& step, Regions regions, const Stream& stream) {
  const auto alpha = static_cast<T>(step.alpha);
  const auto beta = static_cast<T>(step.beta);
  for (int64_t i = 0; i < step.batch; ++i) {
    const T* a = as_pointer<T>(address_of(step.a, step.dtype, regions, i));
    T* c = as_pointer<T>(address_of(step.c, step.dtype, regions, i));
    cublas.check(syrk(cublas.on(stream), library_triangle(false), library_operation(!step.transpose_a),
                      narrow(step.c.rows), narrow(step.depth()), &alpha, a, narrow(step.a.row_stride), &beta, c,
                      narrow(step.c.row_stride)));
  }
}

/// syrk does half the work, but has no batched form.
bool uses_syrk(const Gemm& step) {
  return step.lower && !is_narrow_float(step.dtype) && (step.batch == 1 || step.c.rows >= 1024);
}

template <class T, class Syrk>
std::unique_ptr<Operation> prepare_product(Cublas& cublas, Syrk syrk, const Gemm& step, Regions regions) {
  if (uses_syrk(step)) {
    return make_operation([=, &cublas](const Stream& stream) { enqueue_syrk<T>(cublas, syrk, step, regions, stream); });
  }
  return make_operation([=, &cublas](const Stream& stream) { enqueue_gemm<T>(cublas, step, regions, stream); });
}

}  // namespace

std::unique_ptr<Operation> prepare_call(const Gemm& step, Regions regions, Libraries& libraries) {
  Cublas& cublas = libraries.cublas();
  if (step.dtype == DType::f64) return prepare_product<double>(cublas, cublas.cublasDsyrk, step, regions);
  return prepare_product<float>(cublas, cublas.cublasSsyrk, step, regions);
}

}  // namespace kiln
