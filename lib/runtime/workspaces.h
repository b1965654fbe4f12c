#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <vector>

namespace fg::runtime {

/// The memory of one run.
struct Workspace {
  /// Starts on a page.
  std::shared_ptr<std::byte> memory;
  size_t bytes = 0;
  /// The addresses for the step that is running, after those of the control steps around it.
  std::vector<void*> buffers;
  std::atomic<bool> is_claimed = true;
  Workspace* next = nullptr;
};

/// Lends a workspace to each run, so that a run allocates only if all are in use or too small. Several
/// programs may share one list, and then need only as much memory as the largest.
class Workspaces {
 public:
  using Claim = std::unique_ptr<Workspace, void (*)(Workspace*)>;

  Workspaces() = default;
  Workspaces(const Workspaces&) = delete;
  Workspaces& operator=(const Workspaces&) = delete;
  ~Workspaces();

  /// A sparse workspace is one of which a run may touch only a small part. Throws std::bad_alloc.
  Claim claim(size_t bytes, bool is_sparse);

 private:
  Workspace* find_or_add();

  /// The head of a linked list that only grows. It is lock-free, because a fork could leave a lock held in
  /// the child.
  std::atomic<Workspace*> first_ = nullptr;
};

}  // namespace fg::runtime
