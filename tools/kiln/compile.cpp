#include <cstdio>

#include "base/text.hpp"
#include "base/tokens.hpp"
#include "commands.hpp"

namespace kiln {

std::vector<std::string> write_emitted(std::vector<KernelReport>& kernels, const Request& request) {
  std::vector<std::string> paths;
  for (KernelReport& kernel : kernels) {
    const std::string name = kiln::format("{}_{}.{}", paths.size(), identifiers(kernel.name).at(0),
                                          request.emit == "source" ? "cu" : request.emit);
    write_file(paths.emplace_back(path_in(request.output_dir, name)), {std::exchange(kernel.emitted, {})});
  }
  return paths;
}

int print_emitted(const std::vector<KernelReport>& kernels, const std::string& summary, const Request& request,
                  const Console& console) {
  if (request.emit == "cubin" && (kernels.size() != 1 || console.is_terminal())) {
    reject({}, "a cubin is binary, and this variant has {}: give --output-dir, or redirect a single one to a file",
           count_of(std::ssize(kernels), "kernel"));
  }
  std::fputs(summary.c_str(), stderr);
  for (const KernelReport& kernel : kernels) console.write(kernel.emitted);
  return 0;
}

int compile_command(const Request& request, Engine& engine, const Console& console) {
  Result result = engine.compile(request);
  const bool has_emitted = !request.emit.empty() && !result.error;
  if (has_emitted && !request.output_dir.empty()) {
    for (const std::string& path : write_emitted(result.kernels, request)) result.note("wrote " + path);
  } else if (has_emitted && !console.json) {
    return print_emitted(result.kernels, to_text(result), request, console);
  }
  return console.report(result);
}

}  // namespace kiln
