// A launcher says how its kernels are launched and what it returns, but only hints at the shapes that it takes. Those
// are read from its checks and its calls of size(), and it is then run on them to see what comes back.
#include "commands/new_from_launcher.hpp"

#include "base/text.hpp"
#include "base/tokens.hpp"
#include "os/embedded.hpp"
#include "os/files.hpp"
#include "source/python.hpp"
#include "spec/reader.hpp"
#include "trace/tracer.hpp"

namespace kiln {
namespace {

constexpr int64_t most_guessed_rank = 8;

/// What a source's text says of one tensor.
struct ShapeHints {
  int64_t rank = 0;
  std::map<int64_t, std::string> extents;  ///< by axis: a number, or the variable that is given it
  std::optional<DType> dtype;
};

/// Whether the tokens from `at` on are these, where "?" is any one.
bool tokens_match(Tokens tokens, size_t at, std::string_view pattern) {
  const std::vector<std::string_view> wanted = split(pattern, ' ');
  const auto same = [](std::string_view want, std::string_view token) { return want == "?" || want == token; };
  return at + wanted.size() <= tokens.size() &&
         std::equal(wanted.begin(), wanted.end(), tokens.begin() + static_cast<ptrdiff_t>(at), same);
}

std::optional<DType> dtype_named(std::string_view type) {
  const std::map<std::string_view, DType> torch_names{
      {"int64_t", DType::i64}, {"long", DType::i64},  {"int32_t", DType::i32}, {"int", DType::i32},
      {"uint8_t", DType::u8},  {"int8_t", DType::i8}, {"bool", DType::boolean}};
  return torch_names.contains(type) ? std::optional(torch_names.at(type)) : std::nullopt;
}

ShapeHints hints_for(std::string_view name, Tokens tokens) {
  ShapeHints hints;
  const auto small_number = [&](size_t at) {
    return std::clamp<int64_t>(parse_integer(tokens[at]).value_or(0), 0, most_guessed_rank);
  };
  for (size_t at = 0; at < tokens.size(); ++at) {
    if (tokens[at] != name) continue;
    if (tokens_match(tokens, at, "? . dim ( ) ? = ?")) hints.rank = std::max(hints.rank, small_number(at + 7));
    if (tokens_match(tokens, at, "? . ? < ? , ?") && contains(tokens[at + 2], "accessor"))
      hints.rank = small_number(at + 6);
    if (tokens_match(tokens, at, "? . data_ptr < ? >") && !hints.dtype) hints.dtype = dtype_named(tokens[at + 4]);
    const size_t end = tokens_match(tokens, at, "? . size ( ? )")        ? at + 6
                       : tokens_match(tokens, at, "? . sizes ( ) [ ? ]") ? at + 8
                                                                         : 0;
    if (end == 0 || !parse_integer(tokens[end - 2])) continue;
    const int64_t axis = small_number(end - 2);
    hints.rank = std::max(hints.rank, axis + 1);
    if (tokens_match(tokens, end, "= = ?") && parse_integer(tokens[end + 2]).value_or(0) > 0)
      hints.extents[axis] = tokens[end + 2];
    if (tokens_match(tokens, end, "= = ? ?") && contains(",)&", tokens[end + 3]))
      hints.extents.emplace(axis, tokens[end + 2]);
    if (at > 1 && tokens[at - 1] == "=" && is_identifier(tokens[at - 2]) && tokens_match(tokens, end, ";"))
      hints.extents.emplace(axis, tokens[at - 2]);
  }
  return hints;
}

struct DraftTensor {
  std::string name;
  std::vector<std::string> shape;
  std::optional<DType> dtype;  ///< unset for T
  bool is_output = false;
};

class LauncherDrafter {
 public:
  LauncherDrafter(const NewRequest& request, KernelSource source, std::string keys, Builder& builder,
                  const Limits& limits)
      : request_(request),
        keys_(std::move(keys)),
        context_{builder, {nominal_target(default_arch), limits}},
        names_(limits) {
    const std::string& path = source.where.file;
    code_ = read_text(path, {limits.source_bytes, "--max-source-bytes"}, limits.trust);
    if (is_python_path(path)) {
      PythonExtension extension = read_python_extension(code_, path);
      if (source.name.empty()) source.name = extension.function;
      code_ = std::move(extension.code);
    }
    function_ = find_launcher(source, context_);
    read_parameters();
  }

  std::string draft() && {
    const std::vector<View> returned = first_accepted();
    for (const View& view : returned) {
      DraftTensor& output = tensors_.emplace_back(DraftTensor{
          .name = claim(returned.size() == 1 ? "out" : kiln::format("out{}", returns_.size() + 1)), .is_output = true});
      for (const int64_t extent : view.shape) output.shape.push_back(std::to_string(extent));
      if (view.dtype != dtype_) output.dtype = view.dtype;
      returns_.push_back(output.name);
    }
    name_extents(returned);
    if (returned.empty() && std::ranges::none_of(tensors_, &DraftTensor::is_output) && !tensors_.empty())
      tensors_.back().is_output = true;
    if (tensors_.empty()) reject(function_.where, "{} takes no tensor and returns none", function_.name);
    return text(true);
  }

 private:
  std::string claim(const std::string& wanted) {
    std::string name = is_identifier(wanted) ? wanted : "x";
    while (!names_.kind_of(name).empty() || parse_dtype(name) || named_number(name)) name += '_';
    names_.declare(name, "name", {});
    return name;
  }

  const std::string& dim_for(const std::string& variable) {
    if (!dim_names_.contains(variable)) dims_.push_back({dim_names_[variable] = claim(variable), 32});
    return dim_names_[variable];
  }

  void read_parameters() {
    const std::vector<std::string_view> tokens = tokenise(code_);
    std::vector<std::string> counts;
    for (const LauncherParameter& parameter : function_.parameters) {
      if (parameter.takes_tensor()) {
        add_tensor(parameter, tokens);
      } else if (parameter.kind == "integer" && !parameter.fallback) {
        // Beside tensors, which know their sizes, an integer is more often an axis or a stride.
        const bool is_size = std::ranges::count(function_.parameters, "pointer", &LauncherParameter::kind) > 0;
        arguments_.push_back(dim_for(parameter.name));
        if (is_size) counts.push_back(arguments_.back());
        if (!is_size) find_named(dims_, arguments_.back())->value = 1;
      } else if (parameter.kind == "real" || parameter.kind == "integer") {
        const double value = parameter.fallback.value_or(1.5).number();
        scalars_.push_back(kiln::format("{}: {}", arguments_.emplace_back(claim(parameter.name)), value));
      } else {
        arguments_.emplace_back(parameter.kind == "numbers" ? "[1, 1]" : "null");
      }
    }
    for (DraftTensor& tensor : tensors_) {
      if (tensor.shape.empty())
        tensor.shape = !tensors_[0].shape.empty() ? tensors_[0].shape
                       : !counts.empty()          ? counts
                                                  : std::vector{dim_for("N")};
    }
  }

  void add_tensor(const LauncherParameter& parameter, Tokens tokens) {
    const ShapeHints hints = hints_for(parameter.name, tokens);
    const bool is_output = parameter.name.starts_with("out") || parameter.name == "result";
    DraftTensor tensor{arguments_.emplace_back(claim(parameter.name)), {}, hints.dtype, is_output};
    for (int64_t axis = 0; axis < hints.rank; ++axis) {
      const std::string hint =
          hints.extents.contains(axis) ? hints.extents.at(axis) : kiln::format("{}_{}", tensor.name, axis);
      tensor.shape.push_back(is_identifier(hint) ? dim_for(hint) : hint);
    }
    tensors_.push_back(std::move(tensor));
  }

  /// The tensors that the launcher returns for the draft as it stands.
  std::vector<View> run_draft() {
    std::vector<View> returned;
    context_.on_return = [&](std::span<const Datum> values) {
      returned.clear();
      for (const Datum& value : values) {
        if (value.is_tensor()) returned.push_back(value.view);
      }
    };
    const Spec spec = parse_spec(text(false), request_.name + ".yaml", context_.options.limits);
    const auto trace = [&](const LauncherCall& call) { return trace_call(call, context_); };
    plan_ = build_plan(spec.variants[0].plan, instantiate(spec, {}, context_.options.target), {.trace = trace},
                       context_.options.limits);
    return returned;
  }

  std::vector<View> first_accepted() {
    std::optional<Error> first;
    std::vector<View> returned;
    const std::vector<Named<int64_t>> guessed = dims_;
    for (const int64_t scale : {1, 4}) {
      for (size_t i = 0; i < dims_.size(); ++i) dims_[i].value = guessed[i].value * (guessed[i].value > 1 ? scale : 1);
      for (const DType dtype : {DType::f32, DType::f16, DType::bf16, DType::f64}) {
        dtype_ = dtype;
        const std::optional<Error> failure = attempt([&] { returned = run_draft(); });
        if (!failure) return returned;
        if (!first) first = failure;
      }
    }
    throw first.value().with_message(
        kiln::format("{}; Kiln had to guess the shapes, so write a spec with a `call` step", first->what()));
  }

  /// Doubles each dim in turn, to see which of the results' extents follow it.
  void name_extents(const std::vector<View>& returned) {
    const Plan plan = plan_;
    for (auto& [dim, value] : dims_) {
      std::vector<View> after;
      value *= 2;
      const bool is_accepted = !attempt([&] { after = run_draft(); }) && after.size() == returned.size();
      value /= 2;
      for (size_t i = 0; i < returned.size() && is_accepted; ++i) {
        DraftTensor& output = *find_named(tensors_, returns_[i]);
        for (size_t axis = 0; axis < output.shape.size() && after[i].shape.size() == output.shape.size(); ++axis) {
          std::string& extent = output.shape[axis];
          const int64_t change = after[i].shape[axis] - returned[i].shape[axis];
          if (change == 0) continue;
          const bool is_dim = change == value && returned[i].shape[axis] == value;
          const bool is_proportional = change == returned[i].shape[axis];
          extent = is_dim && parse_integer(extent) ? dim
                   : is_proportional               ? kiln::format("({}) * {} / {}", extent, dim, value)
                                     : kiln::format("{} + {} * ({} - {}) / {}", extent, change, dim, value, value);
        }
      }
    }
    plan_ = plan;
  }

  [[nodiscard]] std::string tensor_lines(bool outputs, bool is_final) const {
    std::string lines;
    for (const auto& [name, shape, dtype, is_output] : tensors_) {
      if (is_final ? is_output != outputs : std::ranges::count(returns_, name) > 0) continue;
      const bool needs_values = !is_output && dtype && !is_floating(*dtype);
      lines += dtype ? kiln::format("  {}: {{shape: [{}], dtype: {}{}}}\n", name, join(shape), name_of(*dtype),
                                    needs_values ? ", init: {integers: [0, 2]}" : "")
                     : kiln::format("  {}: [{}]\n", name, join(shape));
    }
    return lines;
  }

  /// Until it is final, all that the launcher takes are outputs, and what it returns is dropped.
  [[nodiscard]] std::string text(bool is_final) const {
    std::string yaml = "version: 1\n\n# Guessed: every number here, and the shapes of the tensors that are passed.\n";
    if (!dims_.empty()) yaml += "dims:\n";
    for (const auto& [dim, value] : dims_) yaml += kiln::format("  {}: {}\n", dim, value);
    yaml += kiln::format("dtypes: [{}]\n", name_of(dtype_));
    if (!scalars_.empty()) yaml += kiln::format("scalars: {{{}}}\n", join(scalars_));
    if (const std::string inputs = tensor_lines(false, true); is_final && !inputs.empty()) yaml += "inputs:\n" + inputs;
    if (!returns_.empty()) yaml += kiln::format("# From the launcher: {}.\n", join(returns_));
    const std::string outputs = tensor_lines(true, is_final);
    yaml += "outputs:\n" + (outputs.empty() ? "  unused: [1]\n" : outputs);
    yaml +=
        "\n# Results are unchecked until this says what is right.\n# reference:\n#   torch: return ...;\n\nvariants:\n "
        " mine:\n    steps:\n";
    for (const KernelSource& kernel : plan_.kernels) {
      const auto is_its_launch = [&](const Step& step) {
        const auto* launch = std::get_if<Launch>(&step.action);
        return launch != nullptr && &plan_.kernels[launch->kernel] == &kernel;
      };
      const auto step = std::ranges::find_if(plan_.steps, is_its_launch);
      if (step == plan_.steps.end() || kernel.where.file.starts_with(embedded_path("")) || !kernel.interface.empty())
        continue;
      const Geometry& geometry = std::get<Launch>(step->action).geometry;
      yaml += kiln::format("      # At these sizes it launches {} with a grid of {} and a block of {}.\n", kernel.name,
                           to_string(geometry.grid), to_string(geometry.block));
    }
    return yaml + kiln::format("      - call: {}\n        source: {}\n{}        args: [{}]\n        returns: [{}]\n",
                               yaml_text(function_.name), yaml_text(request_.source), keys_, join(arguments_),
                               is_final ? join(returns_) : "");
  }

  const NewRequest& request_;
  std::string keys_;
  TraceContext context_;
  Reader names_;
  std::string code_;
  OfferedFunction function_;
  DType dtype_ = DType::f32;
  std::map<std::string, std::string> dim_names_;  ///< by the source's name for each
  std::vector<Named<int64_t>> dims_;
  std::vector<std::string> scalars_;
  std::vector<DraftTensor> tensors_;
  std::vector<std::string> arguments_;
  std::vector<std::string> returns_;
  Plan plan_;
};

}  // namespace

NewResult draft_from_launcher(const NewRequest& request, const KernelSource& source, const std::string& keys,
                              Builder& builder, const Limits& limits) {
  const std::string text = LauncherDrafter(request, source, keys, builder, limits).draft();
  return {{.notes = {"the launches and the returned shapes are the launcher's; the shapes that it is given are "
                     "guesses, and there is no reference yet"}},
          {{request.name + ".yaml", text}}};
}

}  // namespace kiln
