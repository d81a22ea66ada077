// Training small ReLU networks: forward pass, analytic gradient and Adam, on one flat parameter buffer.
#pragma once

#include <cstddef>
#include <cstdint>

#include "isa.hpp"

namespace hscore {

constexpr std::size_t kMaxLayers = 16;

// ReLU between the layers and none after the last. Each layer's parameters are its (outputs, inputs)
// weights, row by row, and then its biases.
struct NetworkShape {
  std::size_t layers;
  std::size_t widths[kMaxLayers + 1];
};

// The loss is minus the H-Score of f(x) and g(y), with g's parameters after f's. Where g has no layers,
// it is the mean of (f(x) - y)^2.
struct TrainingProblem {
  NetworkShape f, g;
  bool nested, unbiased;
  const float* x;  // (rows, f.widths[0])
  const float* y;  // (rows, g.widths[0])
};

struct AdamState {
  float* parameters;
  float* mean;
  float* mean_square;
  std::size_t steps_taken;
  float weight_decay;
};

// Step s learns from rows[bounds[s]] up to rows[bounds[s + 1]], at the learning rate rates[s].
struct Batches {
  std::size_t steps;
  const std::int64_t* rows;
  const std::int64_t* bounds;
  const double* rates;
};

struct TrainingKernels {
  double (*loss_and_gradient)(const TrainingProblem& problem, const std::int64_t* rows, std::size_t count,
                              const float* parameters, float* gradient);
  // Writes the loss that each step began with.
  void (*descend)(const TrainingProblem& problem, const Batches& batches, AdamState adam, double* losses);
};

HSCORE_DECLARE_TABLE(TrainingKernels, training_kernels)

}  // namespace hscore
