#include "commands/compile.hpp"

#include "base/text.hpp"
#include "os/process.hpp"
#include "os/toolkit.hpp"
#include "select/selection.hpp"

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

/// Gives each of the result's kernels the source, PTX, cubin or SASS that the request asks for.
void emit(const Program& program, const CompileRequest& request, CompileResult& result) {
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

}  // namespace

Options options_of(CompileRequest& request) {
  return without(options_of(static_cast<Request&>(request)), {"--expect"}) +
         Options{
             {"--arch", "arch", &request.arch, "Such as sm_90; by default the GPU's, or else sm_90"},
             {"--emit",
              "emit",
              &request.emit,
              "Give each kernel's code in this form",
              {.choices = "source ptx cubin sass"}},
         };
}

void perform(const CompileRequest& request, Engine& engine, CompileResult& result) {
  Workload workload = read_workload(request, result);
  workload.builder = &engine.builder();
  workload.keeps_ptx = request.emit == "ptx";
  std::optional<DeviceInfo> device = request.compile_for;
  if (request.device != "auto") {
    if (!device) device = engine.device(request.device).info();
    result.device = device;
  }
  if (request.arch.empty()) {
    if (!device) device = list_devices().devices.front();
    engine.use_tuning_records(workload, *device);
  }
  Target target = request.arch.empty() ? device->target : nominal_target(request.arch);
  target.on_host = result.device && result.device->target.on_host;
  specialise(workload, target, result);
  const Chosen chosen = choose_variant(workload, {}, engine.builder(), result);
  if (!request.emit.empty()) emit(chosen.program, request, result);
}

}  // namespace kiln
