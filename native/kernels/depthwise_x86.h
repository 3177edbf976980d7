// The 3x3 depthwise kernel for any x86 vector width, one pixel to each 128-bit lane.
// The includer defines vector, PIXELS, V(), XOR(), to_all_lanes() and load_pixels().
#pragma once

NP_INLINE void depthwise(const np_row r, const int stride) {
  for (int64_t b = 0; b < r.out_blocks; b++) {
    const int8_t *taps = r.weights + b * 9 * NP_BLOCK;
    const int16_t *bias = (const int16_t *)r.bias + b * NP_BLOCK;
    const int16_t *multiplier = r.multiplier + b * NP_BLOCK;
    vector w_low[5], w_high[5];
    NP_UNROLL
    for (int pair = 0; pair < 5; pair++) {
      const vector first = to_all_lanes(taps + 2 * pair * NP_BLOCK);
      const vector second =
          pair < 4 ? to_all_lanes(taps + (2 * pair + 1) * NP_BLOCK) : V(set1_epi8)(0);
      w_low[pair] = V(unpacklo_epi8)(first, second);
      w_high[pair] = V(unpackhi_epi8)(first, second);
    }
    const vector bias_low = to_all_lanes(bias), bias_high = to_all_lanes(bias + 8);
    const vector m_low = to_all_lanes(multiplier), m_high = to_all_lanes(multiplier + 8);
    for (int64_t x = 0; x < r.width; x += PIXELS) {
      const int64_t at = b * r.in_pitch + (x * stride - 1) * NP_BLOCK;
      // Partial sums may wrap: the loader proved that the whole sum fits.
      vector low = bias_low, high = bias_high;
      NP_UNROLL
      for (int tap = 0; tap < 9; tap += 2) {
        const int next = tap < 8 ? tap + 1 : tap;
        const vector first = load_pixels(r.in[tap / 3] + at + tap % 3 * NP_BLOCK, stride);
        const vector second = load_pixels(r.in[next / 3] + at + next % 3 * NP_BLOCK, stride);
        low = V(add_epi16)(low, V(maddubs_epi16)(V(unpacklo_epi8)(first, second), w_low[tap / 2]));
        high =
            V(add_epi16)(high, V(maddubs_epi16)(V(unpackhi_epi8)(first, second), w_high[tap / 2]));
      }
      const vector bytes =
          V(packs_epi16)(V(mulhrs_epi16)(low, m_low), V(mulhrs_epi16)(high, m_high));
      *(vector *)(r.out + b * r.out_pitch + x * NP_BLOCK) = XOR(bytes, V(set1_epi8)(-128));
    }
  }
}
