#include "verify/repair/kernel_edits.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "base/text.hpp"
#include "verify/diagnosis/code_operations.hpp"
#include "verify/repair/edit_sites.hpp"

namespace kiln {
namespace {

/// The edits that make one change in several places: everywhere, in one expression or statement, or both ways between
/// two names.
void add_repeated_edits(const std::vector<EditSite>& sites, std::vector<KernelEdit>& edits) {
  enum class Scope { everywhere, clause, statement, function };
  using Reach = std::pair<Scope, size_t>;
  std::map<std::pair<Reach, std::string>, KernelEdit> groups;  // by reach and words
  for (size_t i = 0; i < sites.size(); ++i) {
    const EditSite& site = sites[i];
    for (size_t option = 0; option < site.options.size() && !site.text.empty(); ++option) {
      if (!site.options[option].replaces.empty()) continue;
      const std::string before = one_line(site.text);
      const std::string after = one_line(site.options[option].text);
      const auto add = [&](const Reach& reach, const std::string& key, const std::string& words) {
        KernelEdit& edit =
            groups.try_emplace({reach, key}, KernelEdit{{}, site.options[option].rank, words}).first->second;
        if (edit.choices.empty() || sites[edit.choices.back().site].text.end() <= site.text.begin())
          edit.choices.push_back({i, option});
      };
      const std::string changed = kiln::format("each '{}' changed to '{}'", before, after);
      const bool is_swap = !read_number(before) && !read_number(after) && !contains(before + after, " ");
      const std::string swapped =
          kiln::format("'{}' and '{}' swapped", std::min(before, after), std::max(before, after));
      for (const Reach& reach : {Reach{Scope::clause, site.clause}, Reach{Scope::statement, site.statement},
                                 Reach{Scope::function, site.function}}) {
        add(reach, changed, changed);
        if (const std::string_view pattern = site.options[option].pattern; !pattern.empty())
          add(reach, std::string(pattern), site.options[option].words + ", and likewise nearby");
        if (is_swap) add(reach, swapped, swapped);
      }
      // The same in whatever names, such as one conversion of different values.
      if (after.size() < before.size() && contains(before, after) && site.options[option].rank == EditRank::usual)
        add({Scope::everywhere, 0}, replace_all(before, after, "_"),
            site.options[option].words + ", and likewise elsewhere");
    }
  }
  std::set<std::vector<KernelEdit::Choice>> seen;
  for (auto& [key, edit] : groups) {
    const auto differs = [&, &first = edit.choices[0]](const KernelEdit::Choice& choice) {
      return sites[choice.site].text != sites[first.site].text;
    };
    const bool is_repeated =
        edit.words.ends_with("swapped") ? std::ranges::any_of(edit.choices, differs) : edit.choices.size() > 1;
    if (is_repeated && seen.insert(edit.choices).second) edits.push_back(std::move(edit));
  }
}

/// The choice that leaves an assignment out. Every assignment has one.
KernelEdit::Choice removal_of(const std::vector<EditSite>& sites, std::string_view assignment) {
  const auto site = std::ranges::find_if(sites, [&](const EditSite& each) {
    return each.kind == EditSite::Kind::effect && each.text.data() == assignment.data();
  });
  const auto option = std::ranges::find(site->options, no_effect, &EditSite::Option::text);
  return {static_cast<size_t>(site - sites.begin()), static_cast<size_t>(option - site->options.begin())};
}

class SwitchWriter {
 public:
  SwitchWriter(const KernelEdits& edits, size_t first_choice) : edits_(edits), first_choice_(first_choice) {}

  KernelEdits::Switchable write() && {
    write_part(edits_.source);
    return std::move(made_);
  }

 private:
  void append(std::string_view text) {
    made_.text += text;
    made_.lines.insert(made_.lines.end(), std::ranges::count(text, '\n'), owner_);
  }
  /// A line for each option, so that the compiler's errors tell which of them to leave out.
  void start_line(size_t site, size_t option) {
    owner_ = {site, option};
    append("\n");
  }

  void write_site(size_t index) {
    const EditSite& site = edits_.sites[index];
    if (site.kind == EditSite::Kind::loop) return append("kiln_count_pass() && ("), write_part(site.text), append(")");
    // Many options call it, and each copy would have all its own.
    if (site.kind == EditSite::Kind::function) return append("__device__ __noinline__");
    const auto outer = owner_;
    const bool is_statement = site.kind == EditSite::Kind::statement;
    const std::string type = site.kind == EditSite::Kind::effect      ? "void"
                             : site.kind == EditSite::Kind::condition ? "bool"
                             : site.kind == EditSite::Kind::real
                                 ? "float"
                                 : kiln::format("decltype(kiln_value({}))", one_line(site.text));
    start_line(index, site.options.size());
    // NVRTC takes time that is exponential in the depth of nested `?:`, so each site is a lambda.
    append(kiln::format("{}switch (kiln_choices[{}]) {{", is_statement ? "" : "([&] { ", first_choice_ + index));
    for (size_t i = 0; i < site.options.size(); ++i) {
      if (!site.options[i].compiles) continue;
      start_line(index, i);
      append(is_statement ? kiln::format("case {}: {} break;", i + 1, site.options[i].text)
                          : kiln::format("case {}: return ({})({});", i + 1, type, one_line(site.options[i].text)));
    }
    start_line(index, site.options.size());
    append("}");
    if (!is_statement) append(" return (" + type + ")("), write_part(site.text), append("); }())");
    owner_ = outer;
    append("\n");
  }

  /// With the sites that lie in it.
  void write_part(std::string_view part) {
    const char* done = part.begin();
    const auto copy_to = [&](const char* end) {
      append(replace_all({std::exchange(done, end), end}, "__forceinline__", ""));
    };
    while (next_ < edits_.sites.size() && edits_.sites[next_].text.begin() < part.end()) {
      const EditSite& site = edits_.sites[next_++];
      const bool is_left_out = !site.options.empty() && std::ranges::none_of(site.options, &EditSite::Option::compiles);
      if (site.kind == EditSite::Kind::declaration || is_left_out) continue;
      copy_to(site.text.begin());
      write_site(next_ - 1);
      done = site.text.end();
    }
    copy_to(part.end());
  }

  const KernelEdits& edits_;
  size_t first_choice_;
  size_t next_ = 0;
  std::optional<KernelEdit::Choice> owner_;
  KernelEdits::Switchable made_{.lines = {std::nullopt}};
};

}  // namespace

KernelEdits::KernelEdits(std::string_view text, std::string_view kernels) : source(text) {
  sites = list_edit_sites(read_kernel_code(source, kernels));
  std::ranges::sort(sites, {}, [](const EditSite& site) {
    return std::tuple(site.text.begin(), !site.text.empty(), -std::ssize(site.text), site.kind != EditSite::Kind::loop);
  });
  for (size_t site = 0; site < sites.size(); ++site) {
    for (size_t option = 0; const auto& each : sites[site].options) {
      KernelEdit& edit = edits.emplace_back(KernelEdit{{{site, option++}}, each.rank, each.words});
      if (!each.replaces.empty()) edit.choices.insert(edit.choices.begin(), removal_of(sites, each.replaces));
    }
  }
  add_repeated_edits(sites, edits);
}

std::string KernelEdits::edited(const KernelEdit& edit) const {
  std::string text(source);
  for (size_t i = edit.choices.size(); i-- > 0;) {
    const EditSite& site = sites[edit.choices[i].site];
    text.replace(site.text.begin() - source.begin(), site.text.size(), site.options[edit.choices[i].option].text);
  }
  return text;
}

bool KernelEdits::is_outdone(const KernelEdit& edit, const KernelEdit& constant) const {
  const EditSite& condition = sites[constant.choices[0].site];
  const bool is_within = std::ranges::any_of(edit.choices, [&](const KernelEdit::Choice& choice) {
    return condition.text.begin() <= sites[choice.site].text.begin() &&
           sites[choice.site].text.end() <= condition.text.end();
  });
  return is_within && edit.rank > EditRank::usual && &edit != &constant && constant.choices.size() == 1 &&
         is_among(condition.options[constant.choices[0].option].text, "true false");
}

KernelEdits::Switchable KernelEdits::switchable(size_t first_choice) const {
  return SwitchWriter(*this, first_choice).write();
}

}  // namespace kiln
