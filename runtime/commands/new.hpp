// First versions of the files that a user goes on to edit.
#pragma once

#include "commands/request.hpp"
#include "commands/result.hpp"

namespace kiln {

struct DraftOrder {
  std::string name;     ///< of the files, with their folder and no ending
  std::string problem;  ///< for a candidate
  std::string source;   ///< for a spec around a kernel that exists
  std::string kernel;
};

struct Draft : Answer {
  std::vector<Named<std::string>> files;  ///< path: text, the spec first
};

/// A spec and a kernel that pass as they are.
Draft draft_example(const std::string& name);

/// A kernel that takes all of a problem's tensors, dims and scalars and writes zeros, and a spec that runs it.
/// `reference` is how that spec is to name the problem.
Draft draft_candidate(const std::string& name, const Spec& problem, const std::string& reference);

/// A spec, with no reference, from the signature of a kernel in a file.
Draft draft_from_source(const DraftOrder& order, Builder& builder, const Limits& limits);

/// Makes the draft that is ordered and writes it, unless one of its files exists.
Draft write_draft(DraftOrder order, Builder& builder, const Limits& limits);

/// Quoted, if YAML would not take it as it is.
std::string yaml_text(const std::string& text);

}  // namespace kiln
