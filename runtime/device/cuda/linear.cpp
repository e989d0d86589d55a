#include <bit>

#include "device/cuda/libraries.hpp"

namespace kiln {
namespace {

/// One operand, as cuBLASLt sees it.
struct LtMatrix {
  void* start;
  uint32_t alignment;  ///< in bytes, of every row
  Handle<cublasLtMatrixLayout_t> layout;

  LtMatrix(const CublasLt& lt, const Matrices& matrix, DType dtype, Regions regions) {
    const Address address = address_of(matrix, dtype, regions);
    start = as_pointer(address);
    alignment = 1U << std::countr_zero(address | matrix.row_stride * size_of(dtype) | 256);
    cublasLtMatrixLayout_t created = nullptr;
    lt.check(
        lt.cublasLtMatrixLayoutCreate(&created, library_type(dtype), matrix.columns, matrix.rows, matrix.row_stride));
    layout = {created, lt.cublasLtMatrixLayoutDestroy};
  }
};

class LinearOperation final : public Operation {
 public:
  LinearOperation(const CublasLt& lt, const Linear& step, Regions regions)
      : lt_(lt),
        x_(lt, step.x, step.dtype, regions),
        w_(lt, step.w, step.dtype, regions),
        y_(lt, step.y, step.result_dtype, regions),
        product_(describe_product()),
        choice_(choose(step.algorithm)),
        workspace_(lt.context.allocate(workspace_bytes())) {}

  void enqueue(const Stream& stream) override {
    const float one = 1;
    const float zero = 0;
    lt_.check(lt_.cublasLtMatmul(lt_.handle.get(), product_.get(), &one, w_.start, w_.layout.get(), x_.start,
                                 x_.layout.get(), &zero, y_.start, y_.layout.get(), y_.start, y_.layout.get(),
                                 &choice_.algo, as_pointer(workspace_.get()), choice_.workspaceSize,
                                 lt_.context.cu_stream(stream)));
  }

  [[nodiscard]] int64_t workspace_bytes() const override { return static_cast<int64_t>(choice_.workspaceSize); }

 private:
  [[nodiscard]] Handle<cublasLtMatmulDesc_t> describe_product() const {
    cublasLtMatmulDesc_t created = nullptr;
    lt_.check(lt_.cublasLtMatmulDescCreate(&created, CUBLAS_COMPUTE_32F, CUDA_R_32F));
    Handle<cublasLtMatmulDesc_t> product{created, lt_.cublasLtMatmulDescDestroy};
    const cublasOperation_t transposed = CUBLAS_OP_T;
    lt_.check(lt_.cublasLtMatmulDescSetAttribute(created, CUBLASLT_MATMUL_DESC_TRANSA, &transposed, sizeof transposed));
    return product;
  }

  /// A ranking that is too short gives its last.
  [[nodiscard]] cublasLtMatmulHeuristicResult_t choose(int place) const {
    cublasLtMatmulPreference_t wishes = nullptr;
    lt_.check(lt_.cublasLtMatmulPreferenceCreate(&wishes));
    const Handle<cublasLtMatmulPreference_t> owner{wishes, lt_.cublasLtMatmulPreferenceDestroy};
    const auto wish = [&](cublasLtMatmulPreferenceAttributes_t attribute, auto value) {
      lt_.check(lt_.cublasLtMatmulPreferenceSetAttribute(wishes, attribute, &value, sizeof value));
    };
    wish(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, uint64_t{Cublas::workspace_bytes});
    // The other schemes round partial sums to the result's type.
    wish(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
    wish(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, w_.alignment);
    wish(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, x_.alignment);
    wish(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, y_.alignment);
    wish(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, y_.alignment);

    std::vector<cublasLtMatmulHeuristicResult_t> ranking(place + 1);
    int count = 0;
    lt_.check(lt_.cublasLtMatmulAlgoGetHeuristic(lt_.handle.get(), product_.get(), w_.layout.get(), x_.layout.get(),
                                                 y_.layout.get(), y_.layout.get(), wishes, place + 1, ranking.data(),
                                                 &count));
    if (count == 0) fail(Status::unsupported, {}, "cuBLASLt has no kernel for these shapes and dtypes");
    return ranking[count - 1];
  }

  const CublasLt& lt_;
  LtMatrix x_, w_, y_;
  Handle<cublasLtMatmulDesc_t> product_;
  cublasLtMatmulHeuristicResult_t choice_;
  Buffer workspace_;
};

}  // namespace

std::unique_ptr<Operation> prepare_call(const Linear& step, Regions regions, Libraries& libraries) {
  return std::make_unique<LinearOperation>(libraries.cublas_lt(), step, regions);
}

}  // namespace kiln
