#include "compile/nvrtc.hpp"

#include <nvrtc.h>

#include <algorithm>

#include "base/text.hpp"
#include "compile/probe.hpp"
#include "compile/resources.hpp"
#include "source/shims.hpp"
#include "spec/target.hpp"

namespace kiln {

struct NvrtcCompiler::Api {
  // NVRTC opens this by name, which fails for a toolkit outside the loader's path unless it is already loaded.
  SharedLibrary builtins;
  SharedLibrary library;
  KILN_IMPORT(nvrtcVersion);
  KILN_IMPORT(nvrtcGetNumSupportedArchs);
  KILN_IMPORT(nvrtcGetSupportedArchs);
  KILN_IMPORT(nvrtcGetErrorString);
  KILN_IMPORT(nvrtcCreateProgram);
  KILN_IMPORT(nvrtcDestroyProgram);
  KILN_IMPORT(nvrtcAddNameExpression);
  KILN_IMPORT(nvrtcCompileProgram);
  KILN_IMPORT(nvrtcGetLoweredName);
  KILN_IMPORT(nvrtcGetProgramLogSize);
  KILN_IMPORT(nvrtcGetProgramLog);
  KILN_IMPORT(nvrtcGetPTXSize);
  KILN_IMPORT(nvrtcGetPTX);
  KILN_IMPORT(nvrtcGetCUBINSize);
  KILN_IMPORT(nvrtcGetCUBIN);

  void check(nvrtcResult result) const {
    if (result != NVRTC_SUCCESS) fail(Status::environment_error, {}, "NVRTC failed: {}", nvrtcGetErrorString(result));
  }

  void require_arch(const std::string& name) const {
    int count = 0;
    check(nvrtcGetNumSupportedArchs(&count));
    std::vector<int> known(count);
    check(nvrtcGetSupportedArchs(known.data()));
    const int arch = nominal_target(name).arch;
    if (std::ranges::count(known, arch) > 0) return;
    fail(Status::environment_error, {},
         "this toolkit's NVRTC builds for sm_{} to sm_{}, and not for {}; that GPU needs {} (set KILN_CUDA_HOME)",
         known.front(), known.back(), name, arch < known.front() ? "a CUDA 12 toolkit" : "a newer toolkit");
  }

  [[nodiscard]] std::string fetch(nvrtcProgram program, decltype(nvrtcGetPTXSize) get_size,
                                  decltype(nvrtcGetPTX) get) const {
    size_t size = 0;
    check(get_size(program, &size));
    std::string bytes(size, '\0');
    if (size > 0) check(get(program, bytes.data()));
    return bytes;
  }

  [[nodiscard]] std::string lowered(nvrtcProgram program, const std::string& expression) const {
    const char* name = nullptr;
    check(nvrtcGetLoweredName(program, expression.c_str(), &name));
    return name;
  }
};

namespace {

template <class Items, class Member>
std::vector<const char*> c_strings(const Items& items, Member member) {
  std::vector<const char*> pointers;
  pointers.reserve(items.size());
  for (const auto& item : items) pointers.push_back(std::invoke(member, item).c_str());
  return pointers;
}

std::string up_to_zero(const std::string& text) { return text.substr(0, text.find('\0')); }

}  // namespace

NvrtcCompiler::NvrtcCompiler(const Toolkit& toolkit)
    : api_(new Api{SharedLibrary(toolkit.library("nvrtc-builtins")), SharedLibrary(toolkit.library("nvrtc"))}),
      include_folders_(toolkit.include_folders) {
  int major = 0;
  int minor = 0;
  api_->check(api_->nvrtcVersion(&major, &minor));
  version_ = major * 100 + minor;
}

NvrtcCompiler::~NvrtcCompiler() = default;

std::vector<std::string> NvrtcCompiler::options_for(const CompileJob& job) const {
  std::vector<std::string> options = job.options;
  const auto unless_given = [&](std::string_view brief, std::string_view full, std::string_view value) {
    const auto sets_it = [&](const std::string& option) {
      return option.starts_with(brief) || option.starts_with(full);
    };
    if (std::ranges::none_of(job.options, sets_it)) options.push_back(kiln::format("{}={}", full, value));
  };
  unless_given("-arch", "--gpu-architecture", job.arch);
  unless_given("-std", "--std", "c++17");
  options.emplace_back("--ptxas-options=-v");
  // NVRTC's own cache starts the driver and drops the register counts.
  if (version_ >= 1209) options.emplace_back("--no-cache");
  for (const std::string& folder : include_folders_) options.push_back("-I" + folder);
  return options;
}

CompileOutcome NvrtcCompiler::compile(const CompileJob& job, const Limits& limits) {
  const Api& api = *api_;
  std::vector<SourceFile> headers = nvrtc_headers(job.system_headers).shims;
  headers.insert(headers.end(), job.files.begin() + 1, job.files.end());
  const std::string main = job.files[0].text + probe_source(job);

  nvrtcProgram program = nullptr;
  api.check(api.nvrtcCreateProgram(&program, main.c_str(), job.files[0].name.c_str(), static_cast<int>(headers.size()),
                                   c_strings(headers, &SourceFile::text).data(),
                                   c_strings(headers, &SourceFile::name).data()));
  const Handle<nvrtcProgram*> owner(&program, api.nvrtcDestroyProgram);

  const std::vector<std::string> names = probe_expressions(job);
  for (const std::string& name : names) api.check(api.nvrtcAddNameExpression(program, name.c_str()));

  const std::vector<std::string> options = options_for(job);
  const nvrtcResult result =
      api.nvrtcCompileProgram(program, static_cast<int>(options.size()), c_strings(options, std::identity{}).data());
  // The errors of ptxas come after a zero byte.
  std::string log = api.fetch(program, api.nvrtcGetProgramLogSize, api.nvrtcGetProgramLog);
  std::erase(log, '\0');
  Binary binary{.log = log.substr(0, limits.log_bytes)};
  if (result == NVRTC_ERROR_INVALID_OPTION) {
    api.require_arch(job.arch);
    return {Status::invalid_input, std::string(trim(log))};
  }
  // The front end and ptxas report a failed allocation as if the source were at fault.
  if (result == NVRTC_ERROR_OUT_OF_MEMORY || contains(log, "catastrophic error: out of memory") ||
      contains(log, "fatal   : Memory allocation failure")) {
    throw std::bad_alloc();
  }
  if (result == NVRTC_ERROR_COMPILATION) return {.status = Status::compile_error, .binary = binary};
  api.check(result);

  binary.image = api.fetch(program, api.nvrtcGetCUBINSize, api.nvrtcGetCUBIN);
  if (binary.image.empty())
    reject({}, "these options produce no machine code; name a real architecture, such as sm_90");
  std::vector<std::string> mangled;
  for (const std::string& name : names) mangled.push_back(api.lowered(program, name));
  read_probe(job, mangled, binary);
  const std::string ptx = up_to_zero(api.fetch(program, api.nvrtcGetPTXSize, api.nvrtcGetPTX));
  binary.resources = read_resources(binary.entry, log, ptx);
  if (job.keep_ptx) binary.ptx = ptx;
  return {.binary = std::move(binary)};
}

}  // namespace kiln
