#include "Scalar.h"

#include <bit>
#include <cmath>

namespace edgewise::python {

/// Rounds to a 16-bit float with `fractionBits` after the point: 10 in f16 and 7 in bf16.
static uint64_t encodeHalf(double value, int fractionBits) {
  int maxExponent = (1 << (14 - fractionBits)) - 1, minExponent = 1 - maxExponent;
  uint64_t sign = std::signbit(value) ? 0x8000 : 0;
  uint64_t infinity = uint64_t(2 * maxExponent + 1) << fractionBits;
  if (std::isnan(value))
    return infinity | 1 << (fractionBits - 1);
  int exponent = std::max(std::ilogb(value), minExponent);
  if (exponent > maxExponent)
    return sign | infinity;
  // The significand's leading bit adds one to the exponent field, and so does a carry.
  auto significand =
      uint64_t(std::nearbyint(std::ldexp(std::fabs(value), fractionBits - exponent)));
  return sign | ((uint64_t(exponent - minExponent) << fractionBits) + significand);
}

[[noreturn]] static void failWithWrongType(const char *expected, nb::handle value) {
  PyErr_Clear();
  throw Error(EW_WRONG_TYPE,
              std::string("expected ") + expected + ", got " + nb::inst_name(value).c_str());
}

[[noreturn]] static void failWithOverflow(const std::string &number, const std::string &dtype) {
  PyErr_Clear();
  throw Error(EW_INVALID_ARGUMENT, number + " does not fit in " + dtype);
}

static uint64_t encodeFloat(nb::handle value, DLDataType dtype) {
  double number = PyFloat_AsDouble(value.ptr());
  if (number == -1 && PyErr_Occurred()) {
    if (PyErr_ExceptionMatches(PyExc_OverflowError))
      failWithOverflow("the number", "a float");
    failWithWrongType("a real number", value);
  }
  if (dtype.bits == 16)
    return encodeHalf(number, dtype.code == kDLBfloat ? 7 : 10);
  return dtype.bits == 32 ? std::bit_cast<uint32_t>(float(number))
                          : std::bit_cast<uint64_t>(number);
}

static uint64_t encodeInteger(nb::handle value, int bits) {
  nb::object integer = nb::steal(PyNumber_Index(value.ptr()));
  if (!integer.is_valid())
    failWithWrongType("an integer", value);
  int overflow = 0;
  int64_t number = PyLong_AsLongLongAndOverflow(integer.ptr(), &overflow);
  int64_t signBits = number >> (bits - 1);
  if (overflow != 0 || (signBits != 0 && signBits != -1))
    failWithOverflow(nb::str(integer).c_str(), "int" + std::to_string(bits));
  return number;
}

uint64_t encodeScalar(nb::handle value, DLDataType dtype) {
  if (dtype.code == kDLFloat || dtype.code == kDLBfloat)
    return encodeFloat(value, dtype);
  if (dtype.code != kDLBool)
    return encodeInteger(value, dtype.bits);
  if (!PyBool_Check(value.ptr()) && !isInstance(value, NumPy::get().boolType))
    failWithWrongType("a bool", value);
  return PyObject_IsTrue(value.ptr());
}

} // namespace edgewise::python
