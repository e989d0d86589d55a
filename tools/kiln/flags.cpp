#include "flags.hpp"

namespace kiln {
namespace {

void add_policy(CLI::App& command, Policy& policy) {
  command.add_option("--device", policy.device, "auto for every GPU, or host, or cuda:N");
  command.add_flag("--allow-host", policy.allows_host,
                   "Let requests use the host device, and so run native code as you");
  command
      .add_option("--host-workers", policy.host_workers,
                  "Jobs at once on the host device; by default a core each, up to 4")
      ->check(CLI::Range(1, 256).description(""));
  command.add_option("--timeout", policy.limits.launch_seconds, "Seconds for a launch: 30 on a GPU, 300 on the host")
      ->group("Limits")
      ->check(positive());
  command.add_option("--job-timeout", policy.job_seconds, "Seconds for a whole job")
      ->group("Limits")
      ->capture_default_str()
      ->check(positive());
  add_limits(command, policy.limits);
}

void add_problems(CLI::App& command, ServiceOptions& options) {
  command.add_option("SPEC", options.problems, "Problems to offer beside the bundled ones")->take_all();
}

void add_unconfined(CLI::App& command, Policy& policy) {
  command.add_flag("--allow-unconfined", policy.allows_unconfined,
                   "Start even where compilers cannot be confined with Landlock");
}

}  // namespace

CLI::Validator positive() {
  const auto check = [](const std::string& text) {
    return std::strtod(text.c_str(), nullptr) > 0 ? "" : "must be a positive number, not " + text;
  };
  return {check, ""};
}

void add_limits(CLI::App& command, Limits& limits) {
  const auto add = [&](const char* flag, auto& value, const char* help) {
    return command.add_option(flag, value, help)->group("Limits")->capture_default_str()->check(positive());
  };
  const auto add_size = [&](const char* flag, int64_t& value, const char* help) {
    add(flag, value, help)->transform(CLI::AsSizeValue(false).description(""))->type_name("SIZE");
  };
  // Parsing and evaluating recurse, so the depths and the length that bounds them have ceilings of their own.
  add_size("--max-spec-bytes", limits.spec_bytes, "Size of a spec; sizes take units, as in 4MiB");
  add("--max-spec-nodes", limits.spec_nodes, "YAML nodes, once aliases are expanded");
  add("--max-spec-depth", limits.spec_depth, "YAML nesting")->check(CLI::Range(1, 400).description(""));
  add("--max-expression-bytes", limits.expression_bytes, "Length of an expression")
      ->check(CLI::Range(1, 16384).description(""));
  add("--max-expression-depth", limits.expression_depth, "Nesting in an expression")
      ->check(CLI::Range(1, 1024).description(""));
  add("--max-rank", limits.rank, "Axes of a tensor");
  add("--max-steps", limits.steps, "Steps in a plan, once loops are unrolled");
  add("--max-shapes", limits.shapes, "Shapes in a bundle's ranges");
  add_size("--max-source-bytes", limits.source_bytes, "A kernel's source and headers");
  add_size("--max-log-bytes", limits.log_bytes, "What is kept of a compiler's log");
  add("--max-memory-percent", limits.memory_percent, "Share of free memory for tensors");
  add("--compile-timeout", limits.compile_seconds, "Seconds for one compile");
  add_size("--compile-memory", limits.compile_bytes, "Memory for one compile");
  add("--reference-timeout", limits.reference_seconds, "Seconds for the reference");
}

void add_server(CLI::App& command, Invocation& invocation) {
  command.add_option("--server", invocation.server, "Have a service do it; local files go with it")->type_name("URL");
}

void add_queue(CLI::App& command, Invocation& invocation) {
  CLI::Option* queue = command.add_option("--queue", invocation.queue, "Hand the work to the workers of a Redis queue")
                           ->type_name("URL");
  if (CLI::Option* server = command.get_option_no_throw("--server")) queue->excludes(server);
  command.add_option("--arch", invocation.queue_arch, "Which of the queue's workers, such as sm_90")->needs(queue);
}

void add_serve(CLI::App& command, Invocation& invocation) {
  HttpSettings& http = invocation.service.http;
  add_problems(command, invocation.service);
  command.add_option("--port", http.endpoint.port, "0 takes any that is free")
      ->capture_default_str()
      ->check(CLI::Range(0, 65535).description(""));
  command.add_option("--host", http.endpoint.host, "The address to listen on; any but loopback needs a token")
      ->capture_default_str();
  command.add_option("--token-file", invocation.service.token_file, "A file with the token, in place of KILN_TOKEN");
  add_queue(command, invocation);
  add_unconfined(command, invocation.service.policy);
  add_policy(command, invocation.service.policy);
  const auto add = [&](const char* flag, auto& value, const char* help) {
    return command.add_option(flag, value, help)->group("Limits")->capture_default_str()->check(positive());
  };
  add("--max-body-bytes", http.body_bytes, "Size of a request")
      ->transform(CLI::AsSizeValue(false).description(""))
      ->type_name("SIZE");
  add("--max-connections", http.connections, "Connections at once");
  add("--max-queued-jobs", http.queued_jobs, "Jobs that wait for a worker");
  add("--read-timeout", http.read_seconds, "Seconds for a request's head, and for an idle connection");
}

void add_mcp(CLI::App& command, Invocation& invocation) {
  add_problems(command, invocation.service);
  add_policy(command, invocation.service.policy);
}

void add_worker(CLI::App& command, Invocation& invocation) {
  command.add_option("--queue", invocation.queue, "redis://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE]")
      ->type_name("URL")
      ->required();
  command
      .add_option("--lease", invocation.service.lease_seconds,
                  "Seconds of silence after which another worker's job is claimed")
      ->capture_default_str()
      ->check(CLI::Range(0.5, 3600.0).description(""));
  add_unconfined(command, invocation.service.policy);
  add_policy(command, invocation.service.policy);
}

}  // namespace kiln
