#include "device/host/linear_algebra.hpp"

#include <algorithm>
#include <cmath>

#include <Eigen/Core>
#include <unsupported/Eigen/FFT>

#include "device/host/host_memory.hpp"
#include "os/parallel.hpp"
#include "tensor/element.hpp"

namespace kiln {
namespace {

template <class T>
using Matrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

/// Rows or columns worked on between two looks at the deadline.
constexpr int64_t panel = 128;

/// One matrix of a batch. It is copied in and out, so that one routine serves every stride, transposition and dtype.
class BatchEntry {
 public:
  BatchEntry(const Matrices& matrices, DType dtype, Regions regions, int64_t index)
      : matrices_(matrices), dtype_(dtype), start_(address_of(matrices, dtype, regions, index)) {}

  template <class T>
  [[nodiscard]] Matrix<T> get(bool transpose) const {
    Matrix<double> values(matrices_.rows, matrices_.columns);
    for (int64_t i = 0; i < values.rows(); ++i)
      decode(dtype_, row(i), values.cols(), values.data() + i * values.cols());
    if (transpose) values.transposeInPlace();
    return values.cast<T>();
  }

  template <class T>
  void set(const Matrix<T>& matrix, bool transpose) const {
    Matrix<double> values = matrix.template cast<double>();
    if (transpose) values.transposeInPlace();
    for (int64_t i = 0; i < values.rows(); ++i)
      encode(dtype_, values.data() + i * values.cols(), values.cols(), row(i));
  }

 private:
  [[nodiscard]] void* row(int64_t i) const { return host_pointer(start_ + i * matrices_.row_stride * size_of(dtype_)); }

  Matrices matrices_;
  DType dtype_;
  Address start_;
};

void check(const Deadline& deadline) {
  if (deadline.passed()) fail(Status::timeout, {}, "the library step was still running");
}

template <class T>
void leave_upper_undefined(Matrix<T>& matrix) {
  matrix.template triangularView<Eigen::StrictlyUpper>().setConstant(std::numeric_limits<T>::quiet_NaN());
}

template <class T>
void add_product(Matrix<T>& c, T alpha, const Matrix<T>& a, const Matrix<T>& b, const Deadline& deadline) {
  for (int64_t i = 0; i < c.rows(); i += panel) {
    check(deadline);
    const int64_t count = std::min(panel, c.rows() - i);
    c.middleRows(i, count).noalias() += alpha * a.middleRows(i, count) * b;
  }
}

// Each op has a `compute_entry` for one entry of its batch, with T the type to compute in.

template <class T>
void compute_entry(const Gemm& step, Regions regions, int64_t index, const Deadline& deadline) {
  const Matrix<T> a = BatchEntry(step.a, step.dtype, regions, index).get<T>(step.transpose_a);
  const Matrix<T> b = BatchEntry(step.b, step.dtype, regions, index).get<T>(step.transpose_b);
  const BatchEntry result(step.c, step.dtype, regions, index);
  // With beta 0, C is not read: it may hold NaN.
  Matrix<T> c = Matrix<T>::Zero(a.rows(), b.cols());
  if (step.beta != 0) c = T(step.beta) * result.get<T>(false);
  add_product(c, T(step.alpha), a, b, deadline);
  if (step.lower) leave_upper_undefined(c);
  result.set(c, false);
}

template <class T>
void compute_entry(const Linear& step, Regions regions, int64_t index, const Deadline& deadline) {
  const Matrix<T> x = BatchEntry(step.x, step.dtype, regions, index).get<T>(false);
  const Matrix<T> w = BatchEntry(step.w, step.dtype, regions, index).get<T>(true);
  Matrix<T> y = Matrix<T>::Zero(x.rows(), w.cols());
  add_product(y, T(1), x, w, deadline);
  BatchEntry(step.y, step.result_dtype, regions, index).set(y, false);
}

/// Gives the order of the first minor that is not positive, or 0. Eigen's LLT keeps that to itself and lets NaN pass.
template <class T>
int factor_in_place(Matrix<T>& a, const Deadline& deadline) {
  for (int64_t j = 0; j < a.rows(); ++j) {
    if (j % panel == 0) check(deadline);
    const int64_t below = a.rows() - j;
    a.col(j).tail(below).noalias() -= a.bottomLeftCorner(below, j) * a.row(j).head(j).transpose();
    if (!(a(j, j) > 0)) return static_cast<int>(j + 1);
    a.col(j).tail(below) /= std::sqrt(a(j, j));
  }
  return 0;
}

template <class T>
void compute_entry(const Cholesky& step, Regions regions, int64_t index, const Deadline& deadline) {
  const BatchEntry operand(step.a, step.dtype, regions, index);
  Matrix<T> a = operand.get<T>(step.upper);
  host_pointer<int>(address_of(step.info, regions))[index] = factor_in_place(a, deadline);
  leave_upper_undefined(a);
  operand.set(a, step.upper);
}

template <class T>
void compute_entry(const TriangularSolve& step, Regions regions, int64_t index, const Deadline& deadline) {
  // X op(L) = B is op(L)^T X^T = B^T, and reversing the unknowns turns an upper triangle into a lower one.
  const bool transpose = step.transpose != step.right_side;
  const bool upper = step.upper != transpose;
  Matrix<T> l = BatchEntry(step.l, step.dtype, regions, index).get<T>(transpose);
  const BatchEntry result(step.b, step.dtype, regions, index);
  Matrix<T> b = result.get<T>(step.right_side);
  if (upper) l.reverseInPlace();
  if (upper) b.colwise().reverseInPlace();
  for (int64_t j = 0; j < b.cols(); j += panel) {
    check(deadline);
    l.template triangularView<Eigen::Lower>().solveInPlace(b.middleCols(j, std::min(panel, b.cols() - j)));
  }
  if (upper) b.colwise().reverseInPlace();
  result.set(b, step.right_side);
}

/// Always as complex values in double, so that there is one routine to compile.
template <class T>
void compute_entry(const Fft& step, Regions regions, int64_t index, const Deadline& deadline) {
  check(deadline);
  const auto row_of = [&](const View& view) {
    const int64_t length = element_count(view.shape) / step.batch;
    return std::span(host_pointer<T>(address_of(view, regions)) + index * length, length);
  };
  const std::span<T> from = row_of(step.from);
  const std::span<T> to = row_of(step.to);
  const size_t length = step.length;
  std::vector<std::complex<double>> values(length);
  for (size_t i = 0; i < length; ++i) {
    values[i] = step.kind == Fft::Kind::from_real ? std::complex<double>(from[i])
                : 2 * i < from.size()             ? std::complex<double>(from[2 * i], from[2 * i + 1])
                                                  : std::conj(values[length - i]);
  }
  // The inverse is the forward transform, read backwards.
  std::vector<std::complex<double>> sums = values;
  if (length > 1) Eigen::FFT<double>().fwd(sums.data(), values.data(), step.length);
  if (step.kind == Fft::Kind::inverse || step.kind == Fft::Kind::to_real) std::reverse(sums.begin() + 1, sums.end());
  for (size_t i = 0; i < to.size(); ++i) {
    to[i] = T(step.kind == Fft::Kind::to_real ? sums[i].real() : i % 2 == 0 ? sums[i / 2].real() : sums[i / 2].imag());
  }
}

}  // namespace

void compute(const LibraryCall& call, Regions regions, const Deadline& deadline) {
  const auto compute_batch = [&](const auto& step) {
    parallel_for(step.batch, [&](int64_t index) {
      if (step.dtype == DType::f64) return compute_entry<double>(step, regions, index, deadline);
      compute_entry<float>(step, regions, index, deadline);
    });
  };
  std::visit(compute_batch, call);
}

}  // namespace kiln
