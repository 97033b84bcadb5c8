#include "cgroups/name.h"
#include "cgroups/tree.h"
#include "tests/unit/support.h"

namespace podcost::cgroups {
namespace {

const std::string kUid = "0b1f6c3e-52a7-4d09-9c55-7e2f8a41d6b0";
const std::string kSliceUid = "0b1f6c3e_52a7_4d09_9c55_7e2f8a41d6b0";
const std::string kId = repeated("5a7c01fe", 8);
const std::string kPodPath = "/kubepods/burstable/pod" + kUid;

using Paths = std::vector<std::string>;

Paths paths_of(const std::vector<Location>& locations) {
  Paths paths;
  for (const Location& location : locations) paths.push_back(location.path);
  return paths;
}

Tree tree_in(const Folder& root, int version = 2) {
  if (version == 2) root.write("/cgroup.controllers", "cpu memory\n");
  if (version == 1) root.make("/memory"), root.make("/cpu,cpuacct");
  return Tree(hierarchy_under(root.path()).value());
}

struct Layout {
  std::string name;
  std::string pod;
  std::string leaf;
  std::string decoy;  // below the pod, and not a container
  std::string uid = kUid;
};

std::vector<Layout> layouts() {
  const std::string slice = "/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod" + kSliceUid + ".slice";
  const std::string containerd = "/cri-containerd-" + kId + ".scope";
  const std::string hash = repeated("9f3b", 8);
  return {
      {"cgroupfs", kPodPath, "/" + kId},
      {"cgroupfs, Guaranteed", "/kubepods/pod" + kUid, "/" + kId},
      {"cgroupfs, CRI-O", "/kubepods/besteffort/pod" + kUid, "/crio-" + kId, "/crio-conmon-" + kId},
      {"systemd", slice, containerd},
      {"systemd, Guaranteed", "/kubepods.slice/kubepods-pod" + kSliceUid + ".slice", containerd},
      {"systemd, Docker", slice, "/docker-" + kId + ".scope"},
      {"systemd, CRI-O", slice, "/crio-" + kId + ".scope", "/crio-conmon-" + kId + ".scope"},
      {"crun", slice, "/crio-" + kId + ".scope", "/crio-" + kId + ".scope/container"},
      {"kind",
       "/kubelet.slice/kubelet-kubepods.slice/kubelet-kubepods-besteffort.slice/kubelet-kubepods-besteffort-pod" +
           kSliceUid + ".slice",
       containerd},
      {"minikube", "/docker/" + repeated("c0", 32) + kPodPath, "/" + kId},
      {"static pod", "/kubepods/burstable/pod" + hash, "/" + kId, "", hash},
      {"a cluster within a pod", slice, containerd, containerd + "/kubepods/pod" + hash + "/" + repeated("d1", 32)},
  };
}

TEST(CgroupTree, FindsThePodAndItsContainerInEveryLayoutOnBothVersions) {
  for (const int version : {1, 2}) {
    for (const Layout& layout : layouts()) {
      SCOPED_TRACE(layout.name + " on v" + std::to_string(version));
      const Folder root;
      const std::string memory = version == 1 ? "/memory" : "";
      root.make(memory + layout.pod + layout.leaf);
      root.make(memory + layout.pod + layout.decoy);
      root.make(memory + "/system.slice/docker-" + repeated("e2", 32) + ".scope");
      const Changes changes = tree_in(root, version).scan();
      ASSERT_EQ(paths_of(changes.added), (Paths{layout.pod, layout.pod + layout.leaf}));
      EXPECT_EQ(changes.added[0].pod_uid, layout.uid);
      EXPECT_EQ(changes.added[0].container_id, "");
      EXPECT_EQ(changes.added[1].pod_uid, layout.uid);
      EXPECT_EQ(changes.added[1].container_id, kId);
    }
  }
}

TEST(CgroupTree, FindsAContainerOutsideItsPodWhereTheDriversDiffer) {
  const std::string stem = "/system.slice/containerd.service/kubepods-burstable-pod" + kSliceUid + ".slice";
  const std::string first = stem + ":cri-containerd:" + kId, second = stem + ":cri-containerd:" + repeated("ab", 32);
  for (const int version : {1, 2}) {
    const Folder root;
    const std::string memory = version == 1 ? "/memory" : "";
    root.make(memory + first);
    Tree tree = tree_in(root, version);
    const Changes changes = tree.scan();
    ASSERT_EQ(paths_of(changes.added), Paths{first});
    EXPECT_EQ(changes.added[0].pod_uid, kUid);
    EXPECT_EQ(changes.added[0].container_id, kId);
    root.make(memory + second);
    EXPECT_EQ(paths_of(tree.drain().added), Paths{second});
  }
}

TEST(CgroupTree, FindsASandboxedPodThatHasNoContainerCgroups) {
  const Folder root;
  root.make(kPodPath);
  EXPECT_EQ(paths_of(tree_in(root).scan().added), Paths{kPodPath});
}

TEST(CgroupTree, OtherNamesAreNeitherPodsNorContainers) {
  for (const std::string& name : Paths{"", "kubepods", "kubepods-burstable.slice", "podman.service", "pod", "pod123",
                                       "tripod" + kUid, kId.substr(1), kId + "0", "a:b:c", ":", kId + ".mount"}) {
    EXPECT_EQ(parse_name(name).pod_uid + parse_name(name).container_id, "") << name;
  }
}

TEST(CgroupTree, AScanReportsOnlyWhatChanged) {
  const Folder root;
  root.make(kPodPath + "/" + kId);
  Tree tree = tree_in(root);
  tree.scan();
  EXPECT_EQ(paths_of(tree.scan().added), Paths{});
  root.remove(kPodPath + "/" + kId);
  EXPECT_EQ(paths_of(tree.scan().removed), Paths{kPodPath + "/" + kId});
  EXPECT_EQ(paths_of(tree.drain().removed), Paths{});
}

TEST(CgroupTree, IsNotifiedOfTheFirstPodAndOfItsEnd) {
  const Folder root;
  root.make("/kubepods");
  Tree tree = tree_in(root);
  tree.scan();
  ASSERT_TRUE(tree.fully_watched());
  root.make(kPodPath + "/" + kId);
  EXPECT_EQ(paths_of(tree.drain().added), (Paths{kPodPath, kPodPath + "/" + kId}));
  root.remove(kPodPath);
  EXPECT_EQ(paths_of(tree.drain().removed), (Paths{kPodPath + "/" + kId, kPodPath}));
}

TEST(CgroupTree, AContainerThatCameAndWentUnseenIsStillReported) {
  const Folder root;
  root.make(kPodPath);
  Tree tree = tree_in(root);
  tree.scan();
  root.make(kPodPath + "/" + kId);
  root.remove(kPodPath + "/" + kId);
  const Changes changes = tree.drain();
  EXPECT_EQ(paths_of(changes.added), Paths{kPodPath + "/" + kId});
  EXPECT_EQ(paths_of(changes.removed), Paths{kPodPath + "/" + kId});
}

TEST(CgroupTree, ACgroupThatWentAndCameBackIsThereAndIsNew) {
  const Folder root;
  root.make(kPodPath + "/" + kId);
  Tree tree = tree_in(root);
  tree.scan();
  root.remove(kPodPath + "/" + kId);
  root.make(kPodPath + "/" + kId);
  const Changes changes = tree.drain();
  EXPECT_EQ(paths_of(changes.added), Paths{kPodPath + "/" + kId});
  EXPECT_EQ(paths_of(changes.removed), Paths{});
}

TEST(CgroupTree, SignalsEachChangedEventsFileOnce) {
  const Folder root;
  const Paths cgroups = {kPodPath + "/" + kId, kPodPath};
  for (const std::string& path : cgroups) root.write(path + "/memory.events", "oom_kill 0\n");
  Tree tree = tree_in(root);
  tree.scan();
  for (int round = 0; round < 3; ++round) {
    for (const std::string& path : cgroups) root.write(path + "/memory.events", "oom_kill 1\n");
  }
  EXPECT_EQ(paths_of(tree.drain().signalled), cgroups);
  EXPECT_EQ(paths_of(tree.drain().signalled), Paths{});
}

TEST(CgroupHierarchy, AHybridHostCountsAsV1) {
  const Folder root;
  root.write("/unified/cgroup.controllers", "");
  for (const char* controller : {"/memory", "/cpu", "/cpuacct"}) root.make(controller);
  const Hierarchy found = hierarchy_under(root.path()).value();
  EXPECT_EQ(found.version, 1);
  EXPECT_EQ(found.cpuacct, root.path() + "/cpuacct");
}

TEST(CgroupHierarchy, AnEmptyFolderIsNamedInTheError) {
  const Folder root;
  EXPECT_THAT(error_of(hierarchy_under(root.path())), Says(root.path()));
}

}  // namespace
}  // namespace podcost::cgroups
