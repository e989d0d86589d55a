// What a JSON request may say: the options of its command, and the fields of call_fields.json. The checks, the OpenAPI
// document and the tools' schemas all come from those.
#pragma once

#include "commands/job.hpp"
#include "report/json_parts.hpp"

namespace kiln {

/// Those of the routes, which are the commands that a user can ask for and `disassemble`.
std::vector<std::string> operation_names();
/// With the defaults that the operation has.
Job job_for_operation(std::string_view operation);

/// The JSON Schema of an operation's request.
OrderedJson request_schema(std::string_view operation);

/// Fails, naming the place, unless the value fits. It knows only the keywords that Kiln's schemas use.
void validate(const OrderedJson& value, const OrderedJson& schema, const std::string& place = "the request");

/// Fails on text that is not JSON, or that would take far more memory than its size.
OrderedJson parse_json(std::string_view text);

/// On one line, with anything that is not UTF-8 replaced.
std::string dump_line(const OrderedJson& json);

/// One of the JSON files beside this one.
OrderedJson embedded_json(std::string_view name);

}  // namespace kiln
