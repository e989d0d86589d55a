#include "verify/value_reads.hpp"

#include "verify/input_source.hpp"

namespace kiln {
namespace {

Program program_of(Plan plan, const Workload& workload) {
  return std::move(build_programs({std::move(plan)}, *workload.builder, workload.build_options())[0]);
}

Arrays inputs_for_reads(Workload workload, const VerifyRequest& request, Device& device) {
  // What `prepare` read would depend on the inputs that it is still to make.
  workload.read_values = {};
  const std::optional<PlanSpec>& steps = workload.spec.problem.prepare;
  std::optional<Program> prepare;
  if (steps) prepare = program_of(workload.plan(*steps, {.writable_inputs = true}), workload);
  return InputSource(workload, request, prepare ? &*prepare : nullptr, *workload.builder, device)
      .make(request.seed.value_or(0));
}

}  // namespace

void allow_value_reads(Workload& workload, const VerifyRequest& request, Device& device) {
  struct State {
    std::mutex mutex;
    bool has_inputs = false;
  };
  workload.read_values = [&workload, &request, &device, state = std::make_shared<State>()](Plan plan, size_t tensor) {
    const std::scoped_lock lock(state->mutex);
    if (!state->has_inputs) workload.supplied.merge(inputs_for_reads(workload, request, device));
    state->has_inputs = true;
    const std::string name =
        plan.tensors[tensor].role == Role::temp ? plan.tensors[tensor].name += " (read)" : plan.tensors[tensor].name;
    const Program program = program_of(std::move(plan), workload);
    GuardedProgram guarded(program, device, workload.launch_rules());
    guarded.load(workload.supplied);
    guarded.run({});
    const Region region = guarded.region(name);
    std::string bytes(region.bytes, '\0');
    device.read(bytes.data(), region.address, region.bytes);
    return bytes;
  };
}

}  // namespace kiln
