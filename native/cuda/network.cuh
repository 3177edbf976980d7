// The integer graph. A tensor is [row][column][channel], with its channels padded to fours.

// Every array of constants is int32, and padded to TILE_CHANNELS.
ARGUMENTS layer {
  const uint8_t *input, *residual;
  uint8_t *output;
  const int32_t *weights;  // [tap][word of a pixel][out]; if depthwise, [tap][channel]
  const int32_t *bias, *shift, *multiplier, *gain;
  int64_t in_height, in_width, in_channels, in_bytes, in_zero;
  int64_t height, width, channels, padded_channels, out_bytes, out_zero;
  int64_t side, stride, transposed, is_general, leak;
  int64_t residual_width, residual_bytes, residual_zero, residual_is_halved;
};

enum { TILE_PIXELS = 64, TILE_CHANNELS = 32, TILE_WORDS = 8, TILE_THREADS = 128 };

NP_INLINE int32_t element(const uint8_t *tensor, int64_t index, int64_t bytes) {
  return bytes == 1 ? ((const int8_t *)tensor)[index] : ((const int16_t *)tensor)[index];
}

// The input pixel under a tap, or -1 for padding.
NP_INLINE int source_pixel(const layer &l, int y, int x, int tap, const int side) {
  const int stride = l.transposed ? 1 : (int)l.stride;
  y = y * stride + tap / side - side / 2, x = x * stride + tap % side - side / 2;
  if (y < 0 || x < 0 || (l.transposed && ((y | x) & 1))) return -1;
  y >>= l.transposed, x >>= l.transposed;
  return y < l.in_height && x < l.in_width ? y * (int)l.in_width + x : -1;
}

// From a sum to a code, as runtime/reference.py has it.
NP_INLINE int32_t finish(const layer &l, int32_t sum, int y, int x, int channel) {
  int32_t value = within((sum + l.bias[channel]) >> l.shift[channel], -32768, 32767), added = 0;
  if (l.residual) {
    const int64_t pixel =
        (y >> l.residual_is_halved) * l.residual_width + (x >> l.residual_is_halved);
    const int32_t code = element(l.residual, pixel * l.channels + channel, l.residual_bytes);
    added = l.gain[channel] * (code - (int32_t)l.residual_zero);
  }
  if (!l.is_general) {
    value = within(value + added, -32768, 32767) * l.multiplier[channel];
    return within((value + (1 << 14)) >> 15, -128, 127);
  }
  value = value * l.multiplier[channel] + added;
  const int32_t leaked = (value >> 12) * (int32_t)l.leak;
  const int bits = l.out_bytes == 1 ? 20 : 12, most = l.out_bytes == 1 ? 127 : 32767;
  value = ((value > leaked ? value : leaked) + (1 << (bits - 1))) >> bits;
  return within(value + (int32_t)l.out_zero, -most - 1, most);
}

NP_INLINE uint32_t placed(int32_t code, int index, int64_t bytes) {
  return (uint32_t)(code & (bytes == 1 ? 0xFF : 0xFFFF)) << (8 * bytes * index);
}

// One word of a depthwise layer's output: four channels of bytes, or two of words.
NP_INLINE uint32_t depthwise_word(const layer &l, int y, int x, int word) {
  const int count = 4 / (int)l.out_bytes, first = word * count;
  int32_t sums[4] = {0, 0, 0, 0};
  NP_UNROLL
  for (int tap = 0; tap < 9; tap++) {
    const int64_t pixel = source_pixel(l, y, x, tap, 3);
    NP_UNROLL
    for (int i = 0; i < 4; i++) {
      if (i >= count) continue;
      const int64_t at = pixel * l.in_channels + first + i;
      const int32_t code = pixel < 0 ? (int32_t)l.in_zero : element(l.input, at, l.in_bytes);
      sums[i] += code * l.weights[tap * l.padded_channels + first + i];
    }
  }
  uint32_t result = 0;
  NP_UNROLL
  for (int i = 0; i < 4; i++) {
    if (i < count) result |= placed(finish(l, sums[i], y, x, first + i), i, l.out_bytes);
  }
  return result;
}

// A thread for each word of the output.
KERNEL depthwise(const layer l) {
  const int64_t words = l.channels * l.out_bytes / 4, at = thread_number(), pixel = at / words;
  if (pixel >= l.height * l.width) return;
  ((uint32_t *)l.output)[at] = depthwise_word(l, pixel / l.width, pixel % l.width, at % words);
}

KERNEL upsample(const layer l) {
  const int64_t words = l.channels / 4, at = thread_number(), pixel = at / words;
  if (pixel >= l.height * l.width) return;
  const int64_t source = pixel / l.width / 2 * l.in_width + pixel % l.width / 2;
  ((uint32_t *)l.output)[at] = ((const uint32_t *)l.input)[source * words + at % words];
}

struct mixing {
  layer own;
  layer before;  // a depthwise layer whose output never leaves the chip, unless its input is NULL
};

NP_INLINE uint32_t input_word(const mixing &m, int pixel, int index, int words) {
  const layer &l = m.own;
  const int y = pixel / (int)l.width, x = pixel % (int)l.width;
  if (m.before.input) return depthwise_word(m.before, y, x, index);
  const int64_t source =
      l.side == 1 ? source_pixel(l, y, x, 0, 1) : source_pixel(l, y, x, index / words, 3);
  if (source < 0) return (uint32_t)(l.in_zero & 0xFF) * 0x01010101u;
  return ((const uint32_t *)l.input)[source * words + index % words];
}

// A block has TILE_PIXELS by TILE_CHANNELS outputs, and each of its threads four by four.
template <int BYTES>
NP_INLINE void mix(const mixing &m) {
  __shared__ int32_t inputs[TILE_WORDS][TILE_PIXELS + 4], weights[TILE_WORDS][TILE_CHANNELS];
  const layer &l = m.own;
  const int pixels = (int)(l.height * l.width), words = (int)l.in_channels * BYTES / 4;
  const int depth = words * (int)(l.side * l.side);
  const int first_pixel = blockIdx.x * TILE_PIXELS, first_channel = blockIdx.y * TILE_CHANNELS;
  const int own_pixel = threadIdx.x / 8 * 4, own_channel = threadIdx.x % 8 * 4;
  int32_t sums[4][4] = {};
  for (int start = 0; start < depth; start += TILE_WORDS) {
    for (int i = threadIdx.x; i < TILE_WORDS * TILE_PIXELS; i += TILE_THREADS) {
      const int k = i % TILE_WORDS, p = i / TILE_WORDS;
      const bool is_inside = start + k < depth && first_pixel + p < pixels;
      inputs[k][p] = is_inside ? input_word(m, first_pixel + p, start + k, words) : 0;
    }
    for (int i = threadIdx.x; i < TILE_WORDS * TILE_CHANNELS; i += TILE_THREADS) {
      const int k = i / TILE_CHANNELS, c = i % TILE_CHANNELS;
      weights[k][c] =
          start + k < depth ? l.weights[(start + k) * l.padded_channels + first_channel + c] : 0;
    }
    __syncthreads();
    NP_UNROLL
    for (int k = 0; k < TILE_WORDS; k++) {
      NP_UNROLL
      for (int i = 0; i < 16; i++) {
        const int32_t x = inputs[k][own_pixel + i / 4], w = weights[k][own_channel + i % 4];
        int32_t &sum = sums[i / 4][i % 4];
        sum =
            BYTES == 1 ? __dp4a(x, w, sum) : sum + (int16_t)x * (int16_t)w + (x >> 16) * (w >> 16);
      }
    }
    __syncthreads();
  }
  const int channel = first_channel + own_channel;
  NP_UNROLL
  for (int p = 0; p < 4; p++) {
    const int pixel = first_pixel + own_pixel + p, y = pixel / (int)l.width,
              x = pixel % (int)l.width;
    if (pixel >= pixels || channel >= l.channels) continue;
    int32_t codes[4];
    NP_UNROLL
    for (int c = 0; c < 4; c++) codes[c] = finish(l, sums[p][c], y, x, channel + c);
    uint32_t *out = (uint32_t *)(l.output + (pixel * l.channels + channel) * l.out_bytes);
    if (l.out_bytes == 1) {
      out[0] = placed(codes[0], 0, 1) | placed(codes[1], 1, 1) | placed(codes[2], 2, 1) |
               placed(codes[3], 3, 1);
    } else {
      out[0] = placed(codes[0], 0, 2) | placed(codes[1], 1, 2);
      out[1] = placed(codes[2], 0, 2) | placed(codes[3], 1, 2);
    }
  }
}

KERNEL __launch_bounds__(TILE_THREADS) mix_bytes(const mixing m) { mix<1>(m); }
KERNEL __launch_bounds__(TILE_THREADS) mix_words(const mixing m) { mix<2>(m); }
