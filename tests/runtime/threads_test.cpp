#include <gtest/gtest.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <ctime>
#include <filesystem>
#include <fstream>
#include <latch>
#include <map>
#include <mutex>
#include <set>
#include <thread>

#include "runtime/cpu_count.h"
#include "runtime/thread_pool.h"

namespace fg::runtime {
namespace {

using namespace std::chrono_literals;

bool runs_each_tile_once(ThreadPool& pool, int64_t tiles) {
  std::vector<int> visits(tiles);
  std::vector<std::atomic<int>> users(pool.threads());
  std::atomic<bool> shared_a_number = false;
  pool.for_each(tiles, [&](int thread, int64_t begin, int64_t end) {
    if (++users.at(thread) > 1) shared_a_number = true;
    for (int64_t tile = begin; tile < end; ++tile) ++visits.at(tile);
    --users.at(thread);
  });
  return !shared_a_number && visits == std::vector<int>(tiles, 1);
}

/// Returns only if every thread of the pool takes part.
void meet(ThreadPool& pool) {
  std::latch everyone(pool.threads());
  pool.for_each(pool.threads(), [&](int, int64_t, int64_t) { everyone.arrive_and_wait(); });
}

/// A host with that many threads, each of which makes calls until there are none left.
LendThreads host_with(int threads) {
  return [threads](int calls, const std::function<void()>& task) {
    std::atomic<int> left = calls;
    std::vector<std::jthread> workers;
    while (std::ssize(workers) < threads) {
      workers.emplace_back([&] {
        while (left-- > 0) task();
      });
    }
  };
}

TEST(LentThreads, CoverEachTileOnceHoweverManyTheHostHas) {
  ThreadPool pool(4, Workers::Lent);
  for (const int threads : {1, 2, 7, 1, 3}) {
    pool.with_lent_threads(host_with(threads), [&] {
      for (int round = 0; round < 2000; ++round)
        ASSERT_TRUE(runs_each_tile_once(pool, round % 67)) << threads;
    });
  }
}

TEST(LentThreads, AllTakePart) {
  ThreadPool pool(3, Workers::Lent);
  std::set<std::thread::id> helpers;
  std::mutex noting;
  pool.with_lent_threads(host_with(3), [&] {
    for (int loop = 0; loop < 10'000 && helpers.size() < 3; ++loop) {
      pool.for_each(3, [&](int, int64_t, int64_t) {
        std::this_thread::sleep_for(1ms);
        const std::scoped_lock lock(noting);
        helpers.insert(std::this_thread::get_id());
      });
    }
  });
  EXPECT_EQ(helpers.size(), 3);
}

TEST(LentThreads, GoBackToTheHostIfTheWorkThrows) {
  ThreadPool pool(3, Workers::Lent);
  EXPECT_THROW(pool.with_lent_threads(host_with(3), [] { throw std::runtime_error("stop"); }),
               std::runtime_error);
}

TEST(ThreadPool, RunsEachTileOnceInLoopsThatFollowClosely) {
  for (const int threads : {1, 2, 7}) {
    ThreadPool pool(threads);
    for (int round = 0; round < 20'000; ++round) ASSERT_TRUE(runs_each_tile_once(pool, round % 67));
  }
}

TEST(ThreadPool, CountsMoreTilesThan32BitsHold) {
  ThreadPool pool(3);
  const int64_t tiles = (int64_t{1} << 40) + 12'345;
  std::atomic<int64_t> covered = 0;
  pool.for_each(tiles, [&](int, int64_t begin, int64_t end) { covered += end - begin; });
  EXPECT_EQ(covered, tiles);
}

TEST(ThreadPool, OneTileRunsOnTheCaller) {
  ThreadPool pool(4);
  std::thread::id runner;
  pool.for_each(1, [&](int, int64_t, int64_t) { runner = std::this_thread::get_id(); });
  EXPECT_EQ(runner, std::this_thread::get_id());
}

TEST(ThreadPool, TheShareOfAStalledThreadIsStolen) {
  ThreadPool pool(2);
  constexpr int64_t kTiles = 100;
  std::latch unfinished(kTiles);
  std::atomic<int64_t> run_by_caller = 0;
  pool.for_each(kTiles, [&](int thread, int64_t begin, int64_t end) {
    unfinished.count_down(end - begin);
    if (thread != 0) return;
    run_by_caller += end - begin;
    unfinished.wait();
  });
  EXPECT_LT(run_by_caller, kTiles / 4);
}

TEST(ThreadPool, IdleWorkersSleepAndWakeAgain) {
  ThreadPool pool(3);
  meet(pool);
  const std::clock_t start = std::clock();
  std::this_thread::sleep_for(300ms);
  EXPECT_LT(std::clock() - start, CLOCKS_PER_SEC / 50);
  meet(pool);
}

TEST(ThreadPool, ServesConcurrentCallers) {
  ThreadPool pool(3);
  std::vector<std::jthread> callers(4);
  for (std::jthread& caller : callers) {
    caller = std::jthread([&] {
      for (int round = 0; round < 2'000; ++round) ASSERT_TRUE(runs_each_tile_once(pool, 50));
    });
  }
}

TEST(ThreadPool, AChildForkedDuringALoopGetsWorkersOfItsOwn) {
  auto pool = std::make_unique<ThreadPool>(2);
  std::latch begun(2);
  std::latch forked(1);
  const std::jthread caller([&] {
    pool->for_each(2, [&](int, int64_t, int64_t) {
      begun.count_down();
      forked.wait();
    });
  });
  begun.wait();
  const pid_t child = fork();
  if (child == 0) {
    alarm(20);
    meet(*pool);
    const bool is_right = runs_each_tile_once(*pool, 100);
    pool.reset();
    _exit(is_right ? 0 : 1);
  }
  forked.count_down();
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST(CpuCount, FollowsAffinity) {
  const std::jthread pinned([] {
    cpu_set_t one{};
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof(one), &one), 0);
    EXPECT_EQ(available_cpus(), 1);
  });
}

int quota_with(const std::string& membership, const std::map<std::string, std::string>& files) {
  const std::filesystem::path root = testing::TempDir() + "cgroups" + std::to_string(getpid());
  const auto write = [](const std::filesystem::path& path, const std::string& text) {
    std::filesystem::create_directories(path.parent_path());
    std::ofstream(path) << text << "\n";
  };
  write(root / "proc/self/cgroup", membership);
  for (const auto& [name, text] : files) write(root / "sys/fs/cgroup" / name, text);
  const int quota = cgroup_cpu_quota(root);
  std::filesystem::remove_all(root);
  return quota;
}

TEST(CpuCount, ReadsTheTightestQuotaOfEitherCgroupVersion) {
  EXPECT_EQ(quota_with("0::/", {{"cpu.max", "max 100000"}}), 0);
  EXPECT_EQ(quota_with("0::/", {{"cpu.max", "150000 100000"}}), 2);
  EXPECT_EQ(quota_with("0::/a/b", {{"a/cpu.max", "300000 100000"}, {"a/b/cpu.max", "800000 100000"}}), 3);
  const std::string version_1 = "5:memory:/docker/1\n4:cpu,cpuacct:/docker/1";
  const std::pair period = {"cpu,cpuacct/cpu.cfs_period_us", "100000"};
  EXPECT_EQ(quota_with(version_1, {{"cpu,cpuacct/cpu.cfs_quota_us", "50000"}, period}), 1);
  EXPECT_EQ(quota_with(version_1, {{"cpu,cpuacct/cpu.cfs_quota_us", "-1"}, period}), 0);
}

TEST(CpuCount, FindsAVersion1MountWhateverTheOrderOfItsControllers) {
  for (const std::string mount : {"cpu,cpuacct", "cpuacct,cpu", "cpu"}) {
    EXPECT_EQ(quota_with("5:cpuset:/other\n4:cpuacct,cpu:/job", {{mount + "/job/cpu.cfs_quota_us", "300000"},
                                                                 {mount + "/job/cpu.cfs_period_us", "100000"},
                                                                 {"cpuset/tasks", ""}}),
              3)
        << mount;
  }
}

}  // namespace
}  // namespace fg::runtime
