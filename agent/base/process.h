// Raises this process's limit on open files.
#pragma once

#include <sys/resource.h>

namespace podcost {

// The usual soft limit of 1,024 is there for select(), which nothing here uses.
inline void raise_descriptor_limit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace podcost
