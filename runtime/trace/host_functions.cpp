// Which of a source's functions are launchers, and what their parameters are called.
#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "source/declarations.hpp"
#include "trace/host_part.hpp"

namespace kiln {
namespace {

Named<std::string> read_host_parameter(Tokens parameter) {
  const auto [place, is_named] = find_parameter_name(parameter);
  Named<std::string> read{is_named ? std::string(parameter[place]) : ""};
  const auto equals = std::ranges::find(parameter, "=");
  if (equals < parameter.end() - 1) read.value.assign(equals[1].begin(), parameter.back().end());
  return read;
}

/// The words that each function and macro is made of.
using WordsByName = std::map<std::string_view, std::set<std::string_view>>;

std::set<std::string_view> reached_from(std::string_view name, const WordsByName& words) {
  std::set<std::string_view> reached;
  for (std::vector<std::string_view> pending{name}; !pending.empty();) {
    const auto found = words.find(pending.back());
    pending.pop_back();
    if (found == words.end()) continue;
    for (const std::string_view word : found->second) {
      if (reached.insert(word).second) pending.push_back(word);
    }
  }
  return reached;
}

bool is_plain_host_function(const Declaration& declaration) {
  const Tokens head(declaration.tokens.data(), declaration.parameters.data());
  const auto name = std::ranges::find(head, declaration.names[0]);
  const auto is_special = [](std::string_view word) {
    return word == "template" || word == "operator" || word == "__device__" || word == "main";
  };
  // Before the name of a macro such as PYBIND11_MODULE there is no type, and before a method's is its class.
  return name != head.begin() && name[-1] != "::" && std::ranges::none_of(head, is_special);
}

void note_kernel(const Declaration& kernel, Overloads& kernels) {
  std::vector<std::string> parameters;
  for (const Tokens parameter : split_at_commas(kernel.parameters)) {
    parameters.push_back(join({parameter.begin(), parameter.end()}, " "));
  }
  kernels.push_back({std::string(kernel.name()), std::move(parameters)});
}

/// A definition in each branch of an #if is no overload.
Overloads only_overloads(const Overloads& kernels) {
  Overloads overloads;
  std::ranges::copy_if(kernels, std::back_inserter(overloads), [&](const auto& kernel) {
    return std::ranges::any_of(kernels,
                               [&](auto& other) { return other.name == kernel.name && other.value != kernel.value; });
  });
  return overloads;
}

}  // namespace

void outline_host_part(HostPart& part) {
  WordsByName words;
  std::vector<std::string_view> plain_names;
  Overloads kernels;
  for (const SourceFile& file : part.files) {
    const std::vector<std::string_view> tokens = tokenise(file.text);
    const auto place_of = [&](std::string_view token) {
      return part.locate(file.name, 1 + lines_before(token, file.text));
    };
    for (const std::string_view token : tokens) {
      part.has_exports = part.has_exports || token == "PYBIND11_MODULE" || token.starts_with("TORCH_LIBRARY");
      const auto macro = token.starts_with("#define") ? tokenise_directive(token) : std::vector<std::string_view>{};
      if (macro.size() > 2) words[macro[1]].insert(macro.begin() + 2, macro.end());
    }
    for (const Declaration& found : find_declarations(tokens).value_or(std::vector<Declaration>{})) {
      if (!found.body || found.names.empty()) continue;
      words[found.names[0]].insert(found.body->begin(), found.body->end());
      if (found.kind == Declaration::Kind::function && has_token(*found.body, "KILN_KERNEL_BODY")) {
        if (!found.is_specialisation) note_kernel(found, kernels);
        continue;
      }
      const std::optional<Location> where = place_of(found.names[0]);
      if (found.kind != Declaration::Kind::function || !where || !is_plain_host_function(found)) continue;
      HostFunction function{found.space + std::string(found.names[0]), *where,
                            place_of(found.tokens.back()).value_or(*where).line};
      for (const Tokens parameter : split_at_commas(found.parameters)) {
        if (!parameter.empty()) function.parameters.push_back(read_host_parameter(parameter));
      }
      function.file = &file - part.files.data();
      function.end = found.tokens.back().end() - file.text.data();
      part.functions.push_back(std::move(function));
      plain_names.push_back(found.names[0]);
    }
  }
  part.overloaded_kernels = only_overloads(kernels);
  const auto launches = [](std::string_view word) {
    return word == "kiln_launcher" || word.starts_with("cudaLaunch") ||
           (word.starts_with("cublas") && contains(word, "emm"));
  };
  for (size_t i = 0; i < plain_names.size(); ++i) {
    const std::set<std::string_view> reached = reached_from(plain_names[i], words);
    part.functions[i].launches = std::ranges::any_of(reached, launches);
    for (size_t other = 0; other < plain_names.size(); ++other) {
      if (plain_names[other] != plain_names[i] && reached.contains(plain_names[other]))
        part.functions[other].is_called = true;
    }
  }
}

}  // namespace kiln
