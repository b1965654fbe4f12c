// The formulas that several operators, or several formats, are made of.
#pragma once

#include <limits>

#include "import/term.h"

namespace fg::importer {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// Of a float dtype.
double largest_finite(DType dtype);

Term mean(Term x, const Axes& axes);
/// `exp(x) / sum(exp(x))`, finite for any finite `x`.
Term softmax(Term x, const Axes& axes);

/// What a normalization takes over its axes.
struct Moments {
  Term mean;
  Term centred;
  Term variance;
};
Moments moments(Term x, const Axes& axes);

Term leaky_relu(Term x, Term slope);
Term leaky_relu(Term x, double slope);
Term elu(Term x, double alpha);
Term thresholded_relu(Term x, double threshold);
Term hard_sigmoid(Term x, double slope, double offset);
Term softplus(Term x);
Term softsign(Term x);

}  // namespace fg::importer
