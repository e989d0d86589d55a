#include "service/api/call.hpp"

#include "base/text.hpp"
#include "os/user_files.hpp"
#include "report/csv.hpp"
#include "report/html.hpp"
#include "report/json.hpp"
#include "report/text.hpp"
#include "service/api/base64.hpp"
#include "service/policy.hpp"

namespace kiln {
namespace {

/// A run is for a quick verdict. The other operations time for as long as the command line does.
constexpr double brief_sample_seconds = 0.005;

using Pairs = std::vector<Named<std::string>>;

/// Calls `visit(name, field, its default)` for the fields that are the same in JSON.
void for_each_plain_field(auto& request, const auto& visit) {
  const Request usual;
  visit("spec", request.spec, usual.spec);
  visit("problem", request.problem, usual.problem);
  visit("dtype", request.dtype, usual.dtype);
  visit("case", request.case_name, usual.case_name);
  visit("cases", request.cases, usual.cases);
  visit("variant", request.variant, usual.variant);
  visit("device", request.device, usual.device);
  visit("input_scale", request.input_scale, usual.input_scale);
  visit("check", request.check, usual.check);
  visit("time", request.time, usual.time);
  visit("tuning", request.use_tuning, usual.use_tuning);
  visit("warm", request.sampling.warm_l2, usual.sampling.warm_l2);
  visit("sample_time", request.sampling.seconds, usual.sampling.seconds);
  visit("trials", request.trials, usual.trials);
  visit("jitter", request.jitter, usual.jitter);
  visit("sanitize", request.sanitize, usual.sanitize);
  visit("budget", request.budget_seconds, usual.budget_seconds);
  visit("fresh", request.fresh, usual.fresh);
  visit("arch", request.arch, usual.arch);
  visit("emit", request.emit, usual.emit);
  visit("output_dir", request.output_dir, usual.output_dir);
}

Pairs read_pairs(const OrderedJson& words) {
  Pairs pairs;
  for (const std::string word : words) {
    const size_t equals = word.find('=');
    pairs.push_back({equals == std::string::npos ? "" : word.substr(0, equals), word.substr(equals + 1)});
  }
  return pairs;
}

std::string candidate_source() { return kiln::format("{}.cu", candidate_name); }

void add_sent(SentFiles& files, const std::string& name, std::string bytes) {
  if (!files.emplace(sent_name(name), std::move(bytes)).second)
    reject({name}, "the request has two files of this name");
}

SentFiles take_files(OrderedJson& json) {
  SentFiles files;
  for (const auto& [name, text] : json["files"].items()) add_sent(files, name, std::move(text.get_ref<std::string&>()));
  for (const auto& [name, text] : json["binary_files"].items()) {
    std::optional<std::string> bytes = from_base64(std::move(text.get_ref<std::string&>()));
    if (!bytes) reject({name}, "this is among 'binary_files', and is not base64");
    add_sent(files, name, std::move(*bytes));
  }
  if (json.contains("source")) add_sent(files, candidate_source(), json["source"]);
  return files;
}

/// Turns names of problems into paths, and YAML text into a file.
void place_spec(Request& request, SentFiles& files, const Catalog& catalog) {
  const bool is_candidate = !request.problem.empty();
  if (is_candidate) {
    const Catalog::Entry& entry = catalog.at(request.problem);
    for (const auto& [name, bytes] : files) {
      // It could hide one of the problem's headers.
      if (name.starts_with('/')) reject({name}, "a candidate's files must have relative names");
    }
    files.insert(entry.files.begin(), entry.files.end());
    request.problem = entry.reference;
    if (request.spec.empty() && !files.contains(candidate_source()))
      reject({}, "a candidate needs 'source', or a 'spec' of its own");
    if (request.spec.empty()) request.spec = entry.starter_spec;
  }
  if (files.contains(sent_name(request.spec))) return;
  if (const Catalog::Entry* entry = catalog.find(request.spec)) {
    files.insert(entry->files.begin(), entry->files.end());
    request.spec = entry->reference;
  } else if (request.spec.find_first_of(":\n") != std::string::npos) {
    const std::string name = kiln::format("{}.yaml", is_candidate ? candidate_name : "spec");
    add_sent(files, name, std::exchange(request.spec, name));
  }
}

template <class Report>
OrderedJson render(const Report& report, const Reply& reply, const std::vector<std::string>& renderings) {
  OrderedJson json = OrderedJson::object();
  for (const std::string& form : renderings) {
    if (form == "text") {
      json.update({{"text", to_text(report)},
                   {"error", report.error ? to_text(*report.error) : ""},
                   {"printed", reply.printed}});
    }
    if (form == "html") json["html"] = to_html(report);
    if constexpr (std::is_same_v<Report, Series>) {
      if (form == "csv") json["csv"] = to_csv(report);
    }
  }
  return json;
}

}  // namespace

ApiCall read_call(const std::string& operation, OrderedJson json, const Catalog& catalog) {
  ApiCall call{
      operation, {parse_verb(operation).value_or(Verb::compile)}, json.value("render", std::vector<std::string>{})};
  Request& request = call.job.request;
  if (operation == "disassemble") request.emit = "sass";
  if (operation == "run") request.sampling.seconds = brief_sample_seconds;
  for_each_plain_field(request, [&](const char* name, auto& field, const auto&) {
    if (json.contains(name)) json[name].get_to(field);
  });
  for (const auto& [name, value] : json["dims"].items()) {
    request.settings.push_back({name, value.is_string() ? value.get<std::string>() : value.dump()});
  }
  request.inputs = read_pairs(json["inputs"]);
  request.expected = read_pairs(json["expect"]);
  request.measures_roof = std::ranges::count(call.renderings, "html") > 0;
  if (json.contains("seed")) request.seed = json["seed"].get<uint64_t>();
  if (json.contains("timeout")) request.limits.launch_seconds = json["timeout"].get<double>();
  for_each_limit([&](const char* name, auto member) {
    if (json["limits"].contains(name)) json["limits"][name].get_to(request.limits.*member);
  });
  call.flaw = attempt([&] {
    if (json.contains("problem") && request.problem.empty()) reject({}, "'problem' is empty");
    SentFiles files = take_files(json);
    place_spec(request, files, catalog);
    for (const auto& [name, bytes] : files) call.bytes += std::ssize(bytes);
    request.limits.trust.files = std::make_shared<SentFiles>(std::move(files));
  });
  return call;
}

OrderedJson write_call(const std::string& operation, const Request& request,
                       const std::vector<std::string>& renderings) {
  OrderedJson json{{"render", renderings}};
  for_each_plain_field(request, [&](const char* name, const auto& field, const auto& usual) {
    if (field != usual) json[name] = field;
  });
  if (operation == "run") json["sample_time"] = request.sampling.seconds;
  for (const auto& [name, value] : request.settings) json["dims"][name] = value;
  for (const auto& [key, pairs] : {std::pair{"inputs", &request.inputs}, {"expect", &request.expected}}) {
    for (const auto& [name, path] : *pairs) json[key].push_back(kiln::format("{}={}", name, path));
  }
  if (request.seed) json["seed"] = *request.seed;
  if (request.limits.launch_seconds) json["timeout"] = *request.limits.launch_seconds;
  for_each_limit([&](const char* name, auto member) {
    if (request.limits.*member != Limits{}.*member) json["limits"][name] = request.limits.*member;
  });
  for (const auto& [name, bytes] : *request.limits.trust.files) json["binary_files"][name] = to_base64(bytes);
  return json;
}

std::string reply_json(const Reply& reply, const std::vector<std::string>& renderings) {
  const auto whole = [&](const auto& report) {
    if (renderings.empty() && reply.outputs.empty()) return to_json(report);
    OrderedJson json = OrderedJson::parse(to_json(report));
    if (!renderings.empty()) json["rendered"] = render(report, reply, renderings);
    for (const auto& [path, bytes] : reply.outputs) json["output_files"][path] = to_base64(bytes);
    return dump_report(report.status(), json);
  };
  const auto* result = std::get_if<Result>(&reply.report);
  return result != nullptr ? whole(*result) : whole(std::get<Series>(reply.report));
}

}  // namespace kiln
