// Converts between the two forms of base/pack.hpp, so that a positional format that has been released can be read and
// written by a frozen description of it, whatever becomes of the structs.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include "base/pack.hpp"

namespace kiln {

/// A struct as it was packed. `fields` is a list such as "name:text sizes:*number where:?Location". A type is `number`,
/// `text` or another struct's name, after '*' for a list or '?' for an optional. Fields with no names make a tuple,
/// which is positional in both forms. "time:number=1" says what is written for a value that lacks the field.
struct PackedStruct {
  std::string_view name;
  std::string_view fields;
};

using PackSchema = std::span<const PackedStruct>;

/// Takes one positional value of this type, and gives it in the named form.
std::string to_named(Unpacker& from, std::string_view type, PackSchema schema);
/// The reverse. Fields that the schema lacks are dropped, and those that the value lacks are by default empty.
std::string to_positional(std::string_view named, std::string_view type, PackSchema schema);

}  // namespace kiln
