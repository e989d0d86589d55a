// cuBLAS, cuBLASLt, cuSOLVER and cuFFT, which are loaded at run time, and what the library steps on them share.
#pragma once

#include <cublasLt.h>
#include <cublas_v2.h>
#include <cufftXt.h>
#include <cusolverDn.h>
#include "base/lru.hpp"
#include "device/cuda/context.hpp"
#include "os/shared_library.hpp"

namespace kiln {

/// It never uses TF32.
struct Cublas {
  // The header overloads this name for C++, so its type cannot be taken from there.
  using GemmBatched = cublasStatus_t(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int, const void*,
                                     const void*, cudaDataType, int, long long, const void*, cudaDataType, int,
                                     long long, const void*, void*, cudaDataType, int, long long, int,
                                     cublasComputeType_t, cublasGemmAlgo_t);
  static constexpr int64_t workspace_bytes = 32 << 20;

  explicit Cublas(const Context& owner);
  void check(cublasStatus_t status) const;
  /// The handle, set to enqueue on this stream.
  cublasHandle_t on(const Stream& stream);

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
};

struct CublasLt {
  using Algorithm = cublasLtMatmulHeuristicResult_t;

  explicit CublasLt(Context& owner);
  void check(cublasStatus_t status) const;

  Context& context;
  SharedLibrary library;
  KILN_IMPORT(cublasLtCreate);
  KILN_IMPORT(cublasLtDestroy);
  KILN_IMPORT(cublasLtGetStatusString);
  KILN_IMPORT(cublasLtMatmulDescCreate);
  KILN_IMPORT(cublasLtMatmulDescDestroy);
  KILN_IMPORT(cublasLtMatmulDescSetAttribute);
  KILN_IMPORT(cublasLtMatrixLayoutCreate);
  KILN_IMPORT(cublasLtMatrixLayoutDestroy);
  KILN_IMPORT(cublasLtMatmulPreferenceCreate);
  KILN_IMPORT(cublasLtMatmulPreferenceDestroy);
  KILN_IMPORT(cublasLtMatmulPreferenceSetAttribute);
  KILN_IMPORT(cublasLtMatmulAlgoGetHeuristic);
  KILN_IMPORT(cublasLtMatmul);
  Handle<cublasLtHandle_t> handle;
  Lru<Algorithm> choices{1 << 14};  ///< by shape, so that each is timed once
};

struct Cusolver {
  explicit Cusolver(const Context& owner);
  static void check(cusolverStatus_t status);
  /// The handle, set to enqueue on this stream.
  cusolverDnHandle_t on(const Stream& stream);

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
};

struct Cufft {
  explicit Cufft(const Context& owner);
  static void check(cufftResult status);

  const Context& context;
  SharedLibrary library;
  KILN_IMPORT(cufftCreate);
  KILN_IMPORT(cufftDestroy);
  KILN_IMPORT(cufftMakePlanMany64);
  KILN_IMPORT(cufftSetStream);
  KILN_IMPORT(cufftXtExec);
};

/// They take longer to load than most runs take, so each waits for a step that needs it.
class Libraries {
 public:
  explicit Libraries(Context& context) : context_(context) {}

  Cublas& cublas() { return cublas_ ? *cublas_ : cublas_.emplace(context_); }
  CublasLt& cublas_lt() { return cublas_lt_ ? *cublas_lt_ : cublas_lt_.emplace(context_); }
  Cusolver& cusolver() { return cusolver_ ? *cusolver_ : cusolver_.emplace(context_); }
  Cufft& cufft() { return cufft_ ? *cufft_ : cufft_.emplace(context_); }

 private:
  Context& context_;
  std::optional<Cublas> cublas_;
  std::optional<CublasLt> cublas_lt_;
  std::optional<Cusolver> cusolver_;
  std::optional<Cufft> cufft_;
};

// One for each op. The libraries are column-major, so they see each of Kiln's matrices transposed: C = A B is computed
// as C' = B' A', a lower triangle is an upper one, and left is right.
std::unique_ptr<Operation> prepare_call(const Gemm& step, Regions regions, Libraries& libraries);
std::unique_ptr<Operation> prepare_call(const Linear& step, Regions regions, Libraries& libraries);
std::unique_ptr<Operation> prepare_call(const Cholesky& step, Regions regions, Libraries& libraries);
std::unique_ptr<Operation> prepare_call(const TriangularSolve& step, Regions regions, Libraries& libraries);
std::unique_ptr<Operation> prepare_call(const Fft& step, Regions regions, Libraries& libraries);

/// The batched routines put the batch on a grid axis that ends here.
inline constexpr int64_t max_batch = 65535;

inline cudaDataType library_type(DType dtype) { return static_cast<cudaDataType>(info_of(dtype).cuda); }
inline cublasOperation_t library_operation(bool transpose) { return transpose ? CUBLAS_OP_T : CUBLAS_OP_N; }
/// The triangle that the libraries see.
inline cublasFillMode_t library_triangle(bool upper) { return upper ? CUBLAS_FILL_MODE_LOWER : CUBLAS_FILL_MODE_UPPER; }

/// An extent or a stride as the libraries take it. Fails if it needs more than 32 bits.
int narrow(int64_t value);

template <class T = void>
T* as_pointer(Address address) {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr): a device address
}

/// The address of each matrix, in device memory, as the batched routines take them.
std::shared_ptr<const Buffer> pointer_table(const Context& context, const Matrices& matrices, DType dtype,
                                            int64_t batch, Regions regions);

}  // namespace kiln
