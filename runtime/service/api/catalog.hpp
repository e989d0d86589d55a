#pragma once

#include <mutex>

#include "spec/spec.hpp"

namespace kiln {

/// Of a candidate's two files, before their endings.
inline constexpr std::string_view candidate_name = "candidate";

/// The problems that a service knows by name: the bundled ones, and those that it was started with. Thread-safe.
class Catalog {
 public:
  struct Entry {
    std::string name;
    Spec spec;
    std::string reference;  ///< as `problem:` names it
    SentFiles files;        ///< by absolute path, as they were at the start
    std::string starter_spec;
    std::string starter_source;
  };

  Catalog(const std::vector<std::string>& paths, const Limits& limits);

  [[nodiscard]] const Entry* find(std::string_view name) const;
  [[nodiscard]] const Entry& at(std::string_view name) const;
  [[nodiscard]] std::vector<Spec> specs() const;

 private:
  std::vector<Entry> given_;  ///< one of these hides a bundled problem that is not in the core field
  mutable std::mutex mutex_;
  mutable std::map<std::string, Entry> bundled_;  ///< each is read when it is first wanted
};

}  // namespace kiln
