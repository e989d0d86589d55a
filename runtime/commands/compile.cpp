#include "commands/compile.hpp"

#include "base/text.hpp"
#include "os/process.hpp"
#include "os/toolkit.hpp"

namespace kiln {
namespace {

std::string disassemble(const std::string& cubin, const Limits& limits) {
  const auto tool = find_toolkit().program("nvdisasm");
  if (!tool) {
    fail(Status::environment_error, {}, "SASS needs nvdisasm, which this toolkit lacks; conda-forge has cuda-nvdisasm");
  }
  const ScratchFolder scratch;
  write_file(scratch / "kernel.cubin", {cubin});
  Finished finished = run_process({.words = {*tool, "--print-code", scratch / "kernel.cubin"}},
                                  Deadline(limits.compile_seconds), SIZE_MAX);
  if (finished.code != 0) fail(Status::environment_error, {}, "nvdisasm failed: {}", trim(finished.errors));
  return std::move(finished.output);
}

}  // namespace

void emit(const Program& program, const Request& request, Result& result) {
  for (size_t i = 0; i < program.kernels.size(); ++i) {
    const Binary& binary = program.kernels[i].binary;
    std::string& text = result.kernels[i].emitted;
    if (program.kernels[i].origin == Origin::bundle && (request.emit == "source" || request.emit == "ptx")) {
      reject({request.spec}, "a bundle holds only machine code; emit cubin or sass");
    }
    if (request.emit == "source") {
      const KernelSource& source = program.plan.kernels[i];
      text = kiln::format("// {}\n{}", source.name, flatten(gather_unit(source, request.limits)));
    } else if (request.emit == "ptx") {
      text = binary.ptx;
    } else if (request.emit == "cubin") {
      text = binary.image;
    } else if (request.emit == "sass") {
      text = disassemble(binary.image, request.limits);
    } else {
      reject({}, "cannot emit '{}'; choose source, ptx, cubin or sass", request.emit);
    }
  }
}

}  // namespace kiln
