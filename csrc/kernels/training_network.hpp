// The forward and backward pass of a ReLU network over one batch, a sample to a row.
#pragma once

#include <cstdint>

#include "training.hpp"
#include "training_products.hpp"

namespace hscore::HSCORE_ISA::training {

inline size_t parameter_count(const NetworkShape& shape) {
  size_t count = 0;
  for (size_t layer = 0; layer < shape.layers; ++layer)
    count += (shape.widths[layer] + 1) * shape.widths[layer + 1];
  return count;
}

// Where the rows of a layer's input are. Each can be read in whole vectors.
using RowList = const float* const*;

class Layer {
 public:
  void allocate(size_t inputs, size_t outputs, size_t batch, bool is_hidden) {
    inputs_ = inputs, outputs_ = outputs, is_hidden_ = is_hidden;
    // The dot products take four rows of weights at a time.
    weights_.allocate(outputs + 3, inputs);
    weight_gradient_.allocate(outputs, inputs);
    if (!is_read_out()) transposed_weights_.allocate(inputs, outputs);
    bias_.allocate(1, outputs);
    bias_gradient_.allocate(1, outputs);
    output.allocate(batch, outputs);
    output_gradient.allocate(batch, outputs);
    output_rows.allocate(batch);
    for (size_t row = 0; row < batch; ++row) output_rows[row] = output[row];
  }

  size_t parameter_count() const { return (inputs_ + 1) * outputs_; }

  void forward(const float* parameters, RowList input, size_t count) {
    for (size_t o = 0; o < outputs_; ++o)
      __builtin_memcpy(weights_[o], parameters + o * inputs_, inputs_ * sizeof(float));
    __builtin_memcpy(bias_[0], parameters + outputs_ * inputs_, outputs_ * sizeof(float));
    if (is_read_out()) return read_out(input, count);
    for (size_t i = 0; i < inputs_; ++i)
      for (size_t o = 0; o < outputs_; ++o) transposed_weights_[i][o] = parameters[o * inputs_ + i];
    // Written so that NaN passes through to the loss.
    const Floats floor = Floats{} + (is_hidden_ ? 0.0f : -__builtin_inff());
    product(count, outputs_, inputs_, entries(input), transposed_weights_.rows(),
            [floor, bias = bias_[0], result = output.rows()](size_t row, size_t column, Floats sum) {
              sum += load(bias + column);
              store<float>(result[row] + column, sum < floor ? floor : sum);
            });
  }

  void differentiate(RowList input, size_t count, float* gradient) {
    product(outputs_, inputs_, count, transposed(output_gradient.rows()), input,
            into(weight_gradient_.rows()));
    column_sums(output_gradient.rows(), count, outputs_, bias_gradient_[0]);
    for (size_t o = 0; o < outputs_; ++o)
      __builtin_memcpy(gradient + o * inputs_, weight_gradient_[o], inputs_ * sizeof(float));
    __builtin_memcpy(gradient + outputs_ * inputs_, bias_gradient_[0], outputs_ * sizeof(float));
  }

  void pass_back(Layer& previous, size_t count) const {
    product(count, inputs_, outputs_, entries(output_gradient.rows()), weights_.rows(),
            [active = previous.output.rows(), result = previous.output_gradient.rows()](
                size_t row, size_t column, Floats sum) {
              store<float>(result[row] + column, load(active[row] + column) > 0 ? sum : Floats{});
            });
  }

  Matrix output, output_gradient;
  Buffer<const float*> output_rows;

 private:
  // Few outputs of many inputs fill the lanes only if the lanes run along the inputs.
  bool is_read_out() const { return !is_hidden_ && inputs_ >= 96 && outputs_ <= 32; }

  void read_out(RowList input, size_t count) {
    const auto clamped = [=](size_t row) { return input[row < count ? row : count - 1]; };
    for (size_t first = 0; first < count; first += kDotHeight) {
      const float *rows[kDotHeight], *upcoming[kDotHeight];
      for (size_t r = 0; r < kDotHeight; ++r)
        rows[r] = clamped(first + r), upcoming[r] = clamped(first + kDotHeight + r);
      for (size_t o = 0; o < outputs_; o += 4) {
        float dots[kDotHeight][4];
        dot_tile(rows, upcoming, Rows{weights_[o], weights_.rows().stride}, inputs_, dots);
        for (size_t r = 0; r < kDotHeight && first + r < count; ++r)
          for (size_t c = 0; c < 4; ++c) output[first + r][o + c] = dots[r][c] + bias_[0][o + c];
      }
    }
  }

  size_t inputs_ = 0, outputs_ = 0;
  bool is_hidden_ = false;
  Matrix weights_, transposed_weights_, weight_gradient_, bias_, bias_gradient_;
};

class Network {
 public:
  Network(const NetworkShape& shape, const float* data, size_t batch)
      : depth_(shape.layers), columns_(shape.widths[0]), data_(data), input_rows_(batch) {
    if (columns_ % kWidth != 0) padded_input_.allocate(batch, columns_);
    for (size_t layer = 0; layer < depth_; ++layer)
      layers_[layer].allocate(shape.widths[layer], shape.widths[layer + 1], batch, layer + 1 < depth_);
  }

  void forward(const float* parameters, const std::int64_t* rows, size_t count) {
    for (size_t row = 0; row < count; ++row) {
      input_rows_[row] = data_ + static_cast<size_t>(rows[row]) * columns_;
      if (columns_ % kWidth == 0) continue;
      __builtin_memcpy(padded_input_[row], input_rows_[row], columns_ * sizeof(float));
      input_rows_[row] = padded_input_[row];
    }
    for (size_t layer = 0; layer < depth_; ++layer) {
      layers_[layer].forward(parameters, input_of(layer), count);
      parameters += layers_[layer].parameter_count();
    }
  }

  // Follows forward, once output_gradient is filled.
  void backward(size_t count, float* gradient) {
    for (size_t layer = depth_ - 1; layer > 0; --layer) layers_[layer].pass_back(layers_[layer - 1], count);
    for (size_t layer = 0; layer < depth_; ++layer) {
      layers_[layer].differentiate(input_of(layer), count, gradient);
      gradient += layers_[layer].parameter_count();
    }
  }

  RowList input() const { return input_rows_.data(); }
  Rows output() const { return layers_[depth_ - 1].output.rows(); }
  Rows output_gradient() const { return layers_[depth_ - 1].output_gradient.rows(); }

 private:
  RowList input_of(size_t layer) const {
    return layer == 0 ? input() : layers_[layer - 1].output_rows.data();
  }

  size_t depth_, columns_;
  const float* data_;
  Buffer<const float*> input_rows_;
  Matrix padded_input_;
  Layer layers_[kMaxLayers];
};

}  // namespace hscore::HSCORE_ISA::training
