#include "commands/new.hpp"

#include <filesystem>

#include "base/text.hpp"
#include "os/embedded.hpp"
#include "os/files.hpp"

namespace kiln {
namespace {

constexpr std::string_view example_spec = R"yaml(version: 1

# The problem: what is right.
dims: {{N: 100_000}}
dtypes: [f32, f64]
scalars:
  a: {{default: 2.5, range: [-4, 4]}}
inputs: {{x: [N], y: [N]}}
outputs: {{out: [N]}}
work: {{flops: 2 * N}}
reference:
  steps:
    - map: out(i)
      code: return a * x(i) + y(i);

# The ways to compute it.
variants:
  mine:
    params: {{BLOCK: 256}}
    tune: {{BLOCK: [128, 256, 512, 1024]}}
    steps:
      - kernel: {0}<T>
        source: {1}
        grid: ["ceil_div(N, BLOCK)"]
        block: [BLOCK]
        args: [a, x, y, out, N]
)yaml";

constexpr std::string_view example_kernel = R"(template <class T>
__global__ void {0}(T a, const T* x, const T* y, T* out, long long n) {{
  const long long i = blockIdx.x * 1LL * blockDim.x + threadIdx.x;
  if (i < n) out[i] = a * x[i] + y[i];
}}
)";

constexpr std::string_view candidate_spec = R"(version: 1
problem: {}
variants:
  mine:
    params: {{BLOCK: 256}}
    tune: {{BLOCK: [128, 256, 512]}}
    steps:
      - kernel: {}<T>
        source: {}
        grid: [{}]
        block: [BLOCK]
        args: [{}]
)";

/// With an ending of its own, since `softmax` may be a header's and `new` is C++'s.
std::string kernel_name_for(const std::string& name) {
  std::string word = base_name(name);
  std::ranges::replace_if(word, [](char c) { return !is_word_character(c); }, '_');
  return is_identifier(word) ? word + "_kernel" : "my_kernel";
}

std::string product_of(const std::vector<Expression>& shape) {
  std::vector<std::string> factors;
  for (const Expression& extent : shape)
    factors.push_back(extent.root().operands.empty() ? extent.text() : "(" + extent.text() + ")");
  return factors.empty() ? "1" : join(factors, " * ");
}

std::string parameter_for(const TensorSpec& tensor, const Tensor& resolved) {
  const bool is_fixed = tensor.dtype && tensor.dtype.text() != "T";
  std::vector<std::string> extents;
  for (const Expression& extent : tensor.shape) extents.push_back(extent.text());
  return kiln::format("    {}{}* {},  // [{}]{}\n", resolved.role == Role::input ? "const " : "",
                      is_fixed ? cuda_name(resolved.dtype) : "T", tensor.name, join(extents),
                      resolved.role == Role::output && tensor.init ? ", read and written" : "");
}

/// `path` as the spec at `name` must write it.
std::string as_seen_from(const std::string& name, const std::string& path) {
  namespace fs = std::filesystem;
  return fs::path(path).is_absolute() ? path : fs::relative(path, fs::absolute(folder_of(name))).string();
}

NewResult make_draft(NewRequest request, Builder& builder, const Limits& limits) {
  const auto stem = [](const std::string& path) { return std::filesystem::path(path).replace_extension().string(); };
  if (request.name.ends_with(".yaml") || request.name.ends_with(".yml") || request.name.ends_with(".cu"))
    request.name = stem(request.name);
  if (request.name.ends_with('/')) reject({}, "'{}' is a folder; add a name for the files", request.name);
  if (!request.source.empty()) {
    if (request.name.empty()) request.name = stem(request.source);
    if (!file_exists(request.source)) reject({}, "there is no file '{}'", request.source);
    request.source = as_seen_from(request.name, request.source);
    for (std::string& folder : request.include_dirs) folder = as_seen_from(request.name, folder);
    return draft_from_source(request, builder, limits);
  }
  if (request.problem.empty()) {
    if (request.name.empty()) reject({}, "give a NAME, --problem or --from; see --help");
    return draft_example(request.name);
  }
  const Spec problem = load_spec(request.problem, limits);
  const std::string name = request.name.empty() ? "my_" + base_name(stem(request.problem)) : request.name;
  const bool is_bundled = problem.path.starts_with(embedded_path(""));
  NewResult draft = draft_candidate(name, problem, is_bundled ? request.problem : as_seen_from(name, request.problem));
  auto& [file, code] = draft.files[1];
  code = "#include <torch/extension.h>\n\n" + code +
         draft_launcher(problem.problem, instantiate(problem, {}, nominal_target(default_arch)).scope.tensors,
                        kernel_name_for(name));
  draft.note(kiln::format("`kiln check {} --source {}` calls the launcher; the spec launches the kernel without it",
                          request.problem, file));
  return draft;
}

}  // namespace

std::string yaml_text(const std::string& text) {
  const bool is_plain = std::ranges::all_of(text, [](char c) { return is_word_character(c) || c == '.' || c == '/'; });
  return is_plain && text != "null"
             ? text
             : '"' + replace_all(replace_all(replace_all(text, "\\", "\\\\"), "\"", "\\\""), "\n", "\\n") + '"';
}

NewResult draft_example(const std::string& name) {
  const std::string kernel = kernel_name_for(name);
  return {.files = {{name + ".yaml", kiln::format(example_spec, kernel, yaml_text(base_name(name) + ".cu"))},
                    {name + ".cu", kiln::format(example_kernel, kernel)}}};
}

NewResult draft_candidate(const std::string& name, const Spec& problem, const std::string& reference) {
  const Instance instance = instantiate(problem, {}, nominal_target(default_arch));
  const Problem& stated = problem.problem;
  std::vector<std::string> arguments = names_of(instance.scope.tensors);
  std::string parameters;
  for (const Tensor& tensor : instance.scope.tensors) {
    parameters +=
        parameter_for(*find_named(tensor.role == Role::input ? stated.inputs : stated.outputs, tensor.name), tensor);
  }
  std::vector<std::string> numbers;
  for (const DimSpec& dim : stated.dims) numbers.push_back("long long " + arguments.emplace_back(dim.name));
  const bool has_double = std::ranges::count(stated.dtypes, DType::f64) > 0;
  for (const ScalarSpec& scalar : stated.scalars)
    numbers.push_back((has_double ? "double " : "float ") + arguments.emplace_back(scalar.name));
  const TensorSpec& first = stated.outputs.front();
  numbers.emplace_back("long long element_count");
  arguments.push_back(yaml_text(product_of(first.shape)));

  const std::string kernel = kernel_name_for(name);
  const std::string code = kiln::format(
      "// A candidate for {0}. Tensors are dense and row-major.\n"
      "template <class T>\n__global__ void {1}(\n{2}    {3}) {{\n"
      "  // One thread for each element of {4}.\n"
      "  const long long element = blockIdx.x * 1LL * blockDim.x + threadIdx.x;\n"
      "  if (element >= element_count) return;\n"
      "  {4}[element] = 0;\n}}\n",
      replace_all(problem.name, "\n", " "), kernel, parameters, join(numbers), first.name);
  const std::string grid = yaml_text(kiln::format("ceil_div({}, BLOCK)", product_of(first.shape)));
  return {{.notes = {"the kernel writes zeros, so it is wrong until you fill it in"}},
          {{name + ".yaml", kiln::format(candidate_spec, yaml_text(reference), kernel,
                                         yaml_text(base_name(name) + ".cu"), grid, join(arguments))},
           {name + ".cu", code}}};
}

Options options_of(NewRequest& request) {
  return {
      {"NAME", "", &request.name, "Write NAME.yaml and NAME.cu"},
      {"--problem", "", &request.problem, "Start a candidate for a bundled problem or a spec"},
      {"--from",
       "",
       &request.source,
       "Draft a spec from a launcher, or from a kernel's signature",
       {.form = "FILE.cu", .excludes = "--problem"}},
      {"--kernel",
       "",
       &request.kernel,
       "Which of the file's kernels, with template arguments if you like",
       {.needs = "--from"}},
      {"--function", "", &request.function, "Which of its launchers", {.needs = "--from", .excludes = "--kernel"}},
      {"-I", "", &request.include_dirs, "A folder with its headers", {.form = "DIR", .needs = "--from"}},
      {"-D", "", &request.defines, "A macro that it needs", {.form = "NAME[=VALUE]", .needs = "--from"}},
      {"--options",
       "",
       &request.options,
       "Other flags for the compiler, such as -std=c++20",
       {.form = "FLAGS", .needs = "--from"}},
  };
}

NewResult write_draft(NewRequest request, Builder& builder, const Limits& limits) {
  NewResult draft = make_draft(std::move(request), builder, limits);
  for (const auto& [path, text] : draft.files) {
    std::error_code ignored;
    if (exists(std::filesystem::symlink_status(path, ignored)))
      reject({path}, "this exists already; choose another name");
  }
  for (const auto& [path, text] : draft.files) write_file(path, {text});
  return draft;
}

}  // namespace kiln
