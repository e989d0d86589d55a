// A plan ready to compile and bind: loops unrolled, expressions evaluated, maps turned into kernels.
#pragma once

#include "base/fields.hpp"
#include "ops/library.hpp"
#include "plan/argument.hpp"
#include "plan/instance.hpp"
#include "spec/view.hpp"

namespace kiln {

/// A piece of a kernel's source.
struct Fragment {
  enum class Kind { generated, inline_code, file };

  Kind kind = Kind::generated;
  std::string text;  ///< for a file, its path as the spec has it
  Location where;    ///< the place in the spec that it comes from
};

/// Everything that decides a kernel's binary, but for the compiler and the architecture.
struct KernelSource {
  std::string name;   ///< a C++ name expression: saxpy<float>
  std::string label;  ///< what reports call it
  Location where;
  std::vector<Fragment> fragments;
  std::vector<Named<std::string>> defines;
  std::vector<std::string> options;
  std::vector<std::string> include_dirs;
  std::vector<std::string> symbols;  ///< __constant__ variables that steps fill
  /// Of a generated kernel: its type aliases and its parameters. These decide all the rest of the generated text, whose
  /// wording may change from one release to the next.
  std::vector<std::string> interface;
  /// The members that its launches name, each after its struct. "0.size.n" is in the first parameter.
  std::vector<std::string> members;
  std::vector<Fragment> linked;  ///< files: other sources, and libraries
  std::string compiler;          ///< "nvrtc" or "nvcc"; if empty, nvcc builds only what NVRTC cannot
};

struct Geometry {
  Dim3 grid;
  Dim3 block;
  std::optional<Dim3> cluster;
  int64_t shared_bytes = 0;
  bool cooperative = false;
  bool dependent = false;  ///< it may start before the kernel ahead of it has ended

  KILN_FIELDS(grid, block, cluster, shared_bytes, cooperative, dependent)
};

struct Launch {
  size_t kernel = 0;  ///< its index in the plan
  Geometry geometry;
  std::vector<Argument> arguments;
  std::vector<View> constants;  ///< one for each of the kernel's symbols
};

/// Between dense views of one dtype. Other copies and fills become kernels.
struct Copy {
  View from;
  View to;
};

/// Zeroes a dense view.
struct Clear {
  View view;
};

struct Step {
  Location where;
  std::variant<Launch, LibraryCall, Copy, Clear> action;
};

inline bool is_library_call(const Step& step) { return std::holds_alternative<LibraryCall>(step.action); }

/// A dense integer view that starts as zeros, and whose first nonzero entry after a launch is an error.
struct ErrorFlags {
  View flags;
  std::string message;  ///< "{index}" and "{value}" stand for that entry's
  Location where;
};

struct Plan {
  std::vector<Tensor> tensors;  ///< the inputs, the outputs, then the temps
  std::vector<KernelSource> kernels;
  std::vector<Step> steps;
  std::vector<ErrorFlags> errors;
  std::vector<KernelSource> launchers;  ///< that some of its steps were recorded from
  std::vector<std::string> notes;       ///< on how those were called
  bool reads_values = false;            ///< one read from the device, so the plan holds for one set of inputs only
};

/// A `call` or `torch` step with its names resolved. Its steps come from running it, which is for `trace/` to do.
struct LauncherCall {
  const Plan& so_far;
  const Scope& scope;
  KernelSource launcher;                           ///< its name is the function's, if the step gives one
  KernelSource kernels;                            ///< the same without a `torch` step's own code
  std::optional<std::vector<Argument>> arguments;  ///< unset, they are the problem's tensors and `numbers`
  std::vector<std::string> numbers;                ///< the dims, scalars and params
  std::vector<View> returns;
  bool names_returns = false;  ///< if not, they are all the tensors whose role is `results`
  Role results = Role::output;
  std::optional<DType> widen_to;

  [[nodiscard]] bool is_body() const { return !launcher.interface.empty(); }
};

struct PlanOptions {
  /// T, and the least precision of any floating tensor. Unset, the plan runs as the instance declares.
  std::optional<DType> widen_to;
  bool writable_inputs = false;
  std::vector<Named<Value>> params;
  /// Gives the plan so far with a launcher's steps added.
  std::function<Plan(const LauncherCall&)> trace;
};

Plan build_plan(const PlanSpec& spec, const Instance& instance, const PlanOptions& options, const Limits& limits);

/// What tells a kernel from the others of its spec, on any machine and with no file read. Bundles are indexed by it.
std::string identity_of(const KernelSource& source);

/// The source that a kernel step names, before anything in it is specialised.
KernelSource source_of(const KernelSpec& kernel);

/// What a plan sees: the instance's scope, the constants of the plan's own file, and the params.
Scope scope_with(const PlanSpec& plan, const Instance& instance, const std::vector<Named<Value>>& params);

/// The values of a variant's params, after the settings that name them.
std::vector<Named<Value>> resolve_params(const VariantSpec& variant, const Instance& instance,
                                         const std::vector<Named<Expression>>& settings);

/// Whether a variant's `when` holds with these params.
bool applies(const VariantSpec& variant, const Instance& instance, const std::vector<Named<Value>>& params);

/// Whether its `prefer` does.
bool is_preferred(const VariantSpec& variant, const Instance& instance, const std::vector<Named<Value>>& params);

}  // namespace kiln
