// Results for programs: one object each. Its fields are a public contract, so add to them and never change one.
#pragma once

#include "commands/bundle.hpp"
#include "commands/cache.hpp"
#include "commands/doctor.hpp"
#include "commands/new.hpp"

namespace kiln {

std::string to_json(const Result& result);
std::string to_json(const Series& series);
std::string to_json(const BundleReport& report);
std::string to_json(const CacheReport& report);
std::string to_json(const Checkup& checkup);
std::string to_json(const Draft& draft);
std::string to_json(const std::vector<Spec>& specs);
std::string to_json(const DeviceList& list);

}  // namespace kiln
