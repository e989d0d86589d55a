// Options as the fields of a JSON request.
#pragma once

#include "commands/options.hpp"
#include "report/json_parts.hpp"

namespace kiln {

/// Adds the JSON Schema of each option that has a field to those of an object's properties.
void describe_options(const Options& options, OrderedJson& properties);
/// `json` must fit that schema.
void read_options(const Options& options, const OrderedJson& json);
/// Writes those that differ from `defaults`, which are the same options of another request.
void write_options(const Options& options, const Options& defaults, OrderedJson& json);

}  // namespace kiln
