#include "source/python_names.hpp"

#include <algorithm>
#include <climits>

#include "base/text.hpp"
#include "base/tokens.hpp"

namespace kiln {
namespace {

/// Whether the name at this place is given a value, or changed, by what stands around it.
bool may_be_changed(PythonTokens tokens, size_t at) {
  const auto is_at = [&](size_t place, std::string_view words) {
    return std::ranges::any_of(split(words, ' '), [&](auto word) { return is_python_word(tokens, place, word); });
  };
  if (is_at(at - 1, "for as") || (is_at(0, "for") && is_at(at + 1, ", in"))) return true;
  if (is_at(at + 1, ".")) return is_at(at + 2, "append extend insert remove pop");
  // It may be one of several targets, or have an index. `//=` and its like are several tokens.
  constexpr size_t most_targets = 16;
  size_t next = at + 1;
  while (is_at(next, ",") && next < at + 2 * most_targets) next += 2;
  if (is_at(next, "[")) next += inside_python_brackets(tokens, next).size() + 2;
  if (is_at(next, "/ * < > % | & ^")) ++next;
  return is_at(next, "= += -= *= /=") || (next > at + 1 && is_at(next, "<= >="));
}

}  // namespace

PythonNames::PythonNames(std::span<const PythonStatement> statements) {
  struct Block {
    size_t indent;
    int end;
  };
  // From the last statement up, so that each block's end is known when it is met.
  std::vector<int> ends(statements.size());
  std::vector<Block> later;
  for (size_t i = statements.size(); i-- > 0;) {
    while (!later.empty() && later.back().indent >= statements[i].indent) later.pop_back();
    ends[i] = later.empty() ? INT_MAX : later.back().end;
    later.push_back({statements[i].indent, statements[i].tokens[0].line});
  }
  std::optional<size_t> constructor;
  for (size_t i = 0; i < statements.size(); ++i) {
    const PythonTokens tokens = statements[i].tokens;
    if (is_python_word(tokens, 1, "__init__") && i + 1 < statements.size()) constructor = i;
    // What a constructor always sets holds in the rest of its class.
    const bool is_member = is_python_word(tokens, 0, "self") && constructor && ends[i] == ends[*constructor + 1];
    const bool is_function = is_python_word(tokens, 0, "def") && is_python_word(tokens, 2, "(");
    if (is_function && i + 1 < statements.size()) read_parameters(tokens, ends[i], ends[i + 1]);
    if (!is_function) read(tokens, ends[is_member ? *constructor : i]);
  }
}

void PythonNames::read_parameters(PythonTokens head, int block_end, int body_end) {
  for (const PythonTokens parameter : split_python(inside_python_brackets(head, 2), ",")) {
    std::vector<Assignment>& known = assignments_[parameter[0].text];
    const std::vector<PythonTokens> sides = split_python(parameter, "=");
    // A model is taken to be made with the file's constants, or else with its defaults.
    if (head[1].text != "__init__") {
      known.push_back({Effect::hides, {}, head.back().line, body_end});
    } else if (sides.size() == 2 &&
               std::ranges::count(known, Effect::hides, &Assignment::effect) == std::ssize(known)) {
      known.push_back({Effect::sets, sides[1], head.back().line, block_end});
    }
  }
}

void PythonNames::read(PythonTokens tokens, int block_end) {
  const auto add = [&, line = tokens.back().line](const PythonToken& name, Effect effect, PythonTokens value = {}) {
    assignments_[name.text].push_back({effect, value, line, block_end});
  };
  if (is_python_word(tokens, 0, "self") && tokens.size() > 2) tokens = tokens.subspan(2);
  const std::vector<PythonTokens> sides = split_python(tokens, "=");
  const bool is_annotated =
      is_python_word(tokens, 1, ":") && !has_token(split("else try except finally", ' '), tokens[0].text);
  if (sides.size() == 2 && (sides[0].size() == 1 || is_annotated)) {
    // As in `self.eps = eps`.
    if (sides[1].size() != 1 || !is_python_word(sides[1], 0, tokens[0].text)) add(tokens[0], Effect::sets, sides[1]);
    return;
  }
  if (is_python_word(tokens, 1, "+=")) return add(tokens[0], Effect::adds, tokens.subspan(2));
  for (size_t at = 0; at < tokens.size(); ++at) {
    if (tokens[at].kind == PythonToken::Kind::name && may_be_changed(tokens, at)) add(tokens[at], Effect::unknown);
    if (is_python_word(tokens, at, "(") || is_python_word(tokens, at, "["))
      at += inside_python_brackets(tokens, at).size() + 1;
  }
}

std::optional<std::vector<PythonTokens>> PythonNames::terms_of(const PythonToken& name) const {
  const auto found = assignments_.find(name.text);
  if (found == assignments_.end()) return std::nullopt;
  const std::vector<Assignment>& all = found->second;
  // A function may use what is set below it.
  auto last = std::ranges::lower_bound(all, name.line, {}, &Assignment::line);
  if (last == all.begin()) last = all.end();
  std::vector<PythonTokens> terms;
  for (auto each = std::make_reverse_iterator(last); each != all.rend(); ++each) {
    const bool has_run = name.line < each->block_end;
    if (each->effect == Effect::hides && !has_run) continue;
    if (each->effect >= Effect::hides || (!has_run && each + 1 != all.rend())) break;
    terms.push_back(each->value);
    if (each->effect == Effect::sets) return std::vector(terms.rbegin(), terms.rend());
  }
  return std::nullopt;
}

}  // namespace kiln
