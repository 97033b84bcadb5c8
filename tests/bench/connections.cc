// The CPU of counting 110 pods' connections every 5 s, and the longest time for which that keeps the loop. Each pod is
// a process in a network namespace of its own, so it needs root. One has 20,000 sockets, and the others 20.
#include <fmt/core.h>
#include <net/if.h>
#include <netinet/in.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>

#include "agent/base/process.h"
#include "agent/node/socket_counter.h"
#include "tests/bench/cpu_ratio.h"

namespace podcost::bench {
namespace {

constexpr size_t kPods = 110;
constexpr size_t kIntervalSeconds = 5;
constexpr uint16_t kPort = 8080;
// Both ends of a connection are in the pod.
constexpr int kUsualConnections = 10;
constexpr int kMostConnections = 10'000;
constexpr int kConnectionsPerProcess = 2000;

void must(bool ok, const char* what) {
  if (ok) return;
  perror(what);
  _exit(1);
}

// Returns 0 in the child, which ends with its parent.
pid_t fork_tied() {
  const pid_t child = fork();
  must(child >= 0, "fork");
  if (child == 0) prctl(PR_SET_PDEATHSIG, SIGKILL);
  return child;
}

[[noreturn]] void be_a_pod(int connections, int ready) {
  must(unshare(CLONE_NEWNET) == 0, "making a network namespace");
  const sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(kPort), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  const auto* generic = reinterpret_cast<const sockaddr*>(&address);
  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  ifreq loopback{.ifr_ifrn = {"lo"}};
  loopback.ifr_flags = IFF_UP;
  must(ioctl(listener, SIOCSIFFLAGS, &loopback) == 0, "loopback");
  must(bind(listener, generic, sizeof address) == 0 && listen(listener, 16) == 0, "listen");
  const auto connect_one = [&] {
    const int client = socket(AF_INET, SOCK_STREAM, 0);
    must(connect(client, generic, sizeof address) == 0, "connect");
    return std::pair(cgroups::File(client), cgroups::File(accept(listener, nullptr, nullptr)));
  };
  std::vector<std::pair<cgroups::File, cgroups::File>> held;
  for (int i = 1; i <= connections; ++i) {
    held.push_back(connect_one());
    if (i % kConnectionsPerProcess != 0) continue;
    if (fork_tied() == 0) pause();  // it keeps them, under its own limit of descriptors
    held.clear();
  }
  must(write(ready, "", 1) == 1, "write");
  // As the kubelet's probes do, this keeps the counters from ever being the same twice.
  for (;; sleep(2)) connect_one();
}

int connections_of(size_t pod) { return pod == 0 ? kMostConnections : kUsualConnections; }

class Trial {
 public:
  Trial(const std::vector<cgroups::Network>& networks, std::vector<uint16_t> ports)
      : networks_(networks), ports_(std::move(ports)) {}

  // Every pod at once and exactly, as at the agent's start or for the gate.
  void all_at_once() {
    bool over = false;
    double longest_cpu = 0;
    Duration longest{};
    const Instant began = Clock::now();
    Instant last = began;
    double last_cpu = thread_time();
    const net::Lifetime watching;
    net::Task watch = [&] {
      longest = std::max(longest, Clock::now() - last);
      longest_cpu = std::max(longest_cpu, thread_time() - last_cpu);
      last = Clock::now();
      last_cpu = thread_time();
      over = waiting_ == 0;
      if (!over) loop_.post(watching, watch);
    };
    const double cpu = thread_seconds([&] {
      loop_.post(watching, watch);
      for (size_t pod = 0; pod < kPods; ++pod) count(pod, true);
      loop_.run_until([&] { return over; });
    });
    fmt::print("  all at once: {:.0f} ms of CPU in {} ms; the longest stall is {:.1f} ms of CPU, {} ms by the clock\n",
               cpu * 1000, to_millis(Clock::now() - began), longest_cpu * 1000, to_millis(longest));
  }

  void routinely(size_t seconds) {
    size_t second = 0;
    net::Timer timer(loop_);
    timer.every(1s, [&] {
      for (size_t pod = second++ % kIntervalSeconds; pod < kPods; pod += kIntervalSeconds) count(pod, false);
    });
    const double cpu = thread_seconds([&] { loop_.run_until([&] { return second >= seconds && waiting_ == 0; }); });
    fmt::print("  every {} s for {} s: {:.1f}m\n", kIntervalSeconds, seconds,
               cpu * 1000 / static_cast<double>(seconds));
  }

  bool was_right() const { return wrong_ == 0; }

 private:
  static double thread_time() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

  void count(size_t pod, bool exact) {
    if (scans_.at(pod)) return;
    const net::Task done = [this, pod] {
      const sample::Connections* counted = counter_.find(std::to_string(pod));
      const int64_t value = counted == nullptr ? 0 : ports_.empty() ? counted->total() / 2 : counted->on(kPort).value();
      wrong_ += std::abs(value - connections_of(pod)) > 2 ? 1 : 0;  // the passing one has two ends
      scans_.at(pod) = nullptr;
      --waiting_;
    };
    ++waiting_;
    scans_.at(pod) =
        counter_.count(std::to_string(pod), networks_[pod], networks_[pod].tcp().value(), {ports_, exact}, done);
    if (!scans_.at(pod)) done();
  }

  const std::vector<cgroups::Network>& networks_;
  const std::vector<uint16_t> ports_;
  net::Loop loop_;
  node::SocketCounter counter_{loop_};
  std::array<std::shared_ptr<void>, kPods> scans_;
  int waiting_ = 0;
  int wrong_ = 0;
};

int measure(size_t seconds) {
  std::vector<cgroups::Network> networks;
  for (size_t pod = 0; pod < kPods; ++pod) {
    std::array<int, 2> ready{};
    must(pipe(ready.data()) == 0, "pipe");
    const pid_t child = fork_tied();
    if (child == 0) be_a_pod(connections_of(pod), ready[1]);
    close(ready[1]);
    char byte = 0;
    if (read(cgroups::File(ready[0]).descriptor(), &byte, 1) != 1) return 1;
    networks.emplace_back(child);
  }
  for (const bool of_one_port : {false, true}) {
    fmt::print("cgroup.tcp_connections{}\n", of_one_port ? R"({port="8080"})" : "");
    Trial trial(networks, std::vector<uint16_t>(of_one_port ? 1 : 0, kPort));
    trial.all_at_once();
    trial.routinely(of_one_port ? seconds : std::min<size_t>(seconds, 30));
    if (trial.was_right()) continue;
    fmt::print(stderr, "error: some counts were wrong, so the figures mean nothing\n");
    return 1;
  }
  return 0;
}

}  // namespace
}  // namespace podcost::bench

int main(int argc, char** argv) {
  // Just long enough for two rounds of scans at the longest rest, so that the mean does not flatter.
  const long seconds = argc > 1 ? std::strtol(argv[1], nullptr, 10) : 620;
  if (seconds <= 0) {
    fmt::print(stderr, "usage: bench-connections [SECONDS]\n");
    return 2;
  }
  podcost::raise_descriptor_limit();
  return podcost::bench::measure(seconds);
}
