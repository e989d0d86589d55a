#include <algorithm>
#include <cstdio>

#include "command_line.hpp"
#include "commands.hpp"
#include "compile/pool.hpp"
#include "os/confine.hpp"
#include "os/process.hpp"
#include "service/workers/worker.hpp"

namespace kiln {
namespace {

int dispatch(const std::vector<std::string>& words, const Console& console) {
  const Invocation invocation = parse_command_line(words);
  const std::string& command = invocation.command;
  const Request& request = invocation.request;
  if (command.empty()) {
    console.write(invocation.help);
    return 0;
  }
  if (invocation.watch) watch_command(request, words, console);
  if (command == "list") return list_command(request, console);
  if (command == "devices") return devices_command(console);
  if (command == "serve") return serve_command(invocation, console);
  if (command == "mcp") return mcp_command(invocation, console);
  if (command == "worker") return worker_command(invocation, console);
  if (!invocation.server.empty()) return remote_command(invocation, console);

  const CacheSettings cache = default_cache_settings(invocation.cache_bytes);
  // A sanitizer follows only the process that it starts.
  if ((command == "check" || command == "bench" || command == "tune") && !request.under_sanitizer) {
    return supervised_command(invocation, console);
  }
  if (command == "cache") return console.report(care_for_cache(invocation.cache_action, cache));
  CompilerPool pool(compiler_command(this_program(), request.limits.trust.files && why_no_confinement().empty()));
  if (command == "doctor") return console.report(examine_machine(pool, cache));
  if (command == "new") return new_command(invocation.draft, request.limits, pool, console);

  Engine engine(pool, cache, show_progress);
  if (command == "bundle") return bundle_command(request, engine, console);
  return command == "compile" ? compile_command(request, engine, console)
                              : evaluate_command(invocation, engine, console);
}

int run_program(const std::vector<std::string>& words) {
  if (!words.empty() && words[0] == compile_worker_command) serve_compiles(words.back() == confined_flag);
  if (!words.empty() && words[0] == evaluation_worker_command) serve_evaluations();
  // Found by hand, so that an error in the other flags is JSON too.
  const Console console(std::ranges::count(words, "--json") > 0);
  try {
    return dispatch(words, console);
  } catch (const Error& error) {
    return console.report(Result{{.error = error}});
  }
}

}  // namespace
}  // namespace kiln

int main(int argc, char** argv) {
  int code = kiln::exit_code(kiln::Status::environment_error);
  try {
    code = kiln::run_program({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "kiln: %s\n", error.what());
  }
  std::fflush(nullptr);
  // NVIDIA's exit handlers would wait for a kernel that has overrun its time, even if another failure gave the code.
  if (code != 0) std::_Exit(code);
  return code;
}
