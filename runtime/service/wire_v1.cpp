// Version 1 of the wire was positional, with one request for all commands and three kinds of result. Its fields go by
// the names that they have today. This file is frozen.
#include "service/wire_v1.hpp"
#include <algorithm>
#include <array>
#include "base/pack_schema.hpp"

namespace kiln {

namespace {

constexpr std::array wire_v1{
    PackedStruct{"Location", "file:text line:number"},
    PackedStruct{"Error", "status:number message:text where:Location detail:text"},
    PackedStruct{"Target", "arch:number arch_name:text sm_count:number max_shared:number on_host:number"},
    PackedStruct{"DeviceInfo", "id:text name:text target:Target memory_bytes:number uuid:text"},
    PackedStruct{"NamedText", "name:text value:text"},
    PackedStruct{"NamedNumber", "name:text value:number"},
    PackedStruct{"NamedValue", "name:text value:NumberPair"},
    PackedStruct{"NamedRecord", "name:text value:TuningRecord"},
    PackedStruct{"TextToText", "text text"},
    PackedStruct{"TextToNumber", "text number"},
    PackedStruct{"NumberPair", "number number"},
    PackedStruct{"TuningPoint", "variant:text settings:*TextToText"},
    PackedStruct{"TuningTrial", "point:TuningPoint status:number median_us:number message:text"},
    PackedStruct{"TuningSubject", "spec:text device:text source:text dtype:text"},
    PackedStruct{"TuningRecord", "subject:TuningSubject dims:*TextToNumber untuned:TuningPoint trials:*TuningTrial"},
    PackedStruct{"Trust", "files:?*TextToText native_code:number"},
    PackedStruct{
        "Limits",
        "spec_bytes:number spec_nodes:number spec_depth:number expression_bytes:number expression_depth:number "
        "rank:number steps:number shapes:number source_bytes:number log_bytes:number memory_percent:number "
        "compile_seconds:number compile_bytes:number launch_seconds:?number reference_seconds:number trust:Trust"},
    PackedStruct{"Sampling", "seconds:number warm_l2:number"},
    PackedStruct{"DimRange", "name:text low:number high:number step:number"},
    PackedStruct{"Request",
                 "spec:text settings:*NamedText dtype:text variant:text case_name:text device:text limits:Limits "
                 "use_tuning:number records:?*NamedRecord problem:text only_variant:text first:number "
                 "end:number=9223372036854775807 times_finalists:number=1 counts_points:number left_out:*text "
                 "inputs:*NamedText expected:*NamedText output_dir:text seed:?number check:number=1 time:number=1 "
                 "input_scale:number measures_roof:number trials:number jitter:number sanitize:number "
                 "under_sanitizer:number cases:*text sampling:Sampling budget_seconds:number fresh:number arch:text "
                 "emit:text dtypes:*text ranges:*DimRange output:text sm_count:?number compile_for:?DeviceInfo"},
    PackedStruct{"Resources",
                 "registers:number shared_bytes:number stack_bytes:number spill_bytes:number max_threads:number"},
    PackedStruct{"KernelReport", "name:text origin:number compile_ms:number resources:Resources emitted:text"},
    PackedStruct{"Comparison",
                 "wrong:number worst:number tolerance_used:number max_abs_error:number mean_abs_error:number "
                 "max_rel_error:number mean_rel_error:number"},
    PackedStruct{"Tolerance", "atol:number rtol:number"},
    PackedStruct{"OutputReport",
                 "name:text dtype:number shape:*number comparison:?Comparison tolerance:Tolerance file:text"},
    PackedStruct{"Finding", "kind:text text:text is_cause:number"},
    PackedStruct{"WrongElement", "index:*number got:number expected:number is_unwritten:number"},
    PackedStruct{"ErrorMap", "rows:number columns:number row_axes:text column_axes:text cells:**number"},
    PackedStruct{"Diagnosis",
                 "output:text elements:number wrong:number worst:*WrongElement findings:*Finding map:ErrorMap"},
    PackedStruct{"Measurement",
                 "median_us:number p10_us:number p90_us:number samples:number as_graph:number warm_l2:number"},
    PackedStruct{"Cost", "variant:text launches:number peak_bytes:number time:?Measurement"},
    PackedStruct{"Ceilings", "copy_us:number gflop_per_s:?number"},
    PackedStruct{"Roofline", "gb_per_s:number gflop_per_s:number"},
    PackedStruct{"Dim3", "x:number y:number z:number"},
    PackedStruct{"Geometry", "grid:Dim3 block:Dim3 cluster:?Dim3 shared_bytes:number cooperative:number"},
    PackedStruct{"Occupancy", "blocks:number percent:number limit:text"},
    PackedStruct{"Counters",
                 "kernels:number microseconds:number dram_bytes:number dram_written_bytes:number dram_percent:number "
                 "compute_percent:number occupancy_percent:number l1_hit_percent:number l2_hit_percent:number "
                 "load_sectors_per_request:number store_sectors_per_request:number stalls:*NamedNumber"},
    PackedStruct{"KernelFigures", "geometry:Geometry resources:Resources occupancy:Occupancy"},
    PackedStruct{"StepProfile",
                 "name:text where:Location launches:number microseconds:?number kernel:?KernelFigures "
                 "counters:?Counters bottleneck:text"},
    PackedStruct{"Profile", "steps:*StepProfile why_no_counters:text bottleneck:text"},
    PackedStruct{"Search", "case_name:text path:text record:TuningRecord points:number resumed:number untried:number"},
    PackedStruct{"Check",
                 "variant:text passed:number shapes:number tolerance_used:number skipped:*text why_not_run:text "
                 "status_if_not_run:number failure:?Result smallest:?Result replay:text sanitized:*text"},
    PackedStruct{"Submission", "run:Result flags:*text"},
    PackedStruct{
        "Result",
        "error:?Error spec:text device:?DeviceInfo notes:*text warnings:*text case_name:text variant:text "
        "automatic:?number tuning_record:text dtype:?number dims:*NamedNumber scalars:*NamedNumber params:*NamedValue "
        "arch:text seed:?number input_scale:number checked:number checked_against:text kernels:*KernelReport "
        "helpers:*KernelReport outputs:*OutputReport diagnoses:*Diagnosis cost:?Cost baseline:?Cost flops:?number "
        "bytes:number ceilings:?Ceilings roof:?Roofline physical_floor_us:?number profile:?Profile skipped:*NamedText"},
    PackedStruct{"Series",
                 "error:?Error spec:text device:?DeviceInfo notes:*text warnings:*text runs:*Result searches:*Search "
                 "checks:*Check seed:?number submission:?Submission waited_seconds:number"},
    PackedStruct{
        "Outline",
        "error:?Error spec:text device:?DeviceInfo notes:*text warnings:*text variants:*text cases:*NamedNumber"},
};

// A job and a reply each began with a position in one of these lists.
constexpr std::array<std::string_view, 8> commands_v1{"run",  "compile", "check",  "bench",
                                                      "tune", "profile", "submit", "outline"};
constexpr std::array<std::string_view, 3> results_v1{"Result", "Series", "Outline"};

int64_t result_kind_v1(std::string_view command) {
  if (command == "run" || command == "compile" || command == "profile") return 0;
  return command == "outline" ? 2 : 1;
}

std::string_view item_at(std::span<const std::string_view> items, int64_t index) {
  if (index < 0 || index >= std::ssize(items)) fail(Status::environment_error, {}, "a packed record is damaged");
  return items[index];
}

}  // namespace

PackedJob read_job_v1(std::string_view bytes) {
  Unpacker from{bytes};
  const std::string_view command = item_at(commands_v1, from.number());
  return {std::string(command), to_named(from, "Request", wire_v1)};
}

std::string write_job_v1(const PackedJob& job) {
  return pack(std::ranges::find(commands_v1, job.command) - commands_v1.begin()) +
         to_positional(job.request, "Request", wire_v1);
}

PackedReply read_reply_v1(std::string_view bytes, std::string_view expected) {
  Unpacker from{bytes};
  const int64_t kind = from.number();
  PackedReply reply{std::string(kind == result_kind_v1(expected) ? expected : ""),
                    to_named(from, item_at(results_v1, kind), wire_v1)};
  from(reply.lost_device, reply.printed, reply.outputs);
  return reply;
}

std::string write_reply_v1(const PackedReply& reply) {
  const int64_t kind = result_kind_v1(reply.command);
  return pack(kind) + to_positional(reply.result, results_v1.at(kind), wire_v1) +
         pack(reply.lost_device, reply.printed, reply.outputs);
}

std::string read_device_v1(std::string_view bytes) {
  Unpacker from{bytes};
  return to_named(from, "DeviceInfo", wire_v1);
}

std::string write_device_v1(std::string_view device) { return to_positional(device, "DeviceInfo", wire_v1); }

}  // namespace kiln
