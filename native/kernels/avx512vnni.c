// AVX-512 with the VNNI dot product.
enum { TILE = 8 };
#include "avx512.h"

NP_INLINE vector add_dot_products(vector sum, const vector x[4], const vector weights[4]) {
  NP_UNROLL
  for (int quad = 0; quad < 4; quad++) sum = _mm512_dpbusd_epi32(sum, x[quad], weights[quad]);
  return sum;
}

void np_pointwise_avx512vnni(const np_row *row) { pointwise(row, add_dot_products); }
