#include "trace/binding.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "base/overloaded.hpp"
#include "base/text.hpp"

namespace kiln {
namespace {

/// A default in a declaration, if it is a plain number.
Datum literal_value(const std::string& text) {
  if (text == "true" || text == "false") return int{text == "true"};
  if (const auto whole = parse_integer(text)) return *whole;
  char* end = nullptr;
  const double value = std::strtod(text.c_str(), &end);
  return end != text.c_str() && (*end == '\0' || std::string_view(end) == "f") ? Datum(value) : Datum();
}

/// Each is sent as its name, its address, its parameters' kinds, and pybind11's names and defaults for them.
std::vector<OfferedFunction> read_offered(const Datum& offered, const BuiltLauncher& launcher) {
  std::vector<OfferedFunction> functions;
  for (const Datum& sent : offered.items) {
    OfferedFunction function{sent[0].string(), &sent - offered.items.data(),
                             launcher.locate(sent[1].integer()).value_or(Location{})};
    const auto declared = std::ranges::find_if(launcher.functions, [&](const HostFunction& each) {
      return each.where.file == function.where.file && each.where.line <= function.where.line &&
             function.where.line <= each.last_line && each.parameters.size() == sent[2].items.size();
    });
    if (declared != launcher.functions.end()) function.where = declared->where;
    for (size_t i = 0; i < sent[2].items.size(); ++i) {
      const Named<std::string> written =
          declared != launcher.functions.end() ? declared->parameters[i] : Named<std::string>{};
      function.parameters.push_back({written.name.empty() ? sent[3][i][0].bytes : written.name, sent[2][i].string(),
                                     sent[3][i][1].value_or(literal_value(written.value)), sent[3][i][0].bytes});
    }
    // An export comes after the definition that offers the same name, and says more.
    std::erase_if(functions, [&](const OfferedFunction& earlier) { return earlier.name == function.name; });
    functions.push_back(std::move(function));
  }
  return functions;
}

OfferedFunction choose_function(const std::vector<OfferedFunction>& functions, const std::string& name) {
  for (const OfferedFunction& function : functions) {
    if (!name.empty() && (function.name == name || function.name.ends_with("::" + name))) return function;
  }
  if (functions.empty()) {
    reject(
        {},
        "the source has no launcher: no host function that is not a template; write one, or name the kernel in a spec");
  }
  if (!name.empty()) reject({}, "the source has no function '{}'{}", name, suggestion(name, names_of(functions)));
  if (functions.size() == 1) return functions[0];
  for (const char* usual : {"forward", "solve"}) {
    if (const OfferedFunction* found = find_named(functions, usual)) return *found;
  }
  reject({}, "the source has several functions; choose {} with --function", join_choices(names_of(functions)));
}

Datum datum_of(const Value& value) {
  if (const auto* dtype = std::get_if<DType>(&value)) return scalar_type_of(*dtype);
  return std::holds_alternative<int64_t>(value) ? Datum(std::get<int64_t>(value)) : Datum(to_number(value));
}

Datum datum_of(const Argument& argument) {
  const auto list = [](const Argument::List& given) {
    Datum items = Datum::list({});
    for (const Argument& item : given.items) items.items.push_back(datum_of(item));
    return items;
  };
  return std::visit(
      Overloaded{[](Argument::Null) { return Datum(); }, [](const Value& value) { return datum_of(value); },
                 [](const View& view) { return Datum(view); }, list,
                 [&](const auto&) -> Datum { reject({}, "a launcher cannot take {}", argument.text); }},
      argument.value);
}

bool suits_parameter(const Datum& given, const LauncherParameter& parameter) {
  const auto all = [&](bool (Datum::*test)() const) {
    return given.kind == Datum::Kind::list && std::ranges::all_of(given.items, test);
  };
  if (parameter.takes_tensor()) return given.is_tensor() || !given;
  if (parameter.kind == "tensors" || parameter.kind == "numbers")
    return all(parameter.kind == "tensors" ? &Datum::is_tensor : &Datum::is_number);
  if (parameter.kind == "integer") return given.is_number() && given.number() == std::trunc(given.number());
  return parameter.kind == "real" ? given.is_number() : !given.is_tensor();
}

std::string lower_case(std::string text) {
  for (char& c : text) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return text;
}

/// The name itself, or else the only one that differs from it just in case.
std::optional<std::string> match_name(const std::string& name, std::vector<std::string> known) {
  if (std::ranges::count(known, name) > 0) return name;
  std::erase_if(known, [&](const std::string& each) { return lower_case(each) != lower_case(name); });
  return known.size() == 1 ? std::optional(known[0]) : std::nullopt;
}

std::optional<std::string> match_name(const LauncherParameter& parameter, const std::vector<std::string>& known) {
  const std::optional<std::string> own = match_name(parameter.name, known);
  return own ? own : match_name(parameter.keyword, known);
}

/// Gives a function the problem's tensors and numbers, where the step has no `args`.
class AutomaticBinder {
 public:
  AutomaticBinder(const LauncherCall& call, const OfferedFunction& function) : call_(call), function_(function) {
    for (const Tensor& tensor : call.scope.tensors) {
      if (tensor.role != Role::temp) tensors_.push_back(tensor.name);
      if (tensor.role == Role::input) ++inputs_;
    }
    for (const LauncherParameter& parameter : function.parameters) {
      if (!parameter.takes_tensor()) continue;
      const bool is_matched = match_name(parameter, tensors_).has_value();
      if (parameter.kind != "optional tensor") ++needed_;
      by_name_ = by_name_ && (is_matched || parameter.kind == "optional tensor");
      matches_ += is_matched ? 1 : 0;
      ++places_;
    }
    by_name_ = by_name_ && matches_ > 0;
  }

  std::vector<Argument> bind() && {
    const bool takes_list = std::ranges::count(function_.parameters, "tensors", &LauncherParameter::kind) > 0;
    if (!by_name_ && !takes_list && (places_ < inputs_ || needed_ > tensors_.size())) {
      reject({}, "{} takes {}, and the problem has {} and {} ({}); give its 'args' in a `call` step", function_.name,
             count_of(static_cast<int64_t>(places_), "tensor"), count_of(static_cast<int64_t>(inputs_), "input"),
             count_of(static_cast<int64_t>(tensors_.size() - inputs_), "output"), join(tensors_));
    }
    std::vector<Argument> arguments;
    for (const LauncherParameter& parameter : function_.parameters) {
      Argument& argument =
          arguments.emplace_back(parameter.takes_tensor() ? tensor_for(parameter) : number_for(parameter));
      if (parameter.kind != "tensors") continue;
      Argument::List rest;
      while (next_ + places_ < inputs_ + taken_) rest.items.push_back(tensor_named(tensors_[next_++]));
      argument = {"the inputs", std::move(rest)};
    }
    return arguments;
  }

 private:
  [[nodiscard]] Argument tensor_named(const std::string& name) const {
    return {name, whole_view(find_named(call_.scope.tensors, name) - call_.scope.tensors.data(), call_.scope)};
  }

  Argument tensor_for(const LauncherParameter& parameter) {
    ++taken_;
    if (by_name_) {
      const auto name = match_name(parameter, tensors_);
      return name ? tensor_named(*name) : Argument{"none"};
    }
    // An optional tensor gets only an input that the others leave over.
    if (parameter.kind == "optional tensor" && needed_ >= inputs_) return {"none"};
    if (parameter.kind == "optional tensor") ++needed_;
    return tensor_named(tensors_.at(next_++));
  }

  [[nodiscard]] Argument number_for(const LauncherParameter& parameter) const {
    if (parameter.kind == "stream" || parameter.kind == "tensors") return {"Kiln's"};
    if (const auto name = match_name(parameter, call_.numbers)) return {*name, call_.scope.values.at(*name)};
    if (parameter.fallback.is_number()) {
      const Value value = parameter.kind == "integer" ? Value(static_cast<int64_t>(parameter.fallback.number()))
                                                      : parameter.fallback.number();
      return {to_source(value), value};
    }
    if (parameter.kind == "optional") return {"none"};
    const bool is_number = parameter.kind == "integer" || parameter.kind == "real";
    if (!is_number || parameter.name.empty()) {
      reject({}, "Kiln cannot tell what to pass as parameter {} of {}; give its 'args' in a `call` step",
             &parameter - function_.parameters.data() + 1, function_.name);
    }
    reject({},
           "{0} takes '{1}', which is not a dim or a scalar of the problem ({2}); add -D {1}=EXPRESSION, or give its "
           "'args' in a `call` step",
           function_.name, parameter.name, join(call_.numbers));
  }

  const LauncherCall& call_;
  const OfferedFunction& function_;
  std::vector<std::string> tensors_;  ///< the inputs, then the outputs
  size_t inputs_ = 0;
  size_t places_ = 0;  ///< parameters that can take a tensor
  size_t needed_ = 0;  ///< those of them that get one
  size_t matches_ = 0;
  size_t taken_ = 0;
  size_t next_ = 0;
  bool by_name_ = true;
};

}  // namespace

OfferedFunction choose_launcher(const BuiltLauncher& launcher, const Datum& offered, const std::string& name) {
  return choose_function(read_offered(offered, launcher), name);
}

LauncherBinding bind_launcher(const LauncherCall& call, const OfferedFunction& function) {
  LauncherBinding binding{function.position, call.is_body() ? "the code" : function.name, function.where};
  if (call.is_body()) {
    for (const Argument& argument : call.arguments.value()) binding.arguments.push_back(datum_of(argument));
    return binding;
  }
  const std::vector<Argument> arguments =
      call.arguments ? *call.arguments
                     : with_location(function.where, [&] { return AutomaticBinder(call, function).bind(); });
  const std::vector<LauncherParameter>& parameters = function.parameters;
  const auto may_be_left_out = [](const LauncherParameter& each) {
    return each.fallback || each.kind.starts_with("optional") || each.kind == "stream";
  };
  if (arguments.size() > parameters.size() ||
      !std::ranges::all_of(std::span(parameters).subspan(arguments.size()), may_be_left_out)) {
    reject({}, "{} takes {}, and 'args' has {}", function.name, count_of(std::ssize(parameters), "argument"),
           arguments.size());
  }
  std::vector<std::string> texts;
  for (size_t i = 0; i < parameters.size(); ++i) {
    const LauncherParameter& parameter = parameters[i];
    binding.arguments.push_back(i < arguments.size() ? datum_of(arguments[i]) : parameter.fallback);
    if (i >= arguments.size()) continue;
    const std::string& text = arguments[i].text;
    if (!suits_parameter(binding.arguments.back(), parameter)) {
      reject({}, "argument {} of {} is '{}', and it takes: {}", i + 1, function.name, text, parameter.kind);
    }
    texts.push_back(parameter.name.empty() || parameter.name == text ? text : parameter.name + " = " + text);
  }
  binding.text = kiln::format("{}({})", function.name, join(texts));
  return binding;
}

}  // namespace kiln
