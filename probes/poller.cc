#include "probes/poller.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "probes/reply.h"

namespace podcost::probes {
namespace {

auto find_reading(const std::vector<Reading>& readings, const Reading& reading) {
  return std::find_if(readings.begin(), readings.end(), [&](const Reading& r) { return r.text == reading.text; });
}

void add_note(Poll& poll, const std::string& note) {
  if (std::find(poll.notes.begin(), poll.notes.end(), note) == poll.notes.end()) poll.notes.push_back(note);
}

std::string fallback_note(const Expression& expression, double fallback, const Poll& poll) {
  std::string note = fmt::format("only `or {}` gives a value to {}", fallback, expression.text());
  for (const Reading& reading : expression.readings()) {
    const auto found = poll.readings.find(reading.text);
    if (found == poll.readings.end() || found->second) continue;
    return note + ": " + why_absent(reading, poll);
  }
  return note;
}

}  // namespace

std::string why_absent(const Reading& reading, const Poll& poll) {
  const auto mismatch = poll.mismatches.find(reading.text);
  if (reading.of_cgroup) {
    const bool of_network = reading.metric == "cgroup.tcp_connections" || reading.metric == "cgroup.network_bytes";
    const char* usual =
        of_network ? "the pod's network counters have not been read" : "no such container's cgroup has been read";
    return fmt::format("{} has no value: {}", reading.text,
                       mismatch == poll.mismatches.end() ? usual : mismatch->second);
  }
  return fmt::format("the reply has no reading {}{}", reading.text,
                     mismatch == poll.mismatches.end() ? "" : ": " + mismatch->second);
}

Instant next_poll(Instant now, std::chrono::nanoseconds interval, uint64_t seed) {
  const auto phase = kPollTick * static_cast<int64_t>(seed % std::max<uint64_t>(1, interval / kPollTick));
  return now + interval - (now.time_since_epoch() + phase) % interval;
}

Instant first_poll(Instant now, std::chrono::nanoseconds interval, uint64_t seed) {
  return next_poll(now, std::min<std::chrono::nanoseconds>(interval, std::chrono::seconds(5)), seed);
}

std::vector<Reading> reply_readings(const std::vector<Expression>& expressions) {
  std::vector<Reading> wanted;
  for (const Expression& expression : expressions) {
    for (const Reading& reading : expression.readings()) {
      if (!reading.of_cgroup && find_reading(wanted, reading) == wanted.end()) wanted.push_back(reading);
    }
  }
  return wanted;
}

Poller::Poller(Plan plan, uint64_t seed, Dependencies dependencies)
    : plan_(std::move(plan)),
      seed_(seed),
      dependencies_(std::move(dependencies)),
      wanted_(reply_readings(plan_.expressions)),
      due_(first_poll(dependencies_.now(), interval(), seed)) {}

Poller::~Poller() = default;

void Poller::tick(Instant now) {
  if (!is_due(now)) return;
  due_ = next_poll(now, interval(), seed_);
  start();
}

void Poller::poll_now() {
  again_ = busy();
  if (!busy()) start();
}

void Poller::set_draining(bool draining) {
  if (std::exchange(plan_.drain, draining) == draining) return;
  due_ = std::min(due_, next_poll(dependencies_.now(), kPollTick, seed_));
}

void Poller::start() {
  const bool has_news = plan_.drain || drained_;
  began_ = dependencies_.now();
  drained_ = plan_.drain && !plan_.url.empty();
  if (plan_.url.empty() || (wanted_.empty() && !has_news)) return prepare({});
  reader_ = std::make_unique<ReplyReader>(wanted_);
  request_ = dependencies_.fetch(
      plan_, [this](std::string_view bytes) { return reader_->feed(bytes); },
      [this](Trouble trouble) { finish(std::move(trouble)); });
}

void Poller::finish(Trouble trouble) {
  if (wanted_.empty()) {
    // The request was sent only for its drain header, so any body is accepted, even one that the reader stopped
    // reading.
    if (reader_->trouble()) trouble.reset();
  } else if (!trouble || reader_->trouble()) {
    trouble = reader_->finish();
  }
  if (trouble) reader_.reset();
  prepare(trouble);
}

void Poller::prepare(const Trouble& trouble) {
  if (dependencies_.prepare) preparing_ = dependencies_.prepare(plan_, [this, trouble] { conclude(trouble); });
  if (!preparing_) conclude(trouble);
}

void Poller::conclude(Trouble trouble) {
  const auto preparation = std::move(preparing_);
  const auto reader = std::move(reader_);
  const bool again = std::exchange(again_, false);
  dependencies_.done(evaluate(std::move(trouble), reader.get()));
  // After `done`, since a poll that needs no request can end at once.
  if (again && !busy()) start();
}

Poll Poller::evaluate(Trouble trouble, const ReplyReader* reader) {
  Poll poll{.trouble = std::move(trouble), .began = began_, .drained = drained_};
  const Instant now = dependencies_.now();
  const double unix_seconds = std::chrono::duration<double>(dependencies_.wall_now().time_since_epoch()).count();
  if (reader != nullptr) poll.notes = reader->notes();
  for (size_t i = 0; reader != nullptr && i < wanted_.size(); ++i) {
    if (!reader->value(i) && !reader->mismatch(i).empty()) poll.mismatches[wanted_[i].text] = reader->mismatch(i);
  }
  const Expression::Lookup lookup = [&](const Reading& reading, bool rate) {
    auto value = reading.of_cgroup ? dependencies_.cgroup(reading)
                                   : reader->value(find_reading(wanted_, reading) - wanted_.begin());
    if (!value && reading.of_cgroup && dependencies_.lack) {
      if (std::string why = dependencies_.lack(reading); !why.empty()) poll.mismatches[reading.text] = std::move(why);
      poll.readings[reading.text] = std::nullopt;  // so that its rate is not said to wait for a second probe
    }
    if (rate && value) {
      Rate& counter = rates_[reading.text];
      counter.observe(*value, now);
      value = counter.per_second();
    }
    return poll.readings[rate ? "rate(" + reading.text + ")" : reading.text] = value;
  };
  for (const Expression& expression : plan_.expressions) {
    // Without a reply not even `jobs or 0` has a value: a pod that does not answer is not known to be idle.
    const bool can_evaluate = reader != nullptr || !expression.needs_reply();
    const auto result = can_evaluate ? expression.evaluate_in_detail(lookup, unix_seconds) : Expression::Evaluation{};
    poll.values.push_back(result.value);
    if (result.lacks_a_time) poll.lacking_a_time.insert(expression.text());
    if (result.fallback) add_note(poll, fallback_note(expression, *result.fallback, poll));
    for (const std::string& note : expression.notes()) add_note(poll, note);
  }
  return poll;
}

}  // namespace podcost::probes
