// What the commands print. Every cell and note is made printable here.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "agent/base/json_fwd.h"
#include "agent/model/objects.h"

namespace podcost::cli {

using Row = std::vector<std::string>;

// Aligned as kubectl does it.
void print_table(const std::vector<Row>& rows, std::string_view indent = "");
void print_line(const std::string& line);
// Whether `-o` asks for JSON or YAML.
inline bool is_data(const std::string& output) { return output == "json" || output == "yaml"; }
void print_data(const std::string& output, const Json& json);
// On stderr, so that it stays out of pipes.
void print_note(const std::string& note);

// These give "-" for nothing.
std::string cell(std::optional<int64_t> number);
std::string cpu_cell(std::optional<Millicores> cpu);
std::string memory_cell(std::optional<Bytes> memory);
std::string age_cell(std::optional<Duration> age);

template <typename Amount>
std::optional<Amount> unless_zero(Amount amount) {
  return amount == 0 ? std::nullopt : std::optional(amount);
}

// These give "-" for 0.
inline std::string amount_cell(Millicores cpu) { return cpu_cell(unless_zero(cpu)); }
inline std::string amount_cell(Bytes memory) { return memory_cell(unless_zero(memory)); }
template <typename Amount>
std::string size_cell(const model::Size<Amount>& size) {
  return amount_cell(size.request) + "/" + amount_cell(size.limit);
}
Json sizes_as_json(const model::Sizes& sizes);

}  // namespace podcost::cli
