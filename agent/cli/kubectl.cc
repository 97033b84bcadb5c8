#include "agent/cli/kubectl.h"

#include <sys/prctl.h>
#include <unistd.h>

#define BOOST_PROCESS_USE_STD_FS  // Boost.Filesystem would be one more library to load

#include <array>
#include <boost/process/args.hpp>
#include <boost/process/child.hpp>
#include <boost/process/extend.hpp>
#include <boost/process/io.hpp>
#include <boost/process/search_path.hpp>
#include <csignal>
#include <cstring>

namespace podcost::cli {
namespace {

namespace bp = boost::process;

// A kubectl process. It ends with this object, or with this process.
struct Kubectl {
  bp::pipe output, errors;
  bp::child process;
};

Result<Kubectl> start_kubectl(const ClusterOptions& options, std::vector<std::string> arguments) try {
  // Left to itself, Boost would take a variable called "path" for PATH.
  const char* path = std::getenv("PATH");
  const auto folders = split(path != nullptr ? path : "/bin:/usr/bin", ':');
  const auto program = bp::search_path("kubectl", {folders.begin(), folders.end()});
  if (program.empty()) return fail("kubectl was not found on PATH");
  for (const auto& [flag, value] : options.kubectl_flags) {
    if (!value.empty()) arguments.push_back(fmt::format("{}={}", flag, value));
  }
  Kubectl kubectl;
  kubectl.process =
      bp::child(program.string(), bp::args(arguments), (bp::std_out > kubectl.output), (bp::std_err > kubectl.errors),
                bp::extend::on_exec_setup([](auto& /*executor*/) { prctl(PR_SET_PDEATHSIG, SIGKILL); }));
  return kubectl;
} catch (const std::system_error& error) {
  return fail("cannot run kubectl: {}", error.code().message());
}

// Empty at the end.
std::string read_some(const bp::pipe& pipe) {
  std::array<char, 4096> buffer;
  const ssize_t length = read(pipe.native_source(), buffer.data(), buffer.size());
  return {buffer.data(), static_cast<size_t>(std::max<ssize_t>(0, length))};
}

std::string read_to_end(const bp::pipe& pipe) {
  std::string text;
  for (std::string more; !(more = read_some(pipe)).empty();) text += more;
  return text;
}

Result<> await_exit(Kubectl& kubectl) {
  const auto lines = split(read_to_end(kubectl.errors), '\n');
  std::error_code error;
  kubectl.process.wait(error);
  if (!error && kubectl.process.exit_code() == 0) return {};
  const std::string last = lines.empty() ? "it failed" : lines.back();
  return fail("kubectl: {}", last.starts_with("error: ") ? last.substr(7) : last);
}

// In static storage, for the signal handler.
std::array<char, 108> socket_path, socket_folder;

void remove_socket() {
  unlink(socket_path.data());
  rmdir(socket_folder.data());
}

void remove_socket_and_die(int signal) {
  remove_socket();
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

// A credential plugin may have something to tell the user. kubectl's own log lines would only repeat a reply's error.
void relay_messages(net::Readable& readable, const bp::pipe& errors) {
  readable.wait([&readable, &errors] {
    const std::string text = read_some(errors);
    for (const std::string& line : split(text, '\n')) {
      const bool is_log =
          line.size() > 5 && std::strchr("EWI", line[0]) != nullptr && line.find_first_not_of("0123456789", 1) == 5;
      if (!is_log) fmt::print(stderr, "{}\n", printable(line));
    }
    if (!text.empty()) relay_messages(readable, errors);
  });
}

Result<> run_through_proxy(const ClusterOptions& options, const std::function<Result<>(kube::Api&)>& command) {
  // The default filter refuses any pod whose name starts with "exec" or "attach".
  auto proxy =
      start_kubectl(options, {"proxy", fmt::format("--unix-socket={}", socket_path.data()), "--reject-paths=^$"});
  if (!proxy) return tl::make_unexpected(proxy.error());
  if (read_some(proxy->output).empty())
    return await_exit(*proxy).and_then([]() -> Result<> { return fail("kubectl proxy ended at once"); });
  net::Loop loop;
  net::Readable messages(loop, proxy->errors.native_source());
  relay_messages(messages, proxy->errors);
  kube::Api api(
      loop,
      {.server = "http://localhost", .unix_socket = socket_path.data(), .own_namespace = options.podcost_namespace},
      16);
  // The first request has no time limit to speak of, since a credential plugin may be waiting for a login.
  const kube::Reply first = api.call({.verb = "get", .resource = "discovery", .path = "/api", .timeout = 5min});
  if (first.transient()) return fail("cannot reach the cluster: {}", first.error);
  return command(api);
}

}  // namespace

Result<std::string> run_kubectl(const ClusterOptions& options, std::vector<std::string> arguments) {
  auto kubectl = start_kubectl(options, std::move(arguments));
  if (!kubectl) return tl::make_unexpected(kubectl.error());
  std::string output = read_to_end(kubectl->output);
  return await_exit(*kubectl).map([&] { return output; });
}

std::string chosen_namespace(const ClusterOptions& options) {
  if (options.all_namespaces) return "";
  if (!options.ns.empty()) return options.ns;
  const std::string named(
      trim(run_kubectl(options, {"config", "view", "--minify", "--output=jsonpath={..namespace}"}).value_or("")));
  return named.empty() ? "default" : named;
}

Result<> with_cluster(const ClusterOptions& options, const std::function<Result<>(kube::Api&)>& command) {
  // A socket's path is short, so a long TMPDIR will not do.
  const char* temporary = std::getenv("TMPDIR");
  std::string folder =
      fmt::format("{}/podcost-XXXXXX",
                  temporary != nullptr && *temporary == '/' && std::strlen(temporary) < 70 ? temporary : "/tmp");
  if (mkdtemp(folder.data()) == nullptr) return fail("cannot make a folder like {}: {}", folder, std::strerror(errno));
  folder.copy(socket_folder.data(), socket_folder.size() - 1);
  (folder + "/proxy").copy(socket_path.data(), socket_path.size() - 1);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) std::signal(signal, remove_socket_and_die);
  Result<> result = run_through_proxy(options, command);
  remove_socket();
  return result;
}

}  // namespace podcost::cli
