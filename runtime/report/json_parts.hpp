// What every JSON report is made of.
#pragma once

#include <nlohmann/json.hpp>

#include "evaluate/result.hpp"

namespace kiln {

using OrderedJson = nlohmann::ordered_json;

/// The fields that every answer starts with.
OrderedJson answer_json(const Answer& answer);

/// The whole object, with its version and its status.
std::string dump_report(Status status, const OrderedJson& fields);

}  // namespace kiln
