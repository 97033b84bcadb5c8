#include "cgroups/network.h"

#include <netinet/in.h>
#include <poll.h>

#include "tests/unit/support.h"

namespace podcost::cgroups {
namespace {

const StringMap kNetFiles = {
    {"snmp",
     "Icmp: InMsgs InErrors\nIcmp: 4 0\n"
     "Tcp: RtoAlgorithm RtoMin RtoMax MaxConn ActiveOpens PassiveOpens AttemptFails EstabResets CurrEstab InSegs "
     "OutSegs\n"
     "Tcp: 1 200 120000 -1 30 400 0 2 5 29709 28000\nUdp: InDatagrams NoPorts\nUdp: 0 0\n"},
    {"sockstat", "sockets: used 9\nTCP: inuse 4 orphan 0 tw 1 alloc 19 mem 0\nUDP: inuse 0 mem 0\n"},
    {"sockstat6", "TCP6: inuse 2\nUDP6: inuse 0\n"},
    {"dev",
     "Inter-|   Receive                                                |  Transmit\n"
     " face |bytes    packets errs drop fifo frame compressed multicast|bytes    packets errs drop fifo colls carrier\n"
     "    lo: 1703316   29709    0    0    0     0          0         0  1703316   29709    0    0    0     0       0\n"
     "  eth0:12345678900 20    0    0    0     0          0         7     1000      10    0    0    0     0       0\n"
     "  net1:      20       1    0    0    0     0          0         0        3       1    0    0    0     0       "
     "0\n"},
    {"tcp",
     "  sl  local_address rem_address   st tx_queue rx_queue tr tm->when retrnsmt   uid  timeout inode\n"
     "   0: 00000000:1F90 00000000:0000 0A 00000000:00000000 00:00000000 00000000     0        0 48109 1\n"
     "   1: 0501580A:1F90 0101580A:D560 01 00000000:00000000 00:00000000 00000000     0        0 62154 1\n"
     "   2: 0501580A:D562 0901580A:1F90 01 00000000:00000000 00:00000000 00000000     0        0 62155 1\n"
     "   3: 0501580A:1F90 0101580A:D564 08 00000000:00000000 00:00000000 00000000     0        0 62156 1\n"
     "   4: 0501580A:1F90 0101580A:D566 06 00000000:00000000 03:00001234 00000000     0        0 0 3\n"},
    {"tcp6",
     "  sl  local_address                         remote_address                        st tx_queue rx_queue\n"
     "   0: 0000000000000000FFFF00000501580A:1F90 0000000000000000FFFF00000101580A:D570 01 00000000:00000000\n"
     "   1: 000000FD000000000000000005000000:01BB 000000FD000000000000000001000000:D572 01 00000000:00000000\n"}};

std::optional<PortCounts> counts_of(SocketScan scan) {
  SocketScan::State state = scan.step();
  while (state == SocketScan::State::running) state = scan.step();
  return state == SocketScan::State::done ? std::optional(scan.counts()) : std::nullopt;
}

class NetFiles : public testing::Test {
 protected:
  NetFiles() {
    for (const auto& [name, text] : kNetFiles) proc.write("/7/net/" + name, text);
    network = Network(7, proc.path());
  }

  const std::string row = "100000: 0501580A:1F90 0101580A:D560 01 00000000:00000000\n";
  Folder proc;
  Network network;
};

TEST_F(NetFiles, TotalsAreReadByNameAndLoopbackCarriesNoBytes) {
  EXPECT_EQ(network.tcp(), (TcpCounters{.established = 5, .opened = 430, .segments_received = 29709}));
  EXPECT_EQ(network.bytes(), 12345678900 + 1000 + 23);
}

TEST_F(NetFiles, APortHasTheEstablishedConnectionsThatItAcceptedInBothFamilies) {
  EXPECT_EQ(counts_of(network.scan({8080, 443, 81, kAnyPort})),
            (PortCounts{{8080, 2}, {443, 1}, {81, 0}, {kAnyPort, 4}}));
}

TEST_F(NetFiles, AFamilyWithNoSocketsOrNoSupportIsNotScanned) {
  proc.remove("/7/net/tcp6");
  proc.write("/7/net/sockstat6", "TCP6: inuse 0\n");
  EXPECT_EQ(counts_of(network.scan({8080})), (PortCounts{{8080, 1}}));
  proc.remove("/7/net/sockstat6");
  EXPECT_EQ(counts_of(network.scan({8080})), (PortCounts{{8080, 1}}));
}

TEST_F(NetFiles, AProcessThatHasEndedGivesNothingRatherThanZero) {
  proc.remove("/7/net");
  EXPECT_FALSE(network.tcp());
  EXPECT_FALSE(network.bytes());
  EXPECT_FALSE(counts_of(network.scan({8080})));
  EXPECT_FALSE(Network().tcp());
}

TEST_F(NetFiles, ALongTableTakesManyStepsAndLosesNoRowBetweenThem) {
  proc.write("/7/net/tcp", repeated(row, 20'000));
  SocketScan scan = network.scan({8080});
  int steps = 1;
  while (scan.step() == SocketScan::State::running) ++steps;
  EXPECT_GT(steps, 100);
  EXPECT_FALSE(scan.was_cut_short());
  EXPECT_EQ(scan.counts().at(8080), 20'001);
}

TEST_F(NetFiles, ATablePastTheLimitIsCutShort) {
  proc.write("/7/net/tcp", repeated(row, SocketScan::kMaxRows + 1000));
  SocketScan scan = network.scan({8080});
  while (scan.step() == SocketScan::State::running) {
  }
  EXPECT_TRUE(scan.was_cut_short());
}

class RealSockets : public testing::Test {
 protected:
  void SetUp() override {
    socklen_t length = sizeof address;
    ASSERT_EQ(bind(listener.descriptor(), generic, length), 0);
    ASSERT_EQ(listen(listener.descriptor(), 1), 0);
    ASSERT_EQ(getsockname(listener.descriptor(), generic, &length), 0);
    port = ntohs(address.sin_port);
  }

  void connect_one() {
    clients.emplace_back(socket(AF_INET, SOCK_STREAM, 0));
    ASSERT_EQ(connect(clients.back().descriptor(), generic, sizeof address), 0);
    accepted.emplace_back(accept(listener.descriptor(), nullptr, nullptr));
  }

  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  sockaddr* const generic = reinterpret_cast<sockaddr*>(&address);
  const File listener{socket(AF_INET, SOCK_STREAM, 0)};
  uint16_t port = 0;
  std::vector<File> clients, accepted;
};

TEST_F(RealSockets, TheKernelsOwnFilesAreUnderstood) {
  for (int i = 0; i < 3; ++i) connect_one();
  const Network network(getpid());
  EXPECT_GE(network.tcp().value().established, 6);
  EXPECT_TRUE(network.bytes());
  EXPECT_EQ(counts_of(network.scan({port})), (PortCounts{{port, 3}}));
}

TEST_F(RealSockets, AnOwnConnectionCountsUntilTheServerClosesIt) {
  OwnConnection own;
  EXPECT_FALSE(own.is_established("127.0.0.1", port));
  connect_one();
  EXPECT_TRUE(own.is_established("127.0.0.1", port));
  EXPECT_FALSE(own.is_established("127.0.0.2", port));
  accepted.clear();
  pollfd closed{.fd = clients.back().descriptor(), .events = POLLIN};
  ASSERT_EQ(poll(&closed, 1, 60'000), 1);
  EXPECT_FALSE(own.is_established("127.0.0.1", port));
}

}  // namespace
}  // namespace podcost::cgroups
