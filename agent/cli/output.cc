#include "agent/cli/output.h"

#include <fmt/core.h>

#include <algorithm>

#include "agent/base/json.h"
#include "agent/cli/yaml.h"

namespace podcost::cli {

void print_table(const std::vector<Row>& rows, std::string_view indent) {
  std::vector<size_t> widths;
  for (const Row& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], printable(row[i]).size());
  }
  for (const Row& row : rows) {
    std::string line(indent);
    for (size_t i = 0; i < row.size(); ++i)
      line += fmt::format("{:<{}}", printable(row[i]), i + 1 < row.size() ? widths[i] + 3 : 0);
    fmt::print("{}\n", line);
  }
}

void print_line(const std::string& line) { fmt::print("{}\n", printable(line, 4000)); }
void print_data(const std::string& output, const Json& json) {
  fmt::print("{}\n", output == "yaml" ? to_yaml(json) : dump(json, 2));
}
void print_note(const std::string& note) { fmt::print(stderr, "{}\n", printable(note)); }

std::string cell(std::optional<int64_t> number) { return number ? std::to_string(*number) : "-"; }
std::string cpu_cell(std::optional<Millicores> cpu) { return cpu ? fmt::format("{}m", cpu->count()) : "-"; }
std::string memory_cell(std::optional<Bytes> memory) {
  return memory ? fmt::format("{}Mi", round_up(*memory, kMiB) / kMiB) : "-";
}
std::string age_cell(std::optional<Duration> age) {
  return age ? format_duration(std::chrono::floor<std::chrono::seconds>(*age)) : "-";
}

Json sizes_as_json(const model::Sizes& sizes) {
  return {{"cpuRequestMillicores", or_null(unless_zero(sizes.cpu.request))},
          {"cpuLimitMillicores", or_null(unless_zero(sizes.cpu.limit))},
          {"memoryRequestBytes", or_null(unless_zero(sizes.memory.request))},
          {"memoryLimitBytes", or_null(unless_zero(sizes.memory.limit))}};
}

}  // namespace podcost::cli
