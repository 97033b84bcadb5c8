#include "probes/json_selector.h"

#include <fmt/core.h>

#include <algorithm>

namespace podcost::probes {
namespace {

// Keeping or looking up a verdict takes about as long as so many steps of a pattern.
constexpr size_t kStepsPerVerdict = 16;

Tally tally_of(const JsonScalar& scalar, Take take) {
  Tally tally(take);
  switch (scalar.kind) {
    case JsonScalar::Kind::null: tally.add_null(); break;
    case JsonScalar::Kind::time: tally.add_time(scalar.value); break;
    default: tally.add(scalar.value);
  }
  return tally;
}

}  // namespace

JsonSelector::JsonSelector(ReadingCollector& collector, Listener listener)
    : collector_(collector), listener_(std::move(listener)) {
  for (size_t i = 0; i < collector.wanted().size(); ++i) {
    const Reading& reading = collector.wanted()[i];
    here_ |= only_reading(i);
    for (size_t steps = 1; steps <= reading.path.size(); ++steps) {
      if (!reading.filter_after(steps).empty()) with_filters_ |= only_reading(i);
    }
  }
}

void JsonSelector::open(bool is_array) {
  // An object or an array has no text, but it is not absent: `session!=""` holds for it.
  test_member({.kind = JsonScalar::Kind::text, .text = is_array ? "[...]" : "{...}"}, true);
  levels_.push_back({.is_array = is_array, .readings = here_, .path_length = path_.size()});
}

void JsonSelector::close() {
  const Level closed = std::move(levels_.back());
  levels_.pop_back();
  for_each_reading(closed.readings, [&](size_t reading) { settle(closed, reading); });
}

void JsonSelector::begin_member(std::string_view key) {
  member_.key = key;
  enter(member_);
}

void JsonSelector::begin_item() { enter({.kind = Step::Kind::index, .index = levels_.back().children}); }

void JsonSelector::enter(const Step& step) {
  Level& level = levels_.back();
  ++level.children;
  here_ = 0;
  for_each_reading(level.readings, [&](size_t i) {
    const std::vector<Step>& path = collector_.wanted()[i].path;
    if (path.size() < depth()) return;
    const Step& asked = path[depth() - 1];
    if (asked.kind != Step::Kind::any && asked.kind != step.kind) {
      collector_.mark_mismatch(i, level.is_array ? "there is an array on its path, which needs [*]"
                                                 : "there is an object where it has an index");
    } else if (asked.kind == Step::Kind::any || (asked.index == step.index && asked.key == step.key)) {
      here_ |= only_reading(i);
    }
  });
  if (listener_) {
    path_.resize(level.path_length);
    spell(path_, step);
  }
}

void JsonSelector::scalar(const JsonScalar& scalar) {
  if (listener_ && !std::isnan(scalar.value)) listener_(levels_.empty() ? "cost" : path_, scalar.value);
  if (levels_.empty()) return bare_scalar(scalar);
  test_member(scalar, false);
  for_each_reading(here_, [&](size_t i) {
    const Reading& reading = collector_.wanted()[i];
    if (reading.path.size() == depth()) {
      if (scalar.kind == JsonScalar::Kind::text) collector_.mark_mismatch(i, "it is text, and not a number or a time");
      hand_up(i, depth(), tally_of(scalar, reading.take));
    } else if (scalar.kind != JsonScalar::Kind::null) {
      collector_.mark_mismatch(i, "its path goes on past a number or a string");
    }
  });
}

void JsonSelector::bare_scalar(const JsonScalar& scalar) {
  for_each_reading(here_, [&](size_t i) {
    const Reading& reading = collector_.wanted()[i];
    const auto holds = [](const Matcher& matcher) { return matcher.matches(""); };
    for (const Matcher& matcher : reading.matchers) collector_.applied(matcher, false);
    if (reading.metric == "cost" && std::all_of(reading.matchers.begin(), reading.matchers.end(), holds)) {
      collector_.tally(i).merge(tally_of(scalar, reading.take));
    } else {
      collector_.mark_mismatch(i, "it is a bare number, whose one reading is cost");
    }
  });
}

// An object's members decide the filter on that object, and the filters on its scalars and arrays, however nested.
void JsonSelector::test_member(const JsonScalar& member, bool is_container) {
  if (levels_.empty() || in_array()) return;
  Level& object = levels_.back();
  const auto test = [&](const Matcher& matcher) {
    if (matcher.label != member_.key || !collector_.spend(kStepsPerVerdict)) return;
    if (is_container && !matcher.pattern && !matcher.value.empty()) {
      collector_.note(fmt::format("the member {} is an object or an array, so a filter can only compare it with \"\"",
                                  spell_label(matcher.label)));
    }
    if (member.cut && matcher.pattern) {
      collector_.fail({Outcome::too_large, fmt::format("the member {} is too long for a pattern, at over {} KiB",
                                                       spell_label(matcher.label), member.text.size() >> 10)});
    }
    // null is as good as absent, unless it is asked for by name.
    const bool is_absent = member.kind == JsonScalar::Kind::null && matcher.value != "null";
    object.verdicts[&matcher] = collector_.test(matcher, is_absent ? "" : member.text);
  };
  for_each_reading(object.readings & with_filters_, [&](size_t i) {
    const Reading& reading = collector_.wanted()[i];
    for (size_t steps = std::max<size_t>(1, depth() - 1); steps <= reading.path.size(); ++steps) {
      if (steps > depth() && reading.path[steps - 1].kind == Step::Kind::key) break;
      for (const Matcher& matcher : reading.filter_after(steps)) test(matcher);
    }
  });
}

void JsonSelector::settle(const Level& closed, size_t reading) {
  const Reading& asked = collector_.wanted()[reading];
  const size_t steps = depth();  // that lead to what has closed
  Tally inside(asked.take);
  if (asked.path.size() > steps) {
    if (closed.children == 0 && asked.path[steps].kind == Step::Kind::any) inside.mark_present();
  } else if (asked.take == Take::count) {
    inside.add(1);
    if (closed.is_array && asked.path.back().kind == Step::Kind::key) {
      collector_.note(fmt::format("{} counts an array as one thing; add [*] to count its items", asked.text));
    }
  } else {
    collector_.mark_mismatch(reading, "it is an object or an array; name a number in it, or count() what is in it");
  }
  if (closed.is_array) return hand_up(reading, steps, inside);

  const auto end = closed.waiting.lower_bound({reading + 1, 0});
  for (auto found = closed.waiting.lower_bound({reading, 0}); found != end; ++found) {
    inside.merge(filtered(reading, steps + 1, found->first.second, &closed, found->second));
  }
  if (steps == 0) return collector_.tally(reading).merge(inside);
  if (inside.is_blank() && !asked.filter_after(steps).empty()) inside.mark_lacking();
  hand_up(reading, steps - 1, filtered(reading, steps, steps, &closed, inside));
}

void JsonSelector::hand_up(size_t reading, size_t last_step, const Tally& tally) {
  if (tally.is_blank()) return;
  if ((with_filters_ & only_reading(reading)) == 0) return collector_.tally(reading).merge(tally);
  const auto object = std::find_if(levels_.rbegin(), levels_.rend(), [](const Level& each) { return !each.is_array; });
  if (object == levels_.rend()) return collector_.tally(reading).merge(filtered(reading, 1, last_step, nullptr, tally));
  object->waiting.try_emplace({reading, last_step}, collector_.wanted()[reading].take).first->second.merge(tally);
}

// With no object around, every member is absent.
Tally JsonSelector::filtered(size_t reading, size_t first_step, size_t last_step, const Level* object,
                             const Tally& tally) {
  const Reading& asked = collector_.wanted()[reading];
  bool passes = true;
  for (size_t steps = first_step; steps <= last_step; ++steps) {
    for (const Matcher& matcher : asked.filter_after(steps)) {
      if (!collector_.spend(kStepsPerVerdict)) return tally;
      const bool has_member = object != nullptr && object->verdicts.contains(&matcher);
      collector_.applied(matcher, has_member);
      passes = passes && (has_member ? object->verdicts.at(&matcher) : collector_.test(matcher, ""));
    }
  }
  if (passes) return tally;
  Tally turned_away(asked.take);
  turned_away.mark_filtered_out();
  return turned_away;
}

}  // namespace podcost::probes
