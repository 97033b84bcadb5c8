#include "agent/node/socket_counter.h"

#include <ctime>

namespace podcost::node {
namespace {

// A turn can overrun by one read, which is at worst a walk over the node's whole hash table.
constexpr Duration kScanTurn = 1ms;

Duration own_cpu_time() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

}  // namespace

std::shared_ptr<void> SocketCounter::count(const std::string& uid, const cgroups::Network& network,
                                           const cgroups::TcpCounters& counters, const Wanted& wanted, net::Task done) {
  sample::Connections& connections = pods_[uid].connections;
  connections.observe(counters, wanted.is_probed);
  const Duration rest = wanted.exact ? 0s : sample::scan_interval(round_);
  if (!connections.wants_scan(wanted.ports, rest, Clock::now())) return nullptr;
  auto scan = std::make_shared<Scan>(Scan{uid, network.scan(wanted.ports), std::move(done)});
  if (scans_.empty()) loop_.post(lifetime_, [this] { take_turn(); });
  scans_.push_back(scan);
  return scan;
}

void SocketCounter::take_turn() {
  using State = cgroups::SocketScan::State;
  const std::shared_ptr<Scan> scan = scans_.front().lock();
  scans_.pop_front();
  State state = State::running;
  if (scan) {
    const Duration cpu_before = own_cpu_time();
    const Instant end = Clock::now() + kScanTurn;
    do {
      state = scan->sockets.step();
    } while (state == State::running && Clock::now() < end);
    scan->cpu += own_cpu_time() - cpu_before;
    if (state == State::running) scans_.push_back(scan);
  }
  if (!scans_.empty()) loop_.post(lifetime_, [this] { take_turn(); });
  if (state == State::running) return;
  state == State::done ? finish(*scan) : forget(scan->uid);
  scan->done();
}

void SocketCounter::finish(const Scan& scan) {
  const auto found = pods_.find(scan.uid);
  if (found == pods_.end()) return;
  Counted& pod = found->second;
  pod.connections.scanned(scan.sockets.counts(), scan.sockets.was_cut_short(), Clock::now());
  round_ += scan.cpu - std::exchange(pod.scan_time, scan.cpu);
}

const sample::Connections* SocketCounter::find(const std::string& uid) const {
  const auto found = pods_.find(uid);
  return found == pods_.end() ? nullptr : &found->second.connections;
}

void SocketCounter::forget(const std::string& uid) {
  if (const auto pod = pods_.extract(uid)) round_ -= pod.mapped().scan_time;
}

}  // namespace podcost::node
