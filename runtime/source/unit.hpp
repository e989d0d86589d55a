// A kernel's source and every header of the user's that it may read, as one self-contained set of files.
//
// Kiln resolves the includes itself and gives each file a flat name. What is hashed is then exactly what is compiled,
// no path enters the key, a header that comes to shadow another is noticed, and no compiler opens the user's folders.
#pragma once

#include "base/fields.hpp"
#include "plan/plan.hpp"

namespace kiln {

struct SourceFile {
  std::string name;
  std::string text;

  KILN_FIELDS(name, text)
};

/// Where a unit's lines came from.
struct SourceMap {
  Location step;                        ///< stands for generated code
  std::vector<Named<Location>> starts;  ///< the first line of each file that has one

  /// The user's file and line for a place in the unit; nothing for generated code and system headers.
  [[nodiscard]] std::optional<Location> locate(const Location& in_unit) const;
};

/// Whether a place is in one of Kiln's device helpers, where the line that called it says more.
bool is_bundled_helper(const Location& where);
/// Likewise for CUTLASS, whose headers are compiled as the user's files.
bool is_in_cutlass(const Location& where);

struct Unit {
  std::vector<SourceFile> files;            ///< the main file first
  std::vector<std::string> system_headers;  ///< left for the compiler to find; sorted
  SourceMap map;
  std::vector<std::string> linked_sources;  ///< the main file of each further source, among `files`
  std::vector<SourceFile> libraries;
};

/// The path of the file that a step names.
std::string find_source(const Fragment& source, const Trust& trust);

/// The files are as they were written, but for the names in their includes.
Unit gather_unit(const KernelSource& source, const Limits& limits);

/// The unit as one file, with its own headers written in place.
std::string flatten(const Unit& unit);

}  // namespace kiln
