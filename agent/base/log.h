// Logs one line per message to stderr, as text or JSON.
#pragma once

#include <fmt/core.h>

#include <string>

namespace podcost::log {

enum class Level { debug, info, warn, error };

void configure(Level least, bool as_json);
void write(Level level, const std::string& message);

template <typename... Args>
void debug(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::debug, fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
void info(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::info, fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
void warn(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::warn, fmt::format(format, std::forward<Args>(args)...));
}

// A warning about a lasting condition: at most one in ten minutes for each topic.
void complain(const std::string& topic, const std::string& message);

}  // namespace podcost::log
