// Counts pods' TCP connections. It scans their sockets in short slices, so that the event loop is never blocked.
#pragma once

#include <deque>

#include "agent/net/loop.h"
#include "agent/sample/connections.h"
#include "cgroups/network.h"

namespace podcost::node {

class SocketCounter {
 public:
  struct Wanted {
    std::vector<uint16_t> ports;  // with none, the total will do
    bool exact = false;
    bool is_probed = false;
  };

  explicit SocketCounter(net::Loop& loop) : loop_(loop) {}

  // Null if no scan is needed. Else `done` runs later, unless the result is dropped first.
  [[nodiscard]] std::shared_ptr<void> count(const std::string& uid, const cgroups::Network& network,
                                            const cgroups::TcpCounters& counters, const Wanted& wanted, net::Task done);
  // Null if the last scan failed.
  const sample::Connections* find(const std::string& uid) const;
  void forget(const std::string& uid);

 private:
  struct Counted {
    sample::Connections connections;
    Duration scan_time{};
  };
  struct Scan {
    std::string uid;
    cgroups::SocketScan sockets;
    net::Task done;
    Duration cpu{};
  };

  void take_turn();
  void finish(const Scan& scan);

  net::Loop& loop_;
  std::map<std::string, Counted> pods_;
  Duration round_{};  // the sum of their scan times
  std::deque<std::weak_ptr<Scan>> scans_;
  net::Lifetime lifetime_;
};

}  // namespace podcost::node
