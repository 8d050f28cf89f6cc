#include "solvers/precondition/factored_level.hpp"

#include <cmath>
#include <complex>

#include "core/fail.hpp"
#include "core/number.hpp"
#include "tercet/creation.hpp"
#include "tercet/csgraph.hpp"
#include "tercet/elementwise.hpp"
#include "tercet/grids.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/matmul.hpp"
#include "tercet/sparse_operations.hpp"

namespace tercet::detail {

using Nodes = std::vector<i32>;
using Number = std::complex<double>;
using Floating = FactoredLevel::Floating;

namespace {

std::optional<Floating> find_floating(const SparseMatrix& a, const Array& noise) {
  struct Component {
    Number total = 0;
    double noise = 0;
    double diagonal = 0;
    /// The row with the largest diagonal entry, which holds the others best.
    i32 ground = -1;
    i32 number = -1;
  };
  const Nodes labels =
      sparse::csgraph::connected_components(sparse::prune(a)).labels.to_vector<i32>();
  const std::vector<Number> sums = sparse::sum(a, {.axis = Axes{1}}).to_vector<Number>();
  const std::vector<double> noises = noise.to_vector<double>();
  const Array diagonal = real(a.diagonal());
  const std::vector<double> entries = diagonal.to_vector<double>();
  std::vector<Component> components(labels.size());
  for (i32 i = 0; i < a.rows(); ++i) {
    if (noises[i] < 0) continue;
    Component& component = components[labels[i]];
    component.total += sums[i];
    component.noise += noises[i];
    component.diagonal += entries[i];
    if (component.ground < 0 || std::abs(entries[i]) > std::abs(entries[component.ground])) {
      component.ground = i;
    }
  }

  std::vector<double> grounds(labels.size());
  i32 count = 0;
  for (Component& component : components) {
    if (component.diagonal == 0 || std::abs(component.total) > component.noise) continue;
    component.number = count++;
    grounds[component.ground] = entries[component.ground];
  }
  if (count == 0) return std::nullopt;

  Nodes starts{0};
  Nodes numbers;
  std::vector<double> shares;
  for (i32 i = 0; i < a.rows(); ++i) {
    if (const Component& component = components[labels[i]];
        component.number >= 0 && noises[i] >= 0) {
      numbers.push_back(component.number);
      shares.push_back(1 / component.diagonal);
    }
    starts.push_back(static_cast<i32>(numbers.size()));
  }
  const auto upload = [&](const auto& list, DType dtype) {
    return asarray(list, {std::ssize(list)}, {dtype, a.device()});
  };
  const SparseMatrix weighted =
      sparse::csr_array(upload(shares, a.dtype()), upload(numbers, DType::int32),
                        upload(starts, DType::int32), {a.rows(), count});
  return Floating{.members = weighted.with_values(ones_like(weighted.data())),
                  .means = weighted.T().asformat(Format::csr),
                  .diagonal = diagonal.astype(a.dtype()).copy(),
                  .grounds = upload(grounds, a.dtype())};
}

InnerInverse factor(const char* name, const SparseMatrix& a, const Array& added,
                    const InnerInverse* earlier) {
  const SparseMatrix regular = a + sparse::diags_array({added}, {0}, a.shape());
  try {
    return {"factorized", without_rounded_asymmetry(regular), /*check=*/false, earlier};
  } catch (const LinAlgError& error) {
    throw LinAlgError(fmt::format("{}: on the coarsest level, {}", name, error.what()), 0,
                      error.info());
  }
}

}  // namespace

FactoredLevel::FactoredLevel(const char* name, const SparseMatrix& a, const Array& regularization,
                             const std::optional<Array>& noise, const FactoredLevel* earlier)
    : floating_(noise ? find_floating(a, *noise) : std::nullopt),
      inverse_(factor(name, a, floating_ ? regularization + floating_->grounds : regularization,
                      earlier != nullptr ? &earlier->inverse_ : nullptr)) {}

FactoredLevel FactoredLevel::adjoint() const {
  FactoredLevel result = *this;
  const bool plain = trans_ == linalg::Transpose::none;
  result.trans_ = plain ? linalg::Transpose::adjoint : linalg::Transpose::none;
  return result;
}

void FactoredLevel::solve(const Array& b, const Array& x) const {
  if (!floating_) {
    x.assign(inverse_.solve(b, trans_));
    return;
  }
  const auto constant_part = [&](const Array& y) {
    return matmul(floating_->members, matmul(floating_->means, y));
  };
  const Array constants = constant_part(b);
  const Array y = inverse_.solve(b - floating_->diagonal * constants, trans_);
  x.assign(y - constant_part(floating_->diagonal * y) + constants);
}

}  // namespace tercet::detail
