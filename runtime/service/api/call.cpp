#include "service/api/call.hpp"

#include "base/text.hpp"
#include "base/tokens.hpp"
#include "os/files.hpp"
#include "os/user_files.hpp"
#include "report/render.hpp"
#include "report/text.hpp"
#include "service/api/base64.hpp"
#include "service/api/option_json.hpp"
#include "service/api/schema.hpp"

namespace kiln {
namespace {

std::string candidate_source() { return kiln::format("{}.cu", candidate_name); }

std::string starter_kernel() { return kiln::format("{}_kernel", candidate_name); }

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

/// What the sent sources have in them, by their words alone.
struct SourceSigns {
  bool has_launcher = false;
  bool has_starter_template = false;

  explicit SourceSigns(const SentFiles& files) {
    const auto launches = [](std::string_view word) {
      return word == "Tensor" || word.starts_with("cudaLaunch") || word.starts_with("cublas");
    };
    const std::string& main = files.at(candidate_source());
    for (const auto& [name, text] : files) {
      // Headers may be many, and the source need not include them all.
      const bool is_near = &text == &main || contains(main, base_name(name));
      if (!is_near && !contains(text, starter_kernel())) continue;
      const std::vector<std::string_view> words = identifiers(text);
      has_launcher |= is_near && (contains(text, "<<<") || std::ranges::any_of(words, launches));
      has_starter_template |= has_token(words, starter_kernel()) && has_token(words, "template");
    }
  }
};

/// `source` is the variant if it has a launcher, unless a spec or the starter's own kernel says how it is launched.
/// Gives a warning if a launcher is passed over.
std::string place_launcher(Request& request, SentFiles& files, const Catalog& catalog) {
  const auto source = files.find(candidate_source());
  const bool names_problem =
      request.spec.empty() || (!files.contains(sent_name(request.spec)) && catalog.find(request.spec) != nullptr);
  if (source == files.end() || !request.source.path.empty() || !names_problem) return "";
  const std::string text = source->second;
  const bool is_python =
      text.starts_with("import ") || contains(text, "\nimport ") || contains(text, "cpp_extension import");
  const SourceSigns signs(files);
  const bool fits_starter = request.spec.empty() && signs.has_starter_template;
  if (is_python || !request.source.function.empty() || (signs.has_launcher && !fits_starter)) {
    request.source.path = is_python ? kiln::format("{}.py", candidate_name) : candidate_source();
    files.emplace(request.source.path, text);
    return "";
  }
  if (signs.has_launcher) {
    return kiln::format(
        "{} was launched as the starter says, and the source's own host code was not run; to run "
        "that, name its launcher in 'function'",
        starter_kernel());
  }
  if (!request.spec.empty() || fits_starter) return "";
  return kiln::format(
      "the starter launches {}<T>, and the source has no such template and no launcher; to launch "
      "another kernel, give a 'spec'",
      starter_kernel());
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
    if (request.spec.empty() && !request.source.path.empty()) {
      request.spec = std::exchange(request.problem, "");
      return;
    }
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

OrderedJson render_forms(const Reply& reply, const std::vector<std::string>& renderings) {
  OrderedJson json = OrderedJson::object();
  for (const std::string& form : renderings) {
    if (form == "text") {
      json.update({{"text", render(reply.result, ReportForm::text)},
                   {"error", reply.answer().error ? to_text(*reply.answer().error) : ""},
                   {"printed", reply.printed}});
    }
    if (form == "html") json["html"] = render(reply.result, ReportForm::html);
    if (form == "csv" && part_of<SeriesResult>(reply.result) != nullptr)
      json["csv"] = render(reply.result, ReportForm::csv);
  }
  return json;
}

}  // namespace

Reply ApiCall::perform(Executor& executor, const Control& control) const {
  Reply reply = flaw ? failed_reply(job, *flaw) : executor.perform(job, control);
  if (warning.empty()) return reply;
  Answer& answer = *part_of<Answer>(reply.result);
  answer.warn(warning);
  // Such an error is in the starter's spec, which the caller has never seen.
  if (answer.status() == Status::compile_error && answer.error->where.file.ends_with(".yaml"))
    answer.error = answer.error->with_message(answer.error->what() + ("; " + warning));
  return reply;
}

ApiCall read_call(const std::string& operation, OrderedJson json, const Catalog& catalog) {
  ApiCall call{operation, job_for_operation(operation), json.value("render", std::vector<std::string>{})};
  read_options(job_options(call.job), json);
  if (auto* timed = part_of<TimedRequest>(call.job))
    timed->measures_roof = std::ranges::count(call.renderings, "html") > 0;

  Request& request = request_of(call.job);
  call.flaw = attempt([&] {
    if (json.contains("problem") && request.problem.empty()) reject({}, "'problem' is empty");
    SentFiles files = take_files(json);
    call.warning = place_launcher(request, files, catalog);
    place_spec(request, files, catalog);
    for (const auto& [name, bytes] : files) call.bytes += std::ssize(bytes);
    request.limits.trust.files = std::make_shared<SentFiles>(std::move(files));
  });
  return call;
}

OrderedJson write_call(Job job, const std::vector<std::string>& renderings) {
  OrderedJson json{{"render", renderings}};
  Job blank = job_for_operation(name_of(job));
  write_options(job_options(job), job_options(blank), json);
  for (const auto& [name, bytes] : *request_of(job).limits.trust.files) json["binary_files"][name] = to_base64(bytes);
  return json;
}

std::string reply_json(const Reply& reply, const std::vector<std::string>& renderings) {
  std::string plain = render(reply.result, ReportForm::json);
  if (renderings.empty() && reply.outputs.empty()) return plain;
  OrderedJson json = OrderedJson::parse(plain);
  if (!renderings.empty()) json["rendered"] = render_forms(reply, renderings);
  for (const auto& [path, bytes] : reply.outputs) json["output_files"][path] = to_base64(bytes);
  return dump_report(reply.answer().status(), json);
}

}  // namespace kiln
