#include "commands.hpp"
#include "report/json.hpp"
#include "report/text.hpp"

namespace kiln {

int list_command(const Request& request, const Console& console) {
  std::vector<Spec> specs;
  for (const std::string& name : request.spec.empty() ? bundled_spec_names() : std::vector{request.spec}) {
    specs.push_back(open_spec(name, request.limits).spec);
  }
  console.write(console.json ? to_json(specs) : to_text(specs));
  return 0;
}

}  // namespace kiln
