// Register-tiled products of small float matrices whose rows are padded to whole vectors.
#pragma once

#include <cstddef>
#include <new>

#include "simd.hpp"

namespace hscore::HSCORE_ISA::training {

using std::size_t;
using Floats = Vector<float>;
constexpr size_t kWidth = kLanes<float>;
// A tile's sums take three quarters of the registers, and its operands the rest.
constexpr size_t kTileSums = kVectorBytes == 64 ? 24 : 12;

inline size_t vectors_for(size_t columns) { return (columns + kWidth - 1) / kWidth; }

// Aligned and filled with zeros.
template <typename T>
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(size_t size) { allocate(size); }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() { ::operator delete(data_, std::align_val_t{kVectorBytes}); }

  void allocate(size_t size) {
    data_ = static_cast<T*>(::operator new(size * sizeof(T), std::align_val_t{kVectorBytes}));
    __builtin_memset(data_, 0, size * sizeof(T));
  }
  T* data() const { return data_; }
  T& operator[](size_t index) const { return data_[index]; }

 private:
  T* data_ = nullptr;
};

// Cheap to copy, so that a product's operands stay in registers across its stores.
struct Rows {
  float* data;
  size_t stride;
  float* operator[](size_t row) const { return data + row * stride; }
};

class Matrix {
 public:
  Matrix() = default;
  Matrix(size_t rows, size_t columns) { allocate(rows, columns); }
  void allocate(size_t rows, size_t columns) {
    stride_ = vectors_for(columns) * kWidth;
    values_.allocate(rows * stride_);
  }
  Rows rows() const { return {values_.data(), stride_}; }
  float* operator[](size_t row) const { return rows()[row]; }

 private:
  Buffer<float> values_;
  size_t stride_ = 0;
};

template <size_t Height, size_t Vectors, typename Left, typename Right, typename Finish>
inline void product_tile(size_t row, size_t column, size_t depth, Left left, Right right, Finish finish) {
  Floats sums[Height][Vectors] = {};
  for (size_t k = 0; k < depth; ++k) {
    const float* source = right[k] + column;
    Floats factors[Vectors];
#pragma GCC unroll 8
    for (size_t v = 0; v < Vectors; ++v) factors[v] = load(source + v * kWidth);
#pragma GCC unroll 8
    for (size_t r = 0; r < Height; ++r) {
      const float scalar = left(row + r, k);
#pragma GCC unroll 8
      for (size_t v = 0; v < Vectors; ++v) sums[r][v] += scalar * factors[v];
    }
  }
#pragma GCC unroll 8
  for (size_t r = 0; r < Height; ++r)
#pragma GCC unroll 8
    for (size_t v = 0; v < Vectors; ++v) finish(row + r, column + v * kWidth, sums[r][v]);
}

template <size_t Height, size_t Vectors, typename... Operands>
inline void product_strip(size_t row, size_t rows, size_t column, Operands... operands) {
  for (; row + Height <= rows; row += Height) product_tile<Height, Vectors>(row, column, operands...);
  if constexpr (Height > 1) product_strip<Height / 2, Vectors>(row, rows, column, operands...);
}

// Calls finish(r, c, sum over k of left(r, k) * the vector at right[k] + c) for each row and vector.
template <typename Left, typename Right, typename Finish>
void product(size_t rows, size_t columns, size_t depth, Left left, Right right, Finish finish) {
  constexpr size_t kHeight = kTileSums / 3;
  const size_t vectors = vectors_for(columns);
  for (size_t done = 0; done < vectors;) {
    const size_t rest = vectors - done;
    const size_t span = rest == 4 ? 2 : rest < 3 ? rest : 3;
    if (span == 3) product_strip<kHeight, 3>(0, rows, done * kWidth, depth, left, right, finish);
    if (span == 2) product_strip<kHeight, 2>(0, rows, done * kWidth, depth, left, right, finish);
    if (span == 1) product_strip<8, 1>(0, rows, done * kWidth, depth, left, right, finish);
    done += span;
  }
}

template <typename Source>
inline auto entries(Source source) {
  return [source](size_t row, size_t k) { return source[row][k]; };
}

inline auto transposed(Rows source) {
  return [source](size_t row, size_t k) { return source[k][row]; };
}

inline auto into(Rows destination) {
  return [destination](size_t row, size_t column, Floats sum) { store(destination[row] + column, sum); };
}

inline float lane_sum(Floats value) {
  typedef float Four __attribute__((vector_size(16)));
  Four parts[kWidth / 4];
  __builtin_memcpy(parts, &value, sizeof value);
  for (size_t part = 1; part < kWidth / 4; ++part) parts[0] += parts[part];
  return (parts[0][0] + parts[0][2]) + (parts[0][1] + parts[0][3]);
}

inline void column_sums(Rows source, size_t rows, size_t columns, float* sums) {
  for (size_t column = 0; column < columns; column += kWidth) {
    Floats sum = {};
    for (size_t row = 0; row < rows; ++row) sum += load(source[row] + column);
    store(sums + column, sum);
  }
}

constexpr size_t kDotHeight = kTileSums / 4;

// Dot products of kDotHeight rows with four rows of weights. It fetches `upcoming` meanwhile, because a
// shuffled batch lies scattered where the processor cannot foresee it.
inline void dot_tile(const float* const* rows, const float* const* upcoming, Rows weights, size_t columns,
                     float (&dots)[kDotHeight][4]) {
  Floats sums[kDotHeight][4] = {};
  for (size_t column = 0; column < columns; column += kWidth) {
#pragma GCC unroll 8
    for (size_t r = 0; r < kDotHeight; ++r) {
      const Floats value = load(rows[r] + column);
      __builtin_prefetch(upcoming[r] + column, 0, 2);
#pragma GCC unroll 4
      for (size_t o = 0; o < 4; ++o) sums[r][o] += value * load(weights[o] + column);
    }
  }
#pragma GCC unroll 8
  for (size_t r = 0; r < kDotHeight; ++r)
#pragma GCC unroll 4
    for (size_t o = 0; o < 4; ++o) dots[r][o] = lane_sum(sums[r][o]);
}

}  // namespace hscore::HSCORE_ISA::training
