#include "source/shims.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "base/text.hpp"
#include "base/tokens.hpp"
#include "os/embedded.hpp"
#include "source/includes.hpp"

namespace kiln {
namespace {

constexpr std::string_view shim_folder = "runtime/source/shims/nvrtc";

/// Complete but slow to parse, so libcu++ is reached only through these.
constexpr std::string_view from_libcudacxx =
    "type_traits utility array tuple functional concepts bit complex numeric optional span ratio";

constexpr std::string_view host_headers =
    "iostream iomanip ios iosfwd ostream istream fstream sstream streambuf string string_view vector list forward_list "
    "deque queue stack map set unordered_map unordered_set bitset valarray memory memory_resource iterator random "
    "ranges "
    "chrono ctime thread mutex shared_mutex condition_variable future atomic any variant regex locale clocale codecvt "
    "charconv format filesystem stdexcept exception system_error typeinfo typeindex source_location execution cctype "
    "cwchar cerrno csignal csetjmp cfenv ctype.h wchar.h errno.h time.h signal.h setjmp.h fenv.h locale.h unistd.h "
    "strings.h memory.h malloc.h alloca.h fcntl.h dirent.h dlfcn.h getopt.h glob.h libgen.h pthread.h sched.h "
    "semaphore.h poll.h netdb.h execinfo.h cxxabi.h omp.h mpi.h immintrin.h xmmintrin.h emmintrin.h x86intrin.h "
    ""
    "cudaProfiler.h nvml.h nvrtc.h Python.h";
constexpr std::string_view host_header_prefixes =
    "sys/ arpa/ netinet/ bits/stdc++ GL/ GLES3/ EGL/ X11/ gtest/ torch/ ATen/ c10/ THC/ pybind11/ cublas cusolver "
    "cusparse cudnn cufft "
    "nccl "
    "cupti npp nvtx3/ nvToolsExt cuda_profiler_api cuda_gl_interop helper_cuda helper_functions helper_timer "
    "helper_string "
    "thrust/host_vector thrust/device_vector thrust/universal_vector cub/util_allocator";

/// The names in `std` that each header gives. One that ends in '*' is a prefix.
constexpr std::array<std::pair<std::string_view, std::string_view>, 11> standard_names{{
    {"algorithm", "min max clamp swap"},
    {"limits", "numeric_limits"},
    {"cstdint", "int8_t int16_t int32_t int64_t intptr_t uint*"},
    {"cstdlib", "size_t ptrdiff_t nullptr_t memcpy memset printf"},
    {"cmath",
     "abs fabs* fm* floor* ceil* round* trunc* rint* sqrt* cbrt* hypot* pow* exp* log* sin* cos* tan* asin* acos* "
     "atan* erf* isnan isinf isfinite copysign* ldexp* frexp*"},
    {"type_traits",
     "is_* enable_if* conditional* remove_* add_* decay* make_signed* make_unsigned* common_type* underlying_type* "
     "integral_constant bool_constant true_type false_type void_t conjunction* disjunction* negation* invoke_result*"},
    {"utility",
     "pair make_pair declval exchange index_sequence* integer_sequence make_index_sequence make_integer_sequence"},
    {"array", "array"},
    {"tuple", "tuple make_tuple tie"},
    {"bit", "bit_cast"},
    {"concepts", "same_as integral floating_point convertible_to"},
}};

/// Whether a name is in a list, or starts with an item that ends in '*'.
bool matches_item(std::string_view name, std::string_view spaced_items) {
  return std::ranges::any_of(split(spaced_items, ' '), [&](std::string_view item) {
    return item.ends_with('*') ? name.starts_with(item.substr(0, item.size() - 1)) : name == item;
  });
}

bool starts_with_item(std::string_view name, std::string_view spaced_items) {
  return std::ranges::any_of(split(spaced_items, ' '), [&](std::string_view item) { return name.starts_with(item); });
}

/// The shims' one-line typedefs and macros, by the name that each declares.
std::map<std::string_view, std::string> one_line_declarations() {
  std::map<std::string_view, std::string> declarations;
  for (const EmbeddedFile& file : embedded_under(shim_folder)) {
    if (!file.name.ends_with(".h") || file.name == "cuda.h") continue;
    for (const std::string_view line : split(file.text, '\n')) {
      if (!line.starts_with("typedef ") && !line.starts_with("#define ")) continue;
      const std::string_view name = line.starts_with('#') ? identifiers(line)[1] : identifiers(line).back();
      declarations[name] = kiln::format("#ifndef {}\n{}\n#endif\n", name, line);
    }
  }
  return declarations;
}

/// Whether the word at `at` is given a value there, as a local constant's name is.
bool is_initialised(Tokens words, size_t at) {
  return at + 2 < words.size() && words[at + 1] == "=" && words[at + 2] != "=" && words[at] != "uint";
}

bool names_torch(Tokens words, size_t at) {
  const std::string_view word = words[at];
  const bool is_space = (at + 1 < words.size() && words[at + 1] == "::") || (at > 0 && words[at - 1] == "namespace");
  return (is_space && (word == "at" || word == "c10" || word == "torch")) || word.starts_with("C10_") ||
         word.starts_with("CUDA_KERNEL_") || word.starts_with("gpuAtomic");
}

/// The header of the 8-bit or 16-bit type that a word is about, if any.
std::string_view narrow_header_of(std::string_view word, bool takes_short_names) {
  if (!word.starts_with("__") && !takes_short_names) return "";
  if (contains(word, "bfloat16") || word.starts_with("BFloat16")) return "cuda_bf16.h";
  if (contains(word, "fp8") || word.starts_with("Float8")) return "cuda_fp8.h";
  return contains(word, "half") || word == "Half" ? "cuda_fp16.h" : "";
}

}  // namespace

bool is_host_header(std::string_view name) {
  return name != "sys/types.h" && (matches_item(name, host_headers) || starts_with_item(name, host_header_prefixes));
}

bool is_template_library(std::string_view name) {
  return !is_host_header(name) &&
         (matches_item(name, from_libcudacxx) || starts_with_item(name, "cub/ thrust/ cuda/ cooperative_groups"));
}

bool is_toolkit_macro(std::string_view word) { return starts_with_item(word, "CUB_ THRUST_ _CCCL_ _LIBCUDACXX_ _CG_"); }

std::optional<std::string> shim_text(const std::string& name) {
  const std::vector<EmbeddedFile> files =
      embedded_under(name.starts_with("kiln_torch") ? "runtime/source/shims/torch" : shim_folder);
  if (const EmbeddedFile* file = find_named(files, name)) return std::string(file->text);
  if (name == "cfloat" || name == "climits") return kiln::format("#include <{}.h>\n", name.substr(1));
  if (name.starts_with("cub/device/")) return "#include <cub/cub.cuh>\n";
  if (name == "cudaTypedefs.h") return "#include <cuda.h>\n";
  if (name == "inttypes.h" || name == "cinttypes") return "#include <cstdint>\n";
  if (matches_item(name, "cstdio cstdlib cstring cstddef")) return "#include <kiln_libc.h>\n";
  // What device code can use of these is built in.
  if (matches_item(
          name,
          "assert.h cassert stdio.h stdlib.h string.h stddef.h stdbool.h stdarg.h cstdarg initializer_list new "
          "cuda_runtime.h cuda_runtime_api.h device_launch_parameters.h device_functions.h")) {
    return "\n";
  }
  if (matches_item(name, from_libcudacxx)) {
    return kiln::format("#pragma once\n#include <cuda/std/{}>\nnamespace std {{ using namespace ::cuda::std; }}\n",
                        name);
  }
  if (!is_host_header(name)) return std::nullopt;
  return "#include <algorithm>\n#include <cmath>\n#include <cstdint>\n#include <cstdlib>\n#include <limits>\n";
}

SystemHeaders nvrtc_headers(std::vector<std::string> names) {
  if (std::ranges::any_of(names, [](const std::string& name) { return name.starts_with("thrust/"); })) {
    // Thrust includes these although it runs on the device.
    for (const char* name : {"cmath", "complex", "sstream", "cfloat", "cstdint", "limits", "math.h"})
      names.emplace_back(name);
  }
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

std::vector<std::string_view> words_of(std::string_view text) {
  std::vector<std::string_view> words;
  for (const std::string_view token : tokenise(text)) {
    if (token.starts_with('#')) {
      std::ranges::copy(tokenise_directive(token), std::back_inserter(words));
    } else {
      words.push_back(token);
    }
  }
  return words;
}

bool may_use_runtime_api(std::string_view text) {
  static constexpr auto starts = std::to_array<std::string_view>(
      {"<<<", "cuda", "CU", "tex", "surf", "libraryProperty", "MAJOR_VERSION", "MINOR_VERSION", "PATCH_LEVEL", "__itex",
       "__isurf", "__nv_", "__NV_TEX", "__TEXTURE_", "__SURFACE_", "__CUDART_", "__CUDA_DEPRECATED"});
  return std::ranges::any_of(words_of(text), [](std::string_view word) {
    return word != "cuda_runtime" &&
           std::ranges::any_of(starts, [&](std::string_view start) { return word.starts_with(start); });
  });
}

std::string implicit_includes(const SourceWords& words) {
  const Tokens used = words.used;
  // A kernel for AT_DISPATCH expects its 16-bit types to mix with float.
  bool wants_torch =
      (contains(words.kernel, "half") || contains(words.kernel, "bfloat")) && has_token(used, "scalar_t");
  for (size_t at = 0; at < used.size(); ++at)
    wants_torch |= names_torch(used, at) && !words.declared.contains(used[at]);
  // PyTorch's and cuBLAS's headers bring `half`, which is otherwise free to be a variable's name.
  const auto is_library = [](std::string_view name) {
    return starts_with_item(name, "torch/ ATen/ c10/ cublas cudnn cusparse cusolver");
  };
  const bool takes_short_names = wants_torch || std::ranges::any_of(words.included, is_library);

  std::set<std::string_view> narrow;
  std::set<std::string_view> standard;
  for (size_t at = 0; at < used.size(); ++at) {
    if (used[at].size() < 3 || !is_word_character(used[at][0])) continue;
    if (!words.declared.contains(used[at])) narrow.insert(narrow_header_of(used[at], takes_short_names));
    if (at > 1 && used[at - 1] == "::" && used[at - 2] == "std" && (at < 4 || used[at - 4] != "cuda"))
      standard.insert(used[at]);
  }
  std::string lines;
  for (const std::string_view header : narrow) lines += header.empty() ? "" : kiln::format("#include <{}>\n", header);
  for (const auto& [header, names] : standard_names) {
    const auto gives = [items = names](std::string_view name) { return matches_item(name, items); };
    if (!words.included.contains(header) && std::ranges::any_of(standard, gives))
      lines += kiln::format("#include <{}>\n", header);
  }
  return wants_torch ? lines + "#include <kiln_torch.h>\n" : lines;
}

std::string implicit_declarations(const SourceWords& words) {
  static const std::map<std::string_view, std::string> declarations = one_line_declarations();
  std::set<std::string_view> wanted;
  std::set<std::string_view> declared = words.declared;
  for (size_t at = 0; at < words.used.size(); ++at) {
    if (declarations.contains(words.used[at]))
      (is_initialised(words.used, at) ? declared : wanted).insert(words.used[at]);
  }
  std::string lines;
  for (const std::string_view name : wanted) lines += declared.contains(name) ? "" : declarations.at(name);
  return lines;
}

}  // namespace kiln
