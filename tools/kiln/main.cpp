#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "compile/pool.hpp"
#include "service/workers/worker.hpp"
#include "subcommand.hpp"

namespace kiln {
namespace {

std::vector<SubcommandEntry> subcommands(const std::vector<std::string>& words) {
  const auto job = [&](const Job& blank, const char* help) {
    return SubcommandEntry{std::string(name_of(blank)), help, job_subcommand(blank, words)};
  };
  return {
      job(RunRequest{}, "Specialise, compile or reuse, launch, check and time"),
      job(CheckRequest{}, "Try many shapes and values, and shrink a failure"),
      job(CompileRequest{}, "Compile only; needs no GPU"),
      job(BenchRequest{}, "Check and time every case and variant beside the baseline"),
      job(TuneRequest{}, "Search the variants and their `tune` values, and remember the best"),
      job(ProfileRequest{}, "Time each step, read its counters, and name the bottleneck"),
      {"grade", "Check and time a folder of sources that are named after problems", grade_subcommand()},
      {"compare", "Say whether a saved report is faster or slower than another", compare_subcommand()},
      {"serve", "Answer requests over HTTP, with warm workers", serve_subcommand()},
      {"mcp", "Offer tools to a coding agent, on standard input and output", mcp_subcommand()},
      {"worker", "Take jobs from a Redis queue", worker_subcommand()},
      {"bundle", "Compile many shapes into one file that runs with no NVRTC", bundle_subcommand()},
      {"cache", "Look into the cache of kernels, or trim it", cache_subcommand()},
      {"new", "Write a spec to start from", new_subcommand()},
      {"doctor", "Say what this machine lacks, and how to get it", doctor_subcommand()},
      {"list", "Describe the bundled problems, or one spec", list_subcommand()},
      {"devices", "List the devices that can run kernels", devices_subcommand()},
  };
}

int run_program(const std::vector<std::string>& words) {
  if (!words.empty() && words[0] == compile_worker_command) serve_compiles(words.back() == confined_flag);
  if (!words.empty() && words[0] == evaluation_worker_command) serve_evaluations();
  // Found by hand, so that an error in the other flags is JSON too.
  const Console console(std::ranges::count(words, "--json") > 0);
  try {
    const std::vector<SubcommandEntry> entries = subcommands(words);
    Subcommand* chosen = parse_command_line(words, entries, console);
    return chosen != nullptr ? chosen->run(console) : 0;
  } catch (const Error& error) {
    return console.report(as_run(Answer{error}));
  }
}

}  // namespace
}  // namespace kiln

int main(int argc, char** argv) {
  int code = kiln::exit_code(kiln::Status::environment_error);
  // It would change the precision of cuBLAS and cuSOLVER, and so that of references and baselines.
  unsetenv("NVIDIA_TF32_OVERRIDE");  // NOLINT(concurrency-mt-unsafe): there is one thread so far
  try {
    code = kiln::run_program({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "kiln: %s\n", error.what());
  }
  std::fflush(nullptr);
  // NVIDIA's exit handlers would wait for a kernel that has overrun its time, even if another failure gave the code.
  if (code != 0) std::_Exit(code);
  return code;
}
