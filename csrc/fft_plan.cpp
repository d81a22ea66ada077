#include "fft_plan.hpp"

#include <algorithm>
#include <complex>
#include <numeric>
#include <type_traits>

#include "scratch.hpp"

namespace hscore {
namespace {

using Precise = std::complex<double>;

// A pass costs about its radix for each point. Past this total, Bluestein's convolution is cheaper.
constexpr std::size_t kMostPassCost = 100;
// An odd window up to this length that is mostly one prime is summed directly: its FFT would save little, and
// would treat the real samples as complex.
constexpr std::size_t kLongestDirect = 255;

// exp(-2 pi i k / n), from an angle in the first quadrant, so that quarter turns are exact.
Precise root(std::size_t k, std::size_t n) {
  constexpr double kQuarterTurn = 1.57079632679489661923;
  const Precise quarters[] = {{1, 0}, {0, -1}, {-1, 0}, {0, 1}};
  return quarters[4 * k / n % 4] * std::polar(1.0, -kQuarterTurn * double(4 * k % n) / double(n));
}

template <typename T>
Factor<T> rounded(Precise value) {
  return {T(value.real()), T(value.imag())};
}

// Largest first, because the first pass needs no twiddles.
std::vector<std::size_t> radices_of(std::size_t size) {
  std::vector<std::size_t> radices;
  for (; size % 4 == 0; size /= 4) radices.push_back(4);
  for (std::size_t prime = 2; size > 1; ++prime)
    for (; size % prime == 0; size /= prime) radices.push_back(prime);
  std::sort(radices.rbegin(), radices.rend());
  return radices;
}

// The DFT of a power of two of values, in double whatever the plan's type.
std::vector<Precise> precise_dft(const Precise* values, std::size_t size, std::size_t stride) {
  if (size == 1) return {values[0]};
  std::vector<Precise> result = precise_dft(values, size / 2, 2 * stride);
  const std::vector<Precise> odd = precise_dft(values + stride, size / 2, 2 * stride);
  result.resize(size);
  for (std::size_t k = 0; k < size / 2; ++k) {
    const Precise turned = odd[k] * root(k, size);
    result[k + size / 2] = result[k] - turned;
    result[k] += turned;
  }
  return result;
}

}  // namespace

template <typename T>
FftPlan<T>::FftPlan(std::size_t window) {
  const std::size_t points = window % 2 == 0 ? window / 2 : window;
  const std::vector<std::size_t> radices = radices_of(points);
  std::size_t size = points;
  if (window % 2 == 1 && window > 1 && window <= std::min(kLongestDirect, 5 * radices.front())) {
    plan_direct(window);
  } else if (std::accumulate(radices.begin(), radices.end(), std::size_t{0}) > kMostPassCost) {
    for (size = 1; size < 2 * points - 1;) size *= 2;
    plan_chirp(points, size);
  }
  plan_passes(size);
  if (window % 2 == 0)
    for (std::size_t k = 0; k < points; ++k)
      untangle_.push_back(rounded<T>((1.0 - Precise(0, 1) * root(k, window)) / 2.0));
  const ComplexFft<T> complex{size, passes_.size(), passes_.data(), order_.data()};
  const Factor<T>* chirp = chirp_.empty() ? nullptr : chirp_.data();
  const Factor<T>* direct = direct_.empty() ? nullptr : direct_.data();
  view_ = {window, points, complex, chirp, chirp_spectrum_.data(), untangle_.data(), direct};
}

template <typename T>
void FftPlan<T>::plan_passes(std::size_t size) {
  order_ = {0};
  for (const std::size_t radix : radices_of(size)) {
    const std::size_t length = order_.size();
    std::vector<Factor<T>>& table = pass_tables_.emplace_back();
    for (std::size_t q = 0; q < radix; ++q) table.push_back(rounded<T>(root(q, radix)));
    for (std::size_t j = 0; j < length; ++j)
      for (std::size_t q = 1; q < radix; ++q) table.push_back(rounded<T>(root(j * q, radix * length)));
    passes_.push_back({radix, length, table.data() + radix, table.data()});
    std::vector<std::size_t> order;
    for (std::size_t q = 0; q < radix; ++q)
      for (const std::size_t index : order_) order.push_back(index * radix + q);
    order_ = std::move(order);
  }
}

template <typename T>
void FftPlan<T>::plan_direct(std::size_t window) {
  for (std::size_t first = 1; first <= window / 2; first += kDirectBins)
    for (std::size_t t = 1; t <= window / 2; ++t)
      for (std::size_t k = first; k < first + kDirectBins; ++k)
        direct_.push_back(rounded<T>(root(t * k % window, window)));
}

template <typename T>
void FftPlan<T>::plan_chirp(std::size_t points, std::size_t size) {
  std::vector<Precise> filter(size);
  for (std::size_t i = 0; i < points; ++i) {
    const Precise chirp = root(i * i % (2 * points), 2 * points);
    chirp_.push_back(rounded<T>(chirp));
    filter[i] = filter[(size - i) % size] = std::conj(chirp) / double(size);
  }
  for (const Precise value : precise_dft(filter.data(), size, 1))
    chirp_spectrum_.push_back(rounded<T>(value));
}

template <typename T>
void FftPlan<T>::run(const T* series, const T* taper, T* out, std::size_t count, std::size_t hop,
                     std::size_t channels) const {
  const Scratch scratch(fft_scratch_bytes(view_.window, view_.complex.size));
  const FftJob<T> job{series, taper, out, count, hop, channels, scratch.data()};
  if constexpr (std::is_same_v<T, float>) {
    active_fft_kernels().float32(view_, job);
  } else {
    active_fft_kernels().float64(view_, job);
  }
}

template class FftPlan<float>;
template class FftPlan<double>;

}  // namespace hscore
