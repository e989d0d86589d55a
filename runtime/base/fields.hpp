// A struct that is sent or stored lists its fields once, with KILN_FIELDS. A member that is not listed stops the build.
#pragma once

#include <string_view>

namespace kiln {

/// Whether the aggregate `Self` has these members, in this order, and no more.
template <class Self, class... Members>
concept MadeOf = requires(const Members&... members) { Self{members...}; } &&
                 !requires(const Members&... members) { Self{members..., {}}; };

template <class Self, class... Members>
void visit_members(auto& visit, const Self&, std::string_view names, Members&... members) {
  static_assert(MadeOf<Self, Members...>, "KILN_FIELDS must list every member, in order");
  visit(names, members...);
}

template <class Self, class Base, class... Members>
void visit_base_and_members(auto& visit, const Self&, Base& base, std::string_view names, Members&... members) {
  static_assert(MadeOf<Self, Base, Members...>, "KILN_FIELDS_AFTER must list every member, in order");
  base.visit_fields(visit);
  visit(names, members...);
}

}  // namespace kiln

/// The names are part of the wire and bundle formats: add fields, and never rename one.
#define KILN_FIELDS(...)                                                                     \
  void visit_fields(auto& visit) { visit_members(visit, *this, #__VA_ARGS__, __VA_ARGS__); } \
  void visit_fields(auto& visit) const { visit_members(visit, *this, #__VA_ARGS__, __VA_ARGS__); }

/// For a struct whose fields come after those of its base.
// NOLINTBEGIN(bugprone-macro-parentheses): Base is a type
#define KILN_FIELDS_AFTER(Base, ...)                                                                  \
  void visit_fields(auto& visit) {                                                                    \
    visit_base_and_members(visit, *this, static_cast<Base&>(*this), #__VA_ARGS__, __VA_ARGS__);       \
  }                                                                                                   \
  void visit_fields(auto& visit) const {                                                              \
    visit_base_and_members(visit, *this, static_cast<const Base&>(*this), #__VA_ARGS__, __VA_ARGS__); \
  }
// NOLINTEND(bugprone-macro-parentheses)
