// An element is judged in two steps. If it is within a plain tolerance, which is tight and follows the scale
// of the data, it passes. That settles most outputs at no further cost.
//
// Any other element is in dispute. The reference then runs again with rounding noise, and the element passes
// if the noise moves it about as far as it is off. One run can leave a sensitive element in place by chance,
// so the runs go on until no dispute is left, or until they stop settling disputes.
#include "inspect/judge.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>

#include "graph/outline.h"

namespace fg::inspect {
namespace {

/// The plain tolerance, as a part of an element's size. Errors add up over the kernels of a network.
constexpr double kKernelTolerance = 3e-5;
constexpr double kNetworkTolerance = 2e-4;

/// One element in this many may use `kOutlierMargin` in place of `kNoiseMargin`.
constexpr int64_t kOutlierRatio = 10;

/// The output fails when this many runs in a row have not halved the number of elements in dispute.
constexpr int kPatience = 12;

/// An output proves nothing if more than one element in this many does.
constexpr int64_t kUnprovenRatio = 3;

/// The scale below which an element counts as a sum that has cancelled, whose error does not shrink with it.
///
/// Of sums of scale s, about one in k falls below s / k by chance. So if one element in k is below x, the
/// scale is at most k · x, and this takes the least such bound. For normally distributed numbers it is near
/// their deviation. Unlike a maximum or a median, it is not raised by a mask of -1e9 or by boxes that share a
/// tensor with their scores.
double scale_of(std::span<const double> numbers) {
  constexpr int kFractionBits = 52;
  std::array<int64_t, 2048> count_by_exponent{};
  int64_t total = 0;
  for (const double number : numbers) {
    if (!std::isnormal(number)) continue;
    ++count_by_exponent[std::bit_cast<uint64_t>(std::abs(number)) >> kFractionBits];
    ++total;
  }
  if (total == 0) return 0;
  double scale = std::numeric_limits<double>::infinity();
  int64_t smaller = 0;
  for (uint64_t exponent = 0; exponent < count_by_exponent.size(); ++exponent) {
    if (count_by_exponent[exponent] == 0) continue;
    smaller += count_by_exponent[exponent];
    const double one_in = static_cast<double>(total) / static_cast<double>(smaller);
    scale = std::min(scale, std::bit_cast<double>(exponent << kFractionBits) * one_in);
  }
  return scale;
}

/// Half of the runs use noise of the size of real rounding errors. The others come in pairs with three times
/// as much noise and opposite signs, so that they cross a nearby rounding boundary or tie on whichever side
/// it lies.
Noise noise_for_run(uint64_t run) {
  if (run % 4 < 2) return {.seed = run, .follows_values = run % 4 == 0};
  return {.seed = run / 2 * 2, .gain = run % 2 == 0 ? 3.0 : -3.0, .follows_values = run / 4 % 2 == 1};
}

/// An element that is outside the plain tolerance.
struct Dispute {
  int64_t position = 0;
  double got = 0;
  double want = 0;
  double error = 0;
  /// The furthest that noise of a gain of 1 has moved it.
  double sensitivity = 0;
};

/// What is known so far about one output.
class Evidence {
 public:
  Evidence(const Tensor& got, const Tensor& want, double tolerance) : got_(got), want_(want) {
    if (got.type() != want.type()) return;
    const DType dtype = want.type().dtype;
    const std::vector<double> gots = got.to_doubles();
    const std::vector<double> wants = want.to_doubles();
    scale_ = scale_of(wants);
    plain_.resize(wants.size());
    for (int64_t position = 0; position < std::ssize(wants); ++position) {
      const double wanted = wants[position];
      const double error = reference::distance(gots[position], wanted);
      if (wanted != 0 || error > 0 || !is_float(dtype)) ++informative_;
      if (std::isfinite(wanted) && std::isfinite(error)) {
        squared_errors_ += error * error;
        squared_wants_ += wanted * wanted;
      }
      if (error == 0) continue;
      if (is_float(dtype) && std::isfinite(wanted)) {
        // A denormal has too few digits to be judged by its size.
        plain_[position] = tolerance * std::abs(wanted) + tolerance * scale_ +
                           reference::rounding_step(dtype, wanted) + smallest_normal(dtype);
      }
      if (error > plain_[position]) disputes_.push_back({position, gots[position], wanted, error});
    }
  }

  void add_noisy_run(const Tensor& noisy, double gain) {
    if (disputes_.empty() || noisy.type() != want_.type()) return;
    const std::vector<double> numbers = noisy.to_doubles();
    for (Dispute& dispute : disputes_) {
      const double moved = reference::distance(numbers[dispute.position], dispute.want);
      dispute.sensitivity = std::max(dispute.sensitivity, moved / std::abs(gain));
    }
  }

  int64_t unsettled() const { return count_beyond(margin()); }

  Judgement judgement() const {
    const double final_margin = margin();
    std::vector<double> allowances = plain_;
    for (const Dispute& dispute : disputes_) allowances[dispute.position] = allowed(dispute, final_margin);
    Judgement judgement{reference::compare_within(got_, want_, allowances), std::ssize(disputes_)};
    if (squared_errors_ > 0) judgement.relative_error = std::sqrt(squared_errors_ / squared_wants_);
    if (disputes_.empty() || !judgement.comparison.passed()) return judgement;

    const Dispute& worst = *std::ranges::max_element(disputes_, {}, &Dispute::error);
    judgement.comparison.worst = {worst.position, worst.got, worst.want, worst.error,
                                  allowances[worst.position]};
    const int64_t unproven =
        std::ranges::count_if(disputes_, [&](const Dispute& one) { return is_unproven(one); });
    judgement.is_ill_conditioned = unproven * kUnprovenRatio > informative_;
    return judgement;
  }

 private:
  static double smallest_normal(DType dtype) {
    return dtype == DType::F64 ? std::numeric_limits<double>::min() : std::numeric_limits<float>::min();
  }

  double allowed(const Dispute& dispute, double margin) const {
    return plain_[dispute.position] + margin * dispute.sensitivity;
  }

  int64_t count_beyond(double margin) const {
    return std::ranges::count_if(
        disputes_, [&](const Dispute& dispute) { return dispute.error > allowed(dispute, margin); });
  }

  double margin() const {
    return count_beyond(kNoiseMargin) * kOutlierRatio <= informative_ ? kOutlierMargin : kNoiseMargin;
  }

  /// Decides whether an element is too sensitive to rounding for its agreement to mean anything. That holds
  /// for a float, or a quantized value of 8 or 16 bits, if it is off by a tenth of its magnitude and the
  /// noise would excuse an error as large as its magnitude. A boolean or an index cannot be nearly right, so
  /// for those it holds as soon as they differ.
  bool is_unproven(const Dispute& dispute) const {
    const DType dtype = want_.type().dtype;
    const bool is_quantity = is_float(dtype) || (is_integer(dtype) && size_of(dtype) <= 2);
    if (!is_quantity || std::isinf(dispute.error)) return true;
    const double size = std::abs(dispute.want) + scale_;
    return dispute.error > size / 10 && allowed(dispute, kNoiseMargin) > size;
  }

  Tensor got_;
  Tensor want_;
  double scale_ = 0;
  double squared_errors_ = 0;
  double squared_wants_ = 0;
  /// The number of elements, leaving out floats that are zero on both sides, as half of a Relu's are.
  int64_t informative_ = 0;
  /// The plain tolerance of each element that differs.
  std::vector<double> plain_;
  std::vector<Dispute> disputes_;
};

int64_t count_unsettled(std::span<const Evidence> outputs) {
  int64_t count = 0;
  for (const Evidence& output : outputs) count += output.unsettled();
  return count;
}

void settle_disputes(const Graph& graph, std::span<const Tensor> inputs, Freedom freedom,
                     std::span<Evidence> outputs) {
  int64_t milestone = count_unsettled(outputs);
  if (milestone == 0) return;
  const Graph opened = open_all_plugins(graph);
  for (int run = 0, idle_runs = 0; milestone > 0 && idle_runs < kPatience; ++run) {
    const Noise noise = noise_for_run(run);
    const std::vector<Tensor> noisy = run_with_noise(opened, inputs, freedom, noise);
    for (size_t output = 0; output < noisy.size(); ++output) {
      outputs[output].add_noisy_run(noisy[output], noise.gain);
    }
    const int64_t unsettled = count_unsettled(outputs);
    ++idle_runs;
    if (unsettled <= milestone / 2) {
      milestone = unsettled;
      idle_runs = 0;
    }
  }
}

}  // namespace

std::vector<Judgement> judge(const Graph& graph, std::span<const Tensor> inputs, std::span<const Tensor> gots,
                             std::span<const Tensor> wants, Freedom freedom) {
  std::vector<Evidence> outputs;
  for (size_t output = 0; output < wants.size(); ++output) {
    outputs.emplace_back(gots[output], wants[output],
                         freedom.rewrites ? kNetworkTolerance : kKernelTolerance);
  }
  settle_disputes(graph, inputs, freedom, outputs);
  std::vector<Judgement> judgements;
  for (const Evidence& output : outputs) judgements.push_back(output.judgement());
  return judgements;
}

}  // namespace fg::inspect
