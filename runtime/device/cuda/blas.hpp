#pragma once

#include "device/cuda/context.hpp"

namespace kiln {

/// Products and triangular solves on cuBLAS, never in TF32.
class Blas {
 public:
  explicit Blas(const Context& context);
  ~Blas();

  std::unique_ptr<Operation> prepare(const Gemm& step, Regions regions);
  std::unique_ptr<Operation> prepare(const TriangularSolve& step, Regions regions);

  struct Api;

 private:
  std::unique_ptr<Api> api_;
};

}  // namespace kiln
