#include "command_line.hpp"

#include <algorithm>

#include "base/pack.hpp"
#include "base/text.hpp"
#include "flags.hpp"
#include "os/files.hpp"

namespace kiln {
namespace {

/// A `form` such as "[NAME=]FILE" lets the name be left out.
void add_pairs(CLI::App& command, const std::string& flag, std::vector<Named<std::string>>& pairs,
               const std::string& form, const std::string& help) {
  const auto take = [&pairs, flag, form](const std::vector<std::string>& words) {
    for (const std::string& word : words) {
      const size_t equals = word.find('=');
      const bool nameless = equals == std::string::npos;
      if (equals == 0 || (nameless && !form.starts_with('['))) reject({}, "{} takes {}, not '{}'", flag, form, word);
      pairs.push_back({nameless ? "" : word.substr(0, equals), word.substr(equals + 1)});
    }
  };
  command.add_option_function<std::vector<std::string>>(flag, take, help)
      ->type_name(form)
      ->allow_extra_args(false)
      ->take_all();
}

void add_specialisation(CLI::App& command, Request& request) {
  command.add_option("SPEC", request.spec, "A bundled problem's name, or the path of a spec or a bundle")->required();
  add_pairs(command, "-D", request.settings, "NAME=VALUE", "Set a dim, a scalar or a param");
  command.add_option("--dtype", request.dtype, "What T is: f16, bf16, f32 or f64");
  command.add_option("--device", request.device, "auto, host or cuda:N");
  add_pairs(command, "--input", request.inputs, "[NAME=]FILE",
            "Take inputs, and their dims, from .npy, .npz, safetensors, CSV or TSV");
  command
      .add_option_function<double>(
          "--timeout", [&request](double seconds) { request.limits.launch_seconds = seconds; },
          "Seconds for a launch: 30 on a GPU, 300 on the host")
      ->check(positive());
  add_limits(command, request.limits);
}

void add_no_tuning(CLI::App& command, Request& request) {
  command.add_flag_callback("--no-tuning", [&request] { request.use_tuning = false; }, "Ignore what `tune` has found");
}

/// For the commands that take one variant on one shape.
void add_choice(CLI::App& command, Request& request) {
  add_specialisation(command, request);
  command.add_option("--variant", request.variant, "The variant to use, in place of the automatic choice");
  command.add_option("--case", request.case_name, "Start from one of the spec's cases");
  add_no_tuning(command, request);
}

void add_seed(CLI::App& command, Request& request) {
  const auto take_seed = [&request](const std::string& text) {
    const int64_t seed = parse_integer(text).value_or(-1);
    if (seed < 0) reject({}, "--seed takes a whole number that is not negative, not '{}'", text);
    request.seed = seed;
  };
  command.add_option_function<std::string>("--seed", take_seed, "Replay an earlier run's inputs")->type_name("INT");
}

void add_input_scale(CLI::App& command, Request& request) {
  command.add_option("--input-scale", request.input_scale, "Multiply the spread of normally distributed inputs")
      ->check(positive());
}

void add_page(CLI::App& command, Invocation& invocation) {
  const auto take = [&invocation](const std::string& path) {
    // So that a slip cannot put the page over a spec or a source.
    if (!path.ends_with(".html") && !path.ends_with(".htm"))
      reject({}, "--report takes a file that ends in .html, not '{}'", path);
    invocation.page = path;
    invocation.request.measures_roof = true;
  };
  command.add_option_function<std::string>("--report", take, "Also write a page with charts")->type_name("FILE.html");
}

/// For the commands that time.
void add_method(CLI::App& command, Request& request) {
  add_seed(command, request);
  add_input_scale(command, request);
  command.add_flag("--warm", request.sampling.warm_l2, "Time with the data in the L2 cache, and not cleared from it");
  command.add_option("--sample-time", request.sampling.seconds, "Seconds to spend on timing a shape")
      ->capture_default_str()
      ->check(positive());
}

/// For the commands that take several variants on several shapes.
void add_series(CLI::App& command, Request& request) {
  add_specialisation(command, request);
  command.add_option("--variant", request.variant, "One variant, in place of all");
  command.add_option("--case", request.cases, "One case, in place of all; may be repeated")
      ->allow_extra_args(false)
      ->take_all();
  add_method(command, request);
}

void add_bench(CLI::App& command, Invocation& invocation) {
  add_series(command, invocation.request);
  add_no_tuning(command, invocation.request);
  add_page(command, invocation);
  command.add_flag("--csv", invocation.csv, "Print the table as CSV")->excludes("--json");
}

void add_tune(CLI::App& command, Invocation& invocation) {
  Request& request = invocation.request;
  add_series(command, request);
  add_page(command, invocation);
  command.add_option("--budget", request.budget_seconds, "Seconds to search for, over all the cases")
      ->capture_default_str()
      ->check(positive());
  command.add_flag("--fresh", request.fresh, "Start again, in place of going on from an earlier search");
}

void add_expect(CLI::App& command, Request& request) {
  add_pairs(command, "--expect", request.expected, "[NAME=]FILE", "Check outputs against a file");
}

void add_check(CLI::App& command, Invocation& invocation) {
  Request& request = invocation.request;
  add_choice(command, request);
  command.get_option("--variant")->description("One variant, in place of all");
  add_seed(command, request);
  add_input_scale(command, request);
  add_expect(command, request);
  add_page(command, invocation);
  command.add_option("--trials", request.trials, "For each variant")
      ->capture_default_str()
      ->check(CLI::Range(1, 1'000'000).description(""));
  command.add_option("--jitter", request.jitter, "How far dims stray, as a share")
      ->capture_default_str()
      ->check(CLI::Range(0.0, 1.0).description(""));
  command.add_flag("--sanitize", request.sanitize, "Also run under compute-sanitizer");
  command.add_flag("--under-sanitizer", request.under_sanitizer)->group("");
  const auto take_trust = [&request](const std::string& path) {
    request.limits.trust = unpack<Trust>(read_file(path));
  };
  command.add_option_function<std::string>("--trust", take_trust)->group("")->needs("--under-sanitizer");
}

void add_profile(CLI::App& command, Invocation& invocation) {
  add_choice(command, invocation.request);
  add_method(command, invocation.request);
  add_expect(command, invocation.request);
  add_page(command, invocation);
  command.add_flag_callback("--no-check", [&invocation] { invocation.request.check = false; }, "Skip the reference");
}

void add_new(CLI::App& command, Invocation& invocation) {
  DraftOrder& order = invocation.draft;
  command.add_option("NAME", order.name, "Write NAME.yaml and NAME.cu");
  command.add_option("--problem", order.problem, "Start a candidate for a bundled problem or a spec");
  command.add_option("--from", order.source, "Draft a spec from a kernel's signature")
      ->type_name("FILE.cu")
      ->excludes("--problem");
  command.add_option("--kernel", order.kernel, "Which of the file's kernels, with template arguments if you like")
      ->needs("--from");
  add_limits(command, invocation.request.limits);
}

void add_run(CLI::App& command, Invocation& invocation) {
  Request& request = invocation.request;
  add_choice(command, request);
  add_method(command, request);
  add_expect(command, request);
  command.add_flag("--watch", invocation.watch, "Run again whenever a file is saved")->disable_flag_override();
  command.add_option("--output-dir", request.output_dir, "Write each output there as NAME.npy");
  command.add_flag_callback("--no-check", [&request] { request.check = false; }, "Skip the reference");
  command.add_flag_callback("--no-time", [&request] { request.time = false; }, "Skip the timing and the baseline");
}

void add_compile(CLI::App& command, Request& request) {
  add_choice(command, request);
  command.add_option("--arch", request.arch, "Such as sm_90; by default the GPU's, or else sm_90");
  command.add_option("--emit", request.emit, "Print what was built")
      ->check(CLI::IsMember({"source", "ptx", "cubin", "sass"}));
  command.add_option("--output-dir", request.output_dir, "Write what --emit gives there, a file for each kernel");
}

DimRange read_range(const std::string& text) {
  const size_t equals = text.find('=');
  std::vector<int64_t> numbers;
  for (const std::string_view part : split(std::string_view(text).substr(equals + 1), ':')) {
    numbers.push_back(parse_integer(part).value_or(-1));
  }
  if (equals == std::string::npos || numbers.size() < 2 || numbers.size() > 3 || std::ranges::min(numbers) < 0) {
    reject({}, "--range takes NAME=LOW:HIGH or NAME=LOW:HIGH:STEP, not '{}'", text);
  }
  return {text.substr(0, equals), numbers[0], numbers[1], numbers.size() == 3 ? numbers[2] : 1};
}

void add_bundle(CLI::App& command, Request& request) {
  command.add_option("SPEC", request.spec, "A bundled problem's name, or a spec's path")->required();
  command.add_option("-o,--output", request.output, "The file to write; by default NAME.bundle");
  const auto add_list = [&](const char* flag, const auto& take, const char* help) {
    const auto take_each = [take](const std::vector<std::string>& words) { std::ranges::for_each(words, take); };
    command.add_option_function<std::vector<std::string>>(flag, take_each, help)
        ->delimiter(',')
        ->allow_extra_args(false)
        ->take_all();
  };
  add_list(
      "--arch", [&](const std::string& arch) { request.arch += (request.arch.empty() ? "" : ",") + arch; },
      "Such as sm_80,sm_90, or host; sm_90 by default");
  add_list("--dtype", [&](const std::string& dtype) { request.dtypes.push_back(dtype); }, "Such as f32,f16");
  add_list("--case", [&](const std::string& name) { request.cases.push_back(name); }, "Some cases, in place of all");
  add_list(
      "--range", [&](const std::string& range) { request.ranges.push_back(read_range(range)); },
      "NAME=LOW:HIGH[:STEP]: each such value of a dim, both ends included");
  add_pairs(command, "-D", request.settings, "NAME=VALUE", "Set a dim, a scalar or a param");
  command.add_option("--variant", request.variant, "The variant to use, in place of the automatic choice");
  command.add_option("--sm-count", request.sm_count, "The card's SMs; by default those of a typical one")
      ->check(positive());
  add_limits(command, request.limits);
}

void add_cache(CLI::App& command, Invocation& invocation) {
  const std::vector<std::string> actions{"stats", "list", "verify", "prune", "clear"};
  const auto take = [&invocation, actions](const std::string& word) {
    const auto found = std::ranges::find(actions, word);
    if (found == actions.end()) reject({}, "the cache has no action '{}'{}", word, suggestion(word, actions));
    invocation.cache_action = static_cast<CacheAction>(found - actions.begin());
  };
  command.add_option_function<std::string>("ACTION", take, join(actions) + "; stats by default");
}

void add_cache_size(CLI::App& command, Invocation& invocation) {
  const auto take = [&invocation](const std::string& text) {
    invocation.cache_bytes = parse_size(text);
    if (!invocation.cache_bytes) reject({}, "--max-cache-size takes a size such as 500MiB, not '{}'", text);
  };
  command.add_option_function<std::string>("--max-cache-size", take, "The cache on disk; KILN_CACHE_SIZE, or 10GiB")
      ->type_name("SIZE")
      ->group("Limits");
}

}  // namespace

Invocation parse_command_line(std::vector<std::string> words) {
  Invocation invocation;
  CLI::App app("Kiln compiles CUDA kernels at run time, checks them against a reference, and times them.", "kiln");
  app.set_version_flag("--version", "kiln " KILN_VERSION);
  app.option_defaults()->take_last();
  app.require_subcommand(0, 1);
  std::vector<std::string> names;
  const auto add = [&](const char* name, const char* help) -> CLI::App& {
    CLI::App& command = *app.add_subcommand(names.emplace_back(name), help);
    command.add_flag("--json")->description("Print one JSON object, on failure too");
    return command;
  };
  app.add_flag("--json")->group("");
  add_run(add("run", "Specialise, compile or reuse, launch, check and time"), invocation);
  add_check(add("check", "Try many shapes and values, and shrink a failure"), invocation);
  add_compile(add("compile", "Compile only; needs no GPU"), invocation.request);
  add_bench(add("bench", "Check and time every case and variant beside the baseline"), invocation);
  add_tune(add("tune", "Search the variants and their `tune` values, and remember the best"), invocation);
  add_profile(add("profile", "Time each step, read its counters, and name the bottleneck"), invocation);
  for (const std::string& name : names) add_server(*app.get_subcommand(name), invocation);
  for (const char* name : {"check", "bench", "tune"}) add_queue(*app.get_subcommand(name), invocation);
  add_serve(add("serve", "Answer requests over HTTP, with warm workers"), invocation);
  add_mcp(add("mcp", "Offer tools to a coding agent, on standard input and output"), invocation);
  add_worker(add("worker", "Take jobs from a Redis queue"), invocation);
  add_bundle(add("bundle", "Compile many shapes into one file that runs with no NVRTC"), invocation.request);
  add_cache(add("cache", "Look into the cache of kernels, or trim it"), invocation);
  for (const std::string& name : names) add_cache_size(*app.get_subcommand(name), invocation);
  add_new(add("new", "Write a spec to start from"), invocation);
  add("doctor", "Say what this machine lacks, and how to get it");
  add("list", "Describe the bundled problems, or one spec").add_option("SPEC", invocation.request.spec, "A spec");
  add("devices", "List the devices that can run kernels");

  if (!words.empty() && !words[0].starts_with('-') && std::ranges::count(names, words[0]) == 0) {
    reject({}, "unknown command '{}'{}", words[0], suggestion(words[0], names));
  }
  try {
    std::ranges::reverse(words);
    app.parse(words);
  } catch (const CLI::CallForVersion& version) {
    return {.help = std::string(version.what()) + "\n"};
  } catch (const CLI::Success&) {
    return {.help = app.help()};
  } catch (const CLI::ParseError& error) {
    reject({}, "{}; see --help", error.what());
  }
  if (app.get_subcommands().empty()) reject({}, "name a command: {}; see --help", join(names));
  invocation.command = app.get_subcommands().front()->get_name();
  return invocation;
}

}  // namespace kiln
