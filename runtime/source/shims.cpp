#include "source/shims.hpp"

#include <algorithm>
#include <set>
#include <unordered_set>

#include "base/text.hpp"
#include "base/tokens.hpp"
#include "os/embedded.hpp"
#include "source/includes.hpp"
#include "tensor/dtype.hpp"

namespace kiln {
namespace {

constexpr std::string_view shim_folder = "runtime/source/shims/nvrtc";

bool is_among(std::string_view name, std::string_view spaced_names) {
  return std::ranges::count(split(spaced_names, ' '), name) > 0;
}

std::optional<std::string> shim_text(const std::string& name) {
  const std::vector<EmbeddedFile> files = embedded_under(shim_folder);
  if (const EmbeddedFile* file = find_named(files, name)) return std::string(file->text);
  if (name.starts_with("kiln_torch")) {
    const std::vector<EmbeddedFile> torch = embedded_under("runtime/source/shims/torch");
    if (const EmbeddedFile* file = find_named(torch, name)) return std::string(file->text);
  }
  if (name == "cfloat" || name == "climits") return kiln::format("#include <{}.h>\n", name.substr(1));
  if (name == "cudaTypedefs.h") return "#include <cuda.h>\n";
  if (name == "inttypes.h" || name == "cinttypes") return "#include <cstdint>\n";
  if (is_among(name, "cstdio cstdlib cstring cstddef")) return "#include <kiln_libc.h>\n";
  // What device code can use of these is built in.
  if (is_among(name,
               "assert.h cassert stdio.h stdlib.h string.h stddef.h stdbool.h initializer_list new "
               "cuda_runtime.h cuda_runtime_api.h device_launch_parameters.h device_functions.h")) {
    return "\n";
  }
  // Complete but slow to parse, so libcu++ is reached only through these.
  if (is_among(name, "type_traits utility array tuple functional concepts bit complex numeric optional span")) {
    return kiln::format("#pragma once\n#include <cuda/std/{}>\nnamespace std {{ using namespace ::cuda::std; }}\n",
                        name);
  }
  return std::nullopt;
}

/// Whether `word`, a view into `text`, is where the text declares that name.
bool is_declaration(std::string_view text, std::string_view word) {
  const size_t at = word.data() - text.data();
  const std::string_view line = text.substr(0, at).substr(text.rfind('\n', at) + 1);
  const std::string_view before = trim(line);
  const std::string_view after = trim(text.substr(at + word.size(), 16));
  return before.ends_with("define") || (after.starts_with('=') && !after.starts_with("==") && word != "uint") ||
         before.ends_with("using") || (contains(line, "typedef") && after.starts_with(';'));
}

/// The shims' one-line typedefs and macros, by the name that each declares.
std::vector<Named<std::string>> one_line_declarations() {
  std::vector<Named<std::string>> declarations;
  for (const EmbeddedFile& file : embedded_under(shim_folder)) {
    if (!file.name.ends_with(".h") || file.name == "cuda.h") continue;
    for (const std::string_view line : split(file.text, '\n')) {
      if (!line.starts_with("typedef ") && !line.starts_with("#define ")) continue;
      const std::string name(line.starts_with('#') ? identifiers(line)[1] : identifiers(line).back());
      declarations.push_back({name, kiln::format("#ifndef {}\n{}\n#endif\n", name, line)});
    }
  }
  return declarations;
}

/// Each name that needs no include under nvcc, and the line that declares it here.
std::vector<Named<std::string>> implicit_names() {
  std::vector<Named<std::string>> names;
  for (const DTypeInfo& info : dtype_table()) {
    if (info.cpp_header.empty()) continue;
    const std::string include = kiln::format("#include <{}>\n", info.cpp_header);
    names.push_back({std::string(info.cpp_type), include});
    for (const char* lanes : {"2", "4"})
      names.push_back({replace_all(std::string(info.cpp_vector), "#", lanes), include});
  }
  for (const auto& [name, instruction] : {std::pair{"cudaGridDependencySynchronize", "wait"},
                                          {"cudaTriggerProgrammaticLaunchCompletion", "launch_dependents"}}) {
    names.push_back(
        {name, kiln::format("#ifdef __CUDACC_RTC__\n"
                            "#define {0}() [] {{ asm volatile(\"griddepcontrol.{1};\" ::: \"memory\"); }}()\n#endif\n",
                            name, instruction)});
  }
  std::ranges::move(one_line_declarations(), std::back_inserter(names));
  return names;
}

}  // namespace

SystemHeaders nvrtc_headers(std::vector<std::string> names) {
  SystemHeaders headers;
  std::set<std::string> seen;
  for (size_t i = 0; i < names.size(); ++i) {
    const std::string name = names[i];
    if (!seen.insert(name).second) continue;
    if (auto text = shim_text(name)) {
      for (const Include& include : find_includes(*text)) names.emplace_back(include.name);
      headers.shims.push_back({name, std::move(*text)});
    } else {
      headers.from_toolkit.push_back(name);
    }
  }
  return headers;
}

std::string torch_for_kernels(const std::vector<std::string_view>& texts) {
  std::set<std::string_view> words;
  bool is_wanted = false;
  for (const std::string_view text : texts) {
    for (const std::string_view word : identifiers(text)) {
      const bool names_space = (word == "at" || word == "c10" || word == "torch") &&
                               text.substr(word.end() - text.begin()).starts_with("::");
      is_wanted = is_wanted || names_space || word.starts_with("C10_") || word.starts_with("CUDA_KERNEL_") ||
                  word.starts_with("gpuAtomic");
      is_wanted = is_wanted || (word == "scalar_t" && (contains(texts[0], "half") || contains(texts[0], "bfloat")));
      words.insert(word);
    }
  }
  if (!is_wanted) return "";
  const auto mentions = [&](std::string_view torch_name, std::string_view cuda_name) {
    return std::ranges::any_of(
        words, [&](std::string_view word) { return word.starts_with(torch_name) || contains(word, cuda_name); });
  };
  std::string lines;
  if (mentions("Half", "half")) lines += "#include <cuda_fp16.h>\n";
  if (mentions("BFloat16", "bfloat16")) lines += "#include <cuda_bf16.h>\n";
  if (mentions("Float8", "fp8")) lines += "#include <cuda_fp8.h>\n";
  return lines + "#include <kiln_torch.h>\n";
}

std::string implicit_declarations(const std::vector<std::string_view>& texts) {
  static const std::vector<Named<std::string>> declarations = implicit_names();
  std::unordered_set<std::string_view> wanted;
  for (const auto& declaration : declarations) wanted.insert(declaration.name);

  std::set<std::string_view> used;
  std::set<std::string_view> declared;
  for (const std::string_view text : texts) {
    for (const std::string_view word : identifiers(text)) {
      if (wanted.contains(word)) (is_declaration(text, word) ? declared : used).insert(word);
    }
  }
  const auto needed = [&](std::string_view name) { return used.contains(name) && !declared.contains(name); };

  std::string lines;
  for (const auto& [name, declaration] : declarations) {
    if (needed(name) && !contains(lines, declaration)) lines += declaration;
  }
  return lines;
}

}  // namespace kiln
