#include "compile/predefined.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "compile/flags.hpp"
#include "spec/target.hpp"

namespace kiln {
namespace {

constexpr std::string_view fixed_macros =
    "__CUDACC__ __CUDACC_RTC__ __CUDANVVM__ __EDG__ __STDC__ __LP64__ __EXCEPTIONS __CUDA_RUNTIME_H__ "
    "__VECTOR_TYPES_H__ "
    "__DRIVER_TYPES_H__ __cpp_constexpr=201603 __cpp_if_constexpr=201606 __cpp_inline_variables=201606 "
    "__cpp_deduction_guides=201703 __cpp_fold_expressions=201603";

/// Each of these stands for itself, as a keyword would.
constexpr std::string_view keyword_macros =
    "__host__ __device__ __global__ __shared__ __constant__ __managed__ __forceinline__ __inline__ __noinline__ "
    "__align__ "
    "__launch_bounds__ __grid_constant__ __cluster_dims__ __has_include __has_builtin __has_attribute "
    "__has_cpp_attribute __has_feature NULL assert";

}  // namespace

std::string predefined_macros(const std::string& arch, const std::vector<std::string>& options, int nvrtc_version) {
  const auto standard = std::ranges::find_if(options, is_standard);
  const int number = nominal_target(arch).arch;
  std::vector<std::string> flags{
      kiln::format("-D__cplusplus=20{}03", standard != options.end() ? standard->substr(standard->size() - 2) : "17"),
      kiln::format("-D__CUDA_ARCH__={}0", number),
      kiln::format("-D__CUDA_ARCH_LIST__={}0", number),
      kiln::format("-D__CUDACC_VER_MAJOR__={}", nvrtc_version / 100),
      kiln::format("-D__CUDACC_VER_MINOR__={}", nvrtc_version % 100),
      kiln::format("-DCUDART_VERSION={}0", nvrtc_version)};
  if (arch.ends_with('a')) {
    flags.insert(flags.end(), {kiln::format("-D__CUDA_ARCH_FEAT_SM{}_ALL", number),
                               kiln::format("-D__CUDA_ARCH_SPECIFIC__={}0", number)});
  }
  if (arch.ends_with('a') || arch.ends_with('f'))
    flags.push_back(kiln::format("-D__CUDA_ARCH_FAMILY_SPECIFIC__={}0", number));
  if (std::ranges::any_of(options, asks_for_linking)) flags.emplace_back("-D__CUDACC_RDC__");
  for (const std::string_view macro : split(fixed_macros, ' ')) flags.push_back(kiln::format("-D{}", macro));
  for (const std::string_view name : split(keyword_macros, ' ')) flags.push_back(kiln::format("-D{0}={0}", name));
  return macro_directives(flags) + macro_directives(options);
}

}  // namespace kiln
