#include "runtime/cpu_count.h"

#include <sched.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <fstream>
#include <limits>

namespace fg::runtime {
namespace {

constexpr double kUnlimited = std::numeric_limits<double>::infinity();

int affinity_cpus() {
  // Room for the 8,192 CPUs that Linux can be built for.
  std::array<cpu_set_t, 8> sets{};
  sched_getaffinity(0, sizeof(sets), sets.data());
  return CPU_COUNT_S(sizeof(sets), sets.data());
}

/// Version 2 has "QUOTA PERIOD" or "max PERIOD" in one file. Version 1 has two files, and -1 for no quota.
double quota_of(const std::string& group) {
  double quota = 0;
  double period = 0;
  if (!(std::ifstream(group + "/cpu.max") >> quota >> period)) {
    std::ifstream(group + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(group + "/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? quota / period : kUnlimited;
}

}  // namespace

int cgroup_cpu_quota(const std::string& root) {
  double tightest = kUnlimited;
  std::ifstream groups(root + "/proc/self/cgroup");
  // Each line is "ID:CONTROLLERS:PATH". Version 2 names no controllers.
  for (std::string id, controllers, path; std::getline(groups, id, ':') &&
                                          std::getline(groups, controllers, ':') &&
                                          std::getline(groups, path);) {
    std::string mount = root + "/sys/fs/cgroup/";
    mount += controllers;
    // A container sees its own group at the mount itself, whatever the path says.
    tightest = std::min(tightest, quota_of(mount));
    for (; path.starts_with('/'); path.resize(path.rfind('/'))) {
      tightest = std::min(tightest, quota_of(mount + path));
    }
  }
  return tightest < std::numeric_limits<int>::max() ? static_cast<int>(std::ceil(tightest)) : 0;
}

int available_cpus() {
  const int cpus = std::max(affinity_cpus(), 1);
  const int quota = cgroup_cpu_quota();
  return quota > 0 ? std::min(cpus, quota) : cpus;
}

}  // namespace fg::runtime
