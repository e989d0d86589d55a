// What NVRTC is given for a unit: its device code, and the declarations that nvcc would have supplied.
#pragma once

#include "source/host_parts.hpp"

namespace kiln {

/// An error as the compiler gave it, in terms of the unit's files.
struct CompilerMessage {
  Location where;
  std::string text;
};

/// How the message about a function that is never defined starts. Its C++ name follows.
inline constexpr std::string_view undefined_symbol = "the symbol '";

class DeviceSource {
 public:
  DeviceSource(PreprocessorInput input, ReachRules rules);

  /// If so, `text` has none of it, and needs `-default-device`. If not, its code is as it was written.
  [[nodiscard]] bool has_host_code() const { return has_host_code_; }

  struct Text {
    std::string headers;  ///< the start, as far as the last header that is slow to compile; empty if there is none
    std::string rest;
  };
  /// `headers` is empty unless it is wanted.
  [[nodiscard]] Text text(bool wants_headers) const;

  /// Learns from the errors of a compile of `text`, and gives whether another is worth trying.
  bool revise(std::span<const CompilerMessage> errors);

  /// An error that says more than this one, which the compiler gave for the last `text`.
  [[nodiscard]] std::optional<CompilerMessage> explain(const CompilerMessage& error) const;
  /// Whether an error is about a name that was let go.
  [[nodiscard]] bool needs_what_went(const CompilerMessage& error) const;
  /// Whether an error may be down to NVRTC, or to what was set aside, and not to the source.
  [[nodiscard]] bool may_be_blameless(const CompilerMessage& error) const;

 private:
  void read();
  void leave_out_unused_libraries();
  [[nodiscard]] std::string preamble(Tokens tokens) const;
  [[nodiscard]] std::optional<size_t> end_of_slow_headers() const;

  PreprocessorInput input_;
  ReachRules rules_;
  std::optional<Preprocessed> source_;
  std::optional<HostCodeFilter> filter_;  ///< unset if the source could not be read
  std::optional<CompilerMessage> unreadable_;
  std::vector<std::string_view> edited_;
  bool has_host_code_ = false;
  int revisions_ = 0;
};

}  // namespace kiln
