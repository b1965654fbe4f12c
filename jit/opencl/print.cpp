// A phase's regions run different stages, but every item of a launch must meet the same barriers, and
// compilers handle those best outside any branch. So the function is a sequence of rounds, in each of which a
// group runs the next piece of its own region:
//
//     if (tile < 48) { first stage } else { first stage of the border }
//     barrier(...);
//     if (tile < 48) { second stage } else { ... }
#include "jit/opencl/print.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <deque>

#include "jit/compile.h"
#include "jit/opencl/print_nest.h"
#include "kernel/verify.h"

namespace fg::jit::opencl {
namespace {

using kernel::Kernel;
using kernel::Phase;
using kernel::Region;

/// The most that any sum of some of the index's terms can be.
int64_t magnitude_of(const Affine& index) {
  int64_t most = std::abs(index.offset());
  for (const auto& [axis, stride] : index.terms()) most += std::abs(stride) * (axis.extent - 1);
  return most;
}

/// Whether an index, a counter or the number of a tile may not fit in 32 bits. A loop may step a little past
/// its end.
bool needs_long_indices(const Phase& phase) {
  constexpr int64_t kMostShort = INT32_MAX - (1 << 16);
  int64_t most = phase.tiles();
  const auto note_limits = [&](std::span<const kernel::Limit> limits) {
    for (const kernel::Limit& limit : limits) most = std::max(most, magnitude_of(limit.index));
  };
  for (const Region& region : phase.regions) {
    note_limits(region.limits);
    for (const kernel::Stage& stage : region.stages) {
      const auto& nest = std::get<kernel::Nest>(stage);
      note_limits(nest.limits);
      for (const Axis axis : all_axes(nest)) most = std::max(most, axis.extent);
      for (const kernel::Store& store : nest.stores) most = std::max(most, magnitude_of(store.address.index));
      for (const kernel::Expression& expression : nest.expressions) {
        if (const Affine* index = index_used_by(expression)) most = std::max(most, magnitude_of(*index));
      }
    }
  }
  return most > kMostShort;
}

class PhasePrinter {
 public:
  PhasePrinter(const Kernel& kernel, const Phase& phase, const kernel::WorkGroups& groups, c::Writer& out,
               VectorHelpers& helpers)
      : kernel_(kernel), phase_(phase), groups_(groups), out_(out) {
    for (const Region& region : phase.regions) {
      std::vector<Round>& rounds = rounds_.emplace_back();
      for (const kernel::Stage& stage : region.stages) {
        NestPrinter& nest = nests_.emplace_back(std::get<kernel::Nest>(stage), groups,
                                                spills() ? "__global" : "__local", out, helpers);
        for (size_t round = 0; round < nest.rounds(); ++round) rounds.push_back({&nest, round});
      }
    }
  }

  void print(const std::string& name) {
    print_head(name);
    size_t count = 0;
    for (const std::vector<Round>& rounds : rounds_) count = std::max(count, rounds.size());
    for (size_t round = 0; round < count; ++round) {
      if (round > 0) out_.line("barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);");
      int64_t first = 0;
      for (size_t index = 0; index < phase_.regions.size(); first += phase_.regions[index++].tiles()) {
        if (round >= rounds_[index].size()) continue;
        open_region(phase_.regions[index], first);
        rounds_[index][round].nest->print_round(rounds_[index][round].number);
        out_.close_to(1);
      }
    }
    out_.close_to(0);
  }

 private:
  struct Round {
    NestPrinter* nest = nullptr;
    size_t number = 0;
  };

  bool spills() const { return spilled_bytes(kernel_, groups_) > 0; }

  void print_head(const std::string& name) {
    const size_t count = kernel_.arguments.size();
    out_.line(fmt::format("\n__kernel __attribute__((reqd_work_group_size({}, 1, 1))) void {}(",
                          groups_.items, name));
    for (size_t index = 0; index <= count; ++index)
      out_.line(fmt::format("    __global uchar* buffer{0}, long offset{0},", index));
    out_.open("    __global long* state, __global uchar* spill, long first_tile, int first_fault) ");
    out_.line(fmt::format("typedef {0} index_t; typedef u{0} uindex_t;",
                          needs_long_indices(phase_) ? "long" : "int"));
    for (size_t index = 0; index <= count; ++index) {
      out_.line(fmt::format("__global uchar* {0} = buffer{1} + offset{1};",
                            index < count ? fmt::format("arg{}", index) : "shared", index));
    }
    out_.line("__global int* fault = (__global int*)state;");
    out_.line("__global const long* symbols = state + 1;");
    int64_t partial_bytes = 0;
    for (const NestPrinter& nest : nests_) partial_bytes = std::max(partial_bytes, nest.partial_bytes());
    declare_local("partials", partial_bytes);
    declare_local("scratch", spills() ? 0 : kernel_.scratch_bytes);
    if (spills())
      out_.line(fmt::format("__global uchar* scratch = spill + get_group_id(0) * {};",
                            spilled_bytes(kernel_, groups_)));
    out_.line("const int item = get_local_id(0);");
    out_.line("const index_t tile = first_tile + get_group_id(0);");
  }

  void declare_local(std::string_view name, int64_t bytes) {
    constexpr int kWidestVector = 128;
    if (bytes > 0)
      out_.line(
          fmt::format("__local uchar {}[{}] __attribute__((aligned({})));", name, bytes, kWidestVector));
  }

  /// Opens a block for the region's live tiles, with their counters.
  void open_region(const Region& region, int64_t first) {
    std::string head = fmt::format("if (tile >= {} && tile < {}", first, first + region.tiles());
    if (const auto& condition = phase_.condition)
      head += fmt::format(" && {}*arg{}", condition->value ? "" : "!", index_of(condition->argument));
    out_.open(head + ") ");
    int64_t inner = region.tiles();
    for (const Axis axis : region.axes) {
      inner /= axis.extent;
      out_.line(fmt::format("const index_t {} = (uindex_t)(tile - {}) / {} % {};", c::counter(axis), first,
                            inner, axis.extent));
    }
    if (!region.limits.empty()) out_.open(fmt::format("if ({}) ", limits_text(region.limits).substr(4)));
  }

  const Kernel& kernel_;
  const Phase& phase_;
  const kernel::WorkGroups& groups_;
  c::Writer& out_;
  std::deque<NestPrinter> nests_;
  /// For each region.
  std::vector<std::vector<Round>> rounds_;
};

}  // namespace

std::string print_kernels(std::span<const Kernel> kernels, const kernel::WorkGroups& groups) {
  c::Writer out;
  VectorHelpers helpers;
  for (size_t index = 0; index < kernels.size(); ++index) {
    const Kernel& kernel = kernels[index];
    verify(kernel);
    for (size_t phase = 0; phase < kernel.phases.size(); ++phase)
      PhasePrinter(kernel, kernel.phases[phase], groups, out, helpers)
          .print(phase_name(kernels, index, phase));
  }
  return helpers.definitions() + out.text();
}

std::string phase_name(std::span<const Kernel> kernels, size_t kernel, size_t phase) {
  return fmt::format("{}_phase{}", kernel_name(kernels, kernel), phase);
}

int64_t spilled_bytes(const Kernel& kernel, const kernel::WorkGroups& groups) {
  return kernel.scratch_bytes > groups.local_bytes ? round_up(kernel.scratch_bytes, kernel::kCacheLine) : 0;
}

}  // namespace fg::jit::opencl
