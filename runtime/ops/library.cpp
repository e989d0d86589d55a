#include "ops/library.hpp"

namespace kiln {

namespace {

template <class... Ops>
std::vector<StepForm> forms_of(std::type_identity<std::variant<Ops...>>) {
  std::vector<StepForm> all;
  for (const std::vector<StepForm>& forms : {Ops::forms()...}) all.insert(all.end(), forms.begin(), forms.end());
  return all;
}

}  // namespace

const std::vector<StepForm>& library_step_forms() {
  static const std::vector<StepForm> forms = forms_of(std::type_identity<LibraryCall>{});
  return forms;
}

std::string_view name_of(const LibraryCall& call) {
  return std::visit([](const auto& op) { return op.name; }, call);
}

std::vector<size_t> tensors_of(const LibraryCall& call) {
  return std::visit([](const auto& op) { return op.tensors(); }, call);
}

}  // namespace kiln
