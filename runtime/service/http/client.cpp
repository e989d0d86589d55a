#include "service/http/client.hpp"

#include "base/hash.hpp"
#include "base/text.hpp"
#include "commands/request_files.hpp"
#include "report/layout.hpp"
#include "service/api/base64.hpp"
#include "service/api/call.hpp"
#include "service/api/schema.hpp"
#include "service/http/stream.hpp"

namespace kiln {
namespace {

constexpr double connect_seconds = 10;

std::string emitted_by(const OrderedJson& kernel) {
  return kernel.value("emitted", "") + from_hex(kernel.value("emitted_hex", ""));
}

RemoteAnswer read_answer(OrderedJson json) {
  RemoteAnswer answer{parse_status(json.at("status").get<std::string>()).value()};
  for (const auto& [form, text] : json["rendered"].items()) answer.rendered[form] = text;
  for (const auto& [path, text] : json["output_files"].items())
    answer.outputs.push_back({base_name(path), from_base64(text).value()});
  for (const OrderedJson& kernel : json.value("kernels", OrderedJson::array())) {
    answer.kernels.push_back({.name = kernel.at("name"), .emitted = emitted_by(kernel)});
  }
  json.erase("rendered");
  json.erase("output_files");
  answer.json = dump_report(answer.status, json);
  return answer;
}

}  // namespace

void RemoteAnswer::note(const std::string& text) {
  OrderedJson whole = OrderedJson::parse(json);
  whole["notes"].push_back(text);
  json = dump_report(status, whole);

  std::string& shown = rendered["text"];
  std::string row;
  add_rows(row, "note", {text});
  shown.insert(shown.size() - (shown.ends_with("\nok\n") ? 3 : 0), row);
}

RemoteAnswer ask_service(const std::string& url, Job job, const std::vector<std::string>& renderings) {
  const Url service = parse_http_url(url, "--server");
  const std::string name = to_string(service.endpoint);
  Request& request = request_of(job);
  request.limits.trust.files = std::make_shared<SentFiles>(files_to_send(request));
  HttpRequest post{"POST",
                   kiln::format("{}/v1/{}", service.path, name_of(job)),
                   {{"host", name}, {"content-type", "application/json"}},
                   dump_line(write_call(job, renderings))};
  if (const auto token = environment("KILN_TOKEN"))
    post.headers["authorization"] = "Bearer " + std::string(trim(*token));

  HttpStream stream(Connection::open(service, Deadline(connect_seconds)));
  const HttpResponse response = stream.exchange(std::move(post));
  RemoteAnswer answer;
  std::string refusal;
  const auto unreadable = attempt([&] {
    OrderedJson json = OrderedJson::parse(response.body);
    if (response.code != 200) refusal = json.at("error").at("message");
    answer = read_answer(std::move(json));
  });
  if (unreadable)
    fail(Status::environment_error, {}, "{} answered with HTTP status {}, and not as Kiln does", name, response.code);
  if (response.code != 200) fail(answer.status, {}, "{} refused: {}", name, refusal);
  return answer;
}

}  // namespace kiln
