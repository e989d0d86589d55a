#include "service/http/routes.hpp"

#include <charconv>

#include "base/text.hpp"
#include "report/json.hpp"
#include "service/api/schema.hpp"

namespace kiln {
namespace {

constexpr double most_wait_seconds = 3600;

OrderedJson reference_to(std::string_view kind, std::string_view name) {
  return {{"$ref", kiln::format("#/components/{}/{}", kind, name)}};
}

std::string openapi_document(const std::map<std::string, OrderedJson>& schemas, bool needs_token) {
  OrderedJson document = embedded_json("openapi.json");
  document["info"]["version"] = KILN_VERSION;
  if (needs_token) document["security"].push_back({{"token", OrderedJson::array()}});
  for (const std::string& operation : operation_names()) {
    OrderedJson schema = schemas.at(operation);
    OrderedJson& route = document["paths"]["/v1/" + operation]["post"];
    route["operationId"] = operation;
    route["summary"] = "Waits for the job. Hanging up cancels it.";
    route["requestBody"] = {{"required", true}, {"content", {{"application/json", {{"schema", schema}}}}}};
    route["responses"]["200"] = reference_to("responses", "Answer");
    for (const char* code : {"400", "429", "default"}) route["responses"][code] = reference_to("responses", "Refusal");

    schema["properties"]["operation"] = {{"const", operation}};
    schema["required"].push_back("operation");
    document["paths"]["/v1/jobs"]["post"]["requestBody"]["content"]["application/json"]["schema"]["oneOf"].push_back(
        schema);
  }
  return document.dump(2) + "\n";
}

void require_method(const HttpRequest& request, std::string_view allowed) {
  for (const std::string_view method : split(allowed, ',')) {
    if (request.method == trim(method)) return;
  }
  throw HttpError{405, kiln::format("this path takes only {}", allowed), {{"allow", std::string(allowed)}}};
}

double wait_seconds(std::string_view query) {
  std::optional<double> seconds;
  for (const std::string_view parameter : split(query, '&')) {
    if (!parameter.starts_with("wait=")) continue;
    const std::string text = percent_decoded(parameter.substr(5));
    double value = -1;
    const bool is_number =
        std::from_chars(text.data(), text.data() + text.size(), value).ptr == text.data() + text.size();
    if (seconds || !is_number || !(value >= 0 && value <= most_wait_seconds)) {
      throw HttpError{400, kiln::format("'wait' takes one number of seconds, from 0 to {}", most_wait_seconds)};
    }
    seconds = value;
  }
  return seconds.value_or(0);
}

HttpResponse job_response(int code, const std::string& id, const std::optional<JobTable::View>& view) {
  constexpr std::array<std::string_view, 4> states{"queued", "running", "done", "cancelled"};
  if (!view) throw HttpError{404, "there is no such job: it may have been cancelled, or have made room for later ones"};
  return {code,
          kiln::format("{{\"id\": \"{}\", \"state\": \"{}\"{}}}\n", id, states.at(static_cast<size_t>(view->state)),
                       view->result ? ", \"result\": " + *view->result : "")};
}

}  // namespace

HttpResponse response_to(const HttpError& refusal) {
  const bool may_pass = refusal.code == 429 || refusal.code == 500 || refusal.code == 503;
  const Answer answer{Error(may_pass ? Status::environment_error : Status::invalid_input, refusal.message)};
  HttpResponse response{refusal.code, dump_report(answer.status(), answer_json(answer))};
  response.headers.insert(refusal.headers.begin(), refusal.headers.end());
  if (may_pass) response.headers["retry-after"] = "1";
  return response;
}

Routes::Routes(SharedExecutor& executor, const Catalog& catalog, JobTable& jobs, const Metrics& metrics,
               bool needs_token)
    : executor_(executor), catalog_(catalog), jobs_(jobs), metrics_(metrics) {
  for (const std::string& operation : operation_names()) schemas_[operation] = request_schema(operation);
  openapi_ = openapi_document(schemas_, needs_token);
}

ApiCall Routes::call_from(std::string operation, std::string& body) const {
  OrderedJson json;
  const auto failure = attempt([&] {
    json = parse_json(std::exchange(body, {}));
    if (operation.empty()) {
      const OrderedJson named{{"operation", {{"enum", operation_names()}}}};
      validate(json, {{"type", "object"}, {"properties", named}, {"required", {"operation"}}});
      operation = json["operation"];
      json.erase("operation");
    }
    validate(json, schemas_.at(operation));
  });
  if (failure) throw HttpError{400, failure->what()};
  return read_call(operation, std::move(json), catalog_);
}

HttpResponse Routes::start_job(std::string& body) const {
  const std::string id = jobs_.start(call_from("", body));
  HttpResponse response = job_response(202, id, JobTable::View{JobTable::State::queued});
  response.headers["location"] = "/v1/jobs/" + id;
  return response;
}

HttpResponse Routes::describe(const std::string& name) const {
  const Catalog::Entry* entry = nullptr;
  if (const auto failure = attempt([&] { entry = &catalog_.at(name); })) throw HttpError{404, failure->what()};
  const OrderedJson candidate{{"problem", name}, {"spec", entry->starter_spec}, {"source", entry->starter_source}};
  return {200, dump_report(Status::ok,
                           {{"name", name}, {"spec", entry->spec.files.front().value}, {"candidate", candidate}})};
}

std::optional<HttpResponse> Routes::inform(const std::string& path) const {
  if (path == "/healthz")
    return jobs_.is_closed() ? response_to({503, "the service is stopping"})
                             : HttpResponse{200, dump_report(Status::ok, OrderedJson::object())};
  if (path == "/metrics") {
    return HttpResponse{
        200, metrics_.text(jobs_.load(), executor_.workers_lost()), {{"content-type", "text/plain; version=0.0.4"}}};
  }
  if (path == "/v1/openapi.json") return HttpResponse{200, openapi_};
  if (path == "/v1/devices") return HttpResponse{200, to_json(executor_.devices())};
  if (path == "/v1/problems") return HttpResponse{200, to_json(catalog_.specs())};
  return std::nullopt;
}

HttpResponse Routes::answer(HttpRequest& request, const std::function<bool()>& is_abandoned) const {
  const std::string path = request.target.substr(0, request.target.find('?'));
  const std::string query = request.target.substr(std::min(path.size() + 1, request.target.size()));
  const auto under = [&](std::string_view folder) {
    return path.starts_with(folder) ? percent_decoded(path.substr(folder.size())) : "";
  };
  if (const std::string operation = under("/v1/"); schemas_.contains(operation) || operation == "jobs") {
    require_method(request, "POST");
    if (operation == "jobs") return start_job(request.body);
    return {200, jobs_.perform(call_from(operation, request.body), is_abandoned)};
  }
  if (const std::string id = under("/v1/jobs/"); !id.empty()) {
    require_method(request, "GET, HEAD, DELETE");
    if (request.method == "DELETE") return job_response(200, id, jobs_.cancel(id));
    return job_response(200, id, jobs_.look(id, Deadline(wait_seconds(query)), is_abandoned));
  }
  if (const std::string name = under("/v1/problems/"); !name.empty()) {
    require_method(request, "GET, HEAD");
    return describe(name);
  }
  std::optional<HttpResponse> response = inform(path);
  if (!response) throw HttpError{404, "there is nothing at this path; see /v1/openapi.json"};
  require_method(request, "GET, HEAD");
  return std::move(*response);
}

}  // namespace kiln
