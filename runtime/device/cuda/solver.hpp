#pragma once

#include "device/cuda/context.hpp"

namespace kiln {

/// Cholesky factorisations on cuSOLVER.
class Solver {
 public:
  explicit Solver(const Context& context);
  ~Solver();

  std::unique_ptr<Operation> prepare(const Cholesky& step, Regions regions);

  struct Api;

 private:
  std::unique_ptr<Api> api_;
};

}  // namespace kiln
