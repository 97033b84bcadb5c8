#include "probes/text_scanner.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "probes/number.h"

namespace podcost::probes {
namespace {

constexpr std::string_view kCounterSuffix = "_total";

bool is_counter_of(std::string_view longer, std::string_view shorter) {
  return longer.starts_with(shorter) && longer.substr(shorter.size()) == kCounterSuffix;
}

// A label with two spellings equals a text if either of them does.
bool holds_for(const Label& label, const Matcher& matcher, ReadingCollector& collector) {
  const bool holds = collector.test(matcher, label.text);
  if (holds == matcher.equal || !label.unescaped || matcher.pattern) return holds;
  return matcher.matches(*label.unescaped);
}

Failure no_plain_number(size_t line_number, std::string_view name) {
  return {Outcome::bad_reply,
          fmt::format("line {} has no plain number for {}: a value such as 1,234 or 1.5M or 1h 5m is not guessed at",
                      line_number, quoted(name))};
}

Failure in_no_form(std::string_view hint = "") {
  return {Outcome::bad_reply,
          fmt::format("the reply is not JSON, a number or Prometheus text, nor a status page with a reading{}", hint)};
}

}  // namespace

TextScanner::TextScanner(ReadingCollector& collector, Listener listener)
    : collector_(collector), listener_(std::move(listener)) {
  for (size_t i = 0; i < collector.wanted().size(); ++i) {
    stand_ins_.emplace_back(collector.wanted()[i].take);
    const std::string_view metric = collector.wanted()[i].metric;
    if (metric.empty()) {
      collector.mark_mismatch(i, "it is not JSON, so it has no arrays, and filters only at a name's end");
      continue;
    }
    initials_.set(static_cast<unsigned char>(metric.front()));
    stems_.push_back(metric.substr(0, metric.size() - (metric.ends_with(kCounterSuffix) ? kCounterSuffix.size() : 0)));
    // `db0:expires` is written `db0:keys=1,expires=0`.
    clues_.push_back(metric.substr(metric.rfind(':') + 1));
  }
}

// find() of one character is memchr, which passes over a line many bytes at a time.
Trouble TextScanner::feed(std::string_view text) {
  size_t next_feed = text.find('\n');
  size_t next_return = text.find('\r');
  for (size_t at = 0; at < text.size();) {
    if (next_feed < at) next_feed = text.find('\n', at);
    if (next_return < at) next_return = text.find('\r', at);
    const size_t end = std::min({next_feed, next_return, text.size()});
    std::string_view line = text.substr(at, std::min(end - at, kMaxLineBytes + 1 - partial_.size()));
    if (end == text.size() || !partial_.empty()) line = partial_.append(line);
    if (end == text.size()) break;
    if (may_matter(line)) {
      if (auto trouble = end_line(line)) return trouble;
    }
    partial_.clear();
    if (end == next_feed) ++line_number_;
    at = end + 1;
  }
  return {};
}

Trouble TextScanner::finish() {
  if (auto trouble = end_line(partial_)) return trouble;
  if (!recognised_) {
    return lines_without_reading_ > 0 ? in_no_form()
                                      : Failure{Outcome::bad_reply, "the reply holds nothing but comments"};
  }
  for (const Point& point : newest_) count(point);
  for (size_t i = 0; i < stand_ins_.size(); ++i) {
    if ((met_ & only_reading(i)) == 0) collector_.tally(i).merge(stand_ins_[i]);
  }
  return {};
}

// Lines that nobody asked for are most of a large reply, and a flaw in one is no reason to fail.
bool TextScanner::may_matter(std::string_view line) const {
  if (line.empty()) return false;
  if (!recognised_ || listener_ || line.front() == '#' || line.front() == '{' || is_blank(line.front())) return true;
  if (is_prometheus_) {
    return initials_[static_cast<unsigned char>(line.front())] &&
           std::any_of(stems_.begin(), stems_.end(), [&](std::string_view stem) { return line.starts_with(stem); });
  }
  const auto has = [&](auto part) { return line.find(part) != std::string_view::npos; };
  return has('{') || std::any_of(clues_.begin(), clues_.end(), has);
}

Trouble TextScanner::end_line(std::string_view line) {
  const bool cut = line.size() > kMaxLineBytes;
  if (take_char(line, '#')) {
    comment(line);
    return {};
  }
  if (line.empty()) return {};
  if (!recognised_ && line.starts_with('<')) return in_no_form("; it looks like HTML or XML");
  if (auto trouble = data_line(line, cut)) return trouble;
  if (!recognised_ && ++lines_without_reading_ > kMaxLinesBeforeAReading) {
    return in_no_form(fmt::format(" in its first {} lines", kMaxLinesBeforeAReading));
  }
  return collector_.trouble();
}

// A metric with labels has no series until its first use, but its TYPE line is there from the start.
void TextScanner::comment(std::string_view line) {
  has_comments_ = true;
  const std::string_view keyword = take_word(line);
  if (keyword == "TYPE" || keyword == "HELP" || keyword == "EOF") recognised_ = is_prometheus_ = true;
  if (keyword != "TYPE") return;
  const std::string_view name = take_word(line);
  if (name.empty() || !initials_[static_cast<unsigned char>(name.front())]) return;
  const std::string_view type = take_word(line);
  const bool is_bare_counter = type == "counter" && !name.ends_with(kCounterSuffix);
  const bool has_suffixes =
      is_bare_counter || type == "histogram" || type == "summary" || type == "gaugehistogram" || type == "info";
  for (size_t i = 0; i < collector_.wanted().size(); ++i) {
    const std::string_view metric = collector_.wanted()[i].metric;
    if (type != "counter" && (is_counter_of(metric, name) || is_counter_of(name, metric))) {
      has_namesake_ |= only_reading(i);
    } else if (metric == name && has_suffixes) {
      collector_.mark_mismatch(i, "that metric's series have suffixes, such as _total, _count or _sum");
    } else if (metric == name || (is_bare_counter && is_counter_of(metric, name))) {
      collector_.tally(i).mark_present();
      if (type == "counter") counters_ |= only_reading(i);
    }
  }
}

Trouble TextScanner::data_line(std::string_view line, bool cut) {
  std::string_view rest = line;
  const std::string_view name = take_name(rest);
  const Point named = readings_of(name);
  const bool wanted = (named.own | named.standing_in) != 0;
  if (cut) {
    const bool wanted_as_status = !is_prometheus_ && readings_of(line.substr(0, line.find_first_of(":="))).own != 0;
    if (!wanted && !wanted_as_status) return {};
    return Failure{Outcome::too_large, fmt::format("line {} is longer than {} KiB", line_number_, kMaxLineBytes >> 10)};
  }
  // Written by hand, `jobs: 3` may stand under `# TYPE jobs gauge`, which alone would make `jobs` 0.
  const bool may_be_status = !is_prometheus_ || (!wanted && readings_of(name.substr(0, name.rfind(':'))).own != 0);
  if (!may_be_status && !wanted && !listener_ && !name.empty()) return {};

  // A row of numbers, as under nginx's `accepts handled requests`, is not a sample, unless comments say otherwise.
  const bool is_row = !has_comments_ && !is_prometheus_ && !wanted && !name.empty() && !starts_name(name.front()) &&
                      std::none_of(name.begin(), name.end(), is_letter);
  if (!is_row && sample_.parse(line)) {
    recognised_ = true;
    is_prometheus_ = is_prometheus_ || !sample_.labels.empty();
    // A Prometheus name may end in a colon, so `jobs: 3` is a sample of `jobs:` as well as a status line.
    const bool is_status_too = may_be_status && sample_.labels.empty() && name.ends_with(':');
    sample(!is_status_too);
    if (!is_status_too) return {};
  } else if (wanted && (is_prometheus_ || take_char(rest, '{'))) {
    return Failure{Outcome::bad_reply, fmt::format("line {} is not a valid Prometheus sample", line_number_)};
  }
  if (!may_be_status) return {};
  has_status_lines_ = true;
  read_status_line(line, [this](const StatusPair& pair) { status_pair(pair); });
  return {};
}

void TextScanner::sample(bool list) {
  if (list && listener_ && !std::isnan(sample_.value)) listener_(sample_.spelling(), sample_.value);
  const Point named = readings_of(sample_.name);
  met_ |= named.own;
  for_each_reading(named.own, [&](size_t i) { collector_.tally(i).mark_present(); });
  const Point point{.own = passing(named.own, sample_),
                    .standing_in = passing(named.standing_in, sample_),
                    .value = sample_.value,
                    .timestamp = sample_.timestamp.value_or(0)};
  if ((point.own | point.standing_in) == 0) return;
  sample_.timestamp ? keep_newest(sample_.series(), point) : count(point);
}

void TextScanner::status_pair(const StatusPair& pair) {
  using Kind = StatusPair::Kind;
  if (pair.kind == Kind::number || pair.kind == Kind::time) {
    recognised_ = true;
    if (listener_ && !std::isnan(pair.value)) listener_(SampleLine{.name = pair.name}.spelling(), pair.value);
  }
  for_each_reading(readings_of(pair.name).own, [&](size_t i) {
    const bool needs_number = collector_.wanted()[i].take != Take::count;
    if (needs_number && pair.kind == Kind::text) {
      return collector_.mark_mismatch(i, "it is text, and not a number or a time");
    }
    if (needs_number && pair.kind == Kind::unclear) {
      if ((met_ & only_reading(i)) == 0) collector_.fail(no_plain_number(line_number_, pair.name));
      return;
    }
    stand_ins_[i].mark_present();
    if (passing(only_reading(i), {}) == 0) return;
    pair.kind == Kind::time ? stand_ins_[i].add_time(pair.value) : stand_ins_[i].add(pair.value);
  });
}

TextScanner::Point TextScanner::readings_of(std::string_view name) const {
  Point point;
  if (name.empty() || !initials_[static_cast<unsigned char>(name.front())]) return point;
  for (size_t i = 0; i < collector_.wanted().size(); ++i) {
    const std::string_view metric = collector_.wanted()[i].metric;
    if (metric == name) point.own |= only_reading(i);
    if ((counters_ & ~has_namesake_ & ~met_ & only_reading(i)) == 0) continue;
    if (is_counter_of(metric, name) || is_counter_of(name, metric)) point.standing_in |= only_reading(i);
  }
  return point;
}

ReadingSet TextScanner::passing(ReadingSet readings, const SampleLine& line) {
  ReadingSet passed = 0;
  for_each_reading(readings, [&](size_t i) {
    bool passes = true;
    for (const Matcher& matcher : collector_.wanted()[i].matchers) {
      const auto label = std::find_if(line.labels.begin(), line.labels.end(),
                                      [&](const Label& each) { return each.name == matcher.label; });
      const bool has_label = label != line.labels.end();
      collector_.applied(matcher, has_label);
      passes = passes && (has_label ? holds_for(*label, matcher, collector_) : collector_.test(matcher, ""));
    }
    if (passes) passed |= only_reading(i);
  });
  return passed;
}

// A series may come with its history, and only its newest point is its value.
void TextScanner::keep_newest(uint64_t series, const Point& point) {
  if (const auto known = place_of_series_.find(series); known != place_of_series_.end()) {
    if (point.timestamp >= newest_[known->second].timestamp) newest_[known->second] = point;
    return;
  }
  // Beyond the limit, each further series reuses the last slot. That is enough if a series' points are adjacent.
  if (newest_.size() > kMaxTimedSeries) {
    collector_.note(
        fmt::format("more than {} series have timestamps; where the rest repeat a series, its points are "
                    "summed unless they stand together",
                    kMaxTimedSeries));
    count(newest_.back());
    newest_.pop_back();
    place_of_series_.erase(last_series_);
  }
  place_of_series_[series] = newest_.size();
  newest_.push_back(point);
  last_series_ = series;
}

void TextScanner::count(const Point& point) {
  for_each_reading(point.own, [&](size_t i) { collector_.tally(i).add(point.value); });
  for_each_reading(point.standing_in, [&](size_t i) { stand_ins_[i].add(point.value); });
}

}  // namespace podcost::probes
