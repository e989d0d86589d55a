#include "source/host_parts.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <utility>

#include "base/text.hpp"
#include "base/tokens.hpp"
#include "source/declarations.hpp"

namespace kiln {
namespace {

using Words = std::set<std::string_view>;

constexpr std::array<std::string_view, 5> torch_spaces{"torch", "at", "c10", "py", "pybind11"};

/// The position of the first `torch::` or its like; the end if there is none.
size_t find_torch(Tokens tokens) {
  for (size_t at = 0; at + 1 < tokens.size(); ++at) {
    const bool names_space = tokens[at + 1] == "::" || (at > 0 && tokens[at - 1] == "namespace");
    if (names_space && has_token(torch_spaces, tokens[at])) return at;
  }
  return tokens.size();
}

/// Whether it names a part of PyTorch that only host code has.
bool needs_torch(Tokens tokens) {
  const size_t at = find_torch(tokens);
  if (at == tokens.size()) return false;
  const std::string_view name = tokens[std::min(at + 2, tokens.size() - 1)];
  const auto is_part = [&](std::string_view part) { return contains(name, part); };
  return std::ranges::none_of(split("Accessor PtrTraits Half Float16 Float8 _type ceil_div cuda", ' '), is_part) ||
         needs_torch(tokens.subspan(at + 1));
}

/// One declaration, and whether it stays.
struct Part {
  const SourceText* file;
  Declaration declaration;
  bool is_device = false;
  bool stays = false;
};

class HostCodeFilter {
 public:
  explicit HostCodeFilter(std::span<const SourceText> files) {
    for (const SourceText& file : files) {
      for (const std::string_view token : tokens_.emplace_back(tokenise(*file.text))) read_macro(token);
    }
    spread_device_marks();
    for (size_t i = 0; i < files.size(); ++i) {
      const auto declarations = find_declarations(tokens_[i]);
      if (!declarations) keep_all_used_by(tokens_[i]);
      for (const Declaration& declaration : declarations.value_or(std::vector<Declaration>{})) {
        parts_.push_back({&files[i], declaration, is_marked(declaration.tokens)});
      }
    }
    for (size_t i = 0; i < parts_.size(); ++i) {
      const Declaration& declaration = parts_[i].declaration;
      for (const std::string_view name : declaration.names) declaring_.emplace(name, i);
      if (!declaration.template_parameters.empty())
        templates_.insert(declaration.names.begin(), declaration.names.end());
    }
  }

  /// Without these a file is left as it is, so that no misreading can spoil plain device code.
  [[nodiscard]] bool has_host_parts() const {
    return std::ranges::any_of(parts_, [](const Part& part) {
      return (part.declaration.kind == Declaration::Kind::function && !part.is_device) ||
             needs_torch(part.declaration.tokens);
    });
  }

  void trace(Tokens roots) {
    for (const std::string_view word : roots) pending_.insert(pending_.end(), {{word, false}, {word, true}});
    for (Part& part : parts_) {
      const auto& [kind, tokens, names, space, templated, parameters, body] = part.declaration;
      // Nothing names an enumerator's type, an operator or a using-directive to use it.
      const bool nameless = names.empty() || names[0] == "operator" ||
                            (kind == Declaration::Kind::type && has_token(tokens, "enum")) ||
                            (tokens[0] == "using" && has_token(tokens, "namespace"));
      const bool stays =
          part.is_device || (nameless && (kind != Declaration::Kind::function || has_token(tokens, "constexpr")));
      if (stays && !needs_torch(tokens)) keep(part);
    }
    while (!pending_.empty()) {
      const Use use = pending_.back();
      pending_.pop_back();
      if ((use.is_call ? called_ : used_).insert(use.word).second) follow(use);
    }
  }

  void rewrite() const {
    // nvcc lets device code call a constexpr function, and NVRTC wants it marked.
    std::vector<std::pair<std::string*, size_t>> unmarked;
    const auto note_constexpr = [&](const Declaration& found, std::string& text) {
      const auto word = std::ranges::find(found.tokens, "constexpr");
      if (found.kind != Declaration::Kind::function || is_marked(found.tokens) || word == found.tokens.end()) return;
      if (word->data() < found.names[0].data()) unmarked.emplace_back(&text, word->data() - text.data());
    };
    for (const Part& part : parts_) {
      if (!part.stays) {
        blank(part.declaration.tokens, *part.file);
        continue;
      }
      note_constexpr(part.declaration, *part.file->text);
      for (const Declaration& member : members_of(part.declaration)) {
        note_constexpr(member, *part.file->text);
        if (is_host_member(member) && !called_.contains(member.names[0])) blank(member.tokens, *part.file);
      }
    }
    // Last, and from the back, since the tokens are views into the texts.
    std::for_each(unmarked.rbegin(), unmarked.rend(),
                  [](auto& at) { at.first->insert(at.second, "__host__ __device__ "); });
  }

 private:
  struct Use {
    std::string_view word;
    bool is_call;
  };

  void read_macro(std::string_view token) {
    if (!token.starts_with('#')) return;
    std::vector<std::string_view> words = tokenise(token.substr(1));
    if (words.size() < 2 || words[0] != "define") return;
    std::vector<std::string_view>& body = macros_[words[1]];
    body.insert(body.end(), words.begin() + 2, words.end());
  }

  void spread_device_marks() {
    // Macros that stand for a mark are seldom nested.
    for (int depth = 0; depth < 8; ++depth) {
      for (const auto& [name, body] : macros_) {
        if (is_marked(body)) device_marks_.insert(name);
      }
    }
  }

  [[nodiscard]] bool is_marked(Tokens tokens) const {
    return std::ranges::any_of(tokens, [&](std::string_view token) { return device_marks_.contains(token); });
  }

  static std::vector<Declaration> members_of(const Declaration& type) {
    if (type.kind != Declaration::Kind::type) return {};
    return find_declarations(type.body.value_or(Tokens{})).value_or(std::vector<Declaration>{});
  }

  [[nodiscard]] bool is_host_member(const Declaration& member) const {
    return member.kind == Declaration::Kind::function && member.body && !is_marked(member.tokens) &&
           !has_token(member.tokens, "constexpr") && member.names[0] != "operator";
  }

  void keep_all_used_by(Tokens tokens) {
    for (size_t at = 0; at < tokens.size(); ++at) {
      if (tokens[at].starts_with('#')) {
        // As in `#pragma unroll DEPTH`.
        if (!contains(tokens[at], "pragma")) continue;
        for (const std::string_view word : identifiers(tokens[at])) pending_.push_back({word, false});
      } else if (is_identifier(tokens[at])) {
        pending_.push_back({tokens[at], false});
        const std::string_view next = at + 1 < tokens.size() ? tokens[at + 1] : "";
        if (next == "(" || (next == "<" && templates_.contains(tokens[at]))) pending_.push_back({tokens[at], true});
      }
    }
  }

  void keep(Part& part) {
    if (std::exchange(part.stays, true)) return;
    // What a class's host functions use, their own names included, is no reason to keep anything.
    const std::string_view* next = part.declaration.tokens.data();
    for (const Declaration& member : members_of(part.declaration)) {
      if (!is_host_member(member)) continue;
      keep_all_used_by({next, member.tokens.data()});
      next = member.tokens.data() + member.tokens.size();
    }
    keep_all_used_by({next, part.declaration.tokens.data() + part.declaration.tokens.size()});
  }

  void follow(const Use& use) {
    if (const auto macro = macros_.find(use.word); macro != macros_.end()) keep_all_used_by(macro->second);
    const auto [first, last] = declaring_.equal_range(use.word);
    const bool has_plain_form = std::any_of(
        first, last, [&](auto& entry) { return parts_[entry.second].stays && parts_[entry.second].is_device; });
    for (auto entry = first; entry != last; ++entry) {
      Part& part = parts_[entry->second];
      const Tokens tokens = part.declaration.tokens;
      const bool is_function = part.declaration.kind == Declaration::Kind::function;
      if (needs_torch(tokens)) {
        if (part.is_device && part.declaration.body && use.is_call == is_function && !has_plain_form) refuse(part);
      } else if (!is_function || (!part.declaration.body && tokens[0].starts_with("const"))) {
        keep(part);
      } else if (use.is_call && !has_token(tokens, "<<<")) {
        // A function that a kernel calls stays, so that the compiler can say that it lacks __device__. A namesake of
        // device code is its launcher or its reference.
        if (!has_plain_form || has_token(tokens, "constexpr")) keep(part);
      }
    }
  }

  [[noreturn]] static void refuse(const Part& part) {
    const Tokens from = part.declaration.tokens.subspan(find_torch(part.declaration.tokens));
    Location where = part.file->start;
    where.line += lines_before(from[0], *part.file->text);
    fail(Status::compile_error, where, "'{}' needs {}::{}, which Kiln does not offer to device code",
         part.declaration.names[0], from[0], from[std::min<size_t>(2, from.size() - 1)]);
  }

  /// Conditions and macros stay, since they reach beyond the declaration.
  static void blank(Tokens tokens, const SourceText& file) {
    for (const std::string_view token : tokens) {
      if (token.starts_with('#') && !trim(token.substr(1)).starts_with("pragma")) continue;
      const auto first = file.text->begin() + (token.data() - file.text->data());
      std::replace_if(first, first + std::ssize(token), [](char c) { return c != '\n'; }, ' ');
    }
  }

  std::vector<std::vector<std::string_view>> tokens_;
  std::map<std::string_view, std::vector<std::string_view>> macros_;
  Words device_marks_{"__global__", "__device__", "__constant__", "__shared__", "__managed__"};
  std::vector<Part> parts_;
  std::multimap<std::string_view, size_t> declaring_;
  std::vector<Use> pending_;
  Words templates_;
  Words used_;
  Words called_;
};

}  // namespace

bool is_host_header(std::string_view name) {
  constexpr std::string_view standard =
      "iostream iomanip ostream istream fstream sstream string string_view vector list deque queue stack map set "
      "unordered_map unordered_set memory iterator random chrono ctime time.h thread mutex stdexcept exception "
      "filesystem cctype ctype.h errno.h unistd.h getopt.h sys/time.h omp.h curand.h";
  constexpr std::string_view starts =
      "torch/ ATen/ c10/ THC/ pybind11/ Python.h cublas cusolver cusparse cudnn cufft nccl nvtx3/ nvToolsExt "
      "cuda_profiler_api helper_cuda helper_functions thrust/host_vector thrust/device_vector";
  return std::ranges::count(split(standard, ' '), name) > 0 ||
         std::ranges::any_of(split(starts, ' '), [&](std::string_view start) { return name.starts_with(start); });
}

std::string host_header_stand_in(const std::vector<std::string_view>& texts) {
  const auto mentions = [&](std::string_view part) {
    return std::ranges::any_of(texts, [&](std::string_view text) {
      return std::ranges::any_of(identifiers(text), [&](std::string_view word) { return contains(word, part); });
    });
  };
  std::string lines =
      "#include <algorithm>\n#include <cmath>\n#include <cstdint>\n#include <cstdlib>\n#include <limits>\n";
  if (mentions("half")) lines += "#include <cuda_fp16.h>\n";
  if (mentions("fp8")) lines += "#include <cuda_fp8.h>\n";
  if (mentions("bfloat16")) lines += "#include <cuda_bf16.h>\n";
  return lines;
}

void set_host_parts_aside(std::span<const SourceText> files, std::string_view roots) {
  HostCodeFilter filter(files);
  if (!filter.has_host_parts()) return;
  filter.trace(tokenise(roots));
  filter.rewrite();
}

}  // namespace kiln
