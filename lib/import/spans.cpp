#include "import/spans.h"

#include <algorithm>

#include "import/open/axes.h"
#include "support/error.h"

namespace fg::importer {
namespace {

/// A bound as a position in the axis, from `least` to `most`.
Size resolve_bound(Tracer& tracer, const Size& bound, const Size& size, int64_t least, const Size& most) {
  // Comparing comes first, since files give the ends of the integers for "all the way".
  if (tracer.is_less(bound, 0)) return tracer.larger(bound, least - size) + size;
  return tracer.smaller(bound, most);
}

Term narrow(Term x, const Span& span) {
  Tracer& tracer = *x.builder;
  const Size size = x.length(span.axis);
  if (span.step == 0) fail("a step is 0");
  if (size == 0) return x;
  const int64_t step = std::clamp(span.step, -tracer.capacity(size), tracer.capacity(size));
  const Size last = step > 0 ? size : size - 1;
  const Size start = resolve_bound(tracer, span.start, size, 0, last);
  const Size end = resolve_bound(tracer, span.end, size, step > 0 ? 0 : -1, last);
  Size distance = tracer.larger(step > 0 ? end - start : start - end, 0);
  // Going backwards, the start of an empty axis is 0 and its end -1.
  if (step < 0 && tracer.has_count(size)) distance = min(distance, size);
  if (distance == 0) return slice(x, span.axis, 0, 0);
  const Size count = divide_up(distance, std::abs(step));
  return slice(x, span.axis, start, count, count == 1 ? 1 : step);
}

}  // namespace

Term slice(Term x, const std::vector<Span>& spans) {
  for (const Span& span : spans) x = narrow(x, span);
  return x;
}

Term slice_from_data(SizeEvaluator& sizes, Term x, const DataSpan& span) {
  Tracer& tracer = *x.builder;
  if (span.step == 0) fail("a step is 0");
  const int64_t most = tracer.capacity(x.length(span.axis));
  if (most == 0) return x;
  const int64_t step = std::clamp(span.step, -most, most);
  const Term size = number(tracer, x.length(span.axis));
  const auto position = [&](Term bound, double least) {
    bound = cast(bound, DType::I64);
    return min(max(select(bound < 0.0, bound + size, bound), least), step > 0 ? size : size - 1.0);
  };
  const Term start = position(span.start, 0);
  const Term end = position(span.end, step > 0 ? 0 : -1);
  const auto stride = static_cast<double>(std::abs(step));
  const Term count = (max(step > 0 ? end - start : start - end, 0.0) + (stride - 1)) / stride;

  const Guess guess{Guess::Kind::Count, most, divide_up(most, std::abs(step))};
  std::optional<Size> length;
  if (span.length && step == 1 && tracer.example(*span.length) >= 1 && tracer.example(*span.length) <= most) {
    const Term shortfall = number(tracer, *span.length) - count;
    if (sizes.measure(min(abs(shortfall), 1.0).id, {.kind = Guess::Kind::Number, .example = 0}) == 0)
      length = span.length;
  }
  if (!length) length = sizes.measure(count.id, guess);
  const Term positions = start + iota(tracer, *length) * static_cast<double>(step);
  return pick(compacted(x, span.axis), span.axis, positions);
}

}  // namespace fg::importer
