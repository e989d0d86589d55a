#include <cstdio>

#include "base/text.hpp"
#include "commands.hpp"
#include "report/text.hpp"

namespace kiln {
namespace {

void write_to_folder(Result& result, const Request& request) {
  for (size_t i = 0; i < result.kernels.size(); ++i) {
    KernelReport& kernel = result.kernels[i];
    const std::string name =
        kiln::format("{}_{}.{}", i, identifiers(kernel.name).front(), request.emit == "source" ? "cu" : request.emit);
    write_file(path_in(request.output_dir, name), {kernel.emitted});
    kernel.emitted.clear();
    result.note("wrote " + path_in(request.output_dir, name));
  }
}

}  // namespace

int compile_command(const Request& request, Engine& engine, const Console& console) {
  Result result = engine.compile(request);
  const bool emitted = !request.emit.empty() && !result.error;
  if (emitted && !request.output_dir.empty()) write_to_folder(result, request);
  if (!emitted || console.json || !request.output_dir.empty()) return console.report(result);

  if (request.emit == "cubin" && (result.kernels.size() != 1 || console.is_terminal())) {
    reject({}, "a cubin is binary, and this variant has {}: give --output-dir, or redirect a single one to a file",
           count_of(std::ssize(result.kernels), "kernel"));
  }
  std::fputs(to_text(result).c_str(), stderr);
  for (const KernelReport& kernel : result.kernels) console.write(kernel.emitted);
  return 0;
}

}  // namespace kiln
