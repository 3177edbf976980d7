// AVX-512 with the VNNI dot product.
enum { DENSE_TILE = 8 };
#include "avx512.h"

void np_pointwise_avx512vnni(const np_row *row) { pointwise(row, add_long_sums); }
