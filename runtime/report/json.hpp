// Results for programs: one object each. Its fields are a public contract, so add to them and never change one.
#pragma once

#include "commands/bundle.hpp"
#include "commands/cache.hpp"
#include "commands/doctor.hpp"
#include "commands/job.hpp"
#include "commands/new.hpp"

namespace kiln {

std::string to_json(const RunResult& result);
std::string to_json(const ProfileResult& result);
std::string to_json(const CheckResult& result);
std::string to_json(const SubmitResult& result);
std::string to_json(const BenchResult& result);
std::string to_json(const TuneResult& result);
std::string to_json(const BundleResult& report);
std::string to_json(const CacheResult& report);
std::string to_json(const DoctorResult& result);
std::string to_json(const NewResult& draft);
std::string to_json(const std::vector<Spec>& specs);
std::string to_json(const DeviceList& list);

}  // namespace kiln
