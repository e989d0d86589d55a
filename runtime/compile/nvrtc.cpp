#include "compile/nvrtc.hpp"

#include <nvrtc.h>
#include <unistd.h>

#include <algorithm>

#include "base/hash.hpp"
#include "base/pack.hpp"
#include "base/text.hpp"
#include "compile/diagnostics.hpp"
#include "compile/flags.hpp"
#include "compile/predefined.hpp"
#include "compile/probe.hpp"
#include "source/shims.hpp"
#include "spec/target.hpp"

namespace kiln {

struct Nvrtc::Api {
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
  KILN_IMPORT(nvrtcGetLTOIRSize);
  KILN_IMPORT(nvrtcGetLTOIR);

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

constexpr size_t most_precompiled = 3;
/// CuTe needs more than the default. Only what is used takes memory.
constexpr size_t precompiled_heap_bytes = size_t{1} << 30;

}  // namespace

Nvrtc::Nvrtc(const Toolkit& toolkit, bool precompiles)
    : api_(new Api{SharedLibrary(toolkit.library("nvrtc-builtins")), SharedLibrary(toolkit.library("nvrtc"))}),
      include_folders_(toolkit.include_folders) {
  int major = 0;
  int minor = 0;
  api_->check(api_->nvrtcVersion(&major, &minor));
  version_ = major * 100 + minor;
  precompiles_ = precompiles && version_ >= 1208;
}

Nvrtc::~Nvrtc() = default;

std::vector<std::string> Nvrtc::options_for(const TranslationOrder& order, bool has_host_code) const {
  std::vector<std::string> options = order.job.options;
  std::erase_if(options, [&](const std::string& option) {
    return is_about_linking(option) || (has_host_code && is_default_device(option));
  });
  options.push_back("--gpu-architecture=" + order.job.arch);
  if (std::ranges::none_of(options, is_standard)) options.emplace_back("--std=c++17");
  // What is left of host code is constexpr, or only declared.
  if (has_host_code) options.emplace_back("-default-device");
  if (order.form != CodeForm::whole) options.emplace_back("-rdc=true");
  options.emplace_back(order.form == CodeForm::lto ? "-dlto" : "--ptxas-options=-v");
  const auto has_int128 = [](const SourceFile& file) { return contains(file.text, "int128"); };
  if (std::ranges::any_of(order.job.files, has_int128) &&
      std::ranges::none_of(options, [](auto& option) { return contains(option, "device-int128"); })) {
    options.emplace_back("--device-int128");
  }
  // NVRTC's own cache starts the driver and drops the register counts.
  if (version_ >= 1209) options.emplace_back("--no-cache");
  for (const std::string& folder : include_folders_) options.push_back("-I" + folder);
  return without_repeats(options);
}

std::string Nvrtc::precompiled_option(const std::string& key, const std::string& folder) {
  const auto found = std::ranges::find(precompiled_, key, &Precompiled::key);
  // Older libraries lack this function, so it is no import of the Api.
  if (precompiled_.empty()) api_->library.function<nvrtcResult(size_t)>("nvrtcSetPCHHeapSize")(precompiled_heap_bytes);
  if (found == precompiled_.end()) return "--create-pch=" + path_in(folder, key);
  std::rotate(found, found + 1, precompiled_.end());
  return kiln::format("--use-pch=/proc/self/fd/{}", precompiled_.back().file.get());
}

void Nvrtc::keep_precompiled(const std::string& key, const std::string& folder) {
  if (key.empty() || !file_exists(path_in(folder, key))) return;
  if (precompiled_.size() == most_precompiled) precompiled_.erase(precompiled_.begin());
  precompiled_.push_back({key, memory_file(read_file(path_in(folder, key)))});
  unlink(path_in(folder, key).c_str());
}

Translation Nvrtc::translate_once(const TranslationOrder& order, const DeviceSource& source,
                                  const std::string& folder) {
  const Api& api = *api_;
  const CompileJob& job = order.job;
  std::vector<std::string> options = options_for(order, source.has_host_code());
  auto [slow_headers, main] = source.text(precompiles_ && !folder.empty());
  auto [headers, toolkit_headers] = nvrtc_headers(job.system_headers);
  std::ranges::copy_if(job.files, std::back_inserter(headers),
                       [&](const SourceFile& file) { return file.name != order.main; });
  // A tenth of a small kernel's compile goes on declarations that few kernels use.
  if (toolkit_headers.empty() && order.form == CodeForm::whole && !may_use_runtime_api(main) &&
      !may_use_runtime_api(slow_headers + macro_directives(options)) &&
      std::ranges::none_of(headers, may_use_runtime_api, &SourceFile::text)) {
    options.emplace_back("--minimal");
  }
  std::string key;
  if (!slow_headers.empty()) {
    // NVRTC does not notice that a header has changed, so the key is all that it was made from.
    key = to_hex(bytes_of(sha256(pack(slow_headers, options))));
    options.insert(options.end(), {precompiled_option(key, folder), "--pch-messages=false"});
    headers.push_back({key, std::move(slow_headers)});
    main = kiln::format("#include <{}>\n#pragma nv_hdrstop\n{}", key, main);
  }
  const std::vector<std::string> names = order.has_kernel() ? probe_expressions(job) : std::vector<std::string>{};
  if (order.has_kernel()) main += probe_source(job);

  nvrtcProgram program = nullptr;
  api.check(api.nvrtcCreateProgram(&program, main.c_str(), order.main.c_str(), static_cast<int>(headers.size()),
                                   c_strings(headers, &SourceFile::text).data(),
                                   c_strings(headers, &SourceFile::name).data()));
  const Handle<nvrtcProgram*> owner(&program, api.nvrtcDestroyProgram);
  for (const std::string& name : names) api.check(api.nvrtcAddNameExpression(program, name.c_str()));
  const nvrtcResult result =
      api.nvrtcCompileProgram(program, static_cast<int>(options.size()), c_strings(options, std::identity{}).data());
  keep_precompiled(key, folder);

  // The errors of ptxas come after a zero byte.
  Translation translation{.log = api.fetch(program, api.nvrtcGetProgramLogSize, api.nvrtcGetProgramLog)};
  std::erase(translation.log, '\0');
  if (result == NVRTC_ERROR_INVALID_OPTION) {
    api.require_arch(job.arch);
    reject({}, "{}", trim(translation.log));
  }
  // The front end and ptxas report a failed allocation as if the source were at fault.
  if (result == NVRTC_ERROR_OUT_OF_MEMORY || contains(translation.log, "catastrophic error: out of memory") ||
      contains(translation.log, "fatal   : Memory allocation failure")) {
    throw std::bad_alloc();
  }
  if (result == NVRTC_ERROR_COMPILATION) return translation;
  api.check(result);

  translation.code = order.form == CodeForm::lto ? api.fetch(program, api.nvrtcGetLTOIRSize, api.nvrtcGetLTOIR)
                                                 : api.fetch(program, api.nvrtcGetCUBINSize, api.nvrtcGetCUBIN);
  if (translation.code.empty()) reject({}, "these options produce no machine code");
  if (order.form != CodeForm::lto)
    translation.ptx = up_to_zero(api.fetch(program, api.nvrtcGetPTXSize, api.nvrtcGetPTX));
  for (const std::string& name : names) translation.mangled.push_back(api.lowered(program, name));
  return translation;
}

Translation Nvrtc::translate(const TranslationOrder& order, const std::string& folder) {
  const CompileJob& job = order.job;
  DeviceSource source({job.files, order.main, predefined_macros(job.arch, options_for(order, false), version_)},
                      {.roots = order.has_kernel() ? job.name + " " + join(job.symbols, " ") : "",
                       .unmarked_is_device = std::ranges::any_of(job.options, is_default_device),
                       .is_linked = !job.linked_sources.empty() || !job.libraries.empty()});
  std::string earlier_log;
  for (;;) {
    Translation translation = translate_once(order, source, folder);
    const std::vector<CompilerMessage> errors = errors_in(translation.log);
    if (!translation.code.empty() || errors.empty()) return translation;
    if (source.revise(errors)) {
      earlier_log = std::move(translation.log);
      continue;
    }
    // A declaration that was let go for its error has turned out to be needed, so that error is the cause.
    if (source.needs_what_went(errors[0]) && !earlier_log.empty()) {
      return {.log = earlier_log, .may_need_nvcc = source.may_be_blameless(errors_in(earlier_log)[0])};
    }
    if (const auto better = source.explain(errors[0])) {
      translation.log = kiln::format("{}({}): error: {}\n", better->where.file, better->where.line, better->text);
    } else {
      translation.may_need_nvcc = source.may_be_blameless(errors[0]);
    }
    return translation;
  }
}

}  // namespace kiln
