#include "agent/node/run.h"

#include <malloc.h>

#include "agent/base/log.h"
#include "agent/base/process.h"
#include "agent/node/agent.h"

namespace podcost::node {

Result<> run(const kube::Connection& connection, Options options) {
  raise_descriptor_limit();
  if (options.callers.empty()) {
    for (const char* account : {"podcost-hub", "podcost-refresh"}) {
      options.callers.push_back(fmt::format("system:serviceaccount:{}:{}", connection.own_namespace, account));
    }
  }
  net::Loop loop;
  Agent agent(loop, connection, options);
  // A scaling to zero has a hub ask about every pod of the node at once.
  constexpr size_t kMaxConnections = 256;
  const auto server = net::Server::listen(loop, {.address = options.listen, .max_connections = kMaxConnections},
                                          [&](auto& request, auto& respond) { agent.serve(request, respond); });
  if (!server) return fail("{} with --listen", server.error());
  net::Timer trimming(loop);
  trimming.every(15s, [] { malloc_trim(0); });  // or the heap would stay at the size of its busiest moment
  log::info("podcost {} is running on node {}{}", PODCOST_VERSION, options.node_name,
            options.dry_run ? ", as a dry run" : "");
  loop.run();
  agent.stop();
  return {};
}

}  // namespace podcost::node
