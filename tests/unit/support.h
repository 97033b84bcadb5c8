// What most unit tests need: fixed times, a temporary folder, and pods.
#pragma once

#include <gmock/gmock-matchers.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>

#include "agent/model/objects.h"

namespace podcost {

inline constexpr Instant kStart{1000h};
inline constexpr WallTime kNoon{1'700'049'600s};  // 2023-11-15T12:00:00Z

inline void PrintTo(Bytes bytes, std::ostream* out) { *out << bytes.count() << " bytes"; }
inline void PrintTo(Millicores cpu, std::ostream* out) { *out << cpu.count() << "m"; }

inline auto Says(const std::string& part) { return testing::HasSubstr(part); }

template <typename Expected>
std::string error_of(const Expected& result) {
  return result ? "" : result.error();
}

inline std::string repeated(std::string_view text, size_t count) {
  std::string result;
  while (count-- > 0) result += text;
  return result;
}

class Folder {
 public:
  Folder() : path_(testing::TempDir() + "podcost-XXXXXX") {
    if (mkdtemp(path_.data()) == nullptr) throw std::runtime_error("cannot make " + path_);
  }
  Folder(const Folder&) = delete;
  ~Folder() { std::filesystem::remove_all(path_); }

  const std::string& path() const { return path_; }
  void make(const std::string& folder) const { std::filesystem::create_directories(path_ + folder); }
  void remove(const std::string& name) const { std::filesystem::remove_all(path_ + name); }
  // An existing file keeps its inode.
  void write(const std::string& file, std::string_view text) const {
    make(file.substr(0, file.rfind('/')));
    std::ofstream(path_ + file) << text;
  }

 private:
  std::string path_;
};

// A running pod of the Deployment `web`, with one container, `app`.
inline model::Size<Bytes> mib(int64_t request, int64_t limit) { return {request * kMiB, limit * kMiB}; }

inline model::Pod running_pod() {
  return {.uid = "uid-1",
          .ns = "shop",
          .name = "web-5d8f-abcde",
          .labels = {{"pod-template-hash", "5d8f"}},
          .owner = {"ReplicaSet", "web-5d8f", "uid-0"},
          .node = "node-1",
          .containers = {{.name = "app", .ports = {{"http", 8080}}, .running = true}},
          .phase = model::Pod::Phase::running,
          .qos = model::Pod::Qos::burstable,
          .ready = true};
}

}  // namespace podcost
