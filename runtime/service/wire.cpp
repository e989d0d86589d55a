#include "service/wire.hpp"

#include "base/pack.hpp"

/// A structured binding must name every member, so a member that is added and not sent stops the build.
#define KILN_WIRE(Type, ...)                                   \
  void wire_fields(MaybeConst<Type> auto& self, auto& visit) { \
    auto& [__VA_ARGS__] = self;                                \
    visit(__VA_ARGS__);                                        \
  }

namespace kiln {

template <class T, class Plain>
concept MaybeConst = std::is_same_v<std::remove_const_t<T>, Plain>;

template <class T>
void wire_fields(const Named<T>& self, Packer& visit) {
  visit(self.name, self.value);
}

template <class T>
void wire_fields(Named<T>& self, Unpacker& visit) {
  visit(self.name, self.value);
}

KILN_WIRE(Location, file, line)

void wire_fields(const std::optional<Error>& error, Packer& visit) {
  visit(error.has_value());
  if (error) visit(error->status, std::string_view(error->what()), error->where, error->detail);
}

void wire_fields(std::optional<Error>& error, Unpacker& visit) {
  bool is_present = false;
  visit(is_present);
  if (!is_present) return;
  Status status{};
  std::string message;
  Location where;
  std::string detail;
  visit(status, message, where, detail);
  if (status <= Status::ok || status > Status::unsupported)
    fail(Status::environment_error, {}, "it has no known status");
  error.emplace(status, message, where, detail);
}

KILN_WIRE(Target, arch, arch_name, sm_count, max_shared, on_host)
KILN_WIRE(DeviceInfo, id, name, target, memory_bytes, uuid)
KILN_WIRE(TuningPoint, variant, settings)
KILN_WIRE(TuningTrial, point, status, median_us, message)
KILN_WIRE(TuningSubject, spec, device, source, dtype)
KILN_WIRE(TuningRecord, subject, dims, untuned, trials)

KILN_WIRE(Limits, spec_bytes, spec_nodes, spec_depth, expression_bytes, expression_depth, rank, steps, shapes,
          source_bytes, log_bytes, memory_percent, compile_seconds, compile_bytes, launch_seconds, reference_seconds,
          trust)
KILN_WIRE(Sampling, seconds, warm_l2)
KILN_WIRE(Portion, variant, first, end, holds_final, counts_points, left_out)
KILN_WIRE(DimRange, name, low, high, step)
KILN_WIRE(Request, spec, settings, dtype, variant, case_name, device, limits, use_tuning, records, problem, portion,
          inputs, expected, output_dir, seed, check, time, input_scale, measures_roof, trials, jitter, sanitize,
          under_sanitizer, cases, sampling, budget_seconds, fresh, arch, emit, dtypes, ranges, output, sm_count)
KILN_WIRE(Job, verb, request, aim)

KILN_WIRE(KernelReport, name, origin, compile_ms, resources, emitted)
KILN_WIRE(Comparison, wrong, worst, tolerance_used, max_abs_error, mean_abs_error, max_rel_error, mean_rel_error)
KILN_WIRE(Tolerance, atol, rtol)
KILN_WIRE(OutputReport, name, dtype, shape, comparison, tolerance, file)
KILN_WIRE(Finding, kind, text, is_cause)
KILN_WIRE(WrongElement, index, got, expected, is_unwritten)
KILN_WIRE(ErrorMap, rows, columns, row_axes, column_axes, cells)
KILN_WIRE(Diagnosis, output, elements, wrong, worst, findings, map)
KILN_WIRE(Measurement, median_us, p10_us, p90_us, samples, as_graph, warm_l2)
KILN_WIRE(Cost, variant, launches, peak_bytes, time)
KILN_WIRE(Ceilings, copy_us, gflop_per_s)
KILN_WIRE(Roofline, gb_per_s, gflop_per_s)
KILN_WIRE(Dim3, x, y, z)
KILN_WIRE(Geometry, grid, block, cluster, shared_bytes, cooperative)
KILN_WIRE(Occupancy, blocks, percent, limit)
KILN_WIRE(Counters, kernels, microseconds, dram_bytes, dram_written_bytes, dram_percent, compute_percent,
          occupancy_percent, l1_hit_percent, l2_hit_percent, loads, stores, stalls)
KILN_WIRE(StepProfile::KernelFigures, geometry, resources, occupancy)
KILN_WIRE(StepProfile, name, where, launches, microseconds, kernel, counters, bottleneck)
KILN_WIRE(Profile, steps, why_no_counters, bottleneck)
KILN_WIRE(Search, case_name, path, record, points, resumed, untried)
KILN_WIRE(Check, variant, passed, shapes, tolerance_used, skipped, why_not_run, status_if_not_run, failure, smallest,
          replay, sanitized)
KILN_WIRE(Submission, run, flags)
KILN_WIRE(Reply, report, lost_device, printed, outputs)

// A type with a base cannot be bound, so these three must be kept whole by hand.
void answer_fields(auto& self, auto& visit) { visit(self.error, self.spec, self.device, self.notes, self.warnings); }

void wire_fields(MaybeConst<Result> auto& self, auto& visit) {
  answer_fields(self, visit);
  visit(self.case_name, self.variant, self.automatic, self.tuning_record, self.dtype, self.dims, self.scalars,
        self.params, self.arch, self.seed, self.input_scale, self.checked, self.checked_against, self.kernels,
        self.helpers, self.outputs, self.diagnoses, self.cost, self.baseline, self.flops, self.bytes, self.ceilings,
        self.roof, self.physical_floor_us, self.profile, self.skipped);
}

void wire_fields(MaybeConst<Series> auto& self, auto& visit) {
  answer_fields(self, visit);
  visit(self.runs, self.searches, self.checks, self.seed, self.submission, self.waited_seconds);
}

void wire_fields(MaybeConst<Outline> auto& self, auto& visit) {
  answer_fields(self, visit);
  visit(self.variants, self.cases);
}

std::string pack_job(const Job& job) { return pack(job); }
std::string pack_reply(const Reply& reply) { return pack(reply); }
std::string pack_device(const DeviceInfo& device) { return pack(device); }

Job unpack_job(std::string_view bytes) {
  Job job = unpack<Job>(bytes);
  if (job.verb < Verb::run || job.verb > Verb::outline)
    fail(Status::environment_error, {}, "the job has no known verb");
  return job;
}

Reply unpack_reply(std::string_view bytes, Verb verb) {
  Reply reply = unpack<Reply>(bytes);
  if (reply.report.index() != failed_reply(verb, {Status::unsupported, ""}).report.index()) {
    fail(Status::environment_error, {}, "the reply is to another kind of job");
  }
  return reply;
}

DeviceInfo unpack_device(std::string_view bytes) { return unpack<DeviceInfo>(bytes); }

}  // namespace kiln
