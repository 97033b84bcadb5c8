// The input is the name of a cgroup's directory, and the text of each of its files and of those under /proc/PID.
#include "cgroups/name.h"
#include "cgroups/parse.h"
#include "tests/fuzz/fuzz.h"

using namespace podcost::cgroups;

void fuzz(std::string_view input) {
  const Name name = parse_name(input);
  require(name.container_id.empty() || name.container_id.size() == 64, "a container's id has 64 digits");
  require((name.pod_uid + name.container_id).find_first_not_of("0123456789abcdef-") == std::string::npos,
          "ids are hexadecimal");

  std::optional<int64_t> anonymous, inactive, kills;
  parse_fields(input, {{"anon", &anonymous}, {"inactive_file", &inactive}, {"oom_kill", &kills}});
  const std::optional<int64_t> stall = parse_stall(input).value_or(std::chrono::microseconds()).count();
  for (const auto& count : {anonymous, inactive, kills, stall, parse_count(input), parse_limit(input)}) {
    require(!count || (*count >= 0 && *count <= int64_t{1} << 60), "a few counts can be summed");
  }

  const TcpCounters tcp = parse_tcp_counters(input).value_or(TcpCounters{});
  for (const auto& count : {parse_start_ticks(input), parse_tcp_in_use(input), parse_interface_bytes(input),
                            std::optional(tcp.established), std::optional(tcp.opened)}) {
    require(count.value_or(0) >= 0, "no count is negative");
  }
  require(!parse_established_port(input) || input.find(" 01") != std::string_view::npos, "only state 01 is counted");
}
