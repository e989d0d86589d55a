// A signature gives names and types, and no shapes or meanings, so the draft says which of its lines are guesses.
#include "base/text.hpp"
#include "commands/new.hpp"
#include "os/embedded.hpp"
#include "os/files.hpp"
#include "source/declarations.hpp"
#include "source/signature.hpp"
#include "spec/reader.hpp"

namespace kiln {
namespace {

Declaration find_kernel(Tokens tokens, const std::string& wanted, const std::string& path) {
  const auto declarations = find_declarations(tokens);
  if (!declarations) reject({path}, "the file's brackets do not match, so its kernels cannot be told apart");
  std::vector<Named<Declaration>> kernels;
  for (const Declaration& found : *declarations) {
    const bool is_kernel =
        found.kind == Declaration::Kind::function && found.body && has_token(found.tokens, "__global__");
    if (!is_kernel) continue;
    const std::string name = found.space + std::string(found.names[0]);
    if (name == wanted || found.names[0] == wanted) return found;
    if (find_named(kernels, name) == nullptr) kernels.push_back({name, found});
  }
  if (kernels.empty()) reject({path}, "the file defines no __global__ function");
  if (!wanted.empty()) reject({path}, "the file has no kernel '{}'{}", wanted, suggestion(wanted, names_of(kernels)));
  if (kernels.size() > 1)
    reject({path}, "the file has several kernels; choose with --kernel from {}", join(names_of(kernels)));
  return kernels[0].value;
}

/// Empty if the parameter has none.
std::string declared_name(Tokens parameter) {
  constexpr std::array<std::string_view, 12> keywords{"int",   "long",         "short",      "char",
                                                      "float", "double",       "bool",       "unsigned",
                                                      "const", "__restrict__", "__restrict", "volatile"};
  const auto end = std::ranges::find_if(
      parameter, [](std::string_view token) { return token == "=" || token == "[" || token == ")"; });
  if (end - parameter.begin() < 2 || !is_identifier(end[-1]) || has_token(keywords, end[-1]) || end[-2] == "::")
    return "";
  return std::string(end[-1]);
}

class SpecDrafter {
 public:
  SpecDrafter(Declaration kernel, const NewRequest& request) : kernel_(std::move(kernel)), order_(request) {
    const size_t open = request.kernel.find('<');
    name_ = kernel_.space + std::string(kernel_.names[0]);
    probe_ = name_ += open == std::string::npos ? "" : request.kernel.substr(open);
    if (open == std::string::npos) choose_template_arguments();
  }

  /// The kernel's name with every template argument given.
  [[nodiscard]] const std::string& probe() const { return probe_; }

  void take(const std::vector<Parameter>& types) {
    std::vector<Tokens> written = split_at_commas(kernel_.parameters);
    // Macros may hide some, and then no name can be trusted.
    if (written.size() != types.size()) written.assign(types.size(), {});
    const bool marks_inputs = std::ranges::any_of(types, &Parameter::points_to_const);
    const auto pointers = std::ranges::count_if(types, &Parameter::is_pointer);
    for (size_t i = 0; i < types.size(); ++i) {
      const std::string name = claim(declared_name(written[i]), kiln::format("arg{}", i + 1));
      if (!types[i].is_pointer) {
        add_number(name, types[i]);
        continue;
      }
      const bool is_output = marks_inputs ? !types[i].points_to_const : std::ssize(tensors_) + 1 == pointers;
      tensors_.push_back({name, types[i], is_output, pointers == 1});
      arguments_.push_back(types[i].points_to_void || dtype_of(types[i]) ? name : "reinterpret(" + name + ")");
    }
    if (std::ranges::none_of(tensors_, &Pointer::is_output))
      reject({}, "{} takes no pointer that it can write, so it has no output", probe_);
    if (dims_.empty()) dims_.push_back(claim("N", "size"));
  }

  [[nodiscard]] std::string text() const {
    const auto floating = std::ranges::find_if(
        tensors_, [](const Pointer& tensor) { return is_floating(dtype_of(tensor.type).value_or(DType::u8)); });
    const DType dtype = floating != tensors_.end() ? dtype_of(floating->type).value_or(DType::f32) : DType::f32;
    std::string text = "version: 1\n\ndims:\n";
    for (const std::string& dim : dims_)
      text += kiln::format("  {}: {}\n", dim, dims_.size() == 1 ? 1000 : dims_.size() <= 3 ? 64 : 8);
    text += kiln::format("dtypes: [{}]\n", name_of(dtype));
    if (!scalars_.empty()) text += "scalars:\n";
    for (const std::string& scalar : scalars_) text += kiln::format("  {}: 1.5\n", scalar);
    text += "\n# Guessed: every tensor's shape.\n" + tensor_lines(false, dtype) + tensor_lines(true, dtype);

    std::vector<std::string> indices;
    for (size_t i = 0; i < dims_.size(); ++i) indices.push_back(dims_.size() == 1 ? "i" : kiln::format("i{}", i));
    text += kiln::format(
        "\n# Results are unchecked until this says what is right.\n# reference:\n#   steps:\n#     - map: {}({})\n#    "
        "   code: return 0;\n",
        std::ranges::find_if(tensors_, &Pointer::is_output)->name, join(indices));
    text += "\nvariants:\n  mine:\n";
    if (!params_.empty()) text += kiln::format("    params: {{{}}}\n", join(params_));
    return text + kiln::format(
                      "    steps:\n      - kernel: {}\n        source: {}\n        # Guessed: the launch.\n{}        "
                      "args: [{}]\n",
                      name_, yaml_text(order_.source), launch_lines(), join(arguments_));
  }

 private:
  struct Pointer {
    std::string name;
    Parameter type;
    bool is_output;
    bool is_in_place;
  };

  static std::optional<DType> dtype_of(const Parameter& type) {
    return type.number ? std::optional(type.number->dtype) : std::nullopt;
  }

  /// A name that the spec does not have yet.
  std::string claim(const std::string& wanted, const std::string& otherwise) {
    std::string name = wanted.empty() ? otherwise : wanted;
    while (!names_.kind_of(name).empty() || parse_dtype(name)) name += '_';
    names_.declare(name, "name", {});
    return name;
  }

  void choose_template_arguments() {
    std::vector<std::string> arguments;
    std::vector<std::string> values;
    for (const Tokens parameter : split_at_commas(kernel_.template_parameters)) {
      if (parameter.empty() || has_token(parameter, "=")) break;
      if (parameter[0] == "class" || parameter[0] == "typename") {
        arguments.emplace_back("T");
        values.emplace_back("float");
      } else if (has_token(parameter, "int") || has_token(parameter, "unsigned") || has_token(parameter, "long") ||
                 contains(parameter[parameter.size() > 1 ? parameter.size() - 2 : 0], "_t")) {
        arguments.push_back(claim(declared_name(parameter), "PARAM"));
        params_.push_back(arguments.back() + ": " + values.emplace_back("16"));
      } else if (has_token(parameter, "bool")) {
        arguments.push_back(values.emplace_back("false"));
      } else {
        reject({},
               "no value can be guessed for the template parameter '{}'; write --kernel '{}<...>' with the arguments",
               declared_name(parameter), name_);
      }
    }
    if (kernel_.template_parameters.empty()) return;
    probe_ += "<" + join(values) + ">";
    name_ += "<" + join(arguments) + ">";
  }

  void add_number(const std::string& name, const Parameter& type) {
    if (!type.number || type.number->lanes > 1) {
      reject({}, "{} takes '{}' as {}, and only numbers and pointers can be passed", probe_, name, type.spelling);
    }
    if (is_floating(type.number->dtype)) {
      scalars_.push_back(name);
    } else if (size_of(type.number->dtype) == 1) {
      params_.push_back(name + ": 0");
    } else {
      dims_.push_back(name);
    }
    arguments_.push_back(name);
  }

  [[nodiscard]] std::string tensor_lines(bool outputs, DType usual) const {
    std::string lines;
    for (const auto& [name, type, is_output, is_in_place] : tensors_) {
      if (is_output != outputs) continue;
      const DType dtype = dtype_of(type).value_or(DType::u8);
      // Bytes stand for a type that Kiln has no name for.
      const int width = type.number ? type.number->lanes : 16;
      const std::string shape = kiln::format("[{}{}]", join(dims_), width > 1 ? kiln::format(", {}", width) : "");
      std::string more = dtype == usual ? "" : kiln::format(", dtype: {}", name_of(dtype));
      if (!is_output || is_in_place)
        more += !is_floating(dtype) ? ", init: {integers: [0, 2]}" : is_output ? ", init: normal" : "";
      lines += kiln::format("  {}: {}\n", name, more.empty() ? shape : kiln::format("{{shape: {}{}}}", shape, more));
    }
    return lines.empty() ? "" : (outputs ? "outputs:\n" : "inputs:\n") + lines;
  }

  [[nodiscard]] std::string launch_lines() const {
    constexpr std::array<std::string_view, 3> second_axis{"blockIdx", ".", "y"};
    const Tokens body = kernel_.body.value_or(Tokens{});
    const std::string shared = has_token(body, "extern") ? "        shared: 16384\n" : "";
    if (std::ranges::search(body, second_axis).empty()) {
      return kiln::format("        grid: [\"ceil_div({}, 128)\"]\n        block: [128]\n{}", join(dims_, " * "),
                          shared);
    }
    return kiln::format("        grid: [\"ceil_div({}, 16)\", \"ceil_div({}, 16)\"]\n        block: [16, 16]\n{}",
                        dims_[dims_.size() > 1 ? 1 : 0], dims_[0], shared);
  }

  Declaration kernel_;
  const NewRequest& order_;
  Reader names_{{}};
  std::string name_;
  std::string probe_;
  std::vector<std::string> dims_;
  std::vector<std::string> scalars_;
  std::vector<std::string> params_;
  std::vector<std::string> arguments_;
  std::vector<Pointer> tensors_;
};

}  // namespace

NewResult draft_from_source(const NewRequest& request, Builder& builder, const Limits& limits) {
  const std::string path = path_in(folder_of(request.name), request.source);
  const std::string text = read_text(path, {limits.source_bytes, "--max-source-bytes"}, limits.trust);
  const std::vector<std::string_view> tokens = tokenise(text);
  const Declaration kernel = find_kernel(tokens, request.kernel.substr(0, request.kernel.find('<')), path);
  const Location where{path, 1 + lines_before(kernel.names[0], text)};
  return with_location(where, [&]() -> NewResult {
    SpecDrafter drafter(kernel, request);
    // The compiler sees through typedefs and macros.
    const KernelSource source{
        .name = drafter.probe(), .where = where, .fragments = {{Fragment::Kind::file, base_name(path), where}}};
    drafter.take(
        parse_signature(builder.build({&source, 1}, {nominal_target(default_arch), limits})[0].binary.signature));
    return {{.notes = {"the shapes and the launch are guesses, and there is no reference yet: see the comments"}},
            {{request.name + ".yaml", drafter.text()}}};
  });
}

}  // namespace kiln
