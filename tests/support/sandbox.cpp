#include "support/sandbox.hpp"

#include <nlohmann/json.hpp>

#include "tensor/element.hpp"
#include "tensor/npy.hpp"

namespace kiln::test {

std::string Outcome::operator[](const std::string& path) const {
  const auto found = fields.find(path);
  return found != fields.end() ? found->second : "";
}

double Outcome::number(const std::string& path) const {
  REQUIRE_MESSAGE(fields.contains(path), path, " is not in ", output);
  return std::stod(fields.at(path));
}

std::string Outcome::findings(const std::string& prefix) const {
  std::string kinds = " ";
  for (const auto& [path, value] : fields) {
    if (path.starts_with(prefix + "diagnosis/") && path.ends_with("/kind")) kinds += value + " ";
  }
  return kinds;
}

std::string Outcome::verdict() const {
  const Outcome& self = *this;
  if (!fields.contains("status")) return kiln::format("exit {} with no JSON: {}{}", code, output, errors);
  if (self["status"] == "ok") return code == 0 || code == 200 ? "ok" : kiln::format("exit {}", code);
  return kiln::format("{}: {}:{}: {}", self["status"], base_name(self["error/file"]), self["error/line"],
                      self["error/message"]);
}

Outcome read_outcome(std::string output, int code, std::string errors) {
  Outcome outcome{code, std::move(output), std::move(errors)};
  const auto json = nlohmann::json::parse(outcome.output, nullptr, false);
  if (!json.is_object()) return outcome;
  const nlohmann::json leaves = json.flatten();
  for (const auto& [path, value] : leaves.items()) {
    if (!value.is_null()) outcome.fields[path.substr(1)] = value.is_string() ? value.get<std::string>() : value.dump();
  }
  return outcome;
}

void Sandbox::save(const std::string& name, DType dtype, const Shape& shape, const std::vector<double>& values) const {
  const Array array(dtype, shape);
  REQUIRE(array.count() == std::ssize(values));
  encode(dtype, values.data(), array.count(), array.data());
  write_npy(path(name), array);
}

Array Sandbox::load(const std::string& name) const { return read_npy(path(name), {}); }

Command Sandbox::command(const std::vector<std::string>& words) const {
  const std::string build_folder = folder_of(this_program());
  Command command{.words = launcher, .variables = variables, .folder = folder_.path()};
  if (!environment("KILN_CACHE_DIR")) command.variables.push_back("KILN_CACHE_DIR=" + build_folder + "/test-cache");
  command.variables.push_back(kiln::format("PATH={}:{}", build_folder, environment("PATH").value_or("/usr/bin")));
  command.words.insert(command.words.end(), words.begin(), words.end());
  return command;
}

Outcome Sandbox::start(const std::vector<std::string>& words) const {
  const Finished finished = run_process(command(words), Deadline(300), SIZE_MAX);
  return read_outcome(finished.output, finished.code, finished.errors);
}

std::vector<std::string> Sandbox::kiln_words(const std::string& arguments) {
  std::vector<std::string> words{built_path("kiln")};
  for (const std::string_view word : split(arguments, ' ')) {
    if (!word.empty())
      words.push_back(word.starts_with("redis:") ? std::string(word)
                                                 : replace_all(std::string(word), "@", source_path("")));
  }
  return words;
}

Outcome Sandbox::kiln(const std::string& arguments) const { return start(kiln_words(arguments)); }

Outcome Sandbox::shell(const std::string& script) const { return start({"bash", "-euo", "pipefail", "-c", script}); }

Outcome Sandbox::ask(const std::string& command, const std::string& arguments) const {
  return kiln(kiln::format("{} --json --device {} {}", command, device_, arguments));
}

Outcome Sandbox::run_spec(std::string_view yaml, const std::string& arguments) const {
  write("spec.yaml", yaml);
  return run("spec.yaml " + arguments);
}

std::string doubling_spec(std::string_view body, std::string_view step_keys, std::string_view before_kernel) {
  return kiln::format(R"(dims: {{N: 256}}
inputs: {{x: [N]}}
outputs: {{out: [N]}}
reference: {{steps: [{{map: out(i), code: "return 2 * x(i);"}}]}}
variants:
  mine:
    steps:
      - <<: {{{}}}
        kernel: k
        args: [x, out, N]
        code: |
          /**/ {}
          __global__ void k(const float* x, float* out, int n) {{ const int i = blockIdx.x * blockDim.x + threadIdx.x;
            {}
          }}
)",
                      step_keys, before_kernel, replace_all(std::string(body), "\n", "\n            "));
}

}  // namespace kiln::test
