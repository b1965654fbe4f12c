#pragma once

#include <string>

namespace fg::runtime {

/// The CPUs that this process's affinity and cgroup quota allow, and at least one.
int available_cpus();

/// The tightest CPU quota, rounded up, on the process's control groups and their ancestors, or 0 for none.
/// `root` is the folder that holds `proc` and `sys`.
int cgroup_cpu_quota(const std::string& root = "");

}  // namespace fg::runtime
