#pragma once

// Needs Index, X and Y.

namespace tiercel::cuda {

// One row of a kernel that works along an axis. It is empty past the last one.
struct AxisRow {
  AxisRow(const Addresses& at, const RowParams& p, int64_t number)
      : length(number < p.rows.count ? p.length : 0), x_step(p.steps[0]), y_step(p.steps[1]) {
    Locate(p.rows, static_cast<Index>(number), offsets);
    x = static_cast<const X*>(at.inputs[0]) + offsets[0];
    y = static_cast<Y*>(at.outputs[0]) + offsets[1];
  }

  Wide<X> Load(Index i) const { return Widen(x[i * x_step]); }
  template <class T>
  void Store(Index i, T value) const {
    y[i * y_step] = Narrow<Y>(value);
  }

  Index length;
  Index x_step;
  Index y_step;
  Index offsets[2] = {};
  const X* x;
  Y* y;
};

}  // namespace tiercel::cuda
