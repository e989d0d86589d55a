// Runs the `kiln` program as a user does.
#pragma once

#include <map>

#include "os/process.hpp"
#include "support/checks.hpp"
#include "tensor/array.hpp"

namespace kiln::test {

struct Outcome {
  int code = 0;
  std::string output;
  std::string errors;
  std::map<std::string, std::string> fields;  ///< the JSON's leaves, by path: "kernels/0/cache"

  /// Empty if the field is absent.
  [[nodiscard]] std::string operator[](const std::string& path) const;
  [[nodiscard]] double number(const std::string& path) const;
  /// The kinds of the findings under `prefix`, each with a space on both sides.
  [[nodiscard]] std::string findings(const std::string& prefix = "") const;
  /// "ok", or "status: file:line: message" with the file's base name.
  [[nodiscard]] std::string verdict() const;
};

/// The outcome of a program that printed this.
Outcome read_outcome(std::string output, int code = 0, std::string errors = "");

/// A folder to run in.
class Sandbox {
 public:
  explicit Sandbox(std::string device = "host") : device_(std::move(device)) {}

  [[nodiscard]] std::string path(const std::string& name) const { return folder_ / name; }
  void write(const std::string& name, std::string_view text) const { write_file(path(name), {text}); }
  void save(const std::string& name, DType dtype, const Shape& shape, const std::vector<double>& values) const;
  [[nodiscard]] Array load(const std::string& name) const;

  /// Arguments are separated by spaces, and one that starts with '@' is a path in the source tree.
  [[nodiscard]] Outcome kiln(const std::string& arguments) const;
  /// A bash script, with `kiln` on its PATH.
  [[nodiscard]] Outcome shell(const std::string& script) const;
  /// A command with `--json`, on this sandbox's device.
  [[nodiscard]] Outcome ask(const std::string& command, const std::string& arguments) const;
  /// `kiln run --json` on this sandbox's device.
  [[nodiscard]] Outcome run(const std::string& arguments) const { return ask("run", arguments); }
  /// The same for a spec that is given as text, saved as spec.yaml.
  [[nodiscard]] Outcome run_spec(std::string_view yaml, const std::string& arguments = "") const;

  /// How this sandbox runs these words.
  [[nodiscard]] Command command(const std::vector<std::string>& words) const;
  /// The program's path, and its arguments as `kiln` takes them.
  [[nodiscard]] static std::vector<std::string> kiln_words(const std::string& arguments);
  [[nodiscard]] const std::string& device() const { return device_; }

  /// From here on, runs do not share the cache of the other tests.
  void use_own_cache() { variables.push_back("KILN_CACHE_DIR=" + path("cache")); }

  std::vector<std::string> variables;
  std::vector<std::string> launcher;  ///< words to put before the program

 private:
  [[nodiscard]] Outcome start(const std::vector<std::string>& words) const;

  std::string device_;
  ScratchFolder folder_;
};

/// A spec whose problem is out = 2 x over N = 256 floats, with a kernel `k` of this body. The body starts on line 14.
std::string doubling_spec(std::string_view body, std::string_view step_keys = "grid: [2], block: [128]",
                          std::string_view before_kernel = "");

}  // namespace kiln::test
