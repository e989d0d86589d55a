#include "service/api/schema.hpp"

#include <cmath>

#include "base/text.hpp"
#include "os/embedded.hpp"
#include "service/api/option_json.hpp"

namespace kiln {
namespace {

constexpr int most_json_depth = 16;
constexpr int64_t most_json_values = 20'000;

bool has_type(const OrderedJson& value, const OrderedJson& type) {
  if (type.is_array()) return std::ranges::any_of(type, [&](const OrderedJson& one) { return has_type(value, one); });
  if (type == "integer") return value.is_number() && std::floor(value.get<double>()) == value.get<double>();
  return type == value.type_name();
}

/// Which holds any 64-bit integer exactly.
long double exactly(const OrderedJson& number) { return number.get<long double>(); }

void validate_number(const OrderedJson& value, const OrderedJson& schema, const std::string& place) {
  const auto bound = [&](const char* keyword, const char* words, const auto& holds) {
    if (!schema.contains(keyword) || holds(exactly(value), exactly(schema[keyword]))) return;
    reject({}, "{} must be {} {}, not {}", place, words, schema[keyword].dump(), value.dump());
  };
  bound("minimum", "at least", std::greater_equal{});
  bound("exclusiveMinimum", "more than", std::greater{});
  bound("maximum", "at most", std::less_equal{});
}

void validate_object(const OrderedJson& value, const OrderedJson& schema, const std::string& place) {
  const OrderedJson none = OrderedJson::object();
  const OrderedJson& properties = schema.contains("properties") ? schema["properties"] : none;
  const OrderedJson others = schema.value("additionalProperties", none);
  for (const auto& [name, member] : value.items()) {
    if (!properties.contains(name) && others == false) {
      std::vector<std::string> known;
      for (const auto& property : properties.items()) known.push_back(property.key());
      reject({}, "{} has the unknown field '{}'{}", place, name.substr(0, 64), suggestion(name.substr(0, 64), known));
    }
    validate(member, properties.contains(name) ? properties[name] : others, kiln::format("'{}'", name));
  }
  const auto lacks = [&](const OrderedJson& rule) {
    for (const OrderedJson& name : rule.value("required", OrderedJson::array())) {
      if (!value.contains(name)) return kiln::format("'{}'", name.get<std::string>());
    }
    return std::string();
  };
  if (!lacks(schema).empty()) reject({}, "{} needs {}", place, lacks(schema));
  std::vector<std::string> wants;
  for (const OrderedJson& rule : schema.value("anyOf", OrderedJson::array())) wants.push_back(lacks(rule));
  if (!wants.empty() && std::ranges::count(wants, "") == 0) reject({}, "{} needs {}", place, join(wants, " or "));
}

}  // namespace

std::vector<std::string> operation_names() {
  std::vector<std::string> names;
  for (const Job& job : blank_jobs()) {
    if (!std::holds_alternative<OutlineRequest>(job)) names.emplace_back(name_of(job));
  }
  names.emplace_back("disassemble");
  return names;
}

Job job_for_operation(std::string_view operation) {
  if (operation == "disassemble") return CompileRequest{.emit = "sass"};
  Job job = blank_job(operation);
  // A run is for a quick verdict. The other operations time for as long as the command line does.
  if (auto* run = std::get_if<RunRequest>(&job)) run->sampling.seconds = 0.005;
  return job;
}

OrderedJson embedded_json(std::string_view name) {
  return OrderedJson::parse(read_text(embedded_path("runtime/service/api/").append(name), {INT64_MAX}, {}));
}

OrderedJson request_schema(std::string_view operation) {
  OrderedJson schema{{"type", "object"}, {"additionalProperties", false}};
  Job job = job_for_operation(operation);
  describe_options(job_options(job), schema["properties"]);
  schema["properties"].merge_patch(embedded_json("call_fields.json"));
  if (operation == "submit") {
    schema["required"] = {"problem"};
  } else {
    for (const char* name : {"spec", "problem"}) schema["anyOf"].push_back({{"required", {name}}});
  }
  return schema;
}

void validate(const OrderedJson& value, const OrderedJson& schema, const std::string& place) {
  if (schema.contains("type") && !has_type(value, schema["type"])) {
    reject({}, "{} must have the type {}, not {}", place, schema["type"].dump(), value.type_name());
  }
  if (schema.contains("enum") && std::ranges::count(schema["enum"], value) == 0) {
    reject({}, "{} must be one of {}", place, schema["enum"].dump());
  }
  if (value.is_number()) validate_number(value, schema, place);
  if (value.is_object()) validate_object(value, schema, place);
  if (!value.is_array() || !schema.contains("items")) return;
  for (const OrderedJson& item : value) validate(item, schema["items"], "each of " + place);
}

OrderedJson parse_json(std::string_view text) {
  int64_t values = 0;
  const auto count = [&](int depth, OrderedJson::parse_event_t, const OrderedJson&) {
    if (depth > most_json_depth) reject({}, "the JSON is nested more than {} deep", most_json_depth);
    if (++values > most_json_values) reject({}, "the JSON has more than {} keys and values", most_json_values);
    return true;
  };
  // The parser would take it for the end, and drop the rest.
  if (const size_t at = text.find('\0'); at != text.npos) reject({}, "this is not JSON: byte {} is a NUL", at + 1);
  try {
    return OrderedJson::parse(text, count);
  } catch (const OrderedJson::exception& error) {
    const std::string_view message = error.what();
    reject({}, "this is not JSON: {}", message.substr(message.find(' ') + 1, 200));
  }
}

std::string dump_line(const OrderedJson& json) {
  return json.dump(-1, ' ', false, OrderedJson::error_handler_t::replace);
}

}  // namespace kiln
