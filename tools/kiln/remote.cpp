// A command that is sent to a service, with --server.
#include <cstdio>

#include "commands.hpp"
#include "commands/request_files.hpp"
#include "report/layout.hpp"
#include "service/http/client.hpp"

namespace kiln {
namespace {

void write_outputs(const RemoteAnswer& answer, const Request& request) {
  const std::vector<std::string> inputs = answer.outputs.empty() ? std::vector<std::string>{} : files_read_by(request);
  for (const auto& [name, bytes] : answer.outputs) {
    const std::string path = path_in(request.output_dir, name);
    if (std::ranges::any_of(inputs, [&](const std::string& input) { return same_file(input, path); })) {
      reject({path}, "an output would be written over this file; choose another --output-dir");
    }
  }
  for (const auto& [name, bytes] : answer.outputs) write_file(path_in(request.output_dir, name), {bytes});
}

}  // namespace

int remote_command(const Invocation& invocation, const Console& console) {
  const Request& request = invocation.request;
  std::vector<std::string> renderings{"text"};
  if (invocation.csv) renderings.emplace_back("csv");
  if (!invocation.page.empty()) renderings.emplace_back("html");
  Request sent = request;
  if (invocation.command == "compile") sent.output_dir.clear();
  RemoteAnswer answer = ask_service(invocation.server, invocation.command, sent, renderings);
  const auto shown = [&](const char* form) { return printable(answer.rendered[form]); };
  std::fputs(shown("printed").c_str(), stderr);

  if (!sent.output_dir.empty()) write_outputs(answer, request);
  if (!invocation.page.empty()) {
    const auto failure = attempt([&] { write_file(invocation.page, {answer.rendered["html"]}); });
    answer.note(failure ? failure->what() : "wrote " + invocation.page);
  }
  const bool has_emitted = !request.emit.empty() && answer.status == Status::ok;
  if (has_emitted && !request.output_dir.empty()) {
    for (const std::string& path : write_emitted(answer.kernels, request)) answer.note("wrote " + path);
  } else if (has_emitted && !console.json) {
    return print_emitted(answer.kernels, shown("text"), request, console);
  }
  console.write(console.json ? answer.json : shown(invocation.csv ? "csv" : "text"));
  if (!console.json) std::fputs(shown("error").c_str(), stderr);
  return exit_code(answer.status);
}

}  // namespace kiln
