#include "service/api/mcp_tools.hpp"

#include "base/text.hpp"
#include "report/brief.hpp"
#include "report/layout.hpp"
#include "report/text.hpp"
#include "service/api/schema.hpp"

namespace kiln {
namespace {

constexpr int64_t page_lines = 300;
constexpr int64_t most_printed_lines = 20;

OrderedJson tool_result(const std::string& text, bool is_error = false) {
  return {{"content", {{{"type", "text"}, {"text", text}}}}, {"isError", is_error}};
}

std::string describe_entry(const Catalog::Entry& entry) {
  return kiln::format(
      "Fill in {0}.cu and send it as `source`. To change the launch, edit {0}.yaml and send it as `spec`.\n\n"
      "{0}.cu:\n```cuda\n{1}```\n\n{0}.yaml:\n```yaml\n{2}```\n\nThe problem:\n```yaml\n{3}```\n",
      candidate_name, entry.starter_source, entry.starter_spec, entry.spec.files.front().value);
}

/// Without the padding that lines its columns up, which is most of a disassembly.
std::string listing_of(const CompileResult& result) {
  std::string text;
  for (const KernelReport& kernel : result.kernels) {
    text += kiln::format("// {}: {} registers\n", kernel.name, kernel.resources.registers);
    for (const std::string_view line : split(kernel.emitted, '\n')) {
      std::string words = replace_all(std::string(trim(line)), "\t", " ");
      words.erase(std::ranges::unique(words, [](char a, char b) { return a == ' ' && b == ' '; }).begin(), words.end());
      if (!words.empty()) text += words + "\n";
    }
  }
  return text;
}

/// A tool that runs no kernel changes only Kiln's cache. One that runs native code can do whatever that code does.
OrderedJson hints_for(const OrderedJson& tool, bool allows_host) {
  const bool runs_kernels = tool.value("runs_kernels", false);
  return {{"title", tool["title"]},
          {"readOnlyHint", !runs_kernels},
          {"destructiveHint", runs_kernels && allows_host},
          {"idempotentHint", !(runs_kernels && allows_host)},
          {"openWorldHint", runs_kernels && allows_host}};
}

}  // namespace

McpTools::McpTools(SharedExecutor& executor, const Catalog& catalog) : executor_(executor), catalog_(catalog) {
  const bool allows_host =
      std::ranges::any_of(executor.devices().devices, [](const DeviceInfo& device) { return device.target.on_host; });
  for (const OrderedJson& tool : embedded_json("mcp_tools.json")) {
    const std::string operation = operations_[tool["name"]] = tool.value("operation", "");
    const OrderedJson known = request_schema(operation.empty() ? "run" : operation)["properties"];
    OrderedJson schema{{"type", "object"}, {"properties", OrderedJson::object()}, {"additionalProperties", false}};
    for (const std::string name : tool.value("fields", OrderedJson::array()))
      schema["properties"][name] = known.at(name);
    schema["properties"].update(tool.value("more", OrderedJson::object()));
    if (tool.contains("fields")) schema["required"] = {"problem"};
    if (!operation.empty()) {
      schema["properties"]["spec"] = {{"type", "string"},
                                      {"description", "The candidate's YAML, if it is not the starter's."}};
    }
    listing_.push_back({{"name", tool["name"]},
                        {"title", tool["title"]},
                        {"description", tool["description"]},
                        {"inputSchema", schema},
                        {"annotations", hints_for(tool, allows_host)}});
  }
}

OrderedJson McpTools::call(const std::string& name, const OrderedJson& arguments, const Control& control) const {
  OrderedJson result;
  const auto failure = attempt([&] {
    const auto tool = std::ranges::find_if(listing_, [&](const OrderedJson& one) { return one["name"] == name; });
    validate(arguments, (*tool)["inputSchema"], "the call");
    if (name == "get_gpu_specs") {
      const DeviceList list = executor_.devices();
      result =
          tool_result(to_text(list) + (list.devices.empty() ? "kernels can only be compiled; see --allow-host\n" : ""));
    } else if (name == "list_problems") {
      result = tool_result(to_text(catalog_.specs()));
    } else if (name == "describe_problem") {
      result = tool_result(describe_entry(catalog_.at(arguments["problem"].get<std::string>())));
    } else {
      result = evaluate(operations_.at(name), arguments, control);
    }
  });
  return failure ? tool_result(to_text(*failure), true) : result;
}

OrderedJson McpTools::evaluate(const std::string& operation, const OrderedJson& arguments,
                               const Control& control) const {
  const Reply reply = read_call(operation, arguments, catalog_).perform(executor_, control);
  const bool has_failed = reply.answer().error.has_value();
  if (operation == "disassemble" && !has_failed) {
    return tool_result(
        some_lines(listing_of(std::get<CompileResult>(reply.result)), arguments.value("first_line", 1), page_lines));
  }
  std::string text = to_brief(reply.result);
  if (!reply.printed.empty()) text += "printed:\n" + printable(some_lines(reply.printed, 1, most_printed_lines));
  OrderedJson json = tool_result(text, has_failed);
  if (operation == "submit" && !has_failed)
    json["structuredContent"] = record_json(std::get<SubmitResult>(reply.result));
  return json;
}

}  // namespace kiln
