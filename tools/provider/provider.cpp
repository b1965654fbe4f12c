// The plugin that ONNX Runtime loads: a factory, which makes a provider for each session, which compiles its
// parts.
#include <onnxruntime_cxx_api.h>

#include <list>

#include "compiled_part.h"
#include "engine/host/failure.h"
#include "engine/host/hosted_work.h"
#include "partition.h"
#include "support/quote.h"

namespace fg::provider {
namespace {

constexpr const char* kName = "FuseGraphExecutionProvider";
/// ONNX Runtime puts this before the keys of the provider's options.
constexpr std::string_view kOptionPrefix = "ep.fusegraphexecutionprovider.";

/// No exception may pass into ONNX Runtime.
template <typename Action>
OrtStatus* guarded(Action action) noexcept {
  try {
    action();
    return nullptr;
  } catch (const Ort::Exception& error) {
    return Ort::Status(error).release();
  } catch (const std::exception& error) {
    return Ort::Status(engine::describe_failure(engine::Interface::C, error).message.c_str(), ORT_FAIL)
        .release();
  }
}

engine::SessionOptions read_options(const OrtSessionOptions* given) {
  OrtKeyValuePairs* entries = nullptr;
  Ort::ThrowOnError(Ort::GetApi().GetSessionOptionsConfigEntries(given, &entries));
  engine::SessionOptions options{.workers = runtime::Workers::Lent};
  for (const auto& [key, value] : Ort::KeyValuePairs(entries).GetKeyValuePairs()) {
    if (!key.starts_with(kOptionPrefix)) continue;
    if (key.substr(kOptionPrefix.size()) != "precision")
      fail("{} has no option {}; its one option is \"precision\"", kName,
           quote(key.substr(kOptionPrefix.size())));
    options.precision = engine::find_precision(value);
  }
  return options;
}

struct Computation : OrtNodeComputeInfo {
  template <typename... Arguments>
  explicit Computation(const Arguments&... arguments)
      : OrtNodeComputeInfo{ORT_API_VERSION}, part(arguments...) {
    CreateState = [](OrtNodeComputeInfo* self, OrtNodeComputeContext*, void** state) -> OrtStatus* {
      *state = &static_cast<Computation*>(self)->part;
      return nullptr;
    };
    Compute = [](OrtNodeComputeInfo*, void* state, OrtKernelContext* context) {
      return guarded([&] { static_cast<CompiledPart*>(state)->run(Ort::KernelContext(context)); });
    };
    ReleaseState = [](OrtNodeComputeInfo*, void*) {};
  }

  CompiledPart part;
};

class Provider : public OrtEp {
 public:
  Provider(const OrtSessionOptions* options, const OrtLogger* logger)
      : OrtEp{ORT_API_VERSION}, options_(read_options(options)), logger_(logger) {
    GetName = [](const OrtEp*) noexcept { return kName; };
    GetCapability = [](OrtEp*, const OrtGraph* graph, OrtEpGraphSupportInfo* support) noexcept {
      return guarded([&] { claim(Ort::ConstGraph(graph), support); });
    };
    Compile = [](OrtEp* self, const OrtGraph** parts, const OrtNode** fused, size_t count,
                 OrtNodeComputeInfo** computations, OrtNode**) noexcept {
      return guarded([&] {
        for (size_t index = 0; index < count; ++index)
          computations[index] = static_cast<Provider*>(self)->compile(parts[index], fused[index]);
      });
    };
    // The provider frees them itself, even those of a compilation that failed halfway.
    ReleaseNodeComputeInfos = [](OrtEp*, OrtNodeComputeInfo**, size_t) noexcept {};
  }

 private:
  /// A branch or a loop is taken whole or not at all, so the graphs inside one are passed over.
  static void claim(Ort::ConstGraph graph, OrtEpGraphSupportInfo* support) {
    if (graph.GetParentNode() != nullptr) return;
    std::vector<Nodes> groups;
    engine::do_hosted_work([&] { groups = partition(graph); });
    for (const Nodes& group : groups) {
      const std::vector<const OrtNode*> nodes(group.begin(), group.end());
      const OrtNodeFusionOptions fusion{.ort_version_supported = ORT_API_VERSION,
                                        .drop_constant_initializers = true};
      Ort::ThrowOnError(
          Ort::GetEpApi().EpGraphSupportInfo_AddNodesToFuse(support, nodes.data(), nodes.size(), &fusion));
    }
  }

  Computation* compile(const OrtGraph* part, const OrtNode* fused) {
    return &computations_.emplace_back(Ort::ConstGraph(part), Ort::ConstNode(fused), options_, logger_);
  }

  engine::SessionOptions options_;
  Ort::Logger logger_;
  std::list<Computation> computations_;
};

void offer_cpu(OrtEpFactory* factory, std::span<const OrtHardwareDevice* const> devices,
               std::span<OrtEpDevice*> offered, size_t& count) {
  count = 0;
  const auto cpu = std::ranges::find(devices, OrtHardwareDeviceType_CPU, Ort::GetApi().HardwareDevice_Type);
  if (cpu == devices.end() || offered.empty()) return;
  Ort::ThrowOnError(Ort::GetEpApi().CreateEpDevice(factory, *cpu, nullptr, nullptr, offered.data()));
  count = 1;
}

OrtEpFactory make_factory() {
  return {
      .ort_version_supported = ORT_API_VERSION,
      .GetName = [](const OrtEpFactory*) noexcept { return kName; },
      .GetVendor = [](const OrtEpFactory*) noexcept { return "fuse-graph"; },
      .GetSupportedDevices =
          [](OrtEpFactory* self, const OrtHardwareDevice* const* devices, size_t device_count,
             OrtEpDevice** offered, size_t room, size_t* count) noexcept {
            return guarded([&] { offer_cpu(self, {devices, device_count}, {offered, room}, *count); });
          },
      .CreateEp =
          [](OrtEpFactory*, const OrtHardwareDevice* const*, const OrtKeyValuePairs* const*, size_t,
             const OrtSessionOptions* options, const OrtLogger* logger, OrtEp** provider) noexcept {
            return guarded([&] { *provider = new Provider(options, logger); });
          },
      .ReleaseEp = [](OrtEpFactory*, OrtEp* provider) noexcept { delete static_cast<Provider*>(provider); },
      .GetVendorId = [](const OrtEpFactory*) noexcept { return uint32_t{0}; },
      .GetVersion = [](const OrtEpFactory*) noexcept { return FUSE_GRAPH_VERSION; },
      // Tensors stay in the host's memory, but ONNX Runtime calls these two without asking whether they
      // exist.
      .CreateDataTransfer = [](OrtEpFactory*, OrtDataTransferImpl** transfer) noexcept -> OrtStatus* {
        *transfer = nullptr;
        return nullptr;
      },
      .IsStreamAware = [](const OrtEpFactory*) noexcept { return false; },
  };
}

}  // namespace
}  // namespace fg::provider

// ONNX Runtime looks these two up by name.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" OrtStatus* CreateEpFactories(const char* /*registered_name*/, const OrtApiBase* base,
                                        const OrtLogger* /*logger*/, OrtEpFactory** factories, size_t room,
                                        size_t* count) {
  const OrtApi* api = base->GetApi(ORT_API_VERSION);
  if (api == nullptr)
    return base->GetApi(1)->CreateStatus(ORT_FAIL, "fuse-graph's provider needs ONNX Runtime 1.24 or later");
  Ort::InitApi(api);
  *count = std::min<size_t>(room, 1);
  return fg::provider::guarded([&] {
    if (room > 0) factories[0] = new OrtEpFactory(fg::provider::make_factory());
  });
}

extern "C" OrtStatus* ReleaseEpFactory(OrtEpFactory* factory) {
  delete factory;
  return nullptr;
}
// NOLINTEND(readability-identifier-naming)
