#include "tests/bench/traces.h"

#include <map>
#include <numbers>

#include "agent/base/text.h"
#include "agent/base/time.h"
#include "probes/decoder.h"
#include "probes/number.h"
#include "tests/bench/cost_workloads.h"

namespace podcost::bench {
namespace {

constexpr int kDaySeconds = 86400;
constexpr int64_t kMaxTraceSeconds = 400 * kDaySeconds;

std::vector<std::string> cells_of(const std::string& line, char separator) {
  std::vector<std::string> cells(1);
  bool quoted = false;
  for (const char c : line) {
    if (c == '"') {
      quoted = !quoted;
    } else if (c == separator && !quoted) {
      cells.emplace_back();
    } else if (c != ',' || separator != ',') {  // in a comma-separated file, other commas group thousands
      cells.back() += c == ',' ? '.' : c;
    }
  }
  for (std::string& cell : cells) cell = std::string(trim(cell));
  return cells;
}

std::optional<double> seconds_of(std::string text) {
  if (const auto number = probes::parse_number(text)) {
    return std::abs(*number) < 1e15 ? std::optional(*number > 1e11 ? *number / 1000 : *number)
                                    : std::nullopt;  // milliseconds since 1970
  }
  if (text.size() > 10 && text[10] == ' ') text[10] = 'T';
  const auto time = parse_time(text) ? parse_time(text) : parse_time(text + "Z");
  return time ? std::optional<double>(to_unix(*time)) : std::nullopt;
}

// Where each of time, CPU and memory stands, and the unit that its name gives.
struct Columns {
  std::array<size_t, 3> index{0, 1, 2};
  std::string cpu_unit, memory_unit;
};

Columns read_header(const std::vector<std::string>& cells) {
  Columns columns;
  for (size_t i = 0; i < cells.size(); ++i) {
    const std::string name = lower_case(cells[i]);
    const auto has = [&](const char* part) { return name.find(part) != std::string::npos; };
    if (has("cpu")) {
      columns.index[1] = i;
      columns.cpu_unit = has("milli") ? "m" : "";
    } else if (has("mem")) {
      columns.index[2] = i;
      columns.memory_unit = has("mib") ? "Mi" : has("gib") ? "Gi" : has("kib") ? "Ki" : has("mb") ? "M" : "";
    } else if (has("time")) {
      columns.index[0] = i;
    }
  }
  return columns;
}

Result<std::map<int64_t, Demand>> read_rows(const std::string& text) {
  const char separator = text.find('\t') != std::string::npos && text.find(',') == std::string::npos ? '\t'
                         : text.find(';') != std::string::npos                                       ? ';'
                                                                                                     : ',';
  std::map<int64_t, Demand> rows;
  std::optional<Columns> columns;
  for (const std::string& line : split(text, '\n')) {
    const auto cells = cells_of(line, separator);
    if (join(cells, "").empty() || cells[0].starts_with('#') || cells[0].starts_with("sep=")) continue;
    if (rows.empty() && std::none_of(cells.begin(), cells.end(), seconds_of)) {
      columns = read_header(cells);
      continue;
    }
    if (!columns) columns.emplace();
    const auto cell = [&](size_t which) {
      return columns->index.at(which) < cells.size() ? cells[columns->index.at(which)] : "";
    };
    const auto is_gap = [](const std::string& given) { return given.empty() || lower_case(given) == "nan"; };
    if (cells.size() >= 3 && (is_gap(cell(1)) || is_gap(cell(2)))) continue;  // a missed scrape
    const auto time = seconds_of(cell(0));
    const auto cpu = parse_millicores(cell(1) + columns->cpu_unit);
    const auto memory = parse_bytes(cell(2) + columns->memory_unit);
    if (!time || !cpu || !memory)
      return fail("expected a time, cores and bytes in the row \"{}\"", printable(line, 100));
    Demand& row = rows[std::llround(*time)];
    row = {std::max(row.millicores, static_cast<float>(cpu->count())),
           std::max(row.bytes, static_cast<float>(memory->count()))};
  }
  return rows;
}

}  // namespace

Trace make_trace(std::string_view kind, int seed) {
  Random random(seed);
  Trace trace(10 * kDaySeconds);
  const double cpu = log_normal(random, 500, 0.3), memory = log_normal(random, to_double(600 * kMiB), 0.3);
  double drift = 0, height = 0;
  int64_t next = 0, until = 0;
  for (int64_t second = 0; second < std::ssize(trace); ++second) {
    drift = 0.999 * drift + gauss(random, 0, 0.0005);  // about 1%, over a quarter of an hour
    const double day =
        kind == "daily cycle" ? std::sin(2 * std::numbers::pi * static_cast<double>(second) / kDaySeconds) : 0;
    if (kind == "rare bursts") {
      // About twice a day, for some minutes, to around ten times the usual use and at times to forty.
      if (next == 0 || second >= next) {
        until = next == 0 ? 0 : second + static_cast<int64_t>(log_normal(random, 300, 1));
        next = until + 1 + static_cast<int64_t>(exponential(random, kDaySeconds / 2.0));
        height = log_normal(random, 10, 0.7);
      }
      trace[second] = {static_cast<float>((second < until ? 2 : 1) * cpu * std::max(0.0, gauss(random, 1, 0.05))),
                       static_cast<float>((second < until ? height : 1) * memory * (1 + drift))};
      continue;
    }
    if (second >= next) {
      until = second + (kind == "short jobs" ? 20 : 5);
      next = until + static_cast<int64_t>(exponential(random, 900));
      height = log_normal(random, 2, 0.15);
    }
    const double factor = kind == "short jobs"                             ? (second < until ? height : 0)
                          : kind == "five-second spikes" && second < until ? height
                                                                           : 1;
    trace[second] = {static_cast<float>(factor * cpu * (1 + 0.5 * day) * std::max(0.0, gauss(random, 1, 0.05))),
                     static_cast<float>(factor * memory * (1 + 0.2 * day + drift))};
  }
  return trace;
}

Result<std::map<int64_t, Demand>> parse_rows(std::string_view csv) {
  std::string text;
  probes::Transcoder decoder([&](std::string_view piece) {
    for (const char c : piece) text += c == '\r' ? '\n' : c;
    return probes::Trouble();
  });
  if (decoder.feed(csv) || decoder.finish()) return fail("the file ends in the middle of a character");
  auto rows = read_rows(text);
  if (!rows) return tl::make_unexpected(rows.error());
  if (rows->size() < 2) return fail("expected at least two rows of time, CPU and memory");
  const int64_t first = rows->begin()->first;
  if (rows->rbegin()->first - first > kMaxTraceSeconds)
    return fail("the trace is longer than {} days", kMaxTraceSeconds / kDaySeconds);
  return rows;
}

Result<Trace> parse_trace(std::string_view csv) {
  const auto rows = parse_rows(csv);
  if (!rows) return tl::make_unexpected(rows.error());
  const int64_t first = rows->begin()->first;
  Trace trace;
  for (const auto& [time, demand] : *rows) {
    trace.resize(time - first, trace.empty() ? demand : Demand(trace.back()));
    trace.push_back(demand);
  }
  return trace;
}

}  // namespace podcost::bench
