// What `tercet.fft` exports, with the signatures of the array API standard.

#include "fft.hpp"

#include "arguments.hpp"
#include "calls.hpp"
#include "tercet/fft.hpp"

namespace tercet::python {

namespace {

fft::Norm to_norm(nb::handle object) {
  using enum fft::Norm;
  if (object.is_none()) return backward;
  return to_choice<fft::Norm>(object, "norm",
                              {{"backward", backward}, {"ortho", ortho}, {"forward", forward}});
}

void def(nb::module_& m, const char* name,
         Array (*transform)(const Array&, const fft::AxisOptions&), const char* doc) {
  const auto call = [transform](nb::handle object, nb::handle n, nb::handle axis, nb::handle norm) {
    const Array x = to_array(object);
    const fft::AxisOptions options{unless_none(to_integer, n, "n"), to_int(axis, "axis"),
                                   to_norm(norm)};
    return without_gil([&] { return transform(x, options); });
  };
  m.def(name, call, positional(), nb::kw_only(), optional("n"), named("axis") = -1,
        named("norm") = "backward", doc);
}

void def(nb::module_& m, const char* name,
         Array (*transform)(const Array&, const fft::AxesOptions&), const char* doc) {
  const auto call = [transform](nb::handle object, nb::handle s, nb::handle axes, nb::handle norm) {
    const Array x = to_array(object);
    const fft::AxesOptions options{unless_none(to_shape, s, "s"),
                                   unless_none(to_shape, axes, "axes"), to_norm(norm)};
    return without_gil([&] { return transform(x, options); });
  };
  m.def(name, call, positional(), nb::kw_only(), optional("s"), optional("axes"),
        named("norm") = "backward", doc);
}

void def(nb::module_& m, const char* name,
         Array (*frequencies)(std::int64_t, double, const ArrayOptions&), const char* doc) {
  const auto call = [frequencies](nb::handle n, nb::handle d, nb::handle dtype, nb::handle device) {
    const std::int64_t length = to_integer(n, "n");
    const double spacing = to_real(d, "d");
    const ArrayOptions options{unless_none(to_dtype, dtype), unless_none(to_device, device)};
    return without_gil([&] { return frequencies(length, spacing, options); });
  };
  m.def(name, call, positional(), nb::kw_only(), named("d") = 1.0, optional("dtype"),
        optional("device"), doc);
}

void def(nb::module_& m, const char* name, Array (*shift)(const Array&, const std::optional<Axes>&),
         const char* doc) {
  const auto call = [shift](nb::handle object, nb::handle axes) {
    const Array x = to_array(object);
    const std::optional<Axes> chosen = unless_none(to_shape, axes, "axes");
    return without_gil([&] { return shift(x, chosen); });
  };
  m.def(name, call, positional(), nb::kw_only(), optional("axes"), doc);
}

}  // namespace

void bind_fft(nb::module_ m) {
  def(m, "fft", fft::fft, "The discrete Fourier transform along `axis`, cut or padded to `n`.");
  def(m, "ifft", fft::ifft, "The inverse of `fft`.");
  def(m, "rfft", fft::rfft, "The first n // 2 + 1 terms of `fft` of real values.");
  def(m, "irfft", fft::irfft, "The inverse of `rfft`: `n` values, 2 (m - 1) from m by default.");
  def(m, "hfft", fft::hfft, "The real `fft` of a Hermitian signal, from its first half.");
  def(m, "ihfft", fft::ihfft, "The inverse of `hfft`.");
  def(m, "fftn", fft::fftn, "`fft` along each of `axes`, with the lengths `s`.");
  def(m, "ifftn", fft::ifftn, "The inverse of `fftn`.");
  def(m, "rfftn", fft::rfftn, "`rfft` along the last of `axes`, and `fft` along the others.");
  def(m, "irfftn", fft::irfftn, "The inverse of `rfftn`.");
  def(m, "fftfreq", fft::fftfreq, "The frequency of each term of `fft`, for samples `d` apart.");
  def(m, "rfftfreq", fft::rfftfreq, "The frequency of each term of `rfft`, for samples `d` apart.");
  def(m, "fftshift", fft::fftshift, "A copy with frequency zero in the middle of each of `axes`.");
  def(m, "ifftshift", fft::ifftshift, "The inverse of `fftshift`.");
  m.def(
      "clear_plans", [] { without_gil(fft::clear_plans); },
      "Frees the tables that the plans of GPUs keep on their devices.");
}

}  // namespace tercet::python
