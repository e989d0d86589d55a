#include "commands/options.hpp"
#include <algorithm>
#include "base/text.hpp"

namespace kiln {

Options operator+(Options first, const Options& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Options without(Options options, std::initializer_list<std::string_view> flags) {
  std::erase_if(options, [&](const Option& option) { return std::ranges::count(flags, option.flag) > 0; });
  return options;
}

Options options_of(Limits& limits) {
  const OptionRules number{.is_limit = true};
  const OptionRules size{.form = "SIZE", .is_limit = true};
  // Parsing and evaluating recurse, so the depths and the length that bounds them have ceilings of their own.
  const auto up_to = [](double most) { return OptionRules{.most = most, .is_limit = true}; };
  return {
      {"--max-spec-bytes", "limits/max-spec-bytes", &limits.spec_bytes, "Size of a spec", size},
      {"--max-spec-nodes", "limits/max-spec-nodes", &limits.spec_nodes, "YAML nodes, once aliases are expanded",
       number},
      {"--max-spec-depth", "limits/max-spec-depth", &limits.spec_depth, "YAML nesting", up_to(400)},
      {"--max-expression-bytes", "limits/max-expression-bytes", &limits.expression_bytes, "Length of an expression",
       up_to(16384)},
      {"--max-expression-depth", "limits/max-expression-depth", &limits.expression_depth, "Nesting in an expression",
       up_to(1024)},
      {"--max-rank", "limits/max-rank", &limits.rank, "Axes of a tensor", number},
      {"--max-steps", "limits/max-steps", &limits.steps, "Steps in a plan, once loops are unrolled", number},
      {"--max-kernels", "limits/max-kernels", &limits.kernels, "Different kernels in a plan", number},
      {"--max-shapes", "", &limits.shapes, "Shapes in a bundle's ranges", number},
      {"--max-source-bytes", "limits/max-source-bytes", &limits.source_bytes, "A kernel's source and headers", size},
      {"--max-log-bytes", "limits/max-log-bytes", &limits.log_bytes, "What is kept of a compiler's log", size},
      {"--max-memory-percent", "limits/max-memory-percent", &limits.memory_percent, "Share of free memory for tensors",
       number},
      {"--compile-timeout", "limits/compile-timeout", &limits.compile_seconds, "Seconds for one compile", number},
      {"--compile-memory", "limits/compile-memory", &limits.compile_bytes, "Memory for one compile", size},
      {"--reference-timeout", "limits/reference-timeout", &limits.reference_seconds, "Seconds for the reference",
       number},
  };
}

Option timeout_option(Limits& limits) {
  return {"--timeout",
          "timeout",
          &limits.launch_seconds,
          "Seconds for a launch: 30 on a GPU, 300 on the host",
          {.is_limit = true}};
}

Option launcher_timeout_option(Limits& limits) {
  return {
      "--launcher-timeout", "", &limits.launcher_seconds, "Seconds for a launcher's own code: 10", {.is_limit = true}};
}

Options options_of(Request& request) {
  const OptionRules file{.form = "[NAME=]FILE"};
  return Options{
             {"SPEC",
              "spec",
              &request.spec,
              "A bundled problem's name, or the path of a spec or a bundle",
              {.is_required = true}},
             {"", "problem", &request.problem,
              "The name of the problem that a candidate is for. The candidate can only add variants to it"},
             {"--source",
              "source_file",
              &request.source.path,
              "A .cu or .py file, whose launcher is the variant",
              {.form = "FILE"}},
             {"--function",
              "function",
              &request.source.function,
              "The launcher, if the source has several",
              {.needs = "--source"}},
             {"-I",
              "include_dirs",
              &request.source.include_dirs,
              "A folder of the source's headers",
              {.form = "DIR", .needs = "--source"}},
             {"--options",
              "options",
              &request.source.options,
              "Other flags for the source, as in --options=--use_fast_math",
              {.form = "FLAGS", .needs = "--source"}},
             {"--variant", "variant", &request.variant, "One variant, in place of the automatic choice or of all"},
             {"--case", "case", &request.case_name, "Start from one of the spec's cases"},
             {"--dtype", "dtype", &request.dtype, "What T is: " + join_choices(floating_dtype_names())},
             {"--device", "device", &request.device, "auto, host or cuda:N"},
             {"-D", "dims", &request.settings, "Set a dim, a scalar or a param", {.form = "NAME=VALUE"}},
             {"--input", "inputs", &request.inputs,
              "Take inputs, and their dims, from .npy, .npz, safetensors, CSV or TSV", file},
             {"--expect", "expect", &request.expected, "Check outputs against a file", file},
             {"--compiler",
              "compiler",
              &request.compiler,
              "For every kernel step; by default nvcc builds only what NVRTC cannot",
              {.choices = "nvrtc nvcc"}},
             {"--no-tuning", "tuning", &request.use_tuning, "Ignore what `tune` has found"},
             timeout_option(request.limits),
             launcher_timeout_option(request.limits),
         } +
         options_of(request.limits);
}

Options options_of(VerifyRequest& request) {
  return options_of(static_cast<Request&>(request)) +
         Options{
             {"--input-scale", "input_scale", &request.input_scale,
              "Multiply the spread of normally distributed inputs"},
             {"--pattern",
              "pattern",
              &request.pattern,
              "Put special values among the inputs",
              {.choices = input_patterns}},
             {"--seed", "seed", &request.seed, "Replay an earlier run's inputs", {.least = 0}},
             {"--no-check", "check", &request.check, "Skip the reference"},
             {"--allow-races", "allow_races", &request.allows_races, "On the host device, do not look for races"},
             {"--allow-early-returns", "allow_early_returns", &request.allows_early_returns,
              "On the host device, let __syncthreads go on without threads that have returned"},
         };
}

Options options_of(TimedRequest& request) {
  return options_of(static_cast<VerifyRequest&>(request)) +
         Options{
             {"--warm", "warm", &request.sampling.warm_l2,
              "Time with the data in the L2 cache, and not cleared from it"},
             {"--sample-time", "sample_time", &request.sampling.seconds, "Seconds to spend on timing a shape"},
         };
}

}  // namespace kiln
