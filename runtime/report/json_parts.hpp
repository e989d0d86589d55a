// What every JSON report is made of.
#pragma once

#include <nlohmann/json.hpp>

#include "commands/job.hpp"

namespace kiln {

using OrderedJson = nlohmann::ordered_json;

/// The fields that every answer starts with.
OrderedJson answer_json(const Answer& answer);

OrderedJson result_json(const RunResult& result);
OrderedJson diagnosis_json(const Diagnosis& diagnosis);
OrderedJson check_json(const Check& check);
/// Of a series whose submission has passed.
OrderedJson record_json(const SubmitResult& series);
OrderedJson profile_json(const RunResult& result, const Profile& profile);

/// The whole object, with its version and its status.
std::string dump_report(Status status, const OrderedJson& fields);

}  // namespace kiln
