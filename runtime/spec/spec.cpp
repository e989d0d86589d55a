#include "spec/spec.hpp"

#include <span>

#include <algorithm>

#include "base/text.hpp"
#include "os/embedded.hpp"
#include "os/files.hpp"
#include "spec/bundled.hpp"
#include "spec/reader.hpp"

namespace kiln {
namespace {

std::vector<std::string> problem_keys() {
  return {"dims",      "constraints", "dtypes", "scalars", "inputs",    "prepare", "outputs",
          "reference", "expect",      "verify", "work",    "precision", "patterns"};
}

std::optional<Bounds> read_range(const Fields& fields, const Reader& reader) {
  const Node* node = fields.find("range");
  if (node == nullptr) return std::nullopt;
  const std::vector<Expression> ends = reader.expressions(*node, "'range'", 2, 2);
  return Bounds{ends[0], ends[1]};
}

DimSpec read_dim(const Node::Entry& entry, const Reader& reader) {
  const std::string what = kiln::format("the dim '{}'", entry.name);
  DimSpec dim{.name = entry.name};
  if (!entry.value->is_map()) {
    dim.value = reader.expression(*entry.value, what);
    const auto is_dim = [&](const std::string& name) { return reader.kind_of(name) == "dim"; };
    if (std::ranges::any_of(dim.value.names(), is_dim)) dim.kind = DimSpec::Kind::derived;
    return dim;
  }
  const Fields fields(*entry.value, what, {"default", "range", "multiple_of", "fixed"});
  if (fields.find("fixed") != nullptr) {
    if (entry.value->children.size() > 1) reject(entry.where, "{} is fixed, so it takes no other key", what);
    dim.kind = DimSpec::Kind::fixed;
  }
  dim.value = reader.expression(fields.at(dim.kind == DimSpec::Kind::fixed ? "fixed" : "default"), what);
  dim.range = read_range(fields, reader);
  dim.multiple_of = reader.optional(fields, "multiple_of");
  return dim;
}

ScalarSpec read_scalar(const Node::Entry& entry, const Reader& reader) {
  const std::string what = kiln::format("the scalar '{}'", entry.name);
  if (!entry.value->is_map()) return {.name = entry.name, .value = reader.expression(*entry.value, what)};
  const Fields fields(*entry.value, what, {"default", "range"});
  return {entry.name, reader.expression(fields.at("default"), what), read_range(fields, reader)};
}

std::vector<DType> read_dtypes(const Fields& fields) {
  if (fields.find("dtypes") == nullptr) return {DType::f32};
  std::vector<DType> dtypes;
  for (const Node* item : fields.items("dtypes")) {
    dtypes.push_back(read_dtype(item->text("a dtype"), item->where));
    if (!is_floating(dtypes.back())) {
      reject(item->where, "T is one of {}; give a tensor its own 'dtype' to make it {}", join(floating_dtype_names()),
             item->scalar);
    }
  }
  if (dtypes.empty()) reject(fields.at("dtypes").where, "'dtypes' is empty");
  return dtypes;
}

std::optional<Precision> read_precision(const Node* node) {
  if (node == nullptr) return std::nullopt;
  const std::string& name = node->text("'precision'");
  // TF32 has the fraction of f16, and the exponent of f32.
  const std::optional<DType> like = name == "tf32" ? DType::f16 : parse_dtype(name);
  if (!like || !is_floating(*like)) {
    reject(node->where, "'precision' is tf32 or one of {}, and not '{}'", join(floating_dtype_names()), name);
  }
  return Precision{name, info_of(*like).format.fraction_bits, info_of(*like).tolerance};
}

std::vector<std::string> read_patterns(const Fields& fields) {
  std::vector<std::string> known;
  for (const std::string_view name : split(input_patterns, ' ')) known.emplace_back(name);
  if (fields.find("patterns") == nullptr) {
    // The bounds in a `verify` plan are its own, and may not allow for an offset.
    if (fields.find("verify") != nullptr) std::erase_if(known, [](auto& name) { return name.ends_with("offset"); });
    return known;
  }
  std::vector<std::string> chosen;
  for (const Node* item : fields.items("patterns")) {
    const std::string& name = chosen.emplace_back(item->text("a pattern"));
    if (std::ranges::count(known, name) == 0)
      reject(item->where, "unknown pattern '{}'{}", name, suggestion(name, known));
  }
  return chosen;
}

std::optional<PlanSpec> read_named_plan(const Node* node, std::string_view key, const Reader& reader) {
  if (node == nullptr) return std::nullopt;
  const Fields fields(*node, kiln::format("'{}'", key), {"temps", "steps", "torch", "errors", "prelude"});
  return read_plan(fields, node->where, reader);
}

/// Reads `reference`, or `expect`, which may stand beside the other keys or inside `reference`.
void read_reference(const Fields& fields, const Reader& reader, Problem& problem) {
  const Node* reference = fields.find("reference");
  const Node* expect = fields.find("expect");
  if (reference != nullptr && expect != nullptr) reject(expect->where, "give 'reference' or 'expect', not both");
  if (reference != nullptr && find_named(reference->children, "expect") != nullptr) {
    expect = &Fields(*reference, "a reference of expected files", {"expect"}).at("expect");
  }
  if (expect == nullptr) {
    problem.reference = read_named_plan(reference, "reference", reader);
    return;
  }
  for (const auto& [name, where, value] : expect->entries("'expect'")) {
    if (find_named(problem.outputs, name) == nullptr) {
      reject(where, "'{}' is not an output{}", name, suggestion(name, names_of(problem.outputs)));
    }
    problem.expect.push_back({name, {read_path(*value, "an expected file"), where}});
  }
}

Problem read_problem(const Fields& fields, Reader reader) {
  Problem problem{.dtypes = read_dtypes(fields)};
  for (const Node::Entry& entry : fields.entries("dims")) reader.declare(entry.name, "dim", entry.where);
  for (const Node::Entry& entry : fields.entries("dims")) problem.dims.push_back(read_dim(entry, reader));
  for (const Node::Entry& entry : fields.entries("scalars")) {
    problem.scalars.push_back(read_scalar(entry, reader));
    reader.declare(entry.name, "scalar", entry.where);
  }
  for (const Node* item : fields.items("constraints")) {
    problem.constraints.push_back(reader.expression(*item, "a constraint"));
  }
  for (const Node::Entry& entry : fields.entries("inputs")) {
    problem.inputs.push_back(reader.tensor(entry, Role::input));
    reader.declare(entry.name, "input", entry.where);
  }
  for (const Node::Entry& entry : fields.at("outputs").entries("'outputs'")) {
    problem.outputs.push_back(reader.tensor(entry, Role::output));
    reader.declare(entry.name, "output", entry.where);
  }
  if (problem.outputs.empty()) reject(fields.at("outputs").where, "a problem needs at least one output");

  problem.precision = read_precision(fields.find("precision"));
  problem.patterns = read_patterns(fields);
  problem.prepare = read_named_plan(fields.find("prepare"), "prepare", reader);
  read_reference(fields, reader, problem);
  problem.verify = read_named_plan(fields.find("verify"), "verify", reader);
  if (problem.verify && problem.verify->errors.empty()) {
    reject(problem.verify->where, "'verify' needs 'errors': without them it could never fail");
  }
  if (const Node* node = fields.find("work")) {
    const Fields work(*node, "'work'", {"flops", "bytes"});
    problem.flops = reader.optional(work, "flops");
    problem.bytes = reader.optional(work, "bytes");
  }
  return problem;
}

VariantSpec read_variant(const Node::Entry& entry, Reader reader) {
  const Fields fields(
      *entry.value, kiln::format("the variant '{}'", entry.name),
      {"description", "when", "prefer", "params", "tune", "temps", "steps", "torch", "errors", "prelude"});
  VariantSpec variant{.name = entry.name};
  if (const Node* node = fields.find("description")) variant.description = trim(node->text("'description'"));

  // A name that is only tuned defaults to its first value, and comes first so that other params can use it.
  const std::vector<Node::Entry> params = fields.entries("params");
  for (const auto& [name, where, values] : fields.entries("tune")) {
    if (find_named(params, name) != nullptr) continue;
    variant.params.push_back({name, reader.expressions(*values, "'tune'", 1, 4096)[0]});
    reader.declare(name, "param", where);
  }
  for (const auto& [name, where, value] : params) {
    variant.params.push_back({name, reader.expression(*value, kiln::format("the param '{}'", name))});
    reader.declare(name, "param", where);
  }
  for (const Node::Entry& tuned : fields.entries("tune")) {
    variant.tune.push_back({tuned.name, reader.expressions(*tuned.value, "'tune'", 1, 4096)});
  }
  variant.when = reader.optional(fields, "when");
  variant.prefer = reader.optional(fields, "prefer");
  variant.plan = read_plan(fields, entry.where, reader);
  return variant;
}

/// A case lists dims and scalars directly, or groups them under `dims` and `scalars`.
void read_case(const Node& node, const Problem& problem, const Reader& reader, CaseSpec& into) {
  std::vector<std::string> keys{"dtype", "dims", "scalars"};
  for (const DimSpec& dim : problem.dims) keys.push_back(dim.name);
  for (const ScalarSpec& scalar : problem.scalars) keys.push_back(scalar.name);
  const Fields checked(node, kiln::format("the case '{}'", into.name), keys);
  for (const auto& [name, where, value] : node.children) {
    if (name == "dtype") {
      into.dtype = read_dtype(value->text("'dtype'"), value->where);
    } else if (name == "dims" || name == "scalars") {
      read_case(*value, problem, reader, into);
    } else {
      into.values.push_back({name, reader.expression(*value, kiln::format("'{}'", name))});
    }
  }
}

void check_version(const Node& root) {
  const Node::Entry* entry = find_named(root.entries("a spec"), "version");
  if (entry == nullptr) return;
  const int64_t version = parse_integer(entry->value->text("'version'")).value_or(0);
  if (version < 1 || version > spec_version) {
    reject(entry->where, "the spec has format version {}, and this Kiln reads up to version {}", entry->value->scalar,
           spec_version);
  }
}

/// The path of a bundled spec, or of a file as seen from `folder`.
std::string locate(const std::string& name, const std::string& folder, const Trust& trust) {
  if (const auto bundled = find_bundled_spec(name)) return bundled->path;
  std::string path = path_in(folder, name);
  if (is_identifier(name) && !text_exists(path, trust)) {
    reject({}, "'{}' is neither a file nor a bundled problem{}", name, suggestion(name, names_of(bundled_specs())));
  }
  return path;
}

std::string read_spec_text(const std::string& path, const Limits& limits) {
  return read_text(path, {limits.spec_bytes, "--max-spec-bytes"}, limits.trust);
}

/// How far `problem` has been followed.
struct Chain {
  int depth = 0;
  /// If set, the files that are still to come, the next one last; they are then not looked for.
  std::optional<std::span<const Named<std::string>>> given;
};

Spec parse_chained(const std::string& text, const std::string& path, const Limits& limits, Chain chain);

/// The spec that `problem` names, ready to take this file's variants.
Spec inherit(const Fields& fields, const Limits& limits, Chain chain) {
  for (const std::string& key : problem_keys()) {
    if (const Node* node = fields.find(key)) {
      reject(node->where, "'{}' belongs to the problem, and a file that names a 'problem' cannot alter it", key);
    }
  }
  const Node& node = fields.at("problem");
  if (++chain.depth > 16) reject(node.where, "'problem' leads round in a circle, or through more than 16 files");
  Spec spec = with_location(node.where, [&] {
    if (chain.given) {
      if (chain.given->empty()) reject({}, "the problem that this names is not among the files");
      const auto& [path, text] = chain.given->back();
      return parse_chained(text, path, limits, {chain.depth, chain.given->first(chain.given->size() - 1)});
    }
    const std::string path = locate(node.text("'problem'"), folder_of(node.where.file), limits.trust);
    return parse_chained(read_spec_text(path, limits), path, limits, chain);
  });
  spec.inherited.insert(spec.inherited.begin(), spec.variants.begin(), spec.variants.end());
  spec.variants.clear();
  return spec;
}

/// A reference in tensor notation is also a variant, in the working precision.
void add_eager_variant(Spec& spec) {
  const auto is_torch = [](const StepSpec& step) {
    const auto* launcher = std::get_if<LauncherSpec>(&step.action);
    return launcher != nullptr && launcher->body;
  };
  const std::optional<PlanSpec>& reference = spec.problem.reference;
  if (!reference || reference->steps.empty() || !std::ranges::all_of(reference->steps, is_torch)) return;
  spec.baseline = {
      .name = "eager", .description = "the reference's code, in the working precision", .plan = *reference};
  spec.inherited.push_back(*spec.baseline);
}

void read_baseline(const Node& node, Spec& spec) {
  std::vector<VariantSpec> all = spec.variants;
  all.insert(all.end(), spec.inherited.begin(), spec.inherited.end());
  const VariantSpec* baseline = find_named(all, node.text("'baseline'"));
  if (baseline == nullptr) {
    reject(node.where, "the baseline '{}' is not a variant{}", node.scalar, suggestion(node.scalar, names_of(all)));
  }
  spec.baseline = *baseline;
}

Spec parse_chained(const std::string& text, const std::string& path, const Limits& limits, Chain chain) {
  const auto root = parse_yaml(text, path, limits);
  check_version(*root);
  std::vector<std::string> keys = problem_keys();
  keys.insert(keys.end(),
              {"version", "name", "description", "origin", "constants", "problem", "variants", "baseline", "cases"});
  const Fields fields(*root, "the spec", keys);

  Reader reader(limits);
  reader.read_constants(fields);
  Spec spec;
  if (fields.find("problem") != nullptr) {
    spec = inherit(fields, limits, chain);
  } else {
    spec.name = base_name(path).substr(0, base_name(path).rfind('.'));
    spec.problem = read_problem(fields, reader);
    spec.problem.constants = reader.constants();
    add_eager_variant(spec);
  }
  reader.declare(spec.problem);
  spec.path = path;
  spec.files.push_back({path, text});
  if (const Node* node = fields.find("name")) spec.name = node->text("'name'");
  if (const Node* node = fields.find("description")) spec.description = trim(node->text("'description'"));
  if (const Node* node = fields.find("origin")) spec.origin = trim(node->text("'origin'"));
  for (const Node::Entry& entry : fields.entries("variants")) spec.variants.push_back(read_variant(entry, reader));
  if (const Node* node = fields.find("baseline")) read_baseline(*node, spec);
  // A case is evaluated with the problem, where a later file's constants are not known.
  if (fields.find("problem") != nullptr) (reader = Reader(limits)).declare(spec.problem);
  const auto& own_cases = fields.entries("cases");
  std::erase_if(spec.cases, [&](const CaseSpec& earlier) { return find_named(own_cases, earlier.name) != nullptr; });
  for (const Node::Entry& entry : own_cases)
    read_case(*entry.value, spec.problem, reader, spec.cases.emplace_back(CaseSpec{.name = entry.name}));
  for (size_t i = 0; i < spec.cases.size(); ++i) spec.case_places[spec.cases[i].name] = i;
  return spec;
}

}  // namespace

Spec parse_spec(const std::string& text, const std::string& path, const Limits& limits) {
  return parse_chained(text, path, limits, {});
}

Spec parse_spec(const std::vector<Named<std::string>>& files, const Limits& limits) {
  return parse_chained(files.back().value, files.back().name, limits,
                       {.given = std::span(files).first(files.size() - 1)});
}

Spec load_spec(const std::string& name_or_path, const Limits& limits) {
  const std::string path = locate(name_or_path, "", limits.trust);
  return parse_spec(read_spec_text(path, limits), path, limits);
}

void check_candidate(const Spec& spec, const std::string& problem, const Limits& limits) {
  const auto root = parse_yaml(spec.files.back().value, spec.path, limits);
  const std::vector<std::string> keys{"version", "description", "constants", "problem", "variants"};
  for (const Node::Entry& entry : root->children) {
    if (std::ranges::count(keys, entry.name) > 0) continue;
    reject(entry.where, "'{}' belongs to the problem, and a candidate cannot alter it", entry.name);
  }
  if (spec.files.size() < 2 || spec.files.rbegin()[1].name != locate(problem, "", limits.trust)) {
    reject({spec.path}, "a candidate's spec must have 'problem: {}'", problem);
  }
  if (spec.variants.empty()) reject({spec.path}, "a candidate needs a variant of its own");
}

}  // namespace kiln
