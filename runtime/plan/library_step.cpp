#include <algorithm>
#include "base/text.hpp"
#include "plan/planner.hpp"

namespace kiln {

class Planner::LibraryStep final : public StepContext {
 public:
  LibraryStep(Planner& planner, const CallSpec& call) : planner_(planner), call_(call) {}

  [[nodiscard]] std::string_view name() const override { return call_.form->name; }

  [[nodiscard]] MatrixOperand matrix(std::string_view key, std::initializer_list<DType> dtypes) const override {
    const Expression& expression = call_.arguments.at(std::string(key));
    const View view = planner_.view_of(expression);
    expression.with_context([&] {
      if (view.shape.size() < 2) reject({}, "{} needs a matrix, and this has shape {}", name(), to_string(view.shape));
      if (view.shape.back() > 1 && view.strides.back() != 1)
        reject({}, "a matrix's rows may not have gaps; copy it to a temp first");
      if (std::ranges::count(dtypes, view.dtype) > 0) return;
      std::vector<std::string> names;
      for (const DType dtype : dtypes) names.emplace_back(name_of(dtype));
      reject({}, "{} takes {}, not {}", name(), join_choices(names), name_of(view.dtype));
    });
    if (find_named(call_.form->keys, key)->kind == StepKey::Kind::result) planner_.require_writable(view.tensor);
    return {view, expression.text()};
  }

  [[nodiscard]] double number(std::string_view key, double absent) const override {
    const auto found = call_.arguments.find(key);
    return found != call_.arguments.end() ? found->second.number(planner_.scope_) : absent;
  }

  [[nodiscard]] std::string_view word(std::string_view key) const override { return call_.words.at(std::string(key)); }

  View add_error_flags(const Shape& shape, std::string message) override {
    // Every step in the plan gets its own stretch of one hidden temp.
    std::vector<Tensor>& tensors = planner_.scope_.tensors;
    if (!planner_.status_tensor_) {
      planner_.status_tensor_ = tensors.size();
      tensors.push_back({.name = "(library status)", .dtype = DType::i32, .shape = {0}});
    }
    int64_t& used = tensors[*planner_.status_tensor_].shape[0];
    View flags{*planner_.status_tensor_, DType::i32, used, shape, dense_strides(shape)};
    used += element_count(shape);
    planner_.plan_.errors.push_back({flags, std::move(message), planner_.step_->where});
    return flags;
  }

  void emit(const LibraryCall& call) override {
    // The step has been counted once. An uneven batch makes many calls of it.
    if (calls_++ > 0) planner_.count_step();
    planner_.emit(call);
  }

 private:
  Planner& planner_;
  const CallSpec& call_;
  int64_t calls_ = 0;
};

void Planner::add(const CallSpec& call) {
  LibraryStep step(*this, call);
  call.form->emit_calls(step);
}

}  // namespace kiln
