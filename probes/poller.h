// Polls one pod: knows when, reads the reply, and evaluates the pod's expressions.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <utility>

#include "probes/expression.h"
#include "probes/failure.h"
#include "probes/rate.h"

namespace podcost::probes {

class ReplyReader;

struct Plan {
  std::string url;  // empty if every reading is of the cgroup
  std::chrono::nanoseconds interval{};
  std::chrono::nanoseconds timeout{};
  std::vector<Expression> expressions;
  // An open connection locks everyone else out of a server that takes one at a time, so by default each is closed.
  bool keep_alive = false;
  std::vector<std::pair<std::string, std::string>> headers;  // each has passed header_problem()
  bool drain = false;                                        // the request carries `Podcost-Drain: true`
};

struct Poll {
  Trouble trouble;                                        // with the request or the reply
  std::vector<std::optional<double>> values;              // one for each expression
  std::map<std::string, std::optional<double>> readings;  // by their spelling, as in `rate(jobs)`
  // Where an expression may not mean what its author thinks. They never quote the reply.
  std::vector<std::string> notes;
  // For a reading with no value that is not simply absent: what the reply has in its place, or what the node lacks.
  std::map<std::string, std::string> mismatches;
  std::set<std::string> lacking_a_time;  // the expressions, by their text, that would have taken 0 from time()
  Instant began;
  bool drained = false;  // the request that this answers carried the drain header
};

// Starts a GET. `body` takes a 2xx reply piece by piece and may return false to end it. `done` is called once, and not
// before Fetch returns. Dropping the result cancels the request.
using Fetch = std::function<std::shared_ptr<void>(const Plan& plan, std::function<bool(std::string_view)> body,
                                                  std::function<void(Trouble)> done)>;

// Polls start together, on whole seconds of the clock: waking up costs more than a poll does.
inline constexpr std::chrono::seconds kPollTick(1);

// The first poll comes within 5 s. `seed` fixes the phase, which spreads a node's pods over the interval.
Instant first_poll(Instant now, std::chrono::nanoseconds interval, uint64_t seed);
Instant next_poll(Instant now, std::chrono::nanoseconds interval, uint64_t seed);

class Poller {
 public:
  struct Dependencies {
    Fetch fetch;
    // With a filter on containers it must heed Matcher::matches, and Reading::take as a Tally does.
    std::function<std::optional<double>(const Reading&)> cgroup;
    std::function<Instant()> now;
    std::function<void(const Poll&)> done;  // must not destroy the poller
    std::function<std::chrono::system_clock::time_point()> wall_now = std::chrono::system_clock::now;  // for time()
    // Runs after the reply, and before `cgroup` is asked. Null if that can be at once. Else `ready` is called later,
    // unless the result is dropped.
    std::function<std::shared_ptr<void>(const Plan&, std::function<void()> ready)> prepare;
    // Why `cgroup` gave no value; empty if that is not known.
    std::function<std::string(const Reading&)> lack;
  };

  Poller(Plan plan, uint64_t seed, Dependencies dependencies);
  ~Poller();

  bool is_due(Instant now) const { return now >= due_ && !busy(); }
  // Polls if it is time to.
  void tick(Instant now);
  // Polls at once. A request under way may have been answered before the caller's cause arose, so another follows it.
  void poll_now();
  // While draining it is due every second, and sends a request, with the drain header, even if it needs no reply. After
  // that one more request is due within a second, since a probe without the header is what lets the program resume.
  void set_draining(bool draining);
  bool draining() const { return plan_.drain; }
  // Whether a poll is under way.
  bool busy() const { return reader_ != nullptr || preparing_ != nullptr; }
  const Plan& plan() const { return plan_; }

 private:
  std::chrono::nanoseconds interval() const { return plan_.drain ? kPollTick : plan_.interval; }
  void start();
  void finish(Trouble trouble);
  void prepare(const Trouble& trouble);
  void conclude(Trouble trouble);
  Poll evaluate(Trouble trouble, const ReplyReader* reader);

  Plan plan_;
  uint64_t seed_;
  Dependencies dependencies_;
  std::vector<Reading> wanted_;
  std::map<std::string, Rate> rates_;
  Instant due_;
  Instant began_;         // of the latest poll
  bool drained_ = false;  // the latest request carried the drain header
  bool again_ = false;
  std::unique_ptr<ReplyReader> reader_;
  std::shared_ptr<void> request_;
  std::shared_ptr<void> preparing_;
};

// Why a reading had no value in a poll that went well.
std::string why_absent(const Reading& reading, const Poll& poll);

// The distinct readings that the expressions take from a reply.
std::vector<Reading> reply_readings(const std::vector<Expression>& expressions);

}  // namespace podcost::probes
