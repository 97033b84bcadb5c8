// Picks readings out of Prometheus text or a plain status page as it arrives.
//
// `jobs 3` belongs to both forms, so one scanner reads them. A TYPE or HELP comment or a label settles that the page is
// Prometheus text; until then, a line that is no sample is read as a status line.
#pragma once

#include <bitset>
#include <string_view>
#include <unordered_map>

#include "probes/reading_collector.h"
#include "probes/sample_line.h"
#include "probes/status_line.h"

namespace podcost::probes {

// Of a line that is asked for. Other lines are passed over, however long.
inline constexpr size_t kMaxLineBytes = 16 << 10;
// No page has so long a preamble, and a wrong path may lead to megabytes of anything.
inline constexpr size_t kMaxLinesBeforeAReading = 1000;
// Of those that are asked for and have timestamps. Remembering so many takes under 1 MiB.
inline constexpr size_t kMaxTimedSeries = 10'000;

class TextScanner {
 public:
  TextScanner(ReadingCollector& collector, Listener listener);
  Trouble feed(std::string_view text);
  Trouble finish();

  bool is_status_page() const { return has_status_lines_ && !is_prometheus_; }

 private:
  // A reading uses the samples that have its exact name. If the page has none, it uses a substitute: a status line, or
  // for the counter `jobs_total` the samples of a library that omits the suffix or adds it twice.
  struct Point {
    ReadingSet own = 0;
    ReadingSet standing_in = 0;
    double value = 0;
    double timestamp = 0;
  };

  bool may_matter(std::string_view line) const;
  Trouble end_line(std::string_view line);
  void comment(std::string_view line);
  Trouble data_line(std::string_view line, bool cut);
  void sample(bool list);
  void status_pair(const StatusPair& pair);
  Point readings_of(std::string_view name) const;
  ReadingSet passing(ReadingSet readings, const SampleLine& line);
  void keep_newest(uint64_t series, const Point& point);
  void count(const Point& point);

  ReadingCollector& collector_;
  Listener listener_;
  std::vector<std::string_view> stems_;  // a line of Prometheus text that matters starts with one of these
  std::vector<std::string_view> clues_;  // a status line that matters has one of these in it
  std::bitset<256> initials_;            // of the stems
  std::vector<Tally> stand_ins_;
  ReadingSet met_ = 0;           // by a sample of their own name
  ReadingSet counters_ = 0;      // by their TYPE line
  ReadingSet has_namesake_ = 0;  // of another type, whose name differs only by `_total`
  std::vector<Point> newest_;    // of each series with timestamps, in the page's order
  std::unordered_map<uint64_t, size_t> place_of_series_;
  uint64_t last_series_ = 0;  // in `newest_`
  std::string partial_;
  SampleLine sample_;
  size_t line_number_ = 1;
  size_t lines_without_reading_ = 0;
  bool recognised_ = false;  // some line has shown that this is one of the forms at all
  bool is_prometheus_ = false;
  bool has_status_lines_ = false;
  bool has_comments_ = false;
};

}  // namespace podcost::probes
