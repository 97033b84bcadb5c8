// Declares flags with CLI11, so that each says what it expected when it is refused.
#pragma once

#include <CLI/CLI.hpp>
#include <functional>

#include "agent/base/log.h"
#include "agent/base/text.h"
#include "agent/kube/api.h"

namespace podcost {

// What the command line asked for, to be run once it has been parsed.
using Action = std::function<Result<>()>;

class Flags {
 public:
  // Each example is what follows the command's name.
  Flags(CLI::App& parent, const std::string& name, const std::string& description,
        const std::vector<std::string>& examples)
      : command_(*parent.add_subcommand(name, description)) {
    std::string footer = "Examples:";
    for (const std::string& example : examples)
      footer += fmt::format("\n  {}", trim(fmt::format("{} {} {}", parent.get_name(), name, example)));
    command_.footer(footer);
    command_.option_defaults()->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
  }

  CLI::Option* text(const std::string& name, std::string& value, const std::string& help) {
    return command_.add_option(name, value, help)->default_str(value);
  }

  CLI::Option* rest(const std::string& name, std::vector<std::string>& values, const std::string& help) {
    return command_.add_option(name, values, help)->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  }

  CLI::Option* choice(const std::string& name, std::string& value, const std::vector<std::string>& choices,
                      const std::string& help) {
    return text(name, value, help)->check(CLI::IsMember(choices));
  }

  CLI::Option* toggle(const std::string& name, bool& value, const std::string& help) {
    return command_.add_flag(name, value, help);
  }

  // A flag that may have a value after "=", as kubectl's --dry-run does. Without one it is "true".
  CLI::Option* optional_word(const std::string& name, std::string& value, const std::vector<std::string>& choices,
                             const std::string& help) {
    return command_.add_flag(name, value, help)->check(CLI::IsMember(choices).description(""));
  }

  template <typename T>
  CLI::Option* number(const std::string& name, T& value, double least, const std::string& help) {
    return parsed(name, "NUMBER", fmt::format("{}", value), help, [&value, least](const std::string& given) {
      const bool valid = CLI::detail::lexical_cast(given, value) && value >= least && value <= 2e9;
      return valid ? "" : fmt::format("a {}number of at least {}", std::is_integral_v<T> ? "whole " : "", least);
    });
  }

  CLI::Option* duration(const std::string& name, Duration& value, Duration least, const std::string& help) {
    return parsed(name, "DURATION", format_duration(value), help, [&value, least](const std::string& given) {
      value = parse_duration(given).value_or(-1s);
      return value >= least ? ""
                            : fmt::format("a duration such as 5s or 1h30m, of at least {}", format_duration(least));
    });
  }

  CLI::Option* list(const std::string& name, std::vector<std::string>& values, const std::string& help) {
    return parsed(name, values.empty() ? "A,B" : "A,B=" + join(values, ","), "", help,
                  [&values](const std::string& given) {
                    values.clear();
                    for (const std::string& value : split(given, ',')) values.emplace_back(trim(value));
                    return "";
                  })
        ->expected(0, 1);  // --flag= is the empty list
  }

  void on_run(Action& chosen, Action action) {
    command_.callback([&chosen, then = std::move(action)] { chosen = then; });
  }

 private:
  // `take` stores the value, and returns what was expected if it is no good.
  CLI::Option* parsed(const std::string& name, const std::string& type, const std::string& initial,
                      const std::string& help, const std::function<std::string(const std::string&)>& take) {
    const auto store = [name, take](const std::string& given) {
      const std::string expected = take(given);
      if (!expected.empty()) throw CLI::ValidationError(name, fmt::format("expected {}, not \"{}\"", expected, given));
    };
    return command_.add_option_function<std::string>(name, store, help)->type_name(type)->default_str(initial);
  }

  CLI::App& command_;
};

// What every command that runs in a pod takes.
struct PodFlags {
  std::string log_format = "text";
  std::string log_level = "info";
  std::string service_account_dir = kube::kServiceAccountDir;

  void declare(Flags& flags) {
    flags.choice("--log-format", log_format, {"text", "json"}, "How to log, on stderr");
    flags.choice("--log-level", log_level, {"debug", "info", "warn", "error"}, "The least that is logged");
    flags.text("--service-account-dir", service_account_dir, "The folder with token, ca.crt and namespace");
  }

  void configure_log() const {
    const std::map<std::string, log::Level> levels = {{"debug", log::Level::debug},
                                                      {"info", log::Level::info},
                                                      {"warn", log::Level::warn},
                                                      {"error", log::Level::error}};
    log::configure(levels.at(log_level), log_format == "json");
  }

  // Runs a command that logs, and logs its failure in the same format.
  Result<> run(const std::function<Result<>(const kube::Connection&)>& command) const {
    configure_log();
    Result<> result = kube::in_cluster(service_account_dir).and_then(command);
    if (result) return result;
    log::write(log::Level::error, result.error());
    return fail("");
  }
};

void add_server_commands(CLI::App& app, Action& chosen);
void add_user_commands(CLI::App& app, Action& chosen);
void add_completion_command(CLI::App& app, Action& chosen);
void complete(const CLI::App& app, std::vector<std::string> words);

}  // namespace podcost
