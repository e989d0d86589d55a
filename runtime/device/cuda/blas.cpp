// cuBLAS is column-major, so it sees each of Kiln's matrices transposed: C = A B is computed as C' = B' A', a lower
// triangle is an upper one, and left is right.
#include "device/cuda/blas.hpp"

#include <algorithm>

#include <cublas_v2.h>

#include "device/cuda/batches.hpp"
#include "os/toolkit.hpp"

namespace kiln {

struct Blas::Api {
  // The header overloads this name for C++, so its type cannot be taken from there.
  using GemmBatched = cublasStatus_t(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int, const void*,
                                     const void*, cudaDataType, int, long long, const void*, cudaDataType, int,
                                     long long, const void*, void*, cudaDataType, int, long long, int,
                                     cublasComputeType_t, cublasGemmAlgo_t);
  static constexpr int64_t workspace_bytes = 32 << 20;

  const Context& context;
  SharedLibrary library;
  KILN_IMPORT(cublasCreate);
  KILN_IMPORT(cublasDestroy);
  KILN_IMPORT(cublasSetStream);
  KILN_IMPORT(cublasSetWorkspace);
  KILN_IMPORT(cublasSetMathMode);
  KILN_IMPORT(cublasGetStatusString);
  KILN_IMPORT(cublasSsyrk);
  KILN_IMPORT(cublasDsyrk);
  KILN_IMPORT(cublasStrsm);
  KILN_IMPORT(cublasDtrsm);
  KILN_IMPORT(cublasStrsmBatched);
  KILN_IMPORT(cublasDtrsmBatched);
  GemmBatched* gemm_batched = library.function<GemmBatched>("cublasGemmStridedBatchedEx");

  // Its own, so that no call allocates while a graph is being captured.
  Buffer workspace = context.allocate(workspace_bytes);
  Handle<cublasHandle_t> handle;
  CUstream current_stream = nullptr;

  void check(cublasStatus_t status) const {
    if (status != CUBLAS_STATUS_SUCCESS)
      fail(Status::runtime_error, {}, "cuBLAS failed: {}", cublasGetStatusString(status));
  }

  cublasHandle_t on(const Stream& stream) {
    if (current_stream != context.cu_stream(stream)) {
      current_stream = context.cu_stream(stream);
      check(cublasSetStream(handle.get(), current_stream));
      check(cublasSetWorkspace(handle.get(), as_pointer(workspace.get()), workspace_bytes));
    }
    return handle.get();
  }
};

namespace {

cublasOperation_t operation(bool transpose) { return transpose ? CUBLAS_OP_T : CUBLAS_OP_N; }

/// On Hopper, at every order from 128 to 4096, a small batched solve costs between two and three single ones.
bool solves_batched(const TriangularSolve& step) { return step.batch > 2; }

/// `T` is the type of alpha and beta, which is also the type that the sums are kept in.
template <class T, class Syrk>
std::unique_ptr<Operation> prepare_product(Blas::Api& api, const Gemm& step, Regions regions, Syrk syrk) {
  const cudaDataType type = library_type(step.dtype);
  const int m = narrow(step.c.columns);
  const int n = narrow(step.c.rows);
  const int k = narrow(step.depth());
  const int lda = narrow(step.a.row_stride);
  const int ldb = narrow(step.b.row_stride);
  const int ldc = narrow(step.c.row_stride);
  const auto alpha = static_cast<T>(step.alpha);
  const auto beta = static_cast<T>(step.beta);
  const auto at = [step, regions](const Matrices& matrices, int64_t index) {
    return as_pointer<T>(address_of(matrices, step.dtype, regions, index));
  };

  // syrk does half the work, but has no batched form.
  if (step.lower && size_of(step.dtype) > 2 && (step.batch == 1 || n >= 1024)) {
    return make_operation([=, &api](const Stream& stream) {
      for (int64_t i = 0; i < step.batch; ++i) {
        api.check(syrk(api.on(stream), CUBLAS_FILL_MODE_UPPER, operation(!step.transpose_a), n, k, &alpha,
                       at(step.a, i), lda, &beta, at(step.c, i), ldc));
      }
    });
  }
  return make_operation([=, &api](const Stream& stream) {
    api.check(api.gemm_batched(api.on(stream), operation(step.transpose_b), operation(step.transpose_a), m, n, k,
                               &alpha, at(step.b, 0), type, ldb, step.b.batch_stride, at(step.a, 0), type, lda,
                               step.a.batch_stride, &beta, at(step.c, 0), type, ldc, step.c.batch_stride,
                               narrow(step.batch), sizeof(T) == 8 ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F,
                               CUBLAS_GEMM_DEFAULT));
  });
}

template <class T, class Trsm, class TrsmBatched>
std::unique_ptr<Operation> prepare_solve(Blas::Api& api, const TriangularSolve& step, Regions regions, Trsm trsm,
                                         TrsmBatched trsm_batched) {
  const auto call = [&api, step](auto routine, const Stream& stream, auto l, auto b, auto... count) {
    const T one = 1;
    api.check(routine(api.on(stream), step.right_side ? CUBLAS_SIDE_LEFT : CUBLAS_SIDE_RIGHT,
                      step.upper ? CUBLAS_FILL_MODE_LOWER : CUBLAS_FILL_MODE_UPPER, operation(step.transpose),
                      CUBLAS_DIAG_NON_UNIT, narrow(step.b.columns), narrow(step.b.rows), &one, l,
                      narrow(step.l.row_stride), b, narrow(step.b.row_stride), count...));
  };
  if (!solves_batched(step)) {
    return make_operation([=](const Stream& stream) {
      for (int64_t i = 0; i < step.batch; ++i) {
        call(trsm, stream, as_pointer<T>(address_of(step.l, step.dtype, regions, i)),
             as_pointer<T>(address_of(step.b, step.dtype, regions, i)));
      }
    });
  }
  const auto ls = pointer_table(api.context, step.l, step.dtype, step.batch, regions);
  const auto bs = pointer_table(api.context, step.b, step.dtype, step.batch, regions);
  const auto enqueue = [=](const Stream& stream) {
    for (int64_t i = 0; i < step.batch; i += max_batch) {
      call(trsm_batched, stream, as_pointer<T*>(ls->get()) + i, as_pointer<T*>(bs->get()) + i,
           narrow(std::min(max_batch, step.batch - i)));
    }
  };
  return make_operation(enqueue, 2 * step.batch * int64_t{sizeof(Address)});
}

}  // namespace

Blas::Blas(const Context& context)
    : api_(new Api{context, SharedLibrary(find_cuda_library("cublas", CUBLAS_VER_MAJOR))}) {
  cublasHandle_t handle = nullptr;
  api_->check(api_->cublasCreate(&handle));
  api_->handle = context.own(handle, api_->cublasDestroy);
  // The default mode has no TF32. The flag keeps the sums of 16-bit products in float as well.
  api_->check(api_->cublasSetMathMode(handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION));
}

Blas::~Blas() = default;

std::unique_ptr<Operation> Blas::prepare(const Gemm& step, Regions regions) {
  return step.dtype == DType::f64 ? prepare_product<double>(*api_, step, regions, api_->cublasDsyrk)
                                  : prepare_product<float>(*api_, step, regions, api_->cublasSsyrk);
}

std::unique_ptr<Operation> Blas::prepare(const TriangularSolve& step, Regions regions) {
  return step.dtype == DType::f64
             ? prepare_solve<double>(*api_, step, regions, api_->cublasDtrsm, api_->cublasDtrsmBatched)
             : prepare_solve<float>(*api_, step, regions, api_->cublasStrsm, api_->cublasStrsmBatched);
}

}  // namespace kiln
