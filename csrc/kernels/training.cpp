// The two losses with their analytic gradients, and Adam.
#include "training.hpp"

#include "training_network.hpp"

namespace hscore::HSCORE_ISA {
namespace training {
namespace {

// With w the weight of each feature, M[l][m] = w[max(l, m)] and S = f'f, T = g'g, the score is
//   c (sum over rows of w . (f - mean f)(g - mean g)) - t (sum of M S T) / 2.
// The unbiased score leaves out of the last sum the pairs of a row with itself: p M p, with p = f g.
class HScoreLoss {
 public:
  HScoreLoss(const TrainingProblem& problem, size_t batch)
      : features_(problem.f.widths[problem.f.layers]),
        unbiased_(problem.unbiased),
        mask_(features_, features_),
        f_moment_(features_, features_),
        g_moment_(features_, features_),
        means_(2, features_),
        paired_(batch, features_),
        masked_pairs_(batch, features_) {
    for (size_t l = 0; l < features_; ++l)
      for (size_t m = 0; m < features_; ++m)
        mask_[l][m] = problem.nested ? float(features_ - (l > m ? l : m)) / float(features_) : 1.0f;
  }

  double operator()(const Network& f_network, const Network& g_network, size_t count) {
    const Rows f = f_network.output(), g = g_network.output();
    const float rows = float(count), partners = unbiased_ ? rows - 1 : rows;
    const float covariance_scale = 1 / partners, trace_scale = 1 / (rows * partners);
    float *f_mean = means_[0], *g_mean = means_[1];
    column_sums(f, count, features_, f_mean);
    column_sums(g, count, features_, g_mean);
    for (size_t l = 0; l < features_; ++l) f_mean[l] /= rows, g_mean[l] /= rows;

    product(features_, features_, count, transposed(f), f, into(f_moment_.rows()));
    product(features_, features_, count, transposed(g), g, into(g_moment_.rows()));
    double trace = 0;
    for (size_t l = 0; l < features_; ++l)
      for (size_t m = 0; m < features_; ++m) {
        g_moment_[l][m] *= mask_[l][m];
        trace += double(f_moment_[l][m]) * g_moment_[l][m];
        f_moment_[l][m] *= mask_[l][m];
      }
    if (unbiased_) trace -= own_pairs(f, g, count);

    const auto differentiate = [&](Rows own, Rows other, const float* other_mean, Rows other_moment,
                                   Rows gradient) {
      product(count, features_, features_, entries(own), other_moment,
              [=, weights = mask_[0], pairs = masked_pairs_.rows()](size_t row, size_t column, Floats sum) {
                const Floats partner = load(other[row] + column);
                const Floats pull = load(weights + column) * (partner - load(other_mean + column));
                const Floats push = sum - load(pairs[row] + column) * partner;
                store<float>(gradient[row] + column, trace_scale * push - covariance_scale * pull);
              });
    };
    differentiate(f, g, g_mean, g_moment_.rows(), f_network.output_gradient());
    differentiate(g, f, f_mean, f_moment_.rows(), g_network.output_gradient());

    Floats covariance = {};
    for (size_t row = 0; row < count; ++row)
      for (size_t l = 0; l < features_; l += kWidth)
        covariance += load(mask_[0] + l) * (load(f[row] + l) - load(f_mean + l)) *
                      (load(g[row] + l) - load(g_mean + l));
    return 0.5 * trace_scale * trace - covariance_scale * lane_sum(covariance);
  }

 private:
  float own_pairs(Rows f, Rows g, size_t count) {
    for (size_t row = 0; row < count; ++row)
      for (size_t l = 0; l < features_; l += kWidth)
        store<float>(paired_[row] + l, load(f[row] + l) * load(g[row] + l));
    product(count, features_, features_, entries(paired_.rows()), mask_.rows(), into(masked_pairs_.rows()));
    Floats sum = {};
    for (size_t row = 0; row < count; ++row)
      for (size_t l = 0; l < features_; l += kWidth)
        sum += load(paired_[row] + l) * load(masked_pairs_[row] + l);
    return lane_sum(sum);
  }

  size_t features_;
  bool unbiased_;
  // masked_pairs_ stays zero for the biased score.
  Matrix mask_, f_moment_, g_moment_, means_, paired_, masked_pairs_;
};

double squared_error(const Network& network, RowList targets, size_t outputs, size_t count) {
  const float scale = 1 / (float(outputs) * float(count));
  const Rows output = network.output(), gradient = network.output_gradient();
  Floats sum = {};
  for (size_t row = 0; row < count; ++row)
    for (size_t column = 0; column < outputs; column += kWidth) {
      const Floats error = load(output[row] + column) - load(targets[row] + column);
      sum += error * error;
      store<float>(gradient[row] + column, 2 * scale * error);
    }
  return scale * lane_sum(sum);
}

class Objective {
 public:
  Objective(const TrainingProblem& problem, size_t batch)
      : problem_(problem), f_(problem.f, problem.x, batch), g_(problem.g, problem.y, batch) {
    if (problem.g.layers > 0) hscore_ = new HScoreLoss(problem, batch);
  }
  ~Objective() { delete hscore_; }

  double operator()(const std::int64_t* rows, size_t count, const float* parameters, float* gradient) {
    const size_t g_start = parameter_count(problem_.f);
    f_.forward(parameters, rows, count);
    g_.forward(parameters + g_start, rows, count);
    const double loss =
        hscore_ ? (*hscore_)(f_, g_, count) : squared_error(f_, g_.input(), problem_.g.widths[0], count);
    f_.backward(count, gradient);
    if (hscore_) g_.backward(count, gradient + g_start);
    return loss;
  }

 private:
  const TrainingProblem& problem_;
  Network f_, g_;
  HScoreLoss* hscore_ = nullptr;
};

// The update of torch.optim.AdamW, with its default betas and epsilon.
void adam_step(const AdamState& adam, const float* __restrict gradient, size_t size, double rate) {
  constexpr double kBeta1 = 0.9, kBeta2 = 0.999;
  // A dead unit's averages decay into subnormal numbers, which some processors are very slow at.
  constexpr float kNegligible = 1e-30f;
  const double step = double(adam.steps_taken);
  const float step_size = float(rate / (1 - __builtin_pow(kBeta1, step)));
  const float correction = float(1 / __builtin_sqrt(1 - __builtin_pow(kBeta2, step)));
  const float kept = float(1 - rate * adam.weight_decay);
  float* __restrict parameters = adam.parameters;
  float* __restrict means = adam.mean;
  float* __restrict squares = adam.mean_square;
  for (size_t i = 0; i < size; ++i) {
    const float mean = float(kBeta1) * means[i] + float(1 - kBeta1) * gradient[i];
    const float square = float(kBeta2) * squares[i] + float(1 - kBeta2) * gradient[i] * gradient[i];
    means[i] = __builtin_fabsf(mean) < kNegligible ? 0.0f : mean;
    squares[i] = square < kNegligible ? 0.0f : square;
    parameters[i] = kept * parameters[i] - step_size * mean / (__builtin_sqrtf(square) * correction + 1e-8f);
  }
}

double loss_and_gradient(const TrainingProblem& problem, const std::int64_t* rows, size_t count,
                         const float* parameters, float* gradient) {
  return Objective(problem, count)(rows, count, parameters, gradient);
}

void descend(const TrainingProblem& problem, const Batches& batches, AdamState adam, double* losses) {
  const auto count = [&](size_t step) { return size_t(batches.bounds[step + 1] - batches.bounds[step]); };
  size_t largest = 0;
  for (size_t step = 0; step < batches.steps; ++step) largest = count(step) > largest ? count(step) : largest;
  Objective objective(problem, largest);
  const size_t size = parameter_count(problem.f) + parameter_count(problem.g);
  const Buffer<float> gradient(size);
  for (size_t step = 0; step < batches.steps; ++step) {
    losses[step] =
        objective(batches.rows + batches.bounds[step], count(step), adam.parameters, gradient.data());
    ++adam.steps_taken;
    adam_step(adam, gradient.data(), size, batches.rates[step]);
  }
}

}  // namespace
}  // namespace training

const TrainingKernels training_kernels{training::loss_and_gradient, training::descend};

}  // namespace hscore::HSCORE_ISA
