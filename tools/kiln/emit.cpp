#include <cstdio>
#include "base/text.hpp"
#include "base/tokens.hpp"
#include "job_flags.hpp"

namespace kiln {

std::vector<std::string> write_emitted(std::vector<KernelReport>& kernels, const std::string& form,
                                       const std::string& folder) {
  std::vector<std::string> paths;
  for (KernelReport& kernel : kernels) {
    const std::string name =
        kiln::format("{}_{}.{}", paths.size(), identifiers(kernel.name).at(0), form == "source" ? "cu" : form);
    write_file(paths.emplace_back(path_in(folder, name)), {std::exchange(kernel.emitted, {})});
  }
  return paths;
}

int print_emitted(const std::vector<KernelReport>& kernels, const std::string& form, const std::string& summary,
                  const Console& console) {
  if (form == "cubin" && (kernels.size() != 1 || console.is_terminal())) {
    reject({}, "a cubin is binary, and this variant has {}: give --output-dir, or redirect a single one to a file",
           count_of(std::ssize(kernels), "kernel"));
  }
  std::fputs(summary.c_str(), stderr);
  for (const KernelReport& kernel : kernels) console.write(kernel.emitted);
  return 0;
}

}  // namespace kiln
