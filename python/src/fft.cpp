// `tercet.fft`, with signatures that take the arguments of the array API standard and of SciPy.

#include "tercet/fft.hpp"

#include "binding/function.hpp"
#include "modules.hpp"

namespace tercet::python {

using fft::Norm;

template <>
inline const Words<Norm> words<Norm> = {
    {"backward", Norm::backward}, {"ortho", Norm::ortho}, {"forward", Norm::forward}};

namespace {

/// SciPy's count of threads. The option `threads` decides that here.
using Workers = std::optional<std::int64_t>;

const std::string ending = "norm='backward', overwrite_x=False, workers=None";

void def_transform(nb::handle m, const std::string& name,
                   Array (*transform)(const Array&, const fft::AxisOptions&), const char* doc) {
  const auto call = [=](const Array& x, std::optional<std::int64_t> n, int axis,
                        std::optional<Norm> norm, bool /*overwrite_x*/, Workers /*workers*/) {
    return transform(x, {n, axis, norm.value_or(Norm::backward)});
  };
  def(m, name + "(x, n=None, axis=-1, " + ending + ")", call, doc);
}

void def_transform(nb::handle m, const std::string& name,
                   Array (*transform)(const Array&, const fft::AxesOptions&), const char* doc) {
  const auto call = [=](const Array& x, std::optional<Shape> s, std::optional<Axes> axes,
                        std::optional<Norm> norm, bool /*overwrite_x*/, Workers /*workers*/) {
    return transform(x, {s, axes, norm.value_or(Norm::backward)});
  };
  const std::string axes = name.ends_with('2') ? "(-2, -1)" : "None";
  def(m, name + "(x, s=None, axes=" + axes + ", " + ending + ")", call, doc);
}

void def_transform(nb::handle m, const std::string& name,
                   Array (*transform)(const Array&, const fft::CosineOptions&), const char* doc) {
  const auto call = [=](const Array& x, int type, std::optional<std::int64_t> n, int axis,
                        std::optional<Norm> norm, bool /*overwrite_x*/, Workers /*workers*/,
                        std::optional<bool> orthogonalize) {
    return transform(x, {type, n, axis, norm.value_or(Norm::backward), orthogonalize});
  };
  def(m, name + "(x, type=2, n=None, axis=-1, " + ending + ", orthogonalize=None)", call, doc);
}

template <auto Frequencies>
Array frequencies(std::int64_t n, double d, std::optional<DType> dtype,
                  std::optional<Device> device) {
  return Frequencies(n, d, {dtype, std::move(device)});
}

}  // namespace

void bind_fft(nb::handle m) {
  def_transform(m, "fft", fft::fft,
                "The discrete Fourier transform along `axis`, cut or padded to `n`.");
  def_transform(m, "ifft", fft::ifft, "The inverse of `fft`.");
  def_transform(m, "rfft", fft::rfft, "The first n // 2 + 1 terms of `fft` of real values.");
  def_transform(m, "irfft", fft::irfft,
                "The inverse of `rfft`: `n` values, 2 (m - 1) from m by default.");
  def_transform(m, "hfft", fft::hfft, "The real `fft` of a Hermitian signal, from its first half.");
  def_transform(m, "ihfft", fft::ihfft, "The inverse of `hfft`.");
  def_transform(m, "fftn", fft::fftn, "`fft` along each of `axes`, with the lengths `s`.");
  def_transform(m, "ifftn", fft::ifftn, "The inverse of `fftn`.");
  def_transform(m, "rfftn", fft::rfftn,
                "`rfft` along the last of `axes`, and `fft` along the others.");
  def_transform(m, "irfftn", fft::irfftn, "The inverse of `rfftn`.");
  def_transform(m, "fft2", fft::fft2, "`fftn` over the last two axes.");
  def_transform(m, "ifft2", fft::ifft2, "The inverse of `fft2`.");
  def_transform(m, "rfft2", fft::rfft2, "`rfftn` over the last two axes.");
  def_transform(m, "irfft2", fft::irfft2, "The inverse of `rfft2`.");
  def_transform(m, "dct", fft::dct, "The discrete cosine transform of type 1, 2, 3 or 4.");
  def_transform(m, "idct", fft::idct, "The inverse of `dct` of that type.");
  def_transform(m, "dst", fft::dst, "The discrete sine transform of type 1, 2, 3 or 4.");
  def_transform(m, "idst", fft::idst, "The inverse of `dst` of that type.");
  def(m, "next_fast_len(target, real=False)", fft::next_fast_len,
      "The least length from `target` on with no prime factor above 11, or if `real` above 5.",
      keep_gil());
  def(m, "fftfreq(n, /, d=1.0, *, dtype=None, device=None)", frequencies<fft::fftfreq>,
      "The frequency of each term of `fft`, for samples `d` apart.");
  def(m, "rfftfreq(n, /, d=1.0, *, dtype=None, device=None)", frequencies<fft::rfftfreq>,
      "The frequency of each term of `rfft`, for samples `d` apart.");
  def(m, "fftshift(x, /, axes=None)", fft::fftshift,
      "A copy with frequency zero in the middle of each of `axes`.");
  def(m, "ifftshift(x, /, axes=None)", fft::ifftshift, "The inverse of `fftshift`.");
  def(m, "clear_plans()", fft::clear_plans,
      "Frees the tables that the plans of GPUs keep on their devices.");
}

}  // namespace tercet::python
