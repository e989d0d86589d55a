// A spec as it was written: checked for form and names, with nothing evaluated yet.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include <functional>
#include "base/fields.hpp"
#include "ops/step_form.hpp"
#include "spec/expression.hpp"

namespace kiln {

/// The newest format that this build reads.
inline constexpr int spec_version = 1;

template <class T>
struct Named {
  std::string name;
  T value;

  KILN_FIELDS(name, value)
};

/// Text from a spec and the place of its first line.
struct Snippet {
  std::string text;
  Location where;
};

/// Each may use the built-in names and the constants before it. They are seen only in their own file.
using Constants = std::vector<Named<Expression>>;

struct Bounds {
  Expression low;
  Expression high;
};

struct DimSpec {
  enum class Kind { free, fixed, derived };

  std::string name;
  Kind kind = Kind::free;
  Expression value;
  std::optional<Bounds> range;
  Expression multiple_of;
};

struct ScalarSpec {
  std::string name;
  Expression value;
  std::optional<Bounds> range;
};

struct InitSpec {
  enum class Kind { normal, uniform, integers, constant, file, fan_in, permutation, csr_offsets, csr_indices, values };

  Kind kind = Kind::normal;
  std::vector<Expression> numbers;
  bool sorted = false;
  std::string path;
  std::string offsets;  ///< the tensor that says where the rows of CSR indices start
  Shape table_shape;    ///< of literal values
  Location where;

  /// Whether its elements depend on one another, or are given.
  [[nodiscard]] bool is_structured() const { return kind >= Kind::permutation; }
};

/// One expression for every dtype, or one for each.
using ToleranceSpec = std::map<DType, Expression>;

struct TensorSpec {
  std::string name;
  Location where;
  std::vector<Expression> shape;
  std::vector<Expression> strides;  ///< none if it is dense and row-major
  Expression dtype;                 ///< T when left out
  std::optional<InitSpec> init;
  ToleranceSpec atol;
  ToleranceSpec rtol;
  Expression mismatches;  ///< the elements that may be out of tolerance: a count, or below 1 a share
  bool equal_nan = false;
  Expression floor;  ///< a value that the problem raises smaller results to
};

struct TensorMapSpec {
  Expression tensor;
  std::vector<Expression> box;
  std::vector<Expression> element_strides;
  Expression swizzle;
  Expression interleave;
  Expression l2_promotion;
  bool nan_fill = false;
};

struct ArgumentSpec {
  struct List {
    std::vector<ArgumentSpec> items;
  };
  struct Members {
    std::vector<std::string> names;
    std::vector<ArgumentSpec> values;
  };

  std::string text;  ///< for messages
  std::variant<Expression, List, Members, TensorMapSpec> value;
};

struct KernelSpec {
  Snippet name;
  std::optional<Snippet> source;  ///< a path
  std::optional<Snippet> code;
  std::vector<Expression> grid;
  std::vector<Expression> block;
  std::vector<Expression> cluster;
  std::vector<ArgumentSpec> args;
  Expression shared;
  std::vector<Named<Snippet>> defines;
  std::vector<std::string> options;
  std::vector<std::string> include_dirs;
  std::vector<Named<Expression>> constants;
  std::vector<Snippet> link;  ///< paths
  std::string compiler;
  bool cooperative = false;
  bool dependent = false;
};

/// Host code that makes steps: a `call` of a source's function, or a `torch` step's own code.
struct LauncherSpec {
  KernelSpec function;  ///< all but its geometry; the name may be empty, and a `torch` step may have no source
  bool has_args = false;
  std::optional<Snippet> body;
  std::optional<std::vector<Expression>> returns;
};

struct MapSpec {
  std::string target;  ///< empty for a map over `over`
  std::vector<std::string> indices;
  std::vector<Expression> over;
  Snippet code;
};

/// A library step.
struct CallSpec {
  const StepForm* form = nullptr;
  std::map<std::string, Expression, std::less<>> arguments;
  std::map<std::string, std::string, std::less<>> words;
};

struct CopySpec {
  Expression from;
  Expression to;
};

struct FillSpec {
  Expression tensor;
  Expression value;
};

struct StepSpec;

struct LoopSpec {
  std::string variable;
  std::vector<Expression> range;
  std::vector<Named<Expression>> lets;
  std::vector<StepSpec> steps;
};

struct StepSpec {
  Location where;
  Expression when;
  std::variant<KernelSpec, LauncherSpec, MapSpec, CallSpec, CopySpec, FillSpec, LoopSpec> action;
};

struct PlanSpec {
  Location where;
  Constants constants;  ///< of the file that it is in
  std::vector<TensorSpec> temps;
  std::vector<StepSpec> steps;
  std::vector<Named<Snippet>> errors;
  std::optional<Snippet> prelude;
};

struct VariantSpec {
  std::string name;
  std::string description;
  Expression when;    ///< where it can run
  Expression prefer;  ///< where the automatic choice should take it
  std::vector<Named<Expression>> params;
  std::vector<Named<std::vector<Expression>>> tune;
  PlanSpec plan;
};

struct CaseSpec {
  std::string name;
  std::optional<DType> dtype;
  std::vector<Named<Expression>> values;  ///< of dims and scalars
};

/// A format that a problem lets kernels round their operands to.
struct Precision {
  std::string name;
  int fraction_bits = 0;
  double tolerance = 0;  ///< as a dtype's
};

/// The kinds of special values that generated inputs can be given.
inline constexpr std::string_view input_patterns = "ties edges negative constant offset negative_offset";

/// What is right. A file that names a `problem` takes all of this from there.
struct Problem {
  Constants constants;
  std::vector<DimSpec> dims;
  std::vector<Expression> constraints;
  std::vector<DType> dtypes;
  std::vector<ScalarSpec> scalars;
  std::vector<TensorSpec> inputs;
  std::vector<TensorSpec> outputs;
  std::optional<PlanSpec> prepare;
  std::optional<PlanSpec> reference;
  std::optional<PlanSpec> verify;
  std::vector<Named<Snippet>> expect;  ///< output: path
  Expression flops;
  Expression bytes;
  std::optional<Precision> precision;
  std::vector<std::string> patterns;  ///< those that `check` may try
};

struct Spec {
  std::string path;
  std::vector<Named<std::string>> files;  ///< path: text; those of the problem that it names come first
  std::string name;
  std::string description;
  std::string origin;  ///< the benchmark that it comes from, and its name there
  Problem problem;
  std::vector<VariantSpec> variants;
  std::vector<VariantSpec> inherited;  ///< the problem's own variants, which run only when named
  std::optional<VariantSpec> baseline;
  std::vector<CaseSpec> cases;
  std::map<std::string, size_t> case_places;  ///< in `cases`, by name, since a bundle may have thousands
};

/// Reads a bundled spec by its name, or a file by its path.
Spec load_spec(const std::string& name_or_path, const Limits& limits);

/// `path` is where the text came from: errors name it, and other files are found beside it.
Spec parse_spec(const std::string& text, const std::string& path, const Limits& limits);

/// Reads a spec again from its `files` alone.
Spec parse_spec(const std::vector<Named<std::string>>& files, const Limits& limits);

/// Fails unless the spec does nothing but add variants to this problem.
void check_candidate(const Spec& spec, const std::string& problem, const Limits& limits);

/// Visits each step, in loops too, whether or not it runs for some shape.
void for_each_step(const std::vector<StepSpec>& steps, const std::function<void(const StepSpec&)>& visit);

}  // namespace kiln
