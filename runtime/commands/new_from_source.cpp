// A signature gives names and types, and no shapes or meanings, so the draft says which of its lines are guesses.
#include "base/text.hpp"
#include "commands/new_from_launcher.hpp"
#include "compile/options.hpp"
#include "compile/predefined.hpp"
#include "os/files.hpp"
#include "source/declarations.hpp"
#include "source/preprocessor.hpp"
#include "source/signature.hpp"
#include "spec/reader.hpp"

namespace kiln {
namespace {

/// Without a name, the choice is among the file's own kernels if it has any, and otherwise among those of its headers.
Declaration find_kernel(const Preprocessed& source, const SourceMap& map, std::string_view choice,
                        const std::string& path) {
  const auto [instance, types] = split_overload(choice);
  const std::string wanted(instance.substr(0, instance.find('<')));
  const std::vector<std::string_view> listed = tokenise(types.empty() ? "" : types.substr(1, types.size() - 2));
  const Tokens tokens = source.tokens();
  const auto place_of = [&](size_t token) { return map.locate(source.place_of(token)).value_or(Location{path}); };
  if (const auto at = find_unmatched_bracket(tokens)) reject(place_of(*at), "this '{}' has no partner", tokens[*at]);
  std::vector<Named<Declaration>> own;
  std::vector<Named<Declaration>> included;
  for (const Declaration& found : find_declarations(tokens).value_or(std::vector<Declaration>{})) {
    if (found.kind != Declaration::Kind::function || !found.body || !found.has("__global__")) continue;
    const std::string name = found.space + std::string(found.name());
    const bool may_be_overload =
        types.empty() || split_at_commas(listed).size() == split_at_commas(found.parameters).size();
    if ((name == wanted || found.name() == wanted) && may_be_overload) return found;
    auto& list = wanted.empty() && place_of(found.tokens.data() - tokens.data()).file != path ? included : own;
    if (find_named(list, name) == nullptr) list.push_back({name, found});
  }
  const std::vector<Named<Declaration>>& kernels = own.empty() ? included : own;
  if (kernels.empty()) reject({path}, "neither the file nor its headers define a __global__ function");
  if (!wanted.empty()) reject({path}, "the file has no kernel '{}'{}", choice, suggestion(wanted, names_of(kernels)));
  if (kernels.size() > 1)
    reject({path}, "the file has several kernels; choose with --kernel from {}", join(names_of(kernels)));
  return kernels[0].value;
}

Named<std::string> macro_of(const std::string& define) {
  const size_t equals = define.find('=');
  if (!is_identifier(define.substr(0, equals))) reject({}, "-D takes NAME or NAME=VALUE, not '{}'", define);
  return {define.substr(0, equals), equals == std::string::npos ? "1" : define.substr(equals + 1)};
}

std::string list_line(std::string_view key, std::vector<std::string> items) {
  std::ranges::transform(items, items.begin(), yaml_text);
  return items.empty() ? "" : kiln::format("        {}: [{}]\n", key, join(items));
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

struct PointerUse {
  bool writes = false;
  bool may_read = false;
};

/// As far as the assignments and atomics in a kernel's own body show.
PointerUse use_in(Tokens body, std::string_view name) {
  const auto token = [&](size_t at) { return at < body.size() ? body[at] : ""; };
  PointerUse use;
  for (size_t at = 0; at < body.size(); ++at) {
    if (body[at] != name || token(at - 1) == ".") continue;
    size_t end = at + 1;
    while (token(end) == "[" || token(end) == ".") end = token(end) == "[" ? skip_brackets(body, end) : end + 2;
    const bool is_element = end > at + 1 || token(at - 1) == "*";
    const bool is_set = is_element && token(end) == "=" && token(end + 1) != "=";
    const bool is_updated = is_element && contains("+-*/|&^", token(end)) && token(end + 1) == "=";
    const bool is_atomic = token(at - (token(at - 1) == "&" ? 3 : 2)).starts_with("atomic");
    use = {use.writes || is_set || is_updated || is_atomic, use.may_read || !is_set};
  }
  return use;
}

std::string compile_lines(const NewRequest& request) {
  std::vector<std::string> entries;
  for (const std::string& define : request.defines)
    entries.push_back(macro_of(define).name + ": " + yaml_text(macro_of(define).value));
  return list_line("include_dirs", request.include_dirs) + list_line("options", request.options) +
         (entries.empty() ? "" : kiln::format("        defines: {{{}}}\n", join(entries)));
}

class SpecDrafter {
 public:
  SpecDrafter(Declaration kernel, const NewRequest& request) : kernel_(std::move(kernel)), order_(request) {
    const auto [instance, types] = split_overload(request.kernel);
    const size_t open = instance.find('<');
    name_ = kernel_.space + std::string(kernel_.names[0]);
    probe_ = name_ += open == std::string::npos ? "" : instance.substr(open);
    if (open == std::string::npos) choose_template_arguments();
    probe_ += types;
    name_ += types;
  }

  /// The kernel's name with every template argument given.
  [[nodiscard]] const std::string& probe() const { return probe_; }

  void take(const Binary& binary) {
    const std::vector<Parameter> types = parse_signature(binary.signature);
    resources_ = binary.resources;
    std::vector<Tokens> written = split_at_commas(kernel_.parameters);
    // Macros may hide some, and then no name can be trusted.
    if (written.size() != types.size()) written.assign(types.size(), {});
    const bool marks_inputs = std::ranges::any_of(types, &Parameter::points_to_const);
    const auto pointers = std::ranges::count_if(types, &Parameter::is_pointer);
    const auto use_of_parameter = [&](Tokens parameter) { return use_in(*kernel_.body, declared_name(parameter)); };
    const bool shows_outputs = std::ranges::any_of(written, [&](Tokens each) { return use_of_parameter(each).writes; });
    int64_t pointers_seen = 0;
    for (size_t i = 0; i < types.size(); ++i) {
      const std::string name = claim(declared_name(written[i]), kiln::format("arg{}", i + 1));
      if (has_token(written[i], "cudaTextureObject_t") || has_token(written[i], "cudaSurfaceObject_t")) {
        to_fill_in_.push_back(
            kiln::format("Kiln makes no textures or surfaces, so '{}' has to become a pointer", name));
        arguments_.emplace_back("0");
        continue;
      }
      if (!types[i].is_pointer) {
        add_value(name, types[i]);
        continue;
      }
      ++pointers_seen;
      if (types[i].element && types[i].element->is_pointer) {
        add_table(name, *types[i].element);
        continue;
      }
      const PointerUse use = use_of_parameter(written[i]);
      const bool is_output = marks_inputs    ? !types[i].points_to_const
                             : shows_outputs ? use.writes
                                             : pointers_seen == pointers;
      tensors_.push_back({name, types[i], is_output, pointers == 1 || (use.writes && use.may_read)});
      arguments_.push_back(types[i].points_to_void || dtype_of(types[i]) ? name : "reinterpret(" + name + ")");
    }
    if (std::ranges::none_of(tensors_, &Pointer::is_output)) {
      if (to_fill_in_.empty()) reject({}, "{} takes no pointer that it can write, so it has no output", probe_);
      tensors_.push_back({claim("out", ""), parse_signature("float*")[0], true, false});
    }
    if (dims_.empty()) dims_.push_back(claim("N", "size"));
    // Later integers are seldom extents, and a product of them all would be too large for a grid.
    constexpr size_t most_dims = 5;
    for (size_t i = most_dims; i < dims_.size(); ++i) params_.push_back(dims_[i] + ": 1");
    dims_.resize(std::min(dims_.size(), most_dims));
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
    text += kiln::format("    steps:\n      - kernel: {}\n        source: {}\n",
                         contains(name_, ": ") ? yaml_text(name_) : name_, yaml_text(order_.source));
    text += compile_lines(order_);
    text += "        # Guessed: the launch.\n" + launch_lines();
    for (const std::string& line : to_fill_in_) text += kiln::format("        # To fill in: {}.\n", line);
    return text + kiln::format("        args: [{}]\n", join(arguments_));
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

  /// Two tensors, since nothing tells how many there are.
  void add_table(const std::string& name, const Parameter& pointer) {
    std::vector<std::string> items;
    for (const char* number : {"_0", "_1"}) {
      tensors_.push_back({claim(name + number, ""), pointer, !pointer.points_to_const, false});
      const std::string& tensor = tensors_.back().name;
      items.push_back(pointer.points_to_void || dtype_of(pointer) ? tensor : "reinterpret(" + tensor + ")");
    }
    to_fill_in_.push_back(kiln::format("how many tensors the table '{}' has", name));
    arguments_.push_back("[" + join(items) + "]");
  }

  void add_value(const std::string& name, const Parameter& type) {
    if (contains(type.spelling, "CUtensorMap")) {
      tensors_.push_back({name, parse_signature("float4 const*")[0], false, false});
      to_fill_in_.push_back(kiln::format("the dtype, the shape and the box of '{}'", name));
      arguments_.push_back(kiln::format("{{tensor_map: {}, box: [1, 4]}}", name));
      mapped_.insert(name);
    } else if (!type.number) {
      to_fill_in_.push_back(kiln::format("the members of '{}', a {}, as in {{data: x, n: N}}", name, type.spelling));
      arguments_.emplace_back("{}");
    } else if (type.number->lanes > 1) {
      arguments_.push_back("[" + join(std::vector<std::string>(type.number->lanes, "1")) + "]");
    } else {
      add_number(name, type);
    }
  }

  void add_number(const std::string& name, const Parameter& type) {
    if (is_floating(type.number->dtype)) {
      scalars_.push_back(name);
    } else if (size_of(type.number->dtype) == 1 || type.is_enum) {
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
      const std::string shape = kiln::format("[{}{}]", join(dims_, mapped_.contains(name) ? " * " : ", "),
                                             width > 1 ? kiln::format(", {}", width) : "");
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
    const bool is_flat = std::ranges::search(body, second_axis).empty();
    // A kernel with launch bounds is nearly always written for just that many threads.
    const auto threads = static_cast<uint32_t>(resources_.max_threads > 0 ? resources_.max_threads
                                               : is_flat                  ? 128
                                                                          : 256);
    const Dim3 block = resources_.block.value_or(is_flat || threads % 16 != 0 ? Dim3{threads} : Dim3{16, threads / 16});
    const Dim3 cluster = resources_.cluster.value_or(Dim3{});
    const auto blocks = [](const std::string& size, uint32_t each, uint32_t together) {
      const std::string count = kiln::format("ceil_div({}, {})", size, each);
      return yaml_text(together == 1 ? count : kiln::format("round_up({}, {})", count, together));
    };
    std::vector<std::string> grid{
        blocks(is_flat ? join(dims_, " * ") : dims_[dims_.size() > 1 ? 1 : 0], block.x, cluster.x)};
    if (!is_flat || cluster.y * cluster.z > 1) grid.push_back(blocks(is_flat ? "1" : dims_[0], block.y, cluster.y));
    if (cluster.z > 1) grid.push_back(std::to_string(cluster.z));
    const Shape extents{block.x, block.y, block.z};
    return kiln::format("        grid: [{}]\n        block: {}\n{}{}", join(grid),
                        to_string(Shape(extents.begin(), extents.begin() + (block.z > 1   ? 3
                                                                            : block.y > 1 ? 2
                                                                                          : 1))),
                        resources_.needs_cluster && !resources_.cluster ? "        cluster: [1]\n" : "",
                        has_token(body, "extern") ? "        shared: 16384\n" : "");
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
  std::set<std::string> mapped_;  ///< the tensors that are passed as tensor maps
  std::vector<std::string> to_fill_in_;
  Resources resources_;
};

NewResult draft_from_kernel(const NewRequest& request, KernelSource source, Builder& builder, const Limits& limits) {
  const std::string path = source.where.file;
  const Target target = nominal_target(default_arch);
  const Unit unit = gather_unit(source, limits);
  const std::string macros = predefined_macros(target.arch_name + "a", nvrtc_options(source), newest_nvrtc);
  std::optional<Preprocessed> preprocessed;
  with_location({path}, [&] { preprocessed.emplace(PreprocessorInput{unit.files, unit.files[0].name, macros}); });
  const Declaration kernel = find_kernel(*preprocessed, unit.map, request.kernel, path);
  const Location defined = preprocessed->place_of(kernel.tokens.data() - preprocessed->tokens().data());
  return with_location(unit.map.locate(defined).value_or(Location{path}), [&]() -> NewResult {
    SpecDrafter drafter(kernel, request);
    // The compiler sees through typedefs.
    source.name = source.label = drafter.probe();
    const BuiltKernel built = builder.build({&source, 1}, {target, limits})[0];
    drafter.take(built.binary);
    NewResult draft{
        {.notes = {"the shapes and the launch are guesses, and there is no reference yet: see the comments"}},
        {{request.name + ".yaml", drafter.text()}}};
    if (!built.note.empty()) draft.note(built.note);
    return draft;
  });
}

}  // namespace

NewResult draft_from_source(const NewRequest& request, Builder& builder, const Limits& limits) {
  const std::string path = path_in(folder_of(request.name), request.source);
  KernelSource source{
      .where = {path}, .fragments = {{Fragment::Kind::file, base_name(path), {path}}}, .options = request.options};
  for (const std::string& folder : request.include_dirs)
    source.include_dirs.push_back(path_in(folder_of(request.name), folder));
  std::ranges::transform(request.defines, std::back_inserter(source.defines), macro_of);

  const auto launches = [](const SourceFile& file) {
    return contains(file.text, "<<<") || contains(file.text, "cudaLaunch");
  };
  source.name = request.function;
  if (!source.name.empty()) return draft_from_launcher(request, source, compile_lines(request), builder, limits);
  if (!request.kernel.empty() || std::ranges::none_of(gather_unit(source, limits).files, launches)) {
    return draft_from_kernel(request, source, builder, limits);
  }
  NewResult draft;
  const std::optional<Error> failure =
      attempt([&] { draft = draft_from_launcher(request, source, compile_lines(request), builder, limits); });
  if (!failure) return draft;
  with_error_suffix(kiln::format(" (its launcher could not be used: {})", failure->what()),
                    [&] { draft = draft_from_kernel(request, source, builder, limits); });
  draft.note(kiln::format("the launcher could not be used: {}", failure->what()));
  return draft;
}

}  // namespace kiln
