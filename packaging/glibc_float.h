// What glibc's float functions need of its internal headers, so that libraries.sh can compile them for another system.

#include <stdint.h>
#include <string.h>

// Each function gets its public name.
#define __cosf cosf
#define __erfcf erfcf
#define __erff erff
#define __expf expf
#define __expm1f expm1f
#define __ieee754_expf expf
#define __logf logf
#define __powf powf
#define __sinf sinf
#define __tanhf tanhf
#define libm_alias_float(from, to)

#define GET_FLOAT_WORD(word, value) \
  do {                              \
    const float copy = (value);     \
    memcpy(&(word), &copy, 4);      \
  } while (0)
#define SET_FLOAT_WORD(value, word) \
  do {                              \
    const uint32_t copy = (word);   \
    memcpy(&(value), &copy, 4);     \
  } while (0)

// Carina reads neither errno nor the floating-point flags.
#define __set_errno(code)
#define math_check_force_underflow(value)
#define math_force_eval(value)
#define math_narrow_eval(value) (value)
#define math_opt_barrier(value) (value)

#define issignaling(value) 0  // A quiet NaN gives the same results here.
#define attribute_hidden
#define FIX_INT_FP_CONVERT_ZERO 0
#define HIGH_ORDER_BIT_IS_SET_FOR_SNAN 0
#ifndef __glibc_likely
#define __glibc_likely(condition) (condition)
#define __glibc_unlikely(condition) (condition)
#endif
