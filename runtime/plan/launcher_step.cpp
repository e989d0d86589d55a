#include "base/text.hpp"
#include "base/tokens.hpp"
#include "plan/planner.hpp"

namespace kiln {
namespace {

/// Makes a `torch` step's code the body of a function, which is given what the code names. Values are arguments, so
/// one binary serves every shape and dtype.
void wrap_body(const Snippet& body, LauncherCall& call) {
  const std::vector<std::string_view> words = identifiers(body.text);
  std::vector<Argument>& arguments = call.arguments.emplace();
  std::string head =
      "static void kiln_step(void*, const kiln_launcher::Arg& kiln_given) {\nusing namespace torch::indexing;\n";
  const auto pass = [&](const std::string& name, std::string_view type, std::string_view member,
                        decltype(Argument::value) value) {
    head += kiln::format("{} {}(kiln_given[{}].{}());\n", type, name, arguments.size(), member);
    arguments.push_back({name, std::move(value)});
  };
  // Code that prepares the inputs may assign to them, so they are its result unless it returns another.
  const bool returns_inputs = call.results == Role::input && !call.names_returns;
  std::vector<std::string> inputs;
  for (size_t i = 0; i < call.scope.tensors.size(); ++i) {
    const Tensor& tensor = call.scope.tensors[i];
    const bool is_named = has_token(words, tensor.name);
    if (is_named) pass(tensor.name, "torch::Tensor", "tensor", whole_view(i, call.scope));
    if (is_named && returns_inputs && tensor.role == Role::input) inputs.push_back(tensor.name);
  }
  for (const auto& [name, value] : call.scope.values) {
    if (!has_token(words, name)) continue;
    if (std::holds_alternative<DType>(value)) pass(name, "const torch::ScalarType", "scalar_type", value);
    if (std::holds_alternative<int64_t>(value)) pass(name, "const int64_t", "integer", value);
    if (std::holds_alternative<double>(value)) pass(name, "const double", "real", value);
  }
  if (returns_inputs) {
    std::erase_if(call.returns,
                  [&](const View& view) { return !has_token(words, call.scope.tensors[view.tensor].name); });
  }
  head += "kiln_launcher::call(\"return\", {[&]() -> kiln_launcher::Arg {\n";
  const std::string tail = kiln::format(
      "return {{{}}};\n}}()}});\n}}\n"
      "KILN_AT_START(kiln_launcher::add_function(\"\", nullptr, kiln_step, {{}}, {{}}))\n",
      join(inputs));
  call.launcher.interface = {head};
  call.launcher.fragments.insert(
      call.launcher.fragments.end(),
      {{.text = head}, {Fragment::Kind::inline_code, body.text, body.where}, {.text = tail}});
}

}  // namespace

void Planner::add(const LauncherSpec& launcher) {
  if (!options_.trace) fail(Status::unsupported, {}, "a launcher cannot be run here");
  const KernelSpec& function = launcher.function;
  LauncherCall call{.so_far = plan_,
                    .scope = scope_,
                    .kernels = source_of(function),
                    .numbers = names_of(instance_.dims),
                    .names_returns = launcher.returns.has_value(),
                    .results = options_.writable_inputs && !options_.widen_to ? Role::input : Role::output,
                    .widen_to = options_.widen_to};
  for (const auto& [name, value] : function.defines) {
    call.kernels.defines.push_back({name, specialise(value.text, value.where, scope_, limits_)});
  }
  call.kernels.members.clear();
  call.launcher = call.kernels;
  call.launcher.name = function.name.text;
  for (const auto& scalar : instance_.scalars) call.numbers.push_back(scalar.name);
  for (const auto& param : options_.params) call.numbers.push_back(param.name);
  if (launcher.has_args) call.arguments = evaluate_arguments(function.args, scope_);

  for (const Expression& target : launcher.returns.value_or(std::vector<Expression>{})) {
    require_writable(call.returns.emplace_back(view_of(target)).tensor);
  }
  for (size_t i = 0; i < scope_.tensors.size() && !launcher.returns; ++i) {
    if (scope_.tensors[i].role == call.results) call.returns.push_back(whole_view(i, scope_));
  }
  if (launcher.body) wrap_body(*launcher.body, call);

  plan_.tensors = scope_.tensors;
  plan_ = options_.trace(call);
  scope_.tensors = plan_.tensors;
  plan_.launchers.push_back(std::move(call.launcher));
}

}  // namespace kiln
