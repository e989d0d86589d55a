// First versions of the files that a user goes on to edit.
#pragma once

#include "commands/options.hpp"
#include "select/request.hpp"
#include "select/result.hpp"

namespace kiln {

struct NewRequest {
  std::string name;     ///< of the files, with their folder and no ending
  std::string problem;  ///< for a candidate
  std::string source;   ///< for a spec around a kernel that exists
  std::string kernel;
  std::vector<std::string> include_dirs;
  std::vector<std::string> defines;  ///< NAME or NAME=VALUE
  std::vector<std::string> options;
  std::string function;
};

struct NewResult : Answer {
  std::vector<Named<std::string>> files;  ///< path: text, the spec first
};

Options options_of(NewRequest& request);

/// A spec and a kernel that pass as they are.
NewResult draft_example(const std::string& name);

/// A kernel that takes all of a problem's tensors, dims and scalars and writes zeros, and a spec that runs it.
/// `reference` is how that spec is to name the problem.
NewResult draft_candidate(const std::string& name, const Spec& problem, const std::string& reference);

/// A function in PyTorch's style that takes the inputs, launches such a kernel, and returns the outputs.
std::string draft_launcher(const Problem& problem, const std::vector<Tensor>& tensors, const std::string& kernel);

/// A spec, with no reference, from the signature of a kernel in a file.
NewResult draft_from_source(const NewRequest& request, Builder& builder, const Limits& limits);

/// Makes the draft that is asked for and writes it, unless one of its files exists.
NewResult write_draft(NewRequest request, Builder& builder, const Limits& limits);

/// Quoted, if YAML would not take it as it is.
std::string yaml_text(const std::string& text);

}  // namespace kiln
