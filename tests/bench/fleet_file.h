// A fleet's costs from a file: a line for each pod, with a number for each probe.
#pragma once

#include <fstream>
#include <sstream>

#include "agent/base/result.h"
#include "agent/base/text.h"
#include "probes/decoder.h"
#include "probes/number.h"
#include "tests/bench/cost_workloads.h"

namespace podcost::bench {

using Fleet = std::vector<Costs>;

// Blanks, commas or semicolons part the numbers. Fractions are rounded as the agent rounds them.
inline Result<Costs> parse_costs(std::string line) {
  std::erase(line, '"');
  const bool points_may_group = line.find(';') != std::string::npos;
  const auto parts_cells = [](char c) { return c == ',' || c == ';'; };
  std::ranges::replace_if(
      line, [&](char c) { return parts_cells(c) || c == '\t'; }, ' ');
  Costs costs;
  for (const std::string& word : split(line, ' ')) {
    const auto number = probes::parse_number(word);
    if (!number || !std::isfinite(*number))
      return fail("value {}, \"{}\", is not a number", costs.size() + 1, printable(word, 40));
    if (points_may_group && word.size() > 4 && word[word.size() - 4] == '.')
      return fail("value {}, {}, could be a fraction or thousands; write whole numbers", costs.size() + 1, word);
    costs.push_back(cost::to_cost(*number, 1));
  }
  if (!costs.empty() && costs.size() != kTicks) {
    return fail("found {} costs, and a pod needs {}: one for each probe, with no gap and no comma within a number",
                costs.size(), kTicks);
  }
  return costs;
}

// Empty lines, and those that start with "# ", are passed over.
inline Result<Fleet> read_fleet(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::ostringstream bytes;
  if (!file || !(bytes << file.rdbuf())) return fail("{}: cannot be read, or is empty", path);
  std::stringstream text;
  char last = 0;
  probes::Transcoder decoder([&](std::string_view piece) {
    for (const char c : piece) {
      if (std::exchange(last, c) != '\r' || c != '\n') text.put(c == '\r' ? '\n' : c);
    }
    return probes::Trouble();
  });
  if (decoder.feed(bytes.view()) || decoder.finish()) return fail("{}: ends in the middle of a character", path);

  Fleet fleet;
  int number = 1;
  for (std::string line; std::getline(text, line); ++number) {
    if (trim(line).starts_with("# ")) continue;
    auto costs = parse_costs(line);
    if (!costs) return fail("{}, line {}: {}", path, number, costs.error());
    if (!costs->empty()) fleet.push_back(std::move(*costs));
  }
  if (fleet.size() < 2) return fail("{}: a choice of victims takes at least 2 pods, and it has {}", path, fleet.size());
  return fleet;
}

}  // namespace podcost::bench
