// The CPU of one probe, from the request to the cost's trend, beside a bare libcurl loop. The endpoint is on
// loopback, in another thread, whose CPU is not counted.
#include <curl/curl.h>

#include <future>
#include <thread>

#include "agent/cost/trend.h"
#include "agent/net/server.h"
#include "agent/protocol/endpoint.h"
#include "tests/bench/cpu_ratio.h"

namespace podcost::bench {
namespace {

constexpr int kProbes = 1000;

void serve_endpoint(std::promise<int>& port) {
  net::Loop loop;
  const net::Lifetime lifetime;
  const auto server = net::Server::listen(loop, {.address = "127.0.0.1:0"},
                                          [&](const net::Incoming& request, const net::Respond& respond) {
                                            respond(net::json_reply(R"({"cost": 42, "queue": {"active": 3}})"));
                                            if (request.path == "/stop")
                                              loop.after(lifetime, 10ms, [&] { loop.stop(); });
                                          });
  port.set_value(server.value().port());
  loop.run();
}

// The agent starts the probes that fall due in the same second together: with 25 pods, five.
bool measure_probes(const std::string& url, int together, bool keep_alive, CURL* easy) {
  curl_easy_setopt(easy, CURLOPT_FORBID_REUSE, keep_alive ? 0L : 1L);
  net::Loop loop;
  net::Client client(loop, 64);
  cost::Trend trend;
  int finished = 0, good = 0;
  std::vector<std::unique_ptr<probes::Poller>> pollers(together);
  for (auto& poller : pollers) {
    poller = std::make_unique<probes::Poller>(
        probes::Plan{url, 5s, 2s, {*probes::Expression::parse("cost")}, keep_alive}, 0,
        probes::Poller::Dependencies{
            .fetch =
                [&](auto& plan, auto body, auto done) {
                  return protocol::fetch_endpoint(client, plan, std::move(body), std::move(done));
                },
            .now = Clock::now,
            .done =
                [&](const probes::Poll& poll) {
                  trend.observe(cost::to_cost(poll.values[0].value_or(0), 1), 42, 1, Clock::now());
                  good += poll.values[0] == 42 ? 1 : 0;
                  ++finished;
                }});
  }
  const auto ours = [&] {
    for (int started = 0; started < kProbes; started += together) {
      const int goal = finished + together;
      for (const auto& poller : pollers) poller->poll_now();
      loop.run_until([&] { return finished == goal; });
    }
  };
  int failures = 0;
  const Ratio result = compare_cpu(15, ours, [&] {
    for (int i = 0; i < kProbes; ++i) failures += curl_easy_perform(easy) == CURLE_OK ? 0 : 1;
  });
  fmt::print("{}, {} at a time: {:.1f} us a probe, beside {:.1f} us: {:.2f}x\n", keep_alive ? "kept alive" : "closed",
             together, 1e6 * result.ours / kProbes, 1e6 * result.bare / kProbes, result.ratio);
  return good == finished && failures == 0;
}

}  // namespace
}  // namespace podcost::bench

int main() {
  std::promise<int> port;
  std::thread endpoint(podcost::bench::serve_endpoint, std::ref(port));
  const std::string base = fmt::format("http://127.0.0.1:{}", port.get_future().get());
  CURL* easy = curl_easy_init();
  curl_easy_setopt(easy, CURLOPT_URL, (base + "/cost").c_str());
  curl_easy_setopt(easy, CURLOPT_PROXY, "");
  curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(
      easy, CURLOPT_WRITEFUNCTION, +[](char*, size_t, size_t length, void*) { return length; });
  bool sound = true;
  for (const bool keep_alive : {true, false}) {
    for (const int together : {1, 5})
      sound = podcost::bench::measure_probes(base + "/cost", together, keep_alive, easy) && sound;
  }
  curl_easy_setopt(easy, CURLOPT_URL, (base + "/stop").c_str());
  curl_easy_perform(easy);
  curl_easy_cleanup(easy);
  endpoint.join();
  if (!sound) fmt::print(stderr, "error: some requests failed, so the figures mean nothing\n");
  return sound ? 0 : 1;
}
