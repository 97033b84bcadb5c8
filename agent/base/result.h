// Defines Result, which holds either a value or a message that names the cause of a failure.
#pragma once

#include <fmt/core.h>

#include <string>
#include <tl/expected.hpp>

namespace podcost {

template <typename T = void>
using Result = tl::expected<T, std::string>;

template <typename... Args>
tl::unexpected<std::string> fail(fmt::format_string<Args...> format, Args&&... args) {
  return tl::make_unexpected(fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace podcost
