#include "agent/base/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <map>

#include "agent/base/json.h"
#include "agent/base/text.h"
#include "agent/base/time.h"

namespace podcost::log {
namespace {

struct Output {
  spdlog::logger logger{"podcost", std::make_shared<spdlog::sinks::stderr_sink_st>()};
  bool as_json = false;
};

Output& output() {
  static Output instance;
  return instance;
}

spdlog::level::level_enum to_spdlog(Level level) {
  return static_cast<spdlog::level::level_enum>(spdlog::level::debug + static_cast<int>(level));
}

}  // namespace

void configure(Level least, bool as_json) {
  output().as_json = as_json;
  output().logger.set_level(to_spdlog(least));
  output().logger.set_pattern(
      as_json ? R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l","message":%v})" : "%Y-%m-%dT%H:%M:%S.%eZ %l %v",
      spdlog::pattern_time_type::utc);
}

void write(Level level, const std::string& message) {
  if (!output().logger.should_log(to_spdlog(level))) return;
  std::string line = printable(message, 2000);
  if (output().as_json) line = dump(line);
  output().logger.log(to_spdlog(level), spdlog::string_view_t(line));
}

void complain(const std::string& topic, const std::string& message) {
  static std::map<std::string, Instant> said;
  const Instant now = Clock::now();
  std::erase_if(said, [&](const auto& entry) { return now - entry.second > 10min; });
  write(said.size() < 1000 && said.try_emplace(topic, now).second ? Level::warn : Level::debug, message);
}

}  // namespace podcost::log
