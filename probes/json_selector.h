// Follows the readings' paths and filters through JSON, one token at a time.
//
// A filter's member may come after the value that it decides on. So what is found in an object waits there, as one
// tally, until the object closes; then it is judged and handed to the object around it.
#pragma once

#include <cmath>
#include <map>

#include "probes/reading_collector.h"

namespace podcost::probes {

struct JsonScalar {
  enum class Kind { null, number, time, text };
  Kind kind = Kind::null;
  double value = NAN;
  std::string_view text;  // a string's content, or a word as it was written
  bool cut = false;       // the text is only the start of a longer one
};

// A scalar on its own is the reading `cost`.
class JsonSelector {
 public:
  JsonSelector(ReadingCollector& collector, Listener listener);

  void open(bool is_array);
  void close();
  // One of these comes before each value in an object or an array.
  void begin_member(std::string_view key);
  void begin_item();
  void scalar(const JsonScalar& scalar);

  size_t depth() const { return levels_.size(); }
  bool in_array() const { return !levels_.empty() && levels_.back().is_array; }

 private:
  struct Level {
    bool is_array = false;
    ReadingSet readings = 0;  // whose paths lead here
    size_t children = 0;
    size_t path_length = 0;
    std::map<const Matcher*, bool> verdicts;  // on this object's members so far
    // By reading, and by the last step whose filter is still to be applied.
    std::map<std::pair<size_t, size_t>, Tally> waiting;
  };

  void enter(const Step& step);
  void bare_scalar(const JsonScalar& scalar);
  void test_member(const JsonScalar& member, bool is_container);
  void settle(const Level& closed, size_t reading);
  void hand_up(size_t reading, size_t last_step, const Tally& tally);
  Tally filtered(size_t reading, size_t first_step, size_t last_step, const Level* object, const Tally& tally);

  ReadingCollector& collector_;
  Listener listener_;
  std::vector<Level> levels_;
  ReadingSet here_ = 0;  // the readings whose paths lead to the value that comes next
  ReadingSet with_filters_ = 0;
  Step member_;       // the latest
  std::string path_;  // kept only for a listener
};

}  // namespace podcost::probes
