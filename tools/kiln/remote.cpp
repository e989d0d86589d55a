// A command that is sent to a service, with --server.
#include <cstdio>

#include "commands/request_files.hpp"
#include "job_flags.hpp"
#include "report/layout.hpp"
#include "service/http/client.hpp"

namespace kiln {
namespace {

void write_outputs(const RemoteAnswer& answer, const RunRequest& request) {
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

int run_remotely(const Job& job, const JobFlags& flags, const Console& console) {
  std::vector<std::string> renderings{"text"};
  if (flags.csv) renderings.emplace_back("csv");
  if (!flags.page.empty()) renderings.emplace_back("html");
  RemoteAnswer answer = ask_service(flags.server, job, renderings);
  const auto shown = [&](const char* form) { return printable(answer.rendered[form]); };
  std::fputs(shown("printed").c_str(), stderr);

  if (const auto* run = std::get_if<RunRequest>(&job); run != nullptr && !run->output_dir.empty())
    write_outputs(answer, *run);
  if (!flags.page.empty()) {
    const auto failure = attempt([&] { write_file(flags.page, {answer.rendered["html"]}); });
    answer.note(failure ? failure->what() : "wrote " + flags.page);
  }
  const auto* compile = std::get_if<CompileRequest>(&job);
  const bool has_emitted = compile != nullptr && !compile->emit.empty() && answer.status == Status::ok;
  if (has_emitted && !flags.emit_folder.empty()) {
    for (const std::string& path : write_emitted(answer.kernels, compile->emit, flags.emit_folder))
      answer.note("wrote " + path);
  } else if (has_emitted && !console.json) {
    return print_emitted(answer.kernels, compile->emit, shown("text"), console);
  }
  console.write(console.json ? answer.json : shown(flags.csv ? "csv" : "text"));
  if (!console.json) std::fputs(shown("error").c_str(), stderr);
  return exit_code(answer.status);
}

}  // namespace kiln
