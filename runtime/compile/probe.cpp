#include "compile/probe.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "base/tokens.hpp"
#include "os/elf.hpp"
#include "os/embedded.hpp"

namespace kiln {
namespace {

std::string address_of_kernel(const CompileJob& job) {
  const auto [name, parameters] = split_overload(job.name);
  return parameters.empty() ? "&" + job.name : kiln::format("static_cast<void (*){}>(&{})", parameters, name);
}

}  // namespace

std::string probe_source(const CompileJob& job) {
  std::string text =
      "\n#line 1 \"kiln.probe\"\n" + std::string(embedded_under("runtime/source/shims/probe").at(0).text);
  // A member's path is its parameter's position and then names. Its struct is listed before it.
  std::map<std::string, std::string> types;
  for (const std::string& path : job.members) {
    const std::string outer = path.substr(0, path.rfind('.'));
    const std::string whole =
        types.contains(outer) ? types[outer]
                              : kiln::format("kiln_parameter<{}, decltype({})>::type", outer, address_of_kernel(job));
    const std::string member = kiln::format("kiln_outer{}*)0)->{}", types.size(), path.substr(outer.size() + 1));
    const bool has_members =
        std::ranges::any_of(job.members, [&](auto& other) { return other.starts_with(path + "."); });
    text += kiln::format(
        "using kiln_outer{0} = kiln_element<{1}>::type;\n"
        "using kiln_inner{0} = kiln_member<{4}<decltype((({2})>::type, KILN_OFFSET(kiln_outer{0}, {3}), "
        "sizeof(kiln_outer{0})>;\n",
        types.size(), whole, member, path.substr(outer.size() + 1), has_members ? "kiln_outlined" : "kiln_described");
    types.emplace(path, kiln::format("decltype((({})", member));
  }
  return text;
}

std::vector<std::string> probe_expressions(const CompileJob& job) {
  std::string members;
  for (size_t i = 0; i < job.members.size(); ++i) members += kiln::format(", kiln_inner{}", i);
  std::vector<std::string> expressions{
      address_of_kernel(job),
      kiln::format("&{}<kiln_parameters<decltype({})>::type{}>", probe_name, address_of_kernel(job), members)};
  for (const std::string& symbol : job.symbols) expressions.push_back("&" + symbol);
  return expressions;
}

void read_probe(const CompileJob& job, const std::vector<std::string>& mangled, Binary& binary) {
  const std::string probe = demangle(mangled.at(1));
  const std::vector<std::string_view> parts = template_arguments(probe);
  if (parts.size() != job.members.size() + 1 || !parts[0].starts_with("kiln_list<")) {
    fail(Status::compile_error, {}, "this name is not a __global__ function");
  }
  const std::vector<std::string_view> parameters = template_arguments(parts[0]);
  binary.entry = mangled[0];
  binary.signature = join({parameters.begin(), parameters.end()});
  for (size_t i = 0; i < job.members.size(); ++i) binary.members.push_back({job.members[i], std::string(parts[i + 1])});
  binary.symbols.assign(mangled.begin() + 2, mangled.end());
}

}  // namespace kiln
