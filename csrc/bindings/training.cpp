#include "kernels/training.hpp"

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <algorithm>
#include <numeric>
#include <vector>

namespace py = pybind11;

namespace hscore {
namespace {

template <typename T>
using Array = py::array_t<T, py::array::c_style>;
using Widths = std::vector<std::size_t>;

void require(bool condition, const char* message) {
  if (!condition) throw py::value_error(message);
}

NetworkShape shape_of(const Widths& widths, const Array<float>& input) {
  require(!widths.empty() && widths.size() <= kMaxLayers + 1, "too few or too many layers");
  for (const std::size_t width : widths) require(width >= 1 && width <= 1u << 28, "a width is out of range");
  require(input.ndim() == 2 && std::size_t(input.shape(1)) == widths[0], "an input has the wrong shape");
  NetworkShape shape{widths.size() - 1, {}};
  std::copy(widths.begin(), widths.end(), shape.widths);
  return shape;
}

TrainingProblem problem_of(const Widths& f, const Widths& g, bool nested, bool unbiased,
                           const Array<float>& x, const Array<float>& y, const Array<float>& parameters) {
  const TrainingProblem problem{shape_of(f, x), shape_of(g, y), nested, unbiased, x.data(), y.data()};
  require(f.size() >= 2 && f.back() == g.back(), "f needs a layer, and as many outputs as g");
  require(x.shape(0) == y.shape(0) && x.shape(0) >= 1, "x and y need the same rows");
  std::size_t size = 0;
  for (const Widths* widths : {&f, &g})
    for (std::size_t layer = 1; layer < widths->size(); ++layer)
      size += ((*widths)[layer - 1] + 1) * (*widths)[layer];
  require(std::size_t(parameters.size()) == size, "the parameters do not match the widths");
  return problem;
}

py::tuple loss_and_gradient(const Widths& f, const Widths& g, bool nested, bool unbiased,
                            const Array<float>& x, const Array<float>& y, const Array<float>& parameters) {
  const TrainingProblem problem = problem_of(f, g, nested, unbiased, x, y, parameters);
  std::vector<std::int64_t> rows(x.shape(0));
  std::iota(rows.begin(), rows.end(), 0);
  Array<float> gradient(parameters.size());
  float* destination = gradient.mutable_data();
  double loss;
  {
    py::gil_scoped_release release;
    loss = active_training_kernels().loss_and_gradient(problem, rows.data(), rows.size(), parameters.data(),
                                                       destination);
  }
  return py::make_tuple(loss, gradient);
}

Array<double> descend(const Widths& f, const Widths& g, bool nested, bool unbiased, const Array<float>& x,
                      const Array<float>& y, Array<float> parameters, Array<float> averages,
                      std::size_t steps_taken, float weight_decay, const Array<std::int64_t>& rows,
                      const Array<std::int64_t>& bounds, const Array<double>& rates) {
  const TrainingProblem problem = problem_of(f, g, nested, unbiased, x, y, parameters);
  require(averages.size() == 2 * parameters.size(), "Adam keeps two averages of each parameter");
  require(rates.size() >= 1 && bounds.size() == rates.size() + 1, "each step needs a rate and two bounds");
  const Batches batches{std::size_t(rates.size()), rows.data(), bounds.data(), rates.data()};
  require(batches.bounds[0] >= 0 && batches.bounds[batches.steps] <= rows.size(), "a bound is out of range");
  for (std::size_t step = 0; step < batches.steps; ++step)
    require(batches.bounds[step] < batches.bounds[step + 1], "a batch is empty");
  require(std::all_of(batches.rows + batches.bounds[0], batches.rows + batches.bounds[batches.steps],
                      [count = x.shape(0)](std::int64_t row) { return row >= 0 && row < count; }),
          "a row is out of range");
  const AdamState adam{parameters.mutable_data(), averages.mutable_data(),
                       averages.mutable_data() + parameters.size(), steps_taken, weight_decay};
  Array<double> losses(rates.size());
  double* destination = losses.mutable_data();
  {
    py::gil_scoped_release release;
    active_training_kernels().descend(problem, batches, adam, destination);
  }
  return losses;
}

}  // namespace

void bind_training(py::module_& module) {
  using py::arg;
  module.def("loss_and_gradient", &loss_and_gradient, arg("f"), arg("g"), arg("nested"), arg("unbiased"),
             arg("x").noconvert(), arg("y").noconvert(), arg("parameters").noconvert());
  // A converted copy would take the updates in place of the caller's array.
  module.def("descend", &descend, arg("f"), arg("g"), arg("nested"), arg("unbiased"), arg("x").noconvert(),
             arg("y").noconvert(), arg("parameters").noconvert(), arg("averages").noconvert(),
             arg("steps_taken"), arg("weight_decay"), arg("rows"), arg("bounds"), arg("rates"));
}

}  // namespace hscore
