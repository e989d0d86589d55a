// From a request to the program that it asks for.
#pragma once

#include "evaluate/request.hpp"
#include "evaluate/result.hpp"
#include "execute/program.hpp"

namespace kiln {

/// A request with its spec and files read, and then its dims and dtype decided.
struct Task {
  const Request& request;
  Spec spec;
  Choices choices;
  Arrays supplied;  ///< inputs and initial outputs, from files
  Arrays expected;  ///< outputs, from files
  Target target;
  Instance instance;

  [[nodiscard]] BuildOptions build_options() const { return {target, request.limits, request.emit == "ptx"}; }
};

Task read_task(const Request& request, Result& result);
void specialise(Task& task, const Target& target, Result& result);

struct Chosen {
  const VariantSpec* variant;
  Program program;
  std::vector<Program> others;
};

/// Builds the variant that the request names, or else the first that applies and that the target can run. `others` are
/// built alongside, in parallel.
Chosen choose_variant(const Task& task, const std::vector<Plan>& others, Builder& builder, Result& result);

/// Adds a program's kernels to a result's list.
void report_kernels(const Program& program, std::vector<KernelReport>& reports);

}  // namespace kiln
