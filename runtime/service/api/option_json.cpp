#include "service/api/option_json.hpp"
#include <cmath>
#include "base/overloaded.hpp"
#include "base/text.hpp"

namespace kiln {

namespace {

constexpr std::string_view limits_prefix = "limits/";

OrderedJson::json_pointer pointer_to(const Option& option) {
  return OrderedJson::json_pointer("/" + std::string(option.field));
}

/// Pairs that all have names are an object. The others are a list of what the flag takes.
bool is_object(const Option& option) { return option.rules.form == "NAME=VALUE"; }

OrderedJson number_schema(const Option& option, bool is_whole) {
  const OptionRules& rules = option.rules;
  const auto bound = [&](double value) {
    return value == std::floor(value) ? OrderedJson(static_cast<int64_t>(value)) : OrderedJson(value);
  };
  OrderedJson schema{{"type", is_whole ? "integer" : "number"}};
  schema[rules.least ? "minimum" : "exclusiveMinimum"] = bound(rules.least.value_or(0));
  // A limit that is too high is no error: the service holds it to its own.
  if (rules.most && !rules.is_limit) {
    schema["maximum"] = bound(*rules.most);
  } else if (is_whole) {
    schema["maximum"] = INT64_MAX;
  }
  return schema;
}

OrderedJson type_schema(const Option& option) {
  if (option.sets<bool>()) return {{"type", "boolean"}};
  if (option.sets<int64_t, std::optional<int64_t>>()) return number_schema(option, true);
  if (option.sets<double, std::optional<double>>()) return number_schema(option, false);
  if (is_object(option)) return {{"type", "object"}, {"additionalProperties", {{"type", {"number", "string"}}}}};
  OrderedJson text{{"type", "string"}};
  if (!option.rules.choices.empty()) text["enum"] = split(option.rules.choices, ' ');
  return option.sets<std::string>() ? text : OrderedJson{{"type", "array"}, {"items", text}};
}

std::string description_of(const Option& option) {
  const bool shows_form = option.sets<Pairs>() && !is_object(option);
  return kiln::format("{}{}{}.", option.is_negated() ? "If false: " : "", option.help,
                      shows_form ? kiln::format("; each is {}", option.rules.form) : "");
}

Pairs read_pairs(const OrderedJson& json) {
  Pairs pairs;
  for (const auto& [key, item] : json.items()) {
    const std::string text = item.is_string() ? item.get<std::string>() : item.dump();
    const size_t equals = text.find('=');
    if (json.is_object()) {
      pairs.push_back({key, text});
    } else if (equals == 0 || (equals != std::string::npos && is_identifier(text.substr(0, equals)))) {
      pairs.push_back({text.substr(0, equals), text.substr(equals + 1)});
    } else {
      pairs.push_back({"", text});
    }
  }
  return pairs;
}

void write_pairs(const Option& option, const Pairs& pairs, OrderedJson& json) {
  for (const auto& [name, value] : pairs) {
    if (is_object(option)) {
      json[name] = value;
    } else {
      json.push_back(kiln::format("{}={}", name, value));
    }
  }
}

}  // namespace

void describe_options(const Options& options, OrderedJson& properties) {
  for (const Option& option : options) {
    if (option.field.empty()) continue;
    OrderedJson schema = type_schema(option);
    schema["description"] = description_of(option);
    if (option.field.starts_with(limits_prefix)) {
      properties["limits"]["properties"][std::string(option.field.substr(limits_prefix.size()))] = schema;
    } else {
      properties[std::string(option.field)] = schema;
    }
  }
}

void read_options(const Options& options, const OrderedJson& json) {
  for (const Option& option : options) {
    if (option.field.empty() || !json.contains(pointer_to(option))) continue;
    const OrderedJson& given = json[pointer_to(option)];
    std::visit(Overloaded{[&](Pairs* pairs) { *pairs = read_pairs(given); },
                          [&]<class T>(std::optional<T>* value) { *value = given.get<T>(); },
                          [&](auto* value) { given.get_to(*value); }},
               option.target);
  }
}

void write_options(const Options& options, const Options& defaults, OrderedJson& json) {
  for (size_t i = 0; i < options.size(); ++i) {
    const Option& option = options[i];
    if (option.field.empty() || option.values() == defaults[i].values()) continue;
    OrderedJson& field = json[pointer_to(option)];
    std::visit(Overloaded{[&](Pairs* pairs) { write_pairs(option, *pairs, field); },
                          [&]<class T>(std::optional<T>* value) { field = value->value(); },
                          [&](auto* value) { field = *value; }},
               option.target);
  }
}

}  // namespace kiln
