#include "select/tuning_record.hpp"

#include <algorithm>
#include <cmath>

#include <nlohmann/json.hpp>

#include "base/hash.hpp"
#include "base/text.hpp"
#include "os/files.hpp"

namespace kiln {
namespace {

using Json = nlohmann::json;

constexpr int64_t largest_record_bytes = 256 << 20;

std::string dump(const Json& json) { return json.dump(1, ' ', false, Json::error_handler_t::replace); }

std::string short_digest(const Json& json) { return to_hex(bytes_of(sha256(dump(json)))).substr(0, 16); }

std::string prefix_of(const TuningSubject& subject) {
  return short_digest({subject.spec, subject.device, subject.source, subject.dtype}) + "-";
}

Json point_json(const TuningPoint& point) { return {{"variant", point.variant}, {"settings", point.settings}}; }

TuningPoint read_point(const Json& json) { return {json.at("variant"), json.at("settings")}; }

TuningTrial read_trial(const Json& json) {
  const std::optional<Status> status = parse_status(json.at("status").get<std::string>());
  if (!status) reject({}, "a trial has an unknown status");
  return {read_point(json), *status, json.value("median_us", 0.0), json.value("message", "")};
}

TuningRecord read_record(const Json& json) {
  // The library would convert a floating number, whatever its size.
  if (!json.at("version").is_number_integer()) reject({}, "it is damaged: its version is not an integer");
  if (const int64_t version = json.at("version"); version != tuning_version) {
    fail(version > tuning_version ? Status::unsupported : Status::invalid_input, {},
         "it has format version {}, and this Kiln reads up to version {}", version, tuning_version);
  }
  if (!std::ranges::all_of(json.at("dims"), &Json::is_number_integer))
    reject({}, "it is damaged: a dim is not an integer");
  TuningRecord record{{json.at("spec"), json.at("device"), json.at("source"), json.at("dtype")},
                      json.at("dims"),
                      read_point(json.at("untuned"))};
  for (const Json& trial : json.at("trials")) record.trials.push_back(read_trial(trial));
  return record;
}

}  // namespace

std::string to_string(const TuningPoint& point) {
  std::string text = point.variant;
  for (const auto& [name, value] : point.settings) text += kiln::format(" {}={}", name, value);
  return text;
}

void insert_by_rank(std::vector<TuningTrial>& trials, const TuningTrial& trial) {
  const auto rank_of = [](const TuningTrial& one) { return one.status == Status::ok ? one.median_us : HUGE_VAL; };
  trials.insert(std::ranges::find_if(trials, [&](auto& other) { return rank_of(trial) < rank_of(other); }), trial);
}

TuningRecord read_tuning_record(const std::string& path) {
  return with_error_prefix(kiln::format("cannot use the tuning record '{}': ", path), [&] {
    const InputFile file(path);
    if (file.size() > largest_record_bytes) reject({}, "it has {}", format_bytes(file.size()));
    try {
      return read_record(Json::parse(file.read(0, file.size())));
    } catch (const Json::exception& error) {
      reject({}, "it is damaged: {}", error.what());
    }
  });
}

std::string TuningStore::folder_of(const std::string& spec) const {
  std::string name = spec.substr(0, 64);
  std::ranges::replace_if(name, [](char c) { return !is_word_character(c); }, '_');
  return kiln::format("{}/tuning/{}", cache_folder_, name);
}

bool TuningStore::knows(const std::string& spec) const {
  return !cache_folder_.empty() && !list_folder(folder_of(spec)).empty();
}

int64_t TuningStore::count() const {
  int64_t records = 0;
  for (const std::string& spec : list_folder(folder_of(""))) {
    records += std::ranges::count_if(list_folder(folder_of(spec)), [](auto& name) { return name.ends_with(".json"); });
  }
  return records;
}

std::vector<std::string> TuningStore::paths(const std::string& spec) const {
  const std::string folder = folder_of(spec);
  std::vector<std::string> found;
  for (const std::string& name : list_folder(folder)) {
    if (name.ends_with(".json")) found.push_back(path_in(folder, name));
  }
  return found;
}

std::vector<std::string> TuningStore::paths(const TuningSubject& subject) const {
  const std::string prefix = prefix_of(subject);
  std::vector<std::string> found = paths(subject.spec);
  std::erase_if(found, [&](const std::string& path) { return !base_name(path).starts_with(prefix); });
  return found;
}

std::string TuningStore::path_of(const TuningRecord& record) const {
  if (cache_folder_.empty()) fail(Status::environment_error, {}, "tuning records need a folder: set KILN_CACHE_DIR");
  return path_in(folder_of(record.subject.spec), prefix_of(record.subject) + short_digest(record.dims) + ".json");
}

void TuningStore::save(const TuningRecord& record) const {
  const auto& [spec, device, source, dtype] = record.subject;
  Json json{{"version", tuning_version},
            {"spec", spec},
            {"device", device},
            {"source", source},
            {"dtype", dtype},
            {"dims", record.dims},
            {"untuned", point_json(record.untuned)},
            {"trials", Json::array()}};
  for (const TuningTrial& trial : record.trials) {
    Json& entry = json["trials"].emplace_back(point_json(trial.point));
    entry["status"] = name_of(trial.status);
    entry.update(trial.status == Status::ok ? Json{{"median_us", trial.median_us}} : Json{{"message", trial.message}});
  }
  write_file(path_of(record), {dump(json), "\n"});
}

}  // namespace kiln
