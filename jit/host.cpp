#include "jit/host.h"

#include <fmt/format.h>
#include <llvm/ADT/SmallVector.h>
#include <llvm/TargetParser/Host.h>
#include <llvm/TargetParser/X86TargetParser.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "support/error.h"

namespace fg::jit {
namespace {

bool has(const Machine& machine, const std::string& feature) {
  return std::ranges::find(machine.features, feature) != machine.features.end();
}

Machine make_machine(std::string cpu, const llvm::StringMap<bool>& features) {
  Machine machine{.cpu = std::move(cpu)};
  for (const auto& feature : features) {
    machine.features.push_back((feature.second ? "+" : "-") + feature.first().str());
  }
  std::ranges::sort(machine.features);
  return machine;
}

Machine host_machine() {
  return without_apx(make_machine(llvm::sys::getHostCPUName().str(), llvm::sys::getHostCPUFeatures()));
}

Machine named_machine(const std::string& cpu) {
  if (llvm::X86::parseArchX86(cpu, /*Only64Bit=*/true) == llvm::X86::CK_None) {
    fail("unknown CPU '{}': give native, avx2, avx512, or one of LLVM's names, such as znver3", cpu);
  }
  llvm::SmallVector<llvm::StringRef> listed;
  llvm::X86::getFeaturesForCPU(cpu, listed);
  llvm::StringMap<bool> features;
  for (const llvm::StringRef feature : listed) {
    features[feature] = true;
    llvm::X86::updateImpliedFeatures(feature, true, features);
  }
  return make_machine(cpu, features);
}

/// Whether kernels may use the feature. A CPU's other features are system instructions, which virtual
/// machines often hide and kernels never use.
bool is_arithmetic(const std::string& feature) {
  constexpr std::array kFamilies = {"+avx",   "+bmi",    "+f16c", "+fma",   "+gfni", "+lzcnt",
                                    "+movbe", "+popcnt", "+sse",  "+ssse3", "+tbm",  "+xop"};
  return std::ranges::any_of(kFamilies, [&](const char* family) { return feature.starts_with(family); });
}

std::vector<std::string> missing_on_host(const Machine& machine) {
  const Machine host = host_machine();
  std::vector<std::string> missing = required_features(machine);
  std::erase_if(missing, [&](const std::string& feature) { return has(host, "+" + feature); });
  return missing;
}

/// Some virtual machines report no size.
int64_t cache_bytes(int level, int64_t usual) {
  const int64_t bytes = sysconf(level);
  return bytes > 0 ? bytes : usual;
}

}  // namespace

Machine find_machine(const std::string& name) {
  Machine machine = name == "native"   ? host_machine()
                    : name == "avx2"   ? named_machine("x86-64-v3")
                    : name == "avx512" ? named_machine("x86-64-v4")
                                       : named_machine(name);
  if (!has(machine, "+avx2") || !has(machine, "+fma")) {
    fail("the CPU '{}' lacks AVX2 or FMA, and fuse-graph needs both", machine.cpu);
  }
  return machine;
}

Machine without_apx(Machine machine) {
  constexpr std::array kApx = {"+ccmp", "+cf", "+egpr", "+ndd", "+nf", "+ppx", "+push2pop2", "+zu"};
  for (std::string& feature : machine.features) {
    if (std::ranges::find(kApx, feature) != kApx.end()) feature.front() = '-';
  }
  std::ranges::sort(machine.features);
  return machine;
}

kernel::Target target_for(const Machine& machine) {
  kernel::Target target{.has_int8_dot = has(machine, "+avxvnni")};
  if (has(machine, "+avx512bw") && has(machine, "+avx512dq") && has(machine, "+avx512vl")) {
    target.vector_bytes = 64;
    target.has_int8_dot = has(machine, "+avx512vnni");
    target.has_bf16_dot = has(machine, "+avx512bf16");
    // Only AMD's CPUs have SSE4a.
    target.has_separate_adders = has(machine, "+sse4a");
  }
  if (missing_on_host(machine).empty()) {
    target.l1_bytes = cache_bytes(_SC_LEVEL1_DCACHE_SIZE, target.l1_bytes);
    target.l2_bytes = cache_bytes(_SC_LEVEL2_CACHE_SIZE, target.l2_bytes);
  }
  return target;
}

Machine at_standard_level(const Machine& machine) {
  const Machine level = find_machine(target_for(machine).vector_bytes == 64 ? "avx512" : "avx2");
  Machine held = machine;
  for (std::string& feature : held.features) {
    // LLVM leaves 64-bit mode out of a named CPU's list.
    if (!has(level, feature) && feature != "+64bit") feature.front() = '-';
  }
  std::ranges::sort(held.features);
  return held;
}

std::vector<std::string> required_features(const Machine& machine) {
  std::vector<std::string> required;
  for (const std::string& feature : machine.features) {
    if (is_arithmetic(feature)) required.push_back(feature.substr(1));
  }
  return required;
}

void require_runnable(const Machine& machine) {
  const std::vector<std::string> missing = missing_on_host(machine);
  if (missing.empty()) return;
  fail("this CPU cannot run code for '{}', as it lacks {}; leave out --cpu", machine.cpu,
       fmt::join(missing, ", "));
}

}  // namespace fg::jit
