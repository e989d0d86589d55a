#include <algorithm>
#include <bit>
#include <random>

#include "base/pack.hpp"
#include "device/cuda/cuda_timer.hpp"
#include "device/cuda/libraries.hpp"
#include "tensor/element.hpp"

namespace kiln {
namespace {

/// One operand, as cuBLASLt sees it.
struct LtMatrix {
  Address start;
  int64_t bytes;
  uint32_t alignment;  ///< in bytes, of every row
  Handle<cublasLtMatrixLayout_t> layout;

  LtMatrix(const CublasLt& lt, const Matrices& matrix, DType dtype, Regions regions)
      : start(address_of(matrix, dtype, regions)),
        bytes(((matrix.rows - 1) * matrix.row_stride + matrix.columns) * size_of(dtype)),
        alignment(1U << std::countr_zero(start | matrix.row_stride * size_of(dtype) | 256)) {
    cublasLtMatrixLayout_t created = nullptr;
    lt.check(
        lt.cublasLtMatrixLayoutCreate(&created, library_type(dtype), matrix.columns, matrix.rows, matrix.row_stride));
    layout = {created, lt.cublasLtMatrixLayoutDestroy};
  }
};

/// Tensor cores draw less power on zeros, and so run faster than they would on real operands.
void fill_with_random_values(const Context& context, Address to, int64_t bytes, DType dtype) {
  constexpr int64_t period = 25008;  // elements; no power of two, so that rows differ
  std::vector<double> values(std::min(period, bytes / size_of(dtype)));
  std::minstd_rand random(1);
  for (double& value : values) value = std::uniform_real_distribution(-1.0, 1.0)(random);
  std::vector<std::byte> encoded(values.size() * size_of(dtype));
  encode(dtype, values.data(), std::ssize(values), encoded.data());
  context.write(to, encoded.data(), std::ssize(encoded));
  for (int64_t filled = std::ssize(encoded); filled < bytes; filled *= 2)
    context.copy(to + filled, to, std::min(filled, bytes - filled));
}

class LinearOperation final : public Operation {
 public:
  LinearOperation(CublasLt& lt, const Linear& step, Regions regions)
      : lt_(lt),
        x_(lt, step.x, step.dtype, regions),
        w_(lt, step.w, step.dtype, regions),
        y_(lt, step.y, step.result_dtype, regions),
        product_(describe_product()),
        choice_(choose(step)),
        workspace_(lt.context.allocate(workspace_bytes())) {}

  void enqueue(const Stream& stream) override {
    multiply(choice_, x_.start, w_.start, y_.start, workspace_.get(), stream);
  }

  [[nodiscard]] int64_t workspace_bytes() const override { return static_cast<int64_t>(choice_.workspaceSize); }

 private:
  using Algorithm = CublasLt::Algorithm;

  void multiply(const Algorithm& algorithm, Address x, Address w, Address y, Address workspace,
                const Stream& stream) const {
    const float one = 1;
    const float zero = 0;
    lt_.check(lt_.cublasLtMatmul(lt_.handle.get(), product_.get(), &one, as_pointer(w), w_.layout.get(), as_pointer(x),
                                 x_.layout.get(), &zero, as_pointer(y), y_.layout.get(), as_pointer(y), y_.layout.get(),
                                 &algorithm.algo, as_pointer(workspace), algorithm.workspaceSize,
                                 lt_.context.cu_stream(stream)));
  }

  [[nodiscard]] Handle<cublasLtMatmulDesc_t> describe_product() const {
    cublasLtMatmulDesc_t created = nullptr;
    lt_.check(lt_.cublasLtMatmulDescCreate(&created, CUBLAS_COMPUTE_32F, CUDA_R_32F));
    Handle<cublasLtMatmulDesc_t> product{created, lt_.cublasLtMatmulDescDestroy};
    const cublasOperation_t transposed = CUBLAS_OP_T;
    lt_.check(lt_.cublasLtMatmulDescSetAttribute(created, CUBLASLT_MATMUL_DESC_TRANSA, &transposed, sizeof transposed));
    return product;
  }

  [[nodiscard]] Algorithm choose(const Linear& step) const {
    const std::string key = pack(step.fastest_of, step.dtype, step.x.rows, step.w.rows, step.x.columns, x_.bytes,
                                 w_.bytes, y_.bytes, x_.alignment, w_.alignment, y_.alignment);
    if (const Algorithm* known = lt_.choices.find(key)) return *known;
    const Algorithm found = fastest(ranking(step.fastest_of), step.dtype);
    lt_.choices.put(key, found);
    return found;
  }

  [[nodiscard]] std::vector<Algorithm> ranking(int most) const {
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

    std::vector<Algorithm> ranked(most);
    int count = 0;
    lt_.check(lt_.cublasLtMatmulAlgoGetHeuristic(lt_.handle.get(), product_.get(), w_.layout.get(), x_.layout.get(),
                                                 y_.layout.get(), y_.layout.get(), wishes, most, ranked.data(),
                                                 &count));
    if (count == 0) fail(Status::unsupported, {}, "cuBLASLt has no kernel for these shapes and dtypes");
    ranked.resize(count);
    return ranked;
  }

  /// They are timed on spare memory, since the caller's may be in use. If there is none, the first will do.
  [[nodiscard]] Algorithm fastest(const std::vector<Algorithm>& ranked, DType dtype) const {
    Context& context = lt_.context;
    Buffer x, w, y, workspace, flush;
    const auto allocate = [&] {
      x = context.allocate(x_.bytes);
      w = context.allocate(w_.bytes);
      y = context.allocate(y_.bytes);
      workspace = context.allocate(Cublas::workspace_bytes);
      flush = context.allocate(flush_bytes(context));
    };
    if (ranked.size() == 1 || attempt(allocate)) return ranked.front();
    fill_with_random_values(context, x.get(), x_.bytes, dtype);
    fill_with_random_values(context, w.get(), w_.bytes, dtype);
    return ranked[find_fastest(context, flush.get(), ranked.size(), [&](size_t place, const Stream& stream) {
      multiply(ranked[place], x.get(), w.get(), y.get(), workspace.get(), stream);
    })];
  }

  CublasLt& lt_;
  LtMatrix x_, w_, y_;
  Handle<cublasLtMatmulDesc_t> product_;
  Algorithm choice_;
  Buffer workspace_;
};

}  // namespace

std::unique_ptr<Operation> prepare_call(const Linear& step, Regions regions, Libraries& libraries) {
  return std::make_unique<LinearOperation>(libraries.cublas_lt(), step, regions);
}

}  // namespace kiln
