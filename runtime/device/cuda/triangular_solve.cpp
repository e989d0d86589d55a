#include <algorithm>
#include "device/cuda/libraries.hpp"

namespace kiln {

namespace {

/// A solve as cuBLAS sees it.
struct TrsmShape {
  explicit TrsmShape(const TriangularSolve& step)
      : side(step.right_side ? CUBLAS_SIDE_LEFT : CUBLAS_SIDE_RIGHT),
        triangle(library_triangle(step.upper)),
        operation(library_operation(step.transpose)),
        m(narrow(step.b.columns)),
        n(narrow(step.b.rows)),
        l_stride(narrow(step.l.row_stride)),
        b_stride(narrow(step.b.row_stride)) {}

  cublasSideMode_t side;
  cublasFillMode_t triangle;
  cublasOperation_t operation;
  int m, n, l_stride, b_stride;
};

template <class T, class Trsm>
std::unique_ptr<Operation> prepare_looped_solve(Cublas& cublas, Trsm trsm, const TriangularSolve& step,
                                                Regions regions) {
  return make_operation([=, &cublas, shape = TrsmShape(step)](const Stream& stream) {
    const T one = 1;
    for (int64_t i = 0; i < step.batch; ++i) {
      const T* l = as_pointer<T>(address_of(step.l, step.dtype, regions, i));
      T* b = as_pointer<T>(address_of(step.b, step.dtype, regions, i));
      cublas.check(trsm(cublas.on(stream), shape.side, shape.triangle, shape.operation, CUBLAS_DIAG_NON_UNIT, shape.m,
                        shape.n, &one, l, shape.l_stride, b, shape.b_stride));
    }
  });
}

template <class T, class Trsm>
std::unique_ptr<Operation> prepare_batched_solve(Cublas& cublas, Trsm trsm, const TriangularSolve& step,
                                                 Regions regions) {
  const auto ls = pointer_table(cublas.context, step.l, step.dtype, step.batch, regions);
  const auto bs = pointer_table(cublas.context, step.b, step.dtype, step.batch, regions);
  const auto enqueue = [=, &cublas, shape = TrsmShape(step)](const Stream& stream) {
    const T one = 1;
    for (int64_t i = 0; i < step.batch; i += max_batch) {
      const int count = narrow(std::min(max_batch, step.batch - i));
      cublas.check(trsm(cublas.on(stream), shape.side, shape.triangle, shape.operation, CUBLAS_DIAG_NON_UNIT, shape.m,
                        shape.n, &one, as_pointer<T*>(ls->get()) + i, shape.l_stride, as_pointer<T*>(bs->get()) + i,
                        shape.b_stride, count));
    }
  };
  return make_operation(enqueue, 2 * step.batch * int64_t{sizeof(Address)});
}

}  // namespace

std::unique_ptr<Operation> prepare_call(const TriangularSolve& step, Regions regions, Libraries& libraries) {
  Cublas& cublas = libraries.cublas();
  // On Hopper, at every order from 128 to 4096, a small batched solve costs between two and three single ones.
  if (step.batch > 2) {
    if (step.dtype == DType::f64)
      return prepare_batched_solve<double>(cublas, cublas.cublasDtrsmBatched, step, regions);
    return prepare_batched_solve<float>(cublas, cublas.cublasStrsmBatched, step, regions);
  }
  if (step.dtype == DType::f64) return prepare_looped_solve<double>(cublas, cublas.cublasDtrsm, step, regions);
  return prepare_looped_solve<float>(cublas, cublas.cublasStrsm, step, regions);
}

}  // namespace kiln
